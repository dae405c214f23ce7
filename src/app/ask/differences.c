#include "app/ask/differences.h"

#include "app/cli/lanes.h"
#include "base/function_name.h"

#define MAX_PATH_FRAMES 1000
#define SHOWN_FRAMES 8
// Further calls are not counted, since that could take as long as the comparison.
#define MAX_COUNTED_CALLS 300
#define SHOWN_GAPS 3

typedef TW_VEC(struct tw_difference) difference_list;

// By side.
struct picture {
	const struct tw_difference *difference;
	struct place at[2], next[2], rejoin[2];
	// The first run's callers; and the number of its call, or TW_UNKNOWN.
	frame_list frames;
	uint64_t call;
	// Where they differ.
	uint64_t masks[2];
};

static void deinit_picture(struct picture *picture)
{
	frames_deinit(&picture->frames);
}

static void deinit_list(difference_list *list)
{
	free(list->items);
}

void comparing_deinit(struct comparing *comparing)
{
	output_deinit(&comparing->output);
	subject_deinit(&comparing->subjects[0]);
	subject_deinit(&comparing->subjects[1]);
}

// Moves the cursor. A recursive function's open call is not the last that began, so it gets none.
static struct tw_error *count_calls(struct subject *subject, uint64_t *out)
{
	TW_AUTO(tw_sites) struct tw_sites *sites = NULL;
	const struct tw_point *point = tw_cursor_point(subject->cursor), here = *point;
	struct tw_stop stop;
	uint64_t start;
	char text[32];
	TW_TRY(tw_code_function(subject->trace, here.space, here.address, &start));
	snprintf(text, sizeof text, "0x%" PRIx64, start);
	if (start == TW_UNKNOWN)
		return NULL;
	TW_TRY(tw_sites_open(subject->trace, text, &sites));
	struct tw_move move = { sizeof move, TW_MOTION_FIND, TW_BACKWARD,
				1,           sites,          TW_MOVE_FROM_HERE };
	TW_TRY(tw_cursor_move(subject->cursor, &move, &stop));
	if (stop.reason || point->depth != here.depth)
		return NULL;
	move.count = MAX_COUNTED_CALLS;
	move.flags = 0;
	TW_TRY(tw_cursor_move(subject->cursor, &move, &stop));
	*out = stop.reason == TW_STOP_END ? stop.count + 1 : TW_UNKNOWN;
	return NULL;
}

static struct tw_error *read_picture(struct comparing *comparing, struct picture *picture)
{
	for (int i = 1; i >= 0; i--) {
		const struct tw_difference_side *side = &picture->difference->sides[i];
		struct subject *subject = comparing->sides[i];
		TW_TRY(place_read(subject, side->thread, side->rejoin, &picture->rejoin[i]));
		TW_TRY(place_read(subject, side->thread, side->next, &picture->next[i]));
		TW_TRY(place_read(subject, side->thread, side->position, &picture->at[i]));
		if (picture->difference->kind == TW_DIFFERENCE_LANES)
			TW_TRY(tw_trace_masks(subject->trace, side->thread, side->position, 1,
					      &picture->masks[i]));
	}
	if (!picture->at->position || picture->difference->kind == TW_DIFFERENCE_GAP)
		return NULL;
	TW_TRY(frames_read(comparing->sides[0]->cursor, MAX_PATH_FRAMES, &picture->frames));
	return comparing->divergences == 1 ? count_calls(comparing->sides[0], &picture->call)
					   : NULL;
}

// From main on, if that is there. Parameters would make it too long to read.
static struct tw_error *add_path(struct comparing *comparing, const struct picture *picture)
{
	struct tw_buffer *out = &comparing->output.buffer;
	const struct tw_frame *frames = picture->frames.items;
	size_t count = picture->frames.count;
	for (size_t i = 0; i < picture->frames.count; i++)
		if (frames[i].location.function && !strcmp(frames[i].location.function, "main"))
			count = i + 1;
	for (size_t i = count; i--;) {
		if (count > SHOWN_FRAMES && i == count - 3) {
			tw_buffer_text(out, "... > ");
			i = SHOWN_FRAMES - 4;
		}
		TW_AUTO_BUFFER struct tw_buffer name = { 0 };
		TW_TRY(frame_add_name(&name, comparing->sides[0]->trace, &frames[i]));
		tw_buffer_string(&name, "");
		TW_TRY(tw_buffer_check(&name));
		struct tw_bytes plain = tw_function_name_trim((const char *)name.data);
		tw_buffer_add(out, plain.data, plain.size);
		tw_buffer_text(out, i ? " > " : "");
	}
	if (picture->call != TW_UNKNOWN && picture->call > 1)
		tw_buffer_format(out, " (call %" PRIu64 ")", picture->call);
	return NULL;
}

static uint64_t count_apart(const struct tw_difference_side *side)
{
	return side->rejoin ? side->rejoin - side->position - 1 : TW_UNKNOWN;
}

static void start_side(struct comparing *comparing, int side)
{
	size_t width = TW_MAX(strlen(comparing->names[0]), strlen(comparing->names[1]));
	tw_buffer_text(&comparing->output.buffer, "  ");
	escape_text(&comparing->output.buffer, comparing->names[side]);
	tw_buffer_fill(&comparing->output.buffer, ' ', width + 1 - strlen(comparing->names[side]));
}

static bool are_on_one_line(const struct place *a, const struct place *b)
{
	return a->location.file && b->location.file && a->location.line == b->location.line;
}

// With the first work-item that only this run has here.
static void tell_lanes(struct comparing *comparing, const struct picture *picture, int side)
{
	struct tw_buffer *out = &comparing->output.buffer;
	struct tw_trace *trace = comparing->sides[side]->trace;
	tw_thread_id thread = picture->at[side].thread;
	uint64_t own = picture->masks[side] & ~picture->masks[!side], id[3];
	tw_buffer_text(out, " runs in lanes ");
	mask_add(out, picture->masks[side], tw_trace_launch_of(trace, thread)->lanes, TW_NO_LANE,
		 false);
	if (own && tw_trace_work_item(trace, thread, (uint32_t)__builtin_ctzll(own), id)) {
		tw_buffer_text(out, "; only this run has work-item ");
		work_item_add(out, id);
		if (own & (own - 1))
			tw_buffer_format(out, " and %d more", __builtin_popcountll(own) - 1);
	}
	tw_buffer_text(out, "\n");
}

static struct tw_error *tell_divergence(struct comparing *comparing, const struct picture *picture)
{
	const struct tw_difference *difference = picture->difference;
	struct output *output = &comparing->output;
	struct tw_buffer *out = &output->buffer;
	tw_buffer_text(out, "in ");
	TW_TRY(add_path(comparing, picture));
	tw_buffer_text(out, difference->kind == TW_DIFFERENCE_HIDDEN
				    ? ", within code that is left out, after "
				    : ", at ");
	place_add_line(output, picture->at);
	tw_buffer_text(out, "\n");
	TW_TRY(place_add_source(output, comparing->sides[0]->trace, picture->at));
	for (int side = 0; side < 2; side++) {
		start_side(comparing, side);
		place_add_position(output, picture->at[side].thread, picture->at[side].position);
		if (difference->kind == TW_DIFFERENCE_LANES) {
			tell_lanes(comparing, picture, side);
			continue;
		}
		tw_buffer_text(out,
			       picture->next[side].position ? " goes to " : " goes no further");
		if (are_on_one_line(&picture->next[0], &picture->next[1]))
			place_add(output, &picture->next[side], true);
		else if (picture->next[side].position)
			place_add_line(output, &picture->next[side]);
		tw_buffer_text(out, "\n");
	}
	if (!picture->rejoin->position) {
		tw_buffer_text(out, difference->kind == TW_DIFFERENCE_END ||
						    difference->kind == TW_DIFFERENCE_LANES
					    ? ""
					    : "They are not seen to rejoin.\n");
		return NULL;
	}
	tw_buffer_text(out, "They rejoin at ");
	place_add_line(output, picture->rejoin);
	tw_buffer_format(out, ", after %" PRIu64 " and %" PRIu64 " instructions: ",
			 count_apart(&difference->sides[0]), count_apart(&difference->sides[1]));
	for (int side = 0; side < 2; side++) {
		place_add_position(output, picture->at[side].thread,
				   picture->rejoin[side].position);
		tw_buffer_text(out, side ? ".\n" : " and ");
	}
	return NULL;
}

static void tell_stretch(struct comparing *comparing, const struct tw_difference *difference)
{
	struct tw_buffer *out = &comparing->output.buffer;
	for (int i = 0; i < 2; i++) {
		const struct tw_difference_side *side = &difference->sides[i];
		start_side(comparing, i);
		if (!side->thread) {
			tw_buffer_text(out, "shows no such thread\n");
			continue;
		}
		tw_buffer_text(out, side->position ? "after " : "from ");
		place_add_position(&comparing->output, side->thread, TW_MAX(side->position, 1));
		tw_buffer_text(out, side->rejoin ? ", up to " : ", to the end");
		if (side->rejoin)
			place_add_position(&comparing->output, side->thread, side->rejoin);
		tw_buffer_text(out, "\n");
	}
}

static struct tw_error *add_record(struct comparing *comparing, const struct picture *picture)
{
	static const char *const kinds[] = { NULL,     "branch", "hidden", "end",
					     "thread", "gap",    "lanes" };
	const struct tw_difference *difference = picture->difference;
	struct tw_buffer *out = &comparing->output.buffer;
	tw_buffer_format(out, "{\"type\":\"%s\",\"kind\":\"%s\",\"path\":[",
			 difference->kind == TW_DIFFERENCE_GAP ? "uncompared" : "divergence",
			 kinds[difference->kind]);
	for (size_t i = picture->frames.count; i--;) {
		TW_AUTO_BUFFER struct tw_buffer name = { 0 };
		TW_TRY(frame_add_name(&name, comparing->sides[0]->trace,
				      &picture->frames.items[i]));
		escape_buffer(out, &name, tw_escape_json);
		tw_buffer_text(out, i ? "," : "");
	}
	tw_buffer_text(out, "]");
	json_number(out, "call", picture->call);
	for (int i = 0; i < 2; i++) {
		const struct tw_difference_side *side = &difference->sides[i];
		if (!side->thread) {
			json_text(out, i ? "b" : "a", NULL);
			continue;
		}
		tw_buffer_format(out, ",\"%c\":{\"thread\":%" PRIu32, i ? 'b' : 'a', side->thread);
		json_number(out, "pos", side->position ? side->position : TW_UNKNOWN);
		json_place(out, "at", &picture->at[i]);
		json_place(out, "next", &picture->next[i]);
		json_place(out, "rejoin", &picture->rejoin[i]);
		if (difference->kind == TW_DIFFERENCE_LANES)
			json_address(out, "mask", picture->masks[i]);
		json_number(out, "instructions", count_apart(side));
		tw_buffer_text(out, "}");
	}
	tw_buffer_text(out, "}\n");
	return NULL;
}

static struct tw_error *add_difference(struct comparing *comparing,
				       const struct tw_difference *difference)
{
	TW_CLEANUP(deinit_picture) struct picture picture = { difference, .call = TW_UNKNOWN };
	struct tw_buffer *out = &comparing->output.buffer;
	bool is_gap = difference->kind == TW_DIFFERENCE_GAP;
	bool is_first = !comparing->divergences && !comparing->uncompared;
	comparing->uncompared += is_gap;
	comparing->divergences += !is_gap;
	if (is_gap && comparing->uncompared > SHOWN_GAPS && !comparing->options->all &&
	    !comparing->options->json)
		return NULL;
	TW_TRY(read_picture(comparing, &picture));
	if (comparing->options->json)
		return add_record(comparing, &picture);
	tw_buffer_text(out, is_first ? "" : "\n");
	if (is_gap)
		tw_buffer_text(out, "Not compared, since a trace lacks some of it:\n");
	else if (comparing->divergences == 1)
		tw_buffer_text(out, comparing->uncompared ? "First divergence seen, "
							  : "First divergence, ");
	else
		tw_buffer_format(out, "Divergence %" PRIu64 ", ", comparing->divergences);
	if (difference->kind == TW_DIFFERENCE_THREAD)
		tw_buffer_text(out, "a thread that only one run has:\n");
	if (difference->kind != TW_DIFFERENCE_THREAD && !is_gap)
		return tell_divergence(comparing, &picture);
	tell_stretch(comparing, difference);
	return NULL;
}

// Of each thread's first divergence, the one that comes first in time.
static struct tw_error *add_earliest(struct comparing *comparing, const difference_list *firsts)
{
	const struct tw_difference *earliest = NULL;
	struct tw_cursor *cursor = comparing->sides[0]->cursor;
	uint64_t least = TW_UNKNOWN;
	TW_EACH (each, firsts) {
		if (earliest && tw_trace_launch(comparing->sides[0]->trace, 0))
			break;
		if (each->sides->position)
			TW_TRY(tw_cursor_seek(cursor, each->sides->thread, each->sides->position));
		uint64_t tsc = each->sides->position ? tw_cursor_point(cursor)->tsc : TW_UNKNOWN;
		earliest = !earliest || tsc < least ? each : earliest;
		least = TW_MIN(least, tsc);
	}
	if (earliest)
		TW_TRY(add_difference(comparing, earliest));
	if (firsts->count > 1 && !comparing->options->json)
		tw_buffer_format(&comparing->output.buffer,
				 "%zu more thread%s differ%s; --all shows every divergence.\n",
				 firsts->count - 1, plural(firsts->count - 1),
				 firsts->count == 2 ? "s" : "");
	return NULL;
}

static void add_summary(struct comparing *comparing, const struct tw_diff *diff)
{
	static const char *const keys[] = { "loader", "allocator", "strings", "system", "chosen" },
				 *const words[] = { "the loader", "the allocator",
						    "string routines", "the kernel or vdso",
						    "what --only and --skip leave out" };
	struct tw_buffer *out = &comparing->output.buffer;
	const char *lead = "Left out: differences within ";
	bool is_json = comparing->options->json;
	if (is_json)
		tw_buffer_format(out,
				 "{\"type\":\"summary\",\"equal\":%s,\"divergences\":%" PRIu64
				 ",\"uncompared\":%" PRIu64 ",\"skipped\":",
				 comparing->divergences  ? "false"
				 : comparing->uncompared ? "null"
							 : "true",
				 comparing->divergences, comparing->uncompared);
	else if (comparing->uncompared)
		tw_buffer_format(out, "\n%s%" PRIu64 " stretch%s could not be compared.\n",
				 comparing->divergences ? "" : "No difference was seen, but ",
				 comparing->uncompared, comparing->uncompared > 1 ? "es" : "");
	else if (!comparing->divergences)
		tw_buffer_text(out, "They take the same path.\n");
	for (unsigned reason = 0; reason < TW_SKIP_REASON_COUNT; reason++) {
		uint64_t count = tw_diff_skipped(diff, reason);
		if (is_json) {
			tw_buffer_format(out, "%c\"%s\":%" PRIu64, reason ? ',' : '{', keys[reason],
					 count);
		} else if (count) {
			tw_buffer_format(out, "%s%s (%" PRIu64 ")", lead, words[reason], count);
			lead = ", ";
		}
	}
	tw_buffer_text(out, is_json ? "}}\n" : *lead == ',' ? ".\n" : "");
}

struct tw_error *comparing_run(struct comparing *comparing, const struct tw_excerpt_options *first,
			       const struct tw_excerpt_options *second, int *status)
{
	const struct options *options = comparing->options;
	struct tw_choice choice = choice_of(options);
	TW_AUTO(tw_diff) struct tw_diff *diff = NULL;
	TW_CLEANUP(deinit_list) difference_list firsts = { 0 };
	struct tw_diff_options wanted = { sizeof wanted,
					  diff_flags_of(options) |
						  (options->all ? 0 : TW_DIFF_FIRST_OF_THREAD),
					  { first, second },
					  &choice };
	TW_TRY(tw_diff_open(comparing->sides[0]->trace, comparing->sides[1]->trace, &wanted,
			    &diff));
	for (const struct tw_difference *found; output_wants_more(&comparing->output);) {
		TW_TRY(task_end(&comparing->sides[0]->task, tw_diff_next(diff, &found)));
		if (!found)
			break;
		TW_TRY(options->all || found->kind == TW_DIFFERENCE_GAP
			       ? add_difference(comparing, found)
			       : TW_PUSH(&firsts, *found));
		TW_TRY(output_drain(&comparing->output));
	}
	TW_TRY(add_earliest(comparing, &firsts));
	add_summary(comparing, diff);
	if (!*status)
		*status = comparing->divergences  ? STATUS_NEGATIVE
			  : comparing->uncompared ? STATUS_INCOMPLETE
						  : STATUS_DONE;
	return NULL;
}
