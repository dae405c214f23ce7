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

bool tw_plugin_path(const char *name, char path[PATH_MAX])
{
	const char *chosen = secure_getenv("TRACEWALK_PLUGINS"), *library = own_library();
	bool is_chosen = chosen && *chosen;
	TW_AUTO_FREE char *found = realpath(is_chosen  ? chosen
					    : *library ? library
						       : "/proc/self/exe",
					    NULL);
	if (found && !is_chosen)
		*strrchr(found, '/') = '\0';
	return snprintf(path, PATH_MAX, "%s/%s%s", found ? found : "", is_chosen ? "" : "plugins/",
			name) < PATH_MAX &&
	       found && !access(path, F_OK);
}

void tw_plugins_share_symbols(void)
{
	const char *library = own_library();
	void *handle = *library ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) : NULL;
	if (handle)
		dlclose(handle);
}
