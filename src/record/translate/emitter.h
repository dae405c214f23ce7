// Writing machine code, with marks from which the program's own state can be had at any address.
#ifndef TW_RECORD_TRANSLATE_EMITTER_H
#define TW_RECORD_TRANSLATE_EMITTER_H

#include "base/vec.h"
#include "record/translate/layout.h"

enum tw_mark_flag {
	// The low eight bits say which of the first registers are in their slots. The program's r10
	// and r11 are in theirs, unless one of the next three says otherwise.
	TW_MARK_R10_IN_R10 = 1 << 8,
	TW_MARK_R11_IN_R10 = 1 << 9,
	TW_MARK_R11_IN_R11 = 1 << 10,
	TW_MARK_RCX_IN_R10 = 1 << 11,
	TW_MARK_PLACE_SAVED = 1 << 12,
	// The word at r11 counts, though r11 has not passed it.
	TW_MARK_PENDING = 1 << 13,
	// So it does here, and its arrival, which r10 names, is still being looked for.
	TW_MARK_HUNTING = 1 << 14,
	// A system call has returned, and its words up to the result count.
	TW_MARK_CALLED = 1 << 15,
	// The thread is calling for the recorder, with r10 saved; and it has sent its signal.
	TW_MARK_TRAPPED = 1 << 16,
	TW_MARK_SIGNALLED = 1 << 17,
};

// It holds from `code` to the next mark. The log ends at the start of a block, and the thread has
// run part of that.
struct tw_mark {
	uint32_t code, flags;
	// From the block's start to the next instruction.
	int32_t distance;
	uint16_t instructions, branches;
};

struct tw_emitter {
	// The cache in this process, and its address in the other.
	uint8_t *memory;
	uint32_t base;
	// Its `code` is where the next byte goes.
	struct tw_mark now;
	// Whether r10 is newer than the slot of the register that it holds.
	bool is_dirty;
	// Whoever starts a piece of code reserves enough.
	TW_VEC(struct tw_mark) marks;
};

static inline uint8_t *tw_emitter_at(const struct tw_emitter *emitter, uint32_t code)
{
	return emitter->memory + (code - emitter->base);
}

static inline void tw_emit_bytes(struct tw_emitter *emitter, const void *bytes, size_t size)
{
	memcpy(tw_emitter_at(emitter, emitter->now.code), bytes, size);
	emitter->now.code += (uint32_t)size;
}

static inline void tw_emit_number(struct tw_emitter *emitter, uint64_t value, size_t size)
{
	tw_emit_bytes(emitter, &value, size);
}

#define TW_EMIT(emitter, literal) tw_emit_bytes(emitter, literal, sizeof(literal) - 1)

// Says that the instruction has run: takes the distance and the counts from `after`.
void tw_emit_retire(struct tw_emitter *emitter, struct tw_mark after);
// From here on the flags are these.
void tw_emit_mark(struct tw_emitter *emitter, uint32_t flags);
const struct tw_mark *tw_emitter_find(const struct tw_emitter *emitter, uint64_t code);

// None of these changes the flags register. `slot` is an offset from GS.
void tw_emit_load(struct tw_emitter *emitter, enum tw_register to, int32_t slot);
void tw_emit_store(struct tw_emitter *emitter, int32_t slot, enum tw_register from);
void tw_emit_constant(struct tw_emitter *emitter, enum tw_register to, uint64_t value);
// To the log, that many words on.
void tw_emit_word(struct tw_emitter *emitter, unsigned ahead, uint32_t word);
// `opcode` is that of a jump with 32 bits of distance. Gives where those are.
uint32_t tw_emit_jump(struct tw_emitter *emitter, const char *opcode, uint32_t target);
#define TW_JMP "\xe9"
// Jumps unless rcx is 0.
void tw_emit_unless_zero(struct tw_emitter *emitter, uint32_t target);
// Redirects a jump that other threads may be running.
void tw_emitter_link(const struct tw_emitter *emitter, uint32_t distance_at, uint32_t target);

// Puts a register in its slot, and takes it back.
void tw_emit_save(struct tw_emitter *emitter, enum tw_register number);
void tw_emit_restore(struct tw_emitter *emitter, enum tw_register number);
// Makes the slots of r10 and r11 current; and frees r10 too.
void tw_emit_write_back(struct tw_emitter *emitter);
void tw_emit_free_r10(struct tw_emitter *emitter);
// Gets the program's r10 or r11 into r10.
void tw_emit_hold(struct tw_emitter *emitter, enum tw_register number);
// With the target in r10, and rcx saved.
void tw_emit_hunt(struct tw_emitter *emitter);

#endif
