// The program and libraries that a view has, as a live process would show them to gdb.
#ifndef TW_EXPORT_GDB_PROCESS_H
#define TW_EXPORT_GDB_PROCESS_H

#include "image/program.h"
#include "trace/trace.h"

struct tw_gdb_module {
	const struct tw_image *image;
	// An absolute path, by which gdb asks for the file.
	const char *name;
	// What was added to the addresses that it was linked for.
	uint64_t bias;
	struct tw_program program;
};

// Starts zeroed but for the trace.
struct tw_gdb_process {
	struct tw_trace *trace;
	uint32_t view;
	// The first stands for the program.
	TW_VEC(struct tw_gdb_module) modules;
	// Every image that has been a module. gdb's file descriptor is one more than its index.
	TW_VEC(struct tw_gdb_module) files;
	struct tw_arena arena;
};

// Makes the modules those of a view.
struct tw_error *tw_gdb_process_load(struct tw_gdb_process *process, uint32_t view);
void tw_gdb_process_deinit(struct tw_gdb_process *process);

// Whether it is the dynamic linker that a program names by `path`, which may be a link or NULL.
bool tw_gdb_is_linker(const struct tw_gdb_module *module, const char *path);

void tw_gdb_process_add_libraries(const struct tw_gdb_process *process, struct tw_buffer *out);
void tw_gdb_process_add_auxv(const struct tw_gdb_process *process, unsigned word_bytes,
			     struct tw_buffer *out);

// Copies up to `*size` bytes of code or constants, and sets `*size` to the number that there were.
// A file's first values of variables are not given: they would be a lie.
struct tw_error *tw_gdb_process_read(const struct tw_gdb_process *process, uint64_t address,
				     uint8_t *bytes, size_t *size);

#endif
