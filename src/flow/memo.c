#include "flow/memo.h"

#include "flow/packet.h"

#define FIRST_CAPACITY 4096
#define GROWTH 4
// As far as the bits of tw_memo_place() reach.
#define MAX_BYTES (32 * TW_MIB)

static bool resize(struct tw_memo *memo, size_t capacity)
{
	struct tw_memo_entry *entries = tw_pages_alloc(capacity * sizeof *entries);
	if (!entries)
		return false;
	for (size_t i = 0; i < memo->capacity; i++)
		if (memo->entries[i].token)
			*tw_memo_place(entries, tw_memo_mask(capacity), memo->entries[i].token,
				       memo->entries[i].start) = memo->entries[i];
	tw_pages_free(memo->entries, memo->capacity * sizeof *entries);
	memo->entries = entries;
	memo->capacity = capacity;
	memo->evictions = 0;
	return true;
}

struct tw_error *tw_memo_init(struct tw_memo *memo, size_t limit_bytes)
{
	*memo = (struct tw_memo){ .limit = FIRST_CAPACITY };
	while (memo->limit * 2 * sizeof *memo->entries <= TW_MIN(limit_bytes, MAX_BYTES))
		memo->limit *= 2;
	TW_NEED(resize(memo, FIRST_CAPACITY));
	return NULL;
}

void tw_memo_deinit(struct tw_memo *memo)
{
	tw_pages_free(memo->entries, memo->capacity * sizeof *memo->entries);
	tw_map_deinit(&memo->scopes);
}

uint64_t tw_memo_scope_bits(struct tw_memo *memo, uint32_t scope)
{
	uint32_t number = tw_map_get(&memo->scopes, scope, 0);
	if (!number) {
		number = (uint32_t)memo->scopes.count + 1;
		if (number == TW_TOKEN_SCOPES ||
		    !tw_succeeded(tw_map_set(&memo->scopes, scope, 0, number)))
			return 0;
	}
	return (uint64_t)number << TW_TOKEN_SCOPE_SHIFT;
}

void tw_memo_refresh(struct tw_memo *memo)
{
	if (memo->scopes.count < TW_TOKEN_SCOPES / 2)
		return;
	tw_map_deinit(&memo->scopes);
	memo->used = 0;
	memset(memo->entries, 0, memo->capacity * sizeof *memo->entries);
}

bool tw_memo_adapt(struct tw_memo *memo)
{
	// Clearing new pages is not free, so a few entries that collide must first have cost as
	// much.
	bool is_cramped = memo->used > memo->capacity / 2 || memo->evictions > memo->capacity;
	if (!is_cramped || memo->capacity == memo->limit)
		return false;
	if (resize(memo, TW_MIN(memo->capacity * GROWTH, memo->limit)))
		return true;
	memo->limit = memo->capacity;
	return false;
}

// Counts the block, and remembers a call, if the entry has room. A loop that needs no packet ends
// here too.
static bool absorb(struct tw_graph *graph, struct tw_memo_entry *entry, struct tw_block *block)
{
	bool pushes = block->kind == TW_INSN_CALL || block->kind == TW_INSN_INDIRECT_CALL;
	if (entry->instructions + block->count > UINT8_MAX ||
	    (pushes && entry->move == TW_MEMO_PUSHES))
		return false;
	entry->instructions += block->count;
	if (pushes)
		entry->pushes[entry->move++] = tw_graph_follow(graph, block, TW_EDGE_NEXT);
	return true;
}

// Goes as far as no packet is needed, and gives the block there. NULL if the entry is full first.
static struct tw_block *pass_direct(struct tw_graph *graph, struct tw_memo_entry *entry)
{
	for (;;) {
		struct tw_block *block = tw_graph_block(graph, entry->next);
		if (block->kind >= TW_INSN_CONDITIONAL)
			return block;
		if (!absorb(graph, entry, block))
			return NULL;
		entry->next = tw_graph_successor(graph, block);
	}
}

// Enough to undo a walk: what it pushed lies above what was there.
struct mark {
	uint32_t next;
	uint8_t instructions;
	int8_t move;
};

static struct mark mark_of(const struct tw_memo_entry *entry)
{
	return (struct mark){ entry->next, entry->instructions, entry->move };
}

static void go_back(struct tw_memo_entry *entry, struct mark mark)
{
	entry->next = mark.next;
	entry->instructions = mark.instructions;
	entry->move = mark.move;
}

// Takes outcomes from `rest`. It stops after a return whose call it has not seen, since only the
// stack knows what follows.
static void take_outcomes(struct tw_graph *graph, struct tw_memo_entry *entry)
{
	unsigned left = tw_outcome_count(entry->rest);
	while (left && entry->next) {
		struct mark before = mark_of(entry);
		struct tw_block *block = pass_direct(graph, entry);
		bool taken = entry->rest >> (left - 1) & 1;
		bool takes_bit = block && (block->kind == TW_INSN_CONDITIONAL ||
					   (block->kind == TW_INSN_RETURN && taken));
		if (!takes_bit || !absorb(graph, entry, block)) {
			go_back(entry, before);
			break;
		}
		left--;
		if (block->kind == TW_INSN_RETURN)
			entry->next = --entry->move < 0 ? 0 : entry->pushes[entry->move];
		else
			entry->next =
				tw_graph_follow(graph, block, taken ? TW_EDGE_TAKEN : TW_EDGE_NEXT);
	}
	entry->rest = left ? (uint8_t)(1u << left | (entry->rest & tw_low_bits(left))) : 0;
}

static bool take_target(struct tw_finder *finder, uint32_t scope, struct tw_memo_entry *entry)
{
	struct tw_block *block = pass_direct(finder->graph, entry);
	if (!block || block->kind < TW_INSN_RETURN || block->kind >= TW_INSN_KIND_COUNT ||
	    !absorb(finder->graph, entry, block))
		return false;
	if (block->kind == TW_INSN_RETURN)
		entry->move--;
	entry->next = tw_finder_find(finder, scope, tw_sign_extend_48(entry->token));
	return entry->next;
}

static void take_packet(struct tw_finder *finder, uint32_t scope, struct tw_memo_entry *entry)
{
	struct mark before = mark_of(entry);
	bool is_taken;
	if (entry->token > TW_TOKEN_MTC) {
		is_taken = take_target(finder, scope, entry);
	} else {
		entry->rest = (uint8_t)entry->token;
		take_outcomes(finder->graph, entry);
		is_taken = entry->instructions > before.instructions || !entry->rest;
	}
	if (is_taken) {
		entry->advance = (uint8_t)(entry->token >> TW_TOKEN_SIZE_SHIFT);
	} else {
		go_back(entry, before);
		entry->rest = 0;
	}
}

const struct tw_memo_entry *tw_memo_find(struct tw_memo *memo, struct tw_finder *finder,
					 uint32_t scope, uint32_t start, uint64_t token)
{
	struct tw_memo_entry *place =
		tw_memo_place(memo->entries, tw_memo_mask(memo->capacity), token, start);
	if (place->token == token && place->start == start)
		return place;
	struct tw_memo_entry entry = { .token = token,
				       .start = start,
				       .rest = start & tw_low_bits(TW_OUTCOME_BITS),
				       .next = start >> TW_OUTCOME_BITS };
	take_outcomes(finder->graph, &entry);
	if (!entry.rest && entry.next)
		take_packet(finder, scope, &entry);
	if (!entry.instructions && !entry.advance)
		return NULL;
	memo->used += !place->token;
	memo->evictions += !!place->token;
	*place = entry;
	return place;
}
