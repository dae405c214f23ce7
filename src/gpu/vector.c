// The commonest arithmetic, a register at a time with AVX2. alu.c defines what it must compute.
#include "gpu/vector.h"

#ifdef __x86_64__

typedef uint32_t words __attribute__((vector_size(32)));
typedef int32_t numbers __attribute__((vector_size(32)));
typedef float reals __attribute__((vector_size(32)));

// Lanes 0 to 7, and 8 to 15.
struct pair {
	words low, high;
};

// Each handler has two forms. The simple one takes no operand of the kind OTHER or HALVES, and so
// calls nothing.
enum kind {
	CONSTANT,
	PLAIN,
	SCALAR,
	SCALAR_WORD,
	OTHER,
	// Side by side.
	HALVES,
};

INLINE struct pair fetch(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op, int source,
			 bool is_simple)
{
	const struct tw_gpu_quick_source *quick = &op->alu.quick[source];
	const uint8_t *at = thread->registers + quick->place;
	struct pair pair;
	if (quick->kind == PLAIN) {
		pair.low = (words)_mm256_loadu_si256((const void *)at);
		pair.high = (words)_mm256_loadu_si256((const void *)(at + sizeof(words)));
	} else if (!is_simple && quick->kind == HALVES) {
		pair.low = (words)_mm256_cvtph_ps(_mm_loadu_si128((const void *)at));
		pair.high = (words)_mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)at + 1));
	} else if (!is_simple && quick->kind == OTHER) {
		const struct tw_gpu_access *access = &op->alu.accesses[1 + source];
		tw_gpu_lane room[TW_GEN_LANES];
		memcpy(&pair, access->load(thread, access, 0, room), sizeof pair);
	} else {
		pair.high = pair.low =
			(words){ 0 } + (quick->kind == CONSTANT ? quick->constant
					: quick->kind == SCALAR ? (uint32_t)tw_load(at, 4)
								: (uint32_t)tw_load(at, 2));
	}
	if (TW_UNLIKELY(quick->is_modified)) {
		pair.low = ((pair.low & quick->kept) ^ quick->flipped) + quick->added;
		pair.high = ((pair.high & quick->kept) ^ quick->flipped) + quick->added;
	}
	return pair;
}

INLINE words blend(uint32_t mask, words chosen, words other)
{
	words bits = { 1, 2, 4, 8, 16, 32, 64, 128 }, lanes = (words)((bits & mask) == bits);
	return (chosen & lanes) | (other & ~lanes);
}

INLINE void put_half(uint8_t *at, uint32_t mask, words values)
{
	if (mask != 255)
		values = blend(mask, values, (words)_mm256_loadu_si256((const void *)at));
	_mm256_storeu_si256((void *)at, (__m256i)values);
}

INLINE void put(struct tw_gpu_thread *thread, const struct tw_gpu_op *op, uint32_t mask,
		struct pair values, bool is_simple)
{
	uint8_t *at = thread->registers + op->alu.quick_place;
	uint32_t first = values.low[0];
	if (op->alu.quick_kind == PLAIN) {
		put_half(at, mask & 255, values.low);
		if (mask >> 8)
			put_half(at + sizeof(words), mask >> 8, values.high);
	} else if (op->alu.quick_kind == SCALAR) {
		memcpy(at, &first, 4);
	} else if (op->alu.quick_kind == SCALAR_WORD) {
		memcpy(at, &first, 2);
	} else if (!is_simple && op->alu.quick_kind == HALVES && mask == UINT16_MAX) {
		_mm256_storeu_si256(
			(void *)at,
			_mm256_set_m128i(
				_mm256_cvtps_ph((__m256)values.high, _MM_FROUND_CUR_DIRECTION),
				_mm256_cvtps_ph((__m256)values.low, _MM_FROUND_CUR_DIRECTION)));
	} else if (!is_simple && op->alu.quick_kind >= OTHER) {
		struct pair copy = values;
		tw_gpu_store(thread, op->alu.accesses, mask, (const tw_gpu_lane *)&copy);
	}
}

INLINE uint32_t signs(numbers low, numbers high)
{
	return (uint32_t)(_mm256_movemask_ps((__m256)low) | _mm256_movemask_ps((__m256)high) << 8);
}

#define WHERE(type, test) signs((type)a.low test(type) b.low, (type)a.high test(type) b.high)
#define MEETS(type, condition)                                                                     \
	((condition) == TW_GEN_EQ   ? WHERE(type, ==)                                              \
	 : (condition) == TW_GEN_NE ? WHERE(type, !=)                                              \
	 : (condition) == TW_GEN_GT ? WHERE(type, >)                                               \
	 : (condition) == TW_GEN_GE ? WHERE(type, >=)                                              \
	 : (condition) == TW_GEN_LT ? WHERE(type, <)                                               \
				    : WHERE(type, <=))

// Only for integers whose values all fit in 32 bits, either with a sign or without.
INLINE uint32_t meets(const struct tw_gpu_op *op, struct pair a, struct pair b)
{
	return op->alu.reads_floats  ? MEETS(reals, op->insn.condition)
	       : op->alu.is_unsigned ? MEETS(words, op->insn.condition)
				     : MEETS(numbers, op->insn.condition);
}

INLINE void set_flags(struct tw_gpu_thread *thread, const struct tw_gpu_op *op, uint32_t mask,
		      uint32_t values)
{
	size_t bit = (size_t)op->insn.condition_flag + op->insn.first_lane;
	uint8_t *at = thread->registers + TW_GEN_FLAGS + bit / 16 * 2;
	uint64_t flags = (tw_load(at, 2) & ~(mask << bit % 16)) | (values & mask) << bit % 16;
	memcpy(at, &flags, 2);
}

INLINE bool must_flush(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	return op->alu.quick_modes & ~tw_gpu_word(thread, TW_GEN_CONTROL);
}

// Defines the array `name` of both forms, whose body follows.
#define HANDLER(name)                                                                              \
	INLINE const struct tw_gpu_op *name##_body(struct tw_gpu_thread *thread,                   \
						   const struct tw_gpu_op *op, bool is_simple);    \
	VECTOR static const struct tw_gpu_op *name##_any(struct tw_gpu_thread *thread,             \
							 const struct tw_gpu_op *op)               \
	{                                                                                          \
		return name##_body(thread, op, false);                                             \
	}                                                                                          \
	VECTOR static const struct tw_gpu_op *name##_simple(struct tw_gpu_thread *thread,          \
							    const struct tw_gpu_op *op)            \
	{                                                                                          \
		return name##_body(thread, op, true);                                              \
	}                                                                                          \
	static tw_gpu_handler *const name[2] = { name##_any, name##_simple };                      \
	INLINE const struct tw_gpu_op *name##_body(struct tw_gpu_thread *thread,                   \
						   const struct tw_gpu_op *op, bool is_simple)

#define FORMULA(name, sources, type, result)                                                       \
	INLINE words compute_##name(type a, __attribute__((unused)) type b,                        \
				    __attribute__((unused)) type c)                                \
	{                                                                                          \
		return (words)(result);                                                            \
	}                                                                                          \
	HANDLER(run_##name)                                                                        \
	{                                                                                          \
		uint32_t mask = tw_gpu_enabled(thread, op);                                        \
		if (!mask || must_flush(thread, op))                                               \
			return mask ? op->alu.general(thread, op) : op + 1;                        \
		struct pair a = fetch(thread, op, 0, is_simple),                                   \
			    b = (sources) > 1 ? fetch(thread, op, 1, is_simple) : a;               \
		struct pair c = (sources) > 2 ? fetch(thread, op, 2, is_simple) : a;               \
		a.low = compute_##name((type)a.low, (type)b.low, (type)c.low);                     \
		a.high = compute_##name((type)a.high, (type)b.high, (type)c.high);                 \
		put(thread, op, mask, a, is_simple);                                               \
		if (op->insn.condition)                                                            \
			set_flags(thread, op, mask, meets(op, a, (struct pair){ 0 }));             \
		return op + 1;                                                                     \
	}

FORMULA(mov, 1, words, a)
FORMULA(add, 2, words, a + b)
FORMULA(add3, 3, words, a + b + c)
FORMULA(mul, 2, words, (a * b))
FORMULA(mad, 3, words, a + b * c)
FORMULA(and, 2, words, (a & b))
FORMULA(or, 2, words, a | b)
FORMULA(xor, 2, words, a ^ b)
FORMULA(shl, 2, words, a << (b & 31))
FORMULA(shr, 2, words, a >> (b & 31))
FORMULA(asr, 2, numbers, a >> (b & 31))
FORMULA(real_add, 2, reals, a + b)
FORMULA(real_mul, 2, reals, (a * b))
FORMULA(real_mad, 3, reals, _mm256_fmadd_ps(b, c, a))

HANDLER(run_compare)
{
	uint32_t mask = tw_gpu_enabled(thread, op);
	if (must_flush(thread, op))
		return op->alu.general(thread, op);
	set_flags(thread, op, mask,
		  meets(op, fetch(thread, op, 0, is_simple), fetch(thread, op, 1, is_simple)));
	return op + 1;
}

HANDLER(run_select)
{
	uint32_t mask = tw_gpu_unmasked(thread, op);
	struct pair a = fetch(thread, op, 0, is_simple), b = fetch(thread, op, 1, is_simple);
	uint32_t firsts = op->insn.condition ? meets(op, a, b) : tw_gpu_predicate(thread, op);
	if (mask)
		put(thread, op, mask,
		    (struct pair){ blend(firsts, a.low, b.low),
				   blend(firsts >> 8, a.high, b.high) },
		    is_simple);
	return op + 1;
}

static enum kind kind_of(const struct tw_gpu_access *access)
{
	enum tw_gen_type type = access->operand.type;
	if (access->operand.form != TW_GEN_DIRECT)
		return type < TW_GEN_UV ? CONSTANT : OTHER;
	if (type == TW_GEN_HF)
		return tw_gpu_is_packed(access) ? HALVES : OTHER;
	if (access->is_scalar && tw_gen_type_bytes(type) == 4)
		return SCALAR;
	return access->is_scalar && type == TW_GEN_UW ? SCALAR_WORD
	       : access->is_plain                     ? PLAIN
						      : OTHER;
}

static bool prepare_source(struct tw_gpu_op *op, unsigned source)
{
	const struct tw_gpu_access *access = &op->alu.accesses[1 + source];
	const struct tw_gen_operand *operand = &access->operand;
	bool is_float = op->alu.reads_floats, flips = operand->is_negated || operand->is_inverted;
	op->alu.quick[source] = (struct tw_gpu_quick_source){
		.kind = kind_of(access),
		.is_modified = tw_gen_is_modified(operand),
		.place = access->places[0],
		.constant = (uint32_t)operand->value,
		.kept = operand->is_absolute ? ~TW_GPU_SIGN : UINT32_MAX,
		.flipped = !flips     ? 0
			   : is_float ? TW_GPU_SIGN
				      : UINT32_MAX,
		.added = operand->is_negated && !is_float,
	};
	return (operand->form == TW_GEN_DIRECT || operand->form == TW_GEN_IMMEDIATE) &&
	       operand->type != TW_GEN_BF && operand->place < TW_GEN_CONTROL &&
	       (is_float || !operand->is_absolute);
}

// Whether the two sources can be compared in 32 bits, and how.
static bool prepare_comparison(struct tw_gpu_op *op)
{
	bool may_be_negative = false;
	for (unsigned i = 0; i < 2 && !op->alu.reads_floats; i++) {
		const struct tw_gen_operand *operand = &op->alu.accesses[1 + i].operand;
		bool has_sign = tw_gen_type_is_signed(operand->type);
		if (op->alu.quick[i].is_modified || operand->type >= TW_GEN_UV)
			return false;
		op->alu.is_unsigned |= operand->type == TW_GEN_UD;
		may_be_negative |= has_sign && (operand->form != TW_GEN_IMMEDIATE ||
						(int32_t)operand->value < 0);
	}
	return !(op->alu.is_unsigned && may_be_negative);
}

static tw_gpu_handler *const *choose_formula(struct tw_gpu_op *op)
{
	static const struct {
		const char *mnemonic;
		tw_gpu_handler *const *on_integers, *const *on_floats;
	} rows[] = { { "mov", run_mov, run_mov },      { "add", run_add, run_real_add },
		     { "mul", run_mul, run_real_mul }, { "mad", run_mad, run_real_mad },
		     { "mach", run_mul, NULL },        { "and", run_and, NULL },
		     { "or", run_or, NULL },           { "xor", run_xor, NULL },
		     { "shl", run_shl, NULL },         { "shr", run_shr, NULL },
		     { "asr", run_asr, NULL },         { "add3", run_add3, NULL } };
	enum tw_gen_type type = op->alu.accesses[0].operand.type;
	op->alu.is_unsigned = type == TW_GEN_UD;
	if (op->alu.reads_floats != op->alu.gives_floats ||
	    (op->insn.condition && tw_gen_type_bytes(type) != 4))
		return NULL;
	for (size_t i = 0; i < TW_COUNT(rows); i++)
		if (!strcmp(op->insn.mnemonic, rows[i].mnemonic))
			return op->alu.reads_floats ? rows[i].on_floats : rows[i].on_integers;
	return NULL;
}

static tw_gpu_handler *const *choose(struct tw_gpu_op *op)
{
	const struct tw_gen_insn *insn = &op->insn;
	if (op->alu.formula->shape == TW_GPU_COMPARES)
		return insn->condition && !insn->operands[0].form && prepare_comparison(op)
			       ? run_compare
			       : NULL;
	if (op->alu.formula->shape != TW_GPU_SELECTS)
		return choose_formula(op);
	if (op->alu.reads_floats || op->alu.gives_floats)
		return NULL;
	return !insn->condition || (!insn->predicate.group && prepare_comparison(op)) ? run_select
										      : NULL;
}

void tw_gpu_prepare_vector(struct tw_gpu_op *op)
{
	const struct tw_gen_insn *insn = &op->insn;
	const struct tw_gpu_access *destination = &op->alu.accesses[0];
	if (!tw_gpu_has_vectors() || insn->first_lane % 16 + insn->lanes > 16 || insn->saturates ||
	    insn->writes_accumulator || insn->condition > TW_GEN_LE ||
	    destination->operand.form > TW_GEN_DIRECT || destination->operand.type == TW_GEN_BF ||
	    destination->operand.place >= TW_GEN_CONTROL)
		return;
	for (unsigned i = 0; i < op->alu.sources; i++)
		if (!prepare_source(op, i))
			return;
	op->alu.quick_kind = kind_of(destination);
	op->alu.quick_place = destination->places[0];
	tw_gpu_handler *const *quick =
		destination->is_scalar && insn->lanes > 1 ? NULL : choose(op);
	bool is_simple = true;
	op->alu.quick_modes = op->alu.reads_floats ? TW_GPU_KEEPS_DENORMALS : 0;
	for (unsigned i = 0; i <= op->alu.sources; i++) {
		is_simple &= kind_of(&op->alu.accesses[i]) < OTHER;
		if (op->alu.accesses[i].operand.type == TW_GEN_HF)
			op->alu.quick_modes |= TW_GPU_KEEPS_HALF_DENORMALS;
	}
	op->alu.general = op->run;
	op->run = quick ? quick[is_simple] : op->run;
}

#else

void tw_gpu_prepare_vector(struct tw_gpu_op *op)
{
	(void)op;
}

#endif
