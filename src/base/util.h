// Small helpers and scope cleanup.
#ifndef TW_BASE_UTIL_H
#define TW_BASE_UTIL_H

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define TW_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define TW_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TW_MAX(a, b) ((a) > (b) ? (a) : (b))
#define TW_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define TW_LIKELY(x) __builtin_expect(!!(x), 1)
#define TW_UNLIKELY(x) __builtin_expect(!!(x), 0)
#define TW_PRINTF(text, first) __attribute__((format(printf, text, first)))

#define TW_KIB ((size_t)1 << 10)
#define TW_MIB ((size_t)1 << 20)
#define TW_PAGE_BYTES ((uint64_t)4096)

// Runs `function` on the variable's address when its scope ends.
#define TW_CLEANUP(function) __attribute__((cleanup(function)))
#define TW_AUTO_FREE TW_CLEANUP(tw_free_at)
#define TW_AUTO_CLOSE TW_CLEANUP(tw_close_at)

// Closes a `struct type *` with type_close(), once TW_DEFINE_AUTO(type) has been seen.
#define TW_AUTO(type) TW_CLEANUP(type##_close_at)
#define TW_DEFINE_AUTO(type)                                                                       \
	static inline void type##_close_at(struct type **handle)                                   \
	{                                                                                          \
		type##_close(*handle);                                                             \
	}                                                                                          \
	struct type

// Moves a pointer out of a guarded variable.
#define TW_TAKE(pointer)                                                                           \
	__extension__({                                                                            \
		__typeof__(pointer) taken_ = (pointer);                                            \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

static inline void tw_free_at(void *pointer)
{
	free(*(void **)pointer);
}

static inline void tw_close_at(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline uint64_t tw_low_bits(unsigned count)
{
	return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

static inline uint64_t tw_add_clamped(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the host must be little-endian");

// A little-endian number of at most eight bytes.
static inline uint64_t tw_load(const void *bytes, size_t size)
{
	uint64_t value = 0;
	memcpy(&value, bytes, size);
	return value;
}

// The monotonic clock.
static inline uint64_t tw_now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

// The caller frees it. NULL without memory.
TW_PRINTF(1, 0) static inline char *tw_format_list(const char *format, va_list arguments)
{
	char *text;
	return vasprintf(&text, format, arguments) < 0 ? NULL : text;
}

static inline bool tw_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool tw_ends_with(const char *text, const char *suffix)
{
	size_t size = strlen(text), wanted = strlen(suffix);
	return size >= wanted && strcmp(text + size - wanted, suffix) == 0;
}

static inline bool tw_overlap(uint64_t a, uint64_t a_size, uint64_t b, uint64_t b_size)
{
	return b - a < a_size || a - b < b_size;
}

// Cuts a range to another that it overlaps.
static inline void tw_clip(uint64_t *address, uint64_t *size, uint64_t other, uint64_t other_size)
{
	uint64_t start = TW_MAX(*address, other);
	*size = TW_MIN(*size - (start - *address), other_size - (start - other));
	*address = start;
}

// Cuts white space off the end of `text`, and gives what follows that at its start.
static inline char *tw_trim(char *text)
{
	static const char blanks[] = " \t\r\n";
	char *end = strchr(text += strspn(text, blanks), '\0');
	while (end > text && strchr(blanks, end[-1]))
		end--;
	*end = '\0';
	return text;
}

// It starts with a drive or a backslash.
static inline bool tw_is_windows_path(const char *path)
{
	return *path == '\\' || ((*path | 0x20) >= 'a' && (*path | 0x20) <= 'z' && path[1] == ':' &&
				 (path[2] == '\\' || path[2] == '/'));
}

static inline const char *tw_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	if (tw_is_windows_path(path) && strchr(slash ? slash : path, '\\'))
		slash = strrchr(path, '\\');
	return slash ? slash + 1 : path;
}

#endif
