// A hash map from a pair of numbers to a non-zero number. A zeroed map is empty. Not thread-safe.
#ifndef TW_BASE_MAP_H
#define TW_BASE_MAP_H

#include "base/error.h"

struct tw_map_slot {
	uint64_t key;
	uint32_t subkey, value;
};

struct tw_map {
	struct tw_map_slot *slots;
	size_t count, capacity;
};

static inline size_t tw_map_home(const struct tw_map *map, uint64_t key, uint32_t subkey)
{
	uint64_t mixed = (key + subkey * (uint64_t)0x100000001) * 0x9e3779b97f4a7c15;
	return mixed >> (__builtin_clzll(map->capacity) + 1);
}

// The slot that holds the key, or the empty one where it belongs. The map must have slots.
static inline struct tw_map_slot *tw_map_slot(const struct tw_map *map, uint64_t key,
					      uint32_t subkey)
{
	for (size_t i = tw_map_home(map, key, subkey);; i++) {
		struct tw_map_slot *slot = &map->slots[i & (map->capacity - 1)];
		if (!slot->value || (slot->key == key && slot->subkey == subkey))
			return slot;
	}
}

// 0 if the key is absent.
static inline uint32_t tw_map_get(const struct tw_map *map, uint64_t key, uint32_t subkey)
{
	return map->capacity ? tw_map_slot(map, key, subkey)->value : 0;
}

static inline void tw_map_prefetch(const struct tw_map *map, uint64_t key, uint32_t subkey)
{
	if (map->capacity)
		__builtin_prefetch(&map->slots[tw_map_home(map, key, subkey)]);
}

struct tw_error *tw_map_set(struct tw_map *map, uint64_t key, uint32_t subkey, uint32_t value);

// Makes room for that many keys in all.
struct tw_error *tw_map_reserve(struct tw_map *map, size_t count);

// The same as the first two for text, which is not stored: it is known by 96 bits of its hash.
uint32_t tw_map_get_text(const struct tw_map *map, const char *text);
struct tw_error *tw_map_set_text(struct tw_map *map, const char *text, uint32_t value);

// Empties it, and keeps its room.
void tw_map_clear(struct tw_map *map);
void tw_map_deinit(struct tw_map *map);

// Chain calls through `seed` to hash several things. Files store the result, so it never changes.
uint64_t tw_hash(uint64_t seed, const void *bytes, size_t size);

#endif
