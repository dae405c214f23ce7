#include "trace/gpu/places.h"

#include "base/nearest.h"
#include "base/number.h"

#include <ctype.h>

#define GENERAL_COUNT (TW_GEN_ACCUMULATOR / TW_GEN_REGISTER_BYTES)
// Wider launches run each instruction in two halves.
#define MOST_LANES 16

struct named_register {
	struct tw_register_info info;
	uint16_t place;
	// Of the parts that a number after a dot counts, unless a type is given.
	uint8_t part_bytes;
};

// clang-format off
#define R(number) { { "r" #number, 32, TW_REGISTERS_VECTOR }, (number) * 32, 4 }
#define TEN(tens) R(tens##0), R(tens##1), R(tens##2), R(tens##3), R(tens##4), \
		  R(tens##5), R(tens##6), R(tens##7), R(tens##8), R(tens##9)
#define ACC(number) { { "acc" #number, 32, TW_REGISTERS_VECTOR }, TW_GEN_ACCUMULATOR + (number) * 32, 4 }

// In order of place.
static const struct named_register registers[TW_GPU_REGISTER_COUNT] = {
	TEN(), TEN(1), TEN(2), TEN(3), TEN(4), TEN(5), TEN(6), TEN(7), TEN(8), TEN(9), TEN(10), TEN(11),
	R(120), R(121), R(122), R(123), R(124), R(125), R(126), R(127),
	ACC(0), ACC(1), ACC(2), ACC(3),
	{ { "a0", 32, TW_REGISTERS_SYSTEM }, TW_GEN_ADDRESS, 2 },
	{ { "f0", 4, TW_REGISTERS_GENERAL }, TW_GEN_FLAGS, 2 },
	{ { "f1", 4, TW_REGISTERS_GENERAL }, TW_GEN_FLAGS + 4, 2 },
	{ { "cr0", 12, TW_REGISTERS_SYSTEM }, TW_GEN_CONTROL, 4 },
	{ { "sr0", 16, TW_REGISTERS_SYSTEM }, TW_GEN_STATE, 4 },
	{ { "ce0", 4, TW_REGISTERS_GENERAL }, TW_GEN_ENABLES, 4 },
};
// clang-format on

static const struct {
	const char *name;
	struct tw_element element;
} types[] = {
	[TW_GEN_UD] = { "ud", { 4, 'u' } }, [TW_GEN_D] = { "d", { 4, 'd' } },
	[TW_GEN_UW] = { "uw", { 2, 'u' } }, [TW_GEN_W] = { "w", { 2, 'd' } },
	[TW_GEN_UB] = { "ub", { 1, 'u' } }, [TW_GEN_B] = { "b", { 1, 'd' } },
	[TW_GEN_F] = { "f", { 4, 'f' } },   [TW_GEN_HF] = { "hf", { 2, 'f' } },
	[TW_GEN_BF] = { "bf", { 2, 'b' } }, [TW_GEN_UQ] = { "uq", { 8, 'u' } },
	[TW_GEN_Q] = { "q", { 8, 'd' } },   [TW_GEN_DF] = { "df", { 8, 'f' } },
};

const struct tw_register_info *tw_gpu_register(uint32_t index)
{
	return index < TW_COUNT(registers) ? &registers[index].info : NULL;
}

struct tw_element tw_gpu_element_of(enum tw_gen_type type)
{
	return type < TW_COUNT(types) ? types[type].element
				      : (struct tw_element){ tw_gen_type_bytes(type), 'x' };
}

bool tw_gpu_type_take(char *text, struct tw_element *out)
{
	char *colon = strrchr(text, ':');
	for (size_t i = 0; colon && i < TW_COUNT(types); i++) {
		if (!strcasecmp(colon + 1, types[i].name)) {
			*out = types[i].element;
			*colon = '\0';
			return true;
		}
	}
	return false;
}

// Cuts `text` at the first `mark`, and reads the number after it. Gives what follows, or NULL.
static char *cut_number(char *text, char mark, unsigned long *out)
{
	char *at = strchr(text, mark);
	if (!at || !isdigit((unsigned char)at[1]))
		return NULL;
	*at = '\0';
	*out = strtoul(at + 1, &at, 10);
	return at;
}

// A region as the disassembler writes it, <2> or <8;8,1>, stands for all that its lanes span.
bool tw_gpu_register_parse(const char *text, uint32_t lanes, struct tw_target *out,
			   struct tw_element *element)
{
	char name[32];
	unsigned long part = 0, stride = 1, width = 1;
	struct tw_element type = { 0 };
	if (snprintf(name, sizeof name, "%s", text + (*text == '$')) >= (int)sizeof name)
		return false;
	tw_gpu_type_take(name, &type);
	char *region = cut_number(name, '<', &stride), *rest = cut_number(name, '.', &part);
	if (region && strchr(region, ','))
		cut_number(region, ';', &width);
	uint32_t index = 0;
	while (index < TW_COUNT(registers) && strcasecmp(registers[index].info.name, name) != 0)
		index++;
	if (index == TW_COUNT(registers) || (rest && *rest) || (part | stride) >= 1024 || !width)
		return false;
	const struct named_register *found = &registers[index];
	bool is_plain = !type.size_bytes, is_one = region ? !stride : !!rest;
	if (is_plain)
		type = (struct tw_element){
			found->info.size_bytes == 4 && !rest ? 4 : found->part_bytes, 'x'
		};
	uint64_t offset = part * type.size_bytes, size = found->info.size_bytes;
	uint64_t room = found->info.group != TW_REGISTERS_VECTOR ? size
			: index < GENERAL_COUNT ? (uint64_t)(TW_GEN_ACCUMULATOR - found->place)
						: (uint64_t)(TW_GEN_ADDRESS - found->place);
	if (offset + type.size_bytes > room)
		return false;
	if (is_one)
		size = type.size_bytes;
	else if (!is_plain)
		size = TW_MAX(TW_MIN(lanes, MOST_LANES) * TW_MAX(stride / width, 1) *
				      type.size_bytes,
			      size);
	*out = (struct tw_target){ true, index | offset << 32, TW_MIN(size, room - offset) };
	*element = type;
	return true;
}

// Of a vector type, one component.
static struct tw_element element_of_buffer(const struct tw_gpu_buffer *buffer)
{
	char type[16];
	snprintf(type, sizeof type, "%.*s", (int)strcspn(buffer->type, "12348"), buffer->type);
	uint32_t size = tw_gpu_buffer_element_bytes(&(struct tw_gpu_buffer){ .type = type });
	return (struct tw_element){ size, !size                  ? 'x'
					  : *type == 'u'         ? 'u'
					  : strchr("fdh", *type) ? 'f'
								 : 'd' };
}

static struct tw_error *take_index(const struct tw_gpu_buffer *buffer, const char *text,
				   struct tw_target *out)
{
	size_t size = strlen(text += strspn(text, " ")), sign = *text == '-';
	uint64_t index, each = tw_gpu_buffer_element_bytes(buffer);
	if (!each)
		return tw_error_new(TW_ERR_USAGE,
				    "the size of %s's elements is not known; give an offset in "
				    "bytes, as in %s+0x10",
				    buffer->name, buffer->name);
	if (size <= sign || text[--size] != ']')
		size = sign;
	while (size > sign && text[size - 1] == ' ')
		size--;
	if (!tw_number_parse(text + sign, size - sign, 10, &index))
		return tw_error_new(TW_ERR_USAGE, "an index is one number, as in %s[17]",
				    buffer->name);
	out->address += (sign ? -index : index) * each;
	out->size_bytes = each;
	return NULL;
}

struct tw_error *tw_gpu_buffer_parse(const struct tw_gpu_surveyed *in, const char *text,
				     struct tw_target *out, struct tw_element *element)
{
	size_t size = strcspn(text, "[ ");
	const char *bracket = strchr(text, '[');
	TW_AUTO_FREE char *name = strndup(text, bracket ? size : SIZE_MAX);
	struct tw_nearest nearest = { .wanted = name };
	TW_NEED(name);
	TW_EACH (buffer, &in->facts.buffers) {
		if (*buffer->name)
			tw_nearest_offer(&nearest, buffer->name, strlen(buffer->name));
		if (!*name || strcmp(buffer->name, name) != 0)
			continue;
		*element = element_of_buffer(buffer);
		*out = (struct tw_target){ false, tw_gpu_target_address(buffer),
					   buffer->size_bytes == TW_UNKNOWN ? 0
									    : buffer->size_bytes };
		return bracket ? take_index(buffer, bracket + 1, out) : NULL;
	}
	*out = (struct tw_target){ false, TW_SHARED_MEMORY, in->launch.shared_bytes };
	if (!strcmp(text, "shared"))
		return NULL;
	if (strchr("rf", *text) && *text && isdigit((unsigned char)text[1]))
		return tw_error_new(TW_ERR_NOT_FOUND,
				    "there is no register %s; write r0 to r127, f0 or f1, as in "
				    "r24:f or r24.9:ud",
				    text);
	if (in->launch.shared_bytes)
		tw_nearest_offer(&nearest, "shared", strlen("shared"));
	return tw_nearest_error(&nearest, TW_ERR_NOT_FOUND, "register or buffer",
				"`tracewalk info` lists each launch's buffers");
}

struct tw_error *tw_gpu_span_of(const struct tw_target *target, uint32_t slot,
				struct tw_gpu_span *out)
{
	uint32_t index = (uint32_t)target->address;
	*out = (struct tw_gpu_span){ TW_GPU_OF_MEMORY, slot, target->address, target->size_bytes };
	if (target->is_register) {
		out->space = TW_GPU_OF_REGISTERS;
		out->address = index < TW_COUNT(registers)
				       ? registers[index].place + (target->address >> 32)
				       : TW_GEN_ALL_BYTES;
	} else if (target->address >> 32 == TW_SHARED_MEMORY >> 32) {
		out->space = TW_GPU_OF_SHARED;
		out->address -= TW_SHARED_MEMORY;
	}
	uint64_t end = tw_add_clamped(out->address, out->size_bytes);
	out->size_bytes = end - out->address;
	return !out->size_bytes || (target->is_register && end > TW_GEN_ALL_BYTES)
		       ? tw_error_new(TW_ERR_USAGE,
				      "the target is empty, or is no register of this trace")
		       : NULL;
}

static const char *type_name(struct tw_element element)
{
	for (size_t i = 0; i < TW_COUNT(types); i++)
		if (types[i].element.size_bytes == element.size_bytes &&
		    types[i].element.format == (element.format == 'x' ? 'u' : element.format))
			return types[i].name;
	return "ub";
}

void tw_gpu_name_registers(unsigned place, unsigned stride, struct tw_named_value *out)
{
	const struct named_register *found = registers + TW_COUNT(registers) - 1;
	while (found->place > place)
		found--;
	unsigned part = (place - found->place) / out->element.size_bytes;
	int size = snprintf(out->name, sizeof out->name, "%s", found->info.name);
	bool is_flags = found->info.size_bytes == 4 && out->element.format == 'x';
	if (is_flags && out->element.size_bytes == 4)
		return;
	if (part || stride != 1)
		size += sprintf(out->name + size, ".%u", part);
	if (stride > 1 || (part && stride))
		size += sprintf(out->name + size, "<%u>", stride);
	if (!is_flags || out->element.size_bytes != found->part_bytes)
		sprintf(out->name + size, ":%s", type_name(out->element));
}

static bool fits(struct tw_element element, struct tw_gpu_span span)
{
	return element.size_bytes && span.size_bytes % element.size_bytes == 0 &&
	       (span.space != TW_GPU_OF_REGISTERS || span.address % element.size_bytes == 0);
}

struct tw_error *tw_gpu_read_named(struct tw_gpu_rerun *rerun, struct tw_gpu_span span,
				   struct tw_element element, struct tw_named_value *out)
{
	const struct tw_gpu_facts *facts = &rerun->in->facts;
	bool is_shared = span.space == TW_GPU_OF_SHARED;
	const struct tw_gpu_buffer *buffer =
		span.space == TW_GPU_OF_REGISTERS
			? NULL
			: tw_gpu_buffer_near(facts, is_shared, span.address);
	span.size_bytes = TW_MIN(span.size_bytes, TW_VALUE_MAX_BYTES);
	if (!fits(element, span) && buffer && tw_gpu_buffer_holds(buffer, span.address, 1))
		element = element_of_buffer(buffer);
	for (uint32_t size = 4; !fits(element, span); size /= 2)
		element = (struct tw_element){ size, 'x' };
	*out = (struct tw_named_value){ .element = element,
					.value.size_bytes = (uint32_t)span.size_bytes };
	if (span.space == TW_GPU_OF_REGISTERS)
		tw_gpu_name_registers((unsigned)span.address, span.size_bytes > element.size_bytes,
				      out);
	else
		tw_gpu_name_address(
			is_shared || (buffer && (buffer->size_bytes == TW_UNKNOWN ||
						 span.address - buffer->address <
							 buffer->size_bytes + TW_PAGE_BYTES))
				? facts
				: &(struct tw_gpu_facts){ 0 },
			is_shared, span.address, out->name, sizeof out->name);
	return tw_gpu_rerun_read(rerun, span, out->value.bytes, out->value.is_known);
}
