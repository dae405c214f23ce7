#include "app/cli/gpu_findings.h"

#include "app/cli/escape.h"
#include "app/cli/lanes.h"

static void json_site(struct tw_buffer *out, const char *key, const struct tw_gpu_site *site)
{
	if (!site) {
		json_text(out, key, NULL);
		return;
	}
	tw_buffer_format(out, ",\"%s\":{\"kind\":\"%s\"", key, site->kind);
	json_work_item(out, "item", site->item[0] == TW_UNKNOWN ? NULL : site->item);
	json_number(out, "thread", site->thread);
	json_number(out, "pos", site->position);
	json_number(out, "lane", site->lane);
	json_address(out, "off", site->offset);
	json_text(out, "text", site->instruction);
	json_text(out, "file", site->file);
	json_number(out, "line", site->line ? site->line : TW_UNKNOWN);
	tw_buffer_text(out, "}");
}

static void json_finding(struct tw_buffer *out, const struct tw_gpu_finding *finding)
{
	tw_buffer_text(out, "{\"type\":\"finding\"");
	json_text(out, "checker", finding->checker);
	json_number(out, "launch", finding->launch);
	json_text(out, "kernel", finding->kernel);
	json_text(out, "memory", finding->is_shared ? "shared" : "global");
	json_address(out, "addr", finding->address);
	json_text(out, "place", finding->place);
	json_text(out, "buffer", finding->buffer);
	json_number(out, "buffer_bytes", finding->buffer_bytes);
	tw_buffer_format(out, ",\"offset\":%" PRId64, finding->offset);
	json_site(out, "access", finding->access);
	json_site(out, "earlier", finding->earlier);
	json_number(out, "count", finding->count);
	tw_buffer_format(out, ",\"repeat\":%s}\n", finding->is_repeat ? "true" : "false");
}

static void put_site(struct tw_buffer *out, const struct tw_gpu_site *site)
{
	tw_buffer_format(out, "  %s by ", site->kind);
	if (site->item[0] == TW_UNKNOWN) {
		tw_buffer_format(out, "lane %" PRIu32, site->lane);
	} else {
		tw_buffer_text(out, "work-item ");
		work_item_add(out, site->item);
	}
	tw_buffer_format(out, " at t%" PRIu64 ":%" PRIu64 ", ", site->thread, site->position);
	if (site->file) {
		escape_text(out, tw_base_name(site->file));
		tw_buffer_format(out, ":%" PRIu32 ": ", site->line);
	} else {
		tw_buffer_format(out, "offset 0x%" PRIx64 ": ", site->offset);
	}
	escape_text(out, site->source ? site->source : site->instruction);
	tw_buffer_text(out, "\n");
}

static void put_complaint(struct tw_buffer *out, const struct tw_gpu_finding *finding)
{
	if (finding->earlier) {
		tw_buffer_text(out, " has two accesses that nothing orders");
	} else if (!strcmp(finding->checker, "uninit")) {
		tw_buffer_text(out, " has not been written by its group");
	} else if (finding->buffer_bytes == TW_UNKNOWN) {
		tw_buffer_text(out, " is in no buffer");
	} else {
		tw_buffer_format(out, " is outside the %" PRIu64 " bytes of ",
				 finding->buffer_bytes);
		escape_text(out, finding->buffer      ? finding->buffer
				 : finding->is_shared ? "shared memory"
						      : "the nearest buffer");
	}
}

static void put_finding(struct tw_buffer *out, const struct tw_gpu_finding *finding)
{
	tw_buffer_format(out, "%s: launch %" PRIu64 ", kernel ", finding->checker, finding->launch);
	escape_text(out, finding->kernel);
	tw_buffer_text(out, ": ");
	escape_text(out, finding->place);
	put_complaint(out, finding);
	tw_buffer_text(out, "\n");
	if (finding->earlier)
		put_site(out, finding->earlier);
	put_site(out, finding->access);
	if (finding->count > 1)
		tw_buffer_format(out, "  and %" PRIu64 " more like it\n", finding->count - 1);
}

void findings_add(struct findings *findings, const struct tw_gpu_finding *finding, bool as_json,
		  struct tw_buffer *out)
{
	if (!findings->count) {
		findings->thread = finding->access->thread;
		findings->position = finding->access->position;
	}
	findings->count += !finding->is_repeat;
	findings->repeats += finding->is_repeat;
	findings->has_lines |= finding->access->file != NULL;
	if (as_json)
		json_finding(out, finding);
	else if (!finding->is_repeat)
		put_finding(out, finding);
}

static void put_advice(struct tw_buffer *out, const struct findings *findings, const char *capture)
{
	if (findings->repeats)
		tw_buffer_format(out, ", and %" PRIu64 " of the same in later launches",
				 findings->repeats);
	if (capture)
		tw_buffer_format(out,
				 "; `tracewalk replay %s --from t%" PRIu64 ":%" PRIu64
				 "` opens the first",
				 capture, findings->thread, findings->position);
	else
		tw_buffer_text(out, "; add -o FILE to open their positions in `tracewalk replay`");
	if (!findings->has_lines)
		tw_buffer_text(out, "; `gpu run -g` gives source lines");
}

void findings_conclude(const struct findings *findings, const struct options *options,
		       const char *capture)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	if (!findings->has_buffers)
		warn(options,
		     "no launch came with a list of its buffers, so accesses through pointers were "
		     "not checked; docs/gpu-checkers.md says what that needs");
	tw_buffer_format(&text, "%" PRIu64 " finding%s", findings->count, plural(findings->count));
	if (findings->count)
		put_advice(&text, findings, capture);
	tw_buffer_string(&text, "");
	if (!options->quiet && !text.failed)
		say("", (const char *)text.data);
}
