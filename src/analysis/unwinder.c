#include "analysis/unwinder.h"

// Above these, an AArch64 return address may hold its signature.
#define ADDRESS_BITS 48

// perf's numbers of the registers.
struct register_numbers {
	unsigned address, stack_pointer, frame_pointer, link_register;
};

bool tw_unwinding_start(struct tw_unwinding *state, const struct tw_perf_event *event,
			const struct tw_perf_sample *sample)
{
	// Only AArch64 has a register 31.
	static const struct register_numbers x86 = { 8, 7, 6, 63 }, aarch64 = { 32, 31, 29, 30 };
	const struct register_numbers *numbers = event->user_registers >> 31 & 1 ? &aarch64 : &x86;
	*state = (struct tw_unwinding){ tw_perf_register(event, sample, numbers->address),
					tw_perf_register(event, sample, numbers->stack_pointer),
					tw_perf_register(event, sample, numbers->frame_pointer),
					tw_perf_register(event, sample, numbers->link_register),
					sample->stack,
					0 };
	state->stack_address = state->stack_pointer;
	// 32-bit Arm has a register 15, and x86's 15 is never recorded for unwinding.
	bool is_arm = numbers == &x86 && (event->user_registers >> 15 & 1);
	return !is_arm && state->address != TW_UNKNOWN && state->stack_pointer != TW_UNKNOWN;
}

static struct tw_error *find_rule(struct tw_unwinder *unwinder, struct tw_profile *profile,
				  uint32_t number, const struct tw_frame_rule **out)
{
	uint32_t known = tw_map_get(&unwinder->rule_numbers, number, 0);
	if (!known) {
		const struct tw_place *place = &profile->places.items[number];
		const struct tw_basis *basis = &profile->binaries.bases.items[place->basis];
		struct tw_frame_rule rule = { 0 };
		TW_TRY(tw_binaries_prepare(&profile->binaries, place->basis));
		if (tw_binary_has_code(basis->binary)) {
			TW_TRY(tw_binary_read(&profile->binaries, basis->binary, TW_NAMES_SYMBOLS));
			rule = tw_frame_rule_at(&basis->binary->image->names->debug,
						tw_basis_address(basis, place->value));
		}
		TW_TRY(TW_PUSH(&unwinder->rules, rule));
		known = (uint32_t)unwinder->rules.count;
		TW_TRY(tw_map_set(&unwinder->rule_numbers, number, 0, known));
	}
	*out = &unwinder->rules.items[known - 1];
	return NULL;
}

static uint64_t restore(const struct tw_unwinding *state, const struct tw_frame_rule *rule,
			uint64_t frame, struct tw_saved_register saved, uint64_t current)
{
	if (!saved.is_saved)
		return current;
	struct tw_reader in =
		tw_reader_at(state->stack, frame + (uint64_t)saved.offset - state->stack_address,
			     rule->word_bytes);
	return in.overrun ? TW_UNKNOWN : tw_reader_number(&in, rule->word_bytes);
}

struct tw_error *tw_unwind(struct tw_unwinder *unwinder, struct tw_profile *profile, uint32_t place,
			   struct tw_unwinding *state, bool *has_caller)
{
	const struct tw_frame_rule *rule;
	TW_TRY(find_rule(unwinder, profile, place, &rule));
	uint64_t base = rule->uses_frame_pointer ? state->frame_pointer : state->stack_pointer;
	*has_caller = rule->word_bytes && base != TW_UNKNOWN;
	if (!*has_caller)
		return NULL;
	uint64_t frame = base + (uint64_t)rule->frame_offset;
	uint64_t address = restore(state, rule, frame, rule->return_address, state->link_register);
	*has_caller = address && address != TW_UNKNOWN && frame >= state->stack_pointer;
	state->address = (address & tw_low_bits(ADDRESS_BITS)) - 1;
	state->frame_pointer =
		restore(state, rule, frame, rule->frame_pointer, state->frame_pointer);
	state->stack_pointer = frame;
	state->link_register = TW_UNKNOWN;
	return NULL;
}

void tw_unwinder_deinit(struct tw_unwinder *unwinder)
{
	free(unwinder->rules.items);
	tw_map_deinit(&unwinder->rule_numbers);
}
