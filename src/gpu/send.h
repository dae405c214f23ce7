// A message on its way: its payload, and the memory that it is for.
#ifndef TW_GPU_SEND_H
#define TW_GPU_SEND_H

#include "gpu/kernel.h"

// More than the longest payload and reply that a descriptor can ask for.
#define TW_GPU_PAYLOAD_BYTES (48 * TW_GEN_REGISTER_BYTES)

enum tw_gpu_send_operand {
	TW_GPU_REPLY,
	TW_GPU_FIRST_PART,
	TW_GPU_SECOND_PART,
	TW_GPU_EXTRA_DESCRIPTOR,
	TW_GPU_DESCRIPTOR
};

// Addresses are offsets from `base`. What lies past `size` reads as zero and is not written.
struct tw_gpu_window {
	uint64_t base, size;
	enum tw_gpu_region region;
};

struct tw_gpu_exchange {
	struct tw_gpu_thread *thread;
	const struct tw_gpu_op *op;
	const struct tw_gpu_message *message;
	// The lanes that are on.
	uint32_t mask;
	// A copy, since the reply may overwrite it.
	uint8_t *payload;
	// In the registers, unless it is unwanted.
	uint8_t *reply;
};

// Its descriptors may be in registers.
struct tw_gpu_message tw_gpu_message_now(const struct tw_gpu_thread *thread,
					 const struct tw_gpu_op *op);
// Checks the message, and joins the two parts of its payload.
struct tw_error *tw_gpu_gather(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
			       const struct tw_gpu_message *message, uint8_t *payload);
// Gives `touch` the places of those bytes of the payload and the reply, any of which may be NULL,
// and shows it to the group's observer.
void tw_gpu_show(const struct tw_gpu_exchange *exchange, struct tw_gpu_touch touch,
		 const uint8_t *address, const uint8_t *data, const uint8_t *reply);
struct tw_error *tw_gpu_refuse_message(void);

struct tw_error *tw_gpu_find_window(const struct tw_gpu_thread *thread,
				    const struct tw_gpu_message *message, const uint8_t *payload,
				    struct tw_gpu_window *out);

// These carry out an access, and any other message that moves data.
struct tw_error *tw_gpu_transfer(const struct tw_gpu_exchange *exchange);
struct tw_error *tw_gpu_use_image(const struct tw_gpu_exchange *exchange);

// A lane's address, or that of a block.
static inline uint64_t tw_gpu_offset(const struct tw_gpu_message *message, const uint8_t *payload,
				     size_t lane)
{
	const uint8_t *addresses = payload + message->address_offset;
	return message->is_scratch           ? message->offset
	       : message->address_bytes == 8 ? tw_load(addresses + 8 * lane, 8)
					     : tw_load(addresses + 4 * lane, 4) * message->scale;
}

#endif
