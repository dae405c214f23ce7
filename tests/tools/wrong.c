// Gives every function wrong arguments. The results are those of the manuals and the header.
#include "gtreplay_client.h"

#define NONE UINT32_MAX
#define CHECK GTREPLAY_ASSERT

static union {
	uint8_t bytes[1024];
	uint16_t word;
	uint32_t dword;
	uint64_t qword;
} out;
static GTReplayKernel launch;
static GTReplayIns first;
static GTReplayState stale;
static unsigned checked;

static void check_untouched(void)
{
	for (size_t i = 0; i < sizeof out; i++)
		CHECK(out.bytes[i] == 0xa5);
	checked++;
}

static void never(uint32_t tile, uint32_t tid, GTReplayIns ins, GTReplayState state, void *arg)
{
	CHECK(!"called");
}

static void never_built(GTReplayKernel kernel)
{
	CHECK(!"called");
}

static void check_pair(GTReplayIns ins, GTReplayState state)
{
	CHECK(!GTReplay_DynamicExecMask(ins, state));
	CHECK(GTReplay_GetMemoryAccessAddr(ins, state, 0) == UINT64_MAX);
	GTReplay_GetMemoryWriteValue(ins, state, 0, out.bytes);
	GTReplay_GetDestination(ins, state, NONE, out.bytes, &out.dword, &out.dword);
	GTReplay_GetSrcOperand(ins, state, 0, out.bytes, &out.dword, &out.dword);
	GTReplay_GetSendDestination(ins, state, out.bytes, &out.dword, &out.dword);
}

// `past` is how many registers past the last that the element lies.
static void check_registers(GTReplayState state, uint32_t number, uint32_t past)
{
	CHECK(past || GTReplay_GetGrfReg(state, number, out.bytes) == NONE);
	CHECK(GTReplay_GetGrfRegByte(state, number, 32 * past, out.bytes) == NONE);
	CHECK(GTReplay_GetGrfRegWord(state, number, 16 * past, &out.word) == NONE);
	CHECK(GTReplay_GetGrfRegDword(state, number, 8 * past, &out.dword) == NONE);
	CHECK(GTReplay_GetGrfRegQword(state, number, 4 * past, &out.qword) == NONE);
}

static void check_state(GTReplayState state)
{
	check_pair(first, state);
	check_registers(state, 0, 0);
	GTReplay_SetThreadData(state, &out);
	GTReplay_GetThreadGroupId(state, &out.dword, &out.dword, &out.dword);
	CHECK(!GTReplay_GetThreadData(state) && GTReplay_GetBindingTablePointer(state) == NONE);
	CHECK(GTReplay_GetSlmId(state) == NONE && GTReplay_GetBarrierId(state) == NONE);
}

static void on_ins(uint32_t tile, uint32_t tid, GTReplayIns ins, GTReplayState state, void *arg)
{
	uint32_t accesses = GTReplay_GetNumOfMemoryAccesses(ins);
	check_pair(NULL, stale = state);
	check_registers(state, 128, 0);
	check_registers(state, 1u << 27, 0);
	check_registers(state, 0, 1);
	check_registers(state, 0, (1u << 27) - 1);
	CHECK(GTReplay_GetGrfReg(state, 0, NULL) == NONE);
	CHECK(GTReplay_GetMemoryAccessAddr(ins, state, accesses) == UINT64_MAX);
	GTReplay_GetMemoryWriteValue(ins, state, GTReplay_IsMemoryWrite(ins) ? accesses : 0,
				     out.bytes);
	GTReplay_GetMemoryWriteValue(ins, state, 0, NULL);
	GTReplay_GetSrcOperand(ins, state, 3, out.bytes, &out.dword, &out.dword);
	GTReplay_GetSrcOperand(ins, state, NONE, out.bytes, &out.dword, &out.dword);
	GTReplay_GetSrcOperand(ins, state, 0, NULL, &out.dword, &out.dword);
	GTReplay_GetDestination(ins, state, NONE, out.bytes, NULL, &out.dword);
	GTReplay_GetSendDestination(ins, state, out.bytes, &out.dword, NULL);
	GTReplay_GetThreadGroupId(state, NULL, NULL, NULL);
	GTReplay_RegisterCallbackAfterIns(launch, ins, never, NULL);
	GTReplay_Run(launch);
	check_untouched();
}

static void check_no_handles(void)
{
	bool (*const questions[])(GTReplayIns) = {
		GTReplay_InsValid,         GTReplay_IsOperational,
		GTReplay_IsWait,           GTReplay_IsSend,
		GTReplay_IsBarrierMsgSend, GTReplay_IsSendToMemory,
		GTReplay_IsMemoryRead,     GTReplay_IsMemoryWrite,
		GTReplay_IsMemoryFence,    GTReplay_IsAtomicSend,
		GTReplay_IsSlmSend,        GTReplay_IsBtsSend,
		GTReplay_HasDestination,   GTReplay_IsEOT,
	};
	for (size_t i = 0; i < sizeof questions / sizeof *questions; i++)
		CHECK(!questions[i](NULL));
	CHECK(GTReplay_InsOffset(NULL) == NONE && GTReplay_GetInsIp(NULL) == NONE);
	CHECK(GTReplay_InsId(NULL) == NONE && GTReplay_GetMemorySurfaceId(NULL) == NONE);
	CHECK(!GTReplay_GetNumOfMemoryAccesses(NULL) && !GTReplay_GetMemoryAccessSize(NULL));
	CHECK(GTReplay_GetOpcode(NULL) == GED_OPCODE_INVALID && !*GTReplay_Disasm(NULL));
	CHECK(GTReplay_DataType(NULL) == GED_DATA_TYPE_INVALID);
	CHECK(GTReplay_GetSrcDataType(first, NONE) == GED_DATA_TYPE_INVALID);
	CHECK(!strcmp(GTReplay_OpcodeName(NONE), "INVALID"));
	CHECK(!strcmp(GTReplay_DataTypeName(GTReplay_NumDataTypes()), "INVALID"));
	CHECK(!GTReplay_BblValid(GTReplay_BblHead(NULL)) && !GTReplay_BblNext(NULL));
	CHECK(!GTReplay_InsHead(NULL) && !GTReplay_InsNext(NULL));
	CHECK(!GTReplay_GetGroupSize(NULL) && !GTReplay_MaxNumOfTiles(NULL));
	CHECK(GTReplay_GetModel(NULL) == GED_MODEL_INVALID);
	CHECK(!GTReplay_MaxNumOfHWThreads(GED_MODEL_7) && !GTReplay_RegisterWidth(NONE));
	GTReplay_ConvertTidToComponents(GED_MODEL_7, 0, &out.dword, NULL, NULL, NULL, NULL);
	GTReplay_ConvertTidToComponents(GED_MODEL_TGL, 672, &out.dword, NULL, NULL, NULL, NULL);
	GTReplay_GetKernelName(NULL, &out.dword, (char *)out.bytes);
	GTReplay_GetKernelName(launch, NULL, (char *)out.bytes);
	GTReplay_Run(NULL);
	check_state(NULL);
}

static void on_build(GTReplayKernel kernel)
{
	memset(&out, 0xa5, sizeof out);
	first = GTReplay_InsHead(GTReplay_BblHead(launch = kernel));
	check_no_handles();
	GTReplay_RegisterOnKernelCompleteCallback(never_built);
	GTReplay_RegisterCallbackBeforeIns(NULL, first, never, NULL);
	GTReplay_RegisterCallbackBeforeIns(kernel, NULL, never, NULL);
	GTReplay_RegisterCallbackAfterIns(kernel, first, NULL, NULL);
	for (GTReplayBbl bbl = GTReplay_BblHead(kernel); bbl; bbl = GTReplay_BblNext(bbl))
		for (GTReplayIns ins = GTReplay_InsHead(bbl); ins; ins = GTReplay_InsNext(ins))
			GTReplay_RegisterCallbackBeforeIns(kernel, ins, on_ins, NULL);
}

static void on_complete(GTReplayKernel kernel)
{
	check_state(stale);
	check_untouched();
	printf("checked %u times\n", checked);
}

void GTReplay_Entry(int argc, const char *argv[])
{
	GTReplay_RegisterOnKernelBuildCallback(NULL);
	GTReplay_RegisterOnKernelBuildCallback(on_build);
	GTReplay_RegisterOnKernelCompleteCallback(on_complete);
	GTReplay_Start();
}
