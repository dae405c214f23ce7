/** @file What this machine can do. */
#ifndef TRACEWALK_DOCTOR_H
#define TRACEWALK_DOCTOR_H

#include <tracewalk/error.h>

TW_BEGIN_DECLS

/** Its texts last until the function that is told of it returns. */
struct tw_ability {
	/** "engine", "permission" or "library". */
	const char *kind;
	const char *name, *purpose;
	/** Why it is lacking, with the remedy; NULL if it is there. */
	const char *problem;
};

/**
 * Try each engine, permission and optional library, and tell @p receive of it. That records a
 * short program, so the calling thread must have no children.
 */
TW_API void tw_doctor(void (*receive)(void *context, const struct tw_ability *ability),
		      void *context);

TW_END_DECLS

#endif
