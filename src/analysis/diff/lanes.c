#include "analysis/diff/lanes.h"

#include "trace/gpu/launches.h"

struct tw_error *tw_name_gpu_threads(const struct tw_trace *trace, uint64_t *names)
{
	TW_CLEANUP(tw_map_deinit) struct tw_map counts = { 0 };
	TW_EACH (in, &trace->launches->survey->launches) {
		const char *kernel = in->launch.name;
		uint32_t count = tw_map_get_text(&counts, kernel) + 1;
		uint64_t launch = tw_hash(count, kernel, strlen(kernel));
		TW_TRY(tw_map_set_text(&counts, kernel, count));
		for (uint64_t i = 0; i < in->thread_count; i++)
			names[in->first_thread + i] = tw_hash(launch, &i, sizeof i);
	}
	return NULL;
}

static bool find_seats(struct tw_trace *const traces[2], const struct tw_excerpt parts[2],
		       struct tw_gpu_seat seats[2])
{
	for (int side = 0; side < 2; side++) {
		if (!traces[side]->launches || !parts[side].thread)
			return false;
		seats[side] = tw_launches_seat(traces[side]->launches, parts[side].thread->info.id);
	}
	struct tw_bytes a = seats[0].in->kernel->code, b = seats[1].in->kernel->code;
	return a.size == b.size && !memcmp(a.data, b.data, a.size);
}

bool tw_gpu_parts_are_equal(struct tw_trace *const traces[2], const struct tw_excerpt parts[2])
{
	struct tw_gpu_seat seats[2];
	if (!find_seats(traces, parts, seats))
		return false;
	const struct tw_gpu_stint *a = tw_gpu_seat_stint(seats[0]),
				  *b = tw_gpu_seat_stint(seats[1]);
	return a->hash == b->hash && a->instructions == b->instructions &&
	       parts[0].first == parts[1].first && parts[0].last == parts[1].last;
}

struct tw_error *tw_find_lane_parting(struct tw_trace *const traces[2],
				      const struct tw_excerpt parts[2], uint64_t skipped,
				      struct tw_lane_parting *out)
{
	uint64_t total = TW_MIN(parts[0].last - parts[0].first, parts[1].last - parts[1].first) + 1;
	TW_AUTO_FREE struct tw_beat(*beats)[TW_MASKS_KEPT] = malloc(2 * sizeof *beats);
	struct tw_gpu_seat seats[2];
	TW_NEED(beats);
	*out = (struct tw_lane_parting){ TW_UNKNOWN, TW_UNKNOWN };
	if (!find_seats(traces, parts, seats))
		return NULL;
	for (uint64_t done = skipped, count; done < total; done += count) {
		count = TW_MIN(total - done, TW_MASKS_KEPT - done % TW_MASKS_KEPT);
		for (int side = 0; side < 2; side++)
			TW_TRY(tw_launches_read_beats(
				traces[side]->launches, parts[side].thread->info.id,
				parts[side].first + done, count, beats[side]));
		for (size_t i = 0; i < count; i++) {
			bool is_equal = beats[0][i].mask == beats[1][i].mask;
			if (beats[0][i].offset != beats[1][i].offset)
				return NULL;
			if (!is_equal && out->start == TW_UNKNOWN)
				out->start = done + i;
			if (is_equal && out->start != TW_UNKNOWN &&
			    beats[0][i].enabled == beats[1][i].enabled) {
				out->end = done + i;
				return NULL;
			}
		}
	}
	return NULL;
}
