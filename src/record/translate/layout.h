// The memory that the recorder shares with a translated process. docs/architecture.md has the plan.
#ifndef TW_RECORD_TRANSLATE_LAYOUT_H
#define TW_RECORD_TRANSLATE_LAYOUT_H

#include "flow/encoder.h"

#include <signal.h>

// The numbers that instructions have for registers.
enum tw_register {
	TW_RAX,
	TW_RCX,
	TW_RDX,
	TW_RBX,
	TW_RSP,
	TW_RBP,
	TW_RSI,
	TW_RDI,
	// Translated code takes these two: one for scratch, and one for its place in the log.
	TW_R10 = 10,
	TW_R11,
};

#define TW_LOG_WORDS (256 * TW_KIB)

// A thread's GS points at `slack`, and r11 counts from minus the log's size up to zero.
struct tw_context {
	uint32_t log[TW_LOG_WORDS];
	// A block that starts before the end of the log may write this far.
	uint32_t slack[32];
	// The program's own registers, by number, while the real ones hold something else.
	uint64_t saved[TW_R11 + 1];
	// r11 and r10, while those do.
	uint64_t place, target;
};

#define TW_SLOT(field)                                                                             \
	((int32_t)(offsetof(struct tw_context, field) - offsetof(struct tw_context, slack)))
#define TW_SAVED(number) (TW_SLOT(saved) + 8 * (int32_t)(number))

// The endings of paths that the encoder leaves to us.
enum {
	// Then come the number, the time, the result and the time again; and then an arrival.
	TW_PATH_SYSTEM_CALL = TW_PATH_ARRIVAL + 0x20,
	// A lone jump that closes a loop with no conditional branch.
	TW_PATH_SILENT_TURN = TW_PATH_ARRIVAL + 0x40,
};

enum tw_call_word {
	TW_CALL_NUMBER = 1,
	TW_CALL_BEGAN = 2,
	TW_CALL_RESULT = 4,
	TW_CALL_ENDED = 6,
	TW_CALL_WORDS = 8,
};

// The result of a call in which the thread ended.
#define TW_NO_RESULT (UINT64_C(1) << 63)

#define TW_BUCKETS 65536

// The start of the code cache, which lies below 2 GiB so that 32 bits can address it.
struct tw_cache_head {
	// By the low bits of an indirect branch's target: the first arrival to try.
	uint64_t buckets[TW_BUCKETS];
	// By the low bits of a system call's number: whether the recorder must see it.
	uint8_t is_watched[TW_BUCKETS];
	// What a thread sends itself, to stop for the recorder.
	siginfo_t trap;
};

#endif
