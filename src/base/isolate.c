#include "base/isolate.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/channel.h"

// Any reports of progress, and then one that is the last. Its bytes follow: the result, or if it
// has a code, the error's message.
struct report {
	uint64_t done, total, size_bytes;
	uint32_t is_last, code;
};

static bool relay(void *channel, uint64_t done, uint64_t total)
{
	return tw_send_all(*(int *)channel, &(struct report){ .done = done, total },
			   sizeof(struct report));
}

// The caller's handlers would act on its files and terminal. That of SIGBUS guards mapped files.
static _Noreturn void serve(const struct tw_isolated *work, int channel)
{
	static const int faults[] = { SIGSEGV, SIGABRT, SIGILL, SIGFPE };
	struct tw_buffer out = { 0 };
	sigset_t others;
	sigfillset(&others);
	sigdelset(&others, SIGBUS);
	for (size_t i = 0; i < TW_COUNT(faults); i++) {
		signal(faults[i], SIG_DFL);
		sigdelset(&others, faults[i]);
	}
	sigprocmask(SIG_SETMASK, &others, NULL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	struct tw_error *error = work->run(work->context, relay, &channel, &out);
	const char *message = error ? tw_error_message(error) : NULL;
	struct report last = { .size_bytes = error ? strlen(message) : out.size,
			       true,
			       error ? tw_error_code(error) : 0 };
	_exit(!tw_send_all(channel, &last, sizeof last) ||
	      !tw_send_all(channel, error ? (const void *)message : out.data, last.size_bytes));
}

// Leaves `is_answered` false if the process ends first.
static struct tw_error *await(const struct tw_isolated *work, int channel, struct tw_buffer *out,
			      bool *is_answered)
{
	struct report report;
	do {
		if (!tw_receive_all(channel, &report, sizeof report))
			return NULL;
		if (!report.is_last && work->progress &&
		    !work->progress(work->progress_context, report.done, report.total))
			return tw_error_new(TW_ERR_CANCELLED, "cancelled");
	} while (!report.is_last);
	char *room = (char *)tw_buffer_reserve(out, report.size_bytes + 1);
	TW_NEED(room);
	if (!(*is_answered = tw_receive_all(channel, room, report.size_bytes)))
		return NULL;
	if (report.code)
		return tw_error_new(report.code, "%.*s", (int)report.size_bytes, room);
	out->size += report.size_bytes;
	return NULL;
}

struct tw_error *tw_isolate(const struct tw_isolated *work, struct tw_buffer *out)
{
	int ends[2], status = 0;
	bool is_answered = false;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return tw_error_errno("cannot start the decoder's process");
	pid_t child = fork();
	if (!child) {
		close(ends[0]);
		serve(work, ends[1]);
	}
	struct tw_error *error =
		child < 0 ? tw_error_errno("cannot start the decoder's process") : NULL;
	close(ends[1]);
	if (!error && (error = await(work, ends[0], out, &is_answered)) && !is_answered)
		kill(child, SIGKILL);
	close(ends[0]);
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	if (error || is_answered)
		return error;
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
		return tw_error_new(TW_ERR_SYSTEM,
				    "the decoder's process was killed, perhaps for want of memory");
	// The status is 0 if the caller has its children reaped for it.
	return WIFEXITED(status) && status
		       ? tw_error_new(TW_ERR_SYSTEM, "the decoder's process exited with %d",
				      WEXITSTATUS(status))
		       : tw_error_new(TW_ERR_FORMAT, "%s", work->crash);
}
