// Branches have the same opcodes, and their targets the same bits, from Gen9 to Xe-HPG.
#include "isa/gpu.h"

#include "isa/gen.h"

enum opcode {
	JMPI = 0x20,
	BRD,
	IF,
	BRC,
	ELSE,
	ENDIF,
	WHILE = 0x27,
	BREAK,
	CONT,
	HALT,
	CALLA,
	CALL,
	RET,
	GOTO,
	JOIN,
	SEND = 0x31,
	LAST_SEND = 0x34,
};

// Where the thread goes if no channel is left, and where the channels that branch go.
#define JUMP_BYTE 12
#define RESUME_BYTE 8

static const struct encoding {
	uint32_t platform;
	// The first bits of fields.
	uint8_t predicate, ends_thread, is_immediate;
	// jmpi counts from the instruction after it.
	bool jumps_from_next;
} encodings[] = {
	[TW_MODE_GEN9] = { 9u << 16, 16, 127, 90, true },
	[TW_MODE_GEN12] = { 1u << 24, 24, 34, 46, false },
	[TW_MODE_XE_HPG] = { 1u << 24 | 2, 24, 34, 46, false },
};

enum tw_mode tw_gpu_mode_of(uint32_t platform)
{
	enum tw_mode mode = TW_COUNT(encodings) - 1;
	while (mode > TW_MODE_GEN9 && encodings[mode].platform > platform)
		mode--;
	return mode;
}

static unsigned bits_at(const uint8_t *bytes, unsigned first, unsigned count)
{
	return bytes[first / 8] >> first % 8 & (unsigned)tw_low_bits(count);
}

// How many targets a branch of the full size holds.
static unsigned count_labels(const struct encoding *encoding, const uint8_t *bytes)
{
	unsigned opcode = bytes[0] & 127;
	if (opcode < JMPI || opcode > JOIN || opcode == RET || opcode == CALLA)
		return 0;
	if (opcode == JMPI || opcode == CALL || opcode == BRD)
		return bits_at(bytes, encoding->is_immediate, 1);
	return opcode == ENDIF || opcode == WHILE || opcode == JOIN ? 1 : 2;
}

static uint64_t label_at(const struct encoding *encoding, const uint8_t *bytes, size_t place,
			 uint64_t address)
{
	bool is_from_next = encoding->jumps_from_next && (bytes[0] & 127) == JMPI;
	return address + (is_from_next ? 16 : 0) + (uint64_t)(int32_t)tw_load(bytes + place, 4);
}

enum tw_insn_status tw_gpu_decode(enum tw_mode mode, struct tw_bytes code, uint64_t address,
				  struct tw_insn *out)
{
	const struct encoding *encoding = &encodings[mode];
	uint32_t word = code.size < 8 ? 0 : (uint32_t)tw_load(code.data, 4);
	unsigned opcode = word & 127, size = tw_gen_insn_bytes(word);
	if (code.size < size)
		return TW_INSN_CUT;
	if (tw_gen_is_padding(word))
		return TW_INSN_INVALID;
	*out = (struct tw_insn){ .target = TW_UNKNOWN, .size_bytes = (uint8_t)size };
	if (opcode >= SEND && opcode <= LAST_SEND && size == 16 &&
	    bits_at(code.data, encoding->ends_thread, 1))
		out->kind = TW_INSN_INDIRECT_JUMP;
	if (opcode < JMPI || opcode > JOIN)
		return TW_INSN_DECODED;
	bool calls = opcode == CALL || opcode == CALLA;
	out->is_conditional = size < 16 || bits_at(code.data, encoding->predicate, 4);
	if (size < 16 || !count_labels(encoding, code.data)) {
		out->kind = opcode == RET ? TW_INSN_RETURN
			    : calls       ? TW_INSN_INDIRECT_CALL
					  : TW_INSN_INDIRECT_JUMP;
		return TW_INSN_DECODED;
	}
	uint64_t resume = label_at(encoding, code.data, RESUME_BYTE, address);
	out->target = opcode == GOTO && resume <= address
			      ? resume
			      : label_at(encoding, code.data, JUMP_BYTE, address);
	out->kind = calls                                    ? TW_INSN_CALL
		    : opcode == JMPI && !out->is_conditional ? TW_INSN_JUMP
							     : TW_INSN_CONDITIONAL;
	out->only_joins = opcode == ELSE || opcode == ENDIF || opcode == JOIN ||
			  (out->kind == TW_INSN_CONDITIONAL && !out->is_conditional);
	return TW_INSN_DECODED;
}

// The disassembler refuses a target outside the code that it is given. So it is shown a branch to
// itself, whose last operands are then replaced.
bool tw_gpu_format(enum tw_mode mode, struct tw_bytes code, uint64_t address, char *text,
		   size_t text_size)
{
	const struct encoding *encoding = &encodings[mode];
	TW_CLEANUP(tw_gen_code_deinit) struct tw_gen_code decoded = { 0 };
	uint8_t bytes[16];
	unsigned labels = code.size == 16 ? count_labels(encoding, code.data) : 0;
	memcpy(bytes, code.data, code.size);
	for (unsigned i = 0; i < labels; i++) {
		size_t place = i ? RESUME_BYTE : JUMP_BYTE;
		uint32_t self =
			(uint32_t)(tw_load(bytes + place, 4) - label_at(encoding, bytes, place, 0));
		memcpy(bytes + place, &self, sizeof self);
	}
	if (!tw_succeeded(tw_gen_decode(encoding->platform, (struct tw_bytes){ bytes, code.size },
					&decoded)) ||
	    !decoded.insns.count)
		return false;
	const char *whole = decoded.insns.items->text, *options = strstr(whole, " {");
	const char *end = options = options ? options : strchr(whole, '\0');
	for (unsigned i = 0; i < labels && end > whole; i++)
		while (--end > whole && *end != ' ')
			continue;
	char targets[2][24] = { "", "" };
	for (unsigned i = 0; i < labels; i++)
		snprintf(targets[i], sizeof targets[i], " 0x%" PRIx64,
			 label_at(encoding, code.data, i ? RESUME_BYTE : JUMP_BYTE, address));
	snprintf(text, text_size, "%.*s%s%s%s", (int)(end - whole), whole, targets[0], targets[1],
		 options);
	return true;
}
