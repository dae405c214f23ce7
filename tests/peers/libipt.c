// libipt as an oracle and as the benchmark's baseline. It shares no code with tracewalk.
//
//   peer-libipt count|addresses|times perf SYSROOT FILE
//   peer-libipt count|addresses|times raw CODE ADDRESS FILE [EAX EBX MTC_FREQ NOM_FREQ]
//
// `count` uses the block decoder with a section cache, which is libipt's fastest mode, and prints a
// total for each buffer. The others print a line for each instruction, and "overflow" or "error".
// A perf.data must be per-thread, with one process whose mappings never overlap.
#include <fcntl.h>
#include <intel-pt.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define MAX_BUFFERS 64
#define RECORD_MMAP2 10
#define RECORD_AUXTRACE 71

struct bytes {
	uint8_t *data;
	size_t size;
};

static struct pt_config config;
static struct pt_image *image;
static struct pt_image_section_cache *sections;
static struct bytes buffers[MAX_BUFFERS];

static void require(bool condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "peer-libipt: cannot use %s\n", what);
	exit(1);
}

static struct bytes map_file(const char *path)
{
	struct stat status;
	int fd = open(path, O_RDONLY);
	require(fd >= 0 && !fstat(fd, &status), path);
	void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	require(data != MAP_FAILED, path);
	return (struct bytes){ data, (size_t)status.st_size };
}

static uint64_t number(const uint8_t *at, size_t size)
{
	uint64_t value = 0;
	memcpy(&value, at, size);
	return value;
}

static void add_code(const char *path, uint64_t offset, uint64_t size, uint64_t address)
{
	int section = pt_iscache_add_file(sections, path, offset, size, address);
	if (section > 0)
		pt_image_add_cached(image, sections, section, NULL);
}

// A buffer of one record is decoded in place, so that the baseline pays for no copy.
static void add_trace(struct bytes *buffer, struct bytes more)
{
	if (buffer->size) {
		uint8_t *joined = malloc(buffer->size + more.size);
		require(joined, "more memory");
		memcpy(joined, buffer->data, buffer->size);
		memcpy(joined + buffer->size, more.data, more.size);
		more = (struct bytes){ joined, buffer->size + more.size };
	}
	*buffer = more;
}

static void read_perf(const char *sysroot, const char *path)
{
	struct bytes file = map_file(path);
	uint8_t *at = file.data + number(file.data + 40, 8), *end = at + number(file.data + 48, 8);
	while (at < end) {
		uint64_t type = number(at, 4), size = number(at + 6, 2);
		if (type == RECORD_MMAP2) {
			char name[PATH_MAX];
			snprintf(name, sizeof name, "%s%s", sysroot, (const char *)at + 72);
			add_code(name, number(at + 32, 8), number(at + 24, 8), number(at + 16, 8));
		} else if (type == RECORD_AUXTRACE) {
			require(number(at + 32, 4) < MAX_BUFFERS, "so many buffers");
			add_trace(&buffers[number(at + 32, 4)],
				  (struct bytes){ at + size, number(at + 8, 8) });
			size += number(at + 8, 8);
		}
		at += size;
	}
}

static void count(void)
{
	struct pt_block_decoder *decoder = pt_blk_alloc_decoder(&config);
	require(decoder && !pt_blk_set_image(decoder, image), "the block decoder");
	uint64_t total = 0;
	for (int status; (status = pt_blk_sync_forward(decoder)) != -pte_eos;) {
		while (status >= 0) {
			struct pt_event event;
			struct pt_block block;
			block.ninsn = 0;
			if (status & pts_event_pending)
				status = pt_blk_event(decoder, &event, sizeof event);
			else
				status = status & pts_eos
						 ? -pte_eos
						 : pt_blk_next(decoder, &block, sizeof block);
			total += block.ninsn;
		}
	}
	printf("%" PRIu64 "\n", total);
	pt_blk_free_decoder(decoder);
}

static int list_one(struct pt_insn_decoder *decoder, int status, bool with_time)
{
	if (status & pts_event_pending) {
		struct pt_event event;
		status = pt_insn_event(decoder, &event, sizeof event);
		if (status >= 0 && event.type == ptev_overflow)
			puts("overflow");
		if (status >= 0 && event.type == ptev_enabled && with_time)
			printf("enabled %" PRIu64 "\n", event.tsc);
		return status;
	}
	struct pt_insn insn = { 0 };
	status = status & pts_eos ? -pte_eos : pt_insn_next(decoder, &insn, sizeof insn);
	if (insn.iclass != ptic_error)
		printf("%" PRIx64 "\n", insn.ip);
	return status;
}

static void list(bool with_time)
{
	struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
	require(decoder && !pt_insn_set_image(decoder, image), "the instruction decoder");
	for (int status; (status = pt_insn_sync_forward(decoder)) != -pte_eos;) {
		while (status >= 0)
			status = list_one(decoder, status, with_time);
		if (status != -pte_eos)
			printf("error %s\n", pt_errstr(pt_errcode(status)));
	}
	pt_insn_free_decoder(decoder);
}

int main(int argc, char **argv)
{
	require(argc == 5 || argc == 6 || argc == 10, "these arguments");
	pt_config_init(&config);
	image = pt_image_alloc(NULL);
	sections = pt_iscache_alloc(NULL);
	require(image && sections && !pt_iscache_set_limit(sections, UINT64_MAX),
		"the section cache");
	if (argc == 5) {
		read_perf(argv[3], argv[4]);
	} else {
		add_code(argv[3], 0, UINT32_MAX, strtoull(argv[4], NULL, 0));
		buffers[0] = map_file(argv[5]);
	}
	if (argc == 10) {
		config.cpuid_0x15_eax = (uint32_t)strtoul(argv[6], NULL, 0);
		config.cpuid_0x15_ebx = (uint32_t)strtoul(argv[7], NULL, 0);
		config.mtc_freq = (uint8_t)strtoul(argv[8], NULL, 0);
		config.nom_freq = (uint8_t)strtoul(argv[9], NULL, 0);
	}
	for (size_t i = 0; i < MAX_BUFFERS; i++) {
		if (!buffers[i].size)
			continue;
		config.begin = buffers[i].data;
		config.end = buffers[i].data + buffers[i].size;
		if (!strcmp(argv[1], "count"))
			count();
		else
			list(!strcmp(argv[1], "times"));
	}
	return 0;
}
