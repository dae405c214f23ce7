// Completions for bash, zsh and fish.
#include "app/help/help.h"

// For options whose value's name does not list them.
static const struct {
	const char *name;
	unsigned groups;
	const char *words;
} choices[] = {
	{ "by", GROUP_PROFILE, "image|procedure|line" },
	{ "color", GROUP_ALL, "auto|always|never" },
	{ "device", GROUP_GPU, "tgllp|skl|acm-g10" },
	{ "engine", GROUP_RECORD, "hardware|translate|step|qemu" },
	{ "format", GROUP_EXPORT, "perfetto|flamegraph|folded|callgrind|pprof|bolt|llvm|perf" },
	{ "sort", GROUP_CALLS, "instructions|time|position" },
	{ "sort", GROUP_DIFF, "instructions|time" },
};

// Parted by bars; or NULL.
static const char *choices_of(const struct option_row *row)
{
	for (size_t i = 0; i < TW_COUNT(choices); i++)
		if (!strcmp(choices[i].name, row->name) && (choices[i].groups & row->group))
			return choices[i].words;
	return row->value && strchr(row->value, '|') ? row->value : NULL;
}

static bool takes_path(const struct option_row *row)
{
	return row->value && (strstr(row->value, "FILE") || strstr(row->value, "DIR") ||
			      strstr(row->value, "PROGRAM") || strstr(row->value, "TOOL"));
}

// Within single quotes. `marked` are those that need a backslash, and bars become spaces if it is
// NULL.
static void add_quoted(struct tw_buffer *out, const char *text, const char *marked)
{
	for (; *text; text++) {
		if (*text == '\'')
			tw_buffer_text(out, "'\\''");
		else if (marked && strchr(marked, *text))
			tw_buffer_format(out, "\\%c", *text);
		else
			tw_buffer_add(out, !marked && *text == '|' ? " " : text, 1);
	}
}

#define EACH_OPTION(row, command)                                                                  \
	for (const struct option_row *(row) = option_rows; (row)->name; (row)++)                   \
		if ((row)->group & (command)->groups)

static int first_word_size(const struct command *command)
{
	return (int)strcspn(command->name, " ");
}

// Of the commands with two words, only the first counts.
static bool has_own_word(const struct command *const *each)
{
	return each == commands || !strchr((*each)->name, ' ') || !strchr(each[-1]->name, ' ');
}

static const char *second_word(const struct command *command)
{
	const char *space = strchr(command->name, ' ');
	return space ? space + 1 : NULL;
}

static void add_bash_command(struct tw_buffer *out, const struct command *command)
{
	tw_buffer_format(out, "\t'%s '*", command->name);
	if (command->alias)
		tw_buffer_format(out, " | '%s '*", command->alias);
	tw_buffer_text(out, ")\n\t\tcase $previous in\n");
	EACH_OPTION (row, command) {
		if (!row->value)
			continue;
		tw_buffer_format(out, "\t\t--%s", row->name);
		if (row->letter)
			tw_buffer_format(out, " | -%c", row->letter);
		tw_buffer_text(out, takes_path(row) ? ") return ;;\n" : ") words='");
		if (choices_of(row))
			add_quoted(out, choices_of(row), NULL);
		tw_buffer_text(out, takes_path(row) ? "" : "' ;;\n");
	}
	tw_buffer_text(out, "\t\t*)\n\t\t\t[[ $word == -* ]] || return\n\t\t\twords='");
	EACH_OPTION (row, command)
		tw_buffer_format(out, "--%s ", row->name);
	tw_buffer_text(out, "' ;;\n\t\tesac ;;\n");
}

// With nothing offered, bash goes on to the names of files.
static void add_bash(struct tw_buffer *out)
{
	tw_buffer_text(out, "_tracewalk() {\n"
			    "\tlocal word=${COMP_WORDS[COMP_CWORD]} "
			    "previous=${COMP_WORDS[COMP_CWORD - 1]} words\n"
			    "\t[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
			    "\t[[ $word == = ]] && word=\n"
			    "\tlocal before=\"${COMP_WORDS[*]:1:COMP_CWORD - 1} \"\n"
			    "\t[[ $before == *' -- '* ]] && return\n"
			    "\tcase $before in\n\t' ' | 'help ') words='");
	for (const struct command *const *each = commands; *each; each++)
		if (has_own_word(each))
			tw_buffer_format(out, "%.*s ", first_word_size(*each), (*each)->name);
	tw_buffer_text(out, "' ;;\n\t'gpu ') words='");
	for (const struct command *const *each = commands; *each; each++)
		if (second_word(*each))
			tw_buffer_format(out, "%s ", second_word(*each));
	tw_buffer_text(out, "' ;;\n");
	for (const struct command *const *each = commands; *each; each++)
		add_bash_command(out, *each);
	tw_buffer_text(out, "\t*) return ;;\n\tesac\n\tcompopt +o default 2>/dev/null\n"
			    "\tmapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n}\n"
			    "complete -o default -F _tracewalk tracewalk\n");
}

static void add_zsh_option(struct tw_buffer *out, const struct option_row *row, bool is_short)
{
	if (is_short)
		tw_buffer_format(out, " \\\n\t\t'*-%c%s[", row->letter, row->value ? "+" : "");
	else
		tw_buffer_format(out, " \\\n\t\t'*--%s%s[", row->name, row->value ? "=" : "");
	add_quoted(out, row->help, "[]\\:");
	tw_buffer_text(out, row->value ? "]:" : "]");
	if (row->value) {
		add_quoted(out, row->value, ":");
		tw_buffer_text(out, takes_path(row) ? ":_files" : choices_of(row) ? ":(" : ": ");
	}
	if (choices_of(row))
		add_quoted(out, choices_of(row), NULL);
	tw_buffer_text(out, choices_of(row) ? ")'" : "'");
}

static void add_zsh_names(struct tw_buffer *out, bool is_second)
{
	tw_buffer_text(out, "\t\tnames=(");
	for (const struct command *const *each = commands; *each; each++) {
		if (is_second ? !second_word(*each) : !has_own_word(each))
			continue;
		tw_buffer_format(out,
				 "\n\t\t\t'%.*s:", is_second ? INT32_MAX : first_word_size(*each),
				 is_second ? second_word(*each) : (*each)->name);
		add_quoted(out, (*each)->summary, "");
		tw_buffer_text(out, "'");
	}
	tw_buffer_text(out, ")\n\t\t_describe command names\n\t\treturn\n\tfi\n");
}

static void add_zsh(struct tw_buffer *out)
{
	tw_buffer_text(out, "#compdef tracewalk\n\n_tracewalk() {\n\tlocal name=$words[2] names\n"
			    "\tif ((CURRENT == 2)); then\n");
	add_zsh_names(out, false);
	tw_buffer_text(out, "\tshift words; ((CURRENT--))\n\tif [[ $name == gpu ]] && ((CURRENT == "
			    "2)); then\n");
	add_zsh_names(out, true);
	tw_buffer_text(out, "\tif [[ $name == gpu ]]; then\n\t\tname+=\" $words[2]\"\n"
			    "\t\tshift words; ((CURRENT--))\n\tfi\n\tcase $name in\n");
	for (const struct command *const *each = commands; *each; each++) {
		tw_buffer_format(out, "\t'%s'%s%s) _arguments -s -S", (*each)->name,
				 (*each)->alias ? " | " : "", (*each)->alias ? (*each)->alias : "");
		EACH_OPTION (row, *each)
			for (int is_short = 0; is_short <= !!row->letter; is_short++)
				add_zsh_option(out, row, is_short);
		tw_buffer_text(out, (*each)->groups & GROUP_RUNNING ? " '*::program:_normal' ;;\n"
								    : " '*:file:_files' ;;\n");
	}
	tw_buffer_text(
		out,
		"\tesac\n}\n\nif [[ $funcstack[1] == _tracewalk ]]; then\n\t_tracewalk \"$@\"\n"
		"else\n\tcompdef _tracewalk tracewalk\nfi\n");
}

static void add_fish_command(struct tw_buffer *out, const struct command *command)
{
	EACH_OPTION (row, command) {
		tw_buffer_format(out, "complete -c tracewalk -n '__tracewalk_in \"%s\" %s' -l %s",
				 command->name, command->alias ? command->alias : "", row->name);
		if (row->letter)
			tw_buffer_format(out, " -s %c", row->letter);
		tw_buffer_text(out, takes_path(row) ? " -r" : row->value ? " -x" : "");
		if (choices_of(row)) {
			tw_buffer_text(out, " -a '");
			add_quoted(out, choices_of(row), NULL);
		}
		tw_buffer_text(out, choices_of(row) ? "' -d '" : " -d '");
		add_quoted(out, row->help, "\\");
		tw_buffer_text(out, "'\n");
	}
}

static void add_fish(struct tw_buffer *out)
{
	tw_buffer_text(out, "function __tracewalk_words\n\tset -l words (commandline -opc)\n"
			    "\techo \"$words[2..] \"\nend\n\nfunction __tracewalk_in\n"
			    "\tfor name in $argv\n"
			    "\t\tstring match -q -- \"$name *\" (__tracewalk_words); and return\n"
			    "\tend\n\treturn 1\nend\n\n");
	for (const struct command *const *each = commands; *each; each++) {
		for (int is_second = !has_own_word(each); is_second <= !!second_word(*each);
		     is_second++) {
			tw_buffer_format(out,
					 "complete -c tracewalk -f -n 'test (__tracewalk_words) = "
					 "\"%.*s \"' -a %.*s -d '",
					 is_second ? first_word_size(*each) : 0, (*each)->name,
					 is_second ? INT32_MAX : first_word_size(*each),
					 is_second ? second_word(*each) : (*each)->name);
			add_quoted(out, (*each)->summary, "\\");
			tw_buffer_text(out, "'\n");
		}
		add_fish_command(out, *each);
	}
}

static struct tw_error *run(struct options *options, int *status)
{
	static const struct {
		const char *name;
		void (*add)(struct tw_buffer *out);
	} shells[] = { { "bash", add_bash }, { "zsh", add_zsh }, { "fish", add_fish } };
	TW_CLEANUP(output_deinit) struct output output = { 0 };
	(void)status;
	options->no_pager = true;
	for (size_t i = 0; i < TW_COUNT(shells) && options->operands.count == 1; i++) {
		if (strcmp(shells[i].name, *options->operands.items) != 0)
			continue;
		TW_TRY(output_init(&output, options));
		shells[i].add(&output.buffer);
		return output_finish(&output);
	}
	return tw_error_new(TW_ERR_USAGE, "name one shell: bash, zsh or fish");
}

const struct command command_completion = {
	.name = "completion",
	.operands = "bash|zsh|fish",
	.summary = "print a shell's completions",
	.details = "An installation has these already. For a command that is not installed:\n\n"
		   "  source <(tracewalk completion bash)\n"
		   "  tracewalk completion fish | source\n",
	.groups = GROUP_ALL,
	.run = run,
};
