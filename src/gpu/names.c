#include "gpu/names.h"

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

static struct tw_error *intern(struct tw_gpu_names *names, const char *text, uint32_t *number)
{
	if ((*number = tw_map_get_text(&names->by_text, text)))
		return NULL;
	const char *copy = tw_gpu_name_copy(&names->arena, text);
	TW_NEED(copy);
	TW_TRY(TW_PUSH(&names->texts, copy));
	return tw_map_set_text(&names->by_text, text, *number = (uint32_t)names->texts.count);
}

struct tw_error *tw_gpu_names_add(struct tw_gpu_names *names, struct tw_bytes message)
{
	struct tw_reader in = tw_reader_of(message);
	TW_TRY(intern(names, tw_reader_string(&in), &names->awaited));
	const uint8_t *code = in.at, *end = code;
	for (uint32_t word; !tw_gen_is_padding(word = tw_reader_u32(&in)) &&
			    tw_reader_take(&in, tw_gen_insn_bytes(word) - sizeof word);)
		end = in.at;
	size_t size = names->awaited_bytes = (size_t)(end - code);
	return tw_map_set(&names->by_code, tw_hash(0, code, size), (uint32_t)size, names->awaited);
}

struct tw_error *tw_gpu_names_find(struct tw_gpu_names *names, struct tw_bytes code,
				   const char **out)
{
	uint64_t hash = tw_hash(0, code.data, code.size);
	uint32_t number = tw_map_get(&names->by_code, hash, (uint32_t)code.size);
	// The driver may have put addresses into the code.
	if (!number && code.size == names->awaited_bytes)
		number = names->awaited;
	if (number == names->awaited)
		names->awaited = 0;
	if (!number) {
		char text[32];
		snprintf(text, sizeof text, "unnamed_%08" PRIx32, (uint32_t)hash);
		TW_TRY(intern(names, text, &number));
	}
	*out = names->texts.items[number - 1];
	return NULL;
}

void tw_gpu_names_deinit(struct tw_gpu_names *names)
{
	tw_map_deinit(&names->by_code);
	tw_map_deinit(&names->by_text);
	free(names->texts.items);
	tw_arena_deinit(&names->arena);
}
