// A file of nothing but Intel PT packets.
#include "flow/sync.h"
#include "source/recording.h"

static bool detect(struct tw_bytes file, const struct tw_open_options *options)
{
	(void)options;
	// Decoders and encoders have the PSB pattern among their constants.
	return !tw_is_elf(file) && !tw_is_pe(file) && tw_sync_find(file, 0, file.size) < file.size;
}

static struct tw_error *load(struct tw_recording *recording, const struct tw_open_options *options)
{
	(void)options;
	struct tw_stream *stream;
	TW_TRY(tw_recording_add_bare_stream(recording, &stream));
	return tw_recording_add_bytes(recording, stream, recording->file.bytes);
}

const struct tw_source tw_source_raw = {
	.name = "raw", .takes_dump = true, .detect = detect, .load = load
};
