#include "gemm/float_product.h"

#include <math.h>

#include "gemm/multiply.h"
#include "gemm/packing.h"
#include "runtime/cpu.h"
#include "runtime/memory.h"
#include "runtime/tuning.h"
#include "tensor/staging.h"

// What the tasks of one execution share.
typedef struct product_run {
    const ag_product_schedule *schedule;
    ag_image matrices[AG_OPERANDS];
} product_run;

// ---- One block of one product

static ag_image submatrix(const ag_image *matrix, int64_t offset, int64_t row, int64_t rows,
                          int64_t column, int64_t columns) {
    ag_image sub = *matrix;
    if (sub.data) sub.data += offset + row * sub.stride[AG_W] + column * sub.stride[AG_C];
    sub.size[AG_W] = rows;
    sub.size[AG_C] = columns;
    return sub;
}

// Rows a multiple of a page apart fall in the same few sets of the L1 cache.
static bool rows_collide(const ag_image *matrix) { return matrix->stride[AG_W] % 4096 == 0; }

static ag_image scratch_matrix(char *scratch, int64_t rows, int64_t columns) {
    return ag_matrix(scratch, AG_FLOAT32, rows, ag_spread_stride(columns * 4), columns, 4);
}

static ag_image staged(const ag_image *matrix, char *scratch) {
    const ag_image copy = scratch_matrix(scratch, matrix->size[AG_W], matrix->size[AG_C]);
    ag_copy_image(&copy, matrix);
    return copy;
}

// Here and below, `resume` adds the product to what `out` holds.
static void multiply_by_dots(const ag_product_schedule *schedule, ag_image a, ag_image b,
                             const ag_image *out, bool resume, char *scratch) {
    b = ag_transposed_matrix(b);
    if (!ag_is_kernel_ready(&a, AG_FLOAT32)) a = staged(&a, scratch + schedule->scratch.a);
    if (!ag_is_kernel_ready(&b, AG_FLOAT32)) b = staged(&b, scratch + schedule->scratch.b);
    ag_vector->dot(&(ag_dot_args){.a = a.data,
                                  .b = b.data,
                                  .c = out->data,
                                  .a_stride = a.stride[AG_W],
                                  .b_stride = b.stride[AG_W],
                                  .c_stride = out->stride[AG_W],
                                  .rows = a.size[AG_W],
                                  .columns = b.size[AG_W],
                                  .depth = a.size[AG_C],
                                  .scale = 1,
                                  .resume = resume});
}

// Describes out = a @ b, with B read where it lies. `offsets` has room for two lists of rows.
static void fill_gemm_args(ag_gemm_args *args, const ag_image *a, const ag_image *b,
                           const ag_image *out, char *offsets) {
    static const int64_t no_offset = 0;
    const int64_t rows = a->size[AG_W];
    int64_t *a_rows = (int64_t *)offsets;
    int64_t *c_rows = a_rows + rows;
    for (int64_t row = 0; row < rows; row++) {
        a_rows[row] = row * a->stride[AG_W];
        c_rows[row] = row * out->stride[AG_W];
    }
    *args = (ag_gemm_args){.a = a->data,
                           .a_rows = a_rows,
                           .a_runs = &no_offset,
                           .runs = 1,
                           .depth = a->size[AG_C],
                           .b = b->data,
                           .b_depth = a->size[AG_C],
                           .b_stride = b->stride[AG_W],
                           .c = out->data,
                           .c_rows = c_rows,
                           .rows = rows,
                           .columns = b->size[AG_C],
                           .epilogue = {.low = -INFINITY, .high = INFINITY}};
}

static void multiply_by_gemm(const ag_product_schedule *schedule, ag_image a, ag_image b,
                             const ag_image *out, bool resume, char *scratch) {
    const ag_gemm_kernel *gemm = &ag_f32->gemm;
    const int64_t depth = a.size[AG_C];
    const int64_t columns = b.size[AG_C];
    const bool rereads_a = columns > 2 * gemm->panel && a.size[AG_W] > 1;
    if (!ag_is_kernel_ready(&a, AG_FLOAT32) || (rereads_a && rows_collide(&a))) {
        a = staged(&a, scratch + schedule->scratch.a);
    }
    const bool b_in_place = schedule->route == AG_IN_PLACE && ag_is_kernel_ready(&b, AG_FLOAT32);
    // A vector times a large matrix reads that along its rows.
    const bool sweeps = schedule->streams && schedule->grid.size[AG_W] == 1;
    if (b_in_place && sweeps && resume && depth % AG_SWEPT_ROWS == 0) {
        for (int64_t k = 0; k < depth; k += AG_SWEPT_ROWS) {
            ag_vector->sweep(out->data, (const float *)a.data + k, ag_pixel(&b, 0, 0, k),
                             b.stride[AG_W], columns);
        }
        return;
    }
    // The kernel reads whole vectors of B, so the columns after the last whole one must be packed.
    ag_gemm_args args;
    fill_gemm_args(&args, &a, &b, out, scratch + schedule->scratch.offsets);
    const int64_t unpacked = b_in_place ? columns & -gemm->lanes : 0;
    if (unpacked) {
        args.columns = unpacked;
        args.epilogue.addend = resume ? args.c : NULL;
        gemm->run(&args);
    }
    if (unpacked == columns) return;
    b = submatrix(&b, 0, 0, depth, unpacked, columns - unpacked);
    ag_pack(ag_f32, scratch + schedule->scratch.b, &b);
    args.b = scratch + schedule->scratch.b;
    args.b_stride = 0;
    args.c += unpacked * 4;
    args.columns = columns - unpacked;
    args.epilogue.addend = resume ? args.c : NULL;
    ag_multiply(gemm, &args);
}

// out = a @ b, by so many terms at a time as the route takes.
static void multiply(const ag_product_schedule *schedule, const ag_image *a, const ag_image *b,
                     const ag_image *out, char *scratch) {
    const int64_t depth = a->size[AG_C];
    for (int64_t k = 0; k < depth; k += schedule->depth_block) {
        const int64_t terms = ag_min(schedule->depth_block, depth - k);
        const ag_image left = submatrix(a, 0, 0, a->size[AG_W], k, terms);
        const ag_image right = submatrix(b, 0, k, terms, 0, b->size[AG_C]);
        if (schedule->route == AG_DOTS) {
            multiply_by_dots(schedule, left, right, out, k > 0, scratch);
        } else {
            multiply_by_gemm(schedule, left, right, out, k > 0, scratch);
        }
    }
}

static void compute_matrix(const product_run *run, const ag_box *box, int64_t n, char *scratch) {
    const ag_product_schedule *schedule = run->schedule;
    const ag_product *product = &schedule->product;
    const ag_image *matrices = run->matrices;
    int64_t offsets[AG_OPERANDS];
    ag_batch_offsets(product, n, offsets);
    const int64_t row = box->first[AG_W];
    const int64_t rows = box->size[AG_W];
    const int64_t column = box->first[AG_C];
    const int64_t columns = box->size[AG_C];
    const int64_t depth = matrices[AG_A].size[AG_C];

    const ag_image out = submatrix(&matrices[AG_OUT], offsets[AG_OUT], row, rows, column, columns);
    const ag_sink sink = ag_open_sink(&out, NULL, AG_FLOAT32, scratch + schedule->scratch.sink);
    if (!depth) ag_fill_image(&sink.image, 0);
    // Streaming adds to the result every few terms. That would be too many roundings for a long
    // sum, so each later part of it is made on its own, and then added.
    const int64_t part_depth = schedule->streams ? AG_DEPTH_BLOCK : depth;
    for (int64_t k = 0; k < depth; k += part_depth) {
        const int64_t terms = ag_min(part_depth, depth - k);
        const ag_image a = submatrix(&matrices[AG_A], offsets[AG_A], row, rows, k, terms);
        const ag_image b = submatrix(&matrices[AG_B], offsets[AG_B], k, terms, column, columns);
        if (k == 0) {
            multiply(schedule, &a, &b, &sink.image, scratch);
        } else {
            const ag_image part = scratch_matrix(scratch + schedule->scratch.addend, rows, columns);
            multiply(schedule, &a, &b, &part, scratch);
            ag_add_image(&sink.image, &part);
        }
    }
    if (product->alpha != 1) ag_scale_image(&sink.image, product->alpha);
    if (product->beta != 0) {
        ag_image addend =
            submatrix(&matrices[AG_ADDEND], offsets[AG_ADDEND], row, rows, column, columns);
        if (product->beta != 1 || !ag_is_kernel_ready(&addend, AG_FLOAT32)) {
            addend = staged(&addend, scratch + schedule->scratch.addend);
        }
        if (product->beta != 1) ag_scale_image(&addend, product->beta);
        ag_add_image(&sink.image, &addend);
    }
    ag_close_sink(&sink, NULL);
}

// ---- Many small products at once

// How many products of the batch, from the first on, need nothing but one call of the kernel.
static int64_t count_plain_products(const product_run *run) {
    const ag_product_schedule *schedule = run->schedule;
    const ag_product *product = &schedule->product;
    if (schedule->route != AG_IN_PLACE || product->batch_axes != 1) return 0;
    const ag_image *a = &run->matrices[AG_A];
    const ag_image *b = &run->matrices[AG_B];
    const int64_t *steps = product->batch->strides;
    const int64_t depth = a->size[AG_C];
    const int64_t columns = b->size[AG_C];
    if (!depth || depth > schedule->depth_block || product->alpha != 1 || product->beta != 0 ||
        !ag_is_kernel_ready(a, AG_FLOAT32) ||
        !ag_is_kernel_ready(&run->matrices[AG_OUT], AG_FLOAT32) ||
        (steps[AG_A] | steps[AG_B] | steps[AG_OUT]) % 4) {
        return 0;
    }
    // The kernel reads whole vectors of B, which is harmless where more of B follows.
    const int64_t b_bytes = depth * columns * 4;
    const int64_t overrun = ag_packed_row_bytes(&ag_f32->gemm, columns) - columns * 4;
    if (overrun && (b->stride[AG_W] != columns * 4 || steps[AG_B] != b_bytes)) return 0;
    return product->batch->size - ag_ceil_div(overrun, b_bytes);
}

static void compute_plain_products(const product_run *run, const ag_box *box, int64_t count,
                                   char *scratch) {
    const ag_image *matrices = run->matrices;
    const int64_t *steps = run->schedule->product.batch->strides;
    const int64_t n = box->first[AG_N];
    const int64_t depth = matrices[AG_A].size[AG_C];
    const ag_image a =
        submatrix(&matrices[AG_A], n * steps[AG_A], box->first[AG_W], box->size[AG_W], 0, depth);
    const ag_image b =
        submatrix(&matrices[AG_B], n * steps[AG_B], 0, depth, box->first[AG_C], box->size[AG_C]);
    const ag_image out = submatrix(&matrices[AG_OUT], n * steps[AG_OUT], box->first[AG_W],
                                   box->size[AG_W], box->first[AG_C], box->size[AG_C]);
    ag_gemm_args args;
    fill_gemm_args(&args, &a, &b, &out, scratch + run->schedule->scratch.offsets);
    args.repeats.count = count - 1;
    args.repeats.a = steps[AG_A];
    args.repeats.b = steps[AG_B];
    args.repeats.c = steps[AG_OUT];
    ag_f32->gemm.run(&args);
}

static void compute_block(const void *context, int64_t task, char *scratch) {
    const product_run *run = context;
    const ag_box box = ag_grid_box(&run->schedule->grid, task);
    const int64_t plain = ag_clamp(count_plain_products(run) - box.first[AG_N], 0, box.size[AG_N]);
    if (plain) compute_plain_products(run, &box, plain, scratch);
    for (int64_t i = plain; i < box.size[AG_N]; i++) {
        compute_matrix(run, &box, box.first[AG_N] + i, scratch);
    }
}

// ---- Preparing

// With few columns, vectors are better filled along the rows, if A is stored that way.
static bool is_better_transposed(const ag_product *product) {
    const ag_image *a = &product->matrices[AG_A];
    const int64_t columns = product->matrices[AG_B].size[AG_C];
    return columns <= ag_tuned->gemm.few_rows && a->size[AG_W] > columns && a->stride[AG_W] == 4 &&
           a->size[AG_C] > 1;
}

static ag_product_route choose_route(const ag_product *product) {
    const ag_image *a = &product->matrices[AG_A];
    const ag_image *b = &product->matrices[AG_B];
    const int64_t lanes = ag_vector->lanes;
    const int64_t depth = a->size[AG_C];
    const int64_t columns = b->size[AG_C];
    const bool few_rows = a->size[AG_W] <= ag_tuned->gemm.few_rows;
    const bool column_major_b = b->stride[AG_W] == 4 && b->stride[AG_C] != 4;
    if (depth >= 2 * lanes && (columns <= ag_max(lanes / 2, 2) || (column_major_b && few_rows))) {
        return AG_DOTS;
    }
    const int64_t l1_bytes = ag_tuned->cache.l1_bytes;
    const bool small_b =
        depth * columns * 4 <= 2 * l1_bytes && depth * ag_abs(b->stride[AG_W]) <= 4 * l1_bytes;
    const bool readable = ag_is_kernel_ready(b, AG_FLOAT32) && b->stride[AG_W];
    return readable && (small_b || few_rows) ? AG_IN_PLACE : AG_PACKED;
}

static void size_blocks(ag_product_schedule *schedule) {
    const bool streams = schedule->streams;
    const ag_gemm_tuning *tuning = &ag_tuned->gemm;
    ag_grid *grid = &schedule->grid;
    const int64_t rows = grid->size[AG_W];
    if (ag_max(rows, grid->size[AG_C]) <= tuning->small_side) return;
    const int64_t packed_columns =
        ag_min(tuning->max_packed_bytes / (schedule->depth_block * 4), tuning->max_block_columns);
    const int64_t streamed_columns = 2 * ag_tuned->cache.l1_bytes / 4 / rows;
    ag_grid_cap_block(grid, AG_C, streams ? streamed_columns : packed_columns, ag_f32->gemm.panel);
    const int64_t row_bytes =
        ag_max(ag_spread_stride(schedule->depth_block * 4), grid->block[AG_C] * 4);
    const int64_t max_rows =
        ag_min(tuning->max_block_rows, 4 * tuning->max_packed_bytes / row_bytes);
    ag_grid_cap_block(grid, AG_W, max_rows, AG_TILE_ROWS);
}

static void share_blocks(ag_product_schedule *schedule, int64_t threads) {
    const bool streams = schedule->streams;
    const ag_gemm_tuning *tuning = &ag_tuned->gemm;
    const int64_t tasks = ag_tasks_for(threads);
    const int64_t panel = ag_f32->gemm.panel;
    const bool packs = schedule->route == AG_PACKED;
    ag_grid *grid = &schedule->grid;
    ag_grid_split(grid, AG_N, tasks, 1, 1);
    ag_grid_split(grid, AG_C, packs || streams ? ag_ceil_div(tasks, 2) : tasks, panel, panel);
    // Each block of rows packs B again, which is worth it only if some thread would be idle.
    const bool all_busy = ag_grid_blocks(grid) >= threads;
    const int64_t min_rows = packs && all_busy ? tuning->min_packed_rows : tuning->min_shared_rows;
    ag_grid_split(grid, AG_W, tasks, min_rows, AG_TILE_ROWS);
}

// Places the buffers in scratch, and returns its size.
static int64_t lay_out(ag_product_schedule *schedule) {
    const int64_t rows = schedule->grid.block[AG_W];
    const int64_t columns = schedule->grid.block[AG_C];
    const int64_t row_bytes = ag_spread_stride(schedule->depth_block * 4);
    const int64_t block_bytes = rows * ag_spread_stride(columns * 4);
    const int64_t packed_bytes =
        schedule->depth_block * ag_packed_row_bytes(&ag_f32->gemm, columns);
    // In a batch, a later result may be misaligned where the first is not.
    const bool writes_in_place =
        schedule->grid.size[AG_N] == 1 &&
        ag_is_kernel_ready(&schedule->product.matrices[AG_OUT], AG_FLOAT32);
    int64_t total = 0;
    schedule->scratch.offsets = ag_reserve(&total, 2 * rows * 8);
    schedule->scratch.b =
        ag_reserve(&total, schedule->route == AG_DOTS ? columns * row_bytes : packed_bytes);
    schedule->scratch.a = ag_reserve(&total, rows * row_bytes);
    schedule->scratch.sink = ag_reserve(&total, writes_in_place ? 0 : block_bytes);
    const bool adds = schedule->product.beta != 0 || schedule->streams;
    schedule->scratch.addend = ag_reserve(&total, adds ? block_bytes : 0);
    return total;
}

void ag_prepare_product(ag_product_schedule *schedule) {
    ag_product *product = &schedule->product;
    schedule->swapped = is_better_transposed(product);
    if (schedule->swapped) ag_transpose_product(product);
    schedule->route = choose_route(product);

    const ag_gemm_kernel *gemm = &ag_f32->gemm;
    const int64_t rows = product->matrices[AG_OUT].size[AG_W];
    const int64_t columns = product->matrices[AG_OUT].size[AG_C];
    const int64_t depth = product->matrices[AG_A].size[AG_C];
    const int64_t count = ag_batch_size(product);
    const bool streams = schedule->route == AG_IN_PLACE && columns > 2 * gemm->panel &&
                         depth * columns * 4 > 2 * ag_tuned->cache.l1_bytes;
    int64_t max_depth = streams ? ag_tuned->gemm.streamed_rows : gemm->depth_block;
    if (schedule->route == AG_DOTS) max_depth = 16 * gemm->depth_block;
    schedule->streams = streams;
    schedule->depth_block = ag_max(ag_even_share(depth, max_depth, 16), 1);
    schedule->grid = ag_grid_of((int64_t[]){count, 1, rows, columns});
    size_blocks(schedule);

    // Fewer than four rows take as long as four, since reading B is then all of the cost.
    const double cycles = ag_multiply_cycles(gemm, (double)ag_max(rows, 4), depth, columns) +
                          ag_tuned->gemm.call_cycles;
    const double all_cycles = cycles * (double)count;
    const int64_t threads = ag_threads_for(all_cycles);
    share_blocks(schedule, threads);
    schedule->job = (ag_job){.run = compute_block,
                             .tasks = ag_grid_blocks(&schedule->grid),
                             .scratch_bytes = lay_out(schedule),
                             .cycles = all_cycles,
                             .threads = threads};
}

ag_status ag_execute_product(const ag_product_schedule *schedule, char *const data[AG_OPERANDS]) {
    const ag_image *prepared = schedule->product.matrices;
    const product_run run = {
        .schedule = schedule,
        .matrices = {[AG_A] = ag_moved(&prepared[AG_A], data[schedule->swapped ? AG_B : AG_A]),
                     [AG_B] = ag_moved(&prepared[AG_B], data[schedule->swapped ? AG_A : AG_B]),
                     [AG_OUT] = ag_moved(&prepared[AG_OUT], data[AG_OUT]),
                     [AG_ADDEND] = ag_moved(&prepared[AG_ADDEND], data[AG_ADDEND])}};
    return ag_run_on(&schedule->job, &run);
}
