#include "format/perf_reader.h"

#include "base/limits.h"
#include "format/perf_header.h"

#define ID_FIELDS                                                                                  \
	(TW_PERF_SAMPLE_TID | TW_PERF_SAMPLE_TIME | TW_PERF_SAMPLE_ID | TW_PERF_SAMPLE_STREAM_ID | \
	 TW_PERF_SAMPLE_CPU | TW_PERF_SAMPLE_IDENTIFIER)
#define FIELDS_BEFORE_ID                                                                           \
	(TW_PERF_SAMPLE_IP | TW_PERF_SAMPLE_TID | TW_PERF_SAMPLE_TIME | TW_PERF_SAMPLE_ADDR)
// perf's buffers are smaller than this.
#define MAX_PAYLOAD_BYTES ((uint64_t)1 << 36)

bool tw_is_perf(struct tw_bytes file)
{
	return file.size >= 8 &&
	       (!memcmp(file.data, TW_PERF_MAGIC, 8) || !memcmp(file.data, "2ELIFREP", 8));
}

struct tw_error *tw_perf_reader_init(struct tw_perf_reader *reader, struct tw_bytes file)
{
	reader->file = file;
	return tw_perf_header_read(reader);
}

void tw_perf_reader_copy(struct tw_perf_reader *copy, const struct tw_perf_reader *reader,
			 uint64_t start, uint64_t end, uint64_t record_count)
{
	tw_perf_reader_deinit(copy);
	*copy = (struct tw_perf_reader){ .events = reader->events,
					 .record_count = record_count,
					 .file = reader->file,
					 .in = tw_reader_at(reader->file, start, end - start),
					 .is_copy = true,
					 .promised_end = reader->promised_end,
					 .events_by_id = reader->events_by_id };
}

void tw_perf_reader_deinit(struct tw_perf_reader *reader)
{
	if (!reader->is_copy) {
		free(reader->events.items);
		tw_map_deinit(&reader->events_by_id);
	}
	free(reader->build_ids.items);
	tw_arena_deinit(&reader->arena);
	tw_unzstd_deinit(&reader->unzstd);
	tw_buffer_deinit(&reader->unpacked);
}

const char *tw_perf_event_name(const struct tw_perf_event *event, struct tw_arena *arena)
{
	static const char *const generic[][10] = {
		{ "cycles", "instructions", "cache-references", "cache-misses", "branches",
		  "branch-misses", "bus-cycles", "stalled-cycles-frontend",
		  "stalled-cycles-backend", "ref-cycles" },
		{ "cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations",
		  "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy" },
	};
	if (event->name)
		return tw_arena_string(arena, event->name);
	if (event->type < TW_COUNT(generic) && event->config < TW_COUNT(generic[0]))
		return generic[event->type][event->config];
	return tw_arena_format(arena, "type=%" PRIu32 ",config=0x%" PRIx64, event->type,
			       event->config);
}

// All events keep their id in the same place. Records that perf made up have none, and are the
// first's.
const struct tw_perf_event *tw_perf_find_event(const struct tw_perf_reader *reader, uint32_t type,
					       struct tw_bytes body)
{
	if (reader->events.count == 1)
		return reader->events.items;
	uint64_t fields = reader->events.items[0].sample_type;
	struct tw_reader in = tw_reader_of(body);
	bool has_identifier = fields & TW_PERF_SAMPLE_IDENTIFIER;
	if (type == TW_PERF_SAMPLE)
		tw_reader_take(&in,
			       has_identifier ? 0 : tw_perf_field_bytes(fields & FIELDS_BEFORE_ID));
	else
		tw_reader_take(&in, tw_reader_left(&in) - 8 -
					    (has_identifier
						     ? 0
						     : tw_perf_field_bytes(
							       fields & (TW_PERF_SAMPLE_STREAM_ID |
									 TW_PERF_SAMPLE_CPU))));
	uint32_t found = has_identifier || (fields & TW_PERF_SAMPLE_ID)
				 ? tw_map_get(&reader->events_by_id, tw_reader_u64(&in), 0)
				 : 0;
	return &reader->events.items[found ? found - 1 : 0];
}

static void read_sample_id(struct tw_perf_record *record)
{
	uint64_t fields = record->event->sample_type & ID_FIELDS;
	struct tw_reader in = record->body;
	if (!(record->event->flags & TW_PERF_ATTR_SAMPLE_ID_ALL) ||
	    !tw_reader_take(&in, tw_reader_left(&in) - tw_perf_field_bytes(fields)))
		return;
	if (fields & TW_PERF_SAMPLE_TID) {
		record->pid = tw_perf_read_id(&in);
		record->tid = tw_perf_read_id(&in);
	}
	if (fields & TW_PERF_SAMPLE_TIME)
		record->time_ns = tw_reader_u64(&in);
	tw_reader_take(
		&in, tw_perf_field_bytes(fields & (TW_PERF_SAMPLE_ID | TW_PERF_SAMPLE_STREAM_ID)));
	if (fields & TW_PERF_SAMPLE_CPU)
		record->cpu = tw_perf_read_id(&in);
}

// False, with `in` overrun, if no whole record is there.
static inline bool take_record(struct tw_reader *in, struct tw_perf_record *out)
{
	*out = (struct tw_perf_record){
		.pid = TW_UNKNOWN, .tid = TW_UNKNOWN, .cpu = TW_UNKNOWN, .time_ns = TW_UNKNOWN
	};
	uint32_t type = tw_reader_u32(in);
	out->misc = tw_reader_u16(in);
	out->body = tw_reader_part(in, (uint64_t)tw_reader_u16(in) - TW_PERF_RECORD_HEADER_BYTES);
	in->overrun |= !type;
	out->type = in->overrun ? 0 : type;
	return out->type;
}

static struct tw_error *stop_early(struct tw_perf_reader *reader, const char *cause,
				   uint64_t offset)
{
	reader->in.at = reader->in.end;
	reader->has_packed = false;
	if (!reader->cut_short)
		TW_NEED(reader->cut_short = tw_arena_format(&reader->arena, "%s at byte %" PRIu64,
							    cause, offset));
	return NULL;
}

// All compressed records continue one zstd stream, and a record may span two of them.
static struct tw_error *next_unpacked(struct tw_perf_reader *reader, struct tw_perf_record *out)
{
	struct tw_buffer *unpacked = &reader->unpacked;
	for (;;) {
		size_t left = unpacked->size - reader->unpacked_read;
		struct tw_reader in =
			tw_reader_at(tw_buffer_bytes(unpacked), reader->unpacked_read, left);
		if (take_record(&in, out))
			reader->unpacked_read = tw_reader_offset(&in);
		if (out->type || !reader->has_packed)
			return NULL;
		TW_TRY(tw_limit_check_unpacked(reader->unzstd.unpacked_bytes, reader->file.size,
					       "record it again without -z"));
		if (left)
			memmove(unpacked->data, unpacked->data + reader->unpacked_read, left);
		unpacked->size = left;
		reader->unpacked_read = 0;
		if (left > UINT16_MAX ||
		    !tw_succeeded(tw_unzstd_some(&reader->unzstd, &reader->packed, unpacked,
						 &reader->has_packed))) {
			unpacked->size = 0;
			TW_TRY(tw_buffer_check(unpacked));
			return stop_early(reader, "the compressed records are damaged",
					  tw_reader_offset(&reader->packed));
		}
	}
}

static struct tw_error *take_payload(struct tw_perf_reader *reader, struct tw_perf_record *record,
				     uint64_t record_offset)
{
	struct tw_reader body = record->body;
	uint64_t size = tw_reader_number(&body, record->type == TW_PERF_AUXTRACE ? 8 : 4);
	uint64_t offset = tw_reader_offset(&reader->in);
	if (size > MAX_PAYLOAD_BYTES || offset + size > reader->promised_end)
		return tw_error_new(TW_ERR_FORMAT,
				    "the record at byte %" PRIu64 " has a size of %" PRIu64
				    " bytes, past the end of the file's data; the file is damaged",
				    record_offset, size);
	record->payload =
		(struct tw_bytes){ reader->in.at, TW_MIN(size, tw_reader_left(&reader->in)) };
	tw_reader_take(&reader->in, record->payload.size);
	return record->payload.size < size
		       ? stop_early(reader, "the file is cut short", reader->file.size)
		       : NULL;
}

static struct tw_error *next_stored(struct tw_perf_reader *reader, struct tw_perf_record *out)
{
	uint64_t offset = tw_reader_offset(&reader->in);
	size_t left = tw_reader_left(&reader->in);
	bool is_cut = reader->promised_end > reader->file.size;
	if (!take_record(&reader->in, out)) {
		if (!left && (!is_cut || reader->promised_end == TW_UNKNOWN))
			return NULL;
		return stop_early(reader,
				  is_cut && left <= UINT16_MAX
					  ? "the file is cut short"
					  : "a record has an impossible size or type",
				  offset);
	}
	if (out->type == TW_PERF_AUXTRACE || out->type == TW_PERF_TRACING_DATA)
		return take_payload(reader, out, offset);
	if (out->type == TW_PERF_COMPRESSED || out->type == TW_PERF_COMPRESSED2) {
		struct tw_reader body = out->body;
		reader->packed = out->type == TW_PERF_COMPRESSED
					 ? body
					 : tw_reader_part(&body, tw_reader_u64(&body));
		reader->has_packed = true;
	}
	return NULL;
}

static bool is_unpacking(const struct tw_perf_reader *reader)
{
	return reader->has_packed || reader->unpacked_read < reader->unpacked.size;
}

struct tw_reader tw_perf_reader_pending(const struct tw_perf_reader *reader)
{
	return is_unpacking(reader)
		       ? tw_reader_at(tw_buffer_bytes(&reader->unpacked), reader->unpacked_read,
				      reader->unpacked.size - reader->unpacked_read)
		       : reader->in;
}

void tw_perf_reader_pass(struct tw_perf_reader *reader, struct tw_reader in, size_t count)
{
	reader->record_count += count;
	if (is_unpacking(reader))
		reader->unpacked_read = tw_reader_offset(&in);
	else
		reader->in = in;
}

struct tw_error *tw_perf_reader_next(struct tw_perf_reader *reader, struct tw_perf_record *out)
{
	reader->record_count++;
	out->type = 0;
	if (is_unpacking(reader))
		TW_TRY(next_unpacked(reader, out));
	if (!out->type)
		TW_TRY(next_stored(reader, out));
	if (out->type >= TW_PERF_ATTR)
		return reader->is_copy ? NULL : tw_perf_header_note(reader, out);
	if (out->type && reader->events.count) {
		out->event = tw_perf_find_event(reader, out->type, tw_reader_rest(out->body));
		if (out->type != TW_PERF_SAMPLE)
			read_sample_id(out);
	}
	return NULL;
}
