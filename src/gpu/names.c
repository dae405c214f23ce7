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

static uint32_t take(struct tw_gpu_names *names, struct tw_gpu_awaited *launch)
{
	uint32_t name = launch->name;
	size_t later = --names->awaited.count - (size_t)(launch - names->awaited.items);
	memmove(launch, launch + 1, later * sizeof *launch);
	return name;
}

struct tw_error *tw_gpu_names_add(struct tw_gpu_names *names, struct tw_bytes message)
{
	struct tw_reader in = tw_reader_of(message);
	const char *name = tw_reader_string(&in);
	const uint8_t *code = in.at, *end = code;
	for (uint32_t word; !tw_gen_is_padding(word = tw_reader_u32(&in)) &&
			    tw_reader_take(&in, tw_gen_insn_bytes(word) - sizeof word);)
		end = in.at;
	struct tw_gpu_awaited launch = { .size_bytes = (uint32_t)(end - code) };
	launch.hash = tw_hash(0, code, launch.size_bytes);
	if (*name) {
		TW_TRY(intern(names, name, &launch.name));
		return TW_PUSH(&names->awaited, launch);
	}
	for (size_t i = names->awaited.count; i-- && !launch.name;)
		if (names->awaited.items[i].hash == launch.hash)
			launch.name = take(names, &names->awaited.items[i]);
	return NULL;
}

// Kernels may have the same code, and then only their order tells them apart.
static uint32_t recognise(struct tw_gpu_names *names, uint64_t hash, uint32_t size_bytes)
{
	TW_EACH (launch, &names->awaited)
		if (launch->hash == hash)
			return take(names, launch);
	// The driver may have put addresses into the code.
	TW_EACH (launch, &names->awaited)
		if (launch->size_bytes == size_bytes)
			return take(names, launch);
	// It splits a launch whose groups differ in size.
	return tw_map_get(&names->by_code, hash, size_bytes);
}

struct tw_error *tw_gpu_names_find(struct tw_gpu_names *names, struct tw_bytes code,
				   struct tw_gpu_launch *launch)
{
	uint64_t hash = tw_hash(0, code.data, code.size);
	uint32_t number = recognise(names, hash, (uint32_t)code.size);
	if (!number) {
		char text[32];
		snprintf(text, sizeof text, "unnamed_%08" PRIx32, (uint32_t)hash);
		TW_TRY(intern(names, text, &number));
	}
	launch->name = names->texts.items[number - 1];
	return tw_map_set(&names->by_code, hash, (uint32_t)code.size, number);
}

void tw_gpu_names_deinit(struct tw_gpu_names *names)
{
	tw_map_deinit(&names->by_code);
	tw_map_deinit(&names->by_text);
	free(names->texts.items);
	free(names->awaited.items);
	tw_arena_deinit(&names->arena);
}
