// All that the full screen shows, and its parts.
#ifndef TW_TUI_VIEW_H
#define TW_TUI_VIEW_H

#include "app/cli/value_text.h"
#include "app/prompt/disassembly.h"
#include "app/prompt/verbs.h"
#include "app/tui/field.h"
#include "app/tui/folds.h"
#include "app/tui/keys.h"
#include "app/tui/screen.h"
#include "app/tui/scroller.h"

#define MAX_PANEL_ROWS 512
#define MAX_TIMELINE_COLUMNS 1024
#define MAX_BUTTONS 128

enum panel_id {
	PANEL_REPLAY,
	PANEL_SOURCE,
	PANEL_CODE,
	PANEL_STACK,
	// Only traces with values have it.
	PANEL_REGISTERS,
	PANEL_COUNT,
};

struct replay_state {
	uint64_t selected;
	int selected_row;
	// That row stays, even if there are too few instructions to fill the panel around it.
	bool holds_row;
	// The position on each row as last drawn, or 0.
	uint64_t shown[MAX_PANEL_ROWS];
	// The row where the cursor was, or -1.
	int cursor_row;
	struct folds folds;
};

struct timeline {
	struct area area;
	tw_thread_id thread;
	// The depth at each column, as far as that has been looked up.
	uint32_t depths[MAX_TIMELINE_COLUMNS];
	int known;
};

struct button {
	struct area area;
	struct verb_use use;
};

struct shown_register {
	const char *name;
	struct tw_value value;
};

// A zeroed one is closed.
struct view {
	struct session session;
	// NULL unless another trace is shown beside it.
	struct pair *pair;
	// For looking at other positions than the cursor's. It has no breakpoints.
	struct tw_cursor *scout;
	// The cursor's stack, as far as it is shown, and the session's changes that it is of.
	frame_list frames;
	uint64_t changes;
	// The time of the trace's first instruction, or TW_UNKNOWN.
	uint64_t start_ns;

	struct area screen, index_box;
	// Without their titles. One that is not shown has no height.
	struct area areas[PANEL_COUNT];
	// The replay panel has its own instead.
	struct scroller scrollers[PANEL_COUNT];
	// Columns scrolled off to the left.
	int pans[PANEL_COUNT];
	enum panel_id focus;
	bool is_zoomed;
	struct replay_state replay;
	// The file that the source panel shows, and where it was found. Either may be NULL.
	const char *file, *found_file;
	struct disassembly code;
	TW_VEC(struct shown_register) registers;
	// Of a GPU's instruction.
	struct tw_named_value operands[TW_MAX_OPERANDS];
	size_t operand_count;
	struct timeline timeline;
	struct button buttons[MAX_BUTTONS];
	size_t button_count;

	struct field field;
	// What the last command said, which is either shown on the last row or paged.
	struct tw_buffer message;
	bool is_message_alert, is_paging;
	struct scroller pager;
	// It was typed at the prompt, so that its lines may be a table.
	bool was_typed;
	key_queue typed_ahead;
	// The number typed before a key, or 0.
	uint64_t count;
	char *search;
	// When the command under way began, and how far it has got; 0 unless that is being shown.
	uint64_t busy_since_ns, next_draw_ns, busy_position;
};

// What one kind of panel does. Those that use a scroller leave out `select` and `pick`.
struct panel {
	const char *name;
	// Brings the selected frame into view.
	struct tw_error *(*follow)(struct view *view);
	struct tw_error *(*title)(struct view *view, struct pen *pen);
	struct tw_error *(*draw)(struct view *view, struct area area);
	// Moves the selection by `rows`; and the rest with it, if `scrolls`.
	struct tw_error *(*select)(struct view *view, int64_t rows, bool scrolls);
	// Selects what is on a row of the panel. False if nothing is.
	bool (*pick)(struct view *view, int row);
	// The selected row as a location, or nothing.
	struct tw_error *(*locate)(struct view *view, struct tw_buffer *out);
	// Goes to the selected row. If NULL, that is a visit to its location.
	struct tw_error *(*enter)(struct view *view);
	// The text of a row, for searching. If NULL, a search is for a location.
	struct tw_error *(*read)(struct view *view, size_t row, struct tw_buffer *out);
};

extern const struct panel panel_replay, panel_source, panel_code, panel_stack, panel_registers;
extern const struct panel *const panels[PANEL_COUNT];

// That the register panel needs, or 0 if there is none.
int count_register_rows(const struct view *view, int width);

// Follows the cursor if it has moved, and draws everything.
struct tw_error *view_draw(struct view *view);
struct tw_error *view_follow(struct view *view);
// Runs a command of the prompt.
TW_PRINTF(2, 3) struct tw_error *view_do(struct view *view, const char *format, ...);

static inline const struct tw_frame *view_frame(const struct view *view)
{
	return &view->frames.items[TW_MIN(view->session.frame, view->frames.count - 1)];
}

static inline const struct tw_thread_info *view_thread(const struct view *view)
{
	return tw_trace_thread(view->session.trace, view->session.point->thread);
}

#endif
