// The transforms of an exact integer Winograd F(4, 3), for ARMv8.0. They are those of
// winograd/floats.h written out for the points 1, -1, 2, -2, 0 and infinity, in that order.
//
// The input transform makes values at most 10 times larger along each axis, so transformed bytes
// fit int16. The exact transform of the weights has fractions, so the driver scales it by 24 along
// each axis. Every result therefore comes out 576 times too large, and is divided at the end. Sums
// on the way may wrap around, which does no harm, as all of this is exact modulo 2^32.
//
// Needs: simd/neon.h and sums/i32.h.
#pragma once

#if !defined(PROVIDES_NEON) || !defined(PROVIDES_I32_SUMS)
#error "include a NEON vocabulary of bytes and kernels/sums/i32.h first"
#endif

#include "kernels/sums/tile.h"

enum { POINTS = 6, OUTPUTS = 4 };
enum { INVERSE_OF_9 = 0x38E38E39 };

_Static_assert((uint32_t)(9u * INVERSE_OF_9) == 1, "it is the inverse modulo 2^32");
_Static_assert(AG_INTEGER_WINOGRAD_CHANNELS * sizeof(int16_t) == VECTOR_BYTES,
               "the input transform takes one vector of int16 at a time");
_Static_assert((int)OUTPUTS <= AG_TILE_ROWS, "the epilogue can hold a tile");

// Transforms eight channels, which are int8 if `bytes` and else int16. The results for the points
// +p and -p are the sum and the difference of the same two terms, one from the even inputs and one
// from the odd.
INLINE void integer_input_step(const ag_transform_args *args, bool bytes, const char *from,
                               char *to) {
    int16x8_t d[POINTS];
    EACH (i, POINTS) {
        const void *at = from + i * args->from_step;
        d[i] = bytes ? vmovl_s8(vld1_s8(at)) : vld1q_s16(at);
    }
    int16x8_t even_of_1 = d[4] - d[2] * 4;
    int16x8_t odd_of_1 = d[3] - d[1] * 4;
    int16x8_t even_of_2 = d[4] - d[2];
    int16x8_t odd_of_2 = d[3] - d[1];
    int16x8_t results[POINTS] = {
        even_of_1 + odd_of_1,           // at 1
        even_of_1 - odd_of_1,           // at -1
        even_of_2 + odd_of_2 * 2,       // at 2
        even_of_2 - odd_of_2 * 2,       // at -2
        even_of_2 - (d[2] - d[0]) * 4,  // at 0
        d[5] - d[3] - odd_of_2 * 4,     // at infinity
    };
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
    AG_ASSERT(given->points == POINTS);
    AG_ASSERT(given->width % AG_INTEGER_WINOGRAD_CHANNELS == 0);
    const ag_transform_args args = *given;  // a copy, so that the stores cannot alias it
    if (args.from_image) {
        integer_input_loops(&args, true);
    } else {
        integer_input_loops(&args, false);
    }
}

// The output transform: result i is the sum over the points p of p^i times that point's product.
// The weights at infinity are scaled by 6 rather than 24, to fit int16, so their product gets the
// missing factor of 4 here. Lanes are unsigned so that they may wrap around.
INLINE void integer_evaluate(const char *from, int64_t step, unsigned_ivec results[OUTPUTS]) {
    unsigned_ivec m[POINTS];
    EACH (i, POINTS) m[i] = (unsigned_ivec)vec_load(from + i * step);
    unsigned_ivec even_of_1 = m[0] + m[1];
    unsigned_ivec odd_of_1 = m[0] - m[1];
    unsigned_ivec even_of_2 = m[2] + m[3];
    unsigned_ivec odd_of_2 = (m[2] - m[3]) * 2;
    results[0] = even_of_1 + even_of_2 + m[4];
    results[1] = odd_of_1 + odd_of_2;
    results[2] = even_of_1 + even_of_2 * 4;
    results[3] = odd_of_1 + (odd_of_2 + m[5]) * 4;
}

// Recovers a sum from 576 = 9 x 64 times that sum, modulo 2^32. Multiplying by the inverse of 9
// leaves 64 times the sum. That has not wrapped if the sum is within 2^25, which the driver checks.
INLINE sum_vec divide_by_576(unsigned_ivec x) { return (sum_vec)(x * INVERSE_OF_9) >> 6; }

// The last output transform and the epilogue, for a few vectors of channels in one column.
INLINE void integer_finish(const ag_transform_args *args, const epilogue_state *epilogue,
                           const int64_t *rows, int vectors, int lanes, int64_t pixel,
                           int64_t channel) {
    sum_vec sums[OUTPUTS * MAX_TILE_VECTORS];
    EACH (v, vectors) {
        int64_t offset = channel * ELEMENT_BYTES + v * VECTOR_BYTES;
        unsigned_ivec results[OUTPUTS];
        unsigned_ivec bias = (unsigned_ivec)vec_load(args->epilogue->bias + offset);
        integer_evaluate(args->from + pixel * args->inner.from_stride + offset, args->from_step,
                         results);
        EACH (i, OUTPUTS) {
            sums[i * vectors + v] = (sum_vec)(bias + (unsigned_ivec)divide_by_576(results[i]));
        }
    }
    const tile_shape shape = {
        .rows = OUTPUTS,
        .vectors = vectors,
        .last_lanes = lanes,
        .last_row_first = true,
    };
    apply_epilogue(sums, shape, (const epilogue_state *)opaque(epilogue), args->to,
                   pixel * args->inner.to_stride, rows, channel);
}

static void integer_finish_loop(const ag_transform_args *args) {
    AG_ASSERT(args->kept >= 1 && args->kept <= OUTPUTS && args->epilogue->bias);
    const epilogue_state epilogue = epilogue_state_of(args->epilogue);
    // Outputs that are not kept point at the last one that is: see tile_shape.last_row_first.
    int64_t rows[OUTPUTS];
    EACH (i, OUTPUTS) rows[i] = (i < args->kept ? i : args->kept - 1) * args->to_step;
    for (int64_t pixel = 0; pixel < args->inner.count; pixel++) {
        int64_t channel = 0;
        for (; channel + MAX_TILE_VECTORS * LANES <= args->width;
             channel += MAX_TILE_VECTORS * LANES) {
            integer_finish(args, &epilogue, rows, MAX_TILE_VECTORS, LANES, pixel, channel);
        }
        for (; channel < args->width; channel += LANES) {
            int lanes = args->width - channel < LANES ? (int)(args->width - channel) : LANES;
            integer_finish(args, &epilogue, rows, 1, lanes, pixel, channel);
        }
    }
}

// The first output transform, from scratch to scratch, where there is room for whole vectors.
INLINE void integer_output_loops(const ag_transform_args *args) {
    for (int64_t i = 0; i < args->outer.count; i++) {
        for (int64_t j = 0; j < args->inner.count; j++) {
            const char *from =
                args->from + i * args->outer.from_stride + j * args->inner.from_stride;
            char *to = args->to + i * args->outer.to_stride + j * args->inner.to_stride;
            for (int64_t offset = 0; offset < args->width * ELEMENT_BYTES; offset += VECTOR_BYTES) {
                unsigned_ivec results[OUTPUTS];
                integer_evaluate(opaque(from + offset), args->from_step, results);
                EACH (n, OUTPUTS) vec_store(to + offset + n * args->to_step, (vec)results[n]);
            }
        }
    }
}

static bool integer_winograd_output(const ag_transform_args *given) {
    AG_ASSERT(given->points == POINTS && given->outputs == OUTPUTS);
    const ag_transform_args args = *given;  // a copy, so that the stores cannot alias it
    if (args.epilogue) {
        integer_finish_loop(&args);
    } else {
        integer_output_loops(&args);
    }
    return true;  // integers are always finite
}
