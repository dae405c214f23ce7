// An ELF or PE image goes in whole, with its debug file. Of other code, only what ran does, with
// its function's name.
#include "export/packing.h"

#include "image/names.h"

#define WINDOW_BYTES (16 * TW_KIB)

void tw_packing_deinit(struct tw_packing *packing)
{
	tw_log_deinit(&packing->log);
	free(packing->pieces.items);
	tw_map_deinit(&packing->piece_numbers);
	tw_map_deinit(&packing->spaces);
	tw_map_deinit(&packing->images);
	tw_map_deinit(&packing->bare_images);
}

struct tw_error *tw_packing_space(struct tw_packing *packing, uint32_t view, uint32_t *out)
{
	uint32_t space = packing->job->trace->recording.memory.views.items[view].space;
	*out = tw_map_get(&packing->spaces, space, 0) - 1;
	return *out == UINT32_MAX ? tw_map_set(&packing->spaces, space, 0,
					       (*out = tw_log_space(&packing->log)) + 1)
				  : NULL;
}

// `file` and `unpacked` hold the bytes, if there are any.
static struct tw_error *find_companion(struct tw_trace *trace, struct tw_image *image,
				       struct tw_file *file, struct tw_buffer *unpacked,
				       struct tw_bytes *out)
{
	const char *path = NULL;
	if (image->companion && image->companion->unpack) {
		TW_TRY(image->companion->unpack(image->companion->unpack_context, unpacked));
		*out = tw_buffer_bytes(unpacked);
		return NULL;
	}
	TW_TRY(tw_names_read(&trace->recording.memory, image, TW_NAMES_SYMBOLS | TW_NAMES_LINES));
	if (image->names->debug.module)
		dwfl_module_info(image->names->debug.module, NULL, NULL, NULL, NULL, NULL, NULL,
				 &path);
	if (path && strcmp(path, image->path ? image->path : image->name) != 0)
		TW_TRY(tw_file_init(file, path));
	*out = file->bytes.size ? file->bytes : image->names->pdb.msf.file.bytes;
	return NULL;
}

static struct tw_error *add_image(struct tw_packing *packing, struct tw_image *image, uint32_t *out)
{
	struct tw_trace *trace = packing->job->trace;
	TW_AUTO_FILE struct tw_file file = { 0 };
	TW_AUTO_BUFFER struct tw_buffer unpacked = { 0 };
	struct tw_bytes companion = { 0 };
	if ((*out = tw_map_get(&packing->images, image->index, 0) - 1) != UINT32_MAX)
		return NULL;
	pthread_mutex_lock(&trace->names_lock);
	struct tw_error *error = find_companion(trace, image, &file, &unpacked, &companion);
	pthread_mutex_unlock(&trace->names_lock);
	TW_TRY(error);
	*out = tw_log_image(&packing->log, image->name, tw_image_contents(image), 0);
	if (companion.size) {
		uint32_t number = tw_log_image(&packing->log, "[debug]", companion, 0);
		tw_note_write(&packing->log.notes,
			      &(struct tw_note){ TW_NOTE_COMPANION, .numbers = { *out, number } });
	}
	return tw_map_set(&packing->images, image->index, 0, *out + 1);
}

static struct tw_error *add_bare_image(struct tw_packing *packing, const char *name, uint32_t *out)
{
	if ((*out = tw_map_get_text(&packing->bare_images, name) - 1) != UINT32_MAX)
		return NULL;
	tw_note_write(&packing->log.notes,
		      &(struct tw_note){ TW_NOTE_IMAGE, .numbers = { 0, 0, true }, .text = name });
	return tw_map_set_text(&packing->bare_images, name,
			       (*out = packing->log.image_count++) + 1);
}

static void narrow(struct tw_extent *extent, uint64_t start, uint64_t end)
{
	extent->start = TW_MAX(extent->start, start);
	extent->end = TW_MIN(extent->end, end);
}

// To what surrounds `address` and has its name.
static struct tw_error *narrow_to_symbol(struct tw_trace *trace, uint32_t view, uint64_t address,
					 const struct tw_symbol *symbol, struct tw_extent *extent)
{
	uint64_t start = address - symbol->offset, last = address;
	for (uint64_t step = TW_MIB; step; step /= 2) {
		struct tw_symbol other = { 0 };
		if (step < extent->end - last)
			TW_TRY(tw_code_symbol(trace, view, last + step, 0, &other));
		last += other.name && last + step - other.offset == start ? step : 0;
	}
	narrow(extent, start, last + 1);
	return NULL;
}

static struct tw_error *describe_unfiled(struct tw_packing *packing, uint32_t view,
					 struct tw_code_piece wanted, struct tw_extent *extent,
					 struct tw_note *note)
{
	const struct tw_mapping *mapping = extent->mapping;
	struct tw_symbol symbol;
	uint32_t image;
	TW_TRY(tw_code_symbol(packing->job->trace, view, wanted.start, 0, &symbol));
	if (symbol.name)
		TW_TRY(narrow_to_symbol(packing->job->trace, view, wanted.start, &symbol, extent));
	else if (mapping->image->name_list || mapping->image->layout.format ||
		 strcmp(symbol.image, mapping->image->name) != 0)
		narrow(extent, wanted.start, wanted.end);
	TW_TRY(add_bare_image(packing, symbol.image, &image));
	for (size_t i = 0; i < mapping->line_count; i++) {
		const struct tw_generated_line *line = &mapping->lines[i];
		uint64_t address = TW_MAX(mapping->start + line->address, extent->start);
		tw_note_write(&packing->log.notes,
			      &(struct tw_note){ TW_NOTE_LINE,
						 .numbers = { address - extent->start, line->line },
						 .text = line->file });
	}
	note->text = symbol.name;
	note->numbers[3] = image;
	note->numbers[4] = symbol.image_address - wanted.start;
	return NULL;
}

static struct tw_error *add_piece(struct tw_packing *packing, uint32_t view, uint32_t space,
				  struct tw_code_piece wanted, struct tw_extent extent)
{
	struct tw_memory *memory = &packing->job->trace->recording.memory;
	const struct tw_mapping *mapping = extent.mapping;
	struct tw_image *image = mapping->image;
	struct tw_note note = { TW_NOTE_MAPPING,
				.numbers = { space, 0, 0, 0, mapping->offset - mapping->start } };
	uint32_t number;
	TW_TRY(tw_image_load(&memory->images, image));
	bool is_filed = image->layout.format && !image->name_list && !mapping->symbol &&
			!image->problem && tw_image_contents(image).size;
	if (is_filed) {
		TW_TRY(add_image(packing, image, &number));
		note.numbers[3] = number;
	} else {
		TW_TRY(describe_unfiled(packing, view, wanted, &extent, &note));
	}
	if (!is_filed || mapping->bytes || extent.dumped.data) {
		uint64_t window = wanted.start - wanted.start % WINDOW_BYTES;
		if (!note.text)
			narrow(&extent, window, tw_add_clamped(window, WINDOW_BYTES));
		TW_TRY(tw_memory_code(memory, &extent, &note.bytes));
		if (note.bytes.size > wanted.start - extent.start)
			extent.end = extent.start + note.bytes.size;
		else
			note.bytes.size = 0;
	}
	note.numbers[1] = extent.start;
	note.numbers[2] = extent.end;
	note.numbers[4] += extent.start;
	tw_note_write(&packing->log.notes, &note);
	packing->log.mapping_count++;
	TW_EACH (old, &packing->pieces)
		old->is_hidden |= old->space == space && old->source != mapping &&
				  old->start < extent.end && old->end > extent.start;
	return TW_PUSH(&packing->pieces,
		       (struct tw_packed_piece){ mapping, extent.start, extent.end, space, false });
}

// `out` becomes one more than the index of the piece that holds the start, or 0 if nothing does.
static struct tw_error *find_piece(struct tw_packing *packing, uint32_t view,
				   struct tw_code_piece wanted, size_t *out)
{
	struct tw_extent extent;
	uint32_t space;
	*out = 0;
	if (!tw_memory_find(&packing->job->trace->recording.memory, view, wanted.start, &extent))
		return NULL;
	TW_TRY(tw_packing_space(packing, view, &space));
	for (*out = packing->pieces.count; *out; --*out) {
		const struct tw_packed_piece *piece = &packing->pieces.items[*out - 1];
		if (piece->source == extent.mapping && piece->space == space && !piece->is_hidden &&
		    piece->start <= wanted.start && piece->end > wanted.start)
			return NULL;
	}
	TW_TRY(add_piece(packing, view, space, wanted, extent));
	*out = packing->pieces.count;
	return NULL;
}

struct tw_error *tw_packing_cover(struct tw_packing *packing, uint32_t view, uint64_t start,
				  uint64_t end)
{
	for (size_t number = 1; number && start < end;) {
		TW_TRY(find_piece(packing, view, (struct tw_code_piece){ start, end }, &number));
		start = number ? packing->pieces.items[number - 1].end : end;
	}
	return NULL;
}

struct tw_error *tw_packing_cover_run(struct tw_packing *packing, const struct tw_item *run)
{
	size_t number = tw_map_get(&packing->piece_numbers, run->value, run->space);
	if (number && !packing->pieces.items[number - 1].is_hidden)
		return NULL;
	const struct tw_block *block =
		tw_graph_block(packing->job->trace->graph, (uint32_t)run->value);
	struct tw_code_piece wanted = { block->address, tw_block_end(block) };
	// A listing names where a branch would have gone.
	if (block->kind >= TW_INSN_JUMP && block->kind <= TW_INSN_CONDITIONAL)
		TW_TRY(tw_packing_cover(packing, run->space, block->target, block->target + 1));
	TW_TRY(tw_packing_cover(packing, run->space, wanted.start, wanted.end));
	TW_TRY(find_piece(packing, run->space, wanted, &number));
	return number && packing->pieces.items[number - 1].end >= wanted.end
		       ? tw_map_set(&packing->piece_numbers, run->value, run->space,
				    (uint32_t)number)
		       : NULL;
}
