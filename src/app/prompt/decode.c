// WinDbg's !decode, which is the list command on the open trace.
#include "app/cli/command.h"
#include "app/cli/list.h"
#include "app/prompt/commands.h"

#define OPENING_GROUPS (GROUP_PROCESSOR | GROUP_RING)

typedef TW_VEC(char *) word_list;

static void deinit_words(word_list *words)
{
	free(words->items);
}

static struct tw_error *parse(const struct verb_use *use, struct options *options,
			      struct range *range)
{
	TW_CLEANUP(deinit_words) word_list words = { 0 };
	const char *rest = use->operands;
	TW_TRY(TW_PUSH(&words, (char *)use->name));
	for (struct tw_bytes word; next_word(&rest, &word);) {
		char *copy = tw_arena_text(&options->arena, (const char *)word.data, word.size);
		TW_NEED(copy);
		TW_TRY(TW_PUSH(&words, copy));
	}
	TW_TRY(TW_PUSH(&words, NULL));
	// The range is told from the trace's name by being a number.
	TW_TRY(TW_PUSH(&options->operands, "trace"));
	TW_TRY(options_parse(options,
			     GROUP_LIST | GROUP_FROM | GROUP_TO | GROUP_THREAD | OPENING_GROUPS,
			     (int)words.count - 1, words.items));
	TW_TRY(list_parse(options, range));
	if (options->operands.count > 1)
		return tw_error_new(TW_ERR_USAGE, "'%s' is no option or range; try `%s /src -12`",
				    options->operands.items[1], use->name);
	return NULL;
}

// What describes the processor or the ring decides how the trace decodes, so it is opened anew.
static struct tw_error *reopen(const struct options *given, struct options *options,
			       struct tw_trace **out)
{
	TW_EACH (image, &given->images)
		TW_TRY(TW_PUSH(&options->images, *image));
	TW_EACH (map, &given->source_maps)
		TW_TRY(TW_PUSH(&options->source_maps, *map));
	TW_EACH (filter, &given->filters)
		TW_TRY(TW_PUSH(&options->filters, *filter));
	TW_EACH (etm, &given->etms)
		TW_TRY(TW_PUSH(&options->etms, *etm));
	options->operands.items[0] = given->operands.items[0];
	return open_trace_quietly(options, 0, NULL, NULL, out);
}

struct tw_error *do_decode(struct session *session, const struct verb_use *use)
{
	TW_CLEANUP(options_deinit) struct options options = options_inherit(session->options);
	TW_AUTO(tw_trace) struct tw_trace *reopened = NULL;
	TW_AUTO_BUFFER struct tw_buffer advice = { 0 };
	struct range range;
	options.quiet |= session->is_on_screen;
	TW_TRY(parse(use, &options, &range));
	if (options.groups_used & OPENING_GROUPS)
		TW_TRY(reopen(session->options, &options, &reopened));
	struct tw_trace *trace = reopened ? reopened : session->trace;
	if (options.info) {
		info_add(&options, trace, NULL, &session->output);
		return NULL;
	}
	if (!chooses_thread(&options) && !range_named_thread(&options))
		options.thread = (struct number_option){ session->point->thread, true };
	TW_TRY(range_resolve(&options, trace, &range));
	if (options.timestamps && tw_trace_info(trace)->timing_advice)
		session_say(session, "warning: %s", tw_trace_info(trace)->timing_advice);
	TW_TRY(list_add(&options, trace, range, &session->output, &advice));
	if (*advice.data)
		session_say(session, "warning: %s", (const char *)advice.data);
	return NULL;
}
