#include "source/download.h"

#include "format/container.h"

enum machine_flag {
	MACHINE_PHYSICAL = 1 << 0,
	MACHINE_UNPAGED = 1 << 1,
	MACHINE_32_BIT = 1 << 2,
};

struct saver {
	const struct tw_recording *recording;
	struct tw_container_writer writer;
	struct tw_buffer bytes;
	// The pages that hold only packets, by the address of their bytes.
	struct tw_map ring_pages;
};

static void deinit_saver(struct saver *saver)
{
	tw_container_writer_deinit(&saver->writer);
	tw_buffer_deinit(&saver->bytes);
	tw_map_deinit(&saver->ring_pages);
}

static struct tw_error *write_chunk(struct saver *saver, struct tw_chunk chunk,
				    struct tw_bytes bytes)
{
	chunk.flags = TW_CHUNK_REQUIRED;
	TW_TRY(tw_buffer_check(&saver->bytes));
	return tw_container_write(&saver->writer, chunk, bytes);
}

static struct tw_error *add_memory(struct saver *saver)
{
	const struct tw_recording *recording = saver->recording;
	const struct tw_pt_config *config = &recording->config;
	const struct tw_dump *dump = recording->memory.images.dump;
	const struct tw_clock_options *clock = &config->clock;
	uint64_t flags = (dump->is_physical ? MACHINE_PHYSICAL : 0) |
			 (dump->is_unpaged ? MACHINE_UNPAGED : 0) |
			 (config->first_mode == TW_MODE_X86_32 ? MACHINE_32_BIT : 0);
	tw_note_write(&saver->bytes,
		      &(struct tw_note){ TW_NOTE_MACHINE,
					 .numbers = { flags, dump->root, dump->levels } });
	tw_note_write(
		&saver->bytes,
		&(struct tw_note){ TW_NOTE_PROCESSOR,
				   .numbers = { config->cpu.family, config->cpu.model,
						config->cpu.stepping, clock->cpuid_0x15_eax,
						clock->cpuid_0x15_ebx, clock->nom_freq,
						clock->has_mtc_freq ? clock->mtc_freq + 1 : 0 } });
	TW_EACH (module, &dump->modules)
		tw_note_write(&saver->bytes,
			      &(struct tw_note){ TW_NOTE_MODULE,
						 { module->start, module->end, module->offset },
						 module->name,
						 { module->id.bytes, module->id.size } });
	TW_EACH (stream, &recording->streams)
		TW_EACH (piece, &stream->pieces)
			if (piece->size_bytes == TW_PAGE_BYTES)
				TW_TRY(tw_map_set(&saver->ring_pages, (uintptr_t)piece->stored.data,
						  0, 1));
	TW_EACH (page, &dump->pages)
		if (page->data && !tw_map_get(&saver->ring_pages, (uintptr_t)page->data, 0))
			tw_note_write(&saver->bytes,
				      &(struct tw_note){ TW_NOTE_MEMORY,
							 { page->address },
							 .bytes = { page->data, TW_PAGE_BYTES } });
	return NULL;
}

// The target was not asked for code that the user placed, so the file has to hold that.
static struct tw_error *add_placed_images(struct saver *saver, uint64_t *mapping_count)
{
	const struct tw_image *last = NULL;
	uint32_t count = 0;
	tw_note_write(&saver->bytes, &(struct tw_note){ .type = TW_NOTE_SPACE });
	TW_EACH (each, &saver->recording->memory.mappings) {
		const struct tw_mapping *mapping = *each;
		if (mapping->space != TW_SPACE_USER_GIVEN)
			continue;
		if (mapping->image != last) {
			struct tw_bytes contents = tw_image_contents(last = mapping->image);
			tw_note_write(&saver->bytes, &(struct tw_note){ TW_NOTE_IMAGE,
									{ contents.size },
									.text = last->name });
			TW_TRY(write_chunk(saver,
					   (struct tw_chunk){ TW_CHUNK_IMAGE, .subject = count++ },
					   contents));
		}
		tw_note_write(&saver->bytes,
			      &(struct tw_note){ TW_NOTE_MAPPING,
						 .numbers = { 0, mapping->start, mapping->end,
							      count - 1, mapping->offset } });
		++*mapping_count;
	}
	return NULL;
}

static struct tw_error *write_notes(struct saver *saver)
{
	uint64_t mapping_count = 0, number = 0;
	TW_TRY(add_memory(saver));
	TW_TRY(add_placed_images(saver, &mapping_count));
	TW_EACH (thread, &saver->recording->threads) {
		tw_note_write(&saver->bytes,
			      &(struct tw_note){ TW_NOTE_THREAD,
						 .numbers = { thread->pid, thread->tid } });
		if (thread->name)
			tw_note_write(&saver->bytes, &(struct tw_note){ TW_NOTE_NAME,
									{ number },
									.text = thread->name });
		tw_note_write(&saver->bytes,
			      &(struct tw_note){ TW_NOTE_ANCHOR,
						 .numbers = { number, 0, 0, mapping_count } });
		number++;
	}
	TW_EACH (stream, &saver->recording->streams)
		if (stream->truncated)
			tw_note_write(&saver->bytes,
				      &(struct tw_note){ TW_NOTE_CUT,
							 .numbers = { stream->switches->thread } });
	return write_chunk(saver, (struct tw_chunk){ .kind = TW_CHUNK_NOTES },
			   tw_buffer_bytes(&saver->bytes));
}

struct tw_error *tw_download_save(const struct tw_recording *recording, const char *path)
{
	TW_CLEANUP(deinit_saver) struct saver saver = { .recording = recording };
	TW_TRY(tw_container_writer_init(&saver.writer, path));
	TW_TRY(write_notes(&saver));
	uint64_t losses = 0;
	TW_EACH (stream, &recording->streams) {
		// A reader tells a loss by a jump in the offsets.
		losses += stream->follows_loss;
		saver.bytes.size = 0;
		TW_EACH (piece, &stream->pieces)
			tw_buffer_add(&saver.bytes, piece->stored.data, piece->stored.size);
		TW_TRY(write_chunk(&saver,
				   (struct tw_chunk){ TW_CHUNK_HARDWARE_FLOW,
						      .subject = stream->switches->thread,
						      .offset = stream->origin + losses },
				   tw_buffer_bytes(&saver.bytes)));
	}
	return tw_container_writer_commit(&saver.writer);
}

struct tw_error *tw_download_take_note(struct tw_dump **made, const struct tw_note *note)
{
	const uint64_t *numbers = note->numbers;
	if (note->type != TW_NOTE_MACHINE && note->type != TW_NOTE_MODULE &&
	    note->type != TW_NOTE_MEMORY)
		return NULL;
	if (!*made)
		TW_TRY(tw_dump_open(made));
	struct tw_dump *dump = *made;
	if (note->type == TW_NOTE_MACHINE) {
		dump->is_physical = numbers[0] & MACHINE_PHYSICAL;
		dump->is_unpaged = numbers[0] & MACHINE_UNPAGED;
		dump->is_32_bit = numbers[0] & MACHINE_32_BIT;
		dump->root = tw_root_of(numbers[1]);
		dump->levels = numbers[2] == 5 ? 5 : 4;
		return NULL;
	}
	if (note->type == TW_NOTE_MODULE) {
		struct tw_module module = {
			tw_arena_string(&dump->arena, note->text), numbers[0], numbers[1],
			numbers[2], .id = tw_build_id_of(note->bytes.data, note->bytes.size)
		};
		TW_NEED(module.name);
		return TW_PUSH(&dump->modules, module);
	}
	struct tw_bytes copy = { tw_arena_copy(&dump->arena, note->bytes.data, note->bytes.size),
				 note->bytes.size };
	TW_NEED(copy.data || !copy.size);
	return tw_areas_add(&dump->areas, numbers[0], copy, 0, copy.size);
}
