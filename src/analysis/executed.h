// Each instruction that a job's excerpt ran, and how often.
#ifndef TW_ANALYSIS_EXECUTED_H
#define TW_ANALYSIS_EXECUTED_H

#include "analysis/job.h"

struct tw_executed {
	// As the image counts it, and where `mapping` has it.
	uint64_t image_address, address;
	const struct tw_mapping *mapping;
	// For a conditional branch, the second is how often it was taken.
	uint64_t count, taken_count;
	// Where a direct branch goes, in `mapping`.
	uint64_t target;
	uint8_t size_bytes;
	// An enum tw_insn_kind.
	uint8_t kind;
};

// In order of image and address. Mappings of one image are merged.
typedef TW_VEC(struct tw_executed) tw_executed_list;

// A zeroed one is empty.
struct tw_executions {
	struct tw_census census;
	tw_executed_list list;
};

struct tw_error *tw_executions_init(struct tw_executions *executions, const struct tw_job *job);
void tw_executions_deinit(struct tw_executions *executions);

// The last instruction of a block that has been counted, with no counts.
struct tw_executed tw_executed_last(const struct tw_trace *trace, uint32_t number);

// The part of a list that is of one image. It is not to be freed.
tw_executed_list tw_executed_of(const tw_executed_list *list, const struct tw_image *image);
// In such a part. NULL if that instruction never ran.
const struct tw_executed *tw_executed_at(const tw_executed_list *list, uint64_t image_address);

#endif
