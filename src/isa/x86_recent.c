#include "isa/x86_recent.h"

#define REX2 0xd5
#define VEX3 0xc4
#define EVEX 0x62

static const struct {
	uint8_t bytes[4], size, kind;
	const char *name;
} fixed_forms[] = {
	{ { 0xf3, 0x0f, 0x01, 0xca }, 4, TW_INSN_FAR, "eretu" },
	{ { 0xf2, 0x0f, 0x01, 0xca }, 4, TW_INSN_FAR, "erets" },
	{ { 0xf3, 0x0f, 0x01, 0xc6 }, 4, TW_INSN_PLAIN, "wrmsrlist" },
	{ { 0xf2, 0x0f, 0x01, 0xc6 }, 4, TW_INSN_PLAIN, "rdmsrlist" },
	{ { 0x0f, 0x01, 0xc6 }, 3, TW_INSN_PLAIN, "wrmsrns" },
};

static bool is_one_of(uint8_t byte, const char *bytes)
{
	return byte && strchr(bytes, byte);
}

// REX2 changes no length: the rest is that of the same instruction with a plain REX.
static enum tw_insn_status decode_rex2(struct tw_bytes code, size_t prefixes, uint64_t address,
				       struct tw_insn *out, const char **name)
{
	struct tw_reader in = tw_reader_at(code, prefixes + 1, code.size - prefixes - 1);
	uint8_t payload = (uint8_t)tw_reader_number(&in, 1);
	if (!tw_reader_left(&in))
		return TW_INSN_CUT;
	if (!(payload & 0x88) && *in.at == 0xa1) {
		tw_reader_take(&in, 1);
		out->target = tw_reader_u64(&in);
		// It has a fixed target, and yet the processor writes a TIP for it.
		out->kind = TW_INSN_INDIRECT_JUMP;
		out->size_bytes = (uint8_t)(in.at - code.data);
		*name = "jmpabs";
		return in.overrun ? TW_INSN_CUT : TW_INSN_DECODED;
	}
	if (!(payload & 0x80) && *in.at == REX2)
		return TW_INSN_INVALID;
	uint8_t plain[TW_INSN_MAX_BYTES];
	memcpy(plain, code.data, code.size);
	plain[prefixes] = 0x40 | (payload & 0x0f);
	plain[prefixes + 1] = payload & 0x80 ? 0x0f : plain[prefixes];
	return tw_insn_decode(TW_MODE_X86_64, (struct tw_bytes){ plain, code.size }, address, out);
}

// Returns the reg field.
static unsigned skip_modrm(struct tw_reader *in)
{
	unsigned modrm = (unsigned)tw_reader_number(in, 1), mod = modrm >> 6, base = modrm & 7;
	if (mod != 3 && base == 4)
		base = tw_reader_number(in, 1) & 7;
	if (mod == 2 || (mod == 0 && base == 5))
		tw_reader_take(in, 4);
	else if (mod == 1)
		tw_reader_take(in, 1);
	return modrm >> 3 & 7;
}

static size_t immediate_bytes(unsigned map, uint8_t opcode, unsigned reg, bool is_16_bit)
{
	if (map == 7)
		return 4;
	if (map == 1)
		return is_one_of(opcode, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6");
	if (map != 4)
		return map == 3;
	if (opcode == 0x69 || opcode == 0x81 || (opcode == 0xf7 && reg < 2))
		return is_16_bit ? 2 : 4;
	return is_one_of(opcode, "\x24\x2c\x6b\x80\x83\xc0\xc1") || (opcode == 0xf6 && reg < 2);
}

// No VEX or EVEX instruction branches, and the opcode map fixes the layout.
static enum tw_insn_status decode_vector(struct tw_bytes code, size_t prefixes, struct tw_insn *out)
{
	struct tw_reader in = tw_reader_at(code, prefixes, code.size - prefixes);
	bool is_evex = tw_reader_number(&in, 1) == EVEX;
	uint64_t payload = tw_reader_number(&in, is_evex ? 3 : 2);
	unsigned map = payload & (is_evex ? 0x07 : 0x1f);
	uint8_t opcode = (uint8_t)tw_reader_number(&in, 1);
	unsigned reg = skip_modrm(&in);
	tw_reader_take(&in, immediate_bytes(map, opcode, reg, (payload & 0x8300) == 0x0100));
	if (in.overrun)
		return TW_INSN_CUT;
	out->size_bytes = (uint8_t)(in.at - code.data);
	return map >= 1 && map <= 7 ? TW_INSN_DECODED : TW_INSN_INVALID;
}

enum tw_insn_status tw_x86_decode_recent(struct tw_bytes code, uint64_t address,
					 struct tw_insn *out, const char **name)
{
	*out = (struct tw_insn){ .target = TW_UNKNOWN };
	*name = NULL;
	for (size_t i = 0; i < TW_COUNT(fixed_forms); i++) {
		if (code.size >= fixed_forms[i].size &&
		    !memcmp(code.data, fixed_forms[i].bytes, fixed_forms[i].size)) {
			out->size_bytes = fixed_forms[i].size;
			out->kind = fixed_forms[i].kind;
			out->stack_use =
				out->kind == TW_INSN_FAR ? TW_STACK_ENDS_TRAP : TW_STACK_USUAL;
			*name = fixed_forms[i].name;
			return TW_INSN_DECODED;
		}
	}
	code.size = TW_MIN(code.size, TW_INSN_MAX_BYTES);
	size_t prefixes = 0;
	while (prefixes < code.size &&
	       is_one_of(code.data[prefixes], "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3"))
		prefixes++;
	uint8_t lead = prefixes < code.size ? code.data[prefixes] : 0;
	if (lead == REX2)
		return decode_rex2(code, prefixes, address, out, name);
	return lead == VEX3 || lead == EVEX ? decode_vector(code, prefixes, out) : TW_INSN_INVALID;
}
