// The tables of commands and options, as manual pages and as completions for shells.
#ifndef TW_HELP_HELP_H
#define TW_HELP_HELP_H

#include "app/cli/command.h"
#include "app/cli/option_table.h"

extern const struct command command_completion, command_manual;

#endif
