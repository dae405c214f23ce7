// gpu-parts CAPTURE
//
// Prints as JSON Lines what the index of a capture has for each launch: its buffers, each lane's
// work-item, and each instruction as the views decode it.
#include "gpu/kernel.h"
#include "gpu/survey.h"
#include "isa/gpu.h"

#define BASE 0x10000

static void print_lanes(const struct tw_gpu_surveyed *in, uint64_t group, uint32_t slot)
{
	uint64_t id[3], found_group;
	for (uint32_t lane = 0, found_slot, found_lane;
	     tw_gpu_item_of_lane(&in->launch, in->items, group, slot, lane, id); lane++) {
		bool is_found = tw_gpu_lane_of_item(&in->launch, in->items, id, &found_group,
						    &found_slot, &found_lane) &&
				found_group == group && found_slot == slot && found_lane == lane;
		printf("{\"type\":\"lane\",\"item\":[%" PRIu64 ",%" PRIu64 ",%" PRIu64
		       "],\"seat\":[%" PRIu64 ",%" PRIu32 ",%" PRIu32 "],\"is_found\":%d}\n",
		       id[0], id[1], id[2], group, slot, lane, is_found);
	}
}

static void print_code(enum tw_mode mode, struct tw_bytes code)
{
	static const char *const kinds[TW_INSN_KIND_COUNT] = {
		[TW_INSN_PLAIN] = "plain",
		[TW_INSN_JUMP] = "jump",
		[TW_INSN_CALL] = "call",
		[TW_INSN_CONDITIONAL] = "conditional",
		[TW_INSN_RETURN] = "return",
		[TW_INSN_INDIRECT_JUMP] = "indirect jump",
		[TW_INSN_INDIRECT_CALL] = "indirect call",
	};
	struct tw_insn insn;
	for (size_t at = 0; tw_gpu_decode(mode, (struct tw_bytes){ code.data + at, code.size - at },
					  BASE + at, &insn) == TW_INSN_DECODED;
	     at += insn.size_bytes) {
		char text[256] = "";
		tw_gpu_format(mode, (struct tw_bytes){ code.data + at, insn.size_bytes }, BASE + at,
			      text, sizeof text);
		printf("{\"type\":\"insn\",\"address\":%zu,\"kind\":\"%s\",\"target\":%" PRId64
		       ",\"only_joins\":%d,\"text\":\"%s\"}\n",
		       BASE + at, kinds[insn.kind], (int64_t)insn.target, insn.only_joins, text);
	}
}

static void print_launch(const struct tw_gpu_surveyed *in)
{
	printf("{\"type\":\"launch\",\"differs\":%d,\"has_problem\":%d}\n", in->differs,
	       !!*in->problem);
	TW_EACH (buffer, &in->facts.buffers)
		printf("{\"type\":\"buffer\",\"name\":\"%s\",\"address\":%" PRIu64
		       ",\"size\":%" PRId64 "}\n",
		       buffer->name, buffer->address, (int64_t)buffer->size_bytes);
	for (uint64_t group = in->first_group; group < tw_gpu_end_group(in); group++)
		for (uint32_t slot = 0; slot < in->launch.threads; slot++)
			print_lanes(in, group, slot);
	print_code(tw_gpu_mode_of(in->launch.model->platform), in->kernel->code);
}

static struct tw_error *print_capture(const char *path)
{
	struct tw_open_options options = { .size = sizeof options, .flags = TW_OPEN_NO_CACHE };
	TW_AUTO_FILE struct tw_file file = { 0 };
	TW_CLEANUP(tw_gpu_survey_deinit) struct tw_gpu_survey survey = { 0 };
	TW_TRY(tw_file_init(&file, path));
	TW_TRY(tw_gpu_survey_init(&survey, &file, &options));
	TW_EACH (in, &survey.launches)
		print_launch(in);
	return NULL;
}

int main(int argc, char **argv)
{
	struct tw_error *error = argc == 2 ? print_capture(argv[1]) : NULL;
	int status = argc != 2 ? 2 : error ? 3 : 0;
	if (error)
		fprintf(stderr, "%s\n", tw_error_message(error));
	tw_error_free(error);
	return status;
}
