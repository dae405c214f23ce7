// The targets of the GPU emulator.
#include "fuzz.h"
#include "gpu/tbx.h"
#include "trace/trace.h"

#define MAX_INSTRUCTIONS 5000
#define MAX_ASKED 50
// Opening a capture runs its launches, and asks only once in a million instructions.
#define MAX_SURVEYED 200000

static bool should_stop(void *asked)
{
	return ++*(unsigned *)asked > MAX_ASKED;
}

static bool goes_on(void *asked, uint64_t done, uint64_t total)
{
	(void)total;
	return done < MAX_SURVEYED && !should_stop(asked);
}

// A kernel may loop for ever, which is no fault of the emulator.
static struct tw_gpu_options bounded_options(unsigned *asked)
{
	return (struct tw_gpu_options){ .size = sizeof(struct tw_gpu_options),
					.max_instructions = MAX_INSTRUCTIONS,
					.jobs = 1,
					.should_stop = should_stop,
					.context = asked };
}

// The first byte chooses the device.
struct tw_error *fuzz_tbx(struct tw_bytes input)
{
	static const char *const devices[] = { "tgllp", "skl", "acm-g10" };
	unsigned asked = 0;
	struct tw_gpu_options options = bounded_options(&asked);
	struct tw_gpu_result result;
	struct tw_reader in = tw_reader_of(input);
	TW_CLEANUP(tw_gpu_dispatcher_deinit) struct tw_gpu_dispatcher dispatcher = { 0 };
	TW_CLEANUP(tw_gpu_names_deinit) struct tw_gpu_names names = { 0 };
	TW_CLEANUP(tw_gpu_device_deinit)
	struct tw_gpu_device device = { .dispatcher = &dispatcher, .names = &names };
	TW_AUTO_BUFFER struct tw_buffer requests = { 0 }, answers = { 0 };
	TW_TRY(tw_gpu_model_find(devices[tw_reader_number(&in, 1) % TW_COUNT(devices)],
				 &device.model));
	TW_TRY(tw_gpu_dispatcher_init(&dispatcher, &options, &result));
	tw_buffer_add(&requests, in.at, tw_reader_left(&in));
	TW_TRY(tw_tbx_serve(&device, &requests, &answers));
	return result.launches ? NULL : tw_error_new(TW_ERR_FORMAT, "nothing was launched");
}

static void take_finding(void *context, const struct tw_gpu_finding *finding)
{
	(void)context;
	fuzz_touch(finding->place);
	fuzz_touch(finding->buffer);
}

// A third of the inputs run under the checkers.
struct tw_error *fuzz_gpu(struct tw_bytes input)
{
	static const struct tw_gpu_tool checkers[] = { { .name = "bounds" },
						       { .name = "races" },
						       { .name = "uninit" } };
	FUZZ_AUTO_FOLDER struct fuzz_folder folder = { 0 };
	unsigned asked = 0;
	struct tw_gpu_options options = bounded_options(&asked);
	struct tw_gpu_result result;
	options.tools = checkers;
	options.tool_count = input.size % 3 ? 0 : TW_COUNT(checkers);
	options.on_finding = take_finding;
	fuzz_folder_init(&folder, input);
	return tw_gpu_replay(FUZZ_MAIN_FILE, &options, &result);
}

struct tw_error *fuzz_capture(struct tw_bytes input)
{
	FUZZ_AUTO_FOLDER struct fuzz_folder folder = { 0 };
	TW_AUTO(tw_trace) struct tw_trace *trace = NULL;
	unsigned asked = 0;
	fuzz_folder_init(&folder, input);
	folder.options.progress = goes_on;
	folder.options.progress_context = &asked;
	TW_TRY(tw_trace_open(FUZZ_MAIN_FILE, &folder.options, &trace));
	fuzz_exercise_trace(trace, true);
	return NULL;
}
