#include "format/pprof.h"

#define MAX_FIELDS 16
// So many whole fields, each of the right kind, do not happen by chance.
#define CONVINCING_FIELDS 8

bool tw_is_pprof(struct tw_bytes bytes)
{
	struct tw_reader in = tw_reader_of(bytes);
	size_t count = 0;
	bool has_strings = false;
	for (struct tw_proto_field field; count < CONVINCING_FIELDS && tw_proto_next(&in, &field);
	     count++) {
		if (field.number >= MAX_FIELDS ||
		    (field.number <= TW_PPROF_STRING && !field.is_long))
			return false;
		has_strings |= field.number == TW_PPROF_STRING;
	}
	return count == CONVINCING_FIELDS || (has_strings && !in.overrun);
}

static struct tw_error *refuse(const struct tw_pprof *pprof, const char *what)
{
	return tw_error_new(TW_ERR_FORMAT,
			    pprof->is_cut_short
				    ? "the pprof profile is cut short before the end of its "
				      "%s, so none of it can be used; save it again"
				    : "the %s of the pprof profile are damaged; save it again",
			    what);
}

static struct tw_error *read_text(const struct tw_pprof *pprof, uint64_t index, const char **out)
{
	if (index >= pprof->strings.count)
		return refuse(pprof, "strings");
	*out = pprof->strings.items[index];
	return NULL;
}

static struct tw_error *add_string(struct tw_pprof *pprof, struct tw_reader in,
				   const uint64_t *fields)
{
	(void)fields;
	const char *text = tw_arena_text(&pprof->arena, (const char *)in.at, tw_reader_left(&in));
	TW_NEED(text);
	return TW_PUSH(&pprof->strings, text);
}

static struct tw_error *add_type(struct tw_pprof *pprof, struct tw_reader in,
				 const uint64_t *fields)
{
	(void)in;
	struct tw_pprof_type type;
	TW_TRY(read_text(pprof, fields[TW_PPROF_TYPE_NAME], &type.name));
	TW_TRY(read_text(pprof, fields[TW_PPROF_TYPE_UNIT], &type.unit));
	return TW_PUSH(&pprof->types, type);
}

static struct tw_error *add_mapping(struct tw_pprof *pprof, struct tw_reader in,
				    const uint64_t *fields)
{
	(void)in;
	struct tw_pprof_mapping mapping = { .start = fields[TW_PPROF_MAPPING_START],
					    .limit = fields[TW_PPROF_MAPPING_LIMIT],
					    .offset = fields[TW_PPROF_MAPPING_OFFSET] };
	TW_TRY(read_text(pprof, fields[TW_PPROF_MAPPING_PATH], &mapping.path));
	TW_TRY(read_text(pprof, fields[TW_PPROF_MAPPING_BUILD_ID], &mapping.build_id));
	TW_TRY(TW_PUSH(&pprof->mappings, mapping));
	return tw_map_set(&pprof->numbers, fields[TW_PPROF_ID], TW_PPROF_MAPPING,
			  (uint32_t)pprof->mappings.count);
}

static struct tw_error *add_function(struct tw_pprof *pprof, struct tw_reader in,
				     const uint64_t *fields)
{
	(void)in;
	struct tw_location function = { "", 0, "" };
	TW_TRY(read_text(pprof, fields[TW_PPROF_FUNCTION_NAME], &function.function));
	TW_TRY(read_text(pprof, fields[TW_PPROF_FUNCTION_FILE], &function.file));
	function.function = *function.function ? function.function : NULL;
	function.file = *function.file ? function.file : NULL;
	TW_TRY(TW_PUSH(&pprof->functions, function));
	return tw_map_set(&pprof->numbers, fields[TW_PPROF_ID], TW_PPROF_FUNCTION,
			  (uint32_t)pprof->functions.count);
}

static struct tw_error *add_location(struct tw_pprof *pprof, struct tw_reader in,
				     const uint64_t *fields)
{
	uint32_t mapping =
		tw_map_get(&pprof->numbers, fields[TW_PPROF_LOCATION_MAPPING], TW_PPROF_MAPPING);
	TW_TRY(TW_PUSH(
		&pprof->locations,
		(struct tw_pprof_location){ mapping ? &pprof->mappings.items[mapping - 1] : NULL,
					    fields[TW_PPROF_LOCATION_ADDRESS], in }));
	return tw_map_set(&pprof->numbers, fields[TW_PPROF_ID], TW_PPROF_LOCATION,
			  (uint32_t)pprof->locations.count);
}

// Fields come in any order, so each kind takes a pass, after those that it refers to.
struct tw_error *tw_pprof_init(struct tw_pprof *pprof, struct tw_bytes bytes)
{
	static const struct {
		uint32_t field;
		const char *what;
		struct tw_error *(*add)(struct tw_pprof *pprof, struct tw_reader in,
					const uint64_t *fields);
	} kinds[] = { { TW_PPROF_STRING, "strings", add_string },
		      { TW_PPROF_SAMPLE_TYPE, "sample types", add_type },
		      { TW_PPROF_MAPPING, "mappings", add_mapping },
		      { TW_PPROF_FUNCTION, "functions", add_function },
		      { TW_PPROF_LOCATION, "locations", add_location } };
	pprof->in = tw_reader_of(bytes);
	for (size_t i = 0; i < TW_COUNT(kinds); i++) {
		struct tw_reader in = pprof->in;
		for (struct tw_proto_field field; tw_proto_next(&in, &field);) {
			uint64_t fields[MAX_FIELDS];
			if (field.number != kinds[i].field)
				continue;
			if (field.number != TW_PPROF_STRING &&
			    !tw_proto_read_numbers(field.bytes, fields, MAX_FIELDS))
				return refuse(pprof, kinds[i].what);
			TW_TRY(kinds[i].add(pprof, field.bytes, fields));
		}
		pprof->is_cut_short = in.overrun;
	}
	return pprof->types.count ? NULL : refuse(pprof, "sample types");
}

// A repeated number may be packed or not.
static struct tw_error *add_numbers(const struct tw_pprof *pprof, tw_pprof_numbers *numbers,
				    struct tw_proto_field field)
{
	if (!field.is_long)
		return TW_PUSH(numbers, field.value);
	while (tw_reader_left(&field.bytes) && !field.bytes.overrun)
		TW_TRY(TW_PUSH(numbers, tw_proto_read_varint(&field.bytes)));
	return field.bytes.overrun ? refuse(pprof, "samples") : NULL;
}

struct tw_error *tw_pprof_next_sample(struct tw_pprof *pprof, bool *is_there)
{
	struct tw_proto_field sample;
	while ((*is_there = tw_proto_next(&pprof->in, &sample)) && sample.number != TW_PPROF_SAMPLE)
		continue;
	if (!*is_there)
		return NULL;
	pprof->stack.count = pprof->values.count = 0;
	for (struct tw_proto_field field; tw_proto_next(&sample.bytes, &field);)
		if (field.number <= TW_PPROF_SAMPLE_VALUES)
			TW_TRY(add_numbers(pprof,
					   field.number == TW_PPROF_SAMPLE_VALUES ? &pprof->values
										  : &pprof->stack,
					   field));
	if (sample.bytes.overrun || pprof->values.count != pprof->types.count)
		return refuse(pprof, "samples");
	TW_EACH (location, &pprof->stack) {
		uint32_t number = tw_map_get(&pprof->numbers, *location, TW_PPROF_LOCATION);
		if (!number)
			return refuse(pprof, "locations");
		*location = number - 1;
	}
	return NULL;
}

bool tw_pprof_next_line(const struct tw_pprof *pprof, struct tw_reader *lines,
			struct tw_location *out)
{
	for (struct tw_proto_field field; tw_proto_next(lines, &field);) {
		uint64_t fields[TW_PPROF_LINE_NUMBER + 1];
		if (field.number != TW_PPROF_LOCATION_LINE ||
		    !tw_proto_read_numbers(field.bytes, fields, TW_COUNT(fields)))
			continue;
		uint32_t function = tw_map_get(&pprof->numbers, fields[TW_PPROF_LINE_FUNCTION],
					       TW_PPROF_FUNCTION);
		*out = function ? pprof->functions.items[function - 1] : (struct tw_location){ 0 };
		out->line = (uint32_t)fields[TW_PPROF_LINE_NUMBER];
		return true;
	}
	return false;
}

void tw_pprof_deinit(struct tw_pprof *pprof)
{
	free(pprof->types.items);
	free(pprof->mappings.items);
	free(pprof->locations.items);
	free(pprof->stack.items);
	free(pprof->values.items);
	free(pprof->strings.items);
	free(pprof->functions.items);
	tw_map_deinit(&pprof->numbers);
	tw_arena_deinit(&pprof->arena);
}
