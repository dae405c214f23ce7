// An instruction, as the answers to questions speak of it.
#ifndef TW_ASK_PLACES_H
#define TW_ASK_PLACES_H

#include "app/cli/escape.h"
#include "app/cli/frames.h"
#include "app/cli/task.h"

struct place {
	// The position is 0 for code that is known only by its address, which is TW_UNKNOWN for no
	// place at all.
	tw_thread_id thread;
	uint64_t position, address;
	struct tw_symbol symbol;
	// Its file is NULL without line information.
	struct tw_location location;
	// Its text is "" if it is not known.
	struct tw_instruction instruction;
};

// A trace, and perhaps a cursor to look at it. A zeroed one is closed.
struct subject {
	// Its only operand is this trace.
	struct options options;
	struct tw_trace *trace;
	struct tw_cursor *cursor;
	struct task task;
};

// Opens operand number `index`. It must not move afterwards.
struct tw_error *subject_init(struct subject *subject, const struct options *options, size_t index,
			      int *status);
struct tw_error *subject_init_with_cursor(struct subject *subject, const struct options *options,
					  size_t index, int *status);
void subject_deinit(struct subject *subject);

// Moves the cursor there. Position 0 gives no place.
struct tw_error *place_read(struct subject *subject, tw_thread_id thread, uint64_t position,
			    struct place *out);
// The instruction is taken to be in the mode of the cursor's.
struct tw_error *place_at(struct subject *subject, uint32_t space, uint64_t address,
			  struct place *out);

// As in http.c:88; or parse+0x12, without a line.
void place_add_line(struct output *output, const struct place *place);
// As in parse (http.c:88); with `has_offset`, or without a line, parse+0x12.
void place_add(struct output *output, const struct place *place, bool has_offset);
// As in t1:1234.
void place_add_position(struct output *output, tw_thread_id thread, uint64_t position);
// A whole indented line, if the source is at hand.
struct tw_error *place_add_source(struct output *output, struct tw_trace *trace,
				  const struct place *place);
// Adds `,"key":{...}`, or null.
void json_place(struct tw_buffer *out, const char *key, const struct place *place);

#define DURATION_BYTES 24

// As in 1.25ms.
const char *duration_text(uint64_t time_ns, char text[DURATION_BYTES]);

// A time as that, and instructions as a plain number.
const char *cost_text(uint64_t cost, enum tw_measure measure, char text[DURATION_BYTES]);
// The fields thread, pos, instructions and time_ns.
void json_figures(struct tw_buffer *out, const uint64_t costs[2], tw_thread_id thread,
		  uint64_t position);

// It points into the options.
static inline struct tw_choice choice_of(const struct options *options)
{
	return (struct tw_choice){ options->only.items, options->only.count, options->skip.items,
				   options->skip.count };
}

#endif
