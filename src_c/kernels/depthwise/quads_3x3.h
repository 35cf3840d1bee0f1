// Integer depthwise convolution with a 3x3 window, on SDOT: see ag_3x3_args.
//
// It reads the same weights as depthwise/tap_sets.h, but interleaves its input in registers. With
// only three dot products to a sum, storing the quads and loading them again would be a third of
// the work. A tile is eight channels of four pixels, in one or both of the rows that a quad serves.
//
// Needs: simd/dot_bytes.h and sums/i32.h.
#pragma once

#if !defined(PROVIDES_NEON) || !defined(PROVIDES_BYTE_DOT) || !defined(PROVIDES_I32_SUMS)
#error "include simd/dot_bytes.h and kernels/sums/i32.h first"
#endif

#include "kernels/depthwise/tap_sets.h"

enum {
    QUAD_TAPS = 3,  // along each axis
    QUAD_PIXELS = 4,
    QUAD_VECTORS = 2,
    MAX_QUAD_COLUMNS = 2 * (QUAD_PIXELS - 1) + QUAD_TAPS,  // under a tile, at a step of 2
};

_Static_assert((int)QUAD_VECTORS == DEPTHWISE_VECTORS, "a tile spans one panel of the weights");

// What tells one compiled variant from another.
typedef struct quad_shape {
    int step, out_rows;
} quad_shape;

// Eight channels of one column of the input, each as an element of its four rows.
typedef struct quad_column {
    ivec vectors[QUAD_VECTORS];
} quad_column;

// What the tiles of one call share.
typedef struct quad_state {
    ag_3x3_args args;
    epilogue_state epilogue;
    ivec padding;
    int64_t offsets[2 * QUAD_PIXELS];  // of a tile's outputs, as [pixel][row]
} quad_state;

// Given the intrinsics, GCC clears the upper half again, which takes a slot in the vector pipes.
INLINE int8x16_t load_eight_bytes(const char *from) {
    int8x16_t bytes;
    __asm__("ldr %d0, %1" : "=w"(bytes) : "m"(*(const char (*)[8])from));
    return bytes;
}

INLINE quad_column load_quad_column(const char *const rows[4], int64_t at, quad_shape shape) {
    int8x16_t bytes[4];
    EACH (row, 4) {
        // One row of outputs has zeros for weights in the last row of the quad.
        bytes[row] = row < 3 || shape.out_rows == 2 ? load_eight_bytes(rows[row] + at) : bytes[2];
    }
    const int16x8_t upper = (int16x8_t)vzip1q_s8(bytes[0], bytes[1]);
    const int16x8_t lower = (int16x8_t)vzip1q_s8(bytes[2], bytes[3]);
    return (quad_column){{(ivec)vzip1q_s16(upper, lower), (ivec)vzip2q_s16(upper, lower)}};
}

// Loads `count` columns from `x` on, any of which may be padding.
INLINE void load_quad_columns(quad_column *columns, int count, const quad_state *state,
                              const char *const rows[4], int64_t x, quad_shape shape) {
    const ag_3x3_args *args = &state->args;
    const int64_t stride = args->pixel_stride;
    int64_t at = x * stride;
    if (__builtin_expect(x >= 0 && x + count <= args->width, 1)) {
        EACH (i, count) {
            columns[i] = load_quad_column(rows, at, shape);
            at = opaque_offset(at + stride);
        }
    } else {
        EACH (i, count) {
            if ((uint64_t)(x + i) < (uint64_t)args->width) {
                columns[i] = load_quad_column(rows, at, shape);
            } else {
                EACH (v, QUAD_VECTORS)
                    columns[i].vectors[v] = *(const ivec *)opaque(&state->padding);
            }
            at = opaque_offset(at + stride);
        }
    }
    if (__builtin_expect(args->flips, 0)) {
        EACH (i, count) {
            EACH (v, QUAD_VECTORS) columns[i].vectors[v] ^= (int32_t)0x80808080;
        }
    }
}

INLINE void add_quad_products(sum_vec *sums, const quad_column *columns, int pixels,
                              quad_shape shape, const char *weights) {
    EACH (tap, QUAD_TAPS) {
        EACH (row, shape.out_rows) {
            const char *from = weights + (row * QUAD_TAPS + tap) * QUAD_VECTORS * VECTOR_BYTES;
            EACH (v, QUAD_VECTORS) {
                const ivec factors = vec_bits(vec_load(from + v * VECTOR_BYTES));
                EACH (p, pixels) {
                    sum_vec *sum = sums + (p * shape.out_rows + row) * QUAD_VECTORS + v;
                    *sum = sum_fma(*sum, columns[p * shape.step + tap].vectors[v], factors);
                }
            }
        }
    }
}

// Computes a tile from the columns under it.
INLINE void quad_tile(const quad_state *state, const quad_column *columns, int pixels,
                      quad_shape shape, const char *weights, int64_t channel, int64_t shift) {
    const ag_3x3_args *args = &state->args;
    const tile_shape tile = {
        .rows = pixels * shape.out_rows, .vectors = QUAD_VECTORS, .last_lanes = LANES};
    sum_vec sums[2 * QUAD_PIXELS * QUAD_VECTORS];
    const char *bias = args->epilogue.bias + channel * ELEMENT_BYTES;
    EACH (r, tile.rows) {
        bias = opaque(bias);
        EACH (v, QUAD_VECTORS) {
            sums[r * QUAD_VECTORS + v] = as_sum_vec(vec_load(bias + v * VECTOR_BYTES));
        }
    }
    add_quad_products(sums, columns, pixels, shape, opaque(weights));
    apply_epilogue(sums, tile, &state->epilogue, args->out, shift, state->offsets, channel);
}

// Goes along the row for one panel of channels. Each tile hands its last columns on to the next.
INLINE void sweep_quads(const quad_state *state, quad_shape shape, const char *weights,
                        int64_t channel) {
    const int shared = QUAD_TAPS - shape.step;
    const int fresh = QUAD_PIXELS * shape.step;
    const char *rows[4];
    EACH (row, 4) rows[row] = opaque(state->args.rows[row] + channel);
    quad_column columns[MAX_QUAD_COLUMNS];
    load_quad_columns(columns, shared, state, rows, state->args.left, shape);
    int64_t x = state->args.left + shared;
    int64_t shift = 0;
    int64_t left = state->args.pixels;
    // At a step of 2, small cores wait for the input, as their prefetchers do not follow a sweep.
    // So each tile asks for as many bytes of the next rows as it reads of these, but consecutive
    // ones: between them, all sweeps cover those rows.
    int64_t ahead = x * state->args.pixel_stride + channel * left * shape.step;
    for (; left >= QUAD_PIXELS; left -= QUAD_PIXELS) {
        state = (const quad_state *)opaque(state);
        EACH (row, 2) {
            if (shape.step == 1) continue;
            __builtin_prefetch((const char *)((intptr_t)state->args.next_rows[row] + ahead), 0, 2);
        }
        ahead += fresh * DEPTHWISE_PANEL;
        load_quad_columns(columns + shared, fresh, state, rows, x, shape);
        quad_tile(state, columns, QUAD_PIXELS, shape, weights, channel, shift);
        EACH (i, shared) columns[i] = columns[fresh + i];
        x += fresh;
        shift += QUAD_PIXELS * state->args.out_stride;
    }
    if (!left) return;
    WITH_CONSTANT(pixels, left, QUAD_PIXELS - 1, {
        load_quad_columns(columns + shared, pixels * shape.step, state, rows, x, shape);
        quad_tile(state, columns, pixels, shape, weights, channel, shift);
    });
}

INLINE void sweep_all_quads(const quad_state *state, quad_shape shape) {
    const char *weights = state->args.weights;
    for (int64_t channel = 0; channel < state->args.channels; channel += DEPTHWISE_PANEL) {
        sweep_quads((const quad_state *)opaque(state), shape, weights, channel);
        weights += state->args.panel_stride;
    }
}

OUTLINE void depthwise_3x3_pairs(const quad_state *state) {
    sweep_all_quads(state, (quad_shape){.step = 1, .out_rows = 2});
}

OUTLINE void depthwise_3x3_single(const quad_state *state) {
    sweep_all_quads(state, (quad_shape){.step = 1, .out_rows = 1});
}

OUTLINE void depthwise_3x3_strided(const quad_state *state) {
    sweep_all_quads(state, (quad_shape){.step = 2, .out_rows = 1});
}

static void depthwise_3x3(const ag_3x3_args *args) {
    AG_ASSERT(args->epilogue.bias && args->channels % DEPTHWISE_PANEL == 0);
    AG_ASSERT(args->out_rows == 1 ? args->step == 1 || args->step == 2
                                  : args->out_rows == 2 && args->step == 1);
    quad_state state;
    state.args = *args;
    state.epilogue = epilogue_state_of(&args->epilogue);
    state.padding = (ivec)vdupq_n_s8((int8_t)args->padding);
    EACH (i, 2 * QUAD_PIXELS) {
        state.offsets[i] = args->out_rows == 2
                               ? i / 2 * args->out_stride + i % 2 * args->out_row_stride
                               : i * args->out_stride;
    }
    if (args->out_rows == 2) {
        depthwise_3x3_pairs(&state);
    } else if (args->step == 1) {
        depthwise_3x3_single(&state);
    } else {
        depthwise_3x3_strided(&state);
    }
}
