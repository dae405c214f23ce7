// An excerpt of any trace as a recording of our own, which needs no other file.
#include "export/exporter.h"
#include "export/packing.h"
#include "flow/recoder.h"
#include "trace/cursor.h"

#define BATCH_ITEMS 256

TW_DEFINE_AUTO(tw_cursor);

// One thread's flow.
struct flow {
	struct tw_packing *packing;
	uint32_t number;
	struct tw_recoder recoder;
	// What its last anchor has.
	struct tw_log_view anchored;
	uint32_t view, space;
};

static void deinit_flow(struct flow *flow)
{
	tw_recoder_deinit(&flow->recoder);
}

static void anchor(struct flow *flow, uint64_t offset)
{
	flow->anchored = (struct tw_log_view){ flow->space, flow->packing->log.mapping_count };
	tw_log_anchor(&flow->packing->log, flow->number, offset, flow->anchored);
}

// Writes the first `size` bytes of the output.
static struct tw_error *write_chunk(struct flow *flow, size_t size)
{
	struct tw_log *log = &flow->packing->log;
	struct tw_buffer *out = &flow->recoder.encoder.out, chunk = *out;
	bool is_arm = flow->packing->job->trace->graph->is_arm;
	chunk.size = size;
	tw_log_flow(log,
		    (struct tw_chunk){ is_arm ? TW_CHUNK_ARM_FLOW : TW_CHUNK_FLOW,
				       .subject = flow->number, .offset = flow->recoder.taken },
		    &chunk, false);
	if ((out->size -= size))
		memmove(out->data, out->data + size, out->size);
	flow->recoder.taken += size;
	return TW_TAKE(log->failure);
}

static struct tw_error *add_item(struct flow *flow, const struct tw_item *item)
{
	struct tw_recoder *recoder = &flow->recoder;
	if (item->type != TW_ITEM_RUN) {
		if (item->address != TW_UNKNOWN)
			TW_TRY(tw_packing_cover(flow->packing, item->space, item->address,
						item->address + 1));
		return tw_recoder_add(recoder, item);
	}
	if (item->space != flow->view)
		TW_TRY(tw_packing_space(flow->packing, flow->view = item->space, &flow->space));
	TW_TRY(tw_packing_cover_run(flow->packing, item));
	bool must_anchor = recoder->must_sync =
		flow->space != flow->anchored.space ||
		flow->packing->log.mapping_count != flow->anchored.mapping_count;
	TW_TRY(tw_recoder_add(recoder, item));
	if (must_anchor)
		anchor(flow, recoder->last_sync);
	size_t whole = (size_t)(recoder->last_sync - recoder->taken);
	return whole >= TW_CHUNK_BYTES / 2 ? write_chunk(flow, whole) : NULL;
}

static struct tw_error *add_early_calls(struct flow *flow, struct tw_cursor *cursor)
{
	tw_calls chain = { 0 };
	struct tw_error *error = tw_cursor_list_calls(cursor, &chain);
	while (chain.count && !error) {
		const struct tw_call *call = &chain.items[--chain.count];
		if (call->address != TW_UNKNOWN)
			error = tw_packing_cover(flow->packing, flow->view, tw_call_site(call),
						 call->address + 1);
		tw_note_write(
			&flow->packing->log.notes,
			&(struct tw_note){ TW_NOTE_CALL, .numbers = { flow->number, call->kind,
								      call->address } });
	}
	free(chain.items);
	return error;
}

// `next` becomes where the flow went after the part, if that is known.
static struct tw_error *look_around(struct flow *flow, struct tw_excerpt part, uint64_t *next)
{
	TW_AUTO(tw_cursor) struct tw_cursor *cursor = NULL;
	const struct tw_thread_info *thread = &part.thread->info;
	const struct tw_trace *trace = flow->packing->job->trace;
	if (!thread->instructions || (part.first == 1 && part.last == thread->instructions &&
				      !trace->recording.early_calls.count))
		return NULL;
	TW_TRY(tw_cursor_open(flow->packing->job->trace, thread->id, &cursor));
	TW_TRY(tw_cursor_seek(cursor, thread->id, part.first));
	flow->view = cursor->point.space;
	if (part.first > 1 || !cursor->point.gaps)
		TW_TRY(add_early_calls(flow, cursor));
	if (part.last < thread->instructions) {
		TW_TRY(tw_cursor_seek(cursor, thread->id, part.last + 1));
		*next = cursor->point.address | (cursor->point.mode == TW_MODE_THUMB);
	}
	return NULL;
}

static struct tw_error *add_thread(struct tw_packing *packing, struct tw_finder *finder,
				   struct tw_excerpt part, uint64_t done)
{
	const struct tw_thread_info *thread = &part.thread->info;
	const struct tw_slice *slice = part.thread->slices.items;
	struct tw_trace *trace = packing->job->trace;
	TW_CLEANUP(deinit_flow)
	struct flow flow = { packing,
			     tw_log_thread(&packing->log, thread->pid, thread->tid),
			     { finder, .first_tsc = part.first == 1 ? slice->tsc : 0 },
			     .view = trace->recording.streams.items[slice->stream].switches->view };
	TW_AUTO(tw_walk) struct tw_walk *walk = NULL;
	struct tw_item items[BATCH_ITEMS];
	uint64_t next = TW_UNKNOWN;
	if (thread->name)
		tw_log_name(&packing->log, flow.number, thread->name);
	TW_TRY(look_around(&flow, part, &next));
	TW_TRY(tw_packing_space(packing, flow.view, &flow.space));
	anchor(&flow, 0);
	TW_TRY(tw_walk_open(trace, thread->id, part.first, TW_MAX(part.last, 1), &walk));
	tw_walk_name_blocks(walk);
	for (size_t count = 1; count;) {
		TW_TRY(tw_walk_read(walk, items, BATCH_ITEMS, &count));
		for (size_t i = 0; i < count; i++)
			TW_TRY(add_item(&flow, &items[i]));
		if (count)
			TW_TRY(tw_job_report(packing->job,
					     done + items->position + 1 - part.first));
	}
	TW_TRY(tw_recoder_finish(&flow.recoder, next));
	return write_chunk(&flow, flow.recoder.encoder.out.size);
}

static struct tw_error *write_recording(struct tw_export *export)
{
	struct tw_job *job = &export->job;
	TW_CLEANUP(tw_packing_deinit) struct tw_packing packing = { .job = job };
	TW_AUTO_FREE struct tw_finder *finder = calloc(1, sizeof *finder);
	uint64_t done = 0;
	TW_NEED(finder);
	finder->graph = job->trace->graph;
	TW_TRY(tw_log_init(&packing.log, export->path));
	packing.log.scale = &job->trace->recording.scale;
	tw_note_write(&packing.log.notes,
		      &(struct tw_note){ TW_NOTE_SOURCE, .text = job->trace->recording.kind });
	TW_EACH (thread, &job->trace->index.threads) {
		struct tw_excerpt part = tw_job_part(job, thread);
		if (!job->excerpt.thread || thread == job->excerpt.thread)
			TW_TRY(add_thread(&packing, finder, part, done));
		done += part.last + 1 - part.first;
	}
	TW_TRY(tw_packing_add_values(&packing));
	// A part of it is not worth keeping.
	packing.log.has_flow = false;
	TW_TRY(tw_trace_check(job->trace));
	return tw_log_commit(&packing.log);
}

const struct tw_exporter tw_exporter_pack = {
	"tw",
	NULL,
	{ "*.tw" },
	true,
	write_recording,
	.gpu_refusal = "a GPU capture has all that it needs; `tracewalk gpu replay "
		       "--launch N -o FILE` saves a part of one"
};
