#include "flow/config.h"

#include <stdio.h>

#define CORE (TW_ERRATUM_BDM70 | TW_ERRATUM_SKD022)
#define HARMLESS (CORE | TW_ERRATUM_SKD010 | TW_ERRATUM_SKZ84 | TW_ERRATUM_APL11 | TW_ERRATUM_APL12)

static const struct {
	uint32_t family, errata;
	// Ends with 0. An empty list stands for the whole family.
	uint8_t models[14];
} processors[] = {
	{ 6, TW_ERRATUM_BDM70 | TW_ERRATUM_BDM64, { 0x3d, 0x47, 0x4f, 0x56 } },
	{ 6,
	  CORE | TW_ERRATUM_SKD007 | TW_ERRATUM_SKD010 | TW_ERRATUM_SKL014,
	  { 0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6 } },
	{ 6, CORE | TW_ERRATUM_SKL014 | TW_ERRATUM_SKZ84, { 0x55, 0x6a, 0x6c } },
	{ 6, CORE | TW_ERRATUM_SKZ84, { 0x8f, 0xcf, 0xad, 0xae } },
	{ 6, CORE | TW_ERRATUM_SKL014, { 0x66, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7, 0xa8 } },
	{ 6,
	  CORE | TW_ERRATUM_APL11,
	  { 0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xc5, 0xc6, 0xb5, 0xaa, 0xac, 0xbd, 0xcc, 0xd5 } },
	{ 6, TW_ERRATUM_APL11 | TW_ERRATUM_APL12, { 0x5c, 0x5f } },
	{ 6, TW_ERRATUM_APL11, { 0x7a, 0x86, 0x96, 0x9c, 0xb6, 0xaf, 0xdd } },
	{ 0x12, CORE | TW_ERRATUM_APL11, { 0 } },
	{ 0x13, CORE | TW_ERRATUM_SKZ84, { 0 } },
};

// No erratum is confined to some steppings of a model.
uint32_t tw_errata_of(struct tw_cpu cpu)
{
	for (size_t i = 0; i < TW_COUNT(processors); i++) {
		const char *models = (const char *)processors[i].models;
		if (cpu.family == processors[i].family &&
		    (!*models ||
		     (cpu.model && cpu.model <= UINT8_MAX && strchr(models, (int)cpu.model))))
			return processors[i].errata;
	}
	return HARMLESS;
}

void tw_errata_text(uint32_t errata, char text[TW_ERRATA_TEXT_BYTES])
{
	static const char *const names[] = { "BDM64",  "BDM70", "SKD007", "SKD010", "SKD022",
					     "SKL014", "SKZ84", "APL11",  "APL12" };
	size_t used = 0;
	*text = '\0';
	for (size_t i = 0; i < TW_COUNT(names); i++)
		if (errata >> i & 1)
			used += (size_t)snprintf(text + used, TW_ERRATA_TEXT_BYTES - used, "%s%s",
						 used ? " " : "", names[i]);
}

bool tw_filters_pass(const struct tw_pt_config *config, uint64_t address)
{
	bool restricted = false, chosen = false;
	for (size_t i = 0; i < config->filter_count; i++) {
		const struct tw_address_filter *filter = &config->filters[i];
		bool inside = address >= filter->first && address <= filter->last;
		if (filter->stops && inside)
			return false;
		restricted |= !filter->stops;
		chosen |= inside;
	}
	return chosen || !restricted;
}
