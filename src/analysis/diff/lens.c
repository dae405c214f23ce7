#include "analysis/diff/lens.h"

#include "analysis/choice.h"
#include "analysis/diff/routines.h"
#include "image/program.h"

#define KERNEL_GRAIN_BYTES (2 * TW_MIB)
#define KERNEL_START UINT64_C(0xffff000000000000)

static bool has_run(const struct tw_image *image)
{
	return image->findings & TW_IMAGE_ENTERED;
}

struct tw_error *tw_lens_init(struct tw_lens *lens, struct tw_trace *trace,
			      const struct tw_diff_options *options, int side)
{
	const struct tw_memory *memory = &trace->recording.memory;
	pthread_mutex_init(&lens->lock, NULL);
	TW_TRY(tw_job_init(&lens->job, trace, options->excerpts[side]));
	if (options->choice)
		lens->choice = *options->choice;
	lens->hides_usual = !(options->flags & TW_DIFF_EVERYTHING);
	TW_EACH (mapping, &memory->mappings)
		lens->hides_kernel |= has_run((*mapping)->image) && (*mapping)->end < KERNEL_START;
	TW_EACH (image, &memory->images.all) {
		// Its name has the pid in it.
		bool is_anonymous = tw_starts_with((*image)->name, "[anon");
		const char *name = is_anonymous ? "" : tw_base_name((*image)->name);
		uint64_t grain = is_anonymous                          ? TW_PAGE_BYTES
				 : (*image)->origin == TW_IMAGE_ABSENT ? KERNEL_GRAIN_BYTES
								       : 0;
		TW_TRY(TW_PUSH(&lens->images,
			       (struct tw_lens_image){ tw_hash(0, name, strlen(name)),
						       .grain_bytes = grain }));
	}
	return NULL;
}

void tw_lens_deinit(struct tw_lens *lens)
{
	if (!lens->job.trace)
		return;
	tw_job_deinit(&lens->job);
	pthread_mutex_destroy(&lens->lock);
	free(lens->images.items);
	free(lens->veils.items);
	free(lens->lines.items);
	tw_map_deinit(&lens->routines);
	tw_map_deinit(&lens->line_numbers);
}

static bool are_alike(const struct tw_image *a, const struct tw_image *b)
{
	const struct tw_build_id *one = &a->layout.build_id, *other = &b->layout.build_id;
	if (one->size || other->size)
		return one->size == other->size && !memcmp(one->bytes, other->bytes, one->size);
	return a->bytes.size && a->bytes.size == b->bytes.size &&
	       !memcmp(a->bytes.data, b->bytes.data, a->bytes.size);
}

// The first that was mapped, or NULL.
static const struct tw_image *find_program(const struct tw_lens *lens)
{
	TW_EACH (mapping, &lens->job.trace->recording.memory.mappings)
		if (has_run((*mapping)->image) && tw_program_of((*mapping)->image).is_program &&
		    !tw_names_loader((*mapping)->image->name, ""))
			return (*mapping)->image;
	return NULL;
}

static const struct tw_image *find_counterpart(const struct tw_lens *lens,
					       const struct tw_image *image)
{
	const struct tw_image *named = NULL;
	TW_EACH (other, &lens->job.trace->recording.memory.images.all) {
		if (has_run(*other) && are_alike(image, *other))
			return *other;
		if (has_run(*other) &&
		    !strcmp(tw_base_name(image->name), tw_base_name((*other)->name)))
			named = *other;
	}
	return named;
}

static bool is_hidden_whole(const struct tw_lens *lens, const struct tw_image *image)
{
	return tw_choice_skips_image(&lens->choice, image->name) ||
	       (lens->hides_usual && (tw_names_loader(image->name, "") || *image->name == '['));
}

static struct tw_error *pair(struct tw_lens lenses[2], const struct tw_image *a,
			     const struct tw_image *b, bool is_by_line)
{
	struct tw_lens_image *one = &lenses[0].images.items[a->index],
			     *other = &lenses[1].images.items[b->index];
	bool differs = a->bytes.size && b->bytes.size && !are_alike(a, b);
	other->key = one->key;
	one->is_by_line = other->is_by_line =
		is_by_line && (differs || tw_program_of(a).is_program);
	if (!differs || is_by_line || is_hidden_whole(lenses, a))
		return NULL;
	if (strcmp(tw_base_name(a->name), tw_base_name(b->name)) != 0)
		return tw_error_new(TW_ERR_USAGE,
				    "the traces are of different programs, %s and %s; if those are "
				    "builds of one source, pass --by line",
				    a->name, b->name);
	return tw_error_new(TW_ERR_USAGE,
			    "the traces are of different builds of %s; pass --by line, or leave it "
			    "out with --skip",
			    tw_base_name(a->name));
}

struct tw_error *tw_lenses_match(struct tw_lens lenses[2], bool is_by_line)
{
	const struct tw_image *programs[] = { find_program(&lenses[0]), find_program(&lenses[1]) };
	bool has_programs = programs[0] && programs[1], shares = has_programs, has_code = false;
	if (has_programs)
		TW_TRY(pair(lenses, programs[0], programs[1], is_by_line));
	TW_EACH (image, &lenses[1].job.trace->recording.memory.images.all) {
		if (!has_run(*image) || (has_programs && *image == programs[1]))
			continue;
		const struct tw_image *counterpart = find_counterpart(&lenses[0], *image);
		if (counterpart)
			TW_TRY(pair(lenses, counterpart, *image, is_by_line));
		shares |= !!counterpart;
		has_code = true;
	}
	return shares || !has_code ? NULL
				   : tw_error_new(TW_ERR_USAGE,
						  "the traces are of different programs: no image "
						  "ran in both");
}

struct tw_error *tw_lens_check(struct tw_lens *lens)
{
	pthread_mutex_lock(&lens->lock);
	bool has_none = lens->veils.count && !lens->has_chosen,
	     lacks_lines = lens->lines.count && !lens->has_lines;
	pthread_mutex_unlock(&lens->lock);
	if (has_none)
		return tw_error_new(TW_ERR_USAGE, "--only and --skip leave out all code that ran");
	return lacks_lines
		       ? tw_error_new(TW_ERR_USAGE,
				      "the code to be compared by line has no line information; "
				      "build it with -g, or install its debug files")
		       : NULL;
}

static struct tw_error *is_string_routine(struct tw_lens *lens, const struct tw_function *function,
					  bool *out)
{
	struct tw_image *image = function->mapping->image;
	struct tw_lens_image *known = &lens->images.items[image->index];
	struct tw_error *error = NULL;
	if (function->kind == TW_FUNCTION_UNNAMED && !known->has_routines) {
		pthread_mutex_lock(&lens->job.trace->names_lock);
		error = tw_find_string_routines(image, &lens->routines);
		pthread_mutex_unlock(&lens->job.trace->names_lock);
		known->has_routines = !error;
	}
	*out = function->kind == TW_FUNCTION_UNNAMED
		       ? tw_map_get(&lens->routines, function->start, image->index)
		       : tw_names_string_routine(function->name);
	return error;
}

static struct tw_error *judge(struct tw_lens *lens, const struct tw_function *function,
			      uint64_t address, tw_veil *out)
{
	struct tw_location place = { 0 };
	const char *image = tw_function_image(function);
	bool is_routine;
	if (lens->choice.only_count || lens->choice.skip_count)
		TW_TRY(tw_function_line(lens->job.trace, function, &place));
	enum tw_verdict verdict = tw_choice_judge(
		&lens->choice, (struct tw_code_names){ image, place.file, function->name });
	*out = !verdict ? 0 : (1 + TW_SKIP_CHOSEN) | (verdict == TW_LEFT_OUT ? 0 : TW_VEIL_CALLEES);
	lens->has_chosen |= !verdict;
	if (!lens->hides_usual)
		return NULL;
	TW_TRY(is_string_routine(lens, function, &is_routine));
	if (tw_names_loader(image, function->name))
		*out = 1 + TW_SKIP_LOADER;
	else if ((address >= KERNEL_START && lens->hides_kernel) || tw_starts_with(image, "[vdso"))
		*out = 1 + TW_SKIP_SYSTEM;
	else if (is_routine || tw_names_allocator(function->name))
		*out = (1 + (is_routine ? TW_SKIP_STRINGS : TW_SKIP_ALLOCATOR)) | TW_VEIL_CALLEES;
	return NULL;
}

static struct tw_error *find_veil(struct tw_lens *lens, uint32_t function, uint64_t address,
				  tw_veil *out)
{
	TW_NEED(TW_EXTEND(&lens->veils, function + 1));
	if (!lens->veils.items[function]) {
		TW_TRY(judge(lens, tw_function(&lens->job.functions, function), address, out));
		lens->veils.items[function] = *out + 1;
	}
	*out = lens->veils.items[function] - 1;
	return NULL;
}

struct tw_error *tw_lens_veil(struct tw_lens *lens, const struct tw_mapping *mapping,
			      uint64_t address, tw_veil *out)
{
	uint32_t function;
	TW_TRY(tw_functions_find(&lens->job.functions, mapping, address, &function));
	pthread_mutex_lock(&lens->lock);
	struct tw_error *error = find_veil(lens, function & ~TW_FUNCTION_ENTRY, address, out);
	pthread_mutex_unlock(&lens->lock);
	return error;
}

// A line counts from the start of its function, so that edits elsewhere change nothing.
static struct tw_error *read_line(struct tw_lens *lens, const struct tw_mapping *mapping,
				  uint64_t address, struct tw_line_sight *out)
{
	struct tw_trace *trace = lens->job.trace;
	struct tw_source_facts facts;
	struct tw_location start = { 0 };
	uint32_t function;
	pthread_mutex_lock(&trace->names_lock);
	struct tw_error *error = tw_describe_mapped_source(&trace->recording.memory, mapping,
							   address, TW_ROW_STATEMENT, &facts);
	pthread_mutex_unlock(&trace->names_lock);
	*out = (struct tw_line_sight){ 0 };
	if (error || !facts.level_count || !facts.is_statement)
		return error;
	struct tw_location place = facts.levels[facts.level_count - 1].location;
	TW_TRY(tw_functions_find(&lens->job.functions, mapping, address, &function));
	if (facts.level_count == 1)
		TW_TRY(tw_function_line(
			trace, tw_function(&lens->job.functions, function & ~TW_FUNCTION_ENTRY),
			&start));
	const char *name = place.function ? place.function : "";
	out->line = facts.levels->location.line - start.line;
	out->key = (uint32_t)tw_hash(place.line - start.line, name, strlen(name)) | 1;
	return NULL;
}

static struct tw_error *find_line(struct tw_lens *lens, const struct tw_mapping *mapping,
				  uint64_t address, struct tw_line_sight *out)
{
	uint32_t number = tw_map_get(&lens->line_numbers, address, mapping->order);
	if (number) {
		*out = lens->lines.items[number - 1];
		return NULL;
	}
	TW_TRY(read_line(lens, mapping, address, out));
	lens->has_lines |= !!out->key;
	TW_TRY(TW_PUSH(&lens->lines, *out));
	return tw_map_set(&lens->line_numbers, address, mapping->order,
			  (uint32_t)lens->lines.count);
}

struct tw_error *tw_lens_line(struct tw_lens *lens, const struct tw_mapping *mapping,
			      uint64_t address, struct tw_line_sight *out)
{
	pthread_mutex_lock(&lens->lock);
	struct tw_error *error = find_line(lens, mapping, address, out);
	pthread_mutex_unlock(&lens->lock);
	return error;
}

struct tw_error *tw_lens_identify(struct tw_lens *lens, const struct tw_mapping *mapping,
				  uint64_t address, struct tw_identity *out)
{
	struct tw_line_sight line;
	if (!tw_lens_is_by_line(lens, mapping)) {
		*out = (struct tw_identity){ tw_lens_key(lens, mapping, address) | 1,
					     tw_lens_offset(lens, mapping, address) };
		return NULL;
	}
	TW_TRY(tw_lens_line(lens, mapping, address, &line));
	*out = (struct tw_identity){ line.key, line.line };
	return NULL;
}
