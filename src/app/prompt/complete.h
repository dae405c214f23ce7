// Completing commands, functions and marks.
#ifndef TW_PROMPT_COMPLETE_H
#define TW_PROMPT_COMPLETE_H

#include "app/prompt/session.h"

// A zeroed one is empty.
struct completions {
	// In order, and each once.
	TW_VEC(struct tw_bytes) words;
	// What to type next: as much as they all share, and a space after a whole command. It is a
	// string.
	struct tw_buffer addition;
	bool failed;
};

// `line` is what precedes the text cursor.
struct tw_error *completions_find(struct session *session, const char *line,
				  struct completions *out);
// Adds the first of them, escaped, in lines of that width.
void completions_add(const struct completions *completions, size_t width, struct tw_buffer *out);
void completions_deinit(struct completions *completions);

#endif
