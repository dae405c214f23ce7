// Following one value back, from write to write.
#include "trace/gpu/values.h"

// What is followed: some bytes of a group, as they were at a clock.
struct trail {
	struct tw_gpu_seat seat;
	uint64_t clock;
	struct tw_gpu_span span;
	struct tw_element element;
};

struct follower {
	struct tw_gpu_rerun *rerun;
	struct trail trail;
	// The write that the trail leads to, with the group just before it.
	struct tw_gpu_hit hit;
	const struct tw_gpu_thread *thread;
	struct tw_origin_step step;
};

static struct tw_gpu_span registers_at(const struct follower *follower, uint64_t place,
				       uint64_t size)
{
	return (struct tw_gpu_span){ TW_GPU_OF_REGISTERS, follower->hit.seat.slot, place, size };
}

static struct tw_error *add_source(struct follower *follower, struct tw_gpu_span span,
				   struct tw_element element)
{
	struct tw_origin_step *step = &follower->step;
	return step->source_count < TW_ORIGIN_MAX_SOURCES
		       ? tw_gpu_read_named(follower->rerun, span, element,
					   &step->sources[step->source_count++])
		       : NULL;
}

static struct tw_error *go_on(struct follower *follower, enum tw_origin_kind kind,
			      struct tw_gpu_span span, struct tw_element element)
{
	follower->step.kind = kind;
	follower->trail = (struct trail){ follower->hit.seat, follower->hit.clock, span, element };
	return add_source(follower, span, element);
}

// The part of `source` that went to the trail's bytes, when all of it went to `address`.
static struct tw_gpu_span part_of(struct tw_gpu_span source, uint64_t address,
				  struct tw_gpu_span trail)
{
	uint64_t skipped = trail.address > address ? trail.address - address : 0;
	if (skipped >= source.size_bytes)
		return source;
	source.address += skipped;
	source.size_bytes = TW_MIN(source.size_bytes - skipped,
				   trail.address + trail.size_bytes - address - skipped);
	return source;
}

// An image converts what it moves, and an atomic or a read past the end makes a value.
static struct tw_error *follow_message(struct follower *follower)
{
	const struct tw_gpu_touch *touch = &follower->hit.touch;
	struct trail trail = follower->trail;
	struct tw_gpu_span memory = { touch->region == TW_GPU_IN_SHARED ? TW_GPU_OF_SHARED
									: TW_GPU_OF_MEMORY,
				      0, touch->address, touch->size_bytes };
	struct tw_gpu_span data = registers_at(follower, touch->data_place, touch->size_bytes);
	bool is_image = touch->region == TW_GPU_IN_IMAGE;
	if (trail.span.space == TW_GPU_OF_REGISTERS) {
		memory = is_image ? memory : part_of(memory, touch->reply_place, trail.span);
		return touch->is_outside ? NULL
					 : go_on(follower, TW_ORIGIN_LOADED, memory, trail.element);
	}
	if (touch->kind == TW_GPU_UPDATES)
		TW_TRY(add_source(follower, memory, trail.element));
	if (touch->data_place == TW_GPU_NO_PLACE)
		return NULL;
	if (touch->kind == TW_GPU_UPDATES)
		return add_source(follower, data, trail.element);
	return go_on(follower, TW_ORIGIN_STORED,
		     is_image ? registers_at(follower, touch->data_place, 4)
			      : part_of(data, touch->address, trail.span),
		     trail.element);
}

static const uint8_t *bytes_of(const struct follower *follower, struct tw_gpu_element element)
{
	return follower->thread->registers + element.place;
}

// Which of a move's register sources it took, or NULL for an immediate. `result` is what it gave.
static const struct tw_gpu_element *find_moved(const struct follower *follower,
					       const struct tw_gpu_element *sources, unsigned count,
					       const uint8_t *result)
{
	const struct tw_gpu_op *op = follower->thread->next;
	enum tw_gpu_shape shape = op->alu.formula->shape;
	if (shape == TW_GPU_SELECTS && !op->insn.condition) {
		bool takes_first =
			tw_gpu_predicate(follower->thread, op) >> follower->hit.own_lane & 1;
		return op->insn.operands[takes_first ? 1 : 2].form == TW_GEN_IMMEDIATE || !count
			       ? NULL
			       : &sources[takes_first ? 0 : count - 1];
	}
	if (shape < TW_GPU_SELECTS)
		return count ? sources : NULL;
	for (unsigned i = 0; i < TW_MIN(count, 2); i++)
		if (!memcmp(bytes_of(follower, sources[i]), result,
			    TW_MIN(tw_gen_type_bytes(sources[i].type),
				   tw_gen_type_bytes(follower->hit.element.type))))
			return &sources[i];
	return NULL;
}

static bool is_not_finite(struct tw_gpu_element element, const uint8_t *bytes)
{
	return tw_gen_type_is_float(element.type) && !tw_gpu_is_finite(bytes, element.type);
}

static struct tw_error *follow_arithmetic(struct follower *follower, const uint8_t *result)
{
	const struct tw_gpu_op *op = follower->thread->next;
	struct tw_gpu_element sources[TW_GPU_MAX_ELEMENTS], written = follower->hit.element;
	unsigned count =
		tw_gpu_lane_elements(follower->thread, op, follower->hit.own_lane, false, sources);
	if (tw_gpu_only_moves(op)) {
		const struct tw_gpu_element *moved = find_moved(follower, sources, count, result);
		if (!moved)
			return NULL;
		struct tw_gpu_span span =
			registers_at(follower, moved->place, tw_gen_type_bytes(moved->type));
		bool is_widened = span.size_bytes < tw_gen_type_bytes(written.type);
		return go_on(follower, TW_ORIGIN_COPIED,
			     is_widened ? span : part_of(span, written.place, follower->trail.span),
			     is_widened ? tw_gpu_element_of(moved->type) : follower->trail.element);
	}
	for (unsigned i = 0; i < count && is_not_finite(written, result); i++)
		if (is_not_finite(sources[i], bytes_of(follower, sources[i])))
			return go_on(follower, TW_ORIGIN_CARRIED,
				     registers_at(follower, sources[i].place,
						  tw_gen_type_bytes(sources[i].type)),
				     tw_gpu_element_of(sources[i].type));
	for (unsigned i = 0; i < count; i++)
		TW_TRY(add_source(follower,
				  registers_at(follower, sources[i].place,
					       tw_gen_type_bytes(sources[i].type)),
				  tw_gpu_element_of(sources[i].type)));
	return NULL;
}

static struct tw_error *take_step(struct follower *follower, const struct tw_gpu_survey *survey)
{
	struct tw_gpu_rerun *rerun = follower->rerun;
	struct trail trail = follower->trail;
	struct tw_gpu_hit *hit = &follower->hit;
	struct tw_origin_step *step = &follower->step;
	uint8_t result[sizeof(uint64_t)] = { 0 };
	TW_TRY(tw_gpu_rerun_enter(rerun, trail.seat.in, trail.seat.group));
	TW_TRY(tw_gpu_find_last_write(rerun, survey, trail.span, trail.clock, hit));
	*step = (struct tw_origin_step){ hit->seat.in ? TW_ORIGIN_MADE : TW_ORIGIN_GIVEN,
					 .at = { tw_seat_thread_id(trail.seat),
						 .lane = TW_NO_LANE } };
	if (!hit->seat.in) {
		TW_TRY(tw_gpu_rerun_go(rerun, trail.seat, trail.clock));
		return tw_gpu_read_named(rerun, trail.span, trail.element, &step->at.result);
	}
	TW_TRY(tw_gpu_rerun_go(rerun, hit->seat, hit->clock + 1));
	TW_TRY(tw_launches_read_result(rerun,
				       &(struct tw_gpu_probe){ TW_GPU_ANY_WRITE, trail.span }, hit,
				       trail.element, &step->at));
	follower->trail.element = step->at.result.element;
	if (hit->has_element)
		TW_TRY(tw_gpu_rerun_read(rerun,
					 registers_at(follower, hit->element.place,
						      tw_gen_type_bytes(hit->element.type)),
					 result, NULL));
	TW_TRY(tw_gpu_rerun_seek(rerun, hit->clock));
	follower->thread = &rerun->runner.group.threads[hit->seat.slot];
	return hit->touch.size_bytes ? follow_message(follower)
	       : hit->has_element    ? follow_arithmetic(follower, result)
				     : NULL;
}

static struct tw_error *begin(struct tw_cursor *cursor, const char *text, struct trail *out)
{
	struct tw_target target;
	TW_TRY(tw_launches_require(cursor->trace));
	TW_TRY(tw_target_parse_typed(cursor, text, false, 4, &target, &out->element));
	if (target.size_bytes > (out->element.size_bytes ? out->element.size_bytes : 8))
		return tw_error_new(TW_ERR_USAGE,
				    "'%s' has several values; name one, as in r24.9:f for lane 9, "
				    "out[17] or out+0x10:f",
				    text);
	TW_LEASE lease = tw_lease_take(cursor->trace->launches, NULL);
	out->seat = tw_launches_seat(lease.launches, cursor->point.thread);
	TW_TRY(tw_gpu_span_of(&target, out->seat.slot, &out->span));
	return tw_lease_enter(lease, cursor->point.thread, cursor->point.position, &out->clock);
}

static struct tw_error *take_leased_step(struct tw_cursor *cursor, struct follower *follower)
{
	TW_LEASE lease = tw_lease_take(cursor->trace->launches, &cursor->lookout.is_stopped);
	follower->rerun = lease.rerun;
	return take_step(follower, lease.launches->survey);
}

struct tw_error *tw_cursor_origin(struct tw_cursor *cursor, const char *text, tw_origin_fn *receive,
				  void *context)
{
	struct follower follower = { 0 };
	const struct tw_origin_step *step = &follower.step;
	tw_thread_id thread = cursor->point.thread;
	uint64_t position = cursor->point.position;
	TW_TRY(begin(cursor, text, &follower.trail));
	cursor->lookout.is_stopped = false;
	do {
		TW_TRY(take_leased_step(cursor, &follower));
		if (step->at.position) {
			thread = step->at.thread;
			position = step->at.position;
		}
	} while (receive(context, step) && step->kind < TW_ORIGIN_MADE);
	return tw_cursor_seek(cursor, thread, position);
}
