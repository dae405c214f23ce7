#include "app/help/help.h"
#include "base/new_file.h"

static void add_roff(struct tw_buffer *out, const char *text, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (!i && strchr(".'", *text))
			tw_buffer_text(out, "\\&");
		if (strchr("-\\'`~^", text[i]))
			tw_buffer_text(out, text[i] == '-'    ? "\\-"
					    : text[i] == '\\' ? "\\e"
					    : text[i] == '\'' ? "\\(aq"
					    : text[i] == '`'  ? "\\(ga"
					    : text[i] == '~'  ? "\\(ti"
							      : "\\(ha");
		else
			tw_buffer_add(out, text + i, 1);
	}
}

static void add_text(struct tw_buffer *out, const char *before, const char *text, const char *after)
{
	tw_buffer_text(out, before);
	add_roff(out, text, strlen(text));
	tw_buffer_text(out, after);
}

static void add_page_name(struct tw_buffer *out, const struct command *command)
{
	tw_buffer_text(out, "tracewalk");
	for (const char *word = command ? command->name : ""; *word;) {
		size_t size = strcspn(word, " ");
		tw_buffer_format(out, "\\-%.*s", (int)size, word);
		word += size + !!word[size];
	}
}

// Indented lines are examples and tables, which keep their shape.
static void add_details(struct tw_buffer *out, const char *text)
{
	bool is_kept = false;
	for (size_t size; *text; text += size + !!text[size]) {
		size = strcspn(text, "\n");
		if (is_kept != (*text == ' '))
			tw_buffer_text(out, (is_kept = !is_kept) ? ".EX\n" : ".EE\n");
		add_roff(out, text, size);
		tw_buffer_text(out, size ? "\n" : ".PP\n");
	}
	tw_buffer_text(out, is_kept ? ".EE\n" : "");
}

static void add_option(struct tw_buffer *out, const struct option_row *row)
{
	tw_buffer_text(out, ".TP\n");
	if (row->letter)
		tw_buffer_format(out, "\\fB\\-%c\\fR, ", row->letter);
	add_text(out, "\\fB\\-\\-", row->name, "\\fR");
	if (row->value)
		add_text(out, " \\fI", row->value, "\\fR");
	if (row->slash)
		add_text(out, ", \\fB", row->slash, "\\fR");
	add_text(out, "\n", row->help, "\n");
}

static void add_command(struct tw_buffer *out, const struct command *command)
{
	add_text(out, " \\- ", command->summary, "\n.SH SYNOPSIS\n");
	add_text(out, "\\fBtracewalk ", command->name, "\\fR [\\fIoptions\\fR]");
	add_text(out, " ", command->operands, "\n.SH DESCRIPTION\n");
	add_details(out, command->details);
	tw_buffer_text(out, ".SH OPTIONS\n");
	for (const struct option_section *section = option_sections; section->title; section++) {
		if (section != option_sections && (section->groups & command->groups))
			add_text(out, ".SS \"", section->title, "\"\n");
		for (const struct option_row *row = option_rows; row->name; row++)
			if (row->group & section->groups & command->groups)
				add_option(out, row);
	}
	tw_buffer_text(out, ".SH SEE ALSO\n.BR tracewalk (1)\n");
}

static void add_terms(struct tw_buffer *out, const char *heading, const char *const terms[][2])
{
	tw_buffer_format(out, ".SH %s\n", heading);
	for (; (*terms)[0]; terms++) {
		add_text(out, ".TP\n\\fB", (*terms)[0], "\\fR\n");
		add_text(out, "", (*terms)[1], "\n");
	}
}

static void add_overview(struct tw_buffer *out)
{
	static const char *const statuses[][2] = {
		{ "0", "Done, even with gaps." },
		{ "1", "A negative answer, such as no visit, or runs that differ." },
		{ "2", "A usage error, or an unknown name or position." },
		{ "3", "Unreadable input, or another failure." },
		{ "4", "With --strict, the trace is incomplete; or only gaps keep diff or cover "
		       "from an answer." },
		{ "125, 126, 127",
		  "The failures of record and gpu run, which otherwise exit as their "
		  "program does." },
		{ "130", "Interrupted." },
		{ 0 },
	};
	static const char *const variables[][2] = {
		{ "XDG_CACHE_HOME",
		  "Indexes are kept in its folder tracewalk, by default under ~/.cache. "
		  "They may be deleted at any time." },
		{ "TRACEWALK_CACHE_BYTES", "The most that they may take. The default is 512 MiB." },
		{ "TRACEWALK_PLUGINS",
		  "The folder of the GPU tools, the OpenCL layer and QEMU's plugin." },
		{ "DEBUGINFOD_URLS", "Servers of debug files." },
		{ "PAGER, NO_COLOR", "How output is shown on a terminal." },
		{ 0 },
	};
	tw_buffer_text(out, " \\- show exactly which instructions a program ran\n.SH SYNOPSIS\n"
			    "\\fBtracewalk\\fR \\fIcommand\\fR [\\fIoptions\\fR] \\fIfile\\fR\n"
			    ".SH DESCRIPTION\n");
	add_details(
		out,
		"tracewalk decodes or records a trace of every instruction, walks it forwards "
		"and backwards, and says what each instruction cost. To begin:\n\n" FIRST_STEPS);
	tw_buffer_text(out, ".SH COMMANDS\n");
	for (const struct command *const *each = commands; *each; each++) {
		tw_buffer_text(out, ".TP\n.BR ");
		add_page_name(out, *each);
		add_text(out, " (1)\n", (*each)->summary, "\n");
	}
	add_terms(out, "EXIT STATUS", statuses);
	add_terms(out, "ENVIRONMENT", variables);
	tw_buffer_text(out, ".SH SEE ALSO\n.BR perf\\-intel\\-pt (1)\n.PP\nThe full manual is in "
			    "\\fIshare/doc/tracewalk\\fR, beside this command's \\fIbin\\fR.\n");
}

// A page in roff: of one command, or for NULL of the whole.
static void manual_add(struct tw_buffer *out, const struct command *command)
{
	tw_buffer_text(out, ".TH ");
	add_page_name(out, command);
	tw_buffer_format(out, " 1 \"\" \"tracewalk %s\"\n.nh\n.ad l\n.SH NAME\n", tw_version());
	add_page_name(out, command);
	if (command)
		add_command(out, command);
	else
		add_overview(out);
}

static struct tw_error *save_page(const char *folder, const struct command *command)
{
	TW_AUTO_BUFFER struct tw_buffer page = { 0 }, path = { 0 };
	tw_buffer_format(&path, "%s/tracewalk", folder);
	for (const char *at = command ? command->name : ""; *at; at++)
		tw_buffer_format(&path, "%s%c", at == command->name ? "-" : "",
				 *at == ' ' ? '-' : *at);
	tw_buffer_string(&path, ".1");
	manual_add(&page, command);
	TW_TRY(tw_buffer_check(&path));
	TW_TRY(tw_buffer_check(&page));
	return tw_file_save((const char *)path.data, tw_buffer_bytes(&page));
}

static struct tw_error *run(struct options *options, int *status)
{
	(void)status;
	if (options->operands.count != 1)
		return tw_error_new(TW_ERR_USAGE, "name one folder");
	TW_TRY(tw_make_folders(*options->operands.items));
	for (const struct command *const *each = commands; *each; each++)
		TW_TRY(save_page(*options->operands.items, *each));
	return save_page(*options->operands.items, NULL);
}

const struct command command_manual = {
	.name = "manual",
	.operands = "FOLDER",
	.summary = "write the manual pages",
	.details = "Writes a page for each command, and tracewalk.1. An installation has them "
		   "already.\n",
	.groups = GROUP_HELP,
	.run = run,
};
