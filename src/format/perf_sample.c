#include "format/perf_sample.h"

#define READ_TIMES (TW_PERF_READ_TIME_ENABLED | TW_PERF_READ_TIME_RUNNING)
#define LONG_FIELDS                                                                                \
	(TW_PERF_SAMPLE_READ | TW_PERF_SAMPLE_CALLCHAIN | TW_PERF_SAMPLE_BRANCH_STACK |            \
	 TW_PERF_SAMPLE_REGS_USER)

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

bool tw_perf_sample_read(const struct tw_perf_record *record, struct tw_perf_sample *out)
{
	const struct tw_perf_event *event = record->event;
	struct tw_reader in = record->body;
	uint64_t fields = event->sample_type;
	read_if(&in, fields & TW_PERF_SAMPLE_IDENTIFIER, 0);
	out->address = read_if(&in, fields & TW_PERF_SAMPLE_IP, 0);
	uint64_t task = read_if(&in, fields & TW_PERF_SAMPLE_TID, 0);
	out->pid = (uint32_t)task;
	out->tid = (uint32_t)(task >> 32);
	out->time_ns = read_if(&in, fields & TW_PERF_SAMPLE_TIME, 0);
	read_if(&in, fields & TW_PERF_SAMPLE_ADDR, 0);
	read_if(&in, fields & TW_PERF_SAMPLE_ID, 0);
	read_if(&in, fields & TW_PERF_SAMPLE_STREAM_ID, 0);
	read_if(&in, fields & TW_PERF_SAMPLE_CPU, 0);
	out->period = read_if(&in, fields & TW_PERF_SAMPLE_PERIOD,
			      event->flags & TW_PERF_ATTR_FREQUENCY ? 1 : TW_MAX(event->period, 1));
	out->chain.size = out->branches.size = out->registers.size = out->stack.size = 0;
	if (!(fields & LONG_FIELDS))
		return !in.overrun;
	struct tw_reader rest = in;
	read_long_fields(event, &rest, out);
	return !rest.overrun;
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
