#include "analysis/findings.h"

#include "trace/scan.h"

struct tw_error *tw_findings_open(struct tw_trace *trace, const struct tw_excerpt_options *excerpt,
				  struct tw_findings **out)
{
	TW_NEED(*out = calloc(1, sizeof **out));
	tw_tape_init(&(*out)->tape, trace);
	return tw_job_init(&(*out)->job, trace, excerpt);
}

const struct tw_finding *tw_findings_item(const struct tw_findings *findings, size_t index)
{
	return index < findings->items.count ? &findings->items.items[index] : NULL;
}

void tw_findings_close(struct tw_findings *findings)
{
	if (!findings)
		return;
	tw_job_deinit(&findings->job);
	tw_tape_deinit(&findings->tape);
	free(findings->items.items);
	free(findings);
}

struct tw_error *tw_find_call(struct tw_tape *tape, uint64_t position, uint32_t depth,
			      uint64_t *out)
{
	enum tw_stop_reason reason;
	*out = position;
	TW_TRY(tw_scan(tape, &(struct tw_scan){ TW_BACKWARD, .below = depth }, out, &reason));
	*out = reason ? 0 : *out;
	return NULL;
}
