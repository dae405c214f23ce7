#include "flow/gist.h"

uint32_t tw_digester_digest(struct tw_digester *digester, const struct tw_hop *hops, size_t count)
{
	uint32_t number = count ? digester->digest(digester->context, hops, count) : 0;
	digester->failed |= count && !number;
	return number;
}

static struct tw_error *add_hop(struct tw_gist *gist, struct tw_digester *digester,
				struct tw_hop hop)
{
	uint64_t key = (uint64_t)hop.outcome << 8 | hop.count;
	uint32_t number = tw_map_get(&digester->numbers, key, hop.block);
	if (!number) {
		TW_NEED(number = tw_digester_digest(digester, &hop, 1));
		TW_TRY(tw_map_set(&digester->numbers, key, hop.block, number));
	}
	return TW_PUSH(&gist->numbers, number);
}

// Estimates of time can overshoot the next exact one, so it is kept from going back.
static struct tw_error *add_landmark(struct tw_gist *gist, uint64_t offset, uint64_t tsc,
				     uint32_t gaps)
{
	struct tw_landmark now = { (uint32_t)gist->numbers.count, (uint32_t)offset, tsc, tsc,
				   gaps };
	if (!gist->landmarks.count)
		return TW_PUSH(&gist->landmarks, now);
	struct tw_landmark *last = &gist->landmarks.items[gist->landmarks.count - 1];
	if (last->tsc != TW_UNKNOWN && (tsc == TW_UNKNOWN || tsc < last->tsc))
		now.tsc = now.earliest_tsc = last->tsc;
	if (now.tsc == last->tsc && gaps == last->gaps)
		return NULL;
	if (now.offset != last->offset)
		return TW_PUSH(&gist->landmarks, now);
	if (last->earliest_tsc != TW_UNKNOWN)
		now.earliest_tsc = last->earliest_tsc;
	*last = now;
	return NULL;
}

struct tw_error *tw_gist_take(struct tw_gist *gist, struct tw_digester *digester,
			      const struct tw_walker *walker)
{
	const struct tw_turn *turn = &walker->turns.items[gist->turn];
	gist->instructions = tw_walker_is_past_turn(walker, gist->turn) ? turn->instructions
									: walker->instructions;
	const struct tw_pass *passes = gist->passes.items;
	for (size_t i = 0, count = gist->passes.count; i < count; i++) {
		uint32_t end = i + 1 < count ? passes[i + 1].offset : (uint32_t)gist->instructions;
		TW_TRY(add_hop(gist, digester,
			       (struct tw_hop){ passes[i].block, end - passes[i].offset,
						passes[i].stack }));
	}
	gist->passes.count = 0;
	return add_landmark(gist, gist->instructions, walker->clock.tsc, turn->gaps);
}

void tw_gist_deinit(struct tw_gist *gist)
{
	free(gist->numbers.items);
	free(gist->landmarks.items);
	free(gist->passes.items);
}
