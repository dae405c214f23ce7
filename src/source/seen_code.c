#include "source/seen_code.h"

#include "isa/arm.h"

static int compare_addresses(const void *a, const void *b)
{
	return TW_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

struct tw_error *tw_seen_code_end_view(struct tw_seen_code *code)
{
	TW_AUTO_BUFFER struct tw_buffer bytes = { 0 };
	const uint64_t *fresh = code->fresh.items;
	TW_SORT(&code->fresh, compare_addresses);
	for (size_t i = 0; i < code->fresh.count; i++) {
		tw_buffer_number(&bytes, tw_map_get(&code->halfwords, fresh[i], 0), 2);
		if (i + 1 < code->fresh.count && fresh[i + 1] == fresh[i] + 2)
			continue;
		tw_lowered_note(code->lowered, TW_LOWERED_CODE,
				(struct tw_note){ .numbers = { fresh[i] + 2 - bytes.size },
						  .bytes = tw_buffer_bytes(&bytes) });
		bytes.size = 0;
	}
	tw_lowered_note(code->lowered, TW_LOWERED_VIEW,
			(struct tw_note){ .numbers = { TW_UNKNOWN } });
	code->fresh.count = 0;
	code->generation++;
	return tw_buffer_check(&bytes);
}

static struct tw_error *store(struct tw_seen_code *code, uint64_t address, uint32_t bits,
			      size_t size)
{
	bool has_changed = false;
	for (size_t at = 0; at < size; at += 2) {
		uint32_t known = tw_map_get(&code->halfwords, address + at, 0);
		has_changed |= known && (uint16_t)known != (uint16_t)(bits >> 8 * at);
	}
	if (has_changed)
		TW_TRY(tw_seen_code_end_view(code));
	for (size_t at = 0; at < size; at += 2) {
		if (has_changed || !tw_map_get(&code->halfwords, address + at, 0))
			TW_TRY(TW_PUSH(&code->fresh, address + at));
		TW_TRY(tw_map_set(&code->halfwords, address + at, 0,
				  1u << 16 | (uint16_t)(bits >> 8 * at)));
	}
	return NULL;
}

struct tw_error *tw_seen_code_add(struct tw_seen_code *code, enum tw_mode mode, uint64_t address,
				  uint32_t bits, const struct tw_span **out)
{
	uint32_t number = tw_map_get(&code->instruction_numbers, address, mode);
	if (TW_UNLIKELY(!number)) {
		TW_TRY(TW_PUSH(&code->instructions,
			       (struct tw_seen_instruction){ .generation = UINT32_MAX }));
		number = (uint32_t)code->instructions.count;
		TW_TRY(tw_map_set(&code->instruction_numbers, address, mode, number));
	}
	struct tw_seen_instruction *seen = &code->instructions.items[number - 1];
	*out = &seen->span;
	if (TW_LIKELY(seen->bits == bits && seen->generation == code->generation))
		return NULL;
	bool is_short = mode == TW_MODE_THUMB && tw_thumb_is_short((uint16_t)bits);
	struct tw_bytes bytes = { (const uint8_t *)&bits, is_short ? 2 : 4 };
	TW_TRY(store(code, address, bits, bytes.size));
	tw_span_read(mode, &bytes, &address, &seen->span);
	seen->bits = bits;
	seen->generation = code->generation;
	return NULL;
}

void tw_seen_code_deinit(struct tw_seen_code *code)
{
	free(code->instructions.items);
	free(code->fresh.items);
	tw_map_deinit(&code->instruction_numbers);
	tw_map_deinit(&code->halfwords);
}
