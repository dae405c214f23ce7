// What the handlers that use AVX2 share.
#ifndef TW_GPU_VECTOR_H
#define TW_GPU_VECTOR_H

#include "gpu/alu.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR __attribute__((target("avx2,fma,f16c")))
#define INLINE VECTOR __attribute__((always_inline)) static inline

// Every processor that has these two has F16C.
static inline bool tw_gpu_has_vectors(void)
{
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

// Whether a direct operand's lanes lie side by side.
static inline bool tw_gpu_is_packed(const struct tw_gpu_access *access)
{
	const struct tw_gen_operand *operand = &access->operand;
	for (unsigned i = 0; i < access->lanes; i++)
		if (access->places[i] != operand->place + i * tw_gen_type_bytes(operand->type))
			return false;
	return true;
}

#endif
#endif
