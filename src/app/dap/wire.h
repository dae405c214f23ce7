// The messages of the Debug Adapter Protocol, on the standard input and output.
#ifndef TW_DAP_WIRE_H
#define TW_DAP_WIRE_H

#include "app/cli/escape.h"
#include "base/vec.h"

#include <json-c/json.h>

// A zeroed one is ready.
struct wire {
	struct tw_buffer input, message;
	// Requests that have arrived, oldest first. NULL stands for one that is no JSON object.
	TW_VEC(json_object *) waiting;
	// Of a message that is too long, still to be passed over.
	uint64_t skipped;
	uint64_t sequence;
	// The client has gone.
	bool is_closed;
};

void wire_deinit(struct wire *wire);

// Reads what has arrived, and with `waits` first waits for something.
void wire_receive(struct wire *wire, bool waits);
// Waits for a request, which the caller then owns. False if there will be none.
bool wire_next(struct wire *wire, json_object **out);

// A body is a list of fields that each start with a comma, as json_text() writes them. These empty
// it. `failure` is NULL for success.
void wire_respond(struct wire *wire, json_object *request, const char *failure,
		  struct tw_buffer *body);
void wire_tell(struct wire *wire, const char *event, struct tw_buffer *body);

// These give NULL, or `otherwise`, for a field that is absent or of another type.
json_object *field_of(json_object *object, const char *key, json_type type);
const char *text_of(json_object *object, const char *key);
int64_t number_of(json_object *object, const char *key, int64_t otherwise);
bool flag_of(json_object *object, const char *key, bool otherwise);

// Starts an object in an array, with a first field that is a number.
void begin_item(struct tw_buffer *out, const char *key, uint64_t value);

#endif
