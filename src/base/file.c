#include "base/file.h"

#include "base/gzip.h"
#include "base/limits.h"
#include "base/map.h"
#include "base/new_file.h"
#include "base/unzstd.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define SMALL_FILE_BYTES (512 * TW_KIB)
#define COPY_BYTES (64 * TW_KIB)

static struct tw_error *map_descriptor(struct tw_file *file, int fd, const char *path)
{
	struct stat status;
	if (fstat(fd, &status))
		return tw_error_errno("%s", path);
	if (!S_ISREG(status.st_mode))
		return tw_error_new(TW_ERR_SYSTEM, "%s: not a regular file", path);
	int64_t facts[] = { (int64_t)status.st_dev, (int64_t)status.st_ino, status.st_size,
			    status.st_mtim.tv_sec,  status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
			    status.st_ctim.tv_nsec };
	*file = (struct tw_file){ .identity = tw_hash(0, facts, sizeof facts) | 1 };
	if (!status.st_size)
		return NULL;
	void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		return tw_error_errno("%s", path);
	file->bytes = (struct tw_bytes){ data, (size_t)status.st_size };
	TW_TRY(tw_guard_open(file->bytes, path, &file->guard));
	// A small file can be used and rewritten within one tick of the file system's clock.
	if (file->bytes.size <= SMALL_FILE_BYTES)
		file->identity = tw_hash(file->identity, data, file->bytes.size) | 1;
	return NULL;
}

static struct tw_error *open_regular(const char *path, int *fd)
{
	struct stat status;
	if (stat(path, &status))
		return tw_error_errno("%s", path);
	if (!S_ISREG(status.st_mode))
		return tw_error_new(TW_ERR_SYSTEM, "%s: not a regular file", path);
	*fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return *fd < 0 ? tw_error_errno("%s", path) : NULL;
}

struct tw_error *tw_file_init(struct tw_file *file, const char *path)
{
	TW_AUTO_CLOSE int fd = -1;
	TW_TRY(open_regular(path, &fd));
	return map_descriptor(file, fd, path);
}

// Input that cannot be mapped goes to a nameless file, so that its size costs no memory.
static struct tw_error *open_scratch(int *fd)
{
	const char *folder = getenv("TMPDIR");
	char name[PATH_MAX];
	snprintf(name, sizeof name, "%s/tracewalk-XXXXXX", folder && *folder ? folder : "/tmp");
	*fd = mkostemp(name, O_CLOEXEC);
	if (*fd < 0)
		return tw_error_errno("cannot create %s (TMPDIR chooses the folder)", name);
	unlink(name);
	return NULL;
}

static struct tw_error *write_scratch(int fd, struct tw_buffer *buffer)
{
	size_t size = buffer->size;
	buffer->size = 0;
	return tw_write_all(fd, buffer->data, size, "a temporary file (TMPDIR chooses the folder)");
}

static struct tw_error *read_more(int fd, struct tw_buffer *buffer, const char *path, bool *ended)
{
	uint8_t *room = tw_buffer_reserve(buffer, COPY_BYTES);
	TW_NEED(room);
	ssize_t size = TEMP_FAILURE_RETRY(read(fd, room, COPY_BYTES));
	if (size < 0)
		return tw_error_errno("%s", path);
	buffer->size += (size_t)size;
	*ended = !size;
	return NULL;
}

static struct tw_error *map_pipe(struct tw_file *file, int fd, const char *path)
{
	TW_AUTO_CLOSE int scratch = -1;
	TW_AUTO_BUFFER struct tw_buffer buffer = { 0 };
	TW_TRY(open_scratch(&scratch));
	for (bool ended = false; !ended;) {
		TW_TRY(read_more(fd, &buffer, path, &ended));
		TW_TRY(write_scratch(scratch, &buffer));
	}
	TW_TRY(map_descriptor(file, scratch, path));
	file->identity = 0;
	return NULL;
}

static struct tw_error *unzstd_to(int scratch, struct tw_bytes packed)
{
	TW_AUTO_BUFFER struct tw_buffer buffer = { 0 };
	TW_CLEANUP(tw_unzstd_deinit) struct tw_unzstd unzstd = { 0 };
	struct tw_reader in = tw_reader_of(packed);
	uint64_t stated_bytes = tw_zstd_stated_bytes(packed);
	for (bool more = true; more;) {
		TW_TRY(tw_limit_check_unpacked(TW_MAX(stated_bytes, unzstd.unpacked_bytes),
					       packed.size, "decompress it first, with `zstd -d`"));
		TW_TRY(tw_unzstd_some(&unzstd, &in, &buffer, &more));
		TW_TRY(write_scratch(scratch, &buffer));
	}
	if (unzstd.inside_frame)
		return tw_error_new(
			TW_ERR_FORMAT,
			"the zstd data is cut short; `zstd -dc` recovers its beginning");
	return NULL;
}

// Deflate cannot shrink data enough to pass the limit.
static struct tw_error *take_gunzipped(void *scratch, struct tw_buffer *buffer)
{
	return write_scratch(*(int *)scratch, buffer);
}

static struct tw_error *decompress(struct tw_file *file, const char *path)
{
	TW_AUTO_FILE struct tw_file packed = *file;
	*file = (struct tw_file){ 0 };
	TW_AUTO_CLOSE int scratch = -1;
	bool is_cut_short = false;
	TW_TRY(open_scratch(&scratch));
	TW_TRY(tw_error_about(
		path, tw_is_zstd(packed.bytes)
			      ? unzstd_to(scratch, packed.bytes)
			      : tw_gunzip(packed.bytes, take_gunzipped, &scratch, &is_cut_short)));
	TW_TRY(map_descriptor(file, scratch, path));
	file->identity = packed.identity;
	file->is_cut_short = is_cut_short;
	return NULL;
}

struct tw_error *tw_file_init_input(struct tw_file *file, const char *path)
{
	TW_AUTO_CLOSE int fd = strcmp(path, "-") != 0 ? open(path, O_RDONLY | O_CLOEXEC)
						      : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	struct stat status;
	if (fd < 0 || fstat(fd, &status))
		return tw_error_errno("%s", path);
	bool is_pipe = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
	TW_TRY(is_pipe ? map_pipe(file, fd, path) : map_descriptor(file, fd, path));
	return tw_is_zstd(file->bytes) || tw_is_gzip(file->bytes) ? decompress(file, path) : NULL;
}

void tw_file_deinit(struct tw_file *file)
{
	tw_guard_close(file->guard);
	if (file->bytes.data)
		munmap((void *)file->bytes.data, file->bytes.size);
	*file = (struct tw_file){ 0 };
}

void tw_file_forget(const struct tw_file *file, uint64_t offset, uint64_t size)
{
	offset -= offset % (uint64_t)sysconf(_SC_PAGESIZE);
	if (offset < file->bytes.size)
		madvise((void *)(file->bytes.data + offset),
			TW_MIN(size, file->bytes.size - offset), MADV_DONTNEED);
}

// Converts as much as is valid.
static struct tw_error *convert_utf16(struct tw_bytes wide, struct tw_buffer *text)
{
	size_t in_left = wide.size, out_left = wide.size * 2;
	char *in = (char *)wide.data, *out = (char *)tw_buffer_reserve(text, out_left);
	TW_NEED(out);
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	if ((intptr_t)converter == -1)
		return tw_error_errno("cannot convert UTF-16");
	iconv(converter, &in, &in_left, &out, &out_left);
	iconv_close(converter);
	text->size = wide.size * 2 - out_left;
	return NULL;
}

struct tw_error *tw_text_of(struct tw_bytes bytes, struct tw_buffer *converted,
			    struct tw_bytes *out)
{
	uint64_t mark = bytes.size >= 2 ? tw_load(bytes.data, 2) : 0;
	*out = bytes;
	if (bytes.size >= 3 && tw_load(bytes.data, 3) == 0xbfbbef)
		*out = (struct tw_bytes){ bytes.data + 3, bytes.size - 3 };
	if (mark != 0xfeff && mark != 0xfffe)
		return NULL;
	TW_TRY(convert_utf16(bytes, converted));
	*out = tw_buffer_bytes(converted);
	return NULL;
}

struct tw_error *tw_file_read_text(const char *path, struct tw_buffer *text)
{
	TW_AUTO_CLOSE int fd = -1;
	TW_TRY(open_regular(path, &fd));
	TW_AUTO_BUFFER struct tw_buffer raw = { 0 };
	struct tw_bytes plain;
	for (bool ended = false; !ended;) {
		if (raw.size > 1024 * TW_MIB)
			return tw_error_new(TW_ERR_UNSUPPORTED, "%s: more than 1 GiB of text",
					    path);
		TW_TRY(read_more(fd, &raw, path, &ended));
	}
	TW_TRY(tw_error_about(path, tw_text_of(tw_buffer_bytes(&raw), text, &plain)));
	if (plain.data != text->data)
		tw_buffer_add(text, plain.data, plain.size);
	return tw_buffer_check(text);
}

bool tw_is_file(const char *path)
{
	struct stat status;
	return !stat(path, &status) && S_ISREG(status.st_mode);
}

bool tw_is_folder(const char *path)
{
	struct stat status;
	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

bool tw_user_folder(const char *variable, const char *usual, char *folder, size_t size)
{
	// The XDG specification says to ignore a relative path.
	const char *base = getenv(variable), *home = getenv("HOME");
	if (base && *base == '/')
		return (size_t)snprintf(folder, size, "%s/tracewalk", base) < size;
	return home && *home &&
	       (size_t)snprintf(folder, size, "%s/%s/tracewalk", home, usual) < size;
}

struct tw_error *tw_make_folders(const char *path)
{
	TW_AUTO_FREE char *copy = strdup(path);
	TW_NEED(copy);
	for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(copy, 0700);
		*slash = '/';
	}
	return mkdir(path, 0700) && errno != EEXIST ? tw_error_errno("cannot create %s", path)
						    : NULL;
}
