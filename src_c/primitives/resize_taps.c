#include "primitives/resize_taps.h"

#include <math.h>

#include "runtime/error.h"
#include "runtime/integers.h"
#include "steps/limits.h"

// ---- Positions

double ag_as_in_float32(double x, double limit) { return fabs(x) < limit ? (float)x : x; }

static double unscaled(const ag_resized_axis *along, double x) {
    const double quotient = x * along->denominator / along->numerator;
    return along->is_inexact ? ag_as_in_float32(quotient, 0x1p20) : quotient;
}

// The region's ends are float32, and stand for numbers such as 0.6.
static double cropped(const ag_resized_axis *along, double i) {
    const double share = along->new_size > 1 ? i / (double)(along->new_size - 1) : 0.5;
    const double place = along->start * (1 - share) + along->end * share;
    return ag_as_in_float32(place * (double)(along->size - 1), 0x1p20);
}

bool ag_is_cropped_outside(const ag_resized_axis *along, int64_t i) {
    const double x = cropped(along, (double)i);
    return x < 0 || x > (double)(along->size - 1);
}

static double coordinate(const ag_resized_axis *along, ag_coordinates kind, double i) {
    const double last = (double)(along->size - 1);
    const double new_last = (double)(along->new_size - 1);
    switch (kind) {
    case AG_HALF_PIXEL: return unscaled(along, i + 0.5) - 0.5;
    case AG_HALF_PIXEL_SYMMETRIC: return unscaled(along, i - new_last / 2) + last / 2;
    case AG_PYTORCH_HALF_PIXEL: return new_last > 0 ? unscaled(along, i + 0.5) - 0.5 : 0;
    case AG_TF_HALF_PIXEL: return unscaled(along, i + 0.5);
    case AG_ALIGN_CORNERS: return i * last / fmax(new_last, 1);
    case AG_ASYMMETRIC: return unscaled(along, i);
    case AG_IN_REGION: return fmin(fmax(cropped(along, i), 0), last);
    }
    AG_UNREACHABLE();
}

static double nearest(const ag_resized_axis *along, ag_nearness kind, double x) {
    switch (kind) {
    case AG_PREFER_FLOOR: return ceil(x - 0.5);
    case AG_PREFER_CEIL: return floor(x + 0.5);
    case AG_ROUND_DOWN: return floor(x);
    case AG_ROUND_UP: return ceil(x);
    case AG_BY_DIRECTION: return along->numerator >= along->denominator ? floor(x) : ceil(x);
    }
    AG_UNREACHABLE();
}

static int32_t within(const ag_resized_axis *along, double index) {
    return (int32_t)fmin(fmax(index, 0), (double)(along->size - 1));
}

// ---- Weights

// How many times wider than usual the filter is.
static double widening(const ag_resize_filter *filter, const ag_resized_axis *along) {
    return filter->antialias ? fmax(along->denominator / along->numerator, 1) : 1;
}

// The width of the filter, in elements.
static int64_t support(const ag_resize_filter *filter, const ag_resized_axis *along) {
    const int taps = ag_taps_of((ag_interpolation)filter->interpolation);
    return taps == 1 ? 1 : (int64_t)ceil(taps * widening(filter, along));
}

// A triangle, or Keys's cubic convolution.
static double weight_at(const ag_resize_filter *filter, double distance) {
    if (filter->interpolation == AG_LINEAR) return fmax(1 - distance, 0);
    const double a = filter->cubic_coefficient;
    if (distance < 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

// The entries of one result in the tables.
typedef struct entries {
    int32_t *indices;
    float *weights;
    int64_t count;
    int64_t pitch;
} entries;

// A tap with no weight would still turn an infinity into NaN. So each that is left over takes half
// of an earlier one's.
static void fill_spare_taps(const entries *taps, int64_t used) {
    for (int64_t t = used; t < taps->count; t++) {
        const int64_t shared = (t - used) * taps->pitch;
        taps->weights[shared] /= 2;
        taps->weights[t * taps->pitch] = taps->weights[shared];
        taps->indices[t * taps->pitch] = taps->indices[shared];
    }
}

static void weigh(const ag_resize_filter *filter, const ag_resized_axis *along, double x,
                  const entries *taps) {
    const double wider = widening(filter, along);
    const double radius = wider * ag_taps_of((ag_interpolation)filter->interpolation) / 2;
    const double first = floor(x - radius) + 1;
    int64_t used = 0;
    double total = 0;
    double merged = 0;  // the weight of the last entry, as taps beyond an edge share one
    for (int64_t t = 0, count = support(filter, along); t < count; t++) {
        const double place = first + (double)t;
        const int32_t index = within(along, place);
        const double weight = weight_at(filter, fabs(place - x) / wider);
        if (weight == 0 || (filter->excludes_outside && index != place)) continue;
        const bool is_new = !used || taps->indices[(used - 1) * taps->pitch] != index;
        used += is_new;
        merged = is_new ? weight : merged + weight;
        taps->indices[(used - 1) * taps->pitch] = index;
        taps->weights[(used - 1) * taps->pitch] = (float)merged;
        total += weight;
    }
    for (int64_t t = 0; t < used; t++) {
        taps->weights[t * taps->pitch] = (float)(taps->weights[t * taps->pitch] / total);
    }
    if (!used) {
        taps->indices[0] = within(along, x);
        taps->weights[used++] = 1;
    }
    fill_spare_taps(taps, used);
}

// ---- The tables

static bool changes(const ag_resized_axis *along) {
    return along->numerator != along->denominator || along->start != 0 || along->end != 1;
}

static ag_status check_sizes(const ag_resized_axis *along) {
    AG_REQUIRE(along->size < INT32_MAX && along->new_size < INT32_MAX,
               "an axis of size %" PRId64 " cannot be resized to %" PRId64 ": the limit is 2**31",
               along->size, along->new_size);
    return AG_OK;
}

// `weights` is NULL if there are to be none.
static ag_status take_tables(ag_builder *builder, int64_t size, int32_t **indices,
                             float **weights) {
    ag_region *region = builder->is_early ? &builder->transient : &builder->region;
    AG_TAKE(*indices, region, size);
    if (weights) AG_TAKE(*weights, region, size);
    return AG_OK;
}

ag_taps ag_resize_taps(ag_builder *builder, const ag_resize_filter *filter,
                       const ag_resized_axis *along) {
    if (!changes(along) || !ag_note(builder, check_sizes(along))) return (ag_taps){0};
    const bool weighs = filter->interpolation != AG_NEAREST;
    const int64_t count = ag_min(support(filter, along), along->size);
    const int64_t pitch = ag_round_up(along->new_size, AG_TAP_PADDING);
    builder->early_operations += (double)support(filter, along) * (double)pitch;
    if (!ag_note(builder, ag_check_operations(builder->early_operations))) return (ag_taps){0};
    int32_t *indices = NULL;
    float *weights = NULL;
    if (!ag_note(builder,
                 take_tables(builder, count * pitch, &indices, weighs ? &weights : NULL))) {
        return (ag_taps){0};
    }
    for (int64_t i = 0; i < pitch; i++) {
        const double x = coordinate(along, (ag_coordinates)filter->coordinates,
                                    (double)ag_min(i, along->new_size - 1));
        if (weighs) {
            weigh(filter, along, x, &(entries){indices + i, weights + i, count, pitch});
        } else {
            indices[i] = within(along, nearest(along, (ag_nearness)filter->nearness, x));
        }
    }
    return (ag_taps){.count = count, .pitch = pitch, .indices = indices, .weights = weights};
}
