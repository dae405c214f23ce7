#include "analysis/diff/scout.h"
#include "analysis/executed.h"

#define MAX_TRIES 256
#define MAX_FRAMES 64

// A key that several instructions have, or one that ran again, gets the address TW_UNKNOWN.
static struct tw_error *note_branch(struct tw_scout *scout, const struct tw_executed *at)
{
	struct tw_identity identity;
	TW_TRY(tw_lens_identify(scout->lens, at->mapping, at->address, &identity));
	uint64_t key = identity.key;
	uint32_t number = tw_map_get(&scout->anchor_numbers, key, 0);
	if (number) {
		scout->anchors.items[number - 1] = TW_UNKNOWN;
		return NULL;
	}
	TW_TRY(TW_PUSH(&scout->anchors, key && at->count == 1 ? at->address : TW_UNKNOWN));
	return tw_map_set(&scout->anchor_numbers, key, 0, (uint32_t)scout->anchors.count);
}

static struct tw_error *list_anchors(struct tw_scout *scout)
{
	TW_CLEANUP(tw_executions_deinit) struct tw_executions executions = { 0 };
	struct tw_job whole = { scout->lens->job.trace, .options = scout->lens->job.options };
	if (scout->anchors.count)
		return NULL;
	TW_TRY(tw_executions_init(&executions, &whole));
	TW_EACH (at, &executions.list)
		if (at->kind >= TW_INSN_CALL)
			TW_TRY(note_branch(scout, at));
	return NULL;
}

static uint64_t find_anchor(const struct tw_scout *scout, uint64_t key)
{
	uint32_t number = tw_map_get(&scout->anchor_numbers, key, 0);
	return number ? scout->anchors.items[number - 1] : TW_UNKNOWN;
}

static struct tw_error *cast_net(struct tw_scout *scout, const struct tw_scout *other)
{
	const struct tw_map *map = &scout->anchor_numbers;
	if (scout->net.ranges.count)
		return NULL;
	for (size_t i = 0; i < map->capacity; i++) {
		uint64_t key = map->slots[i].key, address = find_anchor(scout, key);
		if (map->slots[i].value && address != TW_UNKNOWN &&
		    find_anchor(other, key) != TW_UNKNOWN)
			TW_TRY(tw_net_add(&scout->net, address, address + 1));
	}
	return tw_net_cast(&scout->net, &scout->lens->job.trace->index.filter);
}

static struct tw_error *is_hidden(struct tw_scout *scout, const struct tw_sighting *seen, bool *out)
{
	uint32_t stack = seen->spot.pass->stack;
	*out = seen->veil;
	for (size_t i = 0; i < MAX_FRAMES && stack && !*out; i++) {
		const struct tw_call *call =
			tw_expansion_call(seen->spot.expansion, scout->tape.history, stack);
		const struct tw_mapping *mapping =
			tw_trace_mapping(scout->lens->job.trace, call->view, tw_call_site(call));
		tw_veil veil = 0;
		if (mapping && call->kind < TW_CALL_UNSEEN)
			TW_TRY(tw_lens_veil(scout->lens, mapping, tw_call_site(call), &veil));
		*out = veil & TW_VEIL_CALLEES;
		stack = call->parent;
	}
	return NULL;
}

// Moves on to the next instruction in the net, or makes `position` 0.
static struct tw_error *find_next(struct tw_scout *scout, const struct tw_net *net,
				  uint64_t *position)
{
	enum tw_stop_reason reason;
	*position = TW_MAX(*position, 1);
	TW_TRY(tw_scan(&scout->tape, &(struct tw_scan){ .nets = { net } }, position, &reason));
	*position = reason || *position > scout->last ? 0 : *position;
	return NULL;
}

static struct tw_error *find_key(struct tw_scout *scout, uint64_t key, uint64_t *position)
{
	TW_CLEANUP(tw_net_deinit) struct tw_net net = { 0 };
	uint64_t address = find_anchor(scout, key);
	if (address != TW_UNKNOWN)
		TW_TRY(tw_net_add(&net, address, address + 1));
	TW_TRY(tw_net_cast(&net, &scout->lens->job.trace->index.filter));
	return find_next(scout, &net, position);
}

struct tw_error *tw_scouts_anchor(struct tw_scout scouts[2], struct tw_difference *difference)
{
	uint64_t position = difference->sides[0].position;
	TW_TRY(list_anchors(&scouts[0]));
	TW_TRY(list_anchors(&scouts[1]));
	TW_TRY(cast_net(&scouts[0], &scouts[1]));
	for (size_t tries = 0; tries < MAX_TRIES;) {
		struct tw_sighting seen;
		uint64_t other = difference->sides[1].position;
		bool is_left_out;
		TW_TRY(find_next(&scouts[0], &scouts[0].net, &position));
		if (!position)
			break;
		TW_TRY(tw_scout_look(&scouts[0], position, &seen));
		TW_TRY(is_hidden(&scouts[0], &seen, &is_left_out));
		if (is_left_out)
			continue;
		TW_TRY(find_key(&scouts[1], seen.identity.key, &other));
		tries++;
		if (other) {
			difference->sides[0].rejoin = position;
			difference->sides[1].rejoin = other;
			break;
		}
	}
	return NULL;
}
