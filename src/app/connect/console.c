#include "app/connect/console.h"

#include "app/cli/escape.h"

struct tw_error *console_init(struct session *session, const struct options *options,
			      struct tw_trace *trace)
{
	session->output.is_kept = true;
	return session_init(session, options, trace);
}

bool console_do(struct session *session, const char *line, const char **answer)
{
	struct tw_buffer *out = &session->output.buffer;
	tw_buffer_deinit(out);
	session_recover(session);
	struct tw_error *error = session_do(session, line);
	if (error) {
		escape_text(out, tw_error_message(error));
		tw_buffer_text(out, "\n");
	}
	tw_buffer_string(out, "");
	*answer = out->failed ? "out of memory\n" : (const char *)out->data;
	return tw_succeeded(error);
}
