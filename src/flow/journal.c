#include "flow/journal.h"

#include "isa/isa.h"

static bool is_call_to_undo(const struct tw_transfer *entry, uint64_t address)
{
	return entry->kind == TW_TRANSFER_CALL && entry->address == address;
}

// How many of the `count` entries that end with `last` the transfer undoes.
static size_t count_undone(const struct tw_transfer *last, size_t count,
			   const struct tw_transfer *transfer)
{
	if (transfer->kind == TW_TRANSFER_ARRIVAL)
		return last->kind == TW_TRANSFER_HIDDEN_TRAP &&
		       last->address == transfer->address && last->view == transfer->view;
	if (transfer->kind == TW_TRANSFER_TRAP_RETURN)
		return last->kind == TW_TRANSFER_TRAP && last->use == TW_STACK_PUSHES &&
		       last->address == transfer->address;
	if (transfer->kind != TW_TRANSFER_RETURN || last->kind != TW_TRANSFER_CALL)
		return 0;
	if (last->address == transfer->address || transfer->use == TW_STACK_REDIRECTS)
		return 1;
	bool skips_one = transfer->use == TW_STACK_SKIPS && count > 1 &&
			 is_call_to_undo(last - 1, transfer->address);
	return skips_one ? 2 : 0;
}

// A jump is of interest only if its block may have switched stacks before it was cut.
static bool is_local_jump(const struct tw_transfer *last, const struct tw_transfer *transfer)
{
	return transfer->kind == TW_TRANSFER_JUMP && last->kind != TW_TRANSFER_SOURCE &&
	       last->kind != TW_TRANSFER_ARRIVAL;
}

bool tw_journal_add(tw_transfers *journal, size_t first, struct tw_transfer transfer)
{
	if (journal->count > TW_JOURNAL_MAX_ENTRIES)
		return false;
	if (journal->count > first) {
		const struct tw_transfer *last = &journal->items[journal->count - 1];
		size_t undone = count_undone(last, journal->count - first, &transfer);
		journal->count -= undone;
		if (undone || is_local_jump(last, &transfer))
			return true;
	}
	return tw_succeeded(TW_PUSH(journal, transfer));
}
