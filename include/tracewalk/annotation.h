/**
 * @file One procedure of a profile: its instructions, blocks and lines, with what each cost.
 *
 * All that an annotation gives out lives until it is closed. Later versions may add fields at the
 * end of each struct but struct tw_estimate. Each array of costs has one for each event.
 */
#ifndef TRACEWALK_ANNOTATION_H
#define TRACEWALK_ANNOTATION_H

#include <tracewalk/profile.h>

TW_BEGIN_DECLS

struct tw_annotation;

/** Stands for an index where there is none. */
#define TW_NO_INDEX UINT32_MAX

/** The evidence for estimates, from the most trusted down. */
enum tw_method {
	/** There is none. */
	TW_METHOD_NONE,
	/** The CYC packets of a trace. */
	TW_METHOD_CYCLE_PACKETS,
	/** The cycle counts in sampled branch stacks. */
	TW_METHOD_BRANCH_STACKS,
	/** Samples times their period, divided by exact counts. */
	TW_METHOD_SAMPLES_AND_COUNTS,
	/** Instructions that must run equally often are compared with the least stalled of them. */
	TW_METHOD_SAMPLES_ALONE,
};

/** Either is NaN where the evidence does not tell. */
struct tw_estimate {
	/** What one execution costs, in the annotation's unit. */
	double each;
	/** What all executions cost, as a fraction of the whole profile. */
	double share;
};

struct tw_annotation_info {
	const struct tw_procedure *procedure;
	const struct tw_cost *costs;
	uint32_t instruction_count, block_count, edge_count, line_count;
	enum tw_method method;
	/** "cycles", "nanoseconds", or "relative" to unstalled code; NULL without a method. */
	const char *unit;
	/** The events that time and numbers of runs are taken from. Either may be TW_NO_INDEX. */
	uint32_t time_event, flow_event;
	/** Whether those numbers are exact, rather than seen in sampled branch stacks. */
	bool is_flow_exact;
};

struct tw_annotated_instruction {
	/** As objdump prints it. */
	uint64_t address;
	const char *text;
	const struct tw_cost *costs;
	struct tw_estimate estimate;
	/** For the first instruction of a part that was split off, that part's name; or NULL. */
	const char *part;
	/** Where a direct branch goes, or TW_UNKNOWN; and the symbol there, whose name may be NULL.
	 */
	uint64_t target;
	struct tw_symbol target_symbol;
	/** For a conditional branch, how often it was seen to run and to be taken; or TW_UNKNOWN.
	 */
	uint64_t runs, taken;
	/** Indices. A jump within the procedure has a @c destination, which is an instruction's. */
	uint32_t block, line, destination;
	uint8_t size_bytes;
	bool is_branch;
};

/** Instructions that are entered only at the first and left, calls aside, only at the last. */
struct tw_annotated_block {
	uint32_t first, count;
	const struct tw_cost *costs;
	struct tw_estimate estimate;
	/** Or TW_UNKNOWN. */
	uint64_t runs;
};

struct tw_annotated_edge {
	/** Indices of blocks. */
	uint32_t from, to;
	/** Or TW_UNKNOWN. */
	uint64_t count;
	/** False where one block runs on into the next. */
	bool is_jump;
};

/**
 * A source line, in one copy of its function. Lines come as they would be read: in order of file
 * and number, each followed by those that were inlined at it.
 */
struct tw_annotated_line {
	struct tw_location location;
	/** The line that it was inlined at, or TW_NO_INDEX; and how many such there are. */
	uint32_t parent, depth;
	/** Of its own instructions; and with all that was inlined at it, as the estimate is. */
	const struct tw_cost *self, *inclusive;
	struct tw_estimate estimate;
};

enum tw_annotation_flags {
	/** Leave out source lines. Reading them may take longer than all the rest. */
	TW_ANNOTATE_NO_LINES = 1 << 0,
};

/** @p flags are enum tw_annotation_flags. Fails with TW_ERR_MISSING_IMAGE if the procedure has no
 * code. */
TW_API struct tw_error *tw_annotation_open(struct tw_profile *profile,
					   const struct tw_procedure *procedure,
					   enum tw_syntax syntax, uint32_t flags,
					   struct tw_annotation **out);

/** Close @p annotation, which may be NULL. */
TW_API void tw_annotation_close(struct tw_annotation *annotation);

TW_API const struct tw_annotation_info *tw_annotation_info(const struct tw_annotation *annotation);

/** These four give the one at @p index, from 0, or NULL past the last. */
TW_API const struct tw_annotated_instruction *
tw_annotation_instruction(const struct tw_annotation *annotation, uint32_t index);
TW_API const struct tw_annotated_block *tw_annotation_block(const struct tw_annotation *annotation,
							    uint32_t index);
TW_API const struct tw_annotated_edge *tw_annotation_edge(const struct tw_annotation *annotation,
							  uint32_t index);
TW_API const struct tw_annotated_line *tw_annotation_line(const struct tw_annotation *annotation,
							  uint32_t index);

TW_END_DECLS

#endif
