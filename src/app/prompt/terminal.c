#include "app/prompt/terminal.h"

#include "base/util.h"

#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#define USUAL_WIDTH 80
#define HANDLER_STACK_BYTES (64 * TW_KIB)

// For the signal handler.
static struct {
	int fd;
	struct termios modes;
	char farewell[512];
	struct sigaction actions[NSIG];
	bool is_caught[NSIG];
	char stack[HANDLER_STACK_BYTES];
} guard;

static bool ends_program(int signal)
{
	static const int harmless[] = { SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU,
					SIGCONT, SIGCHLD, SIGURG,  SIGWINCH };
	for (size_t i = 0; i < TW_COUNT(harmless); i++)
		if (signal == harmless[i])
			return false;
	return true;
}

// A program in the background would be stopped for touching the terminal, and could not end.
static void restore(int signal)
{
	pid_t owner = tcgetpgrp(guard.fd);
	if (owner < 0 || owner == getpgrp()) {
		(void)!write(STDOUT_FILENO, guard.farewell, strlen(guard.farewell));
		tcsetattr(guard.fd, TCSANOW, &guard.modes);
	}
	sigaction(signal, &guard.actions[signal], NULL);
	raise(signal);
}

void terminal_guard(int fd)
{
	guard.fd = fd;
	guard.farewell[0] = '\0';
	if (tcgetattr(fd, &guard.modes))
		return;
	stack_t old;
	if (!sigaltstack(NULL, &old) && (old.ss_flags & SS_DISABLE))
		sigaltstack(&(stack_t){ .ss_sp = guard.stack, .ss_size = sizeof guard.stack },
			    NULL);
	for (int signal = 1; signal < NSIG; signal++)
		guard.is_caught[signal] = ends_program(signal) &&
					  !sigaction(signal, NULL, &guard.actions[signal]) &&
					  guard.actions[signal].sa_handler != SIG_IGN &&
					  !sigaction(signal,
						     &(struct sigaction){ .sa_handler = restore,
									  .sa_flags = SA_ONSTACK },
						     NULL);
}

static void suspend(int signal)
{
	int saved_errno = errno;
	struct termios modes;
	struct sigaction own;
	bool has_modes = !tcgetattr(guard.fd, &modes);
	tcsetattr(guard.fd, TCSANOW, &guard.modes);
	sigaction(signal, &guard.actions[signal], &own);
	raise(signal);
	sigaction(signal, &own, NULL);
	if (has_modes)
		tcsetattr(guard.fd, TCSANOW, &modes);
	errno = saved_errno;
}

void terminal_guard_stops(void)
{
	struct sigaction action = { .sa_handler = suspend, .sa_flags = SA_RESTART | SA_NODEFER };
	guard.is_caught[SIGTSTP] = !sigaction(SIGTSTP, &action, &guard.actions[SIGTSTP]);
}

void terminal_add_farewell(const char *sequence)
{
	size_t used = strlen(guard.farewell), size = sequence ? strlen(sequence) : 0;
	if (size && used + size < sizeof guard.farewell)
		memcpy(guard.farewell + used, sequence, size + 1);
}

void terminal_release(void)
{
	for (int signal = 1; signal < NSIG; signal++) {
		if (guard.is_caught[signal])
			sigaction(signal, &guard.actions[signal], NULL);
		guard.is_caught[signal] = false;
	}
}

unsigned terminal_width(void)
{
	struct winsize size;
	return !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_col ? size.ws_col : USUAL_WIDTH;
}

bool terminal_has_unicode(void)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
	bool has = locale && !strcmp(nl_langinfo_l(CODESET, locale), "UTF-8");
	if (locale)
		freelocale(locale);
	return has;
}
