// How an instruction, a source line, a gap and an event read in each kind of listing.
#ifndef TW_CLI_ROW_FORMAT_H
#define TW_CLI_ROW_FORMAT_H

#include "app/cli/output.h"

#define MAX_INLINE_DEPTH 32

// What is known of one instruction. Only what the format and options need is filled in.
struct row_facts {
	uint64_t address;
	struct tw_instruction instruction;
	struct tw_symbol symbol, target;
	struct tw_location locations[MAX_INLINE_DEPTH];
	size_t location_count;
	struct tw_source_line source;
	bool wants_source;
};

// A gap or an event, and where it is.
struct row_note {
	const struct tw_item *item;
	tw_thread_id thread;
	// A gap's place in the file, or TW_UNKNOWN.
	uint64_t file_offset;
	struct tw_symbol symbol;
};

// Each function adds to `out` the end of a line, whose start is the listing's to write.
struct row_format {
	bool needs_symbols, needs_locations;
	void (*instruction)(struct tw_buffer *out, const struct output *output,
			    const struct row_facts *facts);
	void (*source)(struct tw_buffer *out, const struct output *output,
		       const struct row_facts *facts);
	void (*note)(struct tw_buffer *out, const struct output *output,
		     const struct row_note *note);
};

extern const struct row_format row_format_text, row_format_addresses, row_format_json;

#endif
