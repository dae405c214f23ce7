#include "image/layout.h"

#include "base/number.h"

#define PERF_BUILD_ID_BYTES 20

void tw_layout_deinit(struct tw_layout *layout)
{
	free(layout->segments.items);
	*layout = (struct tw_layout){ 0 };
}

uint64_t tw_layout_address(const struct tw_layout *layout, uint64_t offset)
{
	uint64_t nearby = TW_UNKNOWN;
	TW_EACH (segment, &layout->segments) {
		uint64_t within = offset - segment->offset;
		if (within < segment->size_bytes)
			return segment->address + within;
		if (segment->executable &&
		    within + TW_PAGE_BYTES < segment->size_bytes + 2 * TW_PAGE_BYTES)
			nearby = segment->address + within;
	}
	return nearby;
}

uint64_t tw_layout_offset(const struct tw_layout *layout, uint64_t address)
{
	TW_EACH (segment, &layout->segments)
		if (address - segment->address < segment->size_bytes)
			return address - segment->address + segment->offset;
	return TW_UNKNOWN;
}

struct tw_build_id tw_build_id_of(const uint8_t *bytes, size_t size)
{
	struct tw_build_id id = { .size = (uint8_t)TW_MIN(size, TW_BUILD_ID_MAX_BYTES) };
	if (size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

bool tw_build_id_matches(const struct tw_build_id *recorded, const struct tw_build_id *found)
{
	if (recorded->size != found->size &&
	    (recorded->size != PERF_BUILD_ID_BYTES || !found->size))
		return false;
	return !memcmp(recorded->bytes, found->bytes, recorded->size);
}

bool tw_build_id_parse(const char *text, size_t size, struct tw_build_id *out)
{
	struct tw_build_id id = { 0 };
	for (size_t at = 0; at < size; at++) {
		if (strchr("-{}", text[at]))
			continue;
		if (id.size == sizeof id.bytes || size - at < 2 ||
		    !tw_hex_parse(text + at++, 1, &id.bytes[id.size++]))
			return false;
	}
	*out = id;
	return true;
}

const char *tw_build_id_text(const struct tw_build_id *id, char text[TW_BUILD_ID_TEXT_BYTES])
{
	text[0] = '\0';
	for (size_t i = 0; i < id->size; i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}
