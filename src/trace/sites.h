// What a location stands for.
#ifndef TW_TRACE_SITES_H
#define TW_TRACE_SITES_H

#include "image/search.h"
#include "trace/net.h"
#include "trace/tape.h"

struct tw_sites {
	// In order of address.
	tw_site_list list;
	// Each address once.
	TW_VEC(uint64_t) addresses;
	// 0 unless they are those of a line.
	uint32_t line;
	struct tw_net net;
};

TW_DEFINE_AUTO(tw_sites);

// As tw_sites_open(). Leaving out inlined copies saves reading any lines.
struct tw_error *tw_sites_open_as(struct tw_trace *trace, const char *location, bool wants_copies,
				  struct tw_sites **out);
// The instruction at `spot`, and wherever else the same image is mapped at that address.
struct tw_error *tw_sites_open_instruction(struct tw_trace *trace, const struct tw_spot *spot,
					   struct tw_sites **out);
// An address of an image, wherever that is mapped.
struct tw_error *tw_sites_open_in_image(struct tw_trace *trace, const struct tw_image *image,
					uint64_t image_address, struct tw_sites **out);
struct tw_error *tw_sites_open_line(struct tw_trace *trace, const char *file, uint32_t line,
				    struct tw_sites **out);

// Whether a visit to them begins at `position`.
struct tw_error *tw_sites_are_visited(const struct tw_sites *sites, struct tw_tape *tape,
				      uint64_t position, bool *out);

#endif
