// Counting what segments hold, fast: the pass that builds the index, or that counts each block.
//
// A step is one lookup in the memo, and has no branch that depends on the trace. Each step needs
// the result of the last, so several segments are stepped in turn, and their lookups overlap.
#ifndef TW_FLOW_TALLY_H
#define TW_FLOW_TALLY_H

#include "flow/gist.h"

// One thread's own.
struct tw_tally;

// Receives a walker that has finished segment number `index`.
typedef struct tw_error *tw_tally_fn(void *context, size_t index, const struct tw_walker *walker);

// With a `counter`, it fills that instead of a footprint and journals.
struct tw_error *tw_tally_open(struct tw_graph *graph, const struct tw_pt_config *config,
			       size_t memo_limit_bytes, struct tw_counter *counter,
			       struct tw_tally **out);
void tw_tally_close(struct tw_tally *tally);

// Segments finish in any order.
struct tw_error *tw_tally_run(struct tw_tally *tally, const struct tw_segment *segments,
			      size_t count, tw_tally_fn *done, void *context);

// For a tally that does nothing else: replaces the gist of one turn of each segment. The digester
// is the same at every call.
struct tw_error *tw_tally_list(struct tw_tally *tally, struct tw_digester *digester,
			       const struct tw_segment *segments, struct tw_gist *gists,
			       size_t count);
// The digester's numbers are no longer valid.
void tw_tally_forget(struct tw_tally *tally);

// Brings the counter or the footprint up to date.
void tw_tally_sweep(struct tw_tally *tally);
// What all segments so far ran, unless the caller has cleared it since.
struct tw_footprint *tw_tally_footprint(struct tw_tally *tally);

#endif
