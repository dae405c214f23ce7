#include "record/translate/rewrite.h"

#define TAKEN (1u << TW_R10 | 1u << TW_R11)
#define NO_REGISTER 16u

static unsigned number_of(ZydisRegister name)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
		       ? whole - ZYDIS_REGISTER_RAX
		       : NO_REGISTER;
}

static void note_operand(struct tw_guest_insn *insn, const ZydisDecodedOperand *operand)
{
	bool is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		ZydisRegister name = operand->reg.value;
		insn->used |= 1u << number_of(name);
		insn->written |= (unsigned)is_written << number_of(name);
		insn->has_high_byte |= name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH;
	} else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		insn->used |=
			1u << number_of(operand->mem.base) | 1u << number_of(operand->mem.index);
		insn->stores |= is_written && operand->mem.base != ZYDIS_REGISTER_RSP;
	}
}

static enum tw_guest_kind kind_of(const struct tw_guest_insn *insn)
{
	const ZydisDecodedInstruction *decoded = &insn->decoded;
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_SYSCALL:
		return decoded->length == 2 ? TW_GUEST_SYSTEM_CALL : TW_GUEST_NATIVE;
	case ZYDIS_MNEMONIC_XBEGIN:
	case ZYDIS_MNEMONIC_RDGSBASE:
	case ZYDIS_MNEMONIC_WRGSBASE:
	case ZYDIS_MNEMONIC_LGS:
		return TW_GUEST_NATIVE;
	default:
		break;
	}
	bool is_legacy = decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
	bool is_one_byte = is_legacy && decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;
	bool sets_gs = is_one_byte
			       ? decoded->opcode == 0x8e && decoded->raw.modrm.reg == 5
			       : decoded->mnemonic == ZYDIS_MNEMONIC_POP && decoded->opcode == 0xa9;
	if (sets_gs || (decoded->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS) ||
	    (insn->is_relative &&
	     (decoded->address_width != 64 || decoded->length == TW_INSN_MAX_BYTES)))
		return TW_GUEST_NATIVE;
	bool is_indirect = is_one_byte && decoded->opcode == 0xff;
	enum tw_guest_kind kind;
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
		// XEND and XABORT are among these.
		if (!decoded->meta.branch_type)
			return TW_GUEST_PLAIN;
		kind = decoded->meta.category == ZYDIS_CATEGORY_COND_BR ? TW_GUEST_CONDITIONAL
		       : is_indirect                                    ? TW_GUEST_INDIRECT_JUMP
									: TW_GUEST_JUMP;
		break;
	case ZYDIS_CATEGORY_CALL:
		kind = is_indirect ? TW_GUEST_INDIRECT_CALL : TW_GUEST_CALL;
		break;
	case ZYDIS_CATEGORY_RET:
		kind = TW_GUEST_RETURN;
		break;
	case ZYDIS_CATEGORY_INTERRUPT:
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_SYSRET:
	case ZYDIS_CATEGORY_VTX:
	case ZYDIS_CATEGORY_UINTR:
		return TW_GUEST_NATIVE;
	default:
		return TW_GUEST_PLAIN;
	}
	// Processors differ on what an operand size prefix does to a branch, unless REX.W follows.
	bool is_narrow =
		memchr(insn->bytes, 0x66, decoded->raw.prefix_count) && !decoded->raw.rex.W;
	return is_narrow || decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
			       !decoded->meta.branch_type
		       ? TW_GUEST_NATIVE
		       : kind;
}

void tw_guest_decode(struct tw_guest_insn *insn, size_t size, bool needs_operands)
{
	ZydisDecodedInstruction *decoded = &insn->decoded;
	ZydisDecoder decoder;
	ZydisDecoderContext context;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	// Its instructions are no-ops now, whatever their operands.
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MPX, ZYAN_FALSE);
	insn->kind = TW_GUEST_NATIVE;
	insn->operand_count = insn->used = insn->written = 0;
	insn->stores = insn->has_high_byte = false;
	if (!ZYAN_SUCCESS(
		    ZydisDecoderDecodeInstruction(&decoder, &context, insn->bytes, size, decoded)))
		return;
	insn->is_relative = decoded->raw.disp.size &&
			    (decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM) &&
			    decoded->raw.modrm.mod == 0 && decoded->raw.modrm.rm == 5;
	insn->target = insn->address + decoded->length +
		       (uint64_t)(insn->is_relative ? decoded->raw.disp.value
						    : decoded->raw.imm[0].value.s);
	enum tw_guest_kind kind = kind_of(insn);
	// Without a bit of extension, an instruction cannot name r10 or r11.
	if (needs_operands || insn->is_relative || kind >= TW_GUEST_INDIRECT_JUMP ||
	    decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
	    (decoded->raw.rex.R | decoded->raw.rex.X | decoded->raw.rex.B)) {
		if (!ZYAN_SUCCESS(ZydisDecoderDecodeOperands(
			    &decoder, &context, decoded, insn->operands, decoded->operand_count)))
			return;
		insn->operand_count = decoded->operand_count;
	}
	for (size_t i = 0; i < insn->operand_count; i++)
		note_operand(insn, &insn->operands[i]);
	insn->kind = kind;
}

// The second byte of a VEX, XOP or EVEX prefix, which has R, X and B inverted; or 0 for none.
static size_t vector_prefix(const ZydisDecodedInstruction *decoded)
{
	bool has_one = decoded->encoding >= ZYDIS_INSTRUCTION_ENCODING_XOP;
	return has_one ? decoded->raw.prefix_count + 1u : 0;
}

// The two registers differ in the lowest bit of their fields.
static void turn_r11_into_r10(const struct tw_guest_insn *insn, uint8_t *bytes)
{
	const ZydisDecodedInstruction *decoded = &insn->decoded;
	size_t modrm = decoded->raw.modrm.offset, vector = vector_prefix(decoded);
	for (const ZydisDecodedOperand *operand = insn->operands;
	     operand < insn->operands + insn->operand_count; operand++) {
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
			if (number_of(operand->mem.base) == TW_R11)
				bytes[modrm + !!(decoded->attributes & ZYDIS_ATTRIB_HAS_SIB)] &= ~1;
			if (number_of(operand->mem.index) == TW_R11)
				bytes[modrm + 1] &= ~8;
		}
		if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
		    number_of(operand->reg.value) != TW_R11)
			continue;
		if (operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_REG)
			bytes[modrm] &= ~8;
		else if (operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM)
			bytes[modrm] &= ~1;
		else if (operand->encoding == ZYDIS_OPERAND_ENCODING_OPCODE)
			bytes[decoded->length - decoded->raw.imm[0].size / 8 - 1] &= ~1;
		else if (operand->encoding == ZYDIS_OPERAND_ENCODING_NDSNDD)
			bytes[vector + (bytes[vector - 1] != 0xc5)] |= 8;
	}
}

// Makes the operand that is relative to RIP be [base + 0]. Gives the new size.
static size_t rebase(const ZydisDecodedInstruction *decoded, uint8_t *bytes, enum tw_register base)
{
	size_t modrm = decoded->raw.modrm.offset, vector = vector_prefix(decoded);
	size_t prefixes = decoded->raw.prefix_count;
	bytes[modrm] = (uint8_t)(0x80 | (bytes[modrm] & 0x38) | (base & 7));
	memset(bytes + decoded->raw.disp.offset, 0, 4);
	if (vector) {
		bytes[vector] |= bytes[vector - 1] == 0xc5 ? 0 : 0x20;
	} else if (decoded->attributes & ZYDIS_ATTRIB_HAS_REX) {
		bytes[prefixes - 1] = (uint8_t)((bytes[prefixes - 1] & ~1) | base >> 3);
	} else if (base >> 3) {
		memmove(bytes + prefixes + 1, bytes + prefixes, decoded->length - prefixes);
		bytes[prefixes] = 0x41;
		return decoded->length + 1u;
	}
	return decoded->length;
}

static bool is_near(uint64_t address)
{
	return address <= INT32_MAX;
}

// A register that the instruction leaves alone, to address a far operand with.
static enum tw_register choose_base(const struct tw_guest_insn *insn)
{
	if (!(insn->used & TAKEN) && !insn->has_high_byte && !vector_prefix(&insn->decoded))
		return TW_R10;
	return !(insn->used >> TW_RSI & 1) ? TW_RSI : !(insn->used >> TW_RDI & 1) ? TW_RDI : TW_RBX;
}

static void emit_changed(struct tw_emitter *emitter, const struct tw_guest_insn *insn,
			 uint8_t *bytes, enum tw_register base)
{
	const ZydisDecodedInstruction *decoded = &insn->decoded;
	size_t size = decoded->length;
	if (base) {
		if (base == TW_R10)
			tw_emit_free_r10(emitter);
		else
			tw_emit_save(emitter, base);
		tw_emit_constant(emitter, base, insn->target);
		size = rebase(decoded, bytes, base);
	} else if (insn->is_relative) {
		uint32_t distance = (uint32_t)(insn->target - emitter->now.code - size);
		memcpy(bytes + decoded->raw.disp.offset, &distance, sizeof distance);
	}
	tw_emit_bytes(emitter, bytes, size);
}

void tw_rewrite_plain(struct tw_emitter *emitter, const struct tw_guest_insn *insn,
		      struct tw_mark after)
{
	const ZydisDecodedInstruction *decoded = &insn->decoded;
	bool is_idle = decoded->mnemonic == ZYDIS_MNEMONIC_NOP ||
		       decoded->mnemonic == ZYDIS_MNEMONIC_ENDBR64;
	unsigned taken = is_idle ? 0 : insn->used & TAKEN;
	enum tw_register held = taken == 1u << TW_R11 ? TW_R11 : TW_R10, base = 0;
	uint8_t bytes[TW_INSN_MAX_BYTES];
	memcpy(bytes, insn->bytes, sizeof bytes);
	if (taken)
		tw_emit_hold(emitter, held);
	if (held == TW_R11)
		turn_r11_into_r10(insn, bytes);
	if (taken == TAKEN) {
		tw_emit_store(emitter, TW_SLOT(place), TW_R11);
		tw_emit_load(emitter, TW_R11, TW_SAVED(TW_R11));
		tw_emit_mark(emitter,
			     emitter->now.flags | TW_MARK_PLACE_SAVED | TW_MARK_R11_IN_R11);
	}
	if (decoded->mnemonic == ZYDIS_MNEMONIC_LEA && insn->is_relative &&
	    decoded->operand_width == 64)
		tw_emit_constant(emitter, taken ? TW_R10 : number_of(insn->operands[0].reg.value),
				 insn->target);
	else if (!is_idle)
		emit_changed(emitter, insn, bytes,
			     base = insn->is_relative && !is_near(insn->target) ? choose_base(insn)
										: 0);
	emitter->is_dirty |= taken && insn->written >> held & 1;
	tw_emit_retire(emitter, after);
	if (base && base != TW_R10)
		tw_emit_restore(emitter, base);
	if (taken != TAKEN)
		return;
	tw_emit_store(emitter, TW_SAVED(TW_R11), TW_R11);
	tw_emit_load(emitter, TW_R11, TW_SLOT(place));
	tw_emit_mark(emitter,
		     emitter->now.flags & ~(uint32_t)(TW_MARK_PLACE_SAVED | TW_MARK_R11_IN_R11));
}

// mov r10, [base + index * scale + displacement]
static void load_from(struct tw_emitter *emitter, unsigned base, unsigned index, unsigned scale,
		      uint32_t displacement)
{
	bool has_base = base != NO_REGISTER;
	index = index == NO_REGISTER ? TW_RSP : index;
	base = has_base ? base : TW_RBP;
	const uint8_t bytes[] = { (uint8_t)(0x4c | index >> 3 << 1 | base >> 3), 0x8b,
				  has_base ? 0x94 : 0x14,
				  (uint8_t)(scale << 6 | (index & 7) << 3 | (base & 7)) };
	tw_emit_bytes(emitter, bytes, sizeof bytes);
	tw_emit_number(emitter, displacement, 4);
}

void tw_rewrite_target(struct tw_emitter *emitter, const struct tw_guest_insn *insn)
{
	const ZydisDecodedOperand *operand = insn->operands;
	bool is_register = operand->type == ZYDIS_OPERAND_TYPE_REGISTER;
	unsigned base = number_of(is_register ? operand->reg.value : operand->mem.base);
	unsigned index = is_register ? NO_REGISTER : number_of(operand->mem.index);
	uint32_t displacement = (uint32_t)insn->decoded.raw.disp.value;
	tw_emit_free_r10(emitter);
	if (TAKEN >> index & 1) {
		enum tw_register to = TAKEN >> base & 1 ? TW_RCX : TW_R10;
		tw_emit_load(emitter, to, TW_SAVED(index));
		index = to;
	}
	if (TAKEN >> base & 1) {
		tw_emit_load(emitter, TW_R10, TW_SAVED(base));
		base = TW_R10;
	}
	if (is_register) {
		const uint8_t move[] = { (uint8_t)(0x4c | base >> 3), 0x8b,
					 (uint8_t)(0xd0 | (base & 7)) };
		tw_emit_bytes(emitter, move, sizeof move);
		return;
	}
	if (insn->is_relative) {
		tw_emit_constant(emitter, base = TW_R10, insn->target);
		displacement = 0;
	}
	if (insn->decoded.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS)
		TW_EMIT(emitter, "\x64");
	if (insn->decoded.address_width == 32)
		TW_EMIT(emitter, "\x67");
	load_from(emitter, base, index, insn->decoded.raw.sib.scale, displacement);
}
