// The files and pieces of memory that supply code, and finding them on this machine.
#ifndef TW_IMAGE_IMAGE_H
#define TW_IMAGE_IMAGE_H

#include "base/arena.h"
#include "base/file.h"
#include "base/map.h"
#include "image/dump.h"
#include "image/elf.h"
#include "image/pe.h"

#include <pthread.h>
#include <stdatomic.h>

#define TW_KERNEL_NAME "[kernel.kallsyms]"

enum tw_image_origin {
	// Looked for by name and build id, when first needed.
	TW_IMAGE_SOUGHT,
	// The user or the source has opened it.
	TW_IMAGE_OPENED,
	// The recording holds it, or holds the bytes of each of its mappings.
	TW_IMAGE_EMBEDDED,
	// Memory that no file stands behind.
	TW_IMAGE_ABSENT,
};

enum tw_image_finding {
	// The trace ran code of it.
	TW_IMAGE_ENTERED = 1 << 0,
	// Some of that code was not there.
	TW_IMAGE_FELL_SHORT = 1 << 1,
	// Some of it cannot have made the packets.
	TW_IMAGE_MISFIT = 1 << 2,
};

struct tw_image {
	const char *name;
	uint32_t index;
	enum tw_image_origin origin;
	struct tw_build_id recorded_id;
	// Where the recording keeps a copy of a sought image, or NULL.
	const char *usual_path;
	// For a Windows module that the recording lists, or NULL.
	const struct tw_module *module;
	// Where a PE image was loaded, or 0.
	uint64_t loaded_at;
	// A text file that names its code by run-time address: kallsyms, or perf-PID.map.
	const char *name_list;
	// Supplies an embedded image's bytes on first use, if they are not set from the start.
	struct tw_error *(*unpack)(const void *context, struct tw_buffer *bytes);
	const void *unpack_context;
	// The debug file or PDB that the recording holds for it, or NULL. It is never loaded.
	const struct tw_image *companion;
	// It is offered, but is not to be used unless it stands for a sought one.
	bool is_hint;

	// From here on, valid after tw_image_load().
	bool loaded;
	// A file of its name was found, but is another.
	bool is_refused;
	// A mapping's offset counts in these. They are the file, or a PE image as it is loaded.
	struct tw_bytes bytes;
	struct tw_layout layout;
	struct tw_pe pe;
	const char *path;
	// Why there are no bytes, with the remedy.
	const char *problem;
	struct tw_file file;
	struct tw_buffer unpacked;

	// What decoding has found: any of enum tw_image_finding.
	atomic_uint findings;
	// Belongs to names.c.
	struct tw_image_names *names;
};

static inline void tw_image_note(struct tw_image *image, enum tw_image_finding finding)
{
	// Reading first keeps the cache line shared.
	if (!(image->findings & finding))
		image->findings |= finding;
}

// As a file holds it.
static inline struct tw_bytes tw_image_contents(const struct tw_image *image)
{
	return image->layout.format == TW_FORMAT_PE ? image->pe.file : image->bytes;
}

// Its base name without the extension.
static inline struct tw_bytes tw_image_module_name(const struct tw_image *image)
{
	const char *name = tw_base_name(image->name), *dot = strrchr(name, '.');
	return (struct tw_bytes){ (const uint8_t *)name,
				  dot ? (size_t)(dot - name) : strlen(name) };
}

// All that a trace refers to. Images are added by one thread, and then loaded by any.
struct tw_images {
	pthread_mutex_t lock;
	struct tw_arena arena;
	TW_VEC(struct tw_image *) all;
	struct tw_map by_name;
	// "" if there is none.
	const char *sysroot;
	// Folders for the files of Windows, as _NT_SYMBOL_PATH lists them; or NULL.
	const char *symbol_path;
	// The memory that the recording holds, or NULL.
	struct tw_dump *dump;
	// The folder that holds the trace.
	const char *folder;
	// Otherwise a program or library must be for the trace's processor: Arm, or else x86.
	bool takes_any_processor, is_for_arm;
	// Files that the user offers in place of those recorded.
	TW_VEC(struct tw_image *) offered;
};

struct tw_error *tw_images_init(struct tw_images *images, const char *sysroot,
				const char *trace_path);
void tw_images_deinit(struct tw_images *images);

struct tw_error *tw_images_add(struct tw_images *images, const char *name,
			       enum tw_image_origin origin, struct tw_image **out);
// The sought image of that name and id, added if it is new.
struct tw_error *tw_images_intern(struct tw_images *images, const char *name,
				  const struct tw_build_id *id, struct tw_image **out);
// Adds an opened image. A file that is neither ELF nor PE is raw code.
struct tw_error *tw_images_open(struct tw_images *images, const char *path, struct tw_image **out);
// The same for a dump of memory, which may only start as an image does, and is then raw bytes.
struct tw_error *tw_images_open_memory(struct tw_images *images, const char *path,
				       struct tw_image **out);

// Fails if the image is for another processor than `images` are.
struct tw_error *tw_images_check_processor(const struct tw_images *images,
					   const struct tw_image *image);

// Whether an offered file is meant for a sought image: they share a build id or a base name.
bool tw_image_stands_for(const struct tw_image *offered, const struct tw_image *image);

// A file in memory that holds the image's companion, which the caller closes; or -1.
int tw_image_open_companion(const struct tw_image *image);

// Finds the image's bytes, once. Not finding them is no failure: it sets `problem`.
struct tw_error *tw_image_load(struct tw_images *images, struct tw_image *image);

// Where a file that the recording names lies here: under the sysroot, at that path, or beside the
// trace. NULL if nowhere.
const char *tw_images_find_file(struct tw_images *images, const char *name);

// perf's store of binaries by build id. False if this user has none.
bool tw_perf_store_path(const struct tw_build_id *id, const char *leaf, char *path, size_t size);

#endif
