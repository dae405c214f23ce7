#include "trace/scan.h"

#define REPORT_PERIOD_NS 4000000

bool tw_lookout_stops(struct tw_lookout *lookout, const struct tw_tape *tape, uint64_t position)
{
	if (lookout->progress && !lookout->is_stopped && tw_now_ns() >= lookout->next_report_ns) {
		if (!lookout->progress(lookout->context, position,
				       tape->history->thread->instructions))
			lookout->is_stopped = true;
		lookout->next_report_ns = tw_now_ns() + REPORT_PERIOD_NS;
	}
	return lookout->is_stopped;
}

static bool may_catch(const struct tw_net *net, const struct tw_stretch *stretch)
{
	return net && tw_cells_have(&net->cells, stretch->cell);
}

// The nets that may catch something in one stretch.
struct nets {
	const struct tw_net *items[2];
	size_t count;
};

static inline bool catch_any(const struct nets *nets, uint64_t start, uint64_t end)
{
	for (size_t i = 0; i < nets->count; i++)
		if (tw_code_pieces_overlap(&nets->items[i]->ranges, start, end))
			return true;
	return false;
}

// Looks from the instruction at `*offset` to the end of its pass, and leaves `*offset` at what it
// finds or beyond that end.
static struct tw_error *search_pass(struct tw_tape *tape, const struct nets *nets,
				    const struct tw_pass *pass, int step, int64_t *offset)
{
	const uint16_t *starts;
	TW_TRY(tw_tape_starts(tape, pass->block, &starts));
	uint64_t base = tw_graph_block(tape->expander.trace->graph, pass->block)->address;
	for (; *offset >= pass->offset && *offset < pass[1].offset; *offset += step) {
		uint64_t address = base + starts[*offset - pass->offset];
		if (catch_any(nets, address, address + 1))
			break;
	}
	return NULL;
}

// Looks from `*position` to the end of its stretch, and leaves it at what it finds or at that end.
static struct tw_error *search_stretch(struct tw_tape *tape, const struct tw_scan *scan,
				       uint64_t *position, bool *is_found)
{
	struct tw_spot spot;
	TW_TRY(tw_tape_read(tape, *position, &spot));
	const struct tw_stretch *stretch = spot.expansion->stretch;
	const struct tw_graph *graph = tape->expander.trace->graph;
	const tw_passes *passes = &spot.expansion->passes;
	struct nets nets = { .count = 0 };
	for (size_t i = 0; i < TW_COUNT(scan->nets); i++)
		if (may_catch(scan->nets[i], stretch))
			nets.items[nets.count++] = scan->nets[i];
	int step = scan->direction == TW_FORWARD ? 1 : -1;
	int64_t offset = (int64_t)(*position - stretch->position - 1);
	size_t index = (size_t)(spot.pass - passes->items);
	for (; index < passes->count; index += (size_t)step) {
		const struct tw_pass *pass = &passes->items[index];
		const struct tw_block *block = tw_graph_block(graph, pass->block);
		if (pass->depth < scan->below)
			break;
		if (nets.count && catch_any(&nets, block->address, tw_block_end(block)))
			TW_TRY(search_pass(tape, &nets, pass, step, &offset));
		else
			offset = step > 0 ? pass[1].offset : (int64_t)pass->offset - 1;
		if (offset >= pass->offset && offset < pass[1].offset)
			break;
	}
	*is_found = index < passes->count;
	tape->last_pass = index;
	*position = stretch->position + 1 + (uint64_t)(*is_found ? offset : offset - step);
	return NULL;
}

// The first position beyond the stretch that holds `position` where something may be found, or 0.
static uint64_t skip_stretches(const struct tw_history *history, const struct tw_scan *scan,
			       uint64_t position)
{
	const struct tw_stretch *stretches = history->stretches.items;
	size_t at = tw_history_stretch_of(history, position);
	size_t low = tw_history_find_below(history, at, scan->direction, scan->below);
	do
		at = scan->nets[0] || scan->nets[1] ? tw_step_from(at, scan->direction, 1) : low;
	while (at < history->stretches.count && at != low &&
	       !may_catch(scan->nets[0], &stretches[at]) &&
	       !may_catch(scan->nets[1], &stretches[at]));
	if (at >= history->stretches.count)
		return 0;
	return stretches[at].position +
	       (scan->direction == TW_FORWARD ? 1 : stretches[at].slice->instructions);
}

struct tw_error *tw_scan(struct tw_tape *tape, const struct tw_scan *scan, uint64_t *position,
			 enum tw_stop_reason *reason)
{
	uint64_t room = tw_room_from(tape, *position, scan->direction);
	uint64_t end = tw_step_from(*position, scan->direction, room);
	for (uint64_t next = room ? tw_step_from(*position, scan->direction, 1) : 0; next;) {
		bool is_found;
		TW_TRY(search_stretch(tape, scan, &next, &is_found));
		*position = next;
		*reason = is_found ? TW_STOP_DONE : TW_STOP_REQUESTED;
		if (is_found || (scan->lookout && tw_lookout_stops(scan->lookout, tape, next)))
			return NULL;
		next = skip_stretches(tape->history, scan, next);
	}
	*position = end;
	*reason = TW_STOP_END;
	return NULL;
}
