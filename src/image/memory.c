#include "image/memory.h"

#include "base/limits.h"

#define MAX_SPACES ((size_t)1 << 22)
#define MAX_MAPPINGS ((size_t)1 << 23)
// A search looks at each ancestor.
#define MAX_GENERATIONS 16384

struct tw_error *tw_memory_init(struct tw_memory *memory, const struct tw_open_options *options,
				const char *trace_path)
{
	uint32_t space;
	TW_TRY(tw_images_init(&memory->images, options ? options->sysroot : NULL, trace_path));
	if (options && options->symbol_path)
		TW_NEED(memory->images.symbol_path =
				tw_arena_string(&memory->images.arena, options->symbol_path));
	TW_TRY(tw_memory_add_space(memory, TW_NO_SPACE, &space));
	TW_TRY(tw_memory_add_space(memory, TW_NO_SPACE, &space));
	return TW_PUSH(&memory->views, (struct tw_view){ TW_NO_SPACE, 0 });
}

void tw_memory_deinit(struct tw_memory *memory)
{
	TW_EACH (space, &memory->spaces) {
		free(space->entries.items);
		free(space->changes.items);
	}
	free(memory->spaces.items);
	free(memory->mappings.items);
	free(memory->views.items);
	tw_map_deinit(&memory->view_numbers);
	tw_arena_deinit(&memory->arena);
	tw_images_deinit(&memory->images);
}

struct tw_error *tw_memory_add_space(struct tw_memory *memory, uint32_t parent, uint32_t *out)
{
	uint32_t generation =
		parent == TW_NO_SPACE ? 0 : memory->spaces.items[parent].generation + 1;
	*out = (uint32_t)memory->spaces.count;
	TW_TRY(tw_limit_check(*out + 1, MAX_SPACES, "address spaces", TW_REMEDY_SHORTER));
	TW_TRY(tw_limit_check(generation, MAX_GENERATIONS, "generations of forks without an exec",
			      TW_REMEDY_SHORTER));
	return TW_PUSH(&memory->spaces,
		       (struct tw_space){ .parent = parent,
					  .inherited = (uint32_t)memory->mappings.count,
					  .generation = generation });
}

struct tw_error *tw_memory_map(struct tw_memory *memory, uint32_t space, struct tw_mapping mapping)
{
	TW_TRY(tw_limit_check(memory->mappings.count + 1, MAX_MAPPINGS, "mappings",
			      TW_REMEDY_SHORTER));
	if (!mapping.image->loaded_at)
		mapping.image->loaded_at = mapping.start - mapping.offset;
	mapping.space = space;
	mapping.order = (uint32_t)memory->mappings.count + 1;
	struct tw_mapping *kept = tw_arena_copy(&memory->arena, &mapping, sizeof mapping);
	TW_NEED(kept);
	TW_TRY(TW_PUSH(&memory->mappings, kept));
	if (mapping.start >= mapping.end)
		return NULL;
	return TW_PUSH(&memory->spaces.items[space].entries,
		       (struct tw_space_entry){ .start = mapping.start, .mapping = kept });
}

struct tw_error *tw_memory_place(struct tw_memory *memory, uint32_t space, struct tw_image *image,
				 uint64_t address)
{
	if (image->layout.format == TW_FORMAT_PE) {
		address = address == TW_UNKNOWN ? image->pe.base : address;
		tw_pe_relocate(&image->pe, address);
	}
	if (image->layout.format != TW_FORMAT_ELF) {
		if (address == TW_UNKNOWN)
			return tw_error_new(
				TW_ERR_USAGE,
				"%s is raw code, so it needs an address: --image %s@0xADDRESS",
				image->name, image->name);
		return tw_memory_map(
			memory, space,
			(struct tw_mapping){ .start = address,
					     .end = tw_add_clamped(address, image->bytes.size),
					     .image = image });
	}
	if (!image->layout.segments.count)
		return tw_error_new(TW_ERR_FORMAT,
				    "%s has no loadable segment; give the linked program or "
				    "library, not an object or debug file",
				    image->name);
	// A kernel's per-CPU data is linked at 0, after its code; otherwise segments are in order.
	uint64_t bias = address == TW_UNKNOWN ? 0
					      : address - (image->layout.segments.items[0].address &
							   ~(TW_PAGE_BYTES - 1));
	TW_EACH (segment, &image->layout.segments) {
		uint64_t start = segment->address + bias;
		TW_TRY(tw_memory_map(
			memory, space,
			(struct tw_mapping){ .start = start,
					     .end = tw_add_clamped(start, segment->size_bytes),
					     .offset = segment->offset,
					     .image = image }));
	}
	return NULL;
}

static struct tw_error *add_module(struct tw_memory *memory, const struct tw_module *module)
{
	struct tw_mapping mapping = { module->start, module->end, .offset = module->offset };
	// Its code depends on its address, so no two of those can be one image.
	if (module->is_pe) {
		TW_TRY(tw_images_add(&memory->images, module->name, TW_IMAGE_SOUGHT,
				     &mapping.image));
		mapping.image->recorded_id = module->id;
		mapping.image->module = module;
	} else {
		TW_TRY(tw_images_intern(&memory->images, module->name, &module->id,
					&mapping.image));
	}
	return tw_memory_map(memory, TW_SPACE_KERNEL, mapping);
}

struct tw_error *tw_memory_attach(struct tw_memory *memory, struct tw_dump *dump)
{
	struct tw_mapping all = { .end = UINT64_MAX };
	memory->images.dump = dump;
	TW_TRY(tw_images_add(&memory->images, "[memory]", TW_IMAGE_ABSENT, &all.image));
	TW_TRY(tw_memory_map(memory, TW_SPACE_KERNEL, all));
	memory->dumped = memory->mappings.items[memory->mappings.count - 1];
	TW_EACH (module, &dump->modules)
		TW_TRY(add_module(memory, module));
	return NULL;
}

// A search for the mappings that overlap a range. `visit` may narrow it, or empty it to stop.
struct query {
	uint64_t start, end;
	void (*visit)(struct query *query, const struct tw_mapping *mapping);
	// Mappings after this number are seen only if `sees_ahead` and they replace nothing.
	uint32_t order;
	bool sees_ahead;
	uint64_t address;
	// Those of this kin are of no interest; nor are those that `found` lies above.
	uint64_t kin;
	const struct tw_mapping *found;
};

static uint64_t priority(uint32_t space, uint32_t order)
{
	uint64_t layer = space == TW_SPACE_USER_GIVEN ? 2 : space != TW_SPACE_KERNEL;
	return layer << 32 | order;
}

static bool is_hidden(const struct query *query, uint32_t space, uint32_t order)
{
	return query->found &&
	       priority(space, order) <= priority(query->found->space, query->found->order);
}

// Mappings of one kin have the same code wherever they overlap. One that is like no other has 0.
static uint64_t kin_of(const struct tw_mapping *mapping)
{
	uint64_t place =
		mapping->image->origin == TW_IMAGE_ABSENT ? 0 : mapping->start - mapping->offset;
	return mapping->bytes ? 0 : tw_hash(mapping->image->index, &place, sizeof place) | 1;
}

// A program that generates code may map one address a million times, so a search cannot afford to
// visit all that overlap.
static bool may_matter(const struct tw_space_entry *root, const struct query *query)
{
	return root->reach > query->start && !(root->kin && root->kin == query->kin) &&
	       (root->oldest <= query->order || (query->sees_ahead && !root->all_replace)) &&
	       !is_hidden(query, root->mapping->space, root->newest);
}

// The side with the newer mappings comes first, since they may hide the other.
static void search_tree(const struct tw_space_entry *entries, size_t count, struct query *query)
{
	if (!count || query->start >= query->end || entries->start >= query->end ||
	    !may_matter(&entries[count / 2], query))
		return;
	const struct tw_space_entry *root = &entries[count / 2];
	const struct tw_mapping *mapping = root->mapping;
	size_t left = count / 2, right = count - left - 1;
	bool is_right_newer = right && root[1 + right / 2].newest > entries[left / 2].newest;
	search_tree(is_right_newer ? root + 1 : entries, is_right_newer ? right : left, query);
	if (mapping->start < query->end && mapping->end > query->start &&
	    (mapping->order <= query->order || (query->sees_ahead && !mapping->replaces)) &&
	    !is_hidden(query, mapping->space, mapping->order))
		query->visit(query, mapping);
	search_tree(is_right_newer ? entries : root + 1, is_right_newer ? left : right, query);
}

static void search_space(const struct tw_memory *memory, uint32_t number, uint32_t order,
			 bool sees_ahead, struct query *query)
{
	while (number != TW_NO_SPACE) {
		const struct tw_space *space = &memory->spaces.items[number];
		query->order = order;
		query->sees_ahead = sees_ahead;
		search_tree(space->entries.items, space->entries.count, query);
		number = space->parent;
		order = space->inherited;
		sees_ahead = false;
	}
}

static void build_tree(struct tw_space_entry *entries, size_t count)
{
	struct tw_space_entry *root = &entries[count / 2], *sides[] = { entries, root + 1 };
	const size_t counts[] = { count / 2, count - count / 2 - 1 };
	root->reach = root->mapping->end;
	root->kin = kin_of(root->mapping);
	root->oldest = root->newest = root->mapping->order;
	root->all_replace = root->mapping->replaces;
	for (size_t i = 0; i < TW_COUNT(sides) && counts[i]; i++) {
		const struct tw_space_entry *child = &sides[i][counts[i] / 2];
		build_tree(sides[i], counts[i]);
		root->reach = TW_MAX(root->reach, child->reach);
		root->kin = root->kin == child->kin ? root->kin : 0;
		root->oldest = TW_MIN(root->oldest, child->oldest);
		root->newest = TW_MAX(root->newest, child->newest);
		root->all_replace &= child->all_replace;
	}
}

static int compare_entries(const void *left, const void *right)
{
	const struct tw_space_entry *a = left, *b = right;
	return a->start != b->start ? TW_COMPARE(a->start, b->start)
				    : TW_COMPARE(a->mapping->order, b->mapping->order);
}

static void visit_for_conflict(struct query *query, const struct tw_mapping *older)
{
	if (query->kin && kin_of(older) == query->kin)
		return;
	query->found = older;
	query->end = 0;
}

struct tw_error *tw_memory_seal(struct tw_memory *memory)
{
	TW_EACH (space, &memory->spaces) {
		TW_SORT(&space->entries, compare_entries);
		if (space->entries.count)
			build_tree(space->entries.items, space->entries.count);
	}
	TW_EACH (each, &memory->mappings) {
		struct tw_mapping *mapping = *each;
		struct query query = { mapping->start, mapping->end, visit_for_conflict,
				       .kin = kin_of(mapping) };
		search_space(memory, mapping->space, mapping->order - 1, false, &query);
		mapping->replaces = query.found;
		if (mapping->replaces)
			TW_TRY(TW_PUSH(&memory->spaces.items[mapping->space].changes,
				       mapping->order));
	}
	// Only now is it known which replace others.
	TW_EACH (space, &memory->spaces)
		if (space->changes.count)
			build_tree(space->entries.items, space->entries.count);
	return NULL;
}

static uint32_t last_change(const struct tw_space *space, uint32_t order)
{
	size_t count =
		tw_rank(space->changes.items, space->changes.count, sizeof(uint64_t), 0, order);
	return count ? (uint32_t)space->changes.items[count - 1] : 0;
}

struct tw_error *tw_memory_view(struct tw_memory *memory, uint32_t space, uint32_t order,
				uint32_t *out)
{
	uint32_t own = last_change(&memory->spaces.items[space], order);
	uint32_t kernel = last_change(&memory->spaces.items[TW_SPACE_KERNEL], order);
	struct tw_view view = { space, TW_MAX(own, kernel) };
	*out = tw_map_get(&memory->view_numbers, view.space, view.order);
	if (*out)
		return NULL;
	*out = (uint32_t)memory->views.count;
	TW_TRY(TW_PUSH(&memory->views, view));
	return tw_map_set(&memory->view_numbers, view.space, view.order, *out);
}

static void visit_for_top(struct query *query, const struct tw_mapping *mapping)
{
	query->found = mapping;
}

static void visit_for_edges(struct query *query, const struct tw_mapping *mapping)
{
	if (mapping->start > query->address)
		query->end = mapping->start;
	else
		query->start = mapping->end;
}

static void search_recorded(const struct tw_memory *memory, struct tw_view view,
			    struct query *query)
{
	if (view.space == TW_NO_SPACE)
		return;
	search_space(memory, view.space, view.order, true, query);
	search_space(memory, TW_SPACE_KERNEL, view.order, true, query);
}

static void search_view(const struct tw_memory *memory, struct tw_view view, struct query *query)
{
	search_space(memory, TW_SPACE_USER_GIVEN, UINT32_MAX, true, query);
	search_recorded(memory, view, query);
}

bool tw_memory_find(const struct tw_memory *memory, uint32_t view, uint64_t address,
		    struct tw_extent *out)
{
	if (view >= memory->views.count)
		return false;
	struct query query = { address, address + 1, visit_for_top, .address = address };
	search_view(memory, memory->views.items[view], &query);
	if (!query.found)
		return false;
	query.start = query.found->start;
	query.end = query.found->end;
	query.visit = visit_for_edges;
	search_view(memory, memory->views.items[view], &query);
	*out = (struct tw_extent){ query.found, query.start, .end = query.end };
	if (!memory->dumped || query.found->space != TW_SPACE_KERNEL)
		return true;
	out->dumped = tw_dump_find_virtual(
		memory->images.dump, memory->spaces.items[memory->views.items[view].space].root,
		address);
	out->start = TW_MAX(out->start, out->dumped.start);
	out->end = TW_MIN(out->end, out->dumped.end);
	return out->dumped.data || query.found != memory->dumped;
}

const struct tw_mapping *tw_memory_find_recorded(const struct tw_memory *memory, uint32_t view,
						 uint64_t address)
{
	struct query query = { address, address + 1, visit_for_top, .address = address };
	search_recorded(memory, memory->views.items[view], &query);
	return query.found;
}

struct tw_error *tw_memory_code(struct tw_memory *memory, const struct tw_extent *extent,
				struct tw_bytes *out)
{
	const struct tw_mapping *mapping = extent->mapping;
	uint64_t skipped = extent->start - mapping->start, size = extent->end - extent->start;
	if (mapping->bytes) {
		*out = (struct tw_bytes){ mapping->bytes + skipped, size };
		return NULL;
	}
	TW_TRY(tw_image_load(&memory->images, mapping->image));
	if (extent->dumped.data) {
		*out = (struct tw_bytes){
			extent->dumped.data + (extent->start - extent->dumped.start), size
		};
		return NULL;
	}
	struct tw_bytes all = mapping->image->bytes;
	uint64_t offset = tw_add_clamped(mapping->offset, skipped);
	*out = offset < all.size
		       ? (struct tw_bytes){ all.data + offset, TW_MIN(size, all.size - offset) }
		       : (struct tw_bytes){ 0 };
	return NULL;
}

struct tw_error *tw_memory_read(struct tw_memory *memory, uint32_t view, uint64_t address,
				uint8_t *bytes, size_t *size)
{
	size_t wanted = *size;
	struct tw_extent extent;
	for (*size = 0; *size < wanted && tw_memory_find(memory, view, address + *size, &extent);) {
		struct tw_bytes code;
		extent.start = address + *size;
		TW_TRY(tw_memory_code(memory, &extent, &code));
		if (!code.size)
			break;
		size_t part = TW_MIN(code.size, wanted - *size);
		memcpy(bytes + *size, code.data, part);
		*size += part;
	}
	return NULL;
}
