#include "app/cli/command.h"
#include "app/tui/tui.h"

const struct command command_view = {
	.name = "view",
	.operands = "FILE [OTHER-FILE]",
	.summary = "walk a trace forwards and backwards, on the full screen",
	.details =
		"Shows the instructions in the order they ran, with their source, disassembly and\n"
		"call stack. Press h there for the keys, and q to quit. Two traces stand side "
		"by\nside, and d and D go to their divergences.\n\n"
		"  tracewalk view run.tw --from main\n"
		"  tracewalk view pass.tw fail.tw\n",
	.groups = GROUP_READING | GROUP_THREAD | GROUP_FROM | GROUP_SCRIPT | GROUP_COUNTS |
		  GROUP_PAIR | GROUP_CHOICE,
	.run = tui_run,
};
