// Every kernel of ag_frame_kernels.
//
// Needs: a vocabulary of pixels.
#pragma once

#ifndef PROVIDES_PIXELS
#error "include a vocabulary of pixels first, such as simd/neon_pixels.h"
#endif

#include "kernels/frame_table.h"

_Static_assert((int)WINDOW_BYTES <= AG_GATHERED_BYTES, "a row has room after it for a window");
_Static_assert(AG_LEVEL == 64, "svec_gather and svec_over_64 scale by a level");

INLINE svec blend_levels(svec first, svec second, svec fraction) {
    return first + svec_scale(second - first, fraction);
}

// ---- Decoding

// Each pixel is clamped before it is blended with others, as when the whole frame is converted
// first. Blending Y, U and V would be cheaper, but gives other colours wherever one saturates.
INLINE void yuv_to_rgb(svec rgb[3], svec y, svec u, svec v, const ag_yuv_factors *factors) {
    enum {
        LUMA_GAIN = AG_LEVEL * AG_WHOLE_WEIGHT / AG_LUMA_UNIT,
        CHROMA_GAIN = AG_LEVEL * AG_WHOLE_WEIGHT / AG_CHROMA_UNIT,
    };
    const svec zero = svec_splat(0);
    y = svec_max(y - svec_splat(factors->black), zero) * svec_splat(LUMA_GAIN);
    y = svec_scale(y, svec_splat(factors->luma));
    u = (u - svec_splat(128)) * svec_splat(CHROMA_GAIN);
    v = (v - svec_splat(128)) * svec_splat(CHROMA_GAIN);
    const svec chroma[] = {
        svec_scale(v, svec_splat(factors->red_v)),
        svec_scale(u, svec_splat(factors->green_u)) + svec_scale(v, svec_splat(factors->green_v)),
        svec_scale(u, svec_splat(factors->blue_u)),
    };
    EACH (c, 3) {
        const svec sum = svec_add_saturated(y, chroma[c]);
        rgb[c] = svec_min(svec_max(sum, zero), svec_splat(255 * AG_LEVEL));
    }
}

// What is constant in one copy of a kernel.
typedef struct line_form {
    ag_pixel_packing packing;
    ag_line_method method;
    bool has_windows;
} line_form;

INLINE bool halves(line_form form) {
    return form.method == AG_HALVE || form.method == AG_HALVE_TWO;
}

// Reads the bytes of a vector of columns in one of the rows, and multiplies them by a level if
// they are colours.
INLINE void read_bytes(svec bytes[8], int row, line_form form, const ag_line_args *args,
                       int64_t column, int64_t pair) {
    const ag_pair_bytes step = ag_pair_bytes_of(form.packing);
    const bool are_colours = !ag_packs_yuv(form.packing);
    const char *from = args->rows[row] + pair * (row ? step.chroma : step.first);
    const uint32_t *offsets = args->offsets[row > 0] + column;
    if (form.has_windows) {
        svec_pick(bytes, from, offsets, svec_load(args->places[row > 0] + column));
        if (are_colours) {
            EACH (k, 8) bytes[k] *= svec_splat(AG_LEVEL);
        }
    } else {
        svec_gather(bytes, from, offsets, are_colours);
    }
}

// Decodes two adjacent pixels for each column of a vector: its first two, or a later `pair`.
INLINE void decode(svec left[3], svec right[3], line_form form, const ag_line_args *args,
                   int64_t column, int64_t pair) {
    const ag_pair_bytes step = ag_pair_bytes_of(form.packing);
    const svec odd = halves(form) ? svec_splat(0) : svec_load(args->odd + column);
    svec bytes[8], more[8];
    read_bytes(bytes, 0, form, args, column, pair);
    // Two pixels' Y, and the chroma of the left one's pair and of the pair after it.
    svec y[2] = {bytes[0], bytes[1]}, u[2], v[2];
    switch (form.packing) {
    case AG_GRAY_OF_1:
    case AG_GRAY_OF_2:
    case AG_COLOURS_OF_3:
    case AG_COLOURS_OF_4:
        EACH (c, ag_planes_of(form.packing)) {
            left[c] = bytes[c];
            right[c] = bytes[step.first / 2 + c];
        }
        return;
    case AG_SEMIPLANAR:
        read_bytes(bytes, 1, form, args, column, pair);
        EACH (i, 2) {
            u[i] = bytes[2 * i];
            v[i] = bytes[2 * i + 1];
        }
        break;
    case AG_PLANAR:
        read_bytes(bytes, 1, form, args, column, pair);
        read_bytes(more, 2, form, args, column, pair);
        EACH (i, 2) {
            u[i] = bytes[i];
            v[i] = more[i];
        }
        break;
    case AG_PACKED_YUYV:
        EACH (i, 2) {
            y[i] = svec_select(odd, bytes[2 * i + 2], bytes[2 * i]);
            u[i] = bytes[4 * i + 1];
            v[i] = bytes[4 * i + 3];
        }
        break;
    default: AG_UNREACHABLE();
    }
    // A halved column is one pair, so its pixels share the work on their chroma.
    u[1] = halves(form) ? u[0] : svec_select(odd, u[1], u[0]);
    v[1] = halves(form) ? v[0] : svec_select(odd, v[1], v[0]);
    yuv_to_rgb(left, y[0], u[0], v[0], &args->yuv);
    yuv_to_rgb(right, y[1], u[1], v[1], &args->yuv);
}

// ---- From a row to a line

// Each of these makes the levels of a vector of columns.

INLINE void interpolate(svec levels[3], line_form form, const ag_line_args *args, int64_t column) {
    svec left[3], right[3];
    decode(left, right, form, args, column, 0);
    const svec fraction = svec_load(args->fractions + column);
    EACH (c, ag_planes_of(form.packing)) levels[c] = blend_levels(left[c], right[c], fraction);
}

INLINE void sample(svec levels[3], line_form form, const ag_line_args *args, int64_t column) {
    svec unused[3];
    decode(levels, unused, form, args, column, 0);
}

INLINE void add_weighted(vec sums[PIXEL_VECTORS], svec levels, const float *weights) {
    vec floats[PIXEL_VECTORS];
    svec_to_floats(floats, levels);
    EACH (v, PIXEL_VECTORS) sums[v] = vec_fma(sums[v], floats[v], vec_load(weights + v * LANES));
}

// The sums are floats, as a column may have thousands of pixels, with weights too small for int16.
INLINE void filter(svec levels[3], line_form form, const ag_line_args *args, int64_t column) {
    vec sums[3][PIXEL_VECTORS];
    EACH (c, 3) {
        EACH (v, PIXEL_VECTORS) sums[c][v] = vec_splat(0);
    }
    for (int64_t pair = 0; pair < args->pairs; pair++) {
        svec left[3], right[3];
        decode(left, right, form, args, column, pair);
        const float *weights = args->weights + 2 * pair * args->width + column;
        EACH (c, ag_planes_of(form.packing)) {
            add_weighted(sums[c], left[c], weights);
            add_weighted(sums[c], right[c], weights + args->width);
        }
    }
    EACH (c, ag_planes_of(form.packing)) levels[c] = svec_of_floats(sums[c]);
}

// Colours are added up as they lie, with no offsets and no weights.
INLINE void halve_colours(svec levels[3], line_form form, const ag_line_args *args,
                          int64_t column) {
    const int pair_bytes = ag_pair_bytes_of(form.packing).first;
    const int64_t offset = args->offsets[0][0] + column * pair_bytes;
    svec upper[4], lower[4];
    svec_add_pairs(upper, args->rows[0] + offset, pair_bytes / 2);
    if (form.method == AG_HALVE) {
        EACH (c, ag_planes_of(form.packing)) levels[c] = upper[c] * svec_splat(AG_LEVEL / 2);
        return;
    }
    svec_add_pairs(lower, args->row_below + offset, pair_bytes / 2);
    EACH (c, ag_planes_of(form.packing)) {
        levels[c] = (upper[c] + lower[c]) * svec_splat(AG_LEVEL / 4);
    }
}

// The compiler sees where both rows have the same chroma, and converts it once.
INLINE void halve_yuv(svec levels[3], line_form form, const ag_line_args *args, int64_t column) {
    svec left[3], right[3];
    decode(left, right, form, args, column, 0);
    EACH (c, 3) levels[c] = svec_mean(left[c], right[c]);
    if (form.method == AG_HALVE) return;
    ag_line_args below = *args;
    below.rows[0] = args->row_below;
    decode(left, right, form, &below, column, 0);
    EACH (c, 3) levels[c] = svec_mean(levels[c], svec_mean(left[c], right[c]));
}

INLINE void halve(svec levels[3], line_form form, const ag_line_args *args, int64_t column) {
    if (ag_packs_yuv(form.packing)) {
        halve_yuv(levels, form, args, column);
    } else {
        halve_colours(levels, form, args, column);
    }
}

INLINE void make_columns(line_form form, const ag_line_args *given) {
    // No store can change a copy, so its fields stay in registers.
    const ag_line_args args = *given;
    for (int64_t column = 0; column < args.width; column += PIXELS) {
        svec levels[3];
        switch (form.method) {
        case AG_FILTER: filter(levels, form, &args, column); break;
        case AG_INTERPOLATE: interpolate(levels, form, &args, column); break;
        case AG_SAMPLE: sample(levels, form, &args, column); break;
        case AG_HALVE:
        case AG_HALVE_TWO: halve(levels, form, &args, column); break;
        }
        EACH (c, ag_planes_of(form.packing)) {
            svec_store(args.line + c * args.width + column, levels[c]);
        }
    }
}

// These three turn the arguments that choose a copy of the kernel into constants.

INLINE void make_line_of(ag_pixel_packing packing, ag_line_method method,
                         const ag_line_args *args) {
    if (args->has_windows) {
        make_columns((line_form){packing, method, true}, args);
    } else {
        make_columns((line_form){packing, method, false}, args);
    }
}

INLINE void make_line_by(ag_line_method method, const ag_line_args *args) {
    switch (args->packing) {
    case AG_GRAY_OF_1: make_line_of(AG_GRAY_OF_1, method, args); return;
    case AG_GRAY_OF_2: make_line_of(AG_GRAY_OF_2, method, args); return;
    case AG_COLOURS_OF_3: make_line_of(AG_COLOURS_OF_3, method, args); return;
    case AG_COLOURS_OF_4: make_line_of(AG_COLOURS_OF_4, method, args); return;
    case AG_SEMIPLANAR: make_line_of(AG_SEMIPLANAR, method, args); return;
    case AG_PLANAR: make_line_of(AG_PLANAR, method, args); return;
    case AG_PACKED_YUYV: make_line_of(AG_PACKED_YUYV, method, args); return;
    }
    AG_UNREACHABLE();
}

static void make_line(const ag_line_args *args) {
    AG_ASSERT(args->width % PIXELS == 0);
    switch (args->method) {
    case AG_FILTER: make_line_by(AG_FILTER, args); return;
    case AG_INTERPOLATE: make_line_by(AG_INTERPOLATE, args); return;
    case AG_SAMPLE: make_line_by(AG_SAMPLE, args); return;
    case AG_HALVE: make_line_by(AG_HALVE, args); return;
    case AG_HALVE_TWO: make_line_by(AG_HALVE_TWO, args); return;
    }
    AG_UNREACHABLE();
}

// ---- On lines

static void mix_planes(int16_t *line, int64_t width, const int16_t weights[3]) {
    svec fractions[3];
    EACH (c, 3) fractions[c] = svec_splat(weights[c]);
    for (int64_t x = 0; x < width; x += PIXELS) {
        svec sum = svec_splat(0);
        EACH (c, 3) sum += svec_scale(svec_load(line + c * width + x), fractions[c]);
        svec_store(line + x, sum);
    }
}

static void add_line(float *sums, const int16_t *line, float weight, int64_t count) {
    for (int64_t x = 0; x < count; x += PIXELS) {
        vec floats[PIXEL_VECTORS];
        svec_to_floats(floats, svec_load(line + x));
        EACH (v, PIXEL_VECTORS) {
            float *sum = sums + x + v * LANES;
            vec_store(sum, vec_fma(vec_load(sum), floats[v], vec_splat(weight)));
        }
    }
}

static void round_line(int16_t *line, const float *sums, int64_t count) {
    for (int64_t x = 0; x < count; x += PIXELS) {
        vec floats[PIXEL_VECTORS];
        EACH (v, PIXEL_VECTORS) floats[v] = vec_load(sums + x + v * LANES);
        svec_store(line + x, svec_of_floats(floats));
    }
}

// ---- From lines to a row of the result

// Makes so many adjacent `channels`, from channel `first` on.
INLINE void finish_pixels(int first, int channels, bool blends, const ag_finish_args *args,
                          int64_t x) {
    vec values[3][PIXEL_VECTORS];
    EACH (i, channels) {
        const int c = first + i;
        svec levels = svec_load(args->upper[c] + x);
        if (blends) {
            levels =
                blend_levels(levels, svec_load(args->lower[c] + x), svec_splat(args->fraction));
        }
        svec_to_floats(values[i], svec_over_64(levels));
        EACH (v, PIXEL_VECTORS) values[i][v] = (values[i][v] - args->means[c]) * args->scales[c];
    }
    EACH (v, PIXEL_VECTORS) {
        float *to = args->to[first] + (x + v * LANES) * channels;
        if (channels == 3) {
            vec_store_triples(to, values[0][v], values[1][v], values[2][v]);
        } else {
            vec_store(to, values[0][v]);
        }
    }
}

// The last vector ends with the row, and so may repeat some of the one before.
INLINE void finish_row(int first, int channels, bool blends, const ag_finish_args *given) {
    const ag_finish_args args = *given;
    const int64_t last = args.pixels - PIXELS;
    for (int64_t x = 0; x < last; x += PIXELS) finish_pixels(first, channels, blends, &args, x);
    finish_pixels(first, channels, blends, &args, last);
}

// Planes are written one at a time, as they often lie a multiple of 4 kB apart, in the same sets of
// the cache.
INLINE void finish_channels(bool blends, const ag_finish_args *args) {
    if (args->interleaved) {
        finish_row(0, 3, blends, args);
        return;
    }
    EACH (c, 3) {
        if (c < args->channels) finish_row(c, 1, blends, args);
    }
}

static void finish(const ag_finish_args *args) {
    AG_ASSERT(args->pixels >= PIXELS && (args->channels == 3 || !args->interleaved));
    if (args->fraction) {
        finish_channels(true, args);
    } else {
        finish_channels(false, args);
    }
}

// The table of them.
#define FRAME_KERNELS                   \
    {                                   \
        .pixels = PIXELS,               \
        .window_columns = WINDOW_LANES, \
        .window_bytes = WINDOW_BYTES,   \
        .make_line = make_line,         \
        .mix_planes = mix_planes,       \
        .add_line = add_line,           \
        .round_line = round_line,       \
        .finish = finish,               \
    }
