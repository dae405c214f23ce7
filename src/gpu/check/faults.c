// Keeps one fault for each instruction or pair, and puts each into the program's terms.
#include "gpu/check/check.h"
#include "gpu/items.h"
#include "image/lines.h"
#include "isa/gpu.h"

struct reporter {
	struct tw_gpu_check *check;
	// The number that the first thread of group 0 would have.
	uint64_t first_thread;
	struct tw_gpu_items *items;
	struct tw_buffer image;
	Elf *elf;
	Dwarf *dwarf;
	struct tw_lines lines;
	struct tw_arena arena;
};

static void deinit_reporter(struct reporter *reporter)
{
	free(reporter->items);
	tw_lines_deinit(&reporter->lines);
	dwarf_end(reporter->dwarf);
	elf_end(reporter->elf);
	tw_buffer_deinit(&reporter->image);
	tw_arena_deinit(&reporter->arena);
}

// The same whichever of a pair came first.
static uint64_t key_of(const struct tw_gpu_fault *fault)
{
	uint64_t one = tw_gpu_stamp_op(fault->stamps[0]), other = tw_gpu_stamp_op(fault->stamps[1]);
	return ((uint64_t)fault->checker << TW_GPU_POSITION_SHIFT | TW_MIN(one, other))
		       << TW_GPU_POSITION_SHIFT |
	       TW_MAX(one, other);
}

struct tw_error *tw_gpu_add_fault(struct tw_gpu_check *check, const struct tw_gpu_checked *access,
				  struct tw_gpu_fault fault)
{
	fault.stamps[0] = access->stamp;
	fault.kinds[0] = access->touch->kind;
	fault.is_shared = access->is_shared;
	uint32_t number = tw_map_get(&check->fault_numbers, key_of(&fault), 0);
	if (!number) {
		TW_TRY(TW_PUSH(&check->faults, fault));
		number = (uint32_t)check->faults.count;
		TW_TRY(tw_map_set(&check->fault_numbers, key_of(&fault), 0, number));
	}
	struct tw_gpu_fault *kept = &check->faults.items[number - 1];
	kept->count += kept->last_touch != check->touches;
	kept->last_touch = check->touches;
	return NULL;
}

static struct tw_error *open_lines(struct reporter *reporter)
{
	const struct tw_gpu_launch *launch = reporter->check->launch;
	if (!launch->facts->debug.elf.size)
		return NULL;
	TW_TRY(tw_gpu_image_make(launch->name, tw_gpu_mode_of(launch->model->platform),
				 launch->kernel->bytes, launch->entry, &launch->facts->debug,
				 &reporter->image));
	if ((reporter->elf = tw_elf_open(tw_buffer_bytes(&reporter->image))))
		reporter->dwarf = dwarf_begin_elf(reporter->elf, DWARF_C_READ, NULL);
	reporter->lines.starts_at_zero = true;
	return tw_lines_init(&reporter->lines, reporter->dwarf);
}

// NULL if the text has no such line.
static char *copy_line(struct tw_arena *arena, struct tw_bytes text, uint32_t number)
{
	for (size_t at = 0, size; at < text.size; at += size + 1) {
		const uint8_t *end = memchr(text.data + at, '\n', text.size - at);
		size = end ? (size_t)(end - text.data) - at : text.size - at;
		if (!--number)
			return tw_arena_text(arena, (const char *)text.data + at, size);
	}
	return NULL;
}

static struct tw_error *find_source(struct reporter *reporter, struct tw_gpu_site *site)
{
	const struct tw_gpu_debug *debug = &reporter->check->launch->facts->debug;
	struct tw_source_facts source;
	tw_source_facts_clear(&source);
	TW_TRY(tw_lines_find(&reporter->lines, site->offset, TW_ROW_LAST, &source));
	if (!source.level_count)
		return NULL;
	site->file = source.levels[source.level_count - 1].location.file;
	site->line = source.levels[source.level_count - 1].location.line;
	char *text = debug->path && !strcmp(debug->path, site->file)
			     ? copy_line(&reporter->arena, debug->text, site->line)
			     : NULL;
	site->source = text ? tw_trim(text) : NULL;
	return NULL;
}

static struct tw_error *describe_site(struct reporter *reporter, struct tw_gpu_stamp stamp,
				      enum tw_gpu_touch_kind kind, struct tw_gpu_site *out)
{
	static const char *const kinds[] = {
		[TW_GPU_READS] = "read", [TW_GPU_WRITES] = "write", [TW_GPU_UPDATES] = "atomic"
	};
	const struct tw_gpu_launch *launch = reporter->check->launch;
	const struct tw_gen_insn *insn = &launch->kernel->ops[tw_gpu_stamp_op(stamp)].insn;
	uint64_t group = (stamp.who >> TW_GPU_GROUP_SHIFT) - 1;
	uint32_t slot = tw_gpu_stamp_slot(stamp);
	*out = (struct tw_gpu_site){
		.kind = kinds[kind],
		.thread = reporter->first_thread + group * launch->threads + slot,
		.position = stamp.when >> TW_GPU_POSITION_SHIFT,
		.lane = (uint32_t)(stamp.who % TW_GEN_LANES),
		.offset = insn->offset,
		.instruction = insn->text,
	};
	if (!tw_gpu_item_of_lane(launch, reporter->items, group, slot, out->lane, out->item))
		out->item[0] = out->item[1] = out->item[2] = TW_UNKNOWN;
	return find_source(reporter, out);
}

static void name_place(const struct tw_gpu_facts *facts, const struct tw_gpu_fault *fault,
		       struct tw_gpu_finding *out, char *text, size_t text_size)
{
	const struct tw_gpu_buffer *near =
		tw_gpu_buffer_near(facts, fault->is_shared, fault->address);
	struct tw_gpu_buffer buffer = fault->buffer.name || !near ? fault->buffer : *near;
	struct tw_gpu_facts alone = { .buffers = { &buffer, !!buffer.name, 1 } };
	tw_gpu_name_address(&alone, fault->is_shared, fault->address, text, text_size);
	out->place = text;
	out->buffer = buffer.name && *buffer.name ? buffer.name : NULL;
	out->buffer_bytes = buffer.name ? buffer.size_bytes : TW_UNKNOWN;
	out->offset = (int64_t)(fault->address - buffer.address);
}

static struct tw_error *report(struct reporter *reporter, const struct tw_gpu_fault *fault)
{
	const struct tw_gpu_launch *launch = reporter->check->launch;
	struct tw_gpu_checkers *checkers = reporter->check->checkers;
	// Kernels with other names may have the same code.
	uint64_t key = tw_hash(key_of(fault), launch->name, strlen(launch->name));
	uint32_t kernel = tw_map_get(&checkers->kernel_numbers, (uintptr_t)launch->kernel, 0);
	struct tw_gpu_site sites[2];
	char place[320];
	struct tw_gpu_finding finding = {
		.checker = tw_gpu_checker_name(fault->checker),
		.launch = launch->number,
		.kernel = launch->name,
		.is_shared = fault->is_shared,
		.address = fault->address,
		.access = &sites[0],
		.earlier = fault->stamps[1].who ? &sites[1] : NULL,
		.count = fault->count,
		.is_repeat = tw_map_get(&checkers->reported, key, kernel),
	};
	for (size_t i = 0; i < TW_COUNT(sites) && fault->stamps[i].who; i++)
		TW_TRY(describe_site(reporter, fault->stamps[i], fault->kinds[i], &sites[i]));
	name_place(launch->facts, fault, &finding, place, sizeof place);
	checkers->on_finding(checkers->context, &finding);
	return tw_map_set(&checkers->reported, key, kernel, 1);
}

struct tw_error *tw_gpu_report_faults(struct tw_gpu_check *check, struct tw_gpu_memory *memory,
				      uint64_t threads_before)
{
	TW_CLEANUP(deinit_reporter) struct reporter reporter = { .check = check };
	uint64_t first_group, end_group;
	if (!check->faults.count || !check->checkers->on_finding)
		return NULL;
	TW_TRY(tw_gpu_launch_check(check->launch, &first_group, &end_group));
	reporter.first_thread = threads_before + 1 - first_group * check->launch->threads;
	TW_TRY(tw_gpu_items_read(check->launch, memory, &reporter.items));
	TW_TRY(open_lines(&reporter));
	TW_EACH (fault, &check->faults)
		TW_TRY(report(&reporter, fault));
	return NULL;
}
