#include "analysis/follower.h"

#include "analysis/legs.h"

static void deinit_follower(struct tw_follower *follower)
{
	free(follower->calls.items);
	free(follower->chain.items);
	free(follower->presumed.items);
	tw_map_deinit(&follower->callers);
}

static inline struct tw_open_call *top_of(const struct tw_follower *follower)
{
	return &follower->calls.items[follower->calls.count - 1];
}

static inline struct tw_error *hide(struct tw_follower *follower, struct tw_open_call *call)
{
	if (call->function && follower->is_live)
		TW_TRY(follower->visitor.leave(follower->visitor.context, follower, call));
	call->function = call->area = 0;
	return NULL;
}

static inline struct tw_error *show(struct tw_follower *follower, const struct tw_open_call *call)
{
	return call->function && follower->is_live
		       ? follower->visitor.enter(follower->visitor.context, follower, call)
		       : NULL;
}

static inline struct tw_error *pop(struct tw_follower *follower)
{
	TW_TRY(hide(follower, top_of(follower)));
	follower->calls.count--;
	return NULL;
}

static inline uint64_t return_address(const struct tw_follower *follower,
				      const struct tw_open_call *call)
{
	return call->site ? tw_block_end(tw_graph_block(follower->job->trace->graph, call->site))
			  : call->return_address;
}

// The function that made a call, or 0.
static struct tw_error *find_caller(struct tw_follower *follower, const struct tw_call *call,
				    uint32_t *out)
{
	struct tw_functions *functions = &follower->job->functions;
	uint64_t address = tw_call_site(call);
	*out = 0;
	if (call->kind == TW_CALL_BOTTOM || call->address == TW_UNKNOWN)
		return NULL;
	if (!(*out = tw_map_get(&follower->callers, address, call->view))) {
		const struct tw_mapping *mapping =
			tw_trace_mapping(functions->trace, call->view, address);
		TW_TRY(tw_functions_find(functions, mapping, address, out));
		// makecontext() has its function return to the very start of another.
		if (tw_function(functions, *out & ~TW_FUNCTION_ENTRY)->kind == TW_FUNCTION_REST)
			TW_TRY(tw_functions_find(functions, mapping, call->address, out));
		TW_TRY(tw_map_set(&follower->callers, address, call->view,
				  *out &= ~TW_FUNCTION_ENTRY));
	}
	if (tw_function(functions, *out)->kind == TW_FUNCTION_STUB)
		*out = 0;
	return NULL;
}

// Makes the frames those of a stack of the history. A call that is there already, at its depth, is
// taken to have the right ones beneath it.
static struct tw_error *reset(struct tw_follower *follower, uint32_t stack)
{
	const struct tw_call *all = follower->parcel->history->calls.items;
	follower->chain.count = 0;
	for (; all[stack].depth; stack = all[stack].parent) {
		if (all[stack].depth < follower->calls.count &&
		    return_address(follower, &follower->calls.items[all[stack].depth]) ==
			    all[stack].address)
			break;
		TW_TRY(TW_PUSH(&follower->chain, stack));
	}
	while (follower->calls.count > all[stack].depth + 1)
		TW_TRY(pop(follower));
	for (size_t i = follower->chain.count; i--;) {
		const struct tw_call *call = &all[follower->chain.items[i]];
		struct tw_open_call *caller = top_of(follower);
		uint32_t function;
		TW_TRY(find_caller(follower, call, &function));
		if (function && function != caller->area) {
			TW_TRY(hide(follower, caller));
			caller->function = caller->area = function;
			caller->is_call = false;
			TW_TRY(show(follower, caller));
		}
		TW_TRY(TW_PUSH(&follower->calls,
			       (struct tw_open_call){ .return_address = call->address }));
	}
	return NULL;
}

static struct tw_error *presume(struct tw_follower *follower, uint32_t block, uint32_t *out)
{
	TW_NEED(TW_EXTEND(&follower->presumed, block + 1));
	if (!follower->presumed.items[block])
		TW_TRY(tw_functions_presume(&follower->job->functions, block,
					    &follower->presumed.items[block]));
	*out = follower->presumed.items[block];
	return NULL;
}

// The innermost frame runs the leg.
static inline __attribute__((always_inline)) struct tw_error *take_up(struct tw_follower *follower,
								      const struct tw_leg *leg)
{
	struct tw_open_call *top = top_of(follower);
	uint32_t function = leg->function & ~TW_FUNCTION_ENTRY;
	if (function == top->area || !function)
		return NULL;
	bool was_called = !top->area && top->site;
	follower->is_replacing = true;
	TW_TRY(hide(follower, top));
	follower->is_replacing = false;
	top->function = top->area = function;
	top->is_call = was_called || (leg->function & TW_FUNCTION_ENTRY);
	if (TW_UNLIKELY(!(leg->function & TW_FUNCTION_ENTRY)) && was_called &&
	    tw_function(&follower->job->functions, function)->kind == TW_FUNCTION_REST)
		TW_TRY(presume(follower, leg->first_block, &top->function));
	return show(follower, top);
}

// As in journal.c, a return thunk ends its own call and the one before.
static bool skips_frame(const struct tw_follower *follower, const struct tw_leg *leg,
			const struct tw_leg *end)
{
	const struct tw_graph *graph = follower->job->trace->graph;
	const struct tw_open_call *top = top_of(follower);
	uint32_t block = leg->last_block & tw_low_bits(TW_LEG_MOVE_SHIFT);
	if (tw_graph_block(graph, block)->stack_use != TW_STACK_SKIPS || leg + 1 == end ||
	    follower->calls.count < 3)
		return false;
	uint64_t target = tw_graph_block(graph, leg[1].first_block)->address;
	return return_address(follower, top) != target &&
	       return_address(follower, top - 1) == target;
}

static inline struct tw_error *finish_leg(struct tw_follower *follower, const struct tw_leg *leg,
					  const struct tw_leg *end)
{
	enum tw_stack_move move = leg->last_block >> TW_LEG_MOVE_SHIFT;
	if (move == TW_STACK_GROWS)
		return TW_PUSH(&follower->calls,
			       (struct tw_open_call){ .site = leg->last_block &
							      tw_low_bits(TW_LEG_MOVE_SHIFT) });
	if (move == TW_STACK_STAYS || follower->calls.count == 1)
		return NULL;
	if (TW_UNLIKELY(!top_of(follower)->function) && skips_frame(follower, leg, end))
		TW_TRY(pop(follower));
	return pop(follower);
}

static struct tw_error *tell_of_gaps(struct tw_follower *follower)
{
	const struct tw_parcel *parcel = follower->parcel;
	const struct tw_landmark *end = parcel->landmarks.items + parcel->landmarks.count;
	for (; follower->landmark < end; follower->landmark++) {
		uint64_t position = parcel->stretch->position + follower->landmark->offset;
		if (follower->landmark->gaps == follower->gaps)
			continue;
		if (position > follower->position) {
			follower->next_stop = TW_MIN(follower->next_stop, position);
			break;
		}
		follower->gaps = follower->landmark->gaps;
		if (follower->is_live && follower->visitor.gap)
			TW_TRY(follower->visitor.gap(follower->visitor.context, follower));
	}
	return NULL;
}

// Does all that is due before the next instruction, which belongs to `leg`. Of several turnabouts
// there, as around a system call, only the last counts.
static struct tw_error *stop(struct tw_follower *follower, const struct tw_leg *leg)
{
	uint64_t start = follower->parcel->stretch->position;
	uint32_t stack = follower->position == start ? follower->parcel->stretch->stack : 0;
	for (; follower->turnabout < follower->turnabouts_end &&
	       start + follower->turnabout->after <= follower->position;
	     follower->turnabout++)
		stack = follower->turnabout->stack;
	follower->next_stop = follower->is_live ? follower->part.last : follower->part.first - 1;
	TW_TRY(tell_of_gaps(follower));
	if (stack)
		TW_TRY(reset(follower, stack));
	if (!follower->is_live && follower->position == follower->next_stop) {
		follower->is_live = true;
		TW_EACH (call, &follower->calls) {
			call->is_call = false;
			// The leg may be about to replace it.
			if (call == top_of(follower) && leg->function &&
			    call->area != (leg->function & ~TW_FUNCTION_ENTRY))
				call->function = call->area = 0;
			TW_TRY(show(follower, call));
		}
		return stop(follower, leg);
	}
	if (follower->turnabout < follower->turnabouts_end)
		follower->next_stop =
			TW_MIN(follower->next_stop, start + follower->turnabout->after);
	return NULL;
}

static struct tw_error *follow_parcel(struct tw_follower *follower, const struct tw_parcel *parcel)
{
	const struct tw_stretch *stretch = parcel->stretch;
	const struct tw_leg *leg = (const struct tw_leg *)parcel->words.items,
			    *end = leg + parcel->words.count / TW_LEG_WORDS;
	follower->parcel = parcel;
	follower->position = follower->next_stop = stretch->position;
	follower->turnabout = follower->turnabouts_end = NULL;
	if (stretch->turnabout_count) {
		follower->turnabout = parcel->history->turnabouts.items + stretch->first_turnabout;
		follower->turnabouts_end = follower->turnabout + stretch->turnabout_count;
	}
	follower->landmark = parcel->landmarks.items;
	// A gap that ended the last stretch, or lay between the two, is told of now.
	follower->gaps = stretch->open_gap ? UINT32_MAX : 0;
	follower->line.end = 0;
	for (; leg < end; leg++) {
		uint64_t leg_end = follower->position + leg->instructions;
		if (follower->position < follower->next_stop)
			TW_TRY(take_up(follower, leg));
		for (struct tw_leg rest; TW_UNLIKELY(follower->next_stop < leg_end);) {
			rest = *leg;
			if (follower->position < follower->next_stop)
				rest.function &= ~TW_FUNCTION_ENTRY;
			if ((follower->position = follower->next_stop) == follower->part.last)
				return NULL;
			TW_TRY(stop(follower, &rest));
			TW_TRY(take_up(follower, &rest));
		}
		follower->position = leg_end;
		TW_TRY(finish_leg(follower, leg, end));
	}
	return NULL;
}

static struct tw_error *follow_thread(struct tw_follower *follower, struct tw_conveyor *conveyor,
				      uint64_t done)
{
	const struct tw_history *history;
	const struct tw_parcel *parcel;
	struct tw_excerpt part = follower->part;
	follower->thread = &part.thread->info;
	follower->is_live = follower->is_ending = false;
	follower->latest_ns = 0;
	TW_TRY(tw_history_get(follower->job->trace, follower->thread->id, &history));
	TW_TRY(TW_PUSH(&follower->calls, (struct tw_open_call){ .return_address = TW_UNKNOWN }));
	if (follower->visitor.begin)
		TW_TRY(follower->visitor.begin(follower->visitor.context, follower));
	size_t first = tw_history_stretch_of(history, part.first),
	       end = tw_history_stretch_of(history, part.last) + 1;
	tw_conveyor_aim(conveyor, history, first, end);
	for (; first < end; first++) {
		TW_TRY(tw_conveyor_next(conveyor, &parcel));
		TW_TRY(follow_parcel(follower, parcel));
		TW_TRY(tw_job_report(follower->job, done + follower->position + 1 - part.first));
	}
	for (follower->is_ending = true; follower->calls.count;)
		TW_TRY(pop(follower));
	return NULL;
}

struct tw_error *tw_follow_calls(struct tw_job *job, const struct tw_call_visitor *visitor)
{
	TW_CLEANUP(deinit_follower) struct tw_follower follower = { job, .visitor = *visitor };
	TW_AUTO(tw_conveyor) struct tw_conveyor *conveyor = NULL;
	struct tw_conveyor_rules rules = tw_leg_rules(&job->functions);
	uint64_t done = 0;
	rules.jobs = job->options.jobs;
	rules.is_exact =
		visitor->wants_time && (job->trace->index.timing & (TW_TIMING_MTC | TW_TIMING_CYC));
	TW_TRY(tw_conveyor_open(job->trace, &rules, &conveyor));
	TW_EACH_THREAD (thread, job->trace) {
		follower.part = tw_job_part(job, thread);
		if (follower.part.first <= follower.part.last)
			TW_TRY(follow_thread(&follower, conveyor, done));
		done += follower.part.last + 1 - follower.part.first;
	}
	return NULL;
}

// The time at which the next stretch begins, if the thread ran straight on into it.
static uint64_t find_end_tsc(const struct tw_parcel *parcel)
{
	const struct tw_history *history = parcel->history;
	const struct tw_stretch *stretch = parcel->stretch, *next = stretch + 1;
	return next < history->stretches.items + history->stretches.count && !next->slice->turn &&
			       next->slice->stream == stretch->slice->stream &&
			       next->slice->start == stretch->slice->end
		       ? next->tsc
		       : TW_UNKNOWN;
}

void tw_follower_find_line(struct tw_follower *follower)
{
	const struct tw_trace *trace = follower->job->trace;
	const struct tw_parcel *parcel = follower->parcel;
	uint64_t start = parcel->stretch->position, length = parcel->stretch->slice->instructions;
	const struct tw_landmark *now = parcel->landmarks.items;
	size_t count = parcel->landmarks.count;
	for (size_t half; (half = count / 2); count -= half)
		now += start + now[half].offset <= follower->position ? half : 0;
	bool is_last = now + 1 == parcel->landmarks.items + parcel->landmarks.count;
	uint64_t steps = (is_last ? length : now[1].offset) - now->offset;
	uint64_t end_tsc = is_last ? find_end_tsc(parcel) : now[1].earliest_tsc;
	struct tw_time_line *line = &follower->line;
	*line = (struct tw_time_line){ .first = start + now->offset,
				       .end = start + now->offset + steps + is_last };
	if (now->tsc == TW_UNKNOWN) {
		line->arrival_ns = line->ns =
			end_tsc == TW_UNKNOWN ? 0 : tw_trace_time_ns(trace, end_tsc);
		return;
	}
	line->arrival_ns = tw_trace_time_ns(trace, now->earliest_tsc);
	line->ns = tw_trace_time_ns(trace, now->tsc);
	if (steps && end_tsc != TW_UNKNOWN && end_tsc > now->tsc)
		line->slope = (double)(tw_trace_time_ns(trace, end_tsc) - line->ns) / (double)steps;
}
