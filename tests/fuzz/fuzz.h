// What the fuzz targets share. docs/fuzzing.md describes their inputs.
#ifndef TW_FUZZ_H
#define TW_FUZZ_H

#include "base/arena.h"
#include "base/file.h"
#include <tracewalk/tracewalk.h>

#define FUZZ_MAIN_FILE "input"
#define FUZZ_MAX_PARTS 24

// For what must hold whatever the input is.
#define FUZZ_CHECK(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

// Gives the error with which the parser refused the input, if it did.
typedef struct tw_error *fuzz_target_fn(struct tw_bytes input);

// targets.c

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
fuzz_target_fn fuzz_run;

// files.c, messages.c and gpu.c
fuzz_target_fn fuzz_trace, fuzz_perf, fuzz_container, fuzz_cache, fuzz_image, fuzz_pdb,
	fuzz_profile, fuzz_gdb, fuzz_stub, fuzz_dap, fuzz_position, fuzz_tbx, fuzz_gpu,
	fuzz_capture;
// What the trace holds is then no leak.
void fuzz_keep_open(const struct tw_trace *trace);

// confine.c

// Makes the working folder, and an environment that leads nowhere else.
void fuzz_confine(void);
void fuzz_enter(void);
void fuzz_leave(void);
// What the other end of the next connection says before it closes.
void fuzz_set_peer(struct tw_bytes replies);
// Changes to make to whatever is loaded from the cache.
void fuzz_set_cache_damage(struct tw_bytes changes);
// The path of the sound trace that the input's first byte chooses. It takes that byte off.
const char *fuzz_choose_trace(struct tw_bytes *input, size_t *number);
#define FUZZ_TRACE_COUNT 4

// folder.c

struct fuzz_part {
	const char *name;
	struct tw_bytes bytes;
};

// An input as the files and options that it stands for. It starts zeroed.
struct fuzz_folder {
	struct fuzz_part parts[FUZZ_MAX_PARTS];
	size_t count;
	struct tw_open_options options;
	struct tw_image_option images[FUZZ_MAX_PARTS];
	struct tw_address_filter filter;
	const char *etms[FUZZ_MAX_PARTS];
	struct tw_arena arena;
};

#define FUZZ_AUTO_FOLDER TW_CLEANUP(fuzz_folder_deinit)

void fuzz_folder_init(struct fuzz_folder *folder, struct tw_bytes input);
void fuzz_folder_deinit(struct fuzz_folder *folder);
void fuzz_write(const char *name, struct tw_bytes bytes);

// exercise.c: these ask what the commands would, for a bounded time.

// Reads all of a text, which may be NULL, so that ASan sees where it lies.
void fuzz_touch(const char *text);
void fuzz_name_address(struct tw_trace *trace, uint32_t space, enum tw_mode mode, uint64_t address);
// With `is_index_sound`, a walk must give as many instructions as the index has counted.
void fuzz_exercise_trace(struct tw_trace *trace, bool is_index_sound);
struct tw_error *fuzz_exercise_profile(const struct tw_open_options *reading, size_t variant);

#endif
