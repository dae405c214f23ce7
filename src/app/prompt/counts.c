#include "app/prompt/counts.h"

#include <signal.h>

static bool goes_on(void *context, uint64_t done, uint64_t total)
{
	const struct counts *counts = context;
	(void)done;
	(void)total;
	return !counts->is_cancelled && (counts->is_busy || !*counts->is_interrupted);
}

struct tw_error *counts_init(struct counts *counts, const struct options *options,
			     struct tw_trace *trace, const atomic_bool *is_interrupted)
{
	counts->options = *options;
	counts->options.from = NULL;
	forget_thread(&counts->options);
	counts->trace = trace;
	counts->is_interrupted = is_interrupted;
	counts->gathering.reading.progress = goes_on;
	counts->gathering.reading.progress_context = counts;
	TW_TRY(gathering_init(&counts->gathering, &counts->options, 0, TW_BY_LINE));
	TW_TRY(gathering_read(&counts->gathering, (char *const *)options->profiles.items,
			      options->profiles.count));
	// A saved profile of this very trace would count it twice.
	counts->has_trace = find_event(counts->gathering.profile, TW_EVENT_EXECUTED) != SIZE_MAX;
	return NULL;
}

static struct tw_error *finish_thread(struct counts *counts)
{
	if (counts->is_busy)
		pthread_join(counts->thread, NULL);
	counts->is_busy = false;
	return TW_TAKE(counts->error);
}

void counts_deinit(struct counts *counts)
{
	counts->is_cancelled = true;
	tw_succeeded(finish_thread(counts));
	tw_profile_close(counts->gathering.profile);
	tw_map_deinit(&counts->lines);
	free(counts->costs);
}

static uint64_t hash_file(const char *file)
{
	return tw_hash(0, file, strlen(file));
}

static struct tw_error *fill(struct counts *counts, bool needs_lines)
{
	struct gathering *gathering = &counts->gathering;
	const struct tw_profile_row *row;
	if (!counts->has_trace)
		TW_TRY(tw_profile_add_trace(gathering->profile, counts->trace, 0, 0, 0));
	counts->has_trace = true;
	if (!counts->costs) {
		TW_TRY(gathering_read(gathering, NULL, 0));
		TW_NEED(counts->costs = calloc(gathering->event_count, sizeof *counts->costs));
	}
	if (!needs_lines || counts->has_lines || counts->is_cancelled)
		return NULL;
	TW_TRY(tw_profile_rank(gathering->profile, 0, true));
	for (uint32_t i = 0; (row = tw_profile_row(gathering->profile, i)); i++)
		if (row->location.file &&
		    !tw_map_get(&counts->lines, hash_file(row->location.file), row->location.line))
			TW_TRY(tw_map_set(&counts->lines, hash_file(row->location.file),
					  row->location.line, i + 1));
	counts->has_lines = true;
	return NULL;
}

struct tw_error *counts_prepare(struct counts *counts, bool needs_lines)
{
	TW_TRY(finish_thread(counts));
	return fill(counts, needs_lines);
}

static void *work(void *context)
{
	struct counts *counts = context;
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	counts->error = fill(counts, true);
	counts->is_done = true;
	return NULL;
}

struct tw_error *counts_poll(struct counts *counts)
{
	if (counts->is_busy && !counts->is_done)
		return NULL;
	struct tw_error *error = finish_thread(counts);
	counts->is_off |= !!error;
	if (counts->is_off || counts->has_lines)
		return error;
	counts->is_done = false;
	counts->is_busy = true;
	if (!pthread_create(&counts->thread, NULL, work, counts))
		return NULL;
	counts->is_busy = false;
	return fill(counts, true);
}

struct tw_error *counts_at(struct counts *counts, uint32_t space, uint64_t address)
{
	return tw_profile_costs_at(counts->gathering.profile, counts->trace, space, address,
				   counts->costs);
}

bool counts_on_line(struct counts *counts, const struct tw_location *line)
{
	uint32_t number = tw_map_get(&counts->lines, hash_file(line->file), line->line);
	if (number)
		memcpy(counts->costs,
		       tw_profile_row(counts->gathering.profile, number - 1)->inclusive,
		       counts->gathering.event_count * sizeof *counts->costs);
	return number;
}
