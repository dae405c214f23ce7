#include "record/qemu/drainer.h"

#include "record/qemu/guest_thread.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#define SLEEP_MS 4

struct process {
	struct tw_guest guest;
	// Readable once it has ended, even if nothing waits for it. -1 on a kernel without these.
	int handle;
};

struct drainer {
	struct tw_guest_world *world;
	const char *name;
	pid_t first;
	int status;
	TW_VEC(struct process *) processes;
	// By ring.
	struct tw_guest_thread *threads[TW_QEMU_RINGS];
};

static struct process *find_process(struct drainer *drainer, pid_t pid)
{
	TW_EACH (process, &drainer->processes)
		if ((*process)->guest.pid == pid)
			return *process;
	struct process *added = TW_RESERVE(&drainer->processes, 1) ? malloc(sizeof *added) : NULL;
	if (!added) {
		tw_log_fail(drainer->world->log, tw_error_no_memory());
		return NULL;
	}
	*added = (struct process){ { drainer->world, pid,
				     .view.space = tw_log_space(drainer->world->log) },
				   (int)syscall(SYS_pidfd_open, pid, 0) };
	return drainer->processes.items[drainer->processes.count++] = added;
}

// NULL without memory.
static struct tw_guest_thread *find_thread(struct drainer *drainer, size_t index)
{
	const struct tw_qemu_ring *ring = &drainer->world->shared->rings[index];
	struct tw_guest_thread **thread = &drainer->threads[index];
	struct process *process = *thread ? NULL : find_process(drainer, (pid_t)ring->pid);
	if (process && (*thread = malloc(sizeof **thread)))
		tw_guest_thread_init(*thread, &process->guest, ring->tid, drainer->name);
	else if (process)
		tw_log_fail(drainer->world->log, tw_error_no_memory());
	return *thread;
}

static void read_page(struct drainer *drainer, size_t index)
{
	struct tw_qemu_ring *ring = &drainer->world->shared->rings[index];
	struct tw_guest_thread *thread = find_thread(drainer, index);
	uint32_t *page = drainer->world->shared->pages[index][ring->read % TW_QEMU_RING_PAGES];
	size_t used = thread ? tw_guest_thread_read(thread, page) : TW_QEMU_PAGE_WORDS;
	// A thread that was killed may have left the value of a record behind.
	memset(page, 0, TW_MIN(used + TW_QEMU_VALUE_WORDS, TW_QEMU_PAGE_WORDS) * sizeof *page);
	if (++ring->read + TW_QEMU_RING_PAGES / 2 >= ring->filled && ring->waits)
		tw_qemu_wake(&ring->read);
}

// Gives whether there was any.
static bool read_full_pages(struct drainer *drainer, size_t index)
{
	struct tw_qemu_ring *ring = &drainer->world->shared->rings[index];
	uint32_t count = TW_MIN(ring->filled - ring->read, TW_QEMU_RING_PAGES);
	for (uint32_t i = 0; i < count; i++)
		read_page(drainer, index);
	return count;
}

static void close_ring(struct drainer *drainer, size_t index, int signal)
{
	struct tw_qemu_ring *ring = &drainer->world->shared->rings[index];
	read_full_pages(drainer, index);
	read_page(drainer, index);
	if (drainer->threads[index])
		tw_guest_thread_finish(drainer->threads[index], signal);
	free(TW_TAKE(drainer->threads[index]));
	ring->filled = 0;
	ring->read = 0;
	ring->waits = 0;
	ring->state = TW_QEMU_FREE;
}

static size_t count_rings(const struct drainer *drainer)
{
	return TW_MIN(drainer->world->shared->ring_count, TW_QEMU_RINGS);
}

static bool read_rings(struct drainer *drainer)
{
	bool has_read = false;
	for (size_t i = 0; i < count_rings(drainer); i++) {
		uint32_t state = drainer->world->shared->rings[i].state;
		if (state == TW_QEMU_ENDED) {
			close_ring(drainer, i, 0);
		} else if (state == TW_QEMU_LIVE) {
			find_thread(drainer, i);
			has_read |= read_full_pages(drainer, i);
		}
	}
	return has_read;
}

static bool has_ended(struct drainer *drainer, const struct process *process)
{
	if (process->guest.pid == drainer->first)
		return TEMP_FAILURE_RETRY(waitpid(drainer->first, &drainer->status, WNOHANG));
	if (process->handle < 0)
		return kill(process->guest.pid, 0) && errno == ESRCH;
	return poll(&(struct pollfd){ process->handle, POLLIN, 0 }, 1, 0) > 0;
}

static void close_process(struct drainer *drainer, struct process *process)
{
	bool is_first = process->guest.pid == drainer->first;
	for (size_t i = 0; i < count_rings(drainer); i++) {
		const struct tw_qemu_ring *ring = &drainer->world->shared->rings[i];
		bool is_own = drainer->threads[i]
				      ? drainer->threads[i]->guest == &process->guest
				      : ring->state >= TW_QEMU_LIVE &&
						ring->pid == (uint32_t)process->guest.pid;
		bool was_killed =
			is_first && WIFSIGNALED(drainer->status) && ring->state == TW_QEMU_LIVE;
		if (is_own)
			close_ring(drainer, i, was_killed ? WTERMSIG(drainer->status) : 0);
	}
	drainer->first = is_first ? 0 : drainer->first;
	tw_guest_deinit(&process->guest);
	tw_close_at(&process->handle);
	free(process);
}

static void close_ended(struct drainer *drainer)
{
	struct tw_guest_world *world = drainer->world;
	for (size_t i = drainer->processes.count; i--;) {
		if (!has_ended(drainer, drainer->processes.items[i]))
			continue;
		close_process(drainer, drainer->processes.items[i]);
		drainer->processes.items[i] = drainer->processes.items[--drainer->processes.count];
	}
	while (world->children.count)
		find_process(drainer, world->children.items[--world->children.count]);
}

int tw_qemu_drain(struct tw_guest_world *world, pid_t first, const char *name)
{
	struct drainer drainer = { .world = world, .name = name, .first = first };
	struct tw_qemu_shared *shared = world->shared;
	uint64_t checked_ns = 0;
	if (!find_process(&drainer, first))
		kill(first, SIGKILL);
	while (drainer.processes.count) {
		uint32_t bell = shared->bell;
		if (!read_rings(&drainer)) {
			shared->recorder_sleeps = true;
			tw_qemu_wait(&shared->bell, bell, SLEEP_MS);
			shared->recorder_sleeps = false;
		}
		if (tw_now_ns() - checked_ns >= (uint64_t)SLEEP_MS * 1000000) {
			close_ended(&drainer);
			checked_ns = tw_now_ns();
		}
	}
	free(drainer.processes.items);
	return drainer.status;
}
