// Growing arrays. A zeroed one is empty; free(vec.items) ends it.
#ifndef TW_BASE_VEC_H
#define TW_BASE_VEC_H

#include "base/error.h"

#define TW_VEC(...)                                                                                \
	struct {                                                                                   \
		__VA_ARGS__ *items;                                                                \
		size_t count, capacity;                                                            \
	}

// Makes room for `more` items. False if memory ran out.
#define TW_RESERVE(vec, more)                                                                      \
	((vec)->capacity - (vec)->count >= (more) ||                                               \
	 tw_vec_grow(&(vec)->items, &(vec)->capacity, (vec)->count + (more),                       \
		     sizeof(__typeof__((vec)->items[0]))))

// Makes it hold at least `wanted` items, of which the new ones are zero. False if memory ran out.
#define TW_EXTEND(vec, wanted)                                                                     \
	((vec)->count >= (wanted) || tw_vec_extend(&(vec)->items, &(vec)->count, &(vec)->capacity, \
						   wanted, sizeof(__typeof__((vec)->items[0]))))

// Appends a value. Gives NULL or an error.
#define TW_PUSH(vec, ...)                                                                          \
	(TW_RESERVE(vec, 1) ? ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, NULL)   \
			    : tw_error_no_memory())

#define TW_EACH(item, vec)                                                                         \
	for (__typeof__((vec)->items[0]) *(item) = (vec)->items;                                   \
	     (size_t)((item) - (vec)->items) < (vec)->count; (item)++)

#define TW_SORT(vec, compare)                                                                      \
	((vec)->count                                                                              \
		 ? qsort((vec)->items, (vec)->count, sizeof(__typeof__((vec)->items[0])), compare) \
		 : (void)0)

// It does not compile unless `field` is a uint64_t.
#define TW_SORT_BY(vec, field)                                                                     \
	tw_sort_by((vec)->items, (vec)->count, sizeof((vec)->items[0]),                            \
		   _Generic((vec)->items->field, uint64_t                                          \
			    : offsetof(__typeof__((vec)->items[0]), field)))

// In items sorted by the uint64_t `field`: how many have it at most `key`.
#define TW_RANK(vec, field, key)                                                                   \
	tw_rank((vec)->items, (vec)->count, sizeof((vec)->items[0]),                               \
		offsetof(__typeof__((vec)->items[0]), field), key)

bool tw_vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size);
bool tw_vec_extend(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_size);
void tw_sort_by(void *items, size_t count, size_t item_size, size_t field_offset);
size_t tw_rank(const void *items, size_t count, size_t item_size, size_t field_offset,
	       uint64_t key);

#endif
