// A search back from a place that never ran, through the code that could have led there, to the
// nearest instructions that did run.
#include "analysis/findings.h"
#include "analysis/sweep.h"
#include "image/names.h"
#include "trace/scan.h"
#include "trace/sites.h"

#define MAX_FINDINGS 4

struct edge {
	uint64_t target;
	const struct tw_swept_block *source;
};

// An address of the image that never ran.
struct lead {
	uint64_t address;
	// The outermost function whose call lies on the way from here, or 0.
	uint32_t callee;
};

// Of one image.
struct search {
	struct tw_findings *findings;
	tw_executed_list executed;
	struct tw_sweep sweep;
	TW_VEC(struct edge) edges;
	// In order of their distance.
	TW_VEC(struct lead) leads;
	struct tw_map seen;
	// A function that nothing calls, or 0.
	uint32_t orphan;
};

static void deinit_search(struct search *search)
{
	tw_sweep_deinit(&search->sweep);
	free(search->edges.items);
	free(search->leads.items);
	tw_map_deinit(&search->seen);
}

// The nearest run of one of the sites from an end of each thread's part, and the best by time.
static struct tw_error *find_run(struct tw_findings *findings, const struct tw_sites *sites,
				 enum tw_direction direction, tw_thread_id *thread, uint64_t *out)
{
	struct tw_scan scan = { direction, .nets = { &sites->net } };
	uint64_t best_tsc = 0;
	*out = 0;
	TW_EACH_THREAD (each, findings->job.trace) {
		struct tw_excerpt part = tw_job_part(&findings->job, each);
		uint64_t position = direction == TW_FORWARD ? part.first : part.last;
		enum tw_stop_reason reason = TW_STOP_DONE;
		struct tw_spot spot;
		bool is_found = false;
		if (part.first > part.last)
			continue;
		TW_TRY(tw_history_get(findings->job.trace, each->info.id, &findings->tape.history));
		while (!reason && position >= part.first && position <= part.last) {
			TW_TRY(tw_sites_are_visited(sites, &findings->tape, position, &is_found));
			if (is_found)
				break;
			TW_TRY(tw_scan(&findings->tape, &scan, &position, &reason));
		}
		TW_TRY(tw_tape_read(&findings->tape, position, &spot));
		uint64_t tsc = spot.circumstance->tsc;
		if (is_found &&
		    (!*out || (direction == TW_FORWARD ? tsc < best_tsc : tsc >= best_tsc))) {
			*thread = each->info.id;
			*out = position;
			best_tsc = tsc;
		}
	}
	return NULL;
}

static struct tw_error *add_finding(struct search *search, const struct tw_executed *at,
				    uint32_t callee)
{
	struct tw_findings *findings = search->findings;
	TW_AUTO(tw_sites) struct tw_sites *sites = NULL;
	bool is_decision = at->kind == TW_INSN_CONDITIONAL || at->kind == TW_INSN_INDIRECT_JUMP ||
			   at->kind == TW_INSN_RETURN;
	struct tw_finding finding =
		tw_finding_at(is_decision ? TW_FINDING_TURNED_AWAY : TW_FINDING_NEVER_PASSED, 0, 0);
	if (findings->items.count == MAX_FINDINGS ||
	    tw_map_get(&search->seen, at->image_address, 1))
		return NULL;
	TW_TRY(tw_map_set(&search->seen, at->image_address, 1, 1));
	TW_TRY(tw_sites_open_in_image(findings->job.trace, at->mapping->image, at->image_address,
				      &sites));
	TW_TRY(find_run(findings, sites, TW_FORWARD, &finding.earlier_thread, &finding.earlier));
	TW_TRY(find_run(findings, sites, TW_BACKWARD, &finding.thread, &finding.position));
	finding.count = at->count;
	finding.name = callee ? tw_function(&findings->job.functions, callee)->name : NULL;
	return finding.position ? TW_PUSH(&findings->items, finding) : NULL;
}

static struct tw_error *follow(struct search *search, uint64_t address, uint32_t callee)
{
	const struct tw_executed *at = tw_executed_at(&search->executed, address);
	if (at)
		return add_finding(search, at, callee);
	if (tw_map_get(&search->seen, address, 0))
		return NULL;
	TW_TRY(tw_map_set(&search->seen, address, 0, 1));
	return TW_PUSH(&search->leads, (struct lead){ address, callee });
}

static struct tw_error *follow_indirect_jumps(struct search *search,
					      const struct tw_swept_block *block, uint32_t callee)
{
	const struct tw_swept_block *first = search->sweep.blocks.items,
				    *end = first + search->sweep.blocks.count;
	while (block > first && block[-1].function == block->function)
		block--;
	for (uint64_t function = block->function; block < end && block->function == function;
	     block++)
		if (block->kind == TW_INSN_INDIRECT_JUMP)
			TW_TRY(follow(search, block->last, callee));
	return NULL;
}

// Follows all that leads into the block at or before the lead.
static struct tw_error *expand(struct search *search, struct lead lead)
{
	size_t rank = TW_RANK(&search->sweep.blocks, start, lead.address), jumps = 0;
	const struct tw_swept_block *block = rank ? &search->sweep.blocks.items[rank - 1] : NULL;
	if (!block || lead.address >= block->end)
		return NULL;
	size_t earlier = TW_RANK(&search->executed, image_address, lead.address);
	if (earlier && search->executed.items[earlier - 1].image_address >= block->start)
		return add_finding(search, &search->executed.items[earlier - 1], lead.callee);
	uint32_t function;
	TW_TRY(tw_functions_find(&search->findings->job.functions, search->sweep.mapping,
				 tw_names_mapped_address(search->sweep.mapping, block->start),
				 &function));
	bool is_entry = function & TW_FUNCTION_ENTRY;
	function &= ~TW_FUNCTION_ENTRY;
	for (size_t i = TW_RANK(&search->edges, target, lead.address);
	     i-- && search->edges.items[i].target >= block->start; jumps++) {
		const struct edge *edge = &search->edges.items[i];
		bool calls = is_entry && edge->source->function != block->function;
		TW_TRY(follow(search, edge->source->last, calls ? function : lead.callee));
	}
	if (block->start == block->function) {
		search->orphan = jumps || search->orphan ? search->orphan : function;
		return NULL;
	}
	// What follows a call may have nothing to do with it, if that never returns.
	enum tw_insn_kind kind = block[-1].kind;
	bool may_pass = kind == TW_INSN_CALL || kind >= TW_INSN_INDIRECT_CALL ||
			(search->findings->job.trace->graph->is_arm &&
			 search->sweep.mapping->image->layout.is_32_bit && kind == TW_INSN_RETURN);
	if (kind < TW_INSN_JUMP || kind == TW_INSN_CONDITIONAL ||
	    (may_pass && (!jumps || tw_executed_at(&search->executed, block[-1].last))))
		return follow(search, block[-1].last, lead.callee);
	return jumps ? NULL : follow_indirect_jumps(search, block, lead.callee);
}

static int compare_edges(const void *first, const void *second)
{
	const struct edge *a = first, *b = second;
	return a->target != b->target ? TW_COMPARE(a->target, b->target)
				      : TW_COMPARE(b->source->last, a->source->last);
}

static struct tw_error *search_image(struct tw_findings *findings, const struct tw_sites *sites,
				     tw_executed_list executed)
{
	TW_CLEANUP(deinit_search) struct search search = { findings, .executed = executed };
	const struct tw_mapping *mapping = executed.items->mapping;
	size_t known = findings->items.count;
	TW_EACH (site, &sites->list)
		if (tw_site_is_in(site, mapping))
			TW_TRY(TW_PUSH(
				&search.leads,
				(struct lead){ tw_names_address(mapping, site->address), 0 }));
	if (!search.leads.count)
		return NULL;
	TW_TRY(tw_sweep_init(&search.sweep, findings->job.trace, mapping));
	TW_EACH (block, &search.sweep.blocks)
		if (block->target != TW_UNKNOWN)
			TW_TRY(TW_PUSH(&search.edges, (struct edge){ block->target, block }));
	TW_SORT(&search.edges, compare_edges);
	for (size_t i = 0; i < search.leads.count && findings->items.count == known;)
		for (size_t end = search.leads.count; i < end; i++)
			TW_TRY(expand(&search, search.leads.items[i]));
	if (findings->items.count > known || !search.orphan)
		return NULL;
	struct tw_finding finding = tw_finding_at(TW_FINDING_NEVER_CALLED, 0, 0);
	finding.name = tw_function(&findings->job.functions, search.orphan)->name;
	return TW_PUSH(&findings->items, finding);
}

struct tw_error *tw_why_not(struct tw_trace *trace, const char *location,
			    const struct tw_excerpt_options *excerpt, struct tw_findings **out)
{
	TW_AUTO(tw_findings) struct tw_findings *findings = NULL;
	TW_AUTO(tw_sites) struct tw_sites *sites = NULL;
	TW_CLEANUP(tw_executions_deinit) struct tw_executions executions = { 0 };
	struct tw_finding reached = tw_finding_at(TW_FINDING_REACHED, 0, 0);
	TW_TRY(tw_findings_open(trace, excerpt, &findings));
	TW_TRY(tw_sites_open(trace, location, &sites));
	TW_TRY(find_run(findings, sites, TW_FORWARD, &reached.thread, &reached.position));
	if (reached.position)
		TW_TRY(TW_PUSH(&findings->items, reached));
	else
		TW_TRY(tw_executions_init(&executions, &findings->job));
	TW_EACH (image, &trace->recording.memory.images.all) {
		tw_executed_list part = tw_executed_of(&executions.list, *image);
		if (part.count)
			TW_TRY(search_image(findings, sites, part));
	}
	*out = TW_TAKE(findings);
	return NULL;
}
