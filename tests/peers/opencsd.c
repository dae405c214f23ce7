// The benchmark's baseline: OpenCSD alone counts the instructions in a buffer of ETMv4 frames, with
// the code in memory.
//
//     peer-opencsd BUFFER TRCCONFIGR TRCIDR0 TRCIDR1 TRCIDR2 [ADDRESS FILE]...
#include <inttypes.h>
#include <opencsd/c_api/opencsd_c_api.h>
#include <stdio.h>
#include <stdlib.h>

#define FIRST_ID 0x10
#define UNITS 6

static uint64_t instructions;

static void check(int failure, const char *what)
{
	if (!failure)
		return;
	fprintf(stderr, "peer-opencsd: %s failed\n", what);
	exit(1);
}

static uint8_t *read_file(const char *path, uint32_t *size)
{
	FILE *file = fopen(path, "rb");
	check(!file || fseek(file, 0, SEEK_END), path);
	*size = (uint32_t)ftell(file);
	uint8_t *bytes = malloc(*size);
	check(!bytes || fseek(file, 0, SEEK_SET) || fread(bytes, 1, *size, file) != *size, path);
	fclose(file);
	return bytes;
}

static ocsd_datapath_resp_t count(const void *context, const ocsd_trc_index_t index,
				  const uint8_t id, const ocsd_generic_trace_elem *element)
{
	(void)context;
	(void)index;
	(void)id;
	if (element->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE)
		instructions += element->num_instr_range;
	return OCSD_RESP_CONT;
}

static uint32_t number(const char *text)
{
	return (uint32_t)strtoul(text, NULL, 0);
}

int main(int argc, char **argv)
{
	check(argc < 6, "reading the arguments");
	dcd_tree_handle_t tree =
		ocsd_create_dcd_tree(OCSD_TRC_SRC_FRAME_FORMATTED,
				     OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC);
	ocsd_etmv4_cfg settings = { number(argv[3]),     number(argv[4]),
				    number(argv[5]),     .reg_configr = number(argv[2]),
				    .arch_ver = ARCH_V8, .core_prof = profile_CortexA };
	uint32_t size, used;
	unsigned char id;
	for (settings.reg_traceidr = FIRST_ID; settings.reg_traceidr < FIRST_ID + UNITS;
	     settings.reg_traceidr++)
		check(ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I,
					     OCSD_CREATE_FLG_FULL_DECODER, &settings, &id),
		      "making a decoder");
	for (int i = 6; i + 1 < argc; i += 2) {
		const uint8_t *code = read_file(argv[i + 1], &size);
		check(ocsd_dt_add_buffer_mem_acc(tree, strtoull(argv[i], NULL, 0),
						 OCSD_MEM_SPACE_ANY, code, size),
		      argv[i + 1]);
	}
	check(ocsd_dt_set_gen_elem_outfn(tree, count, NULL), "setting the output");
	const uint8_t *trace = read_file(argv[1], &size);
	for (uint32_t at = 0; at < size; at += used)
		check(OCSD_DATA_RESP_IS_FATAL(ocsd_dt_process_data(tree, OCSD_OP_DATA, at,
								   size - at, trace + at, &used)),
		      "decoding");
	ocsd_dt_process_data(tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
	printf("%" PRIu64 "\n", instructions);
	return 0;
}
