// The code of one block.
//
// Before each branch, the word of the path that it would end is stored at r11. Only the block that
// is branched to moves r11 on, so a branch that is not taken costs one store.
#include "record/translate/cache.h"

#define ENTRY_ALIGNMENT 16

struct writer {
	struct tw_cache *cache;
	struct tw_emitter *emitter;
	const struct tw_scan *scan;
	uint64_t start;
};

static void mark_elsewhere(struct tw_emitter *emitter, uint32_t flags)
{
	emitter->now = (struct tw_mark){ .code = emitter->now.code };
	tw_emit_mark(emitter, flags);
}

static void close_short_jump(const struct tw_emitter *emitter, uint32_t after)
{
	*tw_emitter_at(emitter, after - 1) = (uint8_t)(emitter->now.code - after);
}

// The target may read the flags, so this compares without them.
uint32_t tw_arrival_emit(struct tw_cache *cache, uint64_t address)
{
	struct tw_emitter *emitter = &cache->emitter;
	uint32_t start = emitter->now.code;
	mark_elsewhere(emitter, TW_MARK_HUNTING | 1u << TW_RCX);
	tw_emit_constant(emitter, TW_RCX, -address);
	TW_EMIT(emitter, "\x4a\x8d\x0c\x11"); // lea rcx, [rcx + r10]
	tw_emit_unless_zero(emitter, (uint32_t)*tw_cache_bucket(cache, address));
	tw_emit_word(emitter, 1,
		     tw_cache_add_path(cache, TW_PATH_ARRIVAL,
				       (struct tw_path){ .address = address },
				       (struct tw_path_detail){ .target = address }));
	tw_emit_load(emitter, TW_RCX, TW_SAVED(TW_RCX));
	TW_EMIT(emitter, "\x4d\x8d\x5b\x04"); // lea r11, [r11 + 4]
	tw_emit_mark(emitter, TW_MARK_PENDING);
	return start;
}

// Gives the arrival, if there is one. `full` is left as the way out when the log is.
static uint32_t emit_lead_in(const struct writer *writer, const struct tw_cached_block *block,
			     bool keeps_flags, uint32_t *full)
{
	struct tw_emitter *emitter = writer->emitter;
	*full = emitter->now.code;
	if (keeps_flags) {
		mark_elsewhere(emitter, TW_MARK_RCX_IN_R10);
		TW_EMIT(emitter, "\x4c\x89\xd1\xe9"); // mov rcx, r10; jmp
		tw_emit_number(emitter, writer->cache->stubs.trap - (emitter->now.code + 4), 4);
	}
	return block->has_arrival ? tw_arrival_emit(writer->cache, block->address) : 0;
}

// Moves r11 past the pending word, and stops for the recorder if that fills the log.
static uint32_t emit_entry(const struct writer *writer, struct tw_cached_block *block)
{
	struct tw_emitter *emitter = writer->emitter;
	bool keeps_flags = !tw_scan_overwrites_flags(writer->scan);
	size_t marks = emitter->marks.count, paths = writer->cache->paths.count;
	uint32_t start = emitter->now.code, full;
	// Once to learn its size, and again so that it ends aligned.
	emit_lead_in(writer, block, keeps_flags, &full);
	emitter->now.code = start + -emitter->now.code % ENTRY_ALIGNMENT;
	emitter->marks.count = marks;
	writer->cache->paths.count = writer->cache->details.count = paths;
	uint32_t arrival = emit_lead_in(writer, block, keeps_flags, &full);
	block->entry = emitter->now.code;
	mark_elsewhere(emitter, TW_MARK_PENDING);
	if (!keeps_flags) {
		TW_EMIT(emitter, "\x49\x81\xc3\x04\x00\x00\x00"); // add r11, 4
		tw_emit_mark(emitter, 0);
		TW_EMIT(emitter, "\x0f\x89"); // jns
		tw_emit_number(emitter, writer->cache->stubs.trap - (emitter->now.code + 4), 4);
		return arrival;
	}
	TW_EMIT(emitter, "\x4d\x8d\x9b\x04\x00\x00\x00"); // lea r11, [r11 + 4]
	tw_emit_mark(emitter, 0);
	TW_EMIT(emitter, "\x49\x89\xca"); // mov r10, rcx
	tw_emit_mark(emitter, TW_MARK_RCX_IN_R10);
	// mov ecx, r11d; bswap ecx; movzx ecx, cl; jrcxz
	TW_EMIT(emitter, "\x44\x89\xd9\x0f\xc9\x0f\xb6\xc9\xe3");
	tw_emit_number(emitter, full - (emitter->now.code + 1), 1);
	TW_EMIT(emitter, "\x4c\x89\xd1"); // mov rcx, r10
	tw_emit_mark(emitter, 0);
	return arrival;
}

// Stops for the recorder unless the code is still what was translated.
static void emit_comparison(const struct writer *writer, struct tw_cached_block *block)
{
	struct tw_emitter *emitter = writer->emitter;
	uint8_t code[TW_SCAN_INSNS * TW_INSN_MAX_BYTES];
	size_t size = block->end - block->address, step = size < 4 ? 1 : 4;
	for (const struct tw_guest_insn *insn = writer->scan->insns;
	     insn < writer->scan->insns + writer->scan->count; insn++)
		memcpy(code + (insn->address - block->address), insn->bytes, insn->decoded.length);
	block->hash = tw_hash(0, code, size);
	tw_emit_save(emitter, TW_RCX);
	tw_emit_constant(emitter, TW_R10, block->address);
	for (size_t next = 0; next < size; next += step) {
		size_t offset = TW_MIN(next, size - step);
		if (step == 4)
			TW_EMIT(emitter, "\x41\x8b\x8a"); // mov ecx, [r10 + ...]
		else
			TW_EMIT(emitter, "\x41\x0f\xb6\x8a"); // movzx ecx, byte [r10 + ...]
		tw_emit_number(emitter, offset, 4);
		TW_EMIT(emitter, "\x8d\x89"); // lea ecx, [rcx + ...]
		tw_emit_number(emitter, -tw_load(code + offset, step), 4);
		tw_emit_unless_zero(emitter, writer->cache->stubs.trap_saved);
	}
	tw_emit_restore(emitter, TW_RCX);
}

// Stores the word of the path that ends at `end`, and gives its details.
static struct tw_path_detail *begin_exit(const struct writer *writer, struct tw_mark end,
					 unsigned ending, uint64_t returns_to)
{
	struct tw_cache *cache = writer->cache;
	struct tw_path path = { returns_to, writer->scan->mirror->view.mapping_count,
				end.instructions };
	tw_emit_write_back(writer->emitter);
	tw_emit_word(writer->emitter, 0,
		     tw_cache_add_path(cache,
				       writer->scan->is_silent_turn ? TW_PATH_SILENT_TURN : ending,
				       path, (struct tw_path_detail){ .start = writer->start }) |
			     end.branches);
	return &cache->details.items[cache->details.count - 1];
}

static void end_exit(const struct writer *writer, struct tw_path_detail *exit, const char *opcode,
		     uint64_t target)
{
	exit->target = target;
	exit->link = tw_emit_jump(writer->emitter, opcode, writer->cache->stubs.trap_pending);
}

static void emit_conditional(const struct writer *writer, const struct tw_guest_insn *insn,
			     struct tw_mark after)
{
	struct tw_emitter *emitter = writer->emitter;
	struct tw_path_detail *exit = begin_exit(writer, after, TW_PATH_TAKEN, 0);
	uint8_t opcode = insn->decoded.opcode;
	if (opcode < 0xe0) {
		end_exit(writer, exit, (char[]){ 0x0f, (char)(0x80 | (opcode & 15)), 0 },
			 insn->target);
		tw_emit_retire(emitter, after);
		return;
	}
	// LOOP and JRCXZ reach only as far as a jump.
	uint32_t flags = emitter->now.flags;
	if (insn->decoded.address_width == 32)
		TW_EMIT(emitter, "\x67");
	tw_emit_number(emitter, opcode | 2 << 8, 2);
	tw_emit_retire(emitter, after);
	TW_EMIT(emitter, "\xeb?");
	uint32_t skip = emitter->now.code;
	mark_elsewhere(emitter, TW_MARK_PENDING);
	end_exit(writer, exit, TW_JMP, insn->target);
	close_short_jump(emitter, skip);
	emitter->now.flags = flags;
	tw_emit_retire(emitter, after);
}

static void emit_push(struct tw_emitter *emitter, uint64_t value, enum tw_register through)
{
	if (value <= INT32_MAX) {
		tw_emit_number(emitter, 0x68 | value << 8, 5);
		return;
	}
	tw_emit_constant(emitter, through, value);
	if (through == TW_R10)
		TW_EMIT(emitter, "\x41\x52");
	else
		TW_EMIT(emitter, "\x51");
}

// A call of the next instruction only fetches its address, and no return will match it.
static void emit_call(const struct writer *writer, const struct tw_guest_insn *insn,
		      struct tw_mark after)
{
	uint64_t next = insn->address + insn->decoded.length;
	struct tw_path_detail *exit = begin_exit(
		writer, after, insn->target == next ? TW_PATH_DIRECT : TW_PATH_CALL, next);
	tw_emit_free_r10(writer->emitter);
	emit_push(writer->emitter, next, TW_R10);
	exit->stack_change = -8;
	mark_elsewhere(writer->emitter, TW_MARK_PENDING);
	end_exit(writer, exit, TW_JMP, insn->target);
}

// The instruction that changes the stack pointer comes last, so that all before it can be undone.
static void emit_indirect(const struct writer *writer, const struct tw_guest_insn *insn,
			  struct tw_mark after)
{
	struct tw_emitter *emitter = writer->emitter;
	uint64_t next = insn->address + insn->decoded.length;
	struct tw_path_detail *exit =
		begin_exit(writer, after,
			   insn->kind == TW_GUEST_RETURN          ? TW_PATH_RETURN
			   : insn->kind == TW_GUEST_INDIRECT_CALL ? TW_PATH_INDIRECT_CALL
								  : TW_PATH_INDIRECT_JUMP,
			   next);
	tw_emit_free_r10(emitter);
	tw_emit_save(emitter, TW_RCX);
	exit->before = emitter->now.code - 1;
	if (insn->kind != TW_GUEST_RETURN) {
		tw_rewrite_target(emitter, insn);
	} else if ((exit->stack_change = 8 + (uint16_t)insn->decoded.raw.imm[0].value.u) == 8) {
		TW_EMIT(emitter, "\x41\x5a"); // pop r10
	} else {
		TW_EMIT(emitter,
			"\x4c\x8b\x14\x24\x48\x8d\xa4\x24"); // mov r10, [rsp]; lea rsp, ...
		tw_emit_number(emitter, (uint32_t)exit->stack_change, 4);
	}
	if (insn->kind == TW_GUEST_INDIRECT_CALL) {
		emit_push(emitter, next, TW_RCX);
		exit->stack_change = -8;
	}
	emitter->now = (struct tw_mark){ .code = emitter->now.code };
	tw_emit_hunt(emitter);
}

// False if nothing follows it.
static bool emit_insn(const struct writer *writer, const struct tw_guest_insn *insn)
{
	struct tw_emitter *emitter = writer->emitter;
	uint64_t next =
		insn->kind == TW_GUEST_JUMP ? insn->target : insn->address + insn->decoded.length;
	struct tw_mark after = emitter->now;
	after.distance = (int32_t)(next - writer->start);
	after.instructions++;
	after.branches += insn->kind == TW_GUEST_CONDITIONAL;
	switch (insn->kind) {
	case TW_GUEST_PLAIN:
		tw_rewrite_plain(emitter, insn, after);
		return true;
	case TW_GUEST_JUMP:
		if (insn + 1 < writer->scan->insns + writer->scan->count) {
			tw_emit_retire(emitter, after);
			return true;
		}
		end_exit(writer, begin_exit(writer, after, TW_PATH_DIRECT, 0), TW_JMP, next);
		return false;
	case TW_GUEST_CONDITIONAL:
		emit_conditional(writer, insn, after);
		return true;
	case TW_GUEST_CALL:
		emit_call(writer, insn, after);
		return false;
	case TW_GUEST_SYSTEM_CALL:
		begin_exit(writer, after, TW_PATH_SYSTEM_CALL, next);
		tw_emit_constant(emitter, TW_R10, next);
		tw_emit_jump(emitter, TW_JMP, writer->cache->stubs.system_call);
		return false;
	default:
		emit_indirect(writer, insn, after);
		return false;
	}
}

void tw_block_emit(struct tw_cache *cache, const struct tw_scan *scan,
		   struct tw_cached_block *block)
{
	const struct writer writer = { cache, &cache->emitter, scan, block->address };
	uint32_t arrival = emit_entry(&writer, block);
	block->body = cache->emitter.now.code;
	if (block->is_volatile)
		emit_comparison(&writer, block);
	bool goes_on = true;
	for (size_t i = 0; i < scan->count; i++)
		goes_on = emit_insn(&writer, &scan->insns[i]);
	if (goes_on)
		end_exit(&writer, begin_exit(&writer, cache->emitter.now, TW_PATH_DIRECT, 0),
			 TW_JMP, scan->next);
	if (arrival)
		__atomic_store_n(tw_cache_bucket(cache, block->address), arrival, __ATOMIC_RELEASE);
}
