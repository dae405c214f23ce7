#include "record/mirror.h"

#include "image/elf.h"

#include <fcntl.h>
#include <stdio.h>

void tw_mirrored_files_deinit(struct tw_mirrored_files *files)
{
	tw_arena_deinit(&files->arena);
	free(files->files.items);
	tw_map_deinit(&files->numbers);
}

struct tw_error *tw_mirror_init(struct tw_mirror *mirror, struct tw_log *log,
				struct tw_mirrored_files *files, pid_t pid)
{
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/mem", pid);
	*mirror = (struct tw_mirror){
		.log = log, .files = files, .pid = pid, .memory = open(path, O_RDONLY | O_CLOEXEC)
	};
	if (mirror->memory < 0)
		return tw_error_errno("cannot read the program's memory, %s", path);
	mirror->view.space = tw_log_space(log);
	return NULL;
}

void tw_mirror_deinit(struct tw_mirror *mirror)
{
	tw_close_at(&mirror->memory);
	free(mirror->regions.items);
	free(mirror->patches.items);
	tw_map_deinit(&mirror->patch_numbers);
	tw_arena_deinit(&mirror->arena);
}

size_t tw_mirror_read(const struct tw_mirror *mirror, uint64_t address, void *bytes, size_t size)
{
	ssize_t got = pread(mirror->memory, bytes, size, (off_t)address);
	return got < 0 ? 0 : (size_t)got;
}

// A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". `name` is set to its path.
static struct tw_error *look_up(pid_t tid, uint64_t address, struct tw_mirrored_region *region,
				struct tw_buffer *name)
{
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/maps", tid);
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	// A thread that has been killed has none.
	tw_succeeded(tw_file_read_text(path, &text));
	tw_buffer_string(&text, "");
	TW_TRY(tw_buffer_check(&text));
	for (char *rest = (char *)text.data, *line; (line = strsep(&rest, "\n")) && *line;) {
		region->start = strtoull(line, &line, 16);
		region->end = strtoull(line + 1, &line, 16);
		if (address < region->start || address >= region->end)
			continue;
		region->is_executable = line[3] == 'x';
		region->is_volatile = line[2] == 'w' || line[4] == 's';
		region->offset = strtoull(line + strlen(" rwxp"), &line, 16);
		region->origin = tw_hash(region->start - region->offset, line, strlen(line));
		tw_buffer_string(name, line + strcspn(line, "/["));
		return tw_buffer_check(name);
	}
	*region = (struct tw_mirrored_region){ .start = address & -TW_PAGE_BYTES,
					       .end = (address & -TW_PAGE_BYTES) + TW_PAGE_BYTES };
	tw_buffer_string(name, "");
	return tw_buffer_check(name);
}

struct tw_error *tw_mirrored_files_add(struct tw_mirrored_files *files, struct tw_log *log,
				       const char *path, struct tw_mirrored_file *out)
{
	TW_AUTO_FILE struct tw_file file = { 0 };
	if (*path != '/' || !tw_succeeded(tw_file_init(&file, path)) || !tw_is_elf(file.bytes))
		return NULL;
	uint32_t number = tw_map_get(&files->numbers, file.identity, 0);
	if (!number) {
		// The program may rewrite the file, so it is copied and not left mapped.
		struct tw_mirrored_file copy = {
			.bytes = { tw_arena_copy(&files->arena, file.bytes.data, file.bytes.size),
				   file.bytes.size }
		};
		TW_NEED(copy.bytes.data);
		copy.image = tw_log_image(log, path, copy.bytes, 0);
		TW_TRY(TW_PUSH(&files->files, copy));
		number = (uint32_t)files->files.count;
		TW_TRY(tw_map_set(&files->numbers, file.identity, 0, number));
	}
	*out = files->files.items[number - 1];
	return NULL;
}

static struct tw_error *embed_vdso(struct tw_mirror *mirror,
				   const struct tw_mirrored_region *region,
				   struct tw_mirrored_file *out)
{
	uint8_t *bytes = tw_arena_alloc(&mirror->arena, region->end - region->start);
	TW_NEED(bytes);
	out->bytes = (struct tw_bytes){ bytes, tw_mirror_read(mirror, region->start, bytes,
							      region->end - region->start) };
	if (out->bytes.size)
		out->image = tw_log_image(mirror->log, "[vdso]", out->bytes, 0);
	return NULL;
}

static void log_mapping(struct tw_mirror *mirror, uint64_t start, uint64_t end,
			const struct tw_mirrored_region *region, struct tw_bytes bytes)
{
	tw_log_mapping(mirror->log, mirror->view.space, start, end, region->image,
		       region->offset + (start - region->start), bytes);
	mirror->view.mapping_count = mirror->log->mapping_count;
}

static struct tw_error *add_region(struct tw_mirror *mirror, struct tw_mirrored_region *region,
				   const char *name)
{
	struct tw_mirrored_file file = { 0 };
	TW_TRY(strcmp(name, "[vdso]")
		       ? tw_mirrored_files_add(mirror->files, mirror->log, name, &file)
		       : embed_vdso(mirror, region, &file));
	if (region->offset < file.bytes.size) {
		region->image = file.image;
		region->bytes = (struct tw_bytes){ file.bytes.data + region->offset,
						   file.bytes.size - region->offset };
		log_mapping(mirror, region->start, region->end, region, (struct tw_bytes){ 0 });
		if (mirror->on_file)
			TW_TRY(mirror->on_file(mirror->file_context, name, region));
	} else {
		if (!mirror->anonymous_image)
			mirror->anonymous_image =
				tw_log_image(mirror->log, "", (struct tw_bytes){ 0 },
					     (uint64_t)mirror->pid) +
				1;
		region->image = mirror->anonymous_image - 1;
	}
	region->number = mirror->regions.count;
	return TW_PUSH(&mirror->regions, *region);
}

static const struct tw_mirrored_region *newest_at(const struct tw_mirrored_region *regions,
						  size_t count, uint64_t address)
{
	while (count--)
		if (address >= regions[count].start && address < regions[count].end)
			return &regions[count];
	return NULL;
}

struct tw_error *tw_mirror_find(struct tw_mirror *mirror, pid_t tid, uint64_t page,
				struct tw_mirrored_region *out)
{
	const struct tw_mirrored_region *known =
		newest_at(mirror->regions.items, mirror->regions.count, page);
	if (known && known->checked_at == mirror->doubts && page >= known->checked_start &&
	    page < known->checked_end) {
		*out = *known;
		return NULL;
	}
	TW_AUTO_BUFFER struct tw_buffer name = { 0 };
	struct tw_mirrored_region now = { 0 };
	TW_TRY(look_up(tid, page, &now, &name));
	if (!known || known->origin != now.origin)
		TW_TRY(add_region(mirror, &now, (const char *)name.data));
	else
		now.number = known->number;
	struct tw_mirrored_region *region = &mirror->regions.items[now.number];
	region->checked_at = mirror->doubts;
	region->checked_start = now.start;
	region->checked_end = now.end;
	region->is_executable = now.is_executable;
	region->is_volatile = now.is_volatile;
	*out = *region;
	return NULL;
}

// Logs what differs, but not the filler that ends the page. A compiler that goes on to fill that
// then replaces nothing, which is much quicker to decode.
static void update(struct tw_mirror *mirror, const struct tw_mirrored_region *region, uint64_t page,
		   struct tw_mirrored_patch *patch, const uint8_t *now, size_t needed)
{
	size_t start = 0, end = TW_PAGE_BYTES;
	while (!region->bytes.size && end > TW_MAX(needed, patch->size) &&
	       now[end - 1] == now[TW_PAGE_BYTES - 1])
		end--;
	while (start < patch->size && patch->bytes[start] == now[start])
		start++;
	while (end <= patch->size && end > start && patch->bytes[end - 1] == now[end - 1])
		end--;
	if (mirror->on_change)
		mirror->on_change(mirror->change_context, page + start, page + end);
	memcpy(patch->bytes + start, now + start, end - start);
	patch->size = TW_MAX(patch->size, end);
	log_mapping(mirror, page + start, page + end, region,
		    (struct tw_bytes){ now + start, end - start });
}

// `code` lies within one page.
static struct tw_error *reflect(struct tw_mirror *mirror, pid_t tid, uint64_t address,
				struct tw_bytes code)
{
	uint64_t page = address & -TW_PAGE_BYTES;
	struct tw_mirrored_region region;
	TW_TRY(tw_mirror_find(mirror, tid, page, &region));
	uint32_t number = tw_map_get(&mirror->patch_numbers, page, (uint32_t)region.number);
	struct tw_mirrored_patch *patch = number ? mirror->patches.items[number - 1] : NULL;
	struct tw_reader known =
		patch ? tw_reader_at((struct tw_bytes){ patch->bytes, patch->size }, address - page,
				     code.size)
		      : tw_reader_at(region.bytes, address - region.start, code.size);
	if (!known.overrun && !memcmp(known.at, code.data, code.size))
		return NULL;
	if (!patch) {
		TW_NEED(patch = tw_arena_alloc(&mirror->arena, sizeof *patch));
		TW_TRY(TW_PUSH(&mirror->patches, patch));
		TW_TRY(tw_map_set(&mirror->patch_numbers, page, (uint32_t)region.number,
				  (uint32_t)mirror->patches.count));
	}
	uint8_t now[TW_PAGE_BYTES] = { 0 };
	tw_mirror_read(mirror, page, now, sizeof now);
	memcpy(now + (address - page), code.data, code.size);
	update(mirror, &region, page, patch, now, address - page + code.size);
	return NULL;
}

struct tw_error *tw_mirror_reflect(struct tw_mirror *mirror, pid_t tid, uint64_t address,
				   struct tw_bytes code)
{
	for (size_t done = 0, part; done < code.size; done += part) {
		part = TW_MIN(code.size - done, TW_PAGE_BYTES - (address + done) % TW_PAGE_BYTES);
		TW_TRY(reflect(mirror, tid, address + done,
			       (struct tw_bytes){ code.data + done, part }));
	}
	return NULL;
}

bool tw_mirror_fetch(struct tw_mirror *mirror, pid_t tid, struct tw_log_step *step)
{
	uint8_t bytes[TW_INSN_MAX_BYTES];
	size_t size = tw_mirror_read(mirror, step->address, bytes, sizeof bytes);
	enum tw_insn_status status = tw_insn_decode(step->mode, (struct tw_bytes){ bytes, size },
						    step->address, &step->insn);
	if (status == TW_INSN_CUT)
		return false;
	// If it runs after all, it is recorded as a jump, and its bytes give the reader a gap.
	if (status == TW_INSN_INVALID)
		step->insn = (struct tw_insn){ .size_bytes = (uint8_t)size, .kind = TW_INSN_FAR };
	tw_log_fail(mirror->log,
		    tw_mirror_reflect(mirror, tid, step->address,
				      (struct tw_bytes){ bytes, step->insn.size_bytes }));
	step->view = mirror->view;
	return true;
}
