// Accesses that conflict, by work-items that nothing orders.
//
// A word keeps two accesses of each kind. One that is before a later one gives way to it. Of the
// rest, two that are as far apart as any are enough: no access can be after both and race with a
// third.
#include "gpu/check/check.h"

// A part of a touch that has one stamp.
struct cell {
	struct tw_gpu_shadow_page *page;
	size_t index;
	// From the start of the touch.
	size_t offset;
};

static inline bool is_before(const struct tw_gpu_check *check, struct tw_gpu_stamp then,
			     const struct tw_gpu_checked *access)
{
	return tw_gpu_is_before(&check->order, then, access->stamp, access->is_shared);
}

static bool changes_nothing(const struct tw_gpu_checked *access, struct cell cell)
{
	const struct tw_gpu_group *group = access->thread->group;
	uint64_t address = access->touch->address + cell.offset;
	size_t size = (size_t)1 << cell.page->shift;
	uint8_t held[sizeof(uint32_t)];
	if (access->is_shared)
		memcpy(held, group->shared + address, size);
	else if (!tw_succeeded(tw_gpu_read(group->memory, TW_GPU_PROCESS, address, held, size)))
		return false;
	return !memcmp(held, access->thread->registers + access->touch->data_place + cell.offset,
		       size);
}

static struct tw_error *collide(struct tw_gpu_check *check, const struct tw_gpu_checked *access,
				struct cell cell, unsigned kind, struct tw_gpu_stamp *then)
{
	bool both_write = kind == TW_GPU_WRITES && access->touch->kind == TW_GPU_WRITES;
	if (both_write && changes_nothing(access, cell))
		return NULL;
	struct tw_gpu_fault fault = { TW_GPU_RACES, .stamps[1] = *then, .kinds[1] = (uint8_t)kind,
				      .address = access->touch->address + cell.offset };
	// The writes that are kept must be those of the value in memory.
	if (both_write)
		*then = (struct tw_gpu_stamp){ 0 };
	return tw_gpu_add_fault(check, access, fault);
}

static inline struct tw_error *remember(struct tw_gpu_check *check,
					const struct tw_gpu_checked *access, struct cell cell)
{
	struct tw_gpu_stamp **layers = cell.page->layers[access->touch->kind], now = access->stamp;
	for (size_t i = 0; i < 2; i++) {
		if (TW_UNLIKELY(!layers[i]))
			TW_TRY(tw_gpu_shadow_add_layer(&check->shadow, cell.page->shift,
						       &layers[i]));
		struct tw_gpu_stamp *kept = &layers[i][cell.index];
		if (is_before(check, *kept, access) ||
		    (i && tw_gpu_share_thread(layers[0][cell.index], *kept) &&
		     !tw_gpu_share_thread(*kept, now))) {
			*kept = now;
			break;
		}
		// That of an earlier group races with all that this one would.
		if (!tw_gpu_share_group(*kept, now))
			break;
	}
	return NULL;
}

static inline struct tw_error *check_cell(struct tw_gpu_check *check,
					  const struct tw_gpu_checked *access, struct cell cell)
{
	for (unsigned kind = 0; kind < TW_GPU_TOUCH_KINDS; kind++) {
		struct tw_gpu_stamp **layers = cell.page->layers[kind];
		if (kind == access->touch->kind && kind != TW_GPU_WRITES)
			continue;
		for (size_t i = 0; i < 2 && layers[i]; i++)
			if (TW_UNLIKELY(!is_before(check, layers[i][cell.index], access)))
				TW_TRY(collide(check, access, cell, kind, &layers[i][cell.index]));
	}
	return remember(check, access, cell);
}

static struct tw_error *find_page(struct tw_gpu_check *check, uint64_t address, bool is_shared,
				  struct tw_gpu_shadow_page **out)
{
	const struct tw_gpu_buffer *buffer =
		tw_gpu_buffer_near(check->launch->facts, is_shared, address);
	TW_TRY(tw_gpu_shadow_find(&check->shadow, address / TW_PAGE_BYTES, is_shared, out));
	(*out)->is_private =
		buffer && buffer->kind == TW_GPU_PRIVATE_BUFFER && buffer->address <= address;
	return NULL;
}

struct tw_error *tw_gpu_check_races(struct tw_gpu_check *check, const struct tw_gpu_checked *access)
{
	const struct tw_gpu_touch *touch = access->touch;
	// Without the list of buffers, a pointer may be to private memory.
	if (touch->is_outside ||
	    (touch->region == TW_GPU_IN_FLAT && !check->launch->facts->has_buffers))
		return NULL;
	unsigned shift = (unsigned)__builtin_ctzll(touch->address | touch->size_bytes);
	for (size_t offset = 0, end; offset < touch->size_bytes; offset = end) {
		uint64_t address = touch->address + offset;
		struct tw_gpu_shadow_page *page = tw_gpu_shadow_recent(
			&check->shadow, address / TW_PAGE_BYTES, access->is_shared);
		if (TW_UNLIKELY(!page))
			TW_TRY(find_page(check, address, access->is_shared, &page));
		if (page->is_private)
			break;
		if (TW_UNLIKELY(shift < page->shift))
			TW_TRY(tw_gpu_shadow_split(&check->shadow, page, shift));
		end = offset + ((size_t)1 << page->shift);
		if (tw_gpu_is_used(access, offset, end))
			TW_TRY(check_cell(check, access,
					  (struct cell){ page,
							 address % TW_PAGE_BYTES >> page->shift,
							 offset }));
	}
	return NULL;
}
