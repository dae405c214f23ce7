// What the checkers of GPU kernels find, in words and as JSON.
#ifndef TW_CLI_GPU_FINDINGS_H
#define TW_CLI_GPU_FINDINGS_H

#include "app/cli/command.h"
#include "base/buffer.h"

struct findings {
	// Those that are new, and those that a later launch had again.
	uint64_t count, repeats;
	// The position of the first.
	uint64_t thread, position;
	// Whether any of them had a source line, and any launch had a list of its buffers.
	bool has_lines, has_buffers;
};

// Counts it, and writes it to `out`. A repeat is written only as JSON.
void findings_add(struct findings *findings, const struct tw_gpu_finding *finding, bool as_json,
		  struct tw_buffer *out);
// Says how many there were, and what to do next. `capture` holds the launches, or is NULL.
void findings_conclude(const struct findings *findings, const struct options *options,
		       const char *capture);

#endif
