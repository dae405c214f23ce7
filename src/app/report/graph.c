// Graphviz is given numbers only, and no text from the input.
#include "app/report/graph.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

// A larger graph takes long to lay out, and cannot be read.
#define MAX_BLOCKS 120

struct drawing {
	const struct gathering *gathering;
	const struct tw_annotation *annotation;
	const struct tw_annotation_info *info;
	size_t number;
	// By block.
	bool *is_shown;
	uint32_t shown_count;
};

double heat_of(double share)
{
	return share > 0 ? fmin(1, 0.08 + sqrt(2 * share)) : 0;
}

static double share_of(const struct drawing *drawing, uint32_t block)
{
	size_t event = drawing->gathering->event;
	return fraction(tw_annotation_block(drawing->annotation, block)->costs[event].weight,
			drawing->info->costs[event].weight);
}

static int compare_blocks(const void *left, const void *right, void *drawing)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = TW_COMPARE(share_of(drawing, b), share_of(drawing, a));
	return order ? order : TW_COMPARE(a, b);
}

// Padding, which nothing leads to and which never ran, is left out.
static struct tw_error *choose_blocks(struct drawing *drawing)
{
	TW_AUTO_FREE uint32_t *order = calloc(drawing->info->block_count + 1, sizeof *order);
	TW_AUTO_FREE bool *is_reached = calloc(drawing->info->block_count + 1, sizeof *is_reached);
	const struct tw_annotated_edge *edge;
	uint32_t count = 0;
	TW_NEED(order && is_reached);
	for (uint32_t i = 0; (edge = tw_annotation_edge(drawing->annotation, i)); i++)
		is_reached[edge->to] = true;
	for (uint32_t block = 0; block < drawing->info->block_count; block++) {
		const struct tw_annotated_block *facts =
			tw_annotation_block(drawing->annotation, block);
		if (!block || is_reached[block] || share_of(drawing, block) > 0 ||
		    tw_annotation_instruction(drawing->annotation, facts->first + facts->count - 1)
			    ->is_branch)
			order[count++] = block;
	}
	qsort_r(order, count, sizeof *order, compare_blocks, drawing);
	drawing->shown_count = count;
	for (uint32_t i = 0; i < TW_MIN(count, MAX_BLOCKS); i++)
		drawing->is_shown[order[i]] = true;
	return NULL;
}

static uint64_t address_of(const struct drawing *drawing, uint32_t block)
{
	return tw_annotation_instruction(drawing->annotation,
					 tw_annotation_block(drawing->annotation, block)->first)
		->address;
}

static void describe_block(const struct drawing *drawing, uint32_t index, struct tw_buffer *out)
{
	const struct tw_annotated_block *block = tw_annotation_block(drawing->annotation, index);
	double share = share_of(drawing, index);
	char text[ESTIMATE_TEXT_BYTES];
	tw_buffer_format(out,
			 "b%" PRIu32 " [URL=\"#p%zui%" PRIu32 "\" tooltip=\"instructions: %" PRIu32
			 "\" fillcolor=\"0.04 %.2f 1\" label=\"0x%" PRIx64,
			 index, drawing->number, block->first, block->count, 0.65 * heat_of(share),
			 address_of(drawing, index));
	if (share > 0)
		tw_buffer_format(out, "  %.1f%%", 100 * share);
	if (!isnan(block->estimate.each))
		tw_buffer_format(out, "\\n%s %s", estimate_text(block->estimate.each, text),
				 estimate_heading(drawing->info));
	tw_buffer_text(out, "\"]\n");
}

static void describe_graph(const struct drawing *drawing, struct tw_buffer *out)
{
	const struct tw_annotated_edge *edge;
	uint64_t most = 0;
	tw_buffer_format(
		out,
		"digraph blocks {\nid=g%zu bgcolor=transparent ranksep=0.25 nslimit=4 mclimit=0.5\n"
		"node [shape=box style=\"filled,rounded\" fontname=monospace fontsize=10 "
		"height=0.3 color=gray50]\n"
		"edge [fontname=monospace fontsize=9 color=gray50 fontcolor=gray50 "
		"arrowsize=0.7]\n",
		drawing->number);
	for (uint32_t block = 0; block < drawing->info->block_count; block++)
		if (drawing->is_shown[block])
			describe_block(drawing, block, out);
	for (uint32_t i = 0; (edge = tw_annotation_edge(drawing->annotation, i)); i++)
		most = edge->count == TW_UNKNOWN ? most : TW_MAX(most, edge->count);
	for (uint32_t i = 0; (edge = tw_annotation_edge(drawing->annotation, i)); i++) {
		if (!drawing->is_shown[edge->from] || !drawing->is_shown[edge->to])
			continue;
		tw_buffer_format(out, "b%" PRIu32 " -> b%" PRIu32, edge->from, edge->to);
		if (edge->count != TW_UNKNOWN)
			tw_buffer_format(out, " [label=\" %" PRIu64 "\" penwidth=%.1f style=%s]",
					 edge->count, 1 + 2 * fraction(edge->count, most),
					 edge->count ? "solid" : "dotted");
		tw_buffer_text(out, "\n");
	}
	tw_buffer_text(out, "}\n");
}

static bool run_dot(int input, int result)
{
	posix_spawn_file_actions_t actions;
	pid_t child;
	int status = -1;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, result, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	if (!posix_spawnp(&child, "dot", &actions, NULL, (char *const[]){ "dot", "-Tsvg", NULL },
			  environ))
		TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	posix_spawn_file_actions_destroy(&actions);
	return !status;
}

// False, with nothing added, if Graphviz is missing or fails.
static bool add_picture(const struct drawing *drawing, struct tw_buffer *out)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	TW_AUTO_CLOSE int input = memfd_create("graph", MFD_CLOEXEC),
			  result = memfd_create("picture", MFD_CLOEXEC);
	describe_graph(drawing, &text);
	if (text.failed || result < 0 ||
	    pwrite(input, text.data, text.size, 0) != (ssize_t)text.size || !run_dot(input, result))
		return false;
	off_t size = lseek(result, 0, SEEK_END);
	text.size = 0;
	uint8_t *picture = size > 0 ? tw_buffer_reserve(&text, (size_t)size) : NULL;
	const uint8_t *start = picture && pread(result, picture, (size_t)size, 0) == size
				       ? memmem(picture, (size_t)size, "<svg", 4)
				       : NULL;
	if (start)
		tw_buffer_add(out, start, (size_t)(picture + size - start));
	return start;
}

static void add_table(const struct drawing *drawing, struct tw_buffer *out)
{
	const struct tw_annotated_edge *edge;
	tw_buffer_text(
		out, "<p class=note>With Graphviz installed, these edges are drawn as a graph.</p>"
		     "<table><thead><tr><th>from<th>to<th class=n>count<tbody>\n");
	for (uint32_t i = 0; (edge = tw_annotation_edge(drawing->annotation, i)); i++) {
		const uint32_t ends[] = { edge->from, edge->to };
		if (!drawing->is_shown[edge->from] || !drawing->is_shown[edge->to])
			continue;
		tw_buffer_text(out, "<tr>");
		for (size_t end = 0; end < TW_COUNT(ends); end++)
			tw_buffer_format(out, "<td><a href=\"#p%zui%" PRIu32 "\">0x%" PRIx64 "</a>",
					 drawing->number,
					 tw_annotation_block(drawing->annotation, ends[end])->first,
					 address_of(drawing, ends[end]));
		tw_buffer_format(out,
				 edge->count == TW_UNKNOWN ? "<td>\n" : "<td class=n>%" PRIu64 "\n",
				 edge->count);
	}
	tw_buffer_text(out, "</table>");
}

struct tw_error *graph_add(const struct gathering *gathering,
			   const struct tw_annotation *annotation, size_t number,
			   struct tw_buffer *out)
{
	const struct tw_annotation_info *info = tw_annotation_info(annotation);
	TW_AUTO_FREE bool *is_shown = calloc(info->block_count + 1, sizeof *is_shown);
	struct drawing drawing = { gathering, annotation, info, number, is_shown, 0 };
	TW_NEED(is_shown);
	TW_TRY(choose_blocks(&drawing));
	tw_buffer_text(out, "<div class=graph><h3>Blocks</h3>");
	if (drawing.shown_count > MAX_BLOCKS)
		tw_buffer_format(out, "<p class=note>The %d costliest of %" PRIu32 ".</p>",
				 MAX_BLOCKS, drawing.shown_count);
	if (!info->is_flow_exact)
		tw_buffer_format(
			out, "<p class=note>%s</p>",
			info->flow_event == TW_NO_INDEX
				? "Edge counts need a trace, branch stacks or a callgrind file."
				: "Edge counts are those seen in the sampled branch stacks.");
	if (!add_picture(&drawing, out))
		add_table(&drawing, out);
	tw_buffer_text(out, "</div>\n");
	return NULL;
}
