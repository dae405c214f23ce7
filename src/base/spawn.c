#include "base/spawn.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

// Waits to be released, and reports errno if the program cannot be run.
static _Noreturn void become_program(char *const argv[], char *const environment[], int channel)
{
	char go;
	if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1)
		execvpe(argv[0], argv, environment);
	int reason = errno;
	send(channel, &reason, sizeof reason, MSG_NOSIGNAL);
	_exit(127);
}

struct tw_error *tw_spawn_begin(struct tw_spawn *spawn, char *const argv[],
				char *const environment[], bool dies_with_caller)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return tw_error_errno("cannot start %s", argv[0]);
	*spawn = (struct tw_spawn){ fork(), ends[0], argv[0] };
	if (!spawn->pid) {
		close(ends[0]);
		if (dies_with_caller)
			prctl(PR_SET_PDEATHSIG, SIGKILL);
		become_program(argv, environment, ends[1]);
	}
	struct tw_error *error = spawn->pid < 0 ? tw_error_errno("cannot start %s", argv[0]) : NULL;
	close(ends[1]);
	if (error)
		close(ends[0]);
	return error;
}

void tw_spawn_release(const struct tw_spawn *spawn)
{
	send(spawn->channel, "", 1, MSG_NOSIGNAL);
}

static struct tw_error *refuse(const char *name, int reason)
{
	return tw_error_new(reason == ENOENT ? TW_ERR_NOT_FOUND : TW_ERR_CANNOT_RUN,
			    "cannot run %s: %s", name, strerror(reason));
}

struct tw_error *tw_program_check(const char *name)
{
	char path[PATH_MAX];
	return tw_program_find(name, path);
}

struct tw_error *tw_program_find(const char *name, char path[PATH_MAX])
{
	const char *folder = strchr(name, '/') ? "" : getenv("PATH");
	int reason = ENOENT;
	folder = folder ? folder : "/usr/bin:/bin";
	for (size_t size;; folder += size + 1) {
		struct stat file;
		size = strcspn(folder, ":");
		snprintf(path, PATH_MAX, "%.*s%s%s", (int)size, folder, size ? "/" : "", name);
		bool exists = !stat(path, &file);
		if (exists && S_ISREG(file.st_mode) && !access(path, X_OK))
			return NULL;
		reason = exists ? EACCES : reason;
		if (!folder[size])
			return refuse(name, reason);
	}
}

struct tw_error *tw_spawn_check(const struct tw_spawn *spawn)
{
	int reason;
	if (TEMP_FAILURE_RETRY(read(spawn->channel, &reason, sizeof reason)) != sizeof reason)
		return NULL;
	return refuse(spawn->name, reason);
}

struct tw_error *tw_spawn_proceed(const struct tw_spawn *spawn)
{
	tw_spawn_release(spawn);
	struct tw_error *error = tw_spawn_check(spawn);
	close(spawn->channel);
	return error;
}

int tw_exit_status(int wait_status)
{
	return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}
