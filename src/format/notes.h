// The notes of a .tw recording: all that it says besides flow and the bytes of images.
//
// Each is a type, some numbers, a text and some bytes. Threads, images, spaces and mappings are
// numbered from 0 in the order of their notes.
#ifndef TW_FORMAT_NOTES_H
#define TW_FORMAT_NOTES_H

#include "base/buffer.h"

#define TW_NOTE_MAX_NUMBERS 8

// The comments list the numbers. A reader skips types and further numbers that it does not know.
enum tw_note_type {
	// Zero, multiplier and shift, which turn time stamp counts into nanoseconds; the most
	// instructions between two of them; and any whole count. The last note counts.
	TW_NOTE_CLOCK = 1,
	// pid, tid. Its flow has the thread's number as its subject.
	TW_NOTE_THREAD,
	// Thread. The text is its name.
	TW_NOTE_NAME,
	// Size, which is 0 for memory with no file; pid, for such memory; whether the text names
	// even that.
	TW_NOTE_IMAGE,
	// One more than the number of the space that it was forked from, or 0.
	TW_NOTE_SPACE,
	// Space, start, end, image, offset in the image. Any bytes replace the image's, and
	// any text is the function that they are.
	TW_NOTE_MAPPING,
	// Thread, offset in its flow, space, how many mappings had been made.
	TW_NOTE_ANCHOR,
	// These seven describe a launch: gpu/launch_notes.c has their numbers.
	TW_NOTE_DEVICE,
	TW_NOTE_GROUPS,
	TW_NOTE_THREADS,
	TW_NOTE_BASES,
	TW_NOTE_KERNEL,
	TW_NOTE_PAGE,
	TW_NOTE_OUTCOME,
	// Family, model, stepping, EAX and EBX of CPUID 0x15, nominal ratio, one more than MTCFreq.
	TW_NOTE_PROCESSOR,
	// Of a live target: the flags of source/download.c, the page table, its levels.
	TW_NOTE_MACHINE,
	// Start, end, offset in a file that the recording lacks. Its path, and its build id.
	TW_NOTE_MODULE,
	// Address. The bytes are the target's memory there.
	TW_NOTE_MEMORY,
	// Thread, whose flow ends before it should.
	TW_NOTE_CUT,
	// Image; and the one that is its debug file or PDB.
	TW_NOTE_COMPANION,
	// Offset in the next mapping, line. The text is its file.
	TW_NOTE_LINE,
	// Thread, enum tw_call_kind, address: a call that is open at its start, outermost first.
	TW_NOTE_CALL,
	// The text is the kind of flow that was packed.
	TW_NOTE_SOURCE,
	// These three are a log of values. Offset, size, group. The text is its name.
	TW_NOTE_REGISTER,
	// Size. The bytes are a zstd frame, and then the filter.
	TW_NOTE_VALUES,
	// Thread and position, for the values that come next.
	TW_NOTE_MARK,
	// These two also describe a launch.
	TW_NOTE_SETUP,
	TW_NOTE_INLINE_DATA,
	// And these four are the facts of gpu/facts.c.
	TW_NOTE_ITEMS,
	TW_NOTE_BUFFER,
	TW_NOTE_DEBUG,
	TW_NOTE_PROGRAM,
};

struct tw_note {
	enum tw_note_type type;
	// Those that are absent read as 0.
	uint64_t numbers[TW_NOTE_MAX_NUMBERS];
	// NULL is written as "".
	const char *text;
	struct tw_bytes bytes;
};

void tw_note_write(struct tw_buffer *out, const struct tw_note *note);
// False after the last whole note. The text and bytes point into `in`.
bool tw_note_read(struct tw_reader *in, struct tw_note *out);

#endif
