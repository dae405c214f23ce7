// Counts instructions by opcode and type, the commonest first.
#include "common.h"

struct kind {
	uint32_t opcode, type;
	count runs;
};

static void on_block(uint32_t tile, uint32_t tid, GTReplayIns ins, GTReplayState state, void *row)
{
	((struct row *)row)->runs++;
}

static void on_build(GTReplayKernel kernel)
{
	EACH_BLOCK (bbl, kernel) {
		GTReplayIns head = GTReplay_InsHead(bbl);
		GTReplay_RegisterCallbackBeforeIns(kernel, head, on_block, row_of(head));
	}
}

static int commoner_first(const void *one, const void *other)
{
	const struct kind *a = one, *b = other;
	if (a->runs != b->runs)
		return a->runs < b->runs ? 1 : -1;
	return a->opcode != b->opcode ? (int)(a->opcode - b->opcode) : (int)(a->type - b->type);
}

static void on_complete(GTReplayKernel kernel)
{
	size_t types = GTReplay_NumDataTypes(), size = GTReplay_NumOpcodes() * types;
	struct kind *kinds = need(calloc(size, sizeof *kinds));
	count total = 0;
	EACH_INS (ins, kernel) {
		uint32_t opcode = GTReplay_Opcode(ins), type = GTReplay_DataType(ins);
		struct kind *kind = &kinds[opcode * types + type];
		count runs = row_of(GTReplay_InsHead(bbl_))->runs;
		*kind = (struct kind){ opcode, type, kind->runs + runs };
		total += runs;
	}
	qsort(kinds, size, sizeof *kinds, commoner_first);
	print_title("imix", kernel);
	printf(" %llu instructions\n%12s %6s  %-7s %s\n", total, "runs", "share", "opcode", "type");
	for (const struct kind *kind = kinds; kind < kinds + size && kind->runs; kind++)
		printf("%12llu %5.1f%%  %-7s %s\n", kind->runs, percent(kind->runs, total),
		       GTReplay_OpcodeName(kind->opcode),
		       kind->type == GED_DATA_TYPE_INVALID ? "-"
							   : GTReplay_DataTypeName(kind->type));
	free(kinds);
}

void GTReplay_Entry(int argc, const char *argv[])
{
	start(argc, argv, on_build, on_complete);
}
