/** @file Checks that a tool makes. They are made whether or not NDEBUG is defined. */
#ifndef GTREPLAY_ASSERT_H
#define GTREPLAY_ASSERT_H

#include "gtreplay_defs.h"

/**
 * Not in Intel's interface. Leaves the tool's callback as longjmp() does, and ends the run with
 * @p message and the place in the kernel. It returns only if the tool was not called by tracewalk,
 * as on a thread of its own. @p file may be NULL.
 */
GTREPLAY_API void tw_gtreplay_fail(const char *file, int line, const char *message);

__attribute__((noreturn)) static inline void tw_gtreplay_stop(const char *file, int line,
							      const char *message)
{
	tw_gtreplay_fail(file, line, message);
	fprintf(stderr, "%s:%d: %s\n", file ? file : "a tool", line, message);
	abort();
}

#ifdef __cplusplus
[[noreturn]] static inline void tw_gtreplay_stop(const char *file, int line,
						 const std::string &message)
{
	tw_gtreplay_stop(file, line, message.c_str());
}
#endif

#define GTREPLAY_ASSERT_MSG(condition, message)                                                    \
	((condition) ? (void)0 : tw_gtreplay_stop(__FILE__, __LINE__, (message)))
#define GTREPLAY_ASSERT(condition) GTREPLAY_ASSERT_MSG(condition, "`" #condition "` is false")

#endif
