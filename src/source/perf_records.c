#include "format/perf_sample.h"
#include "source/perf.h"

#define MMAP_BUILD_ID_BYTES 20
#define PART_BYTES (2 * TW_MIB)

static struct tw_error *happen(struct tw_perf_source *source, const struct tw_perf_record *record,
			       struct tw_perf_happening happening)
{
	bool changes_memory = happening.type == TW_PERF_MAPPED ||
			      happening.type == TW_PERF_EXECUTED ||
			      happening.type == TW_PERF_CREATED;
	if (record->body.overrun || (source->wants_samples && !changes_memory))
		return NULL;
	happening.record = source->reader.record_count;
	happening.time_ns = record->time_ns == TW_UNKNOWN ? 0 : record->time_ns;
	happening.sequence = (uint64_t)source->happenings.count << 32;
	happening.cpu = record->cpu;
	return TW_PUSH(&source->happenings, happening);
}

static struct tw_perf_happening read_task(struct tw_reader *in, enum tw_perf_happening_type type)
{
	struct tw_perf_happening happening = { .type = type, .pid = tw_perf_read_id(in) };
	happening.tid = tw_perf_read_id(in);
	return happening;
}

static struct tw_error *add_mapped(struct tw_perf_source *source,
				   const struct tw_perf_record *record,
				   struct tw_perf_happening happening,
				   const struct tw_perf_mapped *mapped)
{
	TW_NEED(happening.mapped = tw_arena_copy(&source->arena, mapped, sizeof *mapped));
	return happen(source, record, happening);
}

static struct tw_error *read_mapping(struct tw_perf_source *source, struct tw_perf_record *record)
{
	struct tw_reader *in = &record->body;
	struct tw_perf_happening happening = read_task(in, TW_PERF_MAPPED);
	unsigned mode = record->misc & TW_PERF_MISC_MODE_MASK;
	struct tw_perf_mapped mapped = { .mapping.start = tw_reader_u64(in),
					 .is_kernel = mode == TW_PERF_MISC_KERNEL };
	mapped.mapping.end = tw_add_clamped(mapped.mapping.start, tw_reader_u64(in));
	mapped.mapping.offset = tw_reader_u64(in);
	if (record->type == TW_PERF_MMAP2) {
		// The device and inode, or a build id; then the protection and flags.
		const uint8_t *identity = tw_reader_take(in, 32);
		if (identity && (record->misc & TW_PERF_MISC_MMAP_BUILD_ID))
			mapped.build_id = tw_build_id_of(identity + 4,
							 TW_MIN(identity[0], MMAP_BUILD_ID_BYTES));
	}
	if (mode >= TW_PERF_MISC_GUEST_KERNEL || (record->misc & TW_PERF_MISC_MMAP_DATA))
		return NULL;
	TW_NEED(mapped.path = tw_arena_string(&source->arena, tw_reader_string(in)));
	return add_mapped(source, record, happening, &mapped);
}

static struct tw_error *read_poke(struct tw_perf_source *source, struct tw_perf_record *record)
{
	struct tw_reader *in = &record->body;
	uint64_t address = tw_reader_u64(in), old_bytes = tw_reader_u16(in),
		 size = tw_reader_u16(in);
	tw_reader_take(in, old_bytes);
	const uint8_t *bytes = tw_reader_take(in, size);
	if (!bytes || !size)
		return NULL;
	struct tw_perf_mapped mapped = { .mapping = { .start = address,
						      .end = tw_add_clamped(address, size) },
					 .is_kernel = true };
	TW_NEED(mapped.mapping.bytes = tw_arena_copy(&source->recording->arena, bytes, size));
	return add_mapped(source, record, (struct tw_perf_happening){ .type = TW_PERF_MAPPED },
			  &mapped);
}

static struct tw_error *read_name(struct tw_perf_source *source, struct tw_perf_record *record)
{
	struct tw_perf_happening happening =
		read_task(&record->body,
			  record->misc & TW_PERF_MISC_COMM_EXEC ? TW_PERF_EXECUTED : TW_PERF_NAMED);
	TW_NEED(happening.name = tw_arena_string(&source->recording->arena,
						 tw_reader_string(&record->body)));
	return happen(source, record, happening);
}

static struct tw_error *read_fork(struct tw_perf_source *source, struct tw_perf_record *record)
{
	struct tw_reader *in = &record->body;
	struct tw_perf_happening happening = { .type = TW_PERF_CREATED,
					       .pid = tw_perf_read_id(in) };
	happening.other = tw_perf_read_id(in);
	happening.tid = tw_perf_read_id(in);
	// perf makes up such a record for each task that was there before, and then lists its
	// memory.
	if ((record->misc & TW_PERF_MISC_FORK_EXISTING) || happening.other == happening.pid)
		happening.other = TW_UNKNOWN;
	return happen(source, record, happening);
}

static struct tw_error *read_switch(struct tw_perf_source *source, struct tw_perf_record *record)
{
	bool is_out = record->misc & TW_PERF_MISC_SWITCH_OUT;
	TW_TRY(happen(source, record,
		      (struct tw_perf_happening){ .type = is_out ? TW_PERF_SWITCHED_OUT
								 : TW_PERF_SWITCHED_IN,
						  .pid = record->pid,
						  .tid = record->tid }));
	if (!is_out || record->type != TW_PERF_SWITCH_CPU_WIDE)
		return NULL;
	struct tw_perf_happening next = read_task(&record->body, TW_PERF_SWITCHED_IN);
	return happen(source, record, next);
}

static struct tw_error *read_start(struct tw_perf_source *source, struct tw_perf_record *record)
{
	struct tw_perf_happening happening = read_task(&record->body, TW_PERF_SWITCHED_IN);
	return happen(source, record, happening);
}

static struct tw_error *read_progress(struct tw_perf_source *source, struct tw_perf_record *record)
{
	uint64_t offset = tw_reader_u64(&record->body), size = tw_reader_u64(&record->body);
	uint64_t flags = tw_reader_u64(&record->body);
	bool lost = flags & TW_PERF_AUX_TRUNCATED;
	if (source->trace_kind == TW_PERF_AUXTRACE_CORESIGHT && !record->body.overrun)
		return TW_PUSH(&source->fragments,
			       (struct tw_perf_fragment){ record->time_ns, offset, size, flags,
							  record->cpu, record->pid, record->tid,
							  source->fragments.count });
	return happen(source, record,
		      (struct tw_perf_happening){ .type = lost ? TW_PERF_OVERRAN : TW_PERF_ADVANCED,
						  .tid = record->tid,
						  .other = offset + size });
}

static struct tw_error *read_hardware_id(struct tw_perf_source *source,
					 struct tw_perf_record *record)
{
	return TW_PUSH(&source->hardware_ids,
		       (struct tw_perf_hardware_id){ record->cpu, tw_reader_u64(&record->body) });
}

static struct tw_error *read_trace(struct tw_perf_source *source, struct tw_perf_record *record)
{
	struct tw_reader *in = &record->body;
	tw_reader_u64(in);
	struct tw_perf_chunk chunk = { .offset = tw_reader_u64(in), .bytes = record->payload };
	source->recording->scale.reference = tw_reader_u64(in);
	tw_reader_u32(in);
	uint64_t tid = tw_perf_read_id(in);
	record->cpu = tw_perf_read_id(in);
	TW_TRY(tw_reader_check(in, "an AUXTRACE record"));
	if (!chunk.bytes.size || source->wants_samples)
		return NULL;
	TW_TRY(tw_perf_add_chunk(source, record->cpu, tid, chunk));
	return happen(source, record,
		      (struct tw_perf_happening){ .type = TW_PERF_DELIVERED, .tid = tid });
}

static struct tw_error *read_info(struct tw_perf_source *source, struct tw_perf_record *record)
{
	static const char *const others[] = { [2] = "Intel BTS", [4] = "Arm SPE" };
	struct tw_reader *in = &record->body;
	uint32_t kind = source->trace_kind = (uint32_t)tw_reader_u64(in);
	if (kind == TW_PERF_AUXTRACE_CORESIGHT) {
		source->etm_info.size = tw_reader_left(in);
		TW_NEED(source->etm_info.data =
				tw_arena_copy(&source->arena, in->at, tw_reader_left(in)));
		return NULL;
	}
	if (kind != TW_PERF_AUXTRACE_INTEL_PT && !source->wants_samples)
		return tw_error_new(
			TW_ERR_UNSUPPORTED,
			"its trace is %s, and this version reads only Intel PT and CoreSight",
			kind < TW_COUNT(others) && others[kind] ? others[kind]
								: "of an unknown kind");
	// Older versions of perf write fewer words.
	for (size_t i = 0; i < TW_PERF_PT_WORD_COUNT; i++)
		source->info[i] = tw_reader_u64(in);
	if (source->info[TW_PERF_PT_FILTER_BYTES])
		TW_NEED(source->filters = tw_arena_string(&source->arena, tw_reader_string(in)));
	return NULL;
}

static struct tw_error *read_time_scale(struct tw_perf_source *source,
					struct tw_perf_record *record)
{
	struct tw_time_scale *scale = &source->recording->scale;
	scale->shift = tw_reader_u64(&record->body);
	scale->multiplier = tw_reader_u64(&record->body);
	scale->zero_ns = tw_reader_u64(&record->body);
	return NULL;
}

static struct tw_error *read_lost(struct tw_perf_source *source, struct tw_perf_record *record)
{
	tw_reader_u64(&record->body);
	source->lost_records += tw_reader_u64(&record->body);
	return NULL;
}

static struct tw_error *read_lost_samples(struct tw_perf_source *source,
					  struct tw_perf_record *record)
{
	source->lost_samples += tw_reader_u64(&record->body);
	return NULL;
}

// Samples come in long runs, so it takes some of those that follow too.
static struct tw_error *read_samples(struct tw_perf_source *source, struct tw_perf_record *record)
{
	struct tw_perf_reader *reader = &source->reader;
	if (!record->event)
		return NULL;
	TW_NEED(TW_EXTEND(&source->sample_counts, reader->events.count));
	source->sample_counts.items[record->event - reader->events.items]++;
	tw_perf_count_samples(reader, TW_PERF_BATCH, source->sample_counts.items);
	return NULL;
}

static struct tw_error *note_progress(struct tw_perf_source *source, uint64_t *released)
{
	const struct tw_perf_reader *reader = &source->reader;
	struct tw_perf_part part = { tw_reader_offset(&reader->in), reader->record_count };
	tw_file_release(&source->recording->file, part.offset, released);
	if (source->parts.count &&
	    (reader->unzstd.context || reader->has_packed ||
	     part.offset < source->parts.items[source->parts.count - 1].offset + PART_BYTES))
		return NULL;
	return TW_PUSH(&source->parts, part);
}

struct tw_error *tw_perf_read_records(struct tw_perf_source *source)
{
	static struct tw_error *(*const readers[])(struct tw_perf_source *,
						   struct tw_perf_record *) = {
		[TW_PERF_MMAP] = read_mapping,
		[TW_PERF_MMAP2] = read_mapping,
		[TW_PERF_TEXT_POKE] = read_poke,
		[TW_PERF_COMM] = read_name,
		[TW_PERF_FORK] = read_fork,
		[TW_PERF_SWITCH] = read_switch,
		[TW_PERF_SWITCH_CPU_WIDE] = read_switch,
		[TW_PERF_ITRACE_START] = read_start,
		[TW_PERF_AUX] = read_progress,
		[TW_PERF_AUX_HARDWARE_ID] = read_hardware_id,
		[TW_PERF_AUXTRACE] = read_trace,
		[TW_PERF_AUXTRACE_INFO] = read_info,
		[TW_PERF_TIME_CONV] = read_time_scale,
		[TW_PERF_LOST] = read_lost,
		[TW_PERF_LOST_SAMPLES] = read_lost_samples,
		[TW_PERF_SAMPLE] = read_samples,
	};
	for (uint64_t released = 0;;) {
		struct tw_perf_record record;
		if (source->wants_samples)
			TW_TRY(note_progress(source, &released));
		TW_TRY(tw_perf_reader_next(&source->reader, &record));
		if (!record.type)
			return NULL;
		source->has_times |= record.time_ns != TW_UNKNOWN && record.time_ns;
		if (record.type < TW_COUNT(readers) && readers[record.type])
			TW_TRY(readers[record.type](source, &record));
	}
}

static int compare_places(const void *a, const void *b)
{
	return TW_COMPARE(((const struct tw_perf_happening *)a)->sequence,
			  ((const struct tw_perf_happening *)b)->sequence);
}

static int compare_times(const void *a, const void *b)
{
	int order = TW_COMPARE(((const struct tw_perf_happening *)a)->time_ns,
			       ((const struct tw_perf_happening *)b)->time_ns);
	return order ? order : compare_places(a, b);
}

void tw_perf_sort_happenings(struct tw_perf_source *source, bool by_time)
{
	TW_SORT(&source->happenings, by_time ? compare_times : compare_places);
}
