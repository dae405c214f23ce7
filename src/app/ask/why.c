#include "app/ask/places.h"
#include "app/cli/row_format.h"

#define MAX_FRAMES 40

TW_DEFINE_AUTO(tw_findings);

struct telling {
	const struct options *options;
	struct subject subject;
	struct output output;
	const struct tw_finding *finding;
	// The function that the last way was said to lead through.
	const char *way;
	// Of its position, its earlier position, its address and its expected address.
	struct place at, earlier, target, expected;
};

static void deinit_telling(struct telling *telling)
{
	output_deinit(&telling->output);
	subject_deinit(&telling->subject);
}

static void add_mnemonic(struct telling *telling, const struct place *place)
{
	const char *text = mnemonic_of(&place->instruction);
	tw_buffer_format(&telling->output.buffer, "the %.*s in ",
			 *text ? (int)strcspn(text, " ") : (int)strlen("instruction"),
			 *text ? text : "instruction");
	place_add(&telling->output, place, false);
}

// In `text`, %a, %e, %t and %x are the places; %A and %E are the first two's positions; %m is the
// first's mnemonic and place, and %T the third's; %n is the name; and %c,
// %v and %k are the count, the value and the calls.
static void tell(struct telling *telling, const char *text)
{
	const struct tw_finding *finding = telling->finding;
	struct output *output = &telling->output;
	const struct place *places[] = { &telling->at, &telling->earlier, &telling->target,
					 &telling->expected };
	const uint64_t numbers[] = { finding->count, finding->value, finding->calls };
	static const char place_signs[] = "aetx", number_signs[] = "cvk";
	for (const char *sign; *text; text++) {
		if (*text != '%')
			tw_buffer_add(&output->buffer, text, 1);
		else if ((sign = strchr(place_signs, *++text)))
			place_add(output, places[sign - place_signs], *text == 't' || *text == 'x');
		else if ((sign = strchr(number_signs, *text)))
			tw_buffer_decimal(&output->buffer, numbers[sign - number_signs], 0);
		else if (*text == 'A' || *text == 'E')
			place_add_position(output, places[*text == 'E']->thread,
					   places[*text == 'E']->position);
		else if (*text == 'm' || *text == 'T')
			add_mnemonic(telling, *text == 'm' ? &telling->at : &telling->target);
		else
			escape_text(&output->buffer, finding->name ? finding->name : "");
	}
}

static const char *signal_name(const struct tw_finding *finding)
{
	return tw_event_value_name(TW_EVENT_SIGNAL, finding->value);
}

static const struct place *tell_ending(struct telling *telling)
{
	const struct tw_finding *finding = telling->finding;
	bool is_next_known = *telling->target.instruction.text;
	const struct tw_launch *launch =
		tw_trace_launch_of(telling->subject.trace, finding->thread);
	if (launch && launch->problem) {
		tw_buffer_format(&telling->output.buffer, "Launch %" PRIu64, launch->number);
		tell(telling, launch->problem_thread == finding->thread
				      ? " stopped at %A, %m: "
				      : " left this thread at %A, %m, when another stopped it: ");
		tw_buffer_format(&telling->output.buffer, "%s\n", launch->problem);
		return &telling->at;
	}
	if (launch) {
		tell(telling, "The launch ran to its end, and this thread ended at %A, in %a.\n");
		return NULL;
	}
	if (finding->kind == TW_FINDING_EXIT) {
		tell(telling, "The run ended by %n at %A, in %a.\n");
		return NULL;
	}
	if (finding->kind == TW_FINDING_SIGNAL)
		tell(telling, signal_name(finding) ? signal_name(finding) : "Signal %v");
	else
		tell(telling, "The trace ends");
	tell(telling, is_next_known   ? " after %A, at %T"
		      : finding->name ? " after %A, the system call %n in %a"
				      : " after %A, %m");
	if (finding->kind == TW_FINDING_GAP)
		tw_buffer_format(&telling->output.buffer, ", in a gap: %s",
				 tw_gap_description((enum tw_gap_reason)finding->value));
	tell(telling,
	     finding->kind == TW_FINDING_END ? ". It shows no signal and no exit.\n" : ".\n");
	if (finding->is_partial && finding->kind == TW_FINDING_SIGNAL)
		tell(telling,
		     "A gap follows that, and hides the instruction that the signal came at.\n");
	return is_next_known ? &telling->target : &telling->at;
}

static void tell_way(struct telling *telling)
{
	const char *name = telling->finding->name;
	if (name && strcmp(name, telling->way ? telling->way : "") != 0)
		tell(telling, "Its way leads through a call of %n.\n");
	telling->way = name;
}

static void tell_times(struct telling *telling)
{
	uint64_t count = telling->finding->count;
	tell(telling, count == 1   ? "once, at %A.\n"
		      : count == 2 ? "twice, at %E and %A.\n"
				   : "%c times, first at %E and last at %A.\n");
}

// Gives the place whose source is to follow, or NULL.
static const struct place *tell_finding(struct telling *telling)
{
	const struct tw_finding *finding = telling->finding;
	switch (finding->kind) {
	case TW_FINDING_STRAY_RETURN:
		tell(telling, finding->address == TW_UNKNOWN
				      ? "That return should have gone to %x"
				      : "At %A, %m went to %t.\nIt should have returned to %x");
		tell(telling, finding->earlier ? ", called at %E.\n" : ".\n");
		return NULL;
	case TW_FINDING_NOWHERE:
		tell(telling, finding[-1].kind == TW_FINDING_STRAY_RETURN &&
					      finding[-1].position == finding->position
				      ? "The trace has no code at %t.\n"
				      : "At %A, %m went to %t, where the trace has no code.\n");
		return NULL;
	case TW_FINDING_LONG_LOOP:
		tell(telling, finding->is_partial ? "The loop in %a went round at least"
						  : "The loop in %a went round");
		tell(telling, " %c times in the call at %E, and ");
		tell(telling, finding->calls == 1 ? "%v times in the call before.\n"
						  : "at most %v in the %k calls before.\n");
		break;
	case TW_FINDING_REACHED:
		tell(telling, "It did run, first at %A, in %a.\n");
		break;
	case TW_FINDING_TURNED_AWAY:
		tell_way(telling);
		tell(telling, "The branch in %a turned away ");
		tell_times(telling);
		break;
	case TW_FINDING_NEVER_PASSED:
		tell_way(telling);
		tell(telling, "Nothing got past %m, which ran ");
		tell_times(telling);
		break;
	case TW_FINDING_NEVER_CALLED:
		tell(telling, "Its way leads through %n, which never ran, and which nothing in its "
			      "image calls directly.\n");
		return NULL;
	default:
		return tell_ending(telling);
	}
	return &telling->at;
}

static void add_record(struct telling *telling)
{
	static const char *const kinds[] = { NULL,          "signal",       "exit",
					     "gap",         "end",          "stray-return",
					     "nowhere",     "long-loop",    "reached",
					     "turned-away", "never-passed", "never-called" };
	const struct tw_finding *finding = telling->finding;
	struct tw_buffer *out = &telling->output.buffer;
	bool is_loop = finding->kind == TW_FINDING_LONG_LOOP;
	tw_buffer_format(out, "{\"type\":\"finding\",\"kind\":\"%s\"", kinds[finding->kind]);
	json_place(out, "at", &telling->at);
	json_place(out, "earlier", &telling->earlier);
	json_place(out, "target", &telling->target);
	json_place(out, "expected", &telling->expected);
	json_text(out, "name", finding->name);
	json_text(out, "signal", finding->kind == TW_FINDING_SIGNAL ? signal_name(finding) : NULL);
	json_text(out, "reason",
		  finding->kind == TW_FINDING_GAP ? tw_gap_name((enum tw_gap_reason)finding->value)
						  : NULL);
	json_number(out, "count", finding->count ? finding->count : TW_UNKNOWN);
	json_number(out, "earlier_most", is_loop ? finding->value : TW_UNKNOWN);
	json_number(out, "earlier_calls", is_loop ? finding->calls : TW_UNKNOWN);
	tw_buffer_format(out, ",\"partial\":%s}\n", finding->is_partial ? "true" : "false");
}

static struct tw_error *add_finding(struct telling *telling, const struct tw_finding *finding)
{
	struct subject *subject = &telling->subject;
	telling->finding = finding;
	TW_TRY(place_read(subject, finding->earlier_thread, finding->earlier, &telling->earlier));
	TW_TRY(place_read(subject, finding->thread, finding->position, &telling->at));
	TW_TRY(place_at(subject, finding->space, finding->address, &telling->target));
	// The line of a return address is that of its call.
	TW_TRY(place_at(subject, finding->space, finding->expected, &telling->expected));
	if (finding->expected != TW_UNKNOWN && finding->earlier)
		telling->expected.location = telling->earlier.location;
	if (telling->options->json) {
		add_record(telling);
		return NULL;
	}
	const struct place *shown = tell_finding(telling);
	return shown ? place_add_source(&telling->output, subject->trace, shown) : NULL;
}

static struct tw_error *add_stack(struct telling *telling, const struct tw_finding *finding)
{
	struct subject *subject = &telling->subject;
	TW_TRY(tw_cursor_seek(subject->cursor, finding->thread, finding->position));
	if (!telling->options->json) {
		tw_buffer_text(&telling->output.buffer, "\nThe call stack at ");
		place_add_position(&telling->output, finding->thread, finding->position);
		tw_buffer_text(&telling->output.buffer, ":\n");
	}
	size_t count;
	TW_TRY(stack_add(&telling->output, telling->options, subject->trace, subject->cursor,
			 MAX_FRAMES, &count));
	if (count == MAX_FRAMES && !telling->options->json)
		tw_buffer_text(&telling->output.buffer, "`tracewalk stack` shows any more.\n");
	return NULL;
}

static struct tw_error *add_findings(struct telling *telling, const struct tw_findings *findings,
				     int *status)
{
	const struct options *options = telling->options;
	const struct tw_finding *first = tw_findings_item(findings, 0), *focus = first, *each;
	struct tw_buffer *out = &telling->output.buffer;
	uint64_t gaps = tw_trace_info(telling->subject.trace)->gaps;
	bool has_run = first && first->kind == TW_FINDING_REACHED;
	size_t count = 0;
	if (options->json) {
		json_header(out, "why");
	} else if (options->not_at && !has_run) {
		escape_text(out, options->not_at);
		tw_buffer_text(out, gaps ? " did not run, unless in a gap.\n" : " never ran.\n");
		tw_buffer_text(out, first ? "" : "No branch that ran has a direct way to it.\n");
	}
	for (; first && (each = tw_findings_item(findings, count)); count++) {
		TW_TRY(add_finding(telling, each));
		// What follows a stray return says nothing of how the run got there.
		if (each->kind == TW_FINDING_STRAY_RETURN && focus == first &&
		    first->kind != TW_FINDING_EXIT &&
		    first->position - each->position < TW_WHY_NEAR_INSTRUCTIONS)
			focus = each;
	}
	if (!options->not_at && focus)
		TW_TRY(add_stack(telling, focus));
	if (options->json)
		tw_buffer_format(out,
				 "{\"type\":\"summary\",\"findings\":%zu,\"gaps\":%" PRIu64 "}\n",
				 count, gaps);
	*status = has_run && !*status ? STATUS_NEGATIVE : *status;
	return NULL;
}

static struct tw_error *run(struct options *options, int *status)
{
	TW_CLEANUP(deinit_telling) struct telling telling = { .options = options };
	TW_AUTO(tw_findings) struct tw_findings *findings = NULL;
	struct subject *subject = &telling.subject;
	if (options->operands.count > 1)
		return tw_error_new(TW_ERR_USAGE,
				    "give one trace file; to ask of '%s', put --not before it",
				    options->operands.items[1]);
	if ((options->from || options->to) && !options->not_at)
		return tw_error_new(TW_ERR_USAGE, "--from and --to go with --not");
	TW_TRY(subject_init_with_cursor(subject, options, 0, status));
	TW_TRY(blame_usage(task_end(
		&subject->task,
		options->not_at
			? tw_why_not(subject->trace, options->not_at, &subject->task.excerpt,
				     &findings)
			: tw_why_ended(subject->trace, &subject->task.excerpt, &findings))));
	TW_TRY(output_init(&telling.output, options));
	TW_TRY(add_findings(&telling, findings, status));
	return output_finish(&telling.output);
}

const struct command command_why = {
	.name = "why",
	.operands = "FILE [--not LOCATION]",
	.summary = "say how a run ended, or why a line did not run",
	.details =
		"Shows the signal and its instruction, returns and jumps that went astray, loops "
		"that\nran far longer than before, and the true call stack. With --not, it exits "
		"with 1\nif the place did run.\n\n"
		"  tracewalk why crash.tw\n"
		"  tracewalk why run.tw --not retry.c:61\n",
	.groups = GROUP_READING | GROUP_OUTPUT | GROUP_FROM | GROUP_TO | GROUP_WHY,
	.run = run,
};
