// Prints the costliest procedure in some profiles, and its costliest instruction and line.
//
//     cc hottest_line.c $(pkg-config --cflags --libs tracewalk) -o hottest_line
//     ./hottest_line perf.data run.tw
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tracewalk/tracewalk.h>

static void check(struct tw_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "%s\n", tw_error_message(error));
	tw_error_free(error);
	exit(1);
}

static void print_hottest(const struct tw_annotation *annotation, size_t event)
{
	const struct tw_annotated_instruction *each,
		*hottest = tw_annotation_instruction(annotation, 0);
	for (uint32_t i = 0; (each = tw_annotation_instruction(annotation, i)); i++)
		if (each->costs[event].weight > hottest->costs[event].weight)
			hottest = each;
	const struct tw_annotated_line *line = tw_annotation_line(annotation, hottest->line);
	const char *name = tw_annotation_info(annotation)->procedure->name;
	printf("%s 0x%" PRIx64 " %" PRIu64 " line %" PRIu32 "\n", name ? name : "?",
	       hottest->address, hottest->costs[event].count, line ? line->location.line : 0);
}

int main(int argc, char **argv)
{
	struct tw_profile *profile;
	check(tw_profile_open(NULL, &profile));
	for (int i = 1; i < argc; i++)
		check(tw_profile_add_file(profile, argv[i]));
	size_t event = tw_profile_main_event(profile);
	check(tw_profile_rank(profile, event, false));
	const struct tw_profile_row *row = tw_profile_row(profile, 0);
	if (row && row->procedure && row->procedure->has_code) {
		struct tw_annotation *annotation;
		check(tw_annotation_open(profile, row->procedure, TW_SYNTAX_INTEL, 0, &annotation));
		print_hottest(annotation, event);
		tw_annotation_close(annotation);
	}
	tw_profile_close(profile);
	return 0;
}
