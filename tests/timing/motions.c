// Times a cursor's moves, for scripts/bench. Prints "NAME SECONDS" for each measure.
//
// Usage: time-motions SYSROOT TRACE
#include <tracewalk/tracewalk.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SAMPLES 1000
#define RARE_SAMPLES 10
#define MAX_FRAMES 1024

static void check(struct tw_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "time-motions: %s\n", tw_error_message(error));
	exit(1);
}

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static uint64_t draw(uint64_t limit)
{
	static uint64_t state = 1;
	state = state * 6364136223846793005u + 1442695040888963407u;
	return (state >> 24) % limit;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static struct tw_stop move(struct tw_cursor *cursor, enum tw_motion motion,
			   enum tw_direction direction)
{
	struct tw_stop stop;
	check(tw_cursor_move(
		cursor, &(struct tw_move){ sizeof(struct tw_move), motion, direction, 1, NULL, 0 },
		&stop));
	return stop;
}

// Each move starts where a seek has just landed, which a user's would too.
static void time_moves(struct tw_cursor *cursor, const struct tw_thread_info *thread)
{
	static const char *const names[] = { "seek", "backtrace", "over", "out" };
	static double times[4][SAMPLES];
	static struct tw_frame frames[MAX_FRAMES];
	for (size_t i = 0; i < SAMPLES; i++) {
		uint64_t position = 1 + draw(thread->instructions);
		enum tw_direction direction = i % 2 ? TW_BACKWARD : TW_FORWARD;
		size_t filled;
		double marks[5] = { now() };
		check(tw_cursor_seek(cursor, thread->id, position));
		marks[1] = now();
		check(tw_cursor_stack(cursor, 0, frames, MAX_FRAMES, &filled));
		marks[2] = now();
		move(cursor, TW_MOTION_OUT, direction);
		times[3][i] = now() - marks[2];
		// Most instructions are no call, and a step over them is trivial. So this one is
		// over the call that was just left.
		marks[3] = now();
		move(cursor, TW_MOTION_OVER, direction == TW_FORWARD ? TW_BACKWARD : TW_FORWARD);
		times[2][i] = now() - marks[3];
		times[0][i] = marks[1] - marks[0];
		times[1][i] = marks[2] - marks[1];
	}
	for (size_t kind = 0; kind < 4; kind++) {
		qsort(times[kind], SAMPLES, sizeof(double), compare);
		printf("%s %.6f\n", names[kind], times[kind][SAMPLES * 99 / 100 - 1]);
	}
}

// The programs are stripped. Of the calls that are open in the middle of the run, main's is the one
// that the C library makes from its third frame; in another thread, the thread's function.
static void time_main(struct tw_trace *trace, const struct tw_thread_info *thread)
{
	struct tw_cursor *cursor;
	check(tw_cursor_open(trace, thread->id, &cursor));
	check(tw_cursor_seek(cursor, thread->id, thread->instructions / 2));
	while (tw_cursor_point(cursor)->depth > (thread->id == 1 ? 2 : 1) &&
	       !move(cursor, TW_MOTION_OUT, TW_BACKWARD).reason)
		continue;
	uint64_t call = tw_cursor_point(cursor)->position;
	double start = now();
	move(cursor, TW_MOTION_OVER, TW_FORWARD);
	printf("main %.6f\nmain-share %.6f\n", now() - start,
	       (double)(tw_cursor_point(cursor)->position - call) / (double)thread->instructions);
	tw_cursor_close(cursor);
}

// From setting the breakpoint to the last stop, over the whole thread. Counts the hits, up to two.
static double time_run(struct tw_trace *trace, const struct tw_thread_info *thread,
		       uint64_t address, unsigned *hits)
{
	struct tw_cursor *cursor;
	char location[32];
	uint32_t number;
	snprintf(location, sizeof location, "0x%" PRIx64, address);
	check(tw_cursor_open(trace, thread->id, &cursor));
	double start = now();
	check(tw_breakpoint_add(cursor, location, &number));
	for (*hits = 0;
	     *hits < 2 && move(cursor, TW_MOTION_RUN, TW_FORWARD).reason == TW_STOP_BREAKPOINT;)
		++*hits;
	double time = now() - start;
	tw_cursor_close(cursor);
	return time;
}

// Code that runs once is found in the outer frames of any thread, and code that never runs after
// the calls that do not return. An address in no code is tried too.
static void time_breakpoints(struct tw_trace *trace, struct tw_cursor *cursor)
{
	static struct tw_frame frames[MAX_FRAMES];
	double slowest[3] = { 0 };
	unsigned found[3] = { 0 }, hits;
	for (uint32_t i = 0; i < RARE_SAMPLES; i++) {
		const struct tw_thread_info *thread =
			tw_trace_thread(trace, 1 + i % tw_trace_info(trace)->thread_count);
		size_t filled;
		check(tw_cursor_seek(cursor, thread->id, 1 + draw(thread->instructions)));
		check(tw_cursor_stack(cursor, 0, frames, MAX_FRAMES, &filled));
		for (size_t frame = 0; frame < filled; frame++) {
			double time =
				time_run(trace, thread, frame ? frames[frame].address : 1, &hits);
			slowest[hits] = time > slowest[hits] ? time : slowest[hits];
			found[hits]++;
		}
	}
	printf("once %.6f\nonce-count %u\nnever %.6f\n", slowest[1], found[1], slowest[0]);
}

int main(int argc, char **argv)
{
	if (argc != 3) {
		fputs("usage: time-motions SYSROOT TRACE\n", stderr);
		return 2;
	}
	struct tw_trace *trace;
	struct tw_cursor *cursor;
	check(tw_trace_open(argv[2],
			    &(struct tw_open_options){ .size = sizeof(struct tw_open_options),
						       .sysroot = argv[1] },
			    &trace));
	const struct tw_thread_info *longest = tw_trace_thread(trace, 1), *thread;
	for (tw_thread_id id = 1; (thread = tw_trace_thread(trace, id)); id++)
		longest = thread->instructions > longest->instructions ? thread : longest;
	double start = now();
	check(tw_cursor_open(trace, longest->id, &cursor));
	printf("cursor %.6f\n", now() - start);
	time_moves(cursor, longest);
	time_main(trace, longest);
	time_breakpoints(trace, cursor);
	tw_cursor_close(cursor);
	tw_trace_close(trace);
	return 0;
}
