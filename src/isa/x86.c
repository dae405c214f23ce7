// x86 in its three modes, through Zydis.
#include "isa/x86_recent.h"

#include <Zydis/Zydis.h>
#include <pthread.h>
#include <stdio.h>

static void init_decoder(ZydisDecoder *decoder, enum tw_mode mode)
{
	static const struct {
		ZydisMachineMode machine;
		ZydisStackWidth stack;
	} modes[TW_X86_MODE_COUNT] = {
		[TW_MODE_X86_64] = { ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64 },
		[TW_MODE_X86_32] = { ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32 },
		[TW_MODE_X86_16] = { ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16 },
	};
	ZydisDecoderInit(decoder, modes[mode].machine, modes[mode].stack);
}

// The kinds follow the table of change-of-flow instructions in the SDM's Intel PT chapter.
static enum tw_insn_kind classify_one_byte(const ZydisDecodedInstruction *insn)
{
	static const uint8_t group5[8] = { [2] = TW_INSN_INDIRECT_CALL,
					   [3] = TW_INSN_FAR,
					   [4] = TW_INSN_INDIRECT_JUMP,
					   [5] = TW_INSN_FAR };
	if ((insn->opcode & 0xf0) == 0x70 || (insn->opcode & 0xfc) == 0xe0)
		return TW_INSN_CONDITIONAL;
	switch (insn->opcode) {
	case 0xe8:
		return TW_INSN_CALL;
	case 0xe9:
	case 0xeb:
		return TW_INSN_JUMP;
	case 0xc2:
	case 0xc3:
		return TW_INSN_RETURN;
	case 0xff:
		return group5[insn->raw.modrm.reg];
	case 0x9a:
	case 0xca:
	case 0xcb:
	case 0xcc:
	case 0xcd:
	case 0xcf:
	case 0xea:
	case 0xf1:
		return TW_INSN_FAR;
	default:
		return TW_INSN_PLAIN;
	}
}

static enum tw_insn_kind classify_two_byte(const ZydisDecodedInstruction *insn)
{
	if ((insn->opcode & 0xf0) == 0x80)
		return TW_INSN_CONDITIONAL;
	if (insn->opcode == 0x22 && insn->raw.modrm.reg == 3 && !insn->raw.rex.R)
		return TW_INSN_SET_PAGING;
	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSENTER:
	case ZYDIS_MNEMONIC_SYSEXIT:
	case ZYDIS_MNEMONIC_VMCALL:
	case ZYDIS_MNEMONIC_UIRET:
	case ZYDIS_MNEMONIC_RSM:
		return TW_INSN_FAR;
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		return TW_INSN_VM_ENTRY;
	case ZYDIS_MNEMONIC_PTWRITE:
		return TW_INSN_PTWRITE;
	default:
		return TW_INSN_PLAIN;
	}
}

static bool repeats(const ZydisDecodedInstruction *insn)
{
	unsigned opcode = insn->opcode & 0xfe;
	if (opcode != 0x6c && opcode != 0x6e && (opcode < 0xa4 || opcode > 0xae || opcode == 0xa8))
		return false;
	for (unsigned i = 0; i < insn->raw.prefix_count; i++)
		if ((insn->raw.prefixes[i].value & 0xfe) == 0xf2)
			return true;
	return false;
}

#define STACK_POINTER 4
#define FRAME_POINTER 5

static enum tw_stack_use use_of_move(const ZydisDecodedInstruction *insn)
{
	unsigned reg = insn->raw.modrm.reg | insn->raw.rex.R << 3, mod = insn->raw.modrm.mod;
	bool has_sib = mod != 3 && insn->raw.modrm.rm == STACK_POINTER;
	unsigned other = (has_sib ? insn->raw.sib.base : insn->raw.modrm.rm) | insn->raw.rex.B << 3;
	bool is_top = has_sib && other == STACK_POINTER && insn->raw.sib.index == STACK_POINTER &&
		      !insn->raw.rex.X;
	bool stores = insn->opcode == 0x89;
	if (stores && mod != 3)
		return is_top && !insn->raw.disp.value ? TW_STACK_REDIRECTS : TW_STACK_USUAL;
	if ((stores ? other : reg) != STACK_POINTER)
		return TW_STACK_USUAL;
	if ((stores ? reg : other) == FRAME_POINTER)
		return TW_STACK_LEAVES_FRAME;
	if (insn->opcode == 0x8d)
		return is_top && insn->raw.disp.value == insn->stack_width / 8 ? TW_STACK_SKIPS
									       : TW_STACK_UNWINDS;
	return TW_STACK_SWITCHES;
}

static enum tw_stack_use use_of_one_byte(const ZydisDecodedInstruction *insn)
{
	if ((insn->opcode & 0xf0) == 0x50)
		return insn->opcode & 8 ? TW_STACK_UNWINDS : TW_STACK_PUSHES;
	switch (insn->opcode) {
	case 0x89:
	case 0x8b:
	case 0x8d:
		return use_of_move(insn);
	case 0x81:
	case 0x83:
		return insn->raw.modrm.mod == 3 && insn->raw.modrm.rm == STACK_POINTER &&
				       !insn->raw.rex.B
			       ? TW_STACK_UNWINDS
			       : TW_STACK_USUAL;
	case 0x9d:
		return TW_STACK_UNWINDS;
	case 0xc9:
		return TW_STACK_LEAVES_FRAME;
	case 0xca:
	case 0xcb:
	case 0xcf:
		return TW_STACK_ENDS_TRAP;
	default:
		return TW_STACK_USUAL;
	}
}

static bool ends_trap(ZydisMnemonic mnemonic)
{
	return mnemonic == ZYDIS_MNEMONIC_SYSRET || mnemonic == ZYDIS_MNEMONIC_SYSEXIT ||
	       mnemonic == ZYDIS_MNEMONIC_UIRET || mnemonic == ZYDIS_MNEMONIC_RSM;
}

static void classify(const ZydisDecodedInstruction *insn, enum tw_mode mode, uint64_t address,
		     struct tw_insn *out)
{
	*out = (struct tw_insn){ .target = TW_UNKNOWN, .size_bytes = insn->length };
	if (insn->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		return;
	if (insn->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT) {
		out->kind = classify_one_byte(insn);
		out->stack_use = use_of_one_byte(insn);
		out->repeats = repeats(insn);
		out->is_system_call =
			insn->opcode == 0xcd && (uint8_t)insn->raw.imm[0].value.u == 0x80;
	} else if (insn->opcode_map == ZYDIS_OPCODE_MAP_0F) {
		out->kind = classify_two_byte(insn);
		out->stack_use = ends_trap(insn->mnemonic) ? TW_STACK_ENDS_TRAP : TW_STACK_USUAL;
		out->is_system_call = insn->opcode == 0x05 || insn->opcode == 0x34;
	}
	if (out->kind < TW_INSN_JUMP || out->kind > TW_INSN_CONDITIONAL)
		return;
	// Addresses are linear and the segment's base is unknown, so 16-bit code is not wrapped.
	out->target = address + insn->length + insn->raw.imm[0].value.u;
	if (mode != TW_MODE_X86_64 && address <= UINT32_MAX)
		out->target &= UINT32_MAX;
}

// Zydis reads ERETU and ERETS as CLAC with a prefix.
static bool is_recent(ZyanStatus status, const ZydisDecodedInstruction *insn)
{
	return !ZYAN_SUCCESS(status) || (insn->mnemonic == ZYDIS_MNEMONIC_CLAC && insn->length > 3);
}

enum tw_insn_status tw_insn_decode(enum tw_mode mode, struct tw_bytes code, uint64_t address,
				   struct tw_insn *out)
{
	if (!code.size)
		return TW_INSN_CUT;
	ZydisDecoder decoder;
	ZydisDecodedInstruction insn;
	init_decoder(&decoder, mode);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	ZyanStatus status =
		ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, code.size, &insn);
	if (status == ZYDIS_STATUS_NO_MORE_DATA)
		return TW_INSN_CUT;
	if (mode == TW_MODE_X86_64 && is_recent(status, &insn)) {
		const char *name;
		enum tw_insn_status found = tw_x86_decode_recent(code, address, out, &name);
		return found == TW_INSN_CUT && code.size >= TW_INSN_MAX_BYTES ? TW_INSN_INVALID
									      : found;
	}
	if (!ZYAN_SUCCESS(status))
		return TW_INSN_INVALID;
	classify(&insn, mode, address, out);
	return TW_INSN_DECODED;
}

static void format_recent(struct tw_bytes code, uint64_t address, char *text, size_t text_size)
{
	struct tw_insn insn;
	const char *name;
	tw_x86_decode_recent(code, address, &insn, &name);
	size_t used = (size_t)snprintf(text, text_size, "%s", name ? name : ".byte");
	if (name && insn.target != TW_UNKNOWN && used < text_size)
		snprintf(text + used, text_size - used, " 0x%" PRIx64, insn.target);
	for (size_t i = 0; !name && i < code.size && used < text_size; i++)
		used += (size_t)snprintf(text + used, text_size - used, "%s0x%02x", i ? ", " : " ",
					 code.data[i]);
}

static ZydisFormatter formatters[2];

static void init_formatters(void)
{
	for (size_t syntax = 0; syntax < TW_COUNT(formatters); syntax++) {
		ZydisFormatterInit(&formatters[syntax], syntax == TW_SYNTAX_ATT
								? ZYDIS_FORMATTER_STYLE_ATT
								: ZYDIS_FORMATTER_STYLE_INTEL);
		ZydisFormatterSetProperty(&formatters[syntax], ZYDIS_FORMATTER_PROP_HEX_UPPERCASE,
					  ZYAN_FALSE);
		static const ZydisFormatterProperty paddings[] = {
			ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
			ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_FORMATTER_PROP_IMM_PADDING
		};
		for (size_t i = 0; i < TW_COUNT(paddings); i++)
			ZydisFormatterSetProperty(&formatters[syntax], paddings[i],
						  (ZyanUPointer)ZYDIS_PADDING_DISABLED);
	}
}

void tw_insn_format(enum tw_mode mode, struct tw_bytes code, uint64_t address,
		    enum tw_syntax syntax, char *text, size_t text_size)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction insn;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	init_decoder(&decoder, mode);
	if (is_recent(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &insn, operands),
		      &insn)) {
		format_recent(code, address, text, text_size);
		return;
	}
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, init_formatters);
	if (!ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
		    &formatters[syntax == TW_SYNTAX_ATT], &insn, operands,
		    insn.operand_count_visible, text, text_size, address, NULL)))
		snprintf(text, text_size, "%s", ZydisMnemonicGetString(insn.mnemonic));
}
