// Keys and the mouse, by name.
#ifndef TW_TUI_KEYS_H
#define TW_TUI_KEYS_H

#include "base/vec.h"

#define KEYS_WAIT (-1)

struct key {
	// A character, or a name such as Ctrl-C, PgDn, Click or Resize. Hangup means that the
	// terminal has gone.
	char name[16];
	// What it types, or "".
	char text[8];
	// Of the mouse.
	int x, y;
};

// Those that were typed while the program was busy. A zeroed one is empty.
typedef TW_VEC(struct key) key_queue;

// Once the screen is open.
void keys_init(void);

// False if none came in that time. Ctrl-Z suspends the program here.
bool key_read(int timeout_ms, struct key *out);
// The same, with those in the queue first.
bool key_take(key_queue *queue, int timeout_ms, struct key *out);

static inline bool key_is(const struct key *key, const char *name)
{
	return !strcmp(key->name, name);
}

static inline bool key_cancels(const struct key *key)
{
	return key_is(key, "Esc") || key_is(key, "Ctrl-C") || key_is(key, "Hangup");
}

#endif
