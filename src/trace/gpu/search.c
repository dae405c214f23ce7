// Searching all the launches of a capture. It has a rerun of its own, so that whoever is told of a
// result may use the trace.
#include "trace/gpu/values.h"
#include "trace/target.h"

#include <fenv.h>

// A launch is searched in at most this many parts, with a word of progress between them.
#define PARTS 64

struct searcher {
	struct tw_trace *trace;
	const struct tw_search *search;
	struct tw_gpu_rerun rerun;
	struct tw_gpu_probe probe;
	struct tw_element element;
	bool is_backward, is_done, has_looked;
	uint64_t threads_done;
	struct tw_lane_result found;
	// `unknown` is why the first launch that lacks the name does.
	struct tw_error *error, *unknown;
};

static void deinit_searcher(struct searcher *searcher)
{
	tw_gpu_rerun_deinit(&searcher->rerun);
	tw_error_free(searcher->unknown);
}

static bool take_hit(void *context, const struct tw_gpu_hit *hit)
{
	struct searcher *searcher = context;
	const struct tw_search *search = searcher->search;
	tw_thread_id thread = tw_seat_thread_id(hit->seat);
	if (thread < search->first_thread || thread > search->last_thread)
		return true;
	searcher->error = tw_launches_read_result(&searcher->rerun, &searcher->probe, hit,
						  searcher->element, &searcher->found);
	if (searcher->error || searcher->is_backward) {
		searcher->is_done = true;
		return !searcher->error;
	}
	int kernels = fegetround();
	fesetround(FE_TONEAREST);
	searcher->is_done = !search->receive(search->context, &searcher->found);
	fesetround(kernels);
	return !searcher->is_done;
}

// Leaves `is_known` false if the launch has no buffer of that name.
static struct tw_error *aim(struct searcher *searcher, const struct tw_gpu_surveyed *in,
			    bool *is_known)
{
	struct tw_target target;
	searcher->probe = (struct tw_gpu_probe){ TW_GPU_NOT_FINITE, .span.slot = TW_GPU_ANY_SLOT };
	*is_known = searcher->search->kind == TW_SEARCH_NOT_FINITE;
	if (*is_known)
		return NULL;
	struct tw_error *error = tw_memory_parse(searcher->trace, in, searcher->search->memory,
						 &target, &searcher->element);
	if (error && tw_error_code(error) == TW_ERR_NOT_FOUND) {
		tw_error_keep_first(&searcher->unknown, error);
		return NULL;
	}
	TW_TRY(error);
	*is_known = true;
	searcher->probe.sought = TW_GPU_ANY_WRITE;
	return tw_gpu_span_of(&target, 0, &searcher->probe.span);
}

static struct tw_error *search_launch(struct searcher *searcher, const struct tw_gpu_surveyed *in)
{
	const struct tw_search *search = searcher->search;
	uint64_t first = TW_MAX(in->first_thread, search->first_thread - 1);
	uint64_t end = TW_MIN(in->first_thread + in->thread_count, search->last_thread);
	bool is_known = false;
	if (first < end)
		TW_TRY(aim(searcher, in, &is_known));
	if (!is_known)
		return NULL;
	searcher->has_looked = true;
	const struct tw_gpu_survey *survey = searcher->trace->launches->survey;
	first = tw_gpu_seat_of(survey, first).group;
	uint64_t groups = tw_gpu_seat_of(survey, end - 1).group + 1 - first;
	uint64_t parts = TW_MIN(groups, PARTS);
	for (uint64_t i = 0; i < parts && !searcher->is_done; i++) {
		uint64_t part = searcher->is_backward ? parts - 1 - i : i;
		struct tw_gpu_seat seat = { in, first + groups * part / parts, 0 };
		uint64_t end_group = first + groups * (part + 1) / parts;
		if (search->progress && !search->progress(search->context, searcher->threads_done,
							  survey->thread_count))
			return tw_error_new(TW_ERR_CANCELLED, "stopped");
		tw_error_keep_first(&searcher->error,
				    tw_gpu_find_in_groups(&searcher->rerun, &searcher->probe, seat,
							  end_group, take_hit, searcher));
		TW_TRY(TW_TAKE(searcher->error));
		searcher->threads_done += (end_group - seat.group) * in->launch.threads;
	}
	return NULL;
}

struct tw_error *tw_launches_search(struct tw_trace *trace, const struct tw_search *search)
{
	TW_CLEANUP(deinit_searcher)
	struct searcher searcher = { trace, search,
				     .is_backward = search->flags & TW_SEARCH_ONLY_LAST };
	const struct tw_gpu_survey *survey = trace->launches->survey;
	for (size_t i = 0, count = survey->launches.count; i < count && !searcher.is_done; i++)
		TW_TRY(search_launch(
			&searcher,
			&survey->launches.items[searcher.is_backward ? count - 1 - i : i]));
	if (searcher.is_backward && searcher.is_done)
		search->receive(search->context, &searcher.found);
	return searcher.has_looked ? NULL : TW_TAKE(searcher.unknown);
}
