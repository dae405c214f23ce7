// The rows of a listing, less their positions and times. A program runs the same code again and
// again, so each run of instructions is put into words once and then copied.
#ifndef TW_CLI_ROWS_H
#define TW_CLI_ROWS_H

#include "app/cli/row_format.h"
#include "base/map.h"

// A row's text may be read this far past its end, so that most copies are of one size.
#define ROW_SLACK_BYTES 112

struct row_text {
	const char *data;
	size_t size;
};

struct row {
	uint64_t address;
	struct row_text instruction;
	// Set if the options ask for source and there is any. Equal lines have equal keys; none has
	// 0.
	struct row_text source;
	uint64_t source_key;
};

struct row_run {
	const struct row *rows;
	uint32_t count;
	// Of all its texts.
	size_t size_bytes;
};

struct rows {
	struct tw_trace *trace;
	const struct options *options;
	const struct output *output;
	const struct row_format *format;
	struct tw_map run_numbers;
	TW_VEC(struct row_run) runs;
	struct tw_arena arena;
	struct tw_buffer scratch;
	// A source file that was wanted and not found, or NULL.
	const char *missing_source;
};

// At least the item's count of rows. Only a run of one instruction is shown as skipped. They live
// until the next call.
struct tw_error *rows_find(struct rows *rows, const struct tw_item *run,
			   const struct row_run **out);
void rows_deinit(struct rows *rows);

#endif
