// Symbols and lines for an address in a view. Each image's are read on first use. Not thread-safe.
#ifndef TW_IMAGE_DESCRIBE_H
#define TW_IMAGE_DESCRIBE_H

#include "image/memory.h"
#include "image/source_facts.h"

// As tw_code_symbol().
struct tw_error *tw_describe_symbol(struct tw_memory *memory, uint32_t view, uint64_t address,
				    uint32_t flags, struct tw_symbol *out);

// As tw_code_mode().
struct tw_error *tw_describe_mode(struct tw_memory *memory, uint32_t view, uint64_t address,
				  enum tw_mode *mode);

struct tw_error *tw_describe_source(struct tw_memory *memory, uint32_t view, uint64_t address,
				    enum tw_row_choice choice, struct tw_source_facts *out);

struct tw_error *tw_describe_mapped_source(struct tw_memory *memory,
					   const struct tw_mapping *mapping, uint64_t address,
					   enum tw_row_choice choice, struct tw_source_facts *out);

// The function and any line of generated code, or of code that only a list names.
struct tw_error *tw_describe_unfiled(struct tw_memory *memory, const struct tw_mapping *mapping,
				     uint64_t address, struct tw_location *out);

struct tw_function_facts {
	// Of the function, or of the part that was split off one; or TW_UNKNOWN.
	uint64_t start, end;
	// Where an exception that passes through the address lands, or 0.
	uint64_t landing;
	// Whether the function has a table of such places.
	bool has_landings;
};

// Takes the unwind tables where there are any, so it seldom has to read symbols.
struct tw_error *tw_describe_function(struct tw_memory *memory, uint32_t view, uint64_t address,
				      struct tw_function_facts *out);

#endif
