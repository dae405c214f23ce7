#include "app/dap/wire.h"

#include "base/new_file.h"
#include "base/number.h"

#include <errno.h>
#include <poll.h>

#define MAX_HEADER_BYTES (4 * TW_KIB)
#define MAX_MESSAGE_BYTES (16 * TW_MIB)
#define READ_BYTES (64 * TW_KIB)
#define LENGTH "content-length:"

void wire_deinit(struct wire *wire)
{
	TW_EACH (request, &wire->waiting)
		json_object_put(*request);
	free(wire->waiting.items);
	tw_buffer_deinit(&wire->input);
	tw_buffer_deinit(&wire->message);
}

json_object *field_of(json_object *object, const char *key, json_type type)
{
	json_object *field = json_object_object_get(object, key);
	return json_object_is_type(field, type) ? field : NULL;
}

const char *text_of(json_object *object, const char *key)
{
	return json_object_get_string(field_of(object, key, json_type_string));
}

int64_t number_of(json_object *object, const char *key, int64_t otherwise)
{
	json_object *field = field_of(object, key, json_type_int);
	return field ? json_object_get_int64(field) : otherwise;
}

bool flag_of(json_object *object, const char *key, bool otherwise)
{
	json_object *field = field_of(object, key, json_type_boolean);
	return field ? json_object_get_boolean(field) : otherwise;
}

void begin_item(struct tw_buffer *out, const char *key, uint64_t value)
{
	bool is_first = out->size && out->data[out->size - 1] == '[';
	tw_buffer_format(out, "%s{\"%s\":%" PRIu64, is_first ? "" : ",", key, value);
}

static void add_request(struct wire *wire, const uint8_t *text, size_t size)
{
	json_tokener *parser = text ? json_tokener_new() : NULL;
	json_object *request =
		parser ? json_tokener_parse_ex(parser, (const char *)text, (int)size) : NULL;
	if (parser)
		json_tokener_free(parser);
	if (!json_object_is_type(request, json_type_object))
		json_object_put(TW_TAKE(request));
	if (!tw_succeeded(TW_PUSH(&wire->waiting, request))) {
		json_object_put(request);
		wire->is_closed = true;
	}
}

// Whatever precedes the name of the length is passed over, so a bad message costs only itself.
static uint64_t read_length(const uint8_t *header, size_t size)
{
	char text[MAX_HEADER_BYTES + 1] = { 0 };
	uint64_t length;
	size_t kept = TW_MIN(size, MAX_HEADER_BYTES);
	for (size_t i = 0; i < kept; i++)
		text[i] = (char)(header[size - kept + i] ? header[size - kept + i] : ' ');
	const char *digits = strcasestr(text, LENGTH);
	if (!digits)
		return TW_UNKNOWN;
	digits += strlen(LENGTH);
	digits += strspn(digits, " \t");
	return tw_count_parse(digits, strspn(digits, "0123456789"), &length) ? length : TW_UNKNOWN;
}

// Gives how many bytes it has used.
static size_t take_message(struct wire *wire, const uint8_t *bytes, size_t size)
{
	const uint8_t *end = wire->skipped ? NULL : memmem(bytes, size, "\r\n\r\n", 4);
	if (!end) {
		size_t used = wire->skipped ? TW_MIN(wire->skipped, size)
					    : TW_MAX(size, MAX_HEADER_BYTES) - MAX_HEADER_BYTES;
		wire->skipped -= TW_MIN(wire->skipped, used);
		return used;
	}
	size_t header_bytes = (size_t)(end - bytes) + 4;
	uint64_t length = read_length(bytes, header_bytes);
	if (length > MAX_MESSAGE_BYTES) {
		wire->skipped = length == TW_UNKNOWN ? 0 : length;
		add_request(wire, NULL, 0);
		return header_bytes;
	}
	if (size - header_bytes < length)
		return 0;
	add_request(wire, bytes + header_bytes, length);
	return header_bytes + length;
}

void wire_receive(struct wire *wire, bool waits)
{
	struct tw_buffer *input = &wire->input;
	if (wire->is_closed ||
	    poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, waits ? -1 : 0) < 1)
		return;
	uint8_t *room = tw_buffer_reserve(input, READ_BYTES);
	ssize_t size = room ? read(STDIN_FILENO, room, READ_BYTES) : 0;
	wire->is_closed = !size || (size < 0 && errno != EINTR);
	if (size <= 0)
		return;
	input->size += (size_t)size;
	size_t used = 0;
	for (size_t more = 1; more; used += more)
		more = take_message(wire, input->data + used, input->size - used);
	memmove(input->data, input->data + used, input->size -= used);
}

bool wire_next(struct wire *wire, json_object **out)
{
	while (!wire->waiting.count && !wire->is_closed)
		wire_receive(wire, true);
	if (!wire->waiting.count)
		return false;
	*out = *wire->waiting.items;
	memmove(wire->waiting.items, wire->waiting.items + 1,
		--wire->waiting.count * sizeof(void *));
	return true;
}

static void begin_message(struct wire *wire, const char *type)
{
	wire->message.size = 0;
	tw_buffer_format(&wire->message, "{\"seq\":%" PRIu64 ",\"type\":\"%s\"", ++wire->sequence,
			 type);
}

static void send_message(struct wire *wire, struct tw_buffer *body)
{
	struct tw_buffer *message = &wire->message;
	char header[48];
	tw_buffer_text(message, ",\"body\":{");
	if (body && body->size)
		tw_buffer_add(message, body->data + 1, body->size - 1);
	tw_buffer_text(message, "}}");
	int size = snprintf(header, sizeof header, "Content-Length: %zu\r\n\r\n", message->size);
	wire->is_closed |=
		message->failed || (body && body->failed) ||
		!tw_succeeded(tw_write_all(STDOUT_FILENO, header, (size_t)size, "")) ||
		!tw_succeeded(tw_write_all(STDOUT_FILENO, message->data, message->size, ""));
	if (body)
		body->size = 0;
}

void wire_respond(struct wire *wire, json_object *request, const char *failure,
		  struct tw_buffer *body)
{
	const char *command = text_of(request, "command");
	begin_message(wire, "response");
	tw_buffer_format(&wire->message, ",\"request_seq\":%" PRId64 ",\"success\":%s",
			 number_of(request, "seq", 0), failure ? "false" : "true");
	json_text(&wire->message, "command", command ? command : "");
	if (failure) {
		json_text(&wire->message, "message", failure);
		body->size = 0;
	}
	send_message(wire, body);
}

void wire_tell(struct wire *wire, const char *event, struct tw_buffer *body)
{
	begin_message(wire, "event");
	json_text(&wire->message, "event", event);
	send_message(wire, body);
}
