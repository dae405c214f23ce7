#include "record/translate/emitter.h"

#define HELD (TW_MARK_R10_IN_R10 | TW_MARK_R11_IN_R10)
#define FETCH_BYTES 16

void tw_emit_mark(struct tw_emitter *emitter, uint32_t flags)
{
	size_t count = emitter->marks.count;
	emitter->now.flags = flags;
	count -= count && emitter->marks.items[count - 1].code == emitter->now.code;
	emitter->marks.items[count] = emitter->now;
	emitter->marks.count = count + 1;
}

void tw_emit_retire(struct tw_emitter *emitter, struct tw_mark after)
{
	uint32_t flags = emitter->now.flags;
	after.code = emitter->now.code;
	emitter->now = after;
	tw_emit_mark(emitter, flags);
}

const struct tw_mark *tw_emitter_find(const struct tw_emitter *emitter, uint64_t code)
{
	const struct tw_mark *first = emitter->marks.items;
	if (code < first->code || code >= emitter->now.code)
		return NULL;
	for (size_t count = emitter->marks.count, half; count > 1; count -= half)
		if (first[half = count / 2].code <= code)
			first += half;
	return first;
}

static void move(struct tw_emitter *emitter, uint8_t opcode, enum tw_register number, int32_t slot)
{
	const uint8_t bytes[] = { 0x65, (uint8_t)(0x48 | number >> 3 << 2), opcode,
				  (uint8_t)((number & 7) << 3 | 4), 0x25 };
	tw_emit_bytes(emitter, bytes, sizeof bytes);
	tw_emit_number(emitter, (uint32_t)slot, 4);
}

void tw_emit_load(struct tw_emitter *emitter, enum tw_register to, int32_t slot)
{
	move(emitter, 0x8b, to, slot);
}

void tw_emit_store(struct tw_emitter *emitter, int32_t slot, enum tw_register from)
{
	move(emitter, 0x89, from, slot);
}

void tw_emit_constant(struct tw_emitter *emitter, enum tw_register to, uint64_t value)
{
	tw_emit_number(emitter, 0x48 | to >> 3 | (0xb8 | (to & 7)) << 8, 2);
	tw_emit_number(emitter, value, 8);
}

// mov dword gs:[r11 + 4 * ahead], word
void tw_emit_word(struct tw_emitter *emitter, unsigned ahead, uint32_t word)
{
	TW_EMIT(emitter, "\x65\x41\xc7");
	tw_emit_number(emitter, ahead ? 0x43 | 4 * ahead << 8 : 0x03, ahead ? 2 : 1);
	tw_emit_number(emitter, word, 4);
}

uint32_t tw_emit_jump(struct tw_emitter *emitter, const char *opcode, uint32_t target)
{
	static const char *const nops[] = { "", "\x90", "\x66\x90", "\x66\x66\x90" };
	size_t size = strlen(opcode), left = -(emitter->now.code + size) % FETCH_BYTES;
	// No processor may fetch half of a distance that is being changed.
	if (left < TW_COUNT(nops))
		tw_emit_bytes(emitter, nops[left], left);
	tw_emit_bytes(emitter, opcode, size);
	tw_emit_number(emitter, target - (emitter->now.code + 4), 4);
	return emitter->now.code - 4;
}

// jrcxz over a jump
void tw_emit_unless_zero(struct tw_emitter *emitter, uint32_t target)
{
	TW_EMIT(emitter, "\xe3\x05\xe9");
	tw_emit_number(emitter, target - (emitter->now.code + 4), 4);
}

void tw_emitter_link(const struct tw_emitter *emitter, uint32_t distance_at, uint32_t target)
{
	typedef uint32_t __attribute__((aligned(1), may_alias)) unaligned;
	__atomic_thread_fence(__ATOMIC_RELEASE);
	*(volatile unaligned *)tw_emitter_at(emitter, distance_at) = target - (distance_at + 4);
}

void tw_emit_save(struct tw_emitter *emitter, enum tw_register number)
{
	tw_emit_store(emitter, TW_SAVED(number), number);
	tw_emit_mark(emitter, emitter->now.flags | 1u << number);
}

void tw_emit_restore(struct tw_emitter *emitter, enum tw_register number)
{
	tw_emit_load(emitter, number, TW_SAVED(number));
	tw_emit_mark(emitter, emitter->now.flags & ~(1u << number));
}

void tw_emit_write_back(struct tw_emitter *emitter)
{
	if (emitter->is_dirty)
		tw_emit_store(emitter,
			      TW_SAVED(emitter->now.flags & TW_MARK_R10_IN_R10 ? TW_R10 : TW_R11),
			      TW_R10);
	emitter->is_dirty = false;
}

void tw_emit_free_r10(struct tw_emitter *emitter)
{
	tw_emit_write_back(emitter);
	if (emitter->now.flags & HELD)
		tw_emit_mark(emitter, emitter->now.flags & ~(uint32_t)HELD);
}

void tw_emit_hold(struct tw_emitter *emitter, enum tw_register number)
{
	uint32_t flag = number == TW_R10 ? TW_MARK_R10_IN_R10 : TW_MARK_R11_IN_R10;
	if (emitter->now.flags & flag)
		return;
	tw_emit_free_r10(emitter);
	tw_emit_load(emitter, TW_R10, TW_SAVED(number));
	tw_emit_mark(emitter, emitter->now.flags | flag);
}

// movzx ecx, r10w; jmp [buckets + 8 * rcx]
void tw_emit_hunt(struct tw_emitter *emitter)
{
	tw_emit_mark(emitter, TW_MARK_HUNTING | 1u << TW_RCX);
	TW_EMIT(emitter, "\x41\x0f\xb7\xca\xff\x24\xcd");
	tw_emit_number(emitter, emitter->base + offsetof(struct tw_cache_head, buckets), 4);
}
