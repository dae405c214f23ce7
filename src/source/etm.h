// How one CoreSight trace unit was set up, which its decoder must know.
#ifndef TW_SOURCE_ETM_H
#define TW_SOURCE_ETM_H

#include "base/error.h"

enum tw_etm_protocol {
	TW_ETM_NONE,
	TW_ETM_V3,
	TW_ETM_PTM,
	TW_ETM_V4,
	TW_ETM_ETE,
};

// ETMv3 and PTM have the first four, as ETMCR, ETMTRACEIDR, ETMCCER and ETMIDR.
enum tw_etm_register {
	TW_ETM_CONFIG,
	TW_ETM_TRACE_ID,
	TW_ETM_IDR0,
	TW_ETM_IDR1,
	TW_ETM_IDR2,
	TW_ETM_IDR8,
	TW_ETM_IDR9,
	TW_ETM_IDR10,
	TW_ETM_IDR11,
	TW_ETM_IDR12,
	TW_ETM_IDR13,
	TW_ETM_DEVARCH,
	TW_ETM_REGISTER_COUNT,
};

// A zeroed one has nothing set.
struct tw_etm {
	enum tw_etm_protocol protocol;
	// The core's: 'R', 'M', or anything else for A.
	char profile;
	bool is_v8_1_m;
	uint32_t registers[TW_ETM_REGISTER_COUNT];
	// Those that were set, as bits.
	uint32_t given;
};

// How a buffer holds the bytes of its units.
enum tw_etm_framing {
	// One unit's, as they are.
	TW_FRAMING_NONE,
	// The formatter's frames of 16 bytes, as in memory; or with the syncs of a trace port.
	TW_FRAMING_MEMORY,
	TW_FRAMING_PORT,
	// The last, in blocks of 512 bytes whose last 8 are the probe's own.
	TW_FRAMING_DSTREAM,
};

// By such names as ETM3.5, PFT1.1, etmv4 and ETE. TW_ETM_NONE for any other.
enum tw_etm_protocol tw_etm_protocol_named(const char *name);
// By the names of a snapshot's formats, or tpiu. False for any other.
bool tw_etm_framing_named(const char *name, enum tw_etm_framing *out);
// By such names as Cortex-M7 and ARMv8-R.
void tw_etm_set_core(struct tw_etm *etm, const char *name);

struct tw_error *tw_etm_set(struct tw_etm *etm, const char *name, const char *value);
// Fails if a register is missing.
struct tw_error *tw_etm_check(const struct tw_etm *etm, enum tw_etm_framing framing);

static inline uint8_t tw_etm_id(const struct tw_etm *etm)
{
	return etm->registers[TW_ETM_TRACE_ID] & 0x7f;
}

bool tw_etm_has_timestamps(const struct tw_etm *etm);
// Whether the kernel runs at EL2, so that its context ids are traced as VMIDs.
bool tw_etm_has_context_in_vmid(const struct tw_etm *etm);
// What the unit does that OpenCSD before 1.8.0 gets wrong, or NULL.
const char *tw_etm_novelty(const struct tw_etm *etm);

#endif
