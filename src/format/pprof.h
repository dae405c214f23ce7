// Reading a pprof profile that has been unzipped. The numbers are those of pprof's profile.proto.
#ifndef TW_FORMAT_PPROF_H
#define TW_FORMAT_PPROF_H

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"
#include "format/protobuf.h"
#include <tracewalk/code.h>

enum tw_pprof_field {
	TW_PPROF_SAMPLE_TYPE = 1,
	TW_PPROF_SAMPLE,
	TW_PPROF_MAPPING,
	TW_PPROF_LOCATION,
	TW_PPROF_FUNCTION,
	TW_PPROF_STRING,
	TW_PPROF_DEFAULT_TYPE = 14,

	// The first field of a mapping, a location or a function.
	TW_PPROF_ID = 1,
	TW_PPROF_TYPE_NAME = 1,
	TW_PPROF_TYPE_UNIT,
	TW_PPROF_SAMPLE_LOCATIONS = 1,
	TW_PPROF_SAMPLE_VALUES,
	TW_PPROF_MAPPING_START = 2,
	TW_PPROF_MAPPING_LIMIT,
	TW_PPROF_MAPPING_OFFSET,
	TW_PPROF_MAPPING_PATH,
	TW_PPROF_MAPPING_BUILD_ID,
	TW_PPROF_MAPPING_HAS_FUNCTIONS,
	TW_PPROF_MAPPING_HAS_FILES,
	TW_PPROF_MAPPING_HAS_LINES,
	TW_PPROF_MAPPING_HAS_INLINES,
	TW_PPROF_LOCATION_MAPPING = 2,
	TW_PPROF_LOCATION_ADDRESS,
	TW_PPROF_LOCATION_LINE,
	TW_PPROF_LINE_FUNCTION = 1,
	TW_PPROF_LINE_NUMBER,
	TW_PPROF_FUNCTION_NAME = 2,
	TW_PPROF_FUNCTION_SYSTEM_NAME,
	TW_PPROF_FUNCTION_FILE,
};

struct tw_pprof_type {
	const char *name, *unit;
};

struct tw_pprof_mapping {
	uint64_t start, limit, offset;
	const char *path, *build_id;
};

struct tw_pprof_location {
	// May be NULL.
	const struct tw_pprof_mapping *mapping;
	uint64_t address;
	// For tw_pprof_next_line().
	struct tw_reader lines;
};

typedef TW_VEC(uint64_t) tw_pprof_numbers;

// Starts zeroed, and needs tw_pprof_deinit() even after a failure.
struct tw_pprof {
	TW_VEC(struct tw_pprof_type) types;
	TW_VEC(struct tw_pprof_mapping) mappings;
	TW_VEC(struct tw_pprof_location) locations;
	// Its last field is not whole.
	bool is_cut_short;
	// The sample in hand: indices of locations, the innermost first; and a value for each type.
	tw_pprof_numbers stack, values;

	struct tw_reader in;
	TW_VEC(const char *) strings;
	TW_VEC(struct tw_location) functions;
	// By id and enum tw_pprof_field.
	struct tw_map numbers;
	struct tw_arena arena;
};

bool tw_is_pprof(struct tw_bytes bytes);

struct tw_error *tw_pprof_init(struct tw_pprof *pprof, struct tw_bytes bytes);
struct tw_error *tw_pprof_next_sample(struct tw_pprof *pprof, bool *is_there);
// The innermost comes first. Names that the file does not give are NULL.
bool tw_pprof_next_line(const struct tw_pprof *pprof, struct tw_reader *lines,
			struct tw_location *out);
void tw_pprof_deinit(struct tw_pprof *pprof);

#endif
