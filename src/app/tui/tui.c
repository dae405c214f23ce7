#include "app/tui/tui.h"

#include "app/cli/command.h"
#include "app/cli/escape.h"
#include "app/tui/actions.h"
#include "app/tui/opening.h"
#include "app/tui/pair.h"
#include "app/tui/timeline.h"

// A move that takes longer than this is shown while it goes on.
#define QUICK_NS 100000000
#define REDRAW_NS 50000000
#define POLL_MS 30
#define MAX_STATUS_LINES 2

static void deinit_view(struct view *view)
{
	screen_close();
	tw_cursor_close(view->scout);
	session_deinit(&view->session);
	frames_deinit(&view->frames);
	free(view->replay.folds.list.items);
	disassembly_deinit(&view->code);
	free(view->registers.items);
	field_deinit(&view->field);
	tw_buffer_deinit(&view->message);
	free(view->typed_ahead.items);
	free(view->search);
}

static bool stops(const struct view *view, const struct key *key)
{
	const struct button *button = actions_find_button(view, key);
	return key_cancels(key) || (button && button->use.verb->action == ACTION_STOP);
}

// Keys that are typed during a move wait for its end, unless they stop it or only move the view.
static bool watch(void *context, uint64_t position, uint64_t total)
{
	struct view *view = context;
	bool is_slow = tw_now_ns() - view->busy_since_ns > QUICK_NS;
	(void)total;
	for (struct key key; !view->session.is_interrupted && key_read(0, &key);) {
		bool is_done = key_is(&key, "Resize"), is_first = !view->typed_ahead.count;
		if (stops(view, &key) || (is_first && key_is(&key, "q")))
			session_interrupt(&view->session);
		if (stops(view, &key))
			view->typed_ahead.count = 0;
		else if (is_slow && is_first && !is_done)
			tw_succeeded(actions_browse(view, &key, &is_done));
		if (!is_done && !stops(view, &key))
			tw_succeeded(TW_PUSH(&view->typed_ahead, key));
	}
	if (is_slow && tw_now_ns() > view->next_draw_ns) {
		view->busy_position = TW_MIN(position, view_thread(view)->instructions);
		// The panels may be of an earlier move in the same script, and of another thread.
		if (view->changes == view->session.changes)
			tw_succeeded(view_draw(view));
		view->next_draw_ns = tw_now_ns() + REDRAW_NS;
	}
	return !view->session.is_interrupted;
}

// A line or two go on the last row, and more are paged.
static void take_message(struct view *view, struct tw_error *error, uint64_t failures)
{
	struct tw_buffer *said = &view->session.output.buffer;
	if (error) {
		escape_text(said, tw_error_message(error));
		tw_buffer_text(said, "\n");
	}
	if (view->session.output.is_cut_short && !view->session.is_interrupted)
		tw_buffer_text(said, "(There is more than can be shown here.)\n");
	view->busy_position = 0;
	session_recover(&view->session);
	if (!said->size)
		return;
	size_t lines = 0;
	for (size_t i = 0; i < said->size; i++)
		lines += said->data[i] == '\n';
	view->is_message_alert = error || failures != view->session.failures;
	view->is_paging = lines > (view->was_typed ? 1 : MAX_STATUS_LINES);
	view->pager.top = 0;
	view->message.size = 0;
	tw_buffer_add(&view->message, said->data, said->size - 1);
	for (size_t i = 0; i < view->message.size && !view->is_paging; i++)
		view->message.data[i] = view->message.data[i] == '\n' ? ' ' : view->message.data[i];
	said->size = 0;
	tw_error_free(error);
}

static struct tw_error *start(struct view *view)
{
	struct session *session = &view->session;
	const char *warning = tw_trace_warning(session->trace, 0);
	if (tw_profile_warning(session->counts.gathering.profile, 0) && !session->options->quiet)
		session_say(session, "%s",
			    tw_profile_warning(session->counts.gathering.profile, 0));
	session->is_on_screen = session->output.is_kept = true;
	view->replay.cursor_row = -1;
	view->changes = UINT64_MAX;
	TW_TRY(view_draw(view));
	TW_TRY(view_follow(view));
	tw_cursor_watch(session->cursor, watch, view);
	if (warning && !session->options->quiet)
		session_say(session, "%s%s", warning,
			    tw_trace_warning(session->trace, 1) ? " (`:info trace` has more)" : "");
	view->busy_since_ns = tw_now_ns();
	session_do_script(session);
	take_message(view, NULL, 0);
	return NULL;
}

// Draws, and takes at most one key.
static struct tw_error *converse(struct view *view)
{
	struct key key;
	struct tw_error *error = counts_poll(&view->session.counts);
	if (error)
		take_message(view, error, view->session.failures);
	TW_TRY(view_draw(view));
	int wait_ms = !timeline_is_full(view)        ? 0
		      : view->session.counts.is_busy ? POLL_MS
						     : KEYS_WAIT;
	if (!key_take(&view->typed_ahead, wait_ms, &key))
		return timeline_is_full(view) ? NULL : timeline_fill(view);
	uint64_t failures = view->session.failures;
	view->busy_since_ns = tw_now_ns();
	view->was_typed = false;
	take_message(view, actions_press(view, &key), failures);
	return NULL;
}

// The second's commands and counts are left out.
static struct options choose_file(const struct options *options, size_t index)
{
	struct options chosen = *options;
	if (options->operands.count == 2) {
		chosen.operands.items += index;
		chosen.operands.count = 1;
	}
	if (index) {
		chosen.script.count = chosen.profiles.count = 0;
		chosen.thread = (struct number_option){ 0 };
	}
	return chosen;
}

static struct tw_error *start_pair(struct pair *pair, const struct options *options)
{
	struct view *view = pair->views[0];
	struct verb_use use = { .direction = TW_FORWARD };
	TW_TRY(pair_init(pair, options));
	view->pair = pair->views[1]->pair = pair;
	if (!options->from && !options->script.count)
		take_message(view, go_to_divergence(view, &use), view->session.failures);
	return NULL;
}

static struct tw_error *show(const struct options *options, struct tw_trace *traces[2])
{
	const struct options files[] = { choose_file(options, 0), choose_file(options, 1) };
	TW_CLEANUP(deinit_view) struct view view = { 0 }, other = { 0 };
	TW_CLEANUP(pair_deinit) struct pair pair = { { &view, &other }, .watch = watch };
	bool has_two = options->operands.count == 2;
	if (!has_two && (options->groups_used & (GROUP_PAIR | GROUP_CHOICE)))
		return tw_error_new(TW_ERR_USAGE,
				    "--by, --only, --skip and --everything are for two traces");
	TW_TRY(screen_open(options));
	keys_init();
	TW_TRY(opening_run(&view, &files[0], &traces[0]));
	if (has_two) {
		TW_TRY(opening_run(&other, &files[1], &traces[1]));
		TW_EACH (key, &other.typed_ahead)
			TW_TRY(TW_PUSH(&view.typed_ahead, *key));
		other.typed_ahead.count = 0;
		TW_TRY(start(&other));
	}
	TW_TRY(start(&view));
	if (has_two)
		TW_TRY(start_pair(&pair, options));
	while (!view.session.wants_quit && !other.session.wants_quit)
		TW_TRY(converse(pair.views[pair.side]));
	return NULL;
}

struct tw_error *tui_run(struct options *options, int *status)
{
	struct tw_trace *traces[2] = { 0 };
	struct tw_error *error = show(options, traces);
	for (size_t i = 0; i < TW_COUNT(traces) && traces[i]; i++) {
		report_opening(options, traces[i], status);
		tw_trace_close(traces[i]);
	}
	return error;
}
