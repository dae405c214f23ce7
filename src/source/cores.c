#include "source/cores.h"

#include "source/coresight.h"

#define SCALE_SHIFT 32

struct decoding {
	struct tw_coresight coresight;
	const struct tw_cores *cores;
	struct tw_channel *channels;
	// By context id and core: one more than a thread.
	struct tw_map threads;
};

static void deinit_decoding(struct decoding *decoding)
{
	tw_coresight_deinit(&decoding->coresight);
	tw_map_deinit(&decoding->threads);
	free(decoding->channels);
}

static struct tw_error *take_context(void *owner, struct tw_channel *channel)
{
	struct decoding *decoding = owner;
	// Units that do not trace context ids may still report one of 0.
	uint64_t id = channel->context ? channel->context : TW_UNKNOWN;
	uint32_t known = tw_map_get(&decoding->threads, id, (uint32_t)channel->number);
	if (!known) {
		const char *name = decoding->cores->cores.items[channel->number].name;
		known = 1 +
			tw_lowered_add_thread(decoding->coresight.lowered,
					      (struct tw_recorded_thread){ TW_UNKNOWN, id, name });
		TW_TRY(tw_map_set(&decoding->threads, id, (uint32_t)channel->number, known));
	}
	tw_track_switch(channel->track, known - 1, channel->track->view, false);
	return NULL;
}

static struct tw_error *add_channel(struct decoding *decoding, size_t number, struct tw_sink *sink)
{
	struct tw_lowered *lowered = decoding->coresight.lowered;
	struct tw_memory *memory = &lowered->recording->memory;
	const struct tw_core *core = &decoding->cores->cores.items[number];
	struct tw_channel *channel = &decoding->channels[number];
	*channel = (struct tw_channel){ core->etm, .number = number, .context = TW_UNKNOWN };
	TW_TRY(tw_lowered_add_track(lowered, number, TW_UNKNOWN, &channel->track));
	if (core->space != TW_NO_SPACE)
		TW_TRY(tw_memory_view(memory, core->space, (uint32_t)memory->mappings.count,
				      &channel->track->view));
	TW_TRY(take_context(decoding, channel));
	return tw_error_about(core->name, tw_sink_add(sink, channel));
}

static struct tw_error *decode_buffer(struct decoding *decoding, size_t buffer)
{
	const struct tw_cores *cores = decoding->cores;
	TW_CLEANUP(tw_sink_deinit) struct tw_sink sink = { 0 };
	TW_TRY(tw_sink_init(&sink, &decoding->coresight, cores->buffers.items[buffer]));
	for (size_t i = 0; i < cores->cores.count; i++)
		if (cores->cores.items[i].buffer == buffer)
			TW_TRY(add_channel(decoding, i, &sink));
	TW_EACH (trace, &cores->traces)
		if (trace->buffer == buffer)
			TW_TRY(tw_sink_decode(&sink, trace->bytes));
	return tw_sink_break(&sink);
}

static struct tw_error *lower(struct tw_lowered *lowered, void *context)
{
	const struct tw_cores *cores = context;
	TW_CLEANUP(deinit_decoding)
	struct decoding decoding = { { lowered, take_context, .owner = &decoding },
				     .cores = cores };
	struct tw_time_scale scale = { .shift = SCALE_SHIFT };
	TW_NEED(decoding.channels = calloc(cores->cores.count, sizeof *decoding.channels));
	TW_EACH (trace, &cores->traces)
		decoding.coresight.total_bytes += trace->bytes.size;
	for (size_t i = 0; i < cores->buffers.count; i++)
		TW_TRY(decode_buffer(&decoding, i));
	if (cores->frequency_hz)
		scale.multiplier = (UINT64_C(1000000000) << SCALE_SHIFT) / cores->frequency_hz;
	tw_coresight_finish(&decoding.coresight, scale, NULL);
	return NULL;
}

struct tw_error *tw_cores_load(struct tw_recording *recording,
			       const struct tw_open_options *options, struct tw_cores *cores,
			       uint64_t seed)
{
	uint32_t version = tw_opencsd_version();
	tw_recording_set_arm(recording, "coresight");
	TW_TRY(tw_recording_seal(recording));
	TW_TRY(tw_recording_lower(recording, options, tw_hash(seed, &version, sizeof version),
				  lower, cores, TW_OPENCSD_CRASH));
	return recording->streams.count
		       ? NULL
		       : tw_error_new(
				 TW_ERR_FORMAT,
				 "no instruction could be decoded: the trace has no sync point for "
				 "these units; check their trace ids, and whether it is in frames");
}

void tw_cores_deinit(struct tw_cores *cores)
{
	free(cores->cores.items);
	free(cores->buffers.items);
	free(cores->traces.items);
}
