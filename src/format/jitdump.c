#include "format/jitdump.h"

#define MAGIC 0x4a695444
#define RECORD_HEADER_BYTES 16
#define FLAG_TSC 1

struct tw_error *tw_jitdump_init(struct tw_jitdump *dump, struct tw_bytes file)
{
	struct tw_reader in = tw_reader_of(file);
	uint32_t magic = tw_reader_u32(&in);
	tw_reader_u32(&in);
	uint32_t header_bytes = tw_reader_u32(&in);
	// The machine, padding, the process and a time.
	tw_reader_take(&in, 20);
	dump->counts_tsc = tw_reader_u64(&in) & FLAG_TSC;
	dump->in = tw_reader_of(file);
	if (magic != MAGIC || in.overrun || !tw_reader_take(&dump->in, header_bytes))
		return tw_error_new(TW_ERR_FORMAT, "not a jitdump file");
	return NULL;
}

static void read_body(struct tw_reader *in, struct tw_jit_record *out)
{
	if (out->type == TW_JIT_LINES) {
		out->address = tw_reader_u64(in);
		tw_reader_u64(in);
		out->lines = *in;
		return;
	}
	// The process, the thread and a second address; and a move's old address.
	tw_reader_take(in, out->type == TW_JIT_MOVE ? 24 : 16);
	out->address = tw_reader_u64(in);
	uint64_t size = tw_reader_u64(in);
	out->index = tw_reader_u64(in);
	if (out->type == TW_JIT_LOAD) {
		out->name = tw_reader_string(in);
		out->code = (struct tw_bytes){ tw_reader_take(in, size), size };
	}
}

bool tw_jitdump_next(struct tw_jitdump *dump, struct tw_jit_record *out)
{
	for (;;) {
		uint32_t type = tw_reader_u32(&dump->in), size = tw_reader_u32(&dump->in);
		uint64_t time = tw_reader_u64(&dump->in);
		struct tw_reader body =
			tw_reader_part(&dump->in, (uint64_t)size - RECORD_HEADER_BYTES);
		if (dump->in.overrun)
			return false;
		if (type > TW_JIT_LINES)
			continue;
		*out = (struct tw_jit_record){ .type = type, .time = time };
		read_body(&body, out);
		if (!body.overrun)
			return true;
	}
}

bool tw_jitdump_next_line(struct tw_reader *lines, uint64_t *address, const char **file,
			  uint32_t *line)
{
	*address = tw_reader_u64(lines);
	*line = tw_reader_u32(lines);
	tw_reader_u32(lines);
	const char *name = tw_reader_string(lines);
	// This name stands for the one before.
	if (strcmp(name, "\xff") != 0)
		*file = name;
	return !lines->overrun;
}
