#include "app/prompt/disassembly.h"

#include "app/cli/frames.h"

// It goes this far to either side of the address.
#define REACH_BYTES (64 * TW_KIB)
#define UNBOUNDED_REACH_BYTES 512

static struct tw_error *read_from(struct disassembly *disassembly, struct tw_trace *trace,
				  uint64_t function, uint64_t start, uint64_t address)
{
	uint64_t end = tw_add_clamped(address,
				      function == TW_UNKNOWN ? UNBOUNDED_REACH_BYTES : REACH_BYTES);
	struct tw_instruction instruction;
	disassembly->addresses.count = 0;
	for (uint64_t at = start, owner = function; at < end; at += instruction.size_bytes) {
		if (at > address)
			TW_TRY(tw_code_function(trace, disassembly->space, at, &owner));
		if (owner != function ||
		    !tw_succeeded(tw_code_instruction(trace, disassembly->space, disassembly->mode,
						      at, TW_SYNTAX_INTEL, &instruction)))
			break;
		TW_TRY(TW_PUSH(&disassembly->addresses, at));
	}
	return NULL;
}

struct tw_error *disassembly_mode(struct tw_trace *trace, const struct tw_point *point,
				  const struct tw_frame *frame, enum tw_mode *out)
{
	*out = point->mode;
	return frame->code_address == point->address
		       ? NULL
		       : tw_code_mode(trace, frame->space, frame->code_address, out);
}

struct tw_error *disassembly_read(struct disassembly *disassembly, struct tw_trace *trace,
				  enum tw_mode mode, const struct tw_frame *frame)
{
	uint64_t function, address = frame->code_address;
	disassembly->space = frame->space;
	disassembly->mode = mode;
	disassembly->addresses.count = 0;
	TW_TRY(tw_code_function(trace, frame->space, address, &function));
	if (function != TW_UNKNOWN && address - function <= REACH_BYTES)
		TW_TRY(read_from(disassembly, trace, function, function, address));
	// Data among the code can put the instructions out of step.
	if (!disassembly_has(disassembly, frame))
		TW_TRY(read_from(disassembly, trace, function, frame->address, frame->address));
	return NULL;
}

bool disassembly_has(const struct disassembly *disassembly, const struct tw_frame *frame)
{
	if (!disassembly->addresses.count || disassembly->space != frame->space)
		return false;
	uint64_t found =
		disassembly->addresses.items[disassembly_find(disassembly, frame->code_address)];
	return frame->address == frame->code_address
		       ? found == frame->address
		       : frame->code_address - found < MAX_INSTRUCTION_BYTES;
}

void disassembly_deinit(struct disassembly *disassembly)
{
	free(disassembly->addresses.items);
}

size_t disassembly_find(const struct disassembly *disassembly, uint64_t address)
{
	size_t count = tw_rank(disassembly->addresses.items, disassembly->addresses.count,
			       sizeof address, 0, address);
	return count - !!count;
}
