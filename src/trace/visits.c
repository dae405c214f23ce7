#include "trace/visits.h"

#include "trace/scan.h"

#define MAX_LOOKBACK 256

static const struct tw_origin nowhere = { 0 };

uint32_t tw_origins_shared(const struct tw_origin *a, const struct tw_origin *b)
{
	uint32_t count = 0;
	while (count < a->level_count && count < b->level_count &&
	       a->levels[count].copy == b->levels[count].copy)
		count++;
	return count;
}

// An instruction of some frame.
struct foothold {
	uint64_t position;
	uint32_t depth;
	const struct tw_origin *origin;
};

static struct tw_error *stand_at(struct tw_tape *tape, uint64_t position, struct foothold *out)
{
	struct tw_spot spot;
	TW_TRY(tw_tape_read(tape, position, &spot));
	*out = (struct foothold){ position, spot.depth, NULL };
	return tw_tape_origin(tape, spot.view, spot.address, &out->origin);
}

// Goes to the frame's instruction before. At its first, the origin becomes `nowhere`.
static struct tw_error *step_back(struct tw_tape *tape, struct foothold *at)
{
	uint32_t depth = at->depth;
	enum tw_stop_reason reason;
	TW_TRY(tw_scan(tape, &(struct tw_scan){ .direction = TW_BACKWARD, .below = depth + 1 },
		       &at->position, &reason));
	TW_TRY(stand_at(tape, at->position, at));
	if (reason != TW_STOP_DONE || at->depth < depth)
		at->origin = &nowhere;
	return NULL;
}

// Code that is no statement was moved there from another line, and does not take its frame to that
// line. So this goes back over such code, for as long as it is at the last of `shared` levels.
static struct tw_error *settle_on_line(struct tw_tape *tape, uint32_t shared, struct foothold *at)
{
	struct foothold earlier = *at;
	for (size_t i = 0;
	     i < MAX_LOOKBACK && !at->origin->is_statement && at->origin->level_count == shared;
	     i++) {
		TW_TRY(step_back(tape, &earlier));
		if (tw_origins_shared(at->origin, earlier.origin) < shared)
			break;
		*at = earlier;
	}
	return NULL;
}

struct tw_error *tw_visits_find(struct tw_tape *tape, uint64_t position, struct tw_levels *out)
{
	struct foothold at;
	TW_TRY(stand_at(tape, position, &at));
	const struct tw_origin *here = at.origin;
	*out = (struct tw_levels){ 0, here->is_in_prologue ? 0 : here->level_count };
	if (!out->end)
		return NULL;
	TW_TRY(step_back(tape, &at));
	uint32_t shared = out->first =
		at.origin->is_in_prologue ? 0 : tw_origins_shared(here, at.origin);
	if (!shared || (shared == here->level_count && !here->starts_statement))
		return NULL;
	TW_TRY(settle_on_line(tape, shared, &at));
	out->first -= !tw_is_same_line(&here->levels[shared - 1].location,
				       &at.origin->levels[shared - 1].location);
	return NULL;
}

struct tw_error *tw_visits_begin(struct tw_tape *tape, uint64_t position,
				 const struct tw_location *line, bool *out)
{
	struct foothold at;
	TW_TRY(stand_at(tape, position, &at));
	const struct tw_origin *here = at.origin;
	TW_TRY(step_back(tape, &at));
	uint32_t shared = tw_origins_shared(here, at.origin);
	if (shared)
		TW_TRY(settle_on_line(tape, shared, &at));
	*out = true;
	for (uint32_t level = 0; level < shared; level++)
		*out &= !tw_is_same_line(line, &at.origin->levels[level].location);
	return NULL;
}
