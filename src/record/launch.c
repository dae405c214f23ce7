#include "record/launch.h"

#include "base/file.h"
#include "base/spawn.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define OPTIONS                                                                                    \
	(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |  \
	 PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)

static bool wait_for_exec(pid_t child)
{
	for (int status;
	     TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)) == child && WIFSTOPPED(status);) {
		if (status >> 16 == PTRACE_EVENT_EXEC)
			return true;
		ptrace(PTRACE_CONT, child, NULL, (long)(status >> 16 ? 0 : WSTOPSIG(status)));
	}
	return false;
}

struct tw_error *tw_launch_traced(char *const argv[], pid_t *out)
{
	struct tw_spawn spawn;
	TW_TRY(tw_spawn_begin(&spawn, argv, environ, false));
	TW_AUTO_CLOSE int channel = spawn.channel;
	pid_t child = *out = spawn.pid;
	// Threads that the caller's fork handlers start there end with the exec, and are not
	// traced.
	if (ptrace(PTRACE_SEIZE, child, NULL, (long)(PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL))) {
		struct tw_error *error =
			tw_error_errno("cannot trace %s (ptrace must be allowed: see "
				       "kernel.yama.ptrace_scope, or the container's settings)",
				       argv[0]);
		tw_launch_abandon(child);
		return error;
	}
	tw_spawn_release(&spawn);
	if (wait_for_exec(child) &&
	    !ptrace(PTRACE_SETOPTIONS, child, NULL, (long)(OPTIONS | PTRACE_O_EXITKILL)))
		return NULL;
	TW_TRY(tw_spawn_check(&spawn));
	return tw_error_new(TW_ERR_CANNOT_RUN, "%s was killed before it started", argv[0]);
}

void tw_launch_abandon(pid_t child)
{
	kill(child, SIGKILL);
	for (int status;
	     TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)) == child && WIFSTOPPED(status);)
		ptrace(PTRACE_CONT, child, NULL, NULL);
}

bool tw_attach_traced(pid_t tid)
{
	return !ptrace(PTRACE_SEIZE, tid, NULL, (long)OPTIONS) &&
	       !ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
}

uint64_t tw_status_number(pid_t tid, const char *key)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	return strtoull(tw_status_text(tid, key, &text), NULL, 10);
}

const char *tw_status_text(pid_t tid, const char *key, struct tw_buffer *text)
{
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/status", tid);
	tw_succeeded(tw_file_read_text(path, text));
	tw_buffer_string(text, "");
	for (char *rest = text->failed ? NULL : (char *)text->data, *line;
	     (line = strsep(&rest, "\n"));)
		if (tw_starts_with(line, key))
			return line + strlen(key);
	return "";
}
