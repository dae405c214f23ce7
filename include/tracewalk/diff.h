/** @file Where two runs part ways. */
#ifndef TRACEWALK_DIFF_H
#define TRACEWALK_DIFF_H

#include <tracewalk/choice.h>

TW_BEGIN_DECLS

enum tw_diff_flags {
	/** Compare the program, and any library that differs, by source line. */
	TW_DIFF_BY_LINE = 1 << 0,
	/** Leave out only what the choice does. */
	TW_DIFF_EVERYTHING = 1 << 1,
	/** Go on to the next thread after a divergence. */
	TW_DIFF_FIRST_OF_THREAD = 1 << 2,
};

/** Zero means the default everywhere. */
struct tw_diff_options {
	/** sizeof(struct tw_diff_options) */
	size_t size;
	/** Any of enum tw_diff_flags. */
	uint64_t flags;
	/**
	 * By trace. A thread that only one names is compared with its counterpart. Progress and
	 * warnings go to the first.
	 */
	const struct tw_excerpt_options *excerpts[2];
	/** A skipped function takes all that it calls with it. It must outlive the diff. */
	const struct tw_choice *choice;
};

enum tw_difference_kind {
	/** An instruction led to different places. */
	TW_DIFFERENCE_BRANCH = 1,
	/** Code that is left out went on to different places. The instruction is the last compared.
	 */
	TW_DIFFERENCE_HIDDEN,
	/** One run ends, and the other goes on. */
	TW_DIFFERENCE_END,
	/** Only one run has the thread. */
	TW_DIFFERENCE_THREAD,
	/** No difference, but a stretch that could not be compared. */
	TW_DIFFERENCE_GAP,
	/**
	 * A GPU ran the same instruction in other lanes. There is no next, and they rejoin where
	 * the masks are equal again. Masks are compared only until the threads' paths first part.
	 */
	TW_DIFFERENCE_LANES,
};

/** A position of 0 means that there is none. */
struct tw_difference_side {
	tw_thread_id thread;
	/** The last instruction that both ran, and where this one then went. */
	uint64_t position, next;
	/** The first instruction that both run again. */
	uint64_t rejoin;
};

/** Later versions may add fields at the end. */
struct tw_difference {
	enum tw_difference_kind kind;
	struct tw_difference_side sides[2];
};

/** Why code is left out. */
enum tw_skip_reason {
	TW_SKIP_LOADER,
	TW_SKIP_ALLOCATOR,
	TW_SKIP_STRINGS,
	/** The kernel, in a trace that has other code too; and the vdso. */
	TW_SKIP_SYSTEM,
	TW_SKIP_CHOSEN,
	TW_SKIP_REASON_COUNT,
};

/** One thread at a time may use it. */
struct tw_diff;

/**
 * Prepare to compare two traces, which may be the same one. The caller closes the result before
 * them. Threads are paired by which thread created them, and in what order; a GPU's, by their
 * places in the launches of each kernel.
 *
 * Fails with TW_ERR_USAGE for different programs, or for different builds unless by line; and as
 * tw_walk_open() does.
 */
TW_API struct tw_error *tw_diff_open(struct tw_trace *first, struct tw_trace *second,
				     const struct tw_diff_options *options, struct tw_diff **out);

/**
 * Find the next difference, thread by thread. @p out becomes NULL after the last, and otherwise
 * lives until the next call. After a gap, comparing goes on at a branch that ran only once in each
 * trace. After TW_ERR_CANCELLED, the next call takes the search up again. Fails with TW_ERR_USAGE
 * if no code was chosen, or had lines, to be compared.
 */
TW_API struct tw_error *tw_diff_next(struct tw_diff *diff, const struct tw_difference **out);

/** How many differences so far stayed within code that is left out for that reason. */
TW_API uint64_t tw_diff_skipped(const struct tw_diff *diff, enum tw_skip_reason reason);

/** Close @p diff, which may be NULL. */
TW_API void tw_diff_close(struct tw_diff *diff);

TW_END_DECLS

#endif
