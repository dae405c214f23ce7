#include "analysis/diff/tokens.h"

#include "analysis/legs.h"

#define GROUP 8
// Nearly every digest has no more tokens, so that many are always copied.
#define USUAL_TOKENS 12
#define HASH_BITS 29

// Its tokens follow, and then as many offsets.
struct digest {
	uint32_t count, instructions;
	int32_t depth;
	uint32_t tokens[];
};

#define HEAD_WORDS (sizeof(struct digest) / sizeof(uint32_t))

_Static_assert(HEAD_WORDS + USUAL_TOKENS <= TW_EMPTY_DIGEST_WORDS,
	       "digest 0 is read like any other");

// The token of a block's branch, without what it did.
static struct tw_error *find_mould(struct tw_lens *lens, tw_words *cache, uint32_t number,
				   uint32_t *out)
{
	TW_NEED(TW_EXTEND(cache, number + 1));
	if (TW_LIKELY(*out = cache->items[number]))
		return NULL;
	const struct tw_graph *graph = lens->job.trace->graph;
	const struct tw_block *block = tw_graph_block(graph, number);
	const struct tw_mapping *mapping = tw_graph_mapping(graph, block);
	uint64_t key = tw_lens_key(lens, mapping, tw_block_end(block));
	tw_veil veil;
	TW_TRY(tw_lens_veil(lens, mapping, block->address, &veil));
	*out = veil ? tw_token_special(veil) | (uint32_t)(key >> (64 - TW_TOKEN_VEIL_SHIFT))
	       : tw_lens_is_by_line(lens, mapping) ? tw_token_special(0)
						   : (uint32_t)(key >> (64 - HASH_BITS));
	cache->items[number] = *out;
	return NULL;
}

struct tw_error *tw_block_veil(struct tw_lens *lens, tw_words *cache, uint32_t block, tw_veil *out)
{
	uint32_t mould;
	TW_TRY(find_mould(lens, cache, block, &mould));
	*out = mould & TW_TOKEN_SPECIAL ? (tw_veil)tw_token_veil(mould) : 0;
	return NULL;
}

struct digesting {
	struct tw_kettle *kettle;
	// It has room for all that the hops can make.
	struct digest *digest;
	uint32_t *offsets;
};

static inline void add_token(struct digesting *making, uint32_t token, uint32_t offset)
{
	making->offsets[making->digest->count] = making->digest->instructions + offset;
	making->digest->tokens[making->digest->count++] = token;
	making->digest->depth += tw_token_depth(token);
}

static struct tw_error *add_lines(struct digesting *making, const struct tw_block *block,
				  uint32_t count)
{
	struct tw_lens *lens = making->kettle->context;
	const struct tw_graph *graph = lens->job.trace->graph;
	uint64_t address = block->address;
	for (uint32_t i = 0, last = 0; i < count; i++) {
		struct tw_line_sight sight;
		address = i ? tw_graph_step_over(graph, block, address) : address;
		TW_TRY(tw_lens_line(lens, tw_graph_mapping(graph, block), address, &sight));
		if (sight.key && sight.key != last)
			add_token(making,
				  tw_token_special(TW_TOKEN_LINE) |
					  sight.key >> (32 - TW_TOKEN_VEIL_SHIFT),
				  i + 1);
		last = sight.key ? sight.key : last;
	}
	return NULL;
}

// All code that is not compared by its branches counts as one place.
static struct tw_error *hash_target(struct tw_kettle *kettle, uint32_t number, uint32_t *out)
{
	struct tw_lens *lens = kettle->context;
	const struct tw_block *block = tw_graph_block(lens->job.trace->graph, number);
	*out = TW_TOKEN_SPECIAL;
	if (block->count)
		TW_TRY(find_mould(lens, &kettle->by_block, number, out));
	*out = *out & TW_TOKEN_SPECIAL
		       ? 0
		       : (uint32_t)(tw_lens_key(lens,
						tw_graph_mapping(lens->job.trace->graph, block),
						block->address) >>
				    (64 - TW_TOKEN_VEIL_SHIFT));
	return NULL;
}

static struct tw_error *add_hop(struct digesting *making, struct tw_hop hop)
{
	struct tw_lens *lens = making->kettle->context;
	const struct tw_graph *graph = lens->job.trace->graph;
	const struct tw_block *block = tw_graph_block(graph, hop.block);
	enum tw_stack_move move = tw_hop_move(graph, hop);
	uint32_t token, outcome = block->kind == TW_INSN_CONDITIONAL && hop.outcome;
	TW_TRY(find_mould(lens, &making->kettle->by_block, hop.block, &token));
	bool is_by_line = tw_token_is(token, 0),
	     hides_callees = (token & TW_TOKEN_SPECIAL) && (tw_token_veil(token) & TW_VEIL_CALLEES);
	if (is_by_line)
		TW_TRY(add_lines(making, block, hop.count));
	if (hop.count < block->count ||
	    block->kind < (hides_callees ? TW_INSN_JUMP : TW_INSN_CALL) || (is_by_line && !move))
		return NULL;
	if (tw_block_is_indirect(block) && !is_by_line)
		TW_TRY(hash_target(making->kettle, hop.outcome, &outcome));
	uint32_t moves = move == TW_STACK_GROWS ? TW_TOKEN_CALLS : move ? TW_TOKEN_RETURNS : 0;
	// Whether a system call's handler is seen depends on the recording.
	bool is_far = block->kind == TW_INSN_FAR && !is_by_line;
	add_token(making, (token ^ outcome) | (is_far ? 0 : moves), hop.count);
	if (moves &&
	    (is_far || (block->kind == TW_INSN_RETURN && block->stack_use == TW_STACK_SKIPS)))
		add_token(making, tw_token_special(0) | moves, hop.count);
	return NULL;
}

static struct tw_error *digest(struct tw_kettle *kettle, const struct tw_hop *hops, size_t count)
{
	size_t most = 2 * count;
	for (size_t i = 0; i < count; i++)
		most += hops[i].count;
	TW_NEED(TW_RESERVE(&kettle->digests, HEAD_WORDS + 2 * most + USUAL_TOKENS));
	struct digest *made = (struct digest *)(kettle->digests.items + kettle->digests.count);
	struct digesting making = { kettle, made, made->tokens + most };
	*made = (struct digest){ 0 };
	for (size_t i = 0; i < count; made->instructions += hops[i++].count)
		TW_TRY(add_hop(&making, hops[i]));
	memmove(made->tokens + made->count, making.offsets, made->count * sizeof *making.offsets);
	kettle->digests.count += HEAD_WORDS + 2 * (size_t)made->count;
	return NULL;
}

struct boiling {
	struct tw_parcel *parcel;
	bool locates;
	uint32_t offset;
	int64_t depth;
	const struct tw_turnabout *turnabout, *turnabouts_end;
	const struct tw_landmark *landmark;
	uint32_t gaps;
};

static struct tw_error *put(struct boiling *boiling, uint32_t token, uint32_t offset)
{
	boiling->depth += tw_token_depth(token);
	return TW_PUSH(&boiling->parcel->words, boiling->locates ? offset : token);
}

static struct tw_error *correct_depth(struct boiling *boiling, int64_t depth, uint32_t offset)
{
	while (boiling->depth != depth)
		TW_TRY(put(boiling,
			   tw_token_special(0) |
				   (boiling->depth < depth ? TW_TOKEN_CALLS : TW_TOKEN_RETURNS),
			   offset));
	return NULL;
}

// Those that follow fewer than `end` instructions. Of several at one place, only the last counts.
static struct tw_error *turn_about(struct boiling *boiling, uint64_t end)
{
	const struct tw_call *calls = boiling->parcel->history->calls.items;
	for (; boiling->turnabout < boiling->turnabouts_end && boiling->turnabout->after < end;
	     boiling->turnabout++) {
		const struct tw_turnabout *now = boiling->turnabout;
		if (now + 1 == boiling->turnabouts_end || now[1].after != now->after)
			TW_TRY(correct_depth(boiling, calls[now->stack].depth,
					     (uint32_t)now->after));
	}
	return NULL;
}

static uint32_t first_depth(const struct tw_history *history, const struct tw_stretch *stretch)
{
	uint32_t stack = stretch->stack;
	for (size_t i = stretch->first_turnabout;
	     i < stretch->first_turnabout + stretch->turnabout_count &&
	     !history->turnabouts.items[i].after;
	     i++)
		stack = history->turnabouts.items[i].stack;
	return history->calls.items[stack].depth;
}

// How many numbers precede the next gap, or SIZE_MAX.
static size_t find_gap(struct boiling *boiling)
{
	const tw_landmarks *all = &boiling->parcel->landmarks;
	for (; boiling->landmark < all->items + all->count; boiling->landmark++) {
		if (boiling->landmark->gaps != boiling->gaps) {
			boiling->gaps = boiling->landmark->gaps;
			return boiling->landmark->index;
		}
	}
	return SIZE_MAX;
}

// Takes whole groups of numbers up to `end`, or up to one that has a turnabout. As in the tally, a
// store whose address is not yet known holds up later loads, so a group's counts are read first.
static struct tw_error *boil_quickly(struct boiling *boiling, const uint32_t *digests,
				     const uint32_t *numbers, size_t *index, size_t end)
{
	tw_words *words = &boiling->parcel->words;
	uint64_t limit = boiling->turnabout < boiling->turnabouts_end ? boiling->turnabout->after
								      : UINT64_MAX;
	size_t i = *index;
	for (; i + GROUP <= end; i += GROUP) {
		const struct digest *group[GROUP];
		uint32_t starts[GROUP], count = 0, instructions = 0;
		int32_t depth = 0;
		const uint32_t *ahead = numbers + TW_MIN(i + (size_t)2 * GROUP, end - GROUP);
#pragma GCC unroll 8
		for (size_t j = 0; j < GROUP; j++) {
			__builtin_prefetch(digests + ahead[j]);
			group[j] = (const struct digest *)(digests + numbers[i + j]);
			starts[j] = count;
			count += group[j]->count;
			instructions += group[j]->instructions;
			depth += group[j]->depth;
		}
		if (TW_UNLIKELY(boiling->offset + instructions > limit))
			break;
		TW_NEED(TW_RESERVE(words, count + USUAL_TOKENS));
		uint32_t *out = words->items + words->count;
#pragma GCC unroll 8
		for (size_t j = 0; j < GROUP; j++) {
			memcpy(out + starts[j], group[j]->tokens, USUAL_TOKENS * sizeof *out);
			if (TW_UNLIKELY(group[j]->count > USUAL_TOKENS))
				memcpy(out + starts[j], group[j]->tokens,
				       group[j]->count * sizeof *out);
		}
		words->count += count;
		boiling->offset += instructions;
		boiling->depth += depth;
	}
	*index = i;
	return NULL;
}

static struct tw_error *boil_slowly(struct boiling *boiling, const struct digest *each)
{
	for (uint32_t i = 0; i < each->count; i++) {
		uint32_t offset = boiling->offset + each->tokens[each->count + i];
		TW_TRY(turn_about(boiling, offset));
		TW_TRY(put(boiling, each->tokens[i], offset));
	}
	return turn_about(boiling, boiling->offset += each->instructions);
}

static struct tw_error *finish(struct boiling *boiling)
{
	const struct tw_history *history = boiling->parcel->history;
	const struct tw_stretch *stretch = boiling->parcel->stretch;
	if (stretch + 1 < history->stretches.items + history->stretches.count)
		return correct_depth(boiling, first_depth(history, stretch + 1), boiling->offset);
	return history->thread->gaps > stretch->gaps + stretch->slice->gaps
		       ? put(boiling, tw_token_special(TW_TOKEN_GAP), boiling->offset)
		       : NULL;
}

static struct tw_error *boil_as(const struct tw_kettle *kettle, const tw_words *numbers,
				struct tw_parcel *parcel, bool locates)
{
	const struct tw_stretch *stretch = parcel->stretch;
	const uint32_t *digests = kettle->digests.items;
	struct boiling boiling = { parcel, locates, .depth = first_depth(parcel->history, stretch),
				   .landmark = parcel->landmarks.items };
	if (stretch->turnabout_count) {
		boiling.turnabout = parcel->history->turnabouts.items + stretch->first_turnabout;
		boiling.turnabouts_end = boiling.turnabout + stretch->turnabout_count;
	}
	if (stretch->open_gap)
		TW_TRY(put(&boiling, tw_token_special(TW_TOKEN_GAP), 0));
	for (size_t i = 0, gap = find_gap(&boiling); i < numbers->count || gap != SIZE_MAX;) {
		size_t end = TW_MIN(gap, numbers->count);
		if (!locates)
			TW_TRY(boil_quickly(&boiling, digests, numbers->items, &i, end));
		if (i < end) {
			TW_TRY(boil_slowly(&boiling,
					   (const struct digest *)(digests + numbers->items[i++])));
		} else if (gap != SIZE_MAX) {
			TW_TRY(put(&boiling, tw_token_special(TW_TOKEN_GAP), boiling.offset));
			gap = find_gap(&boiling);
		}
	}
	return finish(&boiling);
}

static struct tw_error *boil(const struct tw_kettle *kettle, const tw_words *numbers,
			     struct tw_parcel *parcel)
{
	return boil_as(kettle, numbers, parcel, false);
}

static struct tw_error *locate(const struct tw_kettle *kettle, const tw_words *numbers,
			       struct tw_parcel *parcel)
{
	return boil_as(kettle, numbers, parcel, true);
}

struct tw_conveyor_rules tw_token_rules(struct tw_lens *lens, bool locates)
{
	return (struct tw_conveyor_rules){ digest, locates ? locate : boil, lens,
					   .jobs = locates ? 1 : lens->job.options.jobs };
}
