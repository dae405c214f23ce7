// Arithmetic that has an operand of 64 bits. Each lane is a double, or else an exact integer.
#include "gpu/alu.h"

// No operand is longer than four registers.
#define MAX_LANES 16
#define UNUSED __attribute__((unused))

__extension__ typedef __int128 whole;
__extension__ typedef unsigned __int128 natural;

typedef union {
	whole number;
	double real;
} value;

struct values {
	value sources[3][MAX_LANES], out[MAX_LANES];
};

typedef void wide_fn(struct values *values, unsigned lanes);

struct tw_gpu_wide_formula {
	const char *mnemonic;
	wide_fn *on_integers, *on_reals;
};

#define FORMULA(name, type, field, result)                                                         \
	static void name(struct values *values, unsigned lanes)                                    \
	{                                                                                          \
		for (unsigned i = 0; i < lanes; i++) {                                             \
			UNUSED type a = values->sources[0][i].field,                               \
				    b = values->sources[1][i].field,                               \
				    c = values->sources[2][i].field;                               \
			values->out[i].field = (type)(result);                                     \
		}                                                                                  \
	}
#define WHOLE(name, result) FORMULA(whole_##name, whole, number, result)
#define REAL(name, result) FORMULA(real_##name, double, real, result)

WHOLE(mov, a)
WHOLE(add, a + b)
WHOLE(mul, ((natural)a * (natural)b))
WHOLE(not, ~a)
WHOLE(and, (a & b))
WHOLE(or, a | b)
WHOLE(xor, a ^ b)
WHOLE(shl, (natural)a << (b & 63))
WHOLE(shr, (uint64_t)a >> (b & 63))
WHOLE(asr, (int64_t)a >> (b & 63))
REAL(mov, a)
REAL(add, a + b)
REAL(mul, (a * b))
REAL(mad, fma(b, c, a))
REAL(mac, fma(a, b, c))
REAL(frc, a - floor(a) >= 1 ? 0x1.fffffffffffffp-1 : a - floor(a))
REAL(rndd, floor(a))
REAL(rndu, ceil(a))
REAL(rnde, fabs(a - trunc(a)) == 0.5 ? 2 * round(a / 2) : round(a))
REAL(rndz, trunc(a))

static double flush(const struct tw_gpu_thread *thread, enum tw_gen_type type, double real)
{
	uint32_t keeps = type == TW_GEN_DF ? TW_GPU_KEEPS_DOUBLE_DENORMALS : TW_GPU_KEEPS_DENORMALS;
	return !(tw_gpu_word(thread, TW_GEN_CONTROL) & keeps) &&
			       fabs(real) < (type == TW_GEN_DF ? 0x1p-1022 : 0x1p-126)
		       ? copysign(0, real)
		       : real;
}

static whole as_integer(uint64_t bits, enum tw_gen_type type)
{
	unsigned unused = 64 - 8 * tw_gen_type_bytes(type);
	return tw_gen_type_is_signed(type) ? (whole)((int64_t)(bits << unused) >> unused)
					   : (whole)(bits << unused >> unused);
}

// A narrow float comes as a float.
static value from_bits(const struct tw_gpu_thread *thread, const struct tw_gen_operand *operand,
		       uint64_t bits)
{
	value result;
	if (!tw_gen_type_is_float(operand->type)) {
		whole number = as_integer(bits, operand->type);
		number = operand->is_absolute && number < 0 ? -number : number;
		result.number = operand->is_inverted  ? ~number
				: operand->is_negated ? -number
						      : number;
		return result;
	}
	double real = (tw_gpu_lane){ (uint32_t)bits }.real;
	if (operand->type == TW_GEN_DF)
		memcpy(&real, &bits, sizeof real);
	real = flush(thread, operand->type, operand->is_absolute ? fabs(real) : real);
	result.real = operand->is_negated ? -real : real;
	return result;
}

static bool load(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op, uint32_t mask,
		 struct values *values)
{
	for (unsigned source = 0; source < op->alu.sources; source++) {
		const struct tw_gpu_access *access = &op->alu.accesses[1 + source];
		const struct tw_gen_operand *operand = &access->operand;
		bool is_narrow = tw_gen_type_bytes(operand->type) < 8;
		bool is_constant = operand->form == TW_GEN_IMMEDIATE || !operand->form;
		tw_gpu_lane room[TW_GEN_LANES];
		const tw_gpu_lane *narrow =
			is_narrow ? access->load(thread, access, mask, room) : room;
		if (!narrow)
			return false;
		for (unsigned lane = 0; lane < op->insn.lanes; lane++) {
			uint64_t bits = is_narrow ? narrow[lane].bits : (uint64_t)operand->value;
			unsigned place = access->places[lane];
			if (!is_narrow && !is_constant && mask >> lane & 1) {
				if (operand->form != TW_GEN_DIRECT &&
				    !tw_gpu_find_place(thread, access, lane, &place))
					return false;
				bits = tw_load(thread->registers + place, 8);
			}
			values->sources[source][lane] = from_bits(thread, operand, bits);
		}
	}
	return true;
}

static whole clamp(whole number, enum tw_gen_type type)
{
	whole count = (whole)1 << 8 * tw_gen_type_bytes(type);
	whole least = tw_gen_type_is_signed(type) ? -count / 2 : 0;
	return TW_MIN(TW_MAX(number, least), least + count - 1);
}

// As the destination's type has it, but that a narrow float is a float.
static uint64_t to_bits(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
			value result)
{
	enum tw_gen_type type = op->alu.accesses[0].operand.type;
	bool reads_floats = op->alu.reads_floats;
	if (!op->alu.gives_floats && !reads_floats)
		return (uint64_t)(op->insn.saturates ? clamp(result.number, type) : result.number);
	if (!op->alu.gives_floats)
		return isnan(result.real)
			       ? 0
			       : (uint64_t)clamp(
					 (whole)TW_MAX(TW_MIN(result.real, 0x1p65), -0x1p65), type);
	double real = type == TW_GEN_DF
			      ? (reads_floats ? result.real : (double)result.number)
			      : (double)(reads_floats ? (float)result.real : (float)result.number);
	real = flush(thread, type, !op->insn.saturates ? real : real > 0 ? TW_MIN(real, 1) : 0);
	return type == TW_GEN_DF ? tw_load(&real, sizeof real)
				 : (tw_gpu_lane){ .real = (float)real }.bits;
}

static const struct tw_gpu_op *store(struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
				     uint32_t mask, const uint64_t *bits)
{
	const struct tw_gpu_access *access = &op->alu.accesses[0];
	if (tw_gen_type_bytes(access->operand.type) < 8) {
		tw_gpu_lane narrow[MAX_LANES] = { 0 };
		for (unsigned lane = 0; lane < op->insn.lanes; lane++)
			narrow[lane].bits = (uint32_t)bits[lane];
		return tw_gpu_store(thread, access, mask, narrow) ? op + 1
								  : tw_gpu_fail_outside(thread);
	}
	for (; mask && access->operand.form; mask &= mask - 1) {
		unsigned lane = (unsigned)__builtin_ctz(mask), place = access->places[lane];
		if (access->operand.form != TW_GEN_DIRECT &&
		    !tw_gpu_find_place(thread, access, lane, &place))
			return tw_gpu_fail_outside(thread);
		memcpy(thread->registers + place, &bits[lane], sizeof *bits);
	}
	return op + 1;
}

static bool holds(enum tw_gen_condition condition, bool is_real, value a, value b)
{
	return is_real ? tw_gpu_holds(condition, a.real, b.real)
		       : tw_gpu_holds(condition, TW_COMPARE(a.number, b.number), 0);
}

// Gives a lane's bits, and whether its flag is to be set.
static bool finish_lane(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
			const struct values *values, unsigned lane, uint64_t *bits)
{
	enum tw_gen_condition condition = op->insn.condition;
	value a = values->sources[0][lane], b = values->sources[1][lane], result;
	bool is_real = op->alu.reads_floats, flag = false;
	bool is_single = op->alu.accesses[0].operand.type == TW_GEN_F;
	switch (op->alu.formula->shape) {
	case TW_GPU_COMPARES:
		flag = holds(condition, is_real, a, b);
		*bits = flag ? UINT64_MAX : 0;
		return flag;
	case TW_GPU_SELECTS:
		flag = !condition ? tw_gpu_predicate(thread, op) >> lane & 1
		       : is_real  ? tw_gpu_prefers(condition, a.real, b.real)
				  : holds(condition, false, a, b);
		*bits = to_bits(thread, op, flag ? a : b);
		return false;
	case TW_GPU_APPROXIMATES:
		flag = op->alu.sources == 1
			       ? tw_gpu_begin_root(a.real, is_single, &result.real)
			       : tw_gpu_begin_division(a.real, b.real, is_single, &result.real);
		*bits = to_bits(thread, op, result);
		return flag;
	default:
		*bits = to_bits(thread, op, values->out[lane]);
		return condition &&
		       holds(condition, op->alu.gives_floats,
			     from_bits(thread, &op->alu.accesses[0].operand, *bits), (value){ 0 });
	}
}

static const struct tw_gpu_op *run_wide(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	bool selects = op->alu.formula->shape == TW_GPU_SELECTS;
	uint32_t mask = selects && !op->insn.condition ? tw_gpu_unmasked(thread, op)
						       : tw_gpu_enabled(thread, op);
	uint32_t flags = 0;
	struct values values;
	uint64_t bits[MAX_LANES];
	if (!mask)
		return op + 1;
	for (unsigned source = op->alu.sources; source < TW_COUNT(values.sources); source++)
		memset(values.sources[source], 0, op->insn.lanes * sizeof(value));
	if (!load(thread, op, mask, &values))
		return tw_gpu_fail_outside(thread);
	(op->alu.reads_floats ? op->alu.wide->on_reals : op->alu.wide->on_integers)(&values,
										    op->insn.lanes);
	for (unsigned lane = 0; lane < op->insn.lanes; lane++)
		flags |= (uint32_t)finish_lane(thread, op, &values, lane, &bits[lane]) << lane;
	if (op->insn.condition && !selects)
		tw_gpu_set_flags(thread, op, mask, flags);
	return store(thread, op, mask, bits);
}

static const struct tw_gpu_wide_formula *find_formula(const char *mnemonic)
{
	static const struct tw_gpu_wide_formula formulas[] = {
		{ "mov", whole_mov, real_mov },  { "cmp", whole_mov, real_mov },
		{ "sel", whole_mov, real_mov },  { "add", whole_add, real_add },
		{ "mul", whole_mul, real_mul },  { "not", whole_not, NULL },
		{ "and", whole_and, NULL },      { "or", whole_or, NULL },
		{ "xor", whole_xor, NULL },      { "shl", whole_shl, NULL },
		{ "shr", whole_shr, NULL },      { "asr", whole_asr, NULL },
		{ "mad", NULL, real_mad },       { "madm", NULL, real_mad },
		{ "mac", NULL, real_mac },       { "frc", NULL, real_frc },
		{ "rndd", NULL, real_rndd },     { "rndu", NULL, real_rndu },
		{ "rnde", NULL, real_rnde },     { "rndz", NULL, real_rndz },
		{ "math.invm", NULL, real_mov }, { "math.rsqtm", NULL, real_mov },
	};
	for (size_t i = 0; i < TW_COUNT(formulas); i++)
		if (!strcmp(mnemonic, formulas[i].mnemonic))
			return &formulas[i];
	return NULL;
}

void tw_gpu_prepare_wide(struct tw_gpu_op *op)
{
	const struct tw_gpu_wide_formula *formula = op->alu.wide = find_formula(op->insn.mnemonic);
	if (!formula || op->insn.lanes > MAX_LANES || op->insn.writes_accumulator ||
	    !(op->alu.reads_floats ? formula->on_reals : formula->on_integers))
		return;
	for (unsigned i = 0; i <= op->alu.sources; i++)
		if (op->alu.accesses[i].operand.place >= TW_GEN_CONTROL)
			return;
	op->run = run_wide;
	op->kind = TW_GPU_CALCULATES;
}
