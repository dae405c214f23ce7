#include "base/loose_path.h"

#include "base/file.h"

#include <dirent.h>
#include <limits.h>

#define SLASHES "/\\"

// Appends `part` to `path`, as the folder there spells it.
static bool descend(char path[PATH_MAX], const char *part, size_t size)
{
	size_t used = strlen(path);
	if (used + size + 2 > PATH_MAX)
		return false;
	DIR *folder = opendir(path);
	snprintf(path + used, PATH_MAX - used, "/%.*s", (int)size, part);
	bool is_found = !access(path, F_OK);
	for (struct dirent *entry; folder && !is_found && (entry = readdir(folder));) {
		is_found = !strcasecmp(entry->d_name, path + used + 1);
		if (is_found)
			memcpy(path + used + 1, entry->d_name, size);
	}
	if (folder)
		closedir(folder);
	return is_found;
}

static const char *after_part(const char *name)
{
	name += strcspn(name, SLASHES);
	return name + strspn(name, SLASHES);
}

const char *tw_loose_path_find(struct tw_arena *arena, const char *folder, const char *name)
{
	if (*name == '/' && tw_is_file(name))
		return tw_arena_string(arena, name);
	for (name += strspn(name, SLASHES); *name; name = after_part(name)) {
		char path[PATH_MAX];
		const char *part = name;
		snprintf(path, sizeof path, "%s", *folder ? folder : "/");
		while (*part && descend(path, part, strcspn(part, SLASHES)))
			part = after_part(part);
		if (!*part && tw_is_file(path))
			return tw_arena_string(arena, path);
	}
	return NULL;
}
