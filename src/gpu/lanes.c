#include "gpu/lanes.h"

#include <math.h>

float tw_gpu_from_half(uint32_t bits)
{
	uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
	tw_gpu_lane value = { (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13 };
	if (!exponent)
		value.real = (float)fraction * 0x1p-24f;
	// A NaN becomes quiet.
	value.bits |= (bits & 0x8000) << 16 | (uint32_t)(exponent == 31 && fraction) << 22;
	return value.real;
}

uint16_t tw_gpu_to_half(float value)
{
	uint32_t bits = (tw_gpu_lane){ .real = value }.bits, sign = bits >> 16 & 0x8000;
	if (!isfinite(value))
		return (uint16_t)(sign | 0x7c00 | (isnan(value) ? 0x200 | (bits >> 13 & 1023) : 0));
	// Just under 2^16 rounds to infinity or to the largest half, as anything larger must.
	if (fabsf(value) > 65535)
		value = copysignf(65535, value);
	int exponent = TW_MIN(TW_MAX((int)(bits >> 23 & 255) - 127, -14), 15);
	// The last place of this is that of the half, so adding to it rounds.
	tw_gpu_lane large = { sign << 16 | (uint32_t)(exponent + 127 + 13) << 23 };
	uint32_t steps = (tw_gpu_lane){ .real = large.real + value }.bits - large.bits;
	return (uint16_t)(sign | (((uint32_t)(exponent + 14) << 10) + steps));
}

// The upper half of a float, rounded to nearest.
static uint16_t to_bfloat(tw_gpu_lane value)
{
	return (uint16_t)(isnan(value.real) ? value.bits >> 16 | 0x40
					    : (value.bits + 0x7fff + (value.bits >> 16 & 1)) >> 16);
}

static inline uint32_t widen(uint64_t bits, enum tw_gen_type type)
{
	switch (type) {
	case TW_GEN_UW:
		return (uint16_t)bits;
	case TW_GEN_W:
		return (uint32_t)(int16_t)bits;
	case TW_GEN_UB:
		return (uint8_t)bits;
	case TW_GEN_B:
		return (uint32_t)(int8_t)bits;
	case TW_GEN_HF:
		return (tw_gpu_lane){ .real = tw_gpu_from_half((uint32_t)bits) }.bits;
	case TW_GEN_BF:
		return (uint32_t)bits << 16;
	default:
		return (uint32_t)bits;
	}
}

static const tw_gpu_lane *spread(uint32_t bits, unsigned lanes, tw_gpu_lane *room)
{
	TW_GPU_EACH_LANE (i, lanes)
		room[i].bits = bits;
	return room;
}

#define LOADER(name)                                                                               \
	static const tw_gpu_lane *name(__attribute__((unused)) const struct tw_gpu_thread *thread, \
				       const struct tw_gpu_access *access,                         \
				       __attribute__((unused)) uint32_t mask,                      \
				       __attribute__((unused)) tw_gpu_lane *room)

LOADER(load_plain)
{
	return (const tw_gpu_lane *)(thread->registers + access->places[0]);
}

LOADER(load_constant)
{
	return spread((uint32_t)access->operand.value, access->lanes, room);
}

LOADER(load_scalar)
{
	return spread(widen(tw_gpu_word(thread, access->places[0]), access->operand.type),
		      access->lanes, room);
}

// Eight integers of four bits, or four floats of eight: a sign, 3 of exponent and 4 of fraction.
LOADER(load_packed)
{
	TW_GPU_EACH_LANE (i, access->lanes) {
		uint32_t nibble =
			access->operand.value >> i * access->operand.horizontal % 8 * 4 & 15;
		uint32_t byte = access->operand.value >> i % 4 * 8 & 255;
		room[i].bits =
			access->operand.type == TW_GEN_UV ? nibble
			: access->operand.type == TW_GEN_V
				? (nibble ^ 8) - 8
				: byte >> 7 << 31 |
					  (byte & 127 ? ((byte & 127) << 19) + (124u << 23) : 0);
	}
	return room;
}

#define REGION_LOADER(type)                                                                        \
	LOADER(load_##type)                                                                        \
	{                                                                                          \
		TW_GPU_EACH_LANE (i, access->lanes)                                                \
			room[i].bits =                                                             \
				widen(tw_gpu_word(thread, access->places[i]), TW_GEN_##type);      \
		return room;                                                                       \
	}

REGION_LOADER(UD)
REGION_LOADER(UW)
REGION_LOADER(W)
REGION_LOADER(UB)
REGION_LOADER(B)
REGION_LOADER(HF)
REGION_LOADER(BF)

bool tw_gpu_find_place(const struct tw_gpu_thread *thread, const struct tw_gpu_access *access,
		       unsigned lane, unsigned *place)
{
	const struct tw_gen_operand *operand = &access->operand;
	*place = access->places[lane];
	if (operand->form == TW_GEN_DIRECT)
		return true;
	unsigned row = operand->form == TW_GEN_INDIRECT_ROWS ? lane / operand->width : 0;
	*place =
		(uint16_t)(*place + tw_gpu_word(thread, operand->place + 2 * row) + operand->value);
	return *place + tw_gen_type_bytes(operand->type) <= TW_GEN_ACCUMULATOR;
}

LOADER(load_indirect)
{
	spread(0, access->lanes, room);
	for (; mask; mask &= mask - 1) {
		unsigned lane = (unsigned)__builtin_ctz(mask), place;
		if (!tw_gpu_find_place(thread, access, lane, &place))
			return NULL;
		room[lane].bits = widen(tw_gpu_word(thread, place), access->operand.type);
	}
	return room;
}

bool tw_gpu_access_init(struct tw_gpu_access *access, struct tw_gen_operand operand, unsigned lanes)
{
	static tw_gpu_loader *const regions[] = { load_UD, load_UD, load_UW, load_W, load_UB,
						  load_B,  load_UD, load_HF, load_BF };
	*access = (struct tw_gpu_access){ load_constant, operand, .lanes = (uint8_t)lanes };
	if (operand.form == TW_GEN_NULL || operand.form == TW_GEN_IMMEDIATE) {
		access->load = operand.type >= TW_GEN_UV ? load_packed : load_constant;
		if (tw_gen_type_bytes(operand.type) < 8)
			access->operand.value = widen((uint64_t)operand.value, operand.type);
		return true;
	}
	bool is_direct = operand.form == TW_GEN_DIRECT;
	unsigned size = tw_gen_type_bytes(operand.type), start = is_direct ? operand.place : 0;
	access->is_plain = is_direct && size == 4;
	access->is_scalar = is_direct;
	for (unsigned i = 0; i < lanes; i++) {
		unsigned place = start + size * (i / operand.width * operand.vertical +
						 i % operand.width * operand.horizontal);
		if (place + 4 * TW_GPU_STEP > TW_GEN_ALL_BYTES)
			return false;
		access->places[i] = (uint16_t)place;
		access->is_plain &= place == start + 4 * i;
		access->is_scalar &= place == start;
	}
	if (operand.type > TW_GEN_DF ||
	    (!is_direct && operand.place >= TW_GEN_ADDRESS + TW_GEN_REGISTER_BYTES))
		return false;
	access->load = size == 8           ? NULL
		       : !is_direct        ? load_indirect
		       : access->is_plain  ? load_plain
		       : access->is_scalar ? load_scalar
					   : regions[operand.type];
	return true;
}

bool tw_gpu_store(struct tw_gpu_thread *thread, const struct tw_gpu_access *access, uint32_t mask,
		  const tw_gpu_lane *values)
{
	enum tw_gen_type type = access->operand.type;
	if (access->is_plain && access->lanes >= TW_GPU_STEP &&
	    mask == UINT32_MAX >> (TW_GEN_LANES - access->lanes)) {
		for (size_t i = 0; i < access->lanes; i += TW_GPU_STEP)
			memcpy(thread->registers + access->places[i], values + i,
			       TW_GPU_STEP * sizeof *values);
		return true;
	}
	for (unsigned size = tw_gen_type_bytes(type); mask && access->operand.form;
	     mask &= mask - 1) {
		unsigned lane = (unsigned)__builtin_ctz(mask), place;
		uint32_t bits = type == TW_GEN_HF   ? tw_gpu_to_half(values[lane].real)
				: type == TW_GEN_BF ? to_bfloat(values[lane])
						    : values[lane].bits;
		if (!tw_gpu_find_place(thread, access, lane, &place))
			return false;
		if (size == 4)
			memcpy(thread->registers + place, &bits, 4);
		else if (size == 2)
			memcpy(thread->registers + place, &bits, 2);
		else
			thread->registers[place] = (uint8_t)bits;
	}
	return true;
}
