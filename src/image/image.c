#include "image/image.h"

#include "base/limits.h"
#include "base/new_file.h"
#include "image/image_file.h"
#include "image/msf.h"

#include <stdio.h>

#define MAX_IMAGES ((size_t)1 << 20)

struct tw_error *tw_images_init(struct tw_images *images, const char *sysroot,
				const char *trace_path)
{
	pthread_mutex_init(&images->lock, NULL);
	const char *base = tw_base_name(trace_path);
	images->sysroot = tw_arena_string(&images->arena, sysroot ? sysroot : "");
	images->folder = base == trace_path
				 ? "."
				 : tw_arena_text(&images->arena, trace_path,
						 TW_MAX((size_t)(base - trace_path - 1), 1));
	TW_NEED(images->sysroot && images->folder);
	if (*images->sysroot && !tw_is_folder(sysroot))
		return tw_error_new(TW_ERR_SYSTEM, "%s: the sysroot is not a folder", sysroot);
	return NULL;
}

void tw_image_unload(struct tw_image *image)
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
		tw_image_unload(*image);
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

struct tw_error *tw_image_take_bytes(const struct tw_images *images, struct tw_image *image,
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

struct tw_error *tw_image_open_file(const struct tw_images *images, struct tw_image *image,
				    const char *path)
{
	TW_TRY(tw_file_init(&image->file, path));
	if (!image->file.bytes.size)
		return tw_error_new(TW_ERR_FORMAT, "%s: the file is empty", path);
	return tw_error_about(path, tw_image_take_bytes(images, image, image->file.bytes));
}

struct tw_error *tw_images_open(struct tw_images *images, const char *path, struct tw_image **out)
{
	TW_TRY(tw_images_add(images, path, TW_IMAGE_OPENED, out));
	(*out)->loaded = true;
	(*out)->path = (*out)->name;
	struct tw_error *error = tw_image_open_file(images, *out, path);
	if (error)
		tw_image_unload(*out);
	return error;
}

struct tw_error *tw_images_open_memory(struct tw_images *images, const char *path,
				       struct tw_image **out)
{
	*out = NULL;
	struct tw_error *error = tw_images_open(images, path, out);
	if (!error || !*out)
		return error;
	tw_error_free(error);
	TW_TRY(tw_file_init(&(*out)->file, path));
	(*out)->bytes = (*out)->file.bytes;
	return (*out)->bytes.size ? NULL
				  : tw_error_new(TW_ERR_FORMAT, "%s: the file is empty", path);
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

struct tw_error *tw_image_check_id(const struct tw_image *image, const char *path)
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

static struct tw_error *unpack(struct tw_images *images, struct tw_image *image)
{
	struct tw_error *error =
		image->unpack ? image->unpack(image->unpack_context, &image->unpacked) : NULL;
	if (!error)
		error = tw_image_take_bytes(images, image,
					    image->unpack ? tw_buffer_bytes(&image->unpacked)
							  : image->bytes);
	// The hardware engine packs one file for each path, which may have run as several builds.
	if (!error)
		error = tw_image_check_id(image, image->name);
	if (!error || tw_error_code(error) == TW_ERR_NO_MEMORY)
		return error;
	tw_image_unload(image);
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
		error = tw_image_seek(images, image);
	else if (!image->loaded && image->origin == TW_IMAGE_EMBEDDED)
		error = unpack(images, image);
	if (!image->loaded && !error)
		image->loaded = true;
	pthread_mutex_unlock(&images->lock);
	return error;
}
