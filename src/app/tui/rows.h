// The pieces that the rows of several panels are made of.
#ifndef TW_TUI_ROWS_H
#define TW_TUI_ROWS_H

#include "app/cli/row_format.h"
#include "app/tui/view.h"

// Starts a row with its two signs: of a breakpoint, and of being where the selected frame is.
struct row_signs {
	// May be NULL.
	const struct tw_breakpoint *breakpoint;
	bool is_current, is_selected;
};

struct pen row_start(const struct view *view, enum panel_id panel, int row, struct row_signs signs);

// The columns of counts, if they are on and the panel has room: the last that were looked up, or
// blanks. And the names of those columns, for a title.
void draw_counts(struct pen *pen, const struct view *view, enum panel_id panel, bool has_costs);
void draw_count_names(struct pen *pen, const struct view *view, enum panel_id panel);

// An enabled one if there is any. `line` may be NULL, to go by the address.
const struct tw_breakpoint *find_breakpoint(const struct view *view, uint64_t address,
					    const struct tw_location *line);

// With the name of its target in place of the number.
void draw_instruction(struct pen *pen, const struct row_facts *facts);
void draw_symbol(struct pen *pen, enum ink ink, const struct tw_symbol *symbol);
void draw_location(struct pen *pen, enum ink ink, const struct tw_location *location);
struct tw_error *draw_frame_name(struct pen *pen, struct tw_trace *trace,
				 const struct tw_frame *frame);
// Fills a panel that has nothing to show with a few words on why.
void draw_excuse(struct area area, const char *text);
// Draws text on as many rows as it needs and has, and says how many it needs.
int draw_wrapped(struct area area, enum ink ink, struct tw_bytes text);

#endif
