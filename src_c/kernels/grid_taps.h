// The taps of points in an image, a vector of points at a time: see ag_grid_points.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/f32_vectors.h"
#include "kernels/math/clamp.h"
#include "kernels/math/masks.h"

enum { MAX_AXIS_TAPS = 4 };

// What turns coordinates along one axis into taps.
typedef struct grid_scale {
    float length;  // in pixels, from -1 to 1
    float margin;  // from -1 to the centre of the first pixel
    float last;    // pixel
    // Coordinates are clamped to this far from the image. Unless it is reflected, all that is
    // further out gives the same result.
    float reach;
} grid_scale;

INLINE grid_scale grid_scale_of(int32_t size, ag_sampling how) {
    grid_scale scale = {.margin = how.align_corners ? 0 : 0.5f,
                        .last = (float)(size - 1),
                        .reach = how.border == AG_BORDER_REFLECT ? 0x1p30f : MAX_AXIS_TAPS};
    // Beyond 2^24, the conversion may have rounded up.
    if ((int64_t)scale.last >= size) scale.last *= 1 - 0x1p-24f;
    scale.length = scale.last + 2 * scale.margin;
    return scale;
}

INLINE vec reflected(vec pixel, const grid_scale *scale) {
    const float period = 2 * scale->length;
    vec distance = vec_abs(pixel + scale->margin);
    distance -= vec_floor(distance / period) * period;
    return scale->length - scale->margin - vec_abs(distance - scale->length);
}

// Keys's cubic convolution, with a = -0.75, for taps at -1, 0, 1 and 2.
INLINE void cubic_weights(vec *weights, vec fraction) {
    const vec distances[] = {fraction, 1.0f - fraction};
    EACH (side, 2) {
        const vec near = distances[side];
        const vec far = distances[1 - side];
        weights[1 + side] = (1.25f * near - 2.25f) * near * near + 1.0f;
        weights[3 * side] = -0.75f * near * far * far;
    }
}

// Returns the mask of the points that reach the image. A tap outside it is moved to the edge.
INLINE ivec axis_taps(int count, ivec *indices, vec *weights, vec x, const grid_scale *scale,
                      int32_t step, ag_border border) {
    x = (x + 1.0f) * (0.5f * scale->length) - scale->margin;
    x = select_lanes(MASK(x == x), x, vec_splat(-scale->reach));
    x = clamp(x, -scale->reach, scale->last + scale->reach);
    const vec base = count == 1 ? vec_round(x) : vec_floor(x);
    if (count == 4) {
        cubic_weights(weights, x - base);
    } else if (count == 2) {
        weights[1] = x - base;
        weights[0] = 1.0f - weights[1];
    } else {
        weights[0] = vec_splat(1);
    }
    ivec reaches = ivec_splat(border == AG_BORDER_ZEROS ? 0 : -1);
    EACH (t, count) {
        vec pixel = base + (float)(t - (count == 4));
        if (border == AG_BORDER_REFLECT && scale->length > 0) pixel = reflected(pixel, scale);
        const vec within = clamp(pixel, 0, scale->last);
        if (border == AG_BORDER_ZEROS) {
            weights[t] = masked(weights[t], MASK(pixel == within));
            reaches |= MASK(weights[t] != 0.0f);
        }
        indices[t] = ivec_of_reals(within) * step;
    }
    return reaches;
}

// Each axis multiplies the taps that the earlier ones have left in the tables.
INLINE void add_axis_taps(int count, const ag_grid_points *points, int axis, int64_t earlier) {
    const ag_grid_axis along = points->axes[axis];
    const grid_scale scale = grid_scale_of(along.size, points->how);
    for (int64_t i = 0; i < points->count; i += LANES) {
        ivec indices[MAX_AXIS_TAPS];
        vec weights[MAX_AXIS_TAPS];
        const ivec reaches = axis_taps(count, indices, weights, vec_load(along.coordinates + i),
                                       &scale, along.step, points->how.border);
        ivec_store(points->kept + i, axis ? reaches & ivec_load(points->kept + i) : reaches);
        for (int64_t e = 0; e < earlier; e++) {
            const int64_t from = e * points->pitch + i;
            const ivec index = axis ? ivec_load(points->indices + from) : ivec_splat(0);
            const vec weight = axis ? vec_load(points->weights + from) : vec_splat(1);
            EACH (t, count) {
                const int64_t to = from + t * earlier * points->pitch;
                ivec_store(points->indices + to, index + indices[t]);
                vec_store(points->weights + to, weight * weights[t]);
            }
        }
    }
}

static void find_taps(const ag_grid_points *given) {
    const ag_grid_points points = *given;  // a copy, so that the stores cannot alias it
    int64_t earlier = 1;
    for (int axis = 0; axis < points.axis_count; axis++) {
        switch (points.how.interpolation) {
        case AG_NEAREST: add_axis_taps(1, &points, axis, earlier); break;
        case AG_LINEAR: add_axis_taps(2, &points, axis, earlier); break;
        case AG_CUBIC: add_axis_taps(4, &points, axis, earlier); break;
        }
        earlier *= ag_taps_of(points.how.interpolation);
    }
}
