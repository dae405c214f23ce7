#include "analysis/profile.h"

#include "base/limits.h"

#define KNOWN_FLAGS (TW_PROFILE_INCLUSIVE | TW_PROFILE_KEEP_STACKS)
// Linux has about 2,500 tracepoints.
#define MAX_EVENTS 4096
#define MAX_WARNINGS 100
// Unless stacks are kept, their costs move to the groups once there are this many nodes.
#define MAX_PASSING_NODES 100000

struct tw_error *tw_profile_open(const struct tw_profile_options *given, struct tw_profile **out)
{
	struct tw_profile_options options;
	TW_TRY(tw_options_copy(given, &options, sizeof options));
	if ((options.flags & ~(uint32_t)KNOWN_FLAGS) || options.grouping > TW_BY_LINE)
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "this version of the library does not know those flags or that "
				    "grouping of a profile");
	TW_AUTO(tw_profile) struct tw_profile *profile = calloc(1, sizeof *profile);
	TW_NEED(profile);
	profile->flags = options.flags;
	profile->groups.kind = options.grouping;
	TW_TRY(tw_options_copy(options.reading, &profile->reading, sizeof profile->reading));
	profile->reading.size = sizeof profile->reading;
	TW_TRY(tw_binaries_init(&profile->binaries, &profile->reading));
	for (size_t i = 0; i < profile->reading.source_map_count; i++)
		TW_TRY(tw_source_texts_map(&profile->sources, profile->reading.source_maps[i]));
	*out = TW_TAKE(profile);
	return NULL;
}

void tw_profile_close(struct tw_profile *profile)
{
	if (!profile)
		return;
	TW_EACH (event, &profile->events) {
		free(event->by_place.items);
		free(event->by_node.items);
		free(event->inherited.items);
	}
	void *const arrays[] = { profile->events.items,  profile->places.items,
				 profile->labels.items,  profile->links.items,
				 profile->nodes.items,   profile->rows.items,
				 profile->warnings.items };
	struct tw_map *const maps[] = { &profile->place_numbers, &profile->link_numbers,
					&profile->node_numbers, &profile->warned };
	for (size_t i = 0; i < TW_COUNT(arrays); i++)
		free(arrays[i]);
	for (size_t i = 0; i < TW_COUNT(maps); i++)
		tw_map_deinit(maps[i]);
	tw_groups_deinit(&profile->groups);
	tw_source_texts_deinit(&profile->sources);
	tw_binaries_deinit(&profile->binaries);
	tw_texts_deinit(&profile->texts);
	tw_arena_deinit(&profile->row_arena);
	tw_arena_deinit(&profile->arena);
	free(profile);
}

struct tw_error *tw_profile_find_event(struct tw_profile *profile, const char *name,
				       const char *unit, bool is_sampled, uint32_t *out)
{
	TW_TRY(tw_texts_keep(&profile->texts, &name));
	TW_TRY(tw_texts_keep(&profile->texts, &unit));
	for (*out = 0; *out < profile->events.count; ++*out)
		if (profile->events.items[*out].info.name == name)
			break;
	TW_TRY(tw_limit_check(*out + 1, MAX_EVENTS, "events",
			      "record fewer, or read the files apart"));
	if (*out == profile->events.count)
		TW_TRY(TW_PUSH(&profile->events,
			       (struct tw_profile_event){
				       .info = { name, unit, .is_sampled = is_sampled } }));
	struct tw_profile_event *event = &profile->events.items[*out];
	if (event->info.unit != unit)
		return tw_error_new(
			TW_ERR_FORMAT,
			"its event %s is in %s, but an earlier file has it in %s, so they "
			"cannot be merged; read them apart",
			name, unit, event->info.unit);
	event->input_count += event->last_input != profile->input_count;
	event->last_input = profile->input_count;
	return NULL;
}

struct tw_error *tw_profile_find_place(struct tw_profile *profile, uint32_t basis, uint64_t value,
				       uint32_t *out)
{
	*out = tw_map_get(&profile->place_numbers, value, basis) - 1;
	if (*out != UINT32_MAX)
		return NULL;
	*out = (uint32_t)profile->places.count;
	TW_TRY(TW_PUSH(&profile->places, (struct tw_place){ value, basis, 0 }));
	return tw_map_set(&profile->place_numbers, value, basis, *out + 1);
}

struct tw_error *tw_profile_find_node(struct tw_profile *profile, uint32_t place, uint32_t *node)
{
	uint32_t parent = *node;
	if ((*node = tw_map_get(&profile->node_numbers, parent, place)))
		return NULL;
	TW_TRY(TW_PUSH(&profile->nodes, (struct tw_stack_node){ parent, place }));
	*node = (uint32_t)profile->nodes.count;
	return tw_map_set(&profile->node_numbers, parent, place, *node);
}

struct tw_error *tw_profile_link(struct tw_profile *profile, struct tw_link link)
{
	uint64_t key = (uint64_t)link.from << 32 | link.to;
	uint32_t subkey = link.event * TW_LINK_KIND_COUNT + link.kind;
	uint32_t number = tw_map_get(&profile->link_numbers, key, subkey);
	if (number) {
		tw_cost_add(&profile->links.items[number - 1].cost, link.cost);
		return NULL;
	}
	TW_TRY(TW_PUSH(&profile->links, link));
	return tw_map_set(&profile->link_numbers, key, subkey, (uint32_t)profile->links.count);
}

struct tw_error *tw_profile_label(struct tw_profile *profile, uint32_t place, struct tw_label label)
{
	if (profile->places.items[place].label || !label.count)
		return NULL;
	struct tw_location *levels =
		tw_arena_copy(&profile->arena, label.levels, label.count * sizeof *levels);
	TW_NEED(label.levels = levels);
	for (size_t i = 0; i < label.count; i++) {
		TW_TRY(tw_texts_keep(&profile->texts, &levels[i].file));
		TW_TRY(tw_texts_keep(&profile->texts, &levels[i].function));
	}
	TW_TRY(TW_PUSH(&profile->labels, label));
	profile->places.items[place].label = (uint32_t)profile->labels.count;
	return NULL;
}

static struct tw_error *forget_stacks(struct tw_profile *profile)
{
	TW_EACH (event, &profile->events) {
		TW_TRY(tw_groups_inherit(profile, event, &event->inherited));
		event->by_node.count = 0;
	}
	profile->nodes.count = 0;
	tw_map_clear(&profile->node_numbers);
	return NULL;
}

struct tw_error *tw_profile_add_stack(struct tw_profile *profile, uint32_t event,
				      const uint32_t *places, size_t count, struct tw_cost cost)
{
	TW_TRY(tw_profile_add(profile, event, *places, cost));
	if (count == 1 || !tw_profile_wants_stacks(profile))
		return NULL;
	if (profile->nodes.count > MAX_PASSING_NODES && !(profile->flags & TW_PROFILE_KEEP_STACKS))
		TW_TRY(forget_stacks(profile));
	uint32_t node = 0;
	while (count--)
		TW_TRY(tw_profile_find_node(profile, places[count], &node));
	profile->events.items[event].info.has_stacks = true;
	return tw_costs_add(&profile->events.items[event].by_node, node, cost);
}

struct tw_error *tw_profile_warn(struct tw_profile *profile, bool is_loss, const char *format, ...)
{
	profile->is_incomplete |= is_loss;
	if (profile->warnings.count >= MAX_WARNINGS)
		return profile->warnings.count > MAX_WARNINGS
			       ? NULL
			       : TW_PUSH(&profile->warnings, "further warnings are left out");
	va_list arguments;
	va_start(arguments, format);
	TW_AUTO_FREE char *text = tw_format_list(format, arguments);
	va_end(arguments);
	TW_NEED(text);
	if (tw_map_get_text(&profile->warned, text))
		return NULL;
	const char *kept = tw_arena_string(&profile->arena, text);
	TW_NEED(kept);
	TW_TRY(TW_PUSH(&profile->warnings, kept));
	return tw_map_set_text(&profile->warned, kept, 1);
}

const char *tw_profile_warning(const struct tw_profile *profile, size_t index)
{
	return index < profile->warnings.count ? profile->warnings.items[index] : NULL;
}

bool tw_profile_is_incomplete(const struct tw_profile *profile)
{
	return profile->is_incomplete;
}

const struct tw_event_info *tw_profile_event(const struct tw_profile *profile, size_t index)
{
	return index < profile->events.count ? &profile->events.items[index].info : NULL;
}

bool tw_event_is_time(const struct tw_event_info *event)
{
	return !strcmp(event->unit, TW_UNIT_CYCLES) || !strcmp(event->unit, TW_UNIT_NANOSECONDS);
}

size_t tw_profile_main_event(const struct tw_profile *profile)
{
	TW_EACH (event, &profile->events)
		if (tw_event_is_time(&event->info) && event->info.total.weight)
			return (size_t)(event - profile->events.items);
	return 0;
}

struct tw_error *tw_profile_source(struct tw_profile *profile, const struct tw_location *location,
				   struct tw_source_line *out)
{
	return tw_source_texts_read(&profile->sources, &profile->binaries.memory.images, location,
				    out);
}
