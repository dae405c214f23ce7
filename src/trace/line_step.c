#include "trace/line_step.h"

#include "trace/quiet.h"
#include "trace/visits.h"

struct stepping {
	struct tw_journey *journey;
	struct tw_tape *tape;
	// The frame that it stays in or leaves, and how many of that one's levels it may land in.
	uint32_t depth, levels;
	const struct tw_origin *origin;
	// Only instructions less deep than this are looked at.
	uint32_t below;
	// Where it has got to.
	struct tw_spot spot;
	const struct tw_origin *here;
	struct tw_quiet quiet;
};

static void deinit_stepping(struct stepping *stepping)
{
	tw_quiet_deinit(&stepping->quiet);
}

static bool enters_calls(const struct stepping *stepping)
{
	return stepping->journey->move.motion == TW_MOTION_STEP;
}

static struct tw_error *look(struct stepping *stepping)
{
	TW_TRY(tw_tape_read(stepping->tape, stepping->journey->place.position, &stepping->spot));
	return tw_tape_origin(stepping->tape, stepping->spot.view, stepping->spot.address,
			      &stepping->here);
}

static void take_frame(struct stepping *stepping, uint32_t levels)
{
	stepping->depth = stepping->spot.depth;
	stepping->origin = stepping->here;
	stepping->levels = TW_MAX(TW_MIN(levels, stepping->here->level_count), 1);
	stepping->below = enters_calls(stepping) ? TW_ANY_DEPTH : stepping->depth + 1;
}

// A tail call leads to another function, whose outermost level is then the frame.
static uint32_t count_open_levels(const struct stepping *stepping)
{
	if (enters_calls(stepping))
		return TW_ALL_LEVELS;
	uint32_t shared = tw_origins_shared(stepping->origin, stepping->here);
	return TW_MAX(TW_MIN(shared, stepping->levels), 1);
}

// Lands on the nearest level of this position that begins a visit, beyond `levels` if that is set.
static struct tw_error *try_landing(struct stepping *stepping, uint32_t levels, bool *has_landed)
{
	struct tw_place *place = &stepping->journey->place;
	bool is_forward = stepping->journey->move.direction == TW_FORWARD;
	struct tw_levels visits;
	TW_TRY(tw_visits_find(stepping->tape, place->position, &visits));
	visits.end = TW_MIN(visits.end, count_open_levels(stepping));
	if (levels && is_forward)
		visits.first = TW_MAX(visits.first, levels);
	else if (levels)
		visits.end = TW_MIN(visits.end, levels - 1);
	*has_landed = visits.first < visits.end;
	if (*has_landed)
		place->levels = is_forward ? visits.first + 1 : visits.end;
	return NULL;
}

// As in gdb, a step from code that has lines passes over all that a function without them calls.
static void follow_depth(struct stepping *stepping)
{
	uint32_t depth = stepping->spot.depth;
	if (depth < stepping->depth)
		take_frame(stepping, TW_ALL_LEVELS);
	else if (enters_calls(stepping))
		stepping->below = !stepping->here->level_count && stepping->origin->level_count &&
						  depth > stepping->depth
					  ? depth + 1
					  : TW_ANY_DEPTH;
}

static struct tw_error *start(struct stepping *stepping, bool *has_landed)
{
	struct tw_journey *journey = stepping->journey;
	TW_TRY(look(stepping));
	if (!stepping->here->level_count)
		TW_TRY(tw_quiet_require_lines(journey->cursor));
	take_frame(stepping, journey->place.levels);
	uint32_t levels = stepping->levels;
	stepping->levels -= journey->move.motion == TW_MOTION_OUT;
	if (stepping->levels)
		return try_landing(stepping, levels, has_landed);
	TW_TRY(tw_journey_advance(journey, stepping->depth, NULL));
	if (journey->stop.reason)
		return NULL;
	TW_TRY(look(stepping));
	take_frame(stepping, TW_ALL_LEVELS);
	return try_landing(stepping, 0, has_landed);
}

struct tw_error *tw_line_step(struct tw_journey *journey)
{
	TW_CLEANUP(deinit_stepping)
	struct stepping stepping = { .journey = journey, .tape = &journey->cursor->tape };
	bool has_landed = false;
	TW_TRY(start(&stepping, &has_landed));
	for (unsigned steps = 1; !has_landed && !journey->stop.reason; steps++) {
		TW_TRY(tw_journey_advance(journey, stepping.below, NULL));
		if (journey->stop.reason)
			break;
		TW_TRY(look(&stepping));
		follow_depth(&stepping);
		if (steps > TW_QUIET_PATIENCE / 2)
			TW_TRY(tw_quiet_note(&stepping.quiet, stepping.tape, &stepping.spot,
					     stepping.here));
		TW_TRY(try_landing(&stepping, 0, &has_landed));
		if (has_landed || steps < TW_QUIET_PATIENCE ||
		    !tw_quiet_may_start_at(stepping.here))
			continue;
		TW_TRY(tw_quiet_skip(&stepping.quiet, journey, count_open_levels(&stepping),
				     stepping.below));
		steps = 0;
	}
	return NULL;
}
