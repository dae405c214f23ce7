// A Tarmac trace. Each processor that it names is a thread.
#include "isa/arm.h"
#include "source/seen_code.h"
#include "source/tarmac_values.h"

// An instruction must come this early.
#define DETECTED_BYTES (4 * TW_MIB)
// So many control characters at its start rule a file out, as a PSB does.
#define BINARY_BYTES 1024
#define BINARY_CONTROLS 8
#define MAX_SHOWN_LINES 5
#define MAX_PROCESSORS 4096
#define PICOSECOND_SHIFT 60

struct processor {
	struct tw_tarmac_processor values;
	struct tw_bytes name;
	struct tw_track *track;
	// Of its last instruction: when it ran, and where a line says that it went. Or TW_UNKNOWN.
	uint64_t time, target;
	// A line was skipped since.
	bool is_doubted;
};

struct reading {
	struct tw_lowered *lowered;
	struct tw_seen_code code;
	struct tw_tarmac_values values;
	TW_VEC(struct processor) processors;
	struct processor *processor;
	// The latest time, and whether times are in cycles.
	uint64_t time;
	bool counts_cycles;
	uint64_t line_number, bad_count, bad_lines[MAX_SHOWN_LINES];
	struct tw_tarmac_line line;
};

static void deinit_reading(struct reading *reading)
{
	tw_seen_code_deinit(&reading->code);
	tw_tarmac_values_deinit(&reading->values);
	free(reading->processors.items);
}

static bool is_named(const struct processor *processor, struct tw_bytes name)
{
	return processor->name.size == name.size &&
	       !memcmp(processor->name.data, name.data, name.size);
}

// A line that names none is of the same processor as the one before.
static struct tw_error *find_processor(struct reading *reading, struct tw_bytes name)
{
	if (TW_LIKELY(reading->processor && (!name.size || is_named(reading->processor, name))))
		return NULL;
	TW_EACH (known, &reading->processors)
		if (is_named(reading->processor = known, name))
			return NULL;
	if (reading->processors.count == MAX_PROCESSORS)
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "line %" PRIu64 " names yet another processor, "
				    "and at most %d can be read; split the file",
				    reading->line_number, MAX_PROCESSORS);
	struct processor added = { .name = { name.size ? name.data : (const uint8_t *)"",
					     name.size },
				   .time = TW_UNKNOWN,
				   .target = TW_UNKNOWN };
	TW_AUTO_FREE char *text = strndup((const char *)added.name.data, name.size);
	TW_NEED(text);
	added.values.thread = tw_lowered_add_thread(
		reading->lowered, (struct tw_recorded_thread){ TW_UNKNOWN, TW_UNKNOWN, text });
	TW_TRY(tw_lowered_add_track(reading->lowered, TW_UNKNOWN, TW_UNKNOWN, &added.track));
	tw_track_switch(added.track, added.values.thread, tw_seen_code_view(&reading->code), false);
	TW_TRY(TW_PUSH(&reading->processors, added));
	reading->processor = &reading->processors.items[reading->processors.count - 1];
	return NULL;
}

static struct tw_error *take_instruction(struct reading *reading, struct processor *processor)
{
	const struct tw_tarmac_line *line = &reading->line;
	struct tw_track *track = processor->track;
	struct tw_lowering *lowering = &track->lowering;
	const struct tw_span *span;
	uint32_t bits = (uint32_t)line->number;
	if (line->mode == TW_MODE_THUMB && line->size_bytes == 4)
		bits = tw_thumb_swap(bits);
	TW_TRY(tw_seen_code_add(&reading->code, line->mode, line->address, bits, &span));
	if (TW_UNLIKELY(processor->is_doubted) && lowering->held.count &&
	    !tw_span_may_reach(&lowering->held, span->start))
		tw_track_gap(reading->lowered, track, TW_GAP_DAMAGED, TW_UNKNOWN);
	if (reading->time != processor->time) {
		if (reading->counts_cycles && reading->time > processor->time)
			tw_lowering_cycles(lowering, reading->time - processor->time);
		tw_lowering_time(lowering, processor->time = reading->time);
	}
	if (TW_UNLIKELY(track->view != tw_seen_code_view(&reading->code)))
		tw_track_switch(track, track->thread, tw_seen_code_view(&reading->code), false);
	tw_track_run(reading->lowered, track, span,
		     line->is_skipped ? TW_VERDICT_SKIPPED : TW_VERDICT_RAN);
	tw_tarmac_take_instruction(&reading->values, &processor->values, line);
	processor->target = TW_UNKNOWN;
	processor->is_doubted = false;
	return NULL;
}

// An interrupt's line has the address of the next instruction, and any other that of the last.
static void take_exception(struct reading *reading, struct processor *processor)
{
	struct tw_lowering *lowering = &processor->track->lowering;
	const struct tw_span *last = &lowering->held;
	uint64_t resume = processor->target, address = reading->line.address;
	if (!processor->values.position)
		return;
	if (resume == TW_UNKNOWN && last->kind >= TW_INSN_CONDITIONAL && address != TW_UNKNOWN &&
	    (address | 1) != (tw_span_last(last) | 1))
		resume = address | (last->end & 1);
	tw_lowering_trap(lowering, resume);
	tw_lowering_event(lowering, TW_EVENT_EXCEPTION, reading->line.number);
}

static void skip_line(struct reading *reading)
{
	if (reading->bad_count < MAX_SHOWN_LINES)
		reading->bad_lines[reading->bad_count] = reading->line_number;
	reading->bad_count++;
}

static struct tw_error *take_line(struct reading *reading)
{
	struct tw_tarmac_line *line = &reading->line;
	uint64_t link;
	if (line->type < TW_TARMAC_BAD_INSTRUCTION) {
		// Output such as "5 ms later" has a time too, but hardly the trace's next one.
		bool is_bad = line->type == TW_TARMAC_BAD ||
			      (line->type == TW_TARMAC_NAMELESS &&
			       line->counts_cycles == reading->counts_cycles &&
			       line->time >= reading->time && line->time / 2 <= reading->time);
		if (is_bad)
			skip_line(reading);
		if (reading->processor && line->type != TW_TARMAC_OTHER)
			reading->processor->is_doubted = true;
		return NULL;
	}
	TW_TRY(find_processor(reading, line->cpu));
	struct processor *processor = reading->processor;
	if (line->time != TW_UNKNOWN) {
		reading->time = line->time;
		reading->counts_cycles = line->counts_cycles;
	}
	switch (line->type) {
	case TW_TARMAC_INSTRUCTION:
		return take_instruction(reading, processor);
	case TW_TARMAC_REGISTER:
		TW_TRY(tw_tarmac_take_register(&reading->values, &processor->values, line, &link));
		if (link != TW_UNKNOWN && processor->track->lowering.held.kind == TW_INSN_PLAIN)
			tw_lowering_link(&processor->track->lowering, link);
		break;
	case TW_TARMAC_EXCEPTION:
		take_exception(reading, processor);
		break;
	case TW_TARMAC_BRANCH:
		processor->target = line->address | (line->mode == TW_MODE_THUMB);
		break;
	case TW_TARMAC_BAD_INSTRUCTION:
		skip_line(reading);
		tw_track_gap(reading->lowered, processor->track, TW_GAP_DAMAGED, TW_UNKNOWN);
		break;
	default:
		tw_tarmac_take_memory(&reading->values, &processor->values, line);
	}
	return NULL;
}

static void warn_of_lines(const struct reading *reading)
{
	TW_AUTO_BUFFER struct tw_buffer numbers = { 0 };
	bool is_one = reading->bad_count == 1;
	for (size_t i = 0; i < TW_MIN(reading->bad_count, MAX_SHOWN_LINES); i++)
		tw_buffer_format(&numbers, "%s%" PRIu64, i ? ", " : "", reading->bad_lines[i]);
	tw_buffer_string(&numbers, reading->bad_count > MAX_SHOWN_LINES ? " and more" : "");
	if (reading->bad_count && !numbers.failed)
		tw_lowered_warn(reading->lowered, "%" PRIu64 " %s skipped: %s %s",
				reading->bad_count,
				is_one ? "line could not be read as Tarmac, and was"
				       : "lines could not be read as Tarmac, and were",
				is_one ? "line" : "lines", (const char *)numbers.data);
}

static struct tw_error *finish(struct reading *reading)
{
	struct tw_note clock = { .numbers = { 0, ((uint64_t)1 << PICOSECOND_SHIFT) / 1000 + 1,
					      PICOSECOND_SHIFT } };
	if (reading->time == TW_UNKNOWN || reading->counts_cycles)
		clock = (struct tw_note){ .text = reading->counts_cycles
							  ? "times are the simulator's cycles, "
							    "whose rate is not known"
							  : "its lines have no times" };
	tw_lowered_note(reading->lowered, TW_LOWERED_CLOCK, clock);
	warn_of_lines(reading);
	tw_tarmac_values_finish(&reading->values);
	return tw_seen_code_end_view(&reading->code);
}

static uint8_t line_ending(struct tw_bytes text)
{
	size_t size = TW_MIN(text.size, DETECTED_BYTES);
	return !size || memchr(text.data, '\n', size) ? '\n' : '\r';
}

static inline struct tw_bytes next_line(struct tw_reader *in, uint8_t ending)
{
	const uint8_t *start = in->at, *end = memchr(start, ending, tw_reader_left(in));
	in->at = end ? end + 1 : in->end;
	return (struct tw_bytes){ start, (size_t)((end ? end : in->end) - start) };
}

static struct tw_error *lower(struct tw_lowered *lowered, void *context)
{
	const struct tw_file *file = context;
	TW_AUTO_BUFFER struct tw_buffer converted = { 0 };
	TW_CLEANUP(deinit_reading)
	struct reading reading = {
		lowered, { .lowered = lowered }, { .lowered = lowered }, .time = TW_UNKNOWN
	};
	struct tw_bytes text;
	uint64_t released = 0;
	TW_TRY(tw_text_of(file->bytes, &converted, &text));
	uint8_t ending = line_ending(text);
	for (struct tw_reader in = tw_reader_of(text); tw_reader_left(&in);) {
		tw_tarmac_parse(next_line(&in, ending), &reading.line);
		if (!(++reading.line_number % 65536)) {
			tw_file_release(file, TW_MIN(tw_reader_offset(&in), file->bytes.size),
					&released);
			TW_TRY(tw_lowered_report(lowered, tw_reader_offset(&in), text.size));
		}
		TW_TRY(take_line(&reading));
	}
	return finish(&reading);
}

static bool is_binary(struct tw_bytes text)
{
	size_t controls = 0;
	for (size_t i = 0; i < TW_MIN(text.size, BINARY_BYTES); i++)
		controls += text.data[i] < '\a';
	return controls >= BINARY_CONTROLS;
}

static bool detect(struct tw_bytes file, const struct tw_open_options *options)
{
	TW_AUTO_BUFFER struct tw_buffer converted = { 0 };
	struct tw_tarmac_line line = { 0 };
	struct tw_bytes text;
	(void)options;
	file.size = TW_MIN(file.size, DETECTED_BYTES);
	if (!tw_succeeded(tw_text_of(file, &converted, &text)) || is_binary(text))
		return false;
	uint8_t ending = line_ending(text);
	for (struct tw_reader in = tw_reader_of(text);
	     tw_reader_left(&in) && line.type != TW_TARMAC_INSTRUCTION;)
		tw_tarmac_parse(next_line(&in, ending), &line);
	return line.type == TW_TARMAC_INSTRUCTION;
}

static struct tw_error *load(struct tw_recording *recording, const struct tw_open_options *options)
{
	tw_recording_set_arm(recording, "tarmac");
	return tw_recording_lower(recording, options, 0, lower, &recording->file, NULL);
}

const struct tw_source tw_source_tarmac = {
	.name = "text", .has_code = true, .detect = detect, .load = load
};
