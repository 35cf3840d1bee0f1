// The GEMM and depthwise kernels on the layouts of float16, but with float32 sums, for the rare
// layer whose sums leave float16's range. They apply the epilogue's activation themselves.
#pragma once

#include "kernels/activation.h"

enum { WIDE_ROWS = 4, WIDE_VECTORS = AG_HALF_LANES / LANES };

// Ends the sum of `channel` and those after it, up to a vector of them, at `offset` from `out`.
OUTLINE void wide_end(vec sum, const ag_epilogue *how, char *out, int64_t offset, int64_t channel,
                      int64_t channels) {
    if (channel >= channels) return;
    int lanes = channels - channel < LANES ? (int)(channels - channel) : LANES;
    offset += 2 * channel;
    sum += vec_load_halves(how->bias + 2 * channel, lanes);
    if (how->addend) sum += vec_load_halves(how->addend + offset, lanes);
    if (how->activation->kind != AG_IDENTITY) activate(how->activation, (char *)&sum, 1, 0, lanes);
    vec_store_halves(out + offset, clamp(sum, how->low, how->high), lanes);
}

// Rows past the end repeat the last.
static void wide_tile(const ag_gemm_args *args, int64_t row, int64_t column, const char *b,
                      int64_t b_stride) {
    vec sums[WIDE_ROWS][WIDE_VECTORS] = {{vec_splat(0)}};
    const char *a[WIDE_ROWS];
    EACH (r, WIDE_ROWS) {
        a[r] = args->a + args->a_rows[row + r < args->rows ? row + r : args->rows - 1];
    }
    for (int64_t tap = 0; tap < args->taps; tap++) {
        for (int64_t k = 0; k < args->depth; k++, b += b_stride) {
            EACH (r, WIDE_ROWS) {
                vec x = vec_splat(*(const __fp16 *)(a[r] + args->a_taps[tap] + 2 * k));
                EACH (v, WIDE_VECTORS) {
                    sums[r][v] = vec_fma(sums[r][v], x, vec_load_halves(b + 2 * v * LANES, LANES));
                }
            }
        }
    }
    EACH (r, WIDE_ROWS) {
        if (row + r >= args->rows) continue;
        EACH (v, WIDE_VECTORS) {
            wide_end(sums[r][v], &args->epilogue, args->c, args->c_rows[row + r],
                     column + v * LANES, args->columns);
        }
    }
}

static void wide_gemm(const ag_gemm_args *args) {
    for (int64_t column = 0; column < args->columns; column += AG_HALF_LANES) {
        int64_t first = column & -AG_HALF_PANEL,
                left = (args->columns - first + AG_HALF_LANES - 1) & -AG_HALF_LANES;
        const char *b = args->b + 2 * (first * args->b_depth + column - first);
        for (int64_t row = 0; row < args->rows; row += WIDE_ROWS) {
            wide_tile(args, row, column, b, 2 * (left < AG_HALF_PANEL ? left : AG_HALF_PANEL));
        }
    }
}

static vec wide_window(const ag_depthwise_args *args, int64_t left, int64_t channel, int lanes) {
    vec sum = vec_splat(0);
    const char *weights = args->weights + channel / AG_HALF_DEPTHWISE_PANEL * args->panel_stride +
                          channel % AG_HALF_DEPTHWISE_PANEL * 2;
    for (int64_t row = 0; row < args->rows; row++, weights += args->kernel_row_stride) {
        for (const ag_strip *strip = args->strips; strip < args->strips + args->strip_count;
             strip++) {
            for (int tap = 0; tap < strip->taps; tap++) {
                int64_t x = left + strip->pixel + tap * args->step;
                if (x < 0 || x >= args->width) continue;
                const char *in = args->in + row * args->row_stride + x * args->pixel_stride;
                sum = vec_fma(
                    sum, vec_load_halves(in + 2 * channel, lanes),
                    vec_load_halves(weights + strip->weight + tap * args->tap_stride, LANES));
            }
        }
    }
    return sum;
}

static void wide_depthwise(const ag_depthwise_args *args) {
    for (int64_t pixel = 0; pixel < args->pixels; pixel++) {
        for (int64_t channel = 0; channel < args->channels; channel += LANES) {
            int lanes = args->channels - channel < LANES ? (int)(args->channels - channel) : LANES;
            wide_end(wide_window(args, args->left + pixel * args->step, channel, lanes),
                     &args->epilogue, args->out, pixel * args->out_stride, channel, args->channels);
        }
    }
}
