// Prints, as JSON Lines, the answer of every function of the interface.
#include "gtreplay_client.h"

#define NUMBER(function, ...) printf(",\"" #function "\":%u", GTReplay_##function(__VA_ARGS__))
#define TEXT(name, text) printf(",\"" name "\":\"%s\"", text)
#define UNTOUCHED 0xa5

static uint32_t model;
static bool is_static;

static void print_bytes(const void *bytes, size_t size)
{
	putchar('"');
	for (size_t i = 0; i < size; i++)
		printf("%02x", ((const uint8_t *)bytes)[i]);
	putchar('"');
}

static void print_static(GTReplayIns ins, unsigned block)
{
	printf("{\"type\":\"ins\",\"block\":%u", block);
	NUMBER(InsId, ins), NUMBER(InsOffset, ins), NUMBER(GetInsIp, ins);
	NUMBER(Opcode, ins), NUMBER(GetOpcode, ins), NUMBER(HasDestination, ins);
	NUMBER(IsOperational, ins), NUMBER(IsWait, ins), NUMBER(IsSend, ins), NUMBER(IsEOT, ins);
	NUMBER(IsBarrierMsgSend, ins), NUMBER(IsSendToMemory, ins), NUMBER(IsMemoryFence, ins);
	NUMBER(IsMemoryRead, ins), NUMBER(IsMemoryWrite, ins), NUMBER(IsAtomicSend, ins);
	NUMBER(IsSlmSend, ins), NUMBER(IsBtsSend, ins), NUMBER(GetMemorySurfaceId, ins);
	NUMBER(GetNumOfMemoryAccesses, ins), NUMBER(GetMemoryAccessSize, ins);
	TEXT("opcode", GTReplay_OpcodeName(GTReplay_Opcode(ins)));
	TEXT("text", GTReplay_Disasm(ins));
	TEXT("main", GTReplay_DataTypeName(GTReplay_DataType(ins)));
	printf(",\"types\":[\"%s\"", GTReplay_DataTypeName(GTReplay_GetDstDataType(ins)));
	for (uint32_t source = 0; source < 4; source++)
		printf(",\"%s\"", GTReplay_DataTypeName(GTReplay_GetSrcDataType(ins, source)));
	puts("]}");
}

// In each of the five ways.
static void print_registers(GTReplayState state)
{
	union {
		uint8_t bytes[128][32];
		uint16_t words[128][16];
		uint32_t dwords[128][8];
		uint64_t qwords[128][4];
	} whole, parts[4];
	uint32_t failed = 0;
	for (uint32_t r = 0; r < 128; r++) {
		failed |= GTReplay_GetGrfReg(state, r, whole.bytes[r]);
		for (uint32_t i = 0; i < 32; i++)
			failed |=
				GTReplay_GetGrfRegByte(state, r, i, &parts[0].bytes[r][i]) |
				GTReplay_GetGrfRegWord(state, r, i / 2, &parts[1].words[r][i / 2]) |
				GTReplay_GetGrfRegDword(state, r, i / 4,
							&parts[2].dwords[r][i / 4]) |
				GTReplay_GetGrfRegQword(state, r, i / 8,
							&parts[3].qwords[r][i / 8]);
	}
	GTREPLAY_ASSERT(!failed);
	for (int i = 0; i < 4; i++)
		GTREPLAY_ASSERT(!memcmp(whole.bytes, parts[i].bytes, sizeof whole));
	printf(",\"registers\":");
	print_bytes(&whole, sizeof whole);
}

static void print_operands(GTReplayIns ins, GTReplayState state)
{
	printf(",\"operands\":[");
	for (uint32_t i = 0; i < 5; i++) {
		uint8_t bytes[1024];
		uint32_t count, width;
		if (i == 0)
			GTReplay_GetDestination(ins, state, GTReplay_DynamicExecMask(ins, state),
						bytes, &count, &width);
		else if (i < 4)
			GTReplay_GetSrcOperand(ins, state, i - 1, bytes, &count, &width);
		else
			GTReplay_GetSendDestination(ins, state, bytes, &count, &width);
		printf("%s[%u,", i ? "," : "", width);
		print_bytes(bytes, (size_t)count * width);
		putchar(']');
	}
	printf("],\"accesses\":[");
	for (uint32_t i = 0; i < GTReplay_GetNumOfMemoryAccesses(ins); i++) {
		uint8_t bytes[256];
		printf("%s[%llu,", i ? "," : "",
		       (unsigned long long)GTReplay_GetMemoryAccessAddr(ins, state, i));
		GTReplay_GetMemoryWriteValue(ins, state, i, bytes);
		print_bytes(bytes, GTReplay_IsMemoryWrite(ins) * GTReplay_GetMemoryAccessSize(ins));
		putchar(']');
	}
	putchar(']');
}

static void on_ins(uint32_t tile, uint32_t tid, GTReplayIns ins, GTReplayState state, void *type)
{
	uint32_t n[8];
	uintptr_t calls = (uintptr_t)GTReplay_GetThreadData(state);
	GTReplay_SetThreadData(state, (void *)(calls + 1));
	GTReplay_GetThreadGroupId(state, n, n + 1, n + 2);
	GTReplay_ConvertTidToComponents(model, tid, n + 3, n + 4, n + 5, n + 6, n + 7);
	printf("{\"type\":\"%s\",\"tile\":%u,\"tid\":%u,\"calls\":%zu,\"group\":[%u,%u,%u],"
	       "\"place\":[%u,%u,%u,%u,%u]",
	       (const char *)type, tile, tid, calls, n[0], n[1], n[2], n[3], n[4], n[5], n[6],
	       n[7]);
	NUMBER(InsId, ins), NUMBER(DynamicExecMask, ins, state), NUMBER(GetSlmId, state);
	NUMBER(GetBarrierId, state), NUMBER(GetBindingTablePointer, state);
	volatile float one = 1, tiny = 0x1p-30f;
	GTREPLAY_ASSERT(one + tiny == one);
	print_registers(state);
	print_operands(ins, state);
	puts("}");
}

static void on_build(GTReplayKernel kernel)
{
	char name[64];
	uint32_t size, again;
	memset(name, UNTOUCHED, sizeof name);
	GTReplay_GetKernelName(kernel, &size, NULL);
	GTReplay_GetKernelName(kernel, &again, name);
	GTREPLAY_ASSERT(size == again && (uint8_t)name[size] == UNTOUCHED && !name[size - 1]);
	model = GTReplay_GetModel(kernel);
	printf("{\"type\":\"build\"");
	TEXT("name", name);
	NUMBER(GetModel, kernel), NUMBER(GetGroupSize, kernel), NUMBER(MaxNumOfTiles, kernel);
	NUMBER(MaxNumOfHWThreads, model), NUMBER(RegisterWidth, model);
	printf(",\"opcodes\":%u,\"types\":%u}\n", GTReplay_NumOpcodes(), GTReplay_NumDataTypes());
	unsigned block = 0;
	for (GTReplayBbl bbl = GTReplay_BblHead(kernel); GTReplay_BblValid(bbl);
	     bbl = GTReplay_BblNext(bbl), block++)
		for (GTReplayIns ins = GTReplay_InsHead(bbl); GTReplay_InsValid(ins);
		     ins = GTReplay_InsNext(ins)) {
			print_static(ins, block);
			if (is_static)
				continue;
			GTReplay_RegisterCallbackAfterIns(kernel, ins, on_ins, "after");
			GTReplay_RegisterCallbackBeforeIns(kernel, ins, on_ins, "before");
		}
}

static void on_complete(GTReplayKernel kernel)
{
	puts("{\"type\":\"complete\"}");
}

void GTReplay_Entry(int argc, const char *argv[])
{
	is_static = tw_gtreplay_knob("static", "leave out what runs");
	ConfigureGTReplay(argc, argv);
	GTReplay_RegisterOnKernelBuildCallback(on_build);
	GTReplay_RegisterOnKernelCompleteCallback(on_complete);
	GTReplay_Start();
}
