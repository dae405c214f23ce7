#include "isa/disassembler.h"

#include "isa/arm.h"
#include "isa/gpu.h"
#include "isa/llvm.h"

#include <stdio.h>

static void format_x86(struct tw_disassembler *disassembler, enum tw_mode mode,
		       struct tw_bytes code, const struct tw_insn *insn, uint64_t address,
		       char *text, size_t text_size)
{
	(void)insn;
	tw_insn_format(mode, code, address, disassembler->syntax, text, text_size);
}

static void format_arm(struct tw_disassembler *disassembler, enum tw_mode mode,
		       struct tw_bytes code, const struct tw_insn *insn, uint64_t address,
		       char *text, size_t text_size)
{
	if (!disassembler->llvm || disassembler->llvm_mode != mode) {
		tw_llvm_close(disassembler->llvm);
		disassembler->llvm = tw_llvm_open(disassembler->llvm_mode = mode);
		disassembler->lacks_llvm |= !disassembler->llvm;
	}
	if (disassembler->llvm &&
	    tw_llvm_format(disassembler->llvm, code, insn, address, text, text_size))
		return;
	uint32_t bits = (uint32_t)tw_load(code.data, code.size);
	if (mode == TW_MODE_THUMB && code.size == 4)
		bits = tw_thumb_swap(bits);
	snprintf(text, text_size, ".inst 0x%0*" PRIx32, 2 * (int)code.size, bits);
}

static void format_gpu(struct tw_disassembler *disassembler, enum tw_mode mode,
		       struct tw_bytes code, const struct tw_insn *insn, uint64_t address,
		       char *text, size_t text_size)
{
	(void)disassembler, (void)insn;
	if (!tw_gpu_format(mode, code, address, text, text_size))
		snprintf(text, text_size, ".inst 0x%016" PRIx64, tw_load(code.data, 8));
}

static const struct {
	enum tw_insn_status (*decode)(enum tw_mode mode, struct tw_bytes code, uint64_t address,
				      struct tw_insn *out);
	void (*format)(struct tw_disassembler *disassembler, enum tw_mode mode,
		       struct tw_bytes code, const struct tw_insn *insn, uint64_t address,
		       char *text, size_t text_size);
	// Data is shown in pieces of at most this size.
	uint8_t data_bytes;
} sets[] = {
	[TW_MODE_X86_64] = { tw_insn_decode, format_x86, 1 },
	[TW_MODE_X86_32] = { tw_insn_decode, format_x86, 1 },
	[TW_MODE_X86_16] = { tw_insn_decode, format_x86, 1 },
	[TW_MODE_AARCH64] = { tw_arm_decode, format_arm, 4 },
	[TW_MODE_A32] = { tw_arm_decode, format_arm, 4 },
	[TW_MODE_THUMB] = { tw_arm_decode, format_arm, 4 },
	[TW_MODE_GEN9] = { tw_gpu_decode, format_gpu, 4 },
	[TW_MODE_GEN12] = { tw_gpu_decode, format_gpu, 4 },
	[TW_MODE_XE_HPG] = { tw_gpu_decode, format_gpu, 4 },
};

enum tw_insn_status tw_decode(enum tw_mode mode, struct tw_bytes code, uint64_t address,
			      struct tw_insn *out)
{
	return (unsigned)mode < TW_COUNT(sets) ? sets[mode].decode(mode, code, address, out)
					       : TW_INSN_INVALID;
}

static void read_data(size_t size, struct tw_bytes code, uint64_t address, struct tw_insn *out,
		      char *text, size_t text_size)
{
	while (size > code.size || address % size)
		size /= 2;
	*out = (struct tw_insn){ .target = TW_UNKNOWN, .size_bytes = (uint8_t)size };
	if (text)
		snprintf(text, text_size, "%s 0x%0*" PRIx64,
			 size == 4   ? ".word"
			 : size == 2 ? ".short"
				     : ".byte",
			 2 * (int)size, tw_load(code.data, size));
}

void tw_disassemble(struct tw_disassembler *disassembler, enum tw_mode mode, bool is_data,
		    struct tw_bytes code, uint64_t address, struct tw_insn *out, char *text,
		    size_t text_size)
{
	if (is_data || sets[mode].decode(mode, code, address, out) != TW_INSN_DECODED) {
		read_data(sets[mode].data_bytes, code, address, out, text, text_size);
		return;
	}
	out->is_conditional |= disassembler->guarded;
	disassembler->guarded =
		disassembler->guarded ? disassembler->guarded - 1 : out->guard_count;
	if (out->is_conditional && out->kind == TW_INSN_JUMP)
		out->kind = TW_INSN_CONDITIONAL;
	code.size = out->size_bytes;
	if (text)
		sets[mode].format(disassembler, mode, code, out, address, text, text_size);
}

void tw_disassembler_leave_block(struct tw_disassembler *disassembler)
{
	static const uint8_t move[] = { 0xc0, 0x46 };
	struct tw_insn insn;
	char text[32];
	while (disassembler->guarded)
		tw_disassemble(disassembler, TW_MODE_THUMB, false,
			       (struct tw_bytes){ move, sizeof move }, 0, &insn, text, sizeof text);
}

void tw_disassembler_deinit(struct tw_disassembler *disassembler)
{
	tw_llvm_close(TW_TAKE(disassembler->llvm));
}
