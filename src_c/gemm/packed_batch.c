#include "gemm/packed_batch.h"

#include <math.h>

#include "gemm/byte_packing.h"
#include "gemm/multiply.h"
#include "gemm/packing.h"
#include "runtime/cpu.h"
#include "runtime/tuning.h"
#include "tensor/staging.h"

static bool has_bytes(const ag_product *product) {
    return ag_is_byte(product->matrices[AG_A].type);
}

static const ag_kernels *kernels_of(const ag_product *product) {
    return has_bytes(product) ? ag_i8 : ag_f16;
}

// The bytes that the kernel reads of each row of A.
static int64_t row_bytes(const ag_product *product) {
    const int64_t terms = product->matrices[AG_A].size[AG_C];
    return has_bytes(product) ? ag_padded_terms(terms) : terms * 2;
}

static int64_t packed_bytes(bool bytes, int64_t terms, int64_t columns) {
    if (bytes) return ag_packed_bytes_room(terms, columns);
    return terms * ag_packed_row_bytes(&ag_f16->gemm, columns);
}

// ---- One block

// What the tasks of one execution share.
typedef struct batch_run {
    const ag_batch_schedule *schedule;
    char *const *data;
} batch_run;

// What a byte of this type is more than the byte of the kernels' type that staging makes of it.
static int staging_shift(ag_type type, ag_type staged) {
    return ag_min_byte(type) - ag_min_byte(staged);
}

// Each term is (a + s)(b + t), where a and b are as the kernel sees them, and s and t are their
// shifts. The kernel sums ab, and its bias is the sum of sb. That leaves t(a + s), which is the
// same all along a row of the result.
static void add_row_sums(const ag_image *sums, const ag_image *a, const ag_product *product) {
    typedef int32_t sums4 __attribute__((vector_size(16), aligned(4), may_alias));
    const int a_shift = staging_shift(product->matrices[AG_A].type, a->type);
    const int b_shift = staging_shift(product->matrices[AG_B].type, AG_INT8);
    const int64_t terms = a->size[AG_C];
    const int64_t columns = sums->size[AG_C];
    for (int64_t row = 0; b_shift && row < a->size[AG_W]; row++) {
        const int32_t staged = ag_sum_bytes(ag_pixel(a, 0, 0, row), terms, a->type);
        const int32_t missing = b_shift * (staged + a_shift * (int32_t)terms);
        int32_t *results = (int32_t *)ag_pixel(sums, 0, 0, row);
        int64_t column = 0;
        for (; column + 4 <= columns; column += 4) *(sums4 *)(results + column) += missing;
        for (; column < columns; column++) results[column] += missing;
    }
}

// Packs a B, and describes it in `args`.
static void pack(ag_gemm_args *args, const ag_batch_schedule *schedule, const ag_image *b,
                 char *scratch) {
    const ag_product *product = &schedule->product;
    char *packed = scratch + schedule->scratch.b;
    args->b = packed;
    args->runs = 1;
    if (has_bytes(product)) {
        const int shift = staging_shift(product->matrices[AG_A].type, ag_i8->input);
        int32_t *bias = shift ? (int32_t *)(scratch + schedule->scratch.bias) : NULL;
        args->runs = ag_pack_bytes(packed, b, bias, scratch + schedule->scratch.staged_b);
        for (int64_t i = 0; bias && i < b->size[AG_C]; i++) bias[i] *= shift;
        args->epilogue.bias = (const char *)bias;
    } else {
        ag_pack(ag_f16, packed, b);
    }
    args->b_depth = args->runs * args->depth;
}

// The kernel reads a row of bytes on to the end of its last element, so that must be there.
static ag_image ready_rows(const ag_batch_schedule *schedule, const ag_image *a, char *scratch) {
    const ag_type type = kernels_of(&schedule->product)->input;
    const int64_t bytes = row_bytes(&schedule->product);
    if (ag_is_kernel_ready(a, type) && bytes == a->size[AG_C] * ag_type_bytes(type)) return *a;
    const ag_image staged = ag_matrix(scratch + schedule->scratch.a, type, a->size[AG_W], bytes,
                                      a->size[AG_C], ag_type_bytes(type));
    ag_copy_image(&staged, a);
    return staged;
}

static void compute_block(const void *context, int64_t task, char *scratch) {
    static const int64_t no_offsets[2] = {0};  // each piece of B meets the same inputs
    const batch_run *run = context;
    const ag_batch_schedule *schedule = run->schedule;
    const ag_product *product = &schedule->product;
    const ag_gemm_kernel *gemm = &kernels_of(product)->gemm;
    const ag_box box = ag_grid_box(&schedule->grid, task);
    int64_t *a_rows = (int64_t *)(scratch + schedule->scratch.offsets);
    int64_t *c_rows = a_rows + box.size[AG_W];
    ag_gemm_args args = {.a_rows = a_rows,
                         .a_runs = no_offsets,
                         .depth = row_bytes(product) / gemm->element_bytes,
                         .c_rows = c_rows,
                         .rows = box.size[AG_W],
                         .columns = product->matrices[AG_B].size[AG_C],
                         .epilogue = {.low = -INFINITY, .high = INFINITY}};
    const char *packed_from = NULL;
    for (int64_t n = box.first[AG_N]; n < box.first[AG_N] + box.size[AG_N]; n++) {
        ag_image matrices[AG_OPERANDS];
        ag_batch_matrices(product, run->data, n, matrices);
        if (matrices[AG_B].data != packed_from) pack(&args, schedule, &matrices[AG_B], scratch);
        packed_from = matrices[AG_B].data;
        ag_narrow(&matrices[AG_A], AG_W, box.first[AG_W], box.size[AG_W], 1);
        ag_narrow(&matrices[AG_OUT], AG_W, box.first[AG_W], box.size[AG_W], 1);
        const ag_image a = ready_rows(schedule, &matrices[AG_A], scratch);
        const ag_sink sink = ag_open_sink(&matrices[AG_OUT], NULL, matrices[AG_OUT].type,
                                          scratch + schedule->scratch.sink);
        ag_list_image(a_rows, &a);
        ag_list_image(c_rows, &sink.image);
        args.a = a.data;
        args.c = sink.image.data;
        ag_multiply(gemm, &args);
        if (has_bytes(product)) add_row_sums(&sink.image, &a, product);
        ag_close_sink(&sink, NULL);
    }
}

// ---- Preparing

bool ag_fits_packed_batch(ag_type type, int64_t terms, int64_t columns) {
    // Longer sums could overflow int32, or break float16's accuracy bound. Shorter ones may be over
    // the channels of an image, which float16 does not sum.
    enum { MIN_HALF_TERMS = 5, MAX_TERMS = 16384 };
    const bool bytes = ag_is_byte(type);
    return terms >= (bytes ? 1 : MIN_HALF_TERMS) && terms <= MAX_TERMS &&
           packed_bytes(bytes, terms, columns) <= ag_tuned->gemm.max_packed_bytes;
}

// Places the buffers in scratch, and returns its size.
static int64_t lay_out(ag_batch_schedule *schedule) {
    const ag_product *product = &schedule->product;
    const int64_t rows = schedule->grid.block[AG_W];
    const int64_t *b_size = product->matrices[AG_B].size;
    const int64_t b_bytes = packed_bytes(has_bytes(product), b_size[AG_W], b_size[AG_C]);
    const int64_t sums_bytes = ag_packed_row_bytes(&kernels_of(product)->gemm, b_size[AG_C]);
    int64_t total = 0;
    schedule->scratch.offsets = ag_reserve(&total, 2 * rows * (int64_t)sizeof(int64_t));
    schedule->scratch.b = ag_reserve(&total, b_bytes);
    schedule->scratch.staged_b = ag_reserve(&total, has_bytes(product) ? b_bytes : 0);
    schedule->scratch.bias = ag_reserve(&total, sums_bytes);
    schedule->scratch.a = ag_reserve(&total, rows * row_bytes(product));
    schedule->scratch.sink = ag_reserve(&total, rows * sums_bytes);
    return total;
}

void ag_prepare_batch(ag_batch_schedule *schedule) {
    const ag_gemm_tuning *tuning = &ag_tuned->gemm;
    const ag_product *product = &schedule->product;
    const ag_gemm_kernel *gemm = &kernels_of(product)->gemm;
    const int64_t count = ag_batch_size(product);
    const int64_t rows = product->matrices[AG_OUT].size[AG_W];
    const int64_t columns = product->matrices[AG_OUT].size[AG_C];
    const int64_t depth = row_bytes(product) / gemm->element_bytes;
    const double cycles =
        ag_multiply_cycles(gemm, (double)(rows + tuning->few_rows), depth, columns) +
        tuning->call_cycles;  // packing B takes as long as a few more rows
    const double all_cycles = cycles * (double)count;
    const int64_t threads = ag_threads_for(all_cycles);

    ag_grid *grid = &schedule->grid;
    *grid = ag_grid_of((int64_t[]){count, 1, rows, 1});
    const int64_t staged_row_bytes = row_bytes(product) + columns * gemm->element_bytes;
    ag_grid_cap_block(
        grid, AG_W, ag_min(tuning->max_block_rows, 4 * tuning->max_packed_bytes / staged_row_bytes),
        AG_TILE_ROWS);
    ag_grid_split(grid, AG_N, ag_tasks_for(threads), 1, 1);
    // Each block of rows packs B again, which is worth it only if some thread would be idle.
    const bool all_busy = ag_grid_blocks(grid) >= threads;
    ag_grid_split(grid, AG_W, ag_tasks_for(threads),
                  all_busy ? tuning->min_packed_rows : tuning->min_shared_rows, AG_TILE_ROWS);
    schedule->job = (ag_job){.run = compute_block,
                             .tasks = ag_grid_blocks(grid),
                             .scratch_bytes = lay_out(schedule),
                             .cycles = all_cycles,
                             .threads = threads};
}

ag_status ag_execute_batch(const ag_batch_schedule *schedule, char *const data[AG_OPERANDS]) {
    return ag_run_on(&schedule->job, &(batch_run){schedule, data});
}
