#include "image/kernel.h"

#include "image/debug_file.h"

#include <limits.h>

static bool is_running(const struct tw_build_id *id)
{
	TW_AUTO_BUFFER struct tw_buffer notes = { 0 };
	struct tw_build_id running = { 0 };
	if (tw_succeeded(tw_file_read_text("/sys/kernel/notes", &notes)))
		tw_elf_find_build_id(tw_reader_of(tw_buffer_bytes(&notes)), 4, &running);
	return tw_build_id_matches(id, &running);
}

struct tw_error *tw_kernel_find(struct tw_images *images, const struct tw_build_id *id,
				struct tw_image **image)
{
	char path[PATH_MAX];
	struct tw_image *found;
	if (!id->size)
		return NULL;
	if (tw_debug_file_path(images->sysroot, id, path) && tw_is_file(path) &&
	    tw_succeeded(tw_images_open(images, path, &found)) &&
	    tw_build_id_matches(id, &found->layout.build_id))
		*image = found;
	else if (tw_perf_store_path(id, "/kallsyms", path, sizeof path) && tw_is_file(path))
		TW_NEED((*image)->name_list = tw_arena_string(&images->arena, path));
	else if (is_running(id))
		(*image)->name_list = "/proc/kallsyms";
	return NULL;
}
