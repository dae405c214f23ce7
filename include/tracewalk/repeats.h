/** @file Rounds of a loop that take the very same path as the one before. */
#ifndef TRACEWALK_REPEATS_H
#define TRACEWALK_REPEATS_H

#include <tracewalk/trace.h>

TW_BEGIN_DECLS

/** From `position` on, the `length` instructions before it run `count` more times. */
struct tw_repeat {
	uint64_t position, length, count;
};

struct tw_repeats;

/**
 * Look for repeats among instructions @p first to @p last of @p thread. A round may have up to
 * 65,536 taken branches, and no gap. The caller closes the result before @p trace. Fails as
 * tw_walk_open() does.
 */
TW_API struct tw_error *tw_repeats_open(struct tw_trace *trace, tw_thread_id thread, uint64_t first,
					uint64_t last, struct tw_repeats **out);

/**
 * They come in order, and do not overlap. A count of 0 says only that none begins before that
 * position, which is TW_UNKNOWN at the end.
 */
TW_API struct tw_error *tw_repeats_next(struct tw_repeats *repeats, struct tw_repeat *out);

/** Close @p repeats, which may be NULL. */
TW_API void tw_repeats_close(struct tw_repeats *repeats);

TW_END_DECLS

#endif
