// The instructions that lie around an address, as against those that ran.
#ifndef TW_PROMPT_DISASSEMBLY_H
#define TW_PROMPT_DISASSEMBLY_H

#include "base/vec.h"
#include <tracewalk/cursor.h>

// A zeroed one is empty.
struct disassembly {
	TW_VEC(uint64_t) addresses;
	uint32_t space;
	enum tw_mode mode;
};

// That of a frame's code. The cursor's own is known best.
struct tw_error *disassembly_mode(struct tw_trace *trace, const struct tw_point *point,
				  const struct tw_frame *frame, enum tw_mode *out);
// Reads the frame's function; or, where that is unknown or huge, some of it.
struct tw_error *disassembly_read(struct disassembly *disassembly, struct tw_trace *trace,
				  enum tw_mode mode, const struct tw_frame *frame);
// Whether it holds the instruction that the frame is at.
bool disassembly_has(const struct disassembly *disassembly, const struct tw_frame *frame);
void disassembly_deinit(struct disassembly *disassembly);

// The index of the last instruction that starts at or before `address`.
size_t disassembly_find(const struct disassembly *disassembly, uint64_t address);

#endif
