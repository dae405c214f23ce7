// Counts the bits of destination registers that each instruction changes.
#include "common.h"

#define MOST_BYTES 1024

// No other instruction runs between the two callbacks of one.
static uint8_t before[MOST_BYTES];

// Gives the size, and how many bits the instruction writes.
static size_t read_destination(GTReplayIns ins, GTReplayState state, uint8_t *bytes, count *bits)
{
	uint32_t mask = GTReplay_DynamicExecMask(ins, state), elements = 0, width = 0;
	if (GTReplay_IsSend(ins)) {
		GTReplay_GetSendDestination(ins, state, bytes, &elements, &width);
		*bits = mask ? 8ull * elements * width : 0;
	} else {
		GTReplay_GetDestination(ins, state, mask, bytes, &elements, &width);
		*bits = 8ull * (count)__builtin_popcount(mask) * width;
	}
	return (size_t)elements * width;
}

static void on_before(uint32_t tile, uint32_t tid, GTReplayIns ins, GTReplayState state, void *row)
{
	count bits;
	read_destination(ins, state, before, &bits);
}

static void on_after(uint32_t tile, uint32_t tid, GTReplayIns ins, GTReplayState state,
		     void *argument)
{
	struct row *row = argument;
	uint8_t after[MOST_BYTES];
	count bits;
	size_t size = read_destination(ins, state, after, &bits);
	row->runs++;
	row->amounts[1] += bits;
	for (size_t i = 0; i < size; i += 8) {
		uint64_t changed = 0;
		for (size_t byte = i; byte < i + 8 && byte < size; byte++)
			changed = changed << 8 | (uint8_t)(before[byte] ^ after[byte]);
		row->amounts[0] += (count)__builtin_popcountll(changed);
	}
}

static void on_build(GTReplayKernel kernel)
{
	EACH_INS (ins, kernel) {
		if (!GTReplay_HasDestination(ins))
			continue;
		GTReplay_RegisterCallbackBeforeIns(kernel, ins, on_before, NULL);
		GTReplay_RegisterCallbackAfterIns(kernel, ins, on_after, row_of(ins));
	}
}

static void on_complete(GTReplayKernel kernel)
{
	struct row sum = sum_rows(kernel);
	print_title("toggle", kernel);
	printf(" %llu of %llu bits written changed, %.1f%%\n%12s %12s %6s  %6s  %s\n",
	       sum.amounts[0], sum.amounts[1], percent(sum.amounts[0], sum.amounts[1]), "runs",
	       "toggles", "share", "offset", "instruction");
	print_shares(kernel);
}

void GTReplay_Entry(int argc, const char *argv[])
{
	start(argc, argv, on_build, on_complete);
}
