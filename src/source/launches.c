#include "source/launches.h"

#include "gpu/survey.h"
#include "isa/gpu.h"

// A GPU has each kernel wherever the driver finds room. Here they lie in order, this far apart.
#define KERNEL_SPACING TW_MIB
// Launches that went wrong tend to do so in a loop.
#define MAX_WARNED_LAUNCHES 8

static struct tw_error *unpack_image(const void *context, struct tw_buffer *bytes)
{
	const struct tw_gpu_surveyed_kernel *kernel = context;
	tw_buffer_add(bytes, kernel->image.data, kernel->image.size);
	return tw_buffer_check(bytes);
}

static struct tw_error *map_kernels(struct tw_recording *recording)
{
	struct tw_memory *memory = &recording->memory;
	uint64_t address = KERNEL_SPACING;
	uint32_t space;
	TW_TRY(tw_memory_add_space(memory, TW_NO_SPACE, &space));
	// The survey's own order of kernels is that in which its workers met them.
	TW_EACH (in, &recording->survey->launches) {
		struct tw_gpu_surveyed_kernel *kernel = in->kernel;
		if (kernel->address)
			continue;
		struct tw_mapping mapping = { .start = kernel->address = address,
					      .end = address + kernel->code.size,
					      .offset = TW_GPU_IMAGE_CODE_OFFSET };
		TW_TRY(tw_images_add(&memory->images, kernel->name, TW_IMAGE_EMBEDDED,
				     &mapping.image));
		mapping.image->unpack = unpack_image;
		mapping.image->unpack_context = kernel;
		tw_image_note(mapping.image, TW_IMAGE_ENTERED);
		TW_TRY(tw_memory_map(memory, space, mapping));
		address += (kernel->code.size / KERNEL_SPACING + 1) * KERNEL_SPACING;
	}
	TW_TRY(tw_recording_seal(recording));
	return tw_memory_view(memory, space, (uint32_t)memory->mappings.count,
			      &recording->kernel_view);
}

static struct tw_error *warn_of_launch(struct tw_recording *recording,
				       const struct tw_gpu_surveyed *in)
{
	uint64_t thread = in->first_thread + in->problem_thread;
	uint64_t length =
		tw_gpu_seat_stint(tw_gpu_seat_of(recording->survey, thread))->instructions;
	if (*in->problem && !length)
		return tw_recording_warn(
			recording, "launch %" PRIu64 " (%s) ends early, before t%" PRIu64 ": %s",
			in->launch.number, in->launch.name, thread + 1, in->problem);
	if (*in->problem)
		return tw_recording_warn(
			recording,
			"launch %" PRIu64 " (%s) ends early, at t%" PRIu64 ":%" PRIu64 ": %s",
			in->launch.number, in->launch.name, thread + 1, length, in->problem);
	return in->differs
		       ? tw_recording_warn(recording,
					   "launch %" PRIu64 " (%s) does not run as it did when "
					   "it was captured; another version of tracewalk or of "
					   "the math library may have made it",
					   in->launch.number, in->launch.name)
		       : NULL;
}

static struct tw_error *check(struct tw_recording *recording)
{
	const struct tw_gpu_survey *survey = recording->survey;
	const char *damage = survey->container.cut_short                   ? "cut short"
			     : survey->lost || survey->container.has_holes ? "damaged"
									   : NULL;
	if (!survey->launches.count)
		return tw_error_new(TW_ERR_FORMAT,
				    "the capture is %s, and has no whole launch; copy or capture "
				    "it again",
				    damage ? damage : "empty");
	if (survey->thread_count >= UINT32_MAX)
		return tw_error_new(
			TW_ERR_UNSUPPORTED,
			"the capture has %" PRIu64 " threads, which is too many to "
			"number; `tracewalk gpu replay --launch N -o FILE` takes a part",
			survey->thread_count);
	TW_EACH (in, &survey->launches) {
		if (in->launch.model != survey->launches.items->launch.model)
			return tw_error_new(
				TW_ERR_FORMAT,
				"the capture's launches are of different devices, so it "
				"is damaged; capture it again");
		if (recording->warnings.count < MAX_WARNED_LAUNCHES)
			TW_TRY(warn_of_launch(recording, in));
	}
	recording->lacks_launches = damage;
	return damage ? tw_recording_warn(recording,
					  "the capture is %s, and has %zu whole launch%s; copy or "
					  "capture it again for the rest",
					  damage, survey->launches.count,
					  survey->launches.count == 1 ? "" : "es")
		      : NULL;
}

struct tw_error *tw_recording_add_launches(struct tw_recording *recording,
					   const struct tw_open_options *options)
{
	TW_NEED(recording->survey = calloc(1, sizeof *recording->survey));
	TW_TRY(tw_gpu_survey_init(recording->survey, &recording->file, options));
	TW_TRY(check(recording));
	tw_recording_set_arm(recording, "gpu");
	recording->config.first_mode =
		tw_gpu_mode_of(recording->survey->launches.items->launch.model->platform);
	recording->timing_advice = "an emulated GPU has no clock";
	return map_kernels(recording);
}
