#include "format/perf_header.h"

#define OLDEST_ATTR_BYTES 64
#define BYTES_BEFORE_BRANCH_TYPE 24
#define BUILD_ID_BYTES 20
#define UPDATE_NAME 2
// No file was ever this long, so such a size is damage and not a sign that the end is missing.
#define IMPOSSIBLE_BYTES ((uint64_t)1 << 44)

static struct tw_error *add_event(struct tw_perf_reader *reader, struct tw_reader attr,
				  struct tw_reader ids)
{
	struct tw_perf_event event = { .type = tw_reader_u32(&attr) };
	tw_reader_u32(&attr);
	event.config = tw_reader_u64(&attr);
	event.period = tw_reader_u64(&attr);
	event.sample_type = tw_reader_u64(&attr);
	event.read_format = tw_reader_u64(&attr);
	event.flags = tw_reader_u64(&attr);
	TW_TRY(tw_reader_check(&attr, "an event's description"));
	// Older files end before these, which then read as 0.
	tw_reader_take(&attr, BYTES_BEFORE_BRANCH_TYPE);
	event.branch_type = tw_reader_u64(&attr);
	event.user_registers = tw_reader_u64(&attr);
	TW_TRY(tw_reader_check(&ids, "an event's list of ids"));
	TW_TRY(TW_PUSH(&reader->events, event));
	while (tw_reader_left(&ids) >= 8)
		TW_TRY(tw_map_set(&reader->events_by_id, tw_reader_u64(&ids), 0,
				  (uint32_t)reader->events.count));
	return NULL;
}

static struct tw_error *add_build_id(struct tw_perf_reader *reader, uint16_t misc,
				     struct tw_reader in)
{
	tw_reader_u32(&in);
	const uint8_t *bytes = tw_reader_take(&in, BUILD_ID_BYTES + 4);
	const char *path = tw_reader_string(&in);
	if (in.overrun || (misc & TW_PERF_MISC_MODE_MASK) >= TW_PERF_MISC_GUEST_KERNEL)
		return NULL;
	size_t size = misc & TW_PERF_MISC_BUILD_ID_SIZE
			      ? TW_MIN(bytes[BUILD_ID_BYTES], BUILD_ID_BYTES)
			      : BUILD_ID_BYTES;
	struct tw_perf_build_id entry = { tw_arena_string(&reader->arena, path),
					  { tw_arena_copy(&reader->arena, bytes, size), size } };
	TW_NEED(entry.path && entry.id.data);
	return TW_PUSH(&reader->build_ids, entry);
}

static struct tw_error *read_build_ids(struct tw_perf_reader *reader, struct tw_reader in)
{
	while (tw_reader_left(&in) && !in.overrun) {
		tw_reader_u32(&in);
		uint16_t misc = tw_reader_u16(&in), size = tw_reader_u16(&in);
		TW_TRY(add_build_id(
			reader, misc,
			tw_reader_part(&in, (uint64_t)size - TW_PERF_RECORD_HEADER_BYTES)));
	}
	return NULL;
}

static struct tw_error *keep_text(struct tw_perf_reader *reader, struct tw_reader in,
				  const char **out)
{
	const char *text = tw_reader_string(&in);
	if (*text)
		TW_NEED(*out = tw_arena_string(&reader->arena, text));
	return NULL;
}

static struct tw_error *read_names(struct tw_perf_reader *reader, struct tw_reader in)
{
	uint32_t count = tw_reader_u32(&in), attr_bytes = tw_reader_u32(&in);
	for (size_t i = 0; i < count && i < reader->events.count; i++) {
		tw_reader_take(&in, attr_bytes);
		uint64_t ids = tw_reader_u32(&in);
		TW_TRY(keep_text(reader, tw_reader_part(&in, tw_reader_u32(&in)),
				 &reader->events.items[i].name));
		tw_reader_take(&in, 8 * ids);
	}
	return NULL;
}

static struct tw_error *read_feature(struct tw_perf_reader *reader, uint64_t feature,
				     struct tw_reader in)
{
	if (feature == TW_PERF_FEATURE_BUILD_ID)
		return read_build_ids(reader, in);
	if (feature == TW_PERF_FEATURE_CPUID)
		return keep_text(reader, tw_reader_part(&in, tw_reader_u32(&in)), &reader->cpuid);
	return feature == TW_PERF_FEATURE_EVENT_DESC ? read_names(reader, in) : NULL;
}

static struct tw_reader read_section(const struct tw_perf_reader *reader, struct tw_reader *in)
{
	uint64_t offset = tw_reader_u64(in), size = tw_reader_u64(in);
	return tw_reader_at(reader->file, offset, size);
}

static struct tw_error *read_features(struct tw_perf_reader *reader, uint64_t present)
{
	struct tw_reader table = tw_reader_at(reader->file, reader->promised_end,
					      reader->file.size - reader->promised_end);
	for (unsigned feature = 0; feature < 64; feature++) {
		if (!(present >> feature & 1))
			continue;
		struct tw_reader section = read_section(reader, &table);
		reader->lost_tail |= table.overrun || section.overrun;
		if (!table.overrun && !section.overrun)
			TW_TRY(read_feature(reader, feature, section));
		else if (feature == TW_PERF_FEATURE_BUILD_ID)
			reader->lost_build_ids = true;
	}
	return NULL;
}

static struct tw_error *read_events(struct tw_perf_reader *reader, struct tw_reader in,
				    uint64_t entry_bytes)
{
	if (in.overrun)
		return tw_error_new(TW_ERR_FORMAT,
				    "the size or offset of the list of events is past the end of "
				    "the file, which is damaged or cut short");
	if (tw_reader_left(&in) && entry_bytes < OLDEST_ATTR_BYTES + TW_PERF_SECTION_BYTES)
		return tw_error_new(
			TW_ERR_FORMAT,
			"the header gives an impossible size for events; the file is damaged");
	while (tw_reader_left(&in)) {
		struct tw_reader attr = tw_reader_part(&in, entry_bytes - TW_PERF_SECTION_BYTES);
		TW_TRY(add_event(reader, attr, read_section(reader, &in)));
		TW_TRY(tw_reader_check(&in, "an event's description"));
	}
	return NULL;
}

struct tw_error *tw_perf_header_read(struct tw_perf_reader *reader)
{
	struct tw_reader in = tw_reader_of(reader->file);
	if (tw_reader_u64(&in) != tw_load(TW_PERF_MAGIC, 8))
		return tw_error_new(
			TW_ERR_UNSUPPORTED,
			"a perf.data from a big-endian machine, which this version cannot read");
	uint64_t header_bytes = tw_reader_u64(&in);
	reader->promised_end = TW_UNKNOWN;
	reader->in = in;
	if (header_bytes == TW_PERF_PIPE_HEADER_BYTES)
		return NULL;
	uint64_t entry_bytes = tw_reader_u64(&in);
	struct tw_reader events = read_section(reader, &in);
	uint64_t offset = tw_reader_u64(&in), size = tw_reader_u64(&in);
	tw_reader_take(&in, TW_PERF_SECTION_BYTES);
	uint64_t features = header_bytes >= TW_PERF_HEADER_BYTES ? tw_reader_u64(&in) : 0;
	TW_TRY(tw_reader_check(&in, "the header"));
	TW_TRY(read_events(reader, events, entry_bytes));
	if (offset > reader->file.size || size >= IMPOSSIBLE_BYTES ||
	    header_bytes > reader->file.size)
		return tw_error_new(TW_ERR_FORMAT,
				    "a size or offset in the header is past the end of the file "
				    "(%zu bytes), which is damaged or cut short",
				    reader->file.size);
	// perf fills in the size last, so a perf that was killed leaves 0.
	bool is_whole = size && size <= reader->file.size - offset;
	reader->in =
		tw_reader_at(reader->file, offset, is_whole ? size : reader->file.size - offset);
	if (size)
		reader->promised_end = offset + size;
	reader->lost_build_ids = !is_whole && (features >> TW_PERF_FEATURE_BUILD_ID & 1);
	return is_whole ? read_features(reader, features) : NULL;
}

struct tw_error *tw_perf_header_note(struct tw_perf_reader *reader,
				     const struct tw_perf_record *record)
{
	struct tw_reader in = record->body, peek = in;
	uint64_t first = tw_reader_u64(&peek);
	if (record->type == TW_PERF_ATTR) {
		struct tw_reader attr = tw_reader_part(&in, TW_MAX(first >> 32, OLDEST_ATTR_BYTES));
		return add_event(reader, attr, in);
	}
	if (record->type == TW_PERF_BUILD_ID)
		return add_build_id(reader, record->misc, in);
	if (record->type == TW_PERF_FEATURE)
		return read_feature(reader, first, peek);
	if (record->type != TW_PERF_EVENT_UPDATE || first != UPDATE_NAME)
		return NULL;
	uint32_t event = tw_map_get(&reader->events_by_id, tw_reader_u64(&peek), 0);
	return event ? keep_text(reader, peek, &reader->events.items[event - 1].name) : NULL;
}
