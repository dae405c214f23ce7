#include "analysis/sample_places.h"

// Many short processes would each have their addresses remembered.
#define MAX_RECENT_PLACES 150000
#define GUEST_IMAGE "[guest]"

static struct tw_error *find_basis(struct tw_sample_places *known, const struct tw_image *image,
				   uint32_t *out)
{
	struct tw_recording *recording = known->samples->source.recording;
	*out = tw_map_get(&known->bases, image->index, 0) - 1;
	if (*out != UINT32_MAX)
		return NULL;
	struct tw_claim claim = { image->name, image->recorded_id,
				  image->origin == TW_IMAGE_ABSENT ? TW_COUNT_ADDRESSES
								   : TW_COUNT_FILE_OFFSETS,
				  .name_list = image->name_list };
	if (tw_starts_with(image->name, TW_KERNEL_NAME)) {
		const char *list = tw_arena_format(&recording->arena, "%s/kcore_dir/kallsyms",
						   recording->memory.images.folder);
		claim.name_list = list && tw_is_file(list) ? list : NULL;
	}
	TW_TRY(tw_profile_claim(known->profile, &claim, out));
	return tw_map_set(&known->bases, image->index, 0, *out + 1);
}

static struct tw_error *join_kernel(struct tw_sample_places *known, const struct tw_mapping *module,
				    uint32_t basis)
{
	uint32_t kernel;
	TW_EACH (image, &known->samples->source.recording->memory.images.all) {
		if (*image == module->image || !tw_starts_with((*image)->name, TW_KERNEL_NAME))
			continue;
		TW_TRY(find_basis(known, *image, &kernel));
		return tw_binaries_join_kernel(&known->profile->binaries, basis, module->start,
					       kernel, known->samples->kernel_anchor);
	}
	return NULL;
}

struct tw_error *tw_sample_places_look_up(struct tw_sample_places *known, uint32_t view,
					  uint64_t address, uint32_t *out)
{
	struct tw_known_extent *slot =
		&known->extents[((address >> 18) + view) % TW_COUNT(known->extents)];
	struct tw_extent *extent = &slot->extent;
	bool is_kernel = view == known->samples->kernel_view;
	uint32_t basis;
	if (view != slot->view || address < extent->start || address >= extent->end) {
		slot->view = view;
		if (!tw_memory_find(&known->samples->source.recording->memory, view, address,
				    extent) ||
		    (extent->mapping->space == TW_SPACE_KERNEL) != is_kernel)
			*extent = (struct tw_extent){ 0 };
	}
	const struct tw_mapping *mapping = extent->mapping;
	if (!mapping) {
		const char *name = is_kernel               ? TW_KERNEL_NAME
				   : view == TW_VIEW_GUEST ? GUEST_IMAGE
							   : TW_UNKNOWN_IMAGE;
		TW_TRY(tw_profile_claim(known->profile,
					&(struct tw_claim){ name, .counting = TW_COUNT_ADDRESSES },
					&basis));
		return tw_profile_find_place(known->profile, basis, address, out);
	}
	bool is_new = is_kernel && !tw_map_get(&known->bases, mapping->image->index, 0);
	TW_TRY(find_basis(known, mapping->image, &basis));
	if (is_new && !tw_starts_with(mapping->image->name, TW_KERNEL_NAME))
		TW_TRY(join_kernel(known, mapping, basis));
	return tw_profile_find_place(known->profile, basis,
				     address - mapping->start + mapping->offset, out);
}

static inline struct tw_error *find_place(struct tw_sample_places *known, uint32_t view,
					  uint64_t address, uint32_t *out)
{
	*out = tw_map_get(&known->recent, address, view) - 1;
	if (TW_LIKELY(*out != UINT32_MAX))
		return NULL;
	if (known->recent.count == MAX_RECENT_PLACES)
		tw_map_clear(&known->recent);
	TW_TRY(tw_sample_places_look_up(known, view, address, out));
	return tw_map_set(&known->recent, address, view, *out + 1);
}

static struct tw_error *add_frame(struct tw_sample_places *known, uint32_t view, uint64_t address)
{
	return known->frame_count < TW_MAX_SAMPLE_FRAMES
		       ? find_place(known, view, address, &known->frames[known->frame_count++])
		       : NULL;
}

// The first address of a context is where its code stood. The others follow calls.
static struct tw_error *add_chain(struct tw_sample_places *known,
				  const struct tw_sample_batch *batch, uint32_t view,
				  bool *has_user_frame)
{
	bool is_first = true, starts_context = true;
	for (size_t at = 0; at < batch->fields.chain.size; at += 8) {
		uint64_t address = tw_load(batch->fields.chain.data + at, 8);
		if (address >= TW_PERF_CONTEXT_LOWEST) {
			uint32_t next = address == TW_PERF_CONTEXT_KERNEL
						? known->samples->kernel_view
					: address == TW_PERF_CONTEXT_USER ? batch->view
									  : TW_VIEW_GUEST;
			is_first &= next == view;
			view = next;
			starts_context = true;
			continue;
		}
		if (!is_first && address)
			TW_TRY(add_frame(known, view, address - !starts_context));
		*has_user_frame |= view == batch->view;
		is_first = starts_context = false;
	}
	return NULL;
}

static struct tw_error *add_unwound(struct tw_sample_places *known,
				    const struct tw_sample_batch *batch, bool has_first)
{
	struct tw_unwinding state;
	uint32_t place;
	for (bool goes_on = tw_unwinding_start(&state, batch->recorder, &batch->fields);
	     goes_on && known->frame_count < TW_MAX_SAMPLE_FRAMES; has_first = false) {
		TW_TRY(find_place(known, batch->view, state.address, &place));
		if (!has_first)
			known->frames[known->frame_count++] = place;
		TW_TRY(tw_unwind(&known->unwinder, known->profile, place, &state, &goes_on));
	}
	return NULL;
}

struct tw_error *tw_sample_places_read_stack(struct tw_sample_places *known,
					     const struct tw_sample_batch *batch)
{
	const struct tw_perf_sample *fields = &batch->fields;
	uint32_t view = batch->samples->view;
	known->frame_count = 0;
	TW_TRY(add_frame(known, view, batch->samples->address));
	if (!tw_profile_wants_stacks(known->profile))
		return NULL;
	bool has_user_frame = view == batch->view;
	TW_TRY(add_chain(known, batch, view, &has_user_frame));
	if (fields->stack.size)
		return add_unwound(known, batch, has_user_frame);
	for (size_t i = 0; (batch->recorder->branch_type & TW_PERF_BRANCH_CALL_STACK) &&
			   i < fields->branches.size / TW_PERF_BRANCH_BYTES;
	     i++)
		TW_TRY(add_frame(known, batch->view, tw_perf_branch_at(fields->branches, i).from));
	return NULL;
}

static struct tw_error *add_link(struct tw_sample_places *known,
				 const struct tw_sample_batch *batch, uint64_t from, uint64_t to,
				 struct tw_link link)
{
	uint32_t kernel = known->samples->kernel_view;
	TW_TRY(find_place(known, from >> 63 ? kernel : batch->view, from, &link.from));
	TW_TRY(find_place(known, to >> 63 ? kernel : batch->view, to, &link.to));
	const struct tw_place *places = known->profile->places.items;
	return places[link.from].basis == places[link.to].basis
		       ? tw_profile_link(known->profile, link)
		       : NULL;
}

// The code between one branch's target and the next branch ran straight through.
struct tw_error *tw_sample_places_add_branches(struct tw_sample_places *known,
					       const struct tw_sample_batch *batch, uint32_t event)
{
	size_t count = batch->fields.branches.size / TW_PERF_BRANCH_BYTES;
	for (size_t i = 0; i + 1 < count; i++) {
		struct tw_perf_branch branch = tw_perf_branch_at(batch->fields.branches, i);
		uint64_t start = tw_perf_branch_at(batch->fields.branches, i + 1).to;
		if (!start || start > branch.from)
			continue;
		TW_TRY(add_link(
			known, batch, start, branch.from,
			(struct tw_link){ .event = event,
					  .kind = branch.cycles ? TW_LINK_TIMED_SPAN : TW_LINK_SPAN,
					  .cost = { 1, branch.cycles } }));
		TW_TRY(add_link(known, batch, branch.from, branch.to,
				(struct tw_link){
					.event = event, .kind = TW_LINK_TAKEN, .cost.count = 1 }));
	}
	return NULL;
}

void tw_sample_places_deinit(struct tw_sample_places *known)
{
	tw_map_deinit(&known->bases);
	tw_map_deinit(&known->recent);
	tw_unwinder_deinit(&known->unwinder);
}
