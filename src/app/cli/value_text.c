#include "app/cli/value_text.h"

#include "app/cli/escape.h"
#include "app/cli/frames.h"
#include "app/cli/lanes.h"

#include <math.h>

size_t value_count_known(const struct tw_value *value)
{
	size_t count = 0;
	for (size_t i = 0; i < value->size_bytes; i++)
		count += value->is_known[i];
	return count;
}

const char *value_hex(const struct tw_value *value, char text[VALUE_TEXT_BYTES])
{
	char *at = stpcpy(text, "0x");
	for (size_t i = value->size_bytes; i--; at += 2)
		snprintf(at, 3, value->is_known[i] ? "%02x" : "??", value->bytes[i]);
	return text;
}

const char *value_format(const struct tw_value *value, char format, char text[VALUE_TEXT_BYTES])
{
	size_t size = value->size_bytes;
	if (!size || size > sizeof(uint64_t) || value_count_known(value) < size)
		return value_hex(value, text);
	union {
		uint64_t bits;
		float narrow;
		double wide;
	} number = { tw_load(value->bytes, size) };
	uint64_t sign = (uint64_t)1 << (8 * size - 1);
	if (format == 'd')
		snprintf(text, VALUE_TEXT_BYTES, "%" PRId64,
			 (int64_t)((number.bits ^ sign) - sign));
	else if (format == 'u')
		snprintf(text, VALUE_TEXT_BYTES, "%" PRIu64, number.bits);
	else if (format == 'f' && size == sizeof number.narrow)
		snprintf(text, VALUE_TEXT_BYTES, "%.9g", (double)number.narrow);
	else if (format == 'f' && size == sizeof number.wide)
		snprintf(text, VALUE_TEXT_BYTES, "%.17g", number.wide);
	else if (format == 'c')
		snprintf(text, VALUE_TEXT_BYTES,
			 *value->bytes >= ' ' && *value->bytes < 0x7f ? "'%c'" : "'\\x%02x'",
			 *value->bytes);
	else
		value_hex(value, text);
	return text;
}

static double widen_half(uint64_t bits)
{
	int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
	double size = exponent == 31 ? fraction ? NAN : INFINITY
		      : exponent     ? ldexp(1024 + fraction, exponent - 25)
				     : ldexp(fraction, -24);
	return bits >> 15 ? -size : size;
}

// With the fewest digits that read back as the same number.
static const char *float_text(const struct tw_value *value, bool is_brain,
			      char text[VALUE_TEXT_BYTES])
{
	size_t size = value->size_bytes;
	union {
		uint64_t bits;
		float narrow;
		double wide;
	} number = { tw_load(value->bytes, size) << (is_brain ? 16 : 0) };
	double wanted = size == 8               ? number.wide
			: size == 4 || is_brain ? number.narrow
						: widen_half(number.bits);
	for (int digits = size == 2 ? 5 : 6; digits <= 17; digits++) {
		snprintf(text, VALUE_TEXT_BYTES, "%.*g", digits, isnan(wanted) ? NAN : wanted);
		if (size == 2 || (size == 8 ? strtod(text, NULL) : strtof(text, NULL)) == wanted)
			break;
	}
	return text;
}

static const char *element_text(const struct tw_value *value, struct tw_element element,
				size_t index, char text[VALUE_TEXT_BYTES])
{
	size_t at = index * element.size_bytes;
	struct tw_value part = { .size_bytes = (uint32_t)TW_MIN(element.size_bytes,
								value->size_bytes - at) };
	memcpy(part.bytes, value->bytes + at, part.size_bytes);
	memcpy(part.is_known, value->is_known + at, part.size_bytes);
	bool is_whole = value_count_known(&part) == element.size_bytes;
	if (!value_count_known(&part))
		return "?";
	return is_whole && element.size_bytes > 1 &&
			       (element.format == 'f' || element.format == 'b')
		       ? float_text(&part, element.format == 'b', text)
		       : value_format(&part, (char)(is_whole ? element.format : 'x'), text);
}

void value_add_typed(struct tw_buffer *out, const struct tw_value *value, struct tw_element element)
{
	char text[VALUE_TEXT_BYTES];
	if (!element.size_bytes) {
		tw_buffer_text(out, value_hex(value, text));
		return;
	}
	bool is_one = value->size_bytes <= element.size_bytes;
	for (size_t i = 0; i * element.size_bytes < value->size_bytes; i++)
		tw_buffer_format(out, "%s%s",
				 i        ? ", "
				 : is_one ? ""
					  : "{",
				 element_text(value, element, i, text));
	tw_buffer_text(out, is_one ? "" : "}");
}

void json_elements(struct tw_buffer *out, const struct tw_value *value, struct tw_element element)
{
	char text[VALUE_TEXT_BYTES];
	for (size_t i = 0; element.size_bytes && i * element.size_bytes < value->size_bytes; i++) {
		const char *number = element_text(value, element, i, text);
		tw_buffer_text(out, i ? "," : ",\"elements\":[");
		tw_escape_json(out, number, strlen(number));
	}
	tw_buffer_text(out, element.size_bytes ? "]" : "");
}

void json_named_value(struct tw_buffer *out, const struct tw_named_value *named)
{
	char text[VALUE_TEXT_BYTES];
	json_text(out, "name", named->name);
	json_text(out, "value",
		  value_count_known(&named->value) ? value_hex(&named->value, text) : NULL);
	json_elements(out, &named->value, named->element);
}

void result_add_value(struct tw_buffer *out, const struct tw_trace *trace,
		      const struct tw_lane_result *found)
{
	uint64_t id[3];
	tw_buffer_format(out, "%s = ", found->result.name);
	value_add_typed(out, &found->result.value, found->result.element);
	if (tw_trace_work_item(trace, found->thread, found->lane, id)) {
		tw_buffer_text(out, " for work-item ");
		work_item_add(out, id);
	}
}

struct tw_error *result_add(struct output *output, const struct options *options,
			    struct tw_trace *trace, struct tw_cursor *scout,
			    const struct tw_lane_result *found, const char *type)
{
	struct tw_buffer *out = &output->buffer;
	uint64_t id[3];
	if (found->position) {
		TW_TRY(tw_cursor_seek(scout, found->thread, found->position));
		TW_TRY(point_add(output, options, trace, scout, type));
	} else {
		tw_buffer_format(out, "{\"type\":\"%s\",\"thread\":%" PRIu32 ",\"pos\":null", type,
				 found->thread);
	}
	if (options->json) {
		json_number(out, "lane", found->lane == TW_NO_LANE ? TW_UNKNOWN : found->lane);
		json_work_item(out, "work_item",
			       tw_trace_work_item(trace, found->thread, found->lane, id) ? id
											 : NULL);
		json_named_value(out, &found->result);
		return NULL;
	}
	TW_TRY(tw_buffer_check(out));
	out->data[out->size - 1] = ':';
	tw_buffer_text(out, " ");
	result_add_value(out, trace, found);
	tw_buffer_text(out, "\n");
	return NULL;
}
