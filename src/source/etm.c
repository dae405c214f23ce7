// Fields are those of Arm's IHI 0014 (ETMv3), IHI 0035 (PTM), IHI 0064 (ETMv4) and DDI 0608 (ETE).
#include "source/etm.h"

#include "base/number.h"

static const char *const names[][TW_ETM_REGISTER_COUNT] = {
	{ "ETMCR", "ETMTRACEIDR", "ETMCCER", "ETMIDR" },
	{ "TRCCONFIGR", "TRCTRACEIDR", "TRCIDR0", "TRCIDR1", "TRCIDR2", "TRCIDR8", "TRCIDR9",
	  "TRCIDR10", "TRCIDR11", "TRCIDR12", "TRCIDR13", "TRCDEVARCH" },
};

enum tw_etm_protocol tw_etm_protocol_named(const char *name)
{
	static const struct {
		const char *start;
		enum tw_etm_protocol protocol;
	} known[] = { { "etm3", TW_ETM_V3 }, { "etmv3", TW_ETM_V3 }, { "ptm", TW_ETM_PTM },
		      { "pft", TW_ETM_PTM }, { "etm4", TW_ETM_V4 },  { "etmv4", TW_ETM_V4 },
		      { "ete", TW_ETM_ETE } };
	for (size_t i = 0; i < TW_COUNT(known); i++)
		if (!strncasecmp(name, known[i].start, strlen(known[i].start)))
			return known[i].protocol;
	return TW_ETM_NONE;
}

bool tw_etm_framing_named(const char *name, enum tw_etm_framing *out)
{
	static const char *const known[] = { "source_data", "coresight", "tpiu",
					     "dstream_coresight" };
	for (size_t i = 0; i < TW_COUNT(known); i++) {
		if (!strcasecmp(name, known[i])) {
			*out = (enum tw_etm_framing)i;
			return true;
		}
	}
	return false;
}

void tw_etm_set_core(struct tw_etm *etm, const char *name)
{
	static const char *const newest[] = { "8.1-M", "-M52", "-M55", "-M85" };
	etm->profile = (char)(strcasestr(name, "-M") ? 'M' : strcasestr(name, "-R") ? 'R' : 'A');
	for (size_t i = 0; i < TW_COUNT(newest); i++)
		etm->is_v8_1_m |= !!strcasestr(name, newest[i]);
}

// The name ends at any bracket. TW_ETM_REGISTER_COUNT for one that no decoder needs.
static enum tw_etm_register register_named(const char *name)
{
	size_t size = strcspn(name, "( \t");
	for (size_t i = 0; i < TW_COUNT(names) * TW_ETM_REGISTER_COUNT; i++) {
		const char *known = names[i / TW_ETM_REGISTER_COUNT][i % TW_ETM_REGISTER_COUNT];
		if (known && strlen(known) == size && !strncasecmp(name, known, size))
			return i % TW_ETM_REGISTER_COUNT;
	}
	return TW_ETM_REGISTER_COUNT;
}

struct tw_error *tw_etm_set(struct tw_etm *etm, const char *name, const char *value)
{
	enum tw_etm_register which = register_named(name);
	uint64_t number;
	if (which == TW_ETM_REGISTER_COUNT)
		return NULL;
	if (!tw_number_parse(value, strlen(value), 10, &number))
		return tw_error_new(TW_ERR_FORMAT,
				    "%s is '%s', which is no number; write it as in 0x1c", name,
				    value);
	etm->registers[which] = (uint32_t)number;
	etm->given |= 1u << which;
	return NULL;
}

struct tw_error *tw_etm_check(const struct tw_etm *etm, enum tw_etm_framing framing)
{
	bool is_new = etm->protocol >= TW_ETM_V4;
	uint32_t needed = 1u << TW_ETM_CONFIG | 1u << TW_ETM_IDR1 |
			  (is_new ? 1u << TW_ETM_IDR0 | 1u << TW_ETM_IDR2 : 0) |
			  (framing ? 1u << TW_ETM_TRACE_ID : 0);
	uint32_t missing = needed & ~etm->given;
	if (missing)
		return tw_error_new(
			TW_ERR_FORMAT,
			"the trace cannot be decoded without the register %s; add its value",
			names[is_new][__builtin_ctz(missing)]);
	if (framing && (!tw_etm_id(etm) || tw_etm_id(etm) >= 0x70))
		return tw_error_new(TW_ERR_FORMAT,
				    "%s is 0x%x, but frames need an id from 1 to 0x6f",
				    names[is_new][TW_ETM_TRACE_ID], tw_etm_id(etm));
	return NULL;
}

static uint32_t field(const struct tw_etm *etm, enum tw_etm_register which, unsigned low,
		      unsigned count)
{
	return etm->registers[which] >> low & (uint32_t)tw_low_bits(count);
}

bool tw_etm_has_timestamps(const struct tw_etm *etm)
{
	return field(etm, TW_ETM_CONFIG, etm->protocol >= TW_ETM_V4 ? 11 : 28, 1);
}

bool tw_etm_has_context_in_vmid(const struct tw_etm *etm)
{
	return etm->protocol >= TW_ETM_V4 && field(etm, TW_ETM_CONFIG, 7, 1) &&
	       field(etm, TW_ETM_CONFIG, 15, 1);
}

const char *tw_etm_novelty(const struct tw_etm *etm)
{
	if (etm->protocol < TW_ETM_V4)
		return NULL;
	if (etm->registers[TW_ETM_IDR8] && !field(etm, TW_ETM_IDR0, 29, 1))
		return "speculation with commit option 0";
	if (field(etm, TW_ETM_CONFIG, 13, 2))
		return "Q elements";
	if (etm->protocol == TW_ETM_ETE && field(etm, TW_ETM_IDR0, 22, 1))
		return "instrumentation trace (ITE)";
	return etm->is_v8_1_m ? "the loop instructions of Armv8.1-M" : NULL;
}
