// Reads, writes and atomics, in the order of their lanes.
#include "gpu/send.h"

#include <math.h>

#define ROW_LANES 8

struct transfer {
	struct tw_gpu_exchange exchange;
	struct tw_gpu_group *group;
	struct tw_gpu_window window;
};

// The compiler tags pointers to shared memory in their upper bits.
static inline uint64_t untagged(const struct transfer *transfer, uint64_t offset)
{
	return transfer->window.region == TW_GPU_IN_SHARED ? (uint16_t)offset : offset;
}

static inline bool is_outside(const struct transfer *transfer, uint64_t offset, size_t size)
{
	uint64_t extent = transfer->window.size;
	return extent != UINT64_MAX && (offset >= extent || extent - offset < size);
}

static inline struct tw_error *move(const struct transfer *transfer, uint64_t offset, void *bytes,
				    size_t size, bool writes)
{
	struct tw_gpu_memory *memory = transfer->group->memory;
	uint64_t address = transfer->window.base + offset;
	if (is_outside(transfer, offset, size)) {
		memset(bytes, 0, writes ? 0 : size);
		return NULL;
	}
	uint8_t *found = transfer->window.region == TW_GPU_IN_SHARED
				 ? transfer->group->shared + offset
				 : tw_gpu_recent(memory, address, size, writes);
	if (!found)
		return writes ? tw_gpu_write(memory, TW_GPU_PROCESS, address, bytes, size)
			      : tw_gpu_read(memory, TW_GPU_PROCESS, address, bytes, size);
	if (size == 4)
		memcpy(writes ? found : bytes, writes ? bytes : found, 4);
	else
		memcpy(writes ? found : bytes, writes ? bytes : found, size);
	return NULL;
}

static void show(const struct transfer *transfer, uint64_t offset, size_t size, size_t lane,
		 const uint8_t *data, const uint8_t *reply)
{
	const struct tw_gpu_message *message = transfer->exchange.message;
	const struct tw_gpu_window *window = &transfer->window;
	bool is_bounded = window->region == TW_GPU_IN_BUFFER || window->region == TW_GPU_IN_SHARED;
	size_t address = message->address_offset +
			 (lane == TW_GPU_NO_LANE ? 0 : lane * message->address_bytes);
	tw_gpu_show(&transfer->exchange,
		    (struct tw_gpu_touch){ window->base + offset, is_bounded ? window->base : 0,
					   is_bounded ? window->size : UINT64_MAX, (uint16_t)size,
					   .region = window->region, .lane = (uint8_t)lane,
					   .is_outside = is_outside(transfer, offset, size) },
		    message->is_scratch ? NULL : transfer->exchange.payload + address, data, reply);
}

static inline struct tw_error *show_and_move(const struct transfer *transfer, uint64_t offset,
					     uint8_t *bytes, size_t size, size_t lane)
{
	bool writes = transfer->exchange.message->writes;
	if (transfer->group->observe)
		show(transfer, offset, size, lane, writes ? bytes : NULL, writes ? NULL : bytes);
	return move(transfer, offset, bytes, size, writes);
}

// Of one that straddles the end, the words before that are moved.
static struct tw_error *move_block(const struct transfer *transfer)
{
	const struct tw_gpu_exchange *exchange = &transfer->exchange;
	const struct tw_gpu_message *message = exchange->message;
	uint8_t *data = message->writes ? exchange->payload + message->data_offset
					: exchange->reply + message->reply_offset;
	uint64_t offset = untagged(transfer, tw_gpu_offset(message, exchange->payload, 0));
	size_t step = is_outside(transfer, offset, message->bytes) ? 4 : message->bytes;
	for (size_t i = 0; i < message->bytes; i += step)
		TW_TRY(show_and_move(transfer, offset + i, data + i, step, TW_GPU_NO_LANE));
	return NULL;
}

static uint64_t combine(enum tw_gpu_atomic atomic, uint64_t old, uint64_t a, uint64_t b,
			unsigned bytes)
{
	uint64_t sign = UINT64_C(1) << (8 * bytes - 1);
	bool is_less = (a ^ sign) < (old ^ sign);
	float old_real = (tw_gpu_lane){ (uint32_t)old }.real,
	      real = (tw_gpu_lane){ (uint32_t)a }.real;
	if (atomic == TW_GPU_FLOAT_ADD || atomic == TW_GPU_FLOAT_SUBTRACT)
		return (tw_gpu_lane){ .real = old_real +
					      (atomic == TW_GPU_FLOAT_ADD ? real : -real) }
			.bits;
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
		[TW_GPU_LOAD] = old,
	};
	return results[atomic];
}

static struct tw_error *run_atomic(const struct transfer *transfer, uint64_t offset, size_t lane)
{
	const struct tw_gpu_exchange *exchange = &transfer->exchange;
	const struct tw_gpu_message *message = exchange->message;
	size_t size = message->bytes, slot = tw_gpu_slot_bytes(message);
	const uint8_t *data = exchange->payload + message->data_offset + lane * slot;
	uint8_t *reply = exchange->reply + lane * slot;
	unsigned operands = tw_gpu_atomic_operands(message->atomic);
	uint64_t old = 0;
	if (transfer->group->observe)
		show(transfer, offset, size, lane, operands ? data : NULL, reply);
	TW_TRY(move(transfer, offset, &old, size, false));
	uint64_t result =
		combine(message->atomic, old, operands ? tw_load(data, size) : 0,
			operands > 1 ? tw_load(data + message->stride, size) : 0, message->bytes);
	memcpy(reply, message->atomic == TW_GPU_PREDECREMENT ? &result : &old, slot);
	return move(transfer, offset, &result, size, true);
}

static struct tw_error *move_lane(const struct transfer *transfer, uint64_t offset, size_t lane)
{
	const struct tw_gpu_exchange *exchange = &transfer->exchange;
	const struct tw_gpu_message *message = exchange->message;
	uint8_t *at =
		(message->writes ? exchange->payload + message->data_offset : exchange->reply) +
		lane * tw_gpu_slot_bytes(message);
	for (unsigned left = message->elements; left; left &= left - 1, at += message->stride) {
		TW_TRY(show_and_move(transfer,
				     offset + (uint64_t)__builtin_ctz(left) * message->bytes, at,
				     message->bytes, lane));
		if (!message->writes && message->bytes < 4)
			memset(at + message->bytes, 0, 4 - message->bytes);
	}
	return NULL;
}

// The commonest message, when nobody looks: `count` neighbouring words for each lane. Stops at a
// lane that needs more than a copy, and gives those that are left.
__attribute__((always_inline)) static inline uint32_t copy_words(const struct transfer *transfer,
								 uint32_t mask, size_t count,
								 bool writes, bool is_shared)
{
	// These are copies, since a store of bytes could change anything that is pointed to.
	const struct tw_gpu_message *message = transfer->exchange.message;
	const struct tw_gpu_memory *memory = transfer->group->memory;
	const uint8_t *addresses = transfer->exchange.payload + message->address_offset;
	uint8_t *shared = transfer->group->shared;
	uint8_t *data = writes ? transfer->exchange.payload + message->data_offset
			       : transfer->exchange.reply;
	uint64_t base = transfer->window.base, last = transfer->window.size - 4 * count;
	size_t stride = message->stride;
	bool is_long = message->address_bytes == 8;
	for (; mask; mask &= mask - 1) {
		size_t lane = (size_t)__builtin_ctz(mask);
		uint64_t offset = is_long ? tw_load(addresses + 8 * lane, 8)
					  : tw_load(addresses + 4 * lane, 4);
		if (offset > last)
			break;
		uint8_t *found = is_shared
					 ? shared + offset
					 : tw_gpu_recent(memory, base + offset, 4 * count, writes);
		if (!found)
			break;
		for (size_t i = 0; i < count; i++) {
			uint8_t *slot = data + 4 * lane + i * stride;
			memcpy(writes ? found + 4 * i : slot, writes ? slot : found + 4 * i, 4);
		}
	}
	return mask;
}

// Eight lanes at a time, while each has the word after the last's, or all read the same word. Gives
// the lanes that are left.
static uint32_t copy_rows(const struct transfer *transfer, uint32_t mask)
{
	const struct tw_gpu_message *message = transfer->exchange.message;
	const uint8_t *addresses = transfer->exchange.payload + message->address_offset;
	bool writes = message->writes;
	uint8_t *data = writes ? transfer->exchange.payload + message->data_offset
			       : transfer->exchange.reply;
	for (size_t lane = 0; lane < TW_GEN_LANES && (uint8_t)(mask >> lane) == UINT8_MAX;
	     lane += ROW_LANES) {
		uint32_t offsets[ROW_LANES], words[ROW_LANES], unlike = 0, out_of_step = 0;
		memcpy(offsets, addresses + 4 * lane, sizeof offsets);
		for (uint32_t i = 0; i < ROW_LANES; i++) {
			unlike |= offsets[i] - offsets[0];
			out_of_step |= offsets[i] - offsets[0] - 4 * i;
		}
		size_t size = out_of_step ? 4 : sizeof words;
		if ((out_of_step && (unlike || writes)) || offsets[0] > UINT32_MAX - size ||
		    is_outside(transfer, offsets[0], size))
			break;
		uint8_t *found =
			transfer->window.region == TW_GPU_IN_SHARED
				? transfer->group->shared + offsets[0]
				: tw_gpu_recent(transfer->group->memory,
						transfer->window.base + offsets[0], size, writes);
		if (!found)
			break;
		for (size_t i = 0; out_of_step && i < ROW_LANES; i++)
			words[i] = (uint32_t)tw_load(found, 4);
		if (writes)
			memcpy(found, data + 4 * lane, sizeof words);
		else
			memcpy(data + 4 * lane, out_of_step ? (const void *)words : found,
			       sizeof words);
		mask &= ~((uint32_t)UINT8_MAX << lane);
	}
	return mask;
}

static bool is_of_words(const struct transfer *transfer)
{
	const struct tw_gpu_message *message = transfer->exchange.message;
	return !transfer->group->observe && message->request == TW_GPU_SCATTERED &&
	       message->bytes == 4 && message->scale == 1 && message->elements &&
	       message->elements == tw_low_bits(message->element_count) &&
	       transfer->window.size >= 4 * (size_t)message->element_count;
}

static uint32_t move_words(const struct transfer *transfer, uint32_t mask)
{
	const struct tw_gpu_message *message = transfer->exchange.message;
	bool is_shared = transfer->window.region == TW_GPU_IN_SHARED;
	if (message->element_count > 1 || message->writes)
		return copy_words(transfer, mask, message->element_count, message->writes,
				  is_shared);
	return is_shared ? copy_words(transfer, mask, 1, false, true)
			 : copy_words(transfer, mask, 1, false, false);
}

struct tw_error *tw_gpu_transfer(const struct tw_gpu_exchange *exchange)
{
	const struct tw_gpu_message *message = exchange->message;
	struct transfer transfer = { *exchange, .group = exchange->thread->group };
	TW_TRY(tw_gpu_find_window(exchange->thread, message, exchange->payload, &transfer.window));
	if (message->request == TW_GPU_BLOCK)
		return move_block(&transfer);
	bool is_quick = is_of_words(&transfer);
	bool has_rows = is_quick && message->element_count == 1 && message->address_bytes == 4;
	for (uint32_t mask = has_rows ? copy_rows(&transfer, exchange->mask) : exchange->mask; mask;
	     mask &= mask - 1) {
		if (is_quick && !(mask = move_words(&transfer, mask)))
			break;
		size_t lane = (size_t)__builtin_ctz(mask);
		uint64_t offset =
			untagged(&transfer, tw_gpu_offset(message, exchange->payload, lane));
		TW_TRY(message->request == TW_GPU_ATOMIC ? run_atomic(&transfer, offset, lane)
							 : move_lane(&transfer, offset, lane));
	}
	return NULL;
}
