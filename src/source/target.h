// A live target. Its memory is a dump whose pages are fetched as decoding asks for them, so the
// connection lasts until the trace has been indexed. Nothing is ever written to it.
#ifndef TW_SOURCE_TARGET_H
#define TW_SOURCE_TARGET_H

#include "source/recording.h"
#include "source/remote.h"

// The context of the recording's dump.
struct tw_live_target {
	struct tw_remote remote;
	// QEMU has been told to read physical memory, and must be told to stop.
	bool has_changed_mode;
	// Those of a gdbserver's threads that have packets.
	TW_VEC(struct tw_live_thread {
		struct tw_recorded_thread ids;
		struct tw_buffer packets;
		bool is_cut_short;
	}) threads;
};

// Attaches its memory to the recording.
struct tw_error *tw_target_connect(struct tw_recording *recording, const char *address,
				   const struct tw_open_options *options);
// Leaves the target as it was found, and saves the download if the options say so.
struct tw_error *tw_target_finish(struct tw_recording *recording, const char *address,
				  const struct tw_open_options *options);

// The two kinds of target. The first learns how a machine pages; the second downloads the branch
// trace and the list of images of a process.
struct tw_error *tw_target_inspect_machine(struct tw_dump *dump,
					   const struct tw_open_options *options);
struct tw_error *tw_target_inspect_process(struct tw_dump *dump);

#endif
