/** @file The calls that a trace made: as a tree, or one function's as a list. */
#ifndef TRACEWALK_CALLS_H
#define TRACEWALK_CALLS_H

#include <tracewalk/excerpt.h>

TW_BEGIN_DECLS

/** What a call cost. */
enum tw_measure {
	TW_MEASURE_INSTRUCTIONS,
	/** In nanoseconds. */
	TW_MEASURE_TIME,
};

/** All calls of a function by one path. Later versions may add fields at the end. */
struct tw_outline_node {
	/** NULL for a thread, which has depth 0. Without a symbol, it is image+0x1234. */
	const char *function;
	/** May be NULL. */
	const char *image;
	/** It is 0 for a call that began before the trace or in a gap. */
	uint64_t calls;
	/** By enum tw_measure, with all that they called. A time may be TW_UNKNOWN. */
	uint64_t costs[2];
	/** Those that no node beneath it has. */
	uint64_t own_instructions;
	/** Where it was first entered. */
	uint64_t position;
	tw_thread_id thread;
	uint32_t depth;
};

/** Zero means the default everywhere. */
struct tw_outline_options {
	/** sizeof(struct tw_outline_options) */
	size_t size;
	const struct tw_excerpt_options *excerpt;
	/** What lies deeper counts for the node at this depth. The default and limit is 1,024. */
	uint32_t max_depth;
	/** Otherwise callees are in the order of their first calls. */
	bool is_sorted;
	enum tw_measure measure;
};

/** The call tree. A tail call ends its caller's frame, as in a backtrace. */
struct tw_outline;

/**
 * Beyond 400,000 nodes, the cheapest are merged into their parents, with a warning. The caller
 * closes the result before @p trace. Fails as tw_walk_open() does, with TW_ERR_UNSUPPORTED for the
 * measure of time in a trace that has none, and with TW_ERR_CANCELLED.
 */
TW_API struct tw_error *tw_outline_open(struct tw_trace *trace,
					const struct tw_outline_options *options,
					struct tw_outline **out);
/** From 0, each before those beneath it; or NULL past the last. */
TW_API const struct tw_outline_node *tw_outline_node(const struct tw_outline *outline,
						     size_t index);
/** Close @p outline, which may be NULL. */
TW_API void tw_outline_close(struct tw_outline *outline);

/** One call, with any tail calls that it made. Later versions may add fields at the end. */
struct tw_call_row {
	/** Among the function's calls in this thread and excerpt, from 1. */
	uint64_t number;
	/** Of its first instruction. */
	uint64_t position;
	/** By enum tw_measure. A time may be TW_UNKNOWN. */
	uint64_t costs[2];
	tw_thread_id thread;
	/** The excerpt ended first; or it has a gap. Its costs are then only lower bounds. */
	bool is_unfinished, has_gap;
};

/** Zero means the default everywhere. */
struct tw_call_list_options {
	/** sizeof(struct tw_call_list_options) */
	size_t size;
	const struct tw_excerpt_options *excerpt;
	/** Keep that many of the costliest calls. The default is none. */
	uint64_t top;
	enum tw_measure measure;
	/**
	 * Is given every call, until it says false. They come in order, but for a recursive call
	 * that holds over a million others: that comes when it ends.
	 */
	bool (*receive)(void *context, const struct tw_call_row *call);
	void *context;
};

/** Later versions may add fields at the end. */
struct tw_call_list_info {
	/** All calls; and those with neither a gap nor a missing end, which the figures are of. */
	uint64_t calls, whole_calls;
	/** By enum tw_measure. Recursive calls count again. */
	uint64_t totals[2];
	bool has_time;
};

/** One function's calls, summed up in memory that does not grow with their number. */
struct tw_call_list;

/**
 * @p function is a name as for tw_sites_open() or as an outline has it, or any address inside the
 * function. Inlined copies are no calls. Fails as those two do. The caller closes the result before
 * @p trace.
 */
TW_API struct tw_error *tw_call_list_open(struct tw_trace *trace, const char *function,
					  const struct tw_call_list_options *options,
					  struct tw_call_list **out);
TW_API const struct tw_call_list_info *tw_call_list_info(const struct tw_call_list *list);
/** The kept calls, from 0 and costliest first; or NULL past the last. */
TW_API const struct tw_call_row *tw_call_list_row(const struct tw_call_list *list, size_t index);
/**
 * A call that costs within 1% of the least amount that @p share of the whole calls do not exceed.
 * For 0 and 1 it is exact. NULL if there are no whole calls, or no such measure.
 */
TW_API const struct tw_call_row *tw_call_list_quantile(const struct tw_call_list *list,
						       enum tw_measure measure, double share);
/** How many whole calls cost less than @p limit. It is exact for a number of eight binary digits
 * and then zeros. */
TW_API uint64_t tw_call_list_count_below(const struct tw_call_list *list, enum tw_measure measure,
					 uint64_t limit);
/** Close @p list, which may be NULL. */
TW_API void tw_call_list_close(struct tw_call_list *list);

/** What one function or source line cost in each of two calls, without its callees. */
struct tw_contrast_row {
	/** For a line, the function that it is in. */
	const char *function;
	/** For a function, the functions from the call's own down to it, between " > ". */
	const char *path;
	/** For a line; otherwise NULL. */
	const char *file;
	uint32_t line;
	/** By call: how often the function was called, or the line's hottest instruction ran. */
	uint64_t counts[2];
	/** By call, and by enum tw_measure. A line has no time. */
	uint64_t costs[2][2];
	/** By call: where the function was first entered, or 0. */
	uint64_t positions[2];
};

/** What one call did that another did not. */
struct tw_contrast;

/**
 * Of @p excerpt, which may be NULL, the range is not used. The caller closes the result before
 * @p trace. Fails as tw_outline_open() does.
 */
TW_API struct tw_error *tw_contrast_open(struct tw_trace *trace, const struct tw_call_row calls[2],
					 enum tw_measure measure,
					 const struct tw_excerpt_options *excerpt,
					 struct tw_contrast **out);
/**
 * From 0, or NULL past the last. Functions come first and then lines, each by how much more the
 * first call spent there. Those that cost the same in both are left out.
 */
TW_API const struct tw_contrast_row *tw_contrast_row(const struct tw_contrast *contrast,
						     size_t index);
/** Close @p contrast, which may be NULL. */
TW_API void tw_contrast_close(struct tw_contrast *contrast);

TW_END_DECLS

#endif
