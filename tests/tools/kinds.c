// Prints each instruction that ran with a channel on, once for each launch.
#include "gtreplay_client.h"

static bool has_run[1 << 20];

static void on_ins(uint32_t tile, uint32_t tid, GTReplayIns ins, GTReplayState state, void *seen)
{
	if (*(bool *)seen ||
	    !(GTReplay_DynamicExecMask(ins, state) || !GTReplay_IsOperational(ins)))
		return;
	*(bool *)seen = true;
	printf("ran: %s\n", GTReplay_Disasm(ins));
}

static void on_build(GTReplayKernel kernel)
{
	for (GTReplayBbl bbl = GTReplay_BblHead(kernel); bbl; bbl = GTReplay_BblNext(bbl))
		for (GTReplayIns ins = GTReplay_InsHead(bbl); ins; ins = GTReplay_InsNext(ins)) {
			bool *seen = &has_run[GTReplay_InsId(ins)];
			*seen = false;
			GTReplay_RegisterCallbackBeforeIns(kernel, ins, on_ins, seen);
		}
}

void GTReplay_Entry(int argc, const char *argv[])
{
	GTReplay_RegisterOnKernelBuildCallback(on_build);
	GTReplay_Start();
}
