#include "image/frame_rule.h"

#include <dwarf.h>

// DWARF's numbers of the registers, from each processor's ABI.
static const struct {
	uint8_t stack_pointer, frame_pointer, word_bytes;
} machines[TW_MODE_XE_HPG + 1] = { [TW_MODE_X86_64] = { 7, 6, 8 },
				   [TW_MODE_X86_32] = { 4, 5, 4 },
				   [TW_MODE_AARCH64] = { 31, 29, 8 } };

static struct tw_saved_register find_saved(Dwarf_Frame *frame, int number)
{
	Dwarf_Op room[3], *steps;
	size_t count;
	if (dwarf_frame_register(frame, number, room, &steps, &count) || !count || count > 2 ||
	    steps[0].atom != DW_OP_call_frame_cfa ||
	    (count == 2 && steps[1].atom != DW_OP_plus_uconst))
		return (struct tw_saved_register){ 0 };
	return (struct tw_saved_register){ count == 2 ? (int64_t)steps[1].number : 0, true };
}

Dwarf_Frame *tw_frame_find(Dwfl_Module *module, uint64_t address)
{
	Dwarf_Addr bias;
	Dwarf_Frame *frame;
	Dwarf_CFI *table = dwfl_module_eh_cfi(module, &bias);
	if (table && !dwarf_cfi_addrframe(table, address - bias, &frame))
		return frame;
	table = dwfl_module_dwarf_cfi(module, &bias);
	return table && !dwarf_cfi_addrframe(table, address - bias, &frame) ? frame : NULL;
}

struct tw_frame_rule tw_frame_rule_at(const struct tw_debug_file *file, uint64_t address)
{
	enum tw_mode mode = file->image->layout.mode;
	TW_AUTO_FREE Dwarf_Frame *frame =
		file->module ? tw_frame_find(file->module, address) : NULL;
	Dwarf_Op *steps;
	size_t count;
	if (!frame || dwarf_frame_cfa(frame, &steps, &count) || count != 1 ||
	    steps->atom != DW_OP_bregx ||
	    (steps->number != machines[mode].stack_pointer &&
	     steps->number != machines[mode].frame_pointer))
		return (struct tw_frame_rule){ 0 };
	return (struct tw_frame_rule){
		.frame_offset = (int64_t)steps->number2,
		.uses_frame_pointer = steps->number == machines[mode].frame_pointer,
		.return_address = find_saved(frame, dwarf_frame_info(frame, NULL, NULL, NULL)),
		.frame_pointer = find_saved(frame, machines[mode].frame_pointer),
		.word_bytes = machines[mode].word_bytes,
	};
}
