// Writing what a thread did.
#ifndef TW_CLI_LISTING_H
#define TW_CLI_LISTING_H

#include "app/cli/lanes.h"
#include "app/cli/rows.h"

#define ENDING_DIGITS 3
#define ENDINGS 1000

struct listing {
	struct tw_trace *trace;
	const struct options *options;
	struct output *output;
	struct rows rows;
	tw_thread_id thread;
	// NULL unless the rows have masks.
	const struct tw_launch *launch;
	struct chosen_lane chosen;
	// The start of the next instruction's row. Each row copies it, and puts its own ending
	// on the position.
	struct tw_buffer lead;
	size_t position_end;
	char endings[ENDINGS][ENDING_DIGITS + 1];
	// The next position, the time in `lead`, and the first position that needs another lead.
	uint64_t lead_position, lead_tsc, lead_limit;
	int position_width;
	uint64_t source_key;
	// The listing ends once it has shown this many more source lines.
	uint64_t lines_left;
	// What has been shown.
	uint64_t instructions, gaps, lines;
};

void listing_init(struct listing *listing, struct tw_trace *trace, const struct options *options,
		  struct output *output);
void listing_deinit(struct listing *listing);

struct tw_error *listing_add(struct listing *listing, const struct tw_thread_info *thread,
			     uint64_t first, uint64_t last);

// The position from which a listing of source lines has `count` of them, or as many as there are.
struct tw_error *listing_find_last_lines(struct listing *listing,
					 const struct tw_thread_info *thread, uint64_t count,
					 uint64_t *first);

#endif
