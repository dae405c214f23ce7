#include "trace/trace.h"

struct tw_error *tw_code_instruction(struct tw_trace *trace, uint32_t space, enum tw_mode mode,
				     uint64_t address, enum tw_syntax syntax,
				     struct tw_instruction *out)
{
	struct tw_bytes code = { out->bytes, sizeof out->bytes };
	struct tw_insn insn;
	TW_TRY(tw_memory_read(&trace->recording.memory, space, address, out->bytes, &code.size));
	if ((unsigned)mode >= TW_X86_MODE_COUNT ||
	    tw_insn_decode(mode, code, address, &insn) != TW_INSN_DECODED)
		return tw_error_new(TW_ERR_NOT_FOUND, "no instruction is known at 0x%" PRIx64,
				    address);
	code.size = out->size_bytes = insn.size_bytes;
	out->target = insn.target;
	out->is_branch = insn.kind >= TW_INSN_JUMP;
	tw_insn_format(mode, code, address, syntax, out->text, sizeof out->text);
	return NULL;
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
