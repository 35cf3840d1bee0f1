// Pixels as weighted sums of others, for resizing and warping: see ag_blend.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/f32_vectors.h"

INLINE void blend_step(int64_t offset, int lanes, char *to, const char *from, const ag_blend *how,
                       int taps) {
    vec sum = load_lanes(from + how->offsets[0] + offset, lanes) * how->weights[0];
    EACH (i, taps - 1) {
        sum = vec_fma(sum, load_lanes(from + how->offsets[i + 1] + offset, lanes),
                      vec_splat(how->weights[i + 1]));
    }
    store_lanes(to + offset, sum, lanes);
}

static void blend(char *to, int64_t to_stride, const char *from, const ag_blend *blends,
                  int64_t count, int64_t channels) {
    for (int64_t i = 0; i < count; i++) {
        char *pixel = to + i * to_stride;
        ag_blend how = blends[i];
        if (how.taps) {
            WITH_CONSTANT(taps, how.taps, AG_MAX_BLEND_TAPS,
                          EACH_VECTOR(channels, blend_step, pixel, from, &how, taps));
        } else {
            __builtin_memset(pixel, 0, (size_t)channels * ELEMENT_BYTES);
        }
    }
}
