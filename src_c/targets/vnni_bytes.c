#include "targets/targets.h"

#ifdef __x86_64__
#include <immintrin.h>

#define FEATURES "avx512f,avx512dq,avx512bw,avx512vl,fma,f16c,avx512vnni"
BEGIN_TARGET(FEATURES, FEATURES)
#include "simd/vnni_bytes.h"

#include "kernels/all_integer.h"
END_TARGET

const ag_integer_kernels ag_vnni_bytes = {ALL_INTEGER_KERNELS};
#endif
