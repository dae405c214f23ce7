// The shared objects that ship with the library, for it or another program to load.
#ifndef TW_BASE_PLUGINS_H
#define TW_BASE_PLUGINS_H

#include "base/util.h"

#include <limits.h>

// Looks in the folder `plugins` beside the file that holds this code, or in $TRACEWALK_PLUGINS.
// Gives the full path, and whether it exists.
bool tw_plugin_path(const char *name, char path[PATH_MAX]);

// Lets what is loaded later use this library's functions, however it was loaded itself.
void tw_plugins_share_symbols(void);

#endif
