// Counts operations by type: one for each active channel, or two for a multiply and add. Moves
// are left out.
#include "common.h"

static unsigned weight_of(GTReplayIns ins)
{
	uint32_t opcode = GTReplay_Opcode(ins);
	if (!GTReplay_IsOperational(ins) || opcode == GED_OPCODE_mov || opcode == GED_OPCODE_movi)
		return 0;
	return opcode == GED_OPCODE_mad || opcode == GED_OPCODE_mac ? 2 : 1;
}

static void on_build(GTReplayKernel kernel)
{
	EACH_INS (ins, kernel)
		if (weight_of(ins))
			GTReplay_RegisterCallbackBeforeIns(kernel, ins, count_lanes, row_of(ins));
}

static void on_complete(GTReplayKernel kernel)
{
	count by_type[GED_DATA_TYPE_INVALID + 1] = { 0 }, total = 0;
	EACH_INS (ins, kernel) {
		by_type[GTReplay_DataType(ins)] += weight_of(ins) * row_of(ins)->amounts[0];
		total += weight_of(ins) * row_of(ins)->amounts[0];
	}
	print_title("ops", kernel);
	printf(" %llu operations\n%12s %6s  %s\n", total, "operations", "share", "type");
	for (uint32_t type = 0; type <= GED_DATA_TYPE_INVALID; type++)
		if (by_type[type])
			printf("%12llu %5.1f%%  %s\n", by_type[type], percent(by_type[type], total),
			       GTReplay_DataTypeName(type));
}

void GTReplay_Entry(int argc, const char *argv[])
{
	start(argc, argv, on_build, on_complete);
}
