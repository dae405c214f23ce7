// Reading Valgrind's callgrind files, as its manual's "Callgrind Format Specification" has them.
#ifndef TW_FORMAT_CALLGRIND_H
#define TW_FORMAT_CALLGRIND_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/map.h"
#include "base/vec.h"
#include <tracewalk/code.h>

#define TW_CALLGRIND_MAX_EVENTS 64

enum tw_callgrind_type {
	TW_CALLGRIND_END,
	// The list of events has changed.
	TW_CALLGRIND_EVENTS,
	// `costs` are an instruction's own.
	TW_CALLGRIND_COST,
	// It jumped to `target`, or called it, `count` times.
	TW_CALLGRIND_BRANCH,
};

// A place in an image. An unknown image is NULL.
struct tw_callgrind_place {
	const char *image;
	uint64_t address, line;
};

// Starts zeroed but for `in`. Strings last until tw_callgrind_deinit().
struct tw_callgrind {
	struct tw_reader in;
	const char *events[TW_CALLGRIND_MAX_EVENTS];
	size_t event_count;
	struct tw_callgrind_place place, target;
	// Either may be NULL.
	const char *file, *function;
	uint64_t costs[TW_CALLGRIND_MAX_EVENTS], count;
	// Valid at the end.
	bool is_cut_short;

	uint64_t line_number;
	// What a line starts with: 'i' for an address, 'l' for a line, and 'b' for a block.
	char positions[4];
	// Set by the line before the position of a call or a jump.
	bool is_branch;
	const char *called_image;
	// Its writer ends each part with totals, and those of the part in hand have yet to come.
	bool writes_totals, awaits_totals;
	TW_VEC(const char *) names;
	struct tw_map name_numbers;
	struct tw_buffer line;
	struct tw_arena arena;
};

bool tw_is_callgrind(struct tw_bytes text);

struct tw_error *tw_callgrind_next(struct tw_callgrind *reader, enum tw_callgrind_type *out);
void tw_callgrind_deinit(struct tw_callgrind *reader);

#endif
