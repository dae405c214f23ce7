// What the headers of a program or library say, in any format.
#ifndef TW_IMAGE_LAYOUT_H
#define TW_IMAGE_LAYOUT_H

#include "base/reader.h"
#include "base/vec.h"

#include <tracewalk/walk.h>

#define TW_BUILD_ID_MAX_BYTES 64
#define TW_BUILD_ID_TEXT_BYTES (2 * TW_BUILD_ID_MAX_BYTES + 1)

// A size of 0 means that there is none. That of a PE image is its PDB's GUID and age.
struct tw_build_id {
	uint8_t size, bytes[TW_BUILD_ID_MAX_BYTES];
};

enum tw_image_format {
	TW_FORMAT_RAW,
	TW_FORMAT_ELF,
	TW_FORMAT_PE,
};

struct tw_load_segment {
	uint64_t address, offset, size_bytes;
	bool executable;
	// It is known that it cannot be written.
	bool is_constant;
};

// A zeroed one is of raw code.
struct tw_layout {
	enum tw_image_format format;
	// The loadable ones that have bytes in the file.
	TW_VEC(struct tw_load_segment) segments;
	struct tw_build_id build_id;
	// Whether there is a disassembler for it, and the mode of code that is not marked
	// otherwise.
	bool is_known, is_32_bit;
	enum tw_mode mode;
	// It has code to load; and that can lie only where it was linked.
	bool has_code, is_fixed;
};

void tw_layout_deinit(struct tw_layout *layout);

// The address of a byte of the image, or TW_UNKNOWN if no segment's pages hold it.
uint64_t tw_layout_address(const struct tw_layout *layout, uint64_t offset);
// Where the image holds the byte at an address, or TW_UNKNOWN.
uint64_t tw_layout_offset(const struct tw_layout *layout, uint64_t address);

struct tw_build_id tw_build_id_of(const uint8_t *bytes, size_t size);
// Allows for perf, which cuts or pads every id to 20 bytes.
bool tw_build_id_matches(const struct tw_build_id *recorded, const struct tw_build_id *found);
// Hexadecimal digits, among which dashes and braces count for nothing. False for any other text.
bool tw_build_id_parse(const char *text, size_t size, struct tw_build_id *out);
const char *tw_build_id_text(const struct tw_build_id *id, char text[TW_BUILD_ID_TEXT_BYTES]);

#endif
