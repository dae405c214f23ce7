#include "app/cli/rows.h"

// Past this, all rows are forgotten and made again as needed.
#define LIMIT_BYTES (32 * TW_MIB)

struct tw_error *row_facts_read(struct tw_trace *trace, const struct options *options,
				uint32_t space, enum tw_mode mode, bool with_symbols,
				struct row_facts *facts)
{
	uint32_t flags = (options->symbols ? TW_SYMBOL_NEAREST_EXPORT : TW_SYMBOL_NO_PE_EXPORTS) |
			 (options->json ? 0 : TW_SYMBOL_WITH_MODULE);
	TW_TRY(tw_code_instruction(trace, space, mode, facts->address, options->syntax,
				   &facts->instruction));
	facts->target.name = NULL;
	facts->is_skipped = false;
	if (!with_symbols)
		return NULL;
	TW_TRY(tw_code_symbol(trace, space, facts->address, flags, &facts->symbol));
	return facts->instruction.target == TW_UNKNOWN
		       ? NULL
		       : tw_code_symbol(trace, space, facts->instruction.target, flags,
					&facts->target);
}

static bool is_skipped(const struct tw_item *run)
{
	return (run->kind & TW_RUN_ENDS_SKIPPED) && run->count == 1;
}

static struct tw_error *gather(struct rows *rows, const struct tw_item *run,
			       struct row_facts *facts)
{
	TW_TRY(row_facts_read(rows->trace, rows->options, run->space, run->mode,
			      rows->format->needs_symbols && !rows->options->source_only, facts));
	facts->is_skipped = is_skipped(run);
	facts->location_count = 0;
	facts->source = (struct tw_source_line){ 0 };
	if (facts->wants_source || rows->format->needs_locations)
		TW_TRY(tw_code_locations(rows->trace, run->space, facts->address, facts->locations,
					 facts->wants_source ? MAX_INLINE_DEPTH : 1,
					 &facts->location_count));
	if (!facts->wants_source || !facts->location_count)
		return NULL;
	TW_TRY(tw_code_source(rows->trace, facts->locations, &facts->source));
	if (!facts->source.path && !rows->missing_source)
		rows->missing_source = facts->locations->file;
	return NULL;
}

// Sets the sizes of the row's texts. Where they lie is set later.
static void render(struct rows *rows, const struct row_facts *facts, struct row *row)
{
	size_t start = rows->scratch.size;
	row->address = facts->address;
	if (facts->wants_source && facts->location_count) {
		rows->format->source(&rows->scratch, rows->output, facts);
		row->source.size = rows->scratch.size - start;
		row->source_key = tw_hash(facts->locations->line, facts->locations->file,
					  strlen(facts->locations->file)) |
				  1;
	}
	start = rows->scratch.size;
	if (!rows->options->source_only)
		rows->format->instruction(&rows->scratch, rows->output, facts);
	row->instruction.size = rows->scratch.size - start;
}

static struct tw_error *make_run(struct rows *rows, const struct tw_item *run, struct row_run *out)
{
	struct row *made = tw_arena_alloc(&rows->arena, run->count * sizeof *made);
	TW_NEED(made);
	struct row_facts facts;
	facts.address = run->address;
	facts.wants_source = rows->options->source || rows->options->source_only;
	rows->scratch.size = 0;
	for (size_t i = 0; i < run->count; i++) {
		TW_TRY(gather(rows, run, &facts));
		render(rows, &facts, &made[i]);
		facts.address += facts.instruction.size_bytes;
	}
	*out = (struct row_run){ made, run->count, rows->scratch.size };
	tw_buffer_fill(&rows->scratch, 0, ROW_SLACK_BYTES);
	TW_TRY(tw_buffer_check(&rows->scratch));
	const char *text = tw_arena_copy(&rows->arena, rows->scratch.data, rows->scratch.size);
	TW_NEED(text);
	for (size_t i = 0; i < run->count; i++) {
		made[i].source.data = text;
		made[i].instruction.data = text += made[i].source.size;
		text += made[i].instruction.size;
	}
	return NULL;
}

static void forget(struct rows *rows)
{
	tw_map_deinit(&rows->run_numbers);
	tw_arena_deinit(&rows->arena);
	rows->runs.count = 0;
}

struct tw_error *rows_find(struct rows *rows, const struct tw_item *run, const struct row_run **out)
{
	uint32_t scope = run->space << 5 | is_skipped(run) << 4 | run->mode,
		 number = tw_map_get(&rows->run_numbers, run->address, scope);
	if (TW_UNLIKELY(!number || rows->runs.items[number - 1].count < run->count)) {
		struct row_run made;
		if (rows->arena.total_bytes > LIMIT_BYTES)
			forget(rows);
		TW_TRY(make_run(rows, run, &made));
		TW_TRY(TW_PUSH(&rows->runs, made));
		number = (uint32_t)rows->runs.count;
		TW_TRY(tw_map_set(&rows->run_numbers, run->address, scope, number));
	}
	*out = &rows->runs.items[number - 1];
	return NULL;
}

void rows_deinit(struct rows *rows)
{
	forget(rows);
	free(rows->runs.items);
	tw_buffer_deinit(&rows->scratch);
}
