// The names of a GPU's registers and memory: r24.9:f, f0.1, out[17], shared+0x10.
//
// A target that is a register has the register's index in the lower half of its address, and a
// number of bytes into it in the upper. It may reach into the registers that follow.
#ifndef TW_TRACE_GPU_PLACES_H
#define TW_TRACE_GPU_PLACES_H

#include "gpu/rerun.h"
#include <tracewalk/lanes.h>

// The general registers, and those with names.
#define TW_GPU_REGISTER_COUNT 138

// NULL past the last.
const struct tw_register_info *tw_gpu_register(uint32_t index);

// False if `text` is no register, or no part of one. `lanes` are those of the launch.
bool tw_gpu_register_parse(const char *text, uint32_t lanes, struct tw_target *out,
			   struct tw_element *element);
// Takes a type such as :f off the end of `text`, if it has one.
bool tw_gpu_type_take(char *text, struct tw_element *out);
// A buffer, one of its elements, or `shared`. The size is 0 where it is not known.
struct tw_error *tw_gpu_buffer_parse(const struct tw_gpu_surveyed *in, const char *text,
				     struct tw_target *out, struct tw_element *element);

struct tw_element tw_gpu_element_of(enum tw_gen_type type);

static inline uint64_t tw_gpu_target_address(const struct tw_gpu_buffer *buffer)
{
	return buffer->address + (buffer->kind == TW_GPU_SHARED_BUFFER ? TW_SHARED_MEMORY : 0);
}

// Fails unless the target has bytes, and any register of it exists.
struct tw_error *tw_gpu_span_of(const struct tw_target *target, uint32_t slot,
				struct tw_gpu_span *out);

// Fills in the name. `stride` is in elements: 0 for one by itself, and 1 for neighbours.
void tw_gpu_name_registers(unsigned place, unsigned stride, struct tw_named_value *out);

// Names some bytes of the rerun's group, and reads them as they are now. An `element` that is
// zeroed, or does not fit, gives way to the buffer's own or to hexadecimal.
struct tw_error *tw_gpu_read_named(struct tw_gpu_rerun *rerun, struct tw_gpu_span span,
				   struct tw_element element, struct tw_named_value *out);

#endif
