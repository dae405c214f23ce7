// Registers and memory as people write them.
#include "base/nearest.h"
#include "base/number.h"
#include "trace/cursor.h"

#include <ctype.h>

static struct tw_error *refuse(const char *text)
{
	return tw_error_new(TW_ERR_USAGE,
			    "'%s' is no register or memory; write as in x0, counter, "
			    "0x8000,4 or [sp+16]",
			    text);
}

static bool find_register(const struct tw_trace *trace, const char *name, struct tw_target *out)
{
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
static struct tw_error *read_term(struct tw_cursor *cursor, const char *term, struct tw_target *out)
{
	struct tw_target named;
	*out = (struct tw_target){ 0 };
	term += *term == '&';
	if (isdigit((unsigned char)*term) || !*term)
		return tw_number_parse(term, strlen(term), 10, &out->address) ? NULL : refuse(term);
	if (!strcasecmp(term + (*term == '$'), "pc")) {
		out->address = cursor->point.address;
		return NULL;
	}
	return find_register(cursor->trace, term, &named)
		       ? read_register(cursor, term, named, &out->address)
		       : find_name(cursor->trace, term, out);
}

static struct tw_error *read_sum(struct tw_cursor *cursor, char *text, struct tw_target *out)
{
	*out = (struct tw_target){ 0 };
	for (char sign = '+', *rest = text; sign; rest++) {
		char *term = rest, own = sign;
		struct tw_target part;
		sign = *(rest += strcspn(rest, "+-"));
		*rest = '\0';
		TW_TRY(read_term(cursor, tw_trim(term), &part));
		out->address += own == '+' ? part.address : -part.address;
		out->size_bytes = term == text ? part.size_bytes : 0;
	}
	return NULL;
}

struct tw_error *tw_target_parse(struct tw_cursor *cursor, const char *text, bool is_address,
				 uint64_t default_bytes, struct tw_target *out)
{
	TW_AUTO_FREE char *copy = strdup(text);
	uint64_t size = 0;
	TW_NEED(copy);
	TW_TRY(tw_values_require(cursor->trace));
	char *comma = strrchr(copy, ',');
	if (comma && !strpbrk(comma, "])")) {
		*comma = '\0';
		comma = tw_trim(comma + 1);
		if (!tw_number_parse(comma, strlen(comma), 10, &size) || !size)
			return refuse(text);
	}
	char *body = tw_trim(copy);
	if (!is_address && find_register(cursor->trace, body, out)) {
		out->size_bytes = size ? TW_MIN(size, out->size_bytes) : out->size_bytes;
		return NULL;
	}
	// As the assembler has it, [sp, #16] is a sum too.
	for (char *at = body; *at; at++) {
		if (*at == ',')
			*at = at[1 + strspn(at + 1, " #")] == '-' ? ' ' : '+';
		else if (strchr("[]()#", *at) || (*at == '*' && at == body))
			*at = ' ';
	}
	if (!*(body = tw_trim(body)))
		return refuse(text);
	TW_TRY(read_sum(cursor, body, out));
	out->size_bytes = size ? size : out->size_bytes ? out->size_bytes : default_bytes;
	return NULL;
}
