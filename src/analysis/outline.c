#include "analysis/call_tree.h"
#include <tracewalk/calls.h>

struct tw_outline {
	struct tw_job job;
	TW_VEC(struct tw_outline_node) nodes;
};

TW_DEFINE_AUTO(tw_outline);

void tw_outline_close(struct tw_outline *outline)
{
	if (!outline)
		return;
	tw_job_deinit(&outline->job);
	free(outline->nodes.items);
	free(outline);
}

const struct tw_outline_node *tw_outline_node(const struct tw_outline *outline, size_t index)
{
	return index < outline->nodes.count ? &outline->nodes.items[index] : NULL;
}

struct child {
	uint64_t cost;
	uint32_t node;
};

static int compare_children(const void *first, const void *second)
{
	const struct child *a = first, *b = second;
	return a->cost != b->cost ? TW_COMPARE(a->cost, b->cost) : TW_COMPARE(b->node, a->node);
}

// Those that are still to be listed, the next one last.
typedef TW_VEC(struct child) child_stack;

static void deinit_stack(child_stack *stack)
{
	free(stack->items);
}

static struct tw_error *flatten(struct tw_outline *outline, const struct tw_call_tree *tree,
				const struct tw_outline_options *options)
{
	TW_CLEANUP(deinit_stack) child_stack stack = { 0 };
	const struct tw_tree_node *nodes = tree->nodes.items;
	TW_TRY(TW_PUSH(&stack, (struct child){ 0 }));
	while (stack.count) {
		const struct tw_tree_node *node = &nodes[stack.items[--stack.count].node];
		size_t first = stack.count;
		uint64_t own = node->instructions;
		for (uint32_t child = node->child; child; child = nodes[child].sibling) {
			uint64_t cost =
				options->measure ? nodes[child].time_ns : nodes[child].instructions;
			own -= nodes[child].instructions;
			TW_TRY(TW_PUSH(&stack,
				       (struct child){ options->is_sorted ? cost : 0, child }));
		}
		qsort(stack.items + first, stack.count - first, sizeof *stack.items,
		      compare_children);
		const struct tw_function *function =
			node->function ? tw_function(&outline->job.functions, node->function)
				       : NULL;
		if (node != nodes)
			TW_TRY(TW_PUSH(&outline->nodes,
				       (struct tw_outline_node){
					       function ? function->name : NULL,
					       function ? tw_function_image(function) : NULL,
					       node->calls,
					       { node->instructions,
						 tree->wants_time ? node->time_ns : TW_UNKNOWN },
					       own,
					       function ? node->position
							: TW_MAX(outline->job.excerpt.first, 1),
					       node->thread,
					       node->depth }));
	}
	return NULL;
}

struct tw_error *tw_outline_open(struct tw_trace *trace, const struct tw_outline_options *given,
				 struct tw_outline **out)
{
	TW_AUTO(tw_outline) struct tw_outline *outline = calloc(1, sizeof *outline);
	struct tw_outline_options options = { 0 };
	TW_NEED(outline);
	if (given)
		TW_TRY(tw_options_copy(given, &options, sizeof options));
	TW_TRY(tw_job_init(&outline->job, trace, options.excerpt));
	TW_TRY(tw_job_check_measure(&outline->job, options.measure));
	TW_CLEANUP(tw_call_tree_deinit)
	struct tw_call_tree tree = {
		.max_depth = TW_MIN(options.max_depth - 1, TW_TREE_MAX_DEPTH - 1) + 1,
		.wants_time = tw_job_has_time(&outline->job),
		.has_threads = true
	};
	TW_TRY(tw_call_tree_grow(&tree, &outline->job));
	tw_call_tree_sum(&tree);
	if (tree.pruned_below)
		tw_job_warn(&outline->job,
			    "paths of fewer than %" PRIu64
			    " instructions may count for their callers",
			    tree.pruned_below);
	TW_TRY(flatten(outline, &tree, &options));
	*out = TW_TAKE(outline);
	return NULL;
}
