// Optional libraries, which are loaded when first needed.
#ifndef TW_BASE_LIBRARY_H
#define TW_BASE_LIBRARY_H

#include "base/util.h"

#include <dlfcn.h>

// `function` points to a pointer to a function.
static inline bool tw_find_function(void *library, const char *name, void *function)
{
	void *found = dlsym(library, name);
	memcpy(function, &found, sizeof found);
	return found;
}

#endif
