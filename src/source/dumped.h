// A trace whose code lies in a dump of memory.
#ifndef TW_SOURCE_DUMPED_H
#define TW_SOURCE_DUMPED_H

#include "source/recording.h"

// The dump is the file itself; or, for input that is only packets, one of the user's images, which
// `used` is then set to. Having none is no failure.
struct tw_error *tw_dumped_attach(struct tw_recording *recording, const char *path,
				  const struct tw_source *source,
				  const struct tw_open_options *options,
				  const struct tw_image_option **used);
// Takes over the dump, which has been read, and lets the options overrule it.
struct tw_error *tw_dumped_adopt(struct tw_recording *recording, struct tw_dump *dump,
				 const struct tw_open_options *options);

// Whether the image is a vmlinux, and the dump says where that lay.
bool tw_dumped_is_kernel(const struct tw_recording *recording, const struct tw_image *image);
struct tw_error *tw_dumped_place_kernel(struct tw_recording *recording, struct tw_image *image);

// Gives each stream, which has one switch, a view of the dump, and a new one wherever CR3 changes.
struct tw_error *tw_dumped_follow_paging(struct tw_recording *recording);

// ipt.c: adds the threads in the data of Windows' IPT driver, and seals the recording.
struct tw_error *tw_ipt_load(struct tw_recording *recording, struct tw_bytes data);

#endif
