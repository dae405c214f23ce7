// A procedure's blocks, the edges between them, and how often each ran.
#include "analysis/annotation.h"

// Callgrind's count of instructions.
#define EVENT_IR "Ir"

// Of one instruction, by the flow event.
struct traffic {
	uint64_t runs, taken;
	bool leads;
};

struct flow {
	struct tw_annotation *annotation;
	struct traffic *traffic;
	bool knows_runs, knows_taken, is_callgrind;
};

static uint32_t find_exact(const struct tw_annotation *annotation, const char *name,
			   bool needs_counts)
{
	for (uint32_t event = 0; event < annotation->event_count; event++)
		if (!strcmp(annotation->profile->events.items[event].info.name, name) &&
		    (!needs_counts || annotation->info.costs[event].count))
			return event;
	return TW_NO_INDEX;
}

static void choose_event(struct flow *flow)
{
	struct tw_annotation *annotation = flow->annotation;
	struct tw_annotation_info *info = &annotation->info;
	const uint32_t choices[] = { find_exact(annotation, TW_EVENT_EXECUTED, true),
				     find_exact(annotation, EVENT_IR, true) };
	flow->is_callgrind = choices[0] == TW_NO_INDEX && choices[1] != TW_NO_INDEX;
	info->flow_event = choices[flow->is_callgrind];
	info->is_flow_exact = info->flow_event != TW_NO_INDEX;
	TW_EACH (link, &annotation->links)
		if (!info->is_flow_exact && link->kind != TW_LINK_TAKEN)
			info->flow_event = TW_MIN(info->flow_event, link->event);
	flow->knows_runs = info->flow_event != TW_NO_INDEX;
	flow->knows_taken = flow->knows_runs && !flow->is_callgrind;
}

static void count_traffic(struct flow *flow)
{
	const struct tw_annotation *annotation = flow->annotation;
	const struct tw_annotation_info *info = &annotation->info;
	for (size_t i = 0; info->is_flow_exact && i < annotation->instructions.count; i++)
		flow->traffic[i].runs =
			annotation->instructions.items[i].costs[info->flow_event].count;
	TW_EACH (link, &annotation->links) {
		if (link->event != info->flow_event ||
		    (link->kind == TW_LINK_TAKEN) != info->is_flow_exact)
			continue;
		// Callgrind counts calls always, but jumps only when asked to.
		flow->knows_taken |=
			annotation->decoded.items[link->from].kind == TW_INSN_CONDITIONAL;
		flow->traffic[info->is_flow_exact ? link->from : link->to].taken +=
			link->cost.count;
		for (uint32_t i = link->from; !info->is_flow_exact && i <= link->to; i++)
			flow->traffic[i].runs += link->cost.count;
	}
}

static bool ends_block(const struct tw_insn *insn)
{
	return insn->kind == TW_INSN_JUMP ||
	       (insn->kind >= TW_INSN_CONDITIONAL && insn->kind <= TW_INSN_INDIRECT_JUMP);
}

static bool is_computed_jump(const struct tw_annotation *annotation, const struct tw_link *link)
{
	return link->kind == TW_LINK_TAKEN && link->to != TW_NO_INDEX &&
	       annotation->decoded.items[link->from].kind == TW_INSN_INDIRECT_JUMP;
}

static void find_leaders(struct flow *flow)
{
	const struct tw_annotation *annotation = flow->annotation;
	struct traffic *traffic = flow->traffic;
	bool is_traced = annotation->info.is_flow_exact && !flow->is_callgrind;
	traffic[0].leads = true;
	for (size_t i = 0; i < annotation->instructions.count; i++) {
		const struct tw_annotated_instruction *instruction =
			&annotation->instructions.items[i];
		const struct tw_insn *insn = &annotation->decoded.items[i];
		traffic[i].leads |= !!instruction->part;
		// A call that does not always come back ends its block too.
		traffic[i + 1].leads |=
			ends_block(insn) || (is_traced && tw_insn_calls(insn) &&
					     traffic[i].runs != traffic[i + 1].runs);
		if (instruction->destination != TW_NO_INDEX)
			traffic[instruction->destination].leads = true;
	}
	TW_EACH (link, &annotation->links)
		if (is_computed_jump(annotation, link))
			traffic[link->to].leads = true;
}

// Callgrind adds the rounds of a `rep`, and a call's stub, to the instruction.
static struct tw_error *add_to_block(struct flow *flow, uint32_t index)
{
	struct tw_annotation *annotation = flow->annotation;
	struct tw_annotated_instruction *instruction = &annotation->instructions.items[index];
	struct traffic traffic = flow->traffic[index];
	if (traffic.leads) {
		struct tw_annotated_block block = { index, 0, tw_annotation_new_costs(annotation),
						    .runs = flow->knows_runs ? traffic.runs
									     : TW_UNKNOWN };
		TW_NEED(block.costs);
		TW_TRY(TW_PUSH(&annotation->blocks, block));
	}
	instruction->block = (uint32_t)annotation->blocks.count - 1;
	struct tw_annotated_block *block = &annotation->blocks.items[instruction->block];
	block->count++;
	tw_annotation_add_costs(annotation, block->costs, instruction->costs);
	if (flow->is_callgrind && traffic.runs)
		block->runs = TW_MIN(block->runs, traffic.runs);
	if (flow->knows_taken && annotation->decoded.items[index].kind == TW_INSN_CONDITIONAL) {
		instruction->runs = traffic.runs;
		instruction->taken = TW_MIN(traffic.taken, traffic.runs);
	}
	return NULL;
}

static struct tw_error *add_direct_edges(struct flow *flow, uint32_t from)
{
	struct tw_annotation *annotation = flow->annotation;
	const struct tw_annotated_block *block = &annotation->blocks.items[from];
	uint32_t index = block->first + block->count - 1;
	const struct tw_annotated_instruction *all = annotation->instructions.items,
					      *last = &all[index];
	const struct tw_insn *insn = &annotation->decoded.items[index];
	uint64_t jumps = insn->kind == TW_INSN_CONDITIONAL ? last->taken : block->runs,
		 falls = block->runs;
	if (last->destination != TW_NO_INDEX)
		TW_TRY(TW_PUSH(&annotation->edges,
			       (struct tw_annotated_edge){ from, all[last->destination].block,
							   jumps, true }));
	if (from + 1 == annotation->blocks.count || last[1].part || !tw_insn_falls_through(insn))
		return NULL;
	if (insn->kind == TW_INSN_CONDITIONAL)
		falls = jumps == TW_UNKNOWN ? TW_UNKNOWN : last->runs - jumps;
	else if (insn->kind >= TW_INSN_CALL)
		falls = TW_MIN(falls, block[1].runs);
	return TW_PUSH(&annotation->edges,
		       (struct tw_annotated_edge){ from, from + 1, falls, false });
}

static int compare_edges(const void *left, const void *right)
{
	const struct tw_annotated_edge *a = left, *b = right;
	if (a->from != b->from)
		return TW_COMPARE(a->from, b->from);
	return a->to != b->to ? TW_COMPARE(a->to, b->to) : TW_COMPARE(a->is_jump, b->is_jump);
}

// Inputs that count addresses differently each give their own links.
static struct tw_error *add_computed_edges(struct tw_annotation *annotation)
{
	const struct tw_annotated_instruction *all = annotation->instructions.items;
	TW_CLEANUP(tw_map_deinit) struct tw_map numbers = { 0 };
	TW_EACH (link, &annotation->links) {
		if (link->event != annotation->info.flow_event ||
		    !is_computed_jump(annotation, link))
			continue;
		struct tw_annotated_edge edge = { all[link->from].block, all[link->to].block,
						  link->cost.count, true };
		uint32_t number = tw_map_get(&numbers, edge.from, edge.to);
		if (number) {
			annotation->edges.items[number - 1].count += edge.count;
			continue;
		}
		TW_TRY(TW_PUSH(&annotation->edges, edge));
		TW_TRY(tw_map_set(&numbers, edge.from, edge.to, (uint32_t)annotation->edges.count));
	}
	return NULL;
}

struct tw_error *tw_annotation_add_blocks(struct tw_annotation *annotation)
{
	TW_AUTO_FREE struct traffic *traffic =
		calloc(annotation->instructions.count + 1, sizeof *traffic);
	struct flow flow = { .annotation = annotation, .traffic = traffic };
	TW_NEED(traffic);
	choose_event(&flow);
	count_traffic(&flow);
	find_leaders(&flow);
	for (uint32_t i = 0; i < annotation->instructions.count; i++)
		TW_TRY(add_to_block(&flow, i));
	for (uint32_t block = 0; block < annotation->blocks.count; block++)
		TW_TRY(add_direct_edges(&flow, block));
	TW_TRY(add_computed_edges(annotation));
	TW_SORT(&annotation->edges, compare_edges);
	return NULL;
}
