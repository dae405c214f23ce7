#include "app/cli/escape.h"

#include <ctype.h>

void escape_url(struct tw_buffer *out, const char *path)
{
	for (; *path; path++)
		tw_buffer_format(out,
				 isalnum((unsigned char)*path) || strchr("/-._~", *path) ? "%c"
											 : "%%%02X",
				 (unsigned char)*path);
}

void json_text(struct tw_buffer *out, const char *key, const char *text)
{
	tw_buffer_format(out, ",\"%s\":", key);
	tw_escape_json(out, text, text ? strlen(text) : 0);
}

void json_number(struct tw_buffer *out, const char *key, uint64_t value)
{
	if (value == TW_UNKNOWN)
		json_text(out, key, NULL);
	else
		tw_buffer_format(out, ",\"%s\":%" PRIu64, key, value);
}

void json_address(struct tw_buffer *out, const char *key, uint64_t value)
{
	if (value == TW_UNKNOWN)
		json_text(out, key, NULL);
	else
		tw_buffer_format(out, ",\"%s\":\"0x%" PRIx64 "\"", key, value);
}

void json_header(struct tw_buffer *out, const char *command)
{
	tw_buffer_format(out, "{\"type\":\"header\",\"schema\":1,\"command\":\"%s\"}\n", command);
}
