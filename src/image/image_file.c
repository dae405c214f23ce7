#include "image/image_file.h"

#include "base/loose_path.h"
#include "image/pe_module.h"
#include "image/symbol_store.h"

#include <limits.h>
#include <stdio.h>
#include <sys/auxv.h>

struct search {
	struct tw_images *images;
	struct tw_image *image;
	// Why the first file that exists was refused.
	struct tw_error *refusal;
	// For a Windows module. The time of its link may be 0.
	uint32_t timestamp, size_bytes;
};

// Without a PDB to name, a Windows module is known by when it was linked and by its size.
static struct tw_error *check_module(const struct search *search, const char *path)
{
	const struct tw_image *image = search->image;
	if (!image->module || image->recorded_id.size || !search->timestamp ||
	    (image->pe.timestamp == search->timestamp &&
	     image->pe.size_bytes == search->size_bytes))
		return NULL;
	return tw_error_new(TW_ERR_MISSING_IMAGE,
			    "the time stamp and size of %s (%08" PRIX32 "%" PRIx32
			    ") differ from the recording's (%08" PRIX32 "%" PRIx32 ")",
			    path, image->pe.timestamp, image->pe.size_bytes, search->timestamp,
			    search->size_bytes);
}

static bool try_path(struct search *search, const char *path)
{
	struct tw_image *image = search->image;
	if (!tw_is_file(path))
		return false;
	struct tw_error *error = tw_image_open_file(search->images, image, path);
	if (!error)
		error = tw_image_check_id(image, path);
	if (!error)
		error = check_module(search, path);
	if (!error && !(image->path = tw_arena_string(&search->images->arena, path)))
		error = tw_error_no_memory();
	if (!error)
		return true;
	tw_image_unload(image);
	tw_error_keep_first(&search->refusal, error);
	return false;
}

static bool try_under(struct search *search, const char *folder, const char *name)
{
	char path[PATH_MAX];
	return snprintf(path, sizeof path, "%s%s%s", folder, *folder && *name != '/' ? "/" : "",
			name) < PATH_MAX &&
	       try_path(search, path);
}

bool tw_perf_store_path(const struct tw_build_id *id, const char *leaf, char *path, size_t size)
{
	char text[TW_BUILD_ID_TEXT_BYTES];
	const char *store = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	if (id->size < 2 || (!store && !home))
		return false;
	tw_build_id_text(id, text);
	return (size_t)snprintf(path, size, "%s%s/.build-id/%.2s/%s%s", store ? store : home,
				store ? "" : "/.debug", text, text + 2, leaf) < size;
}

static bool try_by_id(struct search *search)
{
	// Old versions of perf store the file itself where newer ones have a folder.
	static const char *const leaves[] = { "/elf", "/vdso", "" };
	const struct tw_build_id *id = &search->image->recorded_id;
	char path[PATH_MAX];
	for (size_t i = 0; i < TW_COUNT(leaves); i++)
		if (tw_perf_store_path(id, leaves[i], path, sizeof path) && try_path(search, path))
			return true;
	// The build id makes it safe to take a file from anywhere.
	return id->size &&
	       (try_under(search, search->images->folder, tw_base_name(search->image->name)) ||
		try_path(search, search->image->name));
}

// Without a build id it is taken on trust, like any file, unless a sysroot says that the trace is
// from elsewhere.
static bool try_own_vdso(const struct tw_images *images, struct tw_image *image)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	if (!header || (!image->recorded_id.size && *images->sysroot) ||
	    strcmp(image->name, "[vdso]") != 0)
		return false;
	struct tw_bytes bytes = { (const uint8_t *)header,
				  header->e_shoff + (size_t)header->e_shnum * header->e_shentsize };
	if (tw_succeeded(tw_image_take_bytes(images, image, bytes)) &&
	    tw_succeeded(tw_image_check_id(image, image->name)))
		return true;
	tw_image_unload(image);
	return false;
}

static bool try_candidate(void *search, const char *path)
{
	return path && try_path(search, path);
}

static bool try_module(struct search *search)
{
	struct tw_images *images = search->images;
	const char *path = search->image->name, *name = tw_base_name(path);
	char key[20];
	snprintf(key, sizeof key, "%08" PRIX32 "%" PRIx32, search->timestamp, search->size_bytes);
	return (*images->sysroot &&
		try_candidate(search, tw_loose_path_find(&images->arena, images->sysroot,
							 path + (*path == '/')))) ||
	       tw_symbol_store_search(images, name, key, try_candidate, search) ||
	       try_candidate(search, tw_loose_path_find(&images->arena, images->folder, name));
}

static bool try_everywhere(struct search *search)
{
	const struct tw_image *image = search->image;
	TW_EACH (offered, &search->images->offered)
		if (tw_image_stands_for(*offered, image) && try_path(search, (*offered)->path))
			return true;
	if (try_candidate(search, image->usual_path))
		return true;
	if (image->module)
		return try_module(search);
	const char *sysroot = search->images->sysroot;
	bool is_path = *image->name != '[';
	return ((is_path || *sysroot) && try_under(search, sysroot, image->name)) ||
	       try_by_id(search) || try_own_vdso(search->images, search->image);
}

struct tw_error *tw_image_seek(struct tw_images *images, struct tw_image *image)
{
	struct search search = { images, .image = image };
	if (image->module) {
		TW_TRY(tw_pe_module_recall(images, image));
		image->recorded_id = image->layout.build_id;
		search.timestamp = image->pe.timestamp;
		search.size_bytes = image->pe.size_bytes;
		tw_image_unload(image);
	}
	bool found = try_everywhere(&search);
	if (!found)
		image->problem = tw_arena_format(
			&images->arena,
			"%s: %s; pass %s DIR, or --image FILE%s, with the file that ran",
			image->name,
			search.refusal ? tw_error_message(search.refusal) : "not found",
			image->module ? "--symbol-path" : "--sysroot",
			*image->name == '[' ? "@ADDR" : "");
	image->is_refused = !found && search.refusal;
	tw_error_free(search.refusal);
	TW_NEED(found || image->problem);
	return found || !image->module ? NULL : tw_pe_module_recall(images, image);
}

const char *tw_images_find_file(struct tw_images *images, const char *name)
{
	char path[PATH_MAX];
	const char *const tries[][2] = { { images->sysroot, name },
					 { "", name },
					 { images->folder, tw_base_name(name) } };
	for (size_t i = 0; i < TW_COUNT(tries); i++)
		if (snprintf(path, sizeof path, "%s%s%s", tries[i][0],
			     *tries[i][0] && *tries[i][1] != '/' ? "/" : "",
			     tries[i][1]) < PATH_MAX &&
		    tw_is_file(path))
			return tw_arena_string(&images->arena, path);
	return NULL;
}
