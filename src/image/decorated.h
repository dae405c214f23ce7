// The decorated names of Microsoft's compiler.
#ifndef TW_IMAGE_DECORATED_H
#define TW_IMAGE_DECORATED_H

#include "base/arena.h"

// Each gives any other name as it is, and NULL without memory.

// A C++ name, which starts with a question mark. Without LLVM it has no parameters, and only plain
// scopes are understood.
const char *tw_undecorate(struct tw_arena *arena, const char *name);

// A C name of 32-bit x86, which shows its calling convention: _f, _f@8, @f@8 or f@@8.
const char *tw_undecorate_x86(struct tw_arena *arena, const char *name);

#endif
