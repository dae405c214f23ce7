// A profile as pprof. Everything is written in an order that its contents decide, so that merging
// in stages gives the very same file; and the samples come last, so that a file cut short has its
// use.
#include "format/pprof.h"
#include "analysis/inputs.h"
#include "analysis/procedures.h"
#include "base/gzip.h"
#include "base/new_file.h"
#include "export/exporter.h"

// Where a kernel is said to lie.
#define KERNEL_START 0xffffffff80000000
#define NO_COLUMN UINT32_MAX

// An event's sample types.
struct columns {
	uint32_t count, weight, links[TW_LINK_KIND_COUNT], span_cycles;
};

struct writer {
	struct tw_profile *profile;
	struct columns *columns;
	uint32_t column_count;
	uint64_t *values;
	// By place: its location's id, or 0 if it has no use. And the places in that order.
	uint32_t *ids;
	TW_VEC(uint32_t) places, nodes;
	TW_VEC(struct tw_link) links;
	struct tw_map string_numbers, function_numbers;
	struct tw_buffer strings, tables, locations, samples, message, inner;
	bool failed;
};

static void deinit_writer(struct writer *writer)
{
	void *const arrays[] = { writer->columns,      writer->values,      writer->ids,
				 writer->places.items, writer->nodes.items, writer->links.items };
	struct tw_buffer *const buffers[] = { &writer->strings,   &writer->tables,
					      &writer->locations, &writer->samples,
					      &writer->message,   &writer->inner };
	for (size_t i = 0; i < TW_COUNT(arrays); i++)
		free(arrays[i]);
	for (size_t i = 0; i < TW_COUNT(buffers); i++)
		tw_buffer_deinit(buffers[i]);
	tw_map_deinit(&writer->string_numbers);
	tw_map_deinit(&writer->function_numbers);
}

static uint64_t intern(struct writer *writer, const char *text, const char *suffix)
{
	TW_AUTO_BUFFER struct tw_buffer whole = { 0 };
	tw_buffer_text(&whole, text ? text : "");
	tw_buffer_string(&whole, suffix);
	if ((writer->failed |= whole.failed))
		return 0;
	uint32_t number = tw_map_get_text(&writer->string_numbers, (const char *)whole.data);
	if (!number) {
		number = (uint32_t)writer->string_numbers.count + 1;
		writer->failed |= !tw_succeeded(
			tw_map_set_text(&writer->string_numbers, (const char *)whole.data, number));
		tw_proto_bytes(&writer->strings, TW_PPROF_STRING,
			       (struct tw_bytes){ whole.data, whole.size - 1 });
	}
	return number - 1;
}

static uint32_t add_type(struct writer *writer, const char *name, const char *suffix,
			 const char *unit)
{
	tw_proto_number(&writer->message, TW_PPROF_TYPE_NAME, intern(writer, name, suffix));
	tw_proto_number(&writer->message, TW_PPROF_TYPE_UNIT, intern(writer, unit, ""));
	tw_proto_move(&writer->tables, TW_PPROF_SAMPLE_TYPE, &writer->message);
	return writer->column_count++;
}

static struct tw_error *add_types(struct writer *writer)
{
	const struct tw_profile *profile = writer->profile;
	TW_NEED(writer->columns = calloc(profile->events.count + 1, sizeof *writer->columns));
	TW_EACH (link, &profile->links)
		writer->columns[link->event].links[link->kind] = true;
	for (size_t i = 0; i < profile->events.count; i++) {
		const struct tw_event_info *event = &profile->events.items[i].info;
		struct columns *columns = &writer->columns[i];
		columns->count = event->is_sampled ? add_type(writer, event->name,
							      TW_SUFFIX_SAMPLES, TW_UNIT_COUNT)
						   : NO_COLUMN;
		columns->weight = add_type(writer, event->name, "", event->unit);
		if (columns->links[TW_LINK_TIMED_SPAN])
			columns->span_cycles = add_type(writer, event->name, TW_SUFFIX_SPAN_CYCLES,
							TW_UNIT_CYCLES);
		for (size_t kind = 0; kind < TW_LINK_KIND_COUNT; kind++)
			if (columns->links[kind])
				columns->links[kind] = add_type(
					writer, event->name, tw_link_suffixes[kind], TW_UNIT_COUNT);
	}
	if (!profile->events.count)
		return tw_error_new(TW_ERR_FORMAT,
				    "the profile is empty, so there is nothing to save");
	tw_proto_number(&writer->tables, TW_PPROF_DEFAULT_TYPE,
			intern(writer,
			       profile->events.items[tw_profile_main_event(profile)].info.name,
			       ""));
	TW_NEED(writer->values = calloc(writer->column_count, sizeof *writer->values));
	return NULL;
}

static int compare_bases(const struct tw_basis *a, const struct tw_basis *b)
{
	int orders[] = { TW_COMPARE(*a->binary->name == '[', *b->binary->name == '['),
			 strcmp(a->binary->name, b->binary->name),
			 memcmp(&a->binary->id, &b->binary->id, sizeof a->binary->id),
			 TW_COMPARE(a->counting, b->counting), strcmp(a->anchor, b->anchor) };
	for (size_t i = 0; i < TW_COUNT(orders); i++)
		if (orders[i])
			return orders[i];
	return TW_COMPARE(a, b);
}

static int compare_places(const void *left, const void *right, void *context)
{
	const struct tw_profile *profile = context;
	const struct tw_place *a = &profile->places.items[*(const uint32_t *)left],
			      *b = &profile->places.items[*(const uint32_t *)right];
	return a->basis == b->basis ? TW_COMPARE(a->value, b->value)
				    : compare_bases(&profile->binaries.bases.items[a->basis],
						    &profile->binaries.bases.items[b->basis]);
}

// Whether any event has a cost there. Sets the values for it.
static bool set_values(struct writer *writer, uint32_t index, bool is_node)
{
	bool has_cost = false;
	for (size_t i = 0; i < writer->profile->events.count; i++) {
		const struct tw_profile_event *event = &writer->profile->events.items[i];
		struct tw_cost cost =
			tw_costs_get(is_node ? &event->by_node : &event->by_place, index);
		if (writer->columns[i].count != NO_COLUMN)
			writer->values[writer->columns[i].count] = cost.count;
		writer->values[writer->columns[i].weight] = cost.weight;
		has_cost |= cost.count || cost.weight;
	}
	return has_cost;
}

static struct tw_error *list_places(struct writer *writer)
{
	struct tw_profile *profile = writer->profile;
	uint32_t *ids = writer->ids = calloc(profile->places.count + 1, sizeof *ids);
	TW_NEED(ids);
	for (uint32_t leaf = 1; leaf <= profile->nodes.count; leaf++) {
		if (!set_values(writer, leaf, true))
			continue;
		TW_TRY(TW_PUSH(&writer->nodes, leaf));
		for (uint32_t node = leaf; node; node = profile->nodes.items[node - 1].parent)
			ids[profile->nodes.items[node - 1].place] = true;
	}
	TW_EACH (link, &profile->links)
		ids[link->from] = ids[link->to] = true;
	for (uint32_t place = 0; place < profile->places.count; place++)
		if (ids[place] || set_values(writer, place, false))
			TW_TRY(TW_PUSH(&writer->places, place));
	if (writer->places.count)
		qsort_r(writer->places.items, writer->places.count, sizeof(uint32_t),
			compare_places, profile);
	TW_EACH (place, &writer->places)
		ids[*place] = (uint32_t)(place - writer->places.items) + 1;
	return NULL;
}

// Where the value 0 lies. For an image at hand, addresses are then those that it was linked for.
static uint64_t find_start(const struct tw_basis *basis)
{
	if (basis->counting != TW_COUNT_FILE_OFFSETS)
		return basis->counting == TW_COUNT_ADDRESSES ? 0 : KERNEL_START;
	TW_EACH (segment, &basis->binary->image->layout.segments)
		if (segment->executable && segment->address >= segment->offset)
			return segment->address - segment->offset;
	return 0;
}

static void add_mapping(struct writer *writer, const struct tw_basis *basis, uint64_t id,
			uint64_t last_value)
{
	struct tw_buffer *out = &writer->message;
	uint64_t start = find_start(basis),
		 limit = tw_add_clamped(start, last_value | (TW_PAGE_BYTES - 1));
	char text[TW_BUILD_ID_TEXT_BYTES];
	tw_proto_number(out, TW_PPROF_ID, id);
	tw_proto_number(out, TW_PPROF_MAPPING_START, start);
	tw_proto_number(out, TW_PPROF_MAPPING_LIMIT,
			basis->counting == TW_COUNT_FILE_OFFSETS ? TW_MIN(limit, UINT64_MAX - 2) + 1
								 : UINT64_MAX);
	tw_proto_number(out, TW_PPROF_MAPPING_OFFSET,
			basis->counting == TW_COUNT_FROM_ANCHOR ? start : 0);
	tw_proto_number(out, TW_PPROF_MAPPING_PATH,
			intern(writer, basis->binary->name, basis->anchor));
	tw_proto_number(out, TW_PPROF_MAPPING_BUILD_ID,
			intern(writer, tw_build_id_text(&basis->binary->id, text), ""));
	// Otherwise pprof looks for the image, and names its code again.
	for (uint32_t field = TW_PPROF_MAPPING_HAS_FUNCTIONS; field <= TW_PPROF_MAPPING_HAS_INLINES;
	     field++)
		tw_proto_number(out, field,
				basis->binary->image->bytes.size ||
					basis->binary->image->name_list);
	tw_proto_move(&writer->tables, TW_PPROF_MAPPING, out);
}

static struct tw_error *add_line(struct writer *writer, struct tw_location location,
				 struct tw_buffer *out)
{
	uint64_t name = intern(writer, location.function, ""),
		 file = intern(writer, location.file, "");
	uint32_t id = tw_map_get(&writer->function_numbers, name, (uint32_t)file);
	if (!id) {
		id = (uint32_t)writer->function_numbers.count + 1;
		TW_TRY(tw_map_set(&writer->function_numbers, name, (uint32_t)file, id));
		tw_proto_number(&writer->inner, TW_PPROF_ID, id);
		tw_proto_number(&writer->inner, TW_PPROF_FUNCTION_NAME, name);
		tw_proto_number(&writer->inner, TW_PPROF_FUNCTION_FILE, file);
		tw_proto_move(&writer->tables, TW_PPROF_FUNCTION, &writer->inner);
	}
	tw_proto_number(&writer->inner, TW_PPROF_LINE_FUNCTION, id);
	tw_proto_number(&writer->inner, TW_PPROF_LINE_NUMBER, location.line);
	tw_proto_move(out, TW_PPROF_LOCATION_LINE, &writer->inner);
	return NULL;
}

static struct tw_error *add_location(struct writer *writer, uint32_t place, uint64_t mapping)
{
	struct tw_profile *profile = writer->profile;
	struct tw_buffer *out = &writer->message;
	struct tw_profile_procedure *procedure;
	struct tw_source_facts facts;
	TW_TRY(tw_procedure_of_place(profile, place, &procedure));
	TW_TRY(tw_place_source(profile, place, &facts));
	const struct tw_place *where = &profile->places.items[place];
	tw_proto_number(out, TW_PPROF_ID, writer->ids[place]);
	tw_proto_number(out, TW_PPROF_LOCATION_MAPPING, mapping);
	tw_proto_number(out, TW_PPROF_LOCATION_ADDRESS,
			find_start(&profile->binaries.bases.items[where->basis]) + where->value);
	if (procedure && procedure->info.name) {
		if (!facts.level_count)
			facts.levels[facts.level_count++].location = (struct tw_location){ 0 };
		facts.levels[0].location.function = procedure->info.name;
	}
	while (facts.level_count)
		TW_TRY(add_line(writer, facts.levels[--facts.level_count].location, out));
	tw_proto_move(&writer->locations, TW_PPROF_LOCATION, out);
	return NULL;
}

static struct tw_error *add_locations(struct writer *writer)
{
	const struct tw_place *places = writer->profile->places.items;
	uint64_t mapping = 1;
	TW_EACH (number, &writer->places) {
		const struct tw_place *place = &places[*number];
		TW_TRY(add_location(writer, *number, mapping));
		if (number + 1 == writer->places.items + writer->places.count ||
		    places[number[1]].basis != place->basis)
			add_mapping(writer, &writer->profile->binaries.bases.items[place->basis],
				    mapping++, place->value);
	}
	return NULL;
}

// Its locations are in `inner`.
static void add_sample(struct writer *writer)
{
	tw_proto_move(&writer->message, TW_PPROF_SAMPLE_LOCATIONS, &writer->inner);
	for (uint32_t i = 0; i < writer->column_count; i++)
		tw_proto_varint(&writer->inner, writer->values[i]);
	tw_proto_move(&writer->message, TW_PPROF_SAMPLE_VALUES, &writer->inner);
	tw_proto_move(&writer->samples, TW_PPROF_SAMPLE, &writer->message);
}

static int compare_stacks(const void *left, const void *right, void *context)
{
	const struct writer *writer = context;
	const struct tw_stack_node *nodes = writer->profile->nodes.items;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	for (; a && b && nodes[a - 1].place == nodes[b - 1].place; b = nodes[b - 1].parent)
		a = nodes[a - 1].parent;
	return TW_COMPARE(a ? writer->ids[nodes[a - 1].place] : 0,
			  b ? writer->ids[nodes[b - 1].place] : 0);
}

// What a place has beyond its stacks is a sample without callers.
static void add_remainder(struct writer *writer, uint32_t place, const uint32_t *leaves,
			  size_t count)
{
	bool has_cost = false;
	set_values(writer, place, false);
	for (size_t i = 0; i < writer->profile->events.count; i++) {
		const struct columns *columns = &writer->columns[i];
		for (size_t leaf = 0; leaf < count; leaf++) {
			struct tw_cost cost = tw_costs_get(
				&writer->profile->events.items[i].by_node, leaves[leaf]);
			if (columns->count != NO_COLUMN)
				writer->values[columns->count] -= cost.count;
			writer->values[columns->weight] -= cost.weight;
		}
		has_cost |= writer->values[columns->weight] ||
			    (columns->count != NO_COLUMN && writer->values[columns->count]);
	}
	if (!has_cost)
		return;
	tw_proto_varint(&writer->inner, writer->ids[place]);
	add_sample(writer);
}

static void add_costs(struct writer *writer)
{
	const struct tw_stack_node *nodes = writer->profile->nodes.items;
	size_t next = 0;
	if (writer->nodes.count)
		qsort_r(writer->nodes.items, writer->nodes.count, sizeof(uint32_t), compare_stacks,
			writer);
	TW_EACH (place, &writer->places) {
		size_t first = next;
		for (; next < writer->nodes.count &&
		       nodes[writer->nodes.items[next] - 1].place == *place;
		     next++) {
			set_values(writer, writer->nodes.items[next], true);
			for (uint32_t node = writer->nodes.items[next]; node;
			     node = nodes[node - 1].parent)
				tw_proto_varint(&writer->inner, writer->ids[nodes[node - 1].place]);
			add_sample(writer);
		}
		add_remainder(writer, *place, next > first ? writer->nodes.items + first : NULL,
			      next - first);
	}
}

static int compare_links(const void *left, const void *right)
{
	const struct tw_link *a = left, *b = right;
	uint64_t first = (uint64_t)a->from << 32 | a->to, second = (uint64_t)b->from << 32 | b->to;
	return TW_COMPARE(first, second);
}

// A link is a sample with two locations, in sample types of its own.
static struct tw_error *add_links(struct writer *writer)
{
	TW_EACH (link, &writer->profile->links)
		TW_TRY(TW_PUSH(&writer->links,
			       (struct tw_link){ writer->ids[link->from], writer->ids[link->to],
						 link->event, link->kind, link->cost }));
	TW_SORT(&writer->links, compare_links);
	TW_EACH (link, &writer->links) {
		const struct columns *columns = &writer->columns[link->event];
		if (link == writer->links.items || compare_links(link - 1, link))
			memset(writer->values, 0, writer->column_count * sizeof *writer->values);
		writer->values[columns->links[link->kind]] = link->cost.count;
		if (link->kind == TW_LINK_TIMED_SPAN)
			writer->values[columns->span_cycles] = link->cost.weight;
		if (link + 1 < writer->links.items + writer->links.count &&
		    !compare_links(link, link + 1))
			continue;
		tw_proto_varint(&writer->inner, link->to);
		tw_proto_varint(&writer->inner, link->from);
		add_sample(writer);
	}
	return NULL;
}

struct tw_error *tw_profile_save(struct tw_profile *profile, const char *path)
{
	TW_CLEANUP(deinit_writer) struct writer writer = { .profile = profile };
	TW_AUTO_BUFFER struct tw_buffer packed = { 0 };
	intern(&writer, "", "");
	TW_TRY(add_types(&writer));
	TW_TRY(list_places(&writer));
	TW_TRY(add_locations(&writer));
	add_costs(&writer);
	TW_TRY(add_links(&writer));
	struct tw_buffer *const parts[] = { &writer.tables, &writer.locations, &writer.samples };
	for (size_t i = 0; i < TW_COUNT(parts); i++) {
		TW_TRY(tw_buffer_check(parts[i]));
		tw_buffer_add(&writer.strings, parts[i]->data, parts[i]->size);
		tw_buffer_deinit(parts[i]);
	}
	TW_NEED(!writer.failed && !writer.strings.failed);
	TW_TRY(tw_gzip(tw_buffer_bytes(&writer.strings), &packed));
	return tw_file_save(path, tw_buffer_bytes(&packed));
}

static struct tw_error *write_trace(struct tw_export *export)
{
	const struct tw_job *job = &export->job;
	TW_AUTO(tw_profile) struct tw_profile *profile = NULL;
	struct tw_open_options reading = { sizeof reading, .jobs = job->options.jobs,
					   .sysroot = job->trace->recording.memory.images.sysroot,
					   .progress = job->options.progress,
					   .progress_context = job->options.context };
	struct tw_profile_options options = { sizeof options, TW_PROFILE_KEEP_STACKS,
					      .reading = &reading };
	TW_TRY(tw_profile_open(&options, &profile));
	TW_TRY(tw_profile_add_trace(profile, job->trace, job->options.thread, job->excerpt.first,
				    job->excerpt.last));
	TW_TRY(tw_profile_save(profile, export->path));
	for (size_t i = 0; tw_profile_warning(profile, i); i++)
		tw_job_warn(job, "%s", tw_profile_warning(profile, i));
	return NULL;
}

const struct tw_exporter tw_exporter_pprof = {
	"pprof", NULL, { "*.pprof", "*.pprof.gz", "*.pb.gz" }, true, .write = write_trace
};
