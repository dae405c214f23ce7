// Two traces side by side, each with a view of its own.
#ifndef TW_TUI_PAIR_H
#define TW_TUI_PAIR_H

#include "app/tui/view.h"

// A zeroed one is closed.
struct pair {
	struct view *views[2];
	// The one that keys work on.
	int side;
	struct tw_choice choice;
	struct tw_diff *diff;
	// Those found so far, and the number of the one that is shown, from 1.
	TW_VEC(struct tw_difference) found;
	size_t shown;
	// Is given the first trace's position while a search goes on, and may stop it.
	tw_progress_fn *watch;
};

// For views that are open.
struct tw_error *pair_init(struct pair *pair, const struct options *options);
void pair_deinit(struct pair *pair);

// The actions of keys. They refuse a view that is in no pair.
struct tw_error *go_to_divergence(struct view *view, const struct verb_use *use);
struct tw_error *go_to_rejoin(struct view *view, const struct verb_use *use);
struct tw_error *change_side(struct view *view, const struct verb_use *use);

#endif
