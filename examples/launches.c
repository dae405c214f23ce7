// Runs an OpenCL program on the emulated GPU, and prints what each launch executed.
//
//     cc launches.c $(pkg-config --cflags --libs tracewalk) -o launches && ./launches ./program
#include <inttypes.h>
#include <stdio.h>
#include <tracewalk/tracewalk.h>

static void print_launch(void *context, const struct tw_gpu_launch_info *launch)
{
	(void)context;
	printf("%s: %" PRIu64 " instructions in SIMD%" PRIu32 "\n", launch->kernel,
	       launch->instructions, launch->lanes);
}

int main(int argc, char **argv)
{
	const struct tw_gpu_options options = { .size = sizeof options, .on_launch = print_launch };
	struct tw_gpu_result result;
	if (argc < 2) {
		fputs("usage: launches PROGRAM [ARGUMENTS]\n", stderr);
		return 2;
	}
	struct tw_error *error = tw_gpu_run(argv + 1, &options, &result);
	if (!error)
		return result.status;
	fprintf(stderr, "%s\n", tw_error_message(error));
	tw_error_free(error);
	return 125;
}
