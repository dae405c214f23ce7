// How a thread ended, and the branches that went astray before that.
#include "analysis/findings.h"

#include <tracewalk/lanes.h>

#define BATCH_ITEMS 16

static bool is_system_call(const struct tw_item *item)
{
	return item->kind == TW_EVENT_SYSTEM_CALL || item->kind == TW_EVENT_A64_SYSTEM_CALL ||
	       item->kind == TW_EVENT_A32_SYSTEM_CALL;
}

// Calls of 32-bit Arm have no names. These two numbers are those of Linux's EABI.
static const char *name_call(const struct tw_item *item)
{
	if (item->kind != TW_EVENT_A32_SYSTEM_CALL)
		return tw_event_value_name(item->kind, item->value);
	return item->value == 1 ? "exit" : item->value == 248 ? "exit_group" : NULL;
}

static void take_item(struct tw_finding *ending, const struct tw_item *item)
{
	if (item->type == TW_ITEM_RUN) {
		*ending = tw_finding_at(TW_FINDING_END, ending->thread, ending->position);
		ending->space = item->space;
	} else if (item->type == TW_ITEM_GAP) {
		if (item->kind == TW_GAP_MISSING_CODE || item->kind == TW_GAP_BAD_INSTRUCTION)
			ending->address = item->address;
		ending->is_partial = ending->address == TW_UNKNOWN;
		ending->value = ending->kind == TW_FINDING_END ? item->kind : ending->value;
		ending->kind = ending->kind == TW_FINDING_END ? TW_FINDING_GAP : ending->kind;
	} else if (item->kind == TW_EVENT_INTERRUPT && ending->address == TW_UNKNOWN) {
		ending->address = item->address;
	} else if (item->kind == TW_EVENT_SIGNAL) {
		ending->kind = TW_FINDING_SIGNAL;
		ending->value = item->value;
	} else if (is_system_call(item) && ending->kind != TW_FINDING_EXIT) {
		ending->name = name_call(item);
		if (ending->name && tw_starts_with(ending->name, "exit"))
			ending->kind = TW_FINDING_EXIT;
	}
}

static struct tw_error *read_ending(struct tw_trace *trace, const struct tw_thread_info *thread,
				    struct tw_finding *out)
{
	TW_AUTO(tw_walk) struct tw_walk *walk = NULL;
	struct tw_item items[BATCH_ITEMS];
	*out = tw_finding_at(TW_FINDING_END, thread->id, thread->instructions);
	TW_TRY(tw_walk_open(trace, thread->id, thread->instructions, UINT64_MAX, &walk));
	for (size_t filled = 1; filled;) {
		TW_TRY(tw_walk_read(walk, items, BATCH_ITEMS, &filled));
		for (size_t i = 0; i < filled; i++)
			take_item(out, &items[i]);
	}
	return NULL;
}

// Of several threads that a signal ended, one that faulted tells the most.
static int rank_ending(const struct tw_trace *trace, const struct tw_finding *ending)
{
	static const char faults[] = "SIGSEGV SIGBUS SIGILL SIGFPE SIGABRT SIGTRAP SIGSYS";
	const char *signal = tw_event_value_name(TW_EVENT_SIGNAL, ending->value);
	if (ending->kind == TW_FINDING_SIGNAL)
		return signal && strstr(faults, signal) ? 3 : 2;
	return ending->kind == TW_FINDING_EXIT && !strcmp(ending->name, "exit_group") &&
	       tw_trace_thread(trace, ending->thread)->pid == tw_trace_thread(trace, 1)->pid;
}

// Of a GPU's, the first that went wrong, or else the last of all. NULL for other traces.
static const struct tw_indexed_thread *find_telling_thread(const struct tw_trace *trace)
{
	const struct tw_launch *launch;
	tw_thread_id last = 0;
	for (size_t i = 0; (launch = tw_trace_launch(trace, i)); i++) {
		if (launch->problem)
			return tw_trace_peek_thread(trace, launch->problem_thread);
		last = launch->last_thread;
	}
	return tw_trace_peek_thread(trace, last);
}

static struct tw_error *choose_ending(const struct tw_job *job, struct tw_finding *out)
{
	*out = (struct tw_finding){ 0 };
	const struct tw_indexed_thread *only =
		job->excerpt.thread ? job->excerpt.thread : find_telling_thread(job->trace);
	TW_EACH_THREAD (thread, job->trace) {
		struct tw_finding ending;
		if (!thread->info.instructions || (only && only != thread))
			continue;
		TW_TRY(read_ending(job->trace, &thread->info, &ending));
		if (!out->kind || rank_ending(job->trace, &ending) > rank_ending(job->trace, out))
			*out = ending;
	}
	return out->kind
		       ? NULL
		       : tw_error_new(TW_ERR_NOT_FOUND,
				      "there are no instructions; `tracewalk list` shows any gaps");
}

// The return is at `position`, or would have come next.
static struct tw_error *add_stray(struct tw_findings *findings, uint64_t position, uint64_t target)
{
	struct tw_tape *tape = &findings->tape;
	struct tw_finding stray =
		tw_finding_at(TW_FINDING_STRAY_RETURN, tape->history->thread->id, position);
	struct tw_spot spot;
	TW_TRY(tw_tape_read(tape, position, &spot));
	struct tw_call call = *tw_expansion_call(spot.expansion, tape->history, spot.pass->stack);
	if (call.kind != TW_CALL_PLAIN || call.address == target)
		return NULL;
	stray.address = target;
	stray.expected = call.address;
	stray.space = spot.view;
	TW_TRY(tw_find_call(tape, position, spot.depth, &stray.earlier));
	return TW_PUSH(&findings->items, stray);
}

static struct tw_error *add_last_branch(struct tw_findings *findings, struct tw_finding ending)
{
	struct tw_trace *trace = findings->job.trace;
	struct tw_spot spot;
	struct tw_insn next;
	uint8_t bytes[TW_ANY_INSN_BYTES];
	TW_TRY(tw_tape_read(&findings->tape, ending.position, &spot));
	const struct tw_block *block = tw_graph_block(trace->graph, spot.pass->block);
	bool has_branched = spot.pass[1].offset - spot.pass->offset == block->count &&
			    block->kind >= TW_INSN_JUMP && block->kind != TW_INSN_FAR;
	enum tw_mode mode = tw_block_mode(block, tw_scope_mode(spot.circumstance->scope));
	if (ending.address == TW_UNKNOWN)
		return NULL;
	if (has_branched && block->kind == TW_INSN_RETURN && !block->stack_use)
		TW_TRY(add_stray(findings, ending.position, ending.address));
	// An x86 return to an address that is not canonical faults itself.
	if (tw_succeeded(tw_trace_decode(trace, spot.view, mode, ending.address, bytes, &next)))
		return next.kind == TW_INSN_RETURN && ending.kind == TW_FINDING_SIGNAL &&
				       rank_ending(trace, &ending) == 3 &&
				       (!has_branched || block->kind == TW_INSN_CONDITIONAL ||
					block->kind == TW_INSN_JUMP)
			       ? add_stray(findings, ending.position, TW_UNKNOWN)
			       : NULL;
	if (!has_branched || tw_trace_mapping(trace, spot.view, ending.address))
		return NULL;
	struct tw_finding leap = tw_finding_at(TW_FINDING_NOWHERE, ending.thread, ending.position);
	leap.address = ending.address;
	leap.space = spot.view;
	return TW_PUSH(&findings->items, leap);
}

struct tw_error *tw_why_ended(struct tw_trace *trace, const struct tw_excerpt_options *excerpt,
			      struct tw_findings **out)
{
	TW_AUTO(tw_findings) struct tw_findings *findings = NULL;
	struct tw_finding ending;
	TW_TRY(tw_findings_open(trace, excerpt, &findings));
	TW_TRY(choose_ending(&findings->job, &ending));
	TW_TRY(TW_PUSH(&findings->items, ending));
	TW_TRY(tw_history_get(trace, ending.thread, &findings->tape.history));
	const struct tw_history *history = findings->tape.history;
	uint64_t focus = ending.position;
	for (size_t i = 0; i < history->stray_count; i++) {
		const struct tw_stray *stray = &history->strays[i];
		if (stray->position == ending.position)
			continue;
		TW_TRY(add_stray(findings, stray->position, stray->target));
		if (ending.position - stray->position < TW_WHY_NEAR_INSTRUCTIONS)
			focus = TW_MIN(focus, stray->position);
	}
	TW_TRY(add_last_branch(findings, ending));
	if (ending.kind != TW_FINDING_EXIT || focus < ending.position)
		TW_TRY(tw_find_long_loops(findings, focus));
	*out = TW_TAKE(findings);
	return NULL;
}
