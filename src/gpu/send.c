// Messages take effect at once, in the order of their lanes.
#include "gpu/send.h"

#include <math.h>

#define REGISTER TW_GEN_REGISTER_BYTES
#define SURFACE_IS_BUFFER 4
#define SURFACE_IS_NULL 7

enum {
	REPLY,
	FIRST_PART,
	SECOND_PART,
	EXTRA_DESCRIPTOR,
	DESCRIPTOR
};

struct exchange {
	struct tw_gpu_group *group;
	struct tw_gpu_message message;
	// Addresses are offsets from `base`. What lies past `size` reads as zero and is not
	// written.
	uint64_t base, size;
	bool is_shared;
	uint8_t *payload, *reply;
	struct tw_gpu_thread *thread;
	const struct tw_gpu_op *op;
};

static struct tw_error *refuse(void)
{
	return tw_error_new(TW_ERR_UNSUPPORTED, "the emulator does not have this message");
}

static struct tw_error *read_surface(struct tw_gpu_group *group, unsigned index)
{
	uint64_t base = group->launch->surface_base;
	uint32_t entry, state[10];
	TW_TRY(tw_gpu_read(group->memory, TW_GPU_PROCESS,
			   base + group->launch->binding_table + sizeof entry * index, &entry,
			   sizeof entry));
	TW_TRY(tw_gpu_read(group->memory, TW_GPU_PROCESS, base + (entry & ~63u), state,
			   sizeof state));
	unsigned kind = state[0] >> 29;
	if (kind != SURFACE_IS_BUFFER && kind != SURFACE_IS_NULL)
		return tw_error_new(TW_ERR_UNSUPPORTED, "the emulator has no images");
	uint64_t last = (state[3] >> 21) << 21 | (state[2] >> 16 & 0x3fff) << 7 | (state[2] & 127);
	group->surfaces[index] =
		(struct tw_gpu_surface){ tw_load(state + 8, 8),
					 kind == SURFACE_IS_NULL ? 0 : last + 1, true };
	return NULL;
}

static struct tw_error *find_space(struct exchange *exchange)
{
	const struct tw_gpu_message *message = &exchange->message;
	struct tw_gpu_group *group = exchange->group;
	exchange->size = UINT64_MAX;
	if (message->address_bytes == 8)
		return NULL;
	if (message->surface == TW_GPU_STATELESS) {
		exchange->base = tw_gpu_stateless_base(group->launch, message, exchange->payload);
	} else if (message->surface == TW_GPU_SHARED) {
		exchange->is_shared = true;
		exchange->size = group->launch->shared_bytes;
	} else if (message->surface < TW_GPU_SURFACES) {
		if (!group->surfaces[message->surface].is_known)
			TW_TRY(read_surface(group, message->surface));
		exchange->base = group->surfaces[message->surface].base;
		exchange->size = group->surfaces[message->surface].size;
	} else {
		return refuse();
	}
	return NULL;
}

// The `size` bytes at an offset, or NULL unless they are in bounds and at hand in one piece.
// The compiler tags pointers to shared memory in their upper bits.
static inline uint8_t *reach(const struct exchange *exchange, uint64_t offset, size_t size,
			     bool writes)
{
	offset = exchange->is_shared ? (uint16_t)offset : offset;
	if (offset >= exchange->size || exchange->size - offset < size)
		return NULL;
	return exchange->is_shared ? exchange->group->shared + offset
				   : tw_gpu_recent(exchange->group->memory, exchange->base + offset,
						   size, writes);
}

// Moves at most eight bytes.
static inline struct tw_error *move(const struct exchange *exchange, uint64_t offset, void *bytes,
				    size_t size, bool writes)
{
	struct tw_gpu_memory *memory = exchange->group->memory;
	uint8_t *found = reach(exchange, offset, size, writes);
	if (found && size == 4)
		memcpy(writes ? found : bytes, writes ? bytes : found, 4);
	else if (found)
		memcpy(writes ? found : bytes, writes ? bytes : found, size);
	else if (exchange->is_shared || offset + size > exchange->size)
		memset(bytes, 0, writes ? 0 : size);
	else if (writes)
		return tw_gpu_write(memory, TW_GPU_PROCESS, exchange->base + offset, bytes, size);
	else
		return tw_gpu_read(memory, TW_GPU_PROCESS, exchange->base + offset, bytes, size);
	return NULL;
}

// Where a byte of the payload or the reply is in the registers.
static uint16_t place_of(const struct exchange *exchange, const uint8_t *at, bool is_reply)
{
	const struct tw_gen_operand *operands = exchange->op->insn.operands;
	size_t first = (size_t)exchange->message.sent_registers * REGISTER;
	if (!at || (is_reply && operands[REPLY].form != TW_GEN_DIRECT))
		return TW_GPU_NO_PLACE;
	size_t offset = (size_t)(at - (is_reply ? exchange->reply : exchange->payload));
	return (uint16_t)(is_reply         ? operands[REPLY].place + offset
			  : offset < first ? operands[FIRST_PART].place + offset
					   : operands[SECOND_PART].place + offset - first);
}

static void show(const struct exchange *exchange, uint64_t offset, size_t size, size_t lane,
		 const uint8_t *address, const uint8_t *data, const uint8_t *reply)
{
	const struct tw_gpu_message *message = &exchange->message;
	bool is_bounded = exchange->size != UINT64_MAX;
	offset = exchange->is_shared ? (uint16_t)offset : offset;
	exchange->group->observe(
		exchange->thread, exchange->op,
		&(struct tw_gpu_touch){
			exchange->base + offset, is_bounded ? exchange->base : 0, exchange->size,
			(uint16_t)size, place_of(exchange, reply, true),
			place_of(exchange, data, false), place_of(exchange, address, false),
			message->request == TW_GPU_ATOMIC ? TW_GPU_UPDATES : message->writes,
			exchange->is_shared           ? TW_GPU_IN_SHARED
			: is_bounded                  ? TW_GPU_IN_BUFFER
			: message->address_bytes == 8 ? TW_GPU_IN_FLAT
						      : TW_GPU_IN_SCRATCH,
			(uint8_t)lane, is_bounded && offset + size > exchange->size });
}

static struct tw_error *move_block(const struct exchange *exchange)
{
	const struct tw_gpu_message *message = &exchange->message;
	uint8_t *data = message->writes ? exchange->payload + tw_gpu_data_place(message)
					: exchange->reply + message->register_offset;
	uint64_t offset = tw_gpu_block_offset(message, exchange->payload);
	for (unsigned i = 0; i < message->bytes; i += 4) {
		if (exchange->group->observe)
			show(exchange, offset + i, 4, TW_GPU_NO_LANE,
			     message->is_scratch
				     ? NULL
				     : exchange->payload + (message->address_bytes == 8 ? 0 : 8),
			     message->writes ? data + i : NULL, message->writes ? NULL : data + i);
		TW_TRY(move(exchange, offset + i, data + i, 4, message->writes));
	}
	return NULL;
}

static uint64_t combine(enum tw_gpu_atomic atomic, uint64_t old, uint64_t a, uint64_t b,
			unsigned bytes)
{
	bool is_less = bytes == 4 ? (int32_t)a < (int32_t)old : (int64_t)a < (int64_t)old;
	float old_real = (tw_gpu_lane){ (uint32_t)old }.real,
	      real = (tw_gpu_lane){ (uint32_t)a }.real;
	const uint64_t results[] = {
		[TW_GPU_AND] = old & a,
		[TW_GPU_OR] = old | a,
		[TW_GPU_XOR] = old ^ a,
		[TW_GPU_EXCHANGE] = a,
		[TW_GPU_INCREMENT] = old + 1,
		[TW_GPU_DECREMENT] = old - 1,
		[TW_GPU_ADD] = old + a,
		[TW_GPU_SUBTRACT] = old - a,
		[TW_GPU_SUBTRACT_FROM] = a - old,
		[TW_GPU_SIGNED_MAX] = is_less ? old : a,
		[TW_GPU_SIGNED_MIN] = is_less ? a : old,
		[TW_GPU_MAX] = TW_MAX(old, a),
		[TW_GPU_MIN] = TW_MIN(old, a),
		[TW_GPU_COMPARE_EXCHANGE] = old == a ? b : old,
		[TW_GPU_PREDECREMENT] = old - 1,
		[TW_GPU_FLOAT_MAX] = real > old_real || isnan(old_real) ? a : old,
		[TW_GPU_FLOAT_MIN] = real < old_real || isnan(old_real) ? a : old,
		[TW_GPU_FLOAT_COMPARE_EXCHANGE] = real == old_real ? b : old,
	};
	return results[atomic];
}

static struct tw_error *run_atomic(const struct exchange *exchange, uint64_t offset,
				   const uint8_t *data, size_t lane)
{
	const struct tw_gpu_message *message = &exchange->message;
	size_t size = message->bytes;
	uint64_t old = 0;
	TW_TRY(move(exchange, offset, &old, size, false));
	uint64_t result =
		combine(message->atomic, old, tw_load(data + lane * size, size),
			tw_load(data + (message->lanes + lane) * size, size), message->bytes);
	if (message->reply_registers)
		memcpy(exchange->reply + lane * size,
		       message->atomic == TW_GPU_PREDECREMENT ? &result : &old, size);
	return move(exchange, offset, &result, size, true);
}

// Most messages have 16 lanes, whose 32-bit addresses are all one or follow one another.
static bool move_in_step(const struct exchange *exchange, const uint8_t *addresses, uint8_t *data)
{
	enum {
		LANES = 16
	};
	const tw_gpu_lane *offsets = (const tw_gpu_lane *)addresses;
	size_t count = exchange->message.element_count;
	uint32_t first = offsets[0].bits, unequal = 0, unordered = 0;
	for (uint32_t i = 0; i < LANES; i++) {
		unequal |= offsets[i].bits - first;
		unordered |= offsets[i].bits - first - 4 * i;
	}
	bool is_row = !unordered && count == 1, writes = exchange->message.writes;
	if (!is_row &&
	    (unequal || writes || exchange->message.elements != tw_low_bits((unsigned)count)))
		return false;
	uint8_t *found = reach(exchange, first, 4 * (is_row ? LANES : count), writes);
	if (found && is_row)
		memcpy(writes ? found : data, writes ? data : found, LANES * sizeof first);
	for (size_t element = 0; found && !is_row && element < count; element++) {
		uint32_t value = (uint32_t)tw_load(found + 4 * element, 4);
		for (size_t i = 0; i < LANES; i++)
			((tw_gpu_lane *)data)[element * LANES + i].bits = value;
	}
	return found;
}

static struct tw_error *move_lanes(const struct exchange *exchange, uint32_t mask)
{
	const struct tw_gpu_message *message = &exchange->message;
	uint8_t *addresses = exchange->payload + (message->has_header ? REGISTER : 0);
	uint8_t *data = exchange->payload + tw_gpu_data_place(message);
	size_t slot = TW_MAX(message->bytes, 4u);
	mask &= tw_low_bits(message->lanes);
	bool is_observed = exchange->group->observe;
	if (!is_observed && mask == UINT16_MAX && message->request == TW_GPU_SCATTERED &&
	    message->bytes == 4 && message->address_bytes == 4 && message->scale == 1 &&
	    (message->elements & 1) &&
	    move_in_step(exchange, addresses, message->writes ? data : exchange->reply))
		return NULL;
	for (; mask; mask &= mask - 1) {
		size_t lane = (size_t)__builtin_ctz(mask);
		uint64_t offset = tw_gpu_lane_offset(message, addresses, lane);
		const uint8_t *address = addresses + lane * message->address_bytes;
		if (message->request == TW_GPU_ATOMIC) {
			bool has_data = message->atomic != TW_GPU_INCREMENT &&
					message->atomic != TW_GPU_DECREMENT &&
					message->atomic != TW_GPU_PREDECREMENT;
			if (is_observed)
				show(exchange, offset, message->bytes, lane, address,
				     has_data ? data + lane * slot : NULL,
				     message->reply_registers ? exchange->reply + lane * slot
							      : NULL);
			TW_TRY(run_atomic(exchange, offset, data, lane));
			continue;
		}
		uint8_t *at = (message->writes ? data : exchange->reply) + lane * slot;
		if (!message->writes && message->bytes < 4)
			memset(at, 0, 4);
		for (unsigned left = message->elements; left;
		     left &= left - 1, at += message->lanes * slot) {
			uint64_t element = offset + (uint64_t)__builtin_ctz(left) * message->bytes;
			if (is_observed)
				show(exchange, element, message->bytes, lane, address,
				     message->writes ? at : NULL, message->writes ? NULL : at);
			TW_TRY(move(exchange, element, at, message->bytes, message->writes));
		}
	}
	return NULL;
}

static uint32_t descriptor_of(const struct tw_gpu_thread *thread,
			      const struct tw_gen_operand *operand)
{
	return operand->form == TW_GEN_DIRECT ? tw_gpu_word(thread, operand->place)
					      : (uint32_t)operand->value;
}

struct tw_gpu_message tw_gpu_message_now(const struct tw_gpu_thread *thread,
					 const struct tw_gpu_op *op)
{
	const struct tw_gen_operand *descriptor = &op->insn.operands[DESCRIPTOR];
	return descriptor->form == TW_GEN_IMMEDIATE
		       ? op->send.message
		       : tw_gpu_message_decode(op->send.unit, descriptor_of(thread, descriptor));
}

static bool has_reply(const struct tw_gpu_op *op, const struct tw_gpu_message *message)
{
	return message->reply_registers && op->insn.operands[REPLY].form == TW_GEN_DIRECT;
}

struct tw_error *tw_gpu_gather(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
			       const struct tw_gpu_message *message, uint8_t *payload)
{
	const struct tw_gen_operand *operands = op->insn.operands;
	size_t first = (size_t)message->sent_registers * REGISTER;
	size_t second =
		(size_t)(descriptor_of(thread, &operands[EXTRA_DESCRIPTOR]) >> 6 & 31) * REGISTER;
	size_t data = message->request == TW_GPU_BLOCK
			      ? (size_t)message->register_offset + message->bytes
			      : (size_t)message->lanes * TW_MAX(message->bytes, 4u) *
					message->element_count;
	if (operands[FIRST_PART].place + first > TW_GEN_ACCUMULATOR ||
	    operands[SECOND_PART].place + second > TW_GEN_ACCUMULATOR ||
	    (has_reply(op, message) && operands[REPLY].place + data > TW_GEN_ACCUMULATOR))
		return tw_error_new(TW_ERR_FORMAT, "the message does not fit in the registers");
	size_t needed = (message->has_header ? REGISTER : 0) +
			(size_t)message->lanes * message->address_bytes +
			(message->writes ? data : 0);
	if (first + second < needed)
		return tw_error_new(TW_ERR_FORMAT, "the message is too short for what it asks");
	memset(payload, 0, 3 * REGISTER);
	for (size_t i = 0; i < first + second; i += REGISTER)
		memcpy(payload + i,
		       thread->registers + (i < first ? operands[FIRST_PART].place + i
						      : operands[SECOND_PART].place + i - first),
		       REGISTER);
	return NULL;
}

// The payload is copied, since the reply may overwrite it.
static struct tw_error *access_memory(struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
				      struct tw_gpu_message message, uint32_t mask)
{
	_Alignas(REGISTER) uint8_t payload[TW_GPU_PAYLOAD_BYTES], unwanted[TW_GPU_PAYLOAD_BYTES];
	TW_TRY(tw_gpu_gather(thread, op, &message, payload));
	struct exchange exchange = { thread->group,
				     message,
				     .payload = payload,
				     .reply = has_reply(op, &message)
						      ? thread->registers +
								op->insn.operands[REPLY].place
						      : unwanted,
				     thread,
				     op };
	TW_TRY(find_space(&exchange));
	return message.request == TW_GPU_BLOCK ? move_block(&exchange)
					       : move_lanes(&exchange, mask);
}

static const struct tw_gpu_op *run_send(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	struct tw_gpu_message message = tw_gpu_message_now(thread, op);
	struct tw_gpu_group *group = thread->group;
	struct tw_error *error = NULL;
	uint32_t mask = tw_gpu_enabled(thread, op);
	if (!mask && !op->insn.ends_thread)
		return op + 1;
	if (message.request == TW_GPU_UNKNOWN ||
	    (message.request == TW_GPU_END && !op->insn.ends_thread)) {
		error = refuse();
	} else if (tw_gpu_is_access(&message)) {
		error = access_memory(thread, op, message, mask);
	} else if (message.request == TW_GPU_BARRIER) {
		thread->barriers++;
		group->arrivals = (group->arrivals + 1) % group->launch->threads;
		group->barriers += !group->arrivals;
	}
	return error ? tw_gpu_fail(thread, error) : op->insn.ends_thread ? NULL : op + 1;
}

void tw_gpu_prepare_send(struct tw_gpu_op *op)
{
	// The constant cache takes the reads of the first data port.
	static const struct {
		const char *mnemonic;
		enum tw_gpu_unit unit;
	} rows[] = { { "send.dc0", TW_GPU_DATA_0 },
		     { "send.dcro", TW_GPU_DATA_0 },
		     { "send.dc1", TW_GPU_DATA_1 },
		     { "send.gtwy", TW_GPU_GATEWAY },
		     { "send.ts", TW_GPU_SPAWNER } };
	for (size_t i = 0; i < TW_COUNT(rows); i++) {
		if (strcmp(op->insn.mnemonic, rows[i].mnemonic) != 0 || op->insn.operand_count != 5)
			continue;
		op->run = run_send;
		op->kind = TW_GPU_SENDS;
		op->send.unit = rows[i].unit;
		op->send.message = (struct tw_gpu_message){ 0 };
		if (op->insn.operands[DESCRIPTOR].form == TW_GEN_IMMEDIATE)
			op->send.message = tw_gpu_message_decode(
				rows[i].unit, (uint32_t)op->insn.operands[DESCRIPTOR].value);
	}
}
