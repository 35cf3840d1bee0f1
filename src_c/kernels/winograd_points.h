// The points at which each Winograd (Toom-Cook) transform evaluates its polynomials. The transforms
// of the inputs, the weights and the outputs all follow from them: see kernels/winograd/floats.h.
//
// A transform of n points takes, in this order: (n - 1) / 2 pairs +p and -p, then zero if n is
// even, then infinity. The pairs come from a search for the least amplification of rounding error,
// among numbers short enough for their powers to be exact.
#pragma once

#include <stdbool.h>

#include "simd/compiler.h"

enum { AG_MAX_POINTS = 8, AG_MAX_PAIRS = 3, AG_MAX_OUTPUTS = 6 };

_Static_assert(AG_MAX_PAIRS == (AG_MAX_POINTS - 1) / 2, "the table has every pair of a transform");
_Static_assert(AG_MAX_OUTPUTS < AG_MAX_POINTS, "a transform has more points than outputs");

// The p of each pair, by the number of points.
typedef float ag_point_pairs[AG_MAX_POINTS + 1][AG_MAX_PAIRS];

// Float32 has accuracy to spare, so the first pair is always 1, which saves multiplies.
static const ag_point_pairs ag_float32_pairs = {
    [3] = {1},
    [4] = {1},
    [5] = {1, 0.4375f},
    [6] = {1, 1.5f},
    [7] = {1, 0.25f, 1.5f},
    [8] = {1, 0.5625f, 1.75f},
};

// Without that rule, six points amplify a third as much, and five points 0.6 as much.
static const ag_point_pairs ag_float16_pairs = {
    [3] = {1},
    [4] = {1},
    [5] = {1.25f, 0.4375f},
    [6] = {1.5f, 0.6875f},
};

// Whether the kernels have this transform. One point is the identity, for an axis with one tap.
// Seven outputs would break the accuracy bound.
INLINE bool ag_winograd_exists(int points, int outputs) {
    return points == 1 ? outputs == 1
                       : points <= AG_MAX_POINTS && outputs >= 2 && outputs < points &&
                             outputs <= AG_MAX_OUTPUTS;
}
