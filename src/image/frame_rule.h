// How to get from a frame to its caller, by the call frame information that libdw reads.
#ifndef TW_IMAGE_FRAME_RULE_H
#define TW_IMAGE_FRAME_RULE_H

#include "image/debug_file.h"

// If it is saved, that is at this offset from the frame's address. Otherwise it is unchanged.
struct tw_saved_register {
	int64_t offset;
	bool is_saved;
};

struct tw_frame_rule {
	// The frame's address, the CFA, is this far from the stack or the frame pointer.
	int64_t frame_offset;
	struct tw_saved_register return_address, frame_pointer;
	bool uses_frame_pointer;
	// 0 if there is no rule, or it needs more than those two registers.
	uint8_t word_bytes;
};

// All of the rules at an address, which the caller frees; or NULL.
Dwarf_Frame *tw_frame_find(Dwfl_Module *module, uint64_t address);

struct tw_frame_rule tw_frame_rule_at(const struct tw_debug_file *file, uint64_t address);

#endif
