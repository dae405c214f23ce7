#include "app/tui/folds.h"

static bool hides(const struct folds *folds, const struct fold *fold, uint64_t position)
{
	return fold->thread == folds->thread && position > fold->call && position <= fold->last;
}

struct fold *folds_find(const struct folds *folds, uint64_t call)
{
	TW_EACH (fold, &folds->list)
		if (fold->thread == folds->thread && fold->call == call)
			return fold;
	return NULL;
}

bool folds_open(struct folds *folds, uint64_t position, bool and_call)
{
	size_t kept = 0, count = folds->list.count;
	TW_EACH (fold, &folds->list)
		if (!hides(folds, fold, position) &&
		    !(and_call && hides(folds, fold, position + 1)))
			folds->list.items[kept++] = *fold;
	folds->list.count = kept;
	return kept < count;
}

uint64_t folds_row_of(const struct folds *folds, uint64_t position)
{
	uint64_t row = position;
	TW_EACH (fold, &folds->list)
		if (hides(folds, fold, position))
			row = TW_MIN(row, fold->call);
	return row;
}

uint64_t folds_row_after(const struct folds *folds, uint64_t position)
{
	const struct fold *fold = folds_find(folds, position);
	return (fold ? fold->last : position) + 1;
}

// `last` becomes the last instruction of the call at the scout, or its own position if it is none.
static struct tw_error *measure(struct tw_cursor *scout, uint64_t *last)
{
	struct tw_stop stop;
	TW_TRY(tw_cursor_move(
		scout,
		&(struct tw_move){ .size = sizeof(struct tw_move), .motion = TW_MOTION_OVER },
		&stop));
	*last = tw_cursor_point(scout)->position - !stop.reason;
	return NULL;
}

struct tw_error *folds_close(struct folds *folds, struct tw_cursor *scout, uint64_t *position)
{
	struct fold fold = { folds->thread, *position, *position };
	TW_TRY(tw_cursor_seek(scout, folds->thread, fold.call));
	if (!folds_find(folds, fold.call))
		TW_TRY(measure(scout, &fold.last));
	if (fold.last == fold.call) {
		struct tw_move out = { .size = sizeof out,
				       .motion = TW_MOTION_OUT,
				       .direction = TW_BACKWARD };
		struct tw_stop stop;
		TW_TRY(tw_cursor_seek(scout, folds->thread, fold.call));
		TW_TRY(tw_cursor_move(scout, &out, &stop));
		if (stop.reason)
			return tw_error_new(TW_ERR_NOT_FOUND,
					    "this row is inside no call that the trace holds");
		fold.call = tw_cursor_point(scout)->position;
		TW_TRY(measure(scout, &fold.last));
	}
	*position = fold.call;
	return TW_PUSH(&folds->list, fold);
}
