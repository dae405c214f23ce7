// One step through a segment: a lookup in the memo, with no branch that depends on the trace.
#ifndef TW_FLOW_LANE_H
#define TW_FLOW_LANE_H

#include "flow/memo.h"

// A step takes up to eight bytes, and then reads ten more, whatever they are.
#define TW_STEP_BYTES 18
#define TW_FORM_COUNT 256
// Above the outcomes of a packet, as against those left over: they take up a byte.
#define TW_ONE_BYTE 256

// What a packet is to a step, by its first byte.
struct tw_forms {
	uint64_t address_mask[TW_FORM_COUNT], token_mask[TW_FORM_COUNT], token_bits[TW_FORM_COUNT];
	uint16_t outcomes[TW_FORM_COUNT];
};

// The part of a walker that a step changes. A step takes some outcomes, left over or from a short
// TNT packet, and then one packet. A lane has always read those for its next step, so that the
// entry for them is on its way from memory while the other lanes step.
struct tw_lane {
	struct tw_memo_entry *entry;
	uint64_t token;
	uint32_t start;
	// Its segment's, for the footprint.
	uint32_t mark;
	// `at` is past the outcomes, at the packet.
	const uint8_t *at, *limit;
	// The last address, as its token.
	uint64_t address;
	// The free slot above the return stack.
	uint32_t *top;
	uint64_t instructions;
	struct tw_walker *walker;
	size_t segment;
	// Where the next number of its gist goes.
	uint32_t *out;
};

// What a step does with its entry's marks.
enum tw_lane_task {
	TW_LANE_MARK,
	TW_LANE_COUNT,
	TW_LANE_LIST,
};

void tw_forms_init(struct tw_forms *forms);

// Written so that the compiler makes no branch of it, which could not be predicted.
static inline uint64_t tw_first_nonzero(uint64_t first, uint64_t second)
{
	__asm__("" : "+r"(first), "+r"(second));
	return first ? first : second;
}

// The memo's table, in registers.
struct tw_memo_table {
	struct tw_memo_entry *entries;
	size_t mask;
};

static inline void tw_lane_read(const struct tw_forms *forms, struct tw_memo_table table,
				struct tw_lane *lane, const uint8_t *at, uint32_t block,
				unsigned rest)
{
	uint64_t outcomes = tw_first_nonzero(rest, forms->outcomes[*at]);
	at += outcomes / TW_ONE_BYTE;
	size_t form = *at;
	uint32_t start = block << TW_OUTCOME_BITS | (uint8_t)outcomes;
	uint64_t address =
		lane->address ^ ((lane->address ^ tw_load(at + 1, 8)) & forms->address_mask[form]);
	uint64_t token = (address & forms->token_mask[form]) | forms->token_bits[form];
	struct tw_memo_entry *entry = tw_memo_place(table.entries, table.mask, token, start);
	__builtin_prefetch(entry);
	lane->entry = entry;
	lane->token = token;
	lane->start = start;
	lane->at = at;
	lane->address = address;
}

// No store has an address that depends on what the entry holds. A processor that is told not to
// guess such addresses, as in many virtual machines, would hold up the next lane's loads for it.
static inline uint32_t tw_lane_apply(struct tw_lane *lane, struct tw_memo_entry *entry,
				     enum tw_lane_task task)
{
	uint32_t *top = lane->top, block = (uint32_t)tw_first_nonzero(entry->next, top[-1]);
	lane->instructions += entry->instructions;
	lane->top = top + entry->move;
	if (task == TW_LANE_LIST)
		*lane->out++ = entry->marks;
	else
		entry->marks = task == TW_LANE_COUNT ? entry->marks + 1 : entry->marks | lane->mark;
	memcpy(top, entry->pushes, sizeof entry->pushes);
	return block;
}

static inline void tw_lane_step(const struct tw_forms *forms, struct tw_memo_table table,
				struct tw_lane *lane, struct tw_memo_entry *entry,
				enum tw_lane_task task)
{
	const uint8_t *at = lane->at + entry->advance;
	unsigned rest = entry->rest;
	tw_lane_read(forms, table, lane, at, tw_lane_apply(lane, entry, task), rest);
}

#endif
