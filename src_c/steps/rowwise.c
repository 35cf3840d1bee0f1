#include "steps/rowwise.h"

#include "runtime/cpu.h"
#include "runtime/memory.h"
#include "steps/blocks.h"
#include "steps/cast.h"
#include "steps/copy.h"

enum {
    BLOCK_ELEMENTS = 4096,
    // A longer row is made dense by a step of its own, so that scratch does not grow with it.
    MAX_STAGED_WIDTH = 1 << 16,
    CYCLES_PER_ELEMENT = 3,
};

typedef struct rowwise_schedule {
    ag_blocks blocks;
    ag_block_operand operands[AG_ROW_OPERANDS];
    int64_t widened_at;  // in scratch, for an x of float16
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

static void run_block(const void *context, int64_t index, char *scratch) {
    const ag_step *step = context;
    const ag_rowwise_options *options = step->options;
    const rowwise_schedule *schedule = step->schedule;
    ag_block_rows rows[AG_ROW_OPERANDS];
    const ag_block block = ag_open_block(&schedule->blocks, step->views, index, scratch, rows);
    if (step->views[1].type == AG_FLOAT16) {
        rows[1] = widen(&block, rows[1], scratch + schedule->widened_at);
    }
    ag_rows args = {.count = block.count, .width = block.width, .epsilon = options->epsilon};
    for (int i = 0; i < step->view_count; i++) ag_set_operand(&args, i, rows[i]);
    if (options->loop) {
        options->loop(&args);
    } else {
        ag_vector->rowwise(options->kernel, &args);
    }
    ag_close_block(&schedule->blocks, &block, rows);
}

static ag_status prepare(ag_step *step, ag_region *region) {
    rowwise_schedule *schedule;
    AG_TAKE(schedule, region, 1);
    step->schedule = schedule;
    ag_blocks *blocks = &schedule->blocks;
    *blocks = (ag_blocks){.operands = schedule->operands,
                          .operand_count = step->view_count,
                          .whole_rows = true,
                          .max_elements = BLOCK_ELEMENTS};
    ag_cut_into_blocks(blocks, step->views);
    int64_t scratch_bytes = blocks->scratch_bytes;
    if (step->views[1].type == AG_FLOAT16) {
        schedule->widened_at =
            ag_reserve(&scratch_bytes, blocks->width * blocks->rows * (int64_t)sizeof(float));
    }
    const double cycles = CYCLES_PER_ELEMENT * (double)ag_view_elements(step->views);
    schedule->job = (ag_job){.run = run_block,
                             .tasks = blocks->count,
                             .scratch_bytes = scratch_bytes,
                             .threads = ag_threads_for(cycles)};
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
        if (i && must_be_copied(&views[i], i == 1)) {
            const ag_type type = views[i].type == AG_FLOAT16 ? AG_FLOAT32 : views[i].type;
            ready[i] = ag_copied(builder, &views[i], type, ag_row_major(views[i].rank));
        }
    }
    ag_emit(builder, &rowwise_operation, options, ready, count);
}
