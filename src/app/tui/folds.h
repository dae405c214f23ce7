// Calls whose instructions are hidden, and the rows that remain.
#ifndef TW_TUI_FOLDS_H
#define TW_TUI_FOLDS_H

#include "base/vec.h"
#include <tracewalk/cursor.h>

// The call is shown, and what follows it up to `last` is not.
struct fold {
	tw_thread_id thread;
	uint64_t call, last;
};

// A zeroed one has none. Each function is about `thread`.
struct folds {
	TW_VEC(struct fold) list;
	tw_thread_id thread;
};

// May be NULL.
struct fold *folds_find(const struct folds *folds, uint64_t call);
// Unfolds those that hide `position`; and with `and_call`, one whose call it is. Says if any was.
bool folds_open(struct folds *folds, uint64_t position, bool and_call);
// The row that shows or hides `position`.
uint64_t folds_row_of(const struct folds *folds, uint64_t position);
// The row after that of `position`.
uint64_t folds_row_after(const struct folds *folds, uint64_t position);

// Folds the call at `*position`, or else the one that it is inside, and moves there. `scout` moves.
struct tw_error *folds_close(struct folds *folds, struct tw_cursor *scout, uint64_t *position);

#endif
