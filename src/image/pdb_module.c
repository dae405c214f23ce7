// The procedures, inlined calls and lines of one module of a PDB.
#include "image/pdb.h"

#define MAX_SCOPES 256
#define LINE_MASK 0xffffff
// The compiler gives these lines to code that a debugger should step through or over.
#define STEP_THROUGH_LINE 0xfeefee
#define STEP_OVER_LINE 0xf00f00

enum subsection {
	SUBSECTION_LINES = 0xf2,
	SUBSECTION_FILES = 0xf4,
	SUBSECTION_INLINED = 0xf6,
};

enum record {
	S_END = 0x0006,
	S_THUNK32 = 0x1102,
	S_BLOCK32 = 0x1103,
	S_WITH32 = 0x1104,
	S_LPROC32 = 0x110f,
	S_GPROC32 = 0x1110,
	S_SEPCODE = 0x1132,
	S_LPROC32_ID = 0x1146,
	S_GPROC32_ID = 0x1147,
	S_INLINESITE = 0x114d,
	S_INLINESITE_END = 0x114e,
	S_PROC_ID_END = 0x114f,
	S_INLINESITE2 = 0x115d,
};

// The steps of the program that gives an inlined call's lines.
enum step {
	STEP_END,
	STEP_SET_OFFSET,
	STEP_SET_PART,
	STEP_ADVANCE,
	STEP_LENGTH,
	STEP_FILE,
	STEP_LINE,
	STEP_ADVANCE_AND_LINE = 11,
	STEP_LENGTH_AND_ADVANCE,
};

struct parser {
	struct tw_pdb *pdb;
	struct tw_pdb_module *module;
	// By an inlined function's id: one more than its file and first line, as subkeys 0 and 1.
	struct tw_map origins;
	// One more than a procedure's index, by its address.
	struct tw_map starts;
	// The addresses of code whose lines have been read.
	struct tw_map pieces;
	// For each open scope, how many inlined calls it and those around it are.
	uint32_t depths[MAX_SCOPES + 1];
	size_t scope_count;
	bool is_in_procedure;
};

static void deinit_parser(struct parser *parser)
{
	tw_map_deinit(&parser->origins);
	tw_map_deinit(&parser->starts);
	tw_map_deinit(&parser->pieces);
}

static uint32_t real_line(uint32_t line)
{
	return line == STEP_THROUGH_LINE || line == STEP_OVER_LINE ? 0 : line;
}

// Until they are sorted, rows end with their piece of code, and `call` keeps their order.
static struct tw_error *read_lines(struct parser *parser, struct tw_reader in)
{
	struct tw_pdb_module *module = parser->module;
	uint32_t offset = tw_reader_u32(&in);
	uint64_t start = tw_pdb_address(parser->pdb, tw_reader_u16(&in), offset);
	tw_reader_u16(&in);
	uint64_t end = start + tw_reader_u32(&in);
	size_t first = module->rows.count;
	// Identical functions that the linker has folded each have lines for the one address.
	if (tw_map_get(&parser->pieces, start, 0))
		return NULL;
	TW_TRY(tw_map_set(&parser->pieces, start, 0, 1));
	while (start && tw_reader_left(&in) && !in.overrun) {
		uint32_t file = tw_reader_u32(&in), count = tw_reader_u32(&in);
		struct tw_reader block = tw_reader_part(&in, (uint64_t)tw_reader_u32(&in) - 12);
		for (; count && tw_reader_left(&block) >= 8; count--) {
			uint64_t address = start + tw_reader_u32(&block);
			uint32_t line = real_line(tw_reader_u32(&block) & LINE_MASK);
			if (address < end)
				TW_TRY(TW_PUSH(
					&module->rows,
					(struct tw_pdb_row){ address, end, file, line,
							     (uint32_t)module->rows.count }));
		}
	}
	if (first == module->rows.count || module->rows.items[first].start == start)
		return NULL;
	// clang leaves out the first row of a function that starts with inlined code.
	struct tw_pdb_row row = module->rows.items[first];
	row.start = start;
	row.call = 0;
	return TW_PUSH(&module->rows, row);
}

static struct tw_error *read_origins(struct parser *parser, struct tw_reader in)
{
	bool lists_more_files = tw_reader_u32(&in) == 1;
	while (tw_reader_left(&in) && !in.overrun) {
		uint32_t id = tw_reader_u32(&in);
		for (uint32_t field = 0; field < 2; field++)
			TW_TRY(tw_map_set(&parser->origins, id, field,
					  (tw_reader_u32(&in) & INT32_MAX) + 1));
		if (lists_more_files)
			tw_reader_take(&in, (uint64_t)tw_reader_u32(&in) * 4);
	}
	return NULL;
}

static struct tw_error *read_subsections(struct parser *parser, struct tw_reader in)
{
	while (tw_reader_left(&in) && !in.overrun) {
		uint32_t kind = tw_reader_u32(&in), size = tw_reader_u32(&in);
		struct tw_reader part = tw_reader_part(&in, size);
		tw_reader_take(&in, -size % 4);
		if (kind == SUBSECTION_LINES)
			TW_TRY(read_lines(parser, part));
		else if (kind == SUBSECTION_INLINED)
			TW_TRY(read_origins(parser, part));
		else if (kind == SUBSECTION_FILES)
			parser->module->files = tw_reader_rest(part);
	}
	return NULL;
}

static struct tw_error *add_procedure(struct parser *parser, struct tw_pdb_procedure procedure,
				      const char *name)
{
	struct tw_pdb_module *module = parser->module;
	if (!procedure.start || procedure.start == procedure.end ||
	    tw_map_get(&parser->starts, procedure.start, 0))
		return NULL;
	procedure.first_row = module->call_rows.count;
	procedure.symbol = (struct tw_symbol_entry){ procedure.start, procedure.end, .name = name,
						     .rank = TW_PDB_RANK };
	TW_TRY(TW_PUSH(&module->procedures, procedure));
	parser->is_in_procedure = true;
	return tw_map_set(&parser->starts, procedure.start, 0, (uint32_t)module->procedures.count);
}

static uint64_t read_address(const struct parser *parser, struct tw_reader *in)
{
	uint32_t offset = tw_reader_u32(in);
	return tw_pdb_address(parser->pdb, tw_reader_u16(in), offset);
}

static struct tw_error *read_procedure(struct parser *parser, struct tw_reader in)
{
	tw_reader_take(&in, 12);
	uint32_t size = tw_reader_u32(&in), prologue = tw_reader_u32(&in);
	tw_reader_take(&in, 8);
	uint64_t start = read_address(parser, &in);
	tw_reader_take(&in, 1);
	return add_procedure(
		parser, (struct tw_pdb_procedure){ start, start + size, .body = start + prologue },
		tw_reader_string(&in));
}

static struct tw_error *read_thunk(struct parser *parser, struct tw_reader in)
{
	tw_reader_take(&in, 12);
	uint64_t start = read_address(parser, &in), size = tw_reader_u16(&in);
	tw_reader_take(&in, 1);
	return add_procedure(parser,
			     (struct tw_pdb_procedure){ start, start + size, .body = start },
			     tw_reader_string(&in));
}

// Code that a profile showed to be cold lies apart from its procedure.
static struct tw_error *read_part(struct parser *parser, struct tw_reader in)
{
	tw_reader_take(&in, 8);
	uint32_t size = tw_reader_u32(&in);
	tw_reader_u32(&in);
	uint32_t offset = tw_reader_u32(&in), owner_offset = tw_reader_u32(&in);
	uint64_t start = tw_pdb_address(parser->pdb, tw_reader_u16(&in), offset);
	uint32_t owner = tw_map_get(
		&parser->starts, tw_pdb_address(parser->pdb, tw_reader_u16(&in), owner_offset), 0);
	if (!owner)
		return NULL;
	const char *name = tw_arena_format(&parser->pdb->arena, "%s.cold",
					   parser->module->procedures.items[owner - 1].symbol.name);
	TW_NEED(name);
	return add_procedure(parser,
			     (struct tw_pdb_procedure){ start, start + size, .body = start }, name);
}

// One, two or four bytes, the highest first.
static uint32_t read_packed(struct tw_reader *in)
{
	uint32_t first = (uint32_t)tw_reader_number(in, 1);
	unsigned more = first < 0x80 ? 0 : first < 0xc0 ? 1 : 3;
	uint32_t value = more ? first & 0x3f : first;
	while (more--)
		value = value << 8 | (uint32_t)tw_reader_number(in, 1);
	return value;
}

static uint32_t to_signed(uint32_t value)
{
	return value & 1 ? -(value >> 1) : value >> 1;
}

// A row lasts until a step gives its length, or else until the next row.
static struct tw_error *run_steps(struct tw_pdb_module *module, struct tw_reader in,
				  struct tw_pdb_row row)
{
	uint64_t origin = row.start;
	struct tw_pdb_row *open = NULL;
	for (uint32_t step; (step = read_packed(&in)) != STEP_END;) {
		uint32_t value = read_packed(&in), length = 0;
		if (step == STEP_SET_PART && value)
			break;
		if (step == STEP_FILE)
			row.file = value;
		if (step == STEP_LINE || step == STEP_ADVANCE_AND_LINE)
			row.line += to_signed(step == STEP_LINE ? value : value >> 4);
		if (step == STEP_LENGTH_AND_ADVANCE) {
			length = value;
			value = read_packed(&in);
		}
		if (step == STEP_SET_OFFSET)
			row.start = origin + value;
		bool adds_row = step == STEP_ADVANCE || step == STEP_ADVANCE_AND_LINE ||
				step == STEP_LENGTH_AND_ADVANCE;
		if (!adds_row && step != STEP_LENGTH)
			continue;
		row.start += step == STEP_ADVANCE_AND_LINE ? value & 0xf : value;
		if (open)
			TW_TAKE(open)->end = row.start;
		if (!adds_row)
			continue;
		row.end = row.start + length;
		TW_TRY(TW_PUSH(&module->call_rows, row));
		open = length ? NULL : &module->call_rows.items[module->call_rows.count - 1];
	}
	return NULL;
}

static struct tw_error *read_call(const struct parser *parser, uint16_t kind, struct tw_reader in)
{
	struct tw_pdb_module *module = parser->module;
	struct tw_pdb_procedure *procedure =
		&module->procedures.items[module->procedures.count - 1];
	tw_reader_take(&in, 8);
	struct tw_pdb_call call = { tw_reader_u32(&in), parser->depths[parser->scope_count], 0 };
	tw_reader_take(&in, kind == S_INLINESITE2 ? 4 : 0);
	size_t first = module->call_rows.count;
	TW_TRY(run_steps(module, in,
			 (struct tw_pdb_row){ procedure->start, 0,
					      tw_map_get(&parser->origins, call.id, 0) - 1,
					      tw_map_get(&parser->origins, call.id, 1) - 1,
					      (uint32_t)module->calls.count }));
	procedure->row_count = module->call_rows.count - procedure->first_row;
	if (first < module->call_rows.count)
		call.entry = module->call_rows.items[first].start;
	return TW_PUSH(&module->calls, call);
}

static struct tw_error *read_record(struct parser *parser, struct tw_reader in)
{
	uint16_t kind = tw_reader_u16(&in);
	bool is_call = kind == S_INLINESITE || kind == S_INLINESITE2;
	bool is_outermost = !parser->scope_count;
	if (kind == S_END || kind == S_PROC_ID_END || kind == S_INLINESITE_END) {
		parser->scope_count -= !is_outermost;
		parser->is_in_procedure &= parser->scope_count > 0;
		return NULL;
	}
	if (kind == S_LPROC32 || kind == S_GPROC32 || kind == S_LPROC32_ID || kind == S_GPROC32_ID)
		TW_TRY(is_outermost ? read_procedure(parser, in) : NULL);
	else if (kind == S_THUNK32 || kind == S_SEPCODE)
		TW_TRY(is_outermost ? (kind == S_THUNK32 ? read_thunk : read_part)(parser, in)
				    : NULL);
	else if (is_call)
		TW_TRY(parser->is_in_procedure ? read_call(parser, kind, in) : NULL);
	else if (kind != S_BLOCK32 && kind != S_WITH32)
		return NULL;
	parser->depths[parser->scope_count + 1] = parser->depths[parser->scope_count] + is_call;
	parser->scope_count++;
	return NULL;
}

static int compare_rows(const void *left, const void *right)
{
	const struct tw_pdb_row *a = left, *b = right;
	return a->start != b->start ? TW_COMPARE(a->start, b->start) : TW_COMPARE(a->call, b->call);
}

struct tw_error *tw_pdb_read_module(struct tw_pdb *pdb, struct tw_pdb_module *module)
{
	if (module->is_read)
		return NULL;
	module->is_read = true;
	TW_CLEANUP(deinit_parser) struct parser parser = { pdb, .module = module };
	TW_TRY(read_subsections(&parser,
				tw_msf_read(&pdb->msf, module->stream,
					    (uint64_t)module->symbol_bytes + module->old_line_bytes,
					    module->line_bytes)));
	struct tw_reader in = tw_msf_read(&pdb->msf, module->stream, 0, module->symbol_bytes);
	for (tw_reader_u32(&in);
	     tw_reader_left(&in) && !in.overrun && parser.scope_count < MAX_SCOPES;)
		TW_TRY(read_record(&parser, tw_reader_part(&in, tw_reader_u16(&in))));
	TW_SORT_BY(&module->procedures, start);
	TW_SORT(&module->rows, compare_rows);
	for (size_t i = 1; i < module->rows.count; i++)
		module->rows.items[i - 1].end =
			TW_MIN(module->rows.items[i - 1].end, module->rows.items[i].start);
	TW_NEED(!pdb->msf.failed);
	return NULL;
}
