// A timeline of calls, in Perfetto's protobuf: one track of slices for each thread.
//
// A call is known to be long enough only at its end, so its beginning is written then, or when one
// of its callees is.
#include "analysis/follower.h"
#include "base/escape.h"
#include "export/exporter.h"
#include "format/protobuf.h"

// Perfetto drops slices that are nested much deeper.
#define MAX_DEPTH 250
#define MAX_EVENT_BYTES 128
#define WHOLE_UP_TO 10000000
#define WANTED_SLICES 100000

// The numbers of fields, from Perfetto's protos/perfetto/trace.
enum {
	TRACE_PACKET = 1,
	PACKET_TIME = 8,
	PACKET_SEQUENCE = 10,
	PACKET_EVENT = 11,
	PACKET_INTERNED = 12,
	PACKET_FLAGS = 13,
	PACKET_TRACK = 60,
	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_NAME_ID = 10,
	EVENT_TRACK = 11,
	ANNOTATION_NAME_ID = 1,
	ANNOTATION_TEXT = 6,
	INTERNED_EVENT_NAME = 2,
	INTERNED_ANNOTATION_NAME = 3,
	NAME_ID = 1,
	NAME_TEXT = 2,
	TRACK_ID = 1,
	TRACK_THREAD = 4,
	THREAD_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5,
};

enum event_type {
	SLICE_BEGIN = 1,
	SLICE_END,
	INSTANT
};

enum {
	STATE_CLEARED = 1,
	STATE_NEEDED
};

struct slice {
	uint64_t position, time;
	uint32_t function;
};

struct timeline {
	struct tw_export *export;
	bool has_time, is_too_deep;
	uint64_t min_instructions, dropped;
	struct slice open[MAX_DEPTH];
	// The beginnings of the first `begun` have been written.
	size_t depth, begun;
	// By function, whether its name has been.
	TW_VEC(bool) is_named;
	struct tw_buffer packet, event, inner, text;
	// The text of the thread and of that many thousands.
	uint64_t thousands;
	char lead[32];
	int lead_size;
};

static void deinit_timeline(struct timeline *timeline)
{
	free(timeline->is_named.items);
	tw_buffer_deinit(&timeline->packet);
	tw_buffer_deinit(&timeline->event);
	tw_buffer_deinit(&timeline->inner);
	tw_buffer_deinit(&timeline->text);
}

static void put_text(struct timeline *timeline, struct tw_buffer *out, uint32_t field,
		     const char *text)
{
	tw_escape_terminal(&timeline->text, text, strlen(text));
	tw_proto_move(out, field, &timeline->text);
}

static void intern(struct timeline *timeline, uint32_t table, uint32_t id, const char *name)
{
	tw_proto_number(&timeline->inner, NAME_ID, id);
	put_text(timeline, &timeline->inner, NAME_TEXT, name);
	tw_proto_move(&timeline->event, table, &timeline->inner);
	tw_proto_move(&timeline->packet, PACKET_INTERNED, &timeline->event);
}

static struct tw_error *end_packet(struct timeline *timeline, unsigned flags)
{
	tw_proto_number(&timeline->packet, PACKET_SEQUENCE, 1);
	tw_proto_number(&timeline->packet, PACKET_FLAGS, flags);
	tw_proto_move(&timeline->export->out, TRACE_PACKET, &timeline->packet);
	return tw_export_drain(timeline->export);
}

static struct tw_error *name_function(struct timeline *timeline, uint32_t function)
{
	TW_NEED(TW_EXTEND(&timeline->is_named, function + 1));
	if (timeline->is_named.items[function])
		return NULL;
	timeline->is_named.items[function] = true;
	intern(timeline, INTERNED_EVENT_NAME, function + 1,
	       function ? tw_function(&timeline->export->job.functions, function)->name
			: "gap in the trace");
	return end_packet(timeline, STATE_NEEDED);
}

// All but the last three digits seldom change.
static uint8_t *put_position(struct timeline *timeline, uint8_t *at, tw_thread_id thread,
			     uint64_t position)
{
	if (position < 1000)
		return at + sprintf((char *)at, "t%" PRIu32 ":%" PRIu64, thread, position);
	if (position / 1000 != timeline->thousands)
		timeline->lead_size = sprintf(timeline->lead, "t%" PRIu32 ":%" PRIu64, thread,
					      timeline->thousands = position / 1000);
	unsigned rest = (unsigned)(position % 1000);
	memcpy(at, timeline->lead, sizeof timeline->lead);
	at += timeline->lead_size;
	*at++ = (uint8_t)('0' + rest / 100);
	*at++ = (uint8_t)('0' + rest / 10 % 10);
	*at++ = (uint8_t)('0' + rest % 10);
	return at;
}

static struct tw_error *put_event(struct timeline *timeline, tw_thread_id thread,
				  enum event_type type, struct slice slice)
{
	struct tw_buffer *out = &timeline->export->out;
	if (type != SLICE_END)
		TW_TRY(name_function(timeline, slice.function));
	uint8_t *at = tw_buffer_reserve(out, MAX_EVENT_BYTES);
	TW_NEED(at);
	uint8_t *packet = tw_proto_open(at, TRACE_PACKET);
	at = tw_proto_put_number(packet, PACKET_TIME, TW_MAX(slice.time, 1));
	at = tw_proto_put_number(at, PACKET_SEQUENCE, 1);
	at = tw_proto_put_number(at, PACKET_FLAGS, STATE_NEEDED);
	uint8_t *event = tw_proto_open(at, PACKET_EVENT);
	at = tw_proto_put_number(tw_proto_put_number(event, EVENT_TYPE, type), EVENT_TRACK, thread);
	if (type != SLICE_END) {
		uint8_t *note =
			tw_proto_open(tw_proto_put_number(at, EVENT_NAME_ID, slice.function + 1),
				      EVENT_ANNOTATION);
		uint8_t *text = tw_proto_open(tw_proto_put_number(note, ANNOTATION_NAME_ID, 1),
					      ANNOTATION_TEXT);
		at = put_position(timeline, text, thread, slice.position + 1);
		tw_proto_close(text, at);
		tw_proto_close(note, at);
	}
	tw_proto_close(event, at);
	tw_proto_close(packet, at);
	out->size = (size_t)(at - out->data);
	return tw_export_drain(timeline->export);
}

static inline struct slice now(const struct timeline *timeline, struct tw_follower *follower,
			       bool is_arrival)
{
	return (struct slice){ follower->position,
			       timeline->has_time ? tw_follower_time_ns(follower, is_arrival)
						  : follower->position + 1,
			       0 };
}

static struct tw_error *enter(void *context, struct tw_follower *follower,
			      const struct tw_open_call *call)
{
	struct timeline *timeline = context;
	if (timeline->depth < MAX_DEPTH) {
		timeline->open[timeline->depth] = now(timeline, follower, false);
		timeline->open[timeline->depth].function = call->function;
	}
	timeline->is_too_deep |= ++timeline->depth > MAX_DEPTH;
	return NULL;
}

static struct tw_error *leave(void *context, struct tw_follower *follower,
			      const struct tw_open_call *call)
{
	struct timeline *timeline = context;
	size_t depth = --timeline->depth;
	(void)call;
	if (depth >= MAX_DEPTH)
		return NULL;
	if (follower->position - timeline->open[depth].position < timeline->min_instructions) {
		timeline->dropped++;
		return NULL;
	}
	for (; timeline->begun <= depth; timeline->begun++)
		TW_TRY(put_event(timeline, follower->thread->id, SLICE_BEGIN,
				 timeline->open[timeline->begun]));
	timeline->begun = depth;
	return put_event(timeline, follower->thread->id, SLICE_END,
			 now(timeline, follower, !follower->is_ending));
}

static struct tw_error *mark_gap(void *context, struct tw_follower *follower)
{
	return put_event(context, follower->thread->id, INSTANT, now(context, follower, true));
}

// Perfetto takes threads with one tid for one thread, and tid 0 for the idle task.
static uint64_t choose_tid(const struct tw_trace *trace, const struct tw_thread_info *thread)
{
	bool is_usable = thread->tid && thread->tid < INT32_MAX / 2;
	for (tw_thread_id id = 1; is_usable && id < thread->id; id++)
		is_usable = tw_trace_thread(trace, id)->tid != thread->tid;
	return is_usable ? thread->tid : (uint64_t)INT32_MAX / 2 + thread->id;
}

static struct tw_error *begin(void *context, struct tw_follower *follower)
{
	struct timeline *timeline = context;
	const struct tw_thread_info *thread = follower->thread;
	uint64_t tid = choose_tid(follower->job->trace, thread);
	char name[128];
	timeline->thousands = 0;
	snprintf(name, sizeof name, "%s (t%" PRIu32 ")", thread->name ? thread->name : "thread",
		 thread->id);
	tw_proto_number(&timeline->inner, THREAD_PID,
			thread->pid && thread->pid < INT32_MAX ? thread->pid : tid);
	tw_proto_number(&timeline->inner, THREAD_TID, tid);
	put_text(timeline, &timeline->inner, THREAD_NAME, name);
	tw_proto_number(&timeline->event, TRACK_ID, thread->id);
	tw_proto_move(&timeline->event, TRACK_THREAD, &timeline->inner);
	tw_proto_move(&timeline->packet, PACKET_TRACK, &timeline->event);
	return end_packet(timeline, 0);
}

static struct tw_error *write_timeline(struct tw_export *export)
{
	struct tw_job *job = &export->job;
	uint64_t wanted = export->options.min_instructions;
	TW_CLEANUP(deinit_timeline)
	struct timeline timeline = { export, tw_job_has_time(job), .min_instructions = wanted };
	if (!wanted)
		timeline.min_instructions =
			job->instructions > WHOLE_UP_TO ? job->instructions / WANTED_SLICES : 1;
	intern(&timeline, INTERNED_ANNOTATION_NAME, 1, "position");
	TW_TRY(end_packet(&timeline, STATE_CLEARED));
	TW_TRY(tw_follow_calls(job, &(struct tw_call_visitor){ enter, leave, begin, mark_gap,
							       &timeline, timeline.has_time }));
	if (!timeline.has_time)
		tw_job_warn(job,
			    "the trace has no time, so a nanosecond of the timeline stands for "
			    "an instruction");
	if (!wanted && timeline.min_instructions > 1 && timeline.dropped)
		tw_job_warn(job,
			    "%" PRIu64 " calls of fewer than %" PRIu64
			    " instructions are left out; "
			    "--min-instructions 1 keeps them, and --from and --to choose a part",
			    timeline.dropped, timeline.min_instructions);
	if (timeline.is_too_deep)
		tw_job_warn(job, "calls that are nested over %d deep are left out", MAX_DEPTH);
	return NULL;
}

const struct tw_exporter tw_exporter_perfetto = { "perfetto",
						  "pftrace",
						  { "*.pftrace", "*.perfetto", "*.perfetto-trace" },
						  false,
						  .write = write_timeline };
