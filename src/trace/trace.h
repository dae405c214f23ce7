// What an open trace is made of.
#ifndef TW_TRACE_TRACE_H
#define TW_TRACE_TRACE_H

#include "image/source_text.h"
#include "trace/index.h"

struct tw_trace {
	struct tw_recording recording;
	struct tw_graph *graph;
	struct tw_index index;
	struct tw_trace_info info;
	char errata[TW_ERRATA_TEXT_BYTES];
	TW_VEC(struct tw_image_info) images;
	// Guards symbols, lines and `sources`, which are read on first use.
	pthread_mutex_t names_lock;
	struct tw_source_texts sources;
};

TW_DEFINE_AUTO(tw_trace);

#endif
