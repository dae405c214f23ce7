// Reads one instruction, such as
//   (W&~f0.0.any16h) add (16|M0) (lt)f1.0 (sat)r2.0<1>:d -r3.0<8;8,1>:d 1:w {AccWrEn}
#include "isa/gen.h"

#include <ctype.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

static bool skip(const char **at, const char *word)
{
	bool matches = tw_starts_with(*at, word);
	*at += matches ? strlen(word) : 0;
	return matches;
}

static int64_t take_number(const char **at)
{
	char *end;
	int64_t value = (int64_t)strtoull(*at, &end, 0);
	*at = end;
	return value;
}

// The index of the name that is the next run of those characters, or -1.
static int take_name(const char **at, const char *characters, const char *const *names,
		     size_t count)
{
	size_t size = strspn(*at, characters);
	for (size_t i = 0; i < count; i++)
		if (strlen(names[i]) == size && skip(at, names[i]))
			return (int)i;
	return -1;
}

static bool take_flag(const char **at, uint8_t *bit)
{
	if (!skip(at, "f"))
		return false;
	int64_t half = 2 * take_number(at);
	half += skip(at, ".") ? take_number(at) : 0;
	*bit = (uint8_t)(16 * half);
	return half >= 0 && half < 4;
}

static bool take_predicate(const char **at, struct tw_gen_insn *insn)
{
	struct tw_gen_predicate *predicate = &insn->predicate;
	insn->ignores_mask = skip(at, "W");
	if (insn->ignores_mask && !skip(at, "&"))
		return skip(at, ") ");
	predicate->is_inverted = skip(at, "~");
	predicate->group = 1;
	if (!take_flag(at, &predicate->flag))
		return false;
	predicate->needs_all = skip(at, ".all");
	if (predicate->needs_all || skip(at, ".any")) {
		predicate->group = (uint8_t)take_number(at);
		if (!skip(at, "h"))
			return false;
	}
	return skip(at, ") ");
}

// `subregister` is in elements, whose size is not known until the type has been read.
static bool take_register(const char **at, struct tw_gen_operand *operand, int64_t *subregister)
{
	static const char *const names[] = { "r", "acc", "a", "f", "cr", "sr", "ce", "n", "tm" };
	static const struct {
		uint16_t place, count, bytes;
	} kinds[] = { { TW_GEN_GENERAL, 128, TW_GEN_REGISTER_BYTES },
		      { TW_GEN_ACCUMULATOR, 4, TW_GEN_REGISTER_BYTES },
		      { TW_GEN_ADDRESS, 1, 0 },
		      { TW_GEN_FLAGS, 2, 4 },
		      { TW_GEN_CONTROL, 1, 0 },
		      { TW_GEN_STATE, 1, 0 },
		      { TW_GEN_ENABLES, 1, 0 },
		      { TW_GEN_NOTIFICATION, 1, 0 },
		      { TW_GEN_TIMER, 1, 0 } };
	int kind = take_name(at, LETTERS, names, TW_COUNT(names));
	int64_t number = isdigit((unsigned char)**at) ? take_number(at) : 0;
	// The steps of a division name where their hidden bits are, in place of a region.
	bool is_step = skip(at, ".nomme") || (skip(at, ".mme") && take_number(at) >= 0);
	operand->vertical = is_step;
	*subregister = skip(at, ".") ? take_number(at) : 0;
	if (kind < 0 || number >= kinds[kind].count)
		return false;
	operand->form = TW_GEN_DIRECT;
	operand->place = (uint16_t)(kinds[kind].place + number * kinds[kind].bytes);
	return true;
}

// <H>, <V;H> and <V;W,H>; and <W,H>, where each row has its own address.
static bool take_region(const char **at, struct tw_gen_operand *operand)
{
	uint8_t first = (uint8_t)take_number(at);
	operand->vertical = first;
	if (skip(at, ",")) {
		operand->form = TW_GEN_INDIRECT_ROWS;
		operand->vertical = 0;
		operand->width = first;
		operand->horizontal = (uint8_t)take_number(at);
	} else if (skip(at, ";")) {
		uint8_t second = (uint8_t)take_number(at);
		bool has_width = skip(at, ",");
		operand->horizontal = has_width ? (uint8_t)take_number(at) : second;
		operand->width = has_width ? second : first && second ? first / second : 1;
		if (!has_width && !first)
			operand->vertical = second;
	}
	return operand->width && skip(at, ">");
}

static bool take_operand(const char **at, struct tw_gen_operand *operand)
{
	static const char *const types[] = { "ud", "d",  "uw", "w", "ub", "b",  "f",
					     "hf", "bf", "uq", "q", "df", "u4", "s4",
					     "u2", "s2", "uv", "v", "vf" };
	int64_t subregister = 0;
	*operand = (struct tw_gen_operand){ .width = 1 };
	if (isdigit((unsigned char)(*at)[**at == '-'])) {
		operand->form = TW_GEN_IMMEDIATE;
		operand->value = take_number(at);
	} else {
		operand->is_negated = skip(at, "-");
		operand->is_inverted = skip(at, "~");
		operand->is_absolute = skip(at, "(abs)");
		if (skip(at, "r[a0.")) {
			operand->form = TW_GEN_INDIRECT;
			operand->place = (uint16_t)(TW_GEN_ADDRESS + 2 * take_number(at));
			operand->value = skip(at, ",") ? take_number(at) : 0;
			if (!skip(at, "]"))
				return false;
		} else if (!skip(at, "null") && !take_register(at, operand, &subregister)) {
			return false;
		}
		if (skip(at, "<") && !take_region(at, operand))
			return false;
	}
	if (**at == ':' && isdigit((unsigned char)(*at)[1]) && skip(at, ":"))
		operand->value = take_number(at);
	operand->has_type = skip(at, ":");
	int type = operand->has_type ? take_name(at, LETTERS DIGITS, types, TW_COUNT(types))
				     : TW_GEN_UD;
	if (type < 0)
		return false;
	operand->type = (uint8_t)type;
	operand->place += subregister * tw_gen_type_bytes(operand->type);
	return !**at || skip(at, " ");
}

static bool take_modifiers(const char **at, struct tw_gen_insn *insn)
{
	static const char *const conditions[] = { "(eq)", "(ne)", "(gt)", "(ge)", "(lt)",
						  "(le)", "(un)", "(ov)", "(eo)" };
	for (size_t i = 0; i < TW_COUNT(conditions) && !insn->condition; i++)
		insn->condition = skip(at, conditions[i]) ? (uint8_t)(TW_GEN_EQ + i) : 0;
	if (insn->condition && !(take_flag(at, &insn->condition_flag) && skip(at, " ")))
		return false;
	insn->saturates = skip(at, "(sat)");
	return true;
}

static bool take_mnemonic(const char **at, struct tw_gen_insn *insn)
{
	const char *start = *at;
	size_t size = strcspn(start, " ");
	if (skip(at, "bfn.") || skip(at, "dpas.8x"))
		insn->function = (uint8_t)take_number(at);
	if (*at > start)
		size = strcspn(start, ".");
	else
		*at += size;
	if (size >= sizeof insn->mnemonic)
		return false;
	memcpy(insn->mnemonic, start, size);
	return !**at || skip(at, " ");
}

// Gen9's plain send has a payload of one part.
static void add_second_part(struct tw_gen_insn *insn)
{
	memmove(insn->operands + 3, insn->operands + 2, 2 * sizeof *insn->operands);
	insn->operands[2] = (struct tw_gen_operand){ .width = 1 };
	insn->operand_count++;
}

static bool take_instruction(const char *at, struct tw_gen_insn *insn)
{
	if ((skip(&at, "(") && !take_predicate(&at, insn)) || !take_mnemonic(&at, insn))
		return false;
	insn->lanes = 1;
	// Their operands are about the scoreboard, which running in order has no need of.
	if (tw_starts_with(insn->mnemonic, "sync."))
		return true;
	if (skip(&at, "(")) {
		insn->lanes = (uint8_t)take_number(&at);
		insn->first_lane = skip(&at, "|M") ? (uint8_t)take_number(&at) : 0;
		if (!skip(&at, ") ") || !insn->lanes ||
		    insn->lanes + insn->first_lane > TW_GEN_LANES)
			return false;
	}
	if (!take_modifiers(&at, insn) || insn->condition_flag + insn->first_lane >= 64)
		return false;
	while (*at && *at != '{')
		if (insn->operand_count == TW_COUNT(insn->operands) ||
		    !take_operand(&at, &insn->operands[insn->operand_count++]))
			return false;
	if (!strcmp(insn->mnemonic, "send") && insn->operand_count == 4)
		add_second_part(insn);
	insn->writes_accumulator = strstr(at, "AccWrEn");
	insn->ends_thread = strstr(at, "EOT");
	return true;
}

void tw_gen_parse(struct tw_gen_insn *insn)
{
	if (!take_instruction(insn->text, insn))
		*insn = (struct tw_gen_insn){ insn->text, .offset = insn->offset, .lanes = 1 };
}
