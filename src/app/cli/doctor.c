#include "app/cli/command.h"
#include "app/cli/escape.h"

struct report {
	const struct options *options;
	struct output output;
	// The first engine that works.
	char engine[16];
};

static void add_ability(void *context, const struct tw_ability *ability)
{
	struct report *report = context;
	struct tw_buffer *out = &report->output.buffer;
	if (!*report->engine && !ability->problem && !strcmp(ability->kind, "engine"))
		snprintf(report->engine, sizeof report->engine, "%s", ability->name);
	if (report->options->json) {
		tw_buffer_format(out, "{\"type\":\"%s\"", ability->kind);
		json_text(out, "name", ability->name);
		json_text(out, "purpose", ability->purpose);
		json_text(out, "problem", ability->problem);
		tw_buffer_format(out, ",\"available\":%s}\n", ability->problem ? "false" : "true");
		return;
	}
	tw_buffer_format(out, "%s%-4s%s%-11s%-14s%s\n",
			 output_style(&report->output, ability->problem ? STYLE_GAP : STYLE_PLAIN),
			 ability->problem ? "no" : "yes",
			 output_style(&report->output, STYLE_PLAIN), ability->kind, ability->name,
			 ability->purpose);
	if (!ability->problem)
		return;
	tw_buffer_text(out, "    ");
	escape_text(out, ability->problem);
	tw_buffer_text(out, "\n");
}

static struct tw_error *run(struct options *options, int *status)
{
	struct report report = { .options = options };
	if (options->operands.count)
		return tw_error_new(TW_ERR_USAGE, "doctor takes no operand; leave out '%s'",
				    options->operands.items[0]);
	// A pager would be a child, which the trials would wait for.
	options->no_pager = true;
	struct tw_error *error = output_init(&report.output, options);
	struct tw_buffer *out = &report.output.buffer;
	if (!error) {
		if (options->json)
			json_header(out, "doctor");
		tw_doctor(add_ability, &report);
		if (options->json) {
			tw_buffer_text(out, "{\"type\":\"summary\"");
			json_text(out, "engine", *report.engine ? report.engine : NULL);
			tw_buffer_text(out, "}\n");
		} else if (*report.engine) {
			tw_buffer_format(out, "\nThe fastest engine here is %s.\n", report.engine);
		}
		error = output_finish(&report.output);
	}
	output_deinit(&report.output);
	*status = *report.engine ? STATUS_DONE : STATUS_NEGATIVE;
	return error;
}

const struct command command_doctor = {
	.name = "doctor",
	.operands = "",
	.summary = "say what this machine can record, and how to get the rest",
	.details = "Tries the engines, permissions and main optional libraries. Exits with 1 if no "
		   "engine "
		   "works.\n",
	.groups = GROUP_ALL | GROUP_JSON,
	.run = run,
};
