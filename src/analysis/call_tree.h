// A job's calls, merged by their path from the root, in bounded memory.
#ifndef TW_ANALYSIS_CALL_TREE_H
#define TW_ANALYSIS_CALL_TREE_H

#include "analysis/follower.h"

#define TW_TREE_MAX_DEPTH 1024

// Node 0 is the root, and a node comes after its parent. A node with no function is a thread.
struct tw_tree_node {
	uint32_t parent, function;
	uint64_t calls;
	// Its own; and after tw_call_tree_sum(), with all beneath it.
	uint64_t instructions, time_ns;
	// Where it was first entered.
	uint64_t position;
	tw_thread_id thread;
	uint32_t depth;
	// The child that was entered last. After tw_call_tree_sum() it is the first child, and
	// `sibling` leads on to the others in order of first call.
	uint32_t child, sibling;
};

// The owner sets the first group, and the rest starts zeroed.
struct tw_call_tree {
	// What lies deeper counts for the node at this depth. At most TW_TREE_MAX_DEPTH.
	uint32_t max_depth;
	bool wants_time, has_threads;
	// If set, it takes the nodes whenever there are too many, and their costs then start from
	// 0. Otherwise the smallest are merged into their parents.
	struct tw_error *(*drain)(void *context, const struct tw_call_tree *tree);
	void *context;

	TW_VEC(struct tw_tree_node) nodes;
	struct tw_map numbers;
	// Nodes of fewer instructions than this may have been merged.
	uint64_t pruned_below;
	bool is_cut_off;
	uint32_t top;
	uint64_t excess_depth, position, time_ns;
};

struct tw_error *tw_call_tree_grow(struct tw_call_tree *tree, struct tw_job *job);
void tw_call_tree_sum(struct tw_call_tree *tree);
void tw_call_tree_deinit(struct tw_call_tree *tree);

#endif
