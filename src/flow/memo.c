#include "flow/memo.h"

#include "flow/packet.h"

#define FIRST_CAPACITY 4096
#define GROWTH 4

static bool resize(struct tw_memo *memo, size_t capacity)
{
	struct tw_memo_entry *entries = tw_pages_alloc(capacity * sizeof *entries);
	if (!entries)
		return false;
	memo->shift = (unsigned)__builtin_clzll(capacity) + 1;
	for (size_t i = 0; i < memo->capacity; i++)
		if (memo->entries[i].token)
			entries[tw_memo_place(memo->entries[i].token, memo->entries[i].block, memo->shift)] = memo->entries[i];
	tw_pages_free(memo->entries, memo->capacity * sizeof *entries);
	memo->entries = entries;
	memo->capacity = capacity;
	memo->fills = 0;
	return true;
}

struct tw_error *tw_memo_init(struct tw_memo *memo, size_t limit_bytes)
{
	*memo = (struct tw_memo){ .limit = FIRST_CAPACITY };
	while (memo->limit * 2 * sizeof *memo->entries <= limit_bytes)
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
		if (number == TW_TOKEN_SCOPES || !tw_succeeded(tw_map_set(&memo->scopes, scope, 0, number)))
			return 0;
	}
	return (uint64_t)number << TW_TOKEN_SCOPE_SHIFT;
}

void tw_memo_refresh(struct tw_memo *memo)
{
	if (memo->scopes.count < TW_TOKEN_SCOPES / 2)
		return;
	tw_map_deinit(&memo->scopes);
	memset(memo->entries, 0, memo->capacity * sizeof *memo->entries);
}

static struct tw_block *current(const struct tw_graph *graph, const struct tw_memo_entry *entry)
{
	return tw_graph_block(graph, entry->slots[entry->move]);
}

// Counts the block if the entry has room for it. A loop that needs no packet ends here too.
static bool absorb(struct tw_memo_entry *entry, const struct tw_block *block)
{
	bool pushes = block->kind == TW_INSN_CALL || block->kind == TW_INSN_INDIRECT_CALL;
	if (entry->instructions + block->count > UINT8_MAX || (pushes && entry->move == TW_MEMO_PUSHES))
		return false;
	entry->instructions += block->count;
	return true;
}

// Goes as far as no packet is needed, and gives the block there. NULL if the entry is full first.
static struct tw_block *pass_direct(struct tw_graph *graph, struct tw_memo_entry *entry)
{
	for (;;) {
		struct tw_block *block = current(graph, entry);
		if (block->kind >= TW_INSN_CONDITIONAL)
			return block;
		if (!absorb(entry, block))
			return NULL;
		if (block->kind == TW_INSN_CALL)
			entry->slots[entry->move++] = tw_graph_follow(graph, block, TW_EDGE_NEXT);
		entry->slots[entry->move] = tw_graph_follow(graph, block, block->kind >= TW_INSN_JUMP ? TW_EDGE_TAKEN : TW_EDGE_NEXT);
	}
}

// The entry stops after a return whose call it has not seen, since only the stack knows what follows.
static bool compute_bits(struct tw_graph *graph, struct tw_memo_entry *entry)
{
	unsigned bits = (uint8_t)entry->token >> 1, all = 31 - (unsigned)__builtin_clz(bits), left = all;
	while (left && entry->move >= 0) {
		struct tw_memo_entry before = *entry;
		struct tw_block *block = pass_direct(graph, entry);
		bool taken = bits >> (left - 1) & 1;
		bool takes_bit = block && (block->kind == TW_INSN_CONDITIONAL || (block->kind == TW_INSN_RETURN && taken));
		if (!takes_bit || !absorb(entry, block)) {
			*entry = before;
			break;
		}
		left--;
		if (block->kind == TW_INSN_RETURN)
			entry->move--;
		else
			entry->slots[entry->move] = tw_graph_follow(graph, block, taken ? TW_EDGE_TAKEN : TW_EDGE_NEXT);
	}
	entry->rest = left ? (uint8_t)((1u << left | (bits & tw_low_bits(left))) << 1) : 0;
	return left < all;
}

static bool compute_target(struct tw_finder *finder, uint32_t scope, struct tw_memo_entry *entry)
{
	struct tw_block *block = pass_direct(finder->graph, entry);
	if (!block || block->kind < TW_INSN_RETURN || block->kind >= TW_INSN_KIND_COUNT || !absorb(entry, block))
		return false;
	uint32_t target = tw_finder_find(finder, scope, tw_sign_extend_48(entry->token));
	if (block->kind == TW_INSN_INDIRECT_CALL)
		entry->slots[entry->move++] = tw_graph_follow(finder->graph, block, TW_EDGE_NEXT);
	else if (block->kind == TW_INSN_RETURN)
		entry->move--;
	entry->store_at = (int8_t)TW_MIN(entry->move, 0);
	entry->slots[entry->move - entry->store_at] = target;
	return target;
}

bool tw_memo_fill(struct tw_memo *memo, struct tw_finder *finder, uint32_t scope, uint32_t block, uint64_t token)
{
	struct tw_memo_entry entry = { .token = token, .block = block, .slots = { block } };
	if (!(token & TW_TOKEN_TNT ? compute_bits(finder->graph, &entry) : compute_target(finder, scope, &entry)))
		return false;
	if (++memo->fills > memo->capacity / 4 && memo->capacity < memo->limit && !resize(memo, TW_MIN(memo->capacity * GROWTH, memo->limit)))
		memo->limit = memo->capacity;
	memo->entries[tw_memo_place(token, block, memo->shift)] = entry;
	return true;
}
