// The shared library, through its public headers alone.
#include "unit.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tracewalk/tracewalk.h>
#include <unistd.h>

#define BASE 0x1000
#define PACKETS 5000
// Each packet is six turns of the loop; then it runs once more, and the system call.
#define INSTRUCTIONS (PACKETS * 6 * 3 + 3 + 1)

static char code_path[] = "/tmp/tracewalk-code-XXXXXX",
	    trace_path[] = "/tmp/tracewalk-trace-XXXXXX";
static struct tw_image_option image = { code_path, BASE };
static const struct tw_open_options usual = {
	.size = sizeof usual, .flags = TW_OPEN_NO_CACHE, .images = &image, .image_count = 1
};

static bool put(int fd, const char *bytes, size_t size)
{
	return write(fd, bytes, size) == (ssize_t)size;
}

static int make_files(void **unused)
{
	(void)unused;
	static char taken[PACKETS];
	memset(taken, 0xfe, sizeof taken);
	int code = mkstemp(code_path), trace = mkstemp(trace_path);
	// nop; dec ecx; jnz BASE; syscall
	bool done = put(code, "\x90\xff\xc9\x75\xfb\x0f\x05", 7);
	for (int i = 0; i < 8; i++)
		done &= put(trace, "\x02\x82", 2);
	done &= put(trace, "\x99\x01\x3d\x00\x10\x02\x23", 7) && put(trace, taken, sizeof taken) &&
		put(trace, "\x04\x01", 2);
	return close(code) || close(trace) || !done;
}

static int remove_files(void **unused)
{
	(void)unused;
	return unlink(code_path) || unlink(trace_path);
}

static void assert_fails(struct tw_error *error, enum tw_error_code code)
{
	assert_non_null(error);
	assert_int_equal(tw_error_code(error), code);
	tw_error_free(error);
}

static struct tw_trace *open_usual(void)
{
	struct tw_trace *trace = NULL;
	assert_ok(tw_trace_open(trace_path, &usual, &trace));
	return trace;
}

static void a_walk_starts_and_ends_inside_blocks(void **unused)
{
	(void)unused;
	struct tw_trace *trace = open_usual();
	struct tw_walk *walk;
	struct tw_item items[4];
	size_t filled;
	assert_int_equal(tw_trace_info(trace)->instructions, INSTRUCTIONS);
	assert_ok(tw_walk_open(trace, 1, 302, 304, &walk));
	assert_ok(tw_walk_read(walk, items, 4, &filled));
	assert_int_equal(filled, 2);
	assert_true(items[0].position == 302 && items[0].address == BASE + 1 &&
		    items[0].count == 2);
	assert_true(items[1].position == 304 && items[1].address == BASE && items[1].count == 1);
	assert_ok(tw_walk_read(walk, items + 2, 2, &filled));
	assert_int_equal(filled, 0);
	struct tw_instruction instruction;
	assert_ok(tw_code_instruction(trace, items[0].space, items[0].mode, BASE + 3,
				      TW_SYNTAX_INTEL, &instruction));
	assert_string_equal(instruction.text, "jnz 0x1000");
	tw_walk_close(walk);
	tw_trace_close(trace);
}

static void impossible_requests_fail(void **unused)
{
	(void)unused;
	struct tw_trace *trace = open_usual();
	struct tw_walk *walk;
	struct tw_packets *packets;
	struct tw_instruction instruction;
	assert_fails(tw_walk_open(trace, 2, 1, 1, &walk), TW_ERR_NOT_FOUND);
	assert_fails(tw_walk_open(trace, 1, 0, 1, &walk), TW_ERR_USAGE);
	assert_fails(tw_walk_open(trace, 1, INSTRUCTIONS + 1, UINT64_MAX, &walk), TW_ERR_USAGE);
	assert_fails(tw_packets_open(trace, 1, &packets), TW_ERR_NOT_FOUND);
	assert_fails(
		tw_code_instruction(trace, 99, TW_MODE_X86_64, BASE, TW_SYNTAX_INTEL, &instruction),
		TW_ERR_NOT_FOUND);
	assert_fails(tw_export(trace, "gif", "unused"), TW_ERR_USAGE);
	tw_trace_close(trace);
}

static void options_of_other_versions(void **unused)
{
	(void)unused;
	struct {
		struct tw_open_options known;
		uint64_t newer;
	} options = { usual, 0 };
	struct tw_trace *trace;
	const size_t sizes[] = { offsetof(struct tw_open_options, source_maps), sizeof options };
	for (size_t i = 0; i < 2; i++) {
		options.known.size = sizes[i];
		assert_ok(tw_trace_open(trace_path, &options.known, &trace));
		assert_int_equal(tw_trace_info(trace)->instructions, INSTRUCTIONS);
		tw_trace_close(trace);
	}
	options.newer = 1;
	struct tw_error *error = tw_trace_open(trace_path, &options.known, &trace);
	assert_non_null(error);
	tw_error_free(error);
}

static bool refuse(void *context, uint64_t done, uint64_t total)
{
	*(bool *)context = done && done <= total;
	return false;
}

static void progress_can_cancel(void **unused)
{
	(void)unused;
	bool was_told = false;
	struct tw_open_options options = usual;
	struct tw_trace *trace;
	options.progress = refuse;
	options.progress_context = &was_told;
	assert_fails(tw_trace_open(trace_path, &options, &trace), TW_ERR_CANCELLED);
	assert_true(was_told);
}

static void *count_all(void *trace)
{
	struct tw_walk *walk = NULL;
	struct tw_item item;
	uint64_t total = 0;
	struct tw_error *error = tw_walk_open(trace, 1, 1, UINT64_MAX, &walk);
	for (size_t filled; !error && !(error = tw_walk_read(walk, &item, 1, &filled)) && filled;)
		total += item.type == TW_ITEM_RUN ? item.count : 0;
	tw_walk_close(walk);
	tw_error_free(error);
	return total == INSTRUCTIONS ? trace : NULL;
}

static void walks_share_a_trace(void **unused)
{
	(void)unused;
	struct tw_trace *trace = open_usual();
	pthread_t threads[4];
	for (size_t i = 0; i < 4; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, count_all, trace), 0);
	for (size_t i = 0; i < 4; i++) {
		void *result;
		pthread_join(threads[i], &result);
		assert_non_null(result);
	}
	tw_trace_close(trace);
}

static struct tw_stop move(struct tw_cursor *cursor, struct tw_move how)
{
	struct tw_stop stop = { 0 };
	how.size = sizeof how;
	assert_ok(tw_cursor_move(cursor, &how, &stop));
	return stop;
}

static void a_cursor_moves_and_counts_breakpoints(void **unused)
{
	(void)unused;
	struct tw_trace *trace = open_usual();
	struct tw_cursor *cursor;
	struct tw_stop stop;
	uint32_t number;
	assert_fails(tw_cursor_open(trace, 2, &cursor), TW_ERR_NOT_FOUND);
	assert_ok(tw_cursor_open(trace, 1, &cursor));
	const struct tw_point *point = tw_cursor_point(cursor);
	assert_ok(tw_breakpoint_add(cursor, "0x1001", &number));
	assert_ok(tw_breakpoint_ignore(cursor, number, 10));
	stop = move(cursor, (struct tw_move){ .motion = TW_MOTION_RUN, .count = 2 });
	assert_true(stop.reason == TW_STOP_BREAKPOINT && stop.breakpoint == number &&
		    stop.count == 2);
	assert_true(point->position == 11 * 3 + 2 && point->address == BASE + 1);
	assert_int_equal(tw_cursor_breakpoint(cursor, 0)->hits, 12);
	stop = move(cursor, (struct tw_move){ .motion = TW_MOTION_INSTANCE,
					      .direction = TW_BACKWARD,
					      .count = 99 });
	assert_true(stop.reason == TW_STOP_END && stop.count == 11 && point->position == 1);
	assert_ok(tw_cursor_goto(cursor, "0x1005@-1", 0));
	assert_fails(tw_cursor_seek(cursor, 1, INSTRUCTIONS + 1), TW_ERR_USAGE);
	assert_fails(tw_cursor_move(
			     cursor,
			     &(struct tw_move){ sizeof(struct tw_move), .motion = TW_MOTION_FIND },
			     &stop),
		     TW_ERR_USAGE);
	assert_fails(tw_cursor_move(cursor,
				    &(struct tw_move){ sizeof(struct tw_move), .flags = 1 << 20 },
				    &stop),
		     TW_ERR_USAGE);
	assert_int_equal(point->position, INSTRUCTIONS);
	tw_cursor_close(cursor);
	tw_trace_close(trace);
}

struct halt {
	struct tw_cursor *cursor;
	uint64_t position;
};

static void *stop_cursor(void *cursor)
{
	tw_cursor_stop(cursor);
	return NULL;
}

static bool stop_from_another_thread(void *context, uint64_t position, uint64_t total)
{
	struct halt *halt = context;
	pthread_t thread;
	halt->position = position;
	return total == INSTRUCTIONS && !pthread_create(&thread, NULL, stop_cursor, halt->cursor) &&
	       !pthread_join(thread, NULL);
}

static void a_stop_leaves_the_cursor_where_the_search_was(void **unused)
{
	(void)unused;
	struct tw_trace *trace = open_usual();
	struct halt halt = { 0 };
	struct tw_move far = { .motion = TW_MOTION_INSTANCE, .count = 20000 };
	assert_ok(tw_cursor_open(trace, 1, &halt.cursor));
	tw_cursor_watch(halt.cursor, stop_from_another_thread, &halt);
	assert_int_equal(move(halt.cursor, far).reason, TW_STOP_REQUESTED);
	assert_in_range(halt.position, 2, 3 * far.count);
	assert_int_equal(tw_cursor_point(halt.cursor)->position, halt.position);
	// A request that comes between moves is for none of them.
	tw_cursor_watch(halt.cursor, NULL, NULL);
	tw_cursor_stop(halt.cursor);
	assert_int_equal(move(halt.cursor, far).reason, TW_STOP_DONE);
	assert_int_equal(tw_cursor_point(halt.cursor)->position, halt.position + 3 * far.count);
	tw_cursor_close(halt.cursor);
	tw_trace_close(trace);
}

struct watch {
	uint64_t reports, most_reports, done, results;
};

static bool note_progress(void *context, uint64_t done, uint64_t total)
{
	struct watch *watch = context;
	assert_in_range(done, watch->done, total);
	watch->done = done;
	return ++watch->reports < watch->most_reports;
}

static bool count_result(void *context, const struct tw_lane_result *found)
{
	struct watch *watch = context;
	watch->results += found->position != 0;
	return true;
}

// Each of its instructions writes to 0x8000, and none to 0x9000.
static struct tw_trace *open_stores(unsigned count)
{
	char path[] = "/tmp/tracewalk-tarmac-XXXXXX";
	struct tw_open_options options = { sizeof options, .flags = TW_OPEN_NO_CACHE };
	struct tw_trace *trace = NULL;
	FILE *file = fdopen(mkstemp(path), "w");
	assert_non_null(file);
	for (unsigned i = 1; i <= count; i++)
		fprintf(file,
			"%u clk IT (%u) %08x b9000020 O EL1h_s : STR w0,[x1]\n"
			"%u clk MW4 00008000 %08x\n",
			i, i, 0x10000 + 4 * i, i, i);
	assert_int_equal(fclose(file), 0);
	struct tw_error *error = tw_trace_open(path, &options, &trace);
	unlink(path);
	assert_ok(error);
	return trace;
}

static void a_search_of_values_tells_its_progress_and_can_be_cancelled(void **unused)
{
	(void)unused;
	const unsigned stores = 100000;
	struct tw_trace *trace = open_stores(stores);
	struct watch watch = { .most_reports = UINT64_MAX };
	struct tw_search search = { sizeof search,           TW_SEARCH_WRITES,
				    .memory = "0x8000,4",    .progress = note_progress,
				    .receive = count_result, .context = &watch };
	assert_ok(tw_trace_search(trace, &search));
	assert_int_equal(watch.results, stores);
	assert_true(watch.reports > 2);
	search.memory = "0x9000,4";
	for (search.flags = 0; search.flags <= TW_SEARCH_ONLY_LAST; search.flags++) {
		watch = (struct watch){ .most_reports = 2 };
		assert_fails(tw_trace_search(trace, &search), TW_ERR_CANCELLED);
		assert_true(watch.reports == 2 && watch.done > 0 && !watch.results);
	}
	tw_trace_close(trace);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_walk_starts_and_ends_inside_blocks),
		cmocka_unit_test(impossible_requests_fail),
		cmocka_unit_test(options_of_other_versions),
		cmocka_unit_test(progress_can_cancel),
		cmocka_unit_test(walks_share_a_trace),
		cmocka_unit_test(a_cursor_moves_and_counts_breakpoints),
		cmocka_unit_test(a_stop_leaves_the_cursor_where_the_search_was),
		cmocka_unit_test(a_search_of_values_tells_its_progress_and_can_be_cancelled),
	};
	return cmocka_run_group_tests(tests, make_files, remove_files);
}
