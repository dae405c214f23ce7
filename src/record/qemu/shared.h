// The memory that the recorder shares with the plugin in QEMU. It outlives a crash, and a forked
// process has it too.
#ifndef TW_RECORD_QEMU_SHARED_H
#define TW_RECORD_QEMU_SHARED_H

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// The threads that may live at one time.
#define TW_QEMU_RINGS 1024
#define TW_QEMU_RING_PAGES 32
#define TW_QEMU_PAGE_WORDS 16384
#define TW_QEMU_ALIGNMENT 4096
#define TW_QEMU_BLOCKS (1u << 24)
// A word that is no block's number has a value of two words after it.
#define TW_QEMU_VALUE_WORDS 3
#define TW_QEMU_HEAP_BYTES (1u << 30)
#define TW_QEMU_HANDLERS 256
#define TW_QEMU_PATH_BYTES 4096

// A word in a ring is 0 at the end of its page, or the number of a block that begins to run, or one
// of these. Each of these is followed by the two halves of a value.
enum tw_qemu_word {
	// In nanoseconds.
	TW_QEMU_TIME = TW_QEMU_BLOCKS,
	TW_QEMU_SYSTEM_CALL,
	TW_QEMU_RESULT,
	// The id of a new process, which will take a ring.
	TW_QEMU_CHILD,
	// The process is about to become another program, if it can.
	TW_QEMU_EXEC,
	// The heap is full, so a block has no number.
	TW_QEMU_NAMELESS,
};

enum tw_qemu_ring_state {
	TW_QEMU_FREE,
	TW_QEMU_CLAIMED,
	TW_QEMU_LIVE,
	TW_QEMU_ENDED,
};

// One thread's. The recorder zeroes each page that it has read.
struct tw_qemu_ring {
	_Alignas(64) _Atomic uint32_t state;
	uint32_t pid, tid;
	// Counts of pages.
	_Atomic uint32_t filled, read;
	atomic_bool waits;
};

// These two lie in the heap, and are known by their offsets in it.
struct tw_qemu_file {
	uint64_t start, end, offset;
	char path[];
};

struct tw_qemu_block {
	uint64_t address;
	// 0 if no file is mapped there.
	uint32_t file;
	uint16_t size_bytes;
	// Some instruction is of two bytes.
	bool has_short;
	uint8_t bytes[];
};

struct tw_qemu_handler {
	uint64_t address;
	// Set last.
	_Atomic uint32_t signal;
};

struct tw_qemu_shared {
	// Raised whenever there is more to read.
	_Atomic uint32_t bell;
	atomic_bool recorder_sleeps;
	uint32_t recorder_pid;
	_Atomic uint32_t ring_count, block_count, heap_bytes, handler_count, unrecorded_threads;
	struct tw_qemu_handler handlers[TW_QEMU_HANDLERS];
	struct tw_qemu_ring rings[TW_QEMU_RINGS];
	_Alignas(TW_QEMU_ALIGNMENT)
		uint32_t pages[TW_QEMU_RINGS][TW_QEMU_RING_PAGES][TW_QEMU_PAGE_WORDS];
	uint32_t blocks[TW_QEMU_BLOCKS];
	uint8_t heap[TW_QEMU_HEAP_BYTES];
};

static inline void tw_qemu_wait(_Atomic uint32_t *word, uint32_t value, long milliseconds)
{
	syscall(SYS_futex, word, FUTEX_WAIT, value,
		&(struct timespec){ 0, milliseconds * 1000000 });
}

static inline void tw_qemu_wake(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, 1);
}

#endif
