#include "analysis/annotation.h"

#include "isa/disassembler.h"

#define TEXT_BYTES 192
// A jump over a prefix, or data among the code, explains a few costs inside instructions.
#define MAX_INSIDE_PERCENT 20

struct listed_part {
	uint64_t start, end;
	uint32_t first, count;
};

struct listing {
	struct tw_annotation *annotation;
	struct tw_disassembler disassembler;
	tw_procedure_parts parts;
	TW_VEC(struct listed_part) listed;
};

TW_DEFINE_AUTO(tw_annotation);

static void deinit_listing(struct listing *listing)
{
	tw_disassembler_deinit(&listing->disassembler);
	free(listing->parts.items);
	free(listing->listed.items);
}

static struct tw_error *name_target(struct tw_annotation *annotation,
				    struct tw_annotated_instruction *instruction)
{
	if (instruction->target == TW_UNKNOWN)
		return NULL;
	const struct tw_symbol_entry *entry = tw_symbols_find(
		&annotation->binary->image->names->symbols, instruction->target, false);
	instruction->target_symbol = (struct tw_symbol){ .image = annotation->binary->name,
							 .image_address = instruction->target };
	if (!entry)
		return NULL;
	instruction->target_symbol.offset = instruction->target - entry->address;
	TW_NEED(instruction->target_symbol.name = tw_demangle(&annotation->arena, entry->name));
	return NULL;
}

static struct tw_error *list_part(struct listing *listing, const struct tw_procedure_part *part)
{
	struct tw_annotation *annotation = listing->annotation;
	struct listed_part listed = { part->start, part->start,
				      (uint32_t)annotation->instructions.count, 0 };
	for (struct tw_bytes code;
	     listed.end < part->end && (code = tw_binary_code(annotation->binary, listed.end)).size;
	     listed.count++) {
		struct tw_code_mark mark = tw_binary_mark(annotation->binary, listed.end);
		struct tw_insn insn;
		char text[TEXT_BYTES];
		code.size = TW_MIN(code.size, part->end - listed.end);
		tw_disassemble(&listing->disassembler, mark.mode, mark.is_data, code, listed.end,
			       &insn, text, sizeof text);
		struct tw_annotated_instruction instruction = {
			.address = listed.end,
			.text = tw_arena_string(&annotation->arena, text),
			.costs = tw_annotation_new_costs(annotation),
			.part = listed.count ? NULL : part->name,
			.target = insn.target,
			.runs = TW_UNKNOWN,
			.taken = TW_UNKNOWN,
			.line = TW_NO_INDEX,
			.destination = TW_NO_INDEX,
			.size_bytes = insn.size_bytes,
			.is_branch = insn.kind >= TW_INSN_JUMP,
		};
		TW_NEED(instruction.text && instruction.costs);
		TW_TRY(name_target(annotation, &instruction));
		TW_TRY(TW_PUSH(&annotation->instructions, instruction));
		TW_TRY(TW_PUSH(&annotation->decoded, insn));
		listed.end += insn.size_bytes;
	}
	return TW_PUSH(&listing->listed, listed);
}

// The instruction that holds `address`, or TW_NO_INDEX.
static uint32_t find_instruction(const struct listing *listing, uint64_t address)
{
	const struct tw_annotated_instruction *all = listing->annotation->instructions.items;
	TW_EACH (part, &listing->listed)
		if (address >= part->start && address < part->end)
			return part->first - 1 +
			       (uint32_t)tw_rank(all + part->first, part->count, sizeof *all,
						 offsetof(struct tw_annotated_instruction, address),
						 address);
	return TW_NO_INDEX;
}

static uint64_t address_of(const struct tw_annotation *annotation, uint32_t number)
{
	const struct tw_place *place = &annotation->profile->places.items[number];
	const struct tw_basis *basis = &annotation->profile->binaries.bases.items[place->basis];
	return basis->binary == annotation->binary ? tw_basis_address(basis, place->value)
						   : TW_UNKNOWN;
}

static struct tw_error *add_costs(struct listing *listing)
{
	struct tw_annotation *annotation = listing->annotation;
	struct tw_profile *profile = annotation->profile;
	uint64_t inside = 0, all = 0;
	TW_NEED(annotation->info.costs = tw_annotation_new_costs(annotation));
	for (uint32_t place = 0; place < profile->places.count; place++) {
		uint64_t address = address_of(annotation, place);
		uint32_t index = find_instruction(listing, address);
		for (size_t event = 0; index != TW_NO_INDEX && event < annotation->event_count;
		     event++) {
			const struct tw_annotated_instruction *instruction =
				&annotation->instructions.items[index];
			struct tw_cost cost =
				tw_costs_get(&profile->events.items[event].by_place, place);
			tw_cost_add((struct tw_cost *)&instruction->costs[event], cost);
			tw_cost_add((struct tw_cost *)&annotation->info.costs[event], cost);
			all += !!cost.count;
			inside += cost.count && instruction->address != address;
		}
	}
	if (inside * 100 <= all * MAX_INSIDE_PERCENT)
		return NULL;
	return tw_profile_warn(
		profile, true,
		"%s: many costs lie inside its instructions, so it is probably not the build "
		"that ran; pass that file, or record again",
		annotation->binary->name);
}

static bool can_run_through(const struct tw_annotation *annotation, uint32_t first, uint32_t last)
{
	if (last == TW_NO_INDEX || first > last)
		return false;
	for (uint32_t i = first; i < last; i++) {
		const struct tw_insn *insn = &annotation->decoded.items[i];
		if (!tw_insn_falls_through(insn) || (tw_insn_calls(insn) && !insn->is_conditional))
			return false;
	}
	return true;
}

static struct tw_error *add_links(struct listing *listing)
{
	struct tw_annotation *annotation = listing->annotation;
	TW_EACH (known, &annotation->profile->links) {
		struct tw_link link = *known;
		if ((link.from = find_instruction(listing, address_of(annotation, link.from))) ==
		    TW_NO_INDEX)
			continue;
		link.to = find_instruction(listing, address_of(annotation, link.to));
		if (link.kind == TW_LINK_TAKEN || can_run_through(annotation, link.from, link.to))
			TW_TRY(TW_PUSH(&annotation->links, link));
	}
	return NULL;
}

static struct tw_error *add_instructions(struct tw_annotation *annotation, enum tw_syntax syntax)
{
	struct tw_profile *profile = annotation->profile;
	TW_CLEANUP(deinit_listing)
	struct listing listing = { annotation, .disassembler.syntax = syntax };
	TW_TRY(tw_procedure_list_parts(
		&profile->binaries, (const struct tw_profile_procedure *)annotation->info.procedure,
		&listing.parts));
	// Growing these by steps would take as long as filling them.
	size_t guess = TW_MIN(listing.parts.items->end - listing.parts.items->start, TW_MIB) / 3;
	TW_NEED(TW_RESERVE(&annotation->instructions, guess) &&
		TW_RESERVE(&annotation->decoded, guess));
	TW_EACH (part, &listing.parts)
		TW_TRY(list_part(&listing, part));
	for (size_t i = 0; i < annotation->instructions.count; i++)
		if (!tw_insn_calls(&annotation->decoded.items[i]))
			annotation->instructions.items[i].destination =
				find_instruction(&listing, annotation->decoded.items[i].target);
	if (listing.disassembler.lacks_llvm)
		TW_TRY(tw_profile_warn(
			profile, false,
			"Arm instructions are shown as numbers, since LLVM's library was not "
			"found; install the package libllvm16"));
	for (uint32_t basis = 0; basis < profile->binaries.bases.count; basis++)
		if (profile->binaries.bases.items[basis].binary == annotation->binary)
			TW_TRY(tw_binaries_prepare(&profile->binaries, basis));
	TW_TRY(add_costs(&listing));
	return add_links(&listing);
}

struct tw_error *tw_annotation_open(struct tw_profile *profile,
				    const struct tw_procedure *procedure, enum tw_syntax syntax,
				    uint32_t flags, struct tw_annotation **out)
{
	if (!procedure->has_code)
		return tw_error_new(TW_ERR_MISSING_IMAGE,
				    "%s: its code is not at hand; pass --sysroot DIR, or --image "
				    "FILE, with the file that ran",
				    procedure->image);
	TW_AUTO(tw_annotation) struct tw_annotation *annotation = calloc(1, sizeof *annotation);
	TW_NEED(annotation);
	annotation->profile = profile;
	annotation->binary = ((const struct tw_profile_procedure *)procedure)->binary;
	annotation->event_count = profile->events.count;
	struct tw_annotation_info *info = &annotation->info;
	*info = (struct tw_annotation_info){ procedure, .time_event = TW_NO_INDEX,
					     .flow_event = TW_NO_INDEX };
	TW_TRY(add_instructions(annotation, syntax));
	TW_TRY(tw_annotation_add_blocks(annotation));
	if (!(flags & TW_ANNOTATE_NO_LINES))
		TW_TRY(tw_annotation_add_lines(annotation));
	TW_TRY(tw_annotation_add_estimates(annotation));
	info->instruction_count = (uint32_t)annotation->instructions.count;
	info->block_count = (uint32_t)annotation->blocks.count;
	info->edge_count = (uint32_t)annotation->edges.count;
	info->line_count = (uint32_t)annotation->lines.count;
	*out = TW_TAKE(annotation);
	return NULL;
}

void tw_annotation_close(struct tw_annotation *annotation)
{
	if (!annotation)
		return;
	free(annotation->instructions.items);
	free(annotation->decoded.items);
	free(annotation->links.items);
	free(annotation->blocks.items);
	free(annotation->edges.items);
	free(annotation->lines.items);
	tw_arena_deinit(&annotation->arena);
	free(annotation);
}

const struct tw_annotation_info *tw_annotation_info(const struct tw_annotation *annotation)
{
	return &annotation->info;
}

const struct tw_annotated_instruction *
tw_annotation_instruction(const struct tw_annotation *annotation, uint32_t index)
{
	return index < annotation->instructions.count ? &annotation->instructions.items[index]
						      : NULL;
}

const struct tw_annotated_block *tw_annotation_block(const struct tw_annotation *annotation,
						     uint32_t index)
{
	return index < annotation->blocks.count ? &annotation->blocks.items[index] : NULL;
}

const struct tw_annotated_edge *tw_annotation_edge(const struct tw_annotation *annotation,
						   uint32_t index)
{
	return index < annotation->edges.count ? &annotation->edges.items[index] : NULL;
}

const struct tw_annotated_line *tw_annotation_line(const struct tw_annotation *annotation,
						   uint32_t index)
{
	return index < annotation->lines.count ? &annotation->lines.items[index] : NULL;
}
