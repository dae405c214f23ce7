#include "image/decorated.h"

#include "base/buffer.h"
#include "isa/llvm.h"

#include <ctype.h>

#define IMPORT_SUFFIX "@import"
// The compiler replaces a longer name by its hash.
#define MAX_NAME_BYTES 4096
#define MAX_SCOPES 32

// The scopes come innermost first, each ended by an @, and another @ ends the list.
static const char *undecorate_scopes(struct tw_arena *arena, const char *name)
{
	bool is_constructor = tw_starts_with(name, "??0"),
	     is_destructor = tw_starts_with(name, "??1");
	const char *scopes[MAX_SCOPES], *at = name + (is_constructor || is_destructor ? 3 : 1);
	size_t count = 0;
	for (; *at != '@'; at = strchr(at, '@') + 1) {
		if (count == MAX_SCOPES || *at == '?' || isdigit((unsigned char)*at) ||
		    !strchr(at, '@'))
			return name;
		scopes[count++] = at;
	}
	if (!count)
		return name;
	TW_AUTO_BUFFER struct tw_buffer plain = { 0 };
	while (count--)
		tw_buffer_format(&plain, "%.*s%s", (int)strcspn(scopes[count], "@"), scopes[count],
				 count ? "::" : "");
	if (is_constructor || is_destructor)
		tw_buffer_format(&plain, "::%s%.*s", is_destructor ? "~" : "",
				 (int)strcspn(*scopes, "@"), *scopes);
	return plain.failed ? NULL : tw_arena_text(arena, (const char *)plain.data, plain.size);
}

const char *tw_undecorate(struct tw_arena *arena, const char *name)
{
	if (*name != '?' || strlen(name) > MAX_NAME_BYTES)
		return name;
	const char *suffix = tw_ends_with(name, IMPORT_SUFFIX) ? IMPORT_SUFFIX : "";
	TW_AUTO_FREE char *decorated = strndup(name, strlen(name) - strlen(suffix));
	TW_AUTO_FREE char *whole = decorated ? tw_llvm_undecorate(decorated) : NULL;
	const char *plain = whole || !decorated ? whole : undecorate_scopes(arena, decorated);
	return plain ? tw_arena_format(arena, "%s%s", plain, suffix) : NULL;
}

const char *tw_undecorate_x86(struct tw_arena *arena, const char *name)
{
	if (*name == '?')
		return name;
	const char *end = strrchr(name, '@');
	if (!end || end == name || !end[1] || end[1 + strspn(end + 1, "0123456789")])
		return name + (*name == '_' && name[1]);
	if (end[-1] == '@')
		end--;
	else
		name += *name == '_' || *name == '@';
	return tw_arena_text(arena, name, (size_t)(end - name));
}
