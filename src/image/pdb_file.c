#include "image/pdb_file.h"

#include "base/loose_path.h"
#include "image/symbol_store.h"

struct search {
	struct tw_pdb *pdb;
	const struct tw_image *image;
	// Why the first file that exists was refused.
	struct tw_error *refusal;
	struct tw_arena arena;
};

static void deinit_search(struct search *search)
{
	tw_error_free(search->refusal);
	tw_arena_deinit(&search->arena);
}

static bool try_path(void *context, const char *path)
{
	struct search *search = context;
	const struct tw_build_id *id = &search->image->layout.build_id;
	char wanted[TW_BUILD_ID_TEXT_BYTES], found[TW_BUILD_ID_TEXT_BYTES];
	struct tw_error *error = tw_pdb_init(search->pdb, path, search->image->pe.base);
	if (!error && !tw_build_id_matches(id, &search->pdb->id))
		error = tw_error_new(TW_ERR_MISSING_IMAGE,
				     "the GUID and age of %s (%s) differ from the image's (%s)",
				     path, tw_symbol_store_key(&search->pdb->id, found),
				     tw_symbol_store_key(id, wanted));
	if (!error)
		return true;
	tw_pdb_deinit(search->pdb);
	tw_error_keep_first(&search->refusal, error);
	return false;
}

static bool try_under(struct search *search, const char *folder, const char *name)
{
	const char *path = folder && name ? tw_loose_path_find(&search->arena, folder, name) : NULL;
	return path && try_path(search, path);
}

static bool try_beside(struct search *search, const char *file, const char *name)
{
	if (!file)
		return false;
	const char *slash = strrchr(file, '/');
	return try_under(search,
			 slash ? tw_arena_text(&search->arena, file, (size_t)(slash - file)) : ".",
			 name);
}

static bool try_companion(struct search *search)
{
	TW_AUTO_CLOSE int fd = tw_image_open_companion(search->image);
	char path[32];
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	return fd >= 0 && try_path(search, path);
}

static bool try_everywhere(struct search *search, const struct tw_images *images)
{
	const struct tw_image *image = search->image;
	const char *recorded = image->pe.pdb_path, *name = tw_base_name(recorded);
	name = strrchr(name, '\\') ? strrchr(name, '\\') + 1 : name;
	char key[TW_BUILD_ID_TEXT_BYTES];
	return *name && (try_companion(search) || try_beside(search, image->path, name) ||
			 tw_symbol_store_search(images, name,
						tw_symbol_store_key(&image->layout.build_id, key),
						try_path, search) ||
			 (*images->sysroot &&
			  try_under(search, images->sysroot, recorded + (*recorded == '/'))) ||
			 try_under(search, images->folder, name) ||
			 (*recorded == '/' && tw_is_file(recorded) && try_path(search, recorded)));
}

struct tw_error *tw_pdb_file_open(struct tw_pdb *pdb, const struct tw_images *images,
				  const struct tw_image *image, const char **problem)
{
	TW_CLEANUP(deinit_search) struct search search = { pdb, .image = image };
	*problem = NULL;
	if (!image->pe.pdb_path || try_everywhere(&search, images) || !search.refusal)
		return NULL;
	TW_NEED(*problem = tw_arena_format(
			&pdb->arena,
			"%s: %s, so it is not used; pass --symbol-path DIR with that build's PDB",
			image->name, tw_error_message(search.refusal)));
	return NULL;
}
