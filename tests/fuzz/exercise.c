// Most of an input is read only when someone looks, so these look at a little of everything.
#include "fuzz.h"

#define MAX_THREADS 3
#define MAX_BATCHES 16
#define BATCH 64
#define NAMED_ITEMS 6
#define MAX_ROWS 8
// Some motions take time in proportion to the instructions.
#define MAX_MOVED_INSTRUCTIONS 20000

TW_DEFINE_AUTO(tw_walk);
TW_DEFINE_AUTO(tw_packets);
TW_DEFINE_AUTO(tw_cursor);
TW_DEFINE_AUTO(tw_profile);
TW_DEFINE_AUTO(tw_annotation);

void fuzz_touch(const char *text)
{
	volatile size_t size = text ? strlen(text) : 0;
	(void)size;
}

void fuzz_name_address(struct tw_trace *trace, uint32_t space, enum tw_mode mode, uint64_t address)
{
	struct tw_instruction instruction;
	struct tw_symbol symbol;
	struct tw_location locations[4];
	size_t count = 0;
	uint64_t start;
	tw_succeeded(tw_code_mode(trace, space, address, &mode));
	// The text of other instruction sets is made by libraries that are not ours.
	if (mode <= TW_MODE_X86_16 &&
	    tw_succeeded(tw_code_instruction(trace, space, mode, address, TW_SYNTAX_INTEL,
					     &instruction)))
		fuzz_touch(instruction.text);
	if (tw_succeeded(tw_code_symbol(trace, space, address,
					TW_SYMBOL_NEAREST_EXPORT | TW_SYMBOL_WITH_MODULE,
					&symbol))) {
		fuzz_touch(symbol.name);
		fuzz_touch(symbol.image);
	}
	tw_succeeded(tw_code_function(trace, space, address, &start));
	tw_succeeded(
		tw_code_locations(trace, space, address, locations, TW_COUNT(locations), &count));
	for (size_t i = 0; i < count; i++) {
		fuzz_touch(locations[i].file);
		fuzz_touch(locations[i].function);
	}
}

static struct tw_error *walk_thread(struct tw_trace *trace, const struct tw_thread_info *thread,
				    bool is_index_sound)
{
	TW_AUTO(tw_walk) struct tw_walk *walk = NULL;
	struct tw_item items[BATCH];
	uint64_t total = 0;
	size_t filled = 1;
	TW_TRY(tw_walk_open(trace, thread->id, 1, UINT64_MAX, &walk));
	for (size_t batch = 0; filled && batch < MAX_BATCHES; batch++) {
		TW_TRY(tw_walk_read(walk, items, BATCH, &filled));
		for (const struct tw_item *item = items; item < items + filled; item++) {
			if (item->type == TW_ITEM_RUN)
				total += item->count;
			else
				fuzz_touch(item->type == TW_ITEM_GAP
						   ? tw_gap_description(item->kind)
						   : tw_event_name(item->kind));
			tw_trace_time_ns(trace, item->tsc);
			if (!batch && item < items + NAMED_ITEMS && item->type == TW_ITEM_RUN)
				fuzz_name_address(trace, item->space, item->mode, item->address);
		}
	}
	FUZZ_CHECK(!is_index_sound || filled || total == thread->instructions);
	return NULL;
}

static struct tw_error *read_packets(struct tw_trace *trace)
{
	TW_AUTO(tw_packets) struct tw_packets *packets = NULL;
	struct tw_packet_info infos[BATCH];
	size_t filled;
	TW_TRY(tw_packets_open(trace, 0, &packets));
	return tw_packets_read(packets, infos, BATCH, &filled);
}

static void read_values(struct tw_trace *trace, struct tw_cursor *cursor)
{
	static const char *const names[] = { "x0", "r1", "0x8000,16", "r2:ud" };
	for (size_t i = 0; tw_trace_info(trace)->register_count && i < TW_COUNT(names); i++) {
		struct tw_target target;
		struct tw_value value;
		if (!tw_succeeded(tw_target_parse(cursor, names[i], false, 4, &target)))
			continue;
		tw_succeeded(tw_cursor_value(cursor, &target, &value));
		tw_succeeded(tw_cursor_last_write(cursor, &target));
	}
}

static struct tw_error *move_about(struct tw_trace *trace, const struct tw_thread_info *thread)
{
	static const enum tw_motion motions[] = { TW_MOTION_OVER, TW_MOTION_INSTANCE,
						  TW_MOTION_OUT };
	TW_AUTO(tw_cursor) struct tw_cursor *cursor = NULL;
	struct tw_frame frames[8];
	struct tw_stop stop;
	size_t filled;
	TW_TRY(tw_cursor_open(trace, thread->id, &cursor));
	TW_TRY(tw_cursor_seek(cursor, thread->id, thread->instructions / 2 + 1));
	TW_TRY(tw_cursor_stack(cursor, 0, frames, TW_COUNT(frames), &filled));
	read_values(trace, cursor);
	for (size_t i = 0; thread->instructions < MAX_MOVED_INSTRUCTIONS && i < TW_COUNT(motions);
	     i++)
		TW_TRY(tw_cursor_move(
			cursor,
			&(struct tw_move){ .size = sizeof(struct tw_move),
					   .motion = motions[i],
					   .direction = (thread->instructions + i) % 2 },
			&stop));
	return tw_cursor_goto(cursor, "1us", TW_GOTO_CLAMP);
}

void fuzz_exercise_trace(struct tw_trace *trace, bool is_index_sound)
{
	const struct tw_thread_info *thread;
	const struct tw_image_info *image;
	for (uint32_t i = 0; tw_trace_warning(trace, i); i++)
		fuzz_touch(tw_trace_warning(trace, i));
	for (uint32_t i = 0; (image = tw_trace_image(trace, i)); i++)
		fuzz_touch(image->name);
	tw_succeeded(read_packets(trace));
	for (tw_thread_id id = 1; id <= MAX_THREADS && (thread = tw_trace_thread(trace, id));
	     id++) {
		fuzz_touch(thread->name);
		tw_succeeded(walk_thread(trace, thread, is_index_sound));
		tw_succeeded(move_about(trace, thread));
	}
}

static void annotate(struct tw_profile *profile, const struct tw_procedure *procedure)
{
	TW_AUTO(tw_annotation) struct tw_annotation *annotation = NULL;
	struct tw_location location;
	tw_succeeded(tw_profile_locate(profile, procedure, &location));
	tw_succeeded(tw_annotation_open(profile, procedure, TW_SYNTAX_INTEL, 0, &annotation));
}

struct tw_error *fuzz_exercise_profile(const struct tw_open_options *reading, size_t variant)
{
	struct tw_profile_options options = { .size = sizeof options,
					      .flags = variant % 4,
					      .grouping = (uint32_t)(variant % 3),
					      .reading = reading };
	TW_AUTO(tw_profile) struct tw_profile *profile = NULL;
	const struct tw_profile_row *row;
	TW_TRY(tw_profile_open(&options, &profile));
	TW_TRY(tw_profile_add_file(profile, FUZZ_MAIN_FILE));
	if (!tw_profile_event(profile, 0))
		return NULL;
	TW_TRY(tw_profile_rank(profile, tw_profile_main_event(profile), false));
	for (size_t i = 0; i < MAX_ROWS && (row = tw_profile_row(profile, i)); i++) {
		fuzz_touch(row->image);
		fuzz_touch(row->location.file);
		fuzz_touch(row->procedure ? row->procedure->name : NULL);
		if (!i && row->procedure)
			annotate(profile, row->procedure);
	}
	return options.flags == TW_PROFILE_KEEP_STACKS ? tw_profile_save(profile, "saved") : NULL;
}
