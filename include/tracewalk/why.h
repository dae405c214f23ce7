/** @file What a trace shows of how a run ended, and of why a line did not run. */
#ifndef TRACEWALK_WHY_H
#define TRACEWALK_WHY_H

#include <tracewalk/excerpt.h>

TW_BEGIN_DECLS

/** Each says what its fields hold, beside the position of the instruction that it is about. */
enum tw_finding_kind {
	/**
	 * The first finding of an ending is one of these four, at the thread's last instruction.
	 * The signal's `value`; and the `address` that was about to run, if that is known.
	 */
	TW_FINDING_SIGNAL = 1,
	/** The thread asked to exit. `name` is the system call. */
	TW_FINDING_EXIT,
	/** The trace ends in a gap, whose enum tw_gap_reason is the `value`. */
	TW_FINDING_GAP,
	/** It just ends. `address` is as for a signal, and `name` any system call under way. */
	TW_FINDING_END,
	/**
	 * A return went to `address`, which may be unknown, and not to `expected`. The call was at
	 * `earlier`. Where `address` is unknown, the return follows the position, and faulted.
	 */
	TW_FINDING_STRAY_RETURN,
	/** A branch went to `address`, where there is no code. */
	TW_FINDING_NOWHERE,
	/**
	 * A loop went round `count` times in the call that began at `earlier`, and at most `value`
	 * times in the `calls` before. The position is of its last branch back.
	 */
	TW_FINDING_LONG_LOOP,

	/** The place did run: first at the position. */
	TW_FINDING_REACHED,
	/**
	 * A branch ran `count` times and never went towards the place: first at `earlier`, and last
	 * at the position. If `name` is set, its way there is through a call of that function.
	 */
	TW_FINDING_TURNED_AWAY,
	/** The same, for a call that never returned or an instruction that nothing followed. */
	TW_FINDING_NEVER_PASSED,
	/** The function `name` never ran, and nothing in its image calls it directly. */
	TW_FINDING_NEVER_CALLED,
};

/** What is not given is 0, or TW_UNKNOWN for an address. Later versions may add fields. */
struct tw_finding {
	enum tw_finding_kind kind;
	tw_thread_id thread;
	uint64_t position, earlier;
	uint64_t address, expected;
	uint64_t count, value, calls;
	const char *name;
	/** For the addresses, with the functions of code.h. */
	uint32_t space;
	/** The thread of `earlier`. */
	tw_thread_id earlier_thread;
	/** A loop's count is only a lower bound; or a gap hides an ending's last instructions. */
	bool is_partial;
};

/**
 * A stray return fewer than this many instructions before the end is taken for its cause: long
 * loops are looked for in the calls that were open there.
 */
#define TW_WHY_NEAR_INSTRUCTIONS 100000

struct tw_findings;

/**
 * Explain the end of the excerpt's thread. The default is the one that a signal ended, or else the
 * one that ended the first process. @p excerpt may be NULL, and its range is not used.
 *
 * The caller closes the result before @p trace. Fails with TW_ERR_NOT_FOUND if there are no
 * instructions.
 */
TW_API struct tw_error *tw_why_ended(struct tw_trace *trace,
				     const struct tw_excerpt_options *excerpt,
				     struct tw_findings **out);

/**
 * Find the nearest instructions that turned away from @p location, which is as for
 * tw_sites_open(). Fails as that and tw_walk_open() do, and with TW_ERR_CANCELLED.
 */
TW_API struct tw_error *tw_why_not(struct tw_trace *trace, const char *location,
				   const struct tw_excerpt_options *excerpt,
				   struct tw_findings **out);

/** From 0, or NULL past the last. */
TW_API const struct tw_finding *tw_findings_item(const struct tw_findings *findings, size_t index);

/** Close @p findings, which may be NULL. */
TW_API void tw_findings_close(struct tw_findings *findings);

TW_END_DECLS

#endif
