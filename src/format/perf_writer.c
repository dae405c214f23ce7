#include "format/perf_writer.h"

#define ATTR_BYTES 128
#define MAX_TEXT_BYTES 4095
// The kernel hands out this number, so any but those of its built-in events will do.
#define PMU_TYPE 8
// perf adds events of its own while decoding, and then needs each record to name its event.
#define EVENT_ID 1
#define NO_CPU UINT32_MAX
#define PROT_READ_EXEC 5
#define MAP_PRIVATE_FLAG 2

// IA32_RTIT_CTL, which attr.config mirrors.
#define CTL_ENABLE 0x2001
#define CTL_TSC (1 << 10)
#define CTL_NORETCOMP (1 << 11)

static void put_words(struct tw_perf_writer *writer, const uint64_t *words, size_t count)
{
	tw_buffer_add(&writer->out, words, count * sizeof *words);
}

static uint64_t pair(uint32_t low, uint32_t high)
{
	return low | (uint64_t)high << 32;
}

static size_t padding(size_t size)
{
	return -size & 7;
}

static void put_record_header(struct tw_perf_writer *writer, enum tw_perf_type type, uint16_t misc,
			      size_t body_bytes)
{
	tw_buffer_number(&writer->out, type, 4);
	tw_buffer_number(&writer->out, misc, 2);
	tw_buffer_number(&writer->out, TW_PERF_RECORD_HEADER_BYTES + body_bytes, 2);
}

void tw_perf_write_header(struct tw_perf_writer *writer, uint64_t record_bytes)
{
	const struct tw_perf_pt_setup *setup = &writer->setup;
	const uint64_t entry_bytes = ATTR_BYTES + TW_PERF_SECTION_BYTES,
		       ids_at = TW_PERF_HEADER_BYTES, attr_at = ids_at + 8;
	const uint64_t header[TW_PERF_HEADER_BYTES / 8] = {
		tw_load(TW_PERF_MAGIC, 8), TW_PERF_HEADER_BYTES, entry_bytes, attr_at, entry_bytes,
		attr_at + entry_bytes,     record_bytes
	};
	uint64_t config = CTL_ENABLE | (setup->timed ? CTL_TSC : 0);
	uint64_t fields = TW_PERF_SAMPLE_IP | TW_PERF_SAMPLE_TID |
			  (setup->timed ? TW_PERF_SAMPLE_TIME : 0) | TW_PERF_SAMPLE_IDENTIFIER;
	uint64_t flags = TW_PERF_ATTR_EXCLUDE_KERNEL | TW_PERF_ATTR_SAMPLE_ID_ALL;
	const uint64_t attr[ATTR_BYTES / 8] = {
		pair(PMU_TYPE, ATTR_BYTES), config, 1, fields, 0, flags
	};
	put_words(writer, header, TW_COUNT(header));
	tw_buffer_number(&writer->out, EVENT_ID, 8);
	put_words(writer, attr, TW_COUNT(attr));
	put_words(writer, (const uint64_t[]){ ids_at, 8 }, 2);
}

void tw_perf_write_info(struct tw_perf_writer *writer)
{
	const struct tw_perf_pt_setup *setup = &writer->setup;
	const uint64_t words[TW_PERF_PT_WORD_COUNT] = {
		[TW_PERF_PT_PMU_TYPE] = PMU_TYPE,
		[TW_PERF_PT_TIME_SHIFT] = setup->time_shift,
		[TW_PERF_PT_TIME_MULT] = setup->time_multiplier,
		[TW_PERF_PT_TIME_ZERO] = setup->time_zero_ns,
		[TW_PERF_PT_HAS_TIME_ZERO] = setup->timed,
		[TW_PERF_PT_TSC_BIT] = CTL_TSC,
		[TW_PERF_PT_NORETCOMP_BIT] = CTL_NORETCOMP,
	};
	put_record_header(writer, TW_PERF_AUXTRACE_INFO, 0, 8 + sizeof words);
	tw_buffer_number(&writer->out, TW_PERF_AUXTRACE_INTEL_PT, 8);
	put_words(writer, words, TW_COUNT(words));
}

static void put_kernel_record(struct tw_perf_writer *writer, enum tw_perf_type type, uint16_t misc,
			      struct tw_bytes body, const char *text, struct tw_perf_origin origin)
{
	size_t text_bytes = text ? strnlen(text, MAX_TEXT_BYTES) : 0,
	       size = body.size + text_bytes + !!text;
	put_record_header(writer, type, misc,
			  size + padding(size) + 8 * (size_t)(2 + writer->setup.timed));
	tw_buffer_add(&writer->out, body.data, body.size);
	tw_buffer_add(&writer->out, text, text_bytes);
	tw_buffer_fill(&writer->out, 0, !!text + padding(size));
	tw_buffer_number(&writer->out, pair(origin.pid, origin.tid), 8);
	if (writer->setup.timed)
		tw_buffer_number(&writer->out, origin.time_ns, 8);
	tw_buffer_number(&writer->out, EVENT_ID, 8);
}

void tw_perf_write_name(struct tw_perf_writer *writer, const char *name, bool is_exec,
			struct tw_perf_origin origin)
{
	uint64_t ids = pair(origin.pid, origin.tid);
	put_kernel_record(writer, TW_PERF_COMM, is_exec ? TW_PERF_MISC_COMM_EXEC : 0,
			  (struct tw_bytes){ (const uint8_t *)&ids, sizeof ids }, name, origin);
}

void tw_perf_write_mapping(struct tw_perf_writer *writer, uint64_t start, uint64_t end,
			   uint64_t offset, const char *path, struct tw_perf_origin origin)
{
	const uint64_t words[] = {
		pair(origin.pid, origin.tid),          start, end - start, offset, 0, 0, 0,
		pair(PROT_READ_EXEC, MAP_PRIVATE_FLAG)
	};
	put_kernel_record(writer, TW_PERF_MMAP2, TW_PERF_MISC_USER,
			  (struct tw_bytes){ (const uint8_t *)words, sizeof words }, path, origin);
}

void tw_perf_write_start(struct tw_perf_writer *writer, struct tw_perf_origin origin)
{
	uint64_t ids = pair(origin.pid, origin.tid);
	put_kernel_record(writer, TW_PERF_ITRACE_START, 0,
			  (struct tw_bytes){ (const uint8_t *)&ids, sizeof ids }, NULL, origin);
}

void tw_perf_write_trace(struct tw_perf_writer *writer, uint32_t buffer, uint64_t offset,
			 struct tw_bytes trace, struct tw_perf_origin origin)
{
	const uint64_t words[] = { trace.size + padding(trace.size), offset, origin.time_ns,
				   pair(buffer, origin.tid), NO_CPU };
	put_record_header(writer, TW_PERF_AUXTRACE, 0, sizeof words);
	put_words(writer, words, TW_COUNT(words));
	tw_buffer_add(&writer->out, trace.data, trace.size);
	tw_buffer_fill(&writer->out, 0, padding(trace.size));
}
