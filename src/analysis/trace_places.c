#include "analysis/trace_places.h"

// Code that no file on its own holds goes by its address, and keeps the names that the trace has.
static bool is_unfiled(const struct tw_mapping *mapping)
{
	const struct tw_image *image = mapping->image;
	return mapping->symbol || image->name_list || image->origin == TW_IMAGE_ABSENT ||
	       (mapping->bytes && !image->layout.format) || (image->module && !image->bytes.size);
}

static struct tw_error *find_basis(struct tw_trace_places *known, const struct tw_mapping *mapping,
				   uint32_t *out)
{
	struct tw_claim claim = { TW_UNKNOWN_IMAGE, .counting = TW_COUNT_ADDRESSES };
	uint32_t order = mapping ? mapping->order : 0;
	*out = tw_map_get(&known->bases, order, 0) - 1;
	if (*out != UINT32_MAX)
		return NULL;
	if (mapping) {
		struct tw_image *image = mapping->image;
		TW_TRY(tw_image_load(&known->trace->recording.memory.images, image));
		claim.name = image->name;
		if (!is_unfiled(mapping))
			claim = (struct tw_claim){ image->name,
						   image->layout.build_id.size
							   ? image->layout.build_id
							   : image->recorded_id,
						   TW_COUNT_FILE_OFFSETS,
						   .source = image->bytes.size ? image : NULL };
	}
	TW_TRY(tw_profile_claim(known->profile, &claim, out));
	return tw_map_set(&known->bases, order, 0, *out + 1);
}

static struct tw_error *add_label(struct tw_trace_places *known, const struct tw_mapping *mapping,
				  uint64_t address, uint32_t place)
{
	struct tw_trace *trace = known->trace;
	struct tw_location location;
	pthread_mutex_lock(&trace->names_lock);
	struct tw_error *error =
		tw_describe_unfiled(&trace->recording.memory, mapping, address, &location);
	pthread_mutex_unlock(&trace->names_lock);
	TW_TRY(error);
	return tw_profile_label(known->profile, place,
				(struct tw_label){ &location, !!location.function });
}

static uint64_t value_in(const struct tw_trace_places *known, uint32_t basis,
			 const struct tw_mapping *mapping, uint64_t address)
{
	return !mapping || known->profile->binaries.bases.items[basis].counting ==
				       TW_COUNT_ADDRESSES
		       ? address
		       : address - mapping->start + mapping->offset;
}

static struct tw_error *find_in_basis(struct tw_trace_places *known, uint32_t basis,
				      const struct tw_mapping *mapping, uint64_t address,
				      uint32_t *out)
{
	TW_TRY(tw_profile_find_place(known->profile, basis,
				     value_in(known, basis, mapping, address), out));
	return mapping && is_unfiled(mapping) ? add_label(known, mapping, address, *out) : NULL;
}

struct tw_error *tw_trace_places_find(struct tw_trace_places *known,
				      const struct tw_mapping *mapping, uint64_t address,
				      uint32_t *out)
{
	uint32_t basis;
	TW_TRY(find_basis(known, mapping, &basis));
	return find_in_basis(known, basis, mapping, address, out);
}

// The slots are fetched while the instructions are decoded, since a large program's miss the cache.
static struct tw_error *find_block(struct tw_trace_places *known, const struct tw_block *block,
				   uint32_t *places)
{
	const struct tw_graph *graph = known->trace->graph;
	const struct tw_mapping *mapping = tw_graph_mapping(graph, block);
	uint64_t addresses[UINT8_MAX];
	uint32_t basis;
	TW_TRY(find_basis(known, mapping, &basis));
	for (unsigned i = 0; i < block->count; i++) {
		addresses[i] =
			i ? tw_graph_step_over(graph, block, addresses[i - 1]) : block->address;
		tw_map_prefetch(&known->profile->place_numbers,
				value_in(known, basis, mapping, addresses[i]), basis);
	}
	for (unsigned i = 0; i < block->count; i++)
		TW_TRY(find_in_basis(known, basis, mapping, addresses[i], &places[i]));
	return NULL;
}

struct tw_error *tw_trace_places_of_block(struct tw_trace_places *known, uint32_t number,
					  const uint32_t **out)
{
	const struct tw_block *block = tw_graph_block(known->trace->graph, number);
	TW_NEED(TW_EXTEND(&known->starts, (size_t)number + 1));
	if (!known->starts.items[number]) {
		uint32_t start = (uint32_t)known->places.count;
		TW_NEED(TW_RESERVE(&known->places, block->count + 1u));
		TW_TRY(find_block(known, block, known->places.items + start));
		known->places.count += block->count;
		known->starts.items[number] = start + 1;
	}
	*out = known->places.items + known->starts.items[number] - 1;
	return NULL;
}

void tw_trace_places_deinit(struct tw_trace_places *known)
{
	tw_map_deinit(&known->bases);
	free(known->starts.items);
	free(known->places.items);
}

// Other bases of the binary count the same instruction in their own ways.
static struct tw_error *add_costs(struct tw_profile *profile, uint32_t own, uint64_t value,
				  struct tw_cost *costs)
{
	const struct tw_basis *bases = profile->binaries.bases.items;
	for (uint32_t basis = 0; basis < profile->binaries.bases.count; basis++) {
		if (bases[basis].binary != bases[own].binary)
			continue;
		TW_TRY(tw_binaries_prepare(&profile->binaries, basis));
		uint64_t address = tw_basis_address(&bases[own], value);
		uint64_t other = basis == own ? value : tw_basis_value(&bases[basis], address);
		uint32_t place = tw_map_get(&profile->place_numbers, other, basis);
		for (size_t event = 0; place && event < profile->events.count; event++)
			tw_cost_add(
				&costs[event],
				tw_costs_get(&profile->events.items[event].by_place, place - 1));
	}
	return NULL;
}

struct tw_error *tw_profile_costs_at(struct tw_profile *profile, struct tw_trace *trace,
				     uint32_t space, uint64_t address, struct tw_cost *costs)
{
	TW_CLEANUP(tw_trace_places_deinit)
	struct tw_trace_places known = { .profile = profile, .trace = trace };
	struct tw_extent extent;
	uint32_t basis;
	memset(costs, 0, profile->events.count * sizeof *costs);
	if (!tw_memory_find(&trace->recording.memory, space, address, &extent))
		return NULL;
	TW_TRY(find_basis(&known, extent.mapping, &basis));
	TW_TRY(tw_binaries_prepare(&profile->binaries, basis));
	return add_costs(profile, basis, value_in(&known, basis, extent.mapping, address), costs);
}
