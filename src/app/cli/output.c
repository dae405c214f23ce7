#include "app/cli/command.h"
#include "base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

// What is kept for a screen is cut off here.
#define KEPT_BYTES (4 * TW_MIB)

// For the signal handler.
static struct output *volatile current;

static void close_pager(struct output *output)
{
	pid_t pager = output->pager;
	output->pager = 0;
	if (!pager)
		return;
	close(output->fd);
	TEMP_FAILURE_RETRY(waitpid(pager, NULL, 0));
}

static void interrupt(int signal)
{
	(void)signal;
	struct output *output = current;
	if (output && output->file.temporary)
		unlink(output->file.temporary);
	if (output && output->fd >= 0 && !output->file.path && output->fd != STDOUT_FILENO) {
		close(output->fd);
		while (wait(NULL) > 0)
			continue;
	}
	_exit(STATUS_INTERRUPTED);
}

void output_catch_signals(void)
{
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = interrupt }, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);
	return value && *value;
}

// If it cannot be started, the output just goes to the terminal.
static void start_pager(struct output *output)
{
	const char *pager = getenv("PAGER");
	if (!pager)
		pager = tw_succeeded(tw_program_check("less")) ? "less" : "";
	int ends[2];
	if (!*pager || !strcmp(pager, "cat") || pipe2(ends, O_CLOEXEC))
		return;
	// Quit if one screen is enough, pass colours and links, and leave the text on the screen.
	setenv("LESS", "FRX", false);
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
	char *const argv[] = { "sh", "-c", (char *)pager, NULL };
	if (posix_spawn(&output->pager, "/bin/sh", &actions, NULL, argv, environ))
		close(ends[1]);
	else
		output->fd = ends[1];
	posix_spawn_file_actions_destroy(&actions);
	close(ends[0]);
}

bool names_pprof(const char *path)
{
	const char *format;
	return tw_succeeded(tw_export_format(NULL, path, &format)) && !strcmp(format, "pprof");
}

mode_t output_mode_for(const char *path)
{
	struct stat old;
	mode_t mask = umask(0);
	umask(mask);
	return stat(path, &old) ? 0666 & ~mask : old.st_mode & 0777;
}

bool output_wants_colour(const struct options *options, bool is_terminal)
{
	const char *terminal = getenv("TERM");
	bool is_capable = is_terminal && !(terminal && !strcmp(terminal, "dumb"));
	return options->colour == COLOUR_ALWAYS ||
	       (options->colour == COLOUR_AUTO && is_capable && !is_set("NO_COLOR"));
}

struct tw_error *output_init(struct output *output, const struct options *options)
{
	bool to_file = options->output && strcmp(options->output, "-") != 0;
	bool is_terminal = !to_file && isatty(STDOUT_FILENO);
	*output = (struct output){ .fd = STDOUT_FILENO,
				   .has_colour = output_wants_colour(options, is_terminal) };
	current = output;
	if (to_file) {
		TW_TRY(tw_new_file_init(&output->file, options->output));
		output->fd = output->file.fd;
		if (output->file.temporary)
			fchmod(output->fd, output_mode_for(output->file.path));
	} else if (is_terminal && !options->no_pager) {
		start_pager(output);
	}
	return NULL;
}

struct tw_error *output_flush(struct output *output)
{
	struct tw_buffer *buffer = &output->buffer;
	TW_TRY(tw_buffer_check(buffer));
	struct tw_error *changed = tw_guards_check();
	buffer->size *= !changed;
	TW_TRY(changed);
	if (output->is_kept) {
		if (buffer->size > KEPT_BYTES)
			output->is_cut_short = true;
		return NULL;
	}
	for (size_t done = 0; done < buffer->size && !output->is_abandoned;) {
		ssize_t written = TEMP_FAILURE_RETRY(
			write(output->fd, buffer->data + done, buffer->size - done));
		output->is_abandoned = written < 0 && errno == EPIPE;
		if (written < 0 && !output->is_abandoned)
			return tw_error_errno("cannot write %s",
					      output->file.path ? output->file.path : "the output");
		done += (size_t)written;
	}
	buffer->size = 0;
	return NULL;
}

struct tw_error *output_finish(struct output *output)
{
	TW_TRY(output_flush(output));
	close_pager(output);
	current = NULL;
	return output->file.path ? tw_new_file_commit(&output->file) : NULL;
}

void output_deinit(struct output *output)
{
	close_pager(output);
	current = NULL;
	tw_new_file_deinit(&output->file);
	tw_buffer_deinit(&output->buffer);
}

const char *output_style(const struct output *output, enum style style)
{
	static const char *const sequences[] = {
		[STYLE_PLAIN] = "\033[0m",   [STYLE_HEADING] = "\033[1m",
		[STYLE_FAINT] = "\033[2m",   [STYLE_ADDRESS] = "\033[34m",
		[STYLE_SYMBOL] = "\033[33m", [STYLE_BRANCH] = "\033[1m",
		[STYLE_SOURCE] = "\033[32m", [STYLE_GAP] = "\033[1;31m",
		[STYLE_EVENT] = "\033[35m",  [STYLE_HOT] = "\033[1;31m",
		[STYLE_WARM] = "\033[33m",   [STYLE_MILD] = "\033[32m",
	};
	return output->has_colour ? sequences[style] : "";
}
