#include "trace/watch.h"

#include "trace/gpu/values.h"

#define PLAIN_BYTES 4

struct tw_error *tw_watches_add(struct tw_cursor *cursor, const char *text, struct tw_watch watch,
				uint32_t *number)
{
	TW_NEED(TW_RESERVE(&cursor->watches.list, 1));
	TW_AUTO(tw_sites) struct tw_sites *none = calloc(1, sizeof *none);
	TW_NEED(none);
	TW_TRY(tw_breakpoints_add(&cursor->breakpoints, text, &none, number));
	watch.number = *number;
	return TW_PUSH(&cursor->watches.list, watch);
}

bool tw_watches_count_hit(struct tw_cursor *cursor, const struct tw_watch *watch)
{
	struct tw_breakpoint *breakpoint = tw_breakpoints_find(&cursor->breakpoints, watch->number);
	bool stops = !breakpoint->ignore_count;
	breakpoint->hits++;
	breakpoint->ignore_count -= !stops;
	return stops;
}

void tw_watches_remove(struct tw_watches *watches, uint32_t number)
{
	size_t kept = 0;
	TW_EACH (watch, &watches->list)
		if (watch->number != number)
			watches->list.items[kept++] = *watch;
	watches->list.count = kept;
}

struct tw_error *tw_watchpoint_add(struct tw_cursor *cursor, const char *text,
				   enum tw_watch_kind kind, uint32_t *number)
{
	struct tw_watch watch = { .kind = kind };
	TW_TRY(tw_target_parse(cursor, text, false, PLAIN_BYTES, &watch.target));
	if (kind < TW_WATCH_CHANGE || kind > TW_WATCH_ACCESS ||
	    (watch.target.is_register && kind == TW_WATCH_READ))
		return tw_error_new(TW_ERR_USAGE,
				    "a trace shows reads only of memory; watch the register "
				    "for changes, or what it points to, as in [%s]",
				    text);
	return tw_watches_add(cursor, text, watch, number);
}

bool tw_watchpoint_target(const struct tw_cursor *cursor, uint32_t number, struct tw_target *target,
			  enum tw_watch_kind *kind)
{
	TW_EACH (watch, &cursor->watches.list) {
		if (watch->number == number && watch->kind != TW_WATCH_NOT_FINITE) {
			*target = watch->target;
			*kind = watch->kind;
			return true;
		}
	}
	return false;
}

void tw_watchpoint_values(const struct tw_cursor *cursor, struct tw_value *before,
			  struct tw_value *after)
{
	*before = cursor->watches.before;
	*after = cursor->watches.after;
}

// The part of the log that a move passes over.
struct passage {
	struct tw_value_reader *reader;
	uint32_t thread;
	enum tw_direction direction;
	struct tw_moment from, to;
};

static struct tw_moment past(struct tw_moment moment, enum tw_direction direction)
{
	return (struct tw_moment){ moment.chunk, moment.index + (direction == TW_FORWARD) };
}

// Of a large range, only the part that the access touches is compared.
static struct tw_error *is_change(const struct passage *passage, struct tw_access_query query,
				  const struct tw_access *access, struct tw_moment moment,
				  bool *out)
{
	struct tw_value before, after;
	tw_clip(&query.address, &query.size_bytes, access->address, access->size_bytes);
	TW_TRY(tw_values_read(passage->reader, query, moment, &before));
	TW_TRY(tw_values_read(passage->reader, query, past(moment, TW_FORWARD), &after));
	*out = tw_values_differ(&before, &after) || memchr(after.is_known, false, after.size_bytes);
	return NULL;
}

// If an access meets the watchpoint, the passage then ends with it.
static struct tw_error *find_hit(struct passage *passage, const struct tw_watch *watch,
				 bool *is_hit)
{
	struct tw_access_query all = tw_values_query(passage->reader, passage->thread,
						     &watch->target),
			       query = all;
	query.direction = passage->direction;
	query.limit = passage->to;
	if (watch->kind != TW_WATCH_ACCESS)
		query.kinds &=
			~(1u << (watch->kind == TW_WATCH_READ ? TW_ACCESS_WRITE : TW_ACCESS_READ));
	for (struct tw_moment at = passage->from;; at = past(at, passage->direction)) {
		const struct tw_access *access;
		TW_TRY(tw_values_find(passage->reader, &query, &at, &access));
		*is_hit = access;
		if (access && watch->kind == TW_WATCH_CHANGE)
			TW_TRY(is_change(passage, all, access, at, is_hit));
		if (*is_hit)
			passage->to = at;
		if (*is_hit || !access)
			return NULL;
	}
}

static struct tw_error *find_nearest(struct tw_cursor *cursor, struct passage *passage,
				     const struct tw_watch **out)
{
	*out = NULL;
	TW_EACH (watch, &cursor->watches.list) {
		struct tw_moment nearest = passage->to;
		bool is_hit = false;
		if (tw_breakpoints_find(&cursor->breakpoints, watch->number)->enabled)
			TW_TRY(find_hit(passage, watch, &is_hit));
		if (is_hit && (!*out || tw_moments_compare(nearest, passage->to)))
			*out = watch;
	}
	return NULL;
}

// The thread's steps on either side of an access, which may be another thread's.
static struct tw_error *find_steps(const struct passage *passage, struct tw_moment steps[2],
				   uint64_t positions[2])
{
	for (enum tw_direction side = TW_FORWARD; side <= TW_BACKWARD; side++) {
		struct tw_access_query query = { 1u << TW_ACCESS_STEP, passage->thread, 0, side,
						 .limit.chunk = side == TW_FORWARD ? SIZE_MAX : 0 };
		const struct tw_access *step;
		steps[side] = passage->to;
		TW_TRY(tw_values_find(passage->reader, &query, &steps[side], &step));
		if (!step)
			return tw_trace_error_changed();
		positions[side] = step->position;
	}
	return NULL;
}

struct tw_error *tw_watches_meet(struct tw_cursor *cursor, uint64_t from, uint64_t *to,
				 uint32_t *number)
{
	if (cursor->trace->launches)
		return tw_launches_meet_watches(cursor, from, to, number);
	struct passage whole = { &cursor->values, tw_cursor_recorded_thread(cursor),
				 .direction = *to > from ? TW_FORWARD : TW_BACKWARD };
	TW_TRY(tw_values_locate(whole.reader, whole.thread, from, &whole.from));
	TW_TRY(tw_values_locate(whole.reader, whole.thread, *to, &whole.to));
	for (;;) {
		struct passage passage = whole;
		const struct tw_watch *watch;
		struct tw_moment steps[2];
		uint64_t positions[2];
		TW_TRY(find_nearest(cursor, &passage, &watch));
		if (!watch)
			return NULL;
		TW_TRY(find_steps(&passage, steps, positions));
		if (!tw_watches_count_hit(cursor, watch)) {
			whole.from = steps[whole.direction];
			continue;
		}
		struct tw_access_query query =
			tw_values_query(whole.reader, whole.thread, &watch->target);
		*number = watch->number;
		*to = positions[whole.direction];
		TW_TRY(tw_values_read(whole.reader, query, steps[TW_BACKWARD],
				      &cursor->watches.before));
		return tw_values_read(whole.reader, query, steps[TW_FORWARD],
				      &cursor->watches.after);
	}
}
