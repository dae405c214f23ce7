// Around a formula: modifiers, conversions, saturation, flags and the accumulator.
#include "gpu/alu.h"

#include <math.h>

// The arrays are filled up to a whole step past the last lane.
struct sources {
	const tw_gpu_lane *lanes[3];
	tw_gpu_lane room[3][TW_GEN_LANES];
};

static const struct {
	int64_t least, most;
} ranges[] = { { 0, UINT32_MAX },        { INT32_MIN, INT32_MAX }, { 0, UINT16_MAX },
	       { INT16_MIN, INT16_MAX }, { 0, UINT8_MAX },         { INT8_MIN, INT8_MAX } };

static int64_t clamp(int64_t value, enum tw_gen_type type)
{
	return TW_MIN(TW_MAX(value, ranges[type].least), ranges[type].most);
}

static int64_t wrap(uint32_t bits, enum tw_gen_type type)
{
	return (((int64_t)bits - ranges[type].least) & (ranges[type].most - ranges[type].least)) +
	       ranges[type].least;
}

static inline int64_t exact(const struct tw_gpu_op *op, const struct sources *in, int source,
			    size_t lane)
{
	const struct tw_gen_operand *operand = &op->alu.accesses[1 + source].operand;
	tw_gpu_lane given = in->lanes[source][lane];
	int64_t value = operand->type == TW_GEN_UD ? (int64_t)given.bits : given.number;
	if (TW_LIKELY(!tw_gen_is_modified(operand)))
		return value;
	value = operand->is_absolute && value < 0 ? -value : value;
	return operand->is_inverted ? ~value : operand->is_negated ? -value : value;
}

static void flush(const struct tw_gpu_thread *thread, enum tw_gen_type type, tw_gpu_lane *lanes,
		  unsigned count)
{
	uint32_t keeps = type == TW_GEN_HF ? TW_GPU_KEEPS_HALF_DENORMALS : TW_GPU_KEEPS_DENORMALS;
	float least = type == TW_GEN_HF ? 0x1p-14f : 0x1p-126f;
	if (!(tw_gpu_word(thread, TW_GEN_CONTROL) & keeps))
		TW_GPU_EACH_LANE (i, count)
			lanes[i].bits &= fabsf(lanes[i].real) < least ? TW_GPU_SIGN : UINT32_MAX;
}

// Floats get their modifiers here.
static bool load(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op, uint32_t mask,
		 struct sources *in)
{
	static const tw_gpu_lane zeros[TW_GEN_LANES];
	uint32_t keeps = TW_GPU_KEEPS_DENORMALS | TW_GPU_KEEPS_HALF_DENORMALS;
	in->lanes[0] = in->lanes[1] = in->lanes[2] = zeros;
	for (unsigned source = 0; source < op->alu.sources; source++) {
		const struct tw_gpu_access *access = &op->alu.accesses[1 + source];
		tw_gpu_lane *room = in->room[source];
		const tw_gpu_lane *given = in->lanes[source] =
			access->load(thread, access, mask, room);
		if (!given)
			return false;
		if (!op->alu.reads_floats || (!tw_gen_is_modified(&access->operand) &&
					      !(~tw_gpu_word(thread, TW_GEN_CONTROL) & keeps)))
			continue;
		uint32_t kept = access->operand.is_absolute ? ~TW_GPU_SIGN : UINT32_MAX;
		uint32_t flipped = access->operand.is_negated ? TW_GPU_SIGN : 0;
		TW_GPU_EACH_LANE (i, access->lanes)
			room[i].bits = (given[i].bits & kept) ^ flipped;
		flush(thread, access->operand.type, room, access->lanes);
		in->lanes[source] = room;
	}
	return true;
}

static inline double value_of(const struct tw_gpu_op *op, const struct sources *in, int source,
			      size_t lane)
{
	return op->alu.reads_floats ? in->lanes[source][lane].real
				    : (double)exact(op, in, source, lane);
}

const struct tw_gpu_op *tw_gpu_fail_outside(struct tw_gpu_thread *thread)
{
	return tw_gpu_fail(thread, tw_error_new(TW_ERR_FORMAT,
						"an indirect address is outside the registers; a "
						"private array may be indexed past its end"));
}

static const struct tw_gpu_op *finish(struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
				      uint32_t mask, const tw_gpu_lane *out)
{
	const struct tw_gpu_access *access = &op->alu.accesses[0];
	enum tw_gen_type type = access->operand.type;
	if (!tw_gpu_store(thread, access, mask, out))
		return tw_gpu_fail_outside(thread);
	if (op->insn.condition && op->alu.formula->shape < TW_GPU_COMPARES) {
		uint32_t flags = 0;
		for (unsigned i = 0; i < access->lanes; i++)
			flags |= (uint32_t)tw_gpu_holds(op->insn.condition,
							op->alu.gives_floats
								? (double)out[i].real
								: (double)wrap(out[i].bits, type),
							0)
				 << i;
		tw_gpu_set_flags(thread, op, mask, flags);
	}
	if (access->operand.place == TW_GEN_CONTROL)
		tw_gpu_adopt_rounding(thread);
	return op + 1;
}

static void convert_floats(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
			   tw_gpu_lane *out)
{
	enum tw_gen_type type = op->alu.accesses[0].operand.type;
	if (op->alu.gives_floats)
		flush(thread, type, out, op->insn.lanes);
	for (unsigned i = 0; (op->insn.saturates || !op->alu.gives_floats) && i < op->insn.lanes;
	     i++) {
		float value = isnan(out[i].real) ? 0 : out[i].real;
		if (op->alu.gives_floats)
			out[i].real = value > 0 ? TW_MIN(value, 1) : 0;
		else
			out[i].bits = (uint32_t)clamp(
				(int64_t)TW_MAX(TW_MIN(value, 0x1p40f), -0x1p40f), type);
	}
}

static tw_gpu_lane convert_integer(const struct tw_gpu_op *op, int64_t value)
{
	if (op->alu.gives_floats)
		return (tw_gpu_lane){ .real = (float)(op->insn.saturates ? value > 0 : value) };
	return (tw_gpu_lane){ (uint32_t)(op->insn.saturates
						 ? clamp(value, op->alu.accesses[0].operand.type)
						 : value) };
}

// The accumulator, laid out as the destination is.
static bool init_accumulator(struct tw_gpu_access *access, struct tw_gen_operand like,
			     unsigned lanes)
{
	like.form = TW_GEN_DIRECT;
	like.place = TW_GEN_ACCUMULATOR + like.place % TW_GEN_REGISTER_BYTES;
	return tw_gpu_access_init(access, like, lanes);
}

static void compute_exactly(struct tw_gpu_thread *thread, const struct tw_gpu_op *op, uint32_t mask,
			    const struct sources *in, tw_gpu_lane *out)
{
	const struct tw_gpu_formula *formula = op->alu.formula;
	unsigned bits = formula->shape == TW_GPU_LOOKS_UP
				? op->insn.function
				: 8 * tw_gen_type_bytes(op->alu.accesses[1].operand.type);
	tw_gpu_lane high[TW_GEN_LANES];
	TW_GPU_EACH_LANE (i, op->insn.lanes) {
		int64_t value = formula->wide(exact(op, in, 0, i), exact(op, in, 1, i),
					      exact(op, in, 2, i), bits);
		out[i] = convert_integer(op, value);
		high[i].bits = (uint32_t)((uint64_t)value >> 32);
	}
	if (!op->insn.writes_accumulator)
		return;
	tw_gpu_store(thread, &op->alu.accesses[3], mask,
		     formula->shape == TW_GPU_CARRIES ? high : out);
	if (formula->shape == TW_GPU_GIVES_HIGH)
		memcpy(out, high, op->insn.lanes * sizeof *out);
}

static const struct tw_gpu_op *run_formula(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	uint32_t mask = tw_gpu_enabled(thread, op);
	struct sources in;
	tw_gpu_lane out[TW_GEN_LANES];
	if (!mask)
		return op + 1;
	if (!load(thread, op, mask, &in))
		return tw_gpu_fail_outside(thread);
	if (op->alu.narrow)
		op->alu.narrow(out, in.lanes, op->insn.lanes);
	else
		compute_exactly(thread, op, mask, &in, out);
	if (op->alu.reads_floats)
		convert_floats(thread, op, out);
	return finish(thread, op, mask, out);
}

static const struct tw_gpu_op *run_reading_enables(struct tw_gpu_thread *thread,
						   const struct tw_gpu_op *op)
{
	tw_gpu_set_word(thread, TW_GEN_ENABLES, thread->active);
	return run_formula(thread, op);
}

static const struct tw_gpu_op *run_compare(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	uint32_t mask = tw_gpu_enabled(thread, op), flags = 0;
	struct sources in;
	tw_gpu_lane out[TW_GEN_LANES];
	if (!load(thread, op, mask, &in))
		return tw_gpu_fail_outside(thread);
	for (unsigned i = 0; i < op->insn.lanes; i++) {
		out[i].number = -tw_gpu_holds(op->insn.condition, value_of(op, &in, 0, i),
					      value_of(op, &in, 1, i));
		flags |= out[i].bits & 1u << i;
	}
	tw_gpu_set_flags(thread, op, mask, flags);
	return finish(thread, op, mask, out);
}

static bool takes_first(const struct tw_gpu_op *op, const struct sources *in, size_t lane)
{
	if (op->alu.formula->shape == TW_GPU_SELECTS_BY_THIRD)
		return tw_gpu_holds(op->insn.condition, value_of(op, in, 2, lane), 0);
	return tw_gpu_prefers(op->insn.condition, value_of(op, in, 0, lane),
			      value_of(op, in, 1, lane));
}

static const struct tw_gpu_op *run_select(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	uint32_t firsts = tw_gpu_predicate(thread, op);
	uint32_t mask = tw_gpu_unmasked(thread, op) & (op->insn.condition ? firsts : UINT32_MAX);
	struct sources in;
	tw_gpu_lane out[TW_GEN_LANES] = { 0 };
	if (!load(thread, op, mask, &in))
		return tw_gpu_fail_outside(thread);
	for (unsigned i = 0; i < op->insn.lanes; i++) {
		int source = !(op->insn.condition ? takes_first(op, &in, i) : firsts >> i & 1);
		out[i] = op->alu.reads_floats ? in.lanes[source][i]
					      : convert_integer(op, exact(op, &in, source, i));
	}
	if (op->alu.reads_floats)
		convert_floats(thread, op, out);
	return finish(thread, op, mask, out);
}

static enum tw_gen_type as_bits(enum tw_gen_type type)
{
	return !tw_gen_type_is_float(type) || type == TW_GEN_VF ? type
	       : type == TW_GEN_DF                              ? TW_GEN_UQ
	       : type == TW_GEN_F                               ? TW_GEN_UD
								: TW_GEN_UW;
}

// The compiler copies integers as floats, so a plain copy must keep every bit.
static bool is_copy(const struct tw_gen_insn *insn)
{
	bool copies = !insn->condition && !insn->saturates &&
		      (!strcmp(insn->mnemonic, "mov") || !strcmp(insn->mnemonic, "sel"));
	for (unsigned i = 1; i < insn->operand_count; i++)
		copies &= insn->operands[i].type == insn->operands[0].type &&
			  !tw_gen_is_modified(&insn->operands[i]);
	return copies;
}

static bool init_accesses(struct tw_gpu_op *op)
{
	const struct tw_gen_insn *insn = &op->insn;
	const struct tw_gpu_formula *formula = op->alu.formula;
	op->alu.sources = formula->sources + (formula->shape == TW_GPU_ACCUMULATES);
	bool copies = is_copy(insn);
	for (unsigned i = 0; i <= formula->sources; i++) {
		struct tw_gen_operand operand = insn->operands[i];
		if (copies || (!i && formula->shape == TW_GPU_COMPARES))
			operand.type = as_bits(operand.type);
		// A packed vector is read as eight words, at the destination's stride in bytes.
		if (operand.type == TW_GEN_UV || operand.type == TW_GEN_V)
			operand.horizontal = (uint8_t)TW_MAX(
				insn->operands[0].vertical *
					tw_gen_type_bytes(insn->operands[0].type) / 2,
				1);
		// Writing the timer only pauses the thread, but there is no time to be read from
		// it.
		if (i && operand.place >= TW_GEN_TIMER)
			return false;
		if (!tw_gpu_access_init(&op->alu.accesses[i], operand, insn->lanes) ||
		    (!i && (operand.form == TW_GEN_IMMEDIATE || operand.type >= TW_GEN_UV)))
			return false;
	}
	if (formula->shape != TW_GPU_ACCUMULATES && !insn->writes_accumulator)
		return true;
	return formula->sources < 3 &&
	       init_accumulator(&op->alu.accesses[3], insn->operands[0], insn->lanes);
}

static void prepare_narrow(struct tw_gpu_op *op)
{
	const struct tw_gen_insn *insn = &op->insn;
	const struct tw_gpu_formula *formula = op->alu.formula;
	bool is_exact = insn->saturates || insn->writes_accumulator, reads_enables = false;
	for (unsigned i = 1; i <= formula->sources; i++) {
		const struct tw_gen_operand *operand = &op->alu.accesses[i].operand;
		is_exact |= tw_gen_is_modified(operand);
		reads_enables |= operand->place == TW_GEN_ENABLES;
	}
	if (op->alu.reads_floats ? !formula->real || insn->writes_accumulator : !formula->wide)
		return;
	op->alu.narrow = op->alu.reads_floats               ? formula->real
			 : is_exact || op->alu.gives_floats ? NULL
							    : formula->wrapping;
	if (formula->shape < TW_GPU_COMPARES)
		op->run = reads_enables ? run_reading_enables : run_formula;
	else if (!reads_enables && !insn->writes_accumulator)
		op->run = formula->shape == TW_GPU_COMPARES ? run_compare : run_select;
	else
		return;
	op->kind = TW_GPU_CALCULATES;
}

void tw_gpu_prepare_alu(struct tw_gpu_op *op)
{
	const struct tw_gen_insn *insn = &op->insn;
	const struct tw_gpu_formula *formula = op->alu.formula = tw_gpu_formula_find(insn);
	if (!formula || insn->operand_count <= formula->sources ||
	    insn->condition == TW_GEN_OVERFLOW ||
	    (insn->condition == TW_GEN_EARLY_OUT) != (formula->shape == TW_GPU_APPROXIMATES))
		return;
	if (formula->shape == TW_GPU_MULTIPLIES_MATRICES) {
		tw_gpu_prepare_matrix(op);
		return;
	}
	if (!init_accesses(op))
		return;
	bool is_wide = formula->shape == TW_GPU_APPROXIMATES;
	op->alu.gives_floats = tw_gen_type_is_float(op->alu.accesses[0].operand.type);
	op->alu.reads_floats = tw_gen_type_is_float(op->alu.accesses[1].operand.type);
	for (unsigned i = 0; i <= formula->sources; i++) {
		enum tw_gen_type type = op->alu.accesses[i].operand.type;
		if (i && tw_gen_type_is_float(type) != op->alu.reads_floats)
			return;
		is_wide |= tw_gen_type_bytes(type) == 8;
	}
	if (is_wide)
		tw_gpu_prepare_wide(op);
	else
		prepare_narrow(op);
	if (op->kind != TW_GPU_CALCULATES || secure_getenv("TRACEWALK_GPU_PLAIN"))
		return;
	if (is_wide)
		tw_gpu_prepare_wide_vector(op);
	else if (!tw_gpu_prepare_idiom(op))
		tw_gpu_prepare_vector(op);
}

unsigned tw_gpu_lane_elements(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
			      unsigned lane, bool written, struct tw_gpu_element *out)
{
	unsigned count = 0, place;
	if (op->alu.formula->shape == TW_GPU_MULTIPLIES_MATRICES)
		return tw_gpu_matrix_elements(op, lane, written, out);
	for (unsigned i = 0; i < TW_COUNT(op->alu.accesses) && lane < op->insn.lanes; i++) {
		const struct tw_gpu_access *access = &op->alu.accesses[i];
		enum tw_gen_form form = access->operand.form;
		bool is_used = written ? !i || (i == 3 && op->insn.writes_accumulator)
				       : i && i <= op->alu.sources;
		if (is_used && form != TW_GEN_NULL && form != TW_GEN_IMMEDIATE &&
		    tw_gpu_find_place(thread, access, lane, &place))
			out[count++] = (struct tw_gpu_element){
				(uint16_t)place,
				op->insn.operands[i > op->alu.formula->sources ? 0 : i].type
			};
	}
	return count;
}
