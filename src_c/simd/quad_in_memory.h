// A quad is four consecutive floats, each of which is to multiply whole vectors. Instruction sets
// with no multiply by lane leave them in memory and broadcast from there.
#pragma once

typedef const float *quad;

INLINE quad quad_load(const void *from) { return from; }
INLINE quad quad_load_one(const void *from) { return from; }
INLINE vec vec_fma_lane(vec sum, vec a, quad b, int lane) {
    return vec_fma(sum, a, vec_splat(b[lane]));
}
