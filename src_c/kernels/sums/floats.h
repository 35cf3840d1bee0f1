// What sums/f32.h and sums/f16.h have in common. Targets include one of those, not this.
#pragma once

#include "kernels/math/clamp.h"
#include "kernels/sums/tile.h"

#define PROVIDES_SUM_FMA

// A vector of sums, or of the operands that are multiplied into them.
typedef vec sum_vec;

// Whether each pixel of a depthwise input has room for whole vectors. Floats are read from the
// caller's own array, where it has not.
enum { INPUTS_ARE_PADDED = false };

// Tiles load everything with vec_load. This gives the loaded bits the type of the sums.
INLINE sum_vec as_sum_vec(vec bits) { return bits; }

// sum + x * weights, for the depthwise kernel.
INLINE sum_vec sum_fma(sum_vec sum, sum_vec x, sum_vec weights) { return vec_fma(sum, x, weights); }

// sum + x[lane] * weights, for the GEMM.
INLINE sum_vec sum_fma_lane(sum_vec sum, sum_vec weights, quad x, int lane) {
    return vec_fma_lane(sum, weights, x, lane);
}

// The steps of a float epilogue that come after the bias.
typedef struct float_epilogue {
    const char *addend;
    clamp_bounds bounds;
} float_epilogue;

INLINE float_epilogue float_epilogue_of(const ag_epilogue *epilogue) {
    AG_ASSERT(!epilogue->multipliers);
    return (float_epilogue){.addend = epilogue->addend, .bounds = clamp_bounds_of(epilogue)};
}

// Row r goes to out + shift + offsets[r], and its addend is equally far from `epilogue->addend`.
INLINE void add_clamp_and_store(sum_vec *sums, tile_shape shape, const float_epilogue *epilogue,
                                char *out, int64_t shift, const int64_t *offsets) {
    if (__builtin_expect(epilogue->addend != NULL, 0)) {
        EACH (r, shape.rows) {
            const char *addend = opaque(epilogue->addend + shift + offsets[r]);
            EACH (v, shape.vectors) {
                sums[r * shape.vectors + v] +=
                    load_lanes(addend + v * VECTOR_BYTES, lanes_of(shape, v));
            }
        }
    }
    clamp_all(sums, shape.rows * shape.vectors, &epilogue->bounds);
    store_tile(sums, shape, (char *)opaque(out + shift), offsets);
}
