#include "flow/clock.h"

#define TMA_CRYSTAL_MASK 0xffffu
#define TSC_BITS 56

__extension__ typedef unsigned __int128 wide;

void tw_clock_init(struct tw_clock *clock, const struct tw_clock_options *options)
{
	*clock = (struct tw_clock){ .options = *options, .tsc = TW_UNKNOWN };
}

static void set_base(struct tw_clock *clock, uint64_t tsc)
{
	clock->tsc = clock->base = tsc;
	clock->cycle_ticks = 0;
}

static void advance_crystal(struct tw_clock *clock, uint32_t payload)
{
	const struct tw_clock_options *options = &clock->options;
	// An MTC means nothing until a TMA has tied the crystal to the last TSC.
	if (!clock->crystal_mask || !options->has_mtc_freq || !options->cpuid_0x15_eax)
		return;
	uint32_t crystal = payload << options->mtc_freq, mask = (256u << options->mtc_freq) - 1;
	clock->crystal_ticks += (crystal - clock->crystal) & mask & clock->crystal_mask;
	clock->crystal = crystal;
	clock->crystal_mask = mask;
	set_base(clock, clock->crystal_origin +
				(uint64_t)((wide)clock->crystal_ticks * options->cpuid_0x15_ebx /
					   options->cpuid_0x15_eax));
}

void tw_clock_advance(struct tw_clock *clock, const struct tw_packet *packet)
{
	if (packet->type == TW_PACKET_CBR) {
		clock->core_ratio = (uint32_t)packet->payload;
	} else if (packet->type == TW_PACKET_TSC) {
		set_base(clock, packet->payload);
		clock->crystal_mask = 0;
	} else if (clock->tsc == TW_UNKNOWN) {
		return;
	} else if (packet->type == TW_PACKET_TMA) {
		clock->crystal_origin = clock->base - TW_MIN(clock->base, (uint64_t)packet->detail);
		clock->crystal_ticks = 0;
		clock->crystal = (uint32_t)packet->payload;
		clock->crystal_mask = TMA_CRYSTAL_MASK;
	} else if (packet->type == TW_PACKET_MTC) {
		advance_crystal(clock, (uint32_t)packet->payload);
	} else if (packet->type == TW_PACKET_CYC && clock->core_ratio) {
		clock->cycle_ticks +=
			(packet->payload << 8) * clock->options.nom_freq / clock->core_ratio;
		clock->tsc = clock->base + (clock->cycle_ticks >> 8);
	}
}

uint64_t tw_time_from_tsc(const struct tw_time_scale *scale, uint64_t tsc)
{
	if (!scale->multiplier || tsc == TW_UNKNOWN)
		return TW_UNKNOWN;
	tsc |= scale->reference & ~tw_low_bits(TSC_BITS);
	return scale->zero_ns + (uint64_t)((wide)tsc * scale->multiplier >> (scale->shift & 63));
}

uint64_t tw_time_to_tsc(const struct tw_time_scale *scale, uint64_t time_ns)
{
	// The zero is often negative, as an unsigned number that wraps.
	uint64_t elapsed = time_ns - scale->zero_ns;
	if (!scale->multiplier || (int64_t)elapsed < 0)
		return 0;
	return (uint64_t)((((wide)elapsed << (scale->shift & 63)) + scale->multiplier - 1) /
			  scale->multiplier) &
	       tw_low_bits(TSC_BITS);
}
