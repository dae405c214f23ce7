#include "export/gdb/process.h"

#include "analysis/functions.h"
#include "base/escape.h"

void tw_gdb_process_deinit(struct tw_gdb_process *process)
{
	free(process->modules.items);
	free(process->files.items);
	tw_arena_deinit(&process->arena);
}

// False if the mapping holds none of the image's code.
static bool find_bias(const struct tw_mapping *mapping, uint64_t *out)
{
	TW_EACH (segment, &mapping->image->layout.segments) {
		*out = mapping->start - mapping->offset + segment->offset - segment->address;
		if (segment->executable &&
		    mapping->offset < segment->offset + segment->size_bytes &&
		    segment->offset < mapping->offset + (mapping->end - mapping->start))
			return true;
	}
	return false;
}

static struct tw_error *add_module(struct tw_gdb_process *process, const struct tw_mapping *mapping)
{
	struct tw_image *image = mapping->image;
	struct tw_gdb_module module = { .image = image };
	TW_TRY(tw_image_load(&process->trace->recording.memory.images, image));
	if (image->layout.format != TW_FORMAT_ELF || !find_bias(mapping, &module.bias))
		return NULL;
	TW_EACH (known, &process->modules)
		if (known->image == image)
			return NULL;
	module.program = tw_program_of(image);
	module.program.is_program &= mapping->space != TW_SPACE_KERNEL;
	TW_EACH (file, &process->files)
		module.name = file->image == image ? file->name : module.name;
	if (!module.name) {
		TW_NEED(module.name = tw_arena_format(&process->arena, "%s%s",
						      *image->name == '/' ? "" : "/", image->name));
		TW_TRY(TW_PUSH(&process->files, module));
	}
	TW_TRY(TW_PUSH(&process->modules, module));
	struct tw_gdb_module *first = process->modules.items;
	if (module.program.is_program && !first->program.is_program) {
		first[process->modules.count - 1] = *first;
		*first = module;
	}
	return NULL;
}

struct tw_error *tw_gdb_process_load(struct tw_gdb_process *process, uint32_t view)
{
	if (process->modules.count && process->view == view)
		return NULL;
	process->view = view;
	process->modules.count = 0;
	TW_EACH (each, &process->trace->recording.memory.mappings) {
		const struct tw_mapping *mapping = *each;
		if (mapping->start < mapping->end && !mapping->symbol &&
		    (tw_trace_mapping(process->trace, view, mapping->start) == mapping ||
		     tw_trace_mapping(process->trace, view, mapping->end - 1) == mapping))
			TW_TRY(add_module(process, mapping));
	}
	return NULL;
}

// gdb wants the address of each one's link map, but only to tell them apart.
void tw_gdb_process_add_libraries(const struct tw_gdb_process *process, struct tw_buffer *out)
{
	tw_buffer_text(out, "<library-list-svr4 version=\"1.0\">");
	for (size_t i = 1; i < process->modules.count; i++) {
		const struct tw_gdb_module *module = &process->modules.items[i];
		tw_buffer_text(out, "<library name=\"");
		tw_escape_html(out, module->name, strlen(module->name));
		tw_buffer_format(out,
				 "\" lm=\"0x%" PRIx32 "\" l_addr=\"0x%" PRIx64
				 "\" l_ld=\"0x%" PRIx64 "\" lmid=\"0x0\"/>",
				 (module->image->index + 1) * 16, module->bias,
				 module->bias + module->program.dynamic);
	}
	tw_buffer_text(out, "</library-list-svr4>");
}

bool tw_gdb_is_linker(const struct tw_gdb_module *module, const char *path)
{
	const char *name = tw_base_name(module->name);
	return path && (!strcmp(name, tw_base_name(path)) || tw_starts_with(name, "ld-"));
}

void tw_gdb_process_add_auxv(const struct tw_gdb_process *process, unsigned word_bytes,
			     struct tw_buffer *out)
{
	const struct tw_gdb_module none = { 0 },
				   *first = process->modules.count ? process->modules.items : &none;
	uint64_t base = 0;
	TW_EACH (module, &process->modules)
		base = tw_gdb_is_linker(module, first->program.interpreter) ? module->bias : base;
	const uint64_t words[] = {
		AT_PHDR,  first->bias + first->program.headers,
		AT_PHENT, first->program.header_bytes,
		AT_PHNUM, first->program.header_count,
		AT_BASE,  base,
		AT_ENTRY, first->bias + first->program.entry,
		AT_NULL,  0,
	};
	for (size_t i = first == &none ? TW_COUNT(words) - 2 : 0; i < TW_COUNT(words); i++)
		tw_buffer_number(out, words[i], word_bytes);
}

struct tw_error *tw_gdb_process_read(const struct tw_gdb_process *process, uint64_t address,
				     uint8_t *bytes, size_t *size)
{
	struct tw_memory *memory = &process->trace->recording.memory;
	struct tw_extent extent;
	bool is_mapped = tw_memory_find(memory, process->view, address, &extent);
	uint64_t alike;
	if (is_mapped &&
	    (extent.mapping->bytes || extent.mapping->image->layout.format != TW_FORMAT_ELF)) {
		*size = TW_MIN(*size, extent.end - address);
		return tw_memory_read(memory, process->view, address, bytes, size);
	}
	TW_EACH (module, &process->modules) {
		const struct tw_image *image = module->image;
		uint64_t offset = tw_layout_offset(&image->layout, address - module->bias);
		if (offset >= image->bytes.size ||
		    !tw_image_is_constant(image, address - module->bias, &alike))
			continue;
		*size = TW_MIN(TW_MIN(*size, alike), image->bytes.size - offset);
		memcpy(bytes, image->bytes.data + offset, *size);
		return NULL;
	}
	*size = 0;
	return NULL;
}
