// Every command and key of the prompt and the full screen, for running, help and completion alike.
#ifndef TW_PROMPT_VERBS_H
#define TW_PROMPT_VERBS_H

#include "app/prompt/session.h"

enum verb_flags {
	// An empty line runs it again; or again without its operands.
	VERB_REPEATS = 1 << 0,
	VERB_CONTINUES = 1 << 1,
	// It has no records of its own for --json.
	VERB_ONLY_TEXT = 1 << 2,
	// Its operand may name a function, a mark, a command or a subject of `info`.
	VERB_TAKES_FUNCTION = 1 << 3,
	VERB_TAKES_MARK = 1 << 4,
	VERB_TAKES_VERB = 1 << 5,
	VERB_TAKES_SUBJECT = 1 << 6,
	// A number before its key is its operand.
	VERB_COUNTS = 1 << 7,
	VERB_NEEDS_VALUES = 1 << 8,
	VERB_NEEDS_LAUNCHES = 1 << 9,
};

// What a key does on the full screen, where that is more than running the command.
enum action {
	ACTION_NONE,
	ACTION_STOP,
	ACTION_SHOW,
	ACTION_SELECT,
	ACTION_PAGE,
	ACTION_EDGE,
	ACTION_PAN,
	ACTION_ENTER,
	ACTION_INDEX,
	ACTION_TOGGLE,
	ACTION_SEARCH,
	ACTION_SEARCH_AGAIN,
	ACTION_MARK,
	ACTION_GO_TO_MARK,
	ACTION_FOLD,
	ACTION_THREAD,
	ACTION_PANEL,
	ACTION_ZOOM,
	ACTION_EDIT,
	ACTION_PROMPT,
	ACTION_HELP,
	ACTION_DIVERGENCE,
	ACTION_REJOIN,
	ACTION_SIDE,
	ACTION_COUNT,
};

struct verb_use;

// Each pair is by enum tw_direction. A list has spaces between its words. Any text may be NULL.
struct verb {
	// It begins a part of the help that has this title.
	const char *heading;
	// Lists of a name and its abbreviations.
	const char *names[2];
	// Lists of keys, named as in keys.c.
	const char *keys[2];
	// Its label in the bar, and one for a narrow screen.
	const char *button, *short_button;
	const char *operands, *help;
	struct tw_error *(*run)(struct session *session, const struct verb_use *use);
	enum action action;
	enum tw_motion motion;
	bool by_line;
	// Any of enum verb_flags.
	unsigned flags;
};

#define VERB_NAME_BYTES 32

// A command as it was given.
struct verb_use {
	const struct verb *verb;
	enum tw_direction direction;
	// In full.
	char name[VERB_NAME_BYTES];
	const char *operands;
};

// Ends with a row that has no help.
extern const struct verb verbs[];

// Takes the next word off a list. False at its end.
bool next_word(const char **list, struct tw_bytes *word);

struct verb_use verb_use_of(const struct verb *verb, enum tw_direction direction);
// By its name, an abbreviation, or a start that no other shares. Fails with the nearest names.
struct tw_error *verbs_find(const char *name, size_t size, struct verb_use *out);
bool verbs_find_key(const char *key, struct verb_use *out);

// An operand that is a number from 1 up, or `otherwise` if there is none.
struct tw_error *verb_count(const struct verb_use *use, uint64_t otherwise, uint64_t *out);

#endif
