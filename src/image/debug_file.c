#include "image/debug_file.h"

#include "base/new_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"

// A debug file of another build would give wrong names and lines, so it must prove itself.
static bool belongs(const struct tw_image *image, const char *path, GElf_Word checksum)
{
	TW_AUTO_FILE struct tw_file file = { 0 };
	TW_CLEANUP(tw_layout_deinit) struct tw_layout elf = { 0 };
	if (!tw_is_file(path) || !tw_succeeded(tw_file_init(&file, path)) ||
	    file.identity == image->file.identity || !tw_is_elf(file.bytes))
		return false;
	if (!image->layout.build_id.size)
		return crc32_z(0, file.bytes.data, file.bytes.size) == checksum;
	return tw_succeeded(tw_elf_read(&elf, file.bytes)) &&
	       tw_build_id_matches(&image->layout.build_id, &elf.build_id);
}

bool tw_debug_file_path(const char *root, const struct tw_build_id *id, char path[PATH_MAX])
{
	char text[TW_BUILD_ID_TEXT_BYTES];
	tw_build_id_text(id, text);
	return id->size >= 2 &&
	       snprintf(path, PATH_MAX, "%s" DEBUG_FOLDER "/.build-id/%.2s/%s.debug", root, text,
			text + 2) < PATH_MAX;
}

static bool find_by_id(const struct tw_debug_file *file, char path[PATH_MAX])
{
	const struct tw_build_id *id = &file->image->layout.build_id;
	const char *const roots[] = { file->sysroot, "" };
	for (size_t i = 0; i < TW_COUNT(roots); i++)
		if (tw_debug_file_path(roots[i], id, path) && belongs(file->image, path, 0))
			return true;
	return tw_perf_store_path(id, "/debug", path, PATH_MAX) && belongs(file->image, path, 0);
}

static bool find_by_link(const struct tw_debug_file *file, const char *link, GElf_Word checksum,
			 char path[PATH_MAX])
{
	const struct tw_image *image = file->image;
	const char *found = image->path ? image->path : image->name;
	const struct {
		const char *root, *above, *beside, *below;
	} places[] = {
		{ "", "", found, "" },
		{ "", "", found, ".debug/" },
		{ file->sysroot, "", image->name, "" },
		{ file->sysroot, DEBUG_FOLDER, image->name, "" },
		{ "", DEBUG_FOLDER, found, "" },
	};
	for (size_t i = 0; i < TW_COUNT(places); i++) {
		const char *beside = places[i].beside;
		int size = snprintf(path, PATH_MAX, "%s%s%.*s%s%s", places[i].root, places[i].above,
				    (int)(tw_base_name(beside) - beside), beside, places[i].below,
				    link);
		if (size < PATH_MAX && belongs(image, path, checksum))
			return true;
	}
	return false;
}

static int find_debug_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
			   const char *file_name, const char *link, GElf_Word checksum,
			   char **found)
{
	struct tw_debug_file *file = *context;
	char path[PATH_MAX];
	Dwarf_Addr bias;
	// Once it has the DWARF, libdw comes back for the file that dwz shares among images.
	dwfl_module_info(module, NULL, NULL, NULL, &bias, NULL, NULL, NULL);
	bool is_for_image = bias == (Dwarf_Addr)-1;
	char usual_link[NAME_MAX + 1];
	snprintf(usual_link, sizeof usual_link, "%s.debug", tw_base_name(file->image->name));
	if (is_for_image && file->image->companion)
		return tw_image_open_companion(file->image);
	if (is_for_image && (find_by_id(file, path) ||
			     find_by_link(file, link ? link : usual_link, checksum, path))) {
		*found = strdup(path);
		tw_file_deinit(&file->separate);
		tw_error_free(tw_file_init(&file->separate, path));
		return open(path, O_RDONLY | O_CLOEXEC);
	}
	// libdw takes milliseconds to load its client for debuginfod, even if there is no server.
	const char *servers = getenv("DEBUGINFOD_URLS");
	if (is_for_image && !(servers && *servers))
		return -1;
	return dwfl_standard_find_debuginfo(module, context, name, base, file_name, link, checksum,
					    found);
}

// libdw needs a file of its own to read, since it changes what it maps.
static int open_image(const struct tw_image *image)
{
	return image->path ? open(image->path, O_RDONLY | O_CLOEXEC) : tw_memory_file(image->bytes);
}

void tw_debug_file_init(struct tw_debug_file *file, const struct tw_image *image,
			const char *sysroot)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_debug_file,
						  .section_address = dwfl_offline_section_address };
	*file = (struct tw_debug_file){ image, sysroot, .session = dwfl_begin(&callbacks) };
	int fd = file->session ? open_image(image) : -1;
	if (fd < 0)
		return;
	file->module = dwfl_report_elf(file->session, image->name,
				       image->path ? image->path : image->name, fd, 0, true);
	dwfl_report_end(file->session, NULL, NULL);
	if (!file->module) {
		close(fd);
		return;
	}
	void **context;
	dwfl_module_info(file->module, &context, NULL, NULL, NULL, NULL, NULL, NULL);
	*context = file;
}

void tw_debug_file_deinit(struct tw_debug_file *file)
{
	TW_EACH (mapping, &file->mappings)
		tw_guard_close(mapping->guard);
	free(file->mappings.items);
	tw_file_deinit(&file->separate);
	dwfl_end(file->session);
}

static struct tw_error *guard(struct tw_debug_file *file, Elf *elf)
{
	size_t size;
	const char *bytes = elf_rawfile(elf, &size);
	TW_EACH (mapping, &file->mappings)
		if (mapping->elf == elf)
			return NULL;
	if (!bytes)
		return NULL;
	char name[PATH_MAX];
	snprintf(name, sizeof name, "%s or its debug file", file->image->name);
	TW_TRY(TW_PUSH(&file->mappings, (struct tw_debug_mapping){ .elf = elf }));
	return tw_guard_open_written((struct tw_bytes){ (const uint8_t *)bytes, size }, name,
				     &file->mappings.items[file->mappings.count - 1].guard);
}

struct tw_error *tw_debug_file_count_symbols(struct tw_debug_file *file, int *out)
{
	GElf_Sym symbol;
	GElf_Addr address;
	Elf *holder = NULL;
	TW_TRY(guard(file, dwfl_module_getelf(file->module, &address)));
	*out = dwfl_module_getsymtab(file->module);
	dwfl_module_getsym_info(file->module, 0, &symbol, &address, NULL, &holder, NULL);
	return guard(file, holder);
}

struct tw_error *tw_debug_file_dwarf(struct tw_debug_file *file, Dwarf_Addr *bias, Dwarf **out)
{
	TW_TRY(guard(file, dwfl_module_getelf(file->module, &(GElf_Addr){ 0 })));
	*out = dwfl_module_getdwarf(file->module, bias);
	TW_TRY(guard(file, dwarf_getelf(*out)));
	return guard(file, dwarf_getelf(dwarf_getalt(*out)));
}

struct tw_error *tw_debug_file_check(const struct tw_debug_file *file)
{
	TW_EACH (mapping, &file->mappings)
		TW_TRY(tw_guard_check(mapping->guard));
	return tw_guard_check(file->separate.guard);
}
