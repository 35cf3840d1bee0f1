#include "steps/attention.h"

#include <math.h>
#include <string.h>

#include "gemm/multiply.h"
#include "gemm/packing.h"
#include "runtime/cpu.h"
#include "runtime/memory.h"
#include "runtime/tuning.h"

enum {
    MAX_BLOCK_ROWS = 8 * AG_WHOLE_TILES,
    SOFTMAX_CYCLES = 3,  // for each score
};

// The sizes of one head.
typedef struct head {
    int64_t queries;
    int64_t depth;  // of a query and of a key
    int64_t keys;
    int64_t width;  // of a value
} head;

typedef struct attention_schedule {
    head size;
    int64_t block_rows;
    int64_t task_rows;  // each task packs the keys and the values for itself
    int64_t score_stride;
    struct {
        int64_t keys, values, scores, queries, sink;
    } scratch;  // where each buffer starts
    ag_job job;
} attention_schedule;

static head head_of(const ag_view *views) {
    const int last = views->rank - 1;
    return (head){.queries = views[AG_QUERIES].shape[last - 1],
                  .depth = views[AG_QUERIES].shape[last],
                  .keys = views[AG_KEYS].shape[last],
                  .width = views[AG_VALUES].shape[last]};
}

// Places the buffers for blocks of so many rows, and returns their bytes.
static int64_t lay_out(attention_schedule *schedule, int64_t rows) {
    const ag_gemm_kernel *gemm = &ag_f32->gemm;
    const head size = schedule->size;
    int64_t total = 0;
    schedule->score_stride = ag_spread_stride(size.keys * 4);
    schedule->scratch.keys = ag_reserve(&total, size.depth * ag_packed_row_bytes(gemm, size.keys));
    schedule->scratch.values =
        ag_reserve(&total, size.keys * ag_packed_row_bytes(gemm, size.width));
    schedule->scratch.scores = ag_reserve(&total, rows * schedule->score_stride);
    schedule->scratch.queries = ag_reserve(&total, rows * size.depth * 4);
    schedule->scratch.sink = ag_reserve(&total, rows * size.width * 4);
    return total;
}

// A block's scores should leave most of L2 to the keys and the values.
static int64_t rows_per_block(head size) {
    const int64_t fitting = ag_tuned->cache.l2_bytes / 4 / (size.keys * 4);
    return ag_clamp(fitting / AG_WHOLE_TILES * AG_WHOLE_TILES, 2 * AG_WHOLE_TILES, MAX_BLOCK_ROWS);
}

bool ag_suits_attention(const ag_view *views) {
    attention_schedule schedule = {.size = head_of(views)};
    const head size = schedule.size;
    const int64_t longest = ag_max(size.keys, ag_max(size.depth, size.width));
    if (!size.keys || !size.depth || longest > AG_MAX_SCRATCH) return false;
    // Packing takes as long as multiplying by a few rows.
    return size.queries >= AG_TILE_ROWS &&
           lay_out(&schedule, rows_per_block(size)) <= AG_MAX_SCRATCH;
}

// The matrix of head `index`, counting through the leading axes.
static ag_image matrix_of(const ag_view *view, int64_t index) {
    const int last = view->rank - 1;
    char *data = ag_address(view);
    for (int axis = last - 2; axis >= 0; axis--) {
        data += index % view->shape[axis] * view->strides[axis];
        index /= view->shape[axis];
    }
    return ag_matrix(data, AG_FLOAT32, view->shape[last - 1], view->strides[last - 1],
                     view->shape[last], view->strides[last]);
}

static ag_image rows_of(ag_image matrix, int64_t first, int64_t count) {
    ag_narrow(&matrix, AG_W, first, count, 1);
    return matrix;
}

// c = a @ b, plus what `c` holds if `adds`.
static void multiply(const ag_image *a, const char *packed, const ag_image *c, bool adds) {
    static const int64_t no_offset = 0;
    int64_t a_rows[MAX_BLOCK_ROWS];
    int64_t c_rows[MAX_BLOCK_ROWS];
    ag_list_pixels(a_rows, a->size, 0, 0, a->stride[AG_W]);
    ag_list_pixels(c_rows, c->size, 0, 0, c->stride[AG_W]);
    const ag_epilogue epilogue = {
        .addend = adds ? c->data : NULL, .low = -INFINITY, .high = INFINITY};
    ag_multiply(&ag_f32->gemm, &(ag_gemm_args){.a = a->data,
                                               .a_rows = a_rows,
                                               .a_runs = &no_offset,
                                               .runs = 1,
                                               .depth = a->size[AG_C],
                                               .b = packed,
                                               .b_depth = a->size[AG_C],
                                               .c = c->data,
                                               .c_rows = c_rows,
                                               .rows = a->size[AG_W],
                                               .columns = c->size[AG_C],
                                               .epilogue = epilogue});
}

// A row of a softmax that has a NaN has nothing else.
static void zero_nan_rows(const ag_image *weights) {
    for (int64_t row = 0; row < weights->size[AG_W]; row++) {
        float *first = (float *)(weights->data + row * weights->stride[AG_W]);
        if (isnan(*first)) memset(first, 0, (size_t)weights->size[AG_C] * sizeof *first);
    }
}

// `matrices` has the block's own rows of the result, the queries and any mask.
static void attend(const ag_step *step, const ag_image *matrices, char *scratch) {
    const attention_schedule *schedule = step->schedule;
    const int64_t rows = matrices[AG_QUERIES].size[AG_W];
    const int64_t keys = schedule->size.keys;
    ag_image queries = matrices[AG_QUERIES];
    if (!ag_is_kernel_ready(&queries, AG_FLOAT32)) {
        queries = ag_dense_image(scratch + schedule->scratch.queries, AG_FLOAT32, queries.size);
        ag_copy_image(&queries, &matrices[AG_QUERIES]);
    }
    const ag_image scores = ag_matrix(scratch + schedule->scratch.scores, AG_FLOAT32, rows,
                                      schedule->score_stride, keys, 4);
    const bool has_mask = matrices[AG_MASK].data;
    if (has_mask) ag_copy_image(&scores, &matrices[AG_MASK]);
    multiply(&queries, scratch + schedule->scratch.keys, &scores, has_mask);
    ag_vector->rowwise(AG_ROWWISE_SOFTMAX,
                       &(ag_rows){.data = {scores.data, scores.data},
                                  .strides = {schedule->score_stride, schedule->score_stride},
                                  .count = rows,
                                  .width = keys});
    if (((const ag_attention_options *)step->options)->zeroes_nan) zero_nan_rows(&scores);
    const ag_sink sink =
        ag_open_sink(&matrices[AG_ATTENDED], NULL, AG_FLOAT32, scratch + schedule->scratch.sink);
    multiply(&scores, scratch + schedule->scratch.values, &sink.image, false);
    ag_close_sink(&sink, NULL);
}

// The scale goes into the packed keys, which are fewer than the scores.
static void pack_head(const ag_step *step, const ag_image *matrices, char *scratch) {
    const attention_schedule *schedule = step->schedule;
    char *keys = scratch + schedule->scratch.keys;
    ag_pack(ag_f32, keys, &matrices[AG_KEYS]);
    ag_pack(ag_f32, scratch + schedule->scratch.values, &matrices[AG_VALUES]);
    const float scale = ((const ag_attention_options *)step->options)->scale;
    const int64_t count =
        schedule->size.depth * ag_packed_row_bytes(&ag_f32->gemm, schedule->size.keys) / 4;
    const ag_image packed = ag_matrix(keys, AG_FLOAT32, 1, 0, count, 4);
    if (scale != 1) ag_scale_image(&packed, scale);
}

static void run_task(const void *context, int64_t task, char *scratch) {
    const ag_step *step = context;
    const attention_schedule *schedule = step->schedule;
    const int64_t shares = ag_ceil_div(schedule->size.queries, schedule->task_rows);
    ag_image whole[AG_ATTENTION_VIEWS] = {0};
    for (int v = 0; v < AG_ATTENTION_VIEWS; v++) {
        if (step->views[v].buffer) whole[v] = matrix_of(&step->views[v], task / shares);
    }
    pack_head(step, whole, scratch);
    const int64_t start = task % shares * schedule->task_rows;
    const int64_t end = ag_min(start + schedule->task_rows, schedule->size.queries);
    for (int64_t row = start; row < end; row += schedule->block_rows) {
        const int64_t rows = ag_min(schedule->block_rows, end - row);
        const ag_image block[] = {[AG_ATTENDED] = rows_of(whole[AG_ATTENDED], row, rows),
                                  [AG_QUERIES] = rows_of(whole[AG_QUERIES], row, rows),
                                  [AG_MASK] = rows_of(whole[AG_MASK], row, rows)};
        attend(step, block, scratch);
    }
}

static ag_status prepare(ag_step *step, ag_region *region) {
    attention_schedule *schedule;
    AG_TAKE(schedule, region, 1);
    step->schedule = schedule;
    const head size = schedule->size = head_of(step->views);
    const ag_gemm_kernel *gemm = &ag_f32->gemm;
    const int64_t heads = ag_view_elements(step->views) / (size.queries * size.width);
    const double rows = (double)heads * (double)size.queries;
    const double cycles = ag_multiply_cycles(gemm, rows, size.depth, size.keys) +
                          ag_multiply_cycles(gemm, rows, size.keys, size.width) +
                          SOFTMAX_CYCLES * rows * (double)size.keys;
    const int64_t threads = ag_threads_for(cycles);
    const int64_t shares = ag_ceil_div(ag_tasks_for(threads), heads);
    schedule->task_rows =
        ag_round_up(ag_ceil_div(size.queries, shares), shares > 1 ? 2 * AG_WHOLE_TILES : 1);
    schedule->block_rows = ag_even_share(schedule->task_rows, rows_per_block(size), AG_WHOLE_TILES);
    AG_ASSERT(schedule->block_rows <= MAX_BLOCK_ROWS);
    schedule->job = (ag_job){.run = run_task,
                             .tasks = heads * ag_ceil_div(size.queries, schedule->task_rows),
                             .scratch_bytes = lay_out(schedule, schedule->block_rows),
                             .cycles = cycles,
                             .threads = threads};
    return AG_OK;
}

static ag_status execute(const ag_step *step) {
    return ag_run_on(&((const attention_schedule *)step->schedule)->job, step);
}

static double work(const ag_step *step) {
    const head size = head_of(step->views);
    const int64_t rows = ag_view_elements(step->views) / size.width;
    return (double)rows * (double)size.keys * (double)(size.depth + size.width);
}

const ag_operation ag_attention_operation = {.name = "attention",
                                             .results = 1,
                                             .options_bytes = sizeof(ag_attention_options),
                                             .prepare = prepare,
                                             .work = work,
                                             .execute = execute};
