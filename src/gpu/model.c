#include "gpu/model.h"

#include <gtreplay/ged.h>

static const struct tw_gpu_model models[] = {
	{ "tgllp", "tgllp", 1u << 24, GED_MODEL_TGL, .slices = 1, .duals = 6, .subslices = 2,
	  .units = 8, .threads = 7, .group_threads = 64 },
	{ "skl", "skl", 9u << 16, GED_MODEL_9, .slices = 1, .duals = 1, .subslices = 3, .units = 8,
	  .threads = 7, .group_threads = 64 },
	// Revision 8 is the one that was sold. The driver sends private memory for every thread of
	// the device, so this has two slices of the card's eight.
	{ "acm-g10", "acm-g10", 1u << 24 | 2, GED_MODEL_XE_HPG, .slices = 2, .duals = 4,
	  .subslices = 2, .units = 8, .threads = 8, .group_threads = 128, .loads_payload = true,
	  .has_scratch_surface = true, .has_tile_4 = true,
	  .settings = { "EnableLocalMemory=0", "OverrideRevision=8", "HardwareInfoOverride=2x4x16",
			"EnableBlitterOperationsSupport=0" } },
};

struct tw_error *tw_gpu_model_find(const char *name, const struct tw_gpu_model **out)
{
	char names[128] = "";
	for (*out = models; *out < models + TW_COUNT(models); ++*out) {
		if (!name || !strcasecmp(name, (*out)->name))
			return NULL;
		size_t used = strlen(names);
		snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", (*out)->name);
	}
	return tw_error_new(TW_ERR_USAGE, "there is no device '%s'; the emulator has %s", name,
			    names);
}

const struct tw_gpu_model *tw_gpu_model_of_tool(uint32_t tool_model)
{
	for (size_t i = 0; i < TW_COUNT(models); i++)
		if (models[i].tool_model == tool_model)
			return &models[i];
	return NULL;
}
