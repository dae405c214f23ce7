#include "analysis/histogram.h"
#include "analysis/inputs.h"
#include "analysis/sample_places.h"
#include "base/workers.h"

// Each has a histogram, and more of them would only wait for memory.
#define MAX_WORKERS 4
#define PREFETCHED_BINS 8
#define NO_EVENT UINT32_MAX

struct worker {
	struct tw_sample_cursor cursor;
	struct tw_histogram histogram;
	struct tw_sample_batch batch;
};

// Workers use the profile and `places` only under the lock of `samples`.
struct reading {
	struct tw_profile *profile;
	struct tw_recording *recording;
	struct tw_perf_samples samples;
	// By the file's events, the profile's or NO_EVENT.
	uint32_t *events;
	struct tw_sample_places places;
	struct worker workers[MAX_WORKERS];
};

static void reading_close(struct reading *reading)
{
	if (!reading)
		return;
	for (size_t i = 0; i < MAX_WORKERS; i++) {
		tw_sample_cursor_deinit(&reading->workers[i].cursor);
		tw_histogram_deinit(&reading->workers[i].histogram);
	}
	tw_sample_places_deinit(&reading->places);
	tw_perf_samples_deinit(&reading->samples);
	free(reading->events);
	free(reading);
}

TW_DEFINE_AUTO(reading);

static const char *unit_of(const char *name)
{
	if (strstr(name, "cpu-clock") || strstr(name, "task-clock"))
		return TW_UNIT_NANOSECONDS;
	// Many events count the cycles of some stall, or those of another clock.
	const char *slash = strchr(name, '/'), *word = slash ? slash + 1 : name;
	static const char *const cycles[] = { "cycles",
					      "cpu-cycles",
					      "cpu_cycles",
					      "cpu_clk_unhalted.thread",
					      "cpu_clk_unhalted.thread_p",
					      "cpu_clk_unhalted.core" };
	size_t size = strcspn(word, ":/,");
	for (size_t i = 0; i < TW_COUNT(cycles); i++)
		if (size == strlen(cycles[i]) && !strncasecmp(word, cycles[i], size))
			return TW_UNIT_CYCLES;
	return TW_UNIT_COUNT;
}

static struct tw_error *add_events(struct reading *reading, bool *has_any)
{
	const struct tw_perf_reader *reader = &reading->samples.source.reader;
	TW_NEED(reading->events = calloc(reader->events.count + 1, sizeof *reading->events));
	for (size_t i = 0; i < reader->events.count; i++) {
		reading->events[i] = NO_EVENT;
		if (!tw_perf_samples_has(&reading->samples, i))
			continue;
		const char *name =
			tw_perf_event_name(&reader->events.items[i], &reading->recording->arena);
		TW_NEED(name);
		TW_TRY(tw_profile_find_event(reading->profile, name, unit_of(name), true,
					     &reading->events[i]));
		*has_any = true;
	}
	return NULL;
}

// The samples of one record.
static struct tw_error *add_record(struct reading *reading, struct worker *worker)
{
	const struct tw_sample_batch *batch = &worker->batch;
	struct tw_sample_places *places = &reading->places;
	uint32_t recorder =
		reading->events[batch->recorder - reading->samples.source.reader.events.items];
	TW_TRY(tw_sample_places_read_stack(places, batch));
	// A filtered stack leaves out branches, so nothing is known of the code between its
	// entries.
	if ((batch->recorder->branch_type & TW_PERF_BRANCH_ANY) && recorder != NO_EVENT)
		TW_TRY(tw_sample_places_add_branches(places, batch, recorder));
	for (const struct tw_sample *sample = batch->samples;
	     sample < batch->samples + batch->count; sample++)
		if (reading->events[sample->event] != NO_EVENT)
			TW_TRY(tw_profile_add_stack(
				reading->profile, reading->events[sample->event], places->frames,
				places->frame_count, (struct tw_cost){ 1, sample->period }));
	return NULL;
}

static struct tw_error *empty_histogram(struct reading *reading, struct worker *worker)
{
	TW_TRY(tw_map_reserve(&reading->profile->place_numbers, worker->histogram.used.count));
	TW_EACH (bin, &worker->histogram.used) {
		uint32_t place, event = reading->events[(*bin)->event];
		if (worker->histogram.used.items + worker->histogram.used.count - bin >
		    PREFETCHED_BINS)
			__builtin_prefetch(bin[PREFETCHED_BINS]);
		TW_TRY(tw_sample_places_look_up(&reading->places, (*bin)->view, (*bin)->address,
						&place));
		if (event != NO_EVENT)
			TW_TRY(tw_profile_add(reading->profile, event, place, (*bin)->cost));
	}
	tw_histogram_clear(&worker->histogram);
	return NULL;
}

static struct tw_error *under_lock(struct reading *reading, struct worker *worker,
				   struct tw_error *(*add)(struct reading *, struct worker *))
{
	pthread_mutex_lock(&reading->samples.lock);
	struct tw_error *error = add(reading, worker);
	pthread_mutex_unlock(&reading->samples.lock);
	return error;
}

static struct tw_error *add_plain(struct reading *reading, struct worker *worker)
{
	size_t count = worker->batch.count;
	if (!worker->histogram.bins)
		TW_TRY(tw_histogram_init(&worker->histogram,
					 reading->samples.source.reader.record_count));
	if (tw_histogram_is_full(&worker->histogram, count))
		TW_TRY(under_lock(reading, worker, empty_histogram));
	tw_histogram_add(&worker->histogram, worker->batch.samples, count);
	return NULL;
}

static struct tw_error *add_part(void *context, unsigned number, size_t part)
{
	struct reading *reading = context;
	struct worker *worker = &reading->workers[number];
	tw_sample_cursor_start(&worker->cursor, part);
	for (;;) {
		TW_TRY(tw_sample_cursor_read(&worker->cursor, &worker->batch));
		if (!worker->batch.count)
			return NULL;
		TW_TRY(worker->batch.recorder ? under_lock(reading, worker, add_record)
					      : add_plain(reading, worker));
	}
}

static struct tw_error *finish_worker(void *context, unsigned number)
{
	struct reading *reading = context;
	return under_lock(reading, &reading->workers[number], empty_histogram);
}

static struct tw_error *add_all(struct reading *reading)
{
	const struct tw_open_options *options = &reading->profile->reading;
	uint64_t wanted = TW_PERF_SAMPLE_BRANCH_STACK;
	size_t parts = reading->samples.source.parts.count;
	if (tw_profile_wants_stacks(reading->profile))
		wanted |= TW_PERF_SAMPLE_CALLCHAIN | TW_PERF_SAMPLE_STACK_USER;
	for (size_t i = 0; i < MAX_WORKERS; i++) {
		reading->workers[i].cursor.samples = &reading->samples;
		reading->workers[i].cursor.wanted = wanted;
	}
	size_t most = tw_sample_cursor_is_serial(&reading->samples, wanted) ? 1 : MAX_WORKERS;
	return tw_work_run(&(struct tw_work){
		parts, tw_worker_count(options->jobs, TW_MIN(parts, most)), add_part, finish_worker,
		reading, options->progress, options->progress_context });
}

static struct tw_error *add_warnings(const struct reading *reading, bool has_trace)
{
	struct tw_profile *profile = reading->profile;
	const struct tw_perf_source *source = &reading->samples.source;
	// Newer versions of perf report each loss in both ways.
	uint64_t lost = TW_MAX(source->lost_records, source->lost_samples);
	if (source->reader.cut_short && !has_trace)
		TW_TRY(tw_profile_warn(profile, true, "%s: %s; what is whole was used",
				       profile->input, source->reader.cut_short));
	else if (!has_trace && (source->reader.lost_tail || source->reader.lost_build_ids ||
				reading->recording->file.is_cut_short))
		TW_TRY(tw_profile_warn(profile, true,
				       "%s: the file is cut short; what is whole was used",
				       profile->input));
	if (source->reader.lost_build_ids && !has_trace)
		TW_TRY(tw_profile_warn(
			profile, false,
			"%s has lost its build ids, so images are matched by name alone",
			profile->input));
	if (lost)
		TW_TRY(tw_profile_warn(profile, true,
				       "%s: perf lost %" PRIu64
				       " samples, so the counts are too low; record "
				       "with a larger -m or a lower -F",
				       profile->input, lost));
	uint64_t damaged = 0;
	for (size_t i = 0; i < MAX_WORKERS; i++)
		damaged += reading->workers[i].cursor.damaged;
	if (damaged)
		TW_TRY(tw_profile_warn(profile, true,
				       "%s: %" PRIu64 " samples are damaged, and were left out",
				       profile->input, damaged));
	if (source->trace_kind && !has_trace)
		TW_TRY(tw_profile_warn(
			profile, false,
			"%s: its trace is not Intel PT, so only its samples are used",
			profile->input));
	return NULL;
}

struct tw_error *tw_add_samples(struct tw_profile *profile, struct tw_recording *recording,
				bool *has_trace)
{
	TW_AUTO(reading) struct reading *reading = calloc(1, sizeof *reading);
	TW_NEED(reading);
	reading->profile = reading->places.profile = profile;
	reading->places.samples = &reading->samples;
	reading->recording = reading->samples.source.recording = recording;
	const struct tw_perf_source *source = &reading->samples.source;
	bool has_samples = false;
	TW_TRY(tw_perf_samples_init(&reading->samples));
	TW_TRY(add_events(reading, &has_samples));
	// The source of traces says why it cannot read one of another kind.
	*has_trace = source->trace_kind == TW_PERF_AUXTRACE_INTEL_PT ||
		     source->trace_kind == TW_PERF_AUXTRACE_CORESIGHT ||
		     (source->trace_kind && !has_samples);
	if (has_samples)
		TW_TRY(add_all(reading));
	if (!has_samples && !*has_trace && !profile->binaries.subject)
		TW_TRY(tw_profile_warn(profile, false, "%s holds no samples", profile->input));
	return add_warnings(reading, *has_trace);
}
