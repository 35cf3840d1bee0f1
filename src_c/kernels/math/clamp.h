// Clamping to bounds. NaN stays NaN.
#pragma once

#include "kernels/vectors.h"

INLINE vec clamp(vec x, float low, float high) {
    return vec_at_most(vec_at_least(x, vec_splat(low)), vec_splat(high));
}

// An epilogue's bounds. Applying one costs as much as a step of a sum, so it pays to skip those
// that are infinite.
typedef struct clamp_bounds {
    bool has_low, has_high;
    float low, high;
} clamp_bounds;

INLINE clamp_bounds clamp_bounds_of(const ag_epilogue *epilogue) {
    AG_ASSERT(epilogue->low <= epilogue->high);
    return (clamp_bounds){
        .has_low = epilogue->low > -INFINITY,
        .has_high = epilogue->high < INFINITY,
        .low = epilogue->low,
        .high = epilogue->high,
    };
}

INLINE void clamp_all(vec *values, int count, const clamp_bounds *bounds) {
    if (bounds->has_low) {
        EACH (i, count) values[i] = vec_at_least(values[i], vec_splat(bounds->low));
    }
    if (bounds->has_high) {
        EACH (i, count) values[i] = vec_at_most(values[i], vec_splat(bounds->high));
    }
}
