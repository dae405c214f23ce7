// The targets that hold a conversation. Each line of the input is a message, which gets its frame
// here, unless it starts with ! and is sent as it is.
#include "app/cli/command.h"
#include "base/new_file.h"
#include "format/gdb_packet.h"
#include "fuzz.h"

#include <fcntl.h>

#define MAX_POSITIONS 8

typedef void frame_fn(struct tw_buffer *out, struct tw_bytes body);

static void frame_lines(struct tw_bytes input, frame_fn *frame, struct tw_buffer *out)
{
	for (struct tw_reader in = tw_reader_of(input); tw_reader_left(&in);) {
		const uint8_t *end = memchr(in.at, '\n', tw_reader_left(&in));
		struct tw_bytes line = { in.at, (size_t)((end ? end : in.end) - in.at) };
		tw_reader_take(&in, line.size + !!end);
		if (*line.data == '!')
			tw_buffer_add(out, line.data + 1, line.size - !end);
		else
			frame(out, line);
	}
}

static int open_framed(struct tw_bytes input, frame_fn *frame)
{
	TW_AUTO_BUFFER struct tw_buffer framed = { 0 };
	frame_lines(input, frame, &framed);
	int fd = tw_memory_file(tw_buffer_bytes(&framed));
	FUZZ_CHECK(fd >= 0 && !lseek(fd, 0, SEEK_SET));
	return fd;
}

// The traces stay open, since nothing here can change one.
static struct tw_error *open_midway(struct tw_bytes *input, struct tw_cursor **out)
{
	static struct tw_trace *traces[FUZZ_TRACE_COUNT];
	struct tw_open_options options = { sizeof options, TW_OPEN_NO_CACHE, .jobs = 1 };
	size_t number;
	const char *path = fuzz_choose_trace(input, &number);
	if (!traces[number]) {
		TW_TRY(tw_trace_open(path, &options, &traces[number]));
		fuzz_keep_open(traces[number]);
	}
	TW_TRY(tw_cursor_open(traces[number], 1, out));
	return tw_cursor_goto(*out, "50%", 0);
}

static void take_monitor(void *context, struct tw_gdb_command *command)
{
	(void)context;
	command->answer = "done\n";
	command->position = strlen(command->text);
}

struct tw_error *fuzz_gdb(struct tw_bytes input)
{
	TW_AUTO(tw_cursor) struct tw_cursor *cursor = NULL;
	TW_TRY(open_midway(&input, &cursor));
	TW_AUTO_CLOSE int requests = open_framed(input, tw_gdb_write);
	TW_AUTO_CLOSE int replies = tw_memory_file((struct tw_bytes){ 0 });
	return tw_gdb_serve(cursor,
			    &(struct tw_gdb_options){ sizeof(struct tw_gdb_options), requests,
						      replies, .monitor = take_monitor });
}

// The main file has the replies of a live target.
struct tw_error *fuzz_stub(struct tw_bytes input)
{
	FUZZ_AUTO_FOLDER struct fuzz_folder folder = { 0 };
	TW_AUTO_BUFFER struct tw_buffer replies = { 0 };
	TW_AUTO(tw_trace) struct tw_trace *trace = NULL;
	fuzz_folder_init(&folder, input);
	frame_lines(folder.parts->bytes, tw_gdb_write, &replies);
	fuzz_set_peer(tw_buffer_bytes(&replies));
	folder.options.flags |= TW_OPEN_TARGET;
	folder.options.download_path = input.size % 4 ? NULL : "saved";
	TW_TRY(tw_trace_open("pair:1", &folder.options, &trace));
	fuzz_exercise_trace(trace, true);
	return NULL;
}

static void frame_request(struct tw_buffer *out, struct tw_bytes body)
{
	tw_buffer_format(out, "Content-Length: %zu\r\n\r\n", body.size);
	tw_buffer_add(out, body.data, body.size);
}

struct tw_error *fuzz_dap(struct tw_bytes input)
{
	TW_CLEANUP(options_deinit) struct options options = { 0 };
	size_t number;
	int status = 0;
	char *words[] = { "dap", "--jobs=1", (char *)fuzz_choose_trace(&input, &number), NULL };
	TW_AUTO_CLOSE int requests = open_framed(input, frame_request);
	TW_AUTO_CLOSE int replies = tw_memory_file((struct tw_bytes){ 0 });
	FUZZ_CHECK(dup2(requests, STDIN_FILENO) >= 0 && dup2(replies, STDOUT_FILENO) >= 0);
	TW_TRY(options_parse(&options, command_dap.groups, TW_COUNT(words) - 1, words));
	return command_dap.run(&options, &status);
}

static struct tw_error *read_value(struct tw_cursor *cursor, const char *text, bool is_address)
{
	struct tw_target target;
	struct tw_element element;
	struct tw_value value;
	TW_TRY(tw_target_parse_typed(cursor, text, is_address, 4, &target, &element));
	TW_TRY(tw_cursor_value(cursor, &target, &value));
	tw_succeeded(tw_cursor_last_write(cursor, &target));
	return NULL;
}

// It is accepted if it is any of a position, a location and a value.
static bool try_text(struct tw_cursor *cursor, const char *text, bool is_odd)
{
	uint32_t number;
	uint64_t before = tw_cursor_point(cursor)->position;
	bool is_position = tw_succeeded(tw_cursor_goto(cursor, text, is_odd ? TW_GOTO_CLAMP : 0));
	FUZZ_CHECK(is_position || tw_cursor_point(cursor)->position == before);
	bool is_location = tw_succeeded(tw_breakpoint_add(cursor, text, &number));
	bool is_value = tw_succeeded(read_value(cursor, text, is_odd));
	tw_succeeded(tw_watchpoint_add(cursor, text, TW_WATCH_ACCESS, &number));
	return is_position || is_location || is_value;
}

struct tw_error *fuzz_position(struct tw_bytes input)
{
	TW_AUTO(tw_cursor) struct tw_cursor *cursor = NULL;
	struct tw_bytes line;
	struct tw_stop stop;
	TW_TRY(open_midway(&input, &cursor));
	struct tw_reader in = tw_reader_of(input);
	for (size_t i = 0; i < MAX_POSITIONS && tw_reader_line(&in, &line); i++) {
		TW_AUTO_FREE char *text = strndup((const char *)line.data, line.size);
		if (!try_text(cursor, text, i % 2))
			return tw_error_new(TW_ERR_USAGE, "line %zu means nothing", i + 1);
	}
	return tw_cursor_move(cursor,
			      &(struct tw_move){ sizeof(struct tw_move), .motion = TW_MOTION_RUN },
			      &stop);
}
