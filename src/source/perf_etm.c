// The CoreSight trace of a perf.data. The hardware starts afresh for each AUX record, so each is
// decoded by itself, in order of time, with the mappings that had been made by its end.
#include "source/coresight.h"
#include "source/perf.h"

// These are from Linux's tools/perf/util/cs-etm.h and perf_event.h.
#define NEWEST_HEADER 2
#define MAGIC_V3 0x3030303030303030
#define MAGIC_V4 0x4040404040404040
#define MAGIC_ETE 0x5050505050505050
#define PTM_VERSION 0x300
#define AUX_OVERWRITE 0x2
#define AUX_RAW 0x100
#define MAX_CPUS 65536

struct unit {
	struct tw_channel channel;
	uint64_t cpu;
	// Units that write to different sinks may have the same trace id.
	uint32_t sink;
	// Whether its timestamps count as the system's timer does.
	bool has_system_time;
};

struct decoding {
	struct tw_perf_source *source;
	struct tw_perf_tasks *tasks;
	struct tw_time_scale scale;
	TW_VEC(struct unit) units;
	struct tw_coresight coresight;
	TW_VEC(struct tw_sink *) sinks;
	// Sinks by (id, 0), or without frames by (unit, 1); tracks by (tid, 0) or (cpu, 1); and the
	// threads that only the trace tells of.
	struct tw_map sink_numbers, track_numbers, strangers;
	uint64_t lost_fragments;
};

static void deinit_decoding(struct decoding *decoding)
{
	TW_EACH (sink, &decoding->sinks) {
		tw_sink_deinit(*sink);
		free(*sink);
	}
	free(decoding->sinks.items);
	free(decoding->units.items);
	tw_perf_tasks_close(decoding->tasks);
	tw_coresight_deinit(&decoding->coresight);
	tw_map_deinit(&decoding->sink_numbers);
	tw_map_deinit(&decoding->track_numbers);
	tw_map_deinit(&decoding->strangers);
}

static struct tw_error *read_unit(struct tw_reader *in, uint64_t version, struct unit *unit)
{
	uint64_t magic = tw_reader_u64(in);
	struct tw_etm *etm = &unit->channel.etm;
	unit->cpu = tw_reader_u64(in);
	uint64_t count = version ? tw_reader_u64(in) : magic == MAGIC_V3 ? 4 : 7;
	struct tw_reader words = tw_reader_part(in, 8 * TW_MIN(count, UINT32_MAX));
	TW_TRY(tw_reader_check(in, "the settings of CoreSight"));
	if (magic != MAGIC_V3 && magic != MAGIC_V4 && magic != MAGIC_ETE)
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "the trace unit of CPU %" PRIu64
				    " is of a kind that this version does not know",
				    unit->cpu);
	for (size_t i = 0; i <= TW_ETM_IDR8; i++)
		etm->registers[i] = (uint32_t)tw_reader_u64(&words);
	tw_reader_u64(&words);
	if (magic == MAGIC_ETE)
		etm->registers[TW_ETM_DEVARCH] = (uint32_t)tw_reader_u64(&words);
	unit->has_system_time = tw_reader_u64(&words) == 1;
	bool is_ptm = (etm->registers[TW_ETM_IDR1] & PTM_VERSION) == PTM_VERSION;
	etm->protocol = magic == MAGIC_ETE  ? TW_ETM_ETE
			: magic == MAGIC_V4 ? TW_ETM_V4
			: is_ptm            ? TW_ETM_PTM
					    : TW_ETM_V3;
	return NULL;
}

static struct tw_error *read_units(struct decoding *decoding)
{
	struct tw_reader in = tw_reader_of(decoding->source->etm_info);
	uint64_t version = tw_reader_u64(&in), count = (uint32_t)tw_reader_u64(&in);
	tw_reader_u64(&in);
	if (version > NEWEST_HEADER || !count || count > MAX_CPUS)
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "its CoreSight settings are of version %" PRIu64
				    ", for %" PRIu64 " CPUs, which this version cannot read",
				    version, count);
	for (size_t i = 0; i < count; i++) {
		struct unit unit = { .channel = { .number = i, .context = TW_UNKNOWN } };
		TW_TRY(read_unit(&in, version, &unit));
		TW_EACH (given, &decoding->source->hardware_ids) {
			if (given->cpu != unit.cpu)
				continue;
			unit.channel.etm.registers[TW_ETM_TRACE_ID] = (uint8_t)given->id;
			unit.sink = (uint32_t)(given->id >> 8);
		}
		TW_TRY(TW_PUSH(&decoding->units, unit));
	}
	return NULL;
}

static struct tw_error *switch_to(struct decoding *decoding, struct tw_channel *channel,
				  uint64_t tid, bool is_turn)
{
	uint64_t cpu = decoding->units.items[channel->number].cpu;
	uint32_t thread, view, subkey = tw_perf_thread_subkey(tid, cpu);
	TW_TRY(tw_perf_tasks_find(decoding->tasks, tid, cpu, &thread, &view));
	if (thread == UINT32_MAX)
		thread = tw_map_get(&decoding->strangers, tid, subkey) - 1;
	if (thread == UINT32_MAX) {
		thread =
			tw_lowered_add_thread(decoding->coresight.lowered,
					      (struct tw_recorded_thread){ TW_UNKNOWN, tid, NULL });
		TW_TRY(tw_map_set(&decoding->strangers, tid, subkey, thread + 1));
	}
	tw_track_switch(channel->track, thread, view, is_turn);
	return NULL;
}

static struct tw_error *take_context(void *owner, struct tw_channel *channel)
{
	// A kernel that does not set the register leaves it 0.
	return channel->context || channel->track->tid == TW_UNKNOWN
		       ? switch_to(owner, channel, channel->context, false)
		       : NULL;
}

// The unit of that CPU, or else the first.
static struct unit *find_unit(const struct decoding *decoding, uint64_t cpu)
{
	TW_EACH (unit, &decoding->units)
		if (unit->cpu == cpu)
			return unit;
	return decoding->units.items;
}

static struct tw_error *find_sink(struct decoding *decoding, struct unit *own, bool is_raw,
				  struct tw_sink **out)
{
	uint64_t key = is_raw ? own->channel.number : own->sink;
	uint32_t number = tw_map_get(&decoding->sink_numbers, key, is_raw);
	if (number) {
		*out = decoding->sinks.items[number - 1];
		return NULL;
	}
	TW_NEED(TW_RESERVE(&decoding->sinks, 1));
	TW_NEED(*out = calloc(1, sizeof **out));
	decoding->sinks.items[decoding->sinks.count++] = *out;
	TW_TRY(tw_sink_init(*out, &decoding->coresight,
			    is_raw ? TW_FRAMING_NONE : TW_FRAMING_MEMORY));
	TW_EACH (unit, &decoding->units) {
		uint8_t id = tw_etm_id(&unit->channel.etm);
		if (is_raw ? unit == own : unit->sink == own->sink && id && id < 0x70)
			TW_TRY(tw_sink_add(*out, &unit->channel));
	}
	return tw_map_set(&decoding->sink_numbers, key, is_raw, (uint32_t)decoding->sinks.count);
}

// A thread's own buffer makes one track, whichever processors it ran on.
static struct tw_error *prepare(struct decoding *decoding, struct tw_channel *channel,
				const struct tw_perf_fragment *fragment,
				const struct tw_perf_buffer *buffer)
{
	struct tw_lowered *lowered = decoding->coresight.lowered;
	bool is_of_cpu = buffer->cpu != TW_UNKNOWN;
	uint64_t cpu = decoding->units.items[channel->number].cpu,
		 key = is_of_cpu ? cpu : buffer->tid;
	uint32_t number = tw_map_get(&decoding->track_numbers, key, is_of_cpu);
	if (number) {
		channel->track = lowered->tracks.items[number - 1];
	} else {
		TW_TRY(tw_lowered_add_track(lowered, is_of_cpu ? cpu : TW_UNKNOWN,
					    is_of_cpu ? TW_UNKNOWN : buffer->tid, &channel->track));
		TW_TRY(tw_map_set(&decoding->track_numbers, key, is_of_cpu,
				  channel->track->number + 1));
	}
	uint64_t tid = fragment->tid != TW_UNKNOWN ? fragment->tid : buffer->tid;
	if (is_of_cpu && cpu != buffer->cpu && channel->context != TW_UNKNOWN)
		tid = channel->context;
	else
		channel->context = TW_UNKNOWN;
	channel->gap = 0;
	TW_TRY(switch_to(decoding, channel, tid, is_of_cpu));
	if (!tw_etm_has_timestamps(&channel->etm) && fragment->time_ns != TW_UNKNOWN)
		tw_track_time(channel->track, fragment->time_ns & tw_low_bits(56));
	return NULL;
}

// Gives whether the file holds all of it.
static struct tw_error *feed(struct tw_sink *sink, const struct tw_perf_buffer *buffer,
			     struct tw_perf_fragment fragment, bool *is_whole)
{
	// A snapshot's record gives its end, and may claim more than the ring kept.
	bool is_snapshot = fragment.flags & AUX_OVERWRITE;
	uint64_t at = fragment.offset -
		      (is_snapshot ? TW_MIN(fragment.offset, fragment.size_bytes) : 0),
		 end = is_snapshot ? fragment.offset : tw_add_clamped(at, fragment.size_bytes);
	size_t i = TW_RANK(&buffer->chunks, offset, at);
	for (i -= !!i; i < buffer->chunks.count && at < end; i++) {
		const struct tw_perf_chunk *chunk = &buffer->chunks.items[i];
		at = is_snapshot ? TW_MAX(at, chunk->offset) : at;
		if (at < chunk->offset || at >= end)
			break;
		uint64_t skipped = TW_MIN(at - chunk->offset, chunk->bytes.size),
			 size = TW_MIN(chunk->bytes.size - skipped, end - at);
		TW_TRY(tw_sink_decode(sink,
				      (struct tw_bytes){ chunk->bytes.data + skipped, size }));
		at += size;
	}
	*is_whole = is_snapshot || at >= end;
	return tw_sink_break(sink);
}

static struct tw_error *decode_fragment(struct decoding *decoding,
					const struct tw_perf_fragment *fragment)
{
	const struct tw_perf_buffer *buffer =
		tw_perf_find_buffer(decoding->source, fragment->cpu, fragment->tid);
	if (!buffer || (!fragment->size_bytes && !(fragment->flags & TW_PERF_AUX_TRUNCATED))) {
		decoding->lost_fragments += !!fragment->size_bytes;
		return NULL;
	}
	struct unit *unit = find_unit(decoding, fragment->cpu);
	struct tw_sink *sink;
	bool is_whole = false;
	TW_TRY(tw_perf_tasks_advance(decoding->tasks, fragment->time_ns));
	TW_TRY(find_sink(decoding, unit, fragment->flags & AUX_RAW, &sink));
	for (size_t i = 0; i < TW_TRACE_IDS; i++)
		if (sink->channels[i])
			TW_TRY(prepare(decoding, sink->channels[i], fragment, buffer));
	TW_TRY(feed(sink, buffer, *fragment, &is_whole));
	decoding->lost_fragments += !is_whole;
	if (unit->channel.track && (!is_whole || (fragment->flags & TW_PERF_AUX_TRUNCATED)))
		tw_track_gap(decoding->coresight.lowered, unit->channel.track, TW_GAP_LOST,
			     TW_UNKNOWN);
	return NULL;
}

static int compare_fragments(const void *left, const void *right)
{
	const struct tw_perf_fragment *a = left, *b = right;
	return a->time_ns != b->time_ns ? TW_COMPARE(a->time_ns, b->time_ns)
					: TW_COMPARE(a->sequence, b->sequence);
}

static struct tw_error *lower(struct tw_lowered *lowered, void *context)
{
	struct decoding *decoding = context;
	struct tw_perf_source *source = decoding->source;
	const struct unit *first = decoding->units.items;
	decoding->coresight = (struct tw_coresight){ lowered, take_context, .owner = decoding };
	TW_SORT(&source->fragments, compare_fragments);
	TW_EACH (buffer, &source->buffers)
		TW_SORT_BY(&buffer->chunks, offset);
	TW_EACH (fragment, &source->fragments)
		decoding->coresight.total_bytes += fragment->size_bytes;
	TW_EACH (fragment, &source->fragments)
		TW_TRY(decode_fragment(decoding, fragment));
	if (decoding->lost_fragments)
		tw_lowered_warn(lowered,
				"the file lacks the trace of %" PRIu64 " of its AUX records; "
				"record with a larger -m,PAGES",
				decoding->lost_fragments);
	if (tw_etm_has_timestamps(&first->channel.etm))
		tw_coresight_finish(&decoding->coresight,
				    first->has_system_time ? decoding->scale
							   : (struct tw_time_scale){ 0 },
				    NULL);
	else
		tw_coresight_finish(
			&decoding->coresight, source->recording->scale,
			"the only times are those at which the kernel collected the trace; "
			"record with cs_etm/timestamp/");
	return NULL;
}

// Without AUX records, each piece of a buffer is taken for one.
static struct tw_error *invent_fragments(struct tw_perf_source *source)
{
	TW_EACH (buffer, &source->buffers)
		TW_EACH (chunk, &buffer->chunks)
			TW_TRY(TW_PUSH(&source->fragments,
				       (struct tw_perf_fragment){ TW_UNKNOWN, chunk->offset,
								  chunk->bytes.size, 0, buffer->cpu,
								  buffer->tid, buffer->tid,
								  source->fragments.count }));
	return NULL;
}

struct tw_error *tw_perf_load_etm(struct tw_perf_source *source,
				  const struct tw_open_options *options)
{
	struct tw_recording *recording = source->recording;
	TW_CLEANUP(deinit_decoding)
	struct decoding decoding = { .source = source, .scale = recording->scale };
	TW_TRY(read_units(&decoding));
	if (!source->fragments.count)
		TW_TRY(invent_fragments(source));
	tw_recording_set_arm(recording, "coresight");
	// The records are replayed by their own clock.
	recording->scale = (struct tw_time_scale){ .multiplier = 1 };
	source->timed = source->has_times;
	TW_TRY(tw_perf_images_init(source));
	TW_TRY(tw_perf_add_generated_code(source));
	TW_TRY(tw_perf_tasks_open(source, &decoding.tasks));
	return tw_recording_lower(recording, options, tw_opencsd_version(), lower, &decoding,
				  TW_OPENCSD_CRASH);
}
