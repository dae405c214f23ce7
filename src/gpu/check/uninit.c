// Reads of shared memory that nothing in the group has written.
#include "gpu/check/check.h"

// An atomic store is an exchange whose result is not wanted.
static bool takes_value(const struct tw_gpu_checked *access)
{
	const struct tw_gpu_touch *touch = access->touch;
	return touch->kind == TW_GPU_READS ||
	       (touch->kind == TW_GPU_UPDATES &&
		(touch->reply_place != TW_GPU_NO_PLACE ||
		 access->op->send.message.atomic != TW_GPU_EXCHANGE));
}

struct tw_error *tw_gpu_check_uninit(struct tw_gpu_check *check,
				     const struct tw_gpu_checked *access)
{
	const struct tw_gpu_touch *touch = access->touch;
	if (!access->is_shared || touch->is_outside)
		return NULL;
	uint8_t *marks = check->written + touch->address;
	size_t size = touch->size_bytes, first = takes_value(access) ? 0 : size;
	while (first < size && (marks[first] || !tw_gpu_is_used(access, first, first + 1)))
		first++;
	if (touch->kind != TW_GPU_READS)
		memset(marks, 1, size);
	return first == size ? NULL
			     : tw_gpu_add_fault(
				       check, access,
				       (struct tw_gpu_fault){ TW_GPU_UNINIT,
							      .address = touch->address + first });
}
