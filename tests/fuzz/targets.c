// The table of targets, of which TW_FUZZ_TARGET names one.
#include "fuzz.h"

// Those that share a function differ in their seeds, since a file's bytes choose its parser.
static const struct {
	const char *name;
	fuzz_target_fn *run;
} targets[] = {
	{ "pt", fuzz_trace },          { "perf", fuzz_perf },
	{ "tw", fuzz_trace },          { "container", fuzz_container },
	{ "cache", fuzz_cache },       { "elf", fuzz_image },
	{ "pe", fuzz_image },          { "pdb", fuzz_pdb },
	{ "dump", fuzz_trace },        { "tarmac", fuzz_trace },
	{ "snapshot", fuzz_trace },    { "bundle", fuzz_trace },
	{ "callgrind", fuzz_profile }, { "pprof", fuzz_profile },
	{ "gdb", fuzz_gdb },           { "stub", fuzz_stub },
	{ "dap", fuzz_dap },           { "position", fuzz_position },
	{ "tbx", fuzz_tbx },           { "gpu", fuzz_gpu },
	{ "capture", fuzz_capture },
};

static fuzz_target_fn *chosen;

void fuzz_fail(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
	abort();
}

// Without a name, it lists them.
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = getenv("TW_FUZZ_TARGET");
	(void)argc, (void)argv;
	for (size_t i = 0; i < TW_COUNT(targets); i++) {
		if (!name)
			puts(targets[i].name);
		else if (!strcmp(name, targets[i].name))
			chosen = targets[i].run;
	}
	if (name && !chosen)
		fprintf(stderr, "there is no target '%s'\n", name);
	if (!chosen)
		exit(name ? 2 : 0);
	fuzz_confine();
	return 0;
}

struct tw_error *fuzz_run(struct tw_bytes input)
{
	fuzz_enter();
	struct tw_error *error = chosen(input);
	fuzz_leave();
	FUZZ_CHECK(!error || *tw_error_message(error));
	// That is how a sanitizer ends the process in which CoreSight trace is decoded.
	FUZZ_CHECK(!error || tw_error_code(error) != TW_ERR_SYSTEM ||
		   !tw_ends_with(tw_error_message(error), "process exited with 1"));
	return error;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	tw_error_free(fuzz_run((struct tw_bytes){ data, size }));
	return 0;
}
