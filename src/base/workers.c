#include "base/workers.h"

#include <pthread.h>
#include <sched.h>

#define MAX_JOBS 256

struct team {
	const struct tw_work *work;
	pthread_mutex_t lock;
	struct worker *workers;
	// The processors that the caller may use, or none if they are unknown.
	cpu_set_t usable;
	size_t finished;
	struct tw_error *error;
};

struct worker {
	struct team *team;
	unsigned number;
	pthread_t thread;
	// The tasks that it has yet to start.
	size_t next, end;
};

static unsigned count_processors(void)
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
	tw_error_keep_first(&team->error, error);
}

// A worker that has run out takes the later half of the longest share that is left.
static bool find_task(struct worker *worker)
{
	struct worker *all = worker->team->workers, *longest = worker;
	if (worker->next < worker->end)
		return true;
	for (struct worker *other = all; other < all + worker->team->work->worker_count; other++)
		if (other->end - other->next > longest->end - longest->next)
			longest = other;
	size_t middle = longest->next + (longest->end - longest->next) / 2;
	worker->end = longest->end;
	worker->next = longest->end = middle;
	return worker->next < worker->end;
}

static void *serve(void *argument)
{
	struct worker *worker = argument;
	struct team *team = worker->team;
	pthread_mutex_lock(&team->lock);
	while (!team->error && find_task(worker)) {
		size_t task = worker->next++;
		pthread_mutex_unlock(&team->lock);
		struct tw_error *error = team->work->run(team->work->context, worker->number, task);
		pthread_mutex_lock(&team->lock);
		finish_task(team, error);
	}
	bool finishes = !team->error && team->work->finish;
	pthread_mutex_unlock(&team->lock);
	struct tw_error *error =
		finishes ? team->work->finish(team->work->context, worker->number) : NULL;
	pthread_mutex_lock(&team->lock);
	tw_error_keep_first(&team->error, error);
	pthread_mutex_unlock(&team->lock);
	return NULL;
}

static void *begin(void *argument)
{
	const struct worker *worker = argument;
	sched_setaffinity(0, sizeof worker->team->usable, &worker->team->usable);
	return serve(argument);
}

// Linux often starts a thread on its maker's processor, and takes milliseconds to move one of them.
// So it is started on the others, and then set free.
static bool start(struct worker *worker)
{
	cpu_set_t others = worker->team->usable;
	CPU_CLR((size_t)sched_getcpu(), &others);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	bool is_started = CPU_COUNT(&others) &&
			  !pthread_attr_setaffinity_np(&attributes, sizeof others, &others) &&
			  !pthread_create(&worker->thread, &attributes, begin, worker);
	pthread_attr_destroy(&attributes);
	return is_started || !pthread_create(&worker->thread, NULL, serve, worker);
}

struct tw_error *tw_work_run(const struct tw_work *work)
{
	struct team team = { .work = work, .lock = PTHREAD_MUTEX_INITIALIZER };
	TW_AUTO_FREE struct worker *workers = calloc(work->worker_count + 1, sizeof *workers);
	TW_NEED(workers);
	team.workers = workers;
	sched_getaffinity(0, sizeof team.usable, &team.usable);
	for (unsigned i = 0; i <= work->worker_count; i++)
		workers[i] = (struct worker){ .team = &team,
					      .number = i,
					      .end = i ? 0 : work->task_count };
	// A thread that cannot be started only makes the others do more.
	unsigned started = 1;
	while (started < work->worker_count && start(&workers[started]))
		started++;
	serve(&workers[0]);
	while (--started)
		pthread_join(workers[started].thread, NULL);
	return team.error;
}

unsigned tw_worker_count(unsigned jobs, size_t task_count)
{
	jobs = jobs ? jobs : count_processors();
	return (unsigned)TW_MIN(TW_MIN(jobs, MAX_JOBS), task_count);
}
