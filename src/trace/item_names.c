#include "base/util.h"
#include <tracewalk/walk.h>

static const struct {
	const char *name, *description;
} gaps[] = {
	{ "unknown", "unknown" },
	[TW_GAP_OVERFLOW] = { "overflow", "the processor dropped packets" },
	[TW_GAP_LOST] = { "lost", "part of the trace was not kept" },
	[TW_GAP_MISSING_CODE] = { "missing-code", "no image supplies the code" },
	[TW_GAP_BAD_INSTRUCTION] = { "bad-instruction", "the bytes are no instruction" },
	[TW_GAP_MISMATCH] = { "mismatch", "the trace does not fit the code" },
	[TW_GAP_UNKNOWN_RETURN] = { "unknown-return",
				    "a return to a call that an earlier gap hides" },
	[TW_GAP_DAMAGED] = { "damaged", "the packets are not valid" },
	[TW_GAP_TRUNCATED] = { "truncated", "the trace ends early" },
	[TW_GAP_HIDDEN] = { "hidden", "the emulator does not say how far the block got" },
};

static const char *const events[] = {
	"unknown",
	[TW_EVENT_ENABLE] = "enable",
	[TW_EVENT_DISABLE] = "disable",
	[TW_EVENT_INTERRUPT] = "interrupt",
	[TW_EVENT_STOP] = "stop",
	[TW_EVENT_MODE] = "mode",
	[TW_EVENT_TX_BEGIN] = "tx-begin",
	[TW_EVENT_TX_COMMIT] = "tx-commit",
	[TW_EVENT_TX_ABORT] = "tx-abort",
	[TW_EVENT_PTWRITE] = "ptwrite",
	[TW_EVENT_PAGING] = "paging",
	[TW_EVENT_VMCS] = "vmcs",
	[TW_EVENT_FREQUENCY] = "frequency",
	[TW_EVENT_EXEC_STOP] = "exec-stop",
	[TW_EVENT_MWAIT] = "mwait",
	[TW_EVENT_POWER_ENTRY] = "power-entry",
	[TW_EVENT_POWER_EXIT] = "power-exit",
	[TW_EVENT_MAINTENANCE] = "maintenance",
	[TW_EVENT_TRIGGER] = "trigger",
	[TW_EVENT_CONTROL] = "control",
	[TW_EVENT_DATA] = "data",
	[TW_EVENT_PEBS] = "pebs",
	[TW_EVENT_SYSTEM_CALL] = "syscall",
	[TW_EVENT_SYSTEM_RESULT] = "sysret",
	[TW_EVENT_SIGNAL] = "signal",
	[TW_EVENT_EXCEPTION] = "exception",
	[TW_EVENT_CONTEXT] = "context",
	[TW_EVENT_A64_SYSTEM_CALL] = "syscall",
	[TW_EVENT_A32_SYSTEM_CALL] = "syscall",
};

const char *tw_gap_name(enum tw_gap_reason reason)
{
	return gaps[reason < TW_COUNT(gaps) ? reason : 0].name;
}

const char *tw_gap_description(enum tw_gap_reason reason)
{
	return gaps[reason < TW_COUNT(gaps) ? reason : 0].description;
}

const char *tw_event_name(enum tw_event_kind kind)
{
	return events[kind < TW_COUNT(events) ? kind : 0];
}

const char *tw_event_value_name(enum tw_event_kind kind, uint64_t value)
{
	// The build makes these lists from the kernel's headers.
	static const char *const calls[] = {
#include <system_calls.inc>
	};
	static const char *const a64_calls[] = {
#include <a64_system_calls.inc>
	};
	static const char *const signals[] = {
		NULL,       "SIGHUP",  "SIGINT",    "SIGQUIT", "SIGILL",  "SIGTRAP",   "SIGABRT",
		"SIGBUS",   "SIGFPE",  "SIGKILL",   "SIGUSR1", "SIGSEGV", "SIGUSR2",   "SIGPIPE",
		"SIGALRM",  "SIGTERM", "SIGSTKFLT", "SIGCHLD", "SIGCONT", "SIGSTOP",   "SIGTSTP",
		"SIGTTIN",  "SIGTTOU", "SIGURG",    "SIGXCPU", "SIGXFSZ", "SIGVTALRM", "SIGPROF",
		"SIGWINCH", "SIGIO",   "SIGPWR",    "SIGSYS",
	};
	if (kind == TW_EVENT_SYSTEM_CALL)
		return value < TW_COUNT(calls) ? calls[value] : NULL;
	if (kind == TW_EVENT_A64_SYSTEM_CALL)
		return value < TW_COUNT(a64_calls) ? a64_calls[value] : NULL;
	if (kind == TW_EVENT_SIGNAL)
		return value < TW_COUNT(signals) ? signals[value] : NULL;
	// The kernel's own codes, which a program never sees.
	if (kind == TW_EVENT_SYSTEM_RESULT && -value >= 512 && -value <= 516)
		return "interrupted";
	return kind == TW_EVENT_SYSTEM_RESULT && value && -value < 512
		       ? strerrorname_np((int)-value)
		       : NULL;
}
