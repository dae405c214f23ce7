/** @file Choosing code by its image, source file or function. */
#ifndef TRACEWALK_CHOICE_H
#define TRACEWALK_CHOICE_H

#include <tracewalk/excerpt.h>

TW_BEGIN_DECLS

/**
 * A pattern may have the shell's wildcards. It matches a function by its name, with or without
 * parameters; a source file or an image by the last parts of its path, or by a folder; and an image
 * also by its name up to a dot, as in `libc`. `function:`, `file:` or `image:` before it allows
 * only that kind. A zeroed choice takes everything.
 */
struct tw_choice {
	/** If there are any, code that matches none is left out. */
	const char *const *only;
	size_t only_count;
	const char *const *skip;
	size_t skip_count;
};

TW_END_DECLS

#endif
