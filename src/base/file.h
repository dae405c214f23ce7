// Reading whole files, and finding folders.
#ifndef TW_BASE_FILE_H
#define TW_BASE_FILE_H

#include "base/buffer.h"
#include "base/guard.h"

// A file mapped for reading. A zeroed one is closed.
struct tw_file {
	struct tw_bytes bytes;
	// Changes whenever the file does. 0 for a pipe, which cannot be recognised again.
	uint64_t identity;
	// It is the beginning of a gzip file whose end is missing.
	bool is_cut_short;
	// NULL unless it is mapped.
	struct tw_guard *guard;
};

#define TW_AUTO_FILE TW_CLEANUP(tw_file_deinit)

// Maps a regular file. Refuses anything else, since a path from a trace may name a device or FIFO.
struct tw_error *tw_file_init(struct tw_file *file, const char *path);

// Maps what the user named: also a pipe, "-" for the standard input, or any of them
// compressed by zstd or gzip.
struct tw_error *tw_file_init_input(struct tw_file *file, const char *path);

void tw_file_deinit(struct tw_file *file);

#define TW_RELEASE_BYTES (2 * TW_MIB)

// Gives back the memory of about those bytes. They can still be read.
void tw_file_forget(const struct tw_file *file, uint64_t offset, uint64_t size);

// The same for a file that is read in order and has got to `offset`. `released` starts as 0.
static inline void tw_file_release(const struct tw_file *file, uint64_t offset, uint64_t *released)
{
	if (offset < *released + TW_RELEASE_BYTES)
		return;
	offset -= offset % TW_RELEASE_BYTES;
	tw_file_forget(file, *released, offset - *released);
	*released = offset;
}

// Text as UTF-8 without a byte order mark. It lies within `bytes`, or for UTF-16 in `converted`.
struct tw_error *tw_text_of(struct tw_bytes bytes, struct tw_buffer *converted,
			    struct tw_bytes *out);

// Reads a text file as UTF-8 without a byte order mark, converting UTF-16. Works in /proc too.
struct tw_error *tw_file_read_text(const char *path, struct tw_buffer *text);

bool tw_is_file(const char *path);
bool tw_is_folder(const char *path);
// Our folder under an XDG base: the one that `variable` names, or else `usual` in the home folder.
// False if there is neither, or the path does not fit.
bool tw_user_folder(const char *variable, const char *usual, char *folder, size_t size);
// Creates `path` and its parents, for the owner alone.
struct tw_error *tw_make_folders(const char *path);

#endif
