// The recorder's plugin for qemu-user. It logs the number of each block that runs, and leaves the
// rest to the recorder: see src/record/qemu/shared.h.
#include "record/qemu/shared.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL static _Thread_local __attribute__((tls_model("initial-exec")))
#define GUEST_PAGE_BYTES 4096
#define KNOWN_RANGES 256
#define CLONE_SHARES_THREADS 0x10000

// QEMU's side, from its documentation. Debian packages no header.
struct block;
struct instruction;
typedef void call_fn(uint64_t id, unsigned cpu, int64_t number, uint64_t first, uint64_t second);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id,
					   void (*call)(uint64_t id, struct block *block));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *block,
					  void (*call)(unsigned cpu, void *data), int flags,
					  void *data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, call_fn *call);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t id,
					      void (*call)(uint64_t id, unsigned cpu,
							   int64_t number, int64_t result));
size_t qemu_plugin_tb_n_insns(const struct block *block);
struct instruction *qemu_plugin_tb_get_insn(const struct block *block, size_t index);
size_t qemu_plugin_insn_size(const struct instruction *instruction);
uint64_t qemu_plugin_insn_vaddr(const struct instruction *instruction);
void *qemu_plugin_insn_haddr(const struct instruction *instruction);

EXPORT int qemu_plugin_version = 1;
EXPORT int qemu_plugin_install(uint64_t id, const char *const *target, int argc, char **argv);

// Linux's numbers.
static const struct calls {
	int exit, clone, fork, vfork, execve, execveat, sigaction, mmap, mremap, shmat;
} a64_calls = { 93, 220, -1, -1, 221, 281, 134, 222, 216, 196 },
  a32_calls = { 1, 120, 2, 190, 11, 387, 174, 192, 163, 305 }, *calls;

static struct tw_qemu_shared *shared;
// What is added to a guest's address to get ours.
static uintptr_t guest_base;

// What /proc has said of the guest's memory. The lock guards this alone.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct range {
	uint64_t start, end;
	uint32_t file;
} ranges[KNOWN_RANGES];
static size_t ranges_added;

THREAD_LOCAL uint32_t *at, *limit;
THREAD_LOCAL struct tw_qemu_ring *ring;
THREAD_LOCAL bool is_unrecorded;
// Of the system call under way.
THREAD_LOCAL uint64_t arguments[2];

static void ring_bell(void)
{
	shared->bell++;
	if (shared->recorder_sleeps)
		tw_qemu_wake(&shared->bell);
}

static bool is_recorder_gone(void)
{
	return kill((pid_t)shared->recorder_pid, 0) && errno == ESRCH;
}

static void claim_ring(void)
{
	for (bool may_free = true; may_free && !is_recorder_gone(); usleep(1000)) {
		may_free = false;
		for (uint32_t i = 0; i < TW_QEMU_RINGS; i++) {
			uint32_t state = TW_QEMU_FREE, count = shared->ring_count;
			if (!atomic_compare_exchange_strong(&shared->rings[i].state, &state,
							    TW_QEMU_CLAIMED)) {
				may_free |= state == TW_QEMU_ENDED;
				continue;
			}
			while (count <= i &&
			       !atomic_compare_exchange_weak(&shared->ring_count, &count, i + 1))
				continue;
			ring = &shared->rings[i];
			ring->pid = (uint32_t)getpid();
			ring->tid = (uint32_t)gettid();
			ring->state = TW_QEMU_LIVE;
			return;
		}
	}
	shared->unrecorded_threads++;
}

static void hand_in_page(void)
{
	// Waking the recorder costs more than a page does, so it is done for several.
	if (++ring->filled % (TW_QEMU_RING_PAGES / 4) == 0)
		ring_bell();
	for (uint32_t read; ring && ring->filled - (read = ring->read) >= TW_QEMU_RING_PAGES;) {
		ring->waits = true;
		tw_qemu_wait(&ring->read, read, 100);
		ring->waits = false;
		if (ring->read == read && is_recorder_gone())
			ring = NULL;
	}
}

// The first word is written last, so that a thread that is killed leaves no half of a record.
static void write_value(enum tw_qemu_word kind, uint64_t value)
{
	memcpy(at + 1, &value, sizeof value);
	atomic_signal_fence(memory_order_release);
	*at = kind;
	at += TW_QEMU_VALUE_WORDS;
}

static uint64_t now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static __attribute__((noinline)) void turn_page(void)
{
	static _Alignas(TW_QEMU_ALIGNMENT) uint32_t nowhere[TW_QEMU_PAGE_WORDS];
	int saved = errno;
	if (ring)
		hand_in_page();
	else if (!is_unrecorded)
		claim_ring();
	is_unrecorded = !ring;
	at = ring ? shared->pages[ring - shared->rings][ring->filled % TW_QEMU_RING_PAGES]
		  : nowhere;
	limit = at + TW_QEMU_PAGE_WORDS;
	write_value(TW_QEMU_TIME, now_ns());
	errno = saved;
}

static void put_value(enum tw_qemu_word kind, uint64_t value)
{
	if (limit - at < TW_QEMU_VALUE_WORDS)
		turn_page();
	write_value(kind, value);
}

static __attribute__((noinline)) void run_block_near_limit(void *number)
{
	if (at == limit)
		turn_page();
	*at++ = (uint32_t)(uintptr_t)number;
}

// Every limit is aligned, so it seldom has to be read.
static void run_block(unsigned cpu, void *number)
{
	(void)cpu;
	if (__builtin_expect(!((uintptr_t)at % TW_QEMU_ALIGNMENT), 0))
		run_block_near_limit(number);
	else
		*at++ = (uint32_t)(uintptr_t)number;
}

static void run_nameless(unsigned cpu, void *unused)
{
	(void)cpu;
	(void)unused;
	put_value(TW_QEMU_NAMELESS, 0);
}

// 0 once the heap is full.
static uint32_t allocate(size_t size)
{
	uint32_t rounded = (uint32_t)(size + 7) & ~7u;
	if (shared->heap_bytes > TW_QEMU_HEAP_BYTES / 16 * 15)
		return 0;
	return 8 + atomic_fetch_add(&shared->heap_bytes, rounded);
}

// A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH".
static bool read_range(char *line, uint64_t address, struct range *out)
{
	out->start = strtoull(line, &line, 16) - guest_base;
	out->end = strtoull(line + 1, &line, 16) - guest_base;
	if (address - out->start >= out->end - out->start)
		return false;
	uint64_t offset = strtoull(line + strlen(" rwxp"), &line, 16);
	const char *path = strchr(line, '/');
	size_t size = path ? strcspn(path, "\n") : 0;
	out->file = path ? allocate(sizeof(struct tw_qemu_file) + size + 1) : 0;
	if (out->file) {
		struct tw_qemu_file *file = (struct tw_qemu_file *)(shared->heap + out->file);
		*file = (struct tw_qemu_file){ out->start, out->end, offset };
		memcpy(file->path, path, size);
	}
	return true;
}

static uint32_t find_file(uint64_t address)
{
	static char line[TW_QEMU_PATH_BYTES + 256];
	for (size_t i = 0; i < KNOWN_RANGES && i < ranges_added; i++)
		if (address >= ranges[i].start && address < ranges[i].end)
			return ranges[i].file;
	FILE *maps = fopen("/proc/self/maps", "re");
	struct range found;
	bool is_found = false;
	while (maps && !is_found && fgets(line, sizeof line, maps))
		is_found = read_range(line, address, &found);
	if (maps)
		fclose(maps);
	return is_found ? (ranges[ranges_added++ % KNOWN_RANGES] = found).file : 0;
}

static void forget_ranges(uint64_t start, uint64_t end)
{
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < KNOWN_RANGES; i++)
		if (ranges[i].start < end && start < ranges[i].end)
			ranges[i].end = 0;
	pthread_mutex_unlock(&lock);
}

static void translate(uint64_t id, struct block *block)
{
	const struct instruction *first = qemu_plugin_tb_get_insn(block, 0);
	const uint8_t *code = qemu_plugin_insn_haddr(first);
	struct tw_qemu_block made = { .address = qemu_plugin_insn_vaddr(first) };
	(void)id;
	for (size_t i = 0; code && i < qemu_plugin_tb_n_insns(block); i++) {
		const struct instruction *each = qemu_plugin_tb_get_insn(block, i);
		uint64_t offset = qemu_plugin_insn_vaddr(each) - made.address;
		// Near a page's end a size takes in the next halfword, which QEMU has only looked
		// at.
		size_t size = qemu_plugin_insn_size(each);
		if (i && made.address % GUEST_PAGE_BYTES + offset + size > GUEST_PAGE_BYTES)
			break;
		made.size_bytes = (uint16_t)(offset + size);
		made.has_short |= made.size_bytes % 4;
	}
	if (made.size_bytes) {
		pthread_mutex_lock(&lock);
		guest_base = (uintptr_t)code - made.address;
		made.file = find_file(made.address);
		pthread_mutex_unlock(&lock);
	}
	uint32_t offset = allocate(sizeof made + made.size_bytes);
	uintptr_t number = offset && shared->block_count < TW_QEMU_BLOCKS / 16 * 15
				   ? ++shared->block_count
				   : 0;
	if (number) {
		struct tw_qemu_block *kept = memcpy(shared->heap + offset, &made, sizeof made);
		if (made.size_bytes)
			memcpy(kept->bytes, code, made.size_bytes);
		shared->blocks[number] = offset;
	}
	qemu_plugin_register_vcpu_tb_exec_cb(block, number ? run_block : run_nameless, 0,
					     (void *)number);
}

static void leave_ring(void)
{
	at = limit = NULL;
	ring = NULL;
}

static void begin_call(uint64_t id, unsigned cpu, int64_t number, uint64_t first, uint64_t second)
{
	(void)id;
	(void)cpu;
	arguments[0] = calls == &a32_calls ? (uint32_t)first : first;
	arguments[1] = calls == &a32_calls ? (uint32_t)second : second;
	put_value(TW_QEMU_SYSTEM_CALL, (uint64_t)number);
	put_value(TW_QEMU_TIME, now_ns());
	if (number == calls->execve || number == calls->execveat)
		put_value(TW_QEMU_EXEC, 0);
	if (number == calls->exit && ring) {
		ring->state = TW_QEMU_ENDED;
		leave_ring();
		ring_bell();
	}
}

// QEMU says nothing of signals, so they are known by the entry to a handler. The call has
// succeeded, so the structure can be read.
static void note_handler(uint32_t signal, uint64_t action)
{
	uint64_t address = 0;
	memcpy(&address, (const void *)(guest_base + action), calls == &a32_calls ? 4 : 8);
	for (uint32_t i = 0; i < shared->handler_count && i < TW_QEMU_HANDLERS; i++)
		if (shared->handlers[i].address == address && shared->handlers[i].signal == signal)
			return;
	uint32_t index = address > (uintptr_t)SIG_IGN ? shared->handler_count++ : TW_QEMU_HANDLERS;
	if (index < TW_QEMU_HANDLERS) {
		shared->handlers[index].address = address;
		shared->handlers[index].signal = signal;
	}
}

static void end_call(uint64_t id, unsigned cpu, int64_t number, int64_t result)
{
	uint64_t address = calls == &a32_calls ? (uint32_t)result : (uint64_t)result;
	(void)id;
	(void)cpu;
	put_value(TW_QEMU_TIME, now_ns());
	put_value(TW_QEMU_RESULT, (uint64_t)result);
	if (number == calls->mmap)
		forget_ranges(address, address + arguments[1]);
	else if (number == calls->mremap || number == calls->shmat)
		forget_ranges(address, UINT64_MAX);
	else if (number == calls->sigaction && !result && arguments[1])
		note_handler((uint32_t)arguments[0], arguments[1]);
	else if (result > 0 && (number == calls->fork || number == calls->vfork ||
				(number == calls->clone && !(arguments[0] & CLONE_SHARES_THREADS))))
		put_value(TW_QEMU_CHILD, (uint64_t)result);
}

static void begin_child(void)
{
	pthread_mutex_init(&lock, NULL);
	leave_ring();
}

// QEMU 9 refuses version 1, but has kept all that is used here.
static __attribute__((constructor)) void choose_version(void)
{
	if (dlsym(RTLD_DEFAULT, "qemu_plugin_read_register"))
		qemu_plugin_version = 2;
}

// The target's name is the first thing in QEMU's description of itself.
int qemu_plugin_install(uint64_t id, const char *const *target, int argc, char **argv)
{
	if (argc != 1 || strncmp(*argv, "fd=", 3) != 0)
		return -1;
	int file = (int)strtol(*argv + 3, NULL, 10);
	shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
		      file, 0);
	close(file);
	if (shared == MAP_FAILED || pthread_atfork(NULL, NULL, begin_child))
		return -1;
	madvise(shared, sizeof *shared, MADV_DONTDUMP);
	calls = strcmp(*target, "aarch64") ? &a32_calls : &a64_calls;
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
	qemu_plugin_register_vcpu_syscall_cb(id, begin_call);
	qemu_plugin_register_vcpu_syscall_ret_cb(id, end_call);
	return 0;
}
