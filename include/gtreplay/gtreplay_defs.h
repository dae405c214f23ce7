/** @file The macros and handles of the tool interface. Tools include gtreplay_client.h. */
#ifndef GTREPLAY_DEFS_H
#define GTREPLAY_DEFS_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DLLEXP __attribute__((visibility("default")))
#define FASTCALL

#ifdef __cplusplus
/* Tools for Intel's GTReplay use these without including them. */
#include <iomanip>
#include <iostream>
#include <list>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#define GTREPLAY_API extern "C" DLLEXP
#else
#define GTREPLAY_API DLLEXP
#endif

/** One launch. It and its parts last until its last completion callback returns. */
typedef struct tw_tool_launch *GTReplayKernel;
typedef struct tw_tool_block *GTReplayBbl;
typedef struct tw_tool_insn *GTReplayIns;
/** A hardware thread at an instruction. It is valid only during that instruction's callback. */
typedef struct tw_tool_state *GTReplayState;

/** As in C11's Annex K, which glibc lacks. */
static inline int memcpy_s(void *to, size_t room, const void *from, size_t size)
{
	if (!to)
		return size ? EINVAL : 0;
	if (!from || size > room) {
		memset(to, 0, room);
		return from ? ERANGE : EINVAL;
	}
	memcpy(to, from, size);
	return 0;
}

#endif
