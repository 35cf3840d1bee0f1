// The kernel transposes 4-byte elements. Smaller items are first interleaved, two or four rows at a
// time, so that each such element holds items that stay together.
#include "tensor/transpose.h"

#include <string.h>

#include "runtime/cpu.h"
#include "runtime/integers.h"

enum {
    RUN = 16,        // the items of a row that are interleaved at once
    TILE_ROWS = 16,  // once they are interleaved
    TILE_COLUMNS = 4 * RUN,
    COLOURS = 3,  // of a photo, which is worth a transpose of its own
};

// Interleaves a run of each of a few rows, in a loop that compilers turn into vectors.
#define DEFINE_INTERLEAVE(name, type)                                                          \
    INLINE void name(char *restrict to, const char *restrict from, int64_t stride, int rows) { \
        typedef type item __attribute__((aligned(1), may_alias));                              \
        for (int i = 0; i < RUN; i++) {                                                        \
            EACH (row, rows)                                                                   \
                ((item *)to)[i * rows + row] = ((const item *)(from + row * stride))[i];       \
        }                                                                                      \
    }

DEFINE_INTERLEAVE(interleave_bytes, uint8_t)
DEFINE_INTERLEAVE(interleave_halves, uint16_t)
DEFINE_INTERLEAVE(interleave_words, uint32_t)

INLINE void interleave_run(char *to, const char *from, int64_t stride, int rows, int item_bytes) {
    if (item_bytes == 1) interleave_bytes(to, from, stride, rows);
    if (item_bytes == 2) interleave_halves(to, from, stride, rows);
    if (item_bytes == 4) interleave_words(to, from, stride, rows);
}

// The last run may overlap the one before.
INLINE void interleave(char *to, const char *from, int64_t stride, int64_t width, int rows,
                       int item_bytes) {
    AG_ASSERT(width >= RUN);
    for (int64_t done = 0; done < width; done += RUN) {
        const int64_t at = ag_min(done, width - RUN) * item_bytes;
        interleave_run(to + at * rows, from + at, stride, rows, item_bytes);
    }
}

// The last tile along each side may overlap the one before.
INLINE void transpose_tiles(char *to, const char *from, ag_loop rows, int64_t width,
                            int item_bytes) {
    const int together = 4 / item_bytes;
    const int64_t tile_rows = ag_min(TILE_ROWS, rows.count / together);
    const int64_t columns = ag_min(TILE_COLUMNS, width);
    float mixed[TILE_ROWS][TILE_COLUMNS];
    float turned[TILE_COLUMNS][TILE_ROWS];  // for a target that the kernel cannot write
    for (int64_t i = 0; i < rows.count; i += tile_rows * together) {
        for (int64_t j = 0; j < width; j += columns) {
            const int64_t top = ag_min(i, rows.count - tile_rows * together);
            const int64_t left = ag_min(j, width - columns);
            for (int64_t row = 0; row < tile_rows; row++) {
                interleave((char *)mixed[row],
                           from + (top + row * together) * rows.from_stride + left * item_bytes,
                           rows.from_stride, columns, together, item_bytes);
            }
            char *target = to + left * rows.to_stride + top * item_bytes;
            const bool aligned = ((uintptr_t)target | (uint64_t)rows.to_stride) % 4 == 0;
            const int64_t to_stride = aligned ? rows.to_stride : (int64_t)sizeof *turned;
            ag_vector->transpose(aligned ? target : (char *)turned, (char *)mixed,
                                 (ag_loop){tile_rows, sizeof *mixed, to_stride}, columns);
            for (int64_t column = 0; !aligned && column < columns; column++) {
                memcpy(target + column * rows.to_stride, turned[column], (size_t)tile_rows * 4);
            }
        }
    }
}

INLINE void transpose_items(char *to, const char *from, ag_loop rows, int64_t width,
                            int item_bytes) {
    if (rows.count == COLOURS) {
        interleave(to, from, rows.from_stride, width, COLOURS, item_bytes);
    } else {
        transpose_tiles(to, from, rows, width, item_bytes);
    }
}

static void transpose_bytes(char *to, const char *from, ag_loop rows, int64_t width) {
    transpose_items(to, from, rows, width, 1);
}

static void transpose_halves(char *to, const char *from, ag_loop rows, int64_t width) {
    transpose_items(to, from, rows, width, 2);
}

static void transpose_float_colours(char *to, const char *from, ag_loop rows, int64_t width) {
    interleave(to, from, rows.from_stride, width, COLOURS, 4);
}

ag_transpose *ag_choose_transpose(ag_loop rows, int64_t width, int64_t item_bytes, bool aligned) {
    const bool colours =
        rows.count == COLOURS && rows.to_stride == COLOURS * item_bytes && width >= RUN;
    if (item_bytes == 4) {
        if (colours) return transpose_float_colours;
        const bool fills_vectors = ag_min(rows.count, width) >= ag_max(ag_vector->lanes / 4, 3);
        return aligned && fills_vectors ? ag_vector->transpose : NULL;
    }
    const bool tiles = rows.count * item_bytes >= 16 && width >= RUN && ag_vector->lanes > 1;
    if (item_bytes > 2 || !(colours || tiles)) return NULL;
    return item_bytes == 1 ? transpose_bytes : transpose_halves;
}
