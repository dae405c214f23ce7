#include "base/library.h"
#include "base/plugins.h"
#include "base/spawn.h"
#include "gpu/driver.h"
#include "isa/gen.h"
#include "isa/llvm.h"
#include "record/engine.h"
#include "record/launch.h"
#include "source/opencsd.h"
#include <tracewalk/doctor.h>

static char *const trial[] = { "true", NULL };

static struct tw_error *require(bool is_there, const char *problem)
{
	return is_there ? NULL : tw_error_new(TW_ERR_UNSUPPORTED, "%s", problem);
}

static struct tw_error *try_hardware(void)
{
	return tw_engine_hardware.check();
}

static void keep_warning(void *context, const char *text)
{
	tw_error_keep_first(context, require(false, text));
}

static struct tw_error *try_translating(void)
{
	struct tw_error *warning = NULL;
	struct tw_record_options options = { sizeof options, "translate", .warn = keep_warning,
					     .context = &warning };
	tw_error_keep_first(
		&warning, tw_record("/dev/null", trial, &options, &(struct tw_record_result){ 0 }));
	return warning;
}

static struct tw_error *try_stepping(void)
{
	pid_t child;
#ifndef __x86_64__
	TW_TRY(require(false, "recording needs an x86-64 machine"));
#endif
	TW_TRY(tw_launch_traced(trial, &child));
	tw_launch_abandon(child);
	return NULL;
}

// 0 if there is no such setting.
static long setting(const char *path)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	tw_succeeded(tw_file_read_text(path, &text));
	tw_buffer_string(&text, "");
	return text.failed ? 0 : strtol((const char *)text.data, NULL, 10);
}

static struct tw_error *try_attaching(void)
{
	TW_TRY(try_stepping());
	return require(!geteuid() || !setting("/proc/sys/kernel/yama/ptrace_scope"),
		       "only root may attach; run `sysctl kernel.yama.ptrace_scope=0`");
}

static struct tw_error *try_llvm(void)
{
	struct tw_llvm *llvm = tw_llvm_open(TW_MODE_AARCH64);
	struct tw_error *error = require(llvm, "install the package libllvm16");
	tw_llvm_close(llvm);
	return error;
}

static struct tw_error *try_qemu(void)
{
	TW_TRY(require(tw_succeeded(tw_program_check("qemu-aarch64")),
		       "install the package qemu-user"));
	return tw_engine_qemu.check();
}

static struct tw_error *try_debuginfod(void)
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
	const char *servers = getenv("DEBUGINFOD_URLS");
	TW_TRY(require(library, "install the package libdebuginfod1"));
	dlclose(library);
	return require(servers && *servers, "set DEBUGINFOD_URLS to your distribution's server");
}

static struct tw_error *try_plugins(void)
{
	char path[PATH_MAX];
	return require(tw_plugin_path("opencl_layer.so", path) && tw_plugin_path("tools", path),
		       "set TRACEWALK_PLUGINS to lib/tracewalk, or a build's `plugins`");
}

void tw_doctor(void (*receive)(void *context, const struct tw_ability *ability), void *context)
{
	static const struct {
		const char *kind, *name, *purpose;
		struct tw_error *(*attempt)(void);
	} rows[] = {
		{ "engine", "hardware", "record with Intel PT", try_hardware },
		{ "engine", "translate", "record quickly without it", try_translating },
		{ "engine", "step", "record by single-stepping", try_stepping },
		{ "permission", "attach", "record -p", try_attaching },
		{ "permission", "perf", "samples for annotate and profile", tw_perf_require },
		{ "library", "llvm", "Arm instructions, and C++ names on Windows", try_llvm },
		{ "library", "qemu", "record Arm programs", try_qemu },
		{ "library", "opencsd", "open CoreSight traces", tw_opencsd_require },
		{ "library", "debuginfod", "fetch debug files", try_debuginfod },
		{ "library", "intel-opencl", "gpu run", tw_gpu_require_driver },
		{ "library", "iga", "gpu run and gpu replay", tw_gen_require },
		{ "library", "plugins", "the GPU tools, and kernels' names", try_plugins },
	};
	for (size_t i = 0; i < TW_COUNT(rows); i++) {
		struct tw_error *error = rows[i].attempt();
		receive(context, &(struct tw_ability){ rows[i].kind, rows[i].name, rows[i].purpose,
						       error ? tw_error_message(error) : NULL });
		tw_error_free(error);
	}
}
