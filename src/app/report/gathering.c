#include "app/report/gathering.h"

#include "app/cli/range.h"

struct tw_error *gathering_init(struct gathering *gathering, const struct options *options,
				uint32_t flags, enum tw_grouping grouping)
{
	TW_TRY(check_reading_options(options));
	gathering->options = options;
	struct tw_open_options given = gathering->reading;
	gathering->reading = reading_options(options);
	gathering->reading.progress =
		given.progress ? given.progress : progress_start(&gathering->progress, options);
	gathering->reading.progress_context =
		given.progress ? given.progress_context : &gathering->progress;
	return tw_profile_open(&(struct tw_profile_options){ sizeof(struct tw_profile_options),
							     flags, grouping, &gathering->reading },
			       &gathering->profile);
}

static struct tw_error *add_excerpt(struct gathering *gathering, char *path)
{
	struct options options = *gathering->options;
	struct range range = { RANGE_POSITIONS, .first = 1, .last = UINT64_MAX };
	TW_AUTO(tw_trace) struct tw_trace *trace = NULL;
	int status = STATUS_DONE;
	options.operands.items = &path;
	options.operands.count = 1;
	TW_TRY(open_trace(&options, 0, &status, &trace));
	TW_TRY(require_flow(&options, trace));
	TW_TRY(range_resolve(&options, trace, &range));
	return tw_profile_add_trace(gathering->profile, trace, range.thread->id, range.first,
				    range.last);
}

static struct tw_error *add_file(struct gathering *gathering, char *path)
{
	const struct options *options = gathering->options;
	// A merged profile may replace one of its inputs, since it holds all of that.
	if ((options->output && is_same_file(options->output, path) &&
	     !names_pprof(options->output)) ||
	    (options->html && is_same_file(options->html, path)))
		return tw_error_new(TW_ERR_USAGE, "%s is one of the inputs; write to another file",
				    path);
	struct tw_error *error = chooses_thread(options) || options->from || options->to
					 ? add_excerpt(gathering, path)
					 : tw_profile_add_file(gathering->profile, path);
	progress_clear(&gathering->progress);
	return error;
}

size_t find_event(const struct tw_profile *profile, const char *name)
{
	size_t found = SIZE_MAX, i = 0;
	for (const struct tw_event_info *event; (event = tw_profile_event(profile, i)); i++) {
		if (!strcmp(event->name, name))
			return i;
		if (tw_starts_with(event->name, name) && strchr(":/", event->name[strlen(name)]))
			found = TW_MIN(found, i);
	}
	return found;
}

static struct tw_error *choose_event(struct gathering *gathering)
{
	const char *name = gathering->options->event;
	gathering->event = name ? find_event(gathering->profile, name)
				: tw_profile_main_event(gathering->profile);
	if (gathering->event != SIZE_MAX)
		return NULL;
	TW_AUTO_BUFFER struct tw_buffer names = { 0 };
	for (size_t i = 0; i < gathering->event_count; i++)
		tw_buffer_format(&names, "%s%s", i ? ", " : "",
				 tw_profile_event(gathering->profile, i)->name);
	tw_buffer_string(&names, names.size ? "" : "none");
	TW_TRY(tw_buffer_check(&names));
	return tw_error_new(TW_ERR_USAGE, "there is no event '%s'; the files have: %s", name,
			    (const char *)names.data);
}

struct tw_error *gathering_read(struct gathering *gathering, char *const *paths, size_t count)
{
	for (size_t i = 0; i < count; i++)
		TW_TRY(add_file(gathering, paths[i]));
	while (tw_profile_event(gathering->profile, gathering->event_count))
		gathering->event_count++;
	gathering->active_lanes = find_event(gathering->profile, TW_EVENT_ACTIVE_LANES);
	gathering->lane_slots = find_event(gathering->profile, TW_EVENT_LANE_SLOTS);
	gathering->has_lanes =
		gathering->active_lanes != SIZE_MAX && gathering->lane_slots != SIZE_MAX;
	TW_TRY(choose_event(gathering));
	gathering->has_lanes &= gathering->event != gathering->active_lanes &&
				gathering->event != gathering->lane_slots;
	return NULL;
}

void gathering_report(struct gathering *gathering, int *status)
{
	for (const char *text;
	     (text = tw_profile_warning(gathering->profile, gathering->warnings_told));
	     gathering->warnings_told++)
		warn(gathering->options, "%s", text);
	if (gathering->options->strict && tw_profile_is_incomplete(gathering->profile))
		*status = STATUS_INCOMPLETE;
}

void gathering_deinit(struct gathering *gathering)
{
	int status;
	// They may explain a failure.
	if (gathering->profile)
		gathering_report(gathering, &status);
	tw_profile_close(gathering->profile);
}
