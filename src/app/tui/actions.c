#include "app/tui/actions.h"

#include "app/prompt/commands.h"
#include "app/tui/dialogs.h"
#include "app/tui/pair.h"
#include "app/tui/timeline.h"

#include <ctype.h>
#include <stdio.h>

#define WHEEL_ROWS 3
#define PAN_COLUMNS 8
#define MAX_PAN_COLUMNS 4096
#define MAX_COUNT 1000000000000000

// The number typed before the key, or 1, with the sign of the direction.
static int64_t steps_of(const struct view *view, const struct verb_use *use)
{
	return (int64_t)TW_MAX(view->count, 1) * (use->direction == TW_FORWARD ? 1 : -1);
}

static struct tw_error *select_rows(struct view *view, enum panel_id id, int64_t rows, bool scrolls)
{
	if (panels[id]->select)
		return panels[id]->select(view, rows, scrolls);
	scroller_move(&view->scrollers[id], rows, scrolls, view->areas[id].height);
	return NULL;
}

static struct tw_error *move_view(struct view *view, const struct verb_use *use)
{
	enum action action = use->verb->action;
	int64_t steps = steps_of(view, use);
	if (action == ACTION_EDGE)
		steps = steps < 0 ? -INT64_MAX : INT64_MAX;
	if (action == ACTION_PAGE)
		steps *= TW_MAX(TW_MIN(view->areas[view->focus].height, MAX_PANEL_ROWS) - 1, 1);
	return select_rows(view, view->focus, steps, action == ACTION_PAGE);
}

static struct tw_error *pan(struct view *view, const struct verb_use *use)
{
	int64_t columns = view->pans[view->focus] + PAN_COLUMNS * steps_of(view, use);
	view->pans[view->focus] = (int)TW_MAX(TW_MIN(columns, MAX_PAN_COLUMNS), 0);
	return NULL;
}

static struct tw_error *change_panel(struct view *view, const struct verb_use *use)
{
	unsigned count = view->registers.count ? PANEL_COUNT : PANEL_REGISTERS;
	if (use->verb->action == ACTION_ZOOM)
		view->is_zoomed = !view->is_zoomed;
	else
		view->focus =
			(view->focus + (use->direction == TW_FORWARD ? 1 : count - 1)) % count;
	return NULL;
}

static struct tw_error *show_position(struct view *view, const struct verb_use *use)
{
	(void)use;
	memset(view->pans, 0, sizeof view->pans);
	return view_do(view, "frame 0");
}

static struct tw_error *locate(struct view *view, struct tw_buffer *out)
{
	TW_TRY(panels[view->focus]->locate(view, out));
	if (!out->size)
		return tw_error_new(TW_ERR_USAGE, "this row has no code");
	tw_buffer_string(out, "");
	return tw_buffer_check(out);
}

static struct tw_error *enter(struct view *view, const struct verb_use *use)
{
	TW_AUTO_BUFFER struct tw_buffer location = { 0 };
	bool is_found;
	(void)use;
	if (panels[view->focus]->enter)
		return panels[view->focus]->enter(view);
	TW_TRY(locate(view, &location));
	TW_TRY(visit_nearest(&view->session, (const char *)location.data, TW_FORWARD, &is_found));
	if (!is_found)
		TW_TRY(visit_nearest(&view->session, (const char *)location.data, TW_BACKWARD,
				     &is_found));
	return is_found ? NULL
			: tw_error_new(TW_ERR_NOT_FOUND, "this thread has no other visit to %s",
				       tw_base_name((const char *)location.data));
}

static struct tw_error *toggle_breakpoint(struct view *view, const struct verb_use *use)
{
	TW_AUTO_BUFFER struct tw_buffer location = { 0 };
	(void)use;
	TW_TRY(locate(view, &location));
	if (tw_succeeded(view_do(view, "clear %s", (const char *)location.data)))
		return NULL;
	return view_do(view, "break %s", (const char *)location.data);
}

static struct tw_error *fold(struct view *view, const struct verb_use *use)
{
	struct replay_state *state = &view->replay;
	if (use->direction == TW_FORWARD)
		return folds_open(&state->folds, state->selected, true)
			       ? NULL
			       : tw_error_new(TW_ERR_USAGE, "the selected row is no folded call");
	uint64_t before = state->selected;
	TW_TRY(folds_close(&state->folds, view->scout, &state->selected));
	if (before - state->selected <= (uint64_t)state->selected_row)
		state->selected_row -= (int)(before - state->selected);
	return NULL;
}

static struct tw_error *change_thread(struct view *view, const struct verb_use *use)
{
	const struct tw_trace *trace = view->session.trace;
	uint32_t count = tw_trace_info(trace)->thread_count;
	tw_thread_id id = view->session.point->thread;
	do
		id = (id - 1 + (use->direction == TW_FORWARD ? 1 : count - 1)) % count + 1;
	while (!tw_trace_thread(trace, id)->instructions);
	return view_do(view, "thread %" PRIu64, view->count ? view->count : id);
}

static struct tw_error *help(struct view *view, const struct verb_use *use)
{
	(void)use;
	show_keys(&view->session);
	return NULL;
}

static struct tw_error *run_command(struct view *view, const struct verb_use *use)
{
	return view->count && (use->verb->flags & VERB_COUNTS)
		       ? view_do(view, "%s %" PRIu64, use->name, view->count)
		       : view_do(view, "%s", use->name);
}

static const struct {
	action_fn *run;
	// It may be done while the cursor moves.
	bool only_browses;
} actions[ACTION_COUNT] = {
	[ACTION_NONE] = { run_command, false },
	[ACTION_SHOW] = { show_position, false },
	[ACTION_SELECT] = { move_view, true },
	[ACTION_PAGE] = { move_view, true },
	[ACTION_EDGE] = { move_view, true },
	[ACTION_PAN] = { pan, true },
	[ACTION_ENTER] = { enter, false },
	[ACTION_INDEX] = { ask_for_index, false },
	[ACTION_TOGGLE] = { toggle_breakpoint, false },
	[ACTION_SEARCH] = { ask_for_search, false },
	[ACTION_SEARCH_AGAIN] = { search_again, false },
	[ACTION_MARK] = { ask_for_mark, false },
	[ACTION_GO_TO_MARK] = { ask_for_mark, false },
	[ACTION_FOLD] = { fold, false },
	[ACTION_THREAD] = { change_thread, false },
	[ACTION_PANEL] = { change_panel, true },
	[ACTION_ZOOM] = { change_panel, true },
	[ACTION_EDIT] = { open_editor, false },
	[ACTION_PROMPT] = { ask_for_command, false },
	[ACTION_HELP] = { help, false },
	[ACTION_DIVERGENCE] = { go_to_divergence, false },
	[ACTION_REJOIN] = { go_to_rejoin, false },
	[ACTION_SIDE] = { change_side, false },
};

static struct tw_error *perform(struct view *view, const struct verb_use *use)
{
	action_fn *run = actions[use->verb->action].run;
	return run ? run(view, use) : NULL;
}

// With its title. PANEL_COUNT if there is none.
static enum panel_id find_panel(const struct view *view, const struct key *key)
{
	enum panel_id id = 0;
	while (id < PANEL_COUNT && !area_holds(view->areas[id], key->x, key->y) &&
	       !area_holds(view->areas[id], key->x, key->y + 1))
		id++;
	return id;
}

struct tw_error *actions_browse(struct view *view, const struct key *key, bool *is_done)
{
	struct verb_use use;
	*is_done = true;
	if (tw_starts_with(key->name, "Wheel")) {
		enum panel_id id = find_panel(view, key);
		return id == PANEL_COUNT
			       ? NULL
			       : select_rows(view, id,
					     key_is(key, "WheelUp") ? -WHEEL_ROWS : WHEEL_ROWS,
					     true);
	}
	*is_done = verbs_find_key(key->name, &use) && actions[use.verb->action].only_browses;
	return *is_done ? perform(view, &use) : NULL;
}

const struct button *actions_find_button(const struct view *view, const struct key *key)
{
	for (size_t i = 0; i < view->button_count && key_is(key, "Click"); i++)
		if (area_holds(view->buttons[i].area, key->x, key->y))
			return &view->buttons[i];
	return NULL;
}

// A click on the signs at a row's start sets a breakpoint, as in an editor's margin.
static struct tw_error *click_panel(struct view *view, enum panel_id id, const struct key *key)
{
	struct scroller *scroller = &view->scrollers[id];
	int row = key->y - view->areas[id].y;
	view->focus = id;
	if (row < 0 || !(panels[id]->pick ? panels[id]->pick(view, row)
					  : scroller->top + row < scroller->count))
		return NULL;
	scroller->selected = scroller->top + row;
	return key->x < view->areas[id].x + 2 && id < PANEL_STACK ? toggle_breakpoint(view, NULL)
								  : enter(view, NULL);
}

static struct tw_error *click(struct view *view, const struct key *key)
{
	const struct button *button = actions_find_button(view, key);
	enum panel_id id = find_panel(view, key);
	if (view->pair && id == PANEL_COUNT &&
	    find_panel(view->pair->views[!view->pair->side], key) < PANEL_COUNT)
		return change_side(view, NULL);
	if (button) {
		struct verb_use use = button->use;
		return perform(view, &use);
	}
	if (area_holds(view->index_box, key->x, key->y))
		return ask_for_index(view, NULL);
	if (area_holds(view->timeline.area, key->x, key->y))
		return view_do(view, "goto %" PRIu64, timeline_position(view, key->x));
	return id < PANEL_COUNT ? click_panel(view, id, key) : NULL;
}

static void page(struct view *view, const struct key *key)
{
	struct verb_use use;
	enum action action = verbs_find_key(key->name, &use) ? use.verb->action : ACTION_NONE;
	int64_t rows = action == ACTION_SELECT ? 1
		       : action == ACTION_PAGE ? view->screen.height - 3
		       : action == ACTION_EDGE ? view->pager.count
					       : 0;
	if (tw_starts_with(key->name, "Wheel"))
		view->pager.top += key_is(key, "WheelUp") ? -WHEEL_ROWS : WHEEL_ROWS;
	else if (rows)
		view->pager.top += rows * steps_of(view, &use);
	else
		view->is_paging = false;
}

static struct tw_error *press(struct view *view, const struct key *key)
{
	struct verb_use use;
	bool is_done;
	TW_TRY(actions_browse(view, key, &is_done));
	if (is_done)
		return NULL;
	if (key_is(key, "Click"))
		return click(view, key);
	if (verbs_find_key(key->name, &use))
		return perform(view, &use);
	return tw_error_new(TW_ERR_USAGE, "%s does nothing here; h lists the keys", key->name);
}

struct tw_error *actions_press(struct view *view, const struct key *key)
{
	view->session.wants_quit |= key_is(key, "Hangup");
	if (key_is(key, "Resize") || view->session.wants_quit)
		return NULL;
	bool was_paging = view->is_paging;
	if (was_paging)
		page(view, key);
	if (!view->is_paging)
		view->message.size = 0;
	if (was_paging)
		return NULL;
	if (isdigit((unsigned char)*key->text)) {
		view->count = TW_MIN(view->count * 10 + (uint64_t)(*key->text - '0'), MAX_COUNT);
		return NULL;
	}
	struct tw_error *error = press(view, key);
	view->count = 0;
	return error;
}
