// Weighted sums of pixels, for resizing and warping: see ag_taps.
//
// Both kernels are compiled for the usual numbers of taps, which then stay in registers, and once
// more for any number.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/f32_vectors.h"
#include "kernels/math/masks.h"

enum { MOVED = 0, ANY_TAPS = -1, MAX_HELD_TAPS = 4 };  // the first two stand for a number of taps

_Static_assert(AG_TAP_PADDING % LANES == 0, "the tables hold whole vectors");

#define WITH_TAPS(taps, function, ...)       \
    do {                                     \
        if (!(taps)->weights) {              \
            function(MOVED, __VA_ARGS__);    \
        } else if ((taps)->count == 2) {     \
            function(2, __VA_ARGS__);        \
        } else if ((taps)->count == 4) {     \
            function(4, __VA_ARGS__);        \
        } else {                             \
            function(ANY_TAPS, __VA_ARGS__); \
        }                                    \
    } while (0)

// ---- With vectors along the channels

typedef struct blended_pixel {
    char *to;
    const char *sources[MAX_HELD_TAPS];
    vec weights[MAX_HELD_TAPS];
} blended_pixel;

// With `resumes`, it adds to what is there.
INLINE void blend_step(int64_t offset, int lanes, const blended_pixel *pixel, int held,
                       bool resumes) {
    vec sum = load_lanes(pixel->sources[0] + offset, lanes);
    if (resumes) {
        sum = vec_fma(load_lanes(pixel->to + offset, lanes), sum, pixel->weights[0]);
    } else if (held != MOVED) {
        sum *= pixel->weights[0];
    }
    EACH (t, held - 1) {
        sum =
            vec_fma(sum, load_lanes(pixel->sources[t + 1] + offset, lanes), pixel->weights[t + 1]);
    }
    store_lanes(pixel->to + offset, sum, lanes);
}

// Takes `held` taps, from entry `at` of the tables on.
INLINE void blend_pixel(int held, bool resumes, char *to, const char *from, int64_t stride,
                        const ag_taps *taps, int64_t at, int64_t channels) {
    blended_pixel pixel = {.to = to};
    const int count = held == MOVED ? 1 : held;
    EACH (t, count) {
        pixel.sources[t] = from + (taps->indices[at + t * taps->pitch] - taps->origin) * stride;
        if (held != MOVED) pixel.weights[t] = vec_splat(taps->weights[at + t * taps->pitch]);
    }
    EACH_VECTOR(channels, blend_step, &pixel, held, resumes);
}

INLINE void blend_each_pixel(int count, char *to, const char *from, const ag_taps *taps,
                             ag_loop pixels, int64_t channels) {
    const int64_t stride = pixels.from_stride;
    for (int64_t i = 0; i < pixels.count; i++) {
        char *pixel = to + i * pixels.to_stride;
        if (taps->kept && !taps->kept[i]) {
            __builtin_memset(pixel, 0, (size_t)channels * ELEMENT_BYTES);
        } else if (count != ANY_TAPS) {
            blend_pixel(count, false, pixel, from, stride, taps, i, channels);
        } else {
            blend_pixel(1, false, pixel, from, stride, taps, i, channels);
            int64_t t = 1;
            for (; t + 3 <= taps->count; t += 3) {
                blend_pixel(3, true, pixel, from, stride, taps, t * taps->pitch + i, channels);
            }
            for (; t < taps->count; t++) {
                blend_pixel(1, true, pixel, from, stride, taps, t * taps->pitch + i, channels);
            }
        }
    }
}

static void blend_pixels(char *to, const char *from, const ag_taps *given, ag_loop pixels,
                         int64_t channels) {
    const ag_taps taps = *given;  // a copy, so that the stores cannot alias it
    WITH_TAPS(&taps, blend_each_pixel, to, from, &taps, pixels, channels);
}

// ---- With vectors along a row

// The inputs of one vector of results.
typedef struct tap_source {
    bool has_window;
    const float *from;
    int32_t origin;
    vec window[2];
} tap_source;

INLINE vec read_tap(const tap_source *source, const int32_t *indices) {
    const ivec places = ivec_load(indices) - source->origin;
    return source->has_window ? vec_pick(source->window[0], source->window[1], places)
                              : vec_gather(source->from, places);
}

INLINE void element_step(int64_t offset, int lanes, int count, bool has_windows, char *to,
                         const float *from, const ag_taps *taps) {
    const int64_t i = (int64_t)((uint64_t)offset / ELEMENT_BYTES);
    tap_source source = {.has_window = has_windows, .from = from, .origin = taps->origin};
    if (has_windows) {
        source.origin = taps->windows[(uint64_t)i / LANES];
        EACH (v, 2) source.window[v] = vec_load(from + (source.origin - taps->origin) + v * LANES);
    }
    vec sum = read_tap(&source, taps->indices + i);
    if (count != MOVED) sum *= vec_load(taps->weights + i);
    EACH (t, count - 1) {
        const int64_t at = (t + 1) * taps->pitch + i;
        sum = vec_fma(sum, read_tap(&source, taps->indices + at), vec_load(taps->weights + at));
    }
    for (int64_t t = 1; count == ANY_TAPS && t < taps->count; t++) {
        const int64_t at = t * taps->pitch + i;
        sum = vec_fma(sum, read_tap(&source, taps->indices + at), vec_load(taps->weights + at));
    }
    if (!has_windows && taps->kept) sum = masked(sum, ivec_load(taps->kept + i));
    store_lanes(to + offset, sum, lanes);
}

INLINE void blend_row(int count, bool has_windows, char *to, const float *from, const ag_taps *taps,
                      int64_t width) {
    EACH_VECTOR(width, element_step, count, has_windows, to, from, taps);
}

static void blend_elements(char *to, const char *from, const ag_taps *given, int64_t count) {
    const ag_taps taps = *given;
    AG_ASSERT(!taps.windows || !taps.kept);
    const float *row = (const float *)from;
    if (!taps.windows) {
        WITH_TAPS(&taps, blend_row, false, to, row, &taps, count);
        return;
    }
    float padded[2 * LANES];
    if (taps.row_length < 2 * LANES) {
        EACH (v, 2) {
            const int left = (int)taps.row_length - v * LANES;
            const vec part = left > 0 ? vec_load_first(row + v * LANES, left < LANES ? left : LANES)
                                      : vec_splat(0);
            vec_store(padded + v * LANES, part);
        }
        row = padded;
    }
    WITH_TAPS(&taps, blend_row, true, to, row, &taps, count);
}
