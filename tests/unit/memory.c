// Views of address spaces against a table with an entry for every address at every moment.
#include "image/memory.h"
#include "unit.h"

#define ADDRESSES 64
#define SPACES 4
#define MOMENTS 30
#define IMAGES 3

// What an address holds: 0, or an image and an offset in it.
static uint64_t content_of(const struct tw_mapping *mapping, uint64_t address)
{
	return (uint64_t)(mapping->image->index + 1) << 32 |
	       (address - mapping->start + mapping->offset);
}

struct model {
	struct tw_memory memory;
	uint32_t spaces[SPACES], space_count;
	uint64_t held[MOMENTS + 1][SPACES][ADDRESSES];
};

static void make_history(struct model *model, uint64_t *seed)
{
	struct tw_image *images[IMAGES];
	assert_ok(tw_memory_init(&model->memory, NULL, "trace"));
	for (size_t i = 0; i < IMAGES; i++)
		assert_ok(
			tw_images_add(&model->memory.images, "image", TW_IMAGE_SOUGHT, &images[i]));
	assert_ok(tw_memory_add_space(&model->memory, TW_NO_SPACE,
				      &model->spaces[model->space_count++]));
	for (uint32_t moment = 1; moment <= MOMENTS; moment++) {
		memcpy(model->held[moment], model->held[moment - 1], sizeof model->held[0]);
		uint32_t space = pick(seed, model->space_count);
		if (model->space_count < SPACES && !pick(seed, 6)) {
			memcpy(model->held[moment][model->space_count], model->held[moment][space],
			       sizeof model->held[0][0]);
			assert_ok(tw_memory_add_space(&model->memory, model->spaces[space],
						      &model->spaces[model->space_count++]));
		}
		uint64_t start = pick(seed, ADDRESSES - 8);
		struct tw_mapping mapping = { .start = start,
					      .end = start + pick(seed, 9),
					      .offset = start + pick(seed, 2),
					      .image = images[pick(seed, IMAGES)] };
		assert_ok(tw_memory_map(&model->memory, model->spaces[space], mapping));
		for (uint64_t address = start; address < mapping.end; address++)
			model->held[moment][space][address] = content_of(&mapping, address);
	}
	assert_ok(tw_memory_seal(&model->memory));
}

static void check_view(struct model *model, uint32_t moment, uint32_t space)
{
	const uint64_t *held = model->held[moment][space];
	uint32_t view;
	assert_ok(tw_memory_view(&model->memory, model->spaces[space], moment, &view));
	for (uint64_t address = 0; address < ADDRESSES; address++) {
		struct tw_extent extent;
		if (!held[address])
			continue;
		assert_true(tw_memory_find(&model->memory, view, address, &extent));
		assert_in_range(address, extent.start, extent.end - 1);
		for (uint64_t each = extent.start; each < extent.end; each++)
			if (held[each])
				assert_int_equal(content_of(extent.mapping, each), held[each]);
	}
}

static void views_show_what_was_mapped(void **unused)
{
	(void)unused;
	for (uint64_t round = 0, seed = 1; round < 300; round++) {
		static struct model model;
		memset(&model, 0, sizeof model);
		make_history(&model, &seed);
		for (uint32_t moment = 1; moment <= MOMENTS; moment++)
			for (uint32_t space = 0; space < model.space_count; space++)
				check_view(&model, moment, space);
		tw_memory_deinit(&model.memory);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(views_show_what_was_mapped) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
