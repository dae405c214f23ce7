// The walker's moves through code, and its record of them. Addresses that are given may have the
// bit for Thumb.
#ifndef TW_FLOW_FOLLOW_H
#define TW_FLOW_FOLLOW_H

#include "flow/walker.h"

// The address of the next instruction, or TW_UNKNOWN.
uint64_t tw_follow_address(const struct tw_walker *walker);
void tw_follow_event(struct tw_walker *walker, enum tw_event_kind kind, uint64_t address,
		     uint64_t value);
// Records a gap at the current packet, and forgets the position and the return stack.
void tw_follow_gap(struct tw_walker *walker, enum tw_gap_reason reason, uint64_t address);
// The same, and passes over all packets up to the next PSB.
void tw_follow_damage(struct tw_walker *walker, enum tw_gap_reason reason);
// A gap where packets and code disagree. Treated as damage if the packets that follow show any.
void tw_follow_stray(struct tw_walker *walker, enum tw_gap_reason reason, uint64_t address);

// Tells the journal of a loss or a hidden trap, which the next address will end.
void tw_follow_drift(struct tw_walker *walker, enum tw_transfer_kind kind, uint64_t address);
// Tells it that address, if it waits for one.
void tw_follow_arrive(struct tw_walker *walker, uint64_t address);
// Records an asynchronous branch to `target` as that kind of trap.
void tw_follow_interrupt(struct tw_walker *walker, enum tw_transfer_kind kind, uint64_t target);

// Takes up a change of view, mode or guest.
void tw_follow_rescope(struct tw_walker *walker, enum tw_mode mode);

// Goes on at `address`. In a gap, does so only if the code there is known.
void tw_follow_jump(struct tw_walker *walker, uint64_t address);
// The same for an address that is no branch's target.
void tw_follow_resume(struct tw_walker *walker, uint64_t address);

// The rest need TW_FLOW_RUNNING, and may leave a gap.

// Finishes a compressed return whose call is not young.
void tw_follow_old_return(struct tw_walker *walker, const struct tw_block *block);
// Runs through the next branch that needs a TIP, which goes to `target`.
void tw_follow_indirect(struct tw_walker *walker, uint64_t target);
// Runs up to the instruction at `address`.
void tw_follow_to(struct tw_walker *walker, uint64_t address);
// Runs through the instruction that turned tracing off. `target` may be TW_UNKNOWN.
void tw_follow_to_disable(struct tw_walker *walker, uint64_t target);
// Runs through the next instruction of that kind, if no packet is needed to get there.
void tw_follow_through(struct tw_walker *walker, enum tw_insn_kind kind);
// Runs up to the block with the instruction at `address`, and does what a STEP packet says.
void tw_follow_step(struct tw_walker *walker, enum tw_step step, uint64_t address);
// Whether `address` can be reached without a packet.
bool tw_follow_reaches(struct tw_walker *walker, uint64_t address);
// Whether the next instruction is of that kind.
bool tw_follow_is_at(struct tw_walker *walker, enum tw_insn_kind kind);

#endif
