// Moving the threads of one process into translated code, and back to their own state.
#ifndef TW_RECORD_TRANSLATE_TRANSLATOR_H
#define TW_RECORD_TRANSLATE_TRANSLATOR_H

#include "record/translate/cache.h"
#include "record/translate/share.h"

// Two contexts, so that a thread can fill one log while the other is encoded.
struct tw_lane {
	struct tw_context *contexts;
	uint64_t address;
};

// A zeroed one, given the first three fields of its scan, is ready.
struct tw_translator {
	struct tw_scan scan;
	struct tw_share code;
	struct tw_cache cache;
	TW_VEC(struct tw_share) slabs;
	TW_VEC(struct tw_lane) free_lanes;
	// How many threads are in translated code.
	unsigned inside;
};

// What a thread has run, and its log has yet to get.
struct tw_backlog {
	// NULL if there is nothing.
	const uint32_t *words, *end;
	// If the last word is an arrival that was never found, where that is.
	uint64_t arrival;
	// It then ran this much of a block, and stopped at `next`.
	struct tw_mark part;
	struct tw_log_view view;
	uint64_t next, time;
};

// A thread's part. It starts zeroed.
struct tw_runner {
	struct tw_lane lane;
	unsigned context;
	// Where it came in, and its own GS.
	uint64_t start, gs_base;
	struct tw_backlog backlog;
	// It left to find the target of an indirect branch.
	bool was_hunting;
	// Its next instruction faults, which it can do only where it is.
	bool must_step;
	// It has sent itself a trap's signal.
	bool has_signalled;
};

enum tw_entry {
	// The thread has its new registers, and can be let go.
	TW_ENTRY_DONE,
	// Its next instruction must run where it is.
	TW_ENTRY_DECLINED,
	// The cache is full, and must be cleared once no thread is inside.
	TW_ENTRY_FULL,
};

// Fails as tw_share_attach() does, or for want of memory.
struct tw_error *tw_translator_enter(struct tw_translator *translator, struct tw_runner *runner,
				     pid_t tid, const struct user_regs_struct *registers,
				     enum tw_entry *out);
// Turns the registers of a thread that has stopped into its own, and fills in its backlog. False if
// it has left the cache or written over its context.
bool tw_translator_leave(struct tw_translator *translator, struct tw_runner *runner,
			 struct user_regs_struct *registers);
// Encodes the backlog. False if the program has written over it.
bool tw_translator_drain(struct tw_translator *translator, struct tw_backlog *backlog,
			 struct tw_thread_log *log);
// The thread is not inside, and will not be again.
void tw_translator_dismiss(struct tw_translator *translator, struct tw_runner *runner);

// Whether any of those addresses are the translator's.
bool tw_translator_owns(const struct tw_translator *translator, uint64_t start, uint64_t end);
void tw_translator_deinit(struct tw_translator *translator);

#endif
