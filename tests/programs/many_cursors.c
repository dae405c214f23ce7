// many-cursors TRACE [IMAGE ADDRESS]
//
// Several threads make the same seeded moves in one trace, each with a cursor of its own. Each
// prints a hash of all that it saw, and then so does a last one that runs alone.
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <tracewalk/tracewalk.h>

#define THREADS 4
#define MOVES 150

struct walker {
	struct tw_trace *trace;
	uint64_t chance, hash;
};

static void check(struct tw_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "%s\n", tw_error_message(error));
	_Exit(1);
}

static uint64_t choose(struct walker *walker, uint64_t count)
{
	walker->chance = walker->chance * 6364136223846793005 + 1442695040888963407;
	return (walker->chance >> 24) % count;
}

static void see(struct walker *walker, uint64_t number)
{
	walker->hash = (walker->hash ^ number) * 1099511628211;
}

static void see_text(struct walker *walker, const char *text)
{
	while (text && *text)
		see(walker, (unsigned char)*text++);
}

static void look(struct walker *walker, struct tw_cursor *cursor)
{
	const struct tw_point *point = tw_cursor_point(cursor);
	const struct tw_register_info *first = tw_trace_register(walker->trace, 0);
	struct tw_instruction instruction;
	struct tw_frame frames[8];
	struct tw_value value;
	size_t count;
	see(walker, point->position);
	check(tw_code_instruction(walker->trace, point->space, point->mode, point->address,
				  TW_SYNTAX_INTEL, &instruction));
	see_text(walker, instruction.text);
	check(tw_cursor_stack(cursor, 0, frames, 8, &count));
	for (size_t i = 0; i < count; i++) {
		struct tw_source_line line = { 0 };
		if (frames[i].location.file)
			check(tw_code_source(walker->trace, &frames[i].location, &line));
		see(walker, frames[i].address + line.size_bytes);
		see_text(walker, frames[i].location.function);
	}
	if (first) {
		check(tw_cursor_value(cursor, &(struct tw_target){ true, 6, 4 }, &value));
		see(walker, value.bytes[0]);
	}
	check(tw_trace_check(walker->trace));
}

static void *walk(void *context)
{
	struct walker *walker = context;
	struct tw_cursor *cursor;
	check(tw_cursor_open(walker->trace, 1, &cursor));
	for (int i = 0; i < MOVES; i++) {
		const struct tw_thread_info *thread = tw_trace_thread(
			walker->trace,
			1 + (tw_thread_id)choose(walker,
						 tw_trace_info(walker->trace)->thread_count));
		struct tw_move move = { .size = sizeof move };
		struct tw_stop stop;
		move.motion = (enum tw_motion[]){ TW_MOTION_STEP, TW_MOTION_OVER, TW_MOTION_OUT,
						  TW_MOTION_INSTANCE }[choose(walker, 4)];
		move.direction = (enum tw_direction)choose(walker, 2);
		check(tw_cursor_seek(cursor, thread->id, 1 + choose(walker, thread->instructions)));
		check(tw_cursor_move(cursor, &move, &stop));
		look(walker, cursor);
	}
	tw_cursor_close(cursor);
	printf("%016" PRIx64 "\n", walker->hash);
	return NULL;
}

int main(int argc, char **argv)
{
	struct tw_image_option image = { argv[argc > 3 ? 2 : 0],
					 argc > 3 ? strtoull(argv[3], NULL, 0) : 0 };
	struct tw_open_options options = {
		.size = sizeof options, .jobs = THREADS, .images = &image, .image_count = argc > 3
	};
	struct walker walkers[THREADS];
	pthread_t threads[THREADS];
	struct tw_trace *trace;
	check(tw_trace_open(argv[1], &options, &trace));
	for (size_t i = 0; i < THREADS; i++) {
		walkers[i] = (struct walker){ .trace = trace };
		if (pthread_create(&threads[i], NULL, walk, &walkers[i]))
			return 1;
	}
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	tw_trace_close(trace);
	check(tw_trace_open(argv[1], &options, &trace));
	walk(&(struct walker){ .trace = trace });
	tw_trace_close(trace);
	return 0;
}
