// The length, effect on the flow, and text of one instruction.
#ifndef TW_ISA_ISA_H
#define TW_ISA_ISA_H

#include "base/reader.h"
#include <tracewalk/code.h>

// Of x86; and of any instruction set.
#define TW_INSN_MAX_BYTES 15
#define TW_ANY_INSN_BYTES 16
#define TW_X86_MODE_COUNT 3

enum tw_insn_kind {
	TW_INSN_PLAIN,
	// These two do not branch, but packets bind to them.
	TW_INSN_PTWRITE,
	TW_INSN_SET_PAGING,
	TW_INSN_JUMP,
	TW_INSN_CALL,
	// From here on, only the trace can say where the instruction went.
	TW_INSN_CONDITIONAL,
	TW_INSN_RETURN,
	TW_INSN_INDIRECT_JUMP,
	TW_INSN_INDIRECT_CALL,
	// System calls, software interrupts, their returns, and branches between segments.
	TW_INSN_FAR,
	TW_INSN_VM_ENTRY,
	TW_INSN_KIND_COUNT,
};

// What an instruction does to the stack, as far as that changes the meaning of the branch after it.
enum tw_stack_use {
	TW_STACK_USUAL,
	// It loads the stack pointer, as longjmp, an unwinder and a switch of contexts do.
	TW_STACK_SWITCHES,
	// It overwrites the return address, as a retpoline does.
	TW_STACK_REDIRECTS,
	// It drops the return address, as a return thunk does.
	TW_STACK_SKIPS,
	// It is the return from an interrupt, a system call or a far call.
	TW_STACK_ENDS_TRAP,
	// It loads a whole context, as the jump that ends Arm's setcontext does.
	TW_STACK_RESTORES,
	// No block has the rest. A return takes the value pushed, unless the stack is unwound
	// first.
	TW_STACK_PUSHES,
	TW_STACK_UNWINDS,
	// It goes back to the frame pointer, which undoes any switch.
	TW_STACK_LEAVES_FRAME,
};

static inline bool tw_stack_is_loaded(enum tw_stack_use use)
{
	return use == TW_STACK_SWITCHES || use == TW_STACK_RESTORES;
}

struct tw_insn {
	// Where a direct branch goes, or TW_UNKNOWN.
	uint64_t target;
	uint8_t size_bytes;
	// An enum tw_insn_kind.
	uint8_t kind;
	// An enum tw_stack_use.
	uint8_t stack_use;
	// It runs many times in place, as `rep movs` does.
	bool repeats;
	bool is_system_call;
	// On Arm: it may do nothing; and as IT, it makes that many of the next ones conditional.
	bool is_conditional;
	uint8_t guard_count;
	// A direct branch between A32 and Thumb.
	bool exchanges;
	// On a GPU: it branches only to pass over code that no channel is left for.
	bool only_joins;
};

static inline bool tw_mode_is_gpu(enum tw_mode mode)
{
	return mode >= TW_MODE_GEN9;
}

// A call to the following instruction only fetches the PC. No return will match it, and the
// processor does not remember it.
static inline enum tw_insn_kind tw_insn_flow_kind(const struct tw_insn *insn, uint64_t address)
{
	return insn->kind == TW_INSN_CALL && insn->target == address + insn->size_bytes
		       ? TW_INSN_JUMP
		       : insn->kind;
}

enum tw_insn_status {
	TW_INSN_DECODED,
	// The bytes end inside the instruction.
	TW_INSN_CUT,
	TW_INSN_INVALID,
};

// These two are for x86. disassembler.h has every instruction set.
enum tw_insn_status tw_insn_decode(enum tw_mode mode, struct tw_bytes code, uint64_t address,
				   struct tw_insn *out);

// `code` holds exactly one instruction that tw_insn_decode() accepts.
void tw_insn_format(enum tw_mode mode, struct tw_bytes code, uint64_t address,
		    enum tw_syntax syntax, char *text, size_t text_size);

#endif
