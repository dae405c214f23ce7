#include "trace/jumps.h"

#include "trace/scan.h"

static inline void take_pass(struct tw_jumps *jumps, const struct tw_pass *pass)
{
	jumps->block = tw_graph_block(jumps->tape->expander.trace->graph, pass->block);
	jumps->depth = pass->depth;
	jumps->is_whole = pass[1].offset - pass->offset == jumps->block->count;
	jumps->pass++;
}

struct tw_error *tw_jumps_start(struct tw_jumps *jumps, struct tw_tape *tape, uint64_t position)
{
	struct tw_spot spot;
	TW_TRY(tw_tape_read(tape, position, &spot));
	*jumps = (struct tw_jumps){
		tape,
		spot.expansion,
		(size_t)(spot.expansion->stretch - tape->history->stretches.items),
		(size_t)(spot.pass - spot.expansion->passes.items),
		(size_t)(spot.circumstance - spot.expansion->circumstances.items),
		.gaps = spot.circumstance->gaps
	};
	take_pass(jumps, spot.pass);
	return NULL;
}

static inline bool find_in_stretch(struct tw_jumps *jumps, struct tw_jump *out)
{
	const struct tw_expansion *expansion = jumps->expansion;
	const struct tw_circumstance *all = expansion->circumstances.items;
	while (jumps->pass < expansion->passes.count) {
		const struct tw_pass *pass = &expansion->passes.items[jumps->pass];
		const struct tw_block *left = jumps->block;
		bool was_whole = jumps->is_whole, is_level = jumps->depth == pass->depth;
		take_pass(jumps, pass);
		while (jumps->circumstance + 1 < expansion->circumstances.count &&
		       all[jumps->circumstance + 1].offset <= pass->offset)
			jumps->circumstance++;
		uint64_t address = jumps->block->address, end = tw_block_end(left);
		bool follows_gap = all[jumps->circumstance].gaps != jumps->gaps;
		if (!follows_gap &&
		    (was_whole ? address == end : address > left->address && address < end))
			continue;
		jumps->gaps = all[jumps->circumstance].gaps;
		*out = (struct tw_jump){ expansion->stretch->position + pass->offset + 1, address,
					 pass->depth,
					 was_whole && is_level && !follows_gap && address < end &&
						 left->kind != TW_INSN_RETURN,
					 follows_gap };
		return true;
	}
	return false;
}

struct tw_error *tw_jumps_next(struct tw_jumps *jumps, struct tw_jump *out)
{
	const struct tw_history *history = jumps->tape->history;
	for (; jumps->stretch < history->stretches.count; jumps->stretch++) {
		if (jumps->expansion->stretch != &history->stretches.items[jumps->stretch])
			TW_TRY(tw_tape_expand(jumps->tape, jumps->stretch, &jumps->expansion));
		if (find_in_stretch(jumps, out))
			return NULL;
		jumps->pass = jumps->circumstance = 0;
	}
	*out = (struct tw_jump){ 0 };
	return NULL;
}

struct tw_error *tw_jumps_next_within(struct tw_jumps *jumps, uint32_t depth, struct tw_jump *out)
{
	enum tw_stop_reason reason;
	struct tw_spot spot;
	uint64_t gaps = jumps->gaps;
	TW_TRY(tw_jumps_next(jumps, out));
	if (!out->position || out->depth <= depth)
		return NULL;
	TW_TRY(tw_scan(jumps->tape, &(struct tw_scan){ .below = depth + 1 }, &out->position,
		       &reason));
	TW_TRY(tw_jumps_start(jumps, jumps->tape, out->position));
	TW_TRY(tw_tape_read(jumps->tape, out->position, &spot));
	*out = (struct tw_jump){ reason ? 0 : out->position, spot.address, spot.depth, false,
				 jumps->gaps != gaps };
	return NULL;
}
