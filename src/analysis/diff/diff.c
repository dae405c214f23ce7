#include "analysis/diff/kinship.h"
#include "analysis/diff/lanes.h"
#include "analysis/diff/reader.h"
#include "analysis/diff/scout.h"

#define KNOWN_FLAGS (TW_DIFF_BY_LINE | TW_DIFF_EVERYTHING | TW_DIFF_FIRST_OF_THREAD)

// A part without a thread is absent.
struct pair {
	struct tw_excerpt parts[2];
};

// Each can be done again after it was cancelled.
enum stage {
	STAGE_STARTING,
	STAGE_MASKING,
	STAGE_COMPARING,
	STAGE_EXPLAINING,
	STAGE_ANCHORING,
	STAGE_RESUMING,
};

struct tw_diff {
	uint64_t flags;
	struct tw_lens lenses[2];
	struct tw_token_reader readers[2];
	struct tw_scout scouts[2];
	TW_VEC(struct pair) pairs;
	size_t next_pair;
	// Of the first trace, in the pairs before.
	uint64_t instructions_done;
	enum stage stage;
	// Of a GPU's pair, the instructions whose masks have been compared.
	uint64_t masked;
	uint32_t tokens[2];
	struct tw_difference found;
	bool has_found;
	uint64_t skipped[TW_SKIP_REASON_COUNT];
};

TW_DEFINE_AUTO(tw_diff);

void tw_diff_close(struct tw_diff *diff)
{
	if (!diff)
		return;
	for (int side = 0; side < 2; side++) {
		tw_token_reader_deinit(&diff->readers[side]);
		tw_scout_deinit(&diff->scouts[side]);
		tw_lens_deinit(&diff->lenses[side]);
	}
	free(diff->pairs.items);
	free(diff);
}

uint64_t tw_diff_skipped(const struct tw_diff *diff, enum tw_skip_reason reason)
{
	return (unsigned)reason < TW_SKIP_REASON_COUNT ? diff->skipped[reason] : 0;
}

// Each of one side's threads, with its counterpart. The second side adds only those without one.
static struct tw_error *add_pairs(struct tw_diff *diff, uint64_t *const names[2], int side)
{
	const struct tw_job *job = &diff->lenses[side].job, *other = &diff->lenses[!side].job;
	TW_CLEANUP(tw_map_deinit) struct tw_map ids = { 0 };
	for (tw_thread_id id = 1; id <= other->trace->index.threads.count; id++)
		TW_TRY(tw_map_set(&ids, names[!side][id - 1], 0, id));
	TW_EACH_THREAD (thread, job->trace) {
		const struct tw_indexed_thread *each = tw_trace_peek_thread(
			other->trace, tw_map_get(&ids, names[side][thread->info.id - 1], 0));
		struct pair pair = { 0 };
		pair.parts[side] = tw_job_part(job, thread);
		if (each)
			pair.parts[!side] = (struct tw_excerpt){ each, 1, each->info.instructions };
		if (job->excerpt.thread
			    ? job->excerpt.thread == thread
			    : !other->excerpt.thread && (!side || !pair.parts[0].thread))
			TW_TRY(TW_PUSH(&diff->pairs, pair));
	}
	return NULL;
}

static struct tw_error *pair_threads(struct tw_diff *diff)
{
	const struct tw_job *a = &diff->lenses[0].job, *b = &diff->lenses[1].job;
	if (a->excerpt.thread && b->excerpt.thread)
		return TW_PUSH(&diff->pairs, (struct pair){ { a->excerpt, b->excerpt } });
	size_t count = a->trace->index.threads.count;
	TW_AUTO_FREE uint64_t *all = calloc(count + b->trace->index.threads.count + 1, sizeof *all);
	TW_NEED(all);
	uint64_t *const names[] = { all, all + count };
	for (int side = 0; side < 2; side++) {
		struct tw_trace *trace = diff->lenses[side].job.trace;
		TW_TRY(trace->launches ? tw_name_gpu_threads(trace, names[side])
				       : tw_name_threads(trace, names[side]));
	}
	TW_TRY(add_pairs(diff, names, 0));
	return add_pairs(diff, names, 1);
}

struct tw_error *tw_diff_open(struct tw_trace *first, struct tw_trace *second,
			      const struct tw_diff_options *given, struct tw_diff **out)
{
	TW_AUTO(tw_diff) struct tw_diff *diff = calloc(1, sizeof *diff);
	struct tw_diff_options options = { 0 };
	TW_NEED(diff);
	if (given)
		TW_TRY(tw_options_copy(given, &options, sizeof options));
	if ((diff->flags = options.flags) & ~(uint64_t)KNOWN_FLAGS)
		return tw_error_new(TW_ERR_USAGE,
				    "this version of the library does not know that flag");
	for (int side = 0; side < 2; side++) {
		TW_TRY(tw_lens_init(&diff->lenses[side], side ? second : first, &options, side));
		diff->readers[side].lens = diff->scouts[side].lens = &diff->lenses[side];
		tw_tape_init(&diff->scouts[side].tape, side ? second : first);
	}
	TW_TRY(tw_lenses_match(diff->lenses, diff->flags & TW_DIFF_BY_LINE));
	TW_TRY(pair_threads(diff));
	*out = TW_TAKE(diff);
	return NULL;
}

static void end_pair(struct tw_diff *diff)
{
	const struct tw_excerpt *part = diff->pairs.items[diff->next_pair++].parts;
	diff->instructions_done += part->thread ? part->last + 1 - part->first : 0;
	diff->stage = STAGE_STARTING;
}

static struct tw_error *start(struct tw_diff *diff, bool *is_found)
{
	const struct tw_excerpt *parts = diff->pairs.items[diff->next_pair].parts;
	unsigned present = 0, with_gaps = 0;
	diff->found = (struct tw_difference){ 0 };
	for (int side = 0; side < 2; side++) {
		const struct tw_indexed_thread *thread = parts[side].thread;
		bool has_run = thread && thread->info.instructions;
		diff->found.sides[side].thread = thread ? thread->info.id : 0;
		diff->found.sides[side].next = has_run ? parts[side].first : 0;
		present += has_run;
		with_gaps += !has_run && diff->lenses[side].job.trace->info.gaps;
	}
	if (present < 2) {
		diff->found.kind = with_gaps ? TW_DIFFERENCE_GAP : TW_DIFFERENCE_THREAD;
		*is_found = present || with_gaps;
		end_pair(diff);
		return NULL;
	}
	diff->masked = 0;
	diff->stage = STAGE_MASKING;
	return NULL;
}

static struct tw_error *compare_masks(struct tw_diff *diff, bool *is_found)
{
	const struct tw_excerpt *parts = diff->pairs.items[diff->next_pair].parts;
	struct tw_trace *const traces[] = { diff->lenses[0].job.trace, diff->lenses[1].job.trace };
	struct tw_lane_parting parting = { TW_UNKNOWN, TW_UNKNOWN };
	if (tw_gpu_parts_are_equal(traces, parts)) {
		end_pair(diff);
		return NULL;
	}
	if (traces[0]->launches && !(diff->flags & TW_DIFF_BY_LINE)) {
		TW_TRY(tw_job_report(&diff->lenses->job, diff->instructions_done));
		TW_TRY(tw_find_lane_parting(traces, parts, diff->masked, &parting));
	}
	if ((*is_found = parting.start != TW_UNKNOWN)) {
		diff->found.kind = TW_DIFFERENCE_LANES;
		for (int side = 0; side < 2; side++)
			diff->found.sides[side] = (struct tw_difference_side){
				parts[side].thread->info.id, parts[side].first + parting.start,
				.rejoin = parting.end == TW_UNKNOWN
						  ? 0
						  : parts[side].first + parting.end
			};
		diff->masked = parting.end;
		if (diff->flags & TW_DIFF_FIRST_OF_THREAD)
			end_pair(diff);
		return NULL;
	}
	for (int side = 0; side < 2; side++) {
		TW_TRY(tw_token_reader_start(&diff->readers[side], parts[side]));
		diff->scouts[side].tape.history = diff->readers[side].history;
		diff->scouts[side].last = parts[side].last;
	}
	diff->stage = STAGE_COMPARING;
	return NULL;
}

static void count_skipped(struct tw_diff *diff)
{
	const struct tw_token_reader *a = &diff->readers[0], *b = &diff->readers[1];
	for (unsigned reason = 0; reason < TW_SKIP_REASON_COUNT; reason++)
		diff->skipped[reason] += (a->has_hidden ? a->hashes[reason + 1] : 0) !=
					 (b->has_hidden ? b->hashes[reason + 1] : 0);
}

static struct tw_error *compare(struct tw_diff *diff)
{
	struct tw_token_reader *a = &diff->readers[0], *b = &diff->readers[1];
	uint64_t first = diff->pairs.items[diff->next_pair].parts->first;
	uint32_t *tokens = diff->tokens;
	for (const struct tw_stretch *reported = NULL;;) {
		if (a->parcel && a->parcel->stretch != reported) {
			reported = a->parcel->stretch;
			TW_TRY(tw_job_report(&diff->lenses->job,
					     diff->instructions_done +
						     TW_MAX(reported->position, first) - first));
		}
		// Lines are told apart by their frames, so each call must then be seen.
		if (!(diff->flags & TW_DIFF_BY_LINE))
			tw_token_readers_skim(a, b);
		TW_TRY(tw_token_reader_next(a, &tokens[0]));
		TW_TRY(tw_token_reader_next(b, &tokens[1]));
		if (tokens[0] != tokens[1] || tokens[0] == tw_token_special(TW_TOKEN_GAP))
			break;
		if (a->has_hidden || b->has_hidden)
			count_skipped(diff);
		if (tokens[0] == TW_TOKEN_END)
			break;
	}
	diff->stage = STAGE_EXPLAINING;
	return NULL;
}

// By side: the last token that both have, the last since then that is left out, and the next.
struct parting {
	uint64_t common[2], hidden[2], next[2];
};

// `out` is false if either has ended.
static struct tw_error *are_alike(struct tw_diff *diff, uint64_t a, uint64_t b, bool *out)
{
	struct tw_sighting one, other;
	if (!(*out = a <= diff->scouts[0].last && b <= diff->scouts[1].last))
		return NULL;
	TW_TRY(tw_scout_look(&diff->scouts[0], a, &one));
	TW_TRY(tw_scout_look(&diff->scouts[1], b, &other));
	*out = one.identity.key == other.identity.key;
	return NULL;
}

static void part_at(struct tw_diff *diff, const uint64_t positions[2])
{
	diff->found.kind = TW_DIFFERENCE_BRANCH;
	for (int side = 0; side < 2; side++) {
		bool has_ended = positions[side] >= diff->scouts[side].last;
		diff->found.sides[side].position = positions[side];
		diff->found.sides[side].next = has_ended ? 0 : positions[side] + 1;
		diff->found.kind = has_ended ? TW_DIFFERENCE_END : diff->found.kind;
	}
}

// The tokens are of different instructions, so the runs parted somewhere before: at a return, a
// signal or an end, or in code that is left out.
static struct tw_error *part_between(struct tw_diff *diff, const struct parting *at)
{
	uint64_t last[] = { at->hidden[0], at->hidden[1] };
	bool is_alike = true;
	while (is_alike && last[0] < at->next[0] && last[1] < at->next[1]) {
		TW_TRY(are_alike(diff, last[0] + 1, last[1] + 1, &is_alike));
		last[0] += is_alike;
		last[1] += is_alike;
	}
	if (last[0] > at->hidden[0] || (last[0] == at->common[0] && last[1] == at->common[1])) {
		part_at(diff, last);
		return NULL;
	}
	part_at(diff, at->common);
	bool has_ended = false;
	for (int side = 0; side < 2; side++) {
		diff->found.sides[side].next =
			diff->tokens[side] == TW_TOKEN_END ? 0 : last[side] + 1;
		has_ended |= !diff->found.sides[side].next;
	}
	diff->found.kind = has_ended ? TW_DIFFERENCE_END : TW_DIFFERENCE_HIDDEN;
	return NULL;
}

static struct tw_error *find_parting(struct tw_diff *diff)
{
	struct parting at;
	bool is_alike, has_gap = false, has_line = false;
	for (int side = 0; side < 2; side++) {
		struct tw_token_reader *reader = &diff->readers[side];
		TW_TRY(tw_token_reader_locate(reader, reader->previous, &at.common[side]));
		TW_TRY(tw_token_reader_locate(reader, reader->hidden, &at.hidden[side]));
		TW_TRY(tw_token_reader_locate(reader, reader->current, &at.next[side]));
		has_gap |= diff->tokens[side] == tw_token_special(TW_TOKEN_GAP);
		has_line |= tw_token_is(diff->tokens[side], TW_TOKEN_LINE);
	}
	TW_TRY(are_alike(diff, TW_MAX(at.next[0], 1), TW_MAX(at.next[1], 1), &is_alike));
	if (has_gap)
		part_at(diff, at.common);
	else if (has_line)
		part_at(diff, (uint64_t[]){ at.next[0] - 1, at.next[1] - 1 });
	else if (is_alike)
		part_at(diff, at.next);
	else
		TW_TRY(part_between(diff, &at));
	// Runs that have nothing in common so far began at different places.
	const struct tw_excerpt *parts = diff->pairs.items[diff->next_pair].parts;
	if (has_gap || diff->found.sides[0].position < parts[0].first ||
	    diff->found.sides[1].position < parts[1].first ||
	    (has_line && at.common[0] < parts[0].first))
		diff->found.kind = TW_DIFFERENCE_GAP;
	return NULL;
}

static struct tw_error *explain(struct tw_diff *diff, bool *is_found)
{
	struct tw_difference *found = &diff->found;
	bool have_ended = diff->tokens[0] == TW_TOKEN_END && diff->tokens[1] == TW_TOKEN_END,
	     has_met_gap = false;
	found->sides[0].rejoin = found->sides[1].rejoin = 0;
	TW_TRY(find_parting(diff));
	if (have_ended &&
	    ((!found->sides[0].next && !found->sides[1].next) || (diff->flags & TW_DIFF_BY_LINE))) {
		end_pair(diff);
		return NULL;
	}
	if (found->kind == TW_DIFFERENCE_GAP) {
		diff->stage = STAGE_ANCHORING;
		return NULL;
	}
	if (found->kind != TW_DIFFERENCE_END)
		TW_TRY(tw_scouts_rejoin(diff->scouts, found, &has_met_gap));
	*is_found = true;
	diff->stage = has_met_gap ? STAGE_ANCHORING : STAGE_RESUMING;
	if (diff->flags & TW_DIFF_FIRST_OF_THREAD)
		end_pair(diff);
	return NULL;
}

static struct tw_error *anchor(struct tw_diff *diff, bool *is_found)
{
	diff->found.kind = TW_DIFFERENCE_GAP;
	TW_TRY(tw_scouts_anchor(diff->scouts, &diff->found));
	*is_found = true;
	diff->stage = STAGE_RESUMING;
	return NULL;
}

static struct tw_error *resume(struct tw_diff *diff)
{
	if (!diff->found.sides->rejoin) {
		end_pair(diff);
		return NULL;
	}
	for (int side = 0; side < 2; side++)
		TW_TRY(tw_token_reader_seek(&diff->readers[side], diff->found.sides[side].rejoin));
	diff->stage = STAGE_COMPARING;
	return NULL;
}

struct tw_error *tw_diff_next(struct tw_diff *diff, const struct tw_difference **out)
{
	bool is_found = false;
	*out = NULL;
	while (!is_found && diff->next_pair < diff->pairs.count)
		TW_TRY(diff->stage == STAGE_STARTING     ? start(diff, &is_found)
		       : diff->stage == STAGE_MASKING    ? compare_masks(diff, &is_found)
		       : diff->stage == STAGE_COMPARING  ? compare(diff)
		       : diff->stage == STAGE_EXPLAINING ? explain(diff, &is_found)
		       : diff->stage == STAGE_ANCHORING  ? anchor(diff, &is_found)
							 : resume(diff));
	*out = is_found ? &diff->found : NULL;
	diff->has_found |= is_found;
	for (int side = 0; side < 2 && !diff->has_found; side++)
		TW_TRY(tw_lens_check(&diff->lenses[side]));
	return NULL;
}
