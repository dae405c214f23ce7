#include "analysis/call_tree.h"

#define MAX_NODES 400000

void tw_call_tree_deinit(struct tw_call_tree *tree)
{
	free(tree->nodes.items);
	tw_map_deinit(&tree->numbers);
}

static inline void charge(struct tw_call_tree *tree, struct tw_follower *follower, bool is_arrival)
{
	struct tw_tree_node *top = &tree->nodes.items[tree->top];
	uint64_t time_ns = tree->wants_time ? tw_follower_time_ns(follower, is_arrival) : 0;
	if (TW_LIKELY(tree->position != TW_UNKNOWN)) {
		top->instructions += follower->position - tree->position;
		top->time_ns += time_ns - tree->time_ns;
	}
	tree->position = follower->position;
	tree->time_ns = time_ns;
}

// Keeps the open nodes, and those whose total is at least `least`.
static struct tw_error *compact(struct tw_call_tree *tree, const uint64_t *totals, uint64_t least)
{
	struct tw_tree_node *nodes = tree->nodes.items;
	TW_AUTO_FREE uint32_t *heirs = calloc(tree->nodes.count, sizeof *heirs);
	uint32_t kept = 1;
	TW_NEED(heirs);
	for (uint32_t open = tree->top; open; open = nodes[open].parent)
		heirs[open] = true;
	tw_map_clear(&tree->numbers);
	nodes->child = 0;
	for (uint32_t i = 1; i < tree->nodes.count; i++) {
		struct tw_tree_node node = nodes[i];
		node.parent = heirs[node.parent];
		node.child = 0;
		if (heirs[i] || !node.function || totals[i] >= least) {
			TW_TRY(tw_map_set(&tree->numbers, node.parent, node.function, kept));
			nodes[heirs[i] = kept++] = node;
		} else {
			nodes[heirs[i] = node.parent].instructions += node.instructions;
			nodes[node.parent].time_ns += node.time_ns;
		}
	}
	tree->top = heirs[tree->top];
	tree->nodes.count = kept;
	return NULL;
}

static struct tw_error *make_room(struct tw_call_tree *tree)
{
	TW_AUTO_FREE uint64_t *totals = calloc(tree->nodes.count, sizeof *totals);
	size_t sizes[65] = { 0 }, kept = 0, bits = 64;
	TW_NEED(totals);
	if (tree->drain) {
		TW_TRY(tree->drain(tree->context, tree));
		TW_EACH (node, &tree->nodes)
			node->instructions = node->time_ns = node->calls = 0;
		return compact(tree, totals, 1);
	}
	for (size_t i = tree->nodes.count - 1; i; i--) {
		totals[tree->nodes.items[i].parent] += totals[i] +=
			tree->nodes.items[i].instructions;
		sizes[64 - __builtin_clzll(totals[i] | 1)]++;
	}
	while (bits > 1 && (kept += sizes[bits]) <= MAX_NODES / 2)
		bits--;
	tree->pruned_below = TW_MAX(tree->pruned_below, tw_low_bits((unsigned)bits) + 1);
	return compact(tree, totals, tw_low_bits((unsigned)bits) + 1);
}

static struct tw_error *add_node(struct tw_call_tree *tree, const struct tw_follower *follower,
				 uint32_t function, uint32_t *out)
{
	if (!(tree->nodes.count % MAX_NODES))
		TW_TRY(make_room(tree));
	*out = (uint32_t)tree->nodes.count;
	uint32_t depth = tree->nodes.items[tree->top].depth + !!function;
	TW_TRY(TW_PUSH(&tree->nodes,
		       (struct tw_tree_node){ tree->top, function,
					      .position = follower->position + 1,
					      .thread = follower->thread->id, .depth = depth }));
	return tw_map_set(&tree->numbers, tree->top, function, *out);
}

static struct tw_error *enter(void *context, struct tw_follower *follower,
			      const struct tw_open_call *call)
{
	struct tw_call_tree *tree = context;
	const struct tw_tree_node *top = &tree->nodes.items[tree->top];
	if (top->depth == tree->max_depth) {
		tree->is_cut_off = true;
		tree->excess_depth++;
		return NULL;
	}
	charge(tree, follower, false);
	uint32_t child = top->child;
	if (tree->nodes.items[child].function != call->function &&
	    !(child = tw_map_get(&tree->numbers, tree->top, call->function)))
		TW_TRY(add_node(tree, follower, call->function, &child));
	tree->nodes.items[tree->top].child = child;
	tree->nodes.items[tree->top = child].calls += call->is_call;
	return NULL;
}

static struct tw_error *leave(void *context, struct tw_follower *follower,
			      const struct tw_open_call *call)
{
	struct tw_call_tree *tree = context;
	(void)call;
	if (tree->excess_depth) {
		tree->excess_depth--;
		return NULL;
	}
	charge(tree, follower, !follower->is_ending);
	tree->top = tree->nodes.items[tree->top].parent;
	return NULL;
}

static struct tw_error *begin(void *context, struct tw_follower *follower)
{
	struct tw_call_tree *tree = context;
	uint32_t node = tree->top = 0;
	tree->position = TW_UNKNOWN;
	if (tree->has_threads)
		TW_TRY(add_node(tree, follower, 0, &node));
	tree->top = node;
	return NULL;
}

struct tw_error *tw_call_tree_grow(struct tw_call_tree *tree, struct tw_job *job)
{
	TW_TRY(TW_PUSH(&tree->nodes, (struct tw_tree_node){ 0 }));
	return tw_follow_calls(job, &(struct tw_call_visitor){ enter, leave, begin, NULL, tree,
							       tree->wants_time });
}

void tw_call_tree_sum(struct tw_call_tree *tree)
{
	TW_EACH (node, &tree->nodes)
		node->child = 0;
	for (uint32_t i = (uint32_t)tree->nodes.count - 1; i; i--) {
		struct tw_tree_node *node = &tree->nodes.items[i],
				    *parent = &tree->nodes.items[node->parent];
		parent->instructions += node->instructions;
		parent->time_ns += node->time_ns;
		node->sibling = parent->child;
		parent->child = i;
	}
}
