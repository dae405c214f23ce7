// One input holds several files: the main one, and then each other after a line with its name.
#include "base/new_file.h"
#include "format/container.h"
#include "fuzz.h"

#include <ctype.h>
#include <fcntl.h>

#define MARK "\n@@@ "
#define MAX_NAME_BYTES 40

void fuzz_write(const char *name, struct tw_bytes bytes)
{
	TW_AUTO_CLOSE int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	FUZZ_CHECK(fd >= 0 && tw_succeeded(tw_write_all(fd, bytes.data, bytes.size, name)));
}

static const char *take_name(struct fuzz_folder *folder, struct tw_reader *in)
{
	char name[MAX_NAME_BYTES + 1] = "_";
	size_t size = 0;
	for (int byte; size < MAX_NAME_BYTES && (byte = (int)tw_reader_number(in, 1)) > ' ';
	     size++) {
		bool follows_word = size && isalnum((unsigned char)name[size - 1]);
		name[size] =
			(char)(isalnum(byte) || (follows_word && strchr(".-@", byte)) ? byte : '_');
	}
	return tw_arena_string(&folder->arena, name);
}

static void split(struct fuzz_folder *folder, struct tw_bytes input)
{
	struct tw_reader in = tw_reader_of(input);
	for (const char *name = FUZZ_MAIN_FILE; folder->count < FUZZ_MAX_PARTS;
	     name = take_name(folder, &in)) {
		const uint8_t *mark = memmem(in.at, tw_reader_left(&in), MARK, strlen(MARK));
		struct tw_bytes bytes = { in.at, (size_t)((mark ? mark : in.end) - in.at) };
		folder->parts[folder->count++] = (struct fuzz_part){ name, bytes };
		if (!tw_reader_take(&in, bytes.size + strlen(MARK)))
			break;
	}
}

static void read_options(struct fuzz_folder *folder, struct tw_reader in)
{
	struct tw_open_options *options = &folder->options;
	uint32_t *const small[] = { &options->cpu.model,
				    &options->cpu.stepping,
				    &options->clock.cpuid_0x15_eax,
				    &options->clock.cpuid_0x15_ebx,
				    &options->clock.nom_freq,
				    &options->clock.mtc_freq,
				    &options->clock.has_mtc_freq };
	uint64_t *const large[] = { &options->output_base, &options->output_mask,
				    &options->cr3,         &options->page_levels,
				    &folder->filter.first, &folder->filter.last };
	uint64_t flags = tw_reader_number(&in, 1);
	options->flags |= flags & (TW_OPEN_RING | TW_OPEN_TOPA);
	for (size_t i = 0; i < TW_COUNT(small); i++)
		*small[i] = (uint32_t)tw_reader_number(&in, 1);
	for (size_t i = 0; i < TW_COUNT(large); i++)
		*large[i] = tw_reader_u64(&in);
	folder->filter.stops = flags & 1;
	options->filter_count = folder->filter.last != 0;
}

static bool is_chunk(const struct fuzz_part *part)
{
	return isdigit((unsigned char)*part->name);
}

// A chunk is named KIND-SUBJECT-OFFSET.
static void write_chunks(const struct fuzz_folder *folder)
{
	TW_CLEANUP(tw_container_writer_deinit) struct tw_container_writer writer = { 0 };
	FUZZ_CHECK(tw_succeeded(tw_container_writer_init(&writer, FUZZ_MAIN_FILE)));
	for (const struct fuzz_part *part = folder->parts; part < folder->parts + folder->count;
	     part++) {
		char *rest;
		if (!is_chunk(part))
			continue;
		struct tw_chunk chunk = { .kind = (uint16_t)strtoul(part->name, &rest, 10) };
		chunk.subject = (uint32_t)strtoul(rest + !!*rest, &rest, 10);
		chunk.offset = strtoull(rest + !!*rest, NULL, 10);
		FUZZ_CHECK(tw_succeeded(tw_container_write(&writer, chunk, part->bytes)));
	}
	FUZZ_CHECK(tw_succeeded(tw_container_writer_commit(&writer)));
}

static void lay_out(struct fuzz_folder *folder, const struct fuzz_part *part)
{
	struct tw_open_options *options = &folder->options;
	const char *at = strchr(part->name, '@');
	if (!strcmp(part->name, "options"))
		read_options(folder, tw_reader_of(part->bytes));
	else if (!strcmp(part->name, "etm"))
		folder->etms[options->etm_count++] = tw_arena_text(
			&folder->arena, (const char *)part->bytes.data, part->bytes.size);
	else if (!is_chunk(part))
		fuzz_write(part->name, part->bytes);
	if (at)
		folder->images[options->image_count++] =
			(struct tw_image_option){ part->name,
						  at[1] ? strtoull(at + 1, NULL, 16) : TW_UNKNOWN };
}

void fuzz_folder_init(struct fuzz_folder *folder, struct tw_bytes input)
{
	bool has_chunks = false;
	folder->options = (struct tw_open_options){ .size = sizeof folder->options,
						    .flags = TW_OPEN_NO_CACHE,
						    .jobs = 1,
						    .sysroot = ".",
						    .images = folder->images,
						    .filters = &folder->filter,
						    .etms = folder->etms };
	split(folder, input);
	for (size_t i = 0; i < folder->count; i++) {
		has_chunks |= is_chunk(&folder->parts[i]);
		lay_out(folder, &folder->parts[i]);
	}
	if (has_chunks)
		write_chunks(folder);
}

void fuzz_folder_deinit(struct fuzz_folder *folder)
{
	for (size_t i = 0; i < folder->count; i++)
		unlink(folder->parts[i].name);
	tw_arena_deinit(&folder->arena);
}
