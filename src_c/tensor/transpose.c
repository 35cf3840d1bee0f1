#include "tensor/transpose.h"

#include <string.h>

#include "runtime/cpu.h"
#include "runtime/integers.h"

enum { RUN = 16, TILE_WORDS = 16, TILE_COLUMNS = 4 * RUN };

// Lays a run of each of a few rows side by side, in a loop that compilers turn into vectors.
#define WEAVE(type)                                                              \
    do {                                                                         \
        type apart[4][RUN], woven[4 * RUN];                                      \
        EACH (row, rows) memcpy(apart[row], from + row * stride, sizeof *apart); \
        for (int i = 0; i < RUN; i++) {                                          \
            EACH (row, rows) woven[i * rows + row] = apart[row][i];              \
        }                                                                        \
        memcpy(to, woven, (size_t)rows * sizeof *apart);                         \
    } while (0)

INLINE void weave_run(char *to, const char *from, int64_t stride, int rows, int item_bytes) {
    if (item_bytes == 1) WEAVE(uint8_t);
    if (item_bytes == 2) WEAVE(uint16_t);
    if (item_bytes == 4) WEAVE(uint32_t);
}

// The last run may overlap the one before.
INLINE void weave(char *to, const char *from, int64_t stride, int64_t width, int rows,
                  int item_bytes) {
    for (int64_t done = 0; done < width; done += RUN) {
        int64_t at = ag_min(done, width - RUN) * item_bytes;
        weave_run(to + at * rows, from + at, stride, rows, item_bytes);
    }
}

// Rows are woven into 4-byte elements, which the kernel transposes. Last tiles may overlap too.
INLINE void transpose_tiles(char *to, const char *from, ag_loop rows, int64_t width,
                            int item_bytes) {
    const int together = 4 / item_bytes;
    const int64_t words = ag_min(TILE_WORDS, rows.count / together),
                  columns = ag_min(TILE_COLUMNS, width);
    float woven[TILE_WORDS][TILE_COLUMNS], turned[TILE_COLUMNS][TILE_WORDS];
    for (int64_t i = 0; i < rows.count; i += words * together) {
        for (int64_t j = 0; j < width; j += columns) {
            int64_t top = ag_min(i, rows.count - words * together),
                    left = ag_min(j, width - columns);
            for (int64_t word = 0; word < words; word++) {
                weave((char *)woven[word],
                      from + (top + word * together) * rows.from_stride + left * item_bytes,
                      rows.from_stride, columns, together, item_bytes);
            }
            char *target = to + left * rows.to_stride + top * item_bytes;
            bool aligned = ((uintptr_t)target | (uint64_t)rows.to_stride) % 4 == 0;
            ag_cpu->transpose(
                aligned ? target : (char *)turned, (char *)woven,
                (ag_loop){words, sizeof *woven, aligned ? rows.to_stride : (int64_t)sizeof *turned},
                columns);
            for (int64_t column = 0; !aligned && column < columns; column++) {
                memcpy(target + column * rows.to_stride, turned[column], (size_t)words * 4);
            }
        }
    }
}

// Three rows are the colours of a photo.
INLINE void transpose_items(char *to, const char *from, ag_loop rows, int64_t width,
                            int item_bytes) {
    item_bytes == 4 || rows.count == 3 ? weave(to, from, rows.from_stride, width, 3, item_bytes)
                                       : transpose_tiles(to, from, rows, width, item_bytes);
}

static void transpose_bytes(char *to, const char *from, ag_loop rows, int64_t width) {
    transpose_items(to, from, rows, width, 1);
}

static void transpose_halves(char *to, const char *from, ag_loop rows, int64_t width) {
    transpose_items(to, from, rows, width, 2);
}

static void transpose_float_colours(char *to, const char *from, ag_loop rows, int64_t width) {
    transpose_items(to, from, rows, width, 4);
}

ag_transpose *ag_choose_transpose(ag_loop rows, int64_t width, int64_t item_bytes, bool aligned) {
    bool colours = rows.count == 3 && rows.to_stride == 3 * item_bytes && width >= RUN;
    if (item_bytes == 4) {
        if (colours) return transpose_float_colours;
        return aligned && ag_min(rows.count, width) >= ag_max(ag_cpu->lanes / 4, 3)
                   ? ag_cpu->transpose
                   : NULL;
    }
    bool tiles = rows.count * item_bytes >= 16 && width >= RUN && ag_cpu->lanes > 1;
    return item_bytes > 2 || !(colours || tiles) ? NULL
           : item_bytes == 1                     ? transpose_bytes
                                                 : transpose_halves;
}
