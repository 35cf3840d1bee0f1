// The contract of the kernels that turn a camera's frame into a network's input. The rules at the
// top of kernels/table.h hold for them too.
//
// They work in two steps. A row of the frame becomes a *line*: it is decoded to gray or to three
// colours, and resized along its width. Lines are then blended into a row of the result. A line has
// one plane of int16 for each colour, in which a level of a byte is AG_LEVEL.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    AG_LEVEL = 64,
    // 1 as a weight, which is an int16 and so always less.
    AG_WHOLE_WEIGHT = 1 << 15,
    // The most bytes that are read from a column's offset on, whatever its pixels take.
    AG_GATHERED_BYTES = 256,
};

// How the pixels of a row lie in memory.
typedef enum ag_pixel_packing {
    AG_GRAY_OF_1,     // a byte each
    AG_GRAY_OF_2,     // the first of every two bytes
    AG_COLOURS_OF_3,  // three bytes each
    AG_COLOURS_OF_4,  // the first three of every four bytes
    AG_SEMIPLANAR,    // a row of Y, and a row with U and V for every two pixels
    AG_PLANAR,        // a row of Y, a row with U for every two pixels, and another with V
    AG_PACKED_YUYV,   // Y, U, Y and V for every two pixels
} ag_pixel_packing;

// From one pair of pixels to the next: the bytes in their first row, and in their rows of chroma.
typedef struct ag_pair_bytes {
    int first, chroma;
} ag_pair_bytes;

static inline ag_pair_bytes ag_pair_bytes_of(ag_pixel_packing packing) {
    switch (packing) {
    case AG_GRAY_OF_1: return (ag_pair_bytes){2, 0};
    case AG_GRAY_OF_2: return (ag_pair_bytes){4, 0};
    case AG_COLOURS_OF_3: return (ag_pair_bytes){6, 0};
    case AG_COLOURS_OF_4: return (ag_pair_bytes){8, 0};
    case AG_SEMIPLANAR: return (ag_pair_bytes){2, 2};
    case AG_PLANAR: return (ag_pair_bytes){2, 1};
    case AG_PACKED_YUYV: return (ag_pair_bytes){4, 0};
    }
    return (ag_pair_bytes){0, 0};
}

static inline bool ag_packs_yuv(ag_pixel_packing packing) {
    return packing == AG_SEMIPLANAR || packing == AG_PLANAR || packing == AG_PACKED_YUYV;
}

static inline int ag_planes_of(ag_pixel_packing packing) {
    return packing == AG_GRAY_OF_1 || packing == AG_GRAY_OF_2 ? 1 : 3;
}

// A colour is max(Y - black, 0) * luma / AG_LUMA_UNIT, plus U - 128 and V - 128 times its factors
// over AG_CHROMA_UNIT, clamped from 0 to 255.
enum { AG_LUMA_UNIT = 1 << 14, AG_CHROMA_UNIT = 1 << 13 };
typedef struct ag_yuv_factors {
    int16_t black, luma, red_v, green_u, green_v, blue_u;
} ag_yuv_factors;

// How the pixels of a row become a column of a line. The last three are for scales at which
// AG_INTERPOLATE has regular weights. They give its bits, except in the columns that pad a line.
typedef enum ag_line_method {
    AG_FILTER,       // the weighted sum of any number of pixels
    AG_INTERPOLATE,  // a blend of two pixels
    AG_SAMPLE,       // one pixel
    AG_HALVE,        // the mean of two pixels, which follow those of the column before
    AG_HALVE_TWO,    // the same, and then the mean of that and of what `row_below` gives
} ag_line_method;

// Makes a line, whose planes are `width` apart: whole vectors. YUV becomes red,
// green and blue, and other colours keep their order. Each list has an item for each column of the
// line, and describes the first of the adjacent pixels that the column is made of.
typedef struct ag_line_args {
    ag_line_method method;
    ag_pixel_packing packing;
    ag_yuv_factors yuv;
    const char *rows[3];
    const char *row_below;  // the one under rows[0], which shares the other two
    // For the first row, and for the others. For AG_PACKED_YUYV they lead to the pixel's pair.
    const uint32_t *offsets[2];
    // If `has_windows`: the same, but from the offset of the first column of each window.
    const int16_t *places[2];
    bool has_windows;
    const int16_t *odd;        // -1 for the second of two pixels that share chroma, else 0
    const int16_t *fractions;  // for AG_INTERPOLATE: the weight of the second of two pixels
    // For AG_FILTER: the weights of so many `pairs` of pixels, as [pixel][column].
    const float *weights;
    int64_t pairs;
    int16_t *line;
    int64_t width;
} ag_line_args;

// Makes `pixels` of float32, at least a vector, with 1 or 3 `channels`. Each channel is a
// blend of two planes, rounded to a whole level, less its mean, times its scale.
typedef struct ag_finish_args {
    const int16_t *upper[3], *lower[3];
    int16_t fraction;  // the weight of `lower`, which is not read if this is 0
    float means[3], scales[3];
    int64_t pixels, channels;
    bool interleaved;  // three channels are adjacent, from to[0]; else each has a row of its own
    float *to[3];
} ag_finish_args;

// Each `count` and `width` is whole vectors.
typedef struct ag_frame_kernels {
    int64_t pixels;  // in a vector
    // Where the bytes of each so many columns lie in a window of so many, they are quicker to read.
    int64_t window_columns, window_bytes;
    void (*make_line)(const ag_line_args *args);
    // Replaces the first of a line's three planes with their weighted sum.
    void (*mix_planes)(int16_t *line, int64_t width, const int16_t weights[3]);
    // sums += weight * line, and line = round(sums).
    void (*add_line)(float *sums, const int16_t *line, float weight, int64_t count);
    void (*round_line)(int16_t *line, const float *sums, int64_t count);
    void (*finish)(const ag_finish_args *args);
} ag_frame_kernels;
