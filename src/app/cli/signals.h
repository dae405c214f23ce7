// Signals while a command runs a program.
#ifndef TW_CLI_SIGNALS_H
#define TW_CLI_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

// Passes them on to the process `pid`, so that they end the program and not the account of how it
// ends. It has the form of the library's `started` callbacks.
void outlive_signals(void *context, int pid);

// Only notes the signal, and interrupts any system call. `flags` are sigaction()'s.
void catch_signal(int signal, int flags);
// The latest, or 0; and whether there is one, in the form of the library's `should_stop`.
int caught_signal(void);
bool has_caught_signal(void *context);

#endif
