#include "app/help/help.h"

#include <stdio.h>

const struct command *const commands[] = {
	&command_record,    &command_gpu_run, &command_gpu_replay, &command_doctor,  &command_info,
	&command_list,      &command_packets, &command_replay,     &command_view,    &command_stack,
	&command_find,      &command_calls,   &command_annotate,   &command_profile, &command_cover,
	&command_diff,      &command_why,     &command_export,     &command_pack,    &command_gdb,
	&command_gdbserver, &command_dap,     &command_completion, &command_manual,  NULL,
};

// A name may be two words. Its first alone is taken with --help, or with nothing after it.
static const struct command *find_command(char **words, int *used)
{
	for (size_t i = 0; commands[i]; i++) {
		const char *name = commands[i]->name, *alias = commands[i]->alias;
		size_t size = strcspn(name, " ");
		*used = name[size] && words[1] && !strcmp(words[1], name + size + 1) ? 2 : 1;
		bool is_whole =
			!name[size] || *used == 2 || !words[1] || !strcmp(words[1], "--help");
		if ((is_whole && strlen(words[0]) == size && !strncmp(words[0], name, size)) ||
		    (alias && !strcmp(words[0] + (*words[0] == '!'), alias)))
			return commands[i];
	}
	return NULL;
}

static void print_overview(FILE *to)
{
	fputs("tracewalk shows exactly which instructions a program ran.\n\n"
	      "Usage: tracewalk COMMAND [options] FILE\n\nCommands:\n",
	      to);
	for (size_t i = 0; commands[i]; i++)
		fprintf(to, "  %-11s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\nTo begin:\n" FIRST_STEPS "\n"
	      "`tracewalk COMMAND --help` lists a command's options; --version prints the "
	      "version.\n",
	      to);
}

static struct tw_error *print_help(const struct command *command)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	tw_buffer_format(&text, "Usage: tracewalk %s [options] %s\n\n%s", command->name,
			 command->operands, command->details);
	options_describe(command->groups, &text);
	TW_TRY(tw_buffer_check(&text));
	fwrite(text.data, 1, text.size, stdout);
	return NULL;
}

static int status_for(const struct command *command, enum tw_error_code code)
{
	if (!(command->groups & GROUP_RUNNING))
		return code == TW_ERR_USAGE       ? STATUS_USAGE
		       : code == TW_ERR_CANCELLED ? STATUS_INTERRUPTED
						  : STATUS_FAILED;
	return code == TW_ERR_NOT_FOUND    ? STATUS_NO_PROGRAM
	       : code == TW_ERR_CANNOT_RUN ? STATUS_CANNOT_RUN
					   : STATUS_OWN_FAILURE;
}

static int run(const struct command *command, int argc, char **argv)
{
	TW_CLEANUP(options_deinit) struct options options = { 0 };
	int status = STATUS_DONE;
	struct tw_error *error = options_parse(&options, command->groups, argc, argv);
	bool is_misspelled = error;
	// A recorded program inherits ignored signals, so those are left alone for it.
	if (!error && !options.help && !(command->groups & GROUP_RUNNING))
		output_catch_signals();
	if (!error)
		error = options.help ? print_help(command) : command->run(&options, &status);
	if (!error)
		return status;
	say("", tw_error_message(error));
	if (is_misspelled)
		fprintf(stderr, "`tracewalk %s --help` lists the options.\n", command->name);
	status = status_for(command, tw_error_code(error));
	tw_error_free(error);
	return status;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_overview(stderr);
		return STATUS_USAGE;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "version")) {
		printf("tracewalk %s\n", tw_version());
		return STATUS_DONE;
	}
	bool wants_help =
		!strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h");
	if (wants_help && argc == 2) {
		print_overview(stdout);
		return STATUS_DONE;
	}
	const char *name = argv[1 + wants_help];
	int used;
	const struct command *command = find_command(argv + 1 + wants_help, &used);
	if (!command) {
		if (find_command((char *[]){ argv[1 + wants_help], NULL }, &used))
			say("there is no such subcommand: ", argv[2 + wants_help]);
		else
			say("there is no such command: ", name);
		fputs("`tracewalk --help` lists the commands.\n", stderr);
		return STATUS_USAGE;
	}
	return wants_help ? run(command, 2, (char *[]){ argv[2], "--help", NULL })
			  : run(command, argc - used, argv + used);
}
