#include "export/gdb/server.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>

#include "base/channel.h"

struct tw_error *tw_gdb_number(const char **text, char after, uint64_t *out)
{
	size_t size = strspn(*text, "0123456789abcdefABCDEF");
	*out = 0;
	if (!size || size > 16 || (after && (*text)[size] != after))
		return tw_error_new(TW_ERR_FORMAT, "the packet is malformed");
	for (; size--; ++*text)
		*out = *out << 4 |
		       (uint64_t)(isdigit(**text) ? **text - '0' : (**text | 0x20) - 'a' + 10);
	*text += !!after;
	return NULL;
}

void tw_gdb_add_hex(struct tw_buffer *out, const void *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	for (const uint8_t *at = bytes; size--; at++)
		tw_buffer_add(out, (char[]){ digits[*at >> 4], digits[*at & 15] }, 2);
}

static void put(struct tw_gdb_server *server, const uint8_t *bytes, size_t size)
{
	server->is_over = server->is_over || !tw_send_all(server->options.output, bytes, size);
}

void tw_gdb_send(struct tw_gdb_server *server)
{
	server->sent.size = 0;
	tw_gdb_write(&server->sent, tw_buffer_bytes(&server->reply));
	put(server, server->sent.data, server->sent.size);
	server->reply.size = 0;
}

static void receive(struct tw_gdb_server *server)
{
	ssize_t size = read(server->options.input, server->received, sizeof server->received);
	server->is_over |= !size || (size < 0 && errno != EINTR);
	server->unread =
		tw_reader_of((struct tw_bytes){ server->received, (size_t)TW_MAX(size, 0) });
}

// While the program runs, gdb sends nothing but Ctrl-C.
static bool goes_on(void *context, uint64_t position, uint64_t total)
{
	struct tw_gdb_server *server = context;
	struct tw_reader *in = &server->unread;
	(void)position, (void)total;
	if (!tw_reader_left(in) &&
	    poll(&(struct pollfd){ server->options.input, POLLIN, 0 }, 1, 0) > 0)
		receive(server);
	for (; tw_reader_left(in) && *in->at != '$'; in->at++)
		server->is_interrupted |= *in->at == TW_GDB_INTERRUPT;
	return !server->is_interrupted && !server->is_over;
}

static struct tw_error *list_features(struct tw_gdb_server *server, const char *text)
{
	(void)text;
	tw_buffer_format(&server->reply,
			 "PacketSize=%zx;QStartNoAckMode+;ReverseStep+;ReverseContinue+;swbreak+;"
			 "hwbreak+;vContSupported+;qXfer:features:read+;qXfer:threads:read+;"
			 "qXfer:auxv:read+;qXfer:libraries-svr4:read+;qXfer:exec-file:read+",
			 TW_GDB_REPLY_BYTES);
	return NULL;
}

static struct tw_error *name_thread(struct tw_gdb_server *server, const char *text)
{
	(void)text;
	tw_buffer_format(&server->reply, "QC%" PRIx32, server->chosen_thread);
	return NULL;
}

static struct tw_error *refuse_change(struct tw_gdb_server *server, const char *text)
{
	(void)server, (void)text;
	return tw_error_new(TW_ERR_UNSUPPORTED, "a trace cannot be changed");
}

// The first whose name begins the packet counts. A name that ends with $ is the whole packet.
static const struct {
	const char *name;
	tw_gdb_handler *handle;
	const char *answer;
} packets[] = {
	{ "qSupported", list_features, NULL },
	{ "QStartNoAckMode$", NULL, "OK" },
	// gdb then kills the process when it quits, which needs no change to memory.
	{ "qAttached", NULL, "0" },
	{ "qSymbol:", NULL, "OK" },
	{ "qC$", name_thread, NULL },
	{ "qXfer:", tw_gdb_transfer, NULL },
	{ "qRcmd,", tw_gdb_monitor, NULL },
	{ "vFile:", tw_gdb_file, NULL },
	{ "vCont?$", NULL, "vCont;c;C;s;S;r" },
	{ "vCont;", tw_gdb_resume, NULL },
	{ "vKill", NULL, "OK" },
	{ "D", NULL, "OK" },
	{ "?$", tw_gdb_why, NULL },
	{ "g$", tw_gdb_read_registers, NULL },
	{ "p", tw_gdb_read_register, NULL },
	{ "m", tw_gdb_read_memory, NULL },
	{ "H", tw_gdb_set_thread, NULL },
	{ "T", tw_gdb_is_alive, NULL },
	{ "Z", tw_gdb_insert, NULL },
	{ "z", tw_gdb_remove, NULL },
	{ "c$", tw_gdb_continue, NULL },
	{ "C", tw_gdb_continue, NULL },
	{ "s$", tw_gdb_step, NULL },
	{ "S", tw_gdb_step, NULL },
	{ "bc$", tw_gdb_continue_back, NULL },
	{ "bs$", tw_gdb_step_back, NULL },
	{ "G", refuse_change, NULL },
	{ "P", refuse_change, NULL },
	{ "M", refuse_change, NULL },
	{ "X", refuse_change, NULL },
};

static struct tw_error *dispatch(struct tw_gdb_server *server, const char *body)
{
	for (size_t i = 0; i < TW_COUNT(packets); i++) {
		size_t size = strcspn(packets[i].name, "$");
		if (strncmp(body, packets[i].name, size) != 0 ||
		    (packets[i].name[size] && body[size]))
			continue;
		if (packets[i].handle)
			return packets[i].handle(server, body + size);
		tw_buffer_text(&server->reply, packets[i].answer);
		break;
	}
	return NULL;
}

static void answer(struct tw_gdb_server *server)
{
	const char *body = (const char *)server->parser.body.data;
	if (!server->skips_acknowledging)
		put(server, (const uint8_t *)"+", 1);
	if (!tw_succeeded(dispatch(server, body)) || server->reply.failed) {
		tw_buffer_deinit(&server->reply);
		tw_buffer_text(&server->reply, "E01");
	}
	if (strcmp(body, "k") != 0)
		tw_gdb_send(server);
	server->skips_acknowledging |= !strcmp(body, "QStartNoAckMode");
	server->is_over |= *body == 'D' || !strcmp(body, "k") || tw_starts_with(body, "vKill");
}

static void converse(struct tw_gdb_server *server)
{
	while (!server->is_over) {
		enum tw_gdb_event event = tw_gdb_parse(&server->parser, &server->unread);
		if (event == TW_GDB_MORE) {
			receive(server);
		} else if (event == TW_GDB_PACKET) {
			answer(server);
		} else if (event == TW_GDB_INTERRUPTED) {
			// It came between two of many steps, and so stops the next.
			server->is_interrupted = true;
		} else if (event == TW_GDB_REFUSED) {
			put(server, server->sent.data, server->sent.size);
		} else if (event == TW_GDB_DAMAGED && server->skips_acknowledging) {
			tw_buffer_text(&server->reply, "E01");
			tw_gdb_send(server);
		} else if (event == TW_GDB_DAMAGED) {
			put(server, (const uint8_t *)"-", 1);
		}
	}
}

static void deinit_server(struct tw_gdb_server *server)
{
	tw_cursor_watch(server->cursor, NULL, NULL);
	TW_EACH (trap, &server->traps)
		if (trap->number)
			tw_succeeded(tw_breakpoint_delete(server->cursor, trap->number));
	free(server->traps.items);
	tw_scene_close(server->scene);
	tw_gdb_process_deinit(&server->process);
	tw_gdb_stack_deinit(&server->stack);
	tw_buffer_deinit(&server->parser.body);
	tw_buffer_deinit(&server->reply);
	tw_buffer_deinit(&server->sent);
}

struct tw_error *tw_gdb_serve(struct tw_cursor *cursor, const struct tw_gdb_options *options)
{
	TW_CLEANUP(deinit_server)
	struct tw_gdb_server server = { .cursor = cursor,
					.process.trace = cursor->trace,
					.read_thread = cursor->point.thread,
					.chosen_thread = cursor->point.thread };
	TW_TRY(tw_options_copy(options, &server.options, sizeof server.options));
	if (cursor->trace->launches)
		return tw_error_new(
			TW_ERR_UNSUPPORTED,
			"gdb does not know a GPU's code; use `tracewalk replay`, `view` or `dap`");
	if (!(server.stack.machine = server.machine = tw_gdb_machine_of(cursor->point.mode)))
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "gdb cannot be served 16-bit code; start later with --from");
	TW_TRY(tw_scene_open(cursor, TW_SCENE_ONE_PROCESS, &server.scene));
	tw_cursor_watch(cursor, goes_on, &server);
	converse(&server);
	return NULL;
}
