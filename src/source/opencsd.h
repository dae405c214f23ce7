// Arm's decoder of CoreSight trace, which is loaded on first use.
#ifndef TW_SOURCE_OPENCSD_H
#define TW_SOURCE_OPENCSD_H

#include "base/reader.h"
#include "source/etm.h"

#include <opencsd/c_api/opencsd_c_api.h>

// The first that gets all of tw_etm_novelty() right.
#define TW_OPENCSD_SOUND 0x010800

// Fails if it is not installed.
struct tw_error *tw_opencsd_require(void);
// A byte each for major, minor and patch; or 0 if it is not installed.
uint32_t tw_opencsd_version(void);

// The decoders of one buffer. A zeroed one is closed, but for the owner's three fields.
struct tw_opencsd {
	FnTraceElemIn receive;
	Fn_MemAccID_CB read_code;
	const void *context;
	dcd_tree_handle_t tree;
	uint32_t index;
};

struct tw_error *tw_opencsd_init(struct tw_opencsd *decoder, enum tw_etm_framing framing);
struct tw_error *tw_opencsd_add(struct tw_opencsd *decoder, const struct tw_etm *etm);
// Gives how many bytes it took, which is fewer if it met damage and must be restarted.
size_t tw_opencsd_feed(struct tw_opencsd *decoder, struct tw_bytes bytes, bool *is_damaged);
// Reports what it has held back, unless `is_damaged`, and then waits for a sync point.
void tw_opencsd_restart(struct tw_opencsd *decoder, bool is_damaged);
void tw_opencsd_deinit(struct tw_opencsd *decoder);

#define TW_OPENCSD_CRASH                                                                           \
	"OpenCSD crashed on this trace, which is damaged or does not fit the units' "              \
	"registers; check those, capture it again, or name a newer library in TRACEWALK_OPENCSD"

#endif
