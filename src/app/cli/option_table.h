// Every option, for both parsing and help.
#ifndef TW_CLI_OPTION_TABLE_H
#define TW_CLI_OPTION_TABLE_H

#include "app/cli/options.h"

struct option_row;

// An option as it was given.
struct option_use {
	const struct option_row *row;
	const char *spelling, *value;
	// Of a bare number: 16 after a slash option, and otherwise 10.
	unsigned base;
};

struct option_row {
	const char *name;
	// The spelling of WinDbg's !decode or of gdb, or NULL; and a short one, or 0.
	const char *slash;
	char letter;
	// Any of enum option_group.
	unsigned group;
	// What its value is called, or NULL if it has none.
	const char *value;
	struct tw_error *(*set)(struct options *options, const struct option_use *use);
	// In struct options.
	size_t field;
	const char *help;
};

#define OPTION_ROW_LIMIT 160

// Ends with a row that has no name.
extern const struct option_row option_rows[OPTION_ROW_LIMIT];

// The headings of help, likewise.
extern const struct option_section {
	unsigned groups;
	const char *title;
} option_sections[];

#endif
