/** @file Which lines, branches and functions ran, over any number of traces. */
#ifndef TRACEWALK_COVERAGE_H
#define TRACEWALK_COVERAGE_H

#include <tracewalk/choice.h>

TW_BEGIN_DECLS

enum tw_covered_kind {
	TW_COVERED_LINE,
	/** One way out of a conditional branch instruction. */
	TW_COVERED_BRANCH,
	TW_COVERED_FUNCTION,
};

/** Later versions may add fields at the end. */
struct tw_covered {
	enum tw_covered_kind kind;
	uint32_t line;
	/** As it was compiled. All items of a file have the same pointer. */
	const char *file;
	/** For a function or a branch; otherwise NULL. */
	const char *function;
	/** For a line, that of its hottest statement in each copy. With gaps it is a lower bound.
	 */
	uint64_t count;
	/** A branch's number within its line and function, times two, and one more for taken. */
	uint32_t way;
	/** The branch instruction ran, whichever way it went. */
	bool was_reached;
	/** Its count is 0, but a gap may hide that it ran. */
	bool is_unknown;
};

/** One thread at a time may use it. */
struct tw_coverage;

/**
 * @p choice may be NULL, and must otherwise outlive the result. Unless it has `only`, the libraries
 * under /lib and /usr/lib are left out.
 */
TW_API struct tw_error *tw_coverage_open(const struct tw_choice *choice, struct tw_coverage **out);

/**
 * Add the code with line information of each image that ran. @p excerpt may be NULL, and @p trace
 * may be closed afterwards. Fails as tw_walk_open() does, and with TW_ERR_CANCELLED.
 */
TW_API struct tw_error *tw_coverage_add(struct tw_coverage *coverage, struct tw_trace *trace,
					const struct tw_excerpt_options *excerpt);

/** From 0, by file, kind and line; or NULL past the last. It lives until the next addition. */
TW_API const struct tw_covered *tw_coverage_item(const struct tw_coverage *coverage, size_t index);

/** Close @p coverage, which may be NULL. */
TW_API void tw_coverage_close(struct tw_coverage *coverage);

TW_END_DECLS

#endif
