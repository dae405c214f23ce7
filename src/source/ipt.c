// What Windows' IPT driver gives for a process: an optional header, and then for each thread a
// header and its ring.
#include "source/dumped.h"

#define HEADER_BYTES 8
#define THREAD_HEADER_BYTES 28

enum timing {
	TIMING_NONE,
	TIMING_MTC,
	TIMING_CYC,
};

struct thread {
	uint64_t tid;
	uint32_t timing, mtc_freq, ratio, position, size_bytes;
};

static bool read_thread(struct tw_reader *in, struct thread *out)
{
	out->tid = tw_reader_u64(in);
	uint32_t *const fields[] = { &out->timing, &out->mtc_freq, &out->ratio, &out->position,
				     &out->size_bytes };
	for (size_t i = 0; i < TW_COUNT(fields); i++)
		*fields[i] = tw_reader_u32(in);
	return !in->overrun && out->tid && out->tid <= UINT32_MAX && out->timing <= TIMING_CYC &&
	       out->mtc_freq < 16 && out->ratio <= UINT8_MAX && out->position <= out->size_bytes;
}

// The header is a version, whether the trace is valid, and its size. A thread's id could look like
// the first two, but its upper half is no size.
static struct tw_reader skip_header(struct tw_bytes data)
{
	struct tw_reader in = tw_reader_of(data), header = in;
	uint32_t version = tw_reader_u16(&header);
	tw_reader_u16(&header);
	uint64_t size = tw_reader_u32(&header);
	return version == 1 && size
		       ? tw_reader_at(data, HEADER_BYTES, TW_MIN(size, tw_reader_left(&header)))
		       : in;
}

struct tw_error *tw_ipt_load(struct tw_recording *recording, struct tw_bytes data)
{
	const struct tw_dump *dump = recording->memory.images.dump;
	struct tw_clock_options *clock = &recording->config.clock;
	struct tw_reader in = skip_header(data);
	struct thread thread;
	bool is_whole = true;
	TW_TRY(tw_recording_seal(recording));
	while (tw_reader_left(&in) && (is_whole = read_thread(&in, &thread))) {
		struct tw_stream *stream;
		TW_TRY(tw_recording_add_thread(
			recording,
			(struct tw_recorded_thread){ dump && dump->pid ? dump->pid : TW_UNKNOWN,
						     thread.tid, NULL },
			TW_VIEW_BARE, &stream));
		size_t size = TW_MIN(thread.size_bytes, tw_reader_left(&in)),
		       position = TW_MIN(thread.position, size);
		const uint8_t *ring = tw_reader_take(&in, size);
		is_whole = size == thread.size_bytes;
		stream->starts_anywhere = true;
		stream->truncated = position < thread.position;
		TW_TRY(tw_recording_add_bytes(
			recording, stream, (struct tw_bytes){ ring + position, size - position }));
		if (!is_whole && size > position)
			TW_TRY(tw_recording_break_stream(recording, &stream));
		TW_TRY(tw_recording_add_bytes(recording, stream,
					      (struct tw_bytes){ ring, position }));
		if (thread.timing != TIMING_NONE)
			*clock = (struct tw_clock_options){ .nom_freq = thread.ratio,
							    .mtc_freq = thread.mtc_freq,
							    .has_mtc_freq = true };
	}
	if (!recording->streams.count)
		return tw_error_new(TW_ERR_FORMAT, "its Intel PT data holds no thread");
	return is_whole ? NULL
			: tw_recording_warn(recording, "the Intel PT data is cut short or damaged; "
						       "the rest of its threads is missing");
}

static bool detect(struct tw_bytes file, const struct tw_open_options *options)
{
	(void)options;
	struct tw_reader in = skip_header(file);
	struct thread thread;
	return read_thread(&in, &thread) && thread.size_bytes >= THREAD_HEADER_BYTES;
}

static struct tw_error *load(struct tw_recording *recording, const struct tw_open_options *options)
{
	(void)options;
	return tw_ipt_load(recording, recording->file.bytes);
}

const struct tw_source tw_source_ipt = {
	.name = "ipt", .takes_dump = true, .detect = detect, .load = load
};
