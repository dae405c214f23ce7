#include "base/cache.h"

#include "base/map.h"
#include "base/new_file.h"
#include "base/number.h"
#include "base/vec.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#define DEFAULT_LIMIT_BYTES (512 * TW_MIB)
#define KEY_DIGITS 16
#define SUFFIX ".index"

struct entry {
	char name[48];
	uint64_t size_bytes, used_ns;
};

static bool find_entry(uint64_t key, char folder[PATH_MAX], char path[PATH_MAX])
{
	return tw_user_folder("XDG_CACHE_HOME", ".cache", folder, PATH_MAX) &&
	       snprintf(path, PATH_MAX, "%s/%0*" PRIx64 SUFFIX, folder, KEY_DIGITS, key) < PATH_MAX;
}

bool tw_cache_load(uint64_t key, struct tw_file *file, struct tw_bytes *contents)
{
	char folder[PATH_MAX], path[PATH_MAX];
	if (!find_entry(key, folder, path) || !tw_succeeded(tw_file_init(file, path)))
		return false;
	struct tw_reader in = tw_reader_of(file->bytes);
	uint64_t checksum = tw_reader_u64(&in);
	*contents = tw_reader_rest(in);
	if (in.overrun || checksum != tw_hash(key, contents->data, contents->size))
		return false;
	utimensat(AT_FDCWD, path, NULL, 0);
	return true;
}

static int compare_newest_first(const void *a, const void *b)
{
	return TW_COMPARE(((const struct entry *)b)->used_ns, ((const struct entry *)a)->used_ns);
}

static uint64_t limit_bytes(void)
{
	const char *text = getenv("TRACEWALK_CACHE_BYTES");
	uint64_t limit;
	return text && tw_count_parse(text, strlen(text), &limit) ? limit : DEFAULT_LIMIT_BYTES;
}

static void trim(DIR *folder)
{
	TW_VEC(struct entry) entries = { 0 };
	for (struct dirent *found; (found = readdir(folder));) {
		struct entry entry;
		struct stat status;
		size_t length = strlen(found->d_name);
		// This takes in the temporary files of writers that were killed.
		if (length < KEY_DIGITS || length >= sizeof entry.name ||
		    !tw_starts_with(found->d_name + KEY_DIGITS, SUFFIX) ||
		    fstatat(dirfd(folder), found->d_name, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		memcpy(entry.name, found->d_name, length + 1);
		entry.size_bytes = TW_MAX((uint64_t)status.st_size, TW_PAGE_BYTES);
		entry.used_ns = (uint64_t)status.st_mtim.tv_sec * 1000000000 +
				(uint64_t)status.st_mtim.tv_nsec;
		if (!tw_succeeded(TW_PUSH(&entries, entry)))
			break;
	}
	TW_SORT(&entries, compare_newest_first);
	uint64_t total = 0, limit = limit_bytes();
	TW_EACH (entry, &entries) {
		total += entry->size_bytes;
		if (total > limit)
			unlinkat(dirfd(folder), entry->name, 0);
	}
	free(entries.items);
}

static struct tw_error *write_entry(const char *path, uint64_t key, struct tw_bytes contents)
{
	uint64_t checksum = tw_hash(key, contents.data, contents.size);
	TW_AUTO_NEW_FILE struct tw_new_file file = { 0 };
	TW_TRY(tw_new_file_init(&file, path));
	TW_TRY(tw_new_file_write(&file,
				 (struct tw_bytes){ (const uint8_t *)&checksum, sizeof checksum }));
	TW_TRY(tw_new_file_write(&file, contents));
	return tw_new_file_commit(&file);
}

void tw_cache_store(uint64_t key, struct tw_bytes contents)
{
	char folder[PATH_MAX], path[PATH_MAX];
	if (!find_entry(key, folder, path) || !tw_succeeded(tw_make_folders(folder)) ||
	    !tw_succeeded(write_entry(path, key, contents)))
		return;
	DIR *listing = opendir(folder);
	if (listing) {
		trim(listing);
		closedir(listing);
	}
}
