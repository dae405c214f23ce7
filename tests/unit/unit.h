// cmocka, and what the unit tests share.
#ifndef TW_TESTS_UNIT_H
#define TW_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <tracewalk/error.h>

static inline void assert_ok(struct tw_error *error)
{
	if (error)
		fail_msg("%s", tw_error_message(error));
}

// A seeded number below `limit`.
static inline uint32_t pick(uint64_t *state, uint32_t limit)
{
	*state = *state * 6364136223846793005 + 1442695040888963407;
	return (uint32_t)((*state >> 33) % limit);
}

#endif
