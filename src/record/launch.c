#include "record/launch.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define OPTIONS                                                                                    \
	(PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |      \
	 PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)

// Waits to be told that it is traced, and reports errno if the program cannot be run.
static _Noreturn void become_program(char *const argv[], int channel)
{
	char go;
	if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1)
		execvp(argv[0], argv);
	int reason = errno;
	send(channel, &reason, sizeof reason, MSG_NOSIGNAL);
	_exit(127);
}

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
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return tw_error_errno("cannot start %s", argv[0]);
	TW_AUTO_CLOSE int channel = ends[0];
	pid_t child = *out = fork();
	if (!child) {
		close(channel);
		become_program(argv, ends[1]);
	}
	struct tw_error *error = child < 0 ? tw_error_errno("cannot start %s", argv[0]) : NULL;
	close(ends[1]);
	TW_TRY(error);
	if (ptrace(PTRACE_SEIZE, child, NULL, (long)OPTIONS)) {
		error = tw_error_errno("cannot trace %s (ptrace must be allowed: see "
				       "kernel.yama.ptrace_scope, or the container's settings)",
				       argv[0]);
		kill(child, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
		return error;
	}
	send(channel, "", 1, MSG_NOSIGNAL);
	if (wait_for_exec(child))
		return NULL;
	int reason;
	if (read(channel, &reason, sizeof reason) != sizeof reason)
		return tw_error_new(TW_ERR_CANNOT_RUN, "%s was killed before it started", argv[0]);
	return tw_error_new(reason == ENOENT ? TW_ERR_NOT_FOUND : TW_ERR_CANNOT_RUN,
			    "cannot run %s: %s", argv[0], strerror(reason));
}
