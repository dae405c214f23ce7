#include "app/cli/task.h"

#include "app/cli/range.h"

static bool draw(void *context, uint64_t done, uint64_t total)
{
	struct task *task = context;
	return task->draw(&task->progress, done, total);
}

static void pass_warning(void *context, const char *text)
{
	struct task *task = context;
	progress_clear(&task->progress);
	warn(task->options, "%s", text);
}

struct tw_error *task_init(struct task *task, const struct options *options, struct tw_trace *trace)
{
	struct range range = { options->from || options->to ? RANGE_POSITIONS : RANGE_ALL,
			       .first = 1, .last = UINT64_MAX };
	TW_TRY(range_resolve(options, trace, &range));
	task->options = options;
	task->draw = progress_start(&task->progress, options);
	task->excerpt = (struct tw_excerpt_options){ sizeof task->excerpt,
						     .jobs = reading_options(options).jobs,
						     .progress = task->draw ? draw : NULL,
						     .warn = pass_warning, .context = task };
	if (range.thread) {
		task->excerpt.thread = range.thread->id;
		task->excerpt.first = range.first;
		task->excerpt.last = range.last;
	}
	return NULL;
}
