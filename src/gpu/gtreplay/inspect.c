// What a tool can ask without running anything: blocks, instructions, messages and the device.
#include "gpu/gtreplay/handles.h"

#define NAME(name) #name,

static const char *const opcode_names[] = { TW_GED_OPCODES(NAME) };
static const char *const type_names[] = { TW_GED_DATA_TYPES(NAME) };

static GED_OPCODE opcode_of(const char *mnemonic)
{
	size_t size = strcspn(mnemonic, ".");
	GED_OPCODE opcode = 0;
	while (opcode < GED_OPCODE_INVALID &&
	       (strncmp(opcode_names[opcode], mnemonic, size) != 0 || opcode_names[opcode][size]))
		opcode++;
	return opcode;
}

static enum tw_tool_family family_of(GED_OPCODE opcode)
{
	if (opcode >= GED_OPCODE_jmpi && opcode <= GED_OPCODE_join)
		return TW_TOOL_BRANCHES;
	if (tw_starts_with(opcode_names[opcode], "send"))
		return TW_TOOL_SENDS;
	return opcode <= GED_OPCODE_illegal || opcode == GED_OPCODE_wait ||
			       opcode == GED_OPCODE_sync || opcode == GED_OPCODE_nop ||
			       opcode == GED_OPCODE_INVALID
		       ? TW_TOOL_IDLES
		       : TW_TOOL_OPERATES;
}

static void survey_insn(struct tw_tool_launch *launch, struct tw_tool_insn *insn)
{
	const struct tw_gpu_kernel *kernel = launch->launch->kernel;
	struct tw_gpu_op *op = insn->op = &kernel->ops[insn - launch->insns];
	insn->launch = launch;
	insn->run = op->run;
	insn->opcode = opcode_of(op->insn.mnemonic);
	insn->family = family_of(insn->opcode);
	insn->is_wait = insn->opcode == GED_OPCODE_wait || !strcmp(op->insn.mnemonic, "sync.bar");
	if (op->kind == TW_GPU_SENDS)
		insn->message = op->send.message;
	insn[1].starts_block |= insn->family == TW_TOOL_BRANCHES || op->insn.ends_thread;
	for (unsigned i = 0; insn->family == TW_TOOL_BRANCHES && i < op->insn.operand_count; i++) {
		const struct tw_gen_operand *label = &op->insn.operands[i];
		const struct tw_gpu_op *target = tw_gpu_kernel_find(kernel, (uint64_t)label->value);
		if (target && label->form == TW_GEN_IMMEDIATE)
			launch->insns[target - kernel->ops].starts_block = true;
	}
}

struct tw_error *tw_tool_launch_survey(struct tw_tool_launch *launch)
{
	size_t count = launch->launch->kernel->code.insns.count;
	TW_NEED(launch->blocks = calloc(count + 1, sizeof *launch->blocks));
	TW_NEED(launch->insns = calloc(count + 1, sizeof *launch->insns));
	launch->insns[0].starts_block = launch->insns[count].starts_block = true;
	for (size_t i = 0; i < count; i++)
		survey_insn(launch, &launch->insns[i]);
	for (size_t i = 0, blocks = 0; i < count; i++)
		if (launch->insns[i].starts_block)
			launch->blocks[blocks++].head = &launch->insns[i];
	return NULL;
}

GTReplayBbl GTReplay_BblHead(GTReplayKernel kernel)
{
	return kernel ? kernel->blocks : NULL;
}

GTReplayBbl GTReplay_BblNext(GTReplayBbl bbl)
{
	return bbl && bbl[1].head ? bbl + 1 : NULL;
}

bool GTReplay_BblValid(GTReplayBbl bbl)
{
	return bbl;
}

GTReplayIns GTReplay_InsHead(GTReplayBbl bbl)
{
	return bbl ? bbl->head : NULL;
}

GTReplayIns GTReplay_InsNext(GTReplayIns ins)
{
	return ins && !ins[1].starts_block ? ins + 1 : NULL;
}

bool GTReplay_InsValid(GTReplayIns ins)
{
	return ins;
}

uint32_t GTReplay_InsId(GTReplayIns ins)
{
	return ins ? (uint32_t)(ins - ins->launch->insns) : UINT32_MAX;
}

void GTReplay_GetKernelName(GTReplayKernel kernel, uint32_t *size, char *buf)
{
	if (!kernel || !size)
		return;
	*size = (uint32_t)strlen(kernel->launch->name) + 1;
	if (buf)
		memcpy(buf, kernel->launch->name, *size);
}

uint32_t GTReplay_GetGroupSize(GTReplayKernel kernel)
{
	return kernel ? kernel->launch->threads : 0;
}

uint32_t GTReplay_GetModel(GTReplayKernel kernel)
{
	return kernel ? kernel->launch->model->tool_model : GED_MODEL_INVALID;
}

uint32_t GTReplay_MaxNumOfTiles(GTReplayKernel kernel)
{
	return kernel ? 1 : 0;
}

uint32_t GTReplay_MaxNumOfHWThreads(uint32_t model)
{
	const struct tw_gpu_model *found = tw_gpu_model_of_tool(model);
	return found ? found->slices * found->duals * found->subslices * found->units *
			       found->threads
		     : 0;
}

uint32_t GTReplay_RegisterWidth(uint32_t model)
{
	return tw_gpu_model_of_tool(model) ? TW_GEN_REGISTER_BYTES : 0;
}

void GTReplay_ConvertTidToComponents(uint32_t model, uint32_t tid, uint32_t *slice,
				     uint32_t *dualSubSlice, uint32_t *subSlice, uint32_t *euid,
				     uint32_t *id)
{
	const struct tw_gpu_model *found = tw_gpu_model_of_tool(model);
	if (!found || tid >= GTReplay_MaxNumOfHWThreads(model))
		return;
	uint32_t *const parts[] = { id, euid, subSlice, dualSubSlice, slice };
	const uint32_t counts[] = { found->threads, found->units, found->subslices, found->duals,
				    found->slices };
	for (size_t i = 0; i < TW_COUNT(parts); tid /= counts[i++])
		if (parts[i])
			*parts[i] = tid % counts[i];
}

uint32_t GTReplay_Opcode(GTReplayIns ins)
{
	return ins ? ins->opcode : GED_OPCODE_INVALID;
}

uint32_t GTReplay_GetOpcode(GTReplayIns ins)
{
	return GTReplay_Opcode(ins);
}

uint32_t GTReplay_NumOpcodes(void)
{
	return TW_COUNT(opcode_names);
}

uint32_t GTReplay_NumDataTypes(void)
{
	return TW_COUNT(type_names);
}

const char *GTReplay_OpcodeName(uint32_t opcode)
{
	return opcode_names[TW_MIN(opcode, GED_OPCODE_INVALID)];
}

const char *GTReplay_DataTypeName(uint32_t type)
{
	return type_names[TW_MIN(type, GED_DATA_TYPE_INVALID)];
}

const char *GTReplay_Disasm(GTReplayIns ins)
{
	return ins ? ins->op->insn.text : "";
}

uint32_t GTReplay_InsOffset(GTReplayIns ins)
{
	return ins ? (uint32_t)ins->op->insn.offset : UINT32_MAX;
}

uint32_t GTReplay_GetInsIp(GTReplayIns ins)
{
	return ins ? ins->launch->launch->start + GTReplay_InsOffset(ins) : UINT32_MAX;
}

bool GTReplay_HasDestination(GTReplayIns ins)
{
	return ins && ins->op->insn.operands[0].form != TW_GEN_NULL &&
	       (ins->family <= TW_TOOL_SENDS || ins->opcode == GED_OPCODE_call ||
		ins->opcode == GED_OPCODE_calla);
}

static GED_DATA_TYPE type_of(const struct tw_gen_operand *operand)
{
	static const GED_DATA_TYPE types[] = {
		[TW_GEN_UD] = GED_DATA_TYPE_ud, [TW_GEN_D] = GED_DATA_TYPE_d,
		[TW_GEN_UW] = GED_DATA_TYPE_uw, [TW_GEN_W] = GED_DATA_TYPE_w,
		[TW_GEN_UB] = GED_DATA_TYPE_ub, [TW_GEN_B] = GED_DATA_TYPE_b,
		[TW_GEN_F] = GED_DATA_TYPE_f,   [TW_GEN_HF] = GED_DATA_TYPE_hf,
		[TW_GEN_UV] = GED_DATA_TYPE_uv, [TW_GEN_V] = GED_DATA_TYPE_v,
		[TW_GEN_VF] = GED_DATA_TYPE_vf, [TW_GEN_BF] = GED_DATA_TYPE_bf,
		[TW_GEN_UQ] = GED_DATA_TYPE_uq, [TW_GEN_Q] = GED_DATA_TYPE_q,
		[TW_GEN_DF] = GED_DATA_TYPE_df, [TW_GEN_U4] = GED_DATA_TYPE_ub,
		[TW_GEN_S4] = GED_DATA_TYPE_b,  [TW_GEN_U2] = GED_DATA_TYPE_ub,
		[TW_GEN_S2] = GED_DATA_TYPE_b,
	};
	return operand->has_type ? types[operand->type] : GED_DATA_TYPE_INVALID;
}

uint32_t GTReplay_GetSrcDataType(GTReplayIns ins, uint32_t srcId)
{
	return ins && srcId < 3 && ins->family != TW_TOOL_SENDS
		       ? type_of(&ins->op->insn.operands[srcId + 1])
		       : GED_DATA_TYPE_INVALID;
}

uint32_t GTReplay_GetDstDataType(GTReplayIns ins)
{
	return GTReplay_HasDestination(ins) && ins->family != TW_TOOL_SENDS
		       ? type_of(ins->op->insn.operands)
		       : GED_DATA_TYPE_INVALID;
}

uint32_t GTReplay_DataType(GTReplayIns ins)
{
	uint32_t type = GTReplay_GetSrcDataType(ins, 0);
	return type == GED_DATA_TYPE_INVALID ? GTReplay_GetDstDataType(ins) : type;
}

bool GTReplay_IsOperational(GTReplayIns ins)
{
	return ins && ins->family == TW_TOOL_OPERATES;
}

bool GTReplay_IsWait(GTReplayIns ins)
{
	return ins && ins->is_wait;
}

bool GTReplay_IsSend(GTReplayIns ins)
{
	return ins && ins->family == TW_TOOL_SENDS;
}

bool GTReplay_IsEOT(GTReplayIns ins)
{
	return ins && ins->op->insn.ends_thread;
}

bool GTReplay_IsBarrierMsgSend(GTReplayIns ins)
{
	return ins && ins->message.request == TW_GPU_BARRIER;
}

bool GTReplay_IsMemoryFence(GTReplayIns ins)
{
	return ins && ins->message.request == TW_GPU_FENCE;
}

bool GTReplay_IsSendToMemory(GTReplayIns ins)
{
	return ins && tw_gpu_is_access(&ins->message);
}

bool GTReplay_IsAtomicSend(GTReplayIns ins)
{
	return ins && ins->message.request == TW_GPU_ATOMIC;
}

bool GTReplay_IsMemoryRead(GTReplayIns ins)
{
	return GTReplay_IsSendToMemory(ins) && !ins->message.writes;
}

bool GTReplay_IsMemoryWrite(GTReplayIns ins)
{
	return GTReplay_IsAtomicSend(ins) || (GTReplay_IsSendToMemory(ins) && ins->message.writes);
}

uint32_t GTReplay_GetMemorySurfaceId(GTReplayIns ins)
{
	return GTReplay_IsSendToMemory(ins) ? ins->message.surface : UINT32_MAX;
}

bool GTReplay_IsSlmSend(GTReplayIns ins)
{
	return GTReplay_GetMemorySurfaceId(ins) == TW_GPU_SHARED;
}

bool GTReplay_IsBtsSend(GTReplayIns ins)
{
	return GTReplay_GetMemorySurfaceId(ins) < TW_GPU_SURFACES;
}

uint32_t GTReplay_GetNumOfMemoryAccesses(GTReplayIns ins)
{
	return GTReplay_IsSendToMemory(ins) ? TW_MAX(ins->message.lanes, 1) : 0;
}

// From the first byte of a channel to its last component.
uint32_t GTReplay_GetMemoryAccessSize(GTReplayIns ins)
{
	if (!GTReplay_IsSendToMemory(ins))
		return 0;
	return ins->message.bytes * (32u - (unsigned)__builtin_clz(ins->message.elements | 1u));
}
