// Moves 4-byte elements between layouts. Nothing is computed, so they need not be floats.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/f32_vectors.h"

enum { COPY_VECTORS = 4 };  // loaded together before they are stored

// A transpose goes along this many elements at a time. The cache lines that it has half used on the
// other side are then few enough to be still in cache when it comes back for the rest of them.
enum { TRANSPOSED_RUN = 256 };

INLINE void copy_step(int64_t offset, int lanes, int vectors, char *to, const char *from) {
    vec values[COPY_VECTORS];
    EACH (v, vectors) {
        values[v] = load_lanes(from + offset + v * VECTOR_BYTES, lanes);
    }
    EACH (v, vectors) {
        store_lanes(to + offset + v * VECTOR_BYTES, values[v], lanes);
    }
}

static void copy_rows(char *to, const char *from, ag_loop rows, int64_t width) {
    int64_t bulk = (width & -(COPY_VECTORS * LANES)) * ELEMENT_BYTES;
    for (int64_t row = 0; row < rows.count; row++) {
        const char *source = from + row * rows.from_stride;
        char *target = to + row * rows.to_stride;
        for (int64_t offset = 0; offset < bulk; offset += COPY_VECTORS * VECTOR_BYTES) {
            copy_step(offset, LANES, COPY_VECTORS, target, source);
        }
        EACH_VECTOR(width - bulk / ELEMENT_BYTES, copy_step, 1, target + bulk, source + bulk);
    }
}

// Transposes `height` rows of `width` elements in registers. Neither is more than LANES.
INLINE void transpose_square(char *to, const char *from, ag_loop rows, int height, int width) {
    vec square[LANES];
    EACH (i, LANES) {
        if (i && i < height) from = opaque(from + rows.from_stride);
        square[i] = i < height ? load_lanes(from, width) : vec_splat(0);
    }
    vec_transpose(square);
    EACH (i, LANES) {
        if (i >= width) continue;
        if (i) to = (char *)opaque(to + rows.to_stride);
        store_lanes(to, square[i], height);
    }
}

// The side with the longer stride is the large array. The inner loop goes along its rows, so that
// it is read or written as a few sequential streams.
static void transpose(char *to, const char *from, ag_loop rows, int64_t width) {
    bool along_to = llabs(rows.to_stride) > llabs(rows.from_stride);
    int64_t outer = along_to ? width : rows.count;
    int64_t inner = along_to ? rows.count : width;
    for (int64_t start = 0; start < inner; start += TRANSPOSED_RUN) {
        for (int64_t a = 0; a < outer; a += LANES) {
            for (int64_t b = start; b < inner && b < start + TRANSPOSED_RUN; b += LANES) {
                int64_t i = along_to ? b : a;
                int64_t j = along_to ? a : b;
                char *target = to + j * rows.to_stride + i * ELEMENT_BYTES;
                const char *source = from + i * rows.from_stride + j * ELEMENT_BYTES;
                int down = rows.count - i < LANES ? (int)(rows.count - i) : LANES;
                int across = width - j < LANES ? (int)(width - j) : LANES;
                if (down == LANES && across == LANES) {
                    transpose_square(target, source, rows, LANES, LANES);
                } else {
                    transpose_square(target, source, rows, down, across);
                }
            }
        }
    }
}
