// Looking at single instructions of both traces: for where they part, and where they meet again.
#ifndef TW_ANALYSIS_DIFF_SCOUT_H
#define TW_ANALYSIS_DIFF_SCOUT_H

#include "analysis/diff/tokens.h"
#include "trace/scan.h"

// Starts zeroed but for the lens.
struct tw_scout {
	struct tw_lens *lens;
	struct tw_tape tape;
	// The last instruction to look at.
	uint64_t last;
	tw_words veils;
	// By key and level, the first position of each instruction since the runs parted, from 1.
	TW_VEC(uint64_t) positions;
	struct tw_map seen;
	// The branches that ran once in each trace: by key, from 1; and where they lie.
	TW_VEC(uint64_t) anchors;
	struct tw_map anchor_numbers;
	struct tw_net net;
};

void tw_scout_deinit(struct tw_scout *scout);

struct tw_sighting {
	struct tw_spot spot;
	struct tw_identity identity;
	tw_veil veil;
};

struct tw_error *tw_scout_look(struct tw_scout *scout, uint64_t position, struct tw_sighting *out);

// Fills in `rejoin`, unless a gap or an end comes first.
struct tw_error *tw_scouts_rejoin(struct tw_scout scouts[2], struct tw_difference *difference,
				  bool *has_met_gap);

// The same by the branches that ran once in each trace, which no gap can put out of step.
struct tw_error *tw_scouts_anchor(struct tw_scout scouts[2], struct tw_difference *difference);

#endif
