// Reading a process's code, and choosing the instructions of a block.
#ifndef TW_RECORD_TRANSLATE_SCAN_H
#define TW_RECORD_TRANSLATE_SCAN_H

#include "record/mirror.h"
#include "record/translate/rewrite.h"

#define TW_SCAN_INSNS 48
#define TW_SCAN_PAGES 16

// A block runs on through conditional branches that are not taken, and through short jumps ahead.
struct tw_scan {
	struct tw_mirror *mirror;
	// Addresses at which the recorder must have a thread in its own state: those whose
	// value has a bit of `wanted_stops`.
	const struct tw_map *stops;
	const unsigned *wanted_stops;
	pid_t tid;
	// Copies of pages. They count while their `round` is the scan's.
	uint64_t round;
	struct tw_scanned_page {
		uint64_t address, round;
		bool is_executable, is_volatile;
		uint8_t bytes[TW_PAGE_BYTES];
	} pages[TW_SCAN_PAGES];

	// The block. If it has no instructions, the one at its address must run where it is.
	struct tw_guest_insn insns[TW_SCAN_INSNS];
	size_t count;
	// Where it goes on, unless its last instruction says otherwise.
	uint64_t next;
	// It is one piece, which must be compared with the memory before each run.
	bool is_volatile;
	// It is a lone jump or call, in a loop that has no conditional branch.
	bool is_silent_turn;
};

// Makes sure that the recording has the block's code. Failures go to the log.
void tw_scan_block(struct tw_scan *scan, uint64_t address);
// Whether the block sets all the arithmetic flags before anything can read one.
bool tw_scan_overwrites_flags(const struct tw_scan *scan);

#endif
