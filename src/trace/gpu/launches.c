#include "trace/gpu/launches.h"

#include "trace/gpu/places.h"

#define ITEM_FORMAT "%" PRIu64 ",%" PRIu64 ",%" PRIu64
#define ITEM(id) (id)[0], (id)[1], (id)[2]

static struct tw_launch describe_launch(const struct tw_gpu_surveyed *in)
{
	const struct tw_gpu_launch *launch = &in->launch;
	const struct tw_gpu_items *items = in->items;
	struct tw_launch info = { launch->number,
				  launch->name,
				  launch->model->name,
				  .threads = launch->threads,
				  launch->lanes,
				  (tw_thread_id)in->first_thread + 1,
				  (tw_thread_id)(in->first_thread + in->thread_count),
				  in->instructions };
	for (size_t i = 0; i < 3; i++) {
		info.group_size[i] = items->size[i];
		info.first_item[i] = items->offset[i] + launch->first_group[i] * items->stride[i];
		info.last_item[i] = items->offset[i] +
				    (launch->end_group[i] - 1) * items->stride[i] + items->size[i] -
				    1;
	}
	if (*in->problem) {
		info.problem = in->problem;
		info.problem_thread = info.first_thread + (tw_thread_id)in->problem_thread;
	}
	return info;
}

// The arrays by thread are as good as free until they are touched.
struct tw_error *tw_launches_open(struct tw_trace *trace)
{
	const struct tw_gpu_survey *survey = trace->recording.survey;
	struct tw_launches *launches = trace->launches = calloc(1, sizeof *launches);
	TW_NEED(launches);
	launches->trace = trace;
	launches->survey = survey;
	launches->only_switch.view = trace->recording.kernel_view;
	tw_expander_init(&launches->expander, trace);
	launches->expander.walker.keeps_journal = true;
	pthread_mutex_init(&launches->lock, NULL);
	pthread_mutex_init(&launches->threads_lock, NULL);
	TW_NEED(launches->infos = calloc(survey->launches.count, sizeof *launches->infos));
	TW_NEED(launches->flows = calloc(survey->thread_count, sizeof(void *)));
	TW_NEED(trace->index.threads.items =
			calloc(survey->thread_count, sizeof *trace->index.threads.items));
	trace->index.threads.count = survey->thread_count;
	trace->info.cached = survey->is_cached;
	for (size_t i = 0; i < survey->launches.count; i++) {
		launches->infos[i] = describe_launch(&survey->launches.items[i]);
		trace->info.instructions += launches->infos[i].instructions;
	}
	return NULL;
}

void tw_launches_close(struct tw_launches *launches)
{
	if (!launches)
		return;
	while (launches->flow_count)
		tw_launch_flow_close(launches->flows[--launches->flow_count]);
	free(launches->flows);
	free(launches->infos);
	tw_map_deinit(&launches->flow_numbers);
	tw_gpu_rerun_deinit(&launches->rerun);
	tw_expander_deinit(&launches->expander);
	free(launches);
}

struct tw_error *tw_launches_require(const struct tw_trace *trace)
{
	return trace->launches ? NULL
			       : tw_error_new(TW_ERR_UNSUPPORTED,
					      "that needs a GPU capture, and this trace is of a "
					      "processor; `tracewalk gpu run -o FILE` makes one");
}

void tw_launches_describe(struct tw_launches *launches, tw_thread_id thread)
{
	struct tw_thread_info *info = &launches->trace->index.threads.items[thread - 1].info;
	pthread_mutex_lock(&launches->threads_lock);
	if (!info->id) {
		struct tw_gpu_seat seat = tw_launches_seat(launches, thread);
		*info = (struct tw_thread_info){ thread, TW_UNKNOWN, TW_UNKNOWN,
						 seat.in->launch.name,
						 .instructions =
							 tw_gpu_seat_stint(seat)->instructions };
	}
	pthread_mutex_unlock(&launches->threads_lock);
}

struct tw_lease tw_lease_take(struct tw_launches *launches, const atomic_bool *is_stopped)
{
	pthread_mutex_lock(&launches->lock);
	launches->rerun.is_stopped = is_stopped;
	return (struct tw_lease){ launches, &launches->rerun };
}

void tw_lease_end(struct tw_lease *lease)
{
	pthread_mutex_unlock(&lease->launches->lock);
}

struct tw_error *tw_lease_enter(struct tw_lease lease, tw_thread_id thread, uint64_t position,
				uint64_t *clock)
{
	struct tw_gpu_seat seat = tw_launches_seat(lease.launches, thread);
	TW_TRY(tw_gpu_rerun_enter(lease.rerun, seat.in, seat.group));
	*clock = tw_gpu_rerun_clock_of(lease.rerun, seat.slot, position);
	return NULL;
}

const struct tw_launch *tw_trace_launch(const struct tw_trace *trace, size_t index)
{
	return trace->launches && index < trace->launches->survey->launches.count
		       ? &trace->launches->infos[index]
		       : NULL;
}

const struct tw_launch *tw_trace_launch_of(const struct tw_trace *trace, tw_thread_id thread)
{
	const struct tw_launches *launches = trace->launches;
	if (!launches || !thread || thread > launches->survey->thread_count)
		return NULL;
	return &launches->infos[tw_launches_seat(launches, thread).in -
				launches->survey->launches.items];
}

bool tw_launch_buffer(const struct tw_trace *trace, const struct tw_launch *launch, size_t index,
		      struct tw_launch_buffer *out)
{
	const struct tw_gpu_facts *facts =
		&tw_launches_seat(trace->launches, launch->first_thread).in->facts;
	if (index >= facts->buffers.count)
		return false;
	const struct tw_gpu_buffer *buffer = &facts->buffers.items[index];
	*out = (struct tw_launch_buffer){ buffer->name, buffer->type, tw_gpu_target_address(buffer),
					  buffer->size_bytes };
	return true;
}

bool tw_trace_work_item(const struct tw_trace *trace, tw_thread_id thread, uint32_t lane,
			uint64_t id[3])
{
	const struct tw_launch *launch = tw_trace_launch_of(trace, thread);
	if (!launch || lane >= launch->lanes)
		return false;
	struct tw_gpu_seat seat = tw_launches_seat(trace->launches, thread);
	return tw_gpu_item_of_lane(&seat.in->launch, seat.in->items, seat.group, seat.slot, lane,
				   id);
}

// The driver's own launches, which copy and fill buffers, count only if there are no others.
struct tw_error *tw_trace_find_work_item(const struct tw_trace *trace, uint64_t number,
					 const uint64_t id[3], tw_thread_id *thread, uint32_t *lane)
{
	TW_TRY(tw_launches_require(trace));
	const struct tw_gpu_survey *survey = trace->launches->survey;
	const struct tw_launch *first = NULL;
	bool has_own = false;
	TW_EACH (in, &survey->launches)
		has_own |= in->facts.has_buffers;
	TW_EACH (in, &survey->launches) {
		struct tw_gpu_seat seat = { .in = in };
		if (number ? in->launch.number != number : has_own && !in->facts.has_buffers)
			continue;
		first = first ? first : &trace->launches->infos[in - survey->launches.items];
		if (!tw_gpu_lane_of_item(&in->launch, in->items, id, &seat.group, &seat.slot, lane))
			continue;
		*thread = tw_seat_thread_id(seat);
		return seat.group < tw_gpu_end_group(in)
			       ? NULL
			       : tw_error_new(TW_ERR_USAGE,
					      "work-item " ITEM_FORMAT
					      " never began: launch %" PRIu64 " ends early",
					      ITEM(id), in->launch.number);
	}
	if (!first)
		return tw_error_new(TW_ERR_USAGE,
				    "the capture has no launch %" PRIu64
				    "; `tracewalk info` lists those that it has",
				    number);
	return tw_error_new(TW_ERR_USAGE,
			    "there is no work-item " ITEM_FORMAT ": launch %" PRIu64
			    " (%s) has " ITEM_FORMAT " to " ITEM_FORMAT,
			    ITEM(id), first->number, first->kernel, ITEM(first->first_item),
			    ITEM(first->last_item));
}
