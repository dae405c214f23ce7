#include "app/cli/option_table.h"

#include <ctype.h>
#include <getopt.h>

// getopt_long() gives this plus a row's index for its long form.
#define FIRST_ROW 256
#define HELP_COLUMN 28

struct parser {
	struct options *options;
	unsigned groups;
	int argc;
	char **argv;
	struct option longs[OPTION_ROW_LIMIT];
	char shorts[2 * OPTION_ROW_LIMIT];
};

static void init_getopt(struct parser *parser)
{
	char *shorts = stpcpy(parser->shorts, "+:");
	struct option *longs = parser->longs;
	for (int i = 0; option_rows[i].name; i++) {
		const struct option_row *row = &option_rows[i];
		if (!(row->group & parser->groups))
			continue;
		*longs++ = (struct option){ row->name, row->value ? required_argument : no_argument,
					    NULL, FIRST_ROW + i };
		if (row->letter)
			*shorts++ = row->letter;
		if (row->letter && row->value)
			*shorts++ = ':';
	}
	// This starts getopt afresh, at the first word.
	opterr = optind = 0;
	(void)getopt(1, parser->argv, "+");
}

static struct tw_error *apply(const struct parser *parser, struct option_use use)
{
	if (!(use.row->group & parser->groups))
		return tw_error_new(TW_ERR_USAGE, "%s has no option %s", parser->argv[0],
				    use.spelling);
	if (use.row->value && !use.value)
		return tw_error_new(TW_ERR_USAGE, "%s needs a value: %s", use.spelling,
				    use.row->value);
	parser->options->groups_used |= use.row->group;
	return use.row->set(parser->options, &use);
}

static const struct option_row *find_slash(const char *word)
{
	for (const struct option_row *row = option_rows; row->name; row++)
		if (row->slash && !strcasecmp(word, row->slash))
			return row;
	return NULL;
}

static struct tw_error *parse_slash(const struct parser *parser, const struct option_row *row)
{
	const char *spelling = parser->argv[optind++];
	return apply(parser, (struct option_use){ row, spelling,
						  row->value && optind < parser->argc
							  ? parser->argv[optind++]
							  : NULL,
						  16 });
}

static bool is_spelled(const struct option_row *row, const char *word)
{
	size_t size = strlen(row->name);
	return word[1] == '-' ? !strncmp(word + 2, row->name, size) && strchr("=", word[2 + size])
			      : word[1] == row->letter;
}

static struct tw_error *parse_dashed(const struct parser *parser)
{
	const char *word = parser->argv[optind];
	int found = getopt_long(parser->argc, parser->argv, parser->shorts, parser->longs, NULL);
	int key = found == ':' ? optopt : found;
	for (const struct option_row *row = option_rows; row->name; row++) {
		if (!(row->group & parser->groups) ||
		    (key != FIRST_ROW + (row - option_rows) && key != row->letter))
			continue;
		const char *spelling = tw_arena_format(&parser->options->arena, "--%s", row->name);
		TW_NEED(spelling);
		return apply(parser, (struct option_use){ row, spelling,
							  found == ':' ? NULL : optarg, 10 });
	}
	for (const struct option_row *row = option_rows; row->name && optopt < FIRST_ROW; row++)
		if (!(row->group & parser->groups) && is_spelled(row, word))
			return apply(parser, (struct option_use){ row, word, NULL, 10 });
	return tw_error_new(TW_ERR_USAGE,
			    optopt >= FIRST_ROW ? "%s: this option takes no value"
						: "%s: unknown or ambiguous option",
			    word);
}

static bool is_option(const char *word)
{
	return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]);
}

// After a tool, a long option that is not one of the command's own, in full, is the tool's.
static bool is_knob(const struct parser *parser, const char *word)
{
	for (const struct option_row *row = option_rows; row->name && is_option(word); row++)
		if ((row->group & parser->groups) && is_spelled(row, word))
			return false;
	return parser->options->tools.count && tw_starts_with(word, "--");
}

// Its value is the next word, unless that is an option or the last.
static struct tw_error *parse_knob(const struct parser *parser)
{
	struct options *options = parser->options;
	const char *word = parser->argv[optind++], *value = strchr(word, '=');
	if (value)
		TW_NEED(word = tw_arena_text(&options->arena, word, (size_t)(value++ - word)));
	else if (optind + !options->operands.count < parser->argc &&
		 !is_option(parser->argv[optind]))
		value = parser->argv[optind++];
	options->tools.items[options->tools.count - 1].word_count += value ? 2 : 1;
	TW_TRY(TW_PUSH(&options->knobs, word));
	return value ? TW_PUSH(&options->knobs, value) : NULL;
}

// Words are told apart before getopt_long() sees them, since it would read -12 as -1 -2.
struct tw_error *options_parse(struct options *options, unsigned groups, int argc, char **argv)
{
	struct parser parser = { .options = options, .groups = groups, .argc = argc, .argv = argv };
	init_getopt(&parser);
	for (bool has_ended = false; optind < argc;) {
		char *word = argv[optind];
		const struct option_row *slash =
			has_ended || (groups & GROUP_RUNNING) ? NULL : find_slash(word);
		if (!has_ended && !strcmp(word, "--")) {
			has_ended = true;
			optind++;
		} else if (slash) {
			TW_TRY(parse_slash(&parser, slash));
		} else if (!has_ended && is_knob(&parser, word)) {
			TW_TRY(parse_knob(&parser));
		} else if (!has_ended && is_option(word)) {
			TW_TRY(parse_dashed(&parser));
		} else {
			TW_TRY(TW_PUSH(&options->operands, word));
			has_ended |= groups & GROUP_RUNNING;
			optind++;
		}
	}
	if (options->target) {
		TW_TRY(TW_PUSH(&options->operands, (char *)options->target));
		if (options->output && strcmp(options->output, "-") != 0)
			options->download = TW_TAKE(options->output);
		options->offline |=
			options->output_base.given || options->output_mask.given || options->topa;
	}
	TW_NEED(TW_RESERVE(&options->operands, 1));
	options->operands.items[options->operands.count] = NULL;
	return NULL;
}

struct options options_inherit(const struct options *given)
{
	struct options options = *given;
	size_t lists = offsetof(struct options, images);
	memset((char *)&options + lists, 0, sizeof options - lists);
	options.from = options.to = options.output = NULL;
	forget_thread(&options);
	return options;
}

void options_deinit(struct options *options)
{
	free(options->images.items);
	free(options->source_maps.items);
	free(options->filters.items);
	free(options->etms.items);
	free(options->only.items);
	free(options->skip.items);
	free(options->script.items);
	free(options->procedures.items);
	free(options->profiles.items);
	free(options->kernels.items);
	free(options->launches.items);
	free(options->tools.items);
	free(options->knobs.items);
	free(options->operands.items);
	tw_arena_deinit(&options->arena);
}

void end_help_row(struct tw_buffer *out, size_t start, size_t column, const char *help)
{
	if (out->size - start >= column) {
		tw_buffer_text(out, "\n");
		start = out->size;
	}
	tw_buffer_fill(out, ' ', column - (out->size - start));
	tw_buffer_format(out, "%s\n", help);
}

static void describe_row(const struct option_row *row, struct tw_buffer *out)
{
	size_t start = out->size;
	tw_buffer_text(out, "  ");
	if (row->letter)
		tw_buffer_format(out, "-%c, ", row->letter);
	tw_buffer_format(out, "--%s%s%s", row->name, row->value ? " " : "",
			 row->value ? row->value : "");
	if (row->slash)
		tw_buffer_format(out, ", %s", row->slash);
	end_help_row(out, start, HELP_COLUMN, row->help);
}

const struct option_section option_sections[] = {
	{ GROUP_LIST | GROUP_PACKETS | GROUP_RUNNING | GROUP_EXPORT | GROUP_FROM | GROUP_TO |
		  GROUP_FIND | GROUP_SCRIPT | GROUP_BATCH | GROUP_ANNOTATE | GROUP_PROFILE |
		  GROUP_COUNTS | GROUP_LAUNCHES | GROUP_SERVER | GROUP_DEBUGGER | GROUP_ASKING,
	  "Options" },
	{ GROUP_TRACE, "Reading the trace" },
	{ GROUP_PROCESSOR, "The processor, where the file does not say (a bare number is "
			   "hex after a /option)" },
	{ GROUP_RING | GROUP_TARGET, "Ring buffers, dumps and live targets" },
	{ GROUP_THREAD | GROUP_OUTPUT | GROUP_JSON | GROUP_ALL | GROUP_HELP, "Output" },
	{ 0 },
};

void options_describe(unsigned groups, struct tw_buffer *out)
{
	for (const struct option_section *section = option_sections; section->title; section++) {
		if (section->groups & groups)
			tw_buffer_format(out, "\n%s:\n", section->title);
		for (const struct option_row *row = option_rows; row->name; row++)
			if (row->group & section->groups & groups)
				describe_row(row, out);
	}
}
