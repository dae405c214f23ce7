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
	// It failed its condition.
	bool is_skipped;
};

// Fills in the instruction at `facts->address`, and perhaps the two symbols.
struct tw_error *row_facts_read(struct tw_trace *trace, const struct options *options,
				uint32_t space, enum tw_mode mode, bool with_symbols,
				struct row_facts *facts);

// Its text from the mnemonic on. On a GPU, a predicate may come before that.
static inline const char *mnemonic_of(const struct tw_instruction *instruction)
{
	const char *end = *instruction->text == '(' ? strstr(instruction->text, ") ") : NULL;
	return end ? end + 2 : instruction->text;
}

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

// Without a name, the image and the address in it.
void row_add_symbol(struct tw_buffer *out, const struct tw_symbol *symbol);

// As in a.c:9.
void row_add_location(struct tw_buffer *out, const struct tw_location *location);
// The fields file, line and path. `location` may be NULL.
void row_add_json_location(struct tw_buffer *out, const struct tw_location *location);

#endif
