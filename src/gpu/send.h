// Where a message's addresses and data lie in its payload.
#ifndef TW_GPU_SEND_H
#define TW_GPU_SEND_H

#include "gpu/kernel.h"

// More than the longest payload and reply that a descriptor can ask for.
#define TW_GPU_PAYLOAD_BYTES (48 * TW_GEN_REGISTER_BYTES)

// Its descriptor may be in a register.
struct tw_gpu_message tw_gpu_message_now(const struct tw_gpu_thread *thread,
					 const struct tw_gpu_op *op);
// Joins the two parts of an access's payload.
struct tw_error *tw_gpu_gather(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
			       const struct tw_gpu_message *message, uint8_t *payload);

static inline size_t tw_gpu_data_place(const struct tw_gpu_message *message)
{
	return message->request == TW_GPU_BLOCK
		       ? TW_GEN_REGISTER_BYTES + message->register_offset
		       : (message->has_header ? TW_GEN_REGISTER_BYTES : 0) +
				 (size_t)message->lanes * message->address_bytes;
}

static inline uint64_t tw_gpu_block_offset(const struct tw_gpu_message *message,
					   const uint8_t *payload)
{
	return message->is_scratch           ? message->scratch_offset
	       : message->address_bytes == 8 ? tw_load(payload, 8)
					     : tw_load(payload + 8, 4) * message->scale;
}

// `addresses` follows any header.
static inline uint64_t tw_gpu_lane_offset(const struct tw_gpu_message *message,
					  const uint8_t *addresses, size_t lane)
{
	return message->address_bytes == 8 ? tw_load(addresses + 8 * lane, 8)
					   : tw_load(addresses + 4 * lane, 4) * message->scale;
}

// What 32-bit stateless addresses are offsets from.
static inline uint64_t tw_gpu_stateless_base(const struct tw_gpu_launch *launch,
					     const struct tw_gpu_message *message,
					     const uint8_t *payload)
{
	return launch->general_base + (message->has_header ? tw_load(payload + 20, 4) & ~1023u : 0);
}

#endif
