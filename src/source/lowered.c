#include "source/lowered.h"

#include "base/cache.h"
#include "base/isolate.h"
#include "base/unzstd.h"
#include "image/findings.h"

// Raise this with any change to what a source makes of its input, or to the notes.
#define LOWERED_REVISION 0x101
#define PIECE_BYTES (256 * TW_KIB)

void tw_lowered_note(struct tw_lowered *lowered, enum tw_lowered_note type, struct tw_note note)
{
	note.type = (enum tw_note_type)type;
	tw_note_write(&lowered->notes, &note);
}

void tw_lowered_warn(struct tw_lowered *lowered, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	TW_AUTO_FREE char *text = tw_format_list(format, arguments);
	va_end(arguments);
	lowered->notes.failed |= !text;
	tw_lowered_note(lowered, TW_LOWERED_WARNING, (struct tw_note){ .text = text });
}

uint32_t tw_lowered_add_thread(struct tw_lowered *lowered, struct tw_recorded_thread thread)
{
	tw_lowered_note(
		lowered, TW_LOWERED_THREAD,
		(struct tw_note){ .numbers = { thread.pid, thread.tid }, .text = thread.name });
	return lowered->thread_count++;
}

struct tw_error *tw_lowered_report(const struct tw_lowered *lowered, uint64_t done, uint64_t total)
{
	const struct tw_open_options *options = lowered->options;
	if (options->progress && !options->progress(options->progress_context, done, total))
		return tw_error_new(TW_ERR_CANCELLED, "cancelled");
	return tw_buffer_check(&lowered->notes);
}

// Empties `bytes`.
static void pack(struct tw_lowered *lowered, struct tw_buffer *bytes)
{
	lowered->notes.failed |=
		bytes->failed ||
		!tw_succeeded(tw_zstd_frame(tw_buffer_bytes(bytes), &lowered->packed));
	bytes->size = 0;
}

void tw_lowered_add_access(struct tw_lowered *lowered, const struct tw_access *access)
{
	tw_value_notes_add(&lowered->values, access, &lowered->notes);
}

struct tw_error *tw_lowered_add_track(struct tw_lowered *lowered, uint64_t cpu, uint64_t tid,
				      struct tw_track **out)
{
	TW_NEED(TW_RESERVE(&lowered->tracks, 1));
	TW_NEED(*out = malloc(sizeof **out));
	**out = (struct tw_track){ .cpu = cpu,
				   .tid = tid,
				   .number = (uint32_t)lowered->tracks.count };
	tw_lowering_init(&(*out)->lowering);
	(*out)->lowering.must_sync = true;
	return TW_PUSH(&lowered->tracks, *out);
}

void tw_track_switch(struct tw_track *track, uint32_t thread, uint32_t view, bool is_turn)
{
	track->lowering.must_sync |= is_turn || thread != track->thread || view != track->view;
	track->awaits_time |= is_turn;
	track->thread = thread;
	track->view = view;
}

void tw_track_time(struct tw_track *track, uint64_t tsc)
{
	if (track->awaits_time && !track->lowering.must_sync)
		track->switches.items[track->switches.count - 1].tsc = tsc;
	track->awaits_time = false;
	tw_lowering_time(&track->lowering, tsc);
}

static void write_flow(struct tw_lowered *lowered, struct tw_track *track)
{
	struct tw_buffer *flow = &track->lowering.encoder.out;
	struct tw_note note = { .numbers = { track->number, flow->size } };
	track->lowering.taken += flow->size;
	pack(lowered, flow);
	note.bytes = tw_buffer_bytes(&lowered->packed);
	tw_lowered_note(lowered, TW_LOWERED_FLOW, note);
}

static inline void keep_up(struct tw_lowered *lowered, struct tw_track *track, bool has_switched)
{
	const struct tw_lowering *lowering = &track->lowering;
	if (TW_UNLIKELY(has_switched))
		lowered->notes.failed |= !tw_succeeded(
			TW_PUSH(&track->switches,
				(struct tw_switch){ lowering->last_sync,
						    lowering->tsc == TW_UNKNOWN ? 0 : lowering->tsc,
						    track->thread, track->view }));
	if (TW_UNLIKELY(lowering->encoder.out.size >= PIECE_BYTES))
		write_flow(lowered, track);
}

void tw_track_run(struct tw_lowered *lowered, struct tw_track *track, const struct tw_span *span,
		  enum tw_verdict verdict)
{
	bool switches = track->lowering.must_sync;
	tw_lowering_run(&track->lowering, span, verdict);
	keep_up(lowered, track, switches);
}

void tw_track_gap(struct tw_lowered *lowered, struct tw_track *track, enum tw_gap_reason reason,
		  uint64_t address)
{
	bool switches = track->lowering.must_sync;
	tw_lowering_gap(&track->lowering, reason, address);
	keep_up(lowered, track, switches);
}

static void deinit_lowered(struct tw_lowered *lowered)
{
	TW_EACH (track, &lowered->tracks) {
		tw_lowering_deinit(&(*track)->lowering);
		free((*track)->switches.items);
		free(*track);
	}
	free(lowered->tracks.items);
	tw_value_notes_deinit(&lowered->values);
	tw_buffer_deinit(&lowered->notes);
	tw_buffer_deinit(&lowered->packed);
}

static struct tw_error *finish(struct tw_lowered *lowered)
{
	const struct tw_memory *memory = &lowered->recording->memory;
	TW_EACH (each, &lowered->tracks) {
		struct tw_track *track = *each;
		if (!track->switches.count)
			continue;
		tw_lowering_halt(&track->lowering);
		write_flow(lowered, track);
		tw_lowered_note(
			lowered, TW_LOWERED_TRACK,
			(struct tw_note){
				.numbers = { track->number, track->cpu, track->tid },
				.bytes = { (const uint8_t *)track->switches.items,
					   track->switches.count * sizeof(struct tw_switch) } });
	}
	tw_value_notes_flush(&lowered->values, &lowered->notes);
	for (size_t i = TW_VIEW_BARE + 1; i < memory->views.count; i++)
		tw_lowered_note(lowered, TW_LOWERED_VIEW,
				(struct tw_note){ .numbers = { memory->views.items[i].space,
							       memory->views.items[i].order } });
	lowered->packed.size = 0;
	tw_findings_write(&memory->images, &lowered->packed);
	tw_lowered_note(lowered, TW_LOWERED_FINDINGS,
			(struct tw_note){ .bytes = tw_buffer_bytes(&lowered->packed) });
	TW_TRY(tw_buffer_check(&lowered->packed));
	return tw_buffer_check(&lowered->notes);
}

static struct tw_bytes findings_in(struct tw_bytes notes)
{
	struct tw_bytes last = { 0 };
	struct tw_note note;
	for (struct tw_reader in = tw_reader_of(notes); tw_note_read(&in, &note);)
		last = note.bytes;
	return last;
}

struct lowering_job {
	struct tw_recording *recording;
	struct tw_open_options options;
	tw_lower_fn *lower;
	void *context;
};

static struct tw_error *make_notes(void *context, tw_progress_fn *progress, void *progress_context,
				   struct tw_buffer *out)
{
	struct lowering_job *job = context;
	job->options.progress = progress;
	job->options.progress_context = progress_context;
	TW_CLEANUP(deinit_lowered)
	struct tw_lowered lowered = { job->recording, &job->options,
				      .thread_count = (uint32_t)job->recording->threads.count };
	TW_TRY(job->lower(&lowered, job->context));
	TW_TRY(finish(&lowered));
	*out = lowered.notes;
	lowered.notes = (struct tw_buffer){ 0 };
	return NULL;
}

// Notes from another process are taken as those from the cache are.
static struct tw_error *make_notes_apart(struct lowering_job *job, const char *crash)
{
	struct tw_recording *recording = job->recording;
	TW_TRY(tw_isolate(&(struct tw_isolated){ make_notes, job, job->options.progress,
						 job->options.progress_context, crash },
			  &recording->lowered));
	return tw_findings_adopt(&recording->memory.images,
				 tw_reader_of(findings_in(tw_buffer_bytes(&recording->lowered))))
		       ? NULL
		       : tw_error_new(TW_ERR_SYSTEM,
				      "an image changed while the trace was decoded; try again");
}

struct tw_error *tw_recording_lower(struct tw_recording *recording,
				    const struct tw_open_options *options, uint64_t seed,
				    tw_lower_fn *lower, void *context, const char *crash)
{
	struct lowering_job job = { recording, *options, lower, context };
	uint64_t key = tw_recording_key(recording, tw_hash(LOWERED_REVISION, &seed, sizeof seed));
	bool uses_cache = recording->file.identity && !(options->flags & TW_OPEN_NO_CACHE);
	struct tw_bytes notes;
	if (!uses_cache || !tw_cache_load(key, &recording->cached, &notes) ||
	    !tw_findings_adopt(&recording->memory.images, tw_reader_of(findings_in(notes)))) {
		TW_TRY(crash ? make_notes_apart(&job, crash)
			     : make_notes(&job, options->progress, options->progress_context,
					  &recording->lowered));
		notes = tw_buffer_bytes(&recording->lowered);
		if (uses_cache)
			tw_cache_store(key, notes);
	}
	// The index is of this flow.
	struct tw_bytes findings = findings_in(notes);
	if (recording->file.identity)
		recording->file.identity = tw_hash(key, findings.data, findings.size);
	return tw_lowered_load(recording, notes);
}
