#include "app/cli/lanes.h"

#include "app/cli/escape.h"
#include "base/number.h"

// The table has no more; the JSON has all.
#define MOST_LISTED_LAUNCHES 50

bool work_item_parse(const char *text, uint64_t id[3])
{
	size_t count = 0;
	id[1] = id[2] = 0;
	for (text += strspn(text, " ([{"); count < 3; text += *text == ',') {
		size_t size = strcspn(text += strspn(text, " "), ", )]}");
		if (!tw_number_parse(text, size, 10, &id[count++]))
			return false;
		text += size + strspn(text + size, " ");
		if (!text[strspn(text, " )]}")])
			return true;
	}
	return false;
}

struct tw_error *find_chosen_lane(const struct options *options, const struct tw_trace *trace,
				  struct chosen_lane *out)
{
	*out = (struct chosen_lane){ 0 };
	if (!options->has_work_item)
		return options->launch.given
			       ? tw_error_new(
					 TW_ERR_USAGE,
					 "--launch says where --work-item is, so give that too; "
					 "`tracewalk gpu replay --launch N -o FILE` saves one "
					 "launch by itself")
			       : NULL;
	if (!tw_trace_launch(trace, 0))
		return tw_error_new(TW_ERR_USAGE,
				    "only a GPU capture has work-items; choose with --thread");
	return tw_trace_find_work_item(trace, options->launch.value, options->work_item,
				       &out->thread, &out->lane);
}

void mask_add(struct tw_buffer *out, uint64_t mask, uint32_t lanes, uint32_t lane, bool is_json)
{
	bool is_active = lane != TW_NO_LANE && (mask >> lane & 1);
	if (is_json) {
		json_address(out, "mask", mask);
		if (lane != TW_NO_LANE)
			tw_buffer_format(out, ",\"active\":%s", is_active ? "true" : "false");
		return;
	}
	for (uint32_t digit = (lanes + 3) / 4; digit--;)
		tw_buffer_add(
			out, mask == TW_UNKNOWN ? "-" : &"0123456789abcdef"[mask >> 4 * digit & 15],
			1);
	if (lane != TW_NO_LANE)
		tw_buffer_text(out, is_active ? "*" : " ");
}

struct tw_error *mask_add_at(struct tw_buffer *out, struct tw_trace *trace,
			     const struct tw_point *point, uint32_t lane, bool is_json)
{
	const struct tw_launch *launch = tw_trace_launch_of(trace, point->thread);
	uint64_t mask;
	if (!launch)
		return NULL;
	TW_TRY(tw_trace_masks(trace, point->thread, point->position, 1, &mask));
	mask_add(out, mask, launch->lanes, lane, is_json);
	return NULL;
}

void work_item_add(struct tw_buffer *out, const uint64_t id[3])
{
	tw_buffer_format(out, "%" PRIu64 ",%" PRIu64 ",%" PRIu64, id[0], id[1], id[2]);
}

void json_work_item(struct tw_buffer *out, const char *key, const uint64_t *id)
{
	if (!id) {
		json_text(out, key, NULL);
		return;
	}
	tw_buffer_format(out, ",\"%s\":[", key);
	work_item_add(out, id);
	tw_buffer_text(out, "]");
}

void thread_add_items(struct tw_buffer *out, const struct tw_trace *trace, tw_thread_id thread)
{
	const struct tw_launch *launch = tw_trace_launch_of(trace, thread);
	uint64_t first[3], last[3];
	if (launch)
		tw_buffer_format(out, ", launch %" PRIu64, launch->number);
	if (!launch || !tw_trace_work_item(trace, thread, 0, first))
		return;
	uint32_t lane = launch->lanes - 1;
	while (!tw_trace_work_item(trace, thread, lane, last))
		lane--;
	tw_buffer_text(out, lane ? ", work-items " : ", work-item ");
	work_item_add(out, first);
	tw_buffer_text(out, lane ? " to " : "");
	if (lane)
		work_item_add(out, last);
}

static void add_record(struct tw_buffer *out, const struct tw_trace *trace,
		       const struct tw_launch *launch)
{
	struct tw_launch_buffer buffer;
	tw_buffer_format(out, "{\"number\":%" PRIu64, launch->number);
	json_text(out, "kernel", launch->kernel);
	json_text(out, "device", launch->device);
	json_work_item(out, "first_item", launch->first_item);
	json_work_item(out, "last_item", launch->last_item);
	json_work_item(out, "group_size", launch->group_size);
	json_number(out, "lanes", launch->lanes);
	json_number(out, "first_thread", launch->first_thread);
	json_number(out, "last_thread", launch->last_thread);
	json_number(out, "instructions", launch->instructions);
	json_text(out, "problem", launch->problem);
	tw_buffer_text(out, ",\"buffers\":[");
	for (size_t i = 0; tw_launch_buffer(trace, launch, i, &buffer); i++) {
		bool is_shared = buffer.address >= TW_SHARED_MEMORY;
		tw_buffer_format(out, "%s{\"shared\":%s", i ? "," : "",
				 is_shared ? "true" : "false");
		json_text(out, "name", buffer.name);
		json_text(out, "type", buffer.type);
		json_address(out, "addr", buffer.address - is_shared * TW_SHARED_MEMORY);
		json_number(out, "bytes", buffer.size_bytes);
		tw_buffer_text(out, "}");
	}
	tw_buffer_text(out, "]}");
}

void buffers_add(struct tw_buffer *out, const struct tw_trace *trace,
		 const struct tw_launch *launch, const char *indent)
{
	struct tw_launch_buffer buffer;
	for (size_t i = 0; tw_launch_buffer(trace, launch, i, &buffer); i++) {
		bool is_shared = buffer.address >= TW_SHARED_MEMORY;
		if (!*buffer.name)
			continue;
		tw_buffer_format(out, "%s%s%s%s: ", indent, buffer.type, *buffer.type ? " *" : "",
				 buffer.name);
		if (buffer.size_bytes != TW_UNKNOWN)
			tw_buffer_format(out, "%" PRIu64 " bytes ", buffer.size_bytes);
		tw_buffer_format(out, "at %s0x%" PRIx64 "\n", is_shared ? "shared+" : "",
				 buffer.address - is_shared * TW_SHARED_MEMORY);
	}
}

static void add_entry(struct output *output, const struct tw_trace *trace,
		      const struct tw_launch *launch)
{
	struct tw_buffer *out = &output->buffer;
	tw_buffer_format(out,
			 "\n%sLaunch %" PRIu64 "%s: %s on %s, SIMD%" PRIu32 ", %" PRIu64
			 " instructions\n  work-items ",
			 output_style(output, STYLE_HEADING), launch->number,
			 output_style(output, STYLE_PLAIN), launch->kernel, launch->device,
			 launch->lanes, launch->instructions);
	work_item_add(out, launch->first_item);
	tw_buffer_text(out, " to ");
	work_item_add(out, launch->last_item);
	tw_buffer_text(out, ", in groups of ");
	work_item_add(out, launch->group_size);
	tw_buffer_format(out, "\n  threads %" PRIu32 " to %" PRIu32 ", %" PRIu32 " to a group\n",
			 launch->first_thread, launch->last_thread, launch->threads);
	buffers_add(out, trace, launch, "  ");
}

void launches_add(struct output *output, const struct tw_trace *trace, bool is_json)
{
	struct tw_buffer *out = &output->buffer;
	const struct tw_launch *launch;
	size_t count = 0;
	for (; (launch = tw_trace_launch(trace, count)); count++) {
		tw_buffer_text(out, !is_json ? "" : count ? "," : ",\"launches\":[");
		if (is_json)
			add_record(out, trace, launch);
		else if (count < MOST_LISTED_LAUNCHES)
			add_entry(output, trace, launch);
	}
	if (is_json)
		tw_buffer_text(out, count ? "]" : "");
	else if (count > MOST_LISTED_LAUNCHES)
		tw_buffer_format(out, "\nand %zu more launches, which --json lists\n",
				 count - MOST_LISTED_LAUNCHES);
}
