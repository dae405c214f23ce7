// The engine that runs an Arm program under qemu-user, with plugins/qemu.c.
#include "record/engine.h"

#include "base/plugins.h"
#include "base/spawn.h"
#include "image/elf.h"
#include "record/qemu/drainer.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define PLUGIN "qemu.so"
#define OWN_WORDS 10

struct program {
	char path[PATH_MAX];
	bool is_a64;
	// The dynamic linker that it needs, or "".
	char interpreter[PATH_MAX];
};

static void read_interpreter(struct tw_bytes bytes, struct program *program)
{
	Elf *elf = tw_elf_open(bytes);
	GElf_Phdr part;
	for (int i = 0; elf && gelf_getphdr(elf, i, &part); i++) {
		struct tw_reader in = tw_reader_at(bytes, part.p_offset, part.p_filesz);
		if (part.p_type == PT_INTERP)
			snprintf(program->interpreter, PATH_MAX, "%s", tw_reader_string(&in));
	}
	elf_end(elf);
}

static struct tw_error *examine(const char *name, struct program *program)
{
	TW_AUTO_FILE struct tw_file file = { 0 };
	TW_CLEANUP(tw_layout_deinit) struct tw_layout elf = { 0 };
	TW_TRY(tw_program_find(name, program->path));
	TW_TRY(tw_file_init(&file, program->path));
	if (!tw_is_elf(file.bytes) || !tw_succeeded(tw_elf_read(&elf, file.bytes)) ||
	    !elf.is_known || elf.mode < TW_MODE_AARCH64)
		return tw_error_new(TW_ERR_CANNOT_RUN,
				    "cannot run %s under QEMU: it is no program for "
				    "little-endian Arm; other programs need an x86-64 machine, and "
				    "another engine",
				    name);
	program->is_a64 = elf.mode == TW_MODE_AARCH64;
	*program->interpreter = '\0';
	read_interpreter(file.bytes, program);
	return NULL;
}

bool tw_is_arm_program(const char *name)
{
	struct program program;
	return tw_succeeded(examine(name, &program));
}

static struct tw_error *check(void)
{
	char path[PATH_MAX];
	return tw_plugin_path(PLUGIN, path)
		       ? NULL
		       : tw_error_new(TW_ERR_UNSUPPORTED,
				      "the plugin for QEMU is missing; set "
				      "TRACEWALK_PLUGINS to lib/tracewalk, or a build's `plugins`");
}

// Where the program's libraries are, or NULL if QEMU finds them itself.
static struct tw_error *find_root(const struct program *program, const char **out)
{
	const char *cross = program->is_a64                         ? "/usr/aarch64-linux-gnu"
			    : strstr(program->interpreter, "armhf") ? "/usr/arm-linux-gnueabihf"
								    : "/usr/arm-linux-gnueabi";
	char path[2 * PATH_MAX];
	*out = NULL;
	if (!*program->interpreter || getenv("QEMU_LD_PREFIX") || tw_is_file(program->interpreter))
		return NULL;
	snprintf(path, sizeof path, "%s%s", *out = cross, program->interpreter);
	return tw_is_file(path)
		       ? NULL
		       : tw_error_new(TW_ERR_CANNOT_RUN,
				      "cannot run %s: it needs %s; install the package "
				      "libc6-%s-cross, or set QEMU_LD_PREFIX to the target's root",
				      program->path, program->interpreter,
				      program->is_a64                         ? "arm64"
				      : strstr(program->interpreter, "armhf") ? "armhf"
									      : "armel");
}

// QEMU parts an option at commas, unless they are doubled.
static const char *name_plugin(struct tw_buffer *out, int file)
{
	char path[PATH_MAX];
	tw_plugin_path(PLUGIN, path);
	tw_buffer_text(out, "file=");
	for (const char *at = path; *at; at++)
		tw_buffer_fill(out, (uint8_t)*at, *at == ',' ? 2 : 1);
	tw_buffer_format(out, ",fd=%d", file);
	tw_buffer_string(out, "");
	return out->failed ? NULL : (const char *)out->data;
}

static struct tw_error *start(const struct program *program, char *const argv[], int file,
			      const struct tw_record_options *options, pid_t *out)
{
	TW_AUTO_BUFFER struct tw_buffer plugin = { 0 };
	const char *emulator = program->is_a64 ? "qemu-aarch64" : "qemu-arm", *root;
	size_t count = 0, used = 0;
	struct tw_spawn spawn;
	if (!tw_succeeded(tw_program_check(emulator)))
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "%s is a program for Arm, and needs %s; install the "
				    "package qemu-user",
				    program->path, emulator);
	TW_TRY(find_root(program, &root));
	while (argv[count])
		count++;
	TW_AUTO_FREE const char **words = calloc(OWN_WORDS + count, sizeof *words);
	const char *const own[] = { emulator, "-plugin", name_plugin(&plugin, file),
				    "-0",     *argv,     root ? "-L" : NULL,
				    root,     "--",      program->path };
	TW_NEED(words && own[2]);
	for (size_t i = 0; i < TW_COUNT(own); i++)
		if (own[i])
			words[used++] = own[i];
	memcpy(words + used, argv + 1, count * sizeof *argv);
	TW_TRY(tw_spawn_begin(&spawn, (char *const *)words, environ, true));
	if (options->started)
		options->started(options->started_context, spawn.pid);
	struct tw_error *error = tw_spawn_proceed(&spawn);
	if (error)
		TEMP_FAILURE_RETRY(waitpid(spawn.pid, NULL, 0));
	*out = spawn.pid;
	return error;
}

static void deinit_world(struct tw_guest_world *world)
{
	if (world->shared && world->shared != MAP_FAILED)
		munmap(world->shared, sizeof *world->shared);
	tw_mirrored_files_deinit(&world->files);
	tw_map_deinit(&world->handlers);
	free(world->children.items);
}

static void warn(const struct tw_guest_world *world, const struct tw_record_options *options)
{
	if (world->exec_count)
		options->warn(options->context, "QEMU does not follow exec, so what a process ran "
						"after one is not recorded");
	if (world->shared->unrecorded_threads)
		options->warn(
			options->context,
			"more than 1024 threads ran at one time, and the rest are not recorded");
	if (world->has_overflowed)
		options->warn(options->context,
			      "the program has too much code, so its later part is a gap");
}

static struct tw_error *run(struct tw_log *log, char *const argv[],
			    const struct tw_record_options *options, struct tw_record_result *out)
{
	struct program program;
	pid_t pid = 0;
	TW_TRY(examine(*argv, &program));
	TW_CLEANUP(deinit_world)
	struct tw_guest_world world = { .log = log, .is_a64 = program.is_a64 };
	TW_AUTO_CLOSE int file = memfd_create("tracewalk", 0);
	if (file < 0 || ftruncate(file, sizeof *world.shared) ||
	    (world.shared = mmap(NULL, sizeof *world.shared, PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_NORESERVE, file, 0)) == MAP_FAILED)
		return tw_error_errno("cannot share memory with QEMU");
	world.shared->recorder_pid = (uint32_t)getpid();
	TW_TRY(start(&program, argv, file, options, &pid));
	out->status = tw_exit_status(tw_qemu_drain(&world, pid, tw_base_name(program.path)));
	if (options->warn)
		warn(&world, options);
	return log->thread_count || log->failure
		       ? NULL
		       : tw_error_new(TW_ERR_CANNOT_RUN,
				      "QEMU ended before the first instruction of %s; it needs "
				      "plugins, which the package qemu-user has and "
				      "qemu-user-static lacks",
				      program.path);
}

const struct tw_engine tw_engine_qemu = { .name = "qemu", .check = check, .run = run };
