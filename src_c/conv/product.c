// Packing B pays only if enough rows of A use it, so there are three routes: pack it block by
// block, read it where it lies, or take dot products when one side has very few vectors.
#include "conv/product.h"

#include <math.h>

#include "conv/multiply.h"
#include "runtime/memory.h"
#include "runtime/pool.h"
#include "tensor/staging.h"

enum {
    FEW_ROWS = 2 * AG_TILE_ROWS,
    STREAMS = 16,  // rows of a large unpacked B that are read together
    MOST_ROWS = 1008,
    PACKED_BYTES = 256 << 10,
};

typedef enum route { PACKED, IN_PLACE, DOTS } route;

typedef struct plan {
    const ag_product *product;
    route route;
    bool sweeps;   // a vector times a large matrix, which is then read along its rows
    ag_grid grid;  // over the batch, rows and columns
    int64_t depth_block;
    int64_t offsets, a, b, sink, addend;  // places in scratch
} plan;

static ag_image transposed(ag_image matrix) {
    return (ag_image){matrix.data,
                      matrix.type,
                      {1, 1, matrix.size[AG_C], matrix.size[AG_W]},
                      {0, 0, matrix.stride[AG_C], matrix.stride[AG_W]}};
}

static ag_image part_of(const ag_image *matrix, int64_t offset, int64_t row, int64_t rows,
                        int64_t column, int64_t columns) {
    ag_image part = *matrix;
    if (part.data) part.data += offset + row * part.stride[AG_W] + column * part.stride[AG_C];
    part.size[AG_W] = rows, part.size[AG_C] = columns;
    return part;
}

// Rows a multiple of a page apart fall in the same few sets of the L1 cache.
static bool collides(const ag_image *matrix) { return matrix->stride[AG_W] % 4096 == 0; }

static ag_image staged(const ag_image *matrix, char *scratch) {
    ag_image copy = {scratch,
                     AG_FLOAT32,
                     {1, 1, matrix->size[AG_W], matrix->size[AG_C]},
                     {0, 0, ag_spread_stride(matrix->size[AG_C] * 4), 4}};
    ag_copy_image(&copy, matrix);
    return copy;
}

static void take_dots(const plan *how, ag_image a, ag_image b, const ag_image *out, bool resume,
                      char *scratch) {
    b = transposed(b);
    if (!ag_is_usable(&a, AG_FLOAT32)) a = staged(&a, scratch + how->a);
    if (!ag_is_usable(&b, AG_FLOAT32)) b = staged(&b, scratch + how->b);
    ag_cpu->dot(&(ag_dot_args){a.data, b.data, out->data, a.stride[AG_W], b.stride[AG_W],
                               out->stride[AG_W], a.size[AG_W], b.size[AG_W], a.size[AG_C],
                               .scale = 1, .resume = resume});
}

// Describes out = a @ b, with B read where it lies.
static void aim(ag_gemm_args *args, const ag_image *a, const ag_image *b, const ag_image *out,
                char *offsets) {
    static const int64_t no_offset = 0;
    int64_t rows = a->size[AG_W], depth = a->size[AG_C], *a_rows = (int64_t *)offsets,
            *c_rows = a_rows + rows;
    for (int64_t row = 0; row < rows; row++) {
        a_rows[row] = row * a->stride[AG_W], c_rows[row] = row * out->stride[AG_W];
    }
    *args = (ag_gemm_args){a->data,
                           a_rows,
                           &no_offset,
                           .taps = 1,
                           .depth = depth,
                           .b = b->data,
                           .b_depth = depth,
                           .b_stride = b->stride[AG_W],
                           .c = out->data,
                           .c_rows = c_rows,
                           .rows = rows,
                           .columns = b->size[AG_C],
                           .epilogue = {.low = -INFINITY, .high = INFINITY}};
}

static void multiply(const plan *how, ag_image a, ag_image b, const ag_image *out, bool resume,
                     char *scratch) {
    int64_t depth = a.size[AG_C], columns = b.size[AG_C];
    if (!ag_is_usable(&a, AG_FLOAT32) ||
        (collides(&a) && columns > 2 * ag_cpu->panel && a.size[AG_W] > 1)) {
        a = staged(&a, scratch + how->a);
    }
    if (how->sweeps && resume && depth % AG_SWEPT_ROWS == 0 && ag_is_usable(&b, AG_FLOAT32)) {
        for (int64_t k = 0; k < depth; k += AG_SWEPT_ROWS) {
            ag_cpu->sweep(out->data, (const float *)a.data + k, ag_pixel(&b, 0, 0, k),
                          b.stride[AG_W], columns);
        }
        return;
    }
    ag_gemm_args args;
    aim(&args, &a, &b, out, scratch + how->offsets);
    args.columns =
        how->route == IN_PLACE && ag_is_usable(&b, AG_FLOAT32) ? columns & -ag_cpu->lanes : 0;
    args.epilogue.addend = resume ? out->data : NULL;
    if (args.columns) ag_cpu->gemm(&args);
    if (args.columns == columns) return;
    b = part_of(&b, 0, 0, depth, args.columns, columns - args.columns);
    ag_pack(ag_cpu, scratch + how->b, &b);
    args.c += args.columns * 4, args.epilogue.addend = resume ? args.c : NULL;
    args.b = scratch + how->b, args.b_stride = 0, args.columns = b.size[AG_C];
    ag_multiply(ag_cpu, &args, depth);
}

// to = scale * from, or with `add`, to += from.
static void scale_or_add(const ag_image *to, const ag_image *from, float scale, bool add) {
    ag_cpu->reduce(&(ag_reduce_args){AG_SUM,
                                     from->data,
                                     to->data,
                                     {to->size[AG_W], from->stride[AG_W], to->stride[AG_W]},
                                     to->size[AG_C],
                                     .taps = 1,
                                     .resume = add,
                                     .scale = scale});
}

static void run_matrix(const plan *how, const ag_box *box, const int64_t offsets[AG_OPERANDS],
                       char *scratch) {
    const ag_product *product = how->product;
    const ag_image *matrices = product->matrices;
    int64_t row = box->first[AG_W], rows = box->size[AG_W], column = box->first[AG_C],
            columns = box->size[AG_C];
    int64_t depth = matrices[AG_A].size[AG_C];
    ag_image out = part_of(&matrices[AG_OUT], offsets[AG_OUT], row, rows, column, columns);
    ag_sink sink = ag_open_sink(&out, NULL, AG_FLOAT32, scratch + how->sink);
    if (!depth) ag_fill_image(&sink.image, 0);
    for (int64_t k = 0; k < depth; k += how->depth_block) {
        int64_t terms = ag_min(how->depth_block, depth - k);
        (how->route == DOTS ? take_dots : multiply)(
            how, part_of(&matrices[AG_A], offsets[AG_A], row, rows, k, terms),
            part_of(&matrices[AG_B], offsets[AG_B], k, terms, column, columns), &sink.image, k > 0,
            scratch);
    }
    if (product->alpha != 1) scale_or_add(&sink.image, &sink.image, product->alpha, false);
    if (product->beta != 0) {
        ag_image addend =
            part_of(&matrices[AG_ADDEND], offsets[AG_ADDEND], row, rows, column, columns);
        if (product->beta != 1 || !ag_is_usable(&addend, AG_FLOAT32)) {
            addend = staged(&addend, scratch + how->addend);
        }
        if (product->beta != 1) scale_or_add(&addend, &addend, product->beta, false);
        scale_or_add(&sink.image, &addend, 1, true);
    }
    ag_close_sink(&sink, NULL);
}

int64_t ag_batch_size(const ag_product *product) {
    int64_t size = 1;
    for (int64_t axis = 0; axis < product->batch_axes; axis++) size *= product->batch[axis].size;
    return size;
}

void ag_batch_offsets(const ag_product *product, int64_t n, int64_t offsets[AG_OPERANDS]) {
    for (int i = 0; i < AG_OPERANDS; i++) offsets[i] = 0;
    for (const ag_batch_axis *along = product->batch; n; along++) {
        int64_t index = n < along->size ? n : n % along->size;
        for (int i = 0; i < AG_OPERANDS; i++) offsets[i] += index * along->strides[i];
        n = n < along->size ? 0 : n / along->size;
    }
}

// How many products of the batch, from the first on, are each a single call of the kernel.
static int64_t plain_products(const plan *how) {
    const ag_product *product = how->product;
    const ag_image *a = &product->matrices[AG_A], *b = &product->matrices[AG_B];
    const int64_t *steps = product->batch->strides;
    int64_t depth = a->size[AG_C], columns = b->size[AG_C], bytes = depth * columns * 4;
    if (how->route != IN_PLACE || product->batch_axes != 1 || !depth || depth > how->depth_block ||
        product->alpha != 1 || product->beta != 0 || !ag_is_usable(a, AG_FLOAT32) ||
        !ag_is_usable(&product->matrices[AG_OUT], AG_FLOAT32) ||
        (steps[AG_A] | steps[AG_B] | steps[AG_OUT]) % 4) {
        return 0;
    }
    // The kernel reads whole vectors of B, which is harmless where more of B follows.
    int64_t excess = ag_packed_row_bytes(ag_cpu, columns) - columns * 4;
    if (excess && (b->stride[AG_W] != columns * 4 || steps[AG_B] != bytes)) return 0;
    return product->batch->size - ag_ceil_div(excess, bytes);
}

static void run_plain_products(const plan *how, const ag_box *box, int64_t count, char *scratch) {
    const ag_image *matrices = how->product->matrices;
    const int64_t *steps = how->product->batch->strides, n = box->first[AG_N];
    int64_t row = box->first[AG_W], rows = box->size[AG_W], column = box->first[AG_C],
            columns = box->size[AG_C];
    int64_t depth = matrices[AG_A].size[AG_C];
    ag_image a = part_of(&matrices[AG_A], n * steps[AG_A], row, rows, 0, depth);
    ag_image b = part_of(&matrices[AG_B], n * steps[AG_B], 0, depth, column, columns);
    ag_image out = part_of(&matrices[AG_OUT], n * steps[AG_OUT], row, rows, column, columns);
    ag_gemm_args args;
    aim(&args, &a, &b, &out, scratch + how->offsets);
    args.repeats.count = count - 1;
    args.repeats.a = steps[AG_A], args.repeats.b = steps[AG_B], args.repeats.c = steps[AG_OUT];
    ag_cpu->gemm(&args);
}

static void run_block(const void *context, int64_t task, char *scratch) {
    const plan *how = context;
    ag_box box = ag_block(&how->grid, task);
    int64_t plain = ag_clamp(plain_products(how) - box.first[AG_N], 0, box.size[AG_N]);
    if (plain) run_plain_products(how, &box, plain, scratch);
    for (int64_t n = box.first[AG_N] + plain; n < box.first[AG_N] + box.size[AG_N]; n++) {
        int64_t offsets[AG_OPERANDS];
        ag_batch_offsets(how->product, n, offsets);
        run_matrix(how, &box, offsets, scratch);
    }
}

void ag_join_batch(ag_product *product) {
    int64_t joined = 0;
    for (; joined < product->batch_axes && !product->batch[joined].strides[AG_B]; joined++) {
        const ag_batch_axis *axis = &product->batch[joined];
        int64_t rows = product->matrices[AG_A].size[AG_W];
        bool follows = true;
        for (int i = 0; i < AG_OPERANDS; i++) {
            follows &= i == AG_B || rows == 1 ||
                       axis->strides[i] == rows * product->matrices[i].stride[AG_W];
        }
        if (!follows) break;
        for (int i = 0; i < AG_OPERANDS; i++) {
            if (i == AG_B) continue;
            if (rows == 1) product->matrices[i].stride[AG_W] = axis->strides[i];
            product->matrices[i].size[AG_W] *= axis->size;
        }
    }
    product->batch_axes -= joined;
    for (int64_t i = 0; joined && i < product->batch_axes; i++) {
        product->batch[i] = product->batch[i + joined];
    }
}

// (a @ b).T is b.T @ a.T.
static void transpose_product(ag_product *product) {
    ag_image *matrices = product->matrices, a = matrices[AG_A];
    matrices[AG_A] = matrices[AG_B], matrices[AG_B] = a;
    for (int i = 0; i < AG_OPERANDS; i++) matrices[i] = transposed(matrices[i]);
    for (ag_batch_axis *axis = product->batch; axis < product->batch + product->batch_axes;
         axis++) {
        int64_t stride = axis->strides[AG_A];
        axis->strides[AG_A] = axis->strides[AG_B], axis->strides[AG_B] = stride;
    }
}

static route choose_route(ag_product *product) {
    const ag_image *a = &product->matrices[AG_A], *b = &product->matrices[AG_B];
    int64_t depth = a->size[AG_C], lanes = ag_cpu->lanes;
    // With few columns, vectors are better filled along the rows, if A is stored that way.
    if (b->size[AG_C] <= FEW_ROWS && a->size[AG_W] > b->size[AG_C] && a->stride[AG_W] == 4 &&
        depth > 1) {
        transpose_product(product);
    }
    int64_t rows = a->size[AG_W], columns = b->size[AG_C];
    bool b_runs_down = b->stride[AG_W] == 4 && b->stride[AG_C] != 4;
    if (depth >= 2 * lanes &&
        (columns <= ag_max(lanes / 2, 2) || (b_runs_down && rows <= FEW_ROWS))) {
        return DOTS;
    }
    bool small = depth * columns * 4 <= 2 * AG_L1_BUDGET &&
                 depth * ag_abs(b->stride[AG_W]) <= 4 * AG_L1_BUDGET;
    return ag_is_usable(b, AG_FLOAT32) && b->stride[AG_W] && (small || rows <= FEW_ROWS) ? IN_PLACE
                                                                                         : PACKED;
}

ag_status ag_compute_product(ag_product *product) {
    ag_join_batch(product);
    plan how = {.product = product, .route = choose_route(product)};
    const ag_image *out = &product->matrices[AG_OUT];
    int64_t rows = out->size[AG_W], columns = out->size[AG_C],
            depth = product->matrices[AG_A].size[AG_C];
    int64_t matrices = ag_batch_size(product), panel = ag_cpu->panel;
    ag_grid *grid = &how.grid;
    *grid = ag_one_block((int64_t[]){matrices, 1, rows, columns});

    bool streams =
        how.route == IN_PLACE && depth * columns * 4 > 2 * AG_L1_BUDGET && columns > 2 * panel;
    int64_t most_depth = how.route == DOTS ? 8 * AG_DEPTH_BLOCK
                         : streams         ? STREAMS
                                           : AG_DEPTH_BLOCK / 2;
    how.sweeps = streams && rows == 1;
    how.depth_block = ag_max(ag_part_size(depth, most_depth, 16), 1);
    int64_t row_bytes = ag_spread_stride(how.depth_block * 4);
    if (ag_max(rows, columns) > 48) {
        ag_limit(grid, AG_C,
                 streams ? 2 * AG_L1_BUDGET / 4 / rows
                         : ag_min(PACKED_BYTES / (how.depth_block * 4), 1024),
                 panel);
        ag_limit(grid, AG_W,
                 ag_min(MOST_ROWS, 4 * PACKED_BYTES / ag_max(row_bytes, grid->block[AG_C] * 4)),
                 AG_TILE_ROWS);
    }
    // Reading the operands counts too: it is all that a matrix times a vector costs.
    double cycles = ag_multiply_cycles(ag_cpu, (double)ag_max(rows, 4), depth, columns) + 200;
    int64_t threads = ag_threads_for(cycles * (double)matrices), tasks = ag_tasks_for(threads);
    ag_divide(grid, AG_N, tasks, 1, 1);
    ag_divide(grid, AG_C, how.route == PACKED || streams ? ag_ceil_div(tasks, 2) : tasks, panel,
              panel);
    ag_divide(grid, AG_W, tasks, how.route == PACKED && ag_blocks(grid) >= threads ? 192 : 24,
              AG_TILE_ROWS);

    int64_t total = 0, tall = grid->block[AG_W], wide = grid->block[AG_C];
    int64_t block_bytes = tall * ag_spread_stride(wide * 4);
    how.offsets = ag_reserve(&total, tall * 16);
    how.b =
        ag_reserve(&total, how.route == DOTS ? wide * row_bytes
                                             : how.depth_block * ag_packed_row_bytes(ag_cpu, wide));
    how.a = ag_reserve(&total, tall * row_bytes);
    how.sink = ag_reserve(&total, ag_is_usable(out, AG_FLOAT32) && matrices == 1 ? 0 : block_bytes);
    how.addend = ag_reserve(&total, product->beta != 0 ? block_bytes : 0);
    return ag_run(&(ag_job){run_block, &how, ag_blocks(grid), total, threads});
}
