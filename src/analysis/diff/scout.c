#include "analysis/diff/scout.h"

#define STEPS_PER_REPORT (1 << 16)
#define LARGE_MAP 4096

void tw_scout_deinit(struct tw_scout *scout)
{
	if (scout->tape.expander.trace)
		tw_tape_deinit(&scout->tape);
	free(scout->veils.items);
	free(scout->positions.items);
	free(scout->anchors.items);
	tw_map_deinit(&scout->seen);
	tw_map_deinit(&scout->anchor_numbers);
	tw_net_deinit(&scout->net);
}

struct tw_error *tw_scout_look(struct tw_scout *scout, uint64_t position, struct tw_sighting *out)
{
	const struct tw_graph *graph = scout->lens->job.trace->graph;
	TW_TRY(tw_tape_read(&scout->tape, position, &out->spot));
	TW_TRY(tw_block_veil(scout->lens, &scout->veils, out->spot.pass->block, &out->veil));
	const struct tw_mapping *mapping =
		tw_graph_mapping(graph, tw_graph_block(graph, out->spot.pass->block));
	return tw_lens_identify(scout->lens, mapping, out->spot.address, &out->identity);
}

// One run's way on from where they parted, over all calls.
struct trail {
	struct tw_scout *scout;
	uint64_t position, gaps;
	// Of the instruction where they parted, and the greatest that is not passed over.
	uint32_t first_depth;
	int64_t depth;
	// Of the instruction at `position`. The level counts the frames that have been left.
	uint64_t key;
	uint32_t level;
	// The lowest place that it has come to at this level.
	uint64_t lowest;
	bool is_over, has_met_gap;
};

static struct tw_error *step(struct trail *trail)
{
	struct tw_scout *scout = trail->scout;
	struct tw_sighting seen = { 0 };
	while (!seen.identity.key || seen.veil) {
		if ((trail->is_over = trail->position >= scout->last))
			return NULL;
		TW_TRY(tw_scout_look(scout, ++trail->position, &seen));
		if (seen.spot.depth > trail->depth) {
			enum tw_stop_reason reason;
			TW_TRY(tw_scan(&scout->tape,
				       &(struct tw_scan){ .below = (uint32_t)(trail->depth + 1) },
				       &trail->position, &reason));
			TW_TRY(tw_scout_look(scout, trail->position, &seen));
			trail->is_over = reason || trail->position > scout->last;
		}
		trail->has_met_gap = seen.spot.circumstance->gaps != trail->gaps;
		if ((trail->is_over |= trail->has_met_gap))
			return NULL;
		trail->depth = (int64_t)seen.spot.depth - !!(seen.veil & TW_VEIL_CALLEES);
	}
	uint32_t level = trail->first_depth - seen.spot.depth;
	trail->lowest = level == trail->level ? TW_MIN(trail->lowest, seen.identity.order)
					      : seen.identity.order;
	trail->level = level;
	trail->key = seen.identity.key;
	return NULL;
}

static struct tw_error *begin(struct trail *trail, struct tw_scout *scout, uint64_t position)
{
	struct tw_sighting seen;
	TW_TRY(tw_scout_look(scout, position, &seen));
	*trail = (struct trail){ scout,           position,        seen.spot.circumstance->gaps,
				 seen.spot.depth, seen.spot.depth, .lowest = UINT64_MAX };
	if (scout->seen.capacity > LARGE_MAP) {
		tw_map_deinit(&scout->seen);
		scout->seen = (struct tw_map){ 0 };
	}
	tw_map_clear(&scout->seen);
	scout->positions.count = 0;
	return step(trail);
}

// Within a loop, each run comes to the other's code sooner or later. They are taken to meet where
// neither has had to go further back than it must: at the end of an if, and not in a later round;
// and after a loop, and not in the next round of the one around it.
static bool goes_first(const struct trail *a, const struct trail *b)
{
	if (a->is_over || b->is_over)
		return b->is_over;
	if (a->level != b->level)
		return a->level < b->level;
	return a->lowest != b->lowest ? a->lowest > b->lowest
				      : a->scout->positions.count <= b->scout->positions.count;
}

struct tw_error *tw_scouts_rejoin(struct tw_scout scouts[2], struct tw_difference *difference,
				  bool *has_met_gap)
{
	struct trail trails[2];
	for (int side = 0; side < 2; side++)
		TW_TRY(begin(&trails[side], &scouts[side], difference->sides[side].position));
	for (uint64_t steps = 1; !trails[0].is_over || !trails[1].is_over; steps++) {
		int side = !goes_first(&trails[0], &trails[1]);
		struct trail *trail = &trails[side], *other = &trails[!side];
		struct tw_scout *scout = trail->scout;
		uint32_t number = tw_map_get(&other->scout->seen, trail->key, trail->level);
		bool is_next =
			!other->is_over && other->key == trail->key && other->level == trail->level;
		if (number || is_next) {
			difference->sides[side].rejoin = trail->position;
			difference->sides[!side].rejoin =
				number ? other->scout->positions.items[number - 1]
				       : other->position;
			return NULL;
		}
		if (other->is_over && (other->has_met_gap || trail->level > other->level ||
				       !other->scout->positions.count))
			break;
		if (!tw_map_get(&scout->seen, trail->key, trail->level)) {
			TW_TRY(TW_PUSH(&scout->positions, trail->position));
			TW_TRY(tw_map_set(&scout->seen, trail->key, trail->level,
					  (uint32_t)scout->positions.count));
		}
		TW_TRY(step(trail));
		if (!(steps % STEPS_PER_REPORT))
			TW_TRY(tw_job_report(&scouts->lens->job, trails->position));
	}
	*has_met_gap = trails[0].has_met_gap || trails[1].has_met_gap;
	return NULL;
}
