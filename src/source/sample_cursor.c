#include "source/sample_cursor.h"

bool tw_sample_cursor_is_serial(const struct tw_perf_samples *samples, uint64_t wanted)
{
	TW_EACH (event, &samples->source.reader.events)
		if (event->sample_type & (wanted | TW_PERF_SAMPLE_READ))
			return true;
	return false;
}

void tw_sample_cursor_start(struct tw_sample_cursor *cursor, size_t part)
{
	const struct tw_perf_source *source = &cursor->samples->source;
	const struct tw_perf_part *start = &source->parts.items[part];
	uint64_t end =
		part + 1 < source->parts.count ? start[1].offset : source->reader.in.end_offset;
	if (cursor->reader.is_copy)
		tw_file_forget(&source->recording->file, cursor->released,
			       cursor->reader.in.end_offset - cursor->released);
	tw_perf_reader_copy(&cursor->reader, &source->reader, start->offset, end,
			    start->record_count);
	cursor->released = start->offset;
}

// As in perf, each counter that has moved since it was last read makes a sample of its event.
static struct tw_error *read_counters(struct tw_sample_cursor *cursor,
				      struct tw_sample_batch *batch)
{
	struct tw_perf_brief brief = *cursor->briefs;
	// A counter that threads inherit is read for each of them apart.
	uint32_t thread = batch->recorder->flags & TW_PERF_ATTR_INHERIT ? brief.tid : 0;
	batch->count = 0;
	for (uint64_t id, value;
	     batch->count < TW_PERF_BATCH &&
	     tw_perf_next_counter(batch->recorder, &batch->fields.counters, &id, &value);) {
		uint32_t event = tw_map_get(&cursor->reader.events_by_id, id, 0);
		uint32_t number = tw_map_get(&cursor->value_numbers, id, thread);
		if (event && !number) {
			TW_TRY(TW_PUSH(&cursor->values, 0));
			number = (uint32_t)cursor->values.count;
			TW_TRY(tw_map_set(&cursor->value_numbers, id, thread, number));
		}
		if (!event || value <= cursor->values.items[number - 1])
			continue;
		brief.event = event - 1;
		brief.period = value - cursor->values.items[number - 1];
		cursor->values.items[number - 1] = value;
		cursor->briefs[batch->count++] = brief;
	}
	return NULL;
}

// `has_more` is false after the last record.
static struct tw_error *read_record(struct tw_sample_cursor *cursor, struct tw_sample_batch *batch,
				    bool *has_more)
{
	struct tw_perf_record record;
	TW_TRY(tw_perf_reader_next(&cursor->reader, &record));
	*has_more = record.type;
	if (record.type != TW_PERF_SAMPLE)
		return NULL;
	batch->count = record.event && tw_perf_sample_read(&cursor->reader, &record, cursor->briefs,
							   &batch->fields);
	cursor->damaged += !batch->count;
	batch->recorder = record.event;
	return batch->count && tw_perf_reads_group(record.event) ? read_counters(cursor, batch)
								 : NULL;
}

static inline bool is_within(const struct tw_perf_period *period, uint32_t pid, uint64_t time_ns)
{
	return period->pid == pid && time_ns - period->first_ns < period->end_ns - period->first_ns;
}

static struct tw_error *find_views(struct tw_sample_cursor *cursor, struct tw_sample_batch *batch)
{
	const uint32_t kernel_view = cursor->samples->kernel_view;
	const uint64_t untimed = cursor->samples->is_timed ? 0 : cursor->reader.record_count;
	struct tw_perf_period period = { 0 };
	for (size_t i = 0, count = batch->count; i < count; i++) {
		const struct tw_perf_brief *brief = &cursor->briefs[i];
		uint64_t time_ns = untimed ? untimed : brief->time_ns;
		if (TW_UNLIKELY(!is_within(&period, brief->pid, time_ns))) {
			struct tw_perf_period *recent =
				&cursor->recent[brief->pid % TW_COUNT(cursor->recent)];
			if (!is_within(recent, brief->pid, time_ns))
				TW_TRY(tw_perf_samples_find(cursor->samples, brief->pid, time_ns,
							    recent));
			period = *recent;
		}
		uint32_t view = brief->mode == TW_PERF_MISC_KERNEL ? kernel_view : period.view;
		batch->samples[i] =
			(struct tw_sample){ brief->address,
					    brief->mode > TW_PERF_MISC_USER ? TW_VIEW_GUEST : view,
					    brief->event, brief->period };
	}
	batch->view = period.view;
	return NULL;
}

struct tw_error *tw_sample_cursor_read(struct tw_sample_cursor *cursor,
				       struct tw_sample_batch *batch)
{
	struct tw_perf_reader *reader = &cursor->reader;
	batch->count = 0;
	for (bool has_more = true; has_more && !batch->count;) {
		tw_file_release(&cursor->samples->source.recording->file,
				tw_reader_offset(&reader->in), &cursor->released);
		batch->recorder = NULL;
		batch->count = tw_perf_read_briefs(reader, cursor->wanted | TW_PERF_SAMPLE_READ,
						   cursor->briefs, TW_PERF_BATCH);
		if (!batch->count)
			TW_TRY(read_record(cursor, batch, &has_more));
	}
	return find_views(cursor, batch);
}

void tw_sample_cursor_deinit(struct tw_sample_cursor *cursor)
{
	tw_perf_reader_deinit(&cursor->reader);
	free(cursor->values.items);
	tw_map_deinit(&cursor->value_numbers);
}
