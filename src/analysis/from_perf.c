#include "analysis/histogram.h"
#include "analysis/inputs.h"
#include "analysis/unwinder.h"
#include "source/perf_samples.h"

// Many short processes would each have their addresses remembered.
#define MAX_RECENT_PLACES 150000
#define MAX_FRAMES 1024
#define GUEST_IMAGE "[guest]"
// What stands for the view of a guest, whose memory is not known.
#define GUEST_VIEW TW_VIEW_BARE

struct known_extent {
	struct tw_extent extent;
	uint32_t view;
};

struct reading {
	struct tw_profile *profile;
	struct tw_recording *recording;
	struct tw_perf_samples samples;
	// By the file's events.
	uint32_t *events;
	// By the recording's images, one more than their basis.
	uint32_t *bases;
	struct known_extent extents[256];
	struct tw_unwinder unwinder;
	uint32_t frames[MAX_FRAMES];
	size_t frame_count;
	// By address and view, one more than the place.
	struct tw_map recent;
	struct tw_histogram histogram;
	struct tw_sample_batch batch;
};

static void reading_close(struct reading *reading)
{
	if (!reading)
		return;
	tw_perf_samples_deinit(&reading->samples);
	tw_unwinder_deinit(&reading->unwinder);
	tw_map_deinit(&reading->recent);
	tw_histogram_deinit(&reading->histogram);
	free(reading->events);
	free(reading->bases);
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
		reading->events[i] = UINT32_MAX;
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

static struct tw_error *find_basis(struct reading *reading, const struct tw_image *image,
				   uint32_t *out)
{
	struct tw_recording *recording = reading->recording;
	*out = reading->bases[image->index] - 1;
	if (*out != UINT32_MAX)
		return NULL;
	struct tw_claim claim = { image->name, image->recorded_id,
				  image->origin == TW_IMAGE_ABSENT ? TW_COUNT_ADDRESSES
								   : TW_COUNT_FILE_OFFSETS,
				  .name_list = image->name_list };
	if (tw_starts_with(image->name, TW_KERNEL_NAME)) {
		const char *list = tw_arena_format(&recording->arena, "%s/kcore_dir/kallsyms",
						   recording->memory.images.folder);
		claim.name_list = list && tw_is_file(list) ? list : NULL;
	}
	TW_TRY(tw_profile_claim(reading->profile, &claim, out));
	reading->bases[image->index] = *out + 1;
	return NULL;
}

static struct tw_error *join_kernel(struct reading *reading, const struct tw_mapping *module,
				    uint32_t basis)
{
	uint32_t kernel;
	TW_EACH (image, &reading->recording->memory.images.all) {
		if (*image == module->image || !tw_starts_with((*image)->name, TW_KERNEL_NAME))
			continue;
		TW_TRY(find_basis(reading, *image, &kernel));
		return tw_binaries_join_kernel(&reading->profile->binaries, basis, module->start,
					       kernel, reading->samples.kernel_anchor);
	}
	return NULL;
}

static struct tw_error *look_up(struct reading *reading, uint32_t view, uint64_t address,
				uint32_t *out)
{
	struct known_extent *known =
		&reading->extents[((address >> 18) + view) % TW_COUNT(reading->extents)];
	struct tw_extent *extent = &known->extent;
	bool is_kernel = view == reading->samples.kernel_view;
	uint32_t basis;
	if (view != known->view || address < extent->start || address >= extent->end) {
		known->view = view;
		if (!tw_memory_find(&reading->recording->memory, view, address, extent) ||
		    (extent->mapping->space == TW_SPACE_KERNEL) != is_kernel)
			*extent = (struct tw_extent){ 0 };
	}
	const struct tw_mapping *mapping = extent->mapping;
	if (!mapping) {
		const char *name = is_kernel            ? TW_KERNEL_NAME
				   : view == GUEST_VIEW ? GUEST_IMAGE
							: TW_UNKNOWN_IMAGE;
		TW_TRY(tw_profile_claim(reading->profile,
					&(struct tw_claim){ name, .counting = TW_COUNT_ADDRESSES },
					&basis));
		return tw_profile_find_place(reading->profile, basis, address, out);
	}
	bool is_new = !reading->bases[mapping->image->index];
	TW_TRY(find_basis(reading, mapping->image, &basis));
	if (is_new && is_kernel && !tw_starts_with(mapping->image->name, TW_KERNEL_NAME))
		TW_TRY(join_kernel(reading, mapping, basis));
	return tw_profile_find_place(reading->profile, basis,
				     address - mapping->start + mapping->offset, out);
}

static inline struct tw_error *find_place(struct reading *reading, uint32_t view, uint64_t address,
					  uint32_t *out)
{
	*out = tw_map_get(&reading->recent, address, view) - 1;
	if (TW_LIKELY(*out != UINT32_MAX))
		return NULL;
	if (reading->recent.count == MAX_RECENT_PLACES)
		tw_map_clear(&reading->recent);
	TW_TRY(look_up(reading, view, address, out));
	return tw_map_set(&reading->recent, address, view, *out + 1);
}

static struct tw_error *add_frame(struct reading *reading, uint32_t view, uint64_t address)
{
	return reading->frame_count < MAX_FRAMES
		       ? find_place(reading, view, address,
				    &reading->frames[reading->frame_count++])
		       : NULL;
}

// The first address of a context is where its code stood. The others follow calls.
static struct tw_error *add_chain(struct reading *reading, const struct tw_sample_batch *batch,
				  uint32_t view, bool *has_user_frame)
{
	bool is_first = true, starts_context = true;
	for (size_t at = 0; at < batch->fields.chain.size; at += 8) {
		uint64_t address = tw_load(batch->fields.chain.data + at, 8);
		if (address >= TW_PERF_CONTEXT_LOWEST) {
			uint32_t next = address == TW_PERF_CONTEXT_KERNEL
						? reading->samples.kernel_view
					: address == TW_PERF_CONTEXT_USER ? *batch->views
									  : GUEST_VIEW;
			is_first &= next == view;
			view = next;
			starts_context = true;
			continue;
		}
		if (!is_first && address)
			TW_TRY(add_frame(reading, view, address - !starts_context));
		*has_user_frame |= view == *batch->views;
		is_first = starts_context = false;
	}
	return NULL;
}

static struct tw_error *add_unwound(struct reading *reading, const struct tw_sample_batch *batch,
				    bool has_first)
{
	struct tw_unwinding state;
	uint32_t place;
	for (bool goes_on = tw_unwinding_start(&state, batch->recorder, &batch->fields);
	     goes_on && reading->frame_count < MAX_FRAMES; has_first = false) {
		TW_TRY(find_place(reading, *batch->views, state.address, &place));
		if (!has_first)
			reading->frames[reading->frame_count++] = place;
		TW_TRY(tw_unwind(&reading->unwinder, reading->profile, place, &state, &goes_on));
	}
	return NULL;
}

static struct tw_error *add_callers(struct reading *reading, const struct tw_sample_batch *batch,
				    uint32_t view)
{
	const struct tw_perf_sample *fields = &batch->fields;
	bool has_user_frame = view == *batch->views;
	TW_TRY(add_chain(reading, batch, view, &has_user_frame));
	if (fields->stack.size)
		return add_unwound(reading, batch, has_user_frame);
	for (size_t i = 0; (batch->recorder->branch_type & TW_PERF_BRANCH_CALL_STACK) &&
			   i < fields->branches.size / TW_PERF_BRANCH_BYTES;
	     i++)
		TW_TRY(add_frame(reading, *batch->views,
				 tw_perf_branch_at(fields->branches, i).from));
	return NULL;
}

static struct tw_error *add_link(struct reading *reading, const struct tw_sample_batch *batch,
				 uint64_t from, uint64_t to, struct tw_link link)
{
	uint32_t kernel = reading->samples.kernel_view;
	TW_TRY(find_place(reading, from >> 63 ? kernel : *batch->views, from, &link.from));
	TW_TRY(find_place(reading, to >> 63 ? kernel : *batch->views, to, &link.to));
	const struct tw_place *places = reading->profile->places.items;
	return places[link.from].basis == places[link.to].basis
		       ? tw_profile_link(reading->profile, link)
		       : NULL;
}

// The code between one branch's target and the next branch ran straight through.
static struct tw_error *add_branches(struct reading *reading, const struct tw_sample_batch *batch,
				     uint32_t event)
{
	size_t count = batch->fields.branches.size / TW_PERF_BRANCH_BYTES;
	for (size_t i = 0; i + 1 < count; i++) {
		struct tw_perf_branch branch = tw_perf_branch_at(batch->fields.branches, i);
		uint64_t start = tw_perf_branch_at(batch->fields.branches, i + 1).to;
		if (!start || start > branch.from)
			continue;
		TW_TRY(add_link(
			reading, batch, start, branch.from,
			(struct tw_link){ .event = event,
					  .kind = branch.cycles ? TW_LINK_TIMED_SPAN : TW_LINK_SPAN,
					  .cost = { 1, branch.cycles } }));
		TW_TRY(add_link(reading, batch, branch.from, branch.to,
				(struct tw_link){
					.event = event, .kind = TW_LINK_TAKEN, .cost.count = 1 }));
	}
	return NULL;
}

static inline uint32_t view_of(const struct reading *reading, size_t index)
{
	uint32_t mode = reading->batch.briefs[index].mode;
	uint32_t view = mode == TW_PERF_MISC_KERNEL ? reading->samples.kernel_view
						    : reading->batch.views[index];
	return mode > TW_PERF_MISC_USER ? GUEST_VIEW : view;
}

// The samples of one record.
static struct tw_error *add_record(struct reading *reading)
{
	const struct tw_sample_batch *batch = &reading->batch;
	uint32_t recorder = reading->events[batch->recorder - reading->samples.reader.events.items];
	reading->frame_count = 1;
	TW_TRY(find_place(reading, view_of(reading, 0), batch->briefs->address, reading->frames));
	// A filtered stack leaves out branches, so nothing is known of the code between its
	// entries.
	if ((batch->recorder->branch_type & TW_PERF_BRANCH_ANY) && recorder != UINT32_MAX)
		TW_TRY(add_branches(reading, batch, recorder));
	if (tw_profile_wants_stacks(reading->profile))
		TW_TRY(add_callers(reading, batch, view_of(reading, 0)));
	for (const struct tw_perf_brief *brief = batch->briefs;
	     brief < batch->briefs + batch->count; brief++)
		if (reading->events[brief->event] != UINT32_MAX)
			TW_TRY(tw_profile_add_stack(reading->profile, reading->events[brief->event],
						    reading->frames, reading->frame_count,
						    (struct tw_cost){ 1, brief->period }));
	return NULL;
}

static struct tw_error *empty_histogram(struct reading *reading)
{
	TW_EACH (bin, &reading->histogram.used) {
		uint32_t place;
		TW_TRY(look_up(reading, (*bin)->view, (*bin)->address, &place));
		TW_TRY(tw_profile_add(reading->profile, reading->events[(*bin)->event], place,
				      (*bin)->cost));
	}
	tw_histogram_clear(&reading->histogram);
	return NULL;
}

static struct tw_error *add_briefs(struct reading *reading)
{
	const struct tw_perf_brief *briefs = reading->batch.briefs;
	struct tw_bin samples[TW_PERF_BATCH];
	size_t count = reading->batch.count;
	if (tw_histogram_is_full(&reading->histogram, count))
		TW_TRY(empty_histogram(reading));
	for (size_t i = 0; i < count; i++)
		samples[i] = (struct tw_bin){ briefs[i].address,
					      view_of(reading, i),
					      briefs[i].event,
					      { 1, briefs[i].period } };
	tw_histogram_add(&reading->histogram, samples, count);
	return NULL;
}

static struct tw_error *add_all(struct reading *reading)
{
	uint64_t wanted = TW_PERF_SAMPLE_BRANCH_STACK;
	if (tw_profile_wants_stacks(reading->profile))
		wanted |= TW_PERF_SAMPLE_CALLCHAIN | TW_PERF_SAMPLE_STACK_USER;
	TW_TRY(tw_histogram_init(&reading->histogram, reading->samples.source.reader.record_count));
	do {
		TW_TRY(tw_perf_samples_read(&reading->samples, wanted, &reading->batch));
		if (reading->batch.count)
			TW_TRY(reading->batch.recorder ? add_record(reading) : add_briefs(reading));
	} while (reading->batch.count);
	return empty_histogram(reading);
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
	if (reading->samples.damaged)
		TW_TRY(tw_profile_warn(profile, true,
				       "%s: %" PRIu64 " samples are damaged, and were left out",
				       profile->input, reading->samples.damaged));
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
	reading->profile = profile;
	reading->recording = reading->samples.source.recording = recording;
	const struct tw_perf_source *source = &reading->samples.source;
	bool has_samples = false;
	TW_TRY(tw_perf_samples_init(&reading->samples));
	TW_TRY(add_events(reading, &has_samples));
	// The source of traces says why it cannot read one of another kind.
	*has_trace = source->trace_kind == TW_PERF_AUXTRACE_INTEL_PT ||
		     (source->trace_kind && !has_samples);
	TW_NEED(reading->bases =
			calloc(recording->memory.images.all.count + 1, sizeof *reading->bases));
	if (has_samples)
		TW_TRY(add_all(reading));
	if (!has_samples && !*has_trace && !profile->binaries.subject)
		TW_TRY(tw_profile_warn(profile, false, "%s holds no samples", profile->input));
	return add_warnings(reading, *has_trace);
}
