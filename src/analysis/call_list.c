#include "analysis/follower.h"
#include "analysis/sketch.h"
#include "trace/sites.h"

#define MAX_WAITING_ROWS 1000000

typedef TW_VEC(struct tw_call_row) row_list;

struct open_call {
	struct tw_call_row row;
	size_t depth;
	uint64_t gaps;
};

enum wish {
	WISH_UNKNOWN,
	WISH_WANTED,
	WISH_UNWANTED,
};

struct tw_call_list {
	struct tw_job job;
	struct tw_call_list_options options;
	struct tw_call_list_info info;
	const char *name;
	// A stub has that name.
	bool has_stub;
	// By function, an enum wish.
	TW_VEC(uint8_t) wishes;
	TW_VEC(struct open_call) open;
	uint64_t thread_calls, gaps;
	// At most twice the wanted number; and the last of those when they were last cut down.
	row_list top;
	uint64_t least_cost;
	// Those that lie within a call that is still open.
	row_list waiting;
	struct tw_sketch sketches[2];
};

TW_DEFINE_AUTO(tw_call_list);

void tw_call_list_close(struct tw_call_list *list)
{
	if (!list)
		return;
	tw_job_deinit(&list->job);
	free(list->wishes.items);
	free(list->open.items);
	free(list->top.items);
	free(list->waiting.items);
	free(list);
}

static struct tw_error *wish_for(struct tw_call_list *list, const struct tw_mapping *mapping,
				 uint64_t address)
{
	uint32_t function;
	TW_TRY(tw_functions_find(&list->job.functions, mapping, address, &function));
	function &= ~TW_FUNCTION_ENTRY;
	if (tw_function(&list->job.functions, function)->kind == TW_FUNCTION_STUB)
		list->has_stub = true;
	TW_NEED(TW_EXTEND(&list->wishes, function + 1));
	list->wishes.items[function] = WISH_WANTED;
	return NULL;
}

static struct tw_error *find_function(struct tw_call_list *list)
{
	TW_AUTO(tw_sites) struct tw_sites *sites = NULL;
	if (!tw_succeeded(tw_sites_open_as(list->job.trace, list->name, false, &sites))) {
		// Such a name may be that of a function without a symbol.
		if (strstr(list->name, "+0x"))
			return NULL;
		TW_TRY(tw_sites_open(list->job.trace, list->name, &sites));
		tw_job_warn(&list->job, "%s is only inlined; `tracewalk find` lists its visits",
			    list->name);
		return NULL;
	}
	if (sites->line)
		return tw_error_new(TW_ERR_USAGE, "%s is a line; name a function", list->name);
	TW_EACH (site, &sites->list)
		TW_EACH (mapping, &list->job.trace->recording.memory.mappings)
			if (tw_site_is_in(site, *mapping))
				TW_TRY(wish_for(list, *mapping, site->address));
	return NULL;
}

static int compare_positions(const void *first, const void *second)
{
	const struct tw_call_row *a = first, *b = second;
	return a->thread != b->thread ? TW_COMPARE(a->thread, b->thread)
				      : TW_COMPARE(a->position, b->position);
}

static int compare_costs(const void *first, const void *second, void *measure)
{
	uint64_t a = ((const struct tw_call_row *)first)->costs[*(enum tw_measure *)measure],
		 b = ((const struct tw_call_row *)second)->costs[*(enum tw_measure *)measure];
	return a != b ? TW_COMPARE(b, a) : compare_positions(first, second);
}

static void cut_down(struct tw_call_list *list)
{
	if (!list->top.count)
		return;
	qsort_r(list->top.items, list->top.count, sizeof *list->top.items, compare_costs,
		&list->options.measure);
	list->top.count = TW_MIN(list->top.count, list->options.top);
	list->least_cost = list->top.items[list->top.count - 1].costs[list->options.measure];
}

static struct tw_error *hand_over(struct tw_call_list *list, const struct tw_call_row *row)
{
	TW_TRY(TW_PUSH(&list->waiting, *row));
	if (list->open.count && list->waiting.count < MAX_WAITING_ROWS)
		return NULL;
	if (list->waiting.count > 1)
		TW_SORT(&list->waiting, compare_positions);
	TW_EACH (each, &list->waiting)
		if (list->options.receive && !list->options.receive(list->options.context, each))
			list->options.receive = NULL;
	list->waiting.count = 0;
	return NULL;
}

static struct tw_error *finish_call(struct tw_call_list *list, struct tw_follower *follower)
{
	struct open_call *call = &list->open.items[--list->open.count];
	struct tw_call_row *row = &call->row;
	row->costs[0] = follower->position + 1 - row->position;
	if (list->info.has_time)
		row->costs[1] = tw_follower_time_ns(follower, !follower->is_ending) - row->costs[1];
	row->is_unfinished = follower->is_ending;
	row->has_gap = call->gaps != list->gaps;
	list->info.calls++;
	list->info.whole_calls += !row->is_unfinished && !row->has_gap;
	for (unsigned i = 0; i <= list->info.has_time && !row->is_unfinished && !row->has_gap;
	     i++) {
		list->info.totals[i] += row->costs[i];
		tw_sketch_add(&list->sketches[i], row, i);
	}
	// Of equal costs the earlier is kept, which ends later only if it is recursive.
	if (list->options.top && row->costs[list->options.measure] >= list->least_cost &&
	    (row->costs[list->options.measure] > list->least_cost ||
	     list->top.count < list->options.top ||
	     compare_positions(row, &list->top.items[list->options.top - 1]) < 0))
		TW_TRY(TW_PUSH(&list->top, *row));
	if (list->options.top && list->top.count / 2 >= list->options.top)
		cut_down(list);
	return list->options.receive ? hand_over(list, row) : NULL;
}

static struct tw_error *enter(void *context, struct tw_follower *follower,
			      const struct tw_open_call *call)
{
	struct tw_call_list *list = context;
	TW_NEED(TW_EXTEND(&list->wishes, call->function + 1));
	uint8_t *wish = &list->wishes.items[call->function];
	if (TW_UNLIKELY(!*wish))
		*wish = strcmp(tw_function(&list->job.functions, call->function)->name, list->name)
				? WISH_UNWANTED
				: WISH_WANTED;
	if (*wish != WISH_WANTED || !call->is_call)
		return NULL;
	uint64_t time_ns = list->info.has_time ? tw_follower_time_ns(follower, false) : TW_UNKNOWN;
	return TW_PUSH(&list->open, (struct open_call){ { ++list->thread_calls,
							  follower->position + 1,
							  { 0, time_ns },
							  .thread = follower->thread->id },
							follower->calls.count,
							list->gaps });
}

static struct tw_error *leave(void *context, struct tw_follower *follower,
			      const struct tw_open_call *call)
{
	struct tw_call_list *list = context;
	(void)call;
	while (list->open.count &&
	       list->open.items[list->open.count - 1].depth >= follower->calls.count &&
	       !follower->is_replacing)
		TW_TRY(finish_call(list, follower));
	return NULL;
}

static struct tw_error *begin(void *context, struct tw_follower *follower)
{
	(void)follower;
	((struct tw_call_list *)context)->thread_calls = 0;
	return NULL;
}

static struct tw_error *note_gap(void *context, struct tw_follower *follower)
{
	(void)follower;
	((struct tw_call_list *)context)->gaps++;
	return NULL;
}

struct tw_error *tw_call_list_open(struct tw_trace *trace, const char *function,
				   const struct tw_call_list_options *options,
				   struct tw_call_list **out)
{
	TW_AUTO(tw_call_list) struct tw_call_list *list = calloc(1, sizeof *list);
	TW_NEED(list);
	if (options)
		TW_TRY(tw_options_copy(options, &list->options, sizeof list->options));
	TW_TRY(tw_job_init(&list->job, trace, list->options.excerpt));
	TW_TRY(tw_job_check_measure(&list->job, list->options.measure));
	list->name = function;
	list->info.has_time = tw_job_has_time(&list->job);
	TW_TRY(find_function(list));
	TW_TRY(tw_follow_calls(&list->job, &(struct tw_call_visitor){ enter, leave, begin, note_gap,
								      list, list->info.has_time }));
	if (!list->info.calls && list->has_stub)
		tw_job_warn(&list->job,
			    "calls of %s go through a stub to code of another name, which the tree "
			    "of calls shows",
			    function);
	cut_down(list);
	*out = TW_TAKE(list);
	return NULL;
}

const struct tw_call_list_info *tw_call_list_info(const struct tw_call_list *list)
{
	return &list->info;
}

const struct tw_call_row *tw_call_list_row(const struct tw_call_list *list, size_t index)
{
	return index < list->top.count ? &list->top.items[index] : NULL;
}

const struct tw_call_row *tw_call_list_quantile(const struct tw_call_list *list,
						enum tw_measure measure, double share)
{
	return (unsigned)measure > TW_MEASURE_TIME
		       ? NULL
		       : tw_sketch_quantile(&list->sketches[measure], share);
}

uint64_t tw_call_list_count_below(const struct tw_call_list *list, enum tw_measure measure,
				  uint64_t limit)
{
	return (unsigned)measure > TW_MEASURE_TIME
		       ? 0
		       : tw_sketch_count_below(&list->sketches[measure], limit);
}
