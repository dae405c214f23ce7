// Keeps a target to its own files and off the network, and lets ASan see into mapped files. The
// linker sends the product's calls of each function to its __wrap_ here.
#include "base/cache.h"
#include "base/vec.h"
#include "fuzz.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <netdb.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>

#define WRAPPED(function) __typeof__(function) __real_##function, __wrap_##function

WRAPPED(open);
WRAPPED(mmap);
WRAPPED(munmap);
WRAPPED(madvise);
WRAPPED(getaddrinfo);
WRAPPED(freeaddrinfo);
WRAPPED(socket);
WRAPPED(connect);
WRAPPED(tw_cache_load);

static char folder[PATH_MAX], traces[PATH_MAX];
static int outside = -1, peer = -1;
static bool is_inside;
static struct tw_bytes peer_replies, cache_damage;
static pthread_mutex_t copies_lock = PTHREAD_MUTEX_INITIALIZER;
static TW_VEC(void *) copies;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

static void remove_folder(void)
{
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void fuzz_confine(void)
{
	static const char *const leads[] = { "DEBUGINFOD_URLS",     "_NT_SYMBOL_PATH",
					     "_NT_ALT_SYMBOL_PATH", "PERF_BUILDID_DIR",
					     "XDG_CACHE_HOME",      "XDG_STATE_HOME" };
	const char *base = getenv("TMPDIR"), *given = getenv("TW_FUZZ_TRACES");
	snprintf(folder, sizeof folder, "%s/fuzz-XXXXXX", base && *base == '/' ? base : "/tmp");
	FUZZ_CHECK(mkdtemp(folder) && (!given || realpath(given, traces)));
	atexit(remove_folder);
	for (size_t i = 0; i < TW_COUNT(leads); i++)
		unsetenv(leads[i]);
	setenv("HOME", folder, true);
	outside = open(".", O_PATH | O_CLOEXEC);
}

void fuzz_enter(void)
{
	FUZZ_CHECK(!chdir(folder));
	is_inside = true;
}

void fuzz_leave(void)
{
	is_inside = false;
	peer_replies = cache_damage = (struct tw_bytes){ 0 };
	tw_close_at(&peer);
	peer = -1;
	FUZZ_CHECK(!fchdir(outside));
}

const char *fuzz_choose_trace(struct tw_bytes *input, size_t *number)
{
	static const char *const names[FUZZ_TRACE_COUNT] = { "x86.tw", "arm.tarmac", "snapshot",
							     "gpu.tw" };
	static char path[PATH_MAX + 16];
	struct tw_reader in = tw_reader_of(*input);
	*number = tw_reader_number(&in, 1) % FUZZ_TRACE_COUNT;
	*input = (struct tw_bytes){ in.at, tw_reader_left(&in) };
	FUZZ_CHECK(*traces && "TW_FUZZ_TRACES names the folder that the seeds came with");
	snprintf(path, sizeof path, "%s/%s", traces, names[*number]);
	return path;
}

static bool is_own(const char *path)
{
	return !strstr(path, "..") && (*path != '/' || tw_starts_with(path, folder) ||
				       (*traces && tw_starts_with(path, traces)) ||
				       tw_starts_with(path, "/proc/self/fd/"));
}

int __wrap_open(const char *path, int flags, ...)
{
	if (!is_inside || is_own(path))
		return __real_open(path, flags, 0600);
	errno = EACCES;
	return -1;
}

// A read past the end of a mapped file is silent up to the end of its page. One of a copy is not.
void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	if (fd < 0 || protection != PROT_READ)
		return __real_mmap(address, size, protection, flags, fd, offset);
	void *copy = malloc(size);
	FUZZ_CHECK(copy && pread(fd, copy, size, offset) == (ssize_t)size);
	pthread_mutex_lock(&copies_lock);
	FUZZ_CHECK(tw_succeeded(TW_PUSH(&copies, copy)));
	pthread_mutex_unlock(&copies_lock);
	return copy;
}

int __wrap_munmap(void *address, size_t size)
{
	pthread_mutex_lock(&copies_lock);
	size_t at = copies.count;
	while (at && copies.items[at - 1] != address)
		at--;
	if (at) {
		copies.items[at - 1] = copies.items[--copies.count];
		copies.items[copies.count] = NULL;
		free(address);
	}
	pthread_mutex_unlock(&copies_lock);
	return at ? 0 : __real_munmap(address, size);
}

// Giving back the pages of such a copy would lose its bytes.
int __wrap_madvise(void *address, size_t size, int advice)
{
	(void)address, (void)size, (void)advice;
	return 0;
}

void fuzz_set_peer(struct tw_bytes replies)
{
	peer_replies = replies;
}

int __wrap_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
		       struct addrinfo **out)
{
	static struct addrinfo pair = { .ai_family = AF_UNIX };
	(void)host, (void)port, (void)hints;
	*out = &pair;
	return 0;
}

void __wrap_freeaddrinfo(struct addrinfo *all)
{
	(void)all;
}

// Every socket is one of a pair. Its peer has said as much as fits, and will say no more.
int __wrap_socket(int family, int type, int protocol)
{
	int ends[2];
	(void)family, (void)protocol;
	FUZZ_CHECK(!socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, ends));
	tw_close_at(&peer);
	peer = ends[1];
	if (peer_replies.size)
		send(peer, peer_replies.data, peer_replies.size, MSG_NOSIGNAL);
	shutdown(peer, SHUT_WR);
	return ends[0];
}

int __wrap_connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
	(void)fd, (void)address, (void)size;
	return 0;
}

void fuzz_set_cache_damage(struct tw_bytes changes)
{
	cache_damage = changes;
}

// A change is an offset of two bytes, a size of one, and the new bytes. A size of 0 ends the entry.
bool __wrap_tw_cache_load(uint64_t key, struct tw_file *file, struct tw_bytes *contents)
{
	if (!__real_tw_cache_load(key, file, contents))
		return false;
	for (struct tw_reader in = tw_reader_of(cache_damage); contents->size;) {
		size_t at = tw_reader_u16(&in) % contents->size,
		       size = tw_reader_number(&in, 1) % 9;
		const uint8_t *bytes = tw_reader_take(&in, size);
		if (!bytes)
			break;
		memcpy((uint8_t *)contents->data + at, bytes, TW_MIN(size, contents->size - at));
		contents->size = size ? contents->size : at;
	}
	return true;
}
