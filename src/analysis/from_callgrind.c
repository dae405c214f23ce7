#include "analysis/inputs.h"
#include "format/callgrind.h"

struct reading {
	struct tw_profile *profile;
	struct tw_callgrind file;
	uint32_t events[TW_CALLGRIND_MAX_EVENTS];
	// By the address of an image's name, one more than its basis.
	struct tw_map bases;
};

static void deinit_reading(struct reading *reading)
{
	tw_callgrind_deinit(&reading->file);
	tw_map_deinit(&reading->bases);
}

static struct tw_error *find_place(struct reading *reading, struct tw_callgrind_place place,
				   uint32_t *out)
{
	uint32_t basis = tw_map_get(&reading->bases, (uintptr_t)place.image, 0) - 1;
	if (basis == UINT32_MAX) {
		TW_TRY(tw_profile_claim(
			reading->profile,
			&(struct tw_claim){ .name = place.image ? place.image : TW_UNKNOWN_IMAGE,
					    .counting = TW_COUNT_ADDRESSES },
			&basis));
		TW_TRY(tw_map_set(&reading->bases, (uintptr_t)place.image, 0, basis + 1));
	}
	return tw_profile_find_place(reading->profile, basis, place.address, out);
}

static struct tw_error *add_costs(struct reading *reading)
{
	const struct tw_callgrind *file = &reading->file;
	// Valgrind names a function that has no symbol by its address.
	bool is_named = file->function && !tw_starts_with(file->function, "0x");
	struct tw_location location = { file->file, (uint32_t)file->place.line,
					is_named ? file->function : NULL };
	uint32_t place;
	TW_TRY(find_place(reading, file->place, &place));
	TW_TRY(tw_profile_label(reading->profile, place, (struct tw_label){ &location, 1 }));
	for (size_t i = 0; i < file->event_count; i++)
		if (file->costs[i])
			TW_TRY(tw_profile_add(reading->profile, reading->events[i], place,
					      (struct tw_cost){ file->costs[i], file->costs[i] }));
	return NULL;
}

static struct tw_error *add_branch(struct reading *reading)
{
	const struct tw_callgrind *file = &reading->file;
	struct tw_link link = { .event = reading->events[0],
				.kind = TW_LINK_TAKEN,
				.cost.count = file->count };
	if (!file->count)
		return NULL;
	TW_TRY(find_place(reading, file->place, &link.from));
	TW_TRY(find_place(reading, file->target, &link.to));
	return tw_profile_link(reading->profile, link);
}

struct tw_error *tw_add_callgrind(struct tw_profile *profile, const struct tw_file *file,
				  struct tw_bytes text)
{
	TW_CLEANUP(deinit_reading)
	struct reading reading = { profile, .file.in = tw_reader_of(text) };
	enum tw_callgrind_type type;
	uint64_t released = 0;
	do {
		TW_TRY(tw_callgrind_next(&reading.file, &type));
		tw_file_release(file, tw_reader_offset(&reading.file.in), &released);
		for (size_t i = 0; type == TW_CALLGRIND_EVENTS && i < reading.file.event_count; i++)
			TW_TRY(tw_profile_find_event(profile, reading.file.events[i], TW_UNIT_COUNT,
						     false, &reading.events[i]));
		if (type == TW_CALLGRIND_COST)
			TW_TRY(add_costs(&reading));
		if (type == TW_CALLGRIND_BRANCH)
			TW_TRY(add_branch(&reading));
	} while (type != TW_CALLGRIND_END);
	if (!reading.file.is_cut_short && !file->is_cut_short)
		return NULL;
	return tw_profile_warn(profile, true,
			       "%s: the file is cut short at line %" PRIu64
			       "; what is whole was used",
			       profile->input, reading.file.line_number);
}
