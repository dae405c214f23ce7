// The commonest arithmetic on doubles and pointers, with AVX2. wide.c defines what it must compute.
#include "gpu/vector.h"

#ifdef __x86_64__

#define LANES 8
#define SIGN (UINT64_C(1) << 63)

typedef uint64_t words __attribute__((vector_size(32)));
typedef double reals __attribute__((vector_size(32)));

// Lanes 0 to 3, and 4 to 7.
struct pair {
	words low, high;
};

enum kind {
	CONSTANT,
	PLAIN,
	SCALAR,
	// An integer of 32 bits or fewer.
	SIGNED,
	UNSIGNED,
	OTHER,
};

INLINE struct pair extend(const struct tw_gpu_thread *thread, const struct tw_gpu_access *access,
			  bool is_signed)
{
	tw_gpu_lane room[TW_GEN_LANES];
	const __m128i *given = (const void *)access->load(thread, access, 0, room);
	__m128i low = _mm_loadu_si128(given), high = _mm_loadu_si128(given + 1);
	return is_signed ? (struct pair){ (words)_mm256_cvtepi32_epi64(low),
					  (words)_mm256_cvtepi32_epi64(high) }
			 : (struct pair){ (words)_mm256_cvtepu32_epi64(low),
					  (words)_mm256_cvtepu32_epi64(high) };
}

INLINE struct pair fetch(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op, int source)
{
	const struct tw_gpu_quick_source *quick = &op->alu.quick[source];
	const struct tw_gpu_access *access = &op->alu.accesses[1 + source];
	const uint8_t *at = thread->registers + quick->place;
	struct pair pair;
	if (quick->kind == PLAIN) {
		pair.low = (words)_mm256_loadu_si256((const void *)at);
		pair.high = (words)_mm256_loadu_si256((const void *)(at + sizeof(words)));
	} else if (quick->kind >= SIGNED) {
		pair = extend(thread, access, quick->kind == SIGNED);
	} else {
		pair.high = pair.low =
			(words){ 0 } +
			(quick->kind == SCALAR ? tw_load(at, 8) : (uint64_t)access->operand.value);
	}
	if (TW_UNLIKELY(quick->is_modified)) {
		uint64_t kept = access->operand.is_absolute ? ~SIGN : UINT64_MAX;
		uint64_t flipped = access->operand.is_negated ? SIGN : 0;
		pair = (struct pair){ (pair.low & kept) ^ flipped, (pair.high & kept) ^ flipped };
	}
	return pair;
}

INLINE void put_half(uint8_t *at, uint32_t mask, words values)
{
	words bits = { 1, 2, 4, 8 }, lanes = (words)((bits & mask) == bits);
	if (mask != 15)
		values = (values & lanes) | ((words)_mm256_loadu_si256((const void *)at) & ~lanes);
	_mm256_storeu_si256((void *)at, (__m256i)values);
}

#define FORMULA(name, sources, type, result)                                                       \
	INLINE words compute_##name(type a, __attribute__((unused)) type b,                        \
				    __attribute__((unused)) type c)                                \
	{                                                                                          \
		return (words)(result);                                                            \
	}                                                                                          \
	VECTOR static const struct tw_gpu_op *run_##name(struct tw_gpu_thread *thread,             \
							 const struct tw_gpu_op *op)               \
	{                                                                                          \
		uint32_t mask = tw_gpu_enabled(thread, op);                                        \
		uint8_t *at = thread->registers + op->alu.quick_place;                             \
		if (op->alu.reads_floats &&                                                        \
		    !(thread->registers[TW_GEN_CONTROL] & TW_GPU_KEEPS_DOUBLE_DENORMALS))          \
			return op->alu.general(thread, op);                                        \
		struct pair a = fetch(thread, op, 0),                                              \
			    b = (sources) > 1 ? fetch(thread, op, 1) : a;                          \
		struct pair c = (sources) > 2 ? fetch(thread, op, 2) : a;                          \
		put_half(at, mask & 15, compute_##name((type)a.low, (type)b.low, (type)c.low));    \
		put_half(at + sizeof(words), mask >> 4,                                            \
			 compute_##name((type)a.high, (type)b.high, (type)c.high));                \
		return op + 1;                                                                     \
	}

FORMULA(mov, 1, words, a)
FORMULA(add, 2, words, a + b)
FORMULA(mul, 2, words, (a * b))
FORMULA(and, 2, words, (a & b))
FORMULA(or, 2, words, a | b)
FORMULA(xor, 2, words, a ^ b)
FORMULA(shl, 2, words, a << (b & 63))
FORMULA(shr, 2, words, a >> (b & 63))
FORMULA(real_add, 2, reals, a + b)
FORMULA(real_mul, 2, reals, (a * b))
FORMULA(real_mad, 3, reals, _mm256_fmadd_pd(b, c, a))

static enum kind kind_of(const struct tw_gpu_access *access)
{
	const struct tw_gen_operand *operand = &access->operand;
	if ((operand->form != TW_GEN_DIRECT && operand->form != TW_GEN_IMMEDIATE) ||
	    operand->place >= TW_GEN_ADDRESS)
		return OTHER;
	if (tw_gen_type_bytes(operand->type) < 8)
		return tw_gen_type_is_float(operand->type)    ? OTHER
		       : tw_gen_type_is_signed(operand->type) ? SIGNED
							      : UNSIGNED;
	if (operand->form == TW_GEN_IMMEDIATE)
		return CONSTANT;
	return tw_gpu_is_packed(access) ? PLAIN : access->is_scalar ? SCALAR : OTHER;
}

static tw_gpu_handler *choose(const struct tw_gpu_op *op)
{
	static const struct {
		const char *mnemonic;
		tw_gpu_handler *on_integers, *on_reals;
	} rows[] = { { "mov", run_mov, run_mov },      { "add", run_add, run_real_add },
		     { "mul", run_mul, run_real_mul }, { "mad", NULL, run_real_mad },
		     { "madm", NULL, run_real_mad },   { "and", run_and, NULL },
		     { "or", run_or, NULL },           { "xor", run_xor, NULL },
		     { "shl", run_shl, NULL },         { "shr", run_shr, NULL } };
	for (size_t i = 0; i < TW_COUNT(rows); i++)
		if (!strcmp(op->insn.mnemonic, rows[i].mnemonic))
			return op->alu.reads_floats ? rows[i].on_reals : rows[i].on_integers;
	return NULL;
}

void tw_gpu_prepare_wide_vector(struct tw_gpu_op *op)
{
	const struct tw_gen_insn *insn = &op->insn;
	tw_gpu_handler *quick = choose(op);
	if (!quick || !tw_gpu_has_vectors() || insn->lanes > LANES || insn->saturates ||
	    insn->condition || op->alu.reads_floats != op->alu.gives_floats ||
	    kind_of(op->alu.accesses) != PLAIN)
		return;
	for (unsigned i = 0; i < op->alu.sources; i++) {
		const struct tw_gpu_access *access = &op->alu.accesses[1 + i];
		struct tw_gpu_quick_source *source = &op->alu.quick[i];
		*source = (struct tw_gpu_quick_source){
			.kind = kind_of(access),
			.is_modified = tw_gen_is_modified(&access->operand),
			.place = access->places[0],
		};
		if (source->kind == OTHER || (source->is_modified && !op->alu.reads_floats))
			return;
	}
	op->alu.quick_place = op->alu.accesses[0].places[0];
	op->alu.general = op->run;
	op->run = quick;
}

#else

void tw_gpu_prepare_wide_vector(struct tw_gpu_op *op)
{
	(void)op;
}

#endif
