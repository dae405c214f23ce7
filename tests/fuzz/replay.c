// Stands in for libFuzzer: runs each file once, and says whether it was accepted.
#include "fuzz.h"

int main(int argc, char **argv)
{
	LLVMFuzzerInitialize(&argc, &argv);
	for (int i = 1; i < argc; i++) {
		TW_AUTO_FILE struct tw_file file = { 0 };
		FUZZ_CHECK(tw_succeeded(tw_file_init(&file, argv[i])));
		fprintf(stderr, "%s: ", argv[i]);
		struct tw_error *error = fuzz_run(file.bytes);
		fprintf(stderr, "%s\n", error ? tw_error_message(error) : "accepted");
		tw_error_free(error);
	}
	return 0;
}
