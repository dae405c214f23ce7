// What must be known of the processor and its settings to read its trace.
#ifndef TW_FLOW_CONFIG_H
#define TW_FLOW_CONFIG_H

#include "base/util.h"
#include <tracewalk/walk.h>

// Named as in Intel's specification updates. Each is explained where it is worked around.
enum tw_erratum {
	TW_ERRATUM_BDM64 = 1 << 0,
	TW_ERRATUM_BDM70 = 1 << 1,
	TW_ERRATUM_SKD007 = 1 << 2,
	TW_ERRATUM_SKD010 = 1 << 3,
	TW_ERRATUM_SKD022 = 1 << 4,
	TW_ERRATUM_SKL014 = 1 << 5,
	TW_ERRATUM_SKZ84 = 1 << 6,
	TW_ERRATUM_APL11 = 1 << 7,
	TW_ERRATUM_APL12 = 1 << 8,
	// No erratum: the packets are those of lowering.h.
	TW_DIALECT_ARM = 1 << 30,
};

#define TW_ERRATA_TEXT_BYTES 80

struct tw_pt_config {
	struct tw_cpu cpu;
	struct tw_clock_options clock;
	// Any of enum tw_erratum.
	uint32_t errata;
	// The mode of code that no MODE.Exec packet describes.
	uint32_t first_mode;
	// No processor made the packets, so they have no errata, and MNT holds an event of ours.
	bool is_from_software;
	// All of it ran in one guest, whose memory is the one at hand.
	bool is_within_guest;
	const struct tw_address_filter *filters;
	size_t filter_count;
};

static inline bool tw_config_is_arm(const struct tw_pt_config *config)
{
	return config->errata & TW_DIALECT_ARM;
}

// For an unknown processor, those whose workaround cannot misread a sound trace.
uint32_t tw_errata_of(struct tw_cpu cpu);
void tw_errata_text(uint32_t errata, char text[TW_ERRATA_TEXT_BYTES]);

// Whether the address filters let code at `address` be traced.
bool tw_filters_pass(const struct tw_pt_config *config, uint64_t address);

#endif
