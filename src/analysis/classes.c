// Blocks run equally often if every cycle through one passes through the other, once the exits are
// joined to the entries. With each block made an edge, those are the pairs of edges that cut the
// graph. So edges outside a spanning tree get random labels, each edge of the tree gets the XOR of
// those whose cycles cover it, and equal labels make a class.
#include "analysis/annotation.h"

struct vertex {
	uint32_t leader;
	// Of its edges in the tree that remain: their number, and the XOR of their indices and of
	// their other ends.
	uint32_t degree, edges, neighbours;
	uint64_t label;
};

struct graph {
	struct vertex *vertices;
	// The first edges are the blocks.
	uint64_t *labels;
	uint32_t block_count, edge_count;
};

static uint32_t find_leader(struct vertex *vertices, uint32_t vertex)
{
	while (vertices[vertex].leader != vertex)
		vertex = vertices[vertex].leader = vertices[vertices[vertex].leader].leader;
	return vertex;
}

static void add_edge(struct graph *graph, uint32_t from, uint32_t to)
{
	struct vertex *vertices = graph->vertices;
	uint32_t edge = graph->edge_count++, ends[] = { from, to };
	uint32_t first = find_leader(vertices, from), second = find_leader(vertices, to);
	vertices[first].leader = second;
	for (size_t i = 0; i < TW_COUNT(ends); i++) {
		struct vertex *end = &vertices[ends[i]];
		if (first == second) {
			end->label ^= tw_hash(0, &edge, sizeof edge);
		} else {
			end->degree++;
			end->edges ^= edge;
			end->neighbours ^= ends[!i];
		}
	}
}

// Takes leaves off the tree for as long as that makes new ones.
static void peel(struct graph *graph, struct vertex *leaf)
{
	while (leaf->degree == 1) {
		struct vertex *parent = &graph->vertices[leaf->neighbours];
		// A block on no cycle is in a class of its own.
		if (leaf->edges < graph->block_count)
			graph->labels[leaf->edges] = leaf->label ? leaf->label : leaf->edges;
		leaf->degree = 0;
		parent->degree--;
		parent->edges ^= leaf->edges;
		parent->neighbours ^= (uint32_t)(leaf - graph->vertices);
		parent->label ^= leaf->label;
		leaf = parent;
	}
}

struct tw_error *tw_annotation_find_classes(const struct tw_annotation *annotation,
					    const bool *is_entered, uint64_t *classes)
{
	uint32_t count = (uint32_t)annotation->blocks.count, outside = 2 * count;
	TW_AUTO_FREE struct vertex *vertices = calloc(outside + 1, sizeof *vertices);
	TW_NEED(vertices);
	struct graph graph = { vertices, classes, count, 0 };
	for (uint32_t i = 0; i <= outside; i++)
		vertices[i].leader = i;
	for (uint32_t block = 0; block < count; block++)
		add_edge(&graph, 2 * block, 2 * block + 1);
	TW_AUTO_FREE bool *has_edge = calloc(outside + 1, sizeof *has_edge);
	TW_NEED(has_edge);
	TW_EACH (edge, &annotation->edges) {
		add_edge(&graph, 2 * edge->from + 1, 2 * edge->to);
		has_edge[2 * edge->from + 1] = has_edge[(size_t)2 * edge->to] = true;
	}
	for (uint32_t block = 0; block < count; block++) {
		uint32_t last = annotation->blocks.items[block].first +
				annotation->blocks.items[block].count - 1;
		const struct tw_insn *insn = &annotation->decoded.items[last];
		bool may_leave = insn->kind >= TW_INSN_JUMP && !tw_insn_calls(insn) &&
				 annotation->instructions.items[last].destination == TW_NO_INDEX;
		if (!block || (!has_edge[(size_t)2 * block] && is_entered[block]))
			add_edge(&graph, outside, 2 * block);
		if (may_leave || !has_edge[2 * block + 1])
			add_edge(&graph, 2 * block + 1, outside);
	}
	for (uint32_t i = 0; i <= outside; i++)
		peel(&graph, &vertices[i]);
	return NULL;
}
