// dpas: the destination is the first source plus the third times the second, all being matrices.
//
// The destination and the first source have a row in each register, and a column in each lane. The
// second packs each column into its lane of successive registers. The third has its rows in order.
#include "gpu/alu.h"

#define REGISTER TW_GEN_REGISTER_BYTES
#define COLUMNS 8
#define MAX_ROWS 8
#define MAX_TERMS 64
#define DEPTH 8

enum {
	SUMS,
	ADDED,
	RIGHT,
	LEFT
};

// 0 for a type that no factor has.
static unsigned bits_of(const struct tw_gpu_op *op, unsigned operand)
{
	static const uint8_t sizes[TW_GEN_VF + 1] = {
		[TW_GEN_HF] = 16, [TW_GEN_BF] = 16, [TW_GEN_UB] = 8, [TW_GEN_B] = 8,
		[TW_GEN_U4] = 4,  [TW_GEN_S4] = 4,  [TW_GEN_U2] = 2, [TW_GEN_S2] = 2,
	};
	return sizes[op->insn.operands[operand].type];
}

// How many products make one sum.
static unsigned terms_of(const struct tw_gpu_op *op)
{
	unsigned bits = TW_MAX(bits_of(op, RIGHT), bits_of(op, LEFT));
	return DEPTH * 32 / TW_MAX(bits, 4);
}

static unsigned bytes_of(const struct tw_gpu_op *op, unsigned operand)
{
	unsigned rows = op->insn.function;
	return operand < RIGHT ? rows * REGISTER
			       : (operand == RIGHT ? COLUMNS : rows) * terms_of(op) *
					 bits_of(op, operand) / 8;
}

// The terms of a row or a column, whose words are `stride` bytes apart.
static void unpack(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op, unsigned operand,
		   unsigned offset, unsigned stride, tw_gpu_lane *out)
{
	enum tw_gen_type type = op->insn.operands[operand].type;
	unsigned bits = bits_of(op, operand), place = op->insn.operands[operand].place + offset;
	uint32_t sign = tw_gen_type_is_signed(type) ? (1u << bits) / 2 : 0;
	for (unsigned i = 0, terms = terms_of(op); i < terms; i++) {
		uint32_t term =
			tw_gpu_word(thread, place + i * bits / 32 * stride) >> i * bits % 32 &
			(uint32_t)tw_low_bits(bits);
		if (type == TW_GEN_HF)
			out[i].real = tw_gpu_from_half(term);
		else
			out[i].bits = type == TW_GEN_BF ? term << 16 : (term ^ sign) - sign;
	}
}

// Each stage adds two products of floats, and rounds once.
static tw_gpu_lane accumulate(const struct tw_gpu_op *op, tw_gpu_lane sum, const tw_gpu_lane *row,
			      const tw_gpu_lane *column)
{
	unsigned terms = terms_of(op);
	for (unsigned i = 0; op->alu.reads_floats && i < terms; i += 2)
		sum.real = (float)((double)row[i].real * column[i].real +
				   (double)row[i + 1].real * column[i + 1].real + sum.real);
	for (unsigned i = 0; !op->alu.reads_floats && i < terms; i++)
		sum.bits += row[i].bits * column[i].bits;
	return sum;
}

static const struct tw_gpu_op *run_matrix(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	const struct tw_gen_operand *operands = op->insn.operands;
	unsigned rows = op->insn.function;
	uint32_t mask = tw_gpu_enabled(thread, op);
	tw_gpu_lane left[MAX_ROWS][MAX_TERMS], right[COLUMNS][MAX_TERMS];
	tw_gpu_lane sums[MAX_ROWS][COLUMNS] = { 0 };
	if (operands[ADDED].form)
		memcpy(sums, thread->registers + operands[ADDED].place, bytes_of(op, ADDED));
	for (unsigned row = 0; row < rows; row++)
		unpack(thread, op, LEFT, row * bytes_of(op, LEFT) / rows, 4, left[row]);
	for (unsigned column = 0; column < COLUMNS; column++)
		unpack(thread, op, RIGHT, 4 * column, REGISTER, right[column]);
	for (; mask; mask &= mask - 1) {
		unsigned column = (unsigned)__builtin_ctz(mask);
		for (unsigned row = 0; row < rows; row++)
			tw_gpu_set_word(
				thread, operands[SUMS].place + row * REGISTER + 4 * column,
				accumulate(op, sums[row][column], left[row], right[column]).bits);
	}
	return op + 1;
}

unsigned tw_gpu_matrix_elements(const struct tw_gpu_op *op, unsigned lane, bool written,
				struct tw_gpu_element *out)
{
	unsigned count = 0;
	for (unsigned i = written ? SUMS : ADDED; i <= (written ? SUMS : LEFT); i++) {
		const struct tw_gen_operand *operand = &op->alu.accesses[i].operand;
		for (unsigned at = i == LEFT ? 0 : 4 * lane;
		     operand->form && lane < COLUMNS && at < bytes_of(op, i);
		     at += i == LEFT ? 4 : REGISTER)
			out[count++] = (struct tw_gpu_element){ (uint16_t)(operand->place + at),
								operand->type };
	}
	return count;
}

// An access is the first register of a matrix, with the factors as the words that pack them.
static bool init_access(struct tw_gpu_op *op, unsigned index)
{
	struct tw_gen_operand operand = op->insn.operands[index];
	bool is_absent = index == ADDED && !operand.form;
	if (index >= RIGHT)
		operand.type = TW_GEN_UD;
	else if (!is_absent && (tw_gen_type_bytes(operand.type) != 4 ||
				tw_gen_type_is_float(operand.type) != op->alu.reads_floats))
		return false;
	operand.vertical = operand.width = 1;
	return (is_absent || (operand.form == TW_GEN_DIRECT &&
			      operand.place + bytes_of(op, index) <= TW_GEN_ACCUMULATOR)) &&
	       tw_gpu_access_init(&op->alu.accesses[index], operand, COLUMNS);
}

void tw_gpu_prepare_matrix(struct tw_gpu_op *op)
{
	const struct tw_gen_insn *insn = &op->insn;
	op->alu.sources = LEFT;
	op->alu.gives_floats = op->alu.reads_floats = bits_of(op, LEFT) == 16;
	if (insn->lanes != COLUMNS || !insn->function || insn->function > MAX_ROWS ||
	    insn->condition || insn->saturates || insn->writes_accumulator || !bits_of(op, LEFT) ||
	    !bits_of(op, RIGHT) || (bits_of(op, RIGHT) == 16) != op->alu.reads_floats)
		return;
	for (unsigned i = SUMS; i <= LEFT; i++)
		if (!init_access(op, i))
			return;
	op->run = run_matrix;
	op->kind = TW_GPU_CALCULATES;
}
