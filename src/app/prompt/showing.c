// The commands that show frames, source and instructions.
#include "app/cli/command.h"
#include "app/cli/escape.h"
#include "app/cli/row_format.h"
#include "app/prompt/commands.h"
#include "app/prompt/disassembly.h"
#include "base/number.h"

#define LISTED_LINES 10

// `is_there` is false past the file's end, and without the file.
static struct tw_error *add_source_line(struct session *session, const struct tw_location *location,
					bool is_current, bool with_counts, bool *is_there)
{
	struct output *output = &session->output;
	struct tw_source_line line = { 0 };
	if (location->file)
		TW_TRY(tw_code_source(session->trace, location, &line));
	*is_there = line.text;
	if (!line.text)
		return NULL;
	if (with_counts)
		add_line_counts(session, location);
	tw_buffer_format(&output->buffer, "%s%" PRIu32 "\t%s", output_style(output, STYLE_FAINT),
			 location->line, output_style(output, STYLE_PLAIN));
	tw_buffer_text(&output->buffer, is_current ? output_style(output, STYLE_HEADING) : "");
	tw_escape_terminal(&output->buffer, line.text, line.size_bytes);
	tw_buffer_format(&output->buffer, "%s\n",
			 is_current ? output_style(output, STYLE_PLAIN) : "");
	return NULL;
}

static struct tw_error *add_instruction(struct session *session, uint32_t space, enum tw_mode mode,
					uint64_t address, bool is_current, bool has_mask)
{
	struct row_facts facts = { .address = address };
	TW_TRY(row_facts_read(session->trace, session->options, space, mode, true, &facts));
	facts.is_skipped = session->point->is_skipped && address == session->point->address;
	tw_buffer_text(&session->output.buffer, is_current ? "=>" : "  ");
	tw_buffer_text(&session->output.buffer, has_mask ? " " : "");
	if (has_mask)
		TW_TRY(mask_add_at(&session->output.buffer, session->trace, session->point,
				   lane_in(session->chosen, session->point->thread), false));
	row_format_text.instruction(&session->output.buffer, &session->output, &facts);
	return NULL;
}

struct tw_error *show_stop(struct session *session, const struct tw_stop *stop,
			   bool with_instruction)
{
	static const char *const reasons[] = { [TW_STOP_DONE] = "done",
					       [TW_STOP_BREAKPOINT] = "breakpoint",
					       [TW_STOP_END] = "end",
					       [TW_STOP_REQUESTED] = "stopped" };
	struct tw_buffer *out = &session->output.buffer;
	if (session->is_on_screen)
		return NULL;
	TW_TRY(point_add(&session->output, session->options, session->trace, session->cursor,
			 "stop"));
	if (session->options->json) {
		json_text(out, "reason", reasons[stop->reason]);
		json_number(out, "breakpoint", stop->breakpoint ? stop->breakpoint : TW_UNKNOWN);
		TW_TRY(mask_add_at(out, session->trace, session->point,
				   lane_in(session->chosen, session->point->thread), true));
		tw_buffer_text(out, "}\n");
		return NULL;
	}
	struct tw_frame frame;
	bool has_line;
	TW_TRY(frame_read(session->cursor, 0, &frame));
	TW_TRY(add_source_line(session, &frame.location, false, false, &has_line));
	bool is_gpu = tw_trace_launch(session->trace, 0);
	return with_instruction || !has_line || is_gpu
		       ? add_instruction(session, frame.space, session->point->mode, frame.address,
					 true, is_gpu)
		       : NULL;
}

struct tw_error *do_backtrace(struct session *session, const struct verb_use *use)
{
	TW_CLEANUP(frames_deinit) frame_list frames = { 0 };
	struct verb_use bare = *use;
	bool is_outer = *use->operands == '-';
	uint64_t count;
	bare.operands = strcmp(use->operands, "full") ? use->operands + is_outer : "";
	TW_TRY(verb_count(&bare, SIZE_MAX, &count));
	TW_TRY(frames_read(session->cursor, is_outer ? SIZE_MAX : tw_add_clamped(count, 1),
			   &frames));
	size_t first = is_outer ? frames.count - TW_MIN(count, frames.count) : 0;
	for (size_t i = first;
	     i < frames.count && i - first < count && output_wants_more(&session->output); i++) {
		TW_TRY(frame_add(
			&session->output, session->options, session->trace,
			(struct frame_line){ i, &frames.items[i], session->point->thread, 0 }));
		TW_TRY(output_drain(&session->output));
	}
	if (!is_outer && frames.count > count)
		session_say(session, "(More frames follow.)");
	return NULL;
}

static struct tw_error *select_frame(struct session *session, uint64_t number)
{
	struct tw_frame frame;
	bool has_line;
	TW_TRY(frame_read(session->cursor, number, &frame));
	session->frame = number;
	session->listed.file = NULL;
	session->moved_to_instance = false;
	session->changes++;
	if (session->is_on_screen)
		return NULL;
	TW_TRY(frame_add(&session->output, session->options, session->trace,
			 (struct frame_line){ number, &frame, session->point->thread, 0 }));
	return session->options->json
		       ? NULL
		       : add_source_line(session, &frame.location, false, false, &has_line);
}

struct tw_error *do_frame(struct session *session, const struct verb_use *use)
{
	uint64_t number = session->frame;
	if (*use->operands && !tw_count_parse(use->operands, strlen(use->operands), &number))
		return tw_error_new(TW_ERR_USAGE,
				    "frame takes a number as `backtrace` shows them, not '%s'",
				    use->operands);
	return select_frame(session, number);
}

struct tw_error *do_climb(struct session *session, const struct verb_use *use)
{
	TW_CLEANUP(frames_deinit) frame_list frames = { 0 };
	uint64_t count, number = session->frame;
	TW_TRY(verb_count(use, 1, &count));
	if (use->direction == TW_FORWARD) {
		number -= TW_MIN(count, number);
	} else {
		TW_TRY(frames_read(session->cursor, tw_add_clamped(number + 1, count), &frames));
		number = frames.count - 1;
	}
	if (number == session->frame)
		return tw_error_new(TW_ERR_USAGE, "the %s frame is already selected",
				    use->direction == TW_FORWARD ? "innermost" : "outermost");
	return select_frame(session, number);
}

// Where a location lies, or the selected frame if there is none.
static struct tw_error *find_code(struct session *session, const char *location,
				  struct tw_frame *out)
{
	TW_AUTO(tw_sites) struct tw_sites *sites = NULL;
	TW_TRY(frame_read(session->cursor, session->frame, out));
	if (!*location)
		return frame_has_code(out)
			       ? NULL
			       : tw_error_new(TW_ERR_USAGE, "frame %zu has no code; select another",
					      session->frame);
	TW_TRY(tw_sites_open(session->trace, location, &sites));
	*out = (struct tw_frame){ .address = tw_sites_address(sites, 0),
				  .space = session->point->space };
	out->code_address = out->address;
	size_t filled;
	return tw_sites_line(sites, &out->location)
		       ? NULL
		       : tw_code_locations(session->trace, out->space, out->address, &out->location,
					   1, &filled);
}

// Any line of the file at hand may be listed, whether it has code or not.
static struct tw_error *find_line(struct session *session, const char *text,
				  struct tw_location *line)
{
	struct tw_frame frame;
	uint64_t number;
	const char *colon = strrchr(text, ':'), *digits = colon ? colon + 1 : text;
	size_t size = colon ? (size_t)(colon - text) : 0;
	const char *name = line->file ? tw_base_name(line->file) : NULL;
	if (name && (!colon || (strlen(name) == size && !strncmp(name, text, size))) &&
	    tw_count_parse(digits, strlen(digits), &number)) {
		line->line = (uint32_t)TW_MIN(number, INT32_MAX);
		return NULL;
	}
	TW_AUTO_BUFFER struct tw_buffer location = { 0 };
	if (*text)
		TW_TRY(spell_location(session, text, &location));
	TW_TRY(find_code(session, *text ? (const char *)location.data : "", &frame));
	*line = frame.location;
	return line->file ? NULL
			  : tw_error_new(TW_ERR_NOT_FOUND,
					 "0x%" PRIx64 " has no line information; try `disassemble`",
					 frame.address);
}

// Sets `lines` to the first line to list, and `end` to the one after the last.
static struct tw_error *choose_lines(struct session *session, char *operand,
				     struct tw_location *lines, uint32_t *end)
{
	char *comma = strrchr(operand, ',');
	uint64_t last = 0;
	if (session->listed.file && !strcmp(operand, "-")) {
		*end = lines->line;
		lines->line -= TW_MIN(lines->line - 1, LISTED_LINES);
		return NULL;
	}
	if (comma && tw_count_parse(comma + 1, strlen(comma + 1), &last))
		*comma = '\0';
	if (session->listed.file && !*operand) {
		lines->line = session->listed_end;
	} else {
		TW_TRY(find_line(session, strcmp(operand, "-") ? operand : "", lines));
		lines->line -= last ? 0 : TW_MIN(lines->line, LISTED_LINES / 2);
		lines->line += !lines->line;
	}
	*end = last ? (uint32_t)TW_MIN(last, INT32_MAX) + 1 : lines->line + LISTED_LINES;
	return NULL;
}

struct tw_error *do_list(struct session *session, const struct verb_use *use)
{
	TW_AUTO_FREE char *operand = strdup(use->operands);
	struct tw_frame frame;
	struct tw_source_line text;
	uint32_t end;
	TW_NEED(operand);
	TW_TRY(frame_read(session->cursor, session->frame, &frame));
	struct tw_location first = session->listed.file ? session->listed : frame.location;
	TW_TRY(choose_lines(session, operand, &first, &end));
	TW_TRY(tw_code_source(session->trace, &first, &text));
	if (!text.path)
		return tw_error_new(TW_ERR_NOT_FOUND, "%s: not found; pass --source-map OLD=NEW",
				    first.file);
	if (!text.text || first.line >= end)
		return tw_error_new(TW_ERR_USAGE, "%s has no lines %s %" PRIu32,
				    tw_base_name(first.file),
				    text.text ? "between that and" : "from", first.line);
	if (lists_counts(session)) {
		TW_TRY(counts_prepare(&session->counts, true));
		add_line_counts(session, NULL);
	}
	bool is_there = true,
	     is_frames_file = frame.location.file && !strcmp(frame.location.file, first.file);
	for (struct tw_location line = first; is_there && line.line < end; line.line++)
		TW_TRY(add_source_line(session, &line,
				       is_frames_file && line.line == frame.location.line,
				       lists_counts(session), &is_there));
	session->listed = first;
	session->listed_end = end;
	return NULL;
}

struct tw_error *do_disassemble(struct session *session, const struct verb_use *use)
{
	TW_CLEANUP(disassembly_deinit) struct disassembly code = { 0 };
	struct tw_frame frame, selected;
	TW_TRY(frame_read(session->cursor, session->frame, &selected));
	TW_TRY(find_code(session, use->operands, &frame));
	enum tw_mode mode;
	TW_TRY(disassembly_mode(session->trace, session->point, &frame, &mode));
	TW_TRY(disassembly_read(&code, session->trace, mode, &frame));
	if (!code.addresses.count)
		return tw_error_new(TW_ERR_NOT_FOUND, "no instruction is known at 0x%" PRIx64,
				    frame.address);
	if (!session->counts.is_off)
		TW_TRY(counts_prepare(&session->counts, false));
	TW_EACH (address, &code.addresses) {
		size_t start = session->output.buffer.size;
		TW_TRY(add_instruction(session, frame.space, mode, *address,
				       *address == selected.address, false));
		if (!session->counts.is_off)
			TW_TRY(add_instruction_counts(session, frame.space, *address, start));
	}
	return NULL;
}
