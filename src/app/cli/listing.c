#include "app/cli/listing.h"

#include "app/cli/command.h"
#include "app/cli/escape.h"
#include "app/cli/time_column.h"

#include <stdio.h>

#define BATCH_ITEMS 256
// After more instructions than this, the walk starts again.
#define LONG_REPEAT 1000000
#define USUAL_LEAD_BYTES 16

void listing_init(struct listing *listing, struct tw_trace *trace, const struct options *options,
		  struct output *output)
{
	const struct row_format *format = options->addresses ? &row_format_addresses
					  : options->json    ? &row_format_json
							     : &row_format_text;
	*listing = (struct listing){
		.trace = trace, .options = options, .output = output, .lines_left = UINT64_MAX
	};
	listing->rows = (struct rows){
		.trace = trace, .options = options, .output = listing->output, .format = format
	};
	for (unsigned i = 0; i < ENDINGS; i++)
		snprintf(listing->endings[i], sizeof *listing->endings, "%0*u", ENDING_DIGITS, i);
}

void listing_deinit(struct listing *listing)
{
	rows_deinit(&listing->rows);
	tw_buffer_deinit(&listing->lead);
}

static void start_record(struct listing *listing, struct tw_buffer *out, const char *type,
			 const char *key, uint64_t position)
{
	tw_buffer_format(out, "{\"type\":\"%s\",\"thread\":%" PRIu32 ",\"%s\":%" PRIu64, type,
			 listing->thread, key, position);
}

static void add_time(const struct listing *listing, struct tw_buffer *out, uint64_t tsc)
{
	if (listing->options->timestamps)
		time_column_add(out, listing->trace, tsc, listing->options->json);
}

static struct tw_error *set_lead(struct listing *listing, uint64_t position, uint64_t tsc)
{
	struct tw_buffer *lead = &listing->lead;
	lead->size = 0;
	if (listing->options->json)
		start_record(listing, lead, "insn", "pos", position);
	else if (!listing->options->addresses)
		tw_buffer_format(lead, "%s%*" PRIu64, output_style(listing->output, STYLE_FAINT),
				 listing->position_width, position);
	listing->position_end = lead->size;
	add_time(listing, lead, tsc);
	if (listing->launch) {
		uint64_t mask;
		TW_TRY(tw_trace_masks(listing->trace, listing->thread, position, 1, &mask));
		if (!listing->options->json)
			tw_buffer_format(lead, "  %s", output_style(listing->output, STYLE_EVENT));
		mask_add(lead, mask, listing->launch->lanes,
			 lane_in(listing->chosen, listing->thread), listing->options->json);
	}
	listing->lead_position = position;
	listing->lead_tsc = tsc;
	listing->lead_limit = position < ENDINGS || listing->launch
				      ? position + 1
				      : position - position % ENDINGS + ENDINGS;
	TW_NEED(tw_buffer_reserve(lead, ROW_SLACK_BYTES));
	return NULL;
}

// Both sides have slack. Nearly every text fits the first copy, so its length costs no branch.
static inline uint8_t *copy_text(uint8_t *to, const void *from, size_t size, size_t usual_size)
{
	memcpy(to, from, usual_size);
	if (TW_UNLIKELY(size > usual_size))
		memcpy(to, from, size);
	return to + size;
}

// The rows' positions differ from the lead's only in their endings.
static struct tw_error *add_rows(struct listing *listing, const struct row *rows, size_t count,
				 size_t size_bytes)
{
	struct tw_buffer *out = &listing->output->buffer;
	const struct tw_buffer lead = listing->lead;
	uint8_t *at = tw_buffer_reserve(out, size_bytes + count * lead.size + ROW_SLACK_BYTES);
	TW_NEED(at);
	size_t end = listing->lead_position < ENDINGS ? 0 : listing->position_end;
	const char *ending = listing->endings[listing->lead_position % ENDINGS];
	for (const struct row *row = rows; row < rows + count;
	     row++, ending += sizeof *listing->endings) {
		copy_text(at, lead.data, lead.size, USUAL_LEAD_BYTES);
		if (end)
			memcpy(at + end - ENDING_DIGITS, ending, ENDING_DIGITS);
		at = copy_text(at + lead.size, row->instruction.data, row->instruction.size,
			       ROW_SLACK_BYTES);
	}
	out->size = (size_t)(at - out->data);
	listing->lead_position += count;
	listing->instructions += count;
	return NULL;
}

static struct tw_error *add_instructions(struct listing *listing, const struct tw_item *item,
					 const struct row_run *run, size_t from, size_t to)
{
	while (from < to) {
		uint64_t position = item->position + from;
		if (TW_UNLIKELY(position != listing->lead_position ||
				position == listing->lead_limit ||
				(item->tsc != listing->lead_tsc && listing->options->timestamps)))
			TW_TRY(set_lead(listing, position, item->tsc));
		size_t count = TW_MIN(to - from, listing->lead_limit - position);
		TW_TRY(add_rows(listing, run->rows + from, count, run->size_bytes));
		from += count;
	}
	return NULL;
}

// Code without source ends a line among instructions, but in a list of lines alone it is not there.
static bool begins_line(struct listing *listing, const struct row *row)
{
	if (row->source_key == listing->source_key ||
	    (!row->source_key && listing->options->source_only))
		return false;
	listing->source_key = row->source_key;
	return row->source_key;
}

static void add_line(struct listing *listing, const struct tw_item *item, size_t index,
		     const struct row *row)
{
	struct tw_buffer *out = &listing->output->buffer;
	listing->lines++;
	listing->lines_left--;
	// An instruction's record has its line in it.
	if (listing->options->json && !listing->options->source_only)
		return;
	if (listing->options->json) {
		start_record(listing, out, "line", "pos", item->position + index);
		add_time(listing, out, item->tsc);
		tw_buffer_add(out, row->source.data, row->source.size);
	} else {
		// The location comes first, so here the time goes last.
		tw_buffer_add(out, row->source.data, row->source.size - 1);
		if (listing->options->source_only)
			add_time(listing, out, item->tsc);
		tw_buffer_text(out, "\n");
	}
}

static inline struct tw_error *add_whole_run(struct listing *listing, const struct tw_item *item)
{
	const struct options *options = listing->options;
	const struct row_run *run;
	TW_TRY(rows_find(&listing->rows, item, &run));
	if (!options->source && !options->source_only)
		return add_instructions(listing, item, run, 0, item->count);
	for (size_t i = 0; i < item->count && listing->lines_left; i++) {
		if (begins_line(listing, &run->rows[i]))
			add_line(listing, item, i, &run->rows[i]);
		if (!options->source_only)
			TW_TRY(add_instructions(listing, item, run, i, i + 1));
	}
	return NULL;
}

static struct tw_error *add_run(struct listing *listing, const struct tw_item *item)
{
	if (TW_LIKELY(!(item->kind & TW_RUN_ENDS_SKIPPED)) || item->count == 1)
		return add_whole_run(listing, item);
	const struct row_run *run;
	struct tw_item start = *item, last = *item;
	TW_TRY(rows_find(&listing->rows, item, &run));
	start.kind = 0;
	last.address = run->rows[--start.count].address;
	last.position += start.count;
	last.count = 1;
	TW_TRY(add_whole_run(listing, &start));
	return add_whole_run(listing, &last);
}

static struct tw_error *add_note(struct listing *listing, const struct tw_item *item)
{
	bool is_gap = item->type == TW_ITEM_GAP;
	struct row_note note = { item,
				 listing->thread,
				 is_gap ? tw_trace_file_offset(listing->trace, item->stream,
							       item->value)
					: TW_UNKNOWN,
				 { 0 } };
	if (item->address != TW_UNKNOWN)
		TW_TRY(tw_code_symbol(listing->trace, item->space, item->address, 0, &note.symbol));
	struct tw_buffer *out = &listing->output->buffer;
	listing->gaps += is_gap;
	if (is_gap)
		listing->source_key = 0;
	if (listing->options->addresses) {
		TW_AUTO_BUFFER struct tw_buffer text = { 0 };
		listing->rows.format->note(&text, listing->output, &note);
		tw_buffer_string(&text, "");
		TW_TRY(tw_buffer_check(&text));
		warn(listing->options, "%s", (const char *)text.data);
		return NULL;
	}
	if (listing->options->json) {
		start_record(listing, out, is_gap ? "gap" : "event", "after", item->position);
		add_time(listing, out, item->tsc);
	}
	listing->rows.format->note(out, listing->output, &note);
	return NULL;
}

// A zeroed one folds nothing.
struct folding {
	struct tw_repeats *repeats;
	// The next, and the first position after the last that was shown.
	struct tw_repeat repeat;
	uint64_t end;
};

static void deinit_folding(struct folding *folding)
{
	tw_repeats_close(folding->repeats);
}

static void add_repeat(struct listing *listing, struct tw_repeat repeat)
{
	struct tw_buffer *out = &listing->output->buffer;
	uint64_t last = repeat.position + repeat.count * repeat.length - 1;
	if (listing->options->json) {
		start_record(listing, out, "repeat", "pos", repeat.position);
		json_number(out, "last", last);
		json_number(out, "length", repeat.length);
		json_number(out, "count", repeat.count);
		tw_buffer_text(out, "}\n");
		return;
	}
	tw_buffer_format(out,
			 "%s%*s  ... the last %" PRIu64 " instruction%s %" PRIu64
			 " more time%s, up to %" PRIu64 "%s\n",
			 output_style(listing->output, STYLE_EVENT), listing->position_width, "",
			 repeat.length, repeat.length > 1 ? "s" : "", repeat.count,
			 repeat.count > 1 ? "s" : "", last,
			 output_style(listing->output, STYLE_PLAIN));
}

// A repeat begins and ends where a run does.
static struct tw_error *fold(struct listing *listing, struct folding *folding,
			     const struct tw_item *item)
{
	struct tw_repeat *repeat = &folding->repeat;
	while (repeat->position < item->position ||
	       (repeat->position == item->position && !repeat->count))
		TW_TRY(tw_repeats_next(folding->repeats, repeat));
	if (repeat->position != item->position)
		return NULL;
	add_repeat(listing, *repeat);
	folding->end = repeat->position + repeat->count * repeat->length;
	return NULL;
}

// `first` becomes where to go on after a long repeat, or 0.
static struct tw_error *add_items(struct listing *listing, struct folding *folding, uint64_t *first,
				  uint64_t last)
{
	TW_AUTO(tw_walk) struct tw_walk *walk = NULL;
	struct tw_item items[BATCH_ITEMS];
	TW_TRY(tw_walk_open(listing->trace, listing->thread, *first, last, &walk));
	*first = 0;
	for (size_t filled = 1;
	     filled && listing->lines_left && output_wants_more(listing->output);) {
		TW_TRY(tw_walk_read(walk, items, TW_COUNT(items), &filled));
		for (const struct tw_item *item = items;
		     item < items + filled && listing->lines_left; item++) {
			bool is_run = item->type == TW_ITEM_RUN;
			if (folding->repeats && is_run && item->position >= folding->end)
				TW_TRY(fold(listing, folding, item));
			if (item->position + LONG_REPEAT < folding->end) {
				*first = folding->end - 1;
				return NULL;
			}
			if (item->position + !is_run < folding->end)
				continue;
			if (is_run)
				TW_TRY(add_run(listing, item));
			else if (item->type == TW_ITEM_GAP || listing->options->events)
				TW_TRY(add_note(listing, item));
			TW_TRY(output_drain(listing->output));
		}
	}
	return NULL;
}

struct tw_error *listing_add(struct listing *listing, const struct tw_thread_info *thread,
			     uint64_t first, uint64_t last)
{
	TW_CLEANUP(deinit_folding) struct folding folding = { 0 };
	listing->thread = thread->id;
	listing->launch =
		listing->options->addresses ? NULL : tw_trace_launch_of(listing->trace, thread->id);
	listing->lead_position = listing->source_key = 0;
	listing->position_width = count_digits(TW_MIN(last, thread->instructions));
	if (listing->options->fold)
		TW_TRY(tw_repeats_open(listing->trace, thread->id, first, last, &folding.repeats));
	do
		TW_TRY(add_items(listing, &folding, &first, last));
	while (first);
	return NULL;
}

// Counts the lines that begin from `first` on, and gives the position of number `wanted`, from 1.
static struct tw_error *count_lines(struct listing *listing, tw_thread_id thread, uint64_t *first,
				    uint64_t wanted, uint64_t *count)
{
	TW_AUTO(tw_walk) struct tw_walk *walk = NULL;
	TW_TRY(tw_walk_open(listing->trace, thread, *first, UINT64_MAX, &walk));
	struct tw_item items[BATCH_ITEMS];
	*count = listing->source_key = 0;
	for (size_t filled = 1; filled;) {
		TW_TRY(tw_walk_read(walk, items, TW_COUNT(items), &filled));
		for (const struct tw_item *item = items; item < items + filled; item++) {
			const struct row_run *run = NULL;
			if (item->type == TW_ITEM_GAP)
				listing->source_key = 0;
			if (item->type == TW_ITEM_RUN)
				TW_TRY(rows_find(&listing->rows, item, &run));
			for (size_t i = 0; run && i < item->count; i++) {
				if (begins_line(listing, &run->rows[i]) && ++*count == wanted) {
					*first = item->position + i;
					return NULL;
				}
			}
		}
	}
	return NULL;
}

struct tw_error *listing_find_last_lines(struct listing *listing,
					 const struct tw_thread_info *thread, uint64_t count,
					 uint64_t *first)
{
	// The first line found may have begun earlier, so one more than `count` is needed.
	uint64_t found = 0, total = thread->instructions;
	*first = UINT64_MAX;
	for (uint64_t span = 1024; found <= count && *first > 1;
	     span = tw_add_clamped(span, 7 * span)) {
		*first = total - TW_MIN(span, total) + 1;
		TW_TRY(count_lines(listing, thread->id, first, 0, &found));
	}
	return found > count ? count_lines(listing, thread->id, first, found - count + 1, &found)
			     : NULL;
}
