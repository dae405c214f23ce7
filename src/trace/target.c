#include "trace/target.h"

#include "base/nearest.h"
#include "base/number.h"
#include "trace/cursor.h"
#include "trace/gpu/launches.h"

#include <ctype.h>

#define PLAIN_BYTES 4

struct reading {
	struct tw_trace *trace;
	// Either may be NULL.
	struct tw_cursor *cursor;
	const struct tw_gpu_surveyed *in;
	struct tw_element element;
};

static struct tw_error *refuse(const struct reading *reading, const char *text)
{
	return tw_error_new(TW_ERR_USAGE, "'%s' is no register or memory; write as in %s", text,
			    reading->in ? "r24:f, r24.9:f, out[17] or shared+0x10"
					: "x0, counter, 0x8000,4 or [sp+16]");
}

static bool find_register(const struct reading *reading, const char *name, struct tw_target *out,
			  struct tw_element *element)
{
	const struct tw_trace *trace = reading->trace;
	if (reading->in)
		return tw_gpu_register_parse(name, reading->in->launch.lanes, out, element);
	const struct tw_register_info *info;
	for (uint32_t i = 0; (info = tw_trace_register(trace, i)); i++) {
		if (!strcasecmp(info->name, name + (*name == '$'))) {
			*out = (struct tw_target){ true, i, info->size_bytes };
			return true;
		}
	}
	return false;
}

static struct tw_error *read_register(struct tw_cursor *cursor, const char *name,
				      struct tw_target target, uint64_t *out)
{
	struct tw_value value;
	if (!cursor)
		return tw_error_new(TW_ERR_USAGE,
				    "%s is a register, and this takes memory; at the prompt, "
				    "`last-write` and `watch` take either",
				    name);
	target.size_bytes = TW_MIN(target.size_bytes, sizeof *out);
	TW_TRY(tw_cursor_value(cursor, &target, &value));
	*out = tw_load(value.bytes, value.size_bytes);
	return memchr(value.is_known, false, value.size_bytes)
		       ? tw_error_new(TW_ERR_NOT_FOUND,
				      "the trace has not shown the value of %s so far", name)
		       : NULL;
}

static struct tw_error *find_name(struct tw_trace *trace, const char *name, struct tw_target *out)
{
	TW_AUTO(tw_sites) struct tw_sites *sites = NULL;
	struct tw_nearest nearest = { .wanted = name };
	const struct tw_register_info *info;
	pthread_mutex_lock(&trace->names_lock);
	struct tw_error *error = tw_search_variable(&trace->recording.memory, name, &nearest,
						    &out->address, &out->size_bytes);
	pthread_mutex_unlock(&trace->names_lock);
	if (error || out->address != TW_UNKNOWN)
		return error;
	if (tw_succeeded(tw_sites_open(trace, name, &sites))) {
		out->address = tw_sites_address(sites, 0);
		return NULL;
	}
	for (uint32_t i = 0; (info = tw_trace_register(trace, i)); i++)
		tw_nearest_offer(&nearest, info->name, strlen(info->name));
	return tw_nearest_error(&nearest, TW_ERR_NOT_FOUND, "register or global variable", "");
}

// Sets the address to its value, and the size to a variable's or 0.
static struct tw_error *read_term(struct reading *reading, const char *term, struct tw_target *out)
{
	struct tw_element element = { 0 };
	struct tw_target named;
	*out = (struct tw_target){ 0 };
	term += *term == '&';
	if (isdigit((unsigned char)*term) || !*term)
		return tw_number_parse(term, strlen(term), 10, &out->address)
			       ? NULL
			       : refuse(reading, term);
	if (reading->cursor && !strcasecmp(term + (*term == '$'), "pc")) {
		out->address = reading->cursor->point.address;
		return NULL;
	}
	if (!find_register(reading, term, &named, &element))
		return reading->in ? tw_gpu_buffer_parse(reading->in, term, out, &reading->element)
				   : find_name(reading->trace, term, out);
	named.size_bytes = element.size_bytes ? element.size_bytes : named.size_bytes;
	return read_register(reading->cursor, term, named, &out->address);
}

static struct tw_error *read_sum(struct reading *reading, char *text, struct tw_target *out)
{
	*out = (struct tw_target){ 0 };
	for (char sign = '+', *rest = text; sign; rest++) {
		char *term = rest, own = sign;
		struct tw_target part;
		sign = *(rest += strcspn(rest, "+-"));
		*rest = '\0';
		TW_TRY(read_term(reading, tw_trim(term), &part));
		out->address += own == '+' ? part.address : -part.address;
		out->size_bytes = term == text ? part.size_bytes : 0;
	}
	return NULL;
}

static struct tw_error *read_memory(struct reading *reading, char *body, const char *text,
				    struct tw_target *out)
{
	char *bracket = strchr(body, '[');
	if (reading->in && bracket && bracket > body + strspn(body, "*( "))
		return read_term(reading, body, out);
	// As the assembler has it, [sp, #16] is a sum too.
	for (char *at = body; *at; at++) {
		if (*at == ',')
			*at = at[1 + strspn(at + 1, " #")] == '-' ? ' ' : '+';
		else if (strchr("[]()#", *at) || (*at == '*' && at == body))
			*at = ' ';
	}
	return *(body = tw_trim(body)) ? read_sum(reading, body, out) : refuse(reading, text);
}

static struct tw_error *read_target(struct reading *reading, const char *text, bool is_address,
				    uint64_t default_bytes, struct tw_target *out)
{
	TW_AUTO_FREE char *copy = strdup(text);
	struct tw_element type = { 0 };
	uint64_t size = 0;
	TW_NEED(copy);
	char *comma = strrchr(copy, ',');
	if (comma && !strpbrk(comma, "])>")) {
		*comma = '\0';
		comma = tw_trim(comma + 1);
		if (!tw_number_parse(comma, strlen(comma), 10, &size) || !size)
			return refuse(reading, text);
	}
	char *body = tw_trim(copy);
	bool is_register = find_register(reading, body, out, &type);
	if (is_register && !is_address) {
		reading->element = type;
		if (size)
			out->size_bytes = reading->in ? size : TW_MIN(size, out->size_bytes);
		return NULL;
	}
	bool has_type = reading->in && !is_register && tw_gpu_type_take(body, &type);
	TW_TRY(read_memory(reading, body, text, out));
	if (has_type) {
		reading->element = type;
		out->size_bytes = out->size_bytes ? TW_MAX(out->size_bytes, type.size_bytes) : 0;
	}
	if (size || !out->size_bytes)
		out->size_bytes = size                          ? size
				  : reading->element.size_bytes ? reading->element.size_bytes
								: default_bytes;
	return NULL;
}

struct tw_error *tw_target_parse_typed(struct tw_cursor *cursor, const char *text, bool is_address,
				       uint64_t default_bytes, struct tw_target *out,
				       struct tw_element *element)
{
	struct tw_trace *trace = cursor->trace;
	struct reading reading = {
		trace, cursor,
		.in = trace->launches ? tw_launches_seat(trace->launches, cursor->point.thread).in
				      : NULL
	};
	TW_TRY(tw_values_require(trace));
	TW_TRY(read_target(&reading, text, is_address, default_bytes, out));
	*element = reading.element;
	return NULL;
}

struct tw_error *tw_target_parse(struct tw_cursor *cursor, const char *text, bool is_address,
				 uint64_t default_bytes, struct tw_target *out)
{
	struct tw_element element;
	return tw_target_parse_typed(cursor, text, is_address, default_bytes, out, &element);
}

struct tw_error *tw_memory_parse(struct tw_trace *trace, const struct tw_gpu_surveyed *in,
				 const char *text, struct tw_target *out,
				 struct tw_element *element)
{
	struct reading reading = { trace, .in = in };
	TW_TRY(read_target(&reading, text, true, in ? PLAIN_BYTES : 1, out));
	*element = reading.element;
	return NULL;
}
