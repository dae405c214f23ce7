// What the tools that ship have in common: a row of counts for each instruction.
#ifndef TOOLS_COMMON_H
#define TOOLS_COMMON_H

#include "gtreplay_client.h"

#define EACH_BLOCK(bbl, kernel)                                                                    \
	for (GTReplayBbl(bbl) = GTReplay_BblHead(kernel); GTReplay_BblValid(bbl);                  \
	     (bbl) = GTReplay_BblNext(bbl))
#define EACH_INS(ins, kernel)                                                                      \
	EACH_BLOCK (bbl_, kernel)                                                                  \
		for (GTReplayIns(ins) = GTReplay_InsHead(bbl_); GTReplay_InsValid(ins);            \
		     (ins) = GTReplay_InsNext(ins))

typedef unsigned long long count;

// What its two amounts are is up to the tool.
struct row {
	count runs, amounts[2];
};

static struct row *rows;

static inline void *need(void *allocated)
{
	GTREPLAY_ASSERT_MSG(allocated, "out of memory");
	return allocated;
}

static inline struct row *row_of(GTReplayIns ins)
{
	return &rows[GTReplay_InsId(ins)];
}

static inline void make_rows(GTReplayKernel kernel)
{
	size_t size = 1;
	EACH_INS (ins, kernel)
		size++;
	free(rows);
	rows = need(calloc(size, sizeof *rows));
}

__attribute__((destructor)) static void free_rows(void)
{
	free(rows);
}

static inline struct row sum_rows(GTReplayKernel kernel)
{
	struct row sum = { 0 };
	EACH_INS (ins, kernel) {
		sum.runs += row_of(ins)->runs;
		sum.amounts[0] += row_of(ins)->amounts[0];
		sum.amounts[1] += row_of(ins)->amounts[1];
	}
	return sum;
}

// Counts the run, and its active channels as the first amount.
static inline void count_lanes(uint32_t tile, uint32_t tid, GTReplayIns ins, GTReplayState state,
			       void *argument)
{
	struct row *row = argument;
	row->runs++;
	row->amounts[0] += (count)__builtin_popcount(GTReplay_DynamicExecMask(ins, state));
}

static inline double percent(count part, count whole)
{
	return whole ? 100 * (double)part / (double)whole : 0;
}

// Begins the line that begins a launch's report.
static inline void print_title(const char *tool, GTReplayKernel kernel)
{
	uint32_t size = 0;
	GTReplay_GetKernelName(kernel, &size, NULL);
	char *name = need(malloc(size + 1));
	GTReplay_GetKernelName(kernel, &size, name);
	printf("%s %s:", tool, name);
	free(name);
}

// Ends a row.
static inline void print_ins(GTReplayIns ins)
{
	printf("  %#6x  %s\n", GTReplay_InsOffset(ins), GTReplay_Disasm(ins));
}

// For each instruction that has a second amount: its runs, its first, and that as a share.
static inline void print_shares(GTReplayKernel kernel)
{
	EACH_INS (ins, kernel) {
		const struct row *row = row_of(ins);
		if (!row->amounts[1])
			continue;
		printf("%12llu %12llu %5.1f%%", row->runs, row->amounts[0],
		       percent(row->amounts[0], row->amounts[1]));
		print_ins(ins);
	}
}

static inline void start(int argc, const char *argv[], GTReplayKernelCallback *on_build,
			 GTReplayKernelCallback *on_complete)
{
	ConfigureGTReplay(argc, argv);
	GTReplay_RegisterOnKernelBuildCallback(make_rows);
	GTReplay_RegisterOnKernelBuildCallback(on_build);
	GTReplay_RegisterOnKernelCompleteCallback(on_complete);
	GTReplay_Start();
}

#endif
