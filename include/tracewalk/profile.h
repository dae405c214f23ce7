/**
 * @file What each address cost, merged from samples, traces and other tools' profiles.
 *
 * A profile is for one thread at a time. All that it gives out lives until it is closed, unless
 * said otherwise. Names come from the input: escape them before they reach a terminal.
 */
#ifndef TRACEWALK_PROFILE_H
#define TRACEWALK_PROFILE_H

#include <tracewalk/code.h>

TW_BEGIN_DECLS

struct tw_profile;

enum tw_grouping {
	TW_BY_PROCEDURE,
	TW_BY_IMAGE,
	TW_BY_LINE,
};

enum tw_profile_flags {
	/** Where stacks are known, work out inclusive costs for the rows. */
	TW_PROFILE_INCLUSIVE = 1 << 0,
	/** The same, and keep each distinct stack for tw_profile_save(). Memory grows with them. */
	TW_PROFILE_KEEP_STACKS = 1 << 1,
};

/** Zero means the default everywhere. */
struct tw_profile_options {
	/** sizeof(struct tw_profile_options) */
	size_t size;
	/** Any of enum tw_profile_flags. */
	uint32_t flags;
	/** An enum tw_grouping: what the rows are of. */
	uint32_t grouping;
	/** For finding images and reading traces. It and its contents must outlive the profile. */
	const struct tw_open_options *reading;
};

/** Open an empty profile. @p options may be NULL. */
TW_API struct tw_error *tw_profile_open(const struct tw_profile_options *options,
					struct tw_profile **out);

/** Close @p profile, which may be NULL, after any annotations of it. */
TW_API void tw_profile_close(struct tw_profile *profile);

/**
 * Make the ELF file at @p path the subject, before adding anything else. Procedures are then
 * sought in it alone, only its procedures and lines are ranked, and a file that has nothing of it
 * gets a warning. Fails with TW_ERR_FORMAT if it is no linked image with code, and with
 * TW_ERR_UNSUPPORTED if it is not for x86 or little-endian Arm.
 */
TW_API struct tw_error *tw_profile_choose_image(struct tw_profile *profile, const char *path);

/**
 * Add a perf.data, a callgrind file, a pprof profile, or anything that tw_trace_open() takes. What
 * is whole of a file that was cut short is used, with a warning. Fails as tw_trace_open() does;
 * part of the file may have been added by then.
 */
TW_API struct tw_error *tw_profile_add_file(struct tw_profile *profile, const char *path);

/**
 * Add instructions @p first to @p last of @p thread; or, if that is 0, the whole trace. The trace
 * may be in use on other threads, and may be closed afterwards. Fails as tw_walk_open() does.
 */
TW_API struct tw_error *tw_profile_add_trace(struct tw_profile *profile, struct tw_trace *trace,
					     tw_thread_id thread, uint64_t first, uint64_t last);

/** The warning at @p index, from 0, or NULL past the last. Any call may add more. */
TW_API const char *tw_profile_warning(const struct tw_profile *profile, size_t index);

/** Whether some input was lost, cut short, or of an image that could not be matched. */
TW_API bool tw_profile_is_incomplete(const struct tw_profile *profile);

/**
 * The events that a GPU capture adds: the lanes that executed vector instructions under the mask,
 * and that could have; the bytes that messages moved; and the 64-byte lines that each message
 * touched.
 */
#define TW_EVENT_ACTIVE_LANES "active-lanes"
#define TW_EVENT_LANE_SLOTS "lane-slots"
#define TW_EVENT_BYTES "bytes"
#define TW_EVENT_CACHE_LINES "cache-lines"

/** Events of a trace, and the units of events. */
#define TW_EVENT_EXECUTED "executed"
#define TW_EVENT_TRACED_CYCLES "traced-cycles"
#define TW_UNIT_COUNT "count"
#define TW_UNIT_CYCLES "cycles"
#define TW_UNIT_NANOSECONDS "nanoseconds"
#define TW_UNIT_RELATIVE "relative"

/** For an event that is not sampled, the two are equal. */
struct tw_cost {
	/** The number of samples. */
	uint64_t count;
	/** The sum of their periods, in the event's unit. Percentages are of this. */
	uint64_t weight;
};

/** Later versions may add fields at the end. */
struct tw_event_info {
	/** As its file names it. A trace gives "executed", and perhaps "traced-cycles". */
	const char *name;
	/** "cycles", "nanoseconds", "count", or what a pprof profile says. */
	const char *unit;
	struct tw_cost total;
	bool is_sampled;
	/** Rows have inclusive costs for it. */
	bool has_stacks;
};

/**
 * The event at @p index, from 0, or NULL past the last. Every array of costs has one for each
 * event, in this order. It lives until more is added.
 */
TW_API const struct tw_event_info *tw_profile_event(const struct tw_profile *profile, size_t index);

/** The event that best stands for time, or else the first. */
TW_API size_t tw_profile_main_event(const struct tw_profile *profile);

/** Later versions may add fields at the end. */
struct tw_procedure {
	/** Demangled, or NULL if only unwind tables tell of it. */
	const char *name;
	/** The name of its image. */
	const char *image;
	/** Its entry, as objdump prints it. TW_UNKNOWN if only its name is known. */
	uint64_t address;
	/** Whether its instructions are at hand, so that it can be annotated. */
	bool has_code;
};

typedef void tw_procedure_fn(void *context, const struct tw_procedure *procedure);

/**
 * Give @p receive each procedure that @p name may mean: a plain or mangled name, perhaps without
 * scopes and parameters, or any address inside it. Fails with TW_ERR_NOT_FOUND, and says why, if
 * there is none.
 */
TW_API struct tw_error *tw_profile_find(struct tw_profile *profile, const char *name,
					tw_procedure_fn *receive, void *context);

/** Where @p procedure begins in the source. The file is NULL if that is unknown. */
TW_API struct tw_error *tw_profile_locate(struct tw_profile *profile,
					  const struct tw_procedure *procedure,
					  struct tw_location *out);

/** As tw_code_source(). */
TW_API struct tw_error *tw_profile_source(struct tw_profile *profile,
					  const struct tw_location *location,
					  struct tw_source_line *out);

/** An image, a procedure or a line. Later versions may add fields at the end. */
struct tw_profile_row {
	const char *image;
	/** NULL by image, and for code that is in none. */
	const struct tw_procedure *procedure;
	/** By line. The file is NULL for what a procedure has without line information. */
	struct tw_location location;
	const struct tw_cost *self;
	/** With all that it called or had inlined. Each sample counts once, even in recursion. */
	const struct tw_cost *inclusive;
};

/** Sort the rows by the event at index @p event, the costliest first. */
TW_API struct tw_error *tw_profile_rank(struct tw_profile *profile, size_t event,
					bool by_inclusive);

/** The row at @p index, from 0, or NULL past the last. It lives until the next ranking. */
TW_API const struct tw_profile_row *tw_profile_row(const struct tw_profile *profile, size_t index);

/** Fill @p costs, one for each event, for the instruction at an address of a trace; see code.h. */
TW_API struct tw_error *tw_profile_costs_at(struct tw_profile *profile, struct tw_trace *trace,
					    uint32_t space, uint64_t address,
					    struct tw_cost *costs);

/**
 * Write the profile as pprof, replacing an older file only once the new one is whole. Adding that
 * file to a profile does what adding all of its inputs would.
 */
TW_API struct tw_error *tw_profile_save(struct tw_profile *profile, const char *path);

TW_END_DECLS

#endif
