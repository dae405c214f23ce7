#include "trace/trace.h"

#include "image/names.h"
#include "source/target.h"
#include "trace/gpu/launches.h"
#include "trace/history.h"
#include "trace/values.h"

#define KNOWN_FLAGS                                                                                \
	(TW_OPEN_NO_CACHE | TW_OPEN_NO_INDEX | TW_OPEN_RING | TW_OPEN_TOPA | TW_OPEN_STEPPING |    \
	 TW_OPEN_TARGET)
#define REMEDY "pass --sysroot DIR, or --image FILE[@ADDR], with the file that ran"

const char *tw_version(void)
{
	return TW_VERSION;
}

static struct tw_error *make_index(struct tw_trace *trace, const struct tw_open_options *options)
{
	bool uses_cache = !(options->flags & TW_OPEN_NO_CACHE);
	trace->info.cached =
		uses_cache && tw_index_load(&trace->index, &trace->recording, trace->graph);
	if (!trace->info.cached) {
		TW_TRY(tw_index_build(&trace->index, &trace->recording, trace->graph, options));
		if (uses_cache)
			tw_index_store(&trace->index, &trace->recording, trace->graph);
	}
	return tw_index_arrange(&trace->index, &trace->recording);
}

static struct tw_error *warn_of_image(struct tw_recording *recording, struct tw_image *image)
{
	bool is_unproven = image->origin != TW_IMAGE_EMBEDDED && !image->recorded_id.size;
	if (image->findings & TW_IMAGE_FELL_SHORT) {
		TW_TRY(tw_image_load(&recording->memory.images, image));
		if (image->problem)
			return tw_recording_warn(recording, "%s", image->problem);
		return tw_recording_warn(recording,
					 "%s: code ran past the end of this file, so it is not the "
					 "one that ran; " REMEDY,
					 image->name);
	}
	if (image->is_refused)
		return tw_recording_warn(recording, "%s", image->problem);
	if (recording->memory.dumped && image == recording->memory.dumped->image)
		return image->findings & TW_IMAGE_MISFIT
			       ? tw_recording_warn(
					 recording,
					 "the trace does not fit the code in memory; unless it is "
					 "damaged, that code or its page tables have changed since")
			       : NULL;
	if (is_unproven && (image->findings & TW_IMAGE_MISFIT))
		return tw_recording_warn(
			recording,
			"%s: the trace does not fit this code; unless the trace is damaged, it is "
			"another build or at another address; " REMEDY,
			image->path ? image->path : image->name);
	if (is_unproven && image->origin == TW_IMAGE_SOUGHT && !image->path && image->bytes.size)
		return tw_recording_warn(
			recording,
			"%s: the recording has no build id for it, so this kernel's is used; if "
			"the trace is from another, pass --image FILE@ADDR",
			image->name);
	return NULL;
}

static struct tw_error *report_image(struct tw_trace *trace, struct tw_image *image)
{
	struct tw_recording *recording = &trace->recording;
	TW_TRY(warn_of_image(recording, image));
	if (image->origin != TW_IMAGE_EMBEDDED && image->layout.format == TW_FORMAT_PE) {
		TW_TRY(tw_names_read(&recording->memory, image, TW_NAMES_PDB));
		if (image->names->pdb_problem)
			TW_TRY(tw_recording_warn(recording, "%s", image->names->pdb_problem));
	}
	// An embedded image is unpacked only when needed, so its id would depend on the cache.
	const struct tw_build_id *id = image->origin == TW_IMAGE_EMBEDDED || image->recorded_id.size
					       ? &image->recorded_id
					       : &image->layout.build_id;
	struct tw_image_info info = { image->name, image->path, NULL,
				      (image->findings & TW_IMAGE_FELL_SHORT) &&
					      !image->bytes.size };
	char text[TW_BUILD_ID_TEXT_BYTES];
	if (id->size)
		TW_NEED(info.build_id =
				tw_arena_string(&recording->arena, tw_build_id_text(id, text)));
	return TW_PUSH(&trace->images, info);
}

struct tw_error *tw_trace_report_images(struct tw_trace *trace, bool has_gaps)
{
	TW_EACH (image, &trace->recording.memory.images.all)
		if ((*image)->findings)
			TW_TRY(report_image(trace, *image));
	uint64_t unmapped = trace->graph->lowest_unmapped;
	// Lowered flow never enters missing code, and its source has warned of that.
	if (unmapped == TW_UNKNOWN || !has_gaps || trace->graph->is_arm)
		return NULL;
	const struct tw_dump *dump = trace->recording.memory.images.dump;
	bool lacks_root = dump && dump->is_physical && !dump->root && !dump->is_unpaged;
	return tw_recording_warn(
		&trace->recording,
		"no image supplies the code at 0x%" PRIx64
		"%s; pass %s--image FILE@ADDR with the file and the address where it was mapped",
		unmapped, dump && !lacks_root ? ", and its page is missing from memory" : "",
		lacks_root ? "--cr3 with the page table that maps it, or " : "");
}

static const char *advise_on_timing(uint32_t timing, const struct tw_clock_options *clock)
{
	if (!(timing & TW_TIMING_TSC))
		return "the trace has no timestamps; record with TSC packets enabled";
	bool lacks_ratio = (timing & TW_TIMING_MTC) && !clock->cpuid_0x15_eax;
	bool lacks_period = (timing & TW_TIMING_MTC) && !clock->has_mtc_freq;
	bool lacks_nominal = (timing & TW_TIMING_CYC) && !clock->nom_freq;
#define COARSE "times are coarser than the trace allows; refine them with "
#define RATIO "--cpuid-0x15-eax and --cpuid-0x15-ebx"
	static const char *const advice[] = {
		NULL,
		COARSE RATIO,
		COARSE "--mtc-freq",
		COARSE "--mtc-freq, " RATIO,
		COARSE "--nom-freq",
		COARSE "--nom-freq, " RATIO,
		COARSE "--nom-freq and --mtc-freq",
		COARSE "--nom-freq, --mtc-freq, " RATIO,
	};
	return advice[lacks_ratio | lacks_period << 1 | lacks_nominal << 2];
}

static struct tw_error *summarise(struct tw_trace *trace)
{
	const struct tw_recording *recording = &trace->recording;
	struct tw_trace_info *info = &trace->info;
	for (size_t i = 0; !trace->launches && i < trace->index.threads.count; i++) {
		info->instructions += trace->index.threads.items[i].info.instructions;
		info->gaps += trace->index.threads.items[i].info.gaps;
	}
	TW_EACH (stream, &recording->streams)
		info->trace_bytes += stream->info.size_bytes;
	TW_TRY(tw_trace_report_images(trace, info->gaps));
	tw_errata_text(recording->config.errata, trace->errata);
	info->source = recording->kind;
	info->container = recording->container;
	info->thread_count = (uint32_t)trace->index.threads.count;
	info->stream_count = (uint32_t)recording->streams.count;
	info->image_count = (uint32_t)trace->images.count;
	info->warning_count = (uint32_t)recording->warnings.count;
	info->cpu = recording->config.cpu;
	info->clock = recording->config.clock;
	while (tw_trace_register(trace, info->register_count))
		info->register_count++;
	info->lacks_launches = recording->lacks_launches;
	info->errata = trace->errata;
	info->timing = trace->index.timing;
	info->timing_advice = recording->timing_advice
				      ? recording->timing_advice
				      : advise_on_timing(info->timing, &info->clock);
	return NULL;
}

struct tw_error *tw_trace_open(const char *path, const struct tw_open_options *options,
			       struct tw_trace **out)
{
	return tw_trace_open_file(path, &(struct tw_file){ 0 }, options, NULL, out);
}

struct tw_error *tw_trace_open_file(const char *path, struct tw_file *file,
				    const struct tw_open_options *given, const char *const *hints,
				    struct tw_trace **out)
{
	struct tw_open_options options;
	TW_TRY(tw_options_copy(given, &options, sizeof options));
	if (options.flags & ~(uint32_t)KNOWN_FLAGS)
		return tw_error_new(
			TW_ERR_UNSUPPORTED,
			"this version of the library does not know the flags 0x%" PRIx32,
			options.flags & ~(uint32_t)KNOWN_FLAGS);
	TW_AUTO(tw_trace) struct tw_trace *trace = calloc(1, sizeof *trace);
	TW_NEED(trace);
	pthread_mutex_init(&trace->names_lock, NULL);
	pthread_mutex_init(&trace->histories_lock, NULL);
	for (size_t i = 0; i < options.source_map_count; i++)
		TW_TRY(tw_source_texts_map(&trace->sources, options.source_maps[i]));
	trace->recording.file = *file;
	*file = (struct tw_file){ 0 };
	TW_TRY(tw_recording_init(&trace->recording, path, &options, hints));
	TW_TRY(tw_graph_open(&trace->recording.memory, tw_config_is_arm(&trace->recording.config),
			     &trace->graph));
	bool is_live = options.flags & TW_OPEN_TARGET;
	if (trace->recording.survey)
		TW_TRY(tw_launches_open(trace));
	else if (is_live || !(options.flags & TW_OPEN_NO_INDEX))
		TW_TRY(make_index(trace, &options));
	if (is_live)
		TW_TRY(tw_target_finish(&trace->recording, path, &options));
	TW_TRY(summarise(trace));
	TW_TRY(tw_trace_check(trace));
	*out = TW_TAKE(trace);
	return NULL;
}

struct tw_error *tw_trace_check(struct tw_trace *trace)
{
	struct tw_recording *recording = &trace->recording;
	TW_TRY(tw_guard_check(recording->file.guard));
	TW_EACH (file, &recording->more_files)
		TW_TRY(tw_guard_check(file->guard));
	struct tw_error *error = NULL;
	pthread_mutex_lock(&trace->names_lock);
	pthread_mutex_lock(&recording->memory.images.lock);
	TW_EACH (image, &recording->memory.images.all) {
		error = error ? error : tw_guard_check((*image)->file.guard);
		if (!error && (*image)->names)
			error = tw_debug_file_check(&(*image)->names->debug);
	}
	pthread_mutex_unlock(&recording->memory.images.lock);
	pthread_mutex_unlock(&trace->names_lock);
	return error;
}

void tw_trace_close(struct tw_trace *trace)
{
	if (!trace)
		return;
	tw_history_forget_all(trace);
	tw_launches_close(trace->launches);
	tw_source_texts_deinit(&trace->sources);
	for (size_t i = 0; i < TW_COUNT(trace->disassemblers); i++)
		tw_disassembler_deinit(&trace->disassemblers[i]);
	tw_names_forget(&trace->recording.memory);
	tw_index_deinit(&trace->index);
	tw_graph_close(trace->graph);
	tw_recording_deinit(&trace->recording);
	free(trace->images.items);
	free(trace);
}

const struct tw_trace_info *tw_trace_info(const struct tw_trace *trace)
{
	return &trace->info;
}

const struct tw_indexed_thread *tw_trace_peek_thread(const struct tw_trace *trace, tw_thread_id id)
{
	if (!id || id > trace->index.threads.count)
		return NULL;
	if (trace->launches)
		tw_launches_describe(trace->launches, id);
	return &trace->index.threads.items[id - 1];
}

const struct tw_thread_info *tw_trace_thread(const struct tw_trace *trace, tw_thread_id thread)
{
	const struct tw_indexed_thread *found = tw_trace_peek_thread(trace, thread);
	return found ? &found->info : NULL;
}

const struct tw_stream *tw_trace_stream_of(const struct tw_trace *trace,
					   const struct tw_slice *slice)
{
	return trace->launches ? &trace->launches->flows[slice->stream]->stream
			       : &trace->recording.streams.items[slice->stream];
}

const struct tw_transfer *tw_trace_journal_of(const struct tw_trace *trace,
					      const struct tw_slice *slice)
{
	const tw_transfers *journal = trace->launches
					      ? &trace->launches->flows[slice->stream]->journal
					      : &trace->index.journal;
	return journal->items + slice->first_transfer;
}

const struct tw_sample_info *tw_trace_samples(const struct tw_trace *trace, uint32_t index)
{
	return index < trace->recording.samples.count ? &trace->recording.samples.items[index]
						      : NULL;
}

const struct tw_image_info *tw_trace_image(const struct tw_trace *trace, uint32_t index)
{
	return index < trace->images.count ? &trace->images.items[index] : NULL;
}

const char *tw_trace_warning(const struct tw_trace *trace, uint32_t index)
{
	return index < trace->recording.warnings.count ? trace->recording.warnings.items[index]
						       : NULL;
}

uint64_t tw_trace_time_ns(const struct tw_trace *trace, uint64_t tsc)
{
	return tw_time_from_tsc(&trace->recording.scale, tsc);
}

struct tw_error *tw_trace_find_thread(const struct tw_trace *trace, tw_thread_id id,
				      const struct tw_indexed_thread **out)
{
	if (!(*out = tw_trace_peek_thread(trace, id)))
		return tw_error_new(TW_ERR_NOT_FOUND,
				    "there is no thread %" PRIu32
				    "; the trace has %zu, numbered from 1",
				    id, trace->index.threads.count);
	return trace->launches ? tw_launches_give_flow(trace->launches, id) : NULL;
}

struct tw_error *tw_trace_find_range(const struct tw_trace *trace, tw_thread_id id, uint64_t first,
				     uint64_t last, const struct tw_indexed_thread **out)
{
	TW_TRY(tw_trace_find_thread(trace, id, out));
	uint64_t total = (*out)->info.instructions;
	if (!first || first > last || first > TW_MAX(total, 1))
		return tw_error_new(TW_ERR_USAGE,
				    "instructions %" PRIu64 " to %" PRIu64
				    " are no range in thread %" PRIu32 ", which has 1 to %" PRIu64,
				    first, last, id, total);
	return NULL;
}

struct tw_error *tw_trace_error_changed(void)
{
	return tw_error_new(
		TW_ERR_FORMAT,
		"the trace no longer decodes as it did when it was indexed; if it or its "
		"images were changed, open it again");
}
