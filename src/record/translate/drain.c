// From the words that translated code has logged to Intel PT.
#include "record/translate/translator.h"

// Of the time stamp counter. A thread that stops sooner than this gets no new time.
#define LEAST_TICKS 100000
#define SCANNED_WORDS 64

// The words between two readings of the clock.
struct interval {
	const uint32_t *start, *end;
	uint64_t start_time, ticks;
};

static uint64_t wide_at(const uint32_t *words, enum tw_call_word place)
{
	return tw_load(words + place, 8);
}

static void log_call(struct tw_thread_log *log, const uint32_t *words, uint64_t address)
{
	const struct tw_insn call = { .size_bytes = 2, .kind = TW_INSN_FAR };
	tw_thread_log_time(log, wide_at(words, TW_CALL_BEGAN) - log->log->first_tsc);
	tw_encoder_retire(&log->encoder, address, &call, TW_UNKNOWN, TW_MODE_X86_64);
	tw_thread_log_event(log, TW_EVENT_SYSTEM_CALL, words[TW_CALL_NUMBER]);
	tw_thread_log_count(log, 1);
	tw_thread_log_time(log, wide_at(words, TW_CALL_ENDED) - log->log->first_tsc);
	if (wide_at(words, TW_CALL_RESULT) != TW_NO_RESULT)
		tw_thread_log_event(log, TW_EVENT_SYSTEM_RESULT, wide_at(words, TW_CALL_RESULT));
}

// The inner loop has a fixed count, so that it becomes vector code.
static const uint32_t *find_call(const uint32_t *at, const uint32_t *end)
{
	for (; end - at >= SCANNED_WORDS; at += SCANNED_WORDS) {
		uint32_t calls = 0;
		for (size_t i = 0; i < SCANNED_WORDS; i++)
			calls |= (at[i] & TW_PATH_ENDING) == TW_PATH_SYSTEM_CALL;
		if (calls)
			break;
	}
	while (at < end && (*at & TW_PATH_ENDING) != TW_PATH_SYSTEM_CALL)
		at++;
	return at;
}

static struct interval interval_from(const uint32_t *start, const struct tw_backlog *backlog,
				     const struct tw_thread_log *log)
{
	const uint32_t *end = find_call(start, backlog->end);
	uint64_t time = backlog->end - end > TW_CALL_WORDS
				? wide_at(end, TW_CALL_BEGAN) - log->log->first_tsc
				: backlog->time;
	// Before the first reading, there is nothing to share out.
	return (struct interval){ start, end, log->time,
				  log->time && time > log->time ? time - log->time : 0 };
}

// If sync points repeated the last reading, the last of them would seem to have taken all the time.
static void share_time(struct tw_thread_log *log, const struct interval *interval,
		       const uint32_t *at)
{
	if (at >= interval->end)
		return;
	double share = (double)(at - interval->start) / (double)(interval->end - interval->start);
	log->time = TW_MAX(log->time,
			   interval->start_time + (uint64_t)(share * (double)interval->ticks));
}

static bool drain_words(const struct tw_cache *cache, const struct tw_backlog *backlog,
			struct tw_thread_log *log)
{
	struct tw_path_run run = { cache->paths.items, (uint32_t)cache->paths.count, backlog->words,
				   .end = backlog->end,
				   .latest_version = backlog->view.mapping_count };
	struct interval interval = interval_from(run.next, backlog, log);
	while (run.next < run.end) {
		const uint32_t *words = run.next;
		uint32_t number = *words >> TW_PATH_SHIFT, ending = *words & TW_PATH_ENDING;
		if (number >= run.path_count)
			return false;
		struct tw_log_step step = {
			cache->details.items[number].start, .mode = TW_MODE_X86_64,
			.view = { backlog->view.space, run.paths[number].version }
		};
		share_time(log, &interval, words);
		size_t bytes = tw_thread_log_prepare(log, &step, ending == TW_PATH_SILENT_TURN);
		if (ending == TW_PATH_SYSTEM_CALL && run.end - words > TW_CALL_WORDS) {
			log_call(log, words, step.address);
			run.next += TW_CALL_WORDS + 1;
			interval = interval_from(run.next, backlog, log);
			continue;
		}
		// A decoder counts the turns by a sync point on either side of the jump.
		if (ending == TW_PATH_SILENT_TURN) {
			step.address = cache->details.items[number].target;
			tw_thread_log_prepare(log, &step, true);
			tw_thread_log_count(log, 1);
			run.next++;
			continue;
		}
		run.version = log->view.mapping_count;
		run.instructions = 0;
		tw_encoder_run(&log->encoder, &run, bytes);
		tw_thread_log_count(log, run.instructions);
		if (run.next == words)
			return log->encoder.out.failed;
	}
	return true;
}

bool tw_translator_drain(struct tw_translator *translator, struct tw_backlog *backlog,
			 struct tw_thread_log *log)
{
	uint64_t began = log->time;
	translator->cache.paths.items[0].address = backlog->arrival;
	bool is_sound = drain_words(&translator->cache, backlog, log);
	// The thread can run no older code from here on, so it may as well have the latest.
	if (backlog->part.instructions ||
	    (log->encoder.enabled && log->view.mapping_count < backlog->view.mapping_count)) {
		tw_thread_log_prepare(
			log,
			&(struct tw_log_step){ backlog->next -
						       (uint64_t)(int64_t)backlog->part.distance,
					       .mode = TW_MODE_X86_64, .view = backlog->view },
			false);
		tw_encoder_pass(&log->encoder, backlog->part.branches);
		tw_thread_log_count(log, backlog->part.instructions);
	}
	log->next = backlog->next;
	if (backlog->time > began + LEAST_TICKS)
		tw_thread_log_time(log, backlog->time);
	return is_sound;
}
