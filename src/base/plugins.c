#include "base/plugins.h"

#include <dlfcn.h>
#include <link.h>

// "" if this code is part of the program itself.
static const char *own_library(void)
{
	static const char anchor = 0;
	Dl_info info;
	struct link_map *map = NULL;
	dladdr1(&anchor, &info, (void **)&map, RTLD_DL_LINKMAP);
	return map ? map->l_name : "";
}

static bool exists(char path[PATH_MAX], const char *folder, const char *below, const char *name)
{
	return snprintf(path, PATH_MAX, "%s%s/%s", folder, below, name) < PATH_MAX &&
	       !access(path, F_OK);
}

// A build has them beside the command and the library, and an installation beside the library.
bool tw_plugin_path(const char *name, char path[PATH_MAX])
{
	static const char installed[] = "/"
#include <lib_from_bin.inc>
					"/tracewalk";
	const char *chosen = secure_getenv("TRACEWALK_PLUGINS"), *library = own_library();
	bool is_chosen = chosen && *chosen;
	TW_AUTO_FREE char *found = realpath(is_chosen  ? chosen
					    : *library ? library
						       : "/proc/self/exe",
					    NULL);
	*path = '\0';
	if (!found || is_chosen)
		return found && exists(path, found, "", name);
	*strrchr(found, '/') = '\0';
	return exists(path, found, "/plugins", name) ||
	       exists(path, found, *library ? "/tracewalk" : installed, name);
}

void tw_plugins_share_symbols(void)
{
	const char *library = own_library();
	void *handle = *library ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) : NULL;
	if (handle)
		dlclose(handle);
}
