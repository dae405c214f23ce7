// Where in doubt, a byte is taken to be unused: a predicated write ends its life, and an indirect
// read does not prolong it. That can hide only a part of a read, since one that seems wholly unused
// counts as wholly used.
#include "gpu/check/liveness.h"

#include "gpu/send.h"

// For a part of a payload whose length is in a register.
#define LIKELY_REGISTERS 4

struct flow {
	const struct tw_gpu_op *ops;
	size_t count;
	// Before each operation, and after any call.
	struct tw_gpu_live *before, returned;
	// Its indirect addresses lead outside the registers.
	struct tw_gpu_thread nobody;
};

static void mark(struct tw_gpu_live *live, size_t place, size_t size, bool is_live)
{
	for (size_t end = TW_MIN(place + size, TW_GEN_ACCUMULATOR); place < end;
	     place += 64 - place % 64) {
		uint64_t bits = tw_low_bits((unsigned)(end - place)) << place % 64;
		uint64_t *word = &live->words[place / 64];
		*word = is_live ? *word | bits : *word & ~bits;
	}
}

// Says whether that added any.
static bool merge(struct tw_gpu_live *live, const struct tw_gpu_live *more)
{
	uint64_t added = 0;
	for (size_t i = 0; i < TW_COUNT(live->words); i++) {
		added |= more->words[i] & ~live->words[i];
		live->words[i] |= more->words[i];
	}
	return added;
}

// Gives the lanes whose results matter: all, if one goes elsewhere than to a general register.
static uint32_t mark_results(const struct flow *flow, const struct tw_gpu_op *op,
			     struct tw_gpu_live *live)
{
	struct tw_gpu_element elements[TW_GPU_MAX_ELEMENTS];
	bool is_direct = op->insn.operands[0].form == TW_GEN_DIRECT;
	uint32_t wanted = is_direct && !op->insn.condition ? 0 : op->all_lanes;
	for (unsigned lane = 0; lane < op->insn.lanes; lane++) {
		for (unsigned i = tw_gpu_lane_elements(&flow->nobody, op, lane, true, elements);
		     i--;) {
			size_t place = elements[i].place,
			       size = tw_gen_type_bytes(elements[i].type);
			if (place >= TW_GEN_ACCUMULATOR || tw_gpu_is_live(live, place, size))
				wanted |= 1u << lane;
			mark(live, place, size, false);
		}
	}
	return wanted;
}

static void mark_sources(const struct flow *flow, const struct tw_gpu_op *op, uint32_t lanes,
			 struct tw_gpu_live *live)
{
	struct tw_gpu_element elements[TW_GPU_MAX_ELEMENTS];
	for (; lanes; lanes &= lanes - 1)
		for (unsigned i = tw_gpu_lane_elements(
			     &flow->nobody, op, (unsigned)__builtin_ctz(lanes), false, elements);
		     i--;)
			mark(live, elements[i].place, tw_gen_type_bytes(elements[i].type), true);
}

static void mark_message(const struct tw_gpu_op *op, struct tw_gpu_live *live)
{
	const struct tw_gpu_message *message = &op->send.message;
	const size_t stated[] = { [TW_GPU_REPLY] = message->reply_registers,
				  [TW_GPU_FIRST_PART] = message->sent_registers,
				  [TW_GPU_SECOND_PART] = message->second_registers };
	for (size_t i = 0; i < TW_COUNT(stated); i++) {
		bool is_sent = i != TW_GPU_REPLY;
		size_t count =
			stated[i] || !is_sent || op->send.is_fixed ? stated[i] : LIKELY_REGISTERS;
		if (op->insn.operands[i].form == TW_GEN_DIRECT)
			mark(live, op->insn.operands[i].place, count * TW_GEN_REGISTER_BYTES,
			     is_sent);
	}
}

static void mark_branch(struct flow *flow, const struct tw_gpu_op *op, struct tw_gpu_live *live)
{
	const struct tw_gpu_op *const targets[] = { op->branch.jump, op->branch.resume };
	for (size_t i = 0; i < TW_COUNT(targets); i++) {
		size_t index = ((uintptr_t)targets[i] - (uintptr_t)flow->ops) / sizeof *op;
		if (index < flow->count)
			merge(live, &flow->before[index]);
	}
	if (!strcmp(op->insn.mnemonic, "call"))
		merge(&flow->returned, &flow->before[op + 1 - flow->ops]);
	else if (!strcmp(op->insn.mnemonic, "ret"))
		*live = flow->returned;
}

// Says whether it found more to be live.
static bool sweep(struct flow *flow)
{
	bool has_grown = false;
	for (size_t i = flow->count; i--;) {
		const struct tw_gpu_op *op = &flow->ops[i];
		struct tw_gpu_live live = flow->before[op->insn.ends_thread ? flow->count : i + 1];
		if (op->kind == TW_GPU_CALCULATES)
			mark_sources(flow, op, mark_results(flow, op, &live), &live);
		else if (op->kind == TW_GPU_SENDS)
			mark_message(op, &live);
		else
			mark_branch(flow, op, &live);
		has_grown |= merge(&flow->before[i], &live);
	}
	return has_grown;
}

static bool is_partly_used(const struct tw_gpu_op *op, const struct tw_gpu_live *after)
{
	const struct tw_gpu_message *message = &op->send.message;
	if (op->kind != TW_GPU_SENDS || !tw_gpu_is_access(message) ||
	    message->request == TW_GPU_ATOMIC)
		return false;
	size_t used = 0, size = (size_t)message->reply_registers * TW_GEN_REGISTER_BYTES;
	for (size_t i = 0; i < size; i++)
		used += tw_gpu_is_live(after, op->insn.operands[TW_GPU_REPLY].place + i, 1);
	return used && used < size;
}

struct tw_error *tw_gpu_find_partial_reads(const struct tw_gpu_kernel *kernel,
					   struct tw_arena *arena, const struct tw_gpu_live ***out)
{
	size_t count = kernel->code.insns.count;
	TW_AUTO_FREE struct tw_gpu_live *before = calloc(count + 1, sizeof *before);
	struct flow flow = { kernel->ops, count, .before = before };
	TW_NEED(before);
	TW_NEED(*out = tw_arena_alloc(arena, (count + 1) * sizeof(struct tw_gpu_live *)));
	memset(flow.nobody.registers + TW_GEN_ADDRESS, INT8_MAX, TW_GEN_REGISTER_BYTES);
	while (sweep(&flow))
		continue;
	for (size_t i = 0; i < count; i++)
		if (is_partly_used(&kernel->ops[i], &before[i + 1]))
			TW_NEED((*out)[i] = tw_arena_copy(arena, &before[i + 1], sizeof *before));
	return NULL;
}
