// The layouts are those of patch_list.h and program_debug_data.h in Intel's graphics compiler.
#include "format/gpu_program.h"

#include "image/elf.h"

#define MAGIC 0x494e5443
#define BINARY_SECTION 0xff000005
#define DEBUG_SECTION 0xff000008

enum token {
	LOCAL_SURFACE = 15,
	PARAMETER = 17,
	ARGUMENT_INFO = 26,
	GLOBAL_ARGUMENT = 30,
	CONSTANT_ARGUMENT,
	PRINTF_SURFACE = 33,
	PRIVATE_SURFACE = 38,
	GLOBAL_SURFACE = 43,
	CONSTANT_SURFACE,
};

enum parameter {
	LOCAL_ARGUMENT = 8,
	GLOBAL_OFFSET = 16,
	ENQUEUED_GROUP_SIZE = 28,
};

static struct tw_reader find_section(struct tw_bytes program, uint32_t type)
{
	Elf *elf = tw_is_elf(program) ? tw_elf_open(program) : NULL;
	struct tw_reader found = tw_reader_of((struct tw_bytes){ 0 });
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == type)
			found = tw_reader_at(program, header.sh_offset, header.sh_size);
	elf_end(elf);
	return found;
}

static const char *take_text(struct tw_reader *in, uint32_t size)
{
	struct tw_reader part = tw_reader_part(in, size);
	return tw_reader_string(&part);
}

static struct tw_error *add_pointer(struct tw_gpu_kernel_layout *out, uint32_t payload_offset,
				    uint32_t argument, enum tw_gpu_buffer_kind kind)
{
	return TW_PUSH(&out->pointers,
		       (struct tw_gpu_pointer){ payload_offset, argument, kind, "", "" });
}

// `words` are the argument's number, and the sizes of its texts.
static void name_pointer(struct tw_gpu_kernel_layout *out, const uint32_t *words,
			 struct tw_reader in)
{
	tw_reader_take(&in, (uint64_t)words[1] + words[2]);
	const char *name = take_text(&in, words[3]), *type = take_text(&in, words[4]);
	TW_EACH (pointer, &out->pointers) {
		if (pointer->argument == words[0]) {
			pointer->name = name;
			pointer->type = type;
		}
	}
}

static struct tw_error *take_token(struct tw_gpu_kernel_layout *out, uint32_t token,
				   struct tw_reader in)
{
	uint32_t words[6];
	for (size_t i = 0; i < TW_COUNT(words); i++)
		words[i] = tw_reader_u32(&in);
	switch (token) {
	case LOCAL_SURFACE:
		out->shared_bytes = words[1];
		return NULL;
	case PARAMETER:
		if ((words[0] == GLOBAL_OFFSET || words[0] == ENQUEUED_GROUP_SIZE) && words[4] < 12)
			(words[0] == GLOBAL_OFFSET ? out->offset_places
						   : out->size_places)[words[4] / 4] = words[2] + 1;
		return words[0] == LOCAL_ARGUMENT
			       ? add_pointer(out, words[2], words[1], TW_GPU_SHARED_BUFFER)
			       : NULL;
	case ARGUMENT_INFO:
		name_pointer(out, words, in);
		return NULL;
	case GLOBAL_ARGUMENT:
	case CONSTANT_ARGUMENT:
		return add_pointer(out, words[2], words[0], TW_GPU_GLOBAL_BUFFER);
	case PRIVATE_SURFACE:
		return add_pointer(out, words[1], TW_NO_ARGUMENT, TW_GPU_PRIVATE_BUFFER);
	case PRINTF_SURFACE:
	case GLOBAL_SURFACE:
	case CONSTANT_SURFACE:
		return add_pointer(out, words[2], TW_NO_ARGUMENT, TW_GPU_OTHER_BUFFER);
	default:
		return NULL;
	}
}

static struct tw_reader find_tokens(struct tw_reader in, const char *kernel)
{
	bool is_known = tw_reader_u32(&in) == MAGIC;
	tw_reader_take(&in, 20);
	tw_reader_take(&in, tw_reader_u32(&in));
	while (is_known && tw_reader_left(&in) && !in.overrun) {
		tw_reader_take(&in, 12);
		uint32_t name_bytes = tw_reader_u32(&in), token_bytes = tw_reader_u32(&in);
		uint64_t heap_bytes = 0;
		for (int heap = 0; heap < 4; heap++)
			heap_bytes += tw_reader_u32(&in);
		tw_reader_u32(&in);
		const char *name = take_text(&in, name_bytes);
		tw_reader_take(&in, heap_bytes);
		struct tw_reader tokens = tw_reader_part(&in, token_bytes);
		if (!strcmp(name, kernel))
			return tokens;
	}
	return (struct tw_reader){ .overrun = true };
}

static struct tw_bytes find_debug(struct tw_reader in, const char *kernel)
{
	bool is_known = tw_reader_u32(&in) == MAGIC;
	tw_reader_take(&in, 24);
	while (is_known && tw_reader_left(&in) && !in.overrun) {
		uint32_t name_bytes = tw_reader_u32(&in), elf_bytes = tw_reader_u32(&in);
		uint32_t other_bytes = tw_reader_u32(&in);
		const char *name = take_text(&in, name_bytes);
		tw_reader_take(&in, -name_bytes % 4);
		const uint8_t *elf = tw_reader_take(&in, elf_bytes);
		if (elf && !strcmp(name, kernel))
			return (struct tw_bytes){ elf, elf_bytes };
		tw_reader_take(&in, other_bytes);
	}
	return (struct tw_bytes){ 0 };
}

struct tw_error *tw_gpu_program_find(struct tw_bytes program, const char *kernel,
				     struct tw_gpu_kernel_layout *out)
{
	struct tw_reader in = find_tokens(find_section(program, BINARY_SECTION), kernel);
	out->is_found = !in.overrun;
	out->debug = find_debug(find_section(program, DEBUG_SECTION), kernel);
	while (!in.overrun && tw_reader_left(&in)) {
		uint32_t token = tw_reader_u32(&in), size = tw_reader_u32(&in);
		TW_TRY(take_token(out, token, tw_reader_part(&in, size - 8)));
	}
	return NULL;
}
