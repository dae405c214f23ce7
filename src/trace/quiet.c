#include "trace/quiet.h"

#include "trace/visits.h"

// Going backwards, the visit begins after what is found, and code from outside the function may
// lie between the two.
#define MARGIN 1024
#define SAMPLE_INSTRUCTIONS 2048

struct tw_seen_instruction {
	uint64_t address;
	const struct tw_origin *origin;
	const struct tw_block *block;
	bool ends_block;
};

struct tw_error *tw_quiet_note(struct tw_quiet *quiet, const struct tw_tape *tape,
			       const struct tw_spot *spot, const struct tw_origin *origin)
{
	if (tw_map_get(&quiet->seen_numbers, spot->address, 0))
		return NULL;
	const struct tw_block *block =
		tw_graph_block(tape->expander.trace->graph, spot->pass->block);
	bool is_last = spot->position - spot->expansion->stretch->position ==
		       spot->pass->offset + block->count;
	TW_TRY(TW_PUSH(&quiet->seen,
		       (struct tw_seen_instruction){ spot->address, origin, block, is_last }));
	return tw_map_set(&quiet->seen_numbers, spot->address, 0, 1);
}

void tw_quiet_deinit(struct tw_quiet *quiet)
{
	free(quiet->seen.items);
	tw_map_deinit(&quiet->seen_numbers);
}

static struct tw_error *add_range(void *net, uint64_t start, uint64_t end)
{
	return tw_net_add(net, start, end);
}

struct tw_error *tw_quiet_require_lines(struct tw_cursor *cursor)
{
	struct tw_net *net = &cursor->code_with_lines;
	if (net->ranges.count)
		return NULL;
	pthread_mutex_lock(&cursor->trace->names_lock);
	struct tw_error *error =
		tw_search_code_with_lines(&cursor->trace->recording.memory, add_range, net);
	pthread_mutex_unlock(&cursor->trace->names_lock);
	if (error) {
		tw_net_deinit(net);
		return error;
	}
	tw_net_sort(net);
	return net->ranges.count
		       ? NULL
		       : tw_error_new(
				 TW_ERR_NOT_FOUND,
				 "the code that ran has no line information; move by instruction, "
				 "or build it with -g or install its debug files");
}

// The line that the loop is on, and the code that is watched for its end.
struct loop {
	const struct tw_origin *origin;
	uint32_t levels;
	bool enters_calls;
	struct tw_code_piece function;
};

static bool may_leave(const struct loop *loop, const struct tw_block *block)
{
	if (loop->function.start == TW_UNKNOWN)
		return false;
	return block->kind == TW_INSN_INDIRECT_JUMP ||
	       ((block->kind == TW_INSN_JUMP || block->kind == TW_INSN_CONDITIONAL) &&
		(block->target < loop->function.start || block->target >= loop->function.end));
}

// Whether it begins no visit for as long as only such instructions run.
static bool is_quiet(const struct loop *loop, const struct tw_seen_instruction *seen)
{
	const struct tw_origin *origin = seen->origin;
	if (!origin->level_count)
		return true;
	if (!loop->levels || origin->is_in_prologue ||
	    (seen->ends_block && may_leave(loop, seen->block)) ||
	    tw_origins_shared(loop->origin, origin) < loop->levels)
		return false;
	bool is_on_line = tw_is_same_line(&loop->origin->levels[loop->levels - 1].location,
					  &origin->levels[loop->levels - 1].location);
	return origin->level_count > loop->levels ? is_on_line && !loop->enters_calls
						  : is_on_line || !origin->is_statement;
}

// What is watched while a loop is passed over.
struct watch {
	struct loop loop;
	// The quiet instructions.
	struct tw_net holes;
	// Code that ends the loop, and code where a visit that is sought may begin.
	struct tw_net exits, targets;
};

static void deinit_watch(struct watch *watch)
{
	tw_net_deinit(&watch->holes);
	tw_net_deinit(&watch->exits);
	tw_net_deinit(&watch->targets);
}

static struct tw_error *add_but_holes(struct tw_net *net, const tw_code_pieces *ranges,
				      const tw_code_pieces *holes)
{
	TW_EACH (range, ranges) {
		uint64_t start = range->start;
		TW_EACH (hole, holes) {
			TW_TRY(tw_net_add(net, start, TW_MIN(hole->start, range->end)));
			start = TW_MAX(start, hole->end);
		}
		TW_TRY(tw_net_add(net, start, range->end));
	}
	return NULL;
}

// No visit to the loop's own line begins at a quiet instruction.
static struct tw_error *add_target(struct watch *watch, const struct tw_sites *sites)
{
	bool is_own_line = false;
	for (uint32_t i = 0; i < watch->loop.levels; i++) {
		const struct tw_location *line = &watch->loop.origin->levels[i].location;
		is_own_line |= tw_sites_have_line(sites, line->file, line->line);
	}
	return add_but_holes(&watch->targets, &sites->net.ranges,
			     is_own_line ? &watch->holes.ranges : &(tw_code_pieces){ 0 });
}

static struct tw_error *cast_targets(struct watch *watch, const struct tw_journey *journey)
{
	if (journey->move.motion > TW_MOTION_RUN)
		TW_TRY(add_target(watch, journey->move.sites));
	TW_EACH (breakpoint, &journey->cursor->breakpoints.list)
		if (journey->breakpoints && breakpoint->enabled)
			TW_TRY(add_target(watch, breakpoint->sites));
	return tw_net_cast(&watch->targets, &journey->cursor->trace->index.filter);
}

// Unless calls are entered, only the function itself need be watched.
static struct tw_error *cast_exits(struct watch *watch, struct tw_cursor *cursor)
{
	const tw_code_pieces function = { &watch->loop.function, 1, 1 };
	bool is_bounded = watch->loop.function.start != TW_UNKNOWN;
	if (!is_bounded)
		TW_TRY(tw_quiet_require_lines(cursor));
	TW_TRY(add_but_holes(&watch->exits,
			     is_bounded ? &function : &cursor->code_with_lines.ranges,
			     &watch->holes.ranges));
	return tw_net_cast(&watch->exits, &cursor->trace->index.filter);
}

static struct tw_error *set_watch(struct watch *watch, const struct tw_quiet *quiet,
				  const struct tw_journey *journey, const struct tw_spot *spot,
				  uint32_t levels)
{
	struct tw_cursor *cursor = journey->cursor;
	struct tw_function_facts function = { .start = TW_UNKNOWN };
	struct loop *loop = &watch->loop;
	TW_TRY(tw_tape_origin(&cursor->tape, spot->view, spot->address, &loop->origin));
	loop->enters_calls = journey->move.motion == TW_MOTION_STEP;
	loop->levels = TW_MIN(levels, loop->origin->level_count);
	if (loop->levels && !loop->enters_calls)
		TW_TRY(tw_trace_function_facts(cursor->trace, spot->view, spot->address,
					       &function));
	loop->function = (struct tw_code_piece){ function.start, function.end };
	TW_EACH (seen, &quiet->seen)
		if (is_quiet(loop, seen))
			TW_TRY(tw_net_add(&watch->holes, seen->address,
					  tw_graph_step_over(cursor->trace->graph, seen->block,
							     seen->address)));
	tw_net_sort(&watch->holes);
	TW_TRY(cast_exits(watch, cursor));
	return cast_targets(watch, journey);
}

struct tw_error *tw_quiet_skip(const struct tw_quiet *quiet, struct tw_journey *journey,
			       uint32_t levels, uint32_t below)
{
	struct tw_tape *tape = &journey->cursor->tape;
	TW_CLEANUP(deinit_watch) struct watch watch = { 0 };
	uint64_t from = journey->place.position, *position = &journey->place.position;
	struct tw_spot spot;
	TW_TRY(tw_tape_read(tape, from, &spot));
	TW_TRY(set_watch(&watch, quiet, journey, &spot, levels));
	struct tw_scan scan = { journey->move.direction,
				spot.depth,
				{ &watch.exits, &watch.targets },
				&journey->cursor->lookout };
	for (uint64_t finds = 1;; finds++) {
		TW_TRY(tw_scan(tape, &scan, position, &journey->stop.reason));
		TW_TRY(tw_tape_read(tape, *position, &spot));
		if (!(finds % MARGIN) && tw_lookout_stops(scan.lookout, tape, *position))
			journey->stop.reason = TW_STOP_REQUESTED;
		if (journey->stop.reason == TW_STOP_REQUESTED)
			return NULL;
		if (journey->stop.reason || spot.depth < below ||
		    tw_code_pieces_overlap(&watch.targets.ranges, spot.address, spot.address + 1))
			break;
	}
	journey->stop.reason = TW_STOP_DONE;
	*position = scan.direction == TW_FORWARD ? TW_MAX(*position - 1, from)
						 : TW_MIN(*position + MARGIN, from);
	return NULL;
}

struct tw_error *tw_quiet_pass(struct tw_journey *journey)
{
	struct tw_tape *tape = &journey->cursor->tape;
	TW_CLEANUP(tw_quiet_deinit) struct tw_quiet quiet = { 0 };
	struct tw_scan behind = { .direction = journey->move.direction == TW_FORWARD ? TW_BACKWARD
										     : TW_FORWARD };
	uint64_t position = journey->place.position;
	enum tw_stop_reason reason = TW_STOP_DONE;
	for (size_t i = 0; i < SAMPLE_INSTRUCTIONS && !reason; i++) {
		struct tw_spot spot;
		const struct tw_origin *origin;
		TW_TRY(tw_tape_read(tape, position, &spot));
		TW_TRY(tw_tape_origin(tape, spot.view, spot.address, &origin));
		if (!i && !(origin->level_count && tw_quiet_may_start_at(origin)))
			return NULL;
		TW_TRY(tw_quiet_note(&quiet, tape, &spot, origin));
		behind.below = i ? behind.below : spot.depth + 1;
		TW_TRY(tw_scan(tape, &behind, &position, &reason));
	}
	return tw_quiet_skip(&quiet, journey, TW_ALL_LEVELS, TW_ANY_DEPTH);
}
