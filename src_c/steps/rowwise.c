#include "steps/rowwise.h"

#include "runtime/cpu.h"
#include "runtime/integers.h"
#include "runtime/memory.h"
#include "steps/blocks.h"
#include "steps/cast.h"
#include "steps/copy.h"

enum {
    BLOCK_ELEMENTS = 4096,
    // A longer row is made dense by a step of its own, so that scratch does not grow with it.
    MAX_STAGED_WIDTH = 1 << 16,
    // The rows of a block of columns should be long enough for the CPU to fetch ahead along them.
    COLUMN_BLOCK_WIDTH = 512,
};

typedef struct rowwise_schedule {
    ag_blocks blocks;
    ag_block_operand operands[AG_ROW_OPERANDS];
    int64_t widened_at;  // in scratch, for an x of float16
    int64_t maxima_at;   // likewise, for the two lists of a log-softmax
    ag_job job;
} rowwise_schedule;

static ag_block_rows widen(const ag_block *block, ag_block_rows halves, char *scratch) {
    const ag_block_rows floats = {.data = scratch, .stride = block->width * (int64_t)sizeof(float)};
    for (int64_t row = 0; row < block->count; row++) {
        ag_cast(floats.data + row * floats.stride, AG_FLOAT32, halves.data + row * halves.stride,
                AG_FLOAT16, block->width);
    }
    return floats;
}

// Runs a kernel along the rows of a block, or down its columns.
static void run_kernel(const ag_blocks *blocks, ag_rowwise kernel, const ag_rows *args) {
    if (blocks->last_axis == AG_WHOLE_COLUMNS) {
        ag_vector->columnwise(kernel, args);
    } else {
        ag_vector->rowwise(kernel, args);
    }
}

// ---- Log-softmax

// `b` is all zeros for a function of one input.
static ag_rows args_of(const ag_block *block, ag_block_rows out, ag_block_rows a, ag_block_rows b) {
    ag_rows args = {.count = block->count, .width = block->width, .divisor = 1};
    ag_set_operand(&args, 0, out);
    ag_set_operand(&args, 1, a);
    ag_set_operand(&args, 2, b);
    return args;
}

static int64_t maxima_in(const ag_blocks *blocks, int64_t width, int64_t count) {
    return blocks->last_axis == AG_WHOLE_COLUMNS ? width : count;
}

// Lists that of each row or column, and returns the list as an operand that spans the block.
static ag_block_rows find_maxima(const ag_blocks *blocks, const ag_block *block, ag_block_rows x,
                                 float *list) {
    const bool by_row = blocks->last_axis != AG_WHOLE_COLUMNS;
    const ag_block_rows maxima = {(char *)list, by_row ? sizeof(float) : 0, .repeated = by_row};
    const ag_rows args = args_of(block, maxima, x, (ag_block_rows){0});
    run_kernel(blocks, AG_ROWWISE_MAXIMUM, &args);
    return maxima;
}

// Turns the softmax of x into its logarithm. A small probability may have underflowed, so only the
// largest is used: the result is x - max(x) + log(max(softmax)).
static void take_logarithm(const ag_blocks *blocks, const ag_block *block, ag_block_rows softmax,
                           ag_block_rows x, float *scratch) {
    const ag_block list = {.width = maxima_in(blocks, block->width, block->count), .count = 1};
    const ag_block_rows peaks = find_maxima(blocks, block, softmax, scratch);
    const ag_block_rows maxima = find_maxima(blocks, block, x, scratch + list.width);
    const ag_block_rows listed = {.data = peaks.data};
    ag_rows args = args_of(&list, listed, listed, (ag_block_rows){0});
    ag_vector->elementwise(AG_ELEMENTWISE_LOG, &args);
    args = args_of(block, softmax, x, maxima);
    ag_vector->elementwise(AG_ELEMENTWISE_SUBTRACT, &args);
    args = args_of(block, softmax, softmax, peaks);
    ag_vector->elementwise(AG_ELEMENTWISE_ADD, &args);
}

// ---- The step

static void run_block(const void *context, int64_t index, char *scratch) {
    const ag_step *step = context;
    const ag_rowwise_options *options = step->options;
    const rowwise_schedule *schedule = step->schedule;
    ag_block_rows rows[AG_ROW_OPERANDS];
    const ag_block block = ag_open_block(&schedule->blocks, step->views, index, scratch, rows);
    if (step->views[1].type == AG_FLOAT16) {
        rows[1] = widen(&block, rows[1], scratch + schedule->widened_at);
    }
    ag_rows args = {.count = block.count,
                    .width = block.width,
                    .epsilon = options->epsilon,
                    .divisor = options->divisor};
    for (int i = 0; i < step->view_count; i++) ag_set_operand(&args, i, rows[i]);
    if (options->loop) {
        options->loop(&args);
    } else {
        run_kernel(&schedule->blocks, options->kernel, &args);
    }
    if (options->gives_logarithm) {
        take_logarithm(&schedule->blocks, &block, rows[0], rows[1],
                       (float *)(scratch + schedule->maxima_at));
    }
    ag_close_block(&schedule->blocks, &block, rows);
}

static bool has_column_kernel(const ag_rowwise_options *options) {
    return !options->loop && options->kernel != AG_ROWWISE_LAYER_NORM;
}

// Whether the rows lie side by side in memory, so that a vector can take one element of each.
static bool lies_in_columns(const ag_view *x) {
    const ag_axes order = ag_memory_order(x);
    int place = x->rank - 1;
    while (place && x->shape[order.at[place]] == 1) place--;
    const int axis = order.at[place];
    return x->type == AG_FLOAT32 && axis != x->rank - 1 && x->strides[axis] == sizeof(float) &&
           x->shape[x->rank - 1] <= INT32_MAX;
}

// Whether there are so few columns that most lanes would idle. Transposing them then pays, unless
// the kernel does next to nothing with each element.
static bool has_few_columns(const ag_view *x) {
    return ag_abs(x->strides[x->rank - 1]) < ag_vector->lanes / 2 * (int64_t)sizeof(float);
}

static bool is_fold(const ag_rowwise_options *options) {
    return has_column_kernel(options) && options->kernel != AG_ROWWISE_SOFTMAX &&
           !ag_gives_indices(options->kernel);
}

bool ag_reads_columns(const ag_rowwise_options *options, const ag_view *x) {
    return has_column_kernel(options) && lies_in_columns(x) &&
           (is_fold(options) || !has_few_columns(x));
}

// Each row ends with work across the lanes of a vector. A softmax or a search does that twice. For
// a short row it costs more than it does to transpose a block in L1.
static bool has_short_rows(const ag_blocks *blocks, const ag_rowwise_options *options) {
    enum { SHORT_WIDTH = 8 };
    const int64_t lanes = ag_vector->lanes;
    const int64_t ends = is_fold(options) ? 1 : 2;
    return blocks->sizes[0] <= ends * ag_max(lanes, SHORT_WIDTH) && blocks->sizes[1] >= lanes;
}

static double cycles_of(const ag_step *step) {
    return (is_fold(step->options) ? 0.5 : 3) * (double)ag_view_elements(step->views);
}

static void cut(ag_blocks *blocks, const ag_step *step, int64_t threads) {
    blocks->last_axis = AG_WHOLE_ROWS;
    blocks->max_elements = BLOCK_ELEMENTS;
    ag_cut_into_blocks(blocks, step->views);
    if (!has_column_kernel(step->options)) return;
    const ag_view *x = &step->views[1];
    if (ag_reads_columns(step->options, x) && blocks->operands[1].strides[1] == sizeof(float)) {
        const int64_t depth = blocks->sizes[0];
        const int64_t share = ag_view_elements(x) / depth / threads;
        blocks->max_elements = ag_max(BLOCK_ELEMENTS, depth * ag_min(COLUMN_BLOCK_WIDTH, share));
    } else if (!has_short_rows(blocks, step->options) || !blocks->operands[1].strides[1]) {
        return;
    }
    blocks->last_axis = AG_WHOLE_COLUMNS;
    ag_cut_into_blocks(blocks, step->views);
}

static ag_status prepare(ag_step *step, ag_region *region) {
    rowwise_schedule *schedule;
    AG_TAKE(schedule, region, 1);
    step->schedule = schedule;
    ag_blocks *blocks = &schedule->blocks;
    *blocks = (ag_blocks){.operands = schedule->operands, .operand_count = step->view_count};
    const double cycles = cycles_of(step);
    const int64_t threads = ag_threads_for(cycles);
    cut(blocks, step, threads);
    int64_t scratch_bytes = blocks->scratch_bytes;
    if (step->views[1].type == AG_FLOAT16) {
        schedule->widened_at =
            ag_reserve(&scratch_bytes, blocks->width * blocks->rows * (int64_t)sizeof(float));
    }
    if (((const ag_rowwise_options *)step->options)->gives_logarithm) {
        const int64_t count = 2 * maxima_in(blocks, blocks->width, blocks->rows);
        schedule->maxima_at = ag_reserve(&scratch_bytes, count * (int64_t)sizeof(float));
    }
    schedule->job = (ag_job){.run = run_block,
                             .tasks = blocks->count,
                             .scratch_bytes = scratch_bytes,
                             .cycles = cycles,
                             .threads = threads};
    return AG_OK;
}

static ag_status execute(const ag_step *step) {
    return ag_run_on(&((const rowwise_schedule *)step->schedule)->job, step);
}

static void describe(const ag_step *step, char text[AG_KERNEL_BYTES]) {
    ag_append(text, "", ((const ag_rowwise_options *)step->options)->name);
    ag_append_type(text, step->views[1].type);
}

static const ag_operation rowwise_operation = {.results = 1,
                                               .options_bytes = sizeof(ag_rowwise_options),
                                               .prepare = prepare,
                                               .execute = execute,
                                               .describe = describe};

static bool has_long_rows(const ag_view *x) { return x->shape[x->rank - 1] > MAX_STAGED_WIDTH; }

ag_axes ag_order_for_rows(const ag_view *x) {
    return has_long_rows(x) ? ag_row_major(x->rank) : ag_memory_order(x);
}

// The kernels take repeated elements in any input but x, and only x is widened in scratch.
static bool must_be_copied(const ag_view *input, bool is_x) {
    const int64_t stride = input->strides[input->rank - 1];
    const bool is_halves = input->type == AG_FLOAT16;
    if (is_halves && !is_x) return true;
    if (!stride && input->shape[input->rank - 1] > 1) return is_x;
    return has_long_rows(input) && (is_halves || stride != ag_type_bytes(input->type));
}

void ag_emit_rowwise(ag_builder *builder, const ag_rowwise_options *options, const ag_view *views,
                     int count) {
    AG_ASSERT(count <= AG_ROW_OPERANDS);
    ag_view ready[AG_ROW_OPERANDS];
    for (int i = 0; i < count; i++) {
        ready[i] = views[i];
        if (i && !ag_reads_columns(options, &views[i]) && must_be_copied(&views[i], i == 1)) {
            const ag_type type = views[i].type == AG_FLOAT16 ? AG_FLOAT32 : views[i].type;
            ready[i] = ag_copied(builder, &views[i], type, ag_row_major(views[i].rank));
        }
    }
    ag_emit(builder, &rowwise_operation, options, ready, count);
}
