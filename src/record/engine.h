// Ways to run a program and record it.
#ifndef TW_RECORD_ENGINE_H
#define TW_RECORD_ENGINE_H

#include "record/log.h"
#include <tracewalk/record.h>

struct tw_engine {
	const char *name;
	// Whether it takes a process that is running; and functions to start and stop at, and
	// flags.
	bool attaches, has_bounds;
	// If set, it says why the engine cannot be used here.
	struct tw_error *(*check)(void);
	// Fails only if the program never started. Later failures go to the log.
	struct tw_error *(*run)(struct tw_log *log, char *const argv[],
				const struct tw_record_options *options,
				struct tw_record_result *out);
};

extern const struct tw_engine tw_engine_hardware, tw_engine_translate, tw_engine_step,
	tw_engine_qemu;

// Fails unless perf is installed, and this user may use it.
struct tw_error *tw_perf_require(void);

// Whether the program is an ELF file for Arm.
bool tw_is_arm_program(const char *name);

#endif
