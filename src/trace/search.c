// Searching a whole trace's values.
#include "trace/gpu/values.h"
#include "trace/target.h"

static void read_result(struct tw_target target, const struct tw_access *access,
			struct tw_named_value *out)
{
	uint64_t start = target.address, size = target.size_bytes;
	tw_clip(&start, &size, access->address, access->size_bytes);
	*out = (struct tw_named_value){ .value.size_bytes =
						(uint32_t)TW_MIN(size, TW_VALUE_MAX_BYTES) };
	snprintf(out->name, sizeof out->name, "0x%" PRIx64, start);
	if (!access->bytes)
		return;
	memcpy(out->value.bytes, access->bytes + (start - access->address), out->value.size_bytes);
	memset(out->value.is_known, true, out->value.size_bytes);
}

static struct tw_error *search_log(struct tw_trace *trace, const struct tw_search *search)
{
	TW_CLEANUP(tw_value_reader_deinit)
	struct tw_value_reader reader = { .log = &trace->recording.values };
	bool is_backward = search->flags & TW_SEARCH_ONLY_LAST;
	struct tw_lane_result found = { .lane = TW_NO_LANE };
	struct tw_target target;
	TW_TRY(tw_memory_parse(trace, NULL, search->memory, &target, &found.result.element));
	struct tw_access_query query = { 1u << TW_ACCESS_WRITE, target.address, target.size_bytes,
					 .direction = is_backward ? TW_BACKWARD : TW_FORWARD };
	struct tw_moment at = { is_backward ? reader.log->chunks.count - 1 : 0,
				is_backward ? SIZE_MAX : 0 };
	for (size_t count = reader.log->chunks.count; at.chunk < count;) {
		const struct tw_access *access;
		query.limit = (struct tw_moment){ at.chunk, is_backward ? 0 : SIZE_MAX };
		TW_TRY(tw_values_find(&reader, &query, &at, &access));
		if (!access) {
			if (search->progress &&
			    !search->progress(search->context,
					      is_backward ? count - 1 - at.chunk : at.chunk, count))
				return tw_error_new(TW_ERR_CANCELLED, "stopped");
			continue;
		}
		at.index += !is_backward;
		tw_thread_id thread = tw_values_thread_of(trace, access);
		if (thread < search->first_thread || thread > search->last_thread ||
		    (thread == found.thread && access->position == found.position))
			continue;
		found.thread = thread;
		found.position = access->position;
		read_result(target, access, &found.result);
		if (!search->receive(search->context, &found) || is_backward)
			break;
	}
	return NULL;
}

struct tw_error *tw_trace_search(struct tw_trace *trace, const struct tw_search *given)
{
	struct tw_search search;
	TW_TRY(tw_options_copy(given, &search, sizeof search));
	bool is_writes = search.kind == TW_SEARCH_WRITES;
	if (!search.receive || (is_writes ? !search.memory : search.kind != TW_SEARCH_NOT_FINITE))
		return tw_error_new(TW_ERR_USAGE,
				    "a search needs a kind, a receiver, and for writes the memory");
	if (search.flags & ~(uint32_t)TW_SEARCH_ONLY_LAST)
		return tw_error_new(
			TW_ERR_USAGE,
			"this version of the library does not know the flags 0x%" PRIx32,
			search.flags);
	TW_TRY(is_writes ? tw_values_require(trace) : tw_launches_require(trace));
	search.first_thread += !search.first_thread;
	search.last_thread -= !search.last_thread;
	return (trace->launches ? tw_launches_search : search_log)(trace, &search);
}
