// Loops that went round far more often in one of the last calls than in the calls before.
#include "analysis/findings.h"
#include "trace/jumps.h"
#include "trace/scan.h"

#define MAX_FRAMES 16
#define MAX_EARLIER_CALLS 1000
// Each stretch that is decoded costs this much of the budget, and each jump 1.
#define STRETCH_COST 20000
#define CALL_BUDGET 10000000
#define TOTAL_BUDGET 100000000
#define LEAST_EXCESS 8

// How many of a frame's last callees are looked at, and of each of theirs.
static const unsigned callee_counts[] = { 4, 2 };

struct loop {
	uint64_t head, rounds, position;
};

struct search {
	struct tw_findings *findings;
	struct tw_tape *tape;
	// Those of one call, and their numbers from 1 by their heads.
	TW_VEC(struct loop) loops;
	struct tw_map numbers;
	// The heads that have been reported.
	struct tw_map told;
	uint64_t spent;
	size_t stretch;
};

static void deinit_search(struct search *search)
{
	free(search->loops.items);
	tw_map_deinit(&search->numbers);
	tw_map_deinit(&search->told);
}

static struct tw_error *note_round(struct search *search, const struct tw_jump *jump)
{
	uint32_t number = tw_map_get(&search->numbers, jump->address, 0);
	if (!number) {
		TW_TRY(TW_PUSH(&search->loops, (struct loop){ jump->address, 0, 0 }));
		TW_TRY(tw_map_set(&search->numbers, jump->address, 0,
				  number = (uint32_t)search->loops.count));
	}
	search->loops.items[number - 1].rounds++;
	search->loops.items[number - 1].position = jump->position - 1;
	return NULL;
}

// Of the call that begins at `start`, up to `end`. `is_whole` is false if it has a gap, or if the
// budget ran out.
static struct tw_error *count_rounds(struct search *search, uint64_t start, uint64_t end,
				     uint64_t budget, bool *is_whole)
{
	struct tw_jumps jumps;
	struct tw_jump jump;
	TW_TRY(tw_jumps_start(&jumps, search->tape, start));
	uint32_t depth = jumps.depth;
	search->loops.count = 0;
	tw_map_clear(&search->numbers);
	for (*is_whole = false; search->spent < budget;) {
		TW_TRY(tw_jumps_next_within(&jumps, depth, &jump));
		search->spent += jumps.stretch == search->stretch ? 1 : STRETCH_COST;
		search->stretch = jumps.stretch;
		*is_whole = !jump.position || jump.position > end || jump.depth < depth;
		if (*is_whole || jump.follows_gap)
			break;
		if (jump.is_back)
			TW_TRY(note_round(search, &jump));
	}
	return NULL;
}

static struct tw_error *compare_with_earlier(struct search *search, struct tw_finding *finding,
					     uint64_t head)
{
	TW_CLEANUP(tw_net_deinit) struct tw_net net = { 0 };
	uint64_t position = finding->earlier, budget = search->spent + CALL_BUDGET;
	enum tw_stop_reason reason = TW_STOP_DONE;
	struct tw_spot entry, before;
	TW_TRY(tw_tape_read(search->tape, position, &entry));
	TW_TRY(tw_net_add(&net, entry.address, entry.address + 1));
	TW_TRY(tw_net_cast(&net, &search->findings->job.trace->index.filter));
	while (finding->calls < MAX_EARLIER_CALLS && search->spent++ < budget) {
		bool is_whole;
		TW_TRY(tw_scan(search->tape, &(struct tw_scan){ TW_BACKWARD, .nets = { &net } },
			       &position, &reason));
		if (reason || position == 1)
			break;
		TW_TRY(tw_tape_read(search->tape, position, &entry));
		TW_TRY(tw_tape_read(search->tape, position - 1, &before));
		// A loop may have its head at the function's entry.
		if (before.depth == entry.depth && head == entry.address)
			continue;
		TW_TRY(count_rounds(search, position, finding->earlier, budget, &is_whole));
		uint32_t number = tw_map_get(&search->numbers, head, 0);
		finding->calls += is_whole;
		if (number)
			finding->value =
				TW_MAX(finding->value, search->loops.items[number - 1].rounds);
		if (finding->count < 2 * finding->value + LEAST_EXCESS)
			break;
	}
	return NULL;
}

static struct tw_error *examine(struct search *search, uint64_t start, uint64_t end)
{
	struct loop longest = { 0 };
	bool is_whole;
	TW_TRY(count_rounds(search, start, end, search->spent + CALL_BUDGET, &is_whole));
	TW_EACH (loop, &search->loops)
		if (loop->rounds > longest.rounds)
			longest = *loop;
	if (longest.rounds < LEAST_EXCESS || tw_map_get(&search->told, longest.head, 0))
		return NULL;
	struct tw_finding finding = tw_finding_at(
		TW_FINDING_LONG_LOOP, search->tape->history->thread->id, longest.position);
	finding.earlier = start;
	finding.count = longest.rounds;
	finding.is_partial = !is_whole;
	TW_TRY(compare_with_earlier(search, &finding, longest.head));
	if (!finding.calls || finding.count < 2 * finding.value + LEAST_EXCESS)
		return NULL;
	TW_TRY(tw_map_set(&search->told, longest.head, 0, 1));
	return TW_PUSH(&search->findings->items, finding);
}

// A call through a PLT begins in a stub, which jumps on to the function.
static struct tw_error *pass_stub(struct search *search, uint64_t *start, uint64_t end)
{
	struct tw_functions *functions = &search->findings->job.functions;
	for (; *start < end; ++*start) {
		struct tw_spot spot;
		uint32_t function;
		TW_TRY(tw_tape_read(search->tape, *start, &spot));
		TW_TRY(tw_functions_find(
			functions, tw_trace_mapping(functions->trace, spot.view, spot.address),
			spot.address, &function));
		if (tw_function(functions, function & ~TW_FUNCTION_ENTRY)->kind != TW_FUNCTION_STUB)
			break;
	}
	return NULL;
}

// The frame that is open at `end`, and then its last callees. `call` becomes as for tw_find_call().
static struct tw_error *visit(struct search *search, uint64_t end, size_t level, uint64_t *call)
{
	struct tw_spot spot;
	TW_TRY(tw_tape_read(search->tape, end, &spot));
	uint32_t depth = spot.depth;
	TW_TRY(tw_find_call(search->tape, end, depth, call));
	uint64_t start = *call + 1, budget = search->spent + CALL_BUDGET;
	TW_TRY(pass_stub(search, &start, end));
	if (*call && search->spent < TOTAL_BUDGET)
		TW_TRY(examine(search, start, end));
	for (unsigned seen = 0; level < TW_COUNT(callee_counts) && seen < callee_counts[level] &&
				end > start && search->spent++ < budget;) {
		TW_TRY(tw_tape_read(search->tape, --end, &spot));
		if (spot.depth > depth) {
			TW_TRY(visit(search, end, level + 1, &end));
			seen++;
		}
	}
	return NULL;
}

struct tw_error *tw_find_long_loops(struct tw_findings *findings, uint64_t position)
{
	TW_CLEANUP(deinit_search) struct search search = { findings, .tape = &findings->tape };
	for (size_t i = 0; i < MAX_FRAMES && position && search.spent < TOTAL_BUDGET; i++)
		TW_TRY(visit(&search, position, 0, &position));
	return NULL;
}
