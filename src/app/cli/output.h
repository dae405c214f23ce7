// Where data goes: the standard output, a pager, or a file. There is one at a time.
#ifndef TW_CLI_OUTPUT_H
#define TW_CLI_OUTPUT_H

#include "app/cli/options.h"
#include "base/file.h"
#include "base/new_file.h"

#include <stdatomic.h>

#define OUTPUT_BATCH_BYTES (64 * TW_KIB)

enum style {
	STYLE_PLAIN,
	STYLE_HEADING,
	STYLE_FAINT,
	STYLE_ADDRESS,
	STYLE_SYMBOL,
	STYLE_BRANCH,
	STYLE_SOURCE,
	STYLE_GAP,
	STYLE_EVENT,
	STYLE_HOT,
	STYLE_WARM,
	STYLE_MILD,
};

// A zeroed one is closed.
struct output {
	struct tw_buffer buffer;
	struct tw_new_file file;
	int fd;
	pid_t pager;
	bool has_colour;
	// Nothing is written: the owner takes the buffer.
	bool is_kept;
	// The reader has gone, as `head` does. That is no failure, but there is no point in going
	// on.
	bool is_abandoned;
	// What is being listed should end soon, though it is still written. A signal handler may
	// set it.
	atomic_bool is_cut_short;
};

bool output_wants_colour(const struct options *options, bool is_terminal);

// The permissions that the shell's > would leave.
mode_t output_mode_for(const char *path);
// Whether its extension asks for a pprof profile.
bool names_pprof(const char *path);

struct tw_error *output_init(struct output *output, const struct options *options);
// Writes the buffer.
struct tw_error *output_flush(struct output *output);
// Flushes, gives a file its name, and waits for the pager.
struct tw_error *output_finish(struct output *output);
void output_deinit(struct output *output);

static inline struct tw_error *output_drain(struct output *output)
{
	return output->buffer.size >= OUTPUT_BATCH_BYTES ? output_flush(output) : NULL;
}

static inline bool output_wants_more(const struct output *output)
{
	return !output->is_abandoned && !output->is_cut_short;
}

// The escape sequence, or "" without colour.
const char *output_style(const struct output *output, enum style style);

// Makes Ctrl-C end the command with status 130, leaving no partial file and no pager behind.
void output_catch_signals(void);

#endif
