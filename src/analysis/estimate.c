// Every method gives each instruction a total time and a number of executions.
#include "analysis/stalls.h"

#include <math.h>

// Fewer samples than this say too little of how a span's cycles divide.
#define MIN_GUIDING_SAMPLES 100
// The part of a span's cycles that is spread evenly all the same.
#define EVEN_SHARE 0.05

struct evidence {
	// By instruction. Without executions, what one costs is unknown.
	double *times, *executions;
	// The time of the whole profile.
	double whole;
};

// Traced cycles come before sampled ones.
static uint32_t find_timed_event(const struct tw_annotation *annotation)
{
	uint32_t found = TW_NO_INDEX;
	TW_EACH (link, &annotation->links) {
		if (link->kind == TW_LINK_TIMED_SPAN &&
		    !annotation->profile->events.items[link->event].info.is_sampled)
			return link->event;
		if (link->kind == TW_LINK_TIMED_SPAN)
			found = TW_MIN(found, link->event);
	}
	return found;
}

static bool is_timed_by(const struct tw_annotation *annotation, const struct tw_link *link,
			uint32_t event)
{
	const struct tw_profile_event *events = annotation->profile->events.items;
	return link->kind == TW_LINK_TIMED_SPAN &&
	       events[link->event].info.is_sampled == events[event].info.is_sampled;
}

static double guide(const struct tw_stalls *stalls, const struct evidence *evidence,
		    uint32_t instruction)
{
	return stalls->sample_count < MIN_GUIDING_SAMPLES
		       ? 0
		       : stalls->times[instruction] / evidence->executions[instruction];
}

// A span's cycles are divided among its instructions as the samples are, or else evenly.
static void use_spans(const struct tw_annotation *annotation, uint32_t event,
		      const struct tw_stalls *stalls, struct evidence *evidence)
{
	TW_EACH (link, &annotation->profile->links)
		evidence->whole +=
			is_timed_by(annotation, link, event) ? (double)link->cost.weight : 0;
	TW_EACH (link, &annotation->links)
		for (uint32_t i = link->from; is_timed_by(annotation, link, event) && i <= link->to;
		     i++)
			evidence->executions[i] += (double)link->cost.count;
	TW_EACH (link, &annotation->links) {
		if (!is_timed_by(annotation, link, event) || !link->cost.count)
			continue;
		double sum = 0, cycles = (double)link->cost.weight;
		for (uint32_t i = link->from; i <= link->to; i++)
			sum += guide(stalls, evidence, i);
		double even = sum ? EVEN_SHARE : 1;
		for (uint32_t i = link->from; i <= link->to; i++)
			evidence->times[i] +=
				cycles *
				(even / (link->to - link->from + 1) +
				 (sum ? (1 - even) * guide(stalls, evidence, i) / sum : 0));
	}
}

static struct tw_error *use_counts(const struct tw_annotation *annotation,
				   struct evidence *evidence)
{
	const struct tw_profile_event
		*time = &annotation->profile->events.items[annotation->info.time_event],
		*flow = &annotation->profile->events.items[annotation->info.flow_event];
	for (size_t i = 0; i < annotation->instructions.count; i++)
		evidence->executions[i] =
			(double)annotation->blocks.items[annotation->instructions.items[i].block]
				.runs;
	if (time->input_count == flow->input_count)
		return NULL;
	return tw_profile_warn(annotation->profile, false,
			       "estimates divide the %s of %" PRIu32
			       " file%s by the counts of %" PRIu32
			       "; they are right only if both cover the same work",
			       time->info.name, time->input_count,
			       time->input_count == 1 ? "" : "s", flow->input_count);
}

static struct tw_error *gather(struct tw_annotation *annotation, struct tw_stalls *stalls,
			       struct evidence *evidence)
{
	struct tw_annotation_info *info = &annotation->info;
	const struct tw_profile_event *events = annotation->profile->events.items;
	TW_TRY(tw_stalls_find(annotation, stalls));
	if ((info->time_event = find_timed_event(annotation)) != TW_NO_INDEX) {
		info->method = events[info->time_event].info.is_sampled ? TW_METHOD_BRANCH_STACKS
									: TW_METHOD_CYCLE_PACKETS;
		info->unit = TW_UNIT_CYCLES;
		use_spans(annotation, info->time_event, stalls, evidence);
		return NULL;
	}
	if ((info->time_event = stalls->event) == TW_NO_INDEX)
		return NULL;
	evidence->times = stalls->times;
	evidence->whole = stalls->whole;
	info->unit = events[stalls->event].info.unit;
	info->method = info->is_flow_exact ? TW_METHOD_SAMPLES_AND_COUNTS : TW_METHOD_SAMPLES_ALONE;
	if (info->is_flow_exact)
		return use_counts(annotation, evidence);
	if (strcmp(info->unit, TW_UNIT_CYCLES) != 0)
		info->unit = TW_UNIT_RELATIVE;
	return tw_stalls_guess_frequencies(annotation, stalls, evidence->executions);
}

// A line is taken to run as often as its busiest instruction.
static struct tw_error *estimate_lines(struct tw_annotation *annotation,
				       const struct evidence *evidence)
{
	struct tw_annotated_line *lines = annotation->lines.items;
	TW_AUTO_FREE struct {
		double time, executions;
	} *sums = calloc(annotation->lines.count + 1, sizeof *sums);
	TW_NEED(sums);
	for (size_t i = 0; i < annotation->instructions.count; i++) {
		for (uint32_t line = annotation->instructions.items[i].line; line != TW_NO_INDEX;
		     line = lines[line].parent) {
			sums[line].time += evidence->times[i];
			sums[line].executions =
				fmax(sums[line].executions, evidence->executions[i]);
		}
	}
	for (size_t i = 0; i < annotation->lines.count; i++)
		lines[i].estimate = (struct tw_estimate){
			sums[i].executions ? sums[i].time / sums[i].executions : NAN,
			evidence->whole ? sums[i].time / evidence->whole : NAN
		};
	return NULL;
}

struct tw_error *tw_annotation_add_estimates(struct tw_annotation *annotation)
{
	size_t count = annotation->instructions.count;
	TW_AUTO_FREE double *numbers = calloc(3 * count + 1, sizeof *numbers);
	TW_NEED(numbers);
	struct tw_stalls stalls = { .times = numbers };
	struct evidence evidence = { numbers + count, numbers + 2 * count, 0 };
	TW_TRY(gather(annotation, &stalls, &evidence));
	for (size_t i = 0; i < count; i++) {
		struct tw_annotated_instruction *instruction = &annotation->instructions.items[i];
		struct tw_estimate *block = &annotation->blocks.items[instruction->block].estimate;
		instruction->estimate = (struct tw_estimate){
			evidence.executions[i] ? evidence.times[i] / evidence.executions[i] : NAN,
			evidence.whole ? evidence.times[i] / evidence.whole : NAN
		};
		block->each += instruction->estimate.each;
		block->share += instruction->estimate.share;
	}
	return estimate_lines(annotation, &evidence);
}
