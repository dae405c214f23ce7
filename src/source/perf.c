#include "source/perf.h"

// The value of TW_PERF_PT_SWITCH_KIND for switches that only a tracepoint reports.
#define SWITCH_TRACEPOINT 1

void tw_perf_source_deinit(struct tw_perf_source *source)
{
	TW_EACH (buffer, &source->buffers) {
		free(buffer->chunks.items);
		free(buffer->losses.items);
		free(buffer->switches.items);
	}
	free(source->buffers.items);
	free(source->happenings.items);
	free(source->sample_counts.items);
	free(source->parts.items);
	free(source->fragments.items);
	free(source->hardware_ids.items);
	tw_map_deinit(&source->buffer_numbers);
	tw_map_deinit(&source->jitted);
	tw_map_deinit(&source->build_id_numbers);
	tw_map_deinit(&source->anonymous_images);
	tw_arena_deinit(&source->arena);
	tw_perf_reader_deinit(&source->reader);
}

static void read_cpu(const char *cpuid, struct tw_cpu *cpu)
{
	uint32_t *const fields[] = { &cpu->family, &cpu->model, &cpu->stepping };
	if (!cpuid || !tw_starts_with(cpuid, "GenuineIntel,"))
		return;
	for (size_t i = 0; i < TW_COUNT(fields) && (cpuid = strchr(cpuid, ',')); i++)
		*fields[i] = (uint32_t)strtoul(++cpuid, NULL, 10);
}

static void read_settings(struct tw_perf_source *source)
{
	struct tw_recording *recording = source->recording;
	struct tw_clock_options *clock = &recording->config.clock;
	const uint64_t *info = source->info;
	uint64_t config = 0;
	TW_EACH (event, &source->reader.events)
		if (event->type == info[TW_PERF_PT_PMU_TYPE])
			config |= event->config;
	read_cpu(source->reader.cpuid, &recording->config.cpu);
	if (info[TW_PERF_PT_HAS_TIME_ZERO] && info[TW_PERF_PT_TIME_MULT])
		recording->scale = (struct tw_time_scale){ info[TW_PERF_PT_TIME_ZERO],
							   info[TW_PERF_PT_TIME_MULT],
							   info[TW_PERF_PT_TIME_SHIFT],
							   recording->scale.reference };
	source->timed = source->has_times && recording->scale.multiplier &&
			(config & info[TW_PERF_PT_TSC_BIT]);
	if ((uint32_t)info[TW_PERF_PT_CPUID_EAX] && (uint32_t)info[TW_PERF_PT_CPUID_EBX]) {
		clock->cpuid_0x15_eax = (uint32_t)info[TW_PERF_PT_CPUID_EAX];
		clock->cpuid_0x15_ebx = (uint32_t)info[TW_PERF_PT_CPUID_EBX];
	}
	clock->nom_freq = (uint8_t)info[TW_PERF_PT_NOMINAL_RATIO];
	clock->has_mtc_freq = (config & info[TW_PERF_PT_MTC_BIT]) && info[TW_PERF_PT_MTC_FREQ_BITS];
	if (clock->has_mtc_freq)
		clock->mtc_freq = (config & info[TW_PERF_PT_MTC_FREQ_BITS]) >>
					  __builtin_ctzll(info[TW_PERF_PT_MTC_FREQ_BITS]) &
				  15;
}

static struct tw_error *add_samples(struct tw_perf_source *source)
{
	struct tw_recording *recording = source->recording;
	for (size_t i = 0; i < source->sample_counts.count; i++) {
		const struct tw_perf_event *event = &source->reader.events.items[i];
		struct tw_sample_info samples = { .count = source->sample_counts.items[i] };
		if (!samples.count)
			continue;
		samples.event = tw_perf_event_name(event, &recording->arena);
		TW_NEED(samples.event);
		TW_TRY(TW_PUSH(&recording->samples, samples));
	}
	return NULL;
}

typedef TW_VEC(struct tw_address_filter) filter_list;

// A filter is "filter 0xSTART/0xSIZE", for the kernel; or the same with "@PATH", in file offsets.
static struct tw_error *add_filter(const struct tw_memory *memory, const char *text,
				   filter_list *filters)
{
	const char *numbers = strstr(text, "0x");
	bool stops = strstr(text, "tracestop ");
	if (!numbers || (!stops && !strstr(text, "filter ")))
		return NULL;
	char *rest;
	uint64_t start = strtoull(numbers, &rest, 16),
		 size = *rest == '/' ? strtoull(rest + 1, &rest, 16) : 1;
	if (*rest != '@')
		return TW_PUSH(filters,
			       (struct tw_address_filter){ start, start + size - 1, stops });
	TW_EACH (each, &memory->mappings) {
		const struct tw_mapping *mapping = *each;
		uint64_t first = mapping->start - mapping->offset + start;
		if (!strcmp(mapping->image->name, rest + 1))
			TW_TRY(TW_PUSH(filters, (struct tw_address_filter){ first, first + size - 1,
									    stops }));
	}
	return NULL;
}

static struct tw_error *add_filters(struct tw_perf_source *source)
{
	struct tw_recording *recording = source->recording;
	filter_list filters = { 0 };
	struct tw_error *error = NULL;
	for (char *rest = source->filters, *text; !error && (text = strsep(&rest, ","));)
		error = add_filter(&recording->memory, text, &filters);
	recording->config.filters = tw_arena_copy(&recording->arena, filters.items,
						  filters.count * sizeof *filters.items);
	recording->config.filter_count = filters.count;
	free(filters.items);
	return error || recording->config.filters ? error : tw_error_no_memory();
}

static struct tw_error *add_warnings(struct tw_perf_source *source)
{
	struct tw_recording *recording = source->recording;
	if (source->reader.cut_short)
		TW_TRY(tw_recording_warn(recording, "%s; what followed is missing",
					 source->reader.cut_short));
	if (!source->buffers.count)
		return NULL;
	if (source->reader.lost_build_ids)
		TW_TRY(tw_recording_warn(
			recording,
			"the file has lost its build ids, so images are matched by name alone"));
	if (source->lost_records)
		TW_TRY(tw_recording_warn(
			recording,
			"perf lost %" PRIu64
			" records, so threads and mappings may be wrong; record with a larger -m",
			source->lost_records));
	if (source->info[TW_PERF_PT_PER_CPU] &&
	    source->info[TW_PERF_PT_SWITCH_KIND] <= SWITCH_TRACEPOINT)
		TW_TRY(tw_recording_warn(
			recording, "this per-CPU trace has no switch records, so threads may be "
				   "confused; record with --switch-events or --per-thread"));
	return NULL;
}

static bool detect(struct tw_bytes file, const struct tw_open_options *options)
{
	(void)options;
	return tw_is_perf(file);
}

static struct tw_error *load(struct tw_recording *recording, const struct tw_open_options *options)
{
	TW_CLEANUP(tw_perf_source_deinit) struct tw_perf_source source = { .recording = recording };
	TW_TRY(tw_perf_reader_init(&source.reader, recording->file.bytes));
	TW_TRY(tw_perf_read_records(&source));
	TW_TRY(add_samples(&source));
	if (!source.buffers.count && !recording->samples.count)
		return tw_error_new(TW_ERR_FORMAT,
				    "%s%sit holds no trace and no samples; record with `perf "
				    "record -e %s//u`",
				    source.reader.cut_short ? source.reader.cut_short : "",
				    source.reader.cut_short ? ", and " : "",
				    source.trace_kind == TW_PERF_AUXTRACE_CORESIGHT ? "cs_etm"
										    : "intel_pt");
	TW_TRY(add_warnings(&source));
	if (!source.buffers.count) {
		recording->kind = "samples";
		return tw_memory_seal(&recording->memory);
	}
	if (source.trace_kind == TW_PERF_AUXTRACE_CORESIGHT)
		return tw_perf_load_etm(&source, options);
	read_settings(&source);
	tw_perf_trim_chunks(&source);
	TW_TRY(tw_perf_images_init(&source));
	TW_TRY(tw_perf_add_generated_code(&source));
	TW_TRY(tw_perf_replay(&source));
	TW_TRY(add_filters(&source));
	return tw_perf_add_streams(&source);
}

const struct tw_source tw_source_perf = {
	.name = "perf.data", .names_images = true, .detect = detect, .load = load
};
