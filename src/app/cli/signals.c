#include "app/cli/signals.h"

#include "base/util.h"

#include <errno.h>

static volatile sig_atomic_t program, caught;

// What the terminal sends reaches the program by itself, and SIGPIPE and SIGXFSZ are about our
// file.
static void pass_on(int signal, siginfo_t *info, void *context)
{
	(void)context;
	int saved = errno;
	if (info->si_code != SI_KERNEL && signal != SIGPIPE && signal != SIGXFSZ)
		kill(program, signal);
	errno = saved;
}

void outlive_signals(void *context, int pid)
{
	static const int signals[] = { SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGPIPE, SIGXFSZ };
	(void)context;
	program = pid;
	for (size_t i = 0; i < TW_COUNT(signals); i++)
		sigaction(signals[i],
			  &(struct sigaction){ .sa_sigaction = pass_on,
					       .sa_flags = SA_RESTART | SA_SIGINFO },
			  NULL);
}

static void note_signal(int signal)
{
	caught = signal;
}

void catch_signal(int signal, int flags)
{
	sigaction(signal, &(struct sigaction){ .sa_handler = note_signal, .sa_flags = flags },
		  NULL);
}

int caught_signal(void)
{
	return caught;
}

bool has_caught_signal(void *context)
{
	(void)context;
	return caught;
}
