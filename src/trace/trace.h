// What an open trace is made of.
#ifndef TW_TRACE_TRACE_H
#define TW_TRACE_TRACE_H

#include "image/describe.h"
#include "image/source_text.h"
#include "isa/disassembler.h"
#include "trace/index.h"

struct tw_trace {
	struct tw_recording recording;
	struct tw_graph *graph;
	struct tw_index index;
	// NULL unless it is a GPU capture.
	struct tw_launches *launches;
	struct tw_trace_info info;
	char errata[TW_ERRATA_TEXT_BYTES];
	TW_VEC(struct tw_image_info) images;
	// Guards symbols, lines and `sources`, which are read on first use.
	pthread_mutex_t names_lock;
	struct tw_source_texts sources;
	// By mode, from TW_MODE_AARCH64 on. They are under that lock too.
	struct tw_disassembler disassemblers[3];
	// By thread, less one. Each is made on first use, under the lock.
	struct tw_history **histories;
	pthread_mutex_t histories_lock;
};

TW_DEFINE_AUTO(tw_trace);
TW_DEFINE_AUTO(tw_walk);

// As tw_trace_open(). It takes over `file`, which is either closed or what `path` names. `hints`
// are as for tw_recording_init().
struct tw_error *tw_trace_open_file(const char *path, struct tw_file *file,
				    const struct tw_open_options *given, const char *const *hints,
				    struct tw_trace **out);
// Lists the images that decoding has entered, and warns of those that fell short. Once only.
struct tw_error *tw_trace_report_images(struct tw_trace *trace, bool has_gaps);

// Fails with TW_ERR_NOT_FOUND if there is no instruction.
struct tw_error *tw_trace_decode(struct tw_trace *trace, uint32_t view, enum tw_mode mode,
				 uint64_t address, uint8_t bytes[TW_ANY_INSN_BYTES],
				 struct tw_insn *out);

// As in describe.h, from any thread.
struct tw_error *tw_trace_source_facts(struct tw_trace *trace, uint32_t view, uint64_t address,
				       enum tw_row_choice choice, struct tw_source_facts *out);
struct tw_error *tw_trace_function_facts(struct tw_trace *trace, uint32_t view, uint64_t address,
					 struct tw_function_facts *out);

// The thread with that number, which may not have its slices yet; or NULL.
const struct tw_indexed_thread *tw_trace_peek_thread(const struct tw_trace *trace, tw_thread_id id);
#define TW_EACH_THREAD(thread, trace)                                                              \
	for (const struct tw_indexed_thread *(thread) = tw_trace_peek_thread(trace, 1); (thread);  \
	     (thread) = tw_trace_peek_thread(trace, (thread)->info.id + 1))

// Where a slice's packets are, and its first entry in the journal.
const struct tw_stream *tw_trace_stream_of(const struct tw_trace *trace,
					   const struct tw_slice *slice);
const struct tw_transfer *tw_trace_journal_of(const struct tw_trace *trace,
					      const struct tw_slice *slice);

// With its slices. Fails with TW_ERR_NOT_FOUND if there is no such thread.
struct tw_error *tw_trace_find_thread(const struct tw_trace *trace, tw_thread_id id,
				      const struct tw_indexed_thread **out);
// The same, and fails as tw_walk_open() does if those are none of its instructions.
struct tw_error *tw_trace_find_range(const struct tw_trace *trace, tw_thread_id id, uint64_t first,
				     uint64_t last, const struct tw_indexed_thread **out);
// From now on, the value of each run is the number of its block.
void tw_walk_name_blocks(struct tw_walk *walk);
// For a slice that does not decode to what the index says.
TW_RETURNS_ERROR struct tw_error *tw_trace_error_changed(void);

#endif
