#include "flow/sync.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define PATTERN 0x8202820282028202

static bool is_psb(struct tw_bytes bytes, size_t at)
{
	const uint8_t *p = bytes.data + at;
	size_t left = bytes.size - at;
	return left >= TW_PSB_BYTES && tw_load(p, 8) == PATTERN && tw_load(p + 8, 8) == PATTERN &&
	       (left < TW_SYNC_LOOKAHEAD_BYTES ||
		tw_load(p + TW_PSB_BYTES, 2) != (uint16_t)PATTERN);
}

// Every PSB covers one whole word of any grid of eight bytes, in one of two phases.
size_t tw_sync_find_portable(struct tw_bytes bytes, size_t from, size_t to)
{
	for (size_t grid = from; grid < to + 8 && grid + 8 <= bytes.size; grid += 8) {
		uint64_t word = tw_load(bytes.data + grid, 8);
		if (word != PATTERN && word != __builtin_bswap64(PATTERN))
			continue;
		for (size_t at = grid > from ? grid - 7 : grid; at <= grid && at < to; at++)
			if (is_psb(bytes, at))
				return at;
	}
	return to;
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static size_t find_avx2(struct tw_bytes bytes, size_t from,
							size_t to)
{
	// The two phases differ only in the top bit of each byte.
	const __m256i top_bits = _mm256_set1_epi8((char)0x80),
		      wanted = _mm256_set1_epi8((char)TW_EXT_PSB);
	size_t at = from;
	for (; at < to && at + 72 <= bytes.size; at += 64) {
		__m256i low = _mm256_or_si256(
			_mm256_loadu_si256((const void *)(bytes.data + at + 8)), top_bits);
		__m256i high = _mm256_or_si256(
			_mm256_loadu_si256((const void *)(bytes.data + at + 40)), top_bits);
		if (!_mm256_movemask_epi8(_mm256_or_si256(_mm256_cmpeq_epi64(low, wanted),
							  _mm256_cmpeq_epi64(high, wanted))))
			continue;
		size_t end = TW_MIN(at + 64, to), found = tw_sync_find_portable(bytes, at, end);
		if (found < end)
			return found;
	}
	return at < to ? tw_sync_find_portable(bytes, at, to) : to;
}
#endif

size_t tw_sync_find(struct tw_bytes bytes, size_t from, size_t to)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2"))
		return find_avx2(bytes, from, to);
#endif
	return tw_sync_find_portable(bytes, from, to);
}
