#include "analysis/inputs.h"
#include "format/pprof.h"
#include "image/source_facts.h"

#define NO_COLUMN SIZE_MAX

const char *const tw_link_suffixes[TW_LINK_KIND_COUNT] = {
	[TW_LINK_TAKEN] = "_taken", [TW_LINK_SPAN] = "_spans", [TW_LINK_TIMED_SPAN] = "_timed_spans"
};

// The sample types that make up one event, or one kind of its links.
struct series {
	uint32_t event;
	// An enum tw_link_kind, or TW_LINK_KIND_COUNT for the event's own costs.
	uint32_t kind;
	size_t count_column, weight_column;
};

struct reading {
	struct tw_profile *profile;
	struct tw_pprof file;
	TW_VEC(struct series) series;
	// By location, one more than its place; and by mapping, one more than its basis.
	uint32_t *places, *bases;
	TW_VEC(uint32_t) stack;
	// By its name, one more than the first column that has it; and a name being put together.
	struct tw_map columns;
	struct tw_buffer name;
	// Those that have the sample counts of another.
	struct tw_map counting_columns;
};

static void deinit_reading(struct reading *reading)
{
	tw_pprof_deinit(&reading->file);
	free(reading->series.items);
	free(reading->places);
	free(reading->bases);
	free(reading->stack.items);
	tw_map_deinit(&reading->columns);
	tw_buffer_deinit(&reading->name);
	tw_map_deinit(&reading->counting_columns);
}

// The type whose name is the first `size` bytes of `name` and then `suffix`.
static size_t find_column(struct reading *reading, const char *name, size_t size,
			  const char *suffix)
{
	reading->name.size = 0;
	tw_buffer_add(&reading->name, name, size);
	tw_buffer_string(&reading->name, suffix);
	if (reading->name.failed)
		return NO_COLUMN;
	return (size_t)tw_map_get_text(&reading->columns, (const char *)reading->name.data) - 1;
}

// Ours are NAME and NAME_samples; perf_data_converter's NAME_event and NAME_sample; and those of Go
// and gperftools "samples" and then the time. Sets `size` to the length of the event's name.
static size_t find_sample_counts(struct reading *reading, size_t column, size_t *size)
{
	const struct tw_pprof *file = &reading->file;
	const char *name = file->types.items[column].name;
	size_t found = find_column(reading, name, *size = strlen(name), TW_SUFFIX_SAMPLES);
	if (found == NO_COLUMN && tw_ends_with(name, "_event")) {
		found = find_column(reading, name, *size - strlen("_event"), "_sample");
		*size -= found == NO_COLUMN ? 0 : strlen("_event");
	}
	bool follows_samples = column == 1 && file->types.count == 2 &&
			       !strcmp(file->types.items->name, "samples") &&
			       strcmp(file->types.items[1].unit, TW_UNIT_COUNT) != 0;
	return found == NO_COLUMN && follows_samples ? 0 : found;
}

static struct tw_error *add_event(struct reading *reading, size_t column)
{
	const struct tw_pprof *file = &reading->file;
	const struct tw_pprof_type *type = &file->types.items[column];
	size_t size;
	struct series own = { 0, TW_LINK_KIND_COUNT, find_sample_counts(reading, column, &size),
			      column };
	TW_AUTO_FREE char *name = strndup(type->name, size);
	TW_NEED(name);
	TW_TRY(tw_profile_find_event(reading->profile, name, type->unit,
				     own.count_column != NO_COLUMN, &own.event));
	own.count_column = own.count_column == NO_COLUMN ? column : own.count_column;
	TW_TRY(TW_PUSH(&reading->series, own));
	for (uint32_t kind = 0; kind < TW_LINK_KIND_COUNT; kind++) {
		struct series links = {
			own.event, kind, find_column(reading, name, size, tw_link_suffixes[kind]),
			kind == TW_LINK_TIMED_SPAN
				? find_column(reading, name, size, TW_SUFFIX_SPAN_CYCLES)
				: NO_COLUMN
		};
		if (links.count_column != NO_COLUMN)
			TW_TRY(TW_PUSH(&reading->series, links));
	}
	return NULL;
}

// Whether the column holds other numbers of an event that is named by another one.
static bool is_helper(struct reading *reading, size_t column)
{
	const char *name = reading->file.types.items[column].name;
	if (tw_map_get(&reading->counting_columns, column, 0))
		return true;
	for (size_t i = 0; i <= TW_LINK_KIND_COUNT; i++) {
		const char *suffix =
			i < TW_LINK_KIND_COUNT ? tw_link_suffixes[i] : TW_SUFFIX_SPAN_CYCLES;
		if (tw_ends_with(name, suffix) &&
		    find_column(reading, name, strlen(name) - strlen(suffix), "") != NO_COLUMN)
			return true;
	}
	return false;
}

static struct tw_error *add_events(struct reading *reading)
{
	const struct tw_pprof *file = &reading->file;
	for (size_t column = file->types.count; column; column--)
		TW_TRY(tw_map_set_text(&reading->columns, file->types.items[column - 1].name,
				       (uint32_t)column));
	for (size_t column = 0, size; column < file->types.count; column++) {
		size_t counts = find_sample_counts(reading, column, &size);
		if (counts != column && counts != NO_COLUMN)
			TW_TRY(tw_map_set(&reading->counting_columns, counts, 0, true));
	}
	for (size_t column = 0; column < file->types.count; column++)
		if (!is_helper(reading, column))
			TW_TRY(add_event(reading, column));
	return tw_buffer_check(&reading->name);
}

// As in pprof itself, a mapping that covers everything has its image's own addresses.
static bool has_own_addresses(const struct tw_pprof_mapping *mapping)
{
	return !mapping || !*mapping->path ||
	       (!mapping->start && !mapping->offset &&
		(!mapping->limit || mapping->limit == UINT64_MAX));
}

static struct tw_error *find_basis(struct reading *reading, const struct tw_pprof_mapping *mapping,
				   uint32_t *out)
{
	uint32_t *known = &reading->bases[mapping ? mapping - reading->file.mappings.items + 1 : 0];
	struct tw_claim claim = {
		.name = mapping && *mapping->path ? mapping->path : TW_UNKNOWN_IMAGE,
		.counting = has_own_addresses(mapping) ? TW_COUNT_ADDRESSES : TW_COUNT_FILE_OFFSETS
	};
	*out = *known - 1;
	if (*known)
		return NULL;
	if (mapping)
		tw_build_id_parse(mapping->build_id, strlen(mapping->build_id), &claim.id);
	TW_TRY(tw_profile_claim(reading->profile, &claim, out));
	*known = *out + 1;
	return NULL;
}

static uint64_t value_of(const struct tw_basis *basis, const struct tw_pprof_location *location)
{
	const struct tw_pprof_mapping *mapping = location->mapping;
	if (basis->counting == TW_COUNT_ADDRESSES)
		return location->address;
	if (basis->counting == TW_COUNT_FROM_ANCHOR)
		return location->address - (mapping->offset ? mapping->offset : mapping->start);
	return location->address - mapping->start + mapping->offset;
}

// A location that has only names gets a value that no code has.
static uint64_t hash_label(struct tw_label label)
{
	uint64_t hash = 0;
	for (const struct tw_location *level = label.levels; level < label.levels + label.count;
	     level++) {
		const char *texts[] = { level->file ? level->file : "",
					level->function ? level->function : "" };
		for (size_t i = 0; i < TW_COUNT(texts); i++)
			hash = tw_hash(hash + level->line, texts[i], strlen(texts[i]));
	}
	return (hash >> 2) | (uint64_t)1 << 62;
}

static struct tw_error *find_place(struct reading *reading, size_t index, uint32_t *out)
{
	struct tw_profile *profile = reading->profile;
	struct tw_pprof_location location = reading->file.locations.items[index];
	struct tw_location levels[TW_MAX_LEVELS];
	struct tw_label label = { levels, 0 };
	uint32_t basis;
	*out = reading->places[index] - 1;
	if (reading->places[index])
		return NULL;
	while (label.count < TW_MAX_LEVELS &&
	       tw_pprof_next_line(&reading->file, &location.lines, &levels[label.count]))
		label.count++;
	TW_TRY(find_basis(reading, location.mapping, &basis));
	TW_TRY(tw_profile_find_place(
		profile, basis,
		location.address || !label.count
			? value_of(&profile->binaries.bases.items[basis], &location)
			: hash_label(label),
		out));
	reading->places[index] = *out + 1;
	return tw_profile_label(profile, *out, label);
}

static struct tw_error *add_series(struct reading *reading, const struct series *series)
{
	const uint64_t *values = reading->file.values.items;
	const uint32_t *places = reading->stack.items;
	struct tw_cost cost = { values[series->count_column],
				series->weight_column == NO_COLUMN
					? 0
					: values[series->weight_column] };
	if (!cost.count && !cost.weight)
		return NULL;
	if ((int64_t)(cost.count | cost.weight) < 0)
		return tw_error_new(
			TW_ERR_UNSUPPORTED,
			"this pprof profile has negative values, as a difference does; give the "
			"two profiles to `tracewalk profile --diff`");
	if (series->kind == TW_LINK_KIND_COUNT)
		return tw_profile_add_stack(reading->profile, series->event, places,
					    reading->stack.count, cost);
	return tw_profile_link(reading->profile,
			       (struct tw_link){ places[reading->stack.count - 1], places[0],
						 series->event, series->kind, cost });
}

static struct tw_error *add_sample(struct reading *reading)
{
	uint32_t place, basis;
	reading->stack.count = 0;
	TW_EACH (location, &reading->file.stack) {
		TW_TRY(find_place(reading, *location, &place));
		TW_TRY(TW_PUSH(&reading->stack, place));
	}
	if (!reading->stack.count) {
		TW_TRY(find_basis(reading, NULL, &basis));
		TW_TRY(tw_profile_find_place(reading->profile, basis, 0, &place));
		TW_TRY(TW_PUSH(&reading->stack, place));
	}
	TW_EACH (series, &reading->series)
		TW_TRY(add_series(reading, series));
	return NULL;
}

struct tw_error *tw_add_pprof(struct tw_profile *profile, const struct tw_file *file)
{
	TW_CLEANUP(deinit_reading) struct reading reading = { .profile = profile };
	TW_TRY(tw_pprof_init(&reading.file, file->bytes));
	TW_NEED(reading.places = calloc(reading.file.locations.count + 1, sizeof *reading.places));
	TW_NEED(reading.bases = calloc(reading.file.mappings.count + 1, sizeof *reading.bases));
	TW_TRY(add_events(&reading));
	for (;;) {
		bool is_there;
		TW_TRY(tw_pprof_next_sample(&reading.file, &is_there));
		if (!is_there)
			break;
		TW_TRY(add_sample(&reading));
	}
	if (!reading.file.is_cut_short && !file->is_cut_short)
		return NULL;
	return tw_profile_warn(profile, true, "%s: the file is cut short; what is whole was used",
			       profile->input);
}
