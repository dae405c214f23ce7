#include "app/cli/escape.h"
#include "app/report/annotated.h"
#include "app/report/arrows.h"
#include "app/report/graph.h"
#include "app/report/page_assets.h"

#include <math.h>

#define MAX_LISTED_PROCEDURES 500

struct page {
	const struct gathering *gathering;
	const annotation_list *annotations;
	struct tw_buffer *out;
	// Text that is being put together, to be escaped.
	struct tw_buffer words;
	// The procedure in hand, numbered from 1.
	size_t number;
	const struct tw_annotation *annotation;
	const struct tw_annotation_info *info;
};

static void deinit_page(struct page *page)
{
	tw_buffer_deinit(&page->words);
}

static void add_words(struct page *page)
{
	escape_buffer(page->out, &page->words, tw_escape_html);
	page->words.size = 0;
}

static void add_text(struct page *page, const char *text)
{
	tw_escape_html(page->out, text, strlen(text));
}

// The number of the procedure that starts there, or 0 if the page does not have it.
static size_t find_section(const struct page *page, const char *image, uint64_t address)
{
	TW_EACH (each, page->annotations) {
		const struct tw_procedure *procedure = tw_annotation_info(*each)->procedure;
		if (procedure->image == image && procedure->address == address)
			return (size_t)(each - page->annotations->items) + 1;
	}
	return 0;
}

static void start_table(struct page *page, const struct tw_annotation_info *info)
{
	tw_buffer_text(page->out, "<div class=scroll tabindex=0><table><thead><tr>");
	for (size_t i = 0; i < column_count(page->gathering); i++) {
		tw_buffer_text(page->out, "<th class=n>");
		add_text(page, column_event(page->gathering, i)->name);
		tw_buffer_text(page->out, i == page->gathering->event ? "<th class=n>%" : "");
	}
	if (info && info->method)
		tw_buffer_format(page->out, "<th class=n>%s", estimate_heading(info));
}

// Ends a row's tag, and adds its costs, which may be NULL, as a part of `whole`.
static void add_costs(struct page *page, const struct tw_cost *costs, uint64_t whole)
{
	size_t event = page->gathering->event;
	double share = costs ? fraction(costs[event].weight, whole) : 0;
	tw_buffer_format(page->out, share > 0 ? " style=--h:%.2f>" : ">", heat_of(share));
	for (size_t i = 0; i < column_count(page->gathering); i++) {
		tw_buffer_format(page->out,
				 !costs           ? "<td>"
				 : costs[i].count ? "<td class=n>%" PRIu64
						  : "<td class=\"n faint\">0",
				 costs ? costs[i].count : 0);
		if (i == event)
			tw_buffer_format(page->out, share > 0 ? "<td class=n>%.2f" : "<td>",
					 100 * share);
	}
}

static void add_estimate(struct page *page, double each)
{
	char text[ESTIMATE_TEXT_BYTES];
	if (page->info->method)
		tw_buffer_format(page->out, "<td class=n>%s", estimate_text(each, text));
}

static void add_ranked(struct page *page, const struct tw_procedure *procedure, const char *image,
		       const struct tw_cost *costs)
{
	size_t section = procedure ? find_section(page, procedure->image, procedure->address) : 0;
	tw_buffer_text(page->out, "<tr");
	add_costs(page, costs, column_event(page->gathering, page->gathering->event)->total.weight);
	tw_buffer_text(page->out, "<td>");
	add_text(page, image_name(image));
	tw_buffer_format(page->out, section ? "<td><a href=\"#p%zu\">" : "<td>", section);
	describe_procedure(&page->words, procedure);
	add_words(page);
	tw_buffer_text(page->out, section ? "</a>\n" : "\n");
}

static void add_contents(struct page *page)
{
	const struct gathering *gathering = page->gathering;
	const struct tw_profile_row *row;
	for (size_t i = 0; i < gathering->event_count; i++) {
		const struct tw_event_info *event = column_event(gathering, i);
		tw_buffer_text(page->out, "<p>");
		tw_buffer_format(&page->words, "%s: ", event->name);
		describe_cost(&page->words, event, event->total);
		add_words(page);
	}
	for (size_t i = 0; tw_profile_warning(gathering->profile, i); i++) {
		tw_buffer_text(page->out, "<p class=note>Warning: ");
		add_text(page, tw_profile_warning(gathering->profile, i));
	}
	tw_buffer_text(page->out, "<nav>");
	start_table(page, NULL);
	tw_buffer_text(page->out, "<th>image<th>procedure<tbody>\n");
	for (size_t i = 0; (row = tw_profile_row(gathering->profile, i)); i++)
		if (i < MAX_LISTED_PROCEDURES ||
		    (row->procedure && find_section(page, row->image, row->procedure->address)))
			add_ranked(page, row->procedure, row->image, row->self);
	TW_EACH (each, page->annotations) {
		const struct tw_annotation_info *info = tw_annotation_info(*each);
		bool has_row = false;
		for (size_t i = 0; i < gathering->event_count; i++)
			has_row |= info->costs[i].count;
		if (!has_row)
			add_ranked(page, info->procedure, info->procedure->image, info->costs);
	}
	tw_buffer_text(page->out, "</table></div></nav>\n");
}

static void add_location(struct page *page, const struct tw_location *location)
{
	tw_buffer_format(&page->words, "%s:%" PRIu32, tw_base_name(location->file), location->line);
	add_words(page);
}

static void add_link_to_hottest(struct page *page)
{
	const struct tw_annotated_instruction *instruction;
	uint64_t most = 0;
	uint32_t hottest = 0;
	for (uint32_t i = 0; (instruction = tw_annotation_instruction(page->annotation, i)); i++) {
		uint64_t weight = instruction->costs[page->gathering->event].weight;
		hottest = weight > most ? i : hottest;
		most = TW_MAX(most, weight);
	}
	if (most)
		tw_buffer_format(page->out, " <a href=\"#p%zui%" PRIu32 "\">to the hottest</a>",
				 page->number, hottest);
}

static void add_title(struct page *page)
{
	const struct tw_annotation_info *info = page->info;
	tw_buffer_format(page->out, "<section id=p%zu><h2>", page->number);
	describe_procedure(&page->words, info->procedure);
	add_words(page);
	tw_buffer_text(page->out, "</h2><p>");
	tw_buffer_format(&page->words, "0x%" PRIx64 " in %s", info->procedure->address,
			 info->procedure->image);
	for (size_t i = 0; i < page->gathering->event_count; i++) {
		const struct tw_event_info *event = column_event(page->gathering, i);
		tw_buffer_format(&page->words, "%s%.2f%% of %s", i ? ", " : "; ",
				 100 * fraction(info->costs[i].weight, event->total.weight),
				 event->name);
	}
	add_words(page);
	tw_buffer_text(page->out, ". <a href=\"#top\">All procedures</a>");
	if (!info->method)
		return;
	tw_buffer_text(page->out, "<p class=note>Estimates: ");
	describe_method(&page->words, page->gathering, info);
	add_words(page);
}

// `first` is the first instruction of the row's line, or of any that was inlined there.
static struct tw_error *add_source_row(struct page *page, const struct source_row *row,
				       uint32_t first)
{
	const struct tw_annotated_line *line = tw_annotation_line(page->annotation, row->index);
	struct tw_buffer *out = page->out;
	struct tw_source_line text;
	TW_TRY(tw_profile_source(page->gathering->profile, &row->location, &text));
	tw_buffer_format(out, line ? "<tr id=p%zul%" PRIu32 " data-line=%" PRIu32 : "<tr",
			 page->number, row->index, row->index);
	add_costs(page, line ? line->inclusive : NULL,
		  page->info->costs[page->gathering->event].weight);
	add_estimate(page, line ? line->estimate.each : NAN);
	tw_buffer_text(out, "<td class=faint>");
	for (uint32_t i = 0; i < row->depth; i++)
		tw_buffer_text(out, "│ ");
	if (line)
		tw_buffer_format(out, "<a href=\"#p%zui%" PRIu32 "\">", page->number, first);
	add_location(page, &row->location);
	tw_buffer_text(out, line ? "</a><td>" : "<td>");
	if (text.text)
		tw_escape_html(out, text.text, text.size_bytes);
	tw_buffer_text(out, "</tr>\n");
	return NULL;
}

static struct tw_error *add_source(struct page *page)
{
	TW_CLEANUP(source_rows_deinit) source_rows rows = { 0 };
	TW_AUTO_FREE uint32_t *firsts = calloc(page->info->line_count + 1, sizeof *firsts);
	TW_NEED(firsts);
	TW_TRY(source_rows_list(page->gathering, page->annotation, &rows));
	for (uint32_t i = page->info->instruction_count; i--;)
		for (uint32_t line = tw_annotation_instruction(page->annotation, i)->line;
		     line != TW_NO_INDEX; line = tw_annotation_line(page->annotation, line)->parent)
			firsts[line] = i;
	tw_buffer_text(page->out, "<div class=source><h3>Source");
	struct tw_source_line first;
	TW_TRY(tw_profile_source(page->gathering->profile,
				 &tw_annotation_line(page->annotation, 0)->location, &first));
	tw_buffer_text(
		page->out,
		first.path
			? "</h3>"
			: " <span class=note>was not found; pass --source-map OLD=NEW</span></h3>");
	start_table(page, page->info);
	tw_buffer_text(page->out, "<th>line<th><tbody>\n");
	TW_EACH (row, &rows)
		TW_TRY(add_source_row(page, row,
				      row->index == TW_NO_INDEX ? 0 : firsts[row->index]));
	tw_buffer_text(page->out, "</table></div></div>\n");
	return NULL;
}

static void add_instruction_text(struct page *page,
				 const struct tw_annotated_instruction *instruction)
{
	struct tw_buffer *out = page->out;
	size_t section = find_section(page, page->info->procedure->image, instruction->target);
	bool is_inner = instruction->destination != TW_NO_INDEX;
	if (is_inner)
		tw_buffer_format(out, "<a href=\"#p%zui%" PRIu32 "\">", page->number,
				 instruction->destination);
	else if (section)
		tw_buffer_format(out, "<a href=\"#p%zu\">", section);
	tw_buffer_text(&page->words, instruction->text);
	describe_target(&page->words, instruction);
	add_words(page);
	tw_buffer_text(out, is_inner || section ? "</a>" : "");
	describe_taken(&page->words, page->info, instruction);
	if (instruction->part)
		tw_buffer_format(&page->words, "%s(%s starts here)", page->words.size ? " " : "",
				 instruction->part);
	if (!page->words.size)
		return;
	tw_buffer_text(out, "  <span class=faint>");
	add_words(page);
	tw_buffer_text(out, "</span>");
}

static void add_instruction(struct page *page, const struct arrows *arrows, uint32_t index)
{
	const struct tw_annotated_instruction *instruction =
		tw_annotation_instruction(page->annotation, index);
	const struct tw_annotated_block *block =
		tw_annotation_block(page->annotation, instruction->block);
	const struct tw_annotated_line *line =
		tw_annotation_line(page->annotation, instruction->line);
	struct tw_buffer *out = page->out;
	tw_buffer_format(out, "<tr id=p%zui%" PRIu32 "%s", page->number, index,
			 block->first == index ? " class=lead" : "");
	if (line)
		tw_buffer_format(out, " data-line=%" PRIu32, instruction->line);
	add_costs(page, instruction->costs, page->info->costs[page->gathering->event].weight);
	add_estimate(page, instruction->estimate.each);
	add_estimate(page, block->first == index ? block->estimate.each : NAN);
	tw_buffer_text(out, page->info->line_count ? "<td>" : "");
	if (line) {
		tw_buffer_format(out, "<a href=\"#p%zul%" PRIu32 "\">", page->number,
				 instruction->line);
		add_location(page, &line->location);
		tw_buffer_text(out, "</a>");
	}
	tw_buffer_format(out, "<td class=faint>%" PRIx64 "<td><span class=faint>",
			 instruction->address);
	arrows_add(arrows, index, false, out);
	tw_buffer_text(out, "</span>");
	add_instruction_text(page, instruction);
	tw_buffer_text(out, "</tr>\n");
}

static struct tw_error *add_section(struct page *page, struct output *output)
{
	TW_CLEANUP(arrows_deinit) struct arrows arrows = { 0 };
	TW_TRY(arrows_init(&arrows, page->annotation, true));
	add_title(page);
	tw_buffer_text(page->out, "<div class=panes>");
	if (page->info->line_count)
		TW_TRY(add_source(page));
	tw_buffer_text(page->out, "<div class=code><h3>Disassembly");
	add_link_to_hottest(page);
	tw_buffer_text(page->out, "</h3>");
	start_table(page, page->info);
	tw_buffer_format(page->out, "%s%s<th>address<th><tbody>\n",
			 page->info->method ? "<th class=n>block" : "",
			 page->info->line_count ? "<th>line" : "");
	for (uint32_t i = 0; i < page->info->instruction_count; i++) {
		add_instruction(page, &arrows, i);
		TW_TRY(output_drain(output));
	}
	tw_buffer_text(page->out, "</table></div></div></div>\n");
	TW_TRY(graph_add(page->gathering, page->annotation, page->number, page->out));
	tw_buffer_text(page->out, "</section>\n");
	return NULL;
}

struct tw_error *page_add(const struct gathering *gathering, const annotation_list *annotations,
			  struct output *output)
{
	TW_CLEANUP(deinit_page)
	struct page page = { gathering, annotations, .out = &output->buffer };
	const char *image =
		annotations->count
			? image_name(tw_annotation_info(*annotations->items)->procedure->image)
			: "Profile";
	tw_buffer_text(page.out,
		       "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\n"
		       "<meta name=viewport content=\"width=device-width\">\n"
		       "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
		       "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>");
	add_text(&page, image);
	tw_buffer_format(page.out,
			 " - tracewalk annotate</title>\n<style>\n%s</style>\n<h1 "
			 "id=top>Procedures by cost</h1>\n",
			 page_style);
	add_contents(&page);
	TW_EACH (each, annotations) {
		page.number++;
		page.annotation = *each;
		page.info = tw_annotation_info(*each);
		TW_TRY(add_section(&page, output));
	}
	tw_buffer_format(page.out, "<script>\n%s</script>\n</html>\n", page_script);
	return NULL;
}
