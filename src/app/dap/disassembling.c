// An editor counts on exactly as many instructions as it asked for, so unknown bytes are padding.
#include "app/dap/adapter.h"

#define MAX_INSTRUCTIONS 20000
#define MAX_FUNCTION_BYTES TW_MIB

// False, with the size of the least instruction, if there is none.
static bool decode(struct adapter *adapter, uint64_t address, struct tw_instruction *out)
{
	const struct tw_point *point = adapter->session.point;
	enum tw_mode mode = point->mode;
	tw_succeeded(tw_code_mode(adapter->trace, point->space, address, &mode));
	if (tw_succeeded(tw_code_instruction(adapter->trace, point->space, mode, address,
					     adapter->options->syntax, out)))
		return true;
	out->size_bytes = mode < TW_MODE_AARCH64 ? 1 : mode == TW_MODE_THUMB ? 2 : 4;
	return false;
}

// Where instructions start is known only from the start of a function on.
static struct tw_error *go_back(struct adapter *adapter, uint64_t *address, size_t count,
				uint64_t *starts)
{
	struct tw_instruction instruction;
	while (count) {
		uint64_t start, end = *address;
		size_t total = 0;
		TW_TRY(tw_code_function(adapter->trace, adapter->session.point->space, end - 1,
					&start));
		if (start >= end || end - start > MAX_FUNCTION_BYTES) {
			decode(adapter, 0, &instruction);
			starts[--count] = *address -= instruction.size_bytes;
			continue;
		}
		for (uint64_t at = start; at < end; at += instruction.size_bytes, total++)
			decode(adapter, at, &instruction);
		size_t skipped = total - TW_MIN(total, count);
		count -= total - skipped;
		for (size_t i = 0; i < total; start += instruction.size_bytes, i++) {
			decode(adapter, start, &instruction);
			if (i >= skipped)
				starts[count + i - skipped] = start;
		}
		*address = starts[count];
	}
	return NULL;
}

static struct tw_error *add_instruction(struct adapter *adapter, uint64_t *address, bool is_padding)
{
	struct tw_buffer *out = &adapter->body;
	uint32_t space = adapter->session.point->space;
	struct tw_instruction instruction;
	struct tw_location location;
	struct tw_symbol symbol;
	size_t count;
	bool is_known = decode(adapter, *address, &instruction) && !is_padding;
	tw_buffer_format(out, "{\"address\":\"0x%" PRIx64 "\"", *address);
	json_text(out, "instruction", is_known ? instruction.text : "??");
	TW_TRY(tw_code_symbol(adapter->trace, space, *address, 0, &symbol));
	TW_TRY(tw_code_locations(adapter->trace, space, *address, &location, 1, &count));
	*address += instruction.size_bytes;
	if (!is_known) {
		tw_buffer_text(out, ",\"presentationHint\":\"invalid\"}");
		return NULL;
	}
	tw_buffer_text(out, ",\"instructionBytes\":\"");
	for (size_t i = 0; i < instruction.size_bytes; i++)
		tw_buffer_format(out, i < sizeof instruction.bytes ? "%s%02x" : "%s..",
				 i ? " " : "", instruction.bytes[i % sizeof instruction.bytes]);
	tw_buffer_text(out, "\"");
	if (symbol.name && !symbol.offset)
		json_text(out, "symbol", symbol.name);
	if (count)
		TW_TRY(adapter_add_source(adapter, "location", &location));
	tw_buffer_text(out, "}");
	return NULL;
}

struct tw_error *dap_disassemble(struct adapter *adapter, json_object *arguments)
{
	int64_t offset = number_of(arguments, "instructionOffset", 0),
		count = number_of(arguments, "instructionCount", -1);
	struct tw_instruction instruction;
	uint64_t address;
	TW_TRY(adapter_read_address(arguments, "memoryReference", &address));
	if (count < 0 || count > MAX_INSTRUCTIONS || offset < -MAX_INSTRUCTIONS ||
	    offset > MAX_INSTRUCTIONS)
		return tw_error_new(TW_ERR_USAGE,
				    "ask for up to %d instructions, at most that far away",
				    MAX_INSTRUCTIONS);
	size_t before = (size_t)TW_MAX(-offset, 0);
	TW_AUTO_FREE uint64_t *starts = calloc(before + 1, sizeof *starts);
	TW_NEED(starts);
	for (; offset > 0; offset--, address += instruction.size_bytes)
		decode(adapter, address, &instruction);
	starts[before] = address;
	TW_TRY(go_back(adapter, &address, before, starts));
	tw_buffer_text(&adapter->body, ",\"instructions\":[");
	for (size_t i = 0; i < (size_t)count; i++) {
		address = i <= before ? starts[i] : address;
		bool is_padding = i < before && decode(adapter, address, &instruction) &&
				  address + instruction.size_bytes != starts[i + 1];
		tw_buffer_text(&adapter->body, i ? "," : "");
		TW_TRY(add_instruction(adapter, &address, is_padding));
	}
	tw_buffer_text(&adapter->body, "]");
	return NULL;
}
