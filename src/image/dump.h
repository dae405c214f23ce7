// The memory of a machine or a process at one moment, of which only what is asked for is read.
#ifndef TW_IMAGE_DUMP_H
#define TW_IMAGE_DUMP_H

#include "base/arena.h"
#include "base/file.h"
#include "base/map.h"
#include "image/layout.h"
#include <tracewalk/trace.h>

#include <pthread.h>

// The bytes at some addresses; or, if `data` is NULL, addresses that are missing.
struct tw_area {
	uint64_t start, end;
	const uint8_t *data;
};

// They are sorted once all have been added.
typedef TW_VEC(struct tw_area) tw_areas;

// A file, or a part of one, that was mapped.
struct tw_module {
	const char *name;
	uint64_t start, end, offset;
	struct tw_build_id id;
	bool is_pe;
	// For that. Either may be unknown.
	uint32_t timestamp;
	const char *pdb_path;
};

struct tw_dump_page {
	uint64_t address;
	// NULL if it is missing.
	const uint8_t *data;
};

// Once it has been read, any thread may look things up.
struct tw_dump {
	// As the container of struct tw_trace_info.
	const char *kind;
	// Unless the owner keeps the file.
	struct tw_file file;
	// A machine's memory is physical. That of a process has no other addresses than its own.
	bool is_physical;
	tw_areas areas;
	// If set, it takes their place. It is called once for a page, under the lock, and what it
	// gives must live as long as the dump.
	const uint8_t *(*fetch)(struct tw_dump *dump, uint64_t page);
	void (*close)(struct tw_dump *dump);
	void *context;
	// The size of raw memory. No other kind has an end.
	uint64_t end;

	// The page table of the processor, or 0; and its depth.
	uint64_t root;
	unsigned levels;
	// Paging was off, so code lies at its physical address.
	bool is_unpaged;
	// Windows keeps a page that it has taken from a process, and its entry still points there.
	bool has_standby_pages;
	// The bit that AMD's memory encryption sets in entries.
	uint64_t encryption_mask;
	// How far a Linux kernel lay from where it was linked, and its id.
	uint64_t kernel_offset;
	struct tw_build_id kernel_id;

	struct tw_cpu cpu;
	bool is_32_bit;
	// Or 0.
	uint64_t pid;
	TW_VEC(struct tw_module) modules;
	// What Windows' IPT driver had traced, if the dump holds that.
	struct tw_bytes ipt;
	// What the user should know of it, or NULL.
	const char *warning;

	pthread_mutex_t lock;
	TW_VEC(struct tw_dump_page) pages;
	struct tw_map page_numbers;
	struct tw_arena arena;
};

struct tw_error *tw_dump_open(struct tw_dump **out);
void tw_dump_close(struct tw_dump *dump);
TW_DEFINE_AUTO(tw_dump);

// Adds those of `size` bytes at `offset` that `file` has.
struct tw_error *tw_areas_add(tw_areas *list, uint64_t address, struct tw_bytes file,
			      uint64_t offset, uint64_t size);
// Where two overlap, the one that starts later counts, or else the one later in the file.
struct tw_error *tw_areas_sort(tw_areas *list);
// Each of these three gives an area that holds `address`, present or missing.
struct tw_area tw_areas_find(const tw_areas *list, uint64_t address);
// By the dump's own addresses.
struct tw_area tw_dump_find(struct tw_dump *dump, uint64_t address);
// As a program sees memory under the page table at `root`, or under the dump's own for 0.
struct tw_area tw_dump_find_virtual(struct tw_dump *dump, uint64_t root, uint64_t address);

// These copy what there is, leave the rest of `out` as it was, and say whether all was there.
bool tw_dump_read(struct tw_dump *dump, uint64_t address, void *out, size_t size);
bool tw_dump_read_virtual(struct tw_dump *dump, uint64_t address, void *out, size_t size);

// The page table that a value of CR3 names.
static inline uint64_t tw_root_of(uint64_t cr3)
{
	return cr3 & 0x000ffffffffff000;
}

// Takes what the control registers of an x86 processor say of paging.
void tw_dump_set_paging(struct tw_dump *dump, uint64_t cr0, uint64_t cr3, uint64_t cr4,
			bool is_64_bit);

#endif
