// Values in words.
#ifndef TW_CLI_VALUE_TEXT_H
#define TW_CLI_VALUE_TEXT_H

#include "app/cli/output.h"

#define VALUE_TEXT_BYTES (2 * TW_VALUE_MAX_BYTES + 3)

// How many of the bytes are known.
size_t value_count_known(const struct tw_value *value);
// After 0x, the most significant digit first, with ?? for each byte that is unknown.
const char *value_hex(const struct tw_value *value, char text[VALUE_TEXT_BYTES]);
// By one of gdb's letters x, d, u, c and f. What that does not suit is given in hexadecimal.
const char *value_format(const struct tw_value *value, char format, char text[VALUE_TEXT_BYTES]);

// One number, or several in braces. Without a type it is as value_hex().
void value_add_typed(struct tw_buffer *out, const struct tw_value *value,
		     struct tw_element element);
// The field "elements", if there is a type. They are strings, since JSON has no NaN.
void json_elements(struct tw_buffer *out, const struct tw_value *value, struct tw_element element);
// That, after the fields name and value.
void json_named_value(struct tw_buffer *out, const struct tw_named_value *named);

// As in "out[9] = nan for work-item 9,0,0".
void result_add_value(struct tw_buffer *out, const struct tw_trace *trace,
		      const struct tw_lane_result *found);
// With its place: a whole line, or an open record of that type. Only a record may be without a
// position. It moves `scout`.
struct tw_error *result_add(struct output *output, const struct options *options,
			    struct tw_trace *trace, struct tw_cursor *scout,
			    const struct tw_lane_result *found, const char *type);

#endif
