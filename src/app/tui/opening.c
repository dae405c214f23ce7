#include "app/tui/opening.h"

#include "app/cli/command.h"

#include <pthread.h>

#define REDRAW_MS 20
#define BAR_COLUMNS 40

struct opening {
	struct view *view;
	const struct options *options;
	struct tw_trace **trace;
	struct tw_error *error;
	atomic_uint per_mille;
	atomic_bool is_indexed, is_done;
};

static bool note_progress(void *context, uint64_t done, uint64_t total)
{
	((struct opening *)context)->per_mille = (unsigned)(done * 1000 / total);
	return true;
}

static struct tw_error *find_start(struct view *view)
{
	struct tw_trace *trace = view->session.trace;
	tw_thread_id first = 1;
	while (!tw_trace_thread(trace, first)->instructions)
		first++;
	TW_TRY(tw_cursor_open(trace, first, &view->scout));
	view->start_ns = tw_trace_time_ns(trace, tw_cursor_point(view->scout)->tsc);
	return NULL;
}

// The first stack is read here too, since that reads debug information, which can take long.
static struct tw_error *prepare(struct opening *opening)
{
	struct view *view = opening->view;
	TW_TRY(open_trace_quietly(opening->options, 0, note_progress, opening, opening->trace));
	opening->is_indexed = true;
	TW_TRY(session_init(&view->session, opening->options, *opening->trace));
	TW_TRY(find_start(view));
	return frames_read(view->session.cursor, 1, &view->frames);
}

static void *work(void *context)
{
	struct opening *opening = context;
	opening->error = prepare(opening);
	opening->is_done = true;
	return NULL;
}

static void draw(const struct opening *opening)
{
	struct area screen = screen_clear();
	int width = TW_MIN(BAR_COLUMNS, screen.width - 8), left = (screen.width - width - 5) / 2;
	struct area area = { left, screen.height / 2 - 2, screen.width - left, 5 };
	unsigned per_mille = opening->is_indexed ? 1000 : opening->per_mille;
	struct pen pen = pen_at(area, 0, PAPER_PLAIN);
	pen_text(&pen, INK_PLAIN, opening->is_indexed ? "Reading the symbols of " : "Indexing ");
	pen_text(&pen, INK_STRONG,
		 opening->options->operands.count
			 ? tw_base_name(opening->options->operands.items[0])
			 : "");
	pen = pen_at(area, 2, PAPER_PLAIN);
	pen_fill(&pen, INK_BRANCH, glyph(GLYPH_FULL), area.x + width * (int)per_mille / 1000);
	pen_fill(&pen, INK_FAINT, glyph(GLYPH_EMPTY), area.x + width);
	pen_format(&pen, INK_PLAIN, " %3u%%", per_mille / 10);
	pen = pen_at(area, 4, PAPER_PLAIN);
	pen_text(&pen, INK_FAINT, "q or Esc gives up");
	screen_show(-1, 0);
}

struct tw_error *opening_run(struct view *view, const struct options *options,
			     struct tw_trace **trace)
{
	struct opening opening = { .view = view, .options = options, .trace = trace };
	pthread_t thread;
	if (pthread_create(&thread, NULL, work, &opening))
		return prepare(&opening);
	for (struct key key; !opening.is_done;) {
		bool has_key = key_read(REDRAW_MS, &key);
		// After other keys, a q may be part of a command.
		if (has_key &&
		    (key_cancels(&key) || (key_is(&key, "q") && !view->typed_ahead.count))) {
			screen_close();
			_exit(key_is(&key, "q") ? STATUS_DONE : STATUS_INTERRUPTED);
		}
		if (has_key && !key_is(&key, "Resize") && !key_is(&key, "Click"))
			tw_succeeded(TW_PUSH(&view->typed_ahead, key));
		if (!opening.is_done)
			draw(&opening);
	}
	pthread_join(thread, NULL);
	return opening.error;
}
