// Totalling a profile's groups, and ranking them.
#include "analysis/procedures.h"

#define MAX_NAMED_IMAGES 8

struct order {
	size_t event, event_count;
	bool by_inclusive;
};

// For each group, its self costs and then its inclusive ones.
struct totals {
	tw_costs costs;
	size_t event_count;
};

static void deinit_costs(tw_costs *costs)
{
	free(costs->items);
}

static void deinit_totals(struct totals *totals)
{
	deinit_costs(&totals->costs);
}

static size_t index_of(const struct totals *totals, uint32_t group, bool is_inclusive, size_t event)
{
	return (2 * (size_t)group + is_inclusive) * totals->event_count + event;
}

static struct tw_error *add_event(struct tw_profile *profile, size_t number, struct totals *totals)
{
	const struct tw_profile_event *event = &profile->events.items[number];
	TW_CLEANUP(deinit_costs) tw_costs inherited = { 0 };
	for (uint32_t place = 0, set; place < event->by_place.count; place++) {
		struct tw_cost cost = event->by_place.items[place];
		if (!cost.count && !cost.weight)
			continue;
		TW_TRY(tw_groups_find_set(profile, place, &set));
		const uint32_t *member = profile->groups.members.items + set;
		TW_TRY(tw_costs_add(&totals->costs, index_of(totals, *member, false, number),
				    cost));
		for (; *member; member++)
			TW_TRY(tw_costs_add(&totals->costs, index_of(totals, *member, true, number),
					    cost));
	}
	TW_TRY(tw_groups_inherit(profile, event, &inherited));
	for (uint32_t group = 1; group <= profile->groups.all.count; group++) {
		struct tw_cost cost = tw_costs_get(&inherited, group);
		tw_cost_add(&cost, tw_costs_get(&event->inherited, group));
		TW_TRY(tw_costs_add(&totals->costs, index_of(totals, group, true, number), cost));
	}
	return NULL;
}

static int compare_texts(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : TW_COMPARE(!a, !b);
}

// Ties go by name, so that the order does not depend on that of the inputs.
static int compare_names(const struct tw_profile_row *a, const struct tw_profile_row *b)
{
	static const struct tw_procedure none = { 0 };
	const struct tw_procedure *first = a->procedure ? a->procedure : &none,
				  *second = b->procedure ? b->procedure : &none;
	int orders[] = { strcmp(a->image, b->image),
			 compare_texts(a->location.file, b->location.file),
			 TW_COMPARE(a->location.line, b->location.line),
			 compare_texts(first->name, second->name),
			 TW_COMPARE(first->address, second->address) };
	for (size_t i = 0; i < TW_COUNT(orders); i++)
		if (orders[i])
			return orders[i];
	return 0;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct tw_profile_row *a = left, *b = right;
	const struct order *order = context;
	for (size_t i = 0; i < 2 * order->event_count; i++) {
		size_t event = (order->event + i / 2) % order->event_count;
		bool is_inclusive = order->by_inclusive != i % 2;
		uint64_t first = (is_inclusive ? a->inclusive : a->self)[event].weight,
			 second = (is_inclusive ? b->inclusive : b->self)[event].weight;
		if (first != second)
			return TW_COMPARE(second, first);
	}
	return compare_names(a, b);
}

static struct tw_error *add_row(struct tw_profile *profile, const struct totals *totals,
				uint32_t number)
{
	const struct tw_group *group = &profile->groups.all.items[number - 1];
	size_t count = totals->event_count;
	const struct tw_cost *costs = totals->costs.items + index_of(totals, number, false, 0);
	bool has_cost = false;
	for (size_t i = 0; i < count; i++)
		has_cost |= costs[count + i].count || costs[count + i].weight;
	if (!has_cost || (profile->binaries.subject && group->binary != profile->binaries.subject))
		return NULL;
	TW_NEED(costs = tw_arena_copy(&profile->row_arena, costs, 2 * count * sizeof *costs));
	return TW_PUSH(&profile->rows,
		       (struct tw_profile_row){ group->binary->name, group->procedure,
						group->location, costs, costs + count });
}

// Of the images whose rows have no names for want of them.
static struct tw_error *warn_of_names(struct tw_profile *profile, const struct tw_group *group,
				      bool *is_stripped)
{
	const struct tw_binary *binary = group->binary, *subject = profile->binaries.subject;
	const struct tw_image *image = binary->image;
	if (image->names && image->names->pdb_problem && (!subject || binary == subject))
		return tw_profile_warn(profile, true, "%s", image->names->pdb_problem);
	if (group->location.file || (group->procedure && group->procedure->name) ||
	    (subject && binary != subject))
		return NULL;
	bool is_kernel = !strcmp(binary->name, TW_KERNEL_NAME);
	if (is_kernel && image->name_list && image->names && !image->names->symbols.entries.count)
		return tw_profile_warn(
			profile, true,
			"%s: the kernel hides its symbols' addresses; run as root, "
			"lower kernel.kptr_restrict, or pass --image with its vmlinux",
			image->name_list);
	if (image->name_list)
		return NULL;
	if (is_kernel && !image->bytes.size)
		return tw_profile_warn(
			profile, true,
			"%s: that kernel's symbols are not at hand; pass --image with its vmlinux",
			binary->name);
	if (image->problem && *binary->name != '[')
		return tw_profile_warn(profile, true, "%s", image->problem);
	if (group->procedure && image->names && !image->names->symbols.is_complete)
		is_stripped[binary->index] = true;
	return NULL;
}

static struct tw_error *warn_of_all_names(struct tw_profile *profile)
{
	TW_AUTO_FREE bool *is_stripped =
		calloc(profile->binaries.all.count + 1, sizeof *is_stripped);
	TW_AUTO_BUFFER struct tw_buffer names = { 0 };
	size_t count = 0;
	TW_NEED(is_stripped);
	TW_EACH (group, &profile->groups.all)
		TW_TRY(warn_of_names(profile, group, is_stripped));
	TW_EACH (binary, &profile->binaries.all)
		if (is_stripped[(*binary)->index] && count++ < MAX_NAMED_IMAGES)
			tw_buffer_format(&names, "%s%s", names.size ? ", " : "",
					 tw_base_name((*binary)->name));
	tw_buffer_string(&names, count > MAX_NAMED_IMAGES ? " and others" : "");
	TW_TRY(tw_buffer_check(&names));
	return count ? tw_profile_warn(profile, false,
				       "%s %s stripped, so some procedures are shown by address; "
				       "install debug "
				       "files, or pass unstripped builds",
				       (const char *)names.data, count == 1 ? "is" : "are")
		     : NULL;
}

struct tw_error *tw_profile_rank(struct tw_profile *profile, size_t event, bool by_inclusive)
{
	struct order order = { event, profile->events.count, by_inclusive };
	TW_CLEANUP(deinit_totals) struct totals totals = { .event_count = order.event_count };
	profile->rows.count = 0;
	tw_arena_deinit(&profile->row_arena);
	if (!order.event_count)
		return NULL;
	for (size_t i = 0; i < order.event_count; i++)
		TW_TRY(add_event(profile, i, &totals));
	for (uint32_t group = 1; group <= profile->groups.all.count; group++)
		TW_TRY(add_row(profile, &totals, group));
	if (profile->rows.count)
		qsort_r(profile->rows.items, profile->rows.count, sizeof *profile->rows.items,
			compare_rows, &order);
	return profile->groups.kind == TW_BY_IMAGE ? NULL : warn_of_all_names(profile);
}

const struct tw_profile_row *tw_profile_row(const struct tw_profile *profile, size_t index)
{
	return index < profile->rows.count ? &profile->rows.items[index] : NULL;
}
