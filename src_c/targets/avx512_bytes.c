#include "targets/targets.h"

#ifdef __x86_64__
#include <immintrin.h>

#define FEATURES "avx512f,avx512dq,avx512bw,avx512vl,fma,f16c"
BEGIN_TARGET(FEATURES, FEATURES)
#include "simd/avx512.h"
#include "simd/x86_bytes.h"

#include "kernels/all_integer.h"
END_TARGET

const ag_integer_kernels ag_avx512_bytes = {ALL_INTEGER_KERNELS};
#endif
