#include "flow/stopwatch.h"

// An average over more blocks than this says nothing of any of them.
#define MAX_PASSES 4096

static void reset(struct tw_stopwatch *watch, bool is_running)
{
	watch->passes.count = watch->cycles = 0;
	watch->is_running = is_running;
}

// Of the turn's instructions, those up to the end of the pass before number `index`.
static uint32_t offset_of(const struct tw_stopwatch *watch, const struct tw_walker *walker,
			  size_t index)
{
	return index < watch->passes.count ? watch->passes.items[index].offset
					   : (uint32_t)walker->instructions;
}

static void share_out(const struct tw_stopwatch *watch, const struct tw_walker *walker,
		      size_t count, struct tw_counter *counter)
{
	uint32_t total = offset_of(watch, walker, count) - offset_of(watch, walker, 0);
	uint64_t each = (watch->cycles << TW_CYCLE_FRACTION_BITS) / total;
	for (size_t i = 0; i < count; i++) {
		const struct tw_pass *pass = &watch->passes.items[i];
		uint32_t size = offset_of(watch, walker, i + 1) - pass->offset;
		uint64_t position = walker->instructions -
				    (uint32_t)((uint32_t)walker->instructions - pass->offset);
		if (size == tw_graph_block(walker->finder->graph, pass->block)->count &&
		    position >= walker->window.first && position + size <= walker->window.end)
			tw_counter_add(counter, &counter->timed, pass->block,
				       (struct tw_block_count){ 1, each * size });
	}
}

// The timed packet ran the passes from number `first` on.
static void take_lap(struct tw_stopwatch *watch, const struct tw_walker *walker, size_t first,
		     struct tw_counter *counter)
{
	tw_passes *passes = &watch->passes;
	size_t count = first + 1;
	while (count < passes->count &&
	       tw_graph_block(walker->finder->graph, passes->items[count - 1].block)->kind <
		       TW_INSN_CONDITIONAL)
		count++;
	if (watch->is_running)
		share_out(watch, walker, count, counter);
	passes->count -= count;
	memmove(passes->items, passes->items + count, passes->count * sizeof *passes->items);
	watch->cycles = 0;
	watch->is_running = true;
}

static void step(struct tw_stopwatch *watch, struct tw_walker *walker, struct tw_counter *counter)
{
	struct tw_packet_reader in = walker->in;
	struct tw_packet packet;
	size_t known = watch->passes.count, turns = walker->turns.count;
	const uint8_t *at = in.at;
	tw_packet_read(&in, &packet);
	tw_walker_step(walker);
	if (walker->turns.count != turns)
		reset(watch, false);
	// A switch takes a step of its own.
	if (walker->in.at == at || packet.type == TW_PACKET_PAD || packet.type == TW_PACKET_STEP ||
	    packet.type == TW_PACKET_MODE_EXEC)
		return;
	// Lowered flow leaves out the cycles that pass while tracing is off.
	bool is_lowered = tw_config_is_arm(walker->config);
	if (packet.type == TW_PACKET_CYC)
		watch->cycles += packet.payload;
	else if (packet.type == TW_PACKET_TIP_PGE ||
		 (is_lowered && packet.type == TW_PACKET_PSBEND))
		reset(watch, watch->is_primed || is_lowered);
	else if (watch->is_primed && watch->passes.count > known)
		take_lap(watch, walker, known, counter);
	watch->is_primed = packet.type == TW_PACKET_CYC;
	if (walker->state != TW_FLOW_RUNNING || watch->passes.count > MAX_PASSES)
		reset(watch, false);
}

void tw_stopwatch_run(struct tw_stopwatch *watch, struct tw_walker *walker, uint32_t turn,
		      struct tw_counter *counter)
{
	reset(watch, false);
	watch->is_primed = false;
	walker->passes = &watch->passes;
	while (turn == UINT32_MAX ? !walker->finished : !tw_walker_is_past_turn(walker, turn))
		step(watch, walker, counter);
	walker->passes = NULL;
}
