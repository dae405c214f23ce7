#include "analysis/inputs.h"
#include "analysis/unwinder.h"
#include "source/perf_samples.h"

#define RECENT_BITS 14
#define MAX_FRAMES 1024
#define GUEST_IMAGE "[guest]"
// What stands for the view of a guest, whose memory is not known.
#define GUEST_VIEW TW_VIEW_BARE

struct recent_place {
	uint64_t address;
	// One more than the place.
	uint32_t view, place;
};

struct reading {
	struct tw_profile *profile;
	struct tw_recording *recording;
	struct tw_perf_samples samples;
	// By the file's events.
	uint32_t *events;
	// By the recording's images, one more than their basis.
	uint32_t *bases;
	struct tw_extent extent;
	uint32_t extent_view;
	struct tw_unwinder unwinder;
	uint32_t frames[MAX_FRAMES];
	size_t frame_count;
	struct recent_place recent[1 << RECENT_BITS];
};

static void reading_close(struct reading *reading)
{
	if (!reading)
		return;
	tw_perf_samples_deinit(&reading->samples);
	tw_unwinder_deinit(&reading->unwinder);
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
	struct tw_extent *extent = &reading->extent;
	bool is_kernel = view == reading->samples.kernel_view;
	uint32_t basis;
	if (view != reading->extent_view || address < extent->start || address >= extent->end) {
		reading->extent_view = view;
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
	struct recent_place *recent =
		&reading->recent[(address + view) * 0x9e3779b97f4a7c15 >> (64 - RECENT_BITS)];
	*out = recent->place - 1;
	if (TW_LIKELY(recent->address == address && recent->view == view && recent->place))
		return NULL;
	TW_TRY(look_up(reading, view, address, out));
	*recent = (struct recent_place){ address, view, *out + 1 };
	return NULL;
}

static struct tw_error *add_frame(struct reading *reading, uint32_t view, uint64_t address)
{
	return reading->frame_count < MAX_FRAMES
		       ? find_place(reading, view, address,
				    &reading->frames[reading->frame_count++])
		       : NULL;
}

// The first address of a context is where its code stood. The others follow calls.
static struct tw_error *add_chain(struct reading *reading, const struct tw_sample *sample,
				  uint32_t view, bool *has_user_frame)
{
	bool is_first = true, starts_context = true;
	for (size_t at = 0; at < sample->fields.chain.size; at += 8) {
		uint64_t address = tw_load(sample->fields.chain.data + at, 8);
		if (address >= TW_PERF_CONTEXT_LOWEST) {
			uint32_t next = address == TW_PERF_CONTEXT_KERNEL
						? reading->samples.kernel_view
					: address == TW_PERF_CONTEXT_USER ? sample->view
									  : GUEST_VIEW;
			is_first &= next == view;
			view = next;
			starts_context = true;
			continue;
		}
		if (!is_first && address)
			TW_TRY(add_frame(reading, view, address - !starts_context));
		*has_user_frame |= view == sample->view;
		is_first = starts_context = false;
	}
	return NULL;
}

static struct tw_error *add_unwound(struct reading *reading, const struct tw_sample *sample,
				    bool has_first)
{
	struct tw_unwinding state;
	uint32_t place;
	for (bool goes_on = tw_unwinding_start(&state, sample->recorder, &sample->fields);
	     goes_on && reading->frame_count < MAX_FRAMES; has_first = false) {
		TW_TRY(find_place(reading, sample->view, state.address, &place));
		if (!has_first)
			reading->frames[reading->frame_count++] = place;
		TW_TRY(tw_unwind(&reading->unwinder, reading->profile, place, &state, &goes_on));
	}
	return NULL;
}

static struct tw_error *add_callers(struct reading *reading, const struct tw_sample *sample,
				    uint32_t view)
{
	const struct tw_perf_sample *fields = &sample->fields;
	bool has_user_frame = view == sample->view;
	TW_TRY(add_chain(reading, sample, view, &has_user_frame));
	if (fields->stack.size)
		return add_unwound(reading, sample, has_user_frame);
	for (size_t i = 0; (sample->recorder->branch_type & TW_PERF_BRANCH_CALL_STACK) &&
			   i < fields->branches.size / TW_PERF_BRANCH_BYTES;
	     i++)
		TW_TRY(add_frame(reading, sample->view,
				 tw_perf_branch_at(fields->branches, i).from));
	return NULL;
}

static struct tw_error *add_link(struct reading *reading, const struct tw_sample *sample,
				 uint64_t from, uint64_t to, struct tw_link link)
{
	uint32_t kernel = reading->samples.kernel_view;
	TW_TRY(find_place(reading, from >> 63 ? kernel : sample->view, from, &link.from));
	TW_TRY(find_place(reading, to >> 63 ? kernel : sample->view, to, &link.to));
	const struct tw_place *places = reading->profile->places.items;
	return places[link.from].basis == places[link.to].basis
		       ? tw_profile_link(reading->profile, link)
		       : NULL;
}

// The code between one branch's target and the next branch ran straight through.
static struct tw_error *add_branches(struct reading *reading, const struct tw_sample *sample,
				     uint32_t event)
{
	size_t count = sample->fields.branches.size / TW_PERF_BRANCH_BYTES;
	for (size_t i = 0; i + 1 < count; i++) {
		struct tw_perf_branch branch = tw_perf_branch_at(sample->fields.branches, i);
		uint64_t start = tw_perf_branch_at(sample->fields.branches, i + 1).to;
		if (!start || start > branch.from)
			continue;
		TW_TRY(add_link(
			reading, sample, start, branch.from,
			(struct tw_link){ .event = event,
					  .kind = branch.cycles ? TW_LINK_TIMED_SPAN : TW_LINK_SPAN,
					  .cost = { 1, branch.cycles } }));
		TW_TRY(add_link(reading, sample, branch.from, branch.to,
				(struct tw_link){
					.event = event, .kind = TW_LINK_TAKEN, .cost.count = 1 }));
	}
	return NULL;
}

static struct tw_error *add_sample(struct reading *reading, const struct tw_sample *sample,
				   bool wants_stacks)
{
	uint32_t event = reading->events[sample->event];
	struct tw_cost cost = { 1, sample->fields.period };
	uint32_t view = sample->mode == TW_PERF_MISC_KERNEL ? reading->samples.kernel_view
			: sample->mode > TW_PERF_MISC_USER  ? GUEST_VIEW
							    : sample->view;
	if (event == UINT32_MAX)
		return NULL;
	TW_TRY(find_place(reading, view, sample->fields.address, reading->frames));
	// A filtered stack leaves out branches, so nothing is known of the code between its
	// entries.
	if (sample->fields.branches.size && (sample->recorder->branch_type & TW_PERF_BRANCH_ANY) &&
	    sample->recorder == &reading->samples.reader.events.items[sample->event])
		TW_TRY(add_branches(reading, sample, event));
	if (!wants_stacks ||
	    !(sample->fields.chain.size | sample->fields.stack.size | sample->fields.branches.size))
		return tw_profile_add(reading->profile, event, *reading->frames, cost);
	reading->frame_count = 1;
	TW_TRY(add_callers(reading, sample, view));
	return tw_profile_add_stack(reading->profile, event, reading->frames, reading->frame_count,
				    cost);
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
	bool has_samples = false, wants_stacks = tw_profile_wants_stacks(profile);
	TW_TRY(tw_perf_samples_init(&reading->samples));
	TW_TRY(add_events(reading, &has_samples));
	// The source of traces says why it cannot read one of another kind.
	*has_trace = source->trace_kind == TW_PERF_AUXTRACE_INTEL_PT ||
		     (source->trace_kind && !has_samples);
	TW_NEED(reading->bases =
			calloc(recording->memory.images.all.count + 1, sizeof *reading->bases));
	for (struct tw_sample sample = { 0 }; has_samples;) {
		TW_TRY(tw_perf_samples_next(&reading->samples, &sample));
		if (!sample.recorder)
			break;
		TW_TRY(add_sample(reading, &sample, wants_stacks));
	}
	if (!has_samples && !*has_trace && !profile->binaries.subject)
		TW_TRY(tw_profile_warn(profile, false, "%s holds no samples", profile->input));
	return add_warnings(reading, *has_trace);
}
