#include "image/describe.h"
#include "trace/trace.h"

struct tw_error *tw_code_instruction(struct tw_trace *trace, uint32_t space, enum tw_mode mode,
				     uint64_t address, enum tw_syntax syntax,
				     struct tw_instruction *out)
{
	struct tw_bytes code = { out->bytes, sizeof out->bytes };
	struct tw_insn insn;
	TW_TRY(tw_memory_read(&trace->recording.memory, space, address, out->bytes, &code.size));
	if ((unsigned)mode >= TW_MODE_COUNT ||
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

struct tw_error *tw_code_locations(struct tw_trace *trace, uint32_t space, uint64_t address,
				   struct tw_location *locations, size_t capacity, size_t *filled)
{
	pthread_mutex_lock(&trace->names_lock);
	struct tw_error *error = tw_describe_locations(&trace->recording.memory, space, address,
						       locations, capacity, filled);
	pthread_mutex_unlock(&trace->names_lock);
	return error;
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
