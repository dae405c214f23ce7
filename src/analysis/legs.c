// A digest is a count of legs, and those legs.
#include "analysis/legs.h"

#define PREFETCH_DISTANCE 12

static inline bool continues(const struct tw_leg *leg, const struct tw_leg *next)
{
	return !(leg->last_block >> TW_LEG_MOVE_SHIFT) &
	       !((leg->function ^ next->function) & ~TW_FUNCTION_ENTRY);
}

static struct tw_error *digest(struct tw_kettle *kettle, const struct tw_hop *hops, size_t count)
{
	struct tw_functions *functions = kettle->context;
	TW_NEED(TW_RESERVE(&kettle->digests, 1 + count * TW_LEG_WORDS));
	uint32_t *head = kettle->digests.items + kettle->digests.count, made = 0;
	struct tw_leg *legs = (struct tw_leg *)(head + 1);
	for (const struct tw_hop *hop = hops; hop < hops + count; hop++) {
		uint32_t move = tw_hop_move(functions->trace->graph, *hop);
		struct tw_leg leg = { hop->count, 0, hop->block,
				      hop->block | move << TW_LEG_MOVE_SHIFT };
		TW_TRY(tw_functions_of_block(functions, &kettle->by_block, hop->block,
					     &leg.function));
		if (tw_function(functions, leg.function & ~TW_FUNCTION_ENTRY)->kind ==
		    TW_FUNCTION_STUB)
			leg.function = 0;
		if (made && continues(&legs[made - 1], &leg)) {
			legs[made - 1].instructions += leg.instructions;
			legs[made - 1].last_block = leg.last_block;
		} else {
			legs[made++] = leg;
		}
	}
	*head = made;
	kettle->digests.count += 1 + made * TW_LEG_WORDS;
	return NULL;
}

static struct tw_error *boil(const struct tw_kettle *kettle, const tw_words *numbers,
			     struct tw_parcel *parcel)
{
	const uint32_t *digests = kettle->digests.items;
	tw_words *words = &parcel->words;
	// It is never written out, since it has no instructions.
	struct tw_leg open = { .last_block = TW_STACK_GROWS << TW_LEG_MOVE_SHIFT };
	for (size_t i = 0; i < numbers->count; i++) {
		const uint32_t *head = digests + numbers->items[i];
		const struct tw_leg *leg = (const struct tw_leg *)(head + 1), *end = leg + *head;
		__builtin_prefetch(
			digests +
			numbers->items[TW_MIN(i + PREFETCH_DISTANCE, numbers->count - 1)]);
		if (leg < end && continues(&open, leg)) {
			open.instructions += leg->instructions;
			open.last_block = leg++->last_block;
		}
		if (leg == end)
			continue;
		TW_NEED(TW_RESERVE(words, (*head + 1) * TW_LEG_WORDS));
		struct tw_leg *out = (struct tw_leg *)(words->items + words->count);
		for (; leg < end; open = *leg++) {
			*out = open;
			out += !!open.instructions;
		}
		words->count = (size_t)((uint32_t *)out - words->items);
	}
	TW_NEED(TW_RESERVE(words, TW_LEG_WORDS));
	memcpy(words->items + words->count, &open, sizeof open);
	words->count += TW_LEG_WORDS;
	return NULL;
}

struct tw_conveyor_rules tw_leg_rules(struct tw_functions *functions)
{
	return (struct tw_conveyor_rules){ .digest = digest, .boil = boil, .context = functions };
}
