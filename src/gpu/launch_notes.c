#include "gpu/launch_notes.h"

#define FIELD(name)                                                                                \
	{                                                                                          \
		offsetof(struct tw_gpu_launch, name), sizeof((struct tw_gpu_launch *)0)->name      \
	}

// The notes that begin a launch, in order, and the fields that are their numbers.
static const struct {
	enum tw_note_type type;
	struct {
		uint16_t offset, size;
	} fields[TW_NOTE_MAX_NUMBERS];
} layouts[] = {
	{ TW_NOTE_DEVICE, { { 0 } } },
	{ TW_NOTE_GROUPS,
	  { FIELD(first_group[0]), FIELD(first_group[1]), FIELD(first_group[2]),
	    FIELD(end_group[0]), FIELD(end_group[1]), FIELD(end_group[2]) } },
	{ TW_NOTE_THREADS,
	  { FIELD(threads), FIELD(lanes), FIELD(last_mask), FIELD(shared_bytes),
	    FIELD(common_registers), FIELD(own_registers), FIELD(float_mode) } },
	{ TW_NOTE_BASES,
	  { FIELD(payload), FIELD(general_base), FIELD(surface_base), FIELD(binding_table),
	    FIELD(scratch), FIELD(scratch_order) } },
	{ TW_NOTE_SETUP,
	  { FIELD(dynamic_base), FIELD(samplers), FIELD(entry), FIELD(numbering.last_ids),
	    FIELD(numbering.given), FIELD(numbering.order), FIELD(inline_registers) } },
	{ TW_NOTE_INLINE_DATA,
	  { FIELD(inline_data[0]), FIELD(inline_data[1]), FIELD(inline_data[2]),
	    FIELD(inline_data[3]), FIELD(inline_data[4]), FIELD(inline_data[5]),
	    FIELD(inline_data[6]), FIELD(inline_data[7]) } },
	{ TW_NOTE_KERNEL, { FIELD(number), FIELD(start) } },
};

bool tw_gpu_launch_note(const struct tw_gpu_launch *launch, size_t index, struct tw_note *out)
{
	if (index >= TW_COUNT(layouts))
		return false;
	*out = (struct tw_note){ .type = layouts[index].type };
	for (size_t i = 0; i < TW_NOTE_MAX_NUMBERS; i++)
		out->numbers[i] = tw_load((const char *)launch + layouts[index].fields[i].offset,
					  layouts[index].fields[i].size);
	return true;
}

void tw_gpu_launch_take_note(struct tw_gpu_launch *launch, const struct tw_note *note)
{
	for (size_t row = 0; row < TW_COUNT(layouts); row++)
		for (size_t i = 0; layouts[row].type == note->type && i < TW_NOTE_MAX_NUMBERS; i++)
			memcpy((char *)launch + layouts[row].fields[i].offset, &note->numbers[i],
			       layouts[row].fields[i].size);
}
