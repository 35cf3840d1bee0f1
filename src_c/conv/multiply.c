#include "conv/multiply.h"

#include <math.h>
#include <string.h>

#include "tensor/copy.h"

// The columns from `first` on that make one panel, in plain and in packed form.
typedef struct panel {
    ag_image plain, packed;
} panel;

static panel panel_at(const ag_kernels *kernels, const ag_image *plain, char *packed,
                      int64_t first) {
    panel both = {.plain = *plain};
    int64_t width = ag_min(kernels->panel, plain->size[AG_C] - first);
    ag_narrow(&both.plain, AG_C, first, ag_packed_row_bytes(kernels, width) / kernels->word, 1);
    both.packed = ag_dense_image(packed + first * ag_pixels(plain->size) * kernels->word,
                                 kernels->type, both.plain.size);
    both.plain.size[AG_C] = both.packed.size[AG_C] = width;
    return both;
}

// Across a band of rows at a time, so that the source is read as a few long streams.
static void pack_rows(char *packed, const char *plain, int64_t rows, int64_t stride,
                      int64_t columns) {
    enum { BAND = 16 };
    for (int64_t row = 0; row < rows; row += BAND) {
        for (int64_t first = 0; first < columns; first += ag_cpu->panel) {
            int64_t width = ag_min(ag_cpu->panel, columns - first),
                    row_bytes = ag_packed_row_bytes(ag_cpu, width);
            ag_cpu->copy_rows(packed + first * rows * 4 + row * row_bytes,
                              plain + row * stride + first * 4,
                              (ag_loop){ag_min(BAND, rows - row), stride, row_bytes}, width);
        }
    }
}

void ag_pack(const ag_kernels *kernels, char *packed, const ag_image *plain) {
    int64_t columns = plain->size[AG_C], rows = ag_pixels(plain->size),
            whole = columns & -kernels->panel;
    if (ag_packed_row_bytes(kernels, columns) != columns * kernels->word) {
        memset(packed + whole * rows * kernels->word, 0,
               (size_t)(rows * ag_packed_row_bytes(kernels, columns - whole)));
    }
    if (kernels == ag_cpu && rows == plain->size[AG_W] && ag_is_usable(plain, AG_FLOAT32)) {
        pack_rows(packed, plain->data, rows, plain->stride[AG_W], columns);
        return;
    }
    for (int64_t first = 0; first < columns; first += kernels->panel) {
        panel both = panel_at(kernels, plain, packed, first);
        ag_copy_image(&both.packed, &both.plain);
    }
}

void ag_unpack(const ag_kernels *kernels, const ag_image *plain, const char *packed) {
    for (int64_t first = 0; first < plain->size[AG_C]; first += kernels->panel) {
        panel both = panel_at(kernels, plain, (char *)packed, first);
        ag_copy_image(&both.plain, &both.packed);
    }
}

void ag_list_pixels(int64_t *restrict offsets, const int64_t size[AG_IMAGE_AXES],
                    int64_t image_step, int64_t row_step, int64_t pixel_step) {
    typedef int64_t pair __attribute__((vector_size(16), aligned(8), may_alias));
    const int64_t width = size[AG_W];
    for (int64_t n = 0; n < size[AG_N]; n++) {
        for (int64_t y = 0; y < size[AG_H]; y++, offsets += width) {
            int64_t first = n * image_step + y * row_step, x = 0;
            for (pair next = {first, first + pixel_step}; x + 8 <= width; x += 8) {
                EACH (i, 4) ((pair *)(offsets + x))[i] = next + 2 * i * pixel_step;
                next += 8 * pixel_step;
            }
            for (; x < width; x++) offsets[x] = first + x * pixel_step;
        }
    }
}

void ag_set_taps(ag_gemm_args *args, int64_t *offsets, ag_size2d window, ag_size2d steps,
                 int64_t channels, bool join) {
    args->depth = channels;
    if (join) args->depth *= window.width, window.width = 1;
    ag_list_pixels(offsets, (int64_t[]){1, window.height, window.width, 1}, 0, steps.height,
                   steps.width);
    args->a_taps = offsets, args->taps = window.height * window.width;
}

// The kernel takes each panel of B over all rows, so A streams by once a panel. If B can stay in
// L2 and enough rows of A in L1, it is less traffic to stream B by once for each such group of
// rows.
static void multiply_rows(const ag_kernels *kernels, void (*gemm)(const ag_gemm_args *),
                          const ag_gemm_args *args) {
    int64_t depth = args->taps * args->depth, b_bytes = depth * args->columns * kernels->word;
    int64_t row_bytes = (depth + (b_bytes <= AG_L1_BUDGET / 2 ? args->columns : 0)) * kernels->word;
    if (args->columns <= kernels->panel || args->rows * row_bytes <= AG_L1_BUDGET ||
        b_bytes > AG_L2_BUDGET || row_bytes * kernels->panel > AG_L1_BUDGET) {
        gemm(args);
        return;
    }
    ag_gemm_args part = *args;
    int64_t most = ag_part_size(args->rows, AG_L1_BUDGET / row_bytes, AG_WHOLE_TILES);
    for (int64_t row = 0; row < args->rows; row += most) {
        part.a_rows = args->a_rows + row, part.c_rows = args->c_rows + row;
        part.rows = ag_min(most, args->rows - row);
        gemm(&part);
    }
}

void ag_multiply(const ag_kernels *kernels, const ag_gemm_args *args, int64_t depth_block) {
    if (args->taps * args->depth <= depth_block) {
        multiply_rows(kernels, kernels->gemm, args);
        return;
    }
    int64_t depth = ag_part_size(args->depth, depth_block, 16);
    int64_t taps = ag_part_size(args->taps, depth_block / depth, 1);
    if (depth < args->depth) taps = 1;
    ag_gemm_args part = *args;
    for (int64_t tap = 0; tap < args->taps; tap += taps) {
        for (int64_t k = 0; k < args->depth; k += depth) {
            part.a = args->a + k * kernels->word, part.a_taps = args->a_taps + tap;
            part.taps = ag_min(taps, args->taps - tap), part.depth = ag_min(depth, args->depth - k);
            part.b_first = args->b_first + tap * args->depth + k;
            bool last = tap + taps >= args->taps && k + depth >= args->depth;
            part.epilogue.low = last ? args->epilogue.low : -INFINITY;
            part.epilogue.high = last ? args->epilogue.high : INFINITY;
            // In float16, a large bias would swallow the parts that came after it.
            if (kernels->type == AG_FLOAT16) part.epilogue.bias = last ? args->epilogue.bias : NULL;
            multiply_rows(kernels, kernels->gemm, &part);
            part.epilogue.bias = NULL, part.epilogue.addend = args->c;
        }
    }
}

void ag_multiply_bytes(const ag_gemm_args *args) {
    multiply_rows(ag_cpu, ag_cpu_bytes->gemm, args);
}
