#include "record/translate/stubs.h"

#include "record/calls.h"

#define MOST_MARKS 64
#define TRAP_VALUE 0x74776c6b

bool tw_is_trap(const siginfo_t *info)
{
	return info->si_signo == SIGSTOP && info->si_code == SI_QUEUE &&
	       info->si_value.sival_int == TRAP_VALUE;
}

static void emit_call(struct tw_emitter *emitter, enum tw_call number)
{
	tw_emit_constant(emitter, TW_RAX, number);
	TW_EMIT(emitter, "\x0f\x05");
}

// SIGSTOP cannot be blocked or caught. A breakpoint would not do: where SIGTRAP is blocked, Linux
// unblocks it and drops the program's handler. It is sent again if a SIGCONT has cancelled it.
static uint32_t emit_trap(struct tw_emitter *emitter, uint32_t flags)
{
	static const uint8_t used[] = { TW_RAX, TW_RCX, TW_RDX, TW_RSI, TW_RDI };
	uint32_t start = emitter->now.code;
	tw_emit_mark(emitter, flags);
	for (size_t i = 0; i < TW_COUNT(used); i++)
		if (!(flags >> used[i] & 1))
			tw_emit_save(emitter, used[i]);
	tw_emit_store(emitter, TW_SLOT(place), TW_R11);
	tw_emit_store(emitter, TW_SLOT(target), TW_R10);
	tw_emit_mark(emitter, emitter->now.flags | TW_MARK_PLACE_SAVED | TW_MARK_TRAPPED);
	uint32_t again = emitter->now.code;
	emit_call(emitter, TW_CALL_GETPID);
	TW_EMIT(emitter, "\x89\xc7"); // mov edi, eax
	emit_call(emitter, TW_CALL_GETTID);
	TW_EMIT(emitter, "\x89\xc6"); // mov esi, eax
	tw_emit_constant(emitter, TW_RDX, SIGSTOP);
	tw_emit_constant(emitter, TW_R10, emitter->base + offsetof(struct tw_cache_head, trap));
	emit_call(emitter, TW_CALL_QUEUE_TO_THREAD);
	tw_emit_mark(emitter, emitter->now.flags | TW_MARK_SIGNALLED);
	tw_emit_jump(emitter, TW_JMP, again);
	return start;
}

// mov gs:[r11 + 4 * word], eax or edx
static void emit_log(struct tw_emitter *emitter, unsigned word, enum tw_register from)
{
	TW_EMIT(emitter, "\x65\x41\x89");
	tw_emit_number(emitter, 0x43 | from << 3 | 4 * word << 8, 2);
}

static void emit_time(struct tw_emitter *emitter, unsigned word)
{
	TW_EMIT(emitter, "\x0f\x31"); // rdtsc
	emit_log(emitter, word, TW_RAX);
	emit_log(emitter, word + 1, TW_RDX);
	tw_emit_restore(emitter, TW_RAX);
	tw_emit_restore(emitter, TW_RDX);
}

static void emit_system_call(struct tw_emitter *emitter, struct tw_stubs *stubs)
{
	stubs->system_call = emitter->now.code;
	tw_emit_mark(emitter, 0);
	tw_emit_store(emitter, TW_SLOT(target), TW_R10);
	for (enum tw_register number = TW_RAX; number <= TW_RDX; number++)
		tw_emit_save(emitter, number);
	emit_log(emitter, TW_CALL_NUMBER, TW_RAX);
	TW_EMIT(emitter, "\x0f\xb7\xc8\x0f\xb6\x89"); // movzx ecx, ax; movzx ecx, byte [rcx + ...]
	tw_emit_number(emitter, emitter->base + offsetof(struct tw_cache_head, is_watched), 4);
	emit_time(emitter, TW_CALL_BEGAN);
	tw_emit_unless_zero(emitter, stubs->trap_saved);

	tw_emit_store(emitter, TW_SLOT(place), TW_R11);
	tw_emit_mark(emitter, 1u << TW_RCX | TW_MARK_PLACE_SAVED);
	tw_emit_load(emitter, TW_R10, TW_SAVED(TW_R10));
	stubs->syscall_at = emitter->now.code;
	TW_EMIT(emitter, "\x0f\x05");
	tw_emit_mark(emitter, TW_MARK_CALLED | TW_MARK_PLACE_SAVED | TW_MARK_R11_IN_R11);
	tw_emit_store(emitter, TW_SAVED(TW_R11), TW_R11);
	tw_emit_mark(emitter, TW_MARK_CALLED | TW_MARK_PLACE_SAVED);
	tw_emit_load(emitter, TW_R11, TW_SLOT(place));
	tw_emit_save(emitter, TW_RAX);
	tw_emit_save(emitter, TW_RDX);
	TW_EMIT(emitter, "\x65\x49\x89\x43"); // mov gs:[r11 + ...], rax
	tw_emit_number(emitter, 4 * TW_CALL_RESULT, 1);
	emit_time(emitter, TW_CALL_ENDED);
	tw_emit_load(emitter, TW_R10, TW_SLOT(target));
	tw_emit_store(emitter, TW_SAVED(TW_RCX), TW_R10);
	TW_EMIT(emitter, "\x4d\x8d\x5b"); // lea r11, [r11 + ...]
	tw_emit_number(emitter, 4 * (TW_CALL_WORDS - 1), 1);
	tw_emit_hunt(emitter);
}

struct tw_error *tw_stubs_emit(struct tw_emitter *emitter, struct tw_stubs *out)
{
	struct tw_cache_head *head = (struct tw_cache_head *)emitter->memory;
	TW_NEED(TW_RESERVE(&emitter->marks, MOST_MARKS));
	head->trap = (siginfo_t){ .si_signo = SIGSTOP, .si_code = SI_QUEUE };
	head->trap.si_value.sival_int = TRAP_VALUE;
	for (unsigned number = 0; number < TW_CALL_LIMIT; number++)
		head->is_watched[number] = tw_call_is_watched(number);
	emitter->now = (struct tw_mark){ .code = emitter->base + (uint32_t)sizeof *head };
	out->trap = emit_trap(emitter, 0);
	out->trap_saved = emit_trap(emitter, 1u << TW_RCX);
	out->trap_pending = emit_trap(emitter, TW_MARK_PENDING);
	out->trap_hunting = emit_trap(emitter, TW_MARK_HUNTING | 1u << TW_RCX);
	emit_system_call(emitter, out);
	return NULL;
}
