// Winograd's F(4, 3) at the points 1, -1, 2, -2, 0 and infinity, exactly, from bytes to bytes.
// Inputs grow at most 100 times and so fit 16 bits. conv/transformed_integer.c has the weights,
// which make every result 576 times too large, modulo 2^32.
#pragma once

#include "kernels/integer_sums.h"

enum { POINTS = 6, OUTPUTS = 4 };

INLINE void integer_input_step(const ag_transform_args *args, bool bytes, const char *from,
                               char *to) {
    int16x8_t d[POINTS];
    EACH (i, POINTS) {
        const void *at = from + i * args->from_step;
        d[i] = bytes ? vmovl_s8(vld1_s8(at)) : vld1q_s16(at);
    }
    int16x8_t even_of_1 = d[4] - d[2] * 4, odd_of_1 = d[3] - d[1] * 4;
    int16x8_t even_of_2 = d[4] - d[2], odd_of_2 = d[3] - d[1];
    int16x8_t results[] = {even_of_1 + odd_of_1,          even_of_1 - odd_of_1,
                           even_of_2 + odd_of_2 * 2,      even_of_2 - odd_of_2 * 2,
                           even_of_2 - (d[2] - d[0]) * 4, d[5] - d[3] - odd_of_2 * 4};
    EACH (i, POINTS) vst1q_s16((void *)(to + i * args->to_step), results[i]);
}

INLINE void integer_input_loops(const ag_transform_args *args, bool bytes) {
    for (int64_t i = 0; i < args->outer.count; i++) {
        for (int64_t j = 0; j < args->inner.count; j++) {
            const char *from =
                args->from + i * args->outer.from_stride + j * args->inner.from_stride;
            char *to = args->to + i * args->outer.to_stride + j * args->inner.to_stride;
            for (int64_t k = 0; k < args->width; k += AG_INTEGER_WINOGRAD_CHANNELS) {
                integer_input_step(args, bytes, opaque(from + (bytes ? k : 2 * k)),
                                   (char *)opaque(to + 2 * k));
            }
        }
    }
}

static void integer_winograd_input(const ag_transform_args *given) {
    const ag_transform_args args = *given;  // which no store can alias
    args.from_image ? integer_input_loops(&args, true) : integer_input_loops(&args, false);
}

// The weights at infinity lack a factor of 4, which would not fit them.
INLINE void integer_evaluate(const char *from, int64_t step, unsigned_ivec results[OUTPUTS]) {
    unsigned_ivec m[POINTS];
    EACH (i, POINTS) m[i] = (unsigned_ivec)vec_load(from + i * step);
    unsigned_ivec even_of_1 = m[0] + m[1], odd_of_1 = m[0] - m[1];
    unsigned_ivec even_of_2 = m[2] + m[3], odd_of_2 = (m[2] - m[3]) * 2;
    results[0] = even_of_1 + even_of_2 + m[4], results[1] = odd_of_1 + odd_of_2;
    results[2] = even_of_1 + even_of_2 * 4, results[3] = odd_of_1 + (odd_of_2 + m[5]) * 4;
}

// Dividing by 576 is multiplying by the inverse of 9, and dropping six bits.
INLINE void integer_finish(const ag_transform_args *args, const ending *end, const int64_t *rows,
                           int vectors, int lanes, int64_t pixel, int64_t channel) {
    word sums[OUTPUTS * 4];
    EACH (v, vectors) {
        int64_t offset = channel * 4 + v * VECTOR_BYTES;
        unsigned_ivec results[OUTPUTS],
            bias = (unsigned_ivec)vec_load(args->epilogue->bias + offset);
        integer_evaluate(args->from + pixel * args->inner.from_stride + offset, args->from_step,
                         results);
        EACH (i, OUTPUTS) {
            sums[i * vectors + v] =
                (word)(bias + (unsigned_ivec)((word)(results[i] * 0x38E38E39) >> 6));
        }
    }
    end_tile(sums, (tile_shape){OUTPUTS, vectors, lanes, true}, (const ending *)opaque(end),
             args->to, pixel * args->inner.to_stride, rows, channel);
}

static void integer_finish_loop(const ag_transform_args *args) {
    const ending end = ending_of(args->epilogue);
    int64_t rows[OUTPUTS];
    EACH (i, OUTPUTS) rows[i] = (i < args->kept ? i : args->kept - 1) * args->to_step;
    for (int64_t pixel = 0; pixel < args->inner.count; pixel++) {
        int64_t channel = 0;
        for (; channel + 4 * LANES <= args->width; channel += 4 * LANES) {
            integer_finish(args, &end, rows, 4, LANES, pixel, channel);
        }
        for (; channel < args->width; channel += LANES) {
            int lanes = args->width - channel < LANES ? (int)(args->width - channel) : LANES;
            integer_finish(args, &end, rows, 1, lanes, pixel, channel);
        }
    }
}

static bool integer_winograd_output(const ag_transform_args *given) {
    const ag_transform_args args = *given;
    if (args.epilogue) integer_finish_loop(&args);
    for (int64_t i = 0; !args.epilogue && i < args.outer.count; i++) {
        for (int64_t j = 0; j < args.inner.count; j++) {
            const char *from = args.from + i * args.outer.from_stride + j * args.inner.from_stride;
            char *to = args.to + i * args.outer.to_stride + j * args.inner.to_stride;
            for (int64_t offset = 0; offset < args.width * 4; offset += VECTOR_BYTES) {
                unsigned_ivec results[OUTPUTS];
                integer_evaluate(opaque(from + offset), args.from_step, results);
                EACH (n, OUTPUTS) vec_store(to + offset + n * args.to_step, (vec)results[n]);
            }
        }
    }
    return true;
}
