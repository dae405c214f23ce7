// Folded stacks: a line for each, with its functions between semicolons and its instructions.
#include "analysis/call_tree.h"
#include "base/escape.h"
#include "export/exporter.h"

static void add_name(struct tw_buffer *out, const char *name)
{
	size_t start = out->size;
	tw_escape_terminal(out, name, strlen(name));
	for (uint8_t *at = out->data + start;
	     !out->failed && (at = memchr(at, ';', (size_t)(out->data + out->size - at)));)
		*at = ':';
}

// Readers add up the lines of one stack, so the tree may be written in parts.
static struct tw_error *drain(void *context, const struct tw_call_tree *tree)
{
	struct tw_export *export = context;
	TW_AUTO_BUFFER struct tw_buffer line = { 0 };
	// The nodes that `line` names, and where each name ends.
	uint32_t path[TW_TREE_MAX_DEPTH + 1] = { 0 };
	size_t ends[TW_TREE_MAX_DEPTH + 1] = { 0 };
	uint32_t depth = 0;
	for (uint32_t number = 0; number < tree->nodes.count; number++) {
		const struct tw_tree_node *nodes = tree->nodes.items;
		uint32_t shared = number;
		if (!nodes[number].instructions)
			continue;
		for (;
		     shared && (nodes[shared].depth > depth || path[nodes[shared].depth] != shared);
		     shared = nodes[shared].parent)
			path[nodes[shared].depth] = shared;
		line.size = ends[depth = nodes[shared].depth];
		while (depth < nodes[number].depth) {
			tw_buffer_text(&line, depth++ ? ";" : "");
			add_name(&line,
				 tw_function(&export->job.functions, nodes[path[depth]].function)
					 ->name);
			ends[depth] = line.size;
		}
		TW_TRY(tw_buffer_check(&line));
		if (line.size)
			tw_buffer_add(&export->out, line.data, line.size);
		tw_buffer_text(&export->out, number ? " " : "[stubs] ");
		tw_buffer_decimal(&export->out, nodes[number].instructions, 0);
		tw_buffer_text(&export->out, "\n");
		TW_TRY(tw_export_drain(export));
	}
	return NULL;
}

static struct tw_error *write_stacks(struct tw_export *export)
{
	TW_CLEANUP(tw_call_tree_deinit)
	struct tw_call_tree tree = { TW_TREE_MAX_DEPTH, .drain = drain, .context = export };
	TW_TRY(tw_call_tree_grow(&tree, &export->job));
	if (tree.is_cut_off)
		tw_job_warn(&export->job, "stacks are cut off after %d frames", TW_TREE_MAX_DEPTH);
	return drain(export, &tree);
}

const struct tw_exporter tw_exporter_folded = { "folded",
						"collapsed",
						{ "*.folded", "*.collapsed", "*.stacks" },
						false,
						.write = write_stacks };
