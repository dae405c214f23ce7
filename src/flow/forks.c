#include "flow/forks.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTORS __attribute__((target("avx2,bmi2")))

VECTORS static inline __m256i load_pair(const struct tw_span_fork *forks, uint32_t high,
					uint32_t low)
{
	return _mm256_loadu2_m128i((const __m128i *)&forks[high], (const __m128i *)&forks[low]);
}

VECTORS static inline unsigned signs_of(__m256i lanes)
{
	return (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(lanes));
}

// The oldest span is in the highest lane. Whole forks are loaded and transposed, since gathers are
// no faster than the plain loop.
VECTORS static size_t follow(const struct tw_span_run *run, const uint32_t *next, size_t count,
			     struct tw_fork_sum *sum)
{
	const struct tw_span_fork *forks = run->forks;
	const __m256i least = _mm256_set1_epi32(1),
		      most = _mm256_set1_epi32((int)run->span_count - 1);
	__m256i counts = _mm256_setzero_si256();
	uint64_t bits = sum->bits;
	uint32_t first = next[-1], last = first;
	size_t taken = 0;
	for (; taken + TW_FORKS_AT_ONCE <= count; taken += TW_FORKS_AT_ONCE) {
		// Any number may be there, so those that name forks are first kept within the
		// table.
		__m256i numbers = _mm256_loadu_si256((const __m256i *)(next + taken)),
			kept = _mm256_max_epu32(_mm256_min_epu32(numbers, most), least);
		uint32_t at[TW_FORKS_AT_ONCE];
		_mm256_storeu_si256((__m256i *)at, kept);
		__m256i a = load_pair(forks, at[2], at[6]), b = load_pair(forks, at[1], at[5]),
			c = load_pair(forks, at[0], at[4]), d = load_pair(forks, last, at[3]),
			ways_ab = _mm256_unpacklo_epi32(a, b),
			ways_cd = _mm256_unpacklo_epi32(c, d),
			rest_ab = _mm256_unpackhi_epi32(a, b),
			rest_cd = _mm256_unpackhi_epi32(c, d),
			order = _mm256_set_epi32(0, 1, 2, 3, 4, 5, 6, 7),
			wanted = _mm256_permutevar8x32_epi32(kept, order),
			passes =
				_mm256_cmpeq_epi32(wanted, _mm256_unpacklo_epi64(ways_ab, ways_cd)),
			jumps = _mm256_cmpeq_epi32(wanted, _mm256_unpackhi_epi64(ways_ab, ways_cd));
		if (signs_of(_mm256_or_si256(passes, jumps) & _mm256_cmpeq_epi32(numbers, kept)) !=
		    0xff)
			break;
		unsigned shown =
			signs_of(_mm256_slli_epi32(_mm256_unpackhi_epi64(rest_ab, rest_cd), 31));
		bits = bits << __builtin_popcount(shown) | _pext_u32(signs_of(jumps), shown);
		counts = _mm256_add_epi32(counts, _mm256_unpacklo_epi64(rest_ab, rest_cd));
		last = at[TW_FORKS_AT_ONCE - 1];
	}
	// Those are the counts of the spans that were left, and not of those that were entered.
	__m128i half =
		_mm_add_epi32(_mm256_castsi256_si128(counts), _mm256_extracti128_si256(counts, 1));
	half = _mm_hadd_epi32(half, half);
	sum->instructions += (uint32_t)_mm_cvtsi128_si32(_mm_hadd_epi32(half, half)) +
			     forks[last].count - forks[first].count;
	sum->bits = bits;
	return taken;
}
#endif

size_t tw_forks_follow_widely(const struct tw_span_run *run, const uint32_t *next, size_t count,
			      struct tw_fork_sum *sum)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
		return follow(run, next, count, sum);
#endif
	return 0;
}
