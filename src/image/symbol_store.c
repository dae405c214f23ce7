#include "image/symbol_store.h"

#include "base/loose_path.h"

#include <limits.h>

struct search {
	const char *name, *key;
	tw_candidate_fn *receive;
	void *context;
	struct tw_arena arena;
};

static void deinit_search(struct search *search)
{
	tw_arena_deinit(&search->arena);
}

// A large store has a further level of folders, named by the first two letters.
static bool search_folder(struct search *search, const char *folder)
{
	const char *name = search->name;
	const char *const places[] = { tw_arena_format(&search->arena, "%.2s/%s/%s/%s", name, name,
						       search->key, name),
				       name };
	for (size_t i = 0; i < TW_COUNT(places); i++) {
		const char *path =
			places[i] ? tw_loose_path_find(&search->arena, folder, places[i]) : NULL;
		if (path && search->receive(search->context, path))
			return true;
	}
	return false;
}

// As in srv*/cache*https://server;/builds, where whatever is no folder here is passed over.
static bool search_list(struct search *search, const char *list)
{
	for (size_t size; list && *(list += strspn(list, ";* \"")); list += size) {
		char folder[PATH_MAX];
		size = strcspn(list, ";*\"");
		snprintf(folder, sizeof folder, "%.*s", (int)TW_MIN(size, PATH_MAX), list);
		if (tw_is_folder(tw_trim(folder)) && search_folder(search, folder))
			return true;
	}
	return false;
}

bool tw_symbol_store_search(const struct tw_images *images, const char *name, const char *key,
			    tw_candidate_fn *receive, void *context)
{
	TW_CLEANUP(deinit_search) struct search search = { name, key, receive, context, { 0 } };
	return search_list(&search, images->symbol_path) ||
	       search_list(&search, getenv("_NT_SYMBOL_PATH")) ||
	       search_list(&search, getenv("_NT_ALT_SYMBOL_PATH"));
}

const char *tw_symbol_store_key(const struct tw_build_id *id, char text[TW_BUILD_ID_TEXT_BYTES])
{
	size_t guid_bytes = TW_PDB_ID_BYTES - 4;
	for (size_t i = 0; i < guid_bytes; i++)
		snprintf(text + 2 * i, 3, "%02X", id->bytes[i]);
	snprintf(text + 2 * guid_bytes, 9, "%" PRIX32,
		 __builtin_bswap32((uint32_t)tw_load(id->bytes + guid_bytes, 4)));
	return text;
}
