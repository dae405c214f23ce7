#include "source/perf.h"

struct tw_build_id tw_perf_listed_id(const struct tw_perf_source *source, const char *path)
{
	uint32_t listed = tw_map_get_text(&source->build_id_numbers, path);
	struct tw_bytes id =
		listed ? source->reader.build_ids.items[listed - 1].id : (struct tw_bytes){ 0 };
	return tw_build_id_of(id.data, id.size);
}

// The kernel patches its own code, so only a copy taken from the running kernel is right.
static struct tw_error *add_kernel(struct tw_perf_source *source)
{
	struct tw_recording *recording = source->recording;
	struct tw_images *images = &recording->memory.images;
	const char *core = tw_arena_format(&recording->arena, "%s/kcore_dir/kcore", images->folder);
	TW_NEED(core);
	if (!tw_is_file(core)) {
		TW_TRY(tw_images_add(images, TW_KERNEL_NAME, TW_IMAGE_ABSENT, &source->kernel));
		source->kernel->recorded_id = tw_perf_listed_id(source, TW_KERNEL_NAME);
		source->kernel->problem =
			TW_KERNEL_NAME ": the kernel's code is not in the trace; record with `perf "
				       "record --kcore`, or pass --image FILE@ADDR";
		return NULL;
	}
	TW_TRY(tw_images_open(images, core, &source->kernel));
	source->kernel->name = TW_KERNEL_NAME;
	TW_NEED(source->kernel->name_list = tw_arena_format(
			&recording->arena, "%s/kcore_dir/kallsyms", images->folder));
	return tw_memory_place(&recording->memory, TW_SPACE_KERNEL, source->kernel, TW_UNKNOWN);
}

struct tw_error *tw_perf_list_ids(struct tw_perf_source *source)
{
	for (size_t i = 0; i < source->reader.build_ids.count; i++)
		TW_TRY(tw_map_set_text(&source->build_id_numbers,
				       source->reader.build_ids.items[i].path, (uint32_t)i + 1));
	return NULL;
}

struct tw_error *tw_perf_images_init(struct tw_perf_source *source)
{
	TW_TRY(tw_perf_list_ids(source));
	return add_kernel(source);
}

static bool is_anonymous(const char *path)
{
	static const char *const prefixes[] = { "//anon", "/dev/zero", "/anon_hugepage", "/memfd:",
						"/SYSV",  "[heap]",    "[stack",         "[anon" };
	for (size_t i = 0; i < TW_COUNT(prefixes); i++)
		if (tw_starts_with(path, prefixes[i]))
			return true;
	return !*path;
}

static struct tw_error *find_anonymous(struct tw_perf_source *source, uint64_t pid,
				       struct tw_image **out)
{
	uint32_t known = tw_map_get(&source->anonymous_images, pid, 0);
	if (known) {
		*out = source->recording->memory.images.all.items[known - 1];
		return NULL;
	}
	TW_TRY(tw_recording_add_anonymous(source->recording, pid, TW_IMAGE_ABSENT, out));
	return tw_map_set(&source->anonymous_images, pid, 0, (*out)->index + 1);
}

struct tw_error *tw_perf_find_image(struct tw_perf_source *source, uint64_t pid,
				    struct tw_perf_mapped *mapped)
{
	struct tw_mapping *mapping = &mapped->mapping;
	if (mapping->image)
		return NULL;
	if (mapped->is_kernel) {
		if (mapping->bytes || source->kernel->origin == TW_IMAGE_ABSENT)
			mapping->image = source->kernel;
		return NULL;
	}
	// Making memory executable maps it again, which would hide the functions already put there.
	if (is_anonymous(mapped->path))
		return tw_map_get(&source->jitted, pid, 0)
			       ? NULL
			       : find_anonymous(source, pid, &mapping->image);
	if (!mapped->build_id.size)
		mapped->build_id = tw_perf_listed_id(source, mapped->path);
	// Some kernels give the vdso's address as its offset.
	if (!strcmp(mapped->path, "[vdso]"))
		mapping->offset = 0;
	return tw_images_intern(&source->recording->memory.images, mapped->path, &mapped->build_id,
				&mapping->image);
}
