// The functions that a trace ran, by number. Any thread may look them up.
#ifndef TW_ANALYSIS_FUNCTIONS_H
#define TW_ANALYSIS_FUNCTIONS_H

#include "flow/gist.h"
#include "trace/trace.h"

enum tw_function_kind {
	TW_FUNCTION_NAMED,
	// Only the unwind tables, or a call to it, tell of it.
	TW_FUNCTION_UNNAMED,
	// It only passes a call on, as a PLT entry or a retpoline does.
	TW_FUNCTION_STUB,
	// All the code of an image that is in no known function.
	TW_FUNCTION_REST,
};

// Parts that were split off a function, as NAME.cold, are that function.
struct tw_function {
	// Without a symbol it is image+0x1234, or [image].
	const char *name;
	// NULL where nothing is mapped.
	const struct tw_mapping *mapping;
	// As the image counts it, or TW_UNKNOWN.
	uint64_t start;
	enum tw_function_kind kind;
};

#define TW_FUNCTION_CHUNK 4096
#define TW_FUNCTION_CHUNKS 8192

// Starts zeroed but for the trace. It is guarded by the trace's lock on names. Number 0 is none.
struct tw_functions {
	struct tw_trace *trace;
	struct tw_function **chunks;
	uint32_t count;
	struct tw_map by_start, by_name;
	struct tw_arena arena;
};

void tw_functions_deinit(struct tw_functions *functions);

static inline const struct tw_function *tw_function(const struct tw_functions *functions,
						    uint32_t number)
{
	return &functions->chunks[number / TW_FUNCTION_CHUNK][number % TW_FUNCTION_CHUNK];
}

static inline const char *tw_function_image(const struct tw_function *function)
{
	return function->mapping ? function->mapping->image->name : NULL;
}

static inline bool tw_is_plt_name(const char *name)
{
	return tw_ends_with(name, "@plt") || tw_starts_with(name, ".plt");
}

// Set beside a number if the address is the function's first.
#define TW_FUNCTION_ENTRY (1u << 31)

struct tw_error *tw_functions_find(struct tw_functions *functions, const struct tw_mapping *mapping,
				   uint64_t address, uint32_t *out);
// The same for the start of a block. `cache` is one thread's own.
struct tw_error *tw_functions_of_block(struct tw_functions *functions, tw_words *cache,
				       uint32_t number, uint32_t *out);
// The function that a call to code of TW_FUNCTION_REST shows to be there.
struct tw_error *tw_functions_presume(struct tw_functions *functions, uint32_t number,
				      uint32_t *out);

// The mapping at an address, or NULL.
const struct tw_mapping *tw_trace_mapping(const struct tw_trace *trace, uint32_t view,
					  uint64_t address);
// The source of an address of a mapping, which may be NULL. With `is_outermost` it is the line in
// the function itself, rather than in what was inlined there. The file is NULL if there is none.
struct tw_error *tw_trace_line(struct tw_trace *trace, const struct tw_mapping *mapping,
			       uint64_t address, bool is_outermost, struct tw_location *out);
// Where a function begins in the source.
struct tw_error *tw_function_line(struct tw_trace *trace, const struct tw_function *function,
				  struct tw_location *out);

#endif
