// The walker's record of open calls, which serves both compressed returns and the journal.
//
// Calls made since the journal's last entry are *young*. They lie on the walker's stack, where the
// tally pushes and pops them without a word. Any other change first makes them *old*: they go into
// the journal, and to a ring from which only the walker takes them.
#ifndef TW_FLOW_RETURNS_H
#define TW_FLOW_RETURNS_H

#include "flow/walker.h"

// Forgets all calls, without a word to the journal.
void tw_returns_reset(struct tw_walker *walker);
// Makes the young calls old.
void tw_returns_age(struct tw_walker *walker);
// The same, and then no return may be compressed to any of them.
void tw_returns_forget(struct tw_walker *walker);
// Ages the calls, and adds an entry to the journal.
void tw_returns_note(struct tw_walker *walker, enum tw_transfer_kind kind, uint64_t address,
		     enum tw_stack_use use);

// Keeps TW_STACK_MARGIN slots free.
static inline void tw_returns_make_room(struct tw_walker *walker)
{
	if (TW_UNLIKELY(walker->top > walker->stack + TW_STACK_SLOTS - TW_STACK_MARGIN))
		tw_returns_age(walker);
}

// Where a compressed return goes, or TW_UNKNOWN.
uint64_t tw_returns_expected(const struct tw_walker *walker);

// The return or indirect jump that ends `block` has run, and went to `target`. The caller sets the
// new position.
void tw_returns_leave(struct tw_walker *walker, const struct tw_block *block, uint64_t target);

#endif
