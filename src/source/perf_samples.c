#include "source/perf_samples.h"

#include "format/perf_sample.h"

#define SOFTWARE_EVENT 1
#define DUMMY_EVENT 9

static struct tw_error *add_life(struct tw_perf_samples *samples, uint64_t pid, uint64_t time_ns,
				 uint32_t parent_space)
{
	struct tw_perf_life life = { time_ns, 0, tw_map_get(&samples->latest_lives, pid, 0) };
	TW_TRY(tw_memory_add_space(&samples->source.recording->memory, parent_space, &life.space));
	TW_TRY(TW_PUSH(&samples->lives, life));
	return tw_map_set(&samples->latest_lives, pid, 0, (uint32_t)samples->lives.count);
}

static uint32_t latest_space(const struct tw_perf_samples *samples, uint64_t pid)
{
	uint32_t life = tw_map_get(&samples->latest_lives, pid, 0);
	return life ? samples->lives.items[life - 1].space : TW_NO_SPACE;
}

// The kernel moves at each boot, so its code is counted from a symbol, whose name ends the path and
// whose address stands for the offset.
static struct tw_error *find_kernel_image(struct tw_perf_samples *samples,
					  struct tw_perf_mapped *mapped)
{
	struct tw_mapping *mapping = &mapped->mapping;
	bool is_core = tw_starts_with(mapped->path, TW_KERNEL_NAME);
	if (!mapped->build_id.size)
		mapped->build_id = tw_perf_listed_id(&samples->source,
						     is_core ? TW_KERNEL_NAME : mapped->path);
	if (is_core) {
		samples->kernel_anchor = mapping->offset;
		mapped->path = mapping->offset ? mapped->path : TW_KERNEL_NAME;
	}
	mapping->offset = is_core ? mapping->start - mapping->offset : 0;
	return tw_images_intern(&samples->source.recording->memory.images, mapped->path,
				&mapped->build_id, &mapping->image);
}

static struct tw_error *add_mapping(struct tw_perf_samples *samples,
				    const struct tw_perf_happening *happening)
{
	struct tw_perf_mapped *mapped = happening->mapped;
	if (!mapped->path)
		return NULL;
	if (!mapped->is_kernel && latest_space(samples, happening->pid) == TW_NO_SPACE)
		TW_TRY(add_life(samples, happening->pid, 0, TW_NO_SPACE));
	TW_TRY(mapped->is_kernel ? find_kernel_image(samples, mapped)
				 : tw_perf_find_image(&samples->source, happening->pid, mapped));
	if (mapped->mapping.image->origin == TW_IMAGE_ABSENT)
		mapped->mapping.offset = mapped->mapping.start;
	TW_TRY(TW_PUSH(&samples->mapping_times, happening->time_ns));
	return tw_memory_map(&samples->source.recording->memory,
			     mapped->is_kernel ? TW_SPACE_KERNEL
					       : latest_space(samples, happening->pid),
			     mapped->mapping);
}

static struct tw_error *replay(struct tw_perf_samples *samples,
			       const struct tw_perf_happening *happening)
{
	if (happening->type == TW_PERF_MAPPED)
		return add_mapping(samples, happening);
	if (happening->type == TW_PERF_EXECUTED)
		return add_life(samples, happening->pid, happening->time_ns, TW_NO_SPACE);
	if (happening->type != TW_PERF_CREATED || happening->other == TW_UNKNOWN)
		return NULL;
	// Without time, a child's own records may come before its parent's record of making it.
	if (!samples->is_timed && latest_space(samples, happening->pid) != TW_NO_SPACE)
		return NULL;
	return add_life(samples, happening->pid, happening->time_ns,
			latest_space(samples, happening->other));
}

struct tw_error *tw_perf_samples_init(struct tw_perf_samples *samples)
{
	struct tw_perf_source *source = &samples->source;
	struct tw_memory *memory = &source->recording->memory;
	source->wants_samples = true;
	pthread_mutex_init(&samples->lock, NULL);
	TW_TRY(tw_perf_reader_init(&source->reader, source->recording->file.bytes));
	TW_TRY(tw_perf_read_records(source));
	TW_TRY(tw_perf_list_ids(source));
	samples->is_timed = source->has_times;
	TW_EACH (happening, &source->happenings)
		happening->time_ns = samples->is_timed ? happening->time_ns : happening->record;
	tw_perf_sort_happenings(source, true);
	TW_EACH (happening, &source->happenings)
		TW_TRY(replay(samples, happening));
	uint32_t empty;
	TW_TRY(tw_memory_add_space(memory, TW_NO_SPACE, &empty));
	TW_TRY(tw_memory_seal(memory));
	TW_TRY(tw_memory_view(memory, empty, 0, &samples->empty_view));
	return tw_memory_view(memory, TW_SPACE_USER_GIVEN, (uint32_t)memory->mappings.count,
			      &samples->kernel_view);
}

bool tw_perf_samples_has(const struct tw_perf_samples *samples, size_t event)
{
	const struct tw_perf_source *source = &samples->source;
	const struct tw_perf_event *facts = &source->reader.events.items[event];
	if (event < source->sample_counts.count && source->sample_counts.items[event])
		return true;
	return tw_perf_reads_group(facts) &&
	       (facts->type != SOFTWARE_EVENT || facts->config != DUMMY_EVENT);
}

struct tw_error *tw_perf_samples_find(struct tw_perf_samples *samples, uint32_t pid,
				      uint64_t time_ns, struct tw_perf_period *out)
{
	const uint64_t *times = samples->mapping_times.items;
	size_t count = samples->mapping_times.count;
	size_t order = tw_rank(times, count, sizeof *times, 0, time_ns);
	*out = (struct tw_perf_period){ order ? times[order - 1] : 0,
					order < count ? times[order] : UINT64_MAX, pid,
					samples->empty_view };
	for (uint32_t next = tw_map_get(&samples->latest_lives, pid, 0); next;) {
		const struct tw_perf_life *life = &samples->lives.items[next - 1];
		if (life->start_ns <= time_ns || !life->earlier) {
			out->first_ns = life->earlier ? TW_MAX(out->first_ns, life->start_ns)
						      : out->first_ns;
			pthread_mutex_lock(&samples->lock);
			struct tw_error *error =
				tw_memory_view(&samples->source.recording->memory, life->space,
					       (uint32_t)order, &out->view);
			pthread_mutex_unlock(&samples->lock);
			return error;
		}
		out->end_ns = TW_MIN(out->end_ns, life->start_ns);
		next = life->earlier;
	}
	return NULL;
}

void tw_perf_samples_deinit(struct tw_perf_samples *samples)
{
	tw_perf_source_deinit(&samples->source);
	free(samples->lives.items);
	free(samples->mapping_times.items);
	tw_map_deinit(&samples->latest_lives);
}
