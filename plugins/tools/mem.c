// Counts the bytes and cache lines of each message to memory, and can list every access.
#include "common.h"

#define LINE_BYTES 64
// 32 accesses of up to 256 bytes, each of which may start anywhere.
#define MOST_LINES 160

static bool lists;

static const char *verb_of(GTReplayIns ins)
{
	return GTReplay_IsAtomicSend(ins)    ? "atomic"
	       : GTReplay_IsMemoryWrite(ins) ? "write"
					     : "read";
}

static void print_space(GTReplayIns ins)
{
	if (GTReplay_IsBtsSend(ins))
		printf(" %-6s buffer%-3u", verb_of(ins), GTReplay_GetMemorySurfaceId(ins));
	else
		printf(" %-6s %-9s", verb_of(ins), GTReplay_IsSlmSend(ins) ? "local" : "stateless");
}

static void list_access(uint32_t tid, GTReplayIns ins, GTReplayState state, uint32_t access)
{
	uint32_t x, y, z, size = GTReplay_GetMemoryAccessSize(ins);
	uint8_t value[256];
	GTReplay_GetThreadGroupId(state, &x, &y, &z);
	printf("%u,%u,%u %u.%-2u %#6x", x, y, z, tid, access, GTReplay_InsOffset(ins));
	print_space(ins);
	printf(" 0x%llx %u", (count)GTReplay_GetMemoryAccessAddr(ins, state, access), size);
	GTReplay_GetMemoryWriteValue(ins, state, access, value);
	for (uint32_t i = 0; GTReplay_IsMemoryWrite(ins) && i < size; i++)
		printf(i ? "%02x" : " %02x", value[i]);
	putchar('\n');
}

static void on_send(uint32_t tile, uint32_t tid, GTReplayIns ins, GTReplayState state,
		    void *argument)
{
	struct row *row = argument;
	uint32_t mask = GTReplay_DynamicExecMask(ins, state);
	uint32_t accesses = GTReplay_GetNumOfMemoryAccesses(ins);
	uint32_t size = GTReplay_GetMemoryAccessSize(ins);
	uint64_t lines[MOST_LINES];
	size_t line_count = 0;
	row->runs += mask && accesses;
	for (uint32_t access = 0; access < accesses; access++) {
		if (!(accesses == 1 ? mask : mask >> access & 1))
			continue;
		uint64_t address = GTReplay_GetMemoryAccessAddr(ins, state, access);
		row->amounts[0] += size;
		for (uint64_t line = address / LINE_BYTES;
		     line <= (address + size - 1) / LINE_BYTES && line_count < MOST_LINES; line++) {
			size_t seen = line_count;
			while (seen && lines[seen - 1] != line)
				seen--;
			if (!seen)
				lines[line_count++] = line;
		}
		if (lists)
			list_access(tid, ins, state, access);
	}
	row->amounts[1] += line_count;
}

static void on_build(GTReplayKernel kernel)
{
	EACH_INS (ins, kernel)
		if (GTReplay_IsSend(ins))
			GTReplay_RegisterCallbackBeforeIns(kernel, ins, on_send, row_of(ins));
}

static void on_complete(GTReplayKernel kernel)
{
	count read = 0, written = 0;
	EACH_INS (ins, kernel) {
		read += GTReplay_IsMemoryRead(ins) ? row_of(ins)->amounts[0] : 0;
		written += GTReplay_IsMemoryWrite(ins) ? row_of(ins)->amounts[0] : 0;
	}
	print_title("mem", kernel);
	printf(" %llu bytes read, %llu written\n%12s %12s %12s %-16s  %6s  %s\n", read, written,
	       "runs", "bytes", "lines", "access", "offset", "instruction");
	EACH_INS (ins, kernel) {
		const struct row *row = row_of(ins);
		if (!row->runs)
			continue;
		printf("%12llu %12llu %12llu", row->runs, row->amounts[0], row->amounts[1]);
		print_space(ins);
		print_ins(ins);
	}
}

void GTReplay_Entry(int argc, const char *argv[])
{
	const char *list = tw_gtreplay_knob("list", "print every access");
	GTREPLAY_ASSERT_MSG(!list || !*list || !strcmp(list, "0") || !strcmp(list, "1"),
			    "--list takes 0, 1 or nothing; put -- before the program or file");
	lists = list && *list != '0';
	start(argc, argv, on_build, on_complete);
}
