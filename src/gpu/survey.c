// The tables are arrays, each after its size and padded to eight bytes. survey_build.c has their
// order.
#include "gpu/survey.h"

#include "base/cache.h"
#include "gpu/launch_notes.h"

// Raise this with any change to the tables, or to what the emulator makes of a capture.
#define SURVEY_REVISION 1

static struct tw_bytes take_bytes(struct tw_reader *in)
{
	struct tw_reader part = tw_reader_part(in, tw_reader_u64(in));
	tw_reader_take(in, -tw_reader_left(&part) % 8);
	return tw_reader_rest(part);
}

#define TAKE_TABLE(in, table)                                                                      \
	do {                                                                                       \
		struct tw_bytes taken = take_bytes(in);                                            \
		(table)->items = (const void *)taken.data;                                         \
		(table)->count = taken.size / sizeof *(table)->items;                              \
	} while (0)

static const char *take_text(struct tw_reader *in)
{
	struct tw_reader part = tw_reader_of(take_bytes(in));
	return tw_reader_string(&part);
}

static struct tw_error *refuse(void)
{
	return tw_error_new(TW_ERR_FORMAT, "its index is damaged; pass --no-cache");
}

static struct tw_error *take_notes(struct tw_gpu_survey *survey, struct tw_reader in,
				   struct tw_gpu_surveyed *out)
{
	for (struct tw_note note; tw_note_read(&in, &note);) {
		tw_gpu_launch_take_note(&out->launch, &note);
		TW_TRY(tw_gpu_facts_take_note(&out->facts, &note, &survey->arena));
		if (note.type == TW_NOTE_DEVICE)
			TW_TRY(tw_gpu_model_find(note.text, &out->launch.model));
	}
	uint64_t end_group;
	TW_TRY(out->launch.model ? tw_gpu_launch_check(&out->launch, &out->first_group, &end_group)
				 : refuse());
	return out->thread_count % out->launch.threads || out->thread_count / out->launch.threads >
								  end_group - out->first_group
		       ? refuse()
		       : NULL;
}

static bool is_sound(const struct tw_gpu_surveyed *in, size_t items_bytes)
{
	return items_bytes >= sizeof *in->items &&
	       in->items->count <= (uint64_t)in->launch.threads * in->launch.lanes &&
	       items_bytes == tw_gpu_items_bytes(in->items->count) && in->stints.count &&
	       !in->stints.items->first && in->cells.count &&
	       in->cells.items->first_group == in->first_group &&
	       in->problem_thread < in->thread_count;
}

static struct tw_error *take_launch(struct tw_gpu_survey *survey, struct tw_reader *in,
				    struct tw_gpu_surveyed *out)
{
	TW_GPU_TABLE(struct tw_gpu_survey_head) heads;
	TAKE_TABLE(in, &heads);
	const struct tw_gpu_survey_head *head = heads.items;
	if (!heads.count || head->kernel >= survey->kernels.count ||
	    head->first_chunk >= head->end_chunk ||
	    head->end_chunk > survey->container.chunks.count)
		return refuse();
	*out = (struct tw_gpu_surveyed){ survey->thread_count,
					 head->thread_count,
					 .instructions = head->instructions,
					 .kernel = &survey->kernels.items[head->kernel],
					 .first_chunk =
						 survey->container.chunks.items + head->first_chunk,
					 survey->container.chunks.items + head->end_chunk,
					 take_text(in),
					 head->problem_thread,
					 head->differs };
	TW_TRY(take_notes(survey, tw_reader_of(take_bytes(in)), out));
	out->launch.name = out->kernel->name;
	out->launch.facts = &out->facts;
	struct tw_bytes items = take_bytes(in);
	out->items = (const void *)items.data;
	TAKE_TABLE(in, &out->usage);
	TAKE_TABLE(in, &out->stints);
	TAKE_TABLE(in, &out->cells);
	TAKE_TABLE(in, &out->pages);
	TAKE_TABLE(in, &out->changes);
	out->patches = take_bytes(in);
	survey->thread_count = tw_add_clamped(survey->thread_count, out->thread_count);
	return in->overrun || !is_sound(out, items.size) ? refuse() : NULL;
}

static struct tw_error *take_tables(struct tw_gpu_survey *survey, struct tw_bytes bytes)
{
	struct tw_reader in = tw_reader_of(bytes);
	survey->lost = tw_reader_u64(&in);
	uint64_t kernel_count = tw_reader_u64(&in), launch_count = tw_reader_u64(&in);
	if (kernel_count > bytes.size || launch_count > survey->container.chunks.count)
		return refuse();
	while (kernel_count-- && !in.overrun) {
		struct tw_gpu_surveyed_kernel kernel = { .name = take_text(&in) };
		kernel.image = take_bytes(&in);
		struct tw_reader code =
			tw_reader_at(kernel.image, TW_GPU_IMAGE_CODE_OFFSET, tw_reader_u64(&in));
		kernel.code = tw_reader_rest(code);
		TW_TRY(TW_PUSH(&survey->kernels, kernel));
	}
	TW_NEED(TW_EXTEND(&survey->launches, launch_count));
	TW_EACH (launch, &survey->launches)
		TW_TRY(take_launch(survey, &in, launch));
	return in.overrun ? refuse() : NULL;
}

struct tw_error *tw_gpu_survey_init(struct tw_gpu_survey *survey, const struct tw_file *file,
				    const struct tw_open_options *options)
{
	bool uses_cache = file->identity && !(options->flags & TW_OPEN_NO_CACHE);
	uint64_t key = tw_hash(file->identity + SURVEY_REVISION, "gpu " TW_VERSION,
			       sizeof "gpu " TW_VERSION);
	struct tw_bytes tables;
	TW_TRY(tw_gen_require());
	TW_TRY(tw_container_read(&survey->container, file->bytes));
	if (!(survey->is_cached = uses_cache && tw_cache_load(key, &survey->cached, &tables))) {
		TW_TRY(tw_gpu_survey_build(survey, options));
		tables = tw_buffer_bytes(&survey->built);
		if (uses_cache)
			tw_cache_store(key, tables);
	}
	return take_tables(survey, tables);
}

void tw_gpu_survey_deinit(struct tw_gpu_survey *survey)
{
	TW_EACH (launch, &survey->launches)
		tw_gpu_facts_deinit(&launch->facts);
	free(survey->launches.items);
	free(survey->kernels.items);
	free(survey->container.chunks.items);
	tw_file_deinit(&survey->cached);
	tw_buffer_deinit(&survey->built);
	tw_arena_deinit(&survey->arena);
}
