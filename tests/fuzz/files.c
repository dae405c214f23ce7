// The targets that read files.
#include "base/map.h"
#include "fuzz.h"
#include "image/pdb_lines.h"
#include "trace/trace.h"

#define CHUNK_HASHED_BYTES 28
#define NAMED_ADDRESSES 12
#define PDB_BASE 0x180000000

// NOLINTNEXTLINE(bugprone-reserved-identifier)
__attribute__((weak)) void __lsan_register_root_region(const void *start, size_t size);

// LeakSanitizer looks for no pointers in mapped pages, such as a graph's.
void fuzz_keep_open(const struct tw_trace *trace)
{
	if (__lsan_register_root_region)
		__lsan_register_root_region(trace->graph, sizeof *trace->graph);
}

static struct tw_error *open_and_exercise(const struct tw_open_options *options)
{
	TW_AUTO(tw_trace) struct tw_trace *trace = NULL;
	TW_TRY(tw_trace_open(FUZZ_MAIN_FILE, options, &trace));
	fuzz_exercise_trace(trace, true);
	return NULL;
}

// Counting a trace is done by other code than indexing it, so some inputs take that way too.
struct tw_error *fuzz_trace(struct tw_bytes input)
{
	FUZZ_AUTO_FOLDER struct fuzz_folder folder = { 0 };
	fuzz_folder_init(&folder, input);
	TW_TRY(open_and_exercise(&folder.options));
	if (input.size % 5 == 0)
		tw_succeeded(fuzz_exercise_profile(&folder.options, input.size));
	return NULL;
}

struct tw_error *fuzz_profile(struct tw_bytes input)
{
	FUZZ_AUTO_FOLDER struct fuzz_folder folder = { 0 };
	fuzz_folder_init(&folder, input);
	return fuzz_exercise_profile(&folder.options, input.size);
}

struct tw_error *fuzz_perf(struct tw_bytes input)
{
	FUZZ_AUTO_FOLDER struct fuzz_folder folder = { 0 };
	fuzz_folder_init(&folder, input);
	tw_succeeded(open_and_exercise(&folder.options));
	return fuzz_exercise_profile(&folder.options, input.size);
}

// A .tw file as it lies on disk, but that every chunk's header gets its right checksum.
struct tw_error *fuzz_container(struct tw_bytes input)
{
	TW_AUTO_BUFFER struct tw_buffer file = { 0 };
	tw_buffer_add(&file, input.data, input.size);
	for (size_t at = 0; at + CHUNK_HASHED_BYTES + 8 <= file.size; at++) {
		if (memcmp(file.data + at, "TWCH", 4) != 0)
			continue;
		uint64_t hash = tw_hash(0, file.data + at, CHUNK_HASHED_BYTES);
		memcpy(file.data + at + CHUNK_HASHED_BYTES, &hash, sizeof hash);
	}
	return fuzz_trace(tw_buffer_bytes(&file));
}

// The input is damage that the checksum has missed, to the entries of a sound trace.
struct tw_error *fuzz_cache(struct tw_bytes input)
{
	static bool is_stored[FUZZ_TRACE_COUNT];
	struct tw_open_options options = { .size = sizeof options, .jobs = 1 };
	TW_AUTO(tw_trace) struct tw_trace *trace = NULL;
	size_t number;
	const char *path = fuzz_choose_trace(&input, &number);
	if (!is_stored[number]) {
		TW_TRY(tw_trace_open(path, &options, &trace));
		tw_trace_close(TW_TAKE(trace));
		is_stored[number] = true;
	}
	fuzz_set_cache_damage(input);
	TW_TRY(tw_trace_open(path, &options, &trace));
	fuzz_exercise_trace(trace, false);
	return tw_trace_info(trace)->cached
		       ? NULL
		       : tw_error_new(TW_ERR_FORMAT, "the index was built anew");
}

static void take_name(void *context, const char *name, size_t size_bytes)
{
	(void)context;
	tw_hash(0, name, size_bytes);
}

static void name_code(struct tw_trace *trace, const struct tw_item *item)
{
	static const char *const locations[] = { "main", "windows.cc:20", "inlined.c:8" };
	for (uint64_t i = 0; i < NAMED_ADDRESSES; i++)
		fuzz_name_address(trace, item->space, item->mode, item->address + 3 * i * i - 40);
	tw_succeeded(tw_sites_complete(trace, "", take_name, NULL));
	for (size_t i = 0; i < TW_COUNT(locations); i++) {
		struct tw_sites *sites = NULL;
		tw_succeeded(tw_sites_open(trace, locations[i], &sites));
		tw_sites_close(sites);
	}
}

// The image is one of the parts, and the main file a short trace that enters it.
struct tw_error *fuzz_image(struct tw_bytes input)
{
	FUZZ_AUTO_FOLDER struct fuzz_folder folder = { 0 };
	TW_AUTO(tw_trace) struct tw_trace *trace = NULL;
	struct tw_walk *walk = NULL;
	struct tw_item items[2];
	size_t filled = 0;
	fuzz_folder_init(&folder, input);
	TW_TRY(tw_trace_open(FUZZ_MAIN_FILE, &folder.options, &trace));
	TW_TRY(tw_walk_open(trace, 1, 1, 1, &walk));
	tw_succeeded(tw_walk_read(walk, items, TW_COUNT(items), &filled));
	tw_walk_close(walk);
	if (!filled || items[filled - 1].type != TW_ITEM_RUN)
		return tw_error_new(TW_ERR_MISSING_IMAGE, "the trace does not enter the image");
	name_code(trace, &items[filled - 1]);
	return NULL;
}

static bool wants_file(void *context, const char *file)
{
	(void)context;
	fuzz_touch(file);
	return true;
}

static struct tw_error *take_statement(void *context, const char *file, uint32_t line,
				       uint64_t address)
{
	(void)context, (void)line, (void)address;
	fuzz_touch(file);
	return NULL;
}

static struct tw_error *take_range(void *context, uint64_t start, uint64_t end)
{
	(void)context, (void)start, (void)end;
	return NULL;
}

static struct tw_error *look_up(struct tw_pdb *pdb, uint64_t address)
{
	struct tw_symbol_entry *symbol;
	struct tw_source_facts facts;
	tw_source_facts_clear(&facts);
	TW_TRY(tw_pdb_find_symbol(pdb, address, &symbol));
	fuzz_touch(symbol ? symbol->name : NULL);
	TW_TRY(tw_pdb_find_lines(pdb, address, address % 2 ? TW_ROW_LAST : TW_ROW_STATEMENT,
				 &facts));
	for (size_t i = 0; i < facts.level_count; i++) {
		fuzz_touch(facts.levels[i].location.file);
		fuzz_touch(facts.levels[i].location.function);
	}
	return NULL;
}

struct tw_error *fuzz_pdb(struct tw_bytes input)
{
	TW_CLEANUP(tw_pdb_deinit) struct tw_pdb pdb = { 0 };
	TW_CLEANUP(tw_symbols_deinit) struct tw_symbols symbols = { 0 };
	TW_CLEANUP(tw_lines_deinit) struct tw_lines lines = { .pdb = &pdb };
	fuzz_write(FUZZ_MAIN_FILE, input);
	TW_TRY(tw_pdb_init(&pdb, FUZZ_MAIN_FILE, PDB_BASE));
	for (uint64_t offset = 0; offset < 0x300; offset += 13)
		TW_TRY(look_up(&pdb, PDB_BASE + 0x1000 + offset));
	TW_TRY(tw_pdb_add_symbols(&pdb, &symbols));
	TW_EACH (entry, &symbols.entries)
		fuzz_touch(tw_symbols_name(&symbols, entry));
	TW_TRY(tw_pdb_each_statement(&pdb, wants_file, take_statement, NULL));
	TW_TRY(tw_pdb_list_copies(&lines));
	return tw_pdb_each_range(&pdb, take_range, NULL);
}
