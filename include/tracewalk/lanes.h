/**
 * @file The launches, work-items and lanes of a GPU capture that has been opened as a trace.
 *
 * Each hardware thread of each launch is a thread of the trace. It runs several work-items at once,
 * one in each lane. With any other trace, what can fail here fails with TW_ERR_UNSUPPORTED.
 */
#ifndef TRACEWALK_LANES_H
#define TRACEWALK_LANES_H

#include <tracewalk/values.h>

TW_BEGIN_DECLS

/** For what a thread does as a whole. */
#define TW_NO_LANE UINT32_MAX

/** Where a struct tw_target has the shared memory of the cursor's work-group. */
#define TW_SHARED_MEMORY (UINT64_C(1) << 62)

/** Owned by the trace, and safe to print. Later versions may add fields at the end. */
struct tw_launch {
	/** Among all that the program made, from 1. A capture may leave some out. */
	uint64_t number;
	const char *kernel, *device;
	/** The global ids of its first and last work-items. */
	uint64_t first_item[3], last_item[3];
	uint64_t group_size[3];
	/** The hardware threads of a group, and the lanes of each. */
	uint32_t threads, lanes;
	/** Its threads in the trace, which go group by group. */
	tw_thread_id first_thread, last_thread;
	uint64_t instructions;
	/** How it went wrong or was stopped, and in which thread; or NULL and 0. */
	const char *problem;
	tw_thread_id problem_thread;
};

/** The launch at @p index, from 0, or NULL past the last. */
TW_API const struct tw_launch *tw_trace_launch(const struct tw_trace *trace, size_t index);

/** The launch that @p thread belongs to, or NULL. */
TW_API const struct tw_launch *tw_trace_launch_of(const struct tw_trace *trace,
						  tw_thread_id thread);

/** What a pointer argument of a kernel was. Its texts belong to the trace, and may be empty. */
struct tw_launch_buffer {
	const char *name, *type;
	/** As a struct tw_target has it. The size may be TW_UNKNOWN. */
	uint64_t address, size_bytes;
};

/** The buffer at @p index, from 0. False past the last. */
TW_API bool tw_launch_buffer(const struct tw_trace *trace, const struct tw_launch *launch,
			     size_t index, struct tw_launch_buffer *out);

/** The global id of the work-item in a lane. False if that lane has none. */
TW_API bool tw_trace_work_item(const struct tw_trace *trace, tw_thread_id thread, uint32_t lane,
			       uint64_t id[3]);

/**
 * Find a work-item in the launch with that number; or, for 0, in the first of the program's own
 * that has it. Fails with TW_ERR_USAGE, naming the range, if there is none.
 */
TW_API struct tw_error *tw_trace_find_work_item(const struct tw_trace *trace, uint64_t launch,
						const uint64_t id[3], tw_thread_id *thread,
						uint32_t *lane);

/**
 * The execution masks of @p count instructions, from position @p first on: a bit for each lane
 * that the instruction ran in, or TW_UNKNOWN if it runs whichever lanes are enabled. Fails with
 * TW_ERR_USAGE unless the thread has them all.
 */
TW_API struct tw_error *tw_trace_masks(struct tw_trace *trace, tw_thread_id thread, uint64_t first,
				       size_t count, uint64_t *masks);

#define TW_PLACE_NAME_BYTES 96

/** A register or memory, and what it held. */
struct tw_named_value {
	/** As tw_target_parse() reads it: r24.9:f, out[17], shared+0x10. Safe to print. */
	char name[TW_PLACE_NAME_BYTES];
	struct tw_element element;
	struct tw_value value;
};

/** The most that an instruction has, with the flags that it reads and writes. */
#define TW_MAX_OPERANDS 7

/** Read up to @p capacity of the registers that the cursor's instruction names, in its order. */
TW_API struct tw_error *tw_cursor_operands(struct tw_cursor *cursor, struct tw_named_value *out,
					   size_t capacity, size_t *filled);

/** An instruction, one of its lanes, and what it left there. */
struct tw_lane_result {
	tw_thread_id thread;
	/** Or TW_NO_LANE. */
	uint32_t lane;
	uint64_t position;
	struct tw_named_value result;
};

/** Told of each result, which lives until it returns. It may use the trace. False stops. */
typedef bool tw_lane_result_fn(void *context, const struct tw_lane_result *found);

enum tw_search_kind {
	TW_SEARCH_WRITES = 1,
	/** Arithmetic that gives a NaN or an infinity. */
	TW_SEARCH_NOT_FINITE,
};

enum tw_search_flags {
	TW_SEARCH_ONLY_LAST = 1 << 0,
};

/** Zero means the default everywhere. */
struct tw_search {
	/** sizeof(struct tw_search) */
	size_t size;
	enum tw_search_kind kind;
	/** Any of enum tw_search_flags. */
	uint32_t flags;
	/** For writes: memory, as for tw_target_parse(). A name is looked up in each launch. */
	const char *memory;
	/** By default, all threads. */
	tw_thread_id first_thread, last_thread;
	/** It is given how much is done, and the total. False cancels. */
	tw_progress_fn *progress;
	tw_lane_result_fn *receive;
	void *context;
};

/**
 * Search a capture, in the order in which the emulator ran it; or for writes, any trace with
 * values. An instruction is found once, however many of its lanes fit. Fails as tw_target_parse()
 * does, and with TW_ERR_CANCELLED.
 */
TW_API struct tw_error *tw_trace_search(struct tw_trace *trace, const struct tw_search *search);

/**
 * Add a breakpoint at each instruction that TW_SEARCH_NOT_FINITE would find. Its location is "nan".
 */
TW_API struct tw_error *tw_breakpoint_add_not_finite(struct tw_cursor *cursor, uint32_t *number);

/** Whether the cursor's instruction is one of those, and then what it will give. */
TW_API struct tw_error *tw_cursor_gives_not_finite(struct tw_cursor *cursor, bool *does,
						   struct tw_lane_result *out);

enum tw_origin_kind {
	TW_ORIGIN_COPIED = 1,
	TW_ORIGIN_LOADED,
	TW_ORIGIN_STORED,
	/** Arithmetic gave a NaN or an infinity because its source was one. */
	TW_ORIGIN_CARRIED,
	/** From here on, it is the last step. Its sources are what the value was made of. */
	TW_ORIGIN_MADE,
	/** The launch began with the value there. There is no instruction: the position is 0. */
	TW_ORIGIN_GIVEN,
};

#define TW_ORIGIN_MAX_SOURCES 4

/** Later versions may add fields at the end. */
struct tw_origin_step {
	enum tw_origin_kind kind;
	uint32_t source_count;
	/** As they were before the instruction. */
	struct tw_named_value sources[TW_ORIGIN_MAX_SOURCES];
	struct tw_lane_result at;
};

/** As tw_lane_result_fn, but it must not use the cursor. */
typedef bool tw_origin_fn(void *context, const struct tw_origin_step *step);

/**
 * Follow one value back through registers, memory, threads and launches to where it was made, and
 * leave the cursor on the earliest instruction that @p receive was told of. @p text is as for
 * tw_target_parse(). Fails with TW_ERR_USAGE if it names more than one element, and with
 * TW_ERR_CANCELLED if it was stopped.
 */
TW_API struct tw_error *tw_cursor_origin(struct tw_cursor *cursor, const char *text,
					 tw_origin_fn *receive, void *context);

TW_END_DECLS

#endif
