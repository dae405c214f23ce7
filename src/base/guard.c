#include "base/guard.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

#define TAIL_BYTES 128

struct tw_guard {
	LIST_ENTRY(tw_guard) links;
	struct tw_bytes bytes;
	atomic_bool has_faulted;
	// `tail` has been read.
	bool has_tail;
	uint8_t tail[TAIL_BYTES];
	char path[];
};

// The handler takes it for reading. No mapping is touched while it is held for writing.
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static LIST_HEAD(, tw_guard) guards;
static struct sigaction earlier;
static uintptr_t page_bytes;

static bool mend(uintptr_t address)
{
	struct tw_guard *guard;
	bool is_mended = false;
	pthread_rwlock_rdlock(&lock);
	LIST_FOREACH (guard, &guards, links) {
		size_t offset = (address - (uintptr_t)guard->bytes.data) & -page_bytes;
		if (offset >= guard->bytes.size)
			continue;
		guard->has_faulted = true;
		is_mended = mmap((void *)(guard->bytes.data + offset), guard->bytes.size - offset,
				 guard->has_tail ? PROT_READ : PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
	}
	pthread_rwlock_unlock(&lock);
	return is_mended;
}

static void take_fault(int number, siginfo_t *info, void *context)
{
	int saved = errno;
	bool is_fault = info->si_code > 0;
	if (is_fault && mend((uintptr_t)info->si_addr)) {
		errno = saved;
	} else if (earlier.sa_handler == SIG_DFL || (earlier.sa_handler == SIG_IGN && is_fault)) {
		signal(number, SIG_DFL);
		raise(number);
	} else if (earlier.sa_handler != SIG_IGN && (earlier.sa_flags & SA_SIGINFO)) {
		earlier.sa_sigaction(number, info, context);
	} else if (earlier.sa_handler != SIG_IGN) {
		earlier.sa_handler(number);
	}
}

static void install(void)
{
	page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
	sigaction(SIGBUS,
		  &(struct sigaction){ .sa_sigaction = take_fault,
				       .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART },
		  &earlier);
}

static struct tw_bytes tail_of(const struct tw_guard *guard)
{
	size_t size = TW_MIN(guard->bytes.size, TAIL_BYTES);
	return (struct tw_bytes){ guard->bytes.data + guard->bytes.size - size, size };
}

struct tw_error *tw_guard_open_written(struct tw_bytes bytes, const char *path,
				       struct tw_guard **out)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	size_t size = strlen(path) + 1;
	struct tw_guard *guard = *out = calloc(1, sizeof *guard + size);
	TW_NEED(guard);
	guard->bytes = bytes;
	memcpy(guard->path, path, size);
	pthread_once(&once, install);
	pthread_rwlock_wrlock(&lock);
	LIST_INSERT_HEAD(&guards, guard, links);
	pthread_rwlock_unlock(&lock);
	return NULL;
}

struct tw_error *tw_guard_open(struct tw_bytes bytes, const char *path, struct tw_guard **out)
{
	TW_TRY(tw_guard_open_written(bytes, path, out));
	struct tw_guard *guard = *out;
	uint8_t tail[TAIL_BYTES] = { 0 };
	memcpy(tail, tail_of(guard).data, tail_of(guard).size);
	pthread_rwlock_wrlock(&lock);
	memcpy(guard->tail, tail, sizeof tail);
	guard->has_tail = true;
	pthread_rwlock_unlock(&lock);
	return NULL;
}

void tw_guard_close(struct tw_guard *guard)
{
	if (!guard)
		return;
	pthread_rwlock_wrlock(&lock);
	LIST_REMOVE(guard, links);
	pthread_rwlock_unlock(&lock);
	free(guard);
}

struct tw_error *tw_guard_check(const struct tw_guard *guard)
{
	if (!guard ||
	    ((!guard->has_tail || !memcmp(guard->tail, tail_of(guard).data, tail_of(guard).size)) &&
	     !guard->has_faulted))
		return NULL;
	return tw_error_new(TW_ERR_SYSTEM,
			    "%s was cut short or rewritten while it was open; open it again",
			    guard->path);
}

struct tw_error *tw_guards_check(void)
{
	struct tw_error *error = NULL;
	pthread_rwlock_rdlock(&lock);
	for (const struct tw_guard *guard = LIST_FIRST(&guards); guard && !error;
	     guard = LIST_NEXT(guard, links))
		error = tw_guard_check(guard);
	pthread_rwlock_unlock(&lock);
	return error;
}
