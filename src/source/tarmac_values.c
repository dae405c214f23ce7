#include "source/tarmac_values.h"

#include <ctype.h>

// Where registers lie in their space. The stack pointer follows x30.
enum {
	X0 = 0,
	SP = X0 + 31 * 8,
	CPSR = SP + 8,
	R0 = CPSR + 8,
	V0 = 1024,
	SYSTEM = V0 + 32 * TW_VALUE_MAX_BYTES,
	SPACE_BYTES = 1 << 16,
};

enum {
	BANK_USR = 1,
	BANK_FIQ,
	BANK_HYP = 8,
	BANK_EL0
};

#define BANKED_SP 7u
#define NAME_BYTES 48

// One more than the bank of a mode such as svc_s or EL1h_n, or 0.
static unsigned bank_named(struct tw_bytes text)
{
	static const char *const modes[] = { "usr", "fiq", "irq", "svc", "abt", "und", "mon",
					     "hyp", "el0", "el1", "el2", "el3", "sys" };
	for (unsigned i = 0; text.size >= 3 && i < TW_COUNT(modes); i++) {
		if (strncasecmp((const char *)text.data, modes[i], 3) != 0)
			continue;
		bool has_shared_sp = i + 1 >= BANK_EL0 && text.size > 3 && text.data[3] == 't';
		return i == TW_BANKS ? BANK_USR : has_shared_sp ? BANK_EL0 : i + 1;
	}
	return 0;
}

// The bank that holds that register in a mode.
static unsigned bank_for(unsigned banked, unsigned bank)
{
	bool is_shared = banked < 13 - 8 ? bank != BANK_FIQ : banked == 14 - 8 && bank == BANK_HYP;
	return bank && is_shared ? BANK_USR : bank;
}

static void write_register(struct tw_tarmac_values *values,
			   const struct tw_tarmac_processor *processor, uint32_t offset,
			   const void *bytes, size_t size)
{
	tw_lowered_add_access(values->lowered,
			      &(struct tw_access){ tw_register_address(processor->thread, offset),
						   bytes, processor->position, processor->thread,
						   (uint16_t)size, TW_ACCESS_REGISTER });
}

static void change_mode(struct tw_tarmac_values *values, struct tw_tarmac_processor *processor,
			unsigned bank)
{
	bool is_a64 = bank >= BANK_EL0;
	for (unsigned i = is_a64 ? BANKED_SP : 0; bank && i < BANKED_SP + is_a64; i++) {
		unsigned now = bank_for(i, bank) - 1;
		bool is_known = processor->is_banked[i][now];
		if (now + 1 != bank_for(i, processor->bank) && (is_known || processor->bank))
			write_register(values, processor, is_a64 ? SP : R0 + 4 * (8 + i),
				       is_known ? &processor->banked[i][now] : NULL,
				       is_a64 ? 8 : 4);
	}
	processor->bank = bank;
}

void tw_tarmac_take_instruction(struct tw_tarmac_values *values,
				struct tw_tarmac_processor *processor,
				const struct tw_tarmac_line *line)
{
	uint64_t text = line->bank.size >= 4 ? tw_load(line->bank.data, 4)
					     : tw_load(line->bank.data, line->bank.size);
	if (TW_UNLIKELY(text != processor->mode_text))
		change_mode(values, processor, bank_named(line->bank));
	processor->mode_text = text;
	processor->is_a32 = line->mode != TW_MODE_AARCH64;
	*(processor->is_a32 ? &values->has_a32 : &values->has_a64) = true;
	tw_lowered_add_access(values->lowered,
			      &(struct tw_access){ .position = ++processor->position,
						   .thread = processor->thread });
}

// Each run of bytes in one state is an access of its own.
static void write_value(struct tw_tarmac_values *values,
			const struct tw_tarmac_processor *processor, enum tw_access_kind kind,
			uint64_t address, const struct tw_tarmac_line *line)
{
	for (size_t first = 0, end; first < line->size_bytes; first = end) {
		enum tw_tarmac_byte state = line->is_whole ? TW_TARMAC_KNOWN : line->states[first];
		for (end = line->is_whole ? line->size_bytes : first + 1;
		     end < line->size_bytes && line->states[end] == state;)
			end++;
		if (state != TW_TARMAC_UNTOUCHED)
			tw_lowered_add_access(
				values->lowered,
				&(struct tw_access){ address + first,
						     state ? NULL : line->bytes + first,
						     processor->position, processor->thread,
						     (uint16_t)(end - first), kind });
	}
}

void tw_tarmac_take_memory(struct tw_tarmac_values *values,
			   const struct tw_tarmac_processor *processor,
			   const struct tw_tarmac_line *line)
{
	write_value(values, processor,
		    line->type == TW_TARMAC_READ ? TW_ACCESS_READ : TW_ACCESS_WRITE, line->address,
		    line);
}

static struct tw_tarmac_register a32_register(unsigned number)
{
	return (struct tw_tarmac_register){ R0 + 4 * number, 4,
					    number < 8 ? 0 : (uint8_t)(number - 7),
					    .least_bytes = 4, .is_link = number == 14 };
}

// In AArch32 the small ones lie side by side in the large.
static struct tw_tarmac_register vector_register(unsigned number, uint32_t size, bool is_a32)
{
	uint32_t each = is_a32 && size < 16 ? 16 / size : 1;
	return (struct tw_tarmac_register){
		V0 + number / each * TW_VALUE_MAX_BYTES + number % each * size, .size_bytes = size
	};
}

// Has no size for a name that is none of the architecture's own.
static struct tw_tarmac_register find_usual(const char *name, bool is_a32)
{
	static const char vectors[] = "bhsdq";
	char *rest;
	unsigned number = (unsigned)TW_MIN(strtoul(name + 1, &rest, 10), 99);
	bool is_numbered =
		isdigit((unsigned char)name[1]) && (!*rest || (*rest == '_' && *name == 'r'));
	bool is_lr = !strcmp(name, "lr") || tw_starts_with(name, "lr_");
	if (is_numbered && *name == 'r' && number < 15)
		return a32_register(number);
	if (is_numbered && strchr("xwe", *name) && number < 31)
		return (struct tw_tarmac_register){ X0 + 8 * number, 8, .least_bytes = 8,
						    .is_link = number == 30 };
	if (is_numbered && number < 32 && strchr("vz", *name))
		return vector_register(number, *name == 'z' ? TW_VALUE_MAX_BYTES : 16, is_a32);
	if (is_numbered && number < 32 && strchr(vectors, *name))
		return vector_register(number, 1u << (strchr(vectors, *name) - vectors), is_a32);
	if (is_lr)
		return is_a32 || name[2] ? a32_register(14) : find_usual("x30", false);
	if (tw_starts_with(name, "sp_el") ||
	    ((!strcmp(name, "sp") || !strcmp(name, "xsp")) && !is_a32))
		return (struct tw_tarmac_register){ SP, 8, BANKED_SP + 1, .least_bytes = 8 };
	if (!strcmp(name, "sp") || tw_starts_with(name, "sp_"))
		return a32_register(13);
	if (!strcmp(name, "cpsr") || !strcmp(name, "psr") || !strcmp(name, "xpsr"))
		return (struct tw_tarmac_register){ CPSR, 4, .least_bytes = 4 };
	return (struct tw_tarmac_register){ 0 };
}

static void name_register(struct tw_tarmac_values *values, const char *name, uint32_t offset,
			  uint32_t size, enum tw_register_group group)
{
	tw_note_write(&values->lowered->notes,
		      &(struct tw_note){ TW_NOTE_REGISTER, .numbers = { offset, size, group },
					 .text = name });
}

static struct tw_error *find_system(struct tw_tarmac_values *values, const char *name, size_t size,
				    struct tw_tarmac_register *out)
{
	uint32_t known = tw_map_get_text(&values->system_numbers, name);
	size = size <= 8 ? 8 : size;
	*out = known ? values->registers.items[known - 1] : (struct tw_tarmac_register){ 0 };
	if (known || !strcmp(name, "pc") || !strcmp(name, "r15") ||
	    SYSTEM + values->system_bytes + size > SPACE_BYTES)
		return NULL;
	*out = (struct tw_tarmac_register){ SYSTEM + values->system_bytes, (uint32_t)size,
					    .least_bytes = 8 };
	values->system_bytes += (uint32_t)size;
	name_register(values, name, out->offset, out->size_bytes, TW_REGISTERS_SYSTEM);
	return tw_map_set_text(&values->system_numbers, name,
			       (uint32_t)values->registers.count + 1);
}

static struct tw_error *find_register(struct tw_tarmac_values *values, bool is_a32,
				      const struct tw_tarmac_line *line,
				      struct tw_tarmac_register *out)
{
	uint64_t key = 0;
	for (size_t i = 0; i < TW_MIN(line->name.size, 8); i++)
		key = key << 8 | line->name.data[i];
	key = line->name.size > 8 ? tw_hash(0, line->name.data, line->name.size) : key;
	uint32_t known = tw_map_get(&values->register_numbers, key, is_a32);
	if (TW_LIKELY(known)) {
		*out = values->registers.items[known - 1];
		return NULL;
	}
	char name[NAME_BYTES] = { 0 };
	for (size_t i = 0; i < TW_MIN(line->name.size, NAME_BYTES - 1); i++)
		name[i] = (char)tolower(line->name.data[i]);
	const char *suffix = strchr(name, '_');
	*out = find_usual(name, is_a32);
	if (out->banked && suffix)
		out->bank = (uint8_t)bank_named((struct tw_bytes){ (const uint8_t *)suffix + 1,
								   TW_MIN(strlen(suffix + 1), 3) });
	if (!out->size_bytes)
		TW_TRY(find_system(values, name, line->size_bytes, out));
	TW_TRY(TW_PUSH(&values->registers, *out));
	return tw_map_set(&values->register_numbers, key, is_a32,
			  (uint32_t)values->registers.count);
}

// Gives whether the value is that of the processor's present mode.
static bool keep_banked(struct tw_tarmac_processor *processor, struct tw_tarmac_register found,
			const struct tw_tarmac_line *line)
{
	unsigned banked = found.banked - 1u, present = bank_for(banked, processor->bank);
	unsigned named = line->bank.size ? bank_named(line->bank) : found.bank;
	unsigned bank = named ? bank_for(banked, named) : present;
	if (bank) {
		processor->banked[banked][bank - 1] = tw_load(line->bytes, line->size_bytes);
		processor->is_banked[banked][bank - 1] = line->is_whole;
	}
	return bank == present || (!present && processor->position);
}

struct tw_error *tw_tarmac_take_register(struct tw_tarmac_values *values,
					 struct tw_tarmac_processor *processor,
					 struct tw_tarmac_line *line, uint64_t *link)
{
	struct tw_tarmac_register found;
	*link = TW_UNKNOWN;
	// Until an instruction has run, only the names of registers tell the architecture.
	if (!processor->position && line->name.size == 2 && line->name.data[1] == '0')
		processor->is_a32 |= tolower(*line->name.data) == 'r';
	TW_TRY(find_register(values, processor->is_a32, line, &found));
	if (line->address >= found.size_bytes)
		return NULL;
	line->size_bytes = TW_MIN(line->size_bytes, found.size_bytes - line->address);
	for (; !line->address && line->size_bytes < found.least_bytes; line->size_bytes++) {
		line->bytes[line->size_bytes] = 0;
		line->states[line->size_bytes] = TW_TARMAC_KNOWN;
	}
	if (found.banked && !keep_banked(processor, found, line))
		return NULL;
	if (found.offset >= V0 && found.offset < SYSTEM)
		values->vector_bytes =
			TW_MAX(values->vector_bytes, (uint32_t)(line->address + line->size_bytes));
	if (found.is_link && line->is_whole)
		*link = tw_load(line->bytes, line->size_bytes);
	write_value(values, processor, TW_ACCESS_REGISTER,
		    tw_register_address(processor->thread, found.offset + (uint32_t)line->address),
		    line);
	// M-profile's two stack pointers are told by their own names, while one of them is in use.
	if (processor->position && line->is_whole && line->name.size >= 3 &&
	    (!strncasecmp((const char *)line->name.data, "msp", 3) ||
	     !strncasecmp((const char *)line->name.data, "psp", 3)) &&
	    (line->name.size == 3 || line->name.data[3] == '_'))
		write_register(values, processor, R0 + 4 * 13, line->bytes, 4);
	return NULL;
}

static void name_series(struct tw_tarmac_values *values, char letter, unsigned count, bool is_a32,
			enum tw_register_group group)
{
	for (unsigned i = 0; i < count; i++) {
		char name[16];
		snprintf(name, sizeof name, "%c%u", letter, i);
		struct tw_tarmac_register found = find_usual(name, is_a32);
		name_register(values, name, found.offset,
			      letter == 'w'   ? 4
			      : letter == 'z' ? values->vector_bytes
					      : found.size_bytes,
			      group);
	}
}

// Where both states ran, a name that they share is AArch64's.
void tw_tarmac_values_finish(struct tw_tarmac_values *values)
{
	bool is_a32 = !values->has_a64, has_sve = values->vector_bytes > 16;
	if (values->has_a64) {
		name_series(values, 'x', 31, false, TW_REGISTERS_GENERAL);
		name_series(values, 'w', 31, false, TW_REGISTERS_ALIAS);
		name_register(values, "sp", SP, 8, TW_REGISTERS_GENERAL);
		name_register(values, "fp", X0 + 8 * 29, 8, TW_REGISTERS_ALIAS);
		name_register(values, "lr", X0 + 8 * 30, 8, TW_REGISTERS_ALIAS);
	}
	if (values->has_a32)
		name_series(values, 'r', is_a32 ? 13 : 15, true, TW_REGISTERS_GENERAL);
	if (is_a32) {
		name_register(values, "sp", R0 + 4 * 13, 4, TW_REGISTERS_GENERAL);
		name_register(values, "lr", R0 + 4 * 14, 4, TW_REGISTERS_GENERAL);
		name_register(values, "r13", R0 + 4 * 13, 4, TW_REGISTERS_ALIAS);
		name_register(values, "r14", R0 + 4 * 14, 4, TW_REGISTERS_ALIAS);
	}
	name_register(values, "cpsr", CPSR, 4, TW_REGISTERS_GENERAL);
	if (!values->vector_bytes)
		return;
	for (const char *letter = is_a32    ? "dqs"
				  : has_sve ? "zqvds"
					    : "qvds",
			*first = letter;
	     *letter; letter++)
		name_series(values, *letter, is_a32 && *letter == 'q' ? 16 : 32, is_a32,
			    letter == first ? TW_REGISTERS_VECTOR : TW_REGISTERS_ALIAS);
}

void tw_tarmac_values_deinit(struct tw_tarmac_values *values)
{
	free(values->registers.items);
	tw_map_deinit(&values->register_numbers);
	tw_map_deinit(&values->system_numbers);
}
