// Profiles that guide an optimiser: the ranges of one binary that ran straight through, and the
// branches that were taken. BOLT and llvm-profgen each have a text format for those.
#include "analysis/executed.h"
#include "export/exporter.h"
#include "image/names.h"
#include "image/program.h"

struct arc {
	uint64_t from, to, count;
};

struct range {
	uint64_t first, last, end, count;
	// How often the flow went on at `end`, at once or after a call.
	uint64_t through_count;
};

struct guide {
	struct tw_executions executions;
	struct tw_functions *functions;
	const struct tw_image *image;
	TW_VEC(struct range) ranges;
	// One that comes from another image is from 0.
	TW_VEC(struct arc) arcs;
};

static void deinit_guide(struct guide *guide)
{
	tw_executions_deinit(&guide->executions);
	free(guide->ranges.items);
	free(guide->arcs.items);
}

static bool is_wanted(const struct tw_image *image, const char *name)
{
	if (image->layout.format != TW_FORMAT_ELF)
		return false;
	return name ? !strcmp(tw_base_name(image->name), tw_base_name(name))
		    : tw_program_of(image).is_program;
}

static struct tw_error *choose_image(struct guide *guide, const char *name)
{
	const tw_executed_list *list = &guide->executions.list;
	uint64_t most = 0, count = 0;
	TW_EACH (at, list) {
		const struct tw_image *image = at->mapping->image;
		count += at->count;
		if (at + 1 < list->items + list->count && at[1].mapping->image == image)
			continue;
		if (count > most && is_wanted(image, name)) {
			most = count;
			guide->image = image;
		}
		count = 0;
	}
	if (guide->image)
		return NULL;
	return tw_error_new(
		TW_ERR_NOT_FOUND,
		"no ELF %s%s ran; give --binary one of the images that `tracewalk info` "
		"lists",
		name ? "image named " : "program", name ? name : "");
}

static struct tw_error *add_instruction(struct guide *guide, const struct tw_executed *at,
					const struct tw_executed *next, uint64_t *first)
{
	uint64_t end = at->image_address + at->size_bytes;
	uint64_t next_count = next && next->image_address == end ? next->count : 0;
	bool calls = at->kind == TW_INSN_CALL || at->kind == TW_INSN_INDIRECT_CALL;
	uint64_t taken = at->kind == TW_INSN_JUMP || at->kind == TW_INSN_CALL
				 ? at->count
				 : TW_MIN(at->taken_count, at->count);
	*first = TW_MIN(*first, at->image_address);
	if (at->kind < TW_INSN_JUMP && next_count == at->count)
		return NULL;
	// Neither reader takes a PLT for code.
	uint32_t function;
	TW_TRY(tw_functions_find(guide->functions, at->mapping, at->address, &function));
	if (tw_is_plt_name(tw_function(guide->functions, function & ~TW_FUNCTION_ENTRY)->name)) {
		*first = UINT64_MAX;
		return NULL;
	}
	uint64_t through = calls || at->kind < TW_INSN_JUMP || at->kind == TW_INSN_FAR ? at->count
			   : at->kind == TW_INSN_CONDITIONAL ? at->count - taken
							     : 0;
	TW_TRY(TW_PUSH(&guide->ranges, (struct range){ *first, at->image_address, end, at->count,
						       TW_MIN(through, next_count) }));
	*first = UINT64_MAX;
	return taken ? TW_PUSH(&guide->arcs,
			       (struct arc){ at->image_address,
					     at->target - at->address + at->image_address, taken })
		     : NULL;
}

static int compare_arcs(const void *first, const void *second)
{
	const struct arc *a = first, *b = second;
	return a->from != b->from ? TW_COMPARE(a->from, b->from) : TW_COMPARE(a->to, b->to);
}

static struct tw_error *add_indirect(struct guide *guide, const struct tw_trace *trace)
{
	size_t kept = 0;
	TW_EACH (pair, &guide->executions.census.counter.targets.all) {
		const struct tw_block *block = tw_graph_block(trace->graph, pair->other);
		const struct tw_mapping *mapping =
			block->count ? tw_graph_mapping(trace->graph, block) : NULL;
		if (!mapping || mapping->image != guide->image)
			continue;
		struct tw_executed from = tw_executed_last(trace, pair->block);
		TW_TRY(TW_PUSH(
			&guide->arcs,
			(struct arc){ from.mapping->image == guide->image ? from.image_address : 0,
				      tw_names_address(mapping, block->address), pair->count }));
	}
	TW_SORT(&guide->arcs, compare_arcs);
	TW_EACH (arc, &guide->arcs)
		if (kept && !compare_arcs(&guide->arcs.items[kept - 1], arc))
			guide->arcs.items[kept - 1].count += arc->count;
		else
			guide->arcs.items[kept++] = *arc;
	guide->arcs.count = kept;
	return NULL;
}

static struct tw_error *gather(struct guide *guide, struct tw_export *export)
{
	const tw_executed_list *list = &guide->executions.list;
	uint64_t first = UINT64_MAX;
	guide->functions = &export->job.functions;
	TW_TRY(tw_executions_init(&guide->executions, &export->job));
	TW_TRY(choose_image(guide, export->options.binary));
	TW_EACH (at, list) {
		bool has_next =
			at + 1 < list->items + list->count && at[1].mapping->image == guide->image;
		if (at->mapping->image == guide->image)
			TW_TRY(add_instruction(guide, at, has_next ? at + 1 : NULL, &first));
	}
	return add_indirect(guide, export->job.trace);
}

// BOLT counts an edge for each border of basic blocks that a range crosses.
static struct tw_error *write_bolt(struct tw_export *export)
{
	TW_CLEANUP(deinit_guide) struct guide guide = { 0 };
	TW_TRY(gather(&guide, export));
	TW_EACH (arc, &guide.arcs)
		tw_buffer_format(&export->out, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " 0\n",
				 arc->from, arc->to, arc->count);
	TW_EACH (range, &guide.ranges) {
		uint64_t stopped = range->count - range->through_count;
		if (range->through_count)
			tw_buffer_format(&export->out, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n",
					 range->first, range->end, range->through_count);
		if (stopped && range->first < range->last)
			tw_buffer_format(&export->out, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n",
					 range->first, range->last, stopped);
	}
	return NULL;
}

// llvm-profgen counts from the page of the first segment that has code.
static struct tw_error *write_llvm(struct tw_export *export)
{
	TW_CLEANUP(deinit_guide) struct guide guide = { 0 };
	uint64_t base = UINT64_MAX;
	size_t count = 0;
	TW_TRY(gather(&guide, export));
	TW_EACH (segment, &guide.image->layout.segments)
		if (segment->executable)
			base = TW_MIN(base, segment->address & ~(TW_PAGE_BYTES - 1));
	tw_buffer_format(&export->out, "%zu\n", guide.ranges.count);
	TW_EACH (range, &guide.ranges)
		tw_buffer_format(&export->out, "%" PRIx64 "-%" PRIx64 ":%" PRIu64 "\n",
				 range->first - base, range->last - base, range->count);
	TW_EACH (arc, &guide.arcs)
		count += !!arc->from;
	tw_buffer_format(&export->out, "%zu\n", count);
	TW_EACH (arc, &guide.arcs)
		if (arc->from)
			tw_buffer_format(&export->out, "%" PRIx64 "->%" PRIx64 ":%" PRIu64 "\n",
					 arc->from - base, arc->to - base, arc->count);
	return NULL;
}

const struct tw_exporter tw_exporter_bolt = {
	"bolt", NULL,       { "*.bolt", "*.preagg" },
	false,  write_bolt, .gpu_refusal = TW_EXPORT_NOT_FOR_GPUS
};
const struct tw_exporter tw_exporter_llvm = {
	"llvm", "llvm-profgen", { "*.llvm", "*.profgen" },
	false,  write_llvm,     .gpu_refusal = TW_EXPORT_NOT_FOR_GPUS
};
