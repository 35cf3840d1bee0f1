#include "targets/targets.h"

#ifdef __x86_64__
#include <immintrin.h>

#define FEATURES "avx2,fma,f16c"
BEGIN_TARGET(FEATURES, FEATURES)
#include "simd/avx2.h"
#include "simd/x86_bytes.h"

#include "kernels/all_integer.h"
END_TARGET

const ag_integer_kernels ag_avx2_bytes = {ALL_INTEGER_KERNELS};
#endif
