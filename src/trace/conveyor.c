#include "trace/conveyor.h"

#include "base/workers.h"
#include "flow/tally.h"
#include "trace/grid.h"

// Enough for the tally's lanes.
#define BATCH_STRETCHES 8
// One reader keeps up with no more.
#define MAX_WORKERS 8
#define BATCHES_PER_WORKER 2
#define MAX_DIGEST_WORDS (8 * TW_MIB)

struct batch {
	struct tw_parcel parcels[BATCH_STRETCHES];
	size_t count;
	struct tw_error *error;
	bool is_ready;
};

struct worker {
	struct tw_conveyor *conveyor;
	pthread_t thread;
	struct tw_kettle kettle;
	struct tw_digester digester;
	struct tw_error *failure;
	struct tw_tally *tally;
	struct tw_window windows[BATCH_STRETCHES];
	struct tw_gist gists[BATCH_STRETCHES];
};

struct tw_conveyor {
	struct tw_trace *trace;
	struct tw_conveyor_rules rules;
	unsigned worker_count, thread_count;
	struct worker workers[MAX_WORKERS];
	// A ring, by the batch's number.
	struct batch batches[MAX_WORKERS * BATCHES_PER_WORKER + 1];
	size_t ring_size;
	// Of the parcel that the reader gets next, in batch number `read`.
	size_t index;

	pthread_mutex_t lock;
	pthread_cond_t has_room, has_batch;
	const struct tw_history *history;
	size_t next, end, begun, read;
	unsigned busy_count;
	bool is_closing;
};

static uint32_t digest(void *context, const struct tw_hop *hops, size_t count)
{
	struct worker *worker = context;
	uint32_t number = (uint32_t)worker->kettle.digests.count;
	if (!worker->failure)
		worker->failure = worker->conveyor->rules.digest(&worker->kettle, hops, count);
	return worker->failure ? 0 : number;
}

static struct tw_error *prepare(struct worker *worker)
{
	struct tw_conveyor *conveyor = worker->conveyor;
	tw_words *digests = &worker->kettle.digests;
	if (!worker->tally)
		TW_TRY(tw_tally_open(conveyor->trace->graph, &conveyor->trace->recording.config,
				     TW_GRID_MEMO_BYTES / conveyor->worker_count, NULL,
				     &worker->tally));
	if (digests->count > MAX_DIGEST_WORDS) {
		tw_tally_forget(worker->tally);
		digests->count = 0;
	}
	TW_NEED(TW_EXTEND(digests, TW_EMPTY_DIGEST_WORDS));
	return NULL;
}

static struct tw_error *fill(struct worker *worker, struct batch *batch)
{
	const struct tw_conveyor *conveyor = worker->conveyor;
	struct tw_segment segments[BATCH_STRETCHES];
	TW_TRY(prepare(worker));
	for (size_t i = 0; i < batch->count; i++) {
		const struct tw_slice *slice = batch->parcels[i].stretch->slice;
		TW_TRY(tw_stretch_check(batch->parcels[i].stretch));
		TW_TRY(tw_segment_load(&worker->windows[i],
				       tw_trace_stream_of(conveyor->trace, slice), slice->start,
				       slice->end, &segments[i]));
		worker->gists[i].turn = slice->turn;
		worker->gists[i].is_exact = conveyor->rules.is_exact;
	}
	struct tw_error *error = tw_tally_list(worker->tally, &worker->digester, segments,
					       worker->gists, batch->count);
	tw_error_keep_first(&worker->failure, error);
	TW_TRY(TW_TAKE(worker->failure));
	for (size_t i = 0; i < batch->count; i++) {
		struct tw_parcel *parcel = &batch->parcels[i];
		struct tw_gist *gist = &worker->gists[i];
		tw_landmarks spare = parcel->landmarks;
		if (gist->instructions != parcel->stretch->slice->instructions)
			return tw_trace_error_changed();
		parcel->landmarks = gist->landmarks;
		gist->landmarks = spare;
		parcel->words.count = 0;
		TW_TRY(conveyor->rules.boil(&worker->kettle, &gist->numbers, parcel));
	}
	return NULL;
}

// Called with the lock held.
static void do_batch(struct worker *worker)
{
	struct tw_conveyor *conveyor = worker->conveyor;
	struct batch *batch = &conveyor->batches[conveyor->begun++ % conveyor->ring_size];
	batch->count = TW_MIN(conveyor->end - conveyor->next, BATCH_STRETCHES);
	for (size_t i = 0; i < batch->count; i++) {
		batch->parcels[i].history = conveyor->history;
		batch->parcels[i].stretch = &conveyor->history->stretches.items[conveyor->next++];
	}
	conveyor->busy_count++;
	pthread_mutex_unlock(&conveyor->lock);
	batch->error = fill(worker, batch);
	pthread_mutex_lock(&conveyor->lock);
	conveyor->busy_count--;
	batch->is_ready = true;
	pthread_cond_signal(&conveyor->has_batch);
}

static bool has_work(const struct tw_conveyor *conveyor)
{
	return conveyor->next < conveyor->end &&
	       conveyor->begun < conveyor->read + conveyor->ring_size;
}

static void *work(void *context)
{
	struct worker *worker = context;
	struct tw_conveyor *conveyor = worker->conveyor;
	pthread_mutex_lock(&conveyor->lock);
	while (!conveyor->is_closing) {
		if (has_work(conveyor))
			do_batch(worker);
		else
			pthread_cond_wait(&conveyor->has_room, &conveyor->lock);
	}
	pthread_mutex_unlock(&conveyor->lock);
	return NULL;
}

struct tw_error *tw_conveyor_open(struct tw_trace *trace, const struct tw_conveyor_rules *rules,
				  struct tw_conveyor **out)
{
	struct tw_conveyor *conveyor = *out = calloc(1, sizeof *conveyor);
	TW_NEED(conveyor);
	conveyor->trace = trace;
	conveyor->rules = *rules;
	conveyor->worker_count = tw_worker_count(rules->jobs, MAX_WORKERS);
	conveyor->ring_size = conveyor->worker_count * BATCHES_PER_WORKER + 1;
	pthread_mutex_init(&conveyor->lock, NULL);
	pthread_cond_init(&conveyor->has_room, NULL);
	pthread_cond_init(&conveyor->has_batch, NULL);
	for (unsigned i = 0; i < conveyor->worker_count; i++) {
		struct worker *worker = &conveyor->workers[i];
		worker->conveyor = conveyor;
		worker->kettle.context = rules->context;
		worker->digester = (struct tw_digester){ .digest = digest, .context = worker };
	}
	// The reader is worker 0, whenever it would otherwise wait.
	while (conveyor->thread_count + 1 < conveyor->worker_count) {
		struct worker *worker = &conveyor->workers[conveyor->thread_count + 1];
		if (pthread_create(&worker->thread, NULL, work, worker))
			break;
		conveyor->thread_count++;
	}
	return NULL;
}

static void deinit_worker(struct worker *worker)
{
	tw_tally_close(worker->tally);
	tw_map_deinit(&worker->digester.numbers);
	free(worker->kettle.digests.items);
	free(worker->kettle.by_block.items);
	for (size_t i = 0; i < BATCH_STRETCHES; i++) {
		tw_window_deinit(&worker->windows[i]);
		tw_gist_deinit(&worker->gists[i]);
	}
}

void tw_conveyor_close(struct tw_conveyor *conveyor)
{
	if (!conveyor)
		return;
	tw_conveyor_aim(conveyor, NULL, 0, 0);
	pthread_mutex_lock(&conveyor->lock);
	conveyor->is_closing = true;
	pthread_cond_broadcast(&conveyor->has_room);
	pthread_mutex_unlock(&conveyor->lock);
	for (unsigned i = 0; i < conveyor->worker_count; i++) {
		if (i && i <= conveyor->thread_count)
			pthread_join(conveyor->workers[i].thread, NULL);
		deinit_worker(&conveyor->workers[i]);
	}
	for (size_t i = 0; i < conveyor->ring_size; i++) {
		for (size_t j = 0; j < BATCH_STRETCHES; j++) {
			free(conveyor->batches[i].parcels[j].words.items);
			free(conveyor->batches[i].parcels[j].landmarks.items);
		}
	}
	pthread_cond_destroy(&conveyor->has_room);
	pthread_cond_destroy(&conveyor->has_batch);
	pthread_mutex_destroy(&conveyor->lock);
	free(conveyor);
}

void tw_conveyor_aim(struct tw_conveyor *conveyor, const struct tw_history *history, size_t first,
		     size_t end)
{
	pthread_mutex_lock(&conveyor->lock);
	conveyor->end = 0;
	while (conveyor->busy_count)
		pthread_cond_wait(&conveyor->has_batch, &conveyor->lock);
	for (size_t i = 0; i < conveyor->ring_size; i++) {
		conveyor->batches[i].is_ready = false;
		tw_error_free(TW_TAKE(conveyor->batches[i].error));
	}
	conveyor->history = history;
	conveyor->next = first;
	conveyor->end = end;
	conveyor->begun = conveyor->read = conveyor->index = 0;
	if (end > first + BATCH_STRETCHES)
		pthread_cond_broadcast(&conveyor->has_room);
	pthread_mutex_unlock(&conveyor->lock);
}

// NULL at the end.
static struct batch *await_batch(struct tw_conveyor *conveyor)
{
	struct batch *batch = &conveyor->batches[conveyor->read % conveyor->ring_size];
	if (batch->is_ready && conveyor->index == batch->count) {
		batch->is_ready = false;
		batch = &conveyor->batches[++conveyor->read % conveyor->ring_size];
		conveyor->index = 0;
		pthread_cond_signal(&conveyor->has_room);
	}
	while (!batch->is_ready) {
		if (has_work(conveyor))
			do_batch(conveyor->workers);
		else if (conveyor->read == conveyor->begun)
			return NULL;
		else
			pthread_cond_wait(&conveyor->has_batch, &conveyor->lock);
	}
	return batch;
}

struct tw_error *tw_conveyor_next(struct tw_conveyor *conveyor, const struct tw_parcel **out)
{
	pthread_mutex_lock(&conveyor->lock);
	struct batch *batch = await_batch(conveyor);
	pthread_mutex_unlock(&conveyor->lock);
	*out = batch ? &batch->parcels[conveyor->index++] : NULL;
	return batch ? TW_TAKE(batch->error) : NULL;
}
