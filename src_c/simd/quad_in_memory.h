// Quads, for instruction sets that cannot multiply a vector by one lane of another.
//
// A quad is 16 consecutive bytes of a row of the GEMM's A: four float32 elements, each of which is
// to multiply whole vectors of B. NEON holds a quad in a register. Here it stays in memory, and
// each element is broadcast from there when it is needed.
#pragma once

#ifndef PROVIDES_F32_VECTORS
#error "include a float32 vocabulary first, such as simd/avx2.h"
#endif

typedef const float *quad;

INLINE quad quad_load(const void *from) { return from; }
// Reads one element only, so only lane 0 of the result may be used.
INLINE quad quad_load_one(const void *from) { return from; }
// sum + a * b[lane], where `lane` is a constant.
INLINE vec vec_fma_lane(vec sum, vec a, quad b, int lane) {
    return vec_fma(sum, a, vec_splat(b[lane]));
}
