#include "image/source_text.h"

#include "base/loose_path.h"
#include "image/gpu_image.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

struct tw_error *tw_source_texts_map(struct tw_source_texts *texts, struct tw_source_map map)
{
	size_t size = strlen(map.from);
	while (size && strchr("/\\", map.from[size - 1]))
		size--;
	map = (struct tw_source_map){ tw_arena_text(&texts->arena, map.from, size),
				      tw_arena_string(&texts->arena, map.to) };
	TW_NEED(map.from && map.to);
	return TW_PUSH(&texts->maps, map);
}

static bool exists(char path[PATH_MAX], const char *folder, const char *name)
{
	return snprintf(path, PATH_MAX, "%s%s", folder, name) < PATH_MAX && tw_is_file(path);
}

// Windows tells neither the letter case nor the two slashes apart.
static bool is_under(const char *name, const char *folder)
{
	for (; *folder; name++, folder++)
		if (!*name || (tolower((unsigned char)*name) != tolower((unsigned char)*folder) &&
			       !(strchr("/\\", *name) && strchr("/\\", *folder))))
			return false;
	return strchr("/\\", *name);
}

static const char *locate_windows(struct tw_source_texts *texts, const struct tw_images *images,
				  const char *name)
{
	const char *path = NULL;
	TW_EACH (map, &texts->maps)
		if (!path && is_under(name, map->from))
			path = tw_loose_path_find(&texts->arena, map->to,
						  name + strlen(map->from) +
							  !!name[strlen(map->from)]);
	return path || !*images->sysroot ? path
					 : tw_loose_path_find(&texts->arena, images->sysroot, name);
}

static bool locate(struct tw_source_texts *texts, const struct tw_images *images, const char *name,
		   char path[PATH_MAX])
{
	const char *found = tw_is_windows_path(name) ? locate_windows(texts, images, name) : NULL;
	if (found)
		return exists(path, "", found);
	TW_EACH (map, &texts->maps) {
		size_t size = strlen(map->from);
		if (tw_starts_with(name, map->from) && (!name[size] || name[size] == '/') &&
		    exists(path, map->to, name + size))
			return true;
	}
	return (*name == '/' && exists(path, images->sysroot, name)) || exists(path, "", name);
}

static struct tw_error *load(struct tw_source_texts *texts, const struct tw_images *images,
			     const char *name, struct tw_source_file *file)
{
	char path[PATH_MAX];
	struct tw_bytes held = { 0 };
	// The file may have been edited since.
	TW_EACH (image, &images->all)
		if (!held.data && (*image)->origin == TW_IMAGE_EMBEDDED)
			held = tw_gpu_image_source((*image)->bytes, name);
	bool is_found = locate(texts, images, name, path);
	if (held.data)
		tw_buffer_add(&file->text, held.data, held.size);
	else if (!is_found || !tw_succeeded(tw_file_read_text(path, &file->text)))
		return NULL;
	TW_TRY(tw_buffer_check(&file->text));
	TW_AUTO_FREE char *absolute = is_found ? realpath(path, NULL) : NULL;
	TW_NEED(file->path = tw_arena_string(&texts->arena, absolute   ? absolute
							    : is_found ? path
								       : name));
	struct tw_reader in = tw_reader_of(tw_buffer_bytes(&file->text));
	for (struct tw_bytes line; tw_reader_line(&in, &line);)
		TW_TRY(TW_PUSH(&file->lines, line));
	return NULL;
}

struct tw_error *tw_source_texts_read(struct tw_source_texts *texts, const struct tw_images *images,
				      const struct tw_location *location,
				      struct tw_source_line *out)
{
	uint32_t number = tw_map_get_text(&texts->file_numbers, location->file);
	if (!number) {
		TW_TRY(TW_PUSH(&texts->files, (struct tw_source_file){ 0 }));
		number = (uint32_t)texts->files.count;
		TW_TRY(load(texts, images, location->file, &texts->files.items[number - 1]));
		TW_TRY(tw_map_set_text(&texts->file_numbers, location->file, number));
	}
	const struct tw_source_file *file = &texts->files.items[number - 1];
	struct tw_bytes line = location->line && location->line <= file->lines.count
				       ? file->lines.items[location->line - 1]
				       : (struct tw_bytes){ 0 };
	*out = (struct tw_source_line){ file->path, (const char *)line.data, line.size };
	return NULL;
}

void tw_source_texts_deinit(struct tw_source_texts *texts)
{
	TW_EACH (file, &texts->files) {
		tw_buffer_deinit(&file->text);
		free(file->lines.items);
	}
	free(texts->files.items);
	free(texts->maps.items);
	tw_map_deinit(&texts->file_numbers);
	tw_arena_deinit(&texts->arena);
}
