#include "analysis/diff/reader.h"

// To go further than this, the conveyor is started again.
#define NEAR_STRETCHES 64
#define SKIM_TOKENS 16

typedef uint64_t token_lanes __attribute__((vector_size(16)));

void tw_token_reader_deinit(struct tw_token_reader *reader)
{
	tw_conveyor_close(reader->conveyor);
	tw_conveyor_close(reader->locator);
}

static struct tw_error *locate_all(struct tw_token_reader *reader, const struct tw_stretch *stretch)
{
	size_t number = (size_t)(stretch - reader->history->stretches.items);
	if (reader->located && reader->located->stretch == stretch)
		return NULL;
	tw_conveyor_aim(reader->locator, reader->history, number, number + 1);
	struct tw_error *error = tw_conveyor_next(reader->locator, &reader->located);
	reader->located = error ? NULL : reader->located;
	return error;
}

struct tw_error *tw_token_reader_locate(struct tw_token_reader *reader, struct tw_token_mark mark,
					uint64_t *out)
{
	*out = mark.index;
	if (!mark.stretch)
		return NULL;
	TW_TRY(locate_all(reader, mark.stretch));
	if (mark.index >= reader->located->words.count)
		return tw_trace_error_changed();
	*out = mark.stretch->position + reader->located->words.items[mark.index];
	return NULL;
}

// The parcel's first token that is of `position` or later.
static struct tw_error *find_token(struct tw_token_reader *reader, uint64_t position,
				   const uint32_t **out)
{
	const struct tw_parcel *parcel = reader->parcel;
	size_t low = 0, high = parcel->words.count;
	TW_TRY(locate_all(reader, parcel->stretch));
	if (reader->located->words.count != high)
		return tw_trace_error_changed();
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (parcel->stretch->position + reader->located->words.items[middle] < position)
			low = middle + 1;
		else
			high = middle;
	}
	*out = parcel->words.items + low;
	return NULL;
}

static struct tw_error *load(struct tw_token_reader *reader)
{
	reader->at = reader->end = NULL;
	TW_TRY(tw_conveyor_next(reader->conveyor, &reader->parcel));
	const struct tw_parcel *parcel = reader->parcel;
	if (!parcel || !parcel->words.count)
		return NULL;
	reader->at = parcel->words.items;
	reader->end = reader->at + parcel->words.count;
	return parcel->stretch->position + parcel->stretch->slice->instructions > reader->last
		       ? find_token(reader, reader->last + 1, &reader->end)
		       : NULL;
}

struct tw_error *tw_token_reader_seek(struct tw_token_reader *reader, uint64_t position)
{
	size_t number = tw_history_stretch_of(reader->history, position);
	const struct tw_stretch *stretch = &reader->history->stretches.items[number];
	if (!reader->parcel || reader->parcel->stretch > stretch ||
	    stretch - reader->parcel->stretch > NEAR_STRETCHES) {
		tw_conveyor_aim(reader->conveyor, reader->history, number,
				tw_history_stretch_of(reader->history, reader->last) + 1);
		TW_TRY(load(reader));
	}
	while (reader->parcel && reader->parcel->stretch < stretch)
		TW_TRY(load(reader));
	reader->current = (struct tw_token_mark){ NULL, position - 1 };
	memset(reader->lines, 0, sizeof reader->lines);
	// A gap that the thread begins with is not passed.
	return reader->end ? find_token(reader, position > 1 ? position : 0, &reader->at) : NULL;
}

struct tw_error *tw_token_reader_start(struct tw_token_reader *reader, struct tw_excerpt part)
{
	struct tw_trace *trace = reader->lens->job.trace;
	struct tw_conveyor_rules rules[] = { tw_token_rules(reader->lens, false),
					     tw_token_rules(reader->lens, true) };
	if (!reader->conveyor)
		TW_TRY(tw_conveyor_open(trace, &rules[0], &reader->conveyor));
	if (!reader->locator)
		TW_TRY(tw_conveyor_open(trace, &rules[1], &reader->locator));
	TW_TRY(tw_history_get(trace, part.thread->info.id, &reader->history));
	reader->parcel = reader->located = NULL;
	reader->last = part.last;
	return tw_token_reader_seek(reader, part.first);
}

// Of the token before `at`.
static inline struct tw_token_mark mark_of(const struct tw_token_reader *reader)
{
	return (struct tw_token_mark){ reader->parcel->stretch,
				       (uint64_t)(reader->at - reader->parcel->words.items - 1) };
}

static inline uint32_t *hash_of(struct tw_token_reader *reader, unsigned veil)
{
	if (!reader->has_hidden)
		memset(reader->hashes, 0, sizeof reader->hashes);
	reader->has_hidden = true;
	return &reader->hashes[veil & TW_VEIL_REASON];
}

static inline uint32_t mix(uint32_t hash, uint32_t token)
{
	return hash * 0x9e3779b1 + token;
}

// Passes the rest of a call, but stops at a gap. The token before `at` is of that call.
static struct tw_error *pass_call(struct tw_token_reader *reader, unsigned veil)
{
	int64_t depth = 0;
	for (reader->at--; reader->parcel;) {
		const uint32_t *at = reader->at, *end = reader->end;
		uint32_t *slot = hash_of(reader, veil), hash = *slot;
		for (; at < end && depth >= 0 && *at != tw_token_special(TW_TOKEN_GAP); at++) {
			depth += tw_token_depth(*at);
			hash = tw_token_is(*at, 0) ? hash : mix(hash, *at);
		}
		*slot = hash;
		if (at > reader->at) {
			reader->at = at;
			reader->hidden = mark_of(reader);
		}
		if (at < end || depth < 0)
			break;
		TW_TRY(load(reader));
	}
	reader->depth--;
	return NULL;
}

struct tw_error *tw_token_reader_next(struct tw_token_reader *reader, uint32_t *out)
{
	reader->previous = reader->hidden = reader->current;
	reader->has_hidden = false;
	while (reader->parcel) {
		if (reader->at >= reader->end) {
			TW_TRY(load(reader));
			continue;
		}
		uint32_t token = *out = *reader->at++;
		unsigned veil = token & TW_TOKEN_SPECIAL ? tw_token_veil(token) : TW_TOKEN_GAP;
		if (veil & TW_VEIL_CALLEES) {
			TW_TRY(pass_call(reader, veil));
			continue;
		}
		reader->depth += (uint8_t)tw_token_depth(token);
		uint32_t *line = &reader->lines[reader->depth];
		*line = token & TW_TOKEN_CALLS ? 0 : *line;
		if (veil == TW_TOKEN_GAP || (veil == TW_TOKEN_LINE && *line != token)) {
			*line = veil == TW_TOKEN_LINE ? token : *line;
			reader->current = mark_of(reader);
			return NULL;
		}
		if (veil && veil != TW_TOKEN_LINE) {
			uint32_t *hash = hash_of(reader, veil);
			*hash = mix(*hash, token);
			reader->hidden = mark_of(reader);
		}
	}
	reader->current = (struct tw_token_mark){ NULL, reader->last + 1 };
	*out = TW_TOKEN_END;
	return NULL;
}

void tw_token_readers_skim(struct tw_token_reader *a, struct tw_token_reader *b)
{
	if (a->at >= a->end || b->at >= b->end)
		return;
	const uint32_t *one = a->at, *other = b->at;
	size_t count = 0, limit = (size_t)TW_MIN(a->end - one, b->end - other);
	for (; count + SKIM_TOKENS <= limit; count += SKIM_TOKENS) {
		token_lanes these, those, differing = { 0 }, any = { 0 };
#pragma GCC unroll 4
		for (size_t i = count; i < count + SKIM_TOKENS; i += sizeof these / sizeof *one) {
			memcpy(&these, one + i, sizeof these);
			memcpy(&those, other + i, sizeof those);
			differing |= these ^ those;
			any |= these;
		}
		differing |= any & ((uint64_t)TW_TOKEN_SPECIAL << 32 | TW_TOKEN_SPECIAL);
		if (differing[0] | differing[1])
			break;
	}
	while (count < limit && one[count] == other[count] && !(one[count] & TW_TOKEN_SPECIAL))
		count++;
	if (!count)
		return;
	a->at += count;
	b->at += count;
	a->current = mark_of(a);
	b->current = mark_of(b);
}
