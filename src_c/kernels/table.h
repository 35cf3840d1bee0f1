// The contract between the kernels and the drivers that call them. Kernels are pure: they do not
// allocate, keep state, or touch a byte outside the arrays described here. Every stride and offset
// counts bytes, unless its comment says otherwise. Builds with AG_CHECK_CONTRACTS trap at a
// kernel's entry if its arguments break a rule.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "armgemm.h"
#include "kernels/row_args.h"
#include "kernels/tap_args.h"
#include "kernels/winograd_points.h"

enum {
    // The rows of the GEMM's largest register tile.
    AG_TILE_ROWS = 6,
    // A number of rows that makes whole tiles on every target, whether they have six rows or four.
    AG_WHOLE_TILES = 12,
    // The widest `panel` of any target.
    AG_MAX_PANEL = 64,
    // The outputs in a tile of the depthwise kernel, which share its loads.
    AG_DEPTHWISE_PIXELS = 8,
    // An element of the kernels for bytes has this many, which are terms of one sum.
    AG_ELEMENT_TERMS = 4,
    // The longest tap set, whose weights the depthwise kernel holds in registers.
    AG_MAX_SET_TAPS = 5,
    // The channels that `depthwise_taps` takes at a time: one NEON vector of bytes.
    AG_TAP_CHANNELS = 16,
    // The most terms in one part of a float32 sum. Each addition can lose 2^-24 of the sum so far,
    // and 16,384 terms then take 256 additions within a part and 64 between parts: 1.9e-5 in all.
    AG_DEPTH_BLOCK = 256,
    // Integer Winograd takes this many channels at a time, so a layer needs a multiple of it.
    AG_INTEGER_WINOGRAD_CHANNELS = 8,
    // The rows that `sweep` reads side by side: as many streams as hardware prefetchers follow.
    AG_SWEPT_ROWS = 8,
    // The widest pooling window that `slide` takes.
    AG_SLIDE_TAPS = 5,
};

// For the float16 kernels, which only Arm has.
enum {
    // Their `lanes`, `panel` and `depthwise_panel`.
    AG_HALF_LANES = 8,
    AG_HALF_PANEL = 32,
    AG_HALF_DEPTHWISE_PANEL = 16,
    // A long sum has three levels. The GEMM adds terms in parts of AG_HALF_PART, it adds the parts
    // of one call, and the driver adds the calls. Even if 16,384 terms are all equal, so that their
    // rounding errors add up, the sum is then within 9.3e-3.
    AG_HALF_PART = 64,
    AG_HALF_DEPTH_BLOCK = 1024,
    // The largest Winograd transform, which only one axis of a tile may have. Anything larger
    // would break the accuracy bound.
    AG_MAX_HALF_POINTS = 6,
    AG_MAX_HALF_OUTPUTS = 4,
};

_Static_assert(AG_HALF_DEPTH_BLOCK % AG_HALF_PART == 0, "a full call is whole parts");
_Static_assert((int)AG_MAX_HALF_POINTS <= AG_MAX_POINTS &&
                   (int)AG_MAX_HALF_OUTPUTS <= AG_MAX_OUTPUTS,
               "float16 has a subset of the transforms");

// Floats from 2^23 to 2^24 are one apart, and this is the middle of that range. So adding it to a
// float within 2^22 of zero rounds that to an integer n, half to even. The bits of the sum, read as
// an int32, are then AG_ROUNDER_BITS + n.
#define AG_ROUNDER 0x1.8p23f
enum { AG_ROUNDER_BITS = 0x4B400000 };
// The start of that range.
#define AG_UNIT_STEPS 0x1p23f
enum { AG_UNIT_STEPS_BITS = 0x4B000000 };

// How integer sums become floats. Kernels with `uses_small_sums` can do without a conversion if the
// bias includes the bits of a float: see kernels/sums/requantize_neon.h. conv/integer_sums.c checks
// that the results are then the same.
typedef enum ag_sum_form {
    AG_PLAIN_SUMS,
    AG_SMALL_SUMS,      // start from AG_ROUNDER_BITS
    AG_RECTIFIED_SUMS,  // start from AG_UNIT_STEPS_BITS, as all negative sums are clamped
} ag_sum_form;

// What happens to a sum on its way out.
// - A float sum becomes clamp(bias + sum + addend).
// - With multipliers, an integer sum has no addend, and is requantized to a byte, as
//   round(clamp((bias + sum) * multiplier)) + zero_point, and the bounds must keep that in range.
// - With no multipliers it stays an int32. Its addend can only be the output itself, and the only
//   bound that counts is a `low` of 0 (ReLU).
typedef struct ag_epilogue {
    // One for each channel, of the sums' type, and padded to whole vectors. Only a GEMM that is not
    // `wider` takes NULL, for none.
    const char *bias;
    const char *addend;  // laid out as the output, and may be the output itself; NULL for none
    float low, high;     // infinite for no bound
    const float *multipliers;  // one for each channel, padded as the bias is
    int zero_point;
    ag_sum_form sum_form;
    // Unless sums are plain, each is scaled as (AG_UNIT_STEPS + sum) * multiplier + offset.
    const float *offsets;
    // For a GEMM of integers, and else NULL. Row r and column j get input_sums[r] * excesses[j]
    // added to their sum, where r counts the entries of `c_rows` from `first_c_row` on.
    const int32_t *input_sums, *excesses;
    const int64_t *first_c_row;
    const ag_activation *activation;  // for the `wider` kernels, which require it; else NULL
    bool stores_float32;              // and has such an addend; only for the `wider` GEMM
} ag_epilogue;

// C = epilogue(A B), with `rows` by `columns` results.
//
// A is not packed. Each of its rows is so many `runs` (at least one) of `depth` elements, and row r
// has run t at a + a_rows[r] + a_runs[t]. Row r of C starts at c + c_rows[r].
//
// Packed B is panels of `panel` columns, each stored row by row. The last panel may be narrower,
// and is padded with zeros to whole vectors.
typedef struct ag_gemm_args {
    const char *a;
    const int64_t *a_rows, *a_runs;
    int64_t runs, depth;
    const char *b;
    int64_t b_depth, b_first;  // the rows that a packed panel has, and the first to use
    int64_t b_stride;  // if not 0, B is row-major instead, and is still read by whole vectors

    char *c;
    const int64_t *c_rows;
    int64_t rows, columns;
    bool short_parts;  // for float16: divides AG_HALF_PART and `depth_block` by two in this call
    ag_epilogue epilogue;
    // After this product, `count` more of the same shape. Each has its operands `a`, `b` and `c`
    // bytes after those of the one before. An addend moves on as C does.
    struct {
        int64_t count, a, b, c;
    } repeats;
} ag_gemm_args;

// c[i][j] = scale * the sum over `depth` of a[i] * b[j], or with `distance`, of |a[i] - b[j]|.
// Each a[i] and b[j] is a run of float32, and the strides lead from one to the next.
typedef struct ag_dot_args {
    const char *a, *b;
    char *c;
    int64_t a_stride, b_stride, c_stride;
    int64_t rows, columns, depth;
    float scale;
    bool distance;
    bool resume;  // add to what c holds
} ag_dot_args;

// Taps of one window row that are as far apart as the outputs, so that neighbouring outputs share
// their inputs: see kernels/depthwise/tap_sets.h.
typedef struct ag_tap_set {
    int64_t pixel;   // the first tap's input, in pixels from the window's left edge
    int64_t weight;  // the first tap's offset in a window row
    int taps;        // 1 to AG_MAX_SET_TAPS
    // The kernel writes these two for its own use. For the current tile, they hold a bit for each
    // input that is not padding, and the address of the first input. That is an integer because it
    // may lie in the padding, outside any array.
    unsigned inside;
    intptr_t in;
} ag_tap_set;

// One row of a depthwise convolution. Pixels outside [0, width) are skipped as padding. Weights are
// panels of `depthwise_panel` channels, each [window row][window column][channel].
typedef struct ag_depthwise_args {
    const char *in;  // pixel 0 of the first input row
    // `rows` counts the window rows to apply, and leaves out those on padding. It may be 0.
    int64_t rows, row_stride, width, pixel_stride;
    int64_t left, step;  // in pixels: the first window's left edge, and from there to the next
    ag_tap_set *tap_sets;
    int64_t tap_set_count;
    const char *weights;
    int64_t tap_stride, window_row_stride, panel_stride;  // `tap_stride` is within a tap set
    char *out;
    int64_t pixels, out_stride, channels;
    int64_t fresh_rows;  // how many rows after the last input row to prefetch
    ag_epilogue epilogue;
} ag_depthwise_args;

// Pixels of an integer depthwise convolution: tap t of pixel p reads in[t] + p * step, and its
// weights are at weights + t * tap_stride. Both are read for AG_TAP_CHANNELS channels even if there
// are fewer. There is at least one tap.
typedef struct ag_tap_args {
    const char *const *in;
    const char *weights;
    int64_t taps, step, tap_stride;
    char *out;
    int64_t pixels, out_stride, channels;
    ag_epilogue epilogue;
} ag_tap_args;

// One or two rows of an integer depthwise convolution with a 3x3 window. The weights are those of
// ag_depthwise_args, in AG_INTERLEAVED_LAYOUT and one piece. The channels are whole panels.
typedef struct ag_3x3_args {
    const char *rows[4];       // pixel 0 of each input row; the last is read only for two rows
    const char *next_rows[2];  // likewise, of those that the next row of outputs adds, to prefetch
    int64_t width, pixel_stride;
    char padding;  // stands in for the pixels outside [0, width)
    bool flips;    // the rows and the padding hold the other type of byte than the kernel's
    int64_t left;  // the first window's left edge
    int step;      // from there to the next: 1, or 2 if there is one row
    const char *weights;
    int64_t panel_stride;
    char *out;
    int out_rows;  // whose windows are one input row apart
    int64_t out_row_stride, pixels, out_stride, channels;
    ag_epilogue epilogue;
} ag_3x3_args;

// A loop of `count` steps, each of which advances an input and an output by their strides.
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
    // A tile is transformed along one axis and then the other. This marks the first of the two
    // input transforms, which for integers reads bytes rather than int16.
    bool from_image;
    int outputs;                  // the results of an output transform
    int kept;                     // with an epilogue: how many of them to store, at least one
    const ag_epilogue *epilogue;  // for the second output transform, which ignores `outer`
} ag_transform_args;

// Transforms float weights, over `width` adjacent elements, which are whole vectors. The taps along
// an axis are the coefficients of a polynomial. It is evaluated down the `rows` at +p and -p, and
// then across the `taps` at all points, into to[0][point] and to[1][point]. A single row has the
// same value anywhere, and only goes to to[0]. The results still lack each point's scale.
typedef struct ag_weight_transform_args {
    int points, taps;
    const char *from;
    int64_t rows, row_stride, tap_stride;
    float p;
    // A short phase has no point at infinity. That is stored first, so it can be given the place of
    // another point, which then overwrites it.
    char *to[2][AG_MAX_POINTS];
    int64_t width;
} ag_weight_transform_args;

// The squares of tiny floats underflow. Once multiplied by this, even the smallest has a square
// that is a normal number.
#define AG_TINY_FLOAT_GAIN 0x1p100f
enum { AG_ENERGY_COLUMNS = 4 };

typedef enum ag_energy_source {
    AG_ENERGY_OF_FLOATS,       // which are as wide as the kernel's lanes
    AG_ENERGY_OF_TINY_FLOATS,  // each times AG_TINY_FLOAT_GAIN
    AG_ENERGY_OF_HALVES,
} ag_energy_source;

// to[row * to_width + column] = the sum of the squares of `channels` adjacent elements in each of
// the phases of that row and column. `to_width` counts floats. The last column is repeated to fill
// each row up to a multiple of AG_ENERGY_COLUMNS.
typedef struct ag_energy_args {
    ag_energy_source source;
    const char *from;
    int64_t rows, columns, channels;
    ag_size2d step, phases, phase_step;
    float *to;
    int64_t to_width;
} ag_energy_args;

// Sums up AG_MAX_POINTS rows of energies, which are `width` floats apart. total[x] is the sum of
// column x, and loudest[x] is its maximum. For quietest[x], take the maximum of each of the first
// `window_rows` windows whose left edge is column x, and then the minimum of those. Rows are read
// and written by whole vectors.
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
    AG_SUM_OF_HALVES,  // as AG_SUM, but the inputs are float16 and the results float32
} ag_reduction;

// For each pixel and channel, `to` is the reduction of `taps` inputs, at least one. A sum is then
// multiplied by `scale`, and with `root` its square root is taken.
typedef struct ag_reduce_args {
    ag_reduction reduction;
    const char *from;
    char *to;
    ag_loop pixels;
    int64_t channels, taps, tap_stride;
    bool along_taps;  // there is one float32 channel, with at least `lanes` adjacent taps (NCHW)
    bool resume;      // start from what `to` holds
    float scale;
    bool divides;  // divide by `scale` instead, so that a mean of integers rounds exactly
    bool root;
} ag_reduce_args;

// A row of small windows in one pass: each input column is reduced once, in registers. Columns
// outside [0, width) are padding. A sum for output x is multiplied by scales[x].
typedef struct ag_slide_args {
    ag_reduction reduction;  // AG_MAXIMUM or AG_SUM
    const char *from;        // column 0 of the first row
    int64_t rows, row_stride, width, pixel_stride, channels;
    int64_t left;    // the first window's left edge
    int taps, step;  // along the row: 2 to AG_SLIDE_TAPS taps, and a step of 1 or 2 pixels
    char *to;
    int64_t pixels, to_stride;
    const float *scales;
} ag_slide_args;

// An integer q stands for (q - zero_point) * scale.
typedef struct ag_scaling {
    float scale;
    int zero_point;
} ag_scaling;

// ---- The tables

// A GEMM kernel, with the layout of the packed B that it reads.
typedef struct ag_gemm_kernel {
    void (*run)(const ag_gemm_args *args);
    // An element of A or B is one float, or four bytes or two int16 that count as one. A sum is as
    // large as an element.
    int64_t element_bytes;
    int64_t lanes;  // elements in a vector
    int64_t panel;  // columns in a panel of B
    // The most elements that one call sums: few enough to keep a panel in cache and to bound the
    // rounding error. Integer sums are exact, so they have no limit.
    int64_t depth_block;
    // If a sum takes several calls, the last should get the bias rather than the first. In float16,
    // a large bias would round away the smaller terms that were added after it.
    bool adds_bias_last;
} ag_gemm_kernel;

// What Winograd convolution needs: its transforms, and a GEMM for the values between them.
typedef struct ag_winograd_kernels {
    ag_gemm_kernel gemm;
    int64_t term_bytes;  // of one transformed input or weight
    int max_points;
    void (*transform_input)(const ag_transform_args *args);
    // With an epilogue, returns whether every result was finite before it.
    bool (*transform_output)(const ag_transform_args *args);

    // Floats only, from here on.
    const ag_point_pairs *pairs;
    void (*transform_weights)(const ag_weight_transform_args *args);
    // Multiplies `width` elements from each data + rows[i] on.
    void (*scale)(char *data, const int64_t *rows, int64_t count, int64_t width, float factor);
    // As that of ag_vector_kernels, but in this arithmetic, and for AG_ENERGY_OF_FLOATS only.
    void (*energies)(const ag_energy_args *args);
} ag_winograd_kernels;

// The kernels of one arithmetic (float32, float16 or bytes) on one instruction set.
typedef struct ag_kernels {
    // The type that they read. Float weights have the same type, and integer weights are int8.
    ag_type input;
    ag_gemm_kernel gemm;
    const ag_winograd_kernels *winograd;  // or NULL

    int64_t depthwise_panel;  // channels in a panel of depthwise weights
    // For bytes, its input is what `interleave` makes. Exactly one of this and `depthwise_taps` is
    // set.
    void (*depthwise)(const ag_depthwise_args *args);

    // Floats only. Those of float16 take only AG_MAXIMUM and AG_SUM.
    void (*reduce)(const ag_reduce_args *args);
    void (*slide)(const ag_slide_args *args);

    // Float32 only. As `gemm`, for groups that each have `depth` adjacent elements in a run of A,
    // and so many adjacent `filters` among the columns. B is in bundles: see kernels/bundles.h.
    // There must be a bias.
    void (*bundles)(const ag_gemm_args *args, int filters);

    // Float16 only: `gemm` and `depthwise` on the same layouts, but with float32 sums.
    const struct ag_kernels *wider;
    // Float16 only: as those of ag_vector_kernels, in float16 arithmetic. The first returns false,
    // with nothing done, for an activation that needs float32. The second takes only the functions
    // of ag_rounds_once_in_f16.
    bool (*activate)(const ag_activation *activation, char *rows, int64_t count, int64_t stride,
                     int64_t width);
    void (*elementwise)(ag_elementwise function, const ag_rows *rows);

    // Bytes only, from here on.
    // How many consecutive terms of a column are adjacent in the GEMM's packed weights: 2, 4 or 8.
    int k_interleave;
    // The lowest weight that they can take. ARMv8.0 adds two int8 products in an int16, where
    // 2 x (-128 x -128) would overflow, so there it is -127. Its GEMM adds those of terms that are
    // two apart, and takes -128 for either of them.
    int min_weight;
    bool uses_small_sums;  // see ag_sum_form
    // Makes the C of `args` from sums that are in memory, rather than from A and B. Each row of
    // them has the room of a panel, and C has no more columns.
    void (*finish_sums)(const ag_gemm_args *args, const int32_t *sums);
    void (*depthwise_taps)(const ag_tap_args *args);
    // Makes the input of `depthwise`. Each channel's bytes in four rows become one element, and
    // each pixel is padded to whole vectors. It may read what lies between the pixels of a row. Set
    // `flips` if the rows hold the other type of byte than `input`.
    void (*interleave)(char *to, const char *const rows[4], ag_loop pixels, int64_t channels,
                       bool flips);
    // Does the work of `interleave` and `depthwise` in one, for the usual window. May be NULL.
    void (*depthwise_3x3)(const ag_3x3_args *args);
} ag_kernels;

// The other kernels of an instruction set, which serve every arithmetic and compute in float32.
typedef struct ag_vector_kernels {
    int64_t lanes;
    void (*dot)(const ag_dot_args *args);
    // sums[j] += the sum over i of x[i] * row i's element j, for AG_SWEPT_ROWS rows of `width`.
    void (*sweep)(char *sums, const float *x, const char *rows, int64_t stride, int64_t width);
    void (*energies)(const ag_energy_args *args);
    void (*energy_extremes)(const ag_extremes_args *args);
    // As ag_kernels.reduce, for bytes. It takes only AG_MAXIMUM, and cannot resume.
    void (*reduce_bytes)(const ag_reduce_args *args, bool is_signed);
    // These apply an activation in place, to `count` rows of float32 or of float16. It must come
    // from ag_resolve_activation, and must not be AG_IDENTITY.
    void (*activate)(const ag_activation *activation, char *rows, int64_t count, int64_t stride,
                     int64_t width);
    void (*activate_halves)(const ag_activation *activation, char *rows, int64_t count,
                            int64_t stride, int64_t width);
    // From float32 to float16, int8 or uint8, or from those or int32 to float32. It rounds half to
    // even, and bytes saturate, with NaN as 0. Between int8 and uint8 it shifts the range by 128.
    void (*convert)(char *to, ag_type to_type, const char *from, ag_type from_type, int64_t count,
                    ag_scaling scaling);
    // Both move 4-byte elements. `transpose` writes column j of `from` at to + j * to_stride.
    void (*copy_rows)(char *to, const char *from, ag_loop rows, int64_t width);
    void (*transpose)(char *to, const char *from, ag_loop rows, int64_t width);
    // These three compute on rows: the first two of float32, and the third of bytes.
    void (*elementwise)(ag_elementwise function, const ag_rows *rows);
    void (*rowwise)(ag_rowwise function, const ag_rows *rows);
    void (*add_bytes)(const ag_byte_sum *sum, const ag_rows *rows);
    // As `elementwise`, for operands that are all uint8, int32 or int64, as `bytes` says.
    void (*integerwise)(ag_integerwise function, int bytes, const ag_rows *rows);
    // Replaces each byte of one input, which does not repeat, by that entry of the table. This and
    // `add_bytes` may write over an input.
    void (*look_up)(const uint8_t table[AG_BYTE_VALUES], const ag_rows *rows);
    // Converts as C does. False, with nothing done, for a pair of types that it has no loop for.
    bool (*cast)(char *to, ag_type to_type, const char *from, ag_type from_type, int64_t count);
    // Drops the fractions. False if any element does not fit, and then the results mean nothing.
    bool (*truncate_floats)(int32_t *to, const float *from, int64_t count);
    // As `rowwise`, but of each column. A reduction's result, and its centres, are one row.
    void (*columnwise)(ag_rowwise function, const ag_rows *rows);
    // These make `pixels.count` pixels of `channels` adjacent float32, or a row of `count` single
    // ones. An index of a tap counts steps of `pixels.from_stride`, or elements.
    void (*blend_pixels)(char *to, const char *from, const ag_taps *taps, ag_loop pixels,
                         int64_t channels);
    void (*blend_elements)(char *to, const char *from, const ag_taps *taps, int64_t count);
    void (*find_taps)(const ag_grid_points *points);
} ag_vector_kernels;
