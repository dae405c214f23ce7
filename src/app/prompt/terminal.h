// What the terminal can show, and putting it back as it was if a signal ends the program.
#ifndef TW_PROMPT_TERMINAL_H
#define TW_PROMPT_TERMINAL_H

#include <stdbool.h>

// Remembers the modes of the terminal at `fd`, and catches the signals that would end the program
// and are not ignored.
void terminal_guard(int fd);
// Also puts it back for as long as Ctrl-Z has suspended the program.
void terminal_guard_stops(void);
// Adds to what is written to the standard output when one comes. `sequence` may be NULL.
void terminal_add_farewell(const char *sequence);
// Lets the signals go again.
void terminal_release(void);

// The terminal's width, or 80.
unsigned terminal_width(void);

// Whether the locale's text is UTF-8.
bool terminal_has_unicode(void);

#endif
