#include "gpu/model.h"

#include <gtreplay/ged.h>

static const struct tw_gpu_model models[] = {
	{ "tgllp", "tgllp", 1u << 24, GED_MODEL_TGL, .subslice_pairs = 6, .units = 8,
	  .threads = 7 },
};

struct tw_error *tw_gpu_model_find(const char *name, const struct tw_gpu_model **out)
{
	for (*out = models; *out < models + TW_COUNT(models); ++*out)
		if (!name || !strcasecmp(name, (*out)->name))
			return NULL;
	return tw_error_new(TW_ERR_USAGE, "there is no device '%s'; the emulator has tgllp", name);
}

const struct tw_gpu_model *tw_gpu_model_of_tool(uint32_t tool_model)
{
	for (size_t i = 0; i < TW_COUNT(models); i++)
		if (models[i].tool_model == tool_model)
			return &models[i];
	return NULL;
}
