#include "trace/motion.h"

#include "trace/iteration.h"
#include "trace/line_step.h"
#include "trace/quiet.h"

#define KNOWN_FLAGS (TW_MOVE_BY_LINE | TW_MOVE_FROM_HERE | TW_MOVE_NO_BREAKPOINTS)
#define ADVANCES_PER_LOOK 256
#define EAGER_TRIES 16

// A visit to a line that calls an inlined function is shown on that line, and not inside the call.
static struct tw_error *show_line_of(struct tw_journey *journey, const struct tw_sites *sites)
{
	struct tw_spot spot;
	const struct tw_origin *origin;
	if (!sites->line)
		return NULL;
	TW_TRY(tw_tape_read(&journey->cursor->tape, journey->place.position, &spot));
	TW_TRY(tw_tape_origin(&journey->cursor->tape, spot.view, spot.address, &origin));
	for (uint32_t i = 0; i < origin->level_count; i++)
		if (tw_sites_have_line(sites, origin->levels[i].location.file,
				       origin->levels[i].location.line))
			journey->place.levels = i + 1;
	return NULL;
}

static struct tw_error *meet_breakpoints(struct tw_journey *journey)
{
	struct tw_cursor *cursor = journey->cursor;
	const struct tw_breakpoint *met;
	TW_TRY(tw_breakpoints_meet(&cursor->breakpoints, &cursor->tape, journey->place.position,
				   &met));
	if (!met)
		return NULL;
	journey->stop.reason = TW_STOP_BREAKPOINT;
	journey->stop.breakpoint = met->number;
	return show_line_of(journey, met->sites);
}

static struct tw_error *meet_watchpoints(struct tw_journey *journey)
{
	uint64_t *position = &journey->place.position;
	if (journey->move.direction == TW_FORWARD ? *position <= journey->watched
						  : *position >= journey->watched)
		return NULL;
	TW_TRY(tw_watches_meet(journey->cursor, journey->watched, position,
			       &journey->stop.breakpoint));
	journey->watched = *position;
	if (journey->stop.breakpoint)
		journey->stop.reason = TW_STOP_BREAKPOINT;
	return NULL;
}

// It seldom helps where it has not at once, so it is tried ever more rarely.
static struct tw_error *pass_if_stuck(struct tw_journey *journey, uint64_t misses)
{
	uint64_t tries = misses / TW_QUIET_PATIENCE;
	bool is_due =
		!(misses % TW_QUIET_PATIENCE) && (tries < EAGER_TRIES || !(tries % EAGER_TRIES));
	return is_due ? tw_quiet_pass(journey) : NULL;
}

struct tw_error *tw_journey_advance(struct tw_journey *journey, uint32_t below,
				    const struct tw_net *net)
{
	struct tw_cursor *cursor = journey->cursor;
	struct tw_scan scan = {
		journey->move.direction, below, { net, journey->breakpoints }, &cursor->lookout
	};
	for (uint64_t misses = 1;; misses++) {
		struct tw_spot spot;
		if (!(++journey->advances % ADVANCES_PER_LOOK) &&
		    tw_lookout_stops(&cursor->lookout, &cursor->tape, journey->place.position)) {
			journey->stop.reason = TW_STOP_REQUESTED;
			return NULL;
		}
		journey->place.levels = TW_ALL_LEVELS;
		TW_TRY(tw_scan(&cursor->tape, &scan, &journey->place.position,
			       &journey->stop.reason));
		if (journey->watched)
			TW_TRY(meet_watchpoints(journey));
		if (journey->stop.reason || !journey->breakpoints)
			return NULL;
		TW_TRY(meet_breakpoints(journey));
		TW_TRY(tw_tape_read(&cursor->tape, journey->place.position, &spot));
		if (journey->stop.reason || spot.depth < below ||
		    (net && tw_code_pieces_overlap(&net->ranges, spot.address, spot.address + 1)))
			return NULL;
		TW_TRY(pass_if_stuck(journey, misses));
		if (journey->stop.reason)
			return NULL;
	}
}

static void step(struct tw_journey *journey)
{
	enum tw_direction direction = journey->move.direction;
	uint64_t room = tw_room_from(&journey->cursor->tape, journey->place.position, direction);
	journey->stop.count = TW_MIN(journey->move.count, room);
	journey->stop.reason = room < journey->move.count ? TW_STOP_END : TW_STOP_DONE;
	journey->place = (struct tw_place){
		tw_step_from(journey->place.position, direction, journey->stop.count), TW_ALL_LEVELS
	};
}

static struct tw_error *step_by_depth(struct tw_journey *journey)
{
	struct tw_spot spot;
	TW_TRY(tw_tape_read(&journey->cursor->tape, journey->place.position, &spot));
	return tw_journey_advance(journey, spot.depth + (journey->move.motion == TW_MOTION_OVER),
				  NULL);
}

static bool starts_here(const struct tw_journey *journey)
{
	return (journey->move.flags & TW_MOVE_FROM_HERE) && !journey->stop.count;
}

static struct tw_error *run(struct tw_journey *journey)
{
	if (starts_here(journey) && journey->breakpoints)
		TW_TRY(meet_breakpoints(journey));
	return journey->stop.reason ? NULL : tw_journey_advance(journey, 0, NULL);
}

static struct tw_error *find_visit(struct tw_journey *journey)
{
	const struct tw_sites *sites = journey->move.sites;
	for (uint64_t misses = 1;; misses++) {
		bool is_visited;
		if (misses > 1 || !starts_here(journey))
			TW_TRY(tw_journey_advance(journey, 0, &sites->net));
		if (journey->stop.reason)
			return NULL;
		TW_TRY(tw_sites_are_visited(sites, &journey->cursor->tape, journey->place.position,
					    &is_visited));
		if (is_visited)
			return show_line_of(journey, sites);
		TW_TRY(pass_if_stuck(journey, misses));
		if (journey->stop.reason)
			return NULL;
	}
}

static struct tw_error *move_once(struct tw_journey *journey)
{
	if (journey->move.motion == TW_MOTION_RUN)
		return run(journey);
	if (journey->move.motion == TW_MOTION_ITERATION)
		return tw_iteration_step(journey);
	if (journey->move.motion > TW_MOTION_RUN)
		return find_visit(journey);
	return journey->move.flags & TW_MOVE_BY_LINE ? tw_line_step(journey)
						     : step_by_depth(journey);
}

static struct tw_error *open_instance(const struct tw_journey *journey, struct tw_sites **out)
{
	struct tw_cursor *cursor = journey->cursor;
	struct tw_spot spot;
	const struct tw_origin *origin;
	TW_TRY(tw_tape_read(&cursor->tape, journey->place.position, &spot));
	if (!(journey->move.flags & TW_MOVE_BY_LINE))
		return tw_sites_open_instruction(cursor->trace, &spot, out);
	TW_TRY(tw_tape_origin(&cursor->tape, spot.view, spot.address, &origin));
	if (!origin->level_count)
		return tw_error_new(
			TW_ERR_NOT_FOUND,
			"this instruction has no line information; move by instruction");
	const struct tw_location *line =
		&origin->levels[TW_MIN(journey->place.levels, origin->level_count) - 1].location;
	return tw_sites_open_line(cursor->trace, line->file, line->line, out);
}

static struct tw_error *travel(struct tw_journey *journey)
{
	struct tw_move *move = &journey->move;
	if (move->motion == TW_MOTION_STEP && !(move->flags & TW_MOVE_BY_LINE)) {
		step(journey);
		return NULL;
	}
	while (!journey->stop.reason && journey->stop.count < move->count) {
		TW_TRY(move_once(journey));
		bool has_run =
			move->motion == TW_MOTION_RUN && journey->stop.reason == TW_STOP_BREAKPOINT;
		journey->stop.count += has_run || !journey->stop.reason;
		if (has_run && journey->stop.count < move->count)
			journey->stop = (struct tw_stop){ .count = journey->stop.count };
	}
	return NULL;
}

struct tw_error *tw_journey_make(struct tw_cursor *cursor, const struct tw_move *move,
				 struct tw_place *place, struct tw_stop *stop)
{
	struct tw_journey journey = { .cursor = cursor, .move = *move, .place = *place };
	TW_AUTO(tw_sites) struct tw_sites *instance = NULL;
	journey.move.count += !move->count;
	if (move->motion == TW_MOTION_INSTANCE) {
		TW_TRY(open_instance(&journey, &instance));
		journey.move.sites = instance;
		journey.move.flags &= ~(uint64_t)TW_MOVE_FROM_HERE;
	}
	if (move->motion >= TW_MOTION_OVER && move->motion <= TW_MOTION_RUN &&
	    !(move->flags & TW_MOVE_NO_BREAKPOINTS)) {
		TW_TRY(tw_breakpoints_net(&cursor->breakpoints, cursor->trace,
					  &journey.breakpoints));
		journey.watched = cursor->watches.list.count ? place->position : 0;
	}
	TW_TRY(travel(&journey));
	*place = journey.place;
	*stop = journey.stop;
	return NULL;
}

struct tw_error *tw_cursor_move(struct tw_cursor *cursor, const struct tw_move *given,
				struct tw_stop *out)
{
	struct tw_move move;
	TW_TRY(tw_options_copy(given, &move, sizeof move));
	if ((unsigned)move.motion > TW_MOTION_ITERATION || (unsigned)move.direction > TW_BACKWARD ||
	    (move.flags & ~(uint64_t)KNOWN_FLAGS))
		return tw_error_new(
			TW_ERR_USAGE,
			"this version of the library does not know that motion, direction or flag");
	if (move.motion == TW_MOTION_FIND && !move.sites)
		return tw_error_new(TW_ERR_USAGE,
				    "TW_MOTION_FIND needs sites, from tw_sites_open()");
	struct tw_place place = { cursor->point.position, cursor->levels };
	TW_TRY(tw_cursor_begin(cursor, cursor->point.thread));
	struct tw_error *error = tw_journey_make(cursor, &move, &place, out);
	return tw_cursor_end(cursor, error, place);
}
