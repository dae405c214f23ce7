#include "format/perf_sample.h"

#define PREFETCH_BYTES 2048
#define READ_TIMES (TW_PERF_READ_TIME_ENABLED | TW_PERF_READ_TIME_RUNNING)

static inline uint64_t read_if(struct tw_reader *in, bool is_there, uint64_t otherwise)
{
	return is_there ? tw_reader_u64(in) : otherwise;
}

static struct tw_bytes read_array(struct tw_reader *in, uint64_t count, size_t item_bytes)
{
	size_t size = TW_MIN(count, UINT32_MAX) * item_bytes;
	const uint8_t *data = tw_reader_take(in, size);
	return (struct tw_bytes){ data, data ? size : 0 };
}

// A lone counter has its times after its value; a group has them before all values.
static struct tw_reader read_counters(struct tw_reader *in, uint64_t format)
{
	size_t times = tw_perf_field_bytes(format & READ_TIMES);
	size_t each = 8 + tw_perf_field_bytes(format & (TW_PERF_READ_ID | TW_PERF_READ_LOST));
	if (!(format & TW_PERF_READ_GROUP))
		return tw_reader_part(in, each + times);
	uint64_t count = tw_reader_u64(in);
	tw_reader_take(in, times);
	return tw_reader_of(read_array(in, count, each));
}

bool tw_perf_next_counter(const struct tw_perf_event *event, struct tw_reader *counters,
			  uint64_t *id, uint64_t *value)
{
	uint64_t format = event->read_format;
	*value = tw_reader_u64(counters);
	if (!(format & TW_PERF_READ_GROUP))
		tw_reader_take(counters, tw_perf_field_bytes(format & READ_TIMES));
	*id = read_if(counters, format & TW_PERF_READ_ID, 0);
	read_if(counters, format & TW_PERF_READ_LOST, 0);
	return !counters->overrun;
}

static void read_long_fields(const struct tw_perf_event *event, struct tw_reader *in,
			     struct tw_perf_sample *out)
{
	uint64_t fields = event->sample_type;
	if (fields & TW_PERF_SAMPLE_READ)
		out->counters = read_counters(in, event->read_format);
	if (fields & TW_PERF_SAMPLE_CALLCHAIN)
		out->chain = read_array(in, tw_reader_u64(in), 8);
	if (fields & TW_PERF_SAMPLE_RAW)
		tw_reader_take(in, tw_reader_u32(in));
	if (fields & TW_PERF_SAMPLE_BRANCH_STACK) {
		uint64_t count = tw_reader_u64(in);
		read_if(in, event->branch_type & TW_PERF_BRANCH_HW_INDEX, 0);
		out->branches = read_array(in, count, TW_PERF_BRANCH_BYTES);
		if (event->branch_type & TW_PERF_BRANCH_COUNTERS)
			read_array(in, count, 8);
	}
	// A kernel thread has no ABI, and then no registers.
	if (read_if(in, fields & TW_PERF_SAMPLE_REGS_USER, 0))
		out->registers = read_array(in, tw_perf_field_bytes(event->user_registers), 1);
	uint64_t size = read_if(in, out->registers.size && (fields & TW_PERF_SAMPLE_STACK_USER), 0);
	if (!size)
		return;
	out->stack = read_array(in, size, 1);
	uint64_t filled = tw_reader_u64(in);
	out->stack.size = TW_MIN(out->stack.size, filled);
}

// Where an event's samples have their brief fields. One that is absent is masked out.
struct layout {
	struct slot {
		size_t offset;
		uint64_t mask;
	} address, task, time, period;
	uint64_t fixed_period;
	size_t size_bytes;
	uint32_t event;
};

static struct slot place_field(struct layout *layout, uint64_t is_there)
{
	struct slot slot = { is_there ? layout->size_bytes : 0, is_there ? UINT64_MAX : 0 };
	layout->size_bytes += is_there ? 8 : 0;
	return slot;
}

static struct layout lay_out(const struct tw_perf_reader *reader, const struct tw_perf_event *event)
{
	uint64_t fields = event->sample_type;
	struct layout layout = { .size_bytes = fields & TW_PERF_SAMPLE_IDENTIFIER ? 8 : 0,
				 .event = (uint32_t)(event - reader->events.items) };
	layout.address = place_field(&layout, fields & TW_PERF_SAMPLE_IP);
	layout.task = place_field(&layout, fields & TW_PERF_SAMPLE_TID);
	layout.time = place_field(&layout, fields & TW_PERF_SAMPLE_TIME);
	layout.size_bytes +=
		tw_perf_field_bytes(fields & (TW_PERF_SAMPLE_ADDR | TW_PERF_SAMPLE_ID |
					      TW_PERF_SAMPLE_STREAM_ID | TW_PERF_SAMPLE_CPU));
	layout.period = place_field(&layout, fields & TW_PERF_SAMPLE_PERIOD);
	if (!layout.period.mask)
		layout.fixed_period =
			event->flags & TW_PERF_ATTR_FREQUENCY ? 1 : TW_MAX(event->period, 1);
	layout.size_bytes = TW_MAX(layout.size_bytes, 8);
	return layout;
}

// `body` has the layout's size at least.
static inline void read_brief(const struct layout *layout, const uint8_t *body, unsigned misc,
			      struct tw_perf_brief *out)
{
	uint64_t task = tw_load(body + layout->task.offset, 8) & layout->task.mask;
	*out = (struct tw_perf_brief){
		.address = tw_load(body + layout->address.offset, 8) & layout->address.mask,
		.time_ns = tw_load(body + layout->time.offset, 8) & layout->time.mask,
		.period = (tw_load(body + layout->period.offset, 8) & layout->period.mask) |
			  layout->fixed_period,
		.pid = (uint32_t)task,
		.tid = (uint32_t)(task >> 32),
		.event = layout->event,
		.mode = misc & TW_PERF_MISC_MODE_MASK,
	};
}

bool tw_perf_sample_read(const struct tw_perf_reader *reader, const struct tw_perf_record *record,
			 struct tw_perf_brief *brief, struct tw_perf_sample *out)
{
	struct layout layout = lay_out(reader, record->event);
	struct tw_reader in = record->body;
	const uint8_t *body = tw_reader_take(&in, layout.size_bytes);
	*out = (struct tw_perf_sample){ 0 };
	if (!body)
		return false;
	read_brief(&layout, body, record->misc, brief);
	read_long_fields(record->event, &in, out);
	return !in.overrun;
}

// The size of the sample at `at`, or 0 if no whole one is there.
static inline size_t measure_sample(const uint8_t *at, const uint8_t *end)
{
	if (end - at < TW_PERF_RECORD_HEADER_BYTES)
		return 0;
	size_t size = tw_load(at + 6, 2);
	__builtin_prefetch(at + PREFETCH_BYTES);
	return tw_load(at, 4) == TW_PERF_SAMPLE && size <= (size_t)(end - at) &&
			       size >= TW_PERF_RECORD_HEADER_BYTES
		       ? size
		       : 0;
}

static inline const struct tw_perf_event *event_at(const struct tw_perf_reader *reader,
						   const uint8_t *at, size_t size)
{
	return tw_perf_find_event(reader, TW_PERF_SAMPLE,
				  (struct tw_bytes){ at + TW_PERF_RECORD_HEADER_BYTES,
						     size - TW_PERF_RECORD_HEADER_BYTES });
}

void tw_perf_count_samples(struct tw_perf_reader *reader, size_t limit, uint64_t *counts)
{
	struct tw_reader in = tw_perf_reader_pending(reader);
	const uint8_t *at = in.at;
	const bool has_several = reader->events.count > 1;
	size_t count = 0;
	for (size_t size; count < limit && (size = measure_sample(at, in.end)); count++, at += size)
		if (has_several)
			counts[event_at(reader, at, size) - reader->events.items]++;
	*counts += has_several ? 0 : count;
	in.at = at;
	tw_perf_reader_pass(reader, in, count);
}

size_t tw_perf_read_briefs(struct tw_perf_reader *reader, uint64_t refused,
			   struct tw_perf_brief *restrict briefs, size_t capacity)
{
	struct tw_reader in = tw_perf_reader_pending(reader);
	const uint8_t *at = in.at, *end = in.end;
	const bool has_several = reader->events.count > 1;
	size_t count = 0, size = reader->events.count ? measure_sample(at, end) : 0;
	// Each turn takes a run of one event.
	for (bool goes_on = true; goes_on && size;) {
		const struct tw_perf_event *event = event_at(reader, at, size);
		const struct layout layout = lay_out(reader, event);
		goes_on = false;
		while (count < capacity &&
		       size >= TW_PERF_RECORD_HEADER_BYTES + layout.size_bytes &&
		       !(event->sample_type & refused)) {
			read_brief(&layout, at + TW_PERF_RECORD_HEADER_BYTES,
				   (unsigned)tw_load(at + 4, 2), &briefs[count++]);
			size = measure_sample(at += size, end);
			if ((goes_on = has_several && size && event_at(reader, at, size) != event))
				break;
		}
	}
	in.at = at;
	tw_perf_reader_pass(reader, in, count);
	return count;
}

uint64_t tw_perf_register(const struct tw_perf_event *event, const struct tw_perf_sample *sample,
			  unsigned number)
{
	if (!sample->registers.size || !(event->user_registers >> number & 1))
		return TW_UNKNOWN;
	return tw_load(sample->registers.data +
			       tw_perf_field_bytes(event->user_registers & tw_low_bits(number)),
		       8);
}
