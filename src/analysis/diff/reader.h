// One thread's tokens in order, without those that are left out.
#ifndef TW_ANALYSIS_DIFF_READER_H
#define TW_ANALYSIS_DIFF_READER_H

#include "analysis/diff/tokens.h"

#define TW_TOKEN_END UINT32_MAX
#define TW_READER_FRAMES 256

// A token's place. With no stretch, `index` is a position.
struct tw_token_mark {
	const struct tw_stretch *stretch;
	uint64_t index;
};

// Starts zeroed but for the lens.
struct tw_token_reader {
	struct tw_lens *lens;
	struct tw_conveyor *conveyor, *locator;
	const struct tw_history *history;
	// The last instruction to read.
	uint64_t last;
	const struct tw_parcel *parcel, *located;
	const uint32_t *at, *end;

	// The token that was read last, the one before, and the last that was left out.
	struct tw_token_mark current, previous, hidden;
	// By veil, a hash of what was left out between those two.
	uint32_t hashes[TW_VEIL_REASON + 1];
	bool has_hidden;
	// The last line of each frame, by its depth, which wraps around.
	uint32_t lines[TW_READER_FRAMES];
	uint8_t depth;
};

void tw_token_reader_deinit(struct tw_token_reader *reader);

struct tw_error *tw_token_reader_start(struct tw_token_reader *reader, struct tw_excerpt part);
// Goes on from the instruction at `position`.
struct tw_error *tw_token_reader_seek(struct tw_token_reader *reader, uint64_t position);
// Gives TW_TOKEN_END after the last.
struct tw_error *tw_token_reader_next(struct tw_token_reader *reader, uint32_t *out);
// Passes the plain tokens that both have next, as far as they are at hand.
void tw_token_readers_skim(struct tw_token_reader *a, struct tw_token_reader *b);

// The position of a token's instruction.
struct tw_error *tw_token_reader_locate(struct tw_token_reader *reader, struct tw_token_mark mark,
					uint64_t *out);

#endif
