// Writing the commonest packets with all state in registers. For the encoder and the lowering
// alone.
#ifndef TW_FLOW_BURST_H
#define TW_FLOW_BURST_H

#include "flow/packet.h"

#define SHORT_TNT_BITS 6

static inline enum tw_ip_compression compression_for(uint64_t address, uint64_t last)
{
	if (address == TW_UNKNOWN)
		return TW_IP_SUPPRESSED;
	// perf takes a last address of 0 to mean that there is none.
	if (last && !((address ^ last) >> 16))
		return TW_IP_UPDATE_16;
	if (last && !((address ^ last) >> 32))
		return TW_IP_UPDATE_32;
	return tw_sign_extend_48(address) == address ? TW_IP_SIGNED_48 : TW_IP_FULL;
}

// The choice among clones is made before ThreadSanitizer has started.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define WIDE __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define WIDE
#endif
#define INLINE __attribute__((always_inline)) static inline
// Eight packets' worth. A path's outcomes and a return's can be added to fewer.
#define MANY_OUTCOMES 48

// In the functions below, `bits` is a 1 and then the outcomes that wait, the oldest highest. Only
// branches move `at` and the stack's top: where speculative store bypass is disabled, a store whose
// address is computed from a load holds up every later load.

// Takes the outcomes of that many packets, and gives them from bit 47 down, below a 1.
INLINE uint64_t take_oldest(uint64_t *bits, unsigned packets)
{
	unsigned rest = 63 - (unsigned)__builtin_clzll(*bits) - SHORT_TNT_BITS * packets;
	uint64_t taken = *bits >> rest << (MANY_OUTCOMES - SHORT_TNT_BITS * packets),
		 stop = UINT64_C(1) << rest;
	*bits = stop | (*bits & (stop - 1));
	return taken;
}

// Writes from none to eight packets, with no branch. It stores eight bytes.
INLINE uint8_t *put_packets(uint8_t *at, uint64_t *bits, unsigned packets)
{
	uint64_t bytes = take_oldest(bits, packets);
	bytes = (bytes & 0xffffff) | (bytes >> 24 & 0xffffff) << 32;
	bytes = (bytes & 0x00000fff00000fff) | (bytes & 0x00fff00000fff000) << 4;
	bytes = (bytes & 0x003f003f003f003f) << 1 | (bytes & 0x0fc00fc00fc00fc0) << 3;
	bytes = __builtin_bswap64(bytes | 0x8080808080808080);
	memcpy(at, &bytes, sizeof bytes);
	return at + packets;
}

INLINE uint8_t *put_oldest(uint8_t *at, uint64_t *bits, unsigned packets)
{
	if (packets != 1)
		return put_packets(at, bits, packets);
	*at = (uint8_t)(take_oldest(bits, 1) >> (MANY_OUTCOMES - SHORT_TNT_BITS) << 1);
	return at + 1;
}

INLINE uint8_t *put_tip(uint8_t *at, uint64_t bits, uint64_t target, uint64_t last)
{
	while (bits >> SHORT_TNT_BITS > 1)
		at = put_oldest(at, &bits, 1);
	if (bits > 1)
		*at++ = (uint8_t)(bits << 1);
	memcpy(at + 1, &target, sizeof target);
	if (TW_LIKELY((target ^ last) <= UINT16_MAX && last)) {
		*at = TW_OP_TIP | TW_IP_UPDATE_16 << 5;
		return at + 3;
	}
	if (TW_LIKELY((target ^ last) <= UINT32_MAX && last)) {
		*at = TW_OP_TIP | TW_IP_UPDATE_32 << 5;
		return at + 5;
	}
	enum tw_ip_compression compression = compression_for(target, 0);
	*at = (uint8_t)(TW_OP_TIP | compression << 5);
	return at + 1 + tw_ip_bytes(compression);
}

#endif
