#include "base/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct tw_error *tw_write_all(int fd, const void *bytes, size_t size, const char *name)
{
	for (size_t done = 0; done < size;) {
		ssize_t written =
			TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
		if (written < 0)
			return tw_error_errno("cannot write %s", name);
		done += (size_t)written;
	}
	return NULL;
}

int tw_memory_file(struct tw_bytes bytes)
{
	int fd = memfd_create("tracewalk", MFD_CLOEXEC);
	if (fd < 0 || tw_succeeded(tw_write_all(fd, bytes.data, bytes.size, "memory")))
		return fd;
	close(fd);
	return -1;
}

struct tw_error *tw_new_file_init(struct tw_new_file *file, const char *path)
{
	struct stat status;
	bool exists = !stat(path, &status);
	bool is_output = !strcmp(path, "/dev/stdout");
	bool in_place = is_output || (exists && !S_ISREG(status.st_mode));
	// Replace what a link points to, not the link.
	char *name = exists && !in_place ? realpath(path, NULL) : NULL;
	*file = (struct tw_new_file){ .path = name ? name : strdup(path), .fd = -1 };
	TW_NEED(file->path);
	if (in_place) {
		file->fd = is_output ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
				     : open(path, O_WRONLY | O_CLOEXEC);
		return file->fd < 0 ? tw_error_errno("cannot write %s", path) : NULL;
	}
	char *temporary;
	TW_NEED(asprintf(&temporary, "%s.part-XXXXXX", file->path) >= 0);
	file->fd = mkostemp(temporary, O_CLOEXEC);
	if (file->fd >= 0) {
		file->temporary = temporary;
		return NULL;
	}
	struct tw_error *error = tw_error_errno("cannot create %s", path);
	free(temporary);
	return error;
}

struct tw_error *tw_new_file_write(struct tw_new_file *file, struct tw_bytes bytes)
{
	file->size_bytes += bytes.size;
	return tw_write_all(file->fd, bytes.data, bytes.size, file->path);
}

struct tw_error *tw_new_file_commit(struct tw_new_file *file)
{
	int fd = file->fd;
	file->fd = -1;
	if (close(fd) || (file->temporary && rename(file->temporary, file->path)))
		return tw_error_errno("cannot write %s", file->path);
	free(TW_TAKE(file->temporary));
	return NULL;
}

void tw_new_file_deinit(struct tw_new_file *file)
{
	if (file->path)
		tw_close_at(&file->fd);
	if (file->temporary)
		unlink(file->temporary);
	free(file->temporary);
	free(file->path);
	*file = (struct tw_new_file){ 0 };
}

struct tw_error *tw_file_save(const char *path, struct tw_bytes bytes)
{
	TW_AUTO_NEW_FILE struct tw_new_file file = { 0 };
	TW_TRY(tw_new_file_init(&file, path));
	TW_TRY(tw_new_file_write(&file, bytes));
	return tw_new_file_commit(&file);
}
