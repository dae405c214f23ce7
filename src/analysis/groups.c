#include "analysis/procedures.h"

static struct tw_error *add_member(struct tw_groups *groups, size_t set, struct tw_group group,
				   uint32_t procedure)
{
	const char *file = group.location.file;
	uint64_t key = file ? tw_hash(group.location.line, file, strlen(file)) : procedure;
	uint32_t number = tw_map_get(&groups->numbers, key, group.binary->index);
	if (!number) {
		TW_TRY(TW_PUSH(&groups->all, group));
		number = (uint32_t)groups->all.count;
		TW_TRY(tw_map_set(&groups->numbers, key, group.binary->index, number));
	}
	for (size_t i = set; i < groups->members.count; i++)
		if (groups->members.items[i] == number)
			return NULL;
	return TW_PUSH(&groups->members, number);
}

// The many places that are in one group alone share their set.
static struct tw_error *end_set(struct tw_groups *groups, uint32_t *set)
{
	if (groups->members.count == *set + 1) {
		uint32_t group = groups->members.items[*set];
		uint32_t known = tw_map_get(&groups->lone_sets, group, 0);
		if (known) {
			groups->members.count--;
			*set = known - 1;
			return NULL;
		}
		TW_TRY(tw_map_set(&groups->lone_sets, group, 0, *set + 1));
	}
	return TW_PUSH(&groups->members, 0);
}

static struct tw_error *make_set(struct tw_profile *profile, uint32_t place, uint32_t *set)
{
	struct tw_groups *groups = &profile->groups;
	struct tw_profile_procedure *procedure = NULL;
	struct tw_source_facts facts;
	struct tw_group group = {
		.binary = profile->binaries.bases.items[profile->places.items[place].basis].binary
	};
	bool is_ranked = !profile->binaries.subject || group.binary == profile->binaries.subject;
	tw_source_facts_clear(&facts);
	if (groups->kind != TW_BY_IMAGE && is_ranked)
		TW_TRY(tw_procedure_of_place(profile, place, &procedure));
	if (groups->kind == TW_BY_LINE && is_ranked)
		TW_TRY(tw_place_source(profile, place, &facts));
	group.procedure = procedure ? &procedure->info : NULL;
	*set = (uint32_t)groups->members.count;
	if (!facts.level_count)
		TW_TRY(add_member(groups, *set, group, procedure ? procedure->number : 0));
	// A line may be in many procedures, so it has only the name of its own function.
	while (facts.level_count) {
		struct tw_location location = facts.levels[--facts.level_count].location;
		if (!location.function && procedure)
			location.function = procedure->info.name;
		TW_TRY(add_member(groups, *set,
				  (struct tw_group){ group.binary, .location = location }, 0));
	}
	return end_set(groups, set);
}

struct tw_error *tw_groups_find_set(struct tw_profile *profile, uint32_t place, uint32_t *set)
{
	struct tw_groups *groups = &profile->groups;
	TW_NEED(TW_EXTEND(&groups->sets, (size_t)place + 1));
	*set = groups->sets.items[place] - 1;
	if (*set != UINT32_MAX)
		return NULL;
	TW_TRY(make_set(profile, place, set));
	groups->sets.items[place] = *set + 1;
	return NULL;
}

struct tw_error *tw_groups_inherit(struct tw_profile *profile, const struct tw_profile_event *event,
				   tw_costs *inherited)
{
	struct tw_groups *groups = &profile->groups;
	for (uint32_t leaf = 1; leaf < event->by_node.count; leaf++) {
		struct tw_cost cost = event->by_node.items[leaf];
		if (!cost.count && !cost.weight)
			continue;
		groups->stamp++;
		for (uint32_t node = leaf, set = 0; node;
		     node = profile->nodes.items[node - 1].parent) {
			TW_TRY(tw_groups_find_set(profile, profile->nodes.items[node - 1].place,
						  &set));
			for (const uint32_t *member = groups->members.items + set; *member;
			     member++) {
				struct tw_group *group = &groups->all.items[*member - 1];
				if (node != leaf && group->stamp != groups->stamp)
					TW_TRY(tw_costs_add(inherited, *member, cost));
				group->stamp = groups->stamp;
			}
		}
	}
	return NULL;
}

void tw_groups_deinit(struct tw_groups *groups)
{
	free(groups->all.items);
	free(groups->members.items);
	free(groups->sets.items);
	tw_map_deinit(&groups->numbers);
	tw_map_deinit(&groups->lone_sets);
}
