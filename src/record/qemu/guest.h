// A process under QEMU: its blocks as spans, and the recording's picture of its code.
#ifndef TW_RECORD_QEMU_GUEST_H
#define TW_RECORD_QEMU_GUEST_H

#include "flow/lowering.h"
#include "record/mirror.h"
#include "record/qemu/shared.h"

// What all the processes of a run share.
struct tw_guest_world {
	struct tw_log *log;
	// The program can write here too, so nothing in it is trusted.
	struct tw_qemu_shared *shared;
	struct tw_mirrored_files files;
	bool is_a64;
	// Handlers' addresses, to their signal or TW_SEVERAL_SIGNALS, with TW_MAY_FAULT.
	struct tw_map handlers;
	uint32_t handler_count;
	// Processes that have been made, and not yet seen; and how many have become another
	// program.
	TW_VEC(pid_t) children;
	uint32_t exec_count;
	bool has_overflowed;
};

#define TW_SEVERAL_SIGNALS 0xff
#define TW_MAY_FAULT 0x100

struct tw_guest_region {
	uint64_t start, end, offset;
	struct tw_mirrored_file file;
};

// It starts zeroed but for the first three.
struct tw_guest {
	struct tw_guest_world *world;
	pid_t pid;
	struct tw_log_view view;
	// By block. One that has not run has no count. Their versions are counts of mappings, or
	// UINT32_MAX for those that need a closer look each time.
	TW_VEC(struct tw_span) spans;
	TW_VEC(struct tw_span_fork) forks;
	// The handlers that those know of.
	uint32_t handler_count;
	// The latest hides the others.
	TW_VEC(struct tw_guest_region) regions;
	// By the plugin's record of a file: one more than the number of its region.
	struct tw_map region_numbers;
	// By address and one more than its region: 1 << 16 | a halfword that the region lacks.
	struct tw_map patches;
	// One more than the image of memory that has no file, or 0.
	uint32_t anonymous_image;
};

// Takes in the handlers that have been set since the last call.
struct tw_error *tw_guest_learn_handlers(struct tw_guest *guest);

// Logs the block's code if it is new. `before` is how it was come to. A span without a count has no
// code that can be known.
struct tw_error *tw_guest_find(struct tw_guest *guest, uint32_t number,
			       const struct tw_lowering *before, struct tw_span *out);
// The part of a block that lies before `address`, which may be none of it.
struct tw_span tw_guest_cut(const struct tw_guest *guest, uint32_t number, uint64_t address);

void tw_guest_deinit(struct tw_guest *guest);

#endif
