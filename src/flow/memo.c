#include "flow/memo.h"

#include "flow/packet.h"

#define FIRST_CAPACITY 4096
#define GROWTH 4
#define SWEEP_BATCH 128
// As far as the bits of tw_memo_place() reach.
#define MAX_BYTES (32 * TW_MIB)

static bool resize(struct tw_memo *memo, size_t capacity)
{
	struct tw_memo_entry *entries = tw_pages_alloc(capacity * sizeof *entries);
	if (!entries)
		return false;
	// A larger table keeps the bits that placed an entry, so none lands on another.
	for (size_t i = 0; i < memo->capacity; i++)
		if (memo->entries[i].token)
			*tw_memo_place(entries, tw_memo_mask(capacity),
				       memo->entries[i].token & ~TW_TOKEN_CHECKED,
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
	free(memo->footprint.marks.items);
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

static inline void count_block(struct tw_counter *counter, const struct tw_memo_entry *entry,
			       const struct tw_block *block, uint32_t number, bool is_taken)
{
	bool has_branched = is_taken & (block->kind == TW_INSN_CONDITIONAL);
	tw_counter_add(
		counter, &counter->blocks, number,
		(struct tw_block_count){ entry->marks, (uint64_t)entry->marks * has_branched });
	// Such a block is the entry's last.
	if (tw_block_is_indirect(block))
		tw_counter_add_pair(counter, &counter->targets,
				    (struct tw_counted_pair){ number, entry->next, entry->marks });
}

// Walks the entry's blocks again. All their links were made when it was filled. With `hops`, it
// lists them and gives their count; and otherwise it spreads the entry's marks over them.
static inline __attribute__((always_inline)) size_t retrace(struct tw_memo *memo,
							    const struct tw_graph *graph,
							    const struct tw_memo_entry *entry,
							    struct tw_hop *hops)
{
	size_t count = 0;
	unsigned first = entry->start & tw_low_bits(TW_OUTCOME_BITS),
		 second = (uint8_t)entry->token;
	unsigned first_count = tw_outcome_count(first);
	// The next outcome is the top bit. Those of a token that is no TNT are never reached.
	uint64_t outcomes = (uint64_t)first << (63 - first_count) << 1 |
			    (uint64_t)second << (63 - tw_outcome_count(second)) << 1 >> first_count;
	uint32_t stack[TW_MEMO_PUSHES + 2] = { 0 }, *top = stack;
	uint32_t number = entry->start >> TW_OUTCOME_BITS;
	bool is_tnt = entry->token >> TW_TOKEN_SIZE_SHIFT == TW_TOKEN_TNT >> TW_TOKEN_SIZE_SHIFT;
	int bits_left = (int)(first_count + (is_tnt ? tw_outcome_count(second) : 0));
	for (unsigned left = entry->instructions; left;) {
		const struct tw_block *block = tw_graph_block(graph, number);
		left -= block->count;
		bool takes_bit = block->kind >= TW_INSN_CONDITIONAL;
		bool is_taken = takes_bit ? outcomes >> 63 : block->kind >= TW_INSN_JUMP;
		if (tw_graph_may_skip(graph, block) && !is_taken && bits_left > 0) {
			number = atomic_load_explicit(&block->links[TW_EDGE_TAKEN],
						      memory_order_acquire);
			block = tw_graph_block(graph, number);
		}
		outcomes <<= takes_bit;
		bits_left -= takes_bit;
		if (hops)
			hops[count++] = (struct tw_hop){ number, block->count,
							 tw_block_is_indirect(block) ? entry->next
										     : is_taken };
		else if (memo->counter)
			count_block(memo->counter, entry, block, number, is_taken);
		else
			tw_footprint_add(&memo->footprint, number, entry->marks);
		number = atomic_load_explicit(&block->links[is_taken], memory_order_relaxed);
		if (block->kind == TW_INSN_CALL)
			*++top = atomic_load_explicit(&block->links[TW_EDGE_NEXT],
						      memory_order_relaxed);
		else if (block->kind == TW_INSN_RETURN && left)
			number = *top--;
	}
	return count;
}

static void spread_marks(struct tw_memo *memo, const struct tw_graph *graph,
			 struct tw_memo_entry *entry)
{
	retrace(memo, graph, entry, NULL);
	entry->marks = 0;
}

static uint32_t digest(struct tw_memo *memo, const struct tw_graph *graph,
		       const struct tw_memo_entry *entry)
{
	struct tw_hop hops[TW_MAX_HOPS];
	return tw_digester_digest(memo->digester, hops, retrace(memo, graph, entry, hops));
}

void tw_memo_sweep(struct tw_memo *memo, const struct tw_graph *graph)
{
	for (size_t start = 0; start < memo->capacity; start += SWEEP_BATCH) {
		struct tw_memo_entry *marked[SWEEP_BATCH];
		size_t count = 0;
		for (size_t i = start; i < start + SWEEP_BATCH; i++) {
			marked[count] = &memo->entries[i];
			count += !!memo->entries[i].marks;
		}
		for (size_t i = 0; i < count; i++)
			__builtin_prefetch(
				tw_graph_block(graph, marked[i]->start >> TW_OUTCOME_BITS));
		for (size_t i = 0; i < count; i++)
			spread_marks(memo, graph, marked[i]);
	}
}

void tw_memo_forget(struct tw_memo *memo)
{
	tw_map_deinit(&memo->scopes);
	memo->used = 0;
	memset(memo->entries, 0, memo->capacity * sizeof *memo->entries);
}

void tw_memo_refresh(struct tw_memo *memo, const struct tw_graph *graph)
{
	if (memo->scopes.count < TW_TOKEN_SCOPES / 2)
		return;
	if (!memo->digester)
		tw_memo_sweep(memo, graph);
	tw_memo_forget(memo);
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

// Counts the block, and remembers a call, if the entry has room and the journal need not hear of
// it. A loop that needs no packet ends here too.
static bool absorb(struct tw_graph *graph, struct tw_memo_entry *entry, struct tw_block *block)
{
	bool pushes = tw_block_calls(block);
	if (entry->instructions + block->count > UINT8_MAX ||
	    tw_stack_is_loaded(block->stack_use) || (pushes && entry->move == TW_MEMO_PUSHES))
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
		if (block && !taken && tw_graph_may_skip(graph, block)) {
			block = tw_graph_block(graph, tw_graph_skip(graph, entry->next));
			takes_bit = block->count;
		}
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
	if (!block || block->kind < TW_INSN_RETURN || block->kind > TW_INSN_INDIRECT_CALL ||
	    !absorb(finder->graph, entry, block))
		return false;
	entry->next = tw_finder_find(finder, scope, tw_sign_extend_48(entry->token));
	if (!entry->next || block->kind != TW_INSN_RETURN)
		return entry->next;
	if (--entry->move >= 0)
		return block->stack_use == TW_STACK_REDIRECTS ||
		       entry->pushes[entry->move] == entry->next;
	entry->token |= TW_TOKEN_CHECKED;
	return true;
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

struct tw_memo_entry *tw_memo_find(struct tw_memo *memo, struct tw_finder *finder, uint32_t scope,
				   uint32_t start, uint64_t token)
{
	struct tw_memo_entry *place =
		tw_memo_place(memo->entries, tw_memo_mask(memo->capacity), token, start);
	if ((place->token & ~TW_TOKEN_CHECKED) == token && place->start == start)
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
	if (memo->digester)
		entry.marks = digest(memo, finder->graph, &entry);
	else if (place->marks)
		spread_marks(memo, finder->graph, place);
	*place = entry;
	return place;
}
