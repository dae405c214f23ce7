#include "flow/follow.h"

#include "flow/returns.h"

#define KIND(kind) (1u << (kind))
#define NEEDS_PACKET (KIND(TW_INSN_KIND_COUNT) - KIND(TW_INSN_CONDITIONAL))
#define MAX_DASH_BLOCKS 256
// A power of two. No program runs so far without a packet, but a gigabyte of zeros would.
#define MAX_SILENT_BLOCKS 32768

// Where a walk ends, other than at an instruction that needs a packet.
struct goal {
	// Before this instruction.
	uint64_t address;
	// With a block of these kinds.
	uint32_t kinds;
	// With a direct branch to `address`, or out of the address filters.
	bool branch_there, branch_filtered;
	// With the block that holds `address`.
	bool block_there;
};

// Finds a loop that needs no packet, by Brent's method. A path that is too long counts as one.
struct loop_guard {
	const struct tw_block *mark;
	uint64_t steps;
};

static inline bool loops(struct loop_guard *guard, const struct tw_block *block)
{
	if (block == guard->mark)
		return true;
	guard->steps++;
	if (guard->steps & (guard->steps - 1))
		return false;
	guard->mark = block;
	return guard->steps == MAX_SILENT_BLOCKS;
}

static inline struct tw_graph *graph_of(const struct tw_walker *walker)
{
	return walker->finder->graph;
}

uint64_t tw_follow_address(const struct tw_walker *walker)
{
	return walker->state == TW_FLOW_RUNNING
		       ? tw_graph_block(graph_of(walker), *walker->top)->address
		       : TW_UNKNOWN;
}

static inline void add_item(struct tw_walker *walker, struct tw_item item)
{
	item.tsc = walker->clock.tsc;
	item.space = tw_scope_view(walker->scope);
	item.mode = tw_block_mode(tw_graph_block(graph_of(walker), *walker->top),
				  tw_scope_mode(walker->scope));
	item.address = tw_graph_address(graph_of(walker), item.address);
	item.speculative = walker->speculative;
	if (TW_RESERVE(walker->items, 1))
		walker->items->items[walker->items->count++] = item;
	else
		walker->failed = true;
}

void tw_follow_event(struct tw_walker *walker, enum tw_event_kind kind, uint64_t address,
		     uint64_t value)
{
	if (walker->items)
		add_item(walker, (struct tw_item){ .type = TW_ITEM_EVENT,
						   .kind = kind,
						   .address = address,
						   .value = value });
}

void tw_follow_gap(struct tw_walker *walker, enum tw_gap_reason reason, uint64_t address)
{
	struct tw_turn *turn = &walker->turns.items[walker->turns.count - 1];
	if (turn->last_gap != reason || walker->last_gap_at != walker->instructions) {
		if (!turn->gaps++ && !walker->instructions)
			turn->first_gap = reason;
		turn->last_gap = reason;
		walker->last_gap_at = walker->instructions;
		uint64_t offset =
			walker->segment.offset + (uint64_t)(walker->packet - walker->segment.start);
		if (walker->items)
			add_item(walker, (struct tw_item){ .type = TW_ITEM_GAP,
							   .kind = reason,
							   .address = address,
							   .value = offset });
	}
	if (walker->state != TW_FLOW_LOST)
		tw_follow_drift(walker, TW_TRANSFER_LOSS, tw_follow_address(walker));
	walker->state = TW_FLOW_LOST;
	walker->bit_count = 0;
	tw_returns_forget(walker);
}

void tw_follow_damage(struct tw_walker *walker, enum tw_gap_reason reason)
{
	tw_follow_gap(walker, reason, TW_UNKNOWN);
	if (walker->packet < walker->in.end)
		walker->in.at = tw_segment_next_sync(&walker->segment,
						     TW_MAX(walker->packet + 1, walker->in.at));
	walker->expecting = TW_EXPECT_NOTHING;
	walker->waiting_count = 0;
}

static bool is_sound_until_sync(struct tw_walker *walker)
{
	if (walker->in.at <= walker->sound_until)
		return true;
	struct tw_packet_reader in = walker->in;
	struct tw_packet packet;
	do {
		walker->sound_until = in.at;
		tw_packet_read(&in, &packet);
	} while (packet.type > TW_PACKET_CUT && packet.type != TW_PACKET_PSB);
	return packet.type != TW_PACKET_INVALID;
}

void tw_follow_stray(struct tw_walker *walker, enum tw_gap_reason reason, uint64_t address)
{
	// Noise often parses for a while, and addresses taken from it would give a false listing.
	bool at_sync = walker->expecting == TW_EXPECT_STATUS;
	if (!at_sync && !is_sound_until_sync(walker)) {
		tw_follow_damage(walker, TW_GAP_DAMAGED);
		return;
	}
	struct tw_extent extent;
	if ((reason == TW_GAP_MISMATCH || reason == TW_GAP_BAD_INSTRUCTION) &&
	    tw_memory_find(graph_of(walker)->memory, tw_scope_view(walker->scope), address,
			   &extent))
		tw_image_note(extent.mapping->image, TW_IMAGE_MISFIT);
	tw_follow_gap(walker, reason, address);
}

void tw_follow_drift(struct tw_walker *walker, enum tw_transfer_kind kind, uint64_t address)
{
	tw_returns_note(walker, kind, address, TW_STACK_USUAL);
	walker->is_adrift = true;
}

void tw_follow_arrive(struct tw_walker *walker, uint64_t address)
{
	if (walker->is_adrift)
		tw_returns_note(walker, TW_TRANSFER_ARRIVAL, address, TW_STACK_USUAL);
	walker->is_adrift = false;
}

void tw_follow_interrupt(struct tw_walker *walker, enum tw_transfer_kind kind, uint64_t target)
{
	uint64_t source = tw_follow_address(walker);
	tw_follow_event(walker, TW_EVENT_INTERRUPT, source,
			tw_graph_address(graph_of(walker), target));
	if (walker->state != TW_FLOW_RUNNING)
		return;
	// An abort goes back to whichever frame began the transaction.
	if (walker->aborts || kind == TW_TRANSFER_HIDDEN_TRAP)
		tw_follow_drift(walker, walker->aborts ? TW_TRANSFER_LOSS : kind, source);
	else
		tw_returns_note(walker, kind, source, TW_STACK_USUAL);
}

void tw_follow_rescope(struct tw_walker *walker, enum tw_mode mode)
{
	uint32_t scope = tw_walker_scope_for(walker, mode);
	if (scope == walker->scope)
		return;
	// The processor's stack holds addresses, and it outlives a change of what is mapped there.
	tw_returns_age(walker);
	walker->scope = scope;
	struct tw_graph *graph = graph_of(walker);
	if (*walker->top)
		*walker->top = tw_graph_unresolved(
			graph, tw_block_entry(tw_graph_block(graph, *walker->top)));
}

// Missing code is a gap only once it runs: a jump to nowhere faults first.
static void set_position(struct tw_walker *walker, uint64_t address)
{
	uint32_t block = tw_finder_find(walker->finder, walker->scope, address);
	*walker->top = block ? block : tw_graph_unresolved(graph_of(walker), address);
}

void tw_follow_jump(struct tw_walker *walker, uint64_t address)
{
	tw_follow_rescope(walker, walker->next_mode);
	if (walker->state == TW_FLOW_LOST &&
	    !tw_finder_find(walker->finder, walker->scope, address))
		return;
	set_position(walker, address);
	walker->state = TW_FLOW_RUNNING;
	walker->resumes_before_jump = false;
	tw_follow_arrive(walker, address);
}

void tw_follow_resume(struct tw_walker *walker, uint64_t address)
{
	tw_follow_jump(walker, address);
	walker->resumes_before_jump =
		tw_graph_block(graph_of(walker), *walker->top)->kind == TW_INSN_INDIRECT_JUMP;
}

static inline struct tw_block *resolve(struct tw_walker *walker, uint32_t *number)
{
	struct tw_block *block = tw_graph_block(graph_of(walker), *number);
	if (TW_LIKELY(block->kind != TW_BLOCK_UNRESOLVED))
		return block;
	uint32_t found = tw_finder_find(walker->finder, walker->scope, tw_block_entry(block));
	return found ? tw_graph_block(graph_of(walker), *number = found) : block;
}

static void count_run(struct tw_walker *walker, const struct tw_block *block, unsigned count)
{
	struct tw_counter *counter = walker->counter;
	uint64_t first = TW_MAX(walker->instructions, walker->window.first),
		 end = TW_MIN(walker->instructions + count, walker->window.end);
	if (first + block->count == end)
		tw_counter_add(counter, &counter->blocks, *walker->top,
			       (struct tw_block_count){ .runs = 1 });
	else if (first < end)
		tw_counter_add_pair(
			counter, &counter->parts,
			(struct tw_counted_pair){
				*walker->top,
				tw_counter_part((unsigned)(first - walker->instructions),
						(unsigned)(end - first)),
				1 });
}

// Whether the counter is to be told of the instruction that ran last.
static inline bool counts_last(const struct tw_walker *walker)
{
	return walker->counter && walker->instructions > walker->window.first &&
	       walker->instructions <= walker->window.end;
}

// `block` is the one at the top of the stack.
static inline void run(struct tw_walker *walker, const struct tw_block *block, unsigned count)
{
	if (walker->passes) {
		if (TW_RESERVE(walker->passes, 1))
			walker->passes->items[walker->passes->count++] =
				(struct tw_pass){ .offset = (uint32_t)walker->instructions,
						  .block = *walker->top };
		else
			walker->failed = true;
	} else if (walker->items) {
		add_item(walker,
			 (struct tw_item){ .type = TW_ITEM_RUN,
					   .address = block->address,
					   .value = walker->names_blocks ? *walker->top : 0,
					   .count = count,
					   .kind = block->ends_skipped ? TW_RUN_ENDS_SKIPPED : 0 });
	} else if (walker->footprint) {
		tw_footprint_add(walker->footprint, *walker->top, walker->footprint_mark);
	} else if (walker->counter) {
		count_run(walker, block, count);
	}
	walker->instructions += count;
}

static inline void note_outcome(struct tw_walker *walker, uint32_t outcome)
{
	if (walker->passes && walker->passes->count)
		walker->passes->items[walker->passes->count - 1].stack = outcome;
}

static inline void push_return(struct tw_walker *walker, struct tw_block *block)
{
	*walker->top++ = tw_graph_follow(graph_of(walker), block, TW_EDGE_NEXT);
	tw_returns_make_room(walker);
}

static inline bool ends_with(const struct tw_walker *walker, const struct goal *goal,
			     const struct tw_block *block)
{
	if ((goal->kinds | NEEDS_PACKET) & KIND(block->kind))
		return true;
	return block->kind >= TW_INSN_JUMP &&
	       ((goal->branch_there && block->target == goal->address) ||
		(goal->branch_filtered && !tw_filters_pass(walker->config, block->target)));
}

static inline int count_before(const struct tw_walker *walker, const struct goal *goal,
			       const struct tw_block *block)
{
	if (goal->address == TW_UNKNOWN)
		return -1;
	// Code of the other instruction set gives an odd address, where no instruction starts.
	uint64_t address = goal->address ^ block->is_thumb;
	return block->address == address ? 0
					 : tw_graph_count_before(graph_of(walker), block, address);
}

static inline void note_cut(struct tw_walker *walker, const struct tw_block *block)
{
	if (block->stack_use && block->kind != TW_INSN_FAR)
		tw_returns_note(walker, TW_TRANSFER_SOURCE, block->address, block->stack_use);
}

// Gives the block that the walk ends with, which has not run yet. Gives NULL at the goal's address,
// and after a gap.
static inline __attribute__((always_inline)) struct tw_block *advance(struct tw_walker *walker,
								      struct goal goal)
{
	for (struct loop_guard guard = { 0 };;) {
		struct tw_block *block = resolve(walker, walker->top);
		int before = count_before(walker, &goal, block);
		if (before >= 0 && goal.block_there)
			return block;
		if (before > 0) {
			run(walker, block, (unsigned)before);
			note_cut(walker, block);
			set_position(walker, goal.address);
		}
		if (before >= 0)
			return NULL;
		if (TW_UNLIKELY(block->kind >= TW_INSN_KIND_COUNT)) {
			tw_follow_stray(walker,
					block->kind == TW_BLOCK_INVALID ? TW_GAP_BAD_INSTRUCTION
									: TW_GAP_MISSING_CODE,
					block->address);
			return NULL;
		}
		if (ends_with(walker, &goal, block))
			return block;
		if (TW_UNLIKELY(loops(&guard, block))) {
			tw_follow_stray(walker, TW_GAP_MISMATCH, block->address);
			return NULL;
		}
		run(walker, block, block->count);
		if (block->kind == TW_INSN_CALL)
			push_return(walker, block);
		*walker->top = tw_graph_successor(graph_of(walker), block);
	}
}

static bool can_advance(struct tw_walker *walker, struct goal goal)
{
	uint32_t number = *walker->top;
	for (struct loop_guard guard = { 0 };;) {
		struct tw_block *block = resolve(walker, &number);
		if (count_before(walker, &goal, block) >= 0 || (goal.kinds & KIND(block->kind)))
			return true;
		if (block->kind >= TW_INSN_CONDITIONAL || loops(&guard, block))
			return false;
		number = tw_graph_successor(graph_of(walker), block);
	}
}

void tw_follow_old_return(struct tw_walker *walker, const struct tw_block *block)
{
	uint64_t target = tw_returns_expected(walker);
	if (target == TW_UNKNOWN) {
		tw_follow_stray(walker, TW_GAP_UNKNOWN_RETURN, TW_UNKNOWN);
		return;
	}
	tw_returns_leave(walker, block, target);
	set_position(walker, target);
}

static void take_return(struct tw_walker *walker, const struct tw_block *block, bool taken)
{
	if (!taken)
		tw_follow_stray(walker, TW_GAP_MISMATCH, block->address);
	else if (!walker->top[-1] || block->stack_use == TW_STACK_SWITCHES)
		tw_follow_old_return(walker, block);
	else
		walker->top--;
}

// Most blocks end in a conditional branch or a jump. For a caller that wants passes, this takes
// those with its state in registers.
static void dash(struct tw_walker *walker)
{
	if (!TW_RESERVE(walker->passes, MAX_DASH_BLOCKS))
		return;
	const struct tw_graph *graph = graph_of(walker);
	struct tw_pass *pass = walker->passes->items + walker->passes->count,
		       *end = pass + MAX_DASH_BLOCKS;
	uint64_t instructions = walker->instructions, bits = walker->bits;
	unsigned left = walker->bit_count;
	uint32_t number = *walker->top;
	for (; left && pass < end; pass++) {
		const struct tw_block *block = tw_graph_block(graph, number);
		bool takes_bit = block->kind == TW_INSN_CONDITIONAL;
		uint32_t edge = (bits >> (left - 1) & 1) | !takes_bit;
		uint32_t link = atomic_load_explicit(&block->links[edge], memory_order_acquire);
		if (!(KIND(block->kind) & (KIND(TW_INSN_CONDITIONAL) | KIND(TW_INSN_JUMP))) ||
		    !link)
			break;
		pass->offset = (uint32_t)instructions;
		pass->block = number;
		pass->stack = edge;
		instructions += block->count;
		left -= takes_bit;
		number = link;
	}
	// A loop of jumps is left for advance() to find, with nothing of it counted.
	if (pass == end)
		return;
	walker->passes->count = (size_t)(pass - walker->passes->items);
	walker->instructions = instructions;
	walker->bit_count = left;
	*walker->top = number;
}

void tw_walker_take_bits(struct tw_walker *walker)
{
	while (walker->bit_count) {
		if (walker->passes)
			dash(walker);
		if (!walker->bit_count)
			return;
		struct tw_block *block = advance(walker, (struct goal){ .address = TW_UNKNOWN });
		if (block && tw_graph_may_skip(graph_of(walker), block) &&
		    !(walker->bits >> (walker->bit_count - 1) & 1)) {
			*walker->top = tw_graph_skip(graph_of(walker), *walker->top);
			block = tw_graph_block(graph_of(walker), *walker->top);
		}
		// An indirect branch may have its TIP deferred until the TNT packet is full.
		if (!block || block->kind > TW_INSN_RETURN)
			return;
		bool taken = walker->bits >> --walker->bit_count & 1;
		run(walker, block, block->count);
		note_outcome(walker, taken);
		if (counts_last(walker) && taken && block->kind == TW_INSN_CONDITIONAL)
			tw_counter_add(walker->counter, &walker->counter->blocks, *walker->top,
				       (struct tw_block_count){ .amount = 1 });
		if (block->kind == TW_INSN_RETURN)
			take_return(walker, block, taken);
		else
			*walker->top = tw_graph_follow(graph_of(walker), block,
						       taken ? TW_EDGE_TAKEN : TW_EDGE_NEXT);
	}
}

void tw_follow_indirect(struct tw_walker *walker, uint64_t target)
{
	struct tw_block *block = advance(walker, (struct goal){ .address = TW_UNKNOWN });
	if (!block)
		return;
	run(walker, block, block->count);
	if (walker->passes && block->kind > TW_INSN_RETURN && target != TW_UNKNOWN)
		note_outcome(walker, tw_finder_find(walker->finder, walker->scope, target));
	if (counts_last(walker) && tw_block_is_indirect(block) && target != TW_UNKNOWN)
		tw_counter_add_pair(walker->counter, &walker->counter->targets,
				    (struct tw_counted_pair){
					    *walker->top,
					    tw_finder_find(walker->finder, walker->scope, target),
					    1 });
	if (block->kind == TW_INSN_CONDITIONAL || target == TW_UNKNOWN)
		tw_follow_stray(walker, TW_GAP_MISMATCH, block->address);
	else if (block->kind == TW_INSN_INDIRECT_CALL)
		push_return(walker, block);
	else if (block->kind <= TW_INSN_INDIRECT_JUMP)
		tw_returns_leave(walker, block, target);
	else if (block->stack_use == TW_STACK_ENDS_TRAP)
		tw_returns_note(walker, TW_TRANSFER_TRAP_RETURN, target, TW_STACK_USUAL);
	else if (block->kind == TW_INSN_FAR)
		tw_returns_note(walker, TW_TRANSFER_TRAP, tw_block_end(block),
				target == tw_block_end(block) ? TW_STACK_USUAL : TW_STACK_PUSHES);
}

void tw_follow_to(struct tw_walker *walker, uint64_t address)
{
	struct tw_block *block = advance(walker, (struct goal){ .address = address });
	if (!block)
		return;
	run(walker, block, block->count);
	tw_follow_stray(walker, TW_GAP_MISMATCH, block->address);
}

// Leaving by any branch but a trap is leaving the address filters.
static void note_departure(struct tw_walker *walker, const struct tw_block *block)
{
	if (tw_block_calls(block))
		tw_returns_note(walker, TW_TRANSFER_CALL, tw_block_end(block), TW_STACK_USUAL);
	if (block->kind == TW_INSN_FAR && !block->stack_use)
		tw_follow_drift(walker, TW_TRANSFER_HIDDEN_TRAP, tw_block_end(block));
	else
		tw_follow_drift(walker, TW_TRANSFER_LOSS,
				tw_block_calls(block) || block->kind == TW_INSN_RETURN
					? TW_UNKNOWN
					: block->address);
}

// The processor neither pushes nor pops for the branch: its partner runs while tracing is off.
void tw_follow_to_disable(struct tw_walker *walker, uint64_t target)
{
	struct goal goal = { .address = target, .branch_there = target != TW_UNKNOWN };
	if (target == tw_follow_address(walker))
		goal.address = TW_UNKNOWN;
	if (target == TW_UNKNOWN) {
		goal.kinds = KIND(TW_INSN_SET_PAGING);
		// SKL014: a direct branch out of the filters may leave its target out of the
		// TIP.PGD.
		goal.branch_filtered = (walker->config->errata & TW_ERRATUM_SKL014) &&
				       walker->config->filter_count;
	}
	struct tw_block *block = advance(walker, goal);
	if (block) {
		run(walker, block, block->count);
		note_departure(walker, block);
	} else if (walker->state == TW_FLOW_RUNNING) {
		tw_follow_drift(walker, TW_TRANSFER_LOSS, target);
	}
}

void tw_follow_through(struct tw_walker *walker, enum tw_insn_kind kind)
{
	// Code that cannot be read lies before that instruction, so it has run, and is a gap.
	struct goal goal = { .address = TW_UNKNOWN,
			     .kinds = KIND(kind) | KIND(TW_BLOCK_UNRESOLVED) |
				      KIND(TW_BLOCK_INVALID) };
	struct tw_block *block = can_advance(walker, goal) ? advance(walker, goal) : NULL;
	if (!block)
		return;
	run(walker, block, block->count);
	*walker->top = tw_graph_follow(graph_of(walker), block, TW_EDGE_NEXT);
}

// The kind that a step makes of a block that ends with its instruction.
static enum tw_insn_kind kind_for(enum tw_step step, enum tw_insn_kind kind)
{
	bool is_indirect = kind == TW_INSN_RETURN || kind == TW_INSN_INDIRECT_JUMP;
	if (step == TW_STEP_AS_CALL && (is_indirect || kind == TW_INSN_JUMP))
		return is_indirect ? TW_INSN_INDIRECT_CALL : TW_INSN_CALL;
	if (step == TW_STEP_AS_JUMP && is_indirect)
		return TW_INSN_INDIRECT_JUMP;
	return kind;
}

// Part of a block runs as a block of its own, so that it is counted and timed like any other.
void tw_follow_step(struct tw_walker *walker, enum tw_step step, uint64_t address)
{
	struct tw_graph *graph = graph_of(walker);
	struct goal goal = { .address = address, .block_there = true };
	struct tw_block *whole = advance(walker, goal);
	if (!whole)
		return;
	unsigned count = (unsigned)(count_before(walker, &goal, whole) + 1);
	bool is_cut = count < whole->count;
	bool skips = step == TW_STEP_SKIP || step == TW_STEP_SKIP_AND_HALT;
	enum tw_insn_kind kind = is_cut || skips ? TW_INSN_PLAIN : kind_for(step, whole->kind);
	if (!count ||
	    kind >= (step == TW_STEP_THROUGH ? TW_INSN_CONDITIONAL : TW_INSN_KIND_COUNT)) {
		tw_follow_stray(walker, TW_GAP_MISMATCH, whole->address);
		return;
	}
	if (is_cut || kind != whole->kind || skips)
		*walker->top = tw_finder_vary(walker->finder, *walker->top, count, kind, skips);
	if (step >= TW_STEP_AS_CALL || !*walker->top)
		return;
	struct tw_block *block = tw_graph_block(graph, *walker->top);
	run(walker, block, count);
	if (step >= TW_STEP_HALT) {
		note_departure(walker, block);
		tw_follow_event(walker, TW_EVENT_DISABLE, TW_UNKNOWN, TW_UNKNOWN);
		walker->state = TW_FLOW_DISABLED;
		return;
	}
	if (is_cut)
		note_cut(walker, whole);
	walker->resumes_before_jump |= is_cut && whole->stack_use && tw_block_is_indirect(whole);
	if (kind == TW_INSN_CALL)
		push_return(walker, block);
	*walker->top = tw_graph_successor(graph, block);
}

bool tw_follow_reaches(struct tw_walker *walker, uint64_t address)
{
	return can_advance(walker, (struct goal){ .address = address });
}

bool tw_follow_is_at(struct tw_walker *walker, enum tw_insn_kind kind)
{
	const struct tw_block *block = resolve(walker, walker->top);
	return block->kind == kind && block->count == 1;
}
