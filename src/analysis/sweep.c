#include "analysis/sweep.h"

#include "image/names.h"

struct sweeping {
	struct tw_sweep *sweep;
	struct tw_trace *trace;
	uint32_t view;
	tw_code_pieces functions;
	struct tw_finder *finder;
};

static void deinit_sweeping(struct sweeping *sweeping)
{
	free(sweeping->functions.items);
	free(sweeping->finder);
}

static int compare_pieces(const void *first, const void *second)
{
	const struct tw_code_piece *a = first, *b = second;
	return a->start != b->start ? TW_COMPARE(a->start, b->start) : TW_COMPARE(b->end, a->end);
}

static struct tw_error *list_functions(struct sweeping *sweeping)
{
	struct tw_image *image = sweeping->sweep->mapping->image;
	TW_TRY(tw_names_read(&sweeping->trace->recording.memory, image,
			     TW_NAMES_SYMBOLS | TW_NAMES_UNWIND));
	TW_EACH (symbol, &image->names->symbols.entries)
		TW_TRY(TW_PUSH(&sweeping->functions,
			       (struct tw_code_piece){ symbol->address, symbol->end }));
	TW_EACH (entry, &image->names->unwind)
		TW_TRY(TW_PUSH(&sweeping->functions,
			       (struct tw_code_piece){ entry->start, entry->end }));
	TW_SORT(&sweeping->functions, compare_pieces);
	return NULL;
}

// On Arm, where the data that lies at `address` ends; and where the code that follows does.
static struct tw_code_piece find_code(const struct tw_symbols *symbols, uint64_t address)
{
	const struct tw_code_mark *marks = symbols->marks.items;
	size_t next = TW_RANK(&symbols->marks, address, address), count = symbols->marks.count;
	for (; next && marks[next - 1].is_data; next++) {
		if (next == count)
			return (struct tw_code_piece){ UINT64_MAX, UINT64_MAX };
		address = marks[next].address;
	}
	return (struct tw_code_piece){ address, next < count ? marks[next].address : UINT64_MAX };
}

static struct tw_error *add_blocks(struct sweeping *sweeping, struct tw_code_piece code,
				   uint64_t function)
{
	const struct tw_mapping *mapping = sweeping->sweep->mapping;
	const struct tw_graph *graph = sweeping->trace->graph;
	uint64_t address = tw_names_mapped_address(mapping, code.start),
		 bias = address - code.start;
	enum tw_mode mode = mapping->image->layout.mode;
	if (address == TW_UNKNOWN)
		return NULL;
	TW_TRY(tw_code_mode(sweeping->trace, sweeping->view, address, &mode));
	bool is_thumb = mode == TW_MODE_THUMB;
	uint32_t scope = tw_scope(sweeping->view, is_thumb ? TW_MODE_A32 : mode);
	while (address - bias < code.end) {
		const struct tw_block *block = tw_graph_block(
			graph, tw_finder_find(sweeping->finder, scope, address | is_thumb));
		if (block->kind >= TW_INSN_KIND_COUNT)
			break;
		struct tw_swept_block swept = { address - bias, address - bias, code.end,
						TW_UNKNOWN,     function,       TW_INSN_PLAIN };
		address = tw_block_end(block);
		if (address - bias <= code.end) {
			for (unsigned i = 1; i < block->count; i++)
				swept.last =
					tw_graph_step_over(graph, block, swept.last + bias) - bias;
			swept.end = address - bias;
			swept.kind = block->kind;
			if (block->kind >= TW_INSN_JUMP && block->kind <= TW_INSN_CONDITIONAL)
				swept.target = tw_graph_address(graph, block->target) - bias;
		}
		TW_TRY(TW_PUSH(&sweeping->sweep->blocks, swept));
	}
	return NULL;
}

struct tw_error *tw_sweep_init(struct tw_sweep *sweep, struct tw_trace *trace,
			       const struct tw_mapping *mapping)
{
	TW_CLEANUP(deinit_sweeping) struct sweeping sweeping = { sweep, .trace = trace };
	uint64_t done = 0;
	sweep->mapping = mapping;
	while (tw_trace_mapping(trace, sweeping.view, mapping->start) != mapping)
		if (++sweeping.view >= trace->recording.memory.views.count)
			return NULL;
	TW_NEED(sweeping.finder = calloc(1, sizeof *sweeping.finder));
	sweeping.finder->graph = trace->graph;
	pthread_mutex_lock(&trace->names_lock);
	struct tw_error *error = list_functions(&sweeping);
	pthread_mutex_unlock(&trace->names_lock);
	TW_TRY(error);
	TW_EACH (function, &sweeping.functions) {
		for (done = TW_MAX(done, function->start); done < function->end;) {
			struct tw_code_piece code =
				find_code(&mapping->image->names->symbols, done);
			code.end = TW_MIN(code.end, function->end);
			if (code.start >= code.end)
				break;
			TW_TRY(add_blocks(&sweeping, code, function->start));
			done = code.end;
		}
	}
	TW_NEED(!trace->graph->failed);
	return NULL;
}
