// The contract between operators and kernels. Kernels are pure: they do not allocate, keep state,
// or touch a byte outside the arrays described here. Every stride and offset counts bytes.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "armgemm.h"
#include "kernels/plan_args.h"
#include "kernels/winograd_points.h"

enum {
    AG_TILE_ROWS = 6,                  // of the GEMM's register tile
    AG_WHOLE_TILES = 12,               // rows that make whole tiles of six, or of ARMv8.0's four
    AG_MAX_PANEL = 64,                 // the widest `panel` of any instruction set
    AG_DEPTHWISE_PIXELS = 8,           // outputs that share a depthwise kernel's loads
    AG_STRIP_TAPS = 5,                 // weights that it holds in registers
    AG_TAP_CHANNELS = 16,              // a vector of bytes
    AG_DEPTH_BLOCK = 512,              // the `depth_block` of float32
    AG_INTEGER_WINOGRAD_CHANNELS = 8,  // must divide those of a layer
    AG_SWEPT_ROWS = 8,                 // as many streams as prefetchers follow
    AG_SLIDE_TAPS = 5,                 // the widest pooling window that slides in registers
};

// Float16 kernels, which only Arm has.
enum {
    AG_HALF_LANES = 8,
    AG_HALF_PANEL = 32,
    AG_HALF_DEPTHWISE_PANEL = 16,
    // Sums have three levels: parts, calls and the whole. Of 16,384 equal terms, whose rounding
    // errors add up, the sum is then within 9.3e-3.
    AG_HALF_PART = 64,
    AG_HALF_DEPTH_BLOCK = 1024,
    // Of a Winograd transform: larger ones would break the accuracy bound.
    AG_MOST_HALF_POINTS = 5,
    AG_MOST_HALF_OUTPUTS = 3,
};

// Adding this to a float within 2^22 rounds it, half to even, to an integer in the lowest bits.
#define AG_ROUNDER 0x1.8p23f
enum { AG_ROUNDER_BITS = 0x4B400000 };

// What happens to a sum on its way out: clamp(bias + sum + addend). An integer sum has no addend.
// It becomes a byte, round(clamp(sum * multiplier)) + zero_point, or with no multipliers it stays
// an int32, and a `low` of 0 rectifies it.
typedef struct ag_epilogue {
    const char *bias;    // of the sums' type, padded to whole vectors; NULL for none
    const char *addend;  // laid out as the output, which it may be; NULL for none
    float low, high;     // infinite for no bound
    const float *multipliers;
    int zero_point;
    // Every sum is within 2^22, and within 32,000 once multiplied. AG_ROUNDER_BITS is in the bias.
    bool small_sums;
    const ag_activation *activation;  // applied by the `wide` kernels alone; else NULL
} ag_epilogue;

// A sum over `taps` runs of `depth` elements: row r of A has run t at a + a_rows[r] + a_taps[t].
// Packed B is panels of `panel` columns, each stored row by row; the last has whole vectors only.
typedef struct ag_gemm_args {
    const char *a;
    const int64_t *a_rows, *a_taps;
    int64_t taps, depth;
    const char *b;
    int64_t b_depth, b_first;  // the rows that a packed panel has, and the first to use
    int64_t b_stride;          // if not 0, B is not packed but row-major, and has whole vectors

    char *c;
    const int64_t *c_rows;
    int64_t rows, columns;
    bool short_parts;  // the parts of a float16 sum, and its most terms, are half as long
    ag_epilogue epilogue;
    struct {
        int64_t count, a, b, c;
    } repeats;  // more products of this shape with no addend, and the steps to their operands
} ag_gemm_args;

// c[i][j] = scale * the sum over `depth` of a[i] * b[j], or of |a[i] - b[j]|.
typedef struct ag_dot_args {
    const char *a, *b;
    char *c;
    int64_t a_stride, b_stride, c_stride;
    int64_t rows, columns, depth;
    float scale;
    bool distance;
    bool resume;  // add to what c holds
} ag_dot_args;

// Taps of one kernel row that are as far apart as the outputs, so that they share their inputs.
typedef struct ag_strip {
    int64_t pixel;   // the first tap's input, from the window's left edge
    int64_t weight;  // the first tap's offset in a kernel row
    int taps;
    // The kernel's own notes on the current tile: which inputs exist, and the address of the first,
    // which is an integer because it may lie in the padding, where no array is.
    unsigned inside;
    intptr_t in;
} ag_strip;

// One row of a depthwise convolution. Pixels outside [0, width) are skipped as padding. Weights are
// panels of `depthwise_panel` channels, each [kernel row][kernel column][channel].
typedef struct ag_depthwise_args {
    const char *in;  // pixel 0 of the first input row
    int64_t rows, row_stride, width, pixel_stride;
    int64_t left, step;  // the first window's left edge, and the pixels to the next window's
    ag_strip *strips;
    int64_t strip_count;
    const char *weights;
    int64_t tap_stride, kernel_row_stride, panel_stride;  // `tap_stride` is within a strip
    char *out;
    int64_t pixels, out_stride, channels;
    int64_t fresh_rows;  // to prefetch: so many after the last input row
    ag_epilogue epilogue;
} ag_depthwise_args;

// Pixels of an integer depthwise convolution: tap t of pixel p reads in[t] + p * step, and its
// weights are at weights + t * tap_stride. Both are read for AG_TAP_CHANNELS channels at least.
typedef struct ag_tap_args {
    const char *const *in;
    const char *weights;
    int64_t taps, step, tap_stride;
    char *out;
    int64_t pixels, out_stride, channels;
    ag_epilogue epilogue;
} ag_tap_args;

// A family of equal steps through an input and an output.
typedef struct ag_loop {
    int64_t count, from_stride, to_stride;
} ag_loop;

// A one-dimensional Winograd transform, over `width` adjacent channels at each step of two loops.
typedef struct ag_transform_args {
    int points;
    const char *from;
    char *to;
    int64_t from_step, to_step;  // between the elements of one transform
    ag_loop outer, inner;
    int64_t width;
    bool from_image;              // the first of two input transforms
    int outputs, kept;            // an inverse transform's results, and how many of them to store
    const ag_epilogue *epilogue;  // for the last inverse transform, which has no outer loop
} ag_transform_args;

// Times this, the square of any float32 but zero is a normal number, unless it is too large.
#define AG_TINY_FLOAT_GAIN 0x1p100f
enum { AG_ENERGY_COLUMNS = 4 };

typedef enum ag_energy_source {
    AG_ENERGY_OF_FLOATS,
    AG_ENERGY_OF_TINY_FLOATS,  // each times AG_TINY_FLOAT_GAIN
    AG_ENERGY_OF_HALVES,
} ag_energy_source;

// to[row * to_width + column] = the sum of the squares of `channels` adjacent elements in each of
// the phases of that row and column. Rows are filled up to a multiple of AG_ENERGY_COLUMNS.
typedef struct ag_energy_args {
    ag_energy_source source;
    const char *from;
    int64_t rows, columns, channels;
    ag_size2d step, phases, phase_step;
    float *to;
    int64_t to_width;
} ag_energy_args;

// Of AG_MAX_POINTS rows of energies, `width` floats apart: total[x] is the sum of column x, and
// loudest[x] its largest. A window counts as its largest, and quietest[x] is the least of the
// `window_rows` windows that start in column x. Rows are read and written by whole vectors.
typedef struct ag_extremes_args {
    const float *energies;
    int64_t width, columns;
    ag_size2d window;
    int64_t window_rows;
    float *total, *loudest, *quietest;
} ag_extremes_args;

typedef enum ag_reduction {
    AG_MAXIMUM,
    AG_SUM,
    AG_SUM_OF_SQUARES,
    AG_SUM_OF_HALVES,  // which reads float16
} ag_reduction;

// For each pixel and channel, `to` = scale * the reduction of `taps` inputs, then its root.
typedef struct ag_reduce_args {
    ag_reduction reduction;
    const char *from;
    char *to;
    ag_loop pixels;
    int64_t channels, taps, tap_stride;
    bool along_taps;  // one float32 channel with a vector or more of adjacent taps, as in NCHW
    bool resume;      // start from what `to` holds
    float scale;
    bool divides;  // by `scale`, so that a mean of integers rounds exactly
    bool root;
} ag_reduce_args;

// A row of small windows in one pass: each input column is reduced once, in registers. Columns
// outside [0, width) are padding. Output x is scaled by scales[x].
typedef struct ag_slide_args {
    ag_reduction reduction;  // AG_MAXIMUM or AG_SUM
    const char *from;        // column 0 of the first row
    int64_t rows, row_stride, width, pixel_stride, channels;
    int64_t left;    // the first window's left edge
    int taps, step;  // across: 2 to AG_SLIDE_TAPS, and 1 or 2
    char *to;
    int64_t pixels, to_stride;
    const float *scales;
} ag_slide_args;

// An integer q stands for (q - zero_point) * scale.
typedef struct ag_scaling {
    float scale;
    int zero_point;
} ag_scaling;

// How many consecutive terms of a column's sum are adjacent in packed integer weights.
typedef enum ag_byte_order {
    AG_BY_ONES = 1,
    AG_BY_TWOS = 2,
    AG_BY_FOURS = 4,
    AG_BY_EIGHTS = 8
} ag_byte_order;

// The GEMM and depthwise kernels on bytes, with the lanes and panels of their float32 twins. Each
// 4-byte element of an input is four terms. Weights are int8, and never -128 if they are
// AG_BY_TWOS.
typedef struct ag_integer_kernels {
    ag_type input;
    ag_byte_order gemm_order;
    bool uses_small_sums;
    const struct ag_kernels *winograd;  // where 16-bit products are cheap enough, or NULL
    void (*gemm)(const ag_gemm_args *args);
    // Either this exists, or `depthwise` and `interleave`, with weights that are AG_BY_FOURS.
    void (*depthwise_taps)(const ag_tap_args *args);
    void (*depthwise)(const ag_depthwise_args *args);
    // Makes the depthwise kernel's input: each channel's bytes in four rows become one element, and
    // each pixel whole vectors. It may read what lies between the pixels of a row. `flips` is
    // for the other type of byte than `input`.
    void (*interleave)(char *to, const char *const rows[4], ag_loop pixels, int64_t channels,
                       bool flips);
} ag_integer_kernels;

// An instruction set's float32 kernels. Other arithmetic has tables that leave out what it lacks.
typedef struct ag_kernels {
    ag_type type;
    int64_t word;  // the bytes of a sum, and of an element of the GEMM's operands
    int64_t term;  // the bytes of one of Winograd's transformed inputs
    int most_points;
    int64_t lanes, panel, depthwise_panel;
    // The terms of one call's sum: few enough to keep a panel in cache and to bound rounding error.
    int64_t depth_block;
    int64_t last_cache_bytes;  // what a core typically gets, for cost estimates

    const struct ag_kernels *wide;  // for float16: the same layouts, with float32 sums

    void (*gemm)(const ag_gemm_args *args);
    void (*dot)(const ag_dot_args *args);
    // Adds to `sums` the product of a few factors and as many rows of a matrix.
    void (*sweep)(char *sums, const float *x, const char *rows, int64_t stride, int64_t width);
    void (*depthwise)(const ag_depthwise_args *args);
    void (*winograd_input)(const ag_transform_args *args);
    // With an epilogue, returns whether every result was finite before it.
    bool (*winograd_output)(const ag_transform_args *args);
    void (*energies)(const ag_energy_args *args);
    void (*energy_extremes)(const ag_extremes_args *args);
    void (*reduce)(const ag_reduce_args *args);
    // The same for a plain AG_MAXIMUM of bytes.
    void (*reduce_bytes)(const ag_reduce_args *args, bool is_signed);
    void (*slide)(const ag_slide_args *args);
    // Applies in place an activation from AG_CLIP on.
    void (*activate)(const ag_activation *activation, char *rows, int64_t count, int64_t stride,
                     int64_t width);
    void (*activate_halves)(const ag_activation *activation, char *rows, int64_t count,
                            int64_t stride, int64_t width);
    // to[row][i] = the sum over `terms` of factors[row][term] * from[term][i], for whole vectors.
    void (*combine)(const float factors[][AG_MAX_POINTS], int terms, const char *from,
                    int64_t from_stride, char *const *to, int rows, int64_t width);
    // From or to float32, rounding half to even and saturating, with NaN as 0. Between int8 and
    // uint8 it shifts the range by 128.
    void (*convert)(char *to, ag_type to_type, const char *from, ag_type from_type, int64_t count,
                    ag_scaling scaling);
    // Both move 4-byte elements. `transpose` writes column j of `from` at to + j * to_stride.
    void (*copy_rows)(char *to, const char *from, ag_loop rows, int64_t width);
    void (*transpose)(char *to, const char *from, ag_loop rows, int64_t width);
    void (*compute_rows)(const ag_rows *rows);
    void (*blend)(char *to, int64_t to_stride, const char *from, const ag_blend *blends,
                  int64_t count, int64_t channels);
} ag_kernels;
