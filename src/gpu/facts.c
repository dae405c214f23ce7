#include "gpu/facts.h"

#include "base/utf8.h"

const char *tw_gpu_name_copy(struct tw_arena *arena, const char *name)
{
	char *copy = tw_arena_string(arena, name);
	for (size_t at = 0, end = strlen(name), size; copy && at < end; at += size) {
		uint32_t code;
		size = tw_utf8_read((const uint8_t *)name + at, end - at, &code);
		if (tw_character_is_unsafe(code))
			memset(copy + at, '?', size);
	}
	return copy;
}

size_t tw_gpu_facts_note_count(const struct tw_gpu_facts *facts)
{
	return facts->buffers.count + (facts->debug.elf.size ? 3 : 1);
}

struct tw_note tw_gpu_facts_note(const struct tw_gpu_facts *facts, size_t index)
{
	const struct tw_note others[] = {
		{ TW_NOTE_ITEMS, .numbers = { facts->offset[0], facts->offset[1], facts->offset[2],
					      facts->group_size[0], facts->group_size[1],
					      facts->group_size[2], facts->has_buffers } },
		{ TW_NOTE_DEBUG, .bytes = facts->debug.elf },
		{ TW_NOTE_PROGRAM, .text = facts->debug.path, facts->debug.text },
	};
	if (index >= facts->buffers.count)
		return others[index - facts->buffers.count];
	const struct tw_gpu_buffer *buffer = &facts->buffers.items[index];
	return (struct tw_note){ TW_NOTE_BUFFER,
				 { buffer->address, buffer->size_bytes, buffer->kind },
				 buffer->name,
				 { (const uint8_t *)buffer->type, strlen(buffer->type) } };
}

static struct tw_error *copy_bytes(struct tw_arena *arena, struct tw_bytes bytes,
				   struct tw_bytes *out)
{
	TW_NEED(out->data = (const uint8_t *)tw_arena_text(arena, (const char *)bytes.data,
							   bytes.size));
	out->size = bytes.size;
	return NULL;
}

struct tw_error *tw_gpu_facts_take_note(struct tw_gpu_facts *facts, const struct tw_note *note,
					struct tw_arena *arena)
{
	struct tw_bytes type;
	switch (note->type) {
	case TW_NOTE_ITEMS:
		memcpy(facts->offset, note->numbers, sizeof facts->offset);
		memcpy(facts->group_size, note->numbers + 3, sizeof facts->group_size);
		facts->has_buffers = note->numbers[6];
		return NULL;
	case TW_NOTE_DEBUG:
		return copy_bytes(arena, note->bytes, &facts->debug.elf);
	case TW_NOTE_PROGRAM:
		TW_NEED(facts->debug.path = tw_arena_string(arena, note->text));
		return copy_bytes(arena, note->bytes, &facts->debug.text);
	case TW_NOTE_BUFFER:
		TW_TRY(copy_bytes(arena, note->bytes, &type));
		struct tw_gpu_buffer buffer = { note->numbers[0], note->numbers[1],
						tw_gpu_name_copy(arena, note->text),
						tw_gpu_name_copy(arena, (const char *)type.data),
						TW_MIN(note->numbers[2], TW_GPU_OTHER_BUFFER) };
		TW_NEED(buffer.name && buffer.type);
		return TW_PUSH(&facts->buffers, buffer);
	default:
		return NULL;
	}
}

// One of unknown size reaches up to the next.
const struct tw_gpu_buffer *tw_gpu_buffer_near(const struct tw_gpu_facts *facts, bool is_shared,
					       uint64_t address)
{
	const struct tw_gpu_buffer *below = NULL, *above = NULL;
	TW_EACH (buffer, &facts->buffers) {
		if ((buffer->kind == TW_GPU_SHARED_BUFFER) != is_shared)
			continue;
		if (buffer->size_bytes != TW_UNKNOWN && tw_gpu_buffer_holds(buffer, address, 1))
			return buffer;
		if (buffer->address > address)
			above = above && above->address <= buffer->address ? above : buffer;
		else
			below = below && below->address >= buffer->address ? below : buffer;
	}
	if (!below || !above || above->size_bytes == TW_UNKNOWN)
		return below ? below : above;
	return below->size_bytes != TW_UNKNOWN &&
			       above->address - address <
				       address - below->address - below->size_bytes
		       ? above
		       : below;
}

uint32_t tw_gpu_buffer_element_bytes(const struct tw_gpu_buffer *buffer)
{
	static const struct {
		const char *name;
		uint32_t size_bytes;
	} types[] = { { "char", 1 }, { "short", 2 }, { "int", 4 },   { "long", 8 },
		      { "half", 2 }, { "float", 4 }, { "double", 8 } };
	const char *type = buffer->type + (*buffer->type == 'u');
	for (size_t i = 0; i < TW_COUNT(types); i++) {
		if (!tw_starts_with(type, types[i].name))
			continue;
		char *end;
		unsigned long count = strtoul(type + strlen(types[i].name), &end, 10);
		if (!*end && count <= 16)
			return types[i].size_bytes * (uint32_t)(count == 3 ? 4 : TW_MAX(count, 1));
	}
	return 0;
}

void tw_gpu_name_address(const struct tw_gpu_facts *facts, bool is_shared, uint64_t address,
			 char *text, size_t text_size)
{
	const struct tw_gpu_buffer *buffer = tw_gpu_buffer_near(facts, is_shared, address);
	bool is_named = buffer && *buffer->name;
	int64_t offset = (int64_t)(address - (is_named ? buffer->address : 0));
	int64_t each = is_named ? tw_gpu_buffer_element_bytes(buffer) : 0;
	if (each && offset % each == 0)
		snprintf(text, text_size, "%s[%" PRId64 "]", buffer->name, offset / each);
	else if (is_named || is_shared)
		snprintf(text, text_size, "%s%c0x%" PRIx64, is_named ? buffer->name : "shared",
			 offset < 0 ? '-' : '+', offset < 0 ? -(uint64_t)offset : (uint64_t)offset);
	else
		snprintf(text, text_size, "0x%" PRIx64, address);
}
