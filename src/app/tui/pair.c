#include "app/tui/pair.h"

#include "app/ask/differences.h"

static bool watch(void *context, uint64_t done, uint64_t total)
{
	struct pair *pair = context;
	return pair->watch(pair->views[pair->side], TW_MAX(done, 1), total);
}

struct tw_error *pair_init(struct pair *pair, const struct options *options)
{
	const struct tw_thread_info *thread = view_thread(pair->views[0]);
	struct tw_excerpt_options excerpt = { sizeof excerpt,
					      chooses_thread(options) ? thread->id : 0,
					      reading_options(options).jobs, .progress = watch,
					      .context = pair };
	pair->choice = choice_of(options);
	struct tw_diff_options wanted = {
		sizeof wanted, diff_flags_of(options), { &excerpt }, &pair->choice
	};
	return tw_diff_open(pair->views[0]->session.trace, pair->views[1]->session.trace, &wanted,
			    &pair->diff);
}

void pair_deinit(struct pair *pair)
{
	tw_diff_close(pair->diff);
	free(pair->found.items);
}

static struct tw_error *require_pair(const struct view *view)
{
	return view->pair ? NULL
			  : tw_error_new(TW_ERR_USAGE,
					 "that key is for two traces, as in `tracewalk view A B`");
}

static struct tw_error *go_to(struct pair *pair, const struct tw_difference *difference,
			      bool is_rejoin)
{
	for (int i = 0; i < 2; i++) {
		const struct tw_difference_side *side = &difference->sides[i];
		uint64_t position = is_rejoin        ? side->rejoin
				    : side->position ? side->position
						     : side->next;
		if (position)
			TW_TRY(view_do(pair->views[i], "goto t%" PRIu32 ":%" PRIu64, side->thread,
				       position));
	}
	return NULL;
}

static void describe(struct session *session, const struct tw_difference *difference, size_t number)
{
	static const char *const kinds[] = {
		[TW_DIFFERENCE_BRANCH] = "the runs part after this instruction",
		[TW_DIFFERENCE_HIDDEN] = "the runs part in code that is left out, after this",
		[TW_DIFFERENCE_END] = "one run goes no further",
		[TW_DIFFERENCE_THREAD] = "only one run has this thread",
		[TW_DIFFERENCE_GAP] = "a trace lacks some of what follows, so that is not compared",
		[TW_DIFFERENCE_LANES] = "the runs have other lanes active here",
	};
	const struct tw_difference_side *a = &difference->sides[0], *b = &difference->sides[1];
	session_say(session, "%s %zu: %s.",
		    difference->kind == TW_DIFFERENCE_GAP ? "Stretch" : "Divergence", number,
		    kinds[difference->kind]);
	if (a->rejoin)
		session_say(session,
			    "r goes to where they rejoin, after %" PRIu64 " and %" PRIu64 ".",
			    a->rejoin - a->position - 1, b->rejoin - b->position - 1);
}

struct tw_error *go_to_divergence(struct view *view, const struct verb_use *use)
{
	struct pair *pair = view->pair;
	TW_TRY(require_pair(view));
	uint64_t steps = TW_MAX(view->count, 1),
		 wanted = use->direction == TW_FORWARD ? pair->shown + steps
						       : pair->shown - TW_MIN(steps, pair->shown);
	for (const struct tw_difference *next; pair->found.count < wanted;) {
		TW_TRY(tw_diff_next(pair->diff, &next));
		if (!next)
			break;
		TW_TRY(TW_PUSH(&pair->found, *next));
	}
	if (!pair->found.count) {
		session_say(&view->session, "The runs take the same path.");
		return NULL;
	}
	size_t number = TW_MIN(TW_MAX(wanted, 1), pair->found.count);
	TW_TRY(go_to(pair, &pair->found.items[number - 1], false));
	if (number == pair->shown)
		session_say(&view->session, "There is no %s divergence.",
			    wanted ? "later" : "earlier");
	else
		describe(&view->session, &pair->found.items[number - 1], number);
	pair->shown = number;
	return NULL;
}

struct tw_error *go_to_rejoin(struct view *view, const struct verb_use *use)
{
	struct pair *pair = view->pair;
	(void)use;
	TW_TRY(require_pair(view));
	if (!pair->shown || !pair->found.items[pair->shown - 1].sides->rejoin)
		return tw_error_new(TW_ERR_NOT_FOUND, "the runs are not seen to rejoin");
	return go_to(pair, &pair->found.items[pair->shown - 1], true);
}

struct tw_error *change_side(struct view *view, const struct verb_use *use)
{
	struct pair *pair = view->pair;
	(void)use;
	TW_TRY(require_pair(view));
	struct view *other = pair->views[pair->side = !pair->side];
	key_queue spare = other->typed_ahead;
	other->typed_ahead = view->typed_ahead;
	view->typed_ahead = spare;
	other->message.size = 0;
	return NULL;
}
