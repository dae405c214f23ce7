// The procedures of a profile's binaries, each with the parts that the compiler split off it.
#ifndef TW_ANALYSIS_PROCEDURES_H
#define TW_ANALYSIS_PROCEDURES_H

#include "analysis/profile.h"

struct tw_profile_procedure {
	// First, so that the public interface can give it out and take it back.
	struct tw_procedure info;
	struct tw_binary *binary;
	uint64_t end;
	uint32_t number;
};

struct tw_procedure_part {
	uint64_t start, end;
	// NULL for the procedure's own.
	const char *name;
};

typedef TW_VEC(struct tw_procedure_part) tw_procedure_parts;

// By symbols, or else by unwind tables. `out` may become NULL.
struct tw_error *tw_procedure_at(struct tw_binaries *binaries, struct tw_binary *binary,
				 uint64_t address, struct tw_profile_procedure **out);
// The same, or else by the place's label.
struct tw_error *tw_procedure_of_place(struct tw_profile *profile, uint32_t number,
				       struct tw_profile_procedure **out);
// Its own part comes first.
struct tw_error *tw_procedure_list_parts(struct tw_binaries *binaries,
					 const struct tw_profile_procedure *procedure,
					 tw_procedure_parts *parts);

// The source of an address, or of a place, which may only have a label. The procedure's own line
// is the first level.
struct tw_error *tw_binary_source(struct tw_binaries *binaries, const struct tw_binary *binary,
				  uint64_t address, struct tw_source_facts *out);
struct tw_error *tw_place_source(struct tw_profile *profile, uint32_t number,
				 struct tw_source_facts *out);

// The code from `address` to the end of its segment, or nothing.
struct tw_bytes tw_binary_code(const struct tw_binary *binary, uint64_t address);
// The mode of the code at `address`, once the symbols have been read.
struct tw_code_mark tw_binary_mark(const struct tw_binary *binary, uint64_t address);

#endif
