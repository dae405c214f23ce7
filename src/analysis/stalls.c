#include "analysis/stalls.h"

// An instruction retires along with another if it has less than this part of its class's mean time,
// the worst stall aside; or fewer samples than this.
#define LEAST_OWN_SHARE 0.5
#define LEAST_OWN_SAMPLES 1.5
#define MIN_CLASS_SAMPLES 30

// A hybrid processor has an event for each kind of core, as in cpu_atom/cycles/.
static bool is_same_event(const struct tw_event_info *a, const struct tw_event_info *b)
{
	const char *first = strchr(a->name, '/'), *second = strchr(b->name, '/');
	return a == b || (b->is_sampled && first && second && !strcmp(first, second));
}

// perf's modifiers follow a colon or a slash, and p or P asks for the instruction itself. A timer
// takes them too, but cannot give that.
static bool is_precise(const struct tw_event_info *event)
{
	const char *slash = strrchr(event->name, '/'),
		   *modifiers = slash ? slash : strchr(event->name, ':');
	return modifiers && strpbrk(modifiers, "pP") && !strcmp(event->unit, TW_UNIT_CYCLES);
}

static void choose_event(const struct tw_annotation *annotation, struct tw_stalls *stalls)
{
	const struct tw_cost *costs = annotation->info.costs;
	stalls->event = TW_NO_INDEX;
	for (uint32_t i = 0; i < annotation->event_count; i++) {
		const struct tw_event_info *event = &annotation->profile->events.items[i].info;
		if (event->is_sampled && tw_event_is_time(event) &&
		    costs[i].count >
			    (stalls->event == TW_NO_INDEX ? 0 : costs[stalls->event].count))
			stalls->event = i;
	}
}

// How much of what enters a block comes by that edge, up to a factor.
static double weigh(const struct tw_annotation *annotation, const struct tw_annotated_edge *edge,
		    uint32_t event)
{
	const struct tw_annotated_block *from = &annotation->blocks.items[edge->from];
	return edge->count != TW_UNKNOWN ? (double)edge->count
					 : (double)from->costs[event].count / from->count;
}

// An interrupt is taken once the stalled instruction has finished, so it shows the next one.
static struct tw_error *undo_skid(const struct tw_annotation *annotation, struct tw_stalls *stalls)
{
	const struct tw_annotated_block *blocks = annotation->blocks.items;
	double *times = stalls->times;
	TW_AUTO_FREE struct {
		double time, inflow;
	} *entries = calloc(annotation->blocks.count, sizeof *entries);
	TW_NEED(entries);
	TW_EACH (edge, &annotation->edges)
		entries[edge->to].inflow += weigh(annotation, edge, stalls->event);
	for (uint32_t i = 0; i < annotation->instructions.count; i++) {
		uint32_t block = annotation->instructions.items[i].block;
		bool leads = i == blocks[block].first;
		// A `rep` is interrupted between its rounds.
		if (annotation->decoded.items[i].repeats || (leads && !entries[block].inflow))
			continue;
		*(leads ? &entries[block].time : &times[i - 1]) += times[i];
		times[i] = 0;
	}
	TW_EACH (edge, &annotation->edges)
		if (entries[edge->to].inflow)
			times[blocks[edge->from].first + blocks[edge->from].count - 1] +=
				entries[edge->to].time * weigh(annotation, edge, stalls->event) /
				entries[edge->to].inflow;
	return NULL;
}

struct tw_error *tw_stalls_find(const struct tw_annotation *annotation, struct tw_stalls *stalls)
{
	const struct tw_profile_event *events = annotation->profile->events.items;
	choose_event(annotation, stalls);
	if (stalls->event == TW_NO_INDEX)
		return NULL;
	for (size_t event = 0; event < annotation->event_count; event++) {
		if (!is_same_event(&events[stalls->event].info, &events[event].info))
			continue;
		stalls->whole += (double)events[event].info.total.weight;
		stalls->total += (double)annotation->info.costs[event].weight;
		stalls->sample_count += (double)annotation->info.costs[event].count;
		for (size_t i = 0; i < annotation->instructions.count; i++)
			stalls->times[i] +=
				(double)annotation->instructions.items[i].costs[event].weight;
	}
	return is_precise(&events[stalls->event].info) ? NULL : undo_skid(annotation, stalls);
}

static int compare_times(const void *a, const void *b)
{
	return TW_COMPARE(*(const double *)a, *(const double *)b);
}

// The time of one cycle at every execution. Of the instructions that take time of their own, the
// less stalled half is taken to need a cycle at most. The very least would be too low, since groups
// of instructions do not retire alike each time.
static double find_least_stalled(double *times, size_t count, double total, double sample_time)
{
	size_t first = 0;
	qsort(times, count, sizeof *times, compare_times);
	double mean = (total - times[count - 1]) / (double)TW_MAX(count - 1, 1);
	while (first + 1 < count &&
	       times[first] < TW_MAX(LEAST_OWN_SHARE * mean, LEAST_OWN_SAMPLES * sample_time))
		first++;
	return times[first + (count - first - 1) / 2];
}

struct member {
	uint64_t class;
	// Its block's instructions.
	uint32_t first, count;
};

static int compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;
	return a->class != b->class ? TW_COMPARE(a->class, b->class)
				    : TW_COMPARE(a->first, b->first);
}

static struct tw_error *list_members(const struct tw_annotation *annotation,
				     const struct tw_stalls *stalls, struct member *members)
{
	size_t count = annotation->blocks.count;
	TW_AUTO_FREE uint64_t *classes = calloc(count, sizeof *classes);
	TW_AUTO_FREE bool *is_entered = calloc(count, sizeof *is_entered);
	TW_NEED(classes && is_entered);
	for (size_t block = 0; block < count; block++)
		is_entered[block] = annotation->blocks.items[block].costs[stalls->event].count;
	TW_TRY(tw_annotation_find_classes(annotation, is_entered, classes));
	for (size_t block = 0; block < count; block++)
		members[block] =
			(struct member){ classes[block], annotation->blocks.items[block].first,
					 annotation->blocks.items[block].count };
	qsort(members, count, sizeof *members, compare_members);
	return NULL;
}

// `times` is room for those of the class, which is the members from `first` to `end`.
static void guess_class(const struct tw_stalls *stalls, const struct member *first,
			const struct member *end, double *times, double *frequencies)
{
	double total = 0, sample_time = stalls->total / stalls->sample_count;
	size_t count = 0;
	for (const struct member *member = first; member < end; member++)
		for (uint32_t i = 0; i < member->count; i++)
			total += times[count++] = stalls->times[member->first + i];
	if (!count || total < MIN_CLASS_SAMPLES * sample_time)
		return;
	double frequency = find_least_stalled(times, count, total, sample_time);
	for (const struct member *member = first; member < end; member++)
		for (uint32_t i = 0; i < member->count; i++)
			frequencies[member->first + i] = frequency;
}

struct tw_error *tw_stalls_guess_frequencies(const struct tw_annotation *annotation,
					     const struct tw_stalls *stalls, double *frequencies)
{
	size_t count = annotation->blocks.count;
	TW_AUTO_FREE struct member *members = calloc(count, sizeof *members);
	TW_AUTO_FREE double *times =
		reallocarray(NULL, annotation->instructions.count, sizeof *times);
	TW_NEED(members && times);
	TW_TRY(list_members(annotation, stalls, members));
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && members[end].class == members[first].class)
			end++;
		guess_class(stalls, members + first, members + end, times, frequencies);
	}
	return NULL;
}
