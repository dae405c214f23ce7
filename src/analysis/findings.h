// What struct tw_findings is made of.
#ifndef TW_ANALYSIS_FINDINGS_H
#define TW_ANALYSIS_FINDINGS_H

#include "analysis/job.h"
#include "trace/tape.h"
#include <tracewalk/why.h>

struct tw_findings {
	struct tw_job job;
	struct tw_tape tape;
	TW_VEC(struct tw_finding) items;
};

TW_DEFINE_AUTO(tw_findings);

struct tw_error *tw_findings_open(struct tw_trace *trace, const struct tw_excerpt_options *excerpt,
				  struct tw_findings **out);

// One that is about that instruction, and has no addresses.
static inline struct tw_finding tw_finding_at(enum tw_finding_kind kind, tw_thread_id thread,
					      uint64_t position)
{
	return (struct tw_finding){ kind,
				    thread,
				    position,
				    .address = TW_UNKNOWN,
				    .expected = TW_UNKNOWN,
				    .earlier_thread = thread };
}

// The last instruction before the call that is open at `position`, which has that depth; or 0.
struct tw_error *tw_find_call(struct tw_tape *tape, uint64_t position, uint32_t depth,
			      uint64_t *out);

// Adds those of the calls that are open at `position` of the tape's thread, or ended last before
// it.
struct tw_error *tw_find_long_loops(struct tw_findings *findings, uint64_t position);

#endif
