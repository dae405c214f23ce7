// Signals while a command runs a program.
#ifndef TW_CLI_SIGNALS_H
#define TW_CLI_SIGNALS_H

// Passes them on to the process `pid`, so that they end the program and not the account of how it
// ends. It has the form of the library's `started` callbacks.
void outlive_signals(void *context, int pid);

#endif
