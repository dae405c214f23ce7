// What the handlers that use AVX2 share.
#ifndef TW_GPU_VECTOR_H
#define TW_GPU_VECTOR_H

#include "gpu/alu.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR __attribute__((target("avx2,fma")))
#define INLINE VECTOR __attribute__((always_inline)) static inline

static inline bool tw_gpu_has_vectors(void)
{
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

#endif
#endif
