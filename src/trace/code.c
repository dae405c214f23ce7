#include "trace/trace.h"

// An IT instruction, and all but the last of the four that it can guard.
#define IT_BLOCK_BYTES 14

struct tw_error *tw_trace_decode(struct tw_trace *trace, uint32_t view, enum tw_mode mode,
				 uint64_t address, uint8_t bytes[TW_ANY_INSN_BYTES],
				 struct tw_insn *out)
{
	struct tw_bytes code = { bytes, TW_ANY_INSN_BYTES };
	TW_TRY(tw_memory_read(&trace->recording.memory, view, address, bytes, &code.size));
	return tw_decode(mode, code, address, out) == TW_INSN_DECODED
		       ? NULL
		       : tw_error_new(TW_ERR_NOT_FOUND, "no instruction is known at 0x%" PRIx64,
				      address);
}

// Whether `code` starts with an IT that guards the instruction `distance` bytes on.
static bool guards(struct tw_bytes code, size_t distance)
{
	struct tw_insn insn;
	size_t at = 0;
	for (unsigned left = 1; left && at < distance; at += insn.size_bytes) {
		if (tw_decode(TW_MODE_THUMB, (struct tw_bytes){ code.data + at, code.size - at }, 0,
			      &insn) != TW_INSN_DECODED)
			return false;
		left = at ? left - 1 : insn.guard_count;
		if (left && at + insn.size_bytes == distance)
			return true;
	}
	return false;
}

// The second half of a long instruction can look like IT. Halfwords that may start a long one pair
// off, so an odd number of them stands before such a half.
static bool is_second_half(struct tw_memory *memory, uint32_t view, uint64_t address)
{
	bool is_odd = false;
	for (;; is_odd = !is_odd) {
		uint8_t half[2];
		size_t size = sizeof half;
		if (!tw_succeeded(tw_memory_read(memory, view, address -= 2, half, &size)) ||
		    size < sizeof half || half[1] < 0xe8)
			return is_odd;
	}
}

// The text of an instruction in an IT block depends on the IT, so all of the block is read.
static struct tw_error *format_arm(struct tw_trace *trace, uint32_t view, enum tw_mode mode,
				   uint64_t address, struct tw_instruction *out)
{
	struct tw_memory *memory = &trace->recording.memory;
	struct tw_disassembler *disassembler = &trace->disassemblers[mode - TW_MODE_AARCH64];
	uint8_t bytes[IT_BLOCK_BYTES + 4];
	struct tw_bytes code = { bytes, 0 };
	size_t distance = mode == TW_MODE_THUMB ? IT_BLOCK_BYTES : 0;
	for (;; distance -= 2) {
		code.size = sizeof bytes;
		TW_TRY(tw_memory_read(memory, view, address - distance, bytes, &code.size));
		if (!distance ||
		    (code.size >= distance + out->size_bytes && guards(code, distance) &&
		     !is_second_half(memory, view, address - distance)))
			break;
	}
	struct tw_insn insn;
	pthread_mutex_lock(&trace->names_lock);
	for (size_t at = 0; at <= distance; at += insn.size_bytes)
		tw_disassemble(disassembler, mode, false,
			       (struct tw_bytes){ bytes + at, code.size - at },
			       address - distance + at, &insn, out->text, sizeof out->text);
	tw_disassembler_leave_block(disassembler);
	pthread_mutex_unlock(&trace->names_lock);
	return NULL;
}

struct tw_error *tw_code_instruction(struct tw_trace *trace, uint32_t space, enum tw_mode mode,
				     uint64_t address, enum tw_syntax syntax,
				     struct tw_instruction *out)
{
	struct tw_insn insn;
	uint8_t bytes[TW_ANY_INSN_BYTES];
	TW_TRY(tw_trace_decode(trace, space, mode, address, bytes, &insn));
	memcpy(out->bytes, bytes, TW_MIN(insn.size_bytes, sizeof out->bytes));
	out->size_bytes = insn.size_bytes;
	out->target = insn.target;
	out->is_branch = insn.kind >= TW_INSN_JUMP;
	if (mode >= TW_MODE_AARCH64 && !tw_mode_is_gpu(mode))
		return format_arm(trace, space, mode, address, out);
	tw_disassemble(&(struct tw_disassembler){ .syntax = syntax }, mode, false,
		       (struct tw_bytes){ bytes, insn.size_bytes }, address, &insn, out->text,
		       sizeof out->text);
	return NULL;
}

struct tw_error *tw_code_mode(struct tw_trace *trace, uint32_t space, uint64_t address,
			      enum tw_mode *mode)
{
	if (!trace->graph->is_arm)
		return NULL;
	pthread_mutex_lock(&trace->names_lock);
	struct tw_error *error = tw_describe_mode(&trace->recording.memory, space, address, mode);
	pthread_mutex_unlock(&trace->names_lock);
	return error;
}

struct tw_error *tw_code_symbol(struct tw_trace *trace, uint32_t space, uint64_t address,
				uint32_t flags, struct tw_symbol *out)
{
	pthread_mutex_lock(&trace->names_lock);
	struct tw_error *error =
		tw_describe_symbol(&trace->recording.memory, space, address, flags, out);
	pthread_mutex_unlock(&trace->names_lock);
	return error;
}

struct tw_error *tw_trace_source_facts(struct tw_trace *trace, uint32_t view, uint64_t address,
				       enum tw_row_choice choice, struct tw_source_facts *out)
{
	pthread_mutex_lock(&trace->names_lock);
	struct tw_error *error =
		tw_describe_source(&trace->recording.memory, view, address, choice, out);
	pthread_mutex_unlock(&trace->names_lock);
	return error;
}

struct tw_error *tw_trace_function_facts(struct tw_trace *trace, uint32_t view, uint64_t address,
					 struct tw_function_facts *out)
{
	pthread_mutex_lock(&trace->names_lock);
	struct tw_error *error = tw_describe_function(&trace->recording.memory, view, address, out);
	pthread_mutex_unlock(&trace->names_lock);
	return error;
}

struct tw_error *tw_code_locations(struct tw_trace *trace, uint32_t space, uint64_t address,
				   struct tw_location *locations, size_t capacity, size_t *filled)
{
	struct tw_source_facts facts;
	*filled = 0;
	TW_TRY(tw_trace_source_facts(trace, space, address, TW_ROW_LAST, &facts));
	while (facts.level_count && *filled < capacity)
		locations[(*filled)++] = facts.levels[--facts.level_count].location;
	return NULL;
}

struct tw_error *tw_code_function(struct tw_trace *trace, uint32_t space, uint64_t address,
				  uint64_t *start)
{
	struct tw_function_facts facts;
	struct tw_symbol symbol;
	TW_TRY(tw_code_symbol(trace, space, address, 0, &symbol));
	TW_TRY(tw_trace_function_facts(trace, space, address, &facts));
	*start = symbol.name ? address - symbol.offset : facts.start;
	return NULL;
}

struct tw_error *tw_code_source(struct tw_trace *trace, const struct tw_location *location,
				struct tw_source_line *out)
{
	pthread_mutex_lock(&trace->names_lock);
	struct tw_error *error = tw_source_texts_read(
		&trace->sources, &trace->recording.memory.images, location, out);
	pthread_mutex_unlock(&trace->names_lock);
	return error;
}
