// The length, effect on the flow, and text of one instruction.
#ifndef TW_ISA_ISA_H
#define TW_ISA_ISA_H

#include "base/reader.h"
#include <tracewalk/code.h>

#define TW_INSN_MAX_BYTES 15
#define TW_MODE_COUNT 3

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

struct tw_insn {
	// Where a direct branch goes, or TW_UNKNOWN.
	uint64_t target;
	uint8_t size_bytes;
	// An enum tw_insn_kind.
	uint8_t kind;
	// It runs many times in place, as `rep movs` does.
	bool repeats;
	bool is_system_call;
};

enum tw_insn_status {
	TW_INSN_DECODED,
	// The bytes end inside the instruction.
	TW_INSN_CUT,
	TW_INSN_INVALID,
};

enum tw_insn_status tw_insn_decode(enum tw_mode mode, struct tw_bytes code, uint64_t address,
				   struct tw_insn *out);

// `code` holds exactly one instruction that tw_insn_decode() accepts.
void tw_insn_format(enum tw_mode mode, struct tw_bytes code, uint64_t address,
		    enum tw_syntax syntax, char *text, size_t text_size);

#endif
