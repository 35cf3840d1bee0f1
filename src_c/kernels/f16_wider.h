// The GEMM and depthwise kernels on the layouts of float16, but with float32 sums: see
// ag_kernels.wider. They redo the rare layer whose sums leave float16's range, so they are written
// to be short rather than fast. Only a single row, as in a classifier's last layer, is quick. They
// apply the epilogue's activation themselves, as a sum may fit float16 only after it.
//
// Needs: simd/neon.h.
#pragma once

#ifndef PROVIDES_NEON
#error "include simd/neon.h first"
#endif

#include "kernels/activation/f32.h"

enum { HALF_BYTES = 2 };

// A tile of the GEMM is a few rows by one vector of float16, or one row by a whole panel.
enum { WIDER_ROWS = 4, WIDER_VECTORS = AG_HALF_LANES / LANES, WIDER_SUMS = AG_HALF_PANEL / LANES };

_Static_assert(WIDER_ROWS *WIDER_VECTORS == WIDER_SUMS, "both tiles have as many sums");
_Static_assert(AG_HALF_LANES % LANES == 0, "a vector of float16 widens to whole vectors");

// Applies the epilogue to a vector of sums from `channel` on, and stores those below `channels`.
// Channel 0 of their pixel is at out + offset.
OUTLINE void wider_finish(vec sum, const ag_epilogue *how, char *out, int64_t offset,
                          int64_t channel, int64_t channels) {
    if (channel >= channels) return;
    int lanes = channels - channel < LANES ? (int)(channels - channel) : LANES;
    offset += (how->stores_float32 ? ELEMENT_BYTES : HALF_BYTES) * channel;
    sum += vec_load_halves(how->bias + HALF_BYTES * channel, lanes);
    if (how->addend) {
        const char *addend = how->addend + offset;
        sum += how->stores_float32 ? load_lanes(addend, lanes) : vec_load_halves(addend, lanes);
    }
    if (how->activation->kind != AG_IDENTITY) activate(how->activation, (char *)&sum, 1, 0, lanes);
    sum = clamp(sum, how->low, how->high);
    if (how->stores_float32) {
        store_lanes(out + offset, sum, lanes);
    } else {
        vec_store_halves(out + offset, sum, lanes);
    }
}

// Rows past the end repeat the last one, and are not stored.
INLINE void wider_tile(const ag_gemm_args *args, int rows, int64_t row, int64_t column,
                       const char *b, int64_t b_stride) {
    const int vectors = WIDER_SUMS / rows;
    vec sums[WIDER_SUMS] = {vec_splat(0)};
    const char *a[WIDER_ROWS];
    EACH (r, rows) a[r] = args->a + args->a_rows[row + r < args->rows ? row + r : args->rows - 1];
    for (int64_t run = 0; run < args->runs; run++) {
        for (int64_t k = 0; k < args->depth; k++) {
            EACH (r, rows) {
                vec x = vec_splat(*(const __fp16 *)(a[r] + args->a_runs[run] + HALF_BYTES * k));
                EACH (v, vectors) {
                    vec *sum = &sums[r * vectors + v];
                    *sum = vec_fma(*sum, x, vec_load_halves(b + HALF_BYTES * v * LANES, LANES));
                }
            }
            b += b_stride;
        }
    }
    EACH (r, rows) {
        if (row + r >= args->rows) continue;
        EACH (v, vectors) {
            wider_finish(sums[r * vectors + v], &args->epilogue, args->c, args->c_rows[row + r],
                         column + v * LANES, args->columns);
        }
    }
}

static void wider_gemm(const ag_gemm_args *args) {
    AG_ASSERT(args->epilogue.bias && args->epilogue.activation);
    // It takes a whole sum in one call, from packed weights.
    AG_ASSERT(!args->b_stride && !args->b_first && !args->repeats.count);
    int64_t column = 0;
    for (; args->rows == 1 && column + AG_HALF_PANEL <= args->columns; column += AG_HALF_PANEL) {
        const char *panel = args->b + HALF_BYTES * column * args->b_depth;
        wider_tile(args, 1, 0, column, panel, HALF_BYTES * AG_HALF_PANEL);
    }
    for (; column < args->columns; column += AG_HALF_LANES) {
        // The first column of this panel, and how many there are from there on, in whole vectors.
        int64_t first = column & -AG_HALF_PANEL;
        int64_t left = (args->columns - first + AG_HALF_LANES - 1) & -AG_HALF_LANES;
        const char *b = args->b + HALF_BYTES * (first * args->b_depth + column - first);
        for (int64_t row = 0; row < args->rows; row += WIDER_ROWS) {
            wider_tile(args, WIDER_ROWS, row, column, b,
                       HALF_BYTES * (left < AG_HALF_PANEL ? left : AG_HALF_PANEL));
        }
    }
}

// The sums of one vector of channels, for the window whose left edge is at `left`.
static vec wider_window(const ag_depthwise_args *args, int64_t left, int64_t channel, int lanes) {
    vec sum = vec_splat(0);
    const char *weights = args->weights + channel / AG_HALF_DEPTHWISE_PANEL * args->panel_stride +
                          channel % AG_HALF_DEPTHWISE_PANEL * HALF_BYTES;
    for (int64_t row = 0; row < args->rows; row++) {
        for (const ag_tap_set *set = args->tap_sets; set < args->tap_sets + args->tap_set_count;
             set++) {
            for (int tap = 0; tap < set->taps; tap++) {
                int64_t x = left + set->pixel + tap * args->step;
                if (x < 0 || x >= args->width) continue;
                const char *in = args->in + row * args->row_stride + x * args->pixel_stride;
                sum =
                    vec_fma(sum, vec_load_halves(in + HALF_BYTES * channel, lanes),
                            vec_load_halves(weights + set->weight + tap * args->tap_stride, LANES));
            }
        }
        weights += args->window_row_stride;
    }
    return sum;
}

static void wider_depthwise(const ag_depthwise_args *args) {
    AG_ASSERT(args->epilogue.bias && args->epilogue.activation);
    for (int64_t pixel = 0; pixel < args->pixels; pixel++) {
        for (int64_t channel = 0; channel < args->channels; channel += LANES) {
            int lanes = args->channels - channel < LANES ? (int)(args->channels - channel) : LANES;
            wider_finish(wider_window(args, args->left + pixel * args->step, channel, lanes),
                         &args->epilogue, args->out, pixel * args->out_stride, channel,
                         args->channels);
        }
    }
}
