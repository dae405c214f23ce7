#include "analysis/functions.h"

#include "base/function_name.h"
#include "image/names.h"

void tw_functions_deinit(struct tw_functions *functions)
{
	tw_map_deinit(&functions->by_start);
	tw_map_deinit(&functions->by_name);
	tw_arena_deinit(&functions->arena);
}

static struct tw_function *function_at(struct tw_functions *functions, uint32_t number)
{
	return &functions->chunks[number / TW_FUNCTION_CHUNK][number % TW_FUNCTION_CHUNK];
}

static struct tw_error *add(struct tw_functions *functions, struct tw_function function,
			    uint32_t *out)
{
	*out = functions->count + 1;
	TW_NEED(function.name && *out < TW_FUNCTION_CHUNK * TW_FUNCTION_CHUNKS);
	if (!functions->chunks)
		TW_NEED(functions->chunks = tw_arena_alloc(&functions->arena,
							   TW_FUNCTION_CHUNKS * sizeof(void *)));
	struct tw_function **chunk = &functions->chunks[*out / TW_FUNCTION_CHUNK];
	if (!*chunk)
		TW_NEED(*chunk = tw_arena_alloc(&functions->arena,
						TW_FUNCTION_CHUNK * sizeof **chunk));
	*function_at(functions, functions->count = *out) = function;
	return NULL;
}

// Each version of generated code is an image of its own here.
static uint32_t image_key(const struct tw_mapping *mapping)
{
	return !mapping          ? 0
	       : mapping->symbol ? 2 * mapping->order + 1
				 : 2 * mapping->image->index + 2;
}

static struct tw_error *find_unnamed(struct tw_functions *functions,
				     const struct tw_mapping *mapping, uint64_t start,
				     uint32_t *out)
{
	if ((*out = tw_map_get(&functions->by_start, start, image_key(mapping))))
		return NULL;
	const char *image = mapping ? tw_base_name(mapping->image->name) : "unknown";
	struct tw_function function = { image, mapping, start, TW_FUNCTION_REST };
	if (start != TW_UNKNOWN) {
		function.kind = TW_FUNCTION_UNNAMED;
		function.name = tw_arena_format(&functions->arena, "%s+0x%" PRIx64, image, start);
	} else if (*image != '[') {
		function.name = tw_arena_format(&functions->arena, "[%s]", image);
	}
	TW_TRY(add(functions, function, out));
	return tw_map_set(&functions->by_start, start, image_key(mapping), *out);
}

static bool is_stub(const char *name)
{
	return tw_is_plt_name(name) || tw_ends_with(name, "@import") ||
	       tw_starts_with(name, "__x86_indirect_") || !strcmp(name, "__x86_return_thunk") ||
	       tw_starts_with(name, "__llvm_retpoline");
}

// A cold part may be met before its function, which then takes over its number.
static struct tw_error *find_named(struct tw_functions *functions, const struct tw_mapping *mapping,
				   const char *name, uint64_t start, uint32_t *out)
{
	uint32_t image = image_key(mapping);
	if ((*out = tw_map_get(&functions->by_start, start, image)))
		return NULL;
	const char *cold = tw_cold_suffix(name);
	size_t size = cold ? (size_t)(cold - name) : strlen(name);
	uint64_t hash = tw_hash(0, name, size);
	*out = tw_map_get(&functions->by_name, hash, image);
	if (!*out || (!cold && function_at(functions, *out)->start != TW_UNKNOWN)) {
		TW_TRY(add(functions,
			   (struct tw_function){
				   cold ? tw_arena_text(&functions->arena, name, size) : name,
				   mapping, TW_UNKNOWN,
				   is_stub(name) ? TW_FUNCTION_STUB : TW_FUNCTION_NAMED },
			   out));
		TW_TRY(tw_map_set(&functions->by_name, hash, image, *out));
	}
	if (!cold)
		function_at(functions, *out)->start = start;
	return tw_map_set(&functions->by_start, start, image, *out);
}

// The first entry of a PLT has no symbol, and one entry in the unwind tables covers them all.
static bool holds_stubs(const struct tw_image_names *names, const struct tw_unwind_entry *entry)
{
	const struct tw_symbol_entry *last =
		tw_symbols_find(&names->symbols, entry->end - 1, false);
	return last && is_stub(last->name);
}

static struct tw_error *find(struct tw_functions *functions, const struct tw_mapping *mapping,
			     uint64_t address, uint32_t *out)
{
	struct tw_memory *memory = &functions->trace->recording.memory;
	const struct tw_symbol_entry *symbol;
	if (!mapping)
		return find_unnamed(functions, NULL, TW_UNKNOWN, out);
	if (mapping->symbol) {
		TW_TRY(find_named(functions, mapping, mapping->symbol, mapping->start, out));
	} else {
		TW_TRY(tw_names_read(memory, mapping->image, TW_NAMES_UNWIND));
		address = tw_names_address(mapping, address);
		TW_TRY(tw_names_find_symbol(memory, mapping->image, address, 0, &symbol));
		const struct tw_unwind_entry *entry =
			symbol ? NULL : tw_unwind_find(&mapping->image->names->unwind, address);
		if (symbol)
			TW_TRY(find_named(functions, mapping, symbol->name, symbol->address, out));
		else if (entry && holds_stubs(mapping->image->names, entry))
			TW_TRY(find_named(functions, mapping, "@plt", entry->start, out));
		else
			TW_TRY(find_unnamed(functions, mapping, entry ? entry->start : TW_UNKNOWN,
					    out));
	}
	if (address != TW_UNKNOWN && function_at(functions, *out)->start == address)
		*out |= TW_FUNCTION_ENTRY;
	return NULL;
}

struct tw_error *tw_functions_find(struct tw_functions *functions, const struct tw_mapping *mapping,
				   uint64_t address, uint32_t *out)
{
	pthread_mutex_lock(&functions->trace->names_lock);
	struct tw_error *error = find(functions, mapping, address, out);
	pthread_mutex_unlock(&functions->trace->names_lock);
	return error;
}

struct tw_error *tw_functions_of_block(struct tw_functions *functions, tw_words *cache,
				       uint32_t number, uint32_t *out)
{
	TW_NEED(TW_EXTEND(cache, number + 1));
	if (!cache->items[number]) {
		const struct tw_graph *graph = functions->trace->graph;
		const struct tw_block *block = tw_graph_block(graph, number);
		TW_TRY(tw_functions_find(functions, tw_graph_mapping(graph, block), block->address,
					 &cache->items[number]));
	}
	*out = cache->items[number];
	return NULL;
}

struct tw_error *tw_functions_presume(struct tw_functions *functions, uint32_t number,
				      uint32_t *out)
{
	const struct tw_block *block = tw_graph_block(functions->trace->graph, number);
	const struct tw_mapping *mapping = tw_graph_mapping(functions->trace->graph, block);
	pthread_mutex_lock(&functions->trace->names_lock);
	struct tw_error *error =
		find_unnamed(functions, mapping, tw_names_address(mapping, block->address), out);
	pthread_mutex_unlock(&functions->trace->names_lock);
	return error;
}

const struct tw_mapping *tw_trace_mapping(const struct tw_trace *trace, uint32_t view,
					  uint64_t address)
{
	struct tw_extent extent;
	return tw_memory_find(&trace->recording.memory, view, address, &extent) ? extent.mapping
										: NULL;
}

struct tw_error *tw_trace_line(struct tw_trace *trace, const struct tw_mapping *mapping,
			       uint64_t address, bool is_outermost, struct tw_location *out)
{
	struct tw_source_facts facts;
	*out = (struct tw_location){ 0 };
	if (!mapping || address == TW_UNKNOWN)
		return NULL;
	pthread_mutex_lock(&trace->names_lock);
	struct tw_error *error = tw_describe_mapped_source(&trace->recording.memory, mapping,
							   address, TW_ROW_LAST, &facts);
	pthread_mutex_unlock(&trace->names_lock);
	if (!error && facts.level_count)
		*out = facts.levels[is_outermost ? 0 : facts.level_count - 1].location;
	return error;
}

struct tw_error *tw_function_line(struct tw_trace *trace, const struct tw_function *function,
				  struct tw_location *out)
{
	const struct tw_mapping *mapping = function->mapping;
	uint64_t address = !mapping || mapping->symbol || function->start == TW_UNKNOWN
				   ? function->start
				   : tw_names_mapped_address(mapping, function->start);
	return tw_trace_line(trace, mapping, address, true, out);
}
