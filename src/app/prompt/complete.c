#include "app/prompt/complete.h"

#include "app/cli/escape.h"
#include "app/prompt/commands.h"

#define MAX_SHOWN 100

static void receive(void *context, const char *name, size_t size)
{
	struct completions *completions = context;
	completions->failed |= !tw_succeeded(
		TW_PUSH(&completions->words, (struct tw_bytes){ (const uint8_t *)name, size }));
}

static void offer(struct completions *completions, const char *typed, const char *name, size_t size)
{
	if (size >= strlen(typed) && tw_starts_with(name, typed))
		receive(completions, name, size);
}

static void offer_verbs(struct completions *completions, const char *typed)
{
	for (const struct verb *verb = verbs; verb->help; verb++)
		for (size_t i = 0; i < TW_COUNT(verb->names) && verb->names[i]; i++)
			offer(completions, typed, verb->names[i], strcspn(verb->names[i], " "));
}

static struct tw_error *offer_operands(struct session *session, unsigned flags, const char *typed,
				       struct completions *out)
{
	if (flags & VERB_TAKES_VERB)
		offer_verbs(out, typed);
	for (const struct info_subject *subject = info_subjects;
	     subject->name && (flags & VERB_TAKES_SUBJECT); subject++)
		offer(out, typed, subject->name, strlen(subject->name));
	for (size_t i = 0; i < session->marks.count && (flags & VERB_TAKES_MARK); i++)
		offer(out, typed, session->marks.items[i].name,
		      strlen(session->marks.items[i].name));
	return flags & VERB_TAKES_FUNCTION ? tw_sites_complete(session->trace, typed, receive, out)
					   : NULL;
}

static int compare_words(const void *left, const void *right)
{
	const struct tw_bytes *a = left, *b = right;
	int order = memcmp(a->data, b->data, TW_MIN(a->size, b->size));
	return order ? order : TW_COMPARE(a->size, b->size);
}

// A name from the trace is typed for the user only as far as it is plain text.
static void settle(struct completions *completions, size_t typed, bool takes_space)
{
	struct tw_bytes *words = completions->words.items;
	size_t kept = 0, shared = typed;
	TW_SORT(&completions->words, compare_words);
	for (size_t i = 0; i < completions->words.count; i++)
		if (!kept || compare_words(&words[kept - 1], &words[i]))
			words[kept++] = words[i];
	completions->words.count = kept;
	while (kept && shared < TW_MIN(words->size, words[kept - 1].size) &&
	       words->data[shared] == words[kept - 1].data[shared] && words->data[shared] >= ' ' &&
	       words->data[shared] < 0x7f)
		tw_buffer_add(&completions->addition, &words->data[shared++], 1);
	tw_buffer_string(&completions->addition, kept == 1 && takes_space ? " " : "");
}

struct tw_error *completions_find(struct session *session, const char *line,
				  struct completions *out)
{
	struct verb_use use;
	line += strspn(line, " \t");
	size_t size = strcspn(line, " \t");
	const char *typed = line[size] ? line + size + strspn(line + size, " \t") : line;
	if (!line[size])
		offer_verbs(out, typed);
	else if (tw_succeeded(verbs_find(line, size, &use)))
		TW_TRY(offer_operands(session, use.verb->flags, typed, out));
	settle(out, strlen(typed), !line[size]);
	TW_NEED(!out->failed);
	return tw_buffer_check(&out->addition);
}

void completions_add(const struct completions *completions, size_t width, struct tw_buffer *out)
{
	size_t start = out->size, count = completions->words.count;
	for (size_t i = 0; i < TW_MIN(count, MAX_SHOWN); i++) {
		const struct tw_bytes *word = &completions->words.items[i];
		bool is_full = out->size - start + 2 + word->size >= width;
		tw_buffer_text(out, !i ? "" : is_full ? "\n" : "  ");
		start = is_full ? out->size : start;
		tw_escape_terminal(out, (const char *)word->data, word->size);
	}
	if (count > MAX_SHOWN)
		tw_buffer_format(out, "\n(and %zu more)", count - MAX_SHOWN);
	tw_buffer_text(out, "\n");
}

void completions_deinit(struct completions *completions)
{
	free(completions->words.items);
	tw_buffer_deinit(&completions->addition);
}
