// A line of text being typed.
#ifndef TW_TUI_FIELD_H
#define TW_TUI_FIELD_H

#include "app/tui/keys.h"
#include "app/tui/screen.h"

#define FIELD_BYTES 1024

enum field_kind {
	FIELD_NONE,
	FIELD_INDEX,
	FIELD_COMMAND,
	FIELD_SEARCH,
};

// A zeroed one is closed.
struct field {
	enum field_kind kind;
	const char *label;
	char text[FIELD_BYTES];
	// The text cursor, in bytes; and where it was last drawn.
	size_t at;
	int x, y;
	// Typing replaces all the text.
	bool is_fresh;
	// The commands that were given, and the one that has been recalled.
	TW_VEC(char *) history;
	size_t recalled;
};

void field_open(struct field *field, enum field_kind kind, const char *label, const char *text);
// Ends the typing. A command that `is_accepted` goes into the history.
struct tw_error *field_close(struct field *field, bool is_accepted);
void field_deinit(struct field *field);

void field_insert(struct field *field, const char *text);
// Any key but those that end the typing.
void field_press(struct field *field, const struct key *key);

// With room for the text cursor.
int field_width(const struct field *field);
void field_draw(struct field *field, struct area area);

#endif
