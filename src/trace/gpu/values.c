#include "trace/gpu/values.h"

struct last_step {
	struct tw_gpu_onlooker onlooker;
	bool writes_memory;
};

static void note_touch(struct tw_gpu_onlooker *onlooker, const struct tw_gpu_touch *touch)
{
	((struct last_step *)onlooker)->writes_memory |= touch->kind != TW_GPU_READS;
}

// Going back costs a run from a checkpoint, so a panel of registers must do it only once.
static struct tw_error *keep_state(struct tw_lease lease, const struct tw_point *point,
				   uint64_t *clock)
{
	struct tw_kept_state *state = &lease.launches->state;
	uint32_t slot = tw_launches_seat(lease.launches, point->thread).slot;
	struct tw_gpu_span all = { TW_GPU_OF_REGISTERS, slot, 0, TW_GEN_ALL_BYTES };
	struct last_step last = { .onlooker = { .touch = note_touch, .slot = slot } };
	TW_TRY(tw_lease_enter(lease, point->thread, point->position, clock));
	if (state->thread == point->thread && state->position == point->position)
		return tw_gpu_rerun_seek(lease.rerun, *clock);
	state->thread = 0;
	state->last_clock =
		tw_gpu_rerun_clock_of(lease.rerun, slot, TW_MAX(point->position - 1, 1));
	TW_TRY(tw_gpu_rerun_seek(lease.rerun, state->last_clock));
	TW_TRY(tw_gpu_rerun_read(lease.rerun, all, state->registers_before, NULL));
	TW_TRY(tw_gpu_rerun_show(lease.rerun, state->last_clock, *clock, &last.onlooker));
	state->wrote_memory = last.writes_memory;
	state->thread = point->thread;
	state->position = point->position;
	return NULL;
}

static struct tw_error *span_of(const struct tw_cursor *cursor, const struct tw_target *target,
				struct tw_gpu_span *out)
{
	return tw_gpu_span_of(
		target, tw_launches_seat(cursor->trace->launches, cursor->point.thread).slot, out);
}

struct tw_error *tw_launches_value(struct tw_cursor *cursor, const struct tw_target *target,
				   struct tw_value *out)
{
	TW_LEASE lease = tw_lease_take(cursor->trace->launches, NULL);
	const struct tw_kept_state *state = &lease.launches->state;
	uint8_t around[2][TW_VALUE_MAX_BYTES];
	struct tw_gpu_span span;
	uint64_t clock;
	TW_TRY(span_of(cursor, target, &span));
	span.size_bytes = TW_MIN(span.size_bytes, TW_VALUE_MAX_BYTES);
	*out = (struct tw_value){ .size_bytes = (uint32_t)span.size_bytes };
	TW_TRY(keep_state(lease, &cursor->point, &clock));
	TW_TRY(tw_gpu_rerun_read(lease.rerun, span, out->bytes, out->is_known));
	if (target->is_register)
		out->is_changed = memcmp(out->bytes, state->registers_before + span.address,
					 span.size_bytes) != 0;
	if (target->is_register || !state->wrote_memory)
		return NULL;
	for (unsigned i = 0; i < 2; i++) {
		TW_TRY(tw_gpu_rerun_seek(lease.rerun, state->last_clock + i));
		TW_TRY(tw_gpu_rerun_read(lease.rerun, span, around[i], NULL));
	}
	out->is_changed = memcmp(around[0], around[1], span.size_bytes) != 0;
	return NULL;
}

struct tw_error *tw_launches_last_write(struct tw_cursor *cursor, const struct tw_target *target,
					tw_thread_id *thread, uint64_t *position)
{
	TW_LEASE lease = tw_lease_take(cursor->trace->launches, &cursor->lookout.is_stopped);
	struct tw_gpu_span span;
	struct tw_gpu_hit hit;
	uint64_t clock;
	TW_TRY(span_of(cursor, target, &span));
	TW_TRY(tw_lease_enter(lease, cursor->point.thread, cursor->point.position, &clock));
	TW_TRY(tw_gpu_find_last_write(lease.rerun, lease.launches->survey, span, clock, &hit));
	*thread = hit.seat.in ? tw_seat_thread_id(hit.seat) : 0;
	*position = hit.position;
	return NULL;
}

struct tw_error *tw_launches_read_result(struct tw_gpu_rerun *rerun,
					 const struct tw_gpu_probe *probe,
					 const struct tw_gpu_hit *hit, struct tw_element element,
					 struct tw_lane_result *out)
{
	struct tw_gpu_span span = probe->span;
	*out = (struct tw_lane_result){ tw_seat_thread_id(hit->seat),
					hit->lane == TW_GPU_NO_LANE ? TW_NO_LANE : hit->lane,
					.position = hit->position };
	if (probe->sought == TW_GPU_NOT_FINITE) {
		element = tw_gpu_element_of(hit->element.type);
		span = (struct tw_gpu_span){ TW_GPU_OF_REGISTERS, hit->seat.slot,
					     hit->element.place, element.size_bytes };
	} else if (span.space != TW_GPU_OF_REGISTERS) {
		tw_clip(&span.address, &span.size_bytes, hit->touch.address, hit->touch.size_bytes);
	}
	return tw_gpu_read_named(rerun, span, element, &out->result);
}

struct operands {
	const struct tw_gpu_thread *thread;
	const uint8_t *before;
	size_t count;
	struct tw_named_value items[TW_MAX_OPERANDS];
};

static void add_operand(struct operands *all, struct tw_element element, const unsigned *places,
			unsigned count)
{
	struct tw_named_value *out = &all->items[all->count];
	size_t each = element.size_bytes;
	bool is_one = true;
	for (unsigned i = 0; i < count; i++)
		is_one &= places[i] == places[0];
	count = is_one ? 1 : (unsigned)TW_MIN(count, TW_VALUE_MAX_BYTES / each);
	*out = (struct tw_named_value){ .element = element,
					.value.size_bytes = (uint32_t)(count * each) };
	for (unsigned i = 0; i < count; i++) {
		if (places[i] + each > TW_GEN_ENABLES)
			return;
		memcpy(out->value.bytes + i * each, all->thread->registers + places[i], each);
		out->value.is_changed |= memcmp(all->thread->registers + places[i],
						all->before + places[i], each) != 0;
	}
	memset(out->value.is_known, true, out->value.size_bytes);
	tw_gpu_name_registers(
		places[0],
		is_one ? 0 : (unsigned)(places[1] > places[0] ? (places[1] - places[0]) / each : 1),
		out);
	for (size_t i = 0; i < all->count; i++)
		if (!strcmp(all->items[i].name, out->name))
			return;
	all->count++;
}

static void add_region(struct operands *all, const struct tw_gpu_op *op, unsigned number)
{
	const struct tw_gpu_access *access = &op->alu.accesses[number];
	unsigned places[TW_GEN_LANES] = { 0 };
	if (access->operand.form == TW_GEN_NULL || access->operand.form == TW_GEN_IMMEDIATE)
		return;
	for (unsigned lane = 0; lane < op->insn.lanes; lane++)
		if (!tw_gpu_find_place(all->thread, access, lane, &places[lane]))
			return;
	add_operand(all,
		    tw_gpu_element_of(
			    op->insn.operands[number > op->alu.formula->sources ? 0 : number].type),
		    places, op->insn.lanes);
}

// Of a message's reply, or a part of its payload. A descriptor in a register leaves that open.
static unsigned count_registers(const struct tw_gpu_op *op, unsigned number)
{
	const struct tw_gpu_message *message = &op->send.message;
	const unsigned counts[] = { message->reply_registers, message->sent_registers,
				    message->second_registers };
	return op->send.is_fixed ? counts[number] : (op->insn.lanes + 7u) / 8;
}

// A message has no types, and a matrix has more than can be shown.
static void add_whole(struct operands *all, const struct tw_gpu_op *op, unsigned number)
{
	const struct tw_gen_operand *operand = &op->insn.operands[number];
	struct tw_element element = operand->has_type && op->kind != TW_GPU_SENDS
					    ? tw_gpu_element_of(operand->type)
					    : (struct tw_element){ 4, 'x' };
	unsigned places[TW_VALUE_MAX_BYTES], count = op->kind == TW_GPU_OTHER ? 1 : op->insn.lanes;
	if (op->kind == TW_GPU_SENDS)
		count = number > 2 ? 1 : TW_MIN(count_registers(op, number), 8) * 8;
	for (unsigned i = 0; i < count; i++)
		places[i] = operand->place + i * element.size_bytes;
	if (operand->form == TW_GEN_DIRECT && count)
		add_operand(all, element, places, count);
}

static void add_flags(struct operands *all, const struct tw_gen_insn *insn, unsigned first_bit)
{
	unsigned size = insn->lanes > 16 ? 4 : 2;
	unsigned place = TW_GEN_FLAGS + (first_bit + insn->first_lane) / (8 * size) * size;
	add_operand(all, (struct tw_element){ size, 'x' }, &place, 1);
}

struct tw_error *tw_cursor_operands(struct tw_cursor *cursor, struct tw_named_value *out,
				    size_t capacity, size_t *filled)
{
	TW_TRY(tw_launches_require(cursor->trace));
	TW_LEASE lease = tw_lease_take(cursor->trace->launches, NULL);
	uint32_t slot = tw_launches_seat(lease.launches, cursor->point.thread).slot;
	uint64_t clock;
	TW_TRY(keep_state(lease, &cursor->point, &clock));
	struct operands all = { &lease.rerun->runner.group.threads[slot],
				.before = lease.launches->state.registers_before };
	const struct tw_gpu_op *op = all.thread->next;
	if (op->kind == TW_GPU_CALCULATES && op->alu.formula->shape != TW_GPU_MULTIPLIES_MATRICES)
		for (unsigned i = 0; i <= op->alu.sources; i++)
			add_region(&all, op, i);
	else
		for (unsigned i = 0; i < op->insn.operand_count; i++)
			add_whole(&all, op, i);
	if (op->insn.predicate.group)
		add_flags(&all, &op->insn, op->insn.predicate.flag);
	if (op->insn.condition && op->kind == TW_GPU_CALCULATES &&
	    op->alu.formula->shape <= TW_GPU_COMPARES)
		add_flags(&all, &op->insn, op->insn.condition_flag);
	*filled = TW_MIN(capacity, all.count);
	for (size_t i = 0; i < *filled; i++)
		out[i] = all.items[i];
	return NULL;
}
