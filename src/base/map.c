#include "base/map.h"

#include "base/arena.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static void free_slots(const struct tw_map *map)
{
	size_t size = map->capacity * sizeof *map->slots;
	if (size < TW_MIB)
		free(map->slots);
	else
		tw_pages_free(map->slots, size);
}

struct tw_error *tw_map_reserve(struct tw_map *map, size_t count)
{
	struct tw_map larger = { .count = map->count, .capacity = TW_MAX(map->capacity, 16) };
	while (count * 3 > larger.capacity * 2)
		larger.capacity *= 2;
	if (larger.capacity == map->capacity)
		return NULL;
	size_t size = larger.capacity * sizeof *larger.slots;
	larger.slots = size < TW_MIB ? calloc(larger.capacity, sizeof *larger.slots)
				     : tw_pages_alloc(size);
	TW_NEED(larger.slots);
	for (size_t i = 0; i < map->capacity; i++) {
		const struct tw_map_slot *slot = &map->slots[i];
		if (slot->value)
			*tw_map_slot(&larger, slot->key, slot->subkey) = *slot;
	}
	free_slots(map);
	*map = larger;
	return NULL;
}

struct tw_error *tw_map_set(struct tw_map *map, uint64_t key, uint32_t subkey, uint32_t value)
{
	if (map->count * 3 >= map->capacity * 2)
		TW_TRY(tw_map_reserve(map, map->count + 1));
	struct tw_map_slot *slot = tw_map_slot(map, key, subkey);
	map->count += !slot->value;
	*slot = (struct tw_map_slot){ key, subkey, value };
	return NULL;
}

uint32_t tw_map_get_text(const struct tw_map *map, const char *text)
{
	size_t size = strlen(text);
	return tw_map_get(map, tw_hash(0, text, size), (uint32_t)tw_hash(1, text, size));
}

struct tw_error *tw_map_set_text(struct tw_map *map, const char *text, uint32_t value)
{
	size_t size = strlen(text);
	return tw_map_set(map, tw_hash(0, text, size), (uint32_t)tw_hash(1, text, size), value);
}

void tw_map_clear(struct tw_map *map)
{
	if (map->count)
		memset(map->slots, 0, map->capacity * sizeof *map->slots);
	map->count = 0;
}

void tw_map_deinit(struct tw_map *map)
{
	free_slots(map);
	*map = (struct tw_map){ 0 };
}

uint64_t tw_hash(uint64_t seed, const void *bytes, size_t size)
{
	return XXH64(bytes, size, seed);
}
