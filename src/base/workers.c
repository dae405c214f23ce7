#include "base/workers.h"

#include <pthread.h>
#include <sched.h>

struct team {
	const struct tw_work *work;
	pthread_mutex_t lock;
	size_t started, finished;
	struct tw_error *error;
};

struct worker {
	struct team *team;
	unsigned number;
	pthread_t thread;
};

unsigned tw_processor_count(void)
{
	cpu_set_t usable;
	if (!sched_getaffinity(0, sizeof usable, &usable))
		return (unsigned)CPU_COUNT(&usable);
	long online = sysconf(_SC_NPROCESSORS_ONLN);
	return online > 0 ? (unsigned)online : 1;
}

static void finish_task(struct team *team, struct tw_error *error)
{
	const struct tw_work *work = team->work;
	team->finished++;
	if (!error && work->progress &&
	    !work->progress(work->progress_context, team->finished, work->task_count))
		error = tw_error_new(TW_ERR_CANCELLED, "cancelled");
	if (team->error)
		tw_error_free(error);
	else
		team->error = error;
}

static void *serve(void *argument)
{
	const struct worker *worker = argument;
	struct team *team = worker->team;
	pthread_mutex_lock(&team->lock);
	while (!team->error && team->started < team->work->task_count) {
		size_t task = team->started++;
		pthread_mutex_unlock(&team->lock);
		struct tw_error *error = team->work->run(team->work->context, worker->number, task);
		pthread_mutex_lock(&team->lock);
		finish_task(team, error);
	}
	pthread_mutex_unlock(&team->lock);
	return NULL;
}

struct tw_error *tw_work_run(const struct tw_work *work)
{
	struct team team = { .work = work, .lock = PTHREAD_MUTEX_INITIALIZER };
	TW_AUTO_FREE struct worker *workers = calloc(work->worker_count + 1, sizeof *workers);
	TW_NEED(workers);
	// A thread that cannot be started only makes the others do more.
	unsigned started = 1;
	for (; started < work->worker_count; started++) {
		workers[started] = (struct worker){ .team = &team, .number = started };
		if (pthread_create(&workers[started].thread, NULL, serve, &workers[started]))
			break;
	}
	workers[0].team = &team;
	serve(&workers[0]);
	while (--started)
		pthread_join(workers[started].thread, NULL);
	return team.error;
}
