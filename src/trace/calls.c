#include "trace/calls.h"

#include "base/function_name.h"
#include "trace/parked.h"

// A search that is likely to fail looks at no more calls than this.
#define SHORT_SEARCH 1024

// Where an entry leads, and the function there.
struct target {
	uint64_t address;
	uint32_t view;
	struct tw_function_facts function;
};

static struct tw_call *call_at(const struct tw_call_tracker *tracker, uint32_t stack)
{
	return &tracker->calls->items[stack];
}

static struct tw_call *top_of(const struct tw_call_tracker *tracker)
{
	return call_at(tracker, tracker->stack);
}

static bool is_known(const struct tw_call *call)
{
	return call->kind < TW_CALL_UNSEEN;
}

static bool is_trap(const struct tw_call *call)
{
	return call->kind == TW_CALL_TRAP || call->kind == TW_CALL_ENDING_TRAP;
}

static struct tw_error *enter(struct tw_call_tracker *tracker, enum tw_call_kind kind,
			      uint64_t address, uint32_t view, uint32_t parent)
{
	TW_NEED(tracker->calls->count < UINT32_MAX / 2);
	tracker->stack = (uint32_t)tracker->calls->count;
	return TW_PUSH(tracker->calls, (struct tw_call){ address, view, parent, 0, kind });
}

struct tw_error *tw_call_tracker_init(struct tw_call_tracker *tracker)
{
	TW_TRY(enter(tracker, TW_CALL_BOTTOM, 0, 0, 0));
	return enter(tracker, TW_CALL_BOTTOM, 0, 0, 0);
}

struct tw_error *tw_call_tracker_seed(struct tw_call_tracker *tracker, const struct tw_slice *slice)
{
	const struct tw_recording *recording = &tracker->trace->recording;
	uint32_t view = tw_trace_stream_of(tracker->trace, slice)->switches->view;
	TW_EACH (call, &recording->early_calls)
		if (call->thread == slice->thread && call->kind < TW_CALL_BOTTOM)
			TW_TRY(enter(tracker, call->kind, call->address, view, tracker->stack));
	return NULL;
}

void tw_call_tracker_deinit(struct tw_call_tracker *tracker)
{
	TW_EACH (stacks, &tracker->parked)
		free(stacks->items);
	free(tracker->parked.items);
	tw_map_deinit(&tracker->parked_numbers);
}

static bool is_in_function(const struct target *target, uint64_t address)
{
	return address >= target->function.start && address < target->function.end;
}

static bool is_entry(const struct target *target)
{
	return target->address == target->function.start;
}

// The innermost call that goes on at `address`, or 0.
static uint32_t find_exact(const struct tw_call_tracker *tracker, uint64_t address)
{
	uint32_t stack = tracker->stack;
	for (size_t i = 0; stack && i < SHORT_SEARCH; i++, stack = call_at(tracker, stack)->parent)
		if (is_known(call_at(tracker, stack)) &&
		    call_at(tracker, stack)->address == address)
			return stack;
	return 0;
}

// The call that the target's function has made, or 0. Under recursion, that is the innermost one
// from which an exception would land on the target; or failing that, the innermost.
static struct tw_error *find_caller(const struct tw_call_tracker *tracker,
				    const struct target *target, size_t limit, uint32_t *out)
{
	*out = 0;
	for (uint32_t stack = tracker->stack; stack && limit--;
	     stack = call_at(tracker, stack)->parent) {
		const struct tw_call *call = call_at(tracker, stack);
		struct tw_function_facts facts;
		if (!is_known(call) || !is_in_function(target, tw_call_site(call)))
			continue;
		TW_TRY(tw_trace_function_facts(tracker->trace, call->view, tw_call_site(call),
					       &facts));
		if (!*out || facts.landing == target->address)
			*out = stack;
		if (!facts.has_landings || facts.landing == target->address)
			break;
	}
	return NULL;
}

// Compilers move calls that never return, such as of longjmp, to a part named FUNCTION.cold.
static struct tw_error *find_cold_caller(const struct tw_call_tracker *tracker,
					 const struct target *target, uint32_t *out)
{
	struct tw_symbol function, part;
	TW_TRY(tw_code_symbol(tracker->trace, target->view, target->address, 0, &function));
	*out = function.name ? tracker->stack : 0;
	for (size_t i = 0; *out && i < SHORT_SEARCH; i++, *out = call_at(tracker, *out)->parent) {
		const struct tw_call *call = call_at(tracker, *out);
		TW_TRY(tw_code_symbol(tracker->trace, call->view, tw_call_site(call), 0, &part));
		if (!is_known(call) || !part.name || !tw_starts_with(part.name, function.name))
			continue;
		const char *rest = part.name + strlen(function.name);
		if (tw_cold_suffix(rest) == rest)
			return NULL;
	}
	*out = 0;
	return NULL;
}

// The unknown calls at the top of the stack turn out to begin with one that goes on at the target.
// The stacks that came before learn of it too.
static struct tw_error *leave_unknown(struct tw_call_tracker *tracker, enum tw_call_kind kind,
				      const struct target *target)
{
	uint32_t left = tracker->stack, found = find_exact(tracker, target->address);
	struct tw_call unknown = *top_of(tracker);
	bool is_unseen = unknown.kind == TW_CALL_UNSEEN;
	if (!found && is_unseen)
		TW_TRY(find_caller(tracker, target, SHORT_SEARCH, &found));
	if (is_unseen && is_in_function(target, unknown.address))
		tracker->stack = unknown.parent;
	else if (found)
		tracker->stack = call_at(tracker, found)->parent;
	else
		TW_TRY(enter(tracker, unknown.kind, unknown.address, unknown.view, unknown.parent));
	*call_at(tracker, left) =
		(struct tw_call){ target->address, target->view, tracker->stack, 0, kind };
	return NULL;
}

static struct tw_error *start_context(struct tw_call_tracker *tracker)
{
	TW_TRY(tw_parked_add(tracker));
	return enter(tracker, TW_CALL_BOTTOM, 0, 0, tracker->stack);
}

static struct tw_error *resume_context(struct tw_call_tracker *tracker, uint64_t address,
				       bool *is_resumed)
{
	uint32_t parked = tw_parked_take(tracker, address);
	*is_resumed = parked;
	if (!parked)
		return NULL;
	TW_TRY(tw_parked_add(tracker));
	tracker->stack = call_at(tracker, parked)->parent;
	return NULL;
}

static struct tw_error *aim(const struct tw_call_tracker *tracker, const struct tw_transfer *entry,
			    struct target *out)
{
	*out = (struct target){ .address = entry->address, .view = entry->view };
	return tw_trace_function_facts(tracker->trace, entry->view, entry->address, &out->function);
}

// A return that does not go to the innermost call.
static struct tw_error *return_elsewhere(struct tw_call_tracker *tracker,
					 const struct tw_transfer *entry, bool switches)
{
	struct target target;
	struct tw_call top = *top_of(tracker);
	TW_TRY(aim(tracker, entry, &target));
	if (!is_known(&top) && !switches)
		return leave_unknown(tracker, TW_CALL_PLAIN, &target);
	uint32_t found = find_exact(tracker, target.address);
	// A signal's handler returns to code that asks the kernel to end the trap.
	if (!found && is_trap(&top))
		return enter(tracker, TW_CALL_ENDING_TRAP, top.address, top.view, top.parent);
	if (!found && !is_entry(&target))
		TW_TRY(find_caller(tracker, &target, switches ? SIZE_MAX : SHORT_SEARCH, &found));
	if (!found && switches)
		return start_context(tracker);
	// The dynamic linker of i386 goes on to the function that it has bound by a return.
	if (found || !is_entry(&target))
		tracker->stack = found ? call_at(tracker, found)->parent : top.parent;
	return NULL;
}

static struct tw_error *take_return(struct tw_call_tracker *tracker,
				    const struct tw_transfer *entry, enum tw_stack_use use)
{
	bool is_resumed = false;
	if (use == TW_STACK_SWITCHES)
		TW_TRY(resume_context(tracker, entry->address, &is_resumed));
	if (use == TW_STACK_SKIPS && top_of(tracker)->kind == TW_CALL_PLAIN &&
	    top_of(tracker)->address != entry->address)
		tracker->stack = top_of(tracker)->parent;
	const struct tw_call *top = top_of(tracker);
	// A retpoline's call may have been made before the trace began.
	if (is_resumed || (use == TW_STACK_REDIRECTS && top->kind != TW_CALL_PLAIN))
		return NULL;
	tracker->has_strayed = !use && top->kind == TW_CALL_PLAIN && top->address != entry->address;
	if (top->kind != TW_CALL_PLAIN ||
	    (top->address != entry->address && use != TW_STACK_REDIRECTS))
		return return_elsewhere(tracker, entry, use == TW_STACK_SWITCHES);
	tracker->stack = top->parent;
	return NULL;
}

// A jump that has loaded the stack pointer. The dynamic linker's goes to a function's entry, and is
// a tail call.
static struct tw_error *take_leap(struct tw_call_tracker *tracker, const struct tw_transfer *entry,
				  uint64_t source)
{
	struct target target;
	bool is_resumed;
	uint32_t found;
	TW_TRY(resume_context(tracker, entry->address, &is_resumed));
	TW_TRY(aim(tracker, entry, &target));
	if (is_resumed || is_entry(&target) || is_in_function(&target, source))
		return NULL;
	TW_TRY(find_caller(tracker, &target, SIZE_MAX, &found));
	if (!found)
		found = find_exact(tracker, target.address);
	if (!found)
		TW_TRY(find_cold_caller(tracker, &target, &found));
	if (found)
		tracker->stack = call_at(tracker, found)->parent;
	if (found || target.function.start == TW_UNKNOWN)
		return NULL;
	while (is_known(top_of(tracker)))
		tracker->stack = top_of(tracker)->parent;
	return leave_unknown(tracker, TW_CALL_LEFT, &target);
}

// On AArch64, swapcontext calls setcontext, and is resumed at another place than that call.
static struct tw_error *restore_context(struct tw_call_tracker *tracker,
					const struct tw_transfer *entry)
{
	struct target target;
	bool is_resumed;
	TW_TRY(resume_context(tracker, entry->address, &is_resumed));
	TW_TRY(aim(tracker, entry, &target));
	if (!is_resumed && !is_entry(&target))
		TW_TRY(resume_context(
			tracker,
			tw_parked_find(tracker, target.function.start, target.function.end),
			&is_resumed));
	return is_resumed ? NULL : return_elsewhere(tracker, entry, true);
}

static struct tw_error *arrive_after_loss(struct tw_call_tracker *tracker,
					  const struct target *target, uint64_t source)
{
	if (is_in_function(target, source) || target->address == source)
		return NULL;
	uint32_t found = is_entry(target) ? 0 : find_exact(tracker, target->address);
	if (!found && !is_entry(target))
		TW_TRY(find_caller(tracker, target, SHORT_SEARCH, &found));
	if (found) {
		tracker->stack = call_at(tracker, found)->parent;
		return NULL;
	}
	// Unknown calls on top of unknown calls say nothing more, so they do not pile up.
	const struct tw_call *top = top_of(tracker);
	return enter(tracker, TW_CALL_UNSEEN, top->kind == TW_CALL_UNSEEN ? top->address : source,
		     target->view, top->kind == TW_CALL_UNSEEN ? top->parent : tracker->stack);
}

// A system call that is restarted goes back by its size, as does an instruction that faulted.
static bool is_resumed_by(const struct tw_call_tracker *tracker, const struct tw_call *trap,
			  uint64_t address)
{
	uint64_t back = trap->address - address;
	return !back || back == 2 || (back == 4 && tracker->trace->graph->is_arm);
}

// The trap on top of the stack goes back to its code, or to a handler for a signal, or ends one.
static struct tw_error *end_trap(struct tw_call_tracker *tracker, const struct tw_transfer *entry)
{
	struct tw_call trap = *top_of(tracker), outer = *call_at(tracker, trap.parent);
	const struct tw_view *views = tracker->trace->recording.memory.views.items;
	struct target target;
	if (is_resumed_by(tracker, &trap, entry->address)) {
		tracker->stack = trap.parent;
		return NULL;
	}
	if (views[trap.view].space != views[entry->view].space)
		return enter(tracker, TW_CALL_BOTTOM, 0, 0, 0);
	TW_TRY(aim(tracker, entry, &target));
	if (outer.kind == TW_CALL_ENDING_TRAP) {
		tracker->stack = outer.parent;
		bool has_another =
			is_entry(&target) && !is_resumed_by(tracker, &outer, target.address);
		return has_another ? enter(tracker, TW_CALL_TRAP, outer.address, outer.view,
					   outer.parent)
				   : NULL;
	}
	uint32_t found = find_exact(tracker, target.address);
	if (is_entry(&target) || (target.function.start == TW_UNKNOWN && !found))
		return NULL;
	tracker->stack = trap.parent;
	return arrive_after_loss(tracker, &target, trap.address);
}

static struct tw_error *return_from_trap(struct tw_call_tracker *tracker,
					 const struct tw_transfer *entry)
{
	while (is_known(top_of(tracker)) && !is_trap(top_of(tracker)))
		tracker->stack = top_of(tracker)->parent;
	if (is_trap(top_of(tracker)))
		return end_trap(tracker, entry);
	struct target target;
	TW_TRY(aim(tracker, entry, &target));
	return leave_unknown(tracker, TW_CALL_TRAP, &target);
}

static struct tw_error *arrive(struct tw_call_tracker *tracker, const struct tw_transfer *entry,
			       struct tw_transfer departure)
{
	if (departure.kind == TW_TRANSFER_HIDDEN_TRAP)
		return end_trap(tracker, entry);
	struct target target;
	TW_TRY(aim(tracker, entry, &target));
	return arrive_after_loss(tracker, &target, departure.address);
}

// A loss makes a hidden trap moot: it is not known whether that ended.
static void note_loss(struct tw_call_tracker *tracker, const struct tw_transfer *entry)
{
	if (tracker->departure.address && tracker->departure.kind == TW_TRANSFER_HIDDEN_TRAP)
		tracker->stack = top_of(tracker)->parent;
	if (!tracker->departure.address)
		tracker->departure.address = entry->address ? entry->address : TW_UNKNOWN;
	tracker->departure.kind = TW_TRANSFER_LOSS;
	tracker->source = (struct tw_transfer){ 0 };
}

struct tw_error *tw_call_tracker_apply(struct tw_call_tracker *tracker, bool *is_regular)
{
	const struct tw_transfer *entry =
		tw_trace_journal_of(tracker->trace, tracker->place.slice) + tracker->place.index;
	struct tw_transfer source = tracker->source, departure = tracker->departure;
	enum tw_stack_use use = source.address ? source.use : entry->use;
	uint32_t before = tracker->stack;
	*is_regular = true;
	tracker->has_strayed = false;
	switch (entry->kind) {
	case TW_TRANSFER_CALL:
		return enter(tracker, TW_CALL_PLAIN, entry->address, entry->view, before);
	case TW_TRANSFER_SOURCE:
		tracker->source = *entry;
		return NULL;
	case TW_TRANSFER_RETURN:
		tracker->source.address = 0;
		TW_TRY(take_return(tracker, entry, use));
		*is_regular = !use && tracker->stack == call_at(tracker, before)->parent;
		return NULL;
	case TW_TRANSFER_JUMP:
		tracker->source.address = 0;
		*is_regular = !tw_stack_is_loaded(use);
		if (use == TW_STACK_RESTORES)
			return restore_context(tracker, entry);
		return *is_regular ? NULL : take_leap(tracker, entry, source.address);
	case TW_TRANSFER_ARRIVAL:
		tracker->departure.address = 0;
		*is_regular = !departure.address;
		return *is_regular ? NULL : arrive(tracker, entry, departure);
	case TW_TRANSFER_LOSS:
		note_loss(tracker, entry);
		return NULL;
	case TW_TRANSFER_TRAP_RETURN:
		*is_regular = false;
		return return_from_trap(tracker, entry);
	default:
		*is_regular = false;
		tracker->departure =
			entry->kind == TW_TRANSFER_TRAP ? (struct tw_transfer){ 0 } : *entry;
		return enter(tracker, TW_CALL_TRAP, entry->address, entry->view, before);
	}
}

// A call that was learnt of late is older than its parent, so some must wait for theirs.
void tw_calls_set_depths(tw_calls *calls)
{
	struct tw_call *all = calls->items;
	for (uint32_t stack = 1; stack < calls->count; stack++) {
		uint32_t settled = stack, steps = 0;
		for (; all[settled].parent && !all[settled].depth; steps++)
			settled = all[settled].parent;
		for (uint32_t at = stack; steps; at = all[at].parent)
			all[at].depth = all[settled].depth + steps--;
	}
}
