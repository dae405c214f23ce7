// A minidump of a Windows process, as minidumpapiset.h lays it out.
#include "image/dump_file.h"
#include "image/pe.h"

#define VERSION 0xa793
#define MODULE_BYTES 108
#define RANGE_BYTES 16
#define ARCHITECTURE_X86 0
#define ARCHITECTURE_X86_64 9

enum stream {
	STREAM_MODULES = 4,
	STREAM_MEMORY = 5,
	STREAM_SYSTEM = 7,
	STREAM_ALL_MEMORY = 9,
	STREAM_MISCELLANY = 15,
	STREAM_IPT = 23,
};

static struct tw_reader read_location(struct tw_bytes file, struct tw_reader *in)
{
	uint32_t size = tw_reader_u32(in);
	return tw_reader_at(file, tw_reader_u32(in), size);
}

// Some writers put four bytes of padding after the count.
static struct tw_reader read_list(struct tw_reader in, uint64_t item_bytes)
{
	uint64_t size = tw_reader_u32(&in) * item_bytes;
	tw_reader_take(&in, tw_reader_left(&in) == size + 4 ? 4 : 0);
	return tw_reader_part(&in, size);
}

static struct tw_error *add_module(struct tw_dump *dump, struct tw_bytes file, struct tw_reader in)
{
	struct tw_module module = { .start = tw_reader_u64(&in), .is_pe = true };
	module.end = tw_add_clamped(module.start, tw_reader_u32(&in));
	tw_reader_u32(&in);
	module.timestamp = tw_reader_u32(&in);
	uint64_t name_at = tw_reader_u32(&in);
	struct tw_reader name =
		tw_reader_at(file, name_at + 4, TW_MIN(tw_field(file, name_at, 4), UINT16_MAX));
	TW_NEED(module.name = tw_dump_text(dump, tw_reader_rest(name)));
	tw_reader_take(&in, 52);
	tw_pe_read_pdb_record(read_location(file, &in), &module.id, &module.pdb_path);
	return TW_PUSH(&dump->modules, module);
}

static struct tw_error *add_range(struct tw_dump *dump, struct tw_bytes file, uint64_t address,
				  uint64_t offset, uint64_t size)
{
	if (tw_add_clamped(offset, size) > file.size)
		dump->warning = TW_DUMP_CUT_SHORT;
	return tw_areas_add(&dump->areas, address, file, offset, size);
}

static struct tw_error *add_memory(struct tw_dump *dump, struct tw_bytes file, struct tw_reader in)
{
	while (tw_reader_left(&in)) {
		uint64_t address = tw_reader_u64(&in), size = tw_reader_u32(&in);
		TW_TRY(add_range(dump, file, address, tw_reader_u32(&in), size));
	}
	return NULL;
}

static struct tw_error *add_all_memory(struct tw_dump *dump, struct tw_bytes file,
				       struct tw_reader in)
{
	uint64_t count = tw_reader_u64(&in), offset = tw_reader_u64(&in);
	for (; count && tw_reader_left(&in) >= RANGE_BYTES; count--) {
		uint64_t address = tw_reader_u64(&in), size = tw_reader_u64(&in);
		TW_TRY(add_range(dump, file, address, offset, size));
		offset = tw_add_clamped(offset, size);
	}
	return NULL;
}

static struct tw_error *take_system(struct tw_dump *dump, struct tw_reader in)
{
	uint16_t architecture = tw_reader_u16(&in), family = tw_reader_u16(&in),
		 revision = tw_reader_u16(&in);
	if (architecture != ARCHITECTURE_X86 && architecture != ARCHITECTURE_X86_64)
		return tw_error_new(TW_ERR_UNSUPPORTED, "a dump of another processor than x86");
	dump->is_32_bit = architecture == ARCHITECTURE_X86;
	dump->cpu = (struct tw_cpu){ family, revision >> 8, revision & 0xff };
	return NULL;
}

static struct tw_error *take_stream(struct tw_dump *dump, struct tw_bytes file, uint32_t type,
				    struct tw_reader in)
{
	struct tw_bytes bytes = tw_reader_rest(in);
	switch (type) {
	case STREAM_MODULES:
		for (in = read_list(in, MODULE_BYTES); tw_reader_left(&in);)
			TW_TRY(add_module(dump, file, tw_reader_part(&in, MODULE_BYTES)));
		return NULL;
	case STREAM_MEMORY:
		return add_memory(dump, file, read_list(in, RANGE_BYTES));
	case STREAM_ALL_MEMORY:
		return add_all_memory(dump, file, in);
	case STREAM_SYSTEM:
		return take_system(dump, in);
	case STREAM_MISCELLANY:
		dump->pid = tw_field(bytes, 4, 4) & 1 ? tw_field(bytes, 8, 4) : 0;
		return NULL;
	case STREAM_IPT:
		dump->ipt = bytes;
		return NULL;
	default:
		return NULL;
	}
}

static bool detect(struct tw_bytes file)
{
	return tw_bytes_start_with(file, "MDMP") && tw_field(file, 4, 2) == VERSION;
}

static struct tw_error *read_file(struct tw_dump *dump, struct tw_bytes file)
{
	struct tw_reader in = tw_reader_at(file, tw_field(file, 12, 4), tw_field(file, 8, 4) * 12);
	TW_TRY(tw_reader_check(&in, "the minidump's list of streams"));
	// Each kind comes once.
	for (uint64_t seen = 0; tw_reader_left(&in);) {
		uint32_t type = tw_reader_u32(&in);
		struct tw_reader stream = read_location(file, &in);
		if (stream.overrun)
			dump->warning = TW_DUMP_CUT_SHORT;
		else if (type < 64 && !(seen >> type & 1))
			TW_TRY(take_stream(dump, file, type, stream));
		seen |= type < 64 ? (uint64_t)1 << type : 0;
	}
	return tw_areas_sort(&dump->areas);
}

const struct tw_dump_format tw_dump_minidump = { "minidump", detect, read_file };
