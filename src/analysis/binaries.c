#include "analysis/profile.h"
#include "image/kernel.h"

#include <assert.h>
#include <sys/stat.h>

// perf cuts or pads every build id to this.
#define IDENTITY_BYTES 20

struct tw_error *tw_binaries_init(struct tw_binaries *binaries,
				  const struct tw_open_options *options)
{
	struct tw_images *images = &binaries->memory.images;
	TW_TRY(tw_memory_init(&binaries->memory, options, ""));
	images->takes_any_processor = true;
	for (size_t i = 0; i < options->image_count; i++) {
		struct tw_image *image;
		TW_TRY(tw_images_open(images, options->images[i].path, &image));
		TW_TRY(TW_PUSH(&images->offered, image));
	}
	return NULL;
}

void tw_binaries_deinit(struct tw_binaries *binaries)
{
	TW_EACH (binary, &binaries->all)
		tw_map_deinit(&(*binary)->parents);
	tw_names_forget(&binaries->memory);
	tw_memory_deinit(&binaries->memory);
	free(binaries->all.items);
	free(binaries->bases.items);
	free(binaries->procedures.items);
	tw_map_deinit(&binaries->identities);
	tw_map_deinit(&binaries->claims);
	tw_map_deinit(&binaries->basis_numbers);
	tw_map_deinit(&binaries->procedure_numbers);
	tw_arena_deinit(&binaries->arena);
}

// Its build id; failing that its contents; failing that its name.
static struct tw_bytes identity_of(const struct tw_image *image, const struct tw_build_id *id)
{
	if (id->size)
		return (struct tw_bytes){ id->bytes, IDENTITY_BYTES };
	return image->bytes.size
		       ? tw_image_contents(image)
		       : (struct tw_bytes){ (const uint8_t *)image->name, strlen(image->name) };
}

static struct tw_error *find_binary(struct tw_binaries *binaries, struct tw_image *image,
				    struct tw_binary **out)
{
	const struct tw_build_id *id =
		image->recorded_id.size ? &image->recorded_id : &image->layout.build_id;
	struct tw_bytes identity = identity_of(image, id);
	uint64_t key = tw_hash(0, identity.data, identity.size);
	uint32_t number = tw_map_get(&binaries->identities, key, 0);
	if (number) {
		*out = binaries->all.items[number - 1];
		return NULL;
	}
	struct tw_binary binary = { image->name, (uint32_t)binaries->all.count, *id,
				    .image = image };
	TW_NEED(*out = tw_arena_copy(&binaries->arena, &binary, sizeof binary));
	TW_TRY(TW_PUSH(&binaries->all, *out));
	return tw_map_set(&binaries->identities, key, 0, binary.index + 1);
}

static struct tw_error *check_subject(const struct tw_image *image)
{
	if (!image->layout.format)
		return tw_error_new(TW_ERR_FORMAT, "%s: not an ELF or Windows program or library",
				    image->name);
	if (!image->layout.is_known)
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "%s: its processor is none of x86, x86-64, and little-endian "
				    "Arm and AArch64",
				    image->name);
	TW_EACH (segment, &image->layout.segments)
		if (segment->executable && image->layout.has_code)
			return segment->offset + segment->size_bytes <= image->bytes.size
				       ? NULL
				       : tw_error_new(TW_ERR_FORMAT,
						      "%s: the image is cut short; copy it again",
						      image->name);
	return tw_error_new(
		TW_ERR_FORMAT,
		"%s has no code to load; give the linked program or library, not an object "
		"or debug file",
		image->name);
}

struct tw_error *tw_profile_choose_image(struct tw_profile *profile, const char *path)
{
	struct tw_binaries *binaries = &profile->binaries;
	struct tw_image *image;
	if (binaries->all.count)
		return tw_error_new(TW_ERR_USAGE,
				    "a profile's image is chosen once, before anything is added");
	TW_TRY(tw_images_open(&binaries->memory.images, path, &image));
	TW_TRY(check_subject(image));
	TW_TRY(TW_PUSH(&binaries->memory.images.offered, image));
	return find_binary(binaries, image, &binaries->subject);
}

// The image that a trace has, as one that outlives the trace.
static struct tw_error *copy_image(struct tw_images *images, const struct tw_image *source,
				   struct tw_image **out)
{
	if (source->path) {
		TW_TRY(tw_images_open(images, source->path, out));
		TW_NEED((*out)->name = tw_arena_string(&images->arena, source->name));
		return NULL;
	}
	TW_TRY(tw_images_add(images, source->name, TW_IMAGE_EMBEDDED, out));
	struct tw_bytes contents = tw_image_contents(source);
	tw_buffer_add(&(*out)->unpacked, contents.data, contents.size);
	TW_TRY(tw_buffer_check(&(*out)->unpacked));
	(*out)->bytes = tw_buffer_bytes(&(*out)->unpacked);
	return tw_image_load(images, *out);
}

static bool is_newer(const char *path, const char *other)
{
	struct stat a, b;
	return !stat(path, &a) && !stat(other, &b) && S_ISREG(b.st_mode) && a.st_mtime > b.st_mtime;
}

// An image without a build id can only be taken by its name.
static struct tw_error *identify(struct tw_profile *profile, struct tw_image *image,
				 const struct tw_image *source, struct tw_binary **out)
{
	struct tw_binaries *binaries = &profile->binaries;
	if (source && !image->recorded_id.size) {
		TW_TRY(copy_image(&binaries->memory.images, source, &image));
	} else if (!image->recorded_id.size && *image->name != '[') {
		TW_TRY(tw_image_load(&binaries->memory.images, image));
		if (image->path && is_newer(image->path, profile->input))
			TW_TRY(tw_profile_warn(
				profile, false,
				"%s is newer than %s, which has no build id to check it "
				"by; if it was rebuilt, its costs are at the wrong places",
				image->path, profile->input));
	}
	return find_binary(binaries, image, out);
}

static struct tw_error *find_claimed(struct tw_profile *profile, const struct tw_claim *claim,
				     const char *name, struct tw_binary **out)
{
	struct tw_binaries *binaries = &profile->binaries;
	struct tw_images *images = &binaries->memory.images;
	const struct tw_image *source = claim->source;
	uint64_t contents =
		source && !claim->id.size ? tw_hash(0, source->bytes.data, source->bytes.size) : 0;
	struct tw_image *image;
	TW_TRY(tw_images_intern(images, name, &claim->id, &image));
	uint32_t number = tw_map_get(&binaries->claims, contents, image->index);
	if (number) {
		*out = binaries->all.items[number - 1];
	} else {
		TW_TRY(identify(profile, image, source, out));
		assert(*out);
		TW_TRY(tw_map_set(&binaries->claims, contents, image->index, (*out)->index + 1));
	}
	image = (*out)->image;
	if (claim->name_list && !image->name_list && !image->names && *out != binaries->subject)
		TW_NEED(image->name_list = tw_arena_string(&binaries->arena, claim->name_list));
	if (!source)
		return NULL;
	TW_TRY(tw_image_load(images, image));
	return image->bytes.size ? NULL : copy_image(images, source, &(*out)->image);
}

struct tw_error *tw_profile_claim(struct tw_profile *profile, const struct tw_claim *claim,
				  uint32_t *basis)
{
	struct tw_binaries *binaries = &profile->binaries;
	bool is_kernel = tw_starts_with(claim->name, TW_KERNEL_NAME);
	struct tw_basis made = { .counting = claim->counting,
				 .anchor = is_kernel ? claim->name + strlen(TW_KERNEL_NAME) : "" };
	if (is_kernel)
		made.counting = *made.anchor ? TW_COUNT_FROM_ANCHOR : TW_COUNT_ADDRESSES;
	TW_TRY(find_claimed(profile, claim, is_kernel ? TW_KERNEL_NAME : claim->name,
			    &made.binary));
	made.binary->last_input = profile->input_count;
	uint64_t key = tw_hash(made.counting, made.anchor, strlen(made.anchor));
	*basis = tw_map_get(&binaries->basis_numbers, key, made.binary->index) - 1;
	if (*basis != UINT32_MAX)
		return NULL;
	*basis = (uint32_t)binaries->bases.count;
	TW_NEED(made.anchor = tw_arena_string(&binaries->arena, made.anchor));
	TW_TRY(TW_PUSH(&binaries->bases, made));
	return tw_map_set(&binaries->basis_numbers, key, made.binary->index, *basis + 1);
}

// Without its vmlinux, the kernel may still have a list of names.
static struct tw_error *load(struct tw_binaries *binaries, struct tw_binary *binary)
{
	struct tw_images *images = &binaries->memory.images;
	TW_TRY(tw_image_load(images, binary->image));
	if (binary->image->bytes.size)
		binary->image->name_list = NULL;
	if (strcmp(binary->name, TW_KERNEL_NAME) != 0 || binary->image->bytes.size ||
	    binary->image->name_list || binary->image->names)
		return NULL;
	return tw_kernel_find(images, &binary->id, &binary->image);
}

struct tw_error *tw_binaries_prepare(struct tw_binaries *binaries, uint32_t number)
{
	struct tw_basis *basis = &binaries->bases.items[number];
	if (basis->origin)
		return NULL;
	TW_TRY(load(binaries, basis->binary));
	if (basis->counting != TW_COUNT_FROM_ANCHOR)
		return NULL;
	TW_TRY(tw_binary_read(binaries, basis->binary, TW_NAMES_SYMBOLS));
	basis->origin = TW_UNKNOWN;
	TW_EACH (entry, &basis->binary->image->names->symbols.entries) {
		if (entry->address && !strcmp(entry->name, basis->anchor)) {
			basis->origin = entry->address;
			break;
		}
	}
	return NULL;
}

struct tw_error *tw_binaries_join_kernel(struct tw_binaries *binaries, uint32_t module,
					 uint64_t start, uint32_t kernel, uint64_t anchor)
{
	struct tw_basis *joining = &binaries->bases.items[module],
			*core = &binaries->bases.items[kernel];
	if (joining->origin || binaries->subject)
		return NULL;
	TW_TRY(tw_binaries_prepare(binaries, kernel));
	if (core->binary->image->name_list && core->origin == anchor) {
		joining->binary->image = core->binary->image;
		joining->origin = start;
	}
	return NULL;
}
