#include "targets/targets.h"

#ifdef __x86_64__
#include <immintrin.h>

#define FEATURES "avx512f,avx512dq,avx512bw,avx512vl,fma,f16c"
BEGIN_TARGET(FEATURES, FEATURES)
#include "simd/avx512.h"

#include "kernels/all.h"
END_TARGET

const ag_kernels ag_avx512_kernels = {.last_cache_bytes = 16 << 20, ALL_KERNELS};
#endif
