// A flame graph of instructions, as one SVG that needs nothing else. Callees stand in the order of
// their first call.
#include "analysis/call_tree.h"
#include "base/escape.h"
#include "export/exporter.h"

#define WIDTH 1200
#define ROW 16
#define HEADER 32
#define LETTER 7
// Narrower boxes are left out. Zooming in shows those that are less than a pixel wide.
#define FINEST_SHARE 20000

static const char style[] = "<style>text{font:12px monospace;pointer-events:none}"
			    "g{cursor:pointer}g:hover rect{stroke:#000}.found rect{fill:#d5f}"
			    "</style>\n";

// A box has its start and width as fractions, and its name in its title, up to the last bracket.
static const char script[] =
	"<script><![CDATA[\n"
	"const boxes = [...document.querySelectorAll('g')], W = 1200;\n"
	"const nameOf = g => g.firstChild.textContent.replace(/ \\([^(]*$/, '');\n"
	"function zoom(start, width) {\n"
	"  for (const g of boxes) {\n"
	"    const [, rect, text] = g.children, name = nameOf(g);\n"
	"    const x = Math.max((g.dataset.x - start) / width * W, 0);\n"
	"    const w = Math.min((g.dataset.x - start + +g.dataset.w) / width * W, W) - x;\n"
	"    const room = Math.floor((w - 4) / 7);\n"
	"    g.style.display = w > 0.05 ? '' : 'none';\n"
	"    rect.setAttribute('x', x);\n"
	"    rect.setAttribute('width', Math.max(w, 0));\n"
	"    text.setAttribute('x', x + 3);\n"
	"    text.textContent = room < 3 ? '' : name.length > room ?\n"
	"      name.slice(0, room - 2) + '..' : name;\n"
	"  }\n"
	"}\n"
	"addEventListener('click', event => {\n"
	"  const g = event.target.closest('g');\n"
	"  g ? zoom(+g.dataset.x, +g.dataset.w) : zoom(0, 1);\n"
	"});\n"
	"addEventListener('keydown', event => {\n"
	"  if (event.key == 'Escape') zoom(0, 1);\n"
	"  if (event.key != '/') return;\n"
	"  event.preventDefault();\n"
	"  const wanted = prompt('Mark the functions whose names hold:');\n"
	"  for (const g of boxes)\n"
	"    g.classList.toggle('found', !!wanted && nameOf(g).includes(wanted));\n"
	"});\n"
	"]]></script>\n";

struct graph {
	struct tw_export *export;
	const struct tw_tree_node *nodes;
	uint64_t least;
	uint32_t rows;
};

// XML has no way to spell U+FFFE and U+FFFF.
static void add_name(struct tw_buffer *out, const char *name, size_t size)
{
	size_t start = out->size;
	tw_escape_html(out, name, size);
	for (size_t i = start; !out->failed && i + 2 < out->size; i++)
		if (out->data[i] == 0xef && out->data[i + 1] == 0xbf && out->data[i + 2] >= 0xbe)
			out->data[i + 2] = 0xbd;
}

// Numbers are written as integers, since a locale may change the decimal point.
static void add_box(const struct graph *graph, const struct tw_tree_node *node, uint64_t start)
{
	struct tw_buffer *out = &graph->export->out;
	const char *name =
		node->function ? tw_function(&graph->export->job.functions, node->function)->name
			       : "all";
	double total = (double)graph->nodes->instructions;
	long x = (long)((double)start / total * 1e9),
	     width = (long)((double)node->instructions / total * 1e9);
	size_t size = strlen(name),
	       room = (size_t)TW_MAX(width * WIDTH / 1000000000 - 4, 0) / LETTER;
	uint64_t hash = tw_hash(0, name, size);
	unsigned y = HEADER + (graph->rows - 1 - node->depth) * ROW;
	tw_buffer_format(out, "<g data-x=\"%lde-9\" data-w=\"%lde-9\"><title>", x, width);
	add_name(out, name, size);
	tw_buffer_format(out, " (%" PRIu64 " instructions, %ld.%02ld%%", node->instructions,
			 width / 10000000, width / 100000 % 100);
	if (node->function)
		tw_buffer_format(out, ", %" PRIu64 " calls, first at t%" PRIu32 ":%" PRIu64,
				 node->calls, node->thread, node->position);
	tw_buffer_format(out,
			 ")</title><rect x=\"%lde-3\" y=\"%u\" width=\"%lde-3\" height=\"%d\" "
			 "fill=\"hsl(%u,85%%,%u%%)\"/><text x=\"%ld\" y=\"%u\">",
			 x * WIDTH / 1000000, y, width * WIDTH / 1000000, ROW - 1,
			 (unsigned)(hash % 50), 58 + (unsigned)(hash / 50 % 14),
			 x * WIDTH / 1000000000 + 3, y + ROW - 5);
	bool is_cut = size > room;
	for (size = room < 3 ? 0 : is_cut ? room - 2 : size; size && (name[size] & 0xc0) == 0x80;)
		size--;
	add_name(out, name, size);
	tw_buffer_text(out, is_cut && size ? "..</text></g>\n" : "</text></g>\n");
}

static struct tw_error *add_boxes(const struct graph *graph, uint32_t number, uint64_t start)
{
	add_box(graph, &graph->nodes[number], start);
	TW_TRY(tw_export_drain(graph->export));
	for (number = graph->nodes[number].child; number; number = graph->nodes[number].sibling) {
		if (graph->nodes[number].instructions >= graph->least)
			TW_TRY(add_boxes(graph, number, start));
		start += graph->nodes[number].instructions;
	}
	return NULL;
}

static struct tw_error *write_graph(struct tw_export *export)
{
	TW_CLEANUP(tw_call_tree_deinit)
	struct tw_call_tree tree = { .max_depth = TW_TREE_MAX_DEPTH };
	TW_TRY(tw_call_tree_grow(&tree, &export->job));
	tw_call_tree_sum(&tree);
	tree.nodes.items->instructions = export->job.instructions;
	struct graph graph = { export, tree.nodes.items,
			       TW_MAX(export->job.instructions / FINEST_SHARE, 1), 1 };
	TW_EACH (node, &tree.nodes)
		if (node->instructions >= graph.least)
			graph.rows = TW_MAX(graph.rows, node->depth + 1);
	tw_buffer_format(&export->out,
			 "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
			 "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %u\">\n%s"
			 "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
			 "<text x=\"3\" y=\"18\">Instructions by call path. Click to zoom, Esc to "
			 "zoom out, / to search.</text>\n",
			 WIDTH, HEADER + graph.rows * ROW, style);
	TW_TRY(add_boxes(&graph, 0, 0));
	tw_buffer_format(&export->out, "%s</svg>\n", script);
	return NULL;
}

const struct tw_exporter tw_exporter_flame_graph = {
	"flamegraph", "svg", { "*.svg" }, false, .write = write_graph
};
