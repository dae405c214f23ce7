// Accesses outside a buffer or shared memory. The hardware's own limits are rounded up, and a
// pointer has none, so the sizes are those that the program gave.
#include "gpu/check/check.h"

// The driver binds a buffer from a whole word.
#define BINDING_BYTES 4
#define SHARED_ADDRESSES 0x10000

// Whether the touch may be meant for that buffer.
static inline bool is_candidate(const struct tw_gpu_touch *touch,
				const struct tw_gpu_buffer *buffer)
{
	return (buffer->kind == TW_GPU_SHARED_BUFFER) == (touch->region == TW_GPU_IN_SHARED) &&
	       buffer->size_bytes != TW_UNKNOWN &&
	       (touch->region != TW_GPU_IN_BUFFER || buffer->address - touch->base < BINDING_BYTES);
}

static inline bool holds(const struct tw_gpu_touch *touch, const struct tw_gpu_buffer *buffer,
			 uint64_t address, size_t size)
{
	return is_candidate(touch, buffer) && tw_gpu_buffer_holds(buffer, address, size);
}

// The buffer that an address is in, or has run out of. Without one, it is the hardware's window.
static struct tw_gpu_buffer find_buffer(const struct tw_gpu_facts *facts,
					const struct tw_gpu_touch *touch, uint64_t address)
{
	const struct tw_gpu_buffer *found = NULL;
	if (touch->region != TW_GPU_IN_BUFFER)
		found = tw_gpu_buffer_near(facts, touch->region == TW_GPU_IN_SHARED, address);
	TW_EACH (buffer, &facts->buffers)
		found = !found && is_candidate(touch, buffer) ? buffer : found;
	if (found && (found->size_bytes != TW_UNKNOWN || touch->region == TW_GPU_IN_FLAT))
		return *found;
	return (struct tw_gpu_buffer){ touch->base, touch->extent_bytes, "", "",
				       touch->region == TW_GPU_IN_SHARED ? TW_GPU_SHARED_BUFFER
									 : TW_GPU_OTHER_BUFFER };
}

static bool is_inside(struct tw_gpu_check *check, const struct tw_gpu_touch *touch,
		      uint64_t address, size_t size)
{
	const struct tw_gpu_facts *facts = check->launch->facts;
	if (touch->region != TW_GPU_IN_FLAT && address - touch->base + size > touch->extent_bytes)
		return false;
	if (!facts->has_buffers)
		return true;
	TW_EACH (buffer, &facts->buffers) {
		if (holds(touch, buffer, address, size)) {
			check->holder = buffer;
			return true;
		}
	}
	struct tw_gpu_buffer nearest = find_buffer(facts, touch, address);
	return tw_gpu_buffer_holds(&nearest, address, size);
}

// An offset that has wrapped round was meant to be negative.
static uint64_t unwrap(const struct tw_gpu_touch *touch, uint64_t address)
{
	uint64_t span = touch->region == TW_GPU_IN_SHARED ? SHARED_ADDRESSES : UINT64_C(1) << 32;
	bool has_wrapped = touch->region != TW_GPU_IN_FLAT &&
			   address - touch->base > (span + touch->extent_bytes) / 2;
	return has_wrapped ? address - span : address;
}

struct tw_error *tw_gpu_check_bounds(struct tw_gpu_check *check,
				     const struct tw_gpu_checked *access)
{
	const struct tw_gpu_touch *touch = access->touch;
	if ((check->holder && !touch->is_outside &&
	     holds(touch, check->holder, touch->address, touch->size_bytes)) ||
	    is_inside(check, touch, touch->address, touch->size_bytes))
		return NULL;
	for (size_t i = 0; i < touch->size_bytes; i++) {
		if (!tw_gpu_is_used(access, i, i + 1) ||
		    is_inside(check, touch, touch->address + i, 1))
			continue;
		uint64_t address = unwrap(touch, touch->address + i);
		bool is_before_all = access->is_shared && (int64_t)address < 0;
		return tw_gpu_add_fault(
			check, access,
			(struct tw_gpu_fault){ TW_GPU_BOUNDS, .address = address,
					       .buffer =
						       find_buffer(check->launch->facts, touch,
								   is_before_all ? 0 : address) });
	}
	return NULL;
}
