// What a thread's turn did to its call stack that cannot be settled within the turn.
//
// A call and the return that matches it leave no entry. So a journal is short, and one pass over
// all of them gives the stack at the start of every turn.
#ifndef TW_FLOW_JOURNAL_H
#define TW_FLOW_JOURNAL_H

#include "base/vec.h"

// Each says what its address is.
enum tw_transfer_kind {
	// Where the call will return to. It was made at some time since the entry before.
	TW_TRANSFER_CALL,
	// These give their target, and take their meaning from the enum tw_stack_use in `use`.
	TW_TRANSFER_RETURN,
	TW_TRANSFER_JUMP,
	// The block that the next entry leaves. If that block was cut short, by a sync point or an
	// interrupt, only this entry has its `use`.
	TW_TRANSFER_SOURCE,
	// An interrupt or system call, and where the code will go on after it. Its handler is
	// traced. If the blocks alone show that it was taken, its `use` is TW_STACK_PUSHES.
	TW_TRANSFER_TRAP,
	// The same, but tracing is off until the next arrival.
	TW_TRANSFER_HIDDEN_TRAP,
	// The target of a return from a trap.
	TW_TRANSFER_TRAP_RETURN,
	// Any number of calls and returns may follow unseen. The last address known, or TW_UNKNOWN.
	TW_TRANSFER_LOSS,
	// The first address of a turn, or after a hidden trap or a loss.
	TW_TRANSFER_ARRIVAL,
};

// The cache stores these as they are.
struct tw_transfer {
	// The instructions of its turn that precede it.
	uint64_t after;
	uint64_t address;
	uint32_t view;
	uint8_t kind, use, unused[2];
};

typedef TW_VEC(struct tw_transfer) tw_transfers;

// Of one segment. A usual one has some dozens.
#define TW_JOURNAL_MAX_ENTRIES ((size_t)1 << 23)

// Appends `transfer`, unless it just undoes the last entries. Those before number `first` belong to
// other turns. False if memory ran out, or the journal is full.
bool tw_journal_add(tw_transfers *journal, size_t first, struct tw_transfer transfer);

#endif
