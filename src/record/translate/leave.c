// From any address in translated code to the state that the program would have had.
#include "record/translate/translator.h"

static bool is_canonical(uint64_t address)
{
	return tw_sign_extend_48(address) == address;
}

static void restore_registers(const struct tw_context *context, uint32_t flags,
			      struct user_regs_struct *registers)
{
	unsigned long long *const low[] = { &registers->rax, &registers->rcx, &registers->rdx,
					    &registers->rbx, &registers->rsp, &registers->rbp,
					    &registers->rsi, &registers->rdi };
	uint64_t scratch = registers->r10;
	for (size_t i = 0; i < TW_COUNT(low); i++)
		if (flags >> i & 1)
			*low[i] = context->saved[i];
	if (flags & TW_MARK_RCX_IN_R10)
		registers->rcx = scratch;
	if (!(flags & TW_MARK_R10_IN_R10))
		registers->r10 = context->saved[TW_R10];
	if (!(flags & TW_MARK_R11_IN_R11))
		registers->r11 = flags & TW_MARK_R11_IN_R10 ? scratch : context->saved[TW_R11];
	// The trap's own system call is not the program's.
	if (flags & TW_MARK_TRAPPED)
		registers->orig_rax = UINT64_MAX;
}

static const struct tw_path_detail *detail_of(const struct tw_cache *cache, uint32_t word)
{
	return word >> TW_PATH_SHIFT < cache->details.count
		       ? &cache->details.items[word >> TW_PATH_SHIFT]
		       : NULL;
}

// Finishes the words of a system call. Gives the last.
static uint32_t *end_call(uint32_t *words, const struct tw_log *log, uint64_t result)
{
	uint64_t tsc = tw_log_now(log) + log->first_tsc;
	memcpy(words + TW_CALL_RESULT, &result, sizeof result);
	memcpy(words + TW_CALL_ENDED, &tsc, sizeof tsc);
	return words + TW_CALL_WORDS - 1;
}

bool tw_translator_leave(struct tw_translator *translator, struct tw_runner *runner,
			 struct user_regs_struct *registers)
{
	const struct tw_cache *cache = &translator->cache;
	const struct tw_mirror *mirror = translator->scan.mirror;
	struct tw_context *context = &runner->lane.contexts[runner->context];
	struct tw_backlog *backlog = &runner->backlog;
	// It may have been sent in with a system call to restart, and not have run.
	uint64_t rewind =
		registers->rip >= cache->first ? registers->rip - tw_registers_next(registers) : 0;
	const struct tw_mark *mark = tw_emitter_find(&cache->emitter, registers->rip - rewind);
	translator->inside--;
	if (!mark)
		return false;
	uint32_t flags = mark->flags;
	uint64_t place = (flags & TW_MARK_PLACE_SAVED ? context->place : registers->r11) +
			 sizeof context->log;
	uint64_t target =
		flags & (TW_MARK_TRAPPED | TW_MARK_CALLED) ? context->target : registers->r10;
	if (place % 4 || place / 4 > TW_LOG_WORDS + 2 * TW_CALL_WORDS)
		return false;
	uint32_t *words = (uint32_t *)context, *end = words + place / 4;
	restore_registers(context, flags, registers);
	registers->gs_base = runner->gs_base;
	*backlog = (struct tw_backlog){ words, .part = *mark, .view = mirror->view,
					.time = tw_log_now(mirror->log) };
	runner->has_signalled |= flags & TW_MARK_SIGNALLED;
	runner->was_hunting = flags & (TW_MARK_HUNTING | TW_MARK_CALLED);
	if (flags & TW_MARK_CALLED) {
		registers->rcx = target;
		end = end_call(end, mirror->log, registers->rax);
	}
	const struct tw_path_detail *last = NULL;
	if (runner->was_hunting && is_canonical(target)) {
		end[1] = TW_PATH_ARRIVAL;
		backlog->end = end + 2;
		registers->rip = (backlog->next = backlog->arrival = target) + rewind;
		return true;
	}
	// A branch to such an address faults itself, and so has not run.
	if (runner->was_hunting) {
		if (!(last = detail_of(cache, *end)) ||
		    !(mark = tw_emitter_find(&cache->emitter, last->before)))
			return false;
		backlog->part = *mark;
		registers->rsp -= (uint64_t)(int64_t)last->stack_change;
		runner->must_step = true;
	}
	backlog->end = end += !!(flags & TW_MARK_PENDING);
	last = end > words ? detail_of(cache, end[-1])
			   : &(struct tw_path_detail){ .target = runner->start };
	if (!last)
		return false;
	// The arrival that it came by may be that of a block which has been forgotten.
	runner->was_hunting = end > words && (end[-1] & TW_PATH_ENDING) == TW_PATH_ARRIVAL &&
			      (flags & TW_MARK_PENDING);
	backlog->next = last->target + (uint64_t)(int64_t)backlog->part.distance;
	registers->rip = backlog->next + rewind;
	return true;
}
