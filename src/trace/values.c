#include "trace/values.h"

#include "trace/gpu/values.h"

#define KIND(kind) (1u << (kind))

void tw_value_reader_deinit(struct tw_value_reader *reader)
{
	for (size_t i = 0; i < TW_VALUE_CHUNKS_KEPT; i++) {
		tw_buffer_deinit(&reader->recent[i].bytes);
		free(reader->recent[i].accesses.items);
	}
}

static struct tw_error *unpack(struct tw_value_reader *reader, size_t chunk,
			       const tw_accesses **out)
{
	struct tw_unpacked_values *recent = reader->recent;
	size_t place = 0;
	while (place < TW_VALUE_CHUNKS_KEPT - 1 && recent[place].chunk != chunk + 1)
		place++;
	struct tw_unpacked_values found = recent[place];
	memmove(recent + 1, recent, place * sizeof *recent);
	*recent = found;
	*out = &recent->accesses;
	if (recent->chunk == chunk + 1)
		return NULL;
	recent->chunk = 0;
	TW_TRY(tw_value_chunk_unpack(&reader->log->chunks.items[chunk], &recent->bytes,
				     &recent->accesses));
	recent->chunk = chunk + 1;
	return NULL;
}

static inline bool matches(const struct tw_access_query *query, const struct tw_access *access)
{
	if (!(query->kinds & KIND(access->kind)))
		return false;
	if (access->kind == TW_ACCESS_STEP)
		return access->thread == query->address;
	return tw_overlap(query->address, query->size_bytes, access->address, access->size_bytes);
}

// Looks from `moment` to that end of its chunk.
static struct tw_error *search_chunk(struct tw_value_reader *reader,
				     const struct tw_access_query *query, struct tw_moment *moment,
				     const struct tw_access **out)
{
	const tw_accesses *accesses;
	if (query->kinds != KIND(TW_ACCESS_STEP) &&
	    !tw_value_chunk_may_touch(&reader->log->chunks.items[moment->chunk],
				      query->kinds == KIND(TW_ACCESS_REGISTER), query->address,
				      query->size_bytes))
		return NULL;
	TW_TRY(unpack(reader, moment->chunk, &accesses));
	bool is_last = moment->chunk == query->limit.chunk;
	size_t at = TW_MIN(moment->index, accesses->count);
	if (query->direction == TW_FORWARD) {
		for (size_t end = is_last ? TW_MIN(query->limit.index, accesses->count)
					  : accesses->count;
		     at < end && !*out; at += !*out)
			*out = matches(query, &accesses->items[at]) ? &accesses->items[at] : NULL;
	} else {
		for (size_t end = is_last ? query->limit.index : 0; at > end && !*out;)
			*out = matches(query, &accesses->items[--at]) ? &accesses->items[at] : NULL;
	}
	moment->index = at;
	return NULL;
}

struct tw_error *tw_values_find(struct tw_value_reader *reader, const struct tw_access_query *query,
				struct tw_moment *moment, const struct tw_access **out)
{
	bool is_forward = query->direction == TW_FORWARD;
	*out = NULL;
	while (moment->chunk < reader->log->chunks.count &&
	       (is_forward ? moment->chunk <= query->limit.chunk
			   : moment->chunk >= query->limit.chunk)) {
		if (query->lookout && query->lookout->is_stopped)
			return tw_error_new(TW_ERR_CANCELLED, "stopped");
		TW_TRY(search_chunk(reader, query, moment, out));
		if (*out)
			break;
		*moment = is_forward ? (struct tw_moment){ moment->chunk + 1, 0 }
				     : (struct tw_moment){ moment->chunk - 1, SIZE_MAX };
	}
	return NULL;
}

struct tw_error *tw_values_locate(struct tw_value_reader *reader, uint32_t thread,
				  uint64_t position, struct tw_moment *out)
{
	const struct tw_value_log *log = reader->log;
	size_t rank = thread < log->marks.count
			      ? TW_RANK(&log->marks.items[thread], position, position)
			      : 0;
	const tw_accesses *accesses;
	*out = (struct tw_moment){ 0 };
	if (!rank ||
	    (out->chunk = log->marks.items[thread].items[rank - 1].chunk) >= log->chunks.count)
		return tw_trace_error_changed();
	TW_TRY(unpack(reader, out->chunk, &accesses));
	TW_EACH (access, accesses) {
		out->index = (size_t)(access - accesses->items);
		if (access->position == position && access->thread == thread &&
		    access->kind == TW_ACCESS_STEP)
			return NULL;
	}
	return tw_trace_error_changed();
}

struct tw_access_query tw_values_query(const struct tw_value_reader *reader, uint32_t thread,
				       const struct tw_target *target)
{
	struct tw_access_query query = { KIND(TW_ACCESS_READ) | KIND(TW_ACCESS_WRITE),
					 target->address, target->size_bytes,
					 .direction = TW_BACKWARD };
	if (target->is_register) {
		query.kinds = KIND(TW_ACCESS_REGISTER);
		query.address = tw_register_address(
			thread, reader->log->registers.items[target->address].offset);
	}
	return query;
}

// The latest access settles a part of the range, and what lies on either side is looked for anew.
static struct tw_error *fill(struct tw_value_reader *reader, struct tw_access_query query,
			     struct tw_moment moment, size_t at, struct tw_value *out)
{
	const struct tw_access *access = NULL;
	if (query.size_bytes)
		TW_TRY(tw_values_find(reader, &query, &moment, &access));
	if (!access)
		return NULL;
	size_t lead = access->address - query.address < query.size_bytes
			      ? access->address - query.address
			      : 0;
	size_t skipped = query.address + lead - access->address;
	size_t size = TW_MIN(access->size_bytes - skipped, query.size_bytes - lead);
	if (access->bytes) {
		memcpy(out->bytes + at + lead, access->bytes + skipped, size);
		memset(out->is_known + at + lead, true, size);
	}
	struct tw_access_query after = query;
	after.address += lead + size;
	after.size_bytes -= lead + size;
	query.size_bytes = lead;
	TW_TRY(fill(reader, query, moment, at, out));
	return fill(reader, after, moment, at + lead + size, out);
}

struct tw_error *tw_values_read(struct tw_value_reader *reader, struct tw_access_query query,
				struct tw_moment moment, struct tw_value *out)
{
	query.size_bytes = TW_MIN(query.size_bytes, TW_VALUE_MAX_BYTES);
	*out = (struct tw_value){ .size_bytes = (uint32_t)query.size_bytes };
	return fill(reader, query, moment, 0, out);
}

bool tw_values_differ(const struct tw_value *a, const struct tw_value *b)
{
	return memcmp(a->bytes, b->bytes, a->size_bytes) != 0 ||
	       memcmp(a->is_known, b->is_known, a->size_bytes) != 0;
}

struct tw_error *tw_values_require(const struct tw_trace *trace)
{
	return trace->recording.values.chunks.count || trace->launches
		       ? NULL
		       : tw_error_new(TW_ERR_UNSUPPORTED,
				      "that needs registers and memory, and this "
				      "trace holds only the flow; a Tarmac trace or a GPU capture "
				      "has them");
}

const struct tw_register_info *tw_trace_register(const struct tw_trace *trace, uint32_t index)
{
	const struct tw_value_log *log = &trace->recording.values;
	if (trace->launches)
		return tw_gpu_register(index);
	return index < log->registers.count ? &log->registers.items[index].info : NULL;
}

static struct tw_error *begin(struct tw_cursor *cursor, const struct tw_target *target,
			      struct tw_access_query *query, struct tw_moment *now)
{
	uint32_t thread = tw_cursor_recorded_thread(cursor);
	TW_TRY(tw_values_require(cursor->trace));
	const struct tw_register_info *info =
		tw_trace_register(cursor->trace, (uint32_t)TW_MIN(target->address, UINT32_MAX));
	if (!target->size_bytes ||
	    (target->is_register && (!info || target->size_bytes > info->size_bytes)))
		return tw_error_new(TW_ERR_USAGE,
				    "the target is empty, or is no register of this trace");
	*query = tw_values_query(&cursor->values, thread, target);
	return tw_values_locate(&cursor->values, thread, cursor->point.position, now);
}

// Instructions are fetched without a word, but the trace has them all the same.
static struct tw_error *add_code(struct tw_cursor *cursor, uint64_t address, struct tw_value *value)
{
	struct tw_memory *memory = &cursor->trace->recording.memory;
	for (size_t i = 0; i < value->size_bytes; i++) {
		struct tw_extent extent;
		size_t size = 1;
		if (value->is_known[i] ||
		    !tw_memory_find(memory, cursor->point.space, address + i, &extent))
			continue;
		bool is_code = extent.mapping->bytes;
		TW_EACH (segment, &extent.mapping->image->layout.segments)
			is_code |= segment->executable && segment->offset == extent.mapping->offset;
		if (is_code)
			TW_TRY(tw_memory_read(memory, cursor->point.space, address + i,
					      &value->bytes[i], &size));
		value->is_known[i] = is_code && size;
	}
	return NULL;
}

struct tw_error *tw_cursor_value(struct tw_cursor *cursor, const struct tw_target *target,
				 struct tw_value *out)
{
	struct tw_access_query query;
	struct tw_moment now;
	struct tw_value before;
	const struct tw_access *write = NULL;
	if (cursor->trace->launches)
		return tw_launches_value(cursor, target, out);
	TW_TRY(begin(cursor, target, &query, &now));
	TW_TRY(tw_values_read(&cursor->values, query, now, out));
	struct tw_access_query recent = query;
	recent.kinds &= ~KIND(TW_ACCESS_READ);
	if (cursor->point.position > 1) {
		TW_TRY(tw_values_locate(&cursor->values, tw_cursor_recorded_thread(cursor),
					cursor->point.position - 1, &recent.limit));
		TW_TRY(tw_values_find(&cursor->values, &recent, &now, &write));
	}
	if (write) {
		TW_TRY(tw_values_read(&cursor->values, query, recent.limit, &before));
		out->is_changed = tw_values_differ(&before, out);
	}
	return target->is_register ? NULL : add_code(cursor, target->address, out);
}

tw_thread_id tw_values_thread_of(const struct tw_trace *trace, const struct tw_access *access)
{
	TW_EACH (thread, &trace->index.threads)
		if (access->position && thread->slices.items->thread == access->thread)
			return thread->info.id;
	return 0;
}

static struct tw_error *find_last_write(struct tw_cursor *cursor, const struct tw_target *target,
					tw_thread_id *thread, uint64_t *position)
{
	struct tw_access_query query;
	struct tw_moment now;
	const struct tw_access *write;
	TW_TRY(begin(cursor, target, &query, &now));
	query.kinds &= ~KIND(TW_ACCESS_READ);
	query.lookout = &cursor->lookout;
	TW_TRY(tw_values_find(&cursor->values, &query, &now, &write));
	*thread = write ? tw_values_thread_of(cursor->trace, write) : 0;
	*position = write ? write->position : 0;
	return NULL;
}

struct tw_error *tw_cursor_last_write(struct tw_cursor *cursor, const struct tw_target *target)
{
	tw_thread_id thread;
	uint64_t position;
	cursor->lookout.is_stopped = false;
	TW_TRY((cursor->trace->launches ? tw_launches_last_write
					: find_last_write)(cursor, target, &thread, &position));
	return thread ? tw_cursor_seek(cursor, thread, position)
		      : tw_error_new(TW_ERR_NOT_FOUND,
				     "no instruction of the trace has written that so far");
}
