// Counts the instructions of each launch, with one callback for each basic block.
#include "gtreplay_client.h"

static unsigned long long total;

static void on_block(uint32_t tile, uint32_t tid, GTReplayIns ins, GTReplayState state, void *size)
{
	total += (uintptr_t)size;
}

static void on_build(GTReplayKernel kernel)
{
	total = 0;
	for (GTReplayBbl bbl = GTReplay_BblHead(kernel); GTReplay_BblValid(bbl);
	     bbl = GTReplay_BblNext(bbl)) {
		GTReplayIns head = GTReplay_InsHead(bbl);
		uintptr_t size = 0;
		for (GTReplayIns ins = head; GTReplay_InsValid(ins); ins = GTReplay_InsNext(ins))
			size++;
		GTReplay_RegisterCallbackBeforeIns(kernel, head, on_block, (void *)size);
	}
}

static void on_complete(GTReplayKernel kernel)
{
	uint32_t size;
	GTReplay_GetKernelName(kernel, &size, NULL);
	char *name = malloc(size);
	GTREPLAY_ASSERT(name);
	GTReplay_GetKernelName(kernel, &size, name);
	printf("icount %s: %llu instructions\n", name, total);
	free(name);
}

void GTReplay_Entry(int argc, const char *argv[])
{
	ConfigureGTReplay(argc, argv);
	GTReplay_RegisterOnKernelBuildCallback(on_build);
	GTReplay_RegisterOnKernelCompleteCallback(on_complete);
	GTReplay_Start();
}
