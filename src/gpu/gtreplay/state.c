// What a tool can ask of a thread, during a callback.
#include "gpu/gtreplay/handles.h"

#define REGISTER TW_GEN_REGISTER_BYTES
#define REGISTERS (TW_GEN_ACCUMULATOR / REGISTER)

static bool is_live(const struct tw_tool_state *state)
{
	return state && state->thread;
}

static bool is_pair(const struct tw_tool_insn *insn, const struct tw_tool_state *state)
{
	return insn && is_live(state) && insn->launch == state->insn->launch;
}

static uint32_t mask_of(const struct tw_gpu_thread *thread, const struct tw_tool_insn *insn)
{
	return insn->opcode == GED_OPCODE_sel && !insn->op->insn.condition
		       ? tw_gpu_unmasked(thread, insn->op)
		       : tw_gpu_enabled(thread, insn->op);
}

void tw_tool_state_begin(struct tw_tool_state *state, struct tw_gpu_thread *thread,
			 struct tw_tool_insn *insn)
{
	state->thread = thread;
	state->insn = insn;
	state->mask = mask_of(thread, insn);
	if (insn->op->kind != TW_GPU_SENDS)
		return;
	insn->message = tw_gpu_message_now(thread, insn->op);
	state->has_payload =
		tw_gpu_is_access(&insn->message) &&
		tw_succeeded(tw_gpu_gather(thread, insn->op, &insn->message, state->payload));
}

uint32_t GTReplay_DynamicExecMask(GTReplayIns ins, GTReplayState state)
{
	if (!is_pair(ins, state))
		return 0;
	return ins == state->insn ? state->mask : mask_of(state->thread, ins);
}

static bool has_access(struct tw_tool_insn *insn, const struct tw_tool_state *state,
		       uint32_t access)
{
	return is_live(state) && insn == state->insn &&
	       access < GTReplay_GetNumOfMemoryAccesses(insn) && state->has_payload;
}

uint64_t GTReplay_GetMemoryAccessAddr(GTReplayIns ins, GTReplayState state, uint32_t accessId)
{
	if (!has_access(ins, state, accessId))
		return UINT64_MAX;
	const struct tw_gpu_message *message = &ins->message;
	struct tw_gpu_window window;
	uint64_t offset = tw_gpu_offset(message, state->payload, accessId);
	if (message->surface != TW_GPU_STATELESS)
		return message->surface == TW_GPU_SHARED ? (uint16_t)offset : offset;
	return tw_succeeded(tw_gpu_find_window(state->thread, message, state->payload, &window))
		       ? window.base + offset
		       : UINT64_MAX;
}

void GTReplay_GetMemoryWriteValue(GTReplayIns ins, GTReplayState state, uint32_t accessId,
				  uint8_t *data)
{
	if (!data || !has_access(ins, state, accessId) || !GTReplay_IsMemoryWrite(ins))
		return;
	const struct tw_gpu_message *message = &ins->message;
	const uint8_t *at =
		state->payload + message->data_offset + accessId * tw_gpu_slot_bytes(message);
	memset(data, 0, GTReplay_GetMemoryAccessSize(ins));
	if (message->request == TW_GPU_ATOMIC && !tw_gpu_atomic_operands(message->atomic))
		return;
	for (unsigned left = message->request == TW_GPU_BLOCK ? 1 : message->elements; left;
	     left &= left - 1, at += message->stride)
		memcpy(data + (size_t)__builtin_ctz(left) * message->bytes, at, message->bytes);
}

void GTReplay_GetSendDestination(GTReplayIns ins, GTReplayState state, uint8_t *dst,
				 uint32_t *numOfElements, uint32_t *elementWidth)
{
	if (!is_pair(ins, state) || !dst || !numOfElements || !elementWidth)
		return;
	size_t place = TW_MIN(ins->op->insn.operands[0].place, TW_GEN_ACCUMULATOR);
	size_t size = GTReplay_HasDestination(ins) ? ins->message.reply_registers * REGISTER : 0;
	size = TW_MIN(size, TW_GEN_ACCUMULATOR - place);
	memcpy(dst, state->thread->registers + place, size);
	*elementWidth = 4;
	*numOfElements = (uint32_t)size / 4;
}

static uint64_t element_of(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
			   unsigned operand, unsigned lane)
{
	const struct tw_gpu_access *access = &op->alu.accesses[operand];
	tw_gpu_lane room[TW_GEN_LANES];
	unsigned place;
	if (access->operand.type >= TW_GEN_UV)
		return access->load(thread, access, 0, room)[lane].bits;
	if (access->operand.form == TW_GEN_IMMEDIATE)
		return (uint64_t)op->insn.operands[operand].value;
	if (!tw_gpu_find_place(thread, access, lane, &place))
		return 0;
	return place == TW_GEN_ENABLES ? thread->active : tw_load(thread->registers + place, 8);
}

static void read_operand(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
			 unsigned operand, uint32_t mask, uint8_t *out, uint32_t *count,
			 uint32_t *width)
{
	const struct tw_gen_operand *parsed = &op->insn.operands[operand];
	*count = *width = 0;
	if (op->kind != TW_GPU_CALCULATES || parsed->form == TW_GEN_NULL ||
	    operand > op->alu.formula->sources)
		return;
	size_t lanes = *count = op->insn.lanes,
	       size = *width = tw_gen_type_bytes(op->alu.accesses[operand].operand.type);
	if (op->alu.accesses[operand].is_plain && !(op->all_lanes & ~mask) &&
	    parsed->place != TW_GEN_ENABLES) {
		memcpy(out, thread->registers + parsed->place, lanes * size);
		return;
	}
	for (unsigned lane = 0; lane < lanes; lane++) {
		uint64_t bits = mask >> lane & 1 ? element_of(thread, op, operand, lane) : 0;
		memcpy(out + lane * size, &bits, size);
	}
}

void GTReplay_GetDestination(GTReplayIns ins, GTReplayState state, uint32_t currentExecMask,
			     uint8_t *dst, uint32_t *numOfElements, uint32_t *elementWidth)
{
	if (is_pair(ins, state) && dst && numOfElements && elementWidth)
		read_operand(state->thread, ins->op, 0, currentExecMask, dst, numOfElements,
			     elementWidth);
}

void GTReplay_GetSrcOperand(GTReplayIns ins, GTReplayState state, uint32_t srcId, uint8_t *src,
			    uint32_t *numOfElements, uint32_t *elementWidth)
{
	if (is_pair(ins, state) && srcId < 3 && src && numOfElements && elementWidth)
		read_operand(state->thread, ins->op, srcId + 1, UINT32_MAX, src, numOfElements,
			     elementWidth);
}

static uint32_t read_register(const struct tw_tool_state *state, uint32_t number, uint32_t element,
			      void *out, size_t size)
{
	if (!is_live(state) || !out || number >= REGISTERS || element >= REGISTER / size)
		return UINT32_MAX;
	memcpy(out, state->thread->registers + (size_t)number * REGISTER + element * size, size);
	return 0;
}

uint32_t GTReplay_GetGrfReg(GTReplayState state, uint32_t regNum, uint8_t *dst)
{
	return read_register(state, regNum, 0, dst, REGISTER);
}

uint32_t GTReplay_GetGrfRegByte(GTReplayState state, uint32_t regNum, uint32_t regSubNum,
				uint8_t *reg)
{
	return read_register(state, regNum, regSubNum, reg, sizeof *reg);
}

uint32_t GTReplay_GetGrfRegWord(GTReplayState state, uint32_t regNum, uint32_t regSubNum,
				uint16_t *reg)
{
	return read_register(state, regNum, regSubNum, reg, sizeof *reg);
}

uint32_t GTReplay_GetGrfRegDword(GTReplayState state, uint32_t regNum, uint32_t regSubNum,
				 uint32_t *reg)
{
	return read_register(state, regNum, regSubNum, reg, sizeof *reg);
}

uint32_t GTReplay_GetGrfRegQword(GTReplayState state, uint32_t regNum, uint32_t regSubNum,
				 uint64_t *reg)
{
	return read_register(state, regNum, regSubNum, reg, sizeof *reg);
}

static struct tw_tool_datum *datum_of(const struct tw_tool_state *state)
{
	const struct tw_gpu_group *group = state->thread->group;
	struct tw_tool_datum *datum = state->insn->launch->data +
				      (size_t)state->tool * group->launch->threads +
				      tw_gpu_slot(state->thread);
	if (datum->group != group->number)
		*datum = (struct tw_tool_datum){ NULL, group->number };
	return datum;
}

void GTReplay_SetThreadData(GTReplayState state, void *data)
{
	if (is_live(state))
		datum_of(state)->pointer = data;
}

void *GTReplay_GetThreadData(GTReplayState state)
{
	return is_live(state) ? datum_of(state)->pointer : NULL;
}

void GTReplay_GetThreadGroupId(GTReplayState state, uint32_t *x, uint32_t *y, uint32_t *z)
{
	uint32_t *const parts[] = { x, y, z };
	for (size_t i = 0; is_live(state) && i < TW_COUNT(parts); i++)
		if (parts[i])
			*parts[i] = state->thread->group->id[i];
}

// One group is resident at a time, so it has the first of each.
uint32_t GTReplay_GetSlmId(GTReplayState state)
{
	return is_live(state) ? 0 : UINT32_MAX;
}

uint32_t GTReplay_GetBarrierId(GTReplayState state)
{
	return GTReplay_GetSlmId(state);
}

uint32_t GTReplay_GetBindingTablePointer(GTReplayState state)
{
	return is_live(state) ? state->thread->group->launch->binding_table : UINT32_MAX;
}
