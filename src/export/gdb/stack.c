#include "export/gdb/stack.h"

#include "analysis/functions.h"
#include "image/frame_rule.h"
#include "image/names.h"

#include <dwarf.h>
#include <tracewalk/gdb.h>

// Between a frame pointer and the stack pointer, which no table tells.
#define LOCALS_BYTES 256
// For a frame whose own address is kept in a slot, as after realigning the stack.
#define INDIRECT_BYTES 4096
#define THREAD_BYTES (8 * TW_MIB)
#define THREADS_32 32
// As the base of a place: the frame's address, the CFA.
#define FRAME UINT8_MAX

struct place {
	enum {
		UNCHANGED,
		IN_SLOT,
		IN_REGISTER
	} kind;
	uint8_t base;
	int32_t offset;
};

struct tw_gdb_rule {
	// IN_SLOT if the CFA is kept in a slot, and otherwise it is the sum itself.
	struct place frame;
	// Of the caller's values.
	struct place saved[TW_GDB_PC];
	// The code has no tables. It is given a frame pointer too, which gdb may look for.
	bool is_guessed;
};

void tw_gdb_stack_deinit(struct tw_gdb_stack *stack)
{
	free(stack->slots.items);
	free(stack->chain.items);
	free(stack->rules.items);
	tw_map_deinit(&stack->slot_numbers);
	tw_map_deinit(&stack->rule_numbers);
}

static bool read_sum(const Dwarf_Op *step, struct place *out)
{
	bool is_short = step->atom >= DW_OP_breg0 && step->atom <= DW_OP_breg31;
	uint64_t base = is_short ? (uint64_t)step->atom - DW_OP_breg0 : step->number;
	out->base = (uint8_t)base;
	out->offset = (int32_t)(is_short ? step->number : step->number2);
	return (is_short || step->atom == DW_OP_bregx) && base < TW_GDB_PC;
}

static struct place read_place(Dwarf_Frame *frame, int number)
{
	Dwarf_Op room[3], *steps;
	struct place place = { IN_SLOT, FRAME, 0 };
	size_t count;
	if (dwarf_frame_register(frame, number, room, &steps, &count) || !count || count > 2)
		return (struct place){ 0 };
	const Dwarf_Op *last = &steps[count - 1];
	if (last->atom == DW_OP_regx && last->number < TW_GDB_PC)
		return (struct place){ IN_REGISTER, (uint8_t)last->number, 0 };
	if (last->atom == DW_OP_plus_uconst)
		place.offset = (int32_t)last->number;
	else if (last->atom != DW_OP_call_frame_cfa && !read_sum(last, &place))
		place.kind = UNCHANGED;
	return place;
}

// One expression covers all of a PLT: from some byte of each entry on, a word has been pushed.
static bool read_frame(Dwarf_Frame *frame, uint64_t address, unsigned word_bytes, struct place *out)
{
	Dwarf_Op *steps;
	size_t count;
	if (dwarf_frame_cfa(frame, &steps, &count) || !count || !read_sum(steps, out))
		return false;
	if (count == 9 && steps[5].atom == DW_OP_ge) {
		out->offset +=
			address % 16 >= (uint64_t)steps[4].atom - DW_OP_lit0 ? (int)word_bytes : 0;
		return true;
	}
	out->kind = count == 1 ? UNCHANGED : IN_SLOT;
	return count == 1 || (count == 2 && steps[1].atom == DW_OP_deref);
}

static struct tw_error *read_rule(const struct tw_gdb_machine *machine, struct tw_trace *trace,
				  uint32_t view, uint64_t address, struct tw_gdb_rule *out)
{
	const struct tw_mapping *mapping = tw_trace_mapping(trace, view, address);
	TW_AUTO_FREE Dwarf_Frame *frame = NULL;
	if (mapping && !mapping->symbol) {
		TW_TRY(tw_names_read(&trace->recording.memory, mapping->image, TW_NAMES_SYMBOLS));
		Dwfl_Module *module = mapping->image->names->debug.module;
		frame = module ? tw_frame_find(module, tw_names_address(mapping, address)) : NULL;
	}
	if (frame && read_frame(frame, address, machine->word_bytes, &out->frame)) {
		for (int number = 0; number < TW_GDB_PC; number++)
			out->saved[number] = read_place(frame, number);
		return NULL;
	}
	*out = (struct tw_gdb_rule){ .frame.base = machine->stack_pointer, .is_guessed = true };
	if (!machine->has_link_register) {
		out->frame.offset = machine->word_bytes;
		out->saved[machine->return_column] =
			(struct place){ IN_SLOT, FRAME, -out->frame.offset };
	}
	return NULL;
}

static struct tw_error *find_rule(struct tw_gdb_stack *stack, struct tw_trace *trace, uint32_t view,
				  uint64_t address, const struct tw_gdb_rule **out)
{
	uint32_t number = tw_map_get(&stack->rule_numbers, address, view);
	if (!number) {
		struct tw_gdb_rule rule = { 0 };
		pthread_mutex_lock(&trace->names_lock);
		struct tw_error *error = read_rule(stack->machine, trace, view, address, &rule);
		pthread_mutex_unlock(&trace->names_lock);
		TW_TRY(error);
		TW_TRY(TW_PUSH(&stack->rules, rule));
		TW_TRY(tw_map_set(&stack->rule_numbers, address, view,
				  number = (uint32_t)stack->rules.count));
	}
	*out = &stack->rules.items[number - 1];
	return NULL;
}

static struct tw_error *put_slot(struct tw_gdb_stack *stack, uint64_t address, uint64_t value)
{
	TW_TRY(TW_PUSH(&stack->slots, value));
	return tw_map_set(&stack->slot_numbers, address, 0, (uint32_t)stack->slots.count);
}

// Makes the registers those of a frame that the one which they are of has called.
static struct tw_error *descend(struct tw_gdb_stack *stack, const struct tw_gdb_rule *rule)
{
	const struct tw_gdb_machine *machine = stack->machine;
	struct tw_gdb_registers caller = stack->registers, *own = &stack->registers;
	uint64_t frame = caller.values[machine->stack_pointer];
	uint64_t base =
		frame - (rule->frame.kind == IN_SLOT ? INDIRECT_BYTES
						     : (uint64_t)(int64_t)rule->frame.offset);
	uint64_t lowest = base;
	if (rule->frame.kind == IN_SLOT)
		TW_TRY(put_slot(stack, base + (uint64_t)(int64_t)rule->frame.offset, frame));
	for (unsigned number = 0; number < TW_GDB_PC; number++)
		own->known &= ~((uint64_t) !!rule->saved[number].kind << number);
	for (unsigned number = 0; number < TW_GDB_PC; number++) {
		struct place place = rule->saved[number];
		uint64_t slot =
			(place.base == FRAME ? frame : base) + (uint64_t)(int64_t)place.offset;
		if (place.kind == IN_SLOT)
			lowest = TW_MIN(lowest, slot);
		if (place.kind == IN_SLOT && (caller.known >> number & 1))
			TW_TRY(put_slot(stack, slot, caller.values[number]));
		else if (place.kind == IN_REGISTER && (caller.known >> number & 1))
			tw_gdb_register_set(own, place.base, caller.values[number]);
	}
	tw_gdb_register_set(own, machine->stack_pointer, (lowest - LOCALS_BYTES) & ~(uint64_t)15);
	tw_gdb_register_set(own, rule->frame.base, base);
	if (!rule->is_guessed || machine->has_link_register)
		return NULL;
	tw_gdb_register_set(own, machine->frame_pointer, frame - 2 * machine->word_bytes);
	return put_slot(stack, frame - 2 * machine->word_bytes,
			caller.values[machine->frame_pointer]);
}

// gdb looks a caller up by the byte before its address, and so must this, even after a trap.
struct tw_error *tw_gdb_stack_invent(struct tw_gdb_stack *stack, struct tw_cursor *cursor)
{
	const struct tw_gdb_machine *machine = stack->machine;
	const struct tw_point *point = &cursor->point;
	const struct tw_gdb_rule *rule;
	uint64_t older = point->thread - 1;
	stack->registers.known = stack->slots.count = 0;
	tw_map_clear(&stack->slot_numbers);
	tw_gdb_register_set(&stack->registers, machine->stack_pointer,
			    machine->word_bytes == 8
				    ? TW_GDB_STACK_TOP - older * THREAD_BYTES
				    : TW_GDB_STACK_TOP_32 - older % THREADS_32 * THREAD_BYTES);
	TW_TRY(tw_cursor_list_calls(cursor, &stack->chain));
	for (size_t i = stack->chain.count; i--;) {
		const struct tw_call *call = &stack->chain.items[i];
		enum tw_mode mode = point->mode;
		if (call->address == TW_UNKNOWN)
			continue;
		TW_TRY(find_rule(stack, cursor->trace, call->view, call->address - 1, &rule));
		TW_TRY(descend(stack, rule));
		if (mode >= TW_MODE_A32)
			TW_TRY(tw_code_mode(cursor->trace, call->view, call->address - 1, &mode));
		tw_gdb_register_set(&stack->registers, machine->return_column,
				    call->address | (mode == TW_MODE_THUMB));
	}
	TW_TRY(find_rule(stack, cursor->trace, point->space, point->address, &rule));
	return descend(stack, rule);
}

bool tw_gdb_stack_read(const struct tw_gdb_stack *stack, uint64_t address, uint8_t *out)
{
	unsigned offset = (unsigned)(address % stack->machine->word_bytes);
	uint32_t number = tw_map_get(&stack->slot_numbers, address - offset, 0);
	if (number)
		*out = (uint8_t)(stack->slots.items[number - 1] >> 8 * offset);
	return number;
}
