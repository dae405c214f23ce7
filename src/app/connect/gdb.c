// The commands `gdbserver` and `gdb`.
#include "app/cli/command.h"
#include "app/connect/console.h"
#include "app/connect/listener.h"
#include "base/new_file.h"
#include "base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#define HEARTBEAT_MS 400

// A zeroed one is closed.
struct host {
	struct tw_trace *trace;
	struct tw_cursor *cursor;
	struct session session;
	// gdb has been told to forget its registers after each command.
	bool has_hook;
	struct tw_buffer answer;
};

static void deinit_host(struct host *host)
{
	session_deinit(&host->session);
	tw_cursor_close(host->cursor);
	tw_trace_close(host->trace);
	tw_buffer_deinit(&host->answer);
}

static void monitor(void *context, struct tw_gdb_command *command)
{
	struct host *host = context;
	struct session *session = &host->session;
	struct spot before = { command->thread, command->position };
	if (session->point->thread != before.thread ||
	    session->point->position != before.position) {
		tw_succeeded(tw_cursor_seek(session->cursor, before.thread, before.position));
		session->frame = 0;
	}
	console_do(session, command->text[strspn(command->text, " ")] ? command->text : "help",
		   &command->answer);
	command->thread = session->point->thread;
	command->position = session->point->position;
	if (host->has_hook ||
	    (command->thread == before.thread && command->position == before.position))
		return;
	host->answer.size = 0;
	tw_buffer_text(&host->answer, command->answer);
	tw_buffer_string(&host->answer, "For gdb to notice: maintenance flush register-cache\n");
	if (!host->answer.failed)
		command->answer = (const char *)host->answer.data;
}

static struct tw_error *init_host(struct host *host, const struct options *options, int *status)
{
	if (options->output)
		return tw_error_new(TW_ERR_USAGE, "this command writes no file, so it takes no -o");
	TW_TRY(open_trace(options, 0, status, &host->trace));
	if (tw_trace_launch(host->trace, 0))
		return tw_error_new(
			TW_ERR_USAGE,
			"%s is a GPU capture; open it with `tracewalk replay`, `view` or `dap`",
			options->operands.items[0]);
	TW_TRY(open_cursor(options, host->trace, options->from, &host->cursor));
	TW_TRY(console_init(&host->session, options, host->trace));
	enum tw_mode mode = tw_cursor_point(host->cursor)->mode;
	bool is_wide = mode == TW_MODE_X86_64 || mode == TW_MODE_AARCH64;
	if (!options->quiet)
		fprintf(stderr,
			"tracewalk: %s, the stack and frame pointers, and all addresses just below "
			"0x%" PRIx64 ", are invented. The callers are true.\n",
			tw_trace_info(host->trace)->register_count
				? "until the trace has shown sp"
				: "since the trace holds no values",
			is_wide ? TW_GDB_STACK_TOP : TW_GDB_STACK_TOP_32);
	return NULL;
}

static struct tw_error *serve(struct host *host, int input, int output)
{
	struct tw_gdb_options options = { sizeof options, input, output, monitor, host };
	return tw_gdb_serve(host->cursor, &options);
}

// gdb waits two seconds for each byte of its first answer, and passes over acknowledgements.
static void *beat(void *context)
{
	struct pollfd ended = { *(int *)context, POLLIN, 0 };
	while (!poll(&ended, 1, HEARTBEAT_MS) && write(STDOUT_FILENO, "+", 1) == 1)
		continue;
	return NULL;
}

static struct tw_error *init_with_heartbeat(struct host *host, const struct options *options,
					    int *status)
{
	int ends[2];
	pthread_t thread;
	if (pipe2(ends, O_CLOEXEC))
		return tw_error_errno("cannot make a pipe");
	bool beats = !pthread_create(&thread, NULL, beat, ends);
	struct tw_error *error = init_host(host, options, status);
	close(ends[1]);
	if (beats)
		pthread_join(thread, NULL);
	close(ends[0]);
	return error;
}

static struct tw_error *run_server(struct options *options, int *status)
{
	TW_CLEANUP(deinit_host) struct host host = { 0 };
	TW_AUTO_CLOSE int connection = -1;
	TW_TRY(listener_check(options));
	if (options->listen) {
		TW_TRY(init_host(&host, options, status));
		TW_TRY(listener_accept(options, &connection));
		return serve(&host, connection, connection);
	}
	if (isatty(STDIN_FILENO) ||
	    (options->operands.count && !strcmp(*options->operands.items, "-")))
		return tw_error_new(
			TW_ERR_USAGE,
			"gdb is to be on the standard input: use `target remote | "
			"tracewalk gdbserver FILE` in gdb, --listen PORT, or `tracewalk gdb`");
	TW_TRY(init_with_heartbeat(&host, options, status));
	signal(SIGINT, SIG_IGN);
	return serve(&host, STDIN_FILENO, STDOUT_FILENO);
}

// A private folder, with the socket that gdb connects to. A zeroed one is closed.
struct meeting {
	char folder[32];
	struct sockaddr_un address;
	int listener, script;
};

static void deinit_meeting(struct meeting *meeting)
{
	if (!*meeting->folder)
		return;
	unlink(meeting->address.sun_path);
	rmdir(meeting->folder);
	tw_close_at(&meeting->listener);
	tw_close_at(&meeting->script);
	*meeting->folder = '\0';
}

// No text of the user's or the trace's is in the script.
static struct tw_error *init_meeting(struct meeting *meeting)
{
	TW_AUTO_BUFFER struct tw_buffer script = { 0 };
	*meeting = (struct meeting){ "/tmp/tracewalk-XXXXXX", { .sun_family = AF_UNIX }, -1, -1 };
	if (!mkdtemp(meeting->folder)) {
		*meeting->folder = '\0';
		return tw_error_errno("cannot make a folder in /tmp");
	}
	snprintf(meeting->address.sun_path, sizeof meeting->address.sun_path, "%s/gdb",
		 meeting->folder);
	tw_buffer_format(
		&script,
		"set remotetimeout 3600\nset print finish off\nset print frame-arguments none\n"
		"set print inferior-events off\nset print thread-events off\n"
		"define hookpost-monitor\npipe maintenance flush register-cache | true\n"
		"pipe maintenance flush dcache | true\nend\n"
		"define hook-quit\nset confirm off\nend\n"
		"pipe target remote %s | true\nset scheduler-locking step\nframe\n",
		meeting->address.sun_path);
	meeting->script = tw_memory_file(tw_buffer_bytes(&script));
	meeting->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (script.failed || meeting->script < 0 || fcntl(meeting->script, F_SETFD, 0) ||
	    meeting->listener < 0 ||
	    bind(meeting->listener, (struct sockaddr *)&meeting->address,
		 sizeof meeting->address) ||
	    listen(meeting->listener, 1))
		return tw_error_errno("cannot listen at %s", meeting->address.sun_path);
	return NULL;
}

static struct tw_error *choose_debugger(const struct options *options, const struct host *host,
					const char **out)
{
#ifdef __x86_64__
	bool is_native = tw_cursor_point(host->cursor)->mode < TW_MODE_AARCH64;
#else
	bool is_native = tw_cursor_point(host->cursor)->mode >= TW_MODE_AARCH64;
#endif
	*out = options->debugger;
	for (int i = 0; i < 2 && !*out; i++)
		if (tw_succeeded(tw_program_check(i == is_native ? "gdb-multiarch" : "gdb")))
			*out = i == is_native ? "gdb-multiarch" : "gdb";
	if (*out)
		return tw_program_check(*out);
	return tw_error_new(TW_ERR_NOT_FOUND,
			    "there is no gdb: install the package %s, or pass --debugger",
			    is_native ? "gdb" : "gdb-multiarch");
}

// -1 if gdb ends first.
static int await_debugger(const struct meeting *meeting, pid_t pid)
{
	for (siginfo_t ended = { 0 }; !ended.si_pid;) {
		if (poll(&(struct pollfd){ meeting->listener, POLLIN, 0 }, 1, HEARTBEAT_MS) > 0)
			return accept4(meeting->listener, NULL, NULL, SOCK_CLOEXEC);
		if (waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT) && errno != EINTR)
			break;
	}
	return -1;
}

static struct tw_error *converse(struct host *host, struct meeting *meeting, char **words,
				 int *status)
{
	struct tw_spawn spawn;
	struct tw_error *error = NULL;
	int ending = 0;
	signal(SIGPIPE, SIG_DFL);
	TW_TRY(tw_spawn_begin(&spawn, words, environ, false));
	// Ctrl-C is for gdb, which passes it on.
	signal(SIGINT, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	error = tw_spawn_proceed(&spawn);
	int connection = error ? -1 : await_debugger(meeting, spawn.pid);
	deinit_meeting(meeting);
	if (connection >= 0)
		error = serve(host, connection, connection);
	tw_close_at(&connection);
	while (waitpid(spawn.pid, &ending, 0) < 0 && errno == EINTR)
		continue;
	*status = tw_exit_status(ending) ? tw_exit_status(ending) : *status;
	return error;
}

static struct tw_error *run_debugger(struct options *options, int *status)
{
	TW_CLEANUP(deinit_host) struct host host = { .has_hook = true };
	TW_CLEANUP(deinit_meeting) struct meeting meeting = { 0 };
	size_t passed = options->operands.count - !!options->operands.count, count = 0;
	TW_AUTO_FREE const char **words =
		calloc(passed + 2 * options->script.count + 8, sizeof *words);
	char script[32];
	TW_NEED(words);
	options->operands.count -= passed;
	TW_TRY(init_host(&host, options, status));
	TW_TRY(choose_debugger(options, &host, &words[count++]));
	TW_TRY(init_meeting(&meeting));
	snprintf(script, sizeof script, "/dev/fd/%d", meeting.script);
	words[count++] = options->batch ? "-batch" : "-q";
	words[count++] = "-x";
	words[count++] = script;
	TW_EACH (step, &options->script) {
		words[count++] = step->is_file ? "-x" : "-ex";
		words[count++] = step->text;
	}
	for (size_t i = 0; i < passed; i++)
		words[count++] = options->operands.items[1 + i];
	return converse(&host, &meeting, (char **)words, status);
}

const struct command command_gdbserver = {
	.name = "gdbserver",
	.operands = "FILE",
	.summary = "serve a trace to gdb, by its remote protocol",
	.details = "Serves one gdb, on the standard input and output or with --listen. `monitor "
		   "help`\n"
		   "in gdb lists the commands of our own prompt.\n\n"
		   "  gdb -ex 'target remote | tracewalk gdbserver run.tw'\n"
		   "  tracewalk gdbserver run.tw --listen 2345 --from end\n",
	.groups = GROUP_READING | GROUP_THREAD | GROUP_FROM | GROUP_SERVER,
	.run = run_server,
};

const struct command command_gdb = {
	.name = "gdb",
	.operands = "FILE [-- GDB-OPTIONS]",
	.summary = "walk a trace in gdb, forwards and backwards",
	.details = "Starts gdb, connected to the trace and set up. -ex, -x and --batch are gdb's "
		   "here.\n"
		   "`monitor help` in gdb lists the commands of our own prompt.\n\n"
		   "  tracewalk gdb run.tw --from end\n"
		   "  tracewalk gdb run.tw -ex 'break parse' -ex continue -- -tui\n",
	.groups = GROUP_READING | GROUP_THREAD | GROUP_FROM | GROUP_SCRIPT | GROUP_BATCH |
		  GROUP_DEBUGGER,
	.run = run_debugger,
};
