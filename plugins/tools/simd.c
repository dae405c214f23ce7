// Shows how many of each instruction's channels were active. Instructions that ignore the mask,
// and branches, whose predicate turns no channel off, are left out.
#include "common.h"

// Only the text has the width, as in `(W) add (16|M0)`.
static count width_of(GTReplayIns ins)
{
	const char *text = GTReplay_Disasm(ins), *bar = strchr(text, '|');
	if (!bar || !strncmp(text, "(W", 2) ||
	    !(GTReplay_IsOperational(ins) || GTReplay_IsSend(ins)))
		return 0;
	while (bar > text && bar[-1] != '(')
		bar--;
	return strtoull(bar, NULL, 10);
}

static void on_build(GTReplayKernel kernel)
{
	EACH_INS (ins, kernel)
		if (width_of(ins))
			GTReplay_RegisterCallbackBeforeIns(kernel, ins, count_lanes, row_of(ins));
}

static void on_complete(GTReplayKernel kernel)
{
	EACH_INS (ins, kernel)
		row_of(ins)->amounts[1] = row_of(ins)->runs * width_of(ins);
	struct row sum = sum_rows(kernel);
	print_title("simd", kernel);
	printf(" %llu of %llu channels active, %.1f%%\n%12s %12s %6s  %6s  %s\n", sum.amounts[0],
	       sum.amounts[1], percent(sum.amounts[0], sum.amounts[1]), "runs", "channels",
	       "active", "offset", "instruction");
	print_shares(kernel);
}

void GTReplay_Entry(int argc, const char *argv[])
{
	start(argc, argv, on_build, on_complete);
}
