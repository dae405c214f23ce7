// What the handles of the GTReplay interface point to.
#ifndef TW_GPU_GTREPLAY_HANDLES_H
#define TW_GPU_GTREPLAY_HANDLES_H

#include "gpu/gtreplay/tools.h"
#include "gpu/send.h"

enum tw_tool_family {
	TW_TOOL_OPERATES,
	TW_TOOL_SENDS,
	TW_TOOL_BRANCHES,
	TW_TOOL_IDLES,
};

struct tw_tool_callback {
	GTReplayInsCallback *call;
	void *argument;
	uint32_t tool;
};

typedef TW_VEC(struct tw_tool_callback) tw_tool_callbacks;

struct tw_tool_insn {
	struct tw_tool_launch *launch;
	struct tw_gpu_op *op;
	// The operation's own handler.
	tw_gpu_handler *run;
	tw_tool_callbacks before, after;
	uint8_t opcode, family;
	bool starts_block, is_wait;
	// Zeroed if it is no send.
	struct tw_gpu_message message;
};

struct tw_tool_block {
	struct tw_tool_insn *head;
};

struct tw_tool_state {
	// NULL outside callbacks.
	struct tw_gpu_thread *thread;
	struct tw_tool_insn *insn;
	// Whose callback it is.
	uint32_t tool;
	// These are as they were before the instruction.
	uint32_t mask;
	bool has_payload;
	uint8_t payload[TW_GPU_PAYLOAD_BYTES];
};

struct tw_tool_launch {
	const struct tw_tools *tools;
	const struct tw_gpu_launch *launch;
	// Each ends with one more: a block that has no head, and an instruction that starts it.
	struct tw_tool_block *blocks;
	struct tw_tool_insn *insns;
	struct tw_tool_state state;
	// For each tool, for each thread of a group. It counts if it was set in this group.
	struct tw_tool_datum {
		void *pointer;
		uint64_t group;
	} * data;

	struct tw_gpu_settings settings;
	struct tw_gpu_memory *memory;
	size_t builds_begun;
	bool has_run;
	uint64_t instructions;
	struct tw_error *error;
};

// Fills in `blocks` and `insns`, which the caller frees even after a failure.
struct tw_error *tw_tool_launch_survey(struct tw_tool_launch *launch);

// Notes what callbacks after the instruction could no longer find out.
void tw_tool_state_begin(struct tw_tool_state *state, struct tw_gpu_thread *thread,
			 struct tw_tool_insn *insn);

#endif
