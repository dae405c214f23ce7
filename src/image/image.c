#include "image/image.h"

#include "base/limits.h"
#include "base/loose_path.h"
#include "image/msf.h"
#include "image/pe_module.h"
#include "image/symbol_store.h"

#include <limits.h>
#include <stdio.h>
#include <sys/auxv.h>

#define MAX_IMAGES ((size_t)1 << 20)

struct tw_error *tw_images_init(struct tw_images *images, const char *sysroot,
				const char *trace_path)
{
	pthread_mutex_init(&images->lock, NULL);
	const char *base = tw_base_name(trace_path);
	images->sysroot = tw_arena_string(&images->arena, sysroot ? sysroot : "");
	images->folder = base == trace_path ? "."
					    : tw_arena_text(&images->arena, trace_path,
							    (size_t)(base - trace_path - 1));
	TW_NEED(images->sysroot && images->folder);
	if (*images->sysroot && !tw_is_folder(sysroot))
		return tw_error_new(TW_ERR_SYSTEM, "%s: the sysroot is not a folder", sysroot);
	return NULL;
}

static void unload(struct tw_image *image)
{
	tw_layout_deinit(&image->layout);
	tw_pe_deinit(&image->pe);
	tw_file_deinit(&image->file);
	tw_buffer_deinit(&image->unpacked);
	image->bytes = (struct tw_bytes){ 0 };
}

void tw_images_deinit(struct tw_images *images)
{
	TW_EACH (image, &images->all)
		unload(*image);
	tw_dump_close(images->dump);
	free(images->all.items);
	free(images->offered.items);
	tw_map_deinit(&images->by_name);
	tw_arena_deinit(&images->arena);
}

struct tw_error *tw_images_add(struct tw_images *images, const char *name,
			       enum tw_image_origin origin, struct tw_image **out)
{
	TW_TRY(tw_limit_check(images->all.count + 1, MAX_IMAGES, "images", TW_REMEDY_SHORTER));
	struct tw_image *image = tw_arena_alloc(&images->arena, sizeof *image);
	TW_NEED(image);
	image->name = tw_arena_string(&images->arena, name);
	TW_NEED(image->name);
	image->index = (uint32_t)images->all.count;
	image->origin = origin;
	*out = image;
	return TW_PUSH(&images->all, image);
}

struct tw_error *tw_images_intern(struct tw_images *images, const char *name,
				  const struct tw_build_id *id, struct tw_image **out)
{
	uint64_t key = tw_hash(0, name, strlen(name));
	uint32_t subkey = (uint32_t)tw_hash(key, id->bytes, id->size);
	uint32_t known = tw_map_get(&images->by_name, key, subkey);
	if (known) {
		*out = images->all.items[known - 1];
		return NULL;
	}
	TW_TRY(tw_images_add(images, name, TW_IMAGE_SOUGHT, out));
	(*out)->recorded_id = *id;
	return tw_map_set(&images->by_name, key, subkey, (*out)->index + 1);
}

struct tw_error *tw_images_check_processor(const struct tw_images *images,
					   const struct tw_image *image)
{
	if (images->takes_any_processor || !image->layout.format ||
	    (image->layout.is_known &&
	     (image->layout.mode >= TW_MODE_AARCH64) == images->is_for_arm))
		return NULL;
	return tw_error_new(TW_ERR_FORMAT, "%s for another processor than %s",
			    image->layout.format == TW_FORMAT_PE ? "a Windows image"
								 : "an ELF file",
			    images->is_for_arm ? "little-endian Arm" : "x86");
}

static struct tw_error *take_bytes(const struct tw_images *images, struct tw_image *image,
				   struct tw_bytes bytes)
{
	image->bytes = bytes;
	if (tw_is_elf(bytes)) {
		TW_TRY(tw_elf_read(&image->layout, bytes));
	} else if (tw_is_pe(bytes)) {
		TW_TRY(tw_pe_read(&image->pe, &image->layout, bytes));
		image->bytes = image->pe.loaded;
		if (image->loaded_at)
			tw_pe_relocate(&image->pe, image->loaded_at);
	} else if (tw_is_msf(bytes)) {
		return tw_error_new(TW_ERR_FORMAT, "a PDB, which has no code; name its image, and "
						   "its folder with --symbol-path DIR");
	}
	return tw_images_check_processor(images, image);
}

static struct tw_error *open_file(const struct tw_images *images, struct tw_image *image,
				  const char *path)
{
	TW_TRY(tw_file_init(&image->file, path));
	if (!image->file.bytes.size)
		return tw_error_new(TW_ERR_FORMAT, "%s: the file is empty", path);
	return tw_error_about(path, take_bytes(images, image, image->file.bytes));
}

struct tw_error *tw_images_open(struct tw_images *images, const char *path, struct tw_image **out)
{
	TW_TRY(tw_images_add(images, path, TW_IMAGE_OPENED, out));
	(*out)->loaded = true;
	(*out)->path = (*out)->name;
	return open_file(images, *out, path);
}

static bool has_recorded_id(const struct tw_image *image, const struct tw_image *file)
{
	return image->recorded_id.size &&
	       tw_build_id_matches(&image->recorded_id, &file->layout.build_id);
}

bool tw_image_stands_for(const struct tw_image *offered, const struct tw_image *image)
{
	return image->origin == TW_IMAGE_SOUGHT &&
	       (has_recorded_id(image, offered) ||
		!(image->module ? strcasecmp : strcmp)(tw_base_name(offered->name),
						       tw_base_name(image->name)));
}

static struct tw_error *check_id(const struct tw_image *image, const char *path)
{
	if (!image->recorded_id.size || has_recorded_id(image, image))
		return NULL;
	char wanted[TW_BUILD_ID_TEXT_BYTES], found[TW_BUILD_ID_TEXT_BYTES];
	return tw_error_new(TW_ERR_MISSING_IMAGE,
			    "the build id of %s (%s) differs from the recording's (%s)", path,
			    image->layout.build_id.size
				    ? tw_build_id_text(&image->layout.build_id, found)
				    : "none",
			    tw_build_id_text(&image->recorded_id, wanted));
}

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
	struct tw_error *error = open_file(search->images, image, path);
	if (!error)
		error = check_id(image, path);
	if (!error)
		error = check_module(search, path);
	if (!error && !(image->path = tw_arena_string(&search->images->arena, path)))
		error = tw_error_no_memory();
	if (!error)
		return true;
	unload(image);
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
	if (tw_succeeded(take_bytes(images, image, bytes)) &&
	    tw_succeeded(check_id(image, image->name)))
		return true;
	unload(image);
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

static struct tw_error *seek(struct tw_images *images, struct tw_image *image)
{
	struct search search = { images, .image = image };
	if (image->module) {
		TW_TRY(tw_pe_module_recall(images, image));
		image->recorded_id = image->layout.build_id;
		search.timestamp = image->pe.timestamp;
		search.size_bytes = image->pe.size_bytes;
		unload(image);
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

static struct tw_error *unpack(struct tw_images *images, struct tw_image *image)
{
	struct tw_error *error =
		image->unpack ? image->unpack(image->unpack_context, &image->unpacked) : NULL;
	if (!error)
		error = take_bytes(images, image,
				   image->unpack ? tw_buffer_bytes(&image->unpacked)
						 : image->bytes);
	if (!error || tw_error_code(error) == TW_ERR_NO_MEMORY)
		return error;
	unload(image);
	image->problem = tw_arena_format(&images->arena,
					 "%s: %s; pass --image FILE@ADDR with the file that ran",
					 image->name, tw_error_message(error));
	tw_error_free(error);
	TW_NEED(image->problem);
	return NULL;
}

int tw_image_open_companion(const struct tw_image *image)
{
	TW_AUTO_BUFFER struct tw_buffer bytes = { 0 };
	const struct tw_image *companion = image->companion;
	if (!companion || !companion->unpack ||
	    !tw_succeeded(companion->unpack(companion->unpack_context, &bytes)))
		return -1;
	return tw_memory_file(tw_buffer_bytes(&bytes));
}

struct tw_error *tw_image_load(struct tw_images *images, struct tw_image *image)
{
	struct tw_error *error = NULL;
	pthread_mutex_lock(&images->lock);
	if (!image->loaded && image->origin == TW_IMAGE_SOUGHT)
		error = seek(images, image);
	else if (!image->loaded && image->origin == TW_IMAGE_EMBEDDED)
		error = unpack(images, image);
	if (!image->loaded && !error)
		image->loaded = true;
	pthread_mutex_unlock(&images->lock);
	return error;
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
