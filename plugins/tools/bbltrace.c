// Prints the blocks that each thread ran, in order, by their offsets. A block that repeats is
// folded, as in 0x40*3.
#include "common.h"

struct trace {
	uint32_t group[3];
	size_t size, room;
	struct visit {
		uint32_t offset;
		count repeats;
	} * visits;
};

// By tid.
static struct trace *traces;

static void on_block(uint32_t tile, uint32_t tid, GTReplayIns ins, GTReplayState state,
		     void *unused)
{
	struct trace *trace = &traces[tid];
	uint32_t offset = GTReplay_InsOffset(ins);
	if (!trace->size)
		GTReplay_GetThreadGroupId(state, trace->group, trace->group + 1, trace->group + 2);
	if (trace->size == trace->room) {
		trace->room = 2 * trace->room + 64;
		trace->visits = need(realloc(trace->visits, trace->room * sizeof *trace->visits));
	}
	if (!trace->size || trace->visits[trace->size - 1].offset != offset)
		trace->visits[trace->size++] = (struct visit){ offset, 0 };
	trace->visits[trace->size - 1].repeats++;
}

static void print_trace(uint32_t tid, const char *ending)
{
	struct trace *trace = &traces[tid];
	printf("group %u,%u,%u thread %u:", trace->group[0], trace->group[1], trace->group[2], tid);
	for (const struct visit *visit = trace->visits; trace->size; trace->size--, visit++) {
		printf(" 0x%x", visit->offset);
		if (visit->repeats > 1)
			printf("*%llu", visit->repeats);
	}
	puts(ending);
}

static void on_end(uint32_t tile, uint32_t tid, GTReplayIns ins, GTReplayState state, void *unused)
{
	print_trace(tid, "");
}

static void on_build(GTReplayKernel kernel)
{
	traces =
		need(calloc(GTReplay_MaxNumOfHWThreads(GTReplay_GetModel(kernel)), sizeof *traces));
	print_title("bbltrace", kernel);
	putchar('\n');
	EACH_BLOCK (bbl, kernel)
		GTReplay_RegisterCallbackBeforeIns(kernel, GTReplay_InsHead(bbl), on_block, NULL);
	EACH_INS (ins, kernel)
		if (GTReplay_IsEOT(ins))
			GTReplay_RegisterCallbackAfterIns(kernel, ins, on_end, NULL);
}

static void on_complete(GTReplayKernel kernel)
{
	for (uint32_t tid = 0; tid < GTReplay_MaxNumOfHWThreads(GTReplay_GetModel(kernel)); tid++) {
		if (traces[tid].size)
			print_trace(tid, " (not ended)");
		free(traces[tid].visits);
	}
	free(traces);
}

void GTReplay_Entry(int argc, const char *argv[])
{
	start(argc, argv, on_build, on_complete);
}
