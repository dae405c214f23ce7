// Two profiles are joined by names, so that they may be of different builds.
#include "app/cli/escape.h"
#include "app/report/ranking.h"
#include "base/map.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>

#define SIDES 2

struct change {
	// Either side's, for its names.
	const struct tw_profile_row *row;
	// For each side, a cost for each of its events.
	struct tw_cost *costs[SIDES];
	// In the chosen event.
	double weight;
	size_t order;
};

struct joining {
	const struct gathering *sides[SIDES];
	size_t events[SIDES];
	// The names of each side's images.
	struct tw_map images[SIDES], numbers;
	TW_VEC(struct change) changes;
	struct tw_arena arena;
};

static void deinit_joining(struct joining *joining)
{
	for (size_t side = 0; side < SIDES; side++)
		tw_map_deinit(&joining->images[side]);
	tw_map_deinit(&joining->numbers);
	free(joining->changes.items);
	tw_arena_deinit(&joining->arena);
}

// A program may have another name on the other side, so only an image that both have is told apart.
static struct tw_error *find_change(struct joining *joining, size_t side,
				    const struct tw_profile_row *row, size_t *out)
{
	TW_AUTO_BUFFER struct tw_buffer key = { 0 };
	const char *image = image_name(row->image);
	bool is_named = row->location.file || (row->procedure && row->procedure->name);
	tw_buffer_format(&key, "%s\n",
			 !is_named || tw_map_get_text(&joining->images[!side], image) ? image : "");
	if (row->location.file)
		tw_buffer_format(&key, "%s:%" PRIu32, tw_base_name(row->location.file),
				 row->location.line);
	else
		describe_procedure(&key, row->procedure);
	tw_buffer_string(&key, "");
	TW_TRY(tw_buffer_check(&key));
	uint32_t number = tw_map_get_text(&joining->numbers, (const char *)key.data);
	if (!number) {
		struct change change = { row, .order = joining->changes.count };
		for (size_t i = 0; i < SIDES; i++)
			TW_NEED(change.costs[i] = tw_arena_alloc(&joining->arena,
								 column_count(joining->sides[i]) *
									 sizeof(struct tw_cost)));
		TW_TRY(TW_PUSH(&joining->changes, change));
		number = (uint32_t)joining->changes.count;
		TW_TRY(tw_map_set_text(&joining->numbers, (const char *)key.data, number));
	}
	*out = number - 1;
	return NULL;
}

static struct tw_error *add_side(struct joining *joining, size_t side)
{
	const struct gathering *gathering = joining->sides[side];
	const struct tw_profile_row *row;
	for (size_t i = 0; (row = tw_profile_row(gathering->profile, i)); i++) {
		const struct tw_cost *costs =
			gathering->options->by_inclusive ? row->inclusive : row->self;
		size_t index = 0;
		TW_TRY(find_change(joining, side, row, &index));
		assert(joining->changes.items);
		struct change *change = &joining->changes.items[index];
		change->row = row;
		change->weight += (side ? 1 : -1) * (double)costs[joining->events[side]].weight;
		for (size_t event = 0; event < gathering->event_count; event++) {
			change->costs[side][event].count += costs[event].count;
			change->costs[side][event].weight += costs[event].weight;
		}
	}
	return NULL;
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	int order = TW_COMPARE(fabs(b->weight), fabs(a->weight));
	return order ? order : TW_COMPARE(a->order, b->order);
}

static struct tw_error *match_events(struct joining *joining)
{
	const struct gathering *before = joining->sides[0], *after = joining->sides[1];
	for (size_t i = 0; i < before->event_count; i++) {
		joining->events[0] = (before->event + i) % before->event_count;
		const char *name = column_event(before, joining->events[0])->name;
		TW_AUTO_FREE char *plain = strndup(name, strcspn(name, ":"));
		TW_NEED(plain);
		joining->events[1] = find_event(after->profile, name);
		if (joining->events[1] == SIZE_MAX)
			joining->events[1] = find_event(after->profile, plain);
		if (joining->events[1] != SIZE_MAX)
			return NULL;
	}
	return tw_error_new(
		TW_ERR_USAGE, "the two sides have no event in common: one has %s, and the other %s",
		column_event(before, before->event)->name, column_event(after, after->event)->name);
}

static struct tw_error *join(struct joining *joining)
{
	const struct tw_profile_row *row;
	TW_TRY(match_events(joining));
	for (size_t side = 0; side < SIDES; side++)
		for (size_t i = 0; (row = tw_profile_row(joining->sides[side]->profile, i)); i++)
			TW_TRY(tw_map_set_text(&joining->images[side], image_name(row->image), 1));
	for (size_t side = 0; side < SIDES; side++)
		TW_TRY(add_side(joining, side));
	TW_SORT(&joining->changes, compare_changes);
	return NULL;
}

static struct tw_cost total_of(const struct joining *joining, size_t side)
{
	return column_event(joining->sides[side], joining->events[side])->total;
}

static int measure(const struct joining *joining)
{
	int digits = count_digits(TW_MAX(total_of(joining, 0).count, total_of(joining, 1).count));
	return TW_MAX(digits + 1, (int)strlen("before"));
}

static void add_headings(const struct joining *joining, struct output *output)
{
	static const char *const names[] = { "before", "after", "change" };
	const struct gathering *before = joining->sides[0];
	struct tw_buffer *out = &output->buffer;
	ranking_add_totals(before, "before: ", output);
	ranking_add_totals(joining->sides[1], "after:  ", output);
	tw_buffer_format(out, "The %s cost in ",
			 before->options->by_inclusive ? "inclusive" : "self");
	escape_text(out, column_event(before, joining->events[0])->name);
	tw_buffer_format(out, "; the last percentage is of the total before.\n\n%s",
			 output_style(output, STYLE_HEADING));
	for (size_t i = 0; i < TW_COUNT(names); i++) {
		add_heading(out, names[i], measure(joining));
		add_heading(out, "%", PERCENT_WIDTH + (i == SIDES));
	}
	ranking_add_subject_heading(before->options, output);
}

static void add_row(const struct joining *joining, const struct change *change,
		    struct output *output)
{
	struct tw_cost costs[SIDES];
	for (size_t side = 0; side < SIDES; side++) {
		costs[side] = change->costs[side][joining->events[side]];
		double share = fraction(costs[side].weight, total_of(joining, side).weight);
		add_count(output, costs[side].count, measure(joining), share);
		add_percent(output, share);
	}
	tw_buffer_format(&output->buffer, "  %s%+*" PRId64 "  %+*.2f%%%s",
			 output_style(output, change->weight > 0   ? STYLE_HOT
					      : change->weight < 0 ? STYLE_MILD
								   : STYLE_FAINT),
			 measure(joining), (int64_t)(costs[1].count - costs[0].count),
			 PERCENT_WIDTH,
			 100 * change->weight / (double)TW_MAX(total_of(joining, 0).weight, 1),
			 output_style(output, STYLE_PLAIN));
	ranking_add_subject(joining->sides[0]->options, change->row, false, output);
}

static void add_record(const struct joining *joining, const struct change *change,
		       struct tw_buffer *out)
{
	ranking_start_record(joining->sides[0]->options, change->row, out);
	json_costs(out, joining->sides[0], "before", "before_weights", change->costs[0], NULL);
	json_costs(out, joining->sides[1], "after", "after_weights", change->costs[1], NULL);
	tw_buffer_format(out, ",\"change\":%" PRId64 "}\n",
			 (int64_t)(change->costs[1][joining->events[1]].weight -
				   change->costs[0][joining->events[0]].weight));
}

struct tw_error *difference_add(const struct gathering *before, const struct gathering *after,
				struct output *output)
{
	TW_CLEANUP(deinit_joining) struct joining joining = { .sides = { before, after } };
	const struct options *options = before->options;
	struct tw_buffer *out = &output->buffer;
	TW_TRY(join(&joining));
	if (options->json) {
		json_header(out, "profile");
		json_events(out, before, "before");
		json_events(out, after, "after");
	} else {
		add_headings(&joining, output);
	}
	size_t count = TW_MIN(joining.changes.count, row_limit(options, SIZE_MAX));
	for (size_t i = 0; i < count && !output->is_abandoned; i++) {
		if (options->json)
			add_record(&joining, &joining.changes.items[i], out);
		else
			add_row(&joining, &joining.changes.items[i], output);
		TW_TRY(output_drain(output));
	}
	if (!options->json)
		return NULL;
	tw_buffer_format(out, "{\"type\":\"summary\",\"rows\":%zu", count);
	json_text(out, "event", column_event(before, joining.events[0])->name);
	tw_buffer_text(out, "}\n");
	return NULL;
}
