#include "format/tarmac.h"

#include "isa/arm.h"

#define DIAGRAM_BYTES 16
// Beyond the values of digits.
#define SEPARATOR 16
#define UNKNOWN_DIGIT 17
#define UNTOUCHED_DIGIT 18
#define NO_DIGIT 19

typedef struct tw_bytes word;

// No record has anything beyond ASCII, unless an editor has put in other spaces.
static inline bool is_blank(uint8_t c)
{
	return (int8_t)c <= ' ';
}

static inline bool is_decimal(uint8_t c)
{
	return (uint8_t)(c - '0') < 10;
}

static inline unsigned digit_of(uint8_t c)
{
	// One more than each, so that 0 is left for the rest.
	static const uint8_t digits[256] = {
		['0'] = 1,
		2,
		3,
		4,
		5,
		6,
		7,
		8,
		9,
		10,
		['A'] = 11,
		12,
		13,
		14,
		15,
		16,
		['a'] = 11,
		12,
		13,
		14,
		15,
		16,
		['_'] = SEPARATOR + 1,
		[':'] = SEPARATOR + 1,
		['x'] = UNKNOWN_DIGIT + 1,
		['X'] = UNKNOWN_DIGIT + 1,
		['z'] = UNKNOWN_DIGIT + 1,
		['Z'] = UNKNOWN_DIGIT + 1,
		['#'] = UNKNOWN_DIGIT + 1,
		['-'] = UNTOUCHED_DIGIT + 1,
		['.'] = UNTOUCHED_DIGIT + 1,
	};
	return digits[c] ? digits[c] - 1u : NO_DIGIT;
}

static inline void skip_blanks(struct tw_reader *in)
{
	while (in->end - in->at >= 8 && tw_load(in->at, 8) == 0x2020202020202020)
		in->at += 8;
	while (in->at < in->end && is_blank(*in->at))
		in->at++;
}

static inline word next_word(struct tw_reader *in)
{
	skip_blanks(in);
	const uint8_t *start = in->at, *at = start;
	while (at < in->end && !is_blank(*at))
		at++;
	in->at = at;
	return (word){ start, (size_t)(at - start) };
}

static inline bool is(word found, const char *text)
{
	return found.size == strlen(text) && !memcmp(found.data, text, found.size);
}

static inline word after(word found, size_t count)
{
	return (word){ found.data + count, found.size - count };
}

// Takes the digits that `text` starts with, and gives how many there were; 0 for too many.
static inline size_t take_hex(word *text, uint64_t *out)
{
	size_t count = 0;
	uint64_t value = 0;
	if (tw_bytes_start_with(*text, "0x"))
		*text = after(*text, 2);
	for (unsigned digit; count < text->size && (digit = digit_of(text->data[count])) < 16;
	     count++)
		value = value << 4 | digit;
	*text = after(*text, count);
	*out = value;
	return count <= 16 ? count : 0;
}

static inline size_t take_decimal(word *text, uint64_t *out)
{
	size_t count = 0;
	uint64_t value = 0;
	for (; count < text->size && is_decimal(text->data[count]); count++)
		value = value * 10 + (text->data[count] - '0');
	*text = after(*text, count);
	*out = value;
	return count;
}

// Any physical address after a colon is passed over.
static inline bool read_address(word text, uint64_t *out)
{
	return take_hex(&text, out) && (!text.size || *text.data == ':' || *text.data == ')');
}

// Leaves `in` alone if it does not start with a number and a unit.
static inline bool read_time(struct tw_reader *in, struct tw_tarmac_line *line)
{
	static const struct {
		char name[4];
		// In femtoseconds, or 0 for a cycle.
		uint64_t size;
	} units[] = { { "clk", 0 }, { "ps", 1000 }, { "ns", 1000000 },    { "tic", 0 },
		      { "cyc", 0 }, { "cs", 0 },    { "us", 1000000000 }, { "ms", 1000000000000 },
		      { "fs", 1 } };
	struct tw_reader rest = *in;
	word text = next_word(&rest);
	uint64_t whole, fraction = 0;
	size_t places = 0;
	if (!take_decimal(&text, &whole))
		return false;
	if (tw_bytes_start_with(text, ".")) {
		text = after(text, 1);
		places = take_decimal(&text, &fraction);
	}
	word unit = text.size ? text : next_word(&rest);
	uint32_t name = unit.size == 2   ? (uint32_t)tw_load(unit.data, 2)
			: unit.size == 3 ? (uint32_t)tw_load(unit.data, 2) | unit.data[2] << 16
					 : 0;
	for (size_t i = 0; i < TW_COUNT(units); i++) {
		uint64_t size = units[i].size / 1000;
		if (name != tw_load(units[i].name, 4))
			continue;
		for (fraction *= size; places; places--)
			fraction /= 10;
		line->counts_cycles = !units[i].size;
		line->time = !units[i].size ? whole : size ? whole * size + fraction : whole / 1000;
		line->time &= tw_low_bits(56);
		*in = rest;
		return true;
	}
	return false;
}

static inline bool read_mode(word text, enum tw_mode *out)
{
	if (text.size != 1 && !is(text, "T16") && !is(text, "T32") && !is(text, "A32") &&
	    !is(text, "A64"))
		return false;
	*out = *text.data == 'O' || is(text, "A64") ? TW_MODE_AARCH64
	       : *text.data == 'A'                  ? TW_MODE_A32
						    : TW_MODE_THUMB;
	return *text.data == 'O' || *text.data == 'A' || *text.data == 'T';
}

// `in` is at the instruction set, which processors that have only Thumb may leave out.
static inline enum tw_tarmac_type finish_instruction(struct tw_reader *in, word bits,
						     struct tw_tarmac_line *line)
{
	// It could not be fetched, so it never ran.
	if (tw_bytes_start_with(bits, "----"))
		return TW_TARMAC_OTHER;
	size_t digits = take_hex(&bits, &line->number);
	word set = next_word(in);
	bool has_mode = read_mode(set, &line->mode), has_text = set.size;
	line->mode = has_mode ? line->mode : TW_MODE_THUMB;
	line->bank = next_word(in);
	bool is_thumb = line->mode == TW_MODE_THUMB;
	line->size_bytes = is_thumb && line->number <= UINT16_MAX ? 2 : 4;
	uint64_t first_half = line->number >> 8 * (line->size_bytes - 2);
	bool fits =
		(digits == 8 || (digits == 4 && is_thumb)) &&
		(has_mode ? line->bank.size : has_text) &&
		(!is_thumb || tw_thumb_is_short((uint32_t)first_half) != (line->size_bytes == 4));
	line->address &= ~(uint64_t)is_thumb;
	return fits && (!bits.size || is(bits, ")")) && (is_thumb || !(line->address % 4))
		       ? TW_TARMAC_INSTRUCTION
		       : TW_TARMAC_BAD_INSTRUCTION;
}

// "(count) address bits", "(address) bits", "(address:count) address bits" or "address bits".
static inline enum tw_tarmac_type read_instruction(struct tw_reader *in,
						   struct tw_tarmac_line *line)
{
	word address = next_word(in), bits = next_word(in);
	if (tw_bytes_start_with(address, "(")) {
		struct tw_reader rest = *in;
		word third = next_word(&rest);
		address = third.size < 4 ? after(address, 1) : bits;
		bits = third.size < 4 ? bits : third;
		*in = third.size < 4 ? *in : rest;
	}
	return read_address(address, &line->address) ? finish_instruction(in, bits, line)
						     : TW_TARMAC_BAD_INSTRUCTION;
}

// "[number] text" or "text".
static enum tw_tarmac_type read_exception(struct tw_reader *in, struct tw_tarmac_line *line)
{
	word text = next_word(in);
	bool has_number = tw_bytes_start_with(text, "[");
	text = after(text, has_number);
	if (!has_number || !take_hex(&text, &line->number))
		line->number = TW_UNKNOWN;
	line->address = TW_UNKNOWN;
	return TW_TARMAC_EXCEPTION;
}

// "(address:bits) set mode: CCFAIL", or an exception.
static inline enum tw_tarmac_type read_step(struct tw_reader *in, struct tw_tarmac_line *line)
{
	word text = next_word(in);
	if (!tw_bytes_start_with(text, "("))
		return is(text, "EXC")     ? read_exception(in, line)
		       : is(text, "Reset") ? TW_TARMAC_OTHER
					   : TW_TARMAC_BAD_INSTRUCTION;
	text = after(text, 1);
	if (!take_hex(&text, &line->address) || !tw_bytes_start_with(text, ":"))
		return TW_TARMAC_BAD_INSTRUCTION;
	enum tw_tarmac_type type = finish_instruction(in, after(text, 1), line);
	line->is_skipped = is(next_word(in), "CCFAIL");
	return type;
}

// "address number CoreEvent_NAME". Only some events are exceptions.
static enum tw_tarmac_type read_event(struct tw_reader *in, struct tw_tarmac_line *line)
{
	if (!read_address(next_word(in), &line->address))
		return TW_TARMAC_OTHER;
	word text = next_word(in), name = next_word(in);
	while (name.size && !tw_bytes_start_with(name, "CoreEvent_")) {
		text = name;
		name = next_word(in);
	}
	if (!read_address(text, &line->number))
		line->number = TW_UNKNOWN;
	return name.size && !tw_bytes_start_with(name, "CoreEvent_Mode") ? TW_TARMAC_EXCEPTION
									 : TW_TARMAC_OTHER;
}

// Digits, the most significant first.
struct digits {
	uint8_t values[2 * TW_VALUE_MAX_BYTES + 1];
	size_t count;
	bool is_partial;
};

static inline bool add_digits(struct digits *digits, word text)
{
	size_t count = digits->count;
	unsigned highest = 0;
	if (text.size > 3 * TW_VALUE_MAX_BYTES)
		return false;
	// Eight characters that start so are digits, of which one is unknown.
	text = after(text, tw_bytes_start_with(text, "0x") && text.size % 8 ? 2 : 0);
	for (size_t i = 0; i < text.size && count < sizeof digits->values; i++) {
		unsigned digit = digit_of(text.data[i]);
		digits->values[count] = (uint8_t)digit;
		count += digit != SEPARATOR;
		highest = TW_MAX(highest, digit);
	}
	if (highest == NO_DIGIT || count == digits->count || count == sizeof digits->values)
		return false;
	digits->count = count;
	digits->is_partial |= highest > SEPARATOR;
	return true;
}

// Takes words for as long as they are whole groups of digits, up to that many bytes.
static inline bool read_value(struct tw_reader *in, size_t most_bytes, struct tw_tarmac_line *line)
{
	struct digits digits;
	digits.count = digits.is_partial = 0;
	if (!add_digits(&digits, next_word(in)))
		return false;
	for (word text; digits.count < 2 * most_bytes && (text = next_word(in)).size >= 8 &&
			add_digits(&digits, text);)
		continue;
	line->size_bytes = TW_MIN((digits.count + 1) / 2, most_bytes);
	line->is_whole = !digits.is_partial;
	for (size_t i = 0, at = digits.count; i < line->size_bytes; i++, at -= 2) {
		unsigned low = digits.values[at - 1], high = at > 1 ? digits.values[at - 2] : 0;
		line->bytes[i] = (uint8_t)(high << 4 | low);
		if (digits.is_partial)
			line->states[i] =
				(uint8_t)(TW_MAX(TW_MAX(low, high), SEPARATOR) - SEPARATOR);
	}
	return true;
}

// "NAME value", "NAME<high:low> value" or "NAME (BANK) value".
static inline enum tw_tarmac_type read_register(struct tw_reader *in, struct tw_tarmac_line *line)
{
	word name = next_word(in);
	uint64_t high = 8 * TW_VALUE_MAX_BYTES - 1, low = 0;
	line->name = name;
	if (name.size && name.data[name.size - 1] == '>') {
		const uint8_t *slice = memchr(name.data, '<', name.size);
		line->name.size = slice ? (size_t)(slice - name.data) : 0;
		word range = after(name, line->name.size + 1);
		if (!take_decimal(&range, &high) || !tw_bytes_start_with(range, ":"))
			return TW_TARMAC_BAD;
		range = after(range, 1);
		if (!take_decimal(&range, &low) || low > high || high >= 8 * TW_VALUE_MAX_BYTES)
			return TW_TARMAC_BAD;
		if (low % 8 || high % 8 != 7)
			return TW_TARMAC_OTHER;
	}
	skip_blanks(in);
	line->bank = in->at < in->end && *in->at == '(' ? after(next_word(in), 1) : (word){ 0 };
	line->address = low / 8;
	if (!line->name.size || !read_value(in, (high - low + 1) / 8, line))
		// Operations on caches and translations are written as if they were registers.
		return is(name, "DC") || is(name, "IC") || is(name, "TLBI") || is(name, "AT")
			       ? TW_TARMAC_OTHER
			       : TW_TARMAC_BAD;
	// A slice may be written with too few digits.
	for (; line->name.size < name.size && line->size_bytes < (high - low + 1) / 8;
	     line->size_bytes++)
		line->bytes[line->size_bytes] = line->states[line->size_bytes] = 0;
	return TW_TARMAC_REGISTER;
}

// MR4, MW16X, R08 and W04; or MSW4___D and MNR2O__I, whose last letter tells data from code.
static inline enum tw_tarmac_type read_access(struct tw_reader *in, word type,
					      struct tw_tarmac_line *line)
{
	uint64_t size;
	type = after(type, tw_bytes_start_with(type, "M"));
	type = after(type, tw_bytes_start_with(type, "S") || tw_bytes_start_with(type, "N"));
	if (!tw_bytes_start_with(type, "R") && !tw_bytes_start_with(type, "W"))
		return TW_TARMAC_FOREIGN;
	word flags = after(type, 1);
	if (!take_decimal(&flags, &size) || !size || size > TW_VALUE_MAX_BYTES)
		return TW_TARMAC_FOREIGN;
	if (flags.size > 1 && flags.data[flags.size - 1] == 'I')
		return TW_TARMAC_OTHER;
	word address = next_word(in);
	if (is(address, "X") || tw_bytes_start_with(address, "("))
		address = next_word(in);
	if (!read_address(address, &line->address))
		return TW_TARMAC_BAD;
	skip_blanks(in);
	if (in->at < in->end && *in->at == '(')
		return TW_TARMAC_OTHER;
	if (!read_value(in, size, line) || line->size_bytes != size)
		return TW_TARMAC_BAD;
	return *type.data == 'R' ? TW_TARMAC_READ : TW_TARMAC_WRITE;
}

// Sixteen bytes, the highest first, with dots for those that are not touched.
static inline bool read_diagram(struct tw_reader *in, word address, struct tw_tarmac_line *line)
{
	return read_address(address, &line->address) && read_value(in, DIAGRAM_BYTES, line) &&
	       line->size_bytes == DIAGRAM_BYTES;
}

static inline enum tw_tarmac_type read_record(struct tw_reader *in, word type,
					      struct tw_tarmac_line *line)
{
	line->is_skipped = is(type, "IS");
	if (is(type, "R"))
		return read_register(in, line);
	if (is(type, "IT") || is(type, "IS") || is(type, "IF"))
		return read_instruction(in, line);
	if (is(type, "ES"))
		return read_step(in, line);
	if (is(type, "LD") || is(type, "ST"))
		return !read_diagram(in, next_word(in), line) ? TW_TARMAC_BAD
		       : *type.data == 'L'                    ? TW_TARMAC_READ
							      : TW_TARMAC_WRITE;
	if (is(type, "BR")) {
		word target = next_word(in);
		return tw_bytes_start_with(target, "(") &&
				       read_address(after(target, 1), &line->address) &&
				       read_mode(next_word(in), &line->mode)
			       ? TW_TARMAC_BRANCH
			       : TW_TARMAC_OTHER;
	}
	if (is(type, "E"))
		return read_event(in, line);
	return is(type, "EXC") ? read_exception(in, line) : read_access(in, type, line);
}

static bool is_record_name(word type)
{
	for (size_t i = 0; i < type.size; i++)
		if ((type.data[i] < 'A' || type.data[i] > 'Z') &&
		    !(i &&
		      (is_decimal(type.data[i]) || type.data[i] == '_' || type.data[i] == ':')))
			return false;
	return type.size;
}

// Such as cpu0, CPU0 or FVP.cluster0.cpu0.
static inline bool is_processor(word name)
{
	return name.size &&
	       (*name.data >= 'a' || (name.size > 3 && (tw_bytes_start_with(name, "CPU") ||
							memchr(name.data, '.', name.size))));
}

static inline enum tw_tarmac_type read_line(struct tw_reader in, struct tw_tarmac_line *line)
{
	bool is_indented = in.at < in.end && is_blank(*in.at), has_time = read_time(&in, line);
	word type = next_word(&in);
	line->time = has_time ? line->time : TW_UNKNOWN;
	line->cpu = (word){ 0 };
	if (has_time ? is_processor(type) : tw_bytes_start_with(type, "cpu")) {
		line->cpu = type;
		type = next_word(&in);
	}
	struct tw_reader rest = in;
	enum tw_tarmac_type found = read_record(&in, type, line);
	if (has_time)
		return found ? found : is_record_name(type) ? TW_TARMAC_OTHER : TW_TARMAC_NAMELESS;
	bool may_go_on = line->type == TW_TARMAC_READ || line->type == TW_TARMAC_WRITE;
	if (!found && is_indented && may_go_on && type.size >= 8 && read_diagram(&rest, type, line))
		return line->type;
	// Without a time, only its place shows that a line was meant for a record.
	bool is_doubtful = found == TW_TARMAC_BAD || found == TW_TARMAC_BAD_INSTRUCTION ||
			   found == TW_TARMAC_EXCEPTION;
	return is_doubtful && !is_indented && !tw_bytes_start_with(next_word(&rest), "(")
		       ? TW_TARMAC_FOREIGN
		       : found;
}

void tw_tarmac_parse(struct tw_bytes text, struct tw_tarmac_line *line)
{
	struct tw_reader in = tw_reader_of(text);
	enum tw_tarmac_type type = read_line(in, line);
	// A program's output need not end its line before the next record begins.
	for (in.at += !!text.size; TW_UNLIKELY(type == TW_TARMAC_FOREIGN) && in.at < in.end;
	     in.at++) {
		struct tw_reader rest = in;
		if (!is_decimal(*in.at) || is_decimal(in.at[-1]) || !read_time(&rest, line))
			continue;
		type = read_line(in, line);
		type = type >= TW_TARMAC_INSTRUCTION ? type : TW_TARMAC_FOREIGN;
	}
	line->type = type;
}
