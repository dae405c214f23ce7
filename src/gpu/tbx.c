// A message is its type, a transaction number and the size of its body, in 32 bits each. The bytes
// of a memory write or of a read's answer follow the body, and are not counted in that size.
#include "gpu/tbx.h"

#include "gpu/name_message.h"

enum message {
	REGISTER_ACCESS = 0,
	REGISTER_ANSWER = 1,
	GLOBAL_TABLE_WRITE = 2,
	MEMORY_WRITE = 4,
	MEMORY_READ = 5,
	MEMORY_ANSWER = 6,
	CONTROL = 11,
	KERNEL_NAME = TW_TBX_KERNEL_NAME,
};

#define MAX_BODY_BYTES 64
#define MAX_DATA_BYTES (1u << 30)

struct request {
	uint32_t type, transaction;
	uint32_t body[4];
	const uint8_t *data;
};

static void answer(struct tw_buffer *answers, const struct request *request, enum message type,
		   const uint32_t *body, uint32_t size)
{
	const uint32_t header[] = { type, request->transaction, size };
	tw_buffer_add(answers, header, sizeof header);
	tw_buffer_add(answers, body, size);
}

static struct tw_error *carry_out(struct tw_gpu_device *device, const struct request *request,
				  struct tw_buffer *answers)
{
	const uint32_t *body = request->body;
	uint64_t address = (uint64_t)(body[0] >> 24) << 32 | body[1];
	switch (request->type) {
	case REGISTER_ACCESS:
		if (body[0] & 1)
			return tw_gpu_device_set(device, body[1], body[2]);
		answer(answers, request, REGISTER_ANSWER,
		       &(uint32_t){ tw_gpu_device_get(device, body[1]) }, sizeof *body);
		return NULL;
	case GLOBAL_TABLE_WRITE:
		return tw_gpu_memory_map_global(&device->memory, body[1], tw_load(body + 2, 8));
	case MEMORY_WRITE:
		return tw_gpu_write(&device->memory, TW_GPU_PHYSICAL, address, request->data,
				    body[2]);
	case MEMORY_READ:
		answer(answers, request, MEMORY_ANSWER, body, 3 * sizeof *body);
		uint8_t *room = tw_buffer_reserve(answers, body[2]);
		TW_NEED(room);
		answers->size += body[2];
		return tw_gpu_read(&device->memory, TW_GPU_PHYSICAL, address, room, body[2]);
	case KERNEL_NAME:
		answer(answers, request, KERNEL_NAME, body, 0);
		return tw_gpu_names_add(device->names, (struct tw_bytes){ request->data, body[2] });
	case CONTROL:
		return NULL;
	default:
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "the driver sent a TBX message of the unknown type %" PRIu32,
				    request->type);
	}
}

// Leaves `request->data` NULL if the message is not whole yet.
static struct tw_error *take_request(struct tw_reader *in, struct request *request)
{
	request->type = tw_reader_u32(in);
	request->transaction = tw_reader_u32(in);
	uint32_t size = tw_reader_u32(in);
	const uint8_t *body = tw_reader_take(in, size);
	if (body)
		memcpy(request->body, body, TW_MIN(size, sizeof request->body));
	bool brings_data = request->type == MEMORY_WRITE || request->type == KERNEL_NAME;
	bool has_data = brings_data || request->type == MEMORY_READ;
	if (size > MAX_BODY_BYTES || (has_data && request->body[2] > MAX_DATA_BYTES))
		return tw_error_new(TW_ERR_FORMAT, "the program sent something that is not TBX");
	request->data = tw_reader_take(in, brings_data ? request->body[2] : 0);
	return NULL;
}

struct tw_error *tw_tbx_serve(struct tw_gpu_device *device, struct tw_buffer *input,
			      struct tw_buffer *answers)
{
	struct tw_reader in = tw_reader_of(tw_buffer_bytes(input));
	size_t used = 0;
	for (;; used = tw_reader_offset(&in)) {
		struct request request = { 0 };
		TW_TRY(take_request(&in, &request));
		if (!request.data)
			break;
		TW_TRY(carry_out(device, &request, answers));
	}
	if (used)
		memmove(input->data, input->data + used, input->size -= used);
	return tw_buffer_check(answers);
}
