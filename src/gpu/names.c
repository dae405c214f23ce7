#include "gpu/names.h"

#include "gpu/name_message.h"

static struct tw_error *intern(struct tw_gpu_names *names, const char *text, uint32_t *number)
{
	if ((*number = tw_map_get_text(&names->by_text, text)))
		return NULL;
	const char *copy = tw_gpu_name_copy(&names->arena, text);
	TW_NEED(copy);
	TW_TRY(TW_PUSH(&names->texts, copy));
	return tw_map_set_text(&names->by_text, text, *number = (uint32_t)names->texts.count);
}

static struct tw_gpu_awaited take(struct tw_gpu_names *names, struct tw_gpu_awaited *launch)
{
	struct tw_gpu_awaited taken = *launch;
	size_t later = --names->awaited.count - (size_t)(launch - names->awaited.items);
	memmove(launch, launch + 1, later * sizeof *launch);
	return taken;
}

static struct tw_error *keep(struct tw_gpu_names *names, struct tw_reader in, struct tw_bytes *out)
{
	*out = tw_reader_rest(in);
	TW_NEED(!out->size || (out->data = tw_arena_copy(&names->arena, out->data, out->size)));
	return NULL;
}

static struct tw_error *find_build(struct tw_gpu_names *names, struct tw_reader *parts,
				   uint32_t *number)
{
	uint64_t key = tw_reader_u64(&parts[TW_PART_BUILD]);
	*number = tw_map_get(&names->by_build, key, 0);
	if (!tw_reader_left(&parts[TW_PART_BINARY]))
		return NULL;
	struct tw_gpu_build build = {
		.path = tw_arena_string(&names->arena, tw_reader_string(&parts[TW_PART_PATH]))
	};
	TW_NEED(build.path);
	TW_TRY(keep(names, parts[TW_PART_BINARY], &build.binary));
	TW_TRY(keep(names, parts[TW_PART_SOURCE], &build.source));
	TW_TRY(TW_PUSH(&names->builds, build));
	return tw_map_set(&names->by_build, key, 0, *number = (uint32_t)names->builds.count);
}

static uint32_t measure_code(struct tw_reader in)
{
	const uint8_t *code = in.at, *end = code;
	for (uint32_t word; !tw_gen_is_padding(word = tw_reader_u32(&in)) &&
			    tw_reader_take(&in, tw_gen_insn_bytes(word) - sizeof word);)
		end = in.at;
	return (uint32_t)(end - code);
}

struct tw_error *tw_gpu_names_add(struct tw_gpu_names *names, struct tw_bytes message)
{
	struct tw_reader in = tw_reader_of(message), parts[TW_PART_COUNT];
	for (size_t i = 0; i < TW_PART_COUNT; i++)
		parts[i] = tw_reader_part(&in, tw_reader_u64(&in));
	const char *name = tw_reader_string(&parts[TW_PART_NAME]);
	struct tw_gpu_awaited launch = { .size_bytes = measure_code(parts[TW_PART_CODE]) };
	launch.hash = tw_hash(0, parts[TW_PART_CODE].at, launch.size_bytes);
	if (*name) {
		struct tw_bytes sizes = tw_reader_rest(parts[TW_PART_SIZES]);
		TW_TRY(intern(names, name, &launch.name));
		TW_TRY(find_build(names, parts, &launch.build));
		TW_NEED(TW_RESERVE(&names->awaited, 1));
		tw_buffer_add(&launch.sizes, sizes.data, sizes.size);
		names->awaited.items[names->awaited.count++] = launch;
		return tw_buffer_check(&launch.sizes);
	}
	for (size_t i = names->awaited.count; i-- && !launch.name;)
		if (names->awaited.items[i].hash == launch.hash)
			launch = take(names, &names->awaited.items[i]);
	tw_buffer_deinit(&launch.sizes);
	return NULL;
}

// Kernels may have the same code, and then only their order tells them apart.
static struct tw_gpu_awaited *recognise(struct tw_gpu_names *names, uint64_t hash,
					uint32_t size_bytes)
{
	TW_EACH (launch, &names->awaited)
		if (launch->hash == hash)
			return launch;
	// The driver may have put addresses into the code.
	TW_EACH (launch, &names->awaited)
		if (launch->size_bytes == size_bytes)
			return launch;
	return NULL;
}

// The driver splits a launch whose groups differ in size, so one announcement may serve several.
static struct tw_error *find_latest(struct tw_gpu_names *names, struct tw_bytes code,
				    struct tw_gpu_awaited **out)
{
	uint64_t hash = tw_hash(0, code.data, code.size);
	uint32_t size = (uint32_t)code.size, number = tw_map_get(&names->by_code, hash, size);
	if (!number) {
		TW_TRY(TW_PUSH(&names->latest, (struct tw_gpu_awaited){ 0 }));
		TW_TRY(tw_map_set(&names->by_code, hash, size,
				  number = (uint32_t)names->latest.count));
	}
	struct tw_gpu_awaited *latest = *out = &names->latest.items[number - 1];
	struct tw_gpu_awaited *awaited = recognise(names, hash, size);
	if (awaited) {
		tw_buffer_deinit(&latest->sizes);
		*latest = take(names, awaited);
	}
	char text[32];
	snprintf(text, sizeof text, "unnamed_%08" PRIx32, (uint32_t)hash);
	return latest->name ? NULL : intern(names, text, &latest->name);
}

// The compiler writes "float*;8".
static struct tw_error *name_buffer(struct tw_gpu_names *names,
				    const struct tw_gpu_pointer *pointer,
				    struct tw_gpu_buffer *buffer)
{
	char type[64];
	uint32_t numbers[2];
	snprintf(type, sizeof type, "%.*s", (int)strcspn(pointer->type, "*;"), pointer->type);
	TW_TRY(intern(names, pointer->name, &numbers[0]));
	TW_TRY(intern(names, type, &numbers[1]));
	buffer->name = names->texts.items[numbers[0] - 1];
	buffer->type = names->texts.items[numbers[1] - 1];
	return NULL;
}

static bool next_size(struct tw_reader *in, struct tw_told_size *out)
{
	const uint8_t *bytes = tw_reader_take(in, sizeof *out);
	if (bytes)
		memcpy(out, bytes, sizeof *out);
	return bytes;
}

// A pointer into shared virtual memory reaches to the end of that.
static uint64_t size_of(struct tw_reader sizes, const struct tw_gpu_pointer *pointer,
			uint64_t address)
{
	for (struct tw_told_size told; next_size(&sizes, &told);) {
		if (!told.address && told.argument == pointer->argument)
			return told.size_bytes;
		if (told.address && address - told.address < told.size_bytes)
			return told.address + told.size_bytes - address;
	}
	return TW_UNKNOWN;
}

static struct tw_error *add_buffers(struct tw_gpu_names *names, const struct tw_gpu_launch *launch,
				    struct tw_gpu_memory *memory,
				    const struct tw_gpu_kernel_layout *layout,
				    struct tw_reader sizes)
{
	struct tw_gpu_facts *facts = &names->facts;
	if (layout->shared_bytes)
		TW_TRY(TW_PUSH(&facts->buffers,
			       (struct tw_gpu_buffer){ 0, layout->shared_bytes, "", "",
						       TW_GPU_SHARED_BUFFER }));
	TW_EACH (pointer, &layout->pointers) {
		struct tw_gpu_buffer buffer = { .kind = pointer->kind };
		bool is_shared = pointer->kind == TW_GPU_SHARED_BUFFER;
		TW_TRY(tw_gpu_read_argument(launch, memory, pointer->payload_offset,
					    &buffer.address, is_shared ? 2 : 8));
		// Local arguments are counted from the end of the local variables.
		buffer.address += is_shared ? layout->shared_bytes : 0;
		TW_TRY(name_buffer(names, pointer, &buffer));
		buffer.size_bytes = size_of(sizes, pointer, buffer.address);
		if (buffer.address || is_shared)
			TW_TRY(TW_PUSH(&facts->buffers, buffer));
	}
	for (struct tw_told_size told; next_size(&sizes, &told);)
		if (told.address)
			TW_TRY(TW_PUSH(&facts->buffers,
				       (struct tw_gpu_buffer){ told.address, told.size_bytes, "",
							       "", TW_GPU_GLOBAL_BUFFER }));
	return NULL;
}

static struct tw_error *gather_facts(struct tw_gpu_names *names, const struct tw_gpu_awaited *told,
				     const struct tw_gpu_launch *launch,
				     struct tw_gpu_memory *memory,
				     struct tw_gpu_kernel_layout *layout)
{
	const struct tw_gpu_build *build = &names->builds.items[told->build - 1];
	struct tw_gpu_facts *facts = &names->facts;
	TW_TRY(tw_gpu_program_find(build->binary, launch->name, layout));
	facts->has_buffers = layout->is_found;
	facts->debug = (struct tw_gpu_debug){ layout->debug, build->path, build->source };
	for (size_t i = 0; i < TW_COUNT(facts->offset); i++) {
		if (layout->offset_places[i])
			TW_TRY(tw_gpu_read_argument(launch, memory, layout->offset_places[i] - 1,
						    &facts->offset[i], 4));
		if (layout->size_places[i])
			TW_TRY(tw_gpu_read_argument(launch, memory, layout->size_places[i] - 1,
						    &facts->group_size[i], 4));
	}
	return add_buffers(names, launch, memory, layout,
			   tw_reader_of(tw_buffer_bytes(&told->sizes)));
}

struct tw_error *tw_gpu_names_find(struct tw_gpu_names *names, struct tw_bytes code,
				   struct tw_gpu_memory *memory, struct tw_gpu_launch *launch)
{
	struct tw_gpu_awaited *told;
	struct tw_gpu_kernel_layout layout = { 0 };
	TW_TRY(find_latest(names, code, &told));
	launch->name = names->texts.items[told->name - 1];
	launch->facts = &names->facts;
	tw_gpu_facts_deinit(&names->facts);
	names->facts = (struct tw_gpu_facts){ 0 };
	struct tw_error *error =
		told->build ? gather_facts(names, told, launch, memory, &layout) : NULL;
	free(layout.pointers.items);
	return error;
}

void tw_gpu_names_deinit(struct tw_gpu_names *names)
{
	TW_EACH (launch, &names->awaited)
		tw_buffer_deinit(&launch->sizes);
	TW_EACH (launch, &names->latest)
		tw_buffer_deinit(&launch->sizes);
	tw_map_deinit(&names->by_code);
	tw_map_deinit(&names->by_text);
	tw_map_deinit(&names->by_build);
	free(names->texts.items);
	free(names->builds.items);
	free(names->awaited.items);
	free(names->latest.items);
	tw_gpu_facts_deinit(&names->facts);
	tw_arena_deinit(&names->arena);
}
