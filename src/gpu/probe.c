#include "gpu/probe.h"

#include <tracewalk/values.h>

struct search {
	struct tw_gpu_onlooker onlooker;
	struct tw_gpu_rerun *rerun;
	const struct tw_gpu_probe *probe;
	tw_gpu_hit_fn *receive;
	void *context;
	struct tw_error *error;
	// Of the instruction under way.
	struct tw_gpu_hit hit;
	bool is_hit;
	// What it may change, and held before.
	struct tw_gpu_span noted;
	uint8_t old[TW_VALUE_MAX_BYTES];
	// By lane, what it writes.
	struct tw_gpu_element results[TW_GEN_LANES];
	uint32_t result_lanes;
};

bool tw_gpu_is_finite(const uint8_t *bytes, enum tw_gen_type type)
{
	size_t size = tw_gen_type_bytes(type);
	uint64_t exponent = size == 8           ? UINT64_C(0x7ff) << 52
			    : size == 4         ? 0x7f800000
			    : type == TW_GEN_BF ? 0x7f80
						: 0x7c00;
	return (tw_load(bytes, size) & exponent) != exponent;
}

bool tw_gpu_only_moves(const struct tw_gpu_op *op)
{
	const struct tw_gen_insn *insn = &op->insn;
	enum tw_gpu_shape shape = op->alu.formula->shape;
	bool selects = shape == TW_GPU_SELECTS || shape == TW_GPU_SELECTS_BY_THIRD;
	bool moves = !insn->saturates && (selects || !strcmp(insn->mnemonic, "mov"));
	for (unsigned i = 1; i <= 1u + selects; i++)
		moves &= !tw_gen_is_modified(&insn->operands[i]) &&
			 (tw_gen_type_is_float(insn->operands[0].type)
				  ? insn->operands[i].type == insn->operands[0].type ||
					    insn->operands[i].type == TW_GEN_VF
				  : !tw_gen_type_is_float(insn->operands[i].type));
	return moves;
}

static bool overlaps(struct tw_gpu_span span, uint64_t address, uint64_t size)
{
	return tw_overlap(span.address, span.size_bytes, address, size);
}

static bool has_changed(struct search *search)
{
	uint8_t now[TW_VALUE_MAX_BYTES];
	tw_error_keep_first(&search->error,
			    tw_gpu_rerun_read(search->rerun, search->noted, now, NULL));
	return memcmp(now, search->old, search->noted.size_bytes) != 0;
}

static void note(struct search *search, struct tw_gpu_span span)
{
	span.size_bytes = TW_MIN(span.size_bytes, sizeof search->old);
	tw_error_keep_first(&search->error, tw_gpu_rerun_read(search->rerun, search->noted = span,
							      search->old, NULL));
}

static void conclude(struct tw_gpu_onlooker *onlooker)
{
	struct search *search = (struct search *)onlooker;
	if (search->noted.size_bytes && has_changed(search))
		search->is_hit = true;
	if (search->is_hit && !onlooker->is_done) {
		search->hit.seat = (struct tw_gpu_seat){ search->rerun->in, search->rerun->group,
							 tw_gpu_slot(onlooker->step.thread) };
		search->hit.clock = onlooker->clock;
		search->hit.position = onlooker->step.position;
		onlooker->is_done = !search->receive(search->context, &search->hit);
	}
	if (search->is_hit || search->noted.size_bytes)
		search->hit = (struct tw_gpu_hit){ .lane = TW_GPU_NO_LANE };
	search->is_hit = false;
	search->noted.size_bytes = 0;
}

static void take_touch(struct search *search, const struct tw_gpu_touch *touch)
{
	search->hit.touch = *touch;
	search->hit.lane = touch->lane;
}

// The touch before this one has taken effect by now.
static void touch_memory(struct tw_gpu_onlooker *onlooker, const struct tw_gpu_touch *touch)
{
	struct search *search = (struct search *)onlooker;
	enum tw_gpu_sought sought = search->probe->sought;
	struct tw_gpu_span span = search->probe->span;
	if (!overlaps(span, touch->address, touch->size_bytes) || touch->is_outside ||
	    (touch->region == TW_GPU_IN_SHARED) != (span.space == TW_GPU_OF_SHARED) ||
	    (sought != TW_GPU_ANY_ACCESS &&
	     touch->kind == (sought == TW_GPU_ANY_READ ? TW_GPU_WRITES : TW_GPU_READS)))
		return;
	search->is_hit |=
		sought != TW_GPU_CHANGE || (search->noted.size_bytes && has_changed(search));
	take_touch(search, touch);
	if (sought != TW_GPU_CHANGE)
		return;
	tw_clip(&span.address, &span.size_bytes, touch->address, touch->size_bytes);
	note(search, span);
}

static void touch_register(struct tw_gpu_onlooker *onlooker, const struct tw_gpu_touch *touch)
{
	struct search *search = (struct search *)onlooker;
	if (touch->reply_place == TW_GPU_NO_PLACE ||
	    !overlaps(search->probe->span, touch->reply_place, touch->size_bytes))
		return;
	take_touch(search, touch);
	search->is_hit |= search->probe->sought != TW_GPU_CHANGE;
}

static void take_element(struct search *search, unsigned lane, struct tw_gpu_element element)
{
	const struct tw_gen_insn *insn = &search->onlooker.step.op->insn;
	search->hit.lane = insn->ignores_mask ? TW_GPU_NO_LANE : (uint8_t)(insn->first_lane + lane);
	search->hit.own_lane = (uint8_t)lane;
	search->hit.element = element;
	search->hit.has_element = true;
}

// Whatever else writes a register, such as a call, shows by changing it.
static void begin_register(struct tw_gpu_onlooker *onlooker)
{
	struct search *search = (struct search *)onlooker;
	const struct tw_gpu_step *step = &onlooker->step;
	const struct tw_gpu_op *op = step->op;
	struct tw_gpu_span span = search->probe->span;
	bool counts = search->probe->sought != TW_GPU_CHANGE;
	note(search, span);
	if (op->kind != TW_GPU_CALCULATES)
		return;
	for (uint32_t lanes = step->lanes; lanes; lanes &= lanes - 1) {
		struct tw_gpu_element elements[TW_GPU_MAX_ELEMENTS];
		unsigned lane = (unsigned)__builtin_ctz(lanes);
		for (unsigned i = tw_gpu_lane_elements(step->thread, op, lane, true, elements);
		     i--;) {
			if (search->hit.has_element ||
			    !overlaps(span, elements[i].place, tw_gen_type_bytes(elements[i].type)))
				continue;
			take_element(search, lane, elements[i]);
			search->is_hit |= counts;
		}
	}
	if (op->insn.condition && op->alu.formula->shape <= TW_GPU_COMPARES && step->lanes)
		search->is_hit |=
			counts &&
			overlaps(span,
				 TW_GEN_FLAGS +
					 (op->insn.condition_flag + op->insn.first_lane) / 8u,
				 (op->insn.lanes + 7u) / 8);
}

static void begin_arithmetic(struct tw_gpu_onlooker *onlooker)
{
	struct search *search = (struct search *)onlooker;
	const struct tw_gpu_step *step = &onlooker->step;
	const struct tw_gpu_op *op = step->op;
	search->result_lanes = 0;
	if (op->kind != TW_GPU_CALCULATES || !tw_gen_type_is_float(op->insn.operands[0].type) ||
	    op->alu.formula->shape >= TW_GPU_COMPARES || tw_gpu_only_moves(op))
		return;
	for (uint32_t lanes = step->lanes; lanes; lanes &= lanes - 1) {
		struct tw_gpu_element elements[TW_GPU_MAX_ELEMENTS];
		unsigned lane = (unsigned)__builtin_ctz(lanes);
		if (!tw_gpu_lane_elements(step->thread, op, lane, true, elements))
			continue;
		search->results[lane] = elements[0];
		search->result_lanes |= 1u << lane;
	}
}

static void end_arithmetic(struct tw_gpu_onlooker *onlooker)
{
	struct search *search = (struct search *)onlooker;
	for (uint32_t lanes = search->result_lanes; lanes && !search->is_hit; lanes &= lanes - 1) {
		unsigned lane = (unsigned)__builtin_ctz(lanes);
		struct tw_gpu_element result = search->results[lane];
		if ((search->is_hit = !tw_gpu_is_finite(
			     onlooker->step.thread->registers + result.place, result.type)))
			take_element(search, lane, result);
	}
	conclude(onlooker);
}

// Leaves `goes_on` false if the receiver has had enough.
static struct tw_error *search_group(struct tw_gpu_rerun *rerun, const struct tw_gpu_probe *probe,
				     uint64_t from, uint64_t to, tw_gpu_hit_fn *receive,
				     void *context, bool *goes_on)
{
	struct search search = { { .touch = touch_memory, conclude, TW_GPU_ANY_SLOT },
				 rerun,
				 probe,
				 receive,
				 context,
				 .hit.lane = TW_GPU_NO_LANE };
	if (probe->sought == TW_GPU_NOT_FINITE)
		search.onlooker =
			(struct tw_gpu_onlooker){ begin_arithmetic, .after = end_arithmetic,
						  probe->span.slot };
	else if (probe->span.space == TW_GPU_OF_REGISTERS)
		search.onlooker = (struct tw_gpu_onlooker){ begin_register, touch_register,
							    conclude, .slot = probe->span.slot };
	tw_error_keep_first(&search.error, tw_gpu_rerun_show(rerun, from, to, &search.onlooker));
	*goes_on = !search.onlooker.is_done;
	return search.error;
}

static bool keep_first(void *out, const struct tw_gpu_hit *hit)
{
	*(struct tw_gpu_hit *)out = *hit;
	return false;
}

static bool keep_last(void *out, const struct tw_gpu_hit *hit)
{
	return !keep_first(out, hit);
}

struct tw_error *tw_gpu_find_in_group(struct tw_gpu_rerun *rerun, const struct tw_gpu_probe *probe,
				      uint64_t from, uint64_t to, enum tw_direction direction,
				      struct tw_gpu_hit *out)
{
	bool goes_on;
	*out = (struct tw_gpu_hit){ 0 };
	if (direction == TW_FORWARD)
		return search_group(rerun, probe, from, to, keep_first, out, &goes_on);
	for (uint64_t start; from > to && !out->seat.in; from = start) {
		start = TW_MAX(tw_gpu_rerun_checkpoint_by(rerun, from - 1), to);
		TW_TRY(search_group(rerun, probe, start, from, keep_last, out, &goes_on));
	}
	return NULL;
}

static bool has_piece_in(const struct tw_gpu_surveyed *in, const struct tw_gpu_change *change,
			 struct tw_gpu_span span)
{
	struct tw_bytes bytes;
	size_t start;
	for (struct tw_reader pieces = tw_gpu_pieces_of(in, change);
	     tw_gpu_next_piece(&pieces, &start, &bytes);)
		if (overlaps(span, change->address + start, bytes.size))
			return true;
	return false;
}

// By cell, whether it may have a hit. The survey knows which wrote to memory where.
static struct tw_error *choose_cells(const struct tw_gpu_surveyed *in,
				     const struct tw_gpu_probe *probe, bool **out)
{
	struct tw_gpu_span span = probe->span;
	bool is_known = probe->sought <= TW_GPU_CHANGE && span.space == TW_GPU_OF_MEMORY;
	TW_NEED(*out = malloc(in->cells.count));
	memset(*out, !is_known, in->cells.count);
	for (const struct tw_gpu_change *change =
		     tw_gpu_changes_of(in, span.address & -TW_PAGE_BYTES);
	     is_known && change < in->changes.items + in->changes.count &&
	     overlaps(span, change->address, TW_PAGE_BYTES);
	     change++)
		if (change->cell < in->cells.count && has_piece_in(in, change, span))
			(*out)[change->cell] = true;
	return NULL;
}

static struct tw_error *search_cell(struct tw_gpu_rerun *rerun, const struct tw_gpu_probe *probe,
				    struct tw_gpu_seat first, uint64_t end_group, size_t cell,
				    tw_gpu_hit_fn *receive, void *context, bool *goes_on)
{
	const struct tw_gpu_surveyed *in = first.in;
	if (cell + 1 < in->cells.count)
		end_group = TW_MIN(end_group, in->cells.items[cell + 1].first_group);
	for (uint64_t group = TW_MAX(first.group, in->cells.items[cell].first_group);
	     group < end_group && *goes_on; group++) {
		TW_TRY(tw_gpu_rerun_enter(rerun, in, group));
		TW_TRY(search_group(rerun, probe, 0, UINT64_MAX, receive, context, goes_on));
	}
	return NULL;
}

struct tw_error *tw_gpu_find_in_groups(struct tw_gpu_rerun *rerun, const struct tw_gpu_probe *probe,
				       struct tw_gpu_seat first, uint64_t end_group,
				       tw_gpu_hit_fn *receive, void *context)
{
	TW_AUTO_FREE bool *is_chosen = NULL;
	bool goes_on = true;
	TW_TRY(choose_cells(first.in, probe, &is_chosen));
	for (size_t cell = 0; cell < first.in->cells.count; cell++)
		if (is_chosen[cell])
			TW_TRY(search_cell(rerun, probe, first, end_group, cell, receive, context,
					   &goes_on));
	return NULL;
}

// The last in the groups of the launch before that of `seat`.
static struct tw_error *find_before(struct tw_gpu_rerun *rerun, const struct tw_gpu_probe *probe,
				    struct tw_gpu_seat seat, struct tw_gpu_hit *out)
{
	TW_AUTO_FREE bool *is_chosen = NULL;
	bool goes_on = true;
	*out = (struct tw_gpu_hit){ 0 };
	TW_TRY(choose_cells(seat.in, probe, &is_chosen));
	for (size_t cell = seat.in->cells.count; cell-- && !out->seat.in;)
		if (is_chosen[cell])
			TW_TRY(search_cell(rerun, probe, (struct tw_gpu_seat){ .in = seat.in },
					   seat.group, cell, keep_last, out, &goes_on));
	return NULL;
}

// Between launches the program may have written it, which no capture shows.
static struct tw_error *find_in_earlier_launches(struct tw_gpu_rerun *rerun,
						 const struct tw_gpu_survey *survey,
						 const struct tw_gpu_probe *probe,
						 struct tw_gpu_seat seat, uint64_t clock,
						 struct tw_gpu_hit *out)
{
	uint8_t now[TW_VALUE_MAX_BYTES], then[TW_VALUE_MAX_BYTES];
	bool is_known[TW_VALUE_MAX_BYTES];
	for (const struct tw_gpu_surveyed *in = seat.in;
	     in-- > survey->launches.items && !out->seat.in;)
		TW_TRY(find_before(rerun, probe,
				   (struct tw_gpu_seat){ in, tw_gpu_end_group(in), 0 }, out));
	if (!out->seat.in)
		return NULL;
	struct tw_gpu_span span = probe->span;
	tw_clip(&span.address, &span.size_bytes, out->touch.address, out->touch.size_bytes);
	span.size_bytes = TW_MIN(span.size_bytes, sizeof now);
	TW_TRY(tw_gpu_rerun_go(rerun, out->seat, out->clock + 1));
	TW_TRY(tw_gpu_rerun_read(rerun, span, then, NULL));
	TW_TRY(tw_gpu_rerun_go(rerun, seat, clock));
	TW_TRY(tw_gpu_rerun_read(rerun, span, now, is_known));
	if (is_known[0] && memcmp(now, then, span.size_bytes) != 0)
		*out = (struct tw_gpu_hit){ 0 };
	return NULL;
}

struct tw_error *tw_gpu_find_last_write(struct tw_gpu_rerun *rerun,
					const struct tw_gpu_survey *survey, struct tw_gpu_span span,
					uint64_t clock, struct tw_gpu_hit *out)
{
	struct tw_gpu_probe probe = { TW_GPU_ANY_WRITE, span };
	struct tw_gpu_seat seat = { rerun->in, rerun->group, 0 };
	TW_TRY(tw_gpu_find_in_group(rerun, &probe, clock, 0, TW_BACKWARD, out));
	if (out->seat.in || span.space != TW_GPU_OF_MEMORY)
		return NULL;
	TW_TRY(find_before(rerun, &probe, seat, out));
	return out->seat.in ? NULL
			    : find_in_earlier_launches(rerun, survey, &probe, seat, clock, out);
}
