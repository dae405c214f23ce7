#include "source/coresight.h"

#include "base/workers.h"

#define FEED_BYTES (8 * TW_KIB)
#define FRAME_BYTES 16
#define DSTREAM_BLOCK_BYTES 512
#define DSTREAM_FOOTER_BYTES 8
// Fewer elements are not worth a thread.
#define MIN_SHARED_ELEMENTS 4096
#define MAX_RANGE_BYTES (16 * TW_MIB)
#define HOLE_BITS 20
#define MAX_HOLES_SHOWN 4

static struct tw_memory *memory_of(const struct tw_coresight *coresight)
{
	return &coresight->lowered->recording->memory;
}

static struct tw_channel *channel_of(const struct tw_sink *sink, uint8_t id)
{
	return sink->channels[sink->framing ? id % TW_TRACE_IDS : 0];
}

static void lose(struct tw_coresight *coresight, struct tw_channel *channel,
		 enum tw_gap_reason reason, uint64_t address)
{
	if (channel->gap != reason)
		tw_track_gap(coresight->lowered, channel->track, reason, address);
	channel->gap = reason;
	channel->waited = 0;
}

static struct tw_error *lose_code(struct tw_coresight *coresight, struct tw_channel *channel,
				  uint64_t address)
{
	struct tw_extent extent;
	lose(coresight, channel, TW_GAP_MISSING_CODE, address);
	if (tw_memory_find(memory_of(coresight), channel->track->view, address, &extent))
		tw_image_note(extent.mapping->image, TW_IMAGE_FELL_SHORT);
	uint32_t number = tw_map_get(&coresight->hole_numbers, address >> HOLE_BITS, 0);
	if (!number) {
		TW_TRY(TW_PUSH(&coresight->holes, (struct tw_coresight_hole){ address, address }));
		number = (uint32_t)coresight->holes.count;
		TW_TRY(tw_map_set(&coresight->hole_numbers, address >> HOLE_BITS, 0, number));
	}
	struct tw_coresight_hole *hole = &coresight->holes.items[number - 1];
	*hole = (struct tw_coresight_hole){ TW_MIN(hole->first, address),
					    TW_MAX(hole->last, address) };
	return NULL;
}

// It gets no spans if the code is not all there.
static struct tw_error *cut_range(struct tw_coresight *coresight, struct tw_coresight_range *range)
{
	size_t size = TW_MIN(range->end - range->start, MAX_RANGE_BYTES);
	TW_AUTO_FREE uint8_t *bytes = malloc(size + 1);
	TW_NEED(bytes);
	TW_TRY(tw_memory_read(memory_of(coresight), range->view, range->start, bytes, &size));
	struct tw_bytes code = { bytes, size };
	uint64_t address = range->start;
	range->first_span = (uint32_t)coresight->spans.count;
	for (struct tw_span span; tw_span_read(range->mode, &code, &address, &span);) {
		TW_TRY(TW_PUSH(&coresight->spans, span));
		if (code.size && span.mode == TW_MODE_AARCH64 && span.kind == TW_INSN_RETURN)
			coresight->novelty = "the returns of FEAT_PAuth_LR";
	}
	if (address != range->end)
		coresight->spans.count = range->first_span;
	range->span_count = (uint32_t)coresight->spans.count - range->first_span;
	if (range->span_count)
		range->last = coresight->spans.items[coresight->spans.count - 1];
	return NULL;
}

static struct tw_error *find_range(struct tw_coresight *coresight, struct tw_coresight_range *range)
{
	uint32_t subkey =
		(uint32_t)(range->end - range->start) + range->view * 0x10001 + range->mode;
	uint32_t number = tw_map_get(&coresight->range_numbers, range->start, subkey);
	const struct tw_coresight_range *known =
		number ? &coresight->ranges.items[number - 1] : NULL;
	if (TW_LIKELY(known && known->end == range->end && known->view == range->view)) {
		*range = *known;
		return NULL;
	}
	TW_TRY(cut_range(coresight, range));
	TW_TRY(TW_PUSH(&coresight->ranges, *range));
	return tw_map_set(&coresight->range_numbers, range->start, subkey,
			  (uint32_t)coresight->ranges.count);
}

// A range may run through branches that were not taken, and through system calls.
static struct tw_error *take_range(struct tw_coresight *coresight, struct tw_channel *channel,
				   const ocsd_generic_trace_elem *element)
{
	static const uint8_t modes[] = { [ocsd_isa_arm] = TW_MODE_A32,
					 [ocsd_isa_thumb2] = TW_MODE_THUMB,
					 [ocsd_isa_aarch64] = TW_MODE_AARCH64 };
	struct tw_coresight_range range = { element->st_addr, element->en_addr,
					    .view = channel->track->view };
	if (range.start == range.end)
		return NULL;
	if ((size_t)element->isa < TW_COUNT(modes) && !(range.start & 1)) {
		range.mode = modes[element->isa];
		TW_TRY(find_range(coresight, &range));
	}
	if (!range.span_count) {
		lose(coresight, channel, TW_GAP_MISMATCH, range.start);
		return NULL;
	}
	if (TW_UNLIKELY(!channel->is_checked) && !coresight->novelty)
		coresight->novelty = tw_etm_novelty(&channel->etm);
	channel->is_checked = true;
	channel->gap = 0;
	for (const struct tw_span *span = &coresight->spans.items[range.first_span];
	     --range.span_count; span++)
		tw_track_run(coresight->lowered, channel->track, span,
			     span->kind == TW_INSN_FAR ? TW_VERDICT_UNKNOWN : TW_VERDICT_SKIPPED);
	tw_track_run(coresight->lowered, channel->track, &range.last,
		     element->last_instr_exec ? TW_VERDICT_RAN : TW_VERDICT_SKIPPED);
	if (element->has_cc || channel->waited)
		tw_lowering_cycles(&channel->track->lowering,
				   channel->waited + (element->has_cc ? element->cycle_count : 0));
	channel->waited = 0;
	return NULL;
}

static void take_break(struct tw_coresight *coresight, struct tw_channel *channel,
		       const ocsd_generic_trace_elem *element)
{
	bool is_on = element->elem_type == OCSD_GEN_TRC_ELEM_TRACE_ON;
	// Cycles that are counted before tracing comes on have passed while it was off.
	channel->waited = 0;
	if (is_on ? element->trace_on_reason == TRACE_ON_OVERFLOW
		  : element->unsync_eot_info == UNSYNC_OVERFLOW)
		lose(coresight, channel, TW_GAP_OVERFLOW, TW_UNKNOWN);
	else if (!is_on && element->unsync_eot_info == UNSYNC_BAD_PACKET)
		lose(coresight, channel, TW_GAP_DAMAGED, TW_UNKNOWN);
	else
		tw_lowering_halt(&channel->track->lowering);
}

static struct tw_error *take_element(struct tw_coresight *coresight, struct tw_channel *channel,
				     const ocsd_generic_trace_elem *element)
{
	struct tw_lowering *lowering = &channel->track->lowering;
	switch (element->elem_type) {
	case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
		return take_range(coresight, channel, element);
	case OCSD_GEN_TRC_ELEM_ADDR_NACC:
		return lose_code(coresight, channel, element->st_addr);
	case OCSD_GEN_TRC_ELEM_NO_SYNC:
	case OCSD_GEN_TRC_ELEM_TRACE_ON:
	case OCSD_GEN_TRC_ELEM_EO_TRACE:
		take_break(coresight, channel, element);
		break;
	case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
	case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
		lose(coresight, channel, TW_GAP_LOST, TW_UNKNOWN);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION:
		if (channel->gap || element->excep_data_marker)
			break;
		tw_lowering_trap(lowering, element->excep_ret_addr ? element->en_addr : TW_UNKNOWN);
		tw_lowering_event(lowering, TW_EVENT_EXCEPTION, element->exception_number);
		break;
	case OCSD_GEN_TRC_ELEM_TIMESTAMP:
		coresight->has_timestamps = true;
		tw_track_time(channel->track, element->timestamp & tw_low_bits(56));
		break;
	case OCSD_GEN_TRC_ELEM_CYCLE_COUNT:
		// ETMv3 counts the wait before an instruction, and ETMv4 the time up to the last.
		if (element->has_cc && channel->etm.protocol < TW_ETM_V4)
			channel->waited += element->cycle_count;
		else if (element->has_cc && !channel->gap)
			tw_lowering_cycles(lowering, element->cycle_count);
		break;
	default:
		break;
	}
	return NULL;
}

static void take_backlog(struct tw_coresight *coresight, tw_coresight_backlog *backlog)
{
	pthread_mutex_lock(&coresight->lock);
	struct tw_error *error = NULL;
	for (size_t i = 0; i < backlog->count && !error; i++)
		error = take_element(coresight, backlog->items[i].channel,
				     &backlog->items[i].element);
	backlog->count = 0;
	tw_error_keep_first(&coresight->lowering_failure, error);
	pthread_mutex_unlock(&coresight->lock);
}

// For the decoding thread, which then has all of the state to itself.
static void catch_up(struct tw_coresight *coresight)
{
	take_backlog(coresight, &coresight->older);
	take_backlog(coresight, &coresight->newer);
}

// A new context cannot wait, since it decides which code the decoder reads.
static struct tw_error *take_context(struct tw_coresight *coresight, struct tw_channel *channel,
				     const ocsd_pe_context *context)
{
	bool is_vmid = tw_etm_has_context_in_vmid(&channel->etm);
	uint64_t id = is_vmid ? context->vmid : context->context_id;
	if (!(is_vmid ? context->vmid_valid : context->ctxt_id_valid) || id == channel->context)
		return NULL;
	catch_up(coresight);
	channel->context = id;
	channel->gap = 0;
	tw_lowering_event(&channel->track->lowering, TW_EVENT_CONTEXT, id);
	return coresight->on_context(coresight->owner, channel);
}

static ocsd_datapath_resp_t receive(const void *context, const ocsd_trc_index_t index,
				    const uint8_t id, const ocsd_generic_trace_elem *element)
{
	const struct tw_sink *sink = context;
	struct tw_channel *channel = channel_of(sink, id);
	(void)index;
	if (channel && !sink->coresight->failure)
		sink->coresight->failure =
			element->elem_type == OCSD_GEN_TRC_ELEM_PE_CONTEXT
				? take_context(sink->coresight, channel, &element->context)
				: TW_PUSH(&sink->coresight->newer,
					  (struct tw_coresight_element){ channel, *element });
	return OCSD_RESP_CONT;
}

static uint32_t read_code(const void *context, const ocsd_vaddr_t address,
			  const ocsd_mem_space_acc_t space, const uint8_t id, const uint32_t wanted,
			  uint8_t *bytes)
{
	struct tw_sink *sink = (struct tw_sink *)context;
	struct tw_memory *memory = memory_of(sink->coresight);
	const struct tw_channel *channel = channel_of(sink, id);
	uint64_t offset = address - sink->extent.start;
	size_t size = wanted;
	(void)space;
	if (!channel)
		return 0;
	if (sink->view == channel->track->view && offset < sink->code.size &&
	    size <= sink->code.size - offset) {
		memcpy(bytes, sink->code.data + offset, size);
		return wanted;
	}
	sink->view = channel->track->view;
	if (!tw_memory_find(memory, sink->view, address, &sink->extent) ||
	    !tw_succeeded(tw_memory_code(memory, &sink->extent, &sink->code)))
		sink->code.size = 0;
	tw_error_keep_first(&sink->coresight->failure,
			    tw_memory_read(memory, sink->view, address, bytes, &size));
	return (uint32_t)size;
}

struct tw_error *tw_sink_init(struct tw_sink *sink, struct tw_coresight *coresight,
			      enum tw_etm_framing framing)
{
	sink->coresight = coresight;
	sink->framing = framing;
	sink->decoder = (struct tw_opencsd){ receive, read_code, sink, NULL, 0 };
	return tw_opencsd_init(&sink->decoder, framing);
}

struct tw_error *tw_sink_add(struct tw_sink *sink, struct tw_channel *channel)
{
	struct tw_channel **slot = &sink->channels[sink->framing ? tw_etm_id(&channel->etm) : 0];
	if (*slot)
		return NULL;
	*slot = channel;
	return tw_opencsd_add(&sink->decoder, &channel->etm);
}

// The decoders of one buffer can only be restarted together.
static void recover(struct tw_sink *sink)
{
	catch_up(sink->coresight);
	for (size_t i = 0; i < TW_TRACE_IDS; i++)
		if (sink->channels[i] && (sink->channels[i]->is_checked || !sink->framing))
			lose(sink->coresight, sink->channels[i], TW_GAP_DAMAGED, TW_UNKNOWN);
	tw_opencsd_restart(&sink->decoder, true);
}

static void feed(struct tw_sink *sink, struct tw_bytes bytes)
{
	static const size_t grains[] = { 1, FRAME_BYTES, 2, 4 };
	size_t grain = grains[sink->framing], size = bytes.size - bytes.size % grain;
	for (size_t at = 0; at < size;) {
		bool is_damaged;
		size_t used = tw_opencsd_feed(&sink->decoder,
					      (struct tw_bytes){ bytes.data + at, size - at },
					      &is_damaged);
		at += TW_MAX(used + (grain - used % grain) % grain, grain);
		if (is_damaged)
			recover(sink);
	}
}

struct meal {
	struct tw_sink *sink;
	struct tw_bytes bytes;
};

static struct tw_error *feed_or_lower(void *context, unsigned worker, size_t task)
{
	const struct meal *meal = context;
	(void)worker;
	if (task)
		take_backlog(meal->sink->coresight, &meal->sink->coresight->older);
	else
		feed(meal->sink, meal->bytes);
	return NULL;
}

static struct tw_error *feed_while_lowering(struct meal meal)
{
	struct tw_coresight *coresight = meal.sink->coresight;
	tw_coresight_backlog empty = coresight->older;
	coresight->older = coresight->newer;
	coresight->newer = empty;
	unsigned workers = coresight->older.count < MIN_SHARED_ELEMENTS
				   ? 1
				   : tw_worker_count(coresight->lowered->options->jobs, 2);
	return tw_work_run(&(struct tw_work){ 2, workers, feed_or_lower, .context = &meal });
}

static struct tw_error *take_failure(struct tw_coresight *coresight)
{
	catch_up(coresight);
	tw_error_keep_first(&coresight->failure, TW_TAKE(coresight->lowering_failure));
	return TW_TAKE(coresight->failure);
}

struct tw_error *tw_sink_decode(struct tw_sink *sink, struct tw_bytes bytes)
{
	struct tw_coresight *coresight = sink->coresight;
	bool has_footers = sink->framing == TW_FRAMING_DSTREAM;
	size_t step = has_footers ? DSTREAM_BLOCK_BYTES : FEED_BYTES;
	for (size_t at = 0; at < bytes.size && !coresight->failure; at += step) {
		size_t size =
			TW_MIN(bytes.size - at, step - (has_footers ? DSTREAM_FOOTER_BYTES : 0));
		tw_error_keep_first(
			&coresight->failure,
			feed_while_lowering((struct meal){ sink, { bytes.data + at, size } }));
		coresight->done_bytes += size;
		tw_error_keep_first(&coresight->failure,
				    tw_lowered_report(coresight->lowered, coresight->done_bytes,
						      coresight->total_bytes));
	}
	return take_failure(coresight);
}

struct tw_error *tw_sink_break(struct tw_sink *sink)
{
	tw_opencsd_restart(&sink->decoder, false);
	catch_up(sink->coresight);
	for (size_t i = 0; i < TW_TRACE_IDS; i++)
		if (sink->channels[i])
			tw_lowering_halt(&sink->channels[i]->track->lowering);
	return take_failure(sink->coresight);
}

void tw_sink_deinit(struct tw_sink *sink)
{
	tw_opencsd_deinit(&sink->decoder);
}

static void warn_of_holes(struct tw_coresight *coresight)
{
	const struct tw_coresight_hole *holes = coresight->holes.items;
	TW_SORT_BY(&coresight->holes, first);
	for (size_t i = 0, shown = 1; i < coresight->holes.count; i++, shown++) {
		uint64_t first = holes[i].first;
		while (i + 1 < coresight->holes.count &&
		       (shown == MAX_HOLES_SHOWN ||
			!((holes[i + 1].first - holes[i].last) >> HOLE_BITS)))
			i++;
		tw_lowered_warn(
			coresight->lowered,
			"code ran between 0x%" PRIx64 " and 0x%" PRIx64
			" that no image supplies; pass --image FILE@ADDR with the file and the "
			"address where it was mapped",
			first, holes[i].last);
	}
}

void tw_coresight_finish(struct tw_coresight *coresight, struct tw_time_scale scale,
			 const char *advice)
{
	uint32_t version = tw_opencsd_version();
	if (coresight->novelty && version < TW_OPENCSD_SOUND)
		tw_lowered_warn(
			coresight->lowered,
			"this trace has %s, which OpenCSD %u.%u.%u is known to decode wrongly; "
			"install OpenCSD 1.8.0 or later, or set TRACEWALK_OPENCSD to its "
			"libopencsd_c_api.so",
			coresight->novelty, version >> 16, version >> 8 & 0xff, version & 0xff);
	warn_of_holes(coresight);
	if (coresight->has_timestamps)
		advice = scale.multiplier ? NULL : "the rate of the timestamps is not known";
	else if (!advice)
		advice = "the trace has no timestamps; enable them in the trace unit";
	tw_lowered_note(
		coresight->lowered, TW_LOWERED_CLOCK,
		(struct tw_note){ .numbers = { scale.zero_ns, scale.multiplier, scale.shift },
				  .text = advice });
}

void tw_coresight_deinit(struct tw_coresight *coresight)
{
	free(coresight->older.items);
	free(coresight->newer.items);
	free(coresight->ranges.items);
	free(coresight->spans.items);
	free(coresight->holes.items);
	tw_map_deinit(&coresight->range_numbers);
	tw_map_deinit(&coresight->hole_numbers);
	tw_error_free(coresight->failure);
}
