// The arrows that show where a procedure's jumps go.
#ifndef TW_REPORT_ARROWS_H
#define TW_REPORT_ARROWS_H

#include "base/buffer.h"
#include <tracewalk/annotation.h>

// As many as a byte has bits.
#define ARROW_LANES 8

// Short jumps take the inner lanes, and one that finds no lane has no arrow. A zeroed one is empty.
struct arrows {
	uint8_t (*cells)[ARROW_LANES];
	unsigned lane_count;
	bool is_unicode;
};

struct tw_error *arrows_init(struct arrows *arrows, const struct tw_annotation *annotation,
			     bool is_unicode);
// The gutter of an instruction's row, or of a row above it.
void arrows_add(const struct arrows *arrows, uint32_t instruction, bool is_above,
		struct tw_buffer *out);
void arrows_deinit(struct arrows *arrows);

#endif
