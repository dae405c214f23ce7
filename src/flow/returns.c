#include "flow/returns.h"

// Slot 0 stays zero, so that a step which pops it can tell.
#define BOTTOM 1

static uint64_t address_of(const struct tw_walker *walker, uint32_t block)
{
	return tw_block_entry(tw_graph_block(walker->finder->graph, block));
}

static void add(struct tw_walker *walker, enum tw_transfer_kind kind, uint64_t address,
		enum tw_stack_use use)
{
	if (walker->keeps_journal &&
	    !tw_journal_add(&walker->journal,
			    walker->turns.items[walker->turns.count - 1].first_transfer,
			    (struct tw_transfer){
				    .after = walker->instructions,
				    .address = tw_graph_address(walker->finder->graph, address),
				    .view = tw_scope_view(walker->scope),
				    .kind = kind,
				    .use = use }))
		walker->failed = true;
}

void tw_returns_reset(struct tw_walker *walker)
{
	walker->top = walker->stack + BOTTOM;
	*walker->top = 0;
	walker->old_count = 0;
}

void tw_returns_age(struct tw_walker *walker)
{
	for (const uint32_t *slot = walker->stack + BOTTOM; slot < walker->top; slot++) {
		uint64_t address = address_of(walker, *slot);
		add(walker, TW_TRANSFER_CALL, address, TW_STACK_USUAL);
		walker->old_calls[++walker->newest_old % TW_OLD_CALLS] = address;
		walker->old_count += walker->old_count < TW_OLD_CALLS;
	}
	walker->stack[BOTTOM] = *walker->top;
	walker->top = walker->stack + BOTTOM;
}

void tw_returns_forget(struct tw_walker *walker)
{
	tw_returns_age(walker);
	tw_returns_reset(walker);
}

void tw_returns_note(struct tw_walker *walker, enum tw_transfer_kind kind, uint64_t address,
		     enum tw_stack_use use)
{
	tw_returns_age(walker);
	add(walker, kind, address, use);
}

uint64_t tw_returns_expected(const struct tw_walker *walker)
{
	if (walker->top[-1])
		return address_of(walker, walker->top[-1]);
	return walker->old_count ? walker->old_calls[walker->newest_old % TW_OLD_CALLS]
				 : TW_UNKNOWN;
}

void tw_returns_leave(struct tw_walker *walker, const struct tw_block *block, uint64_t target)
{
	bool returns = block->kind == TW_INSN_RETURN, leaps = tw_stack_is_loaded(block->stack_use);
	if (returns && !leaps && walker->top[-1] &&
	    (block->stack_use == TW_STACK_REDIRECTS ||
	     address_of(walker, walker->top[-1]) == target)) {
		walker->top--;
		return;
	}
	if (leaps)
		tw_returns_note(walker, TW_TRANSFER_SOURCE, block->address, block->stack_use);
	if (returns || leaps || walker->resumes_before_jump)
		tw_returns_note(walker, returns ? TW_TRANSFER_RETURN : TW_TRANSFER_JUMP, target,
				block->stack_use);
	if (returns && walker->old_count) {
		walker->old_count--;
		walker->newest_old--;
	}
}
