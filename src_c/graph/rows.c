// Cuts tensors of one shape and any strides into blocks of dense rows, for the row kernels.
#include "graph/steps.h"
#include "ops/activation.h"
#include "ops/quantization.h"
#include "runtime/cpu.h"
#include "runtime/error.h"
#include "runtime/integers.h"
#include "runtime/memory.h"
#include "runtime/pool.h"
#include "tensor/copy.h"
#include "tensor/image.h"

enum {
    BLOCK_ELEMENTS = 4096,  // a block of results is still in L1 for its activation
    STAGED_WIDTH = 256,     // leaves a block enough rows to be transposed by vectors
    LARGEST_FACTOR = 64,    // of a sum of bytes, which then errs by under 0.01 of a level
};

typedef struct axis {
    int64_t size, strides[AG_ROW_OPERANDS];
} axis;

typedef struct row_job {
    const ag_step *step;
    const ag_tensor *const *tensors;
    ag_activation activation;
    bool adds_bytes;
    ag_byte_sum byte_sum;
    int operands, rank;
    axis axes[AG_VIEW_RANK + 2];      // innermost first: along a row, across rows, then the others
    int64_t width, rows;              // of a block
    int64_t staged[AG_ROW_OPERANDS];  // where in scratch an operand is made dense, or -1
} row_job;

static axis axis_of(const row_job *job, int64_t index) {
    axis made = {.size = job->tensors[0]->shape[index]};
    for (int i = 0; i < job->operands; i++) made.strides[i] = job->tensors[i]->strides[index];
    return made;
}

static bool continues(const axis *inner, const axis *outer) {
    for (int i = 0; i < AG_ROW_OPERANDS; i++) {
        if (outer->strides[i] != inner->strides[i] * inner->size) return false;
    }
    return true;
}

// Orders the axes as the result lies in memory, and joins those that continue one another. With
// `whole_rows`, the last axis comes first and stays as it is.
static void arrange_axes(row_job *job, bool whole_rows) {
    axis sorted[AG_VIEW_RANK];
    int count = 0;
    int64_t free_axes = job->tensors[0]->rank - whole_rows;
    for (int64_t index = 0; index < free_axes; index++) {
        axis next = axis_of(job, index);
        if (next.size == 1) continue;
        int at = count++;
        for (; at && sorted[at - 1].strides[0] > next.strides[0]; at--) sorted[at] = sorted[at - 1];
        sorted[at] = next;
    }
    if (whole_rows) job->axes[job->rank++] = axis_of(job, free_axes);
    for (int i = 0; i < count; i++) {
        if (i && continues(&job->axes[job->rank - 1], &sorted[i])) {
            job->axes[job->rank - 1].size *= sorted[i].size;
        } else {
            job->axes[job->rank++] = sorted[i];
        }
    }
    while (job->rank < 2) job->axes[job->rank++] = (axis){.size = 1};
}

static int64_t block_size(const row_job *job, int index) {
    return index == 0 ? job->width : index == 1 ? job->rows : 1;
}

// Whether the kernel sees an operand as float32, though it is not.
static bool is_converted(const row_job *job, int operand) {
    ag_type type = job->tensors[operand]->type;
    return job->step->operation != AG_OP_CAST && !job->adds_bytes &&
           (type == AG_FLOAT16 || ag_is_byte(type));
}

static int64_t staged_item_bytes(const row_job *job, int operand) {
    return is_converted(job, operand) ? 4 : job->step->views[operand].item_bytes;
}

// Moves between an operand's own memory and its dense rows: inputs in, and the result out.
static void stage(const row_job *job, const ag_rows *block, int operand, char *own) {
    const ag_view *view = &job->step->views[operand];
    int64_t item_bytes = staged_item_bytes(job, operand);
    int64_t rows = block->strides[operand] ? block->count : 1;
    ag_image given = {own,
                      job->tensors[operand]->type,
                      {1, 1, rows, block->width},
                      {0, 0, job->axes[1].strides[operand], job->axes[0].strides[operand]}};
    ag_image dense = {block->data[operand],
                      AG_FLOAT32,
                      {1, 1, rows, block->width},
                      {0, 0, block->strides[operand], item_bytes}};
    const ag_image *to = operand ? &dense : &given, *from = operand ? &given : &dense;
    if (is_converted(job, operand)) {
        ag_convert_image(to, from, (ag_scaling){view->scale, view->zero_point});
        return;
    }
    ag_loop loops[] = {{block->width, from->stride[AG_C], to->stride[AG_C]},
                       {rows, from->stride[AG_W], to->stride[AG_W]}};
    ag_copy(to->data, from->data, loops, 2, item_bytes);
}

static void run_block(const void *context, int64_t task, char *scratch) {
    const row_job *job = context;
    const ag_step *step = job->step;
    int64_t first[AG_VIEW_RANK + 2] = {0};
    for (int a = 0; a < job->rank; a++) {
        int64_t blocks = ag_ceil_div(job->axes[a].size, block_size(job, a));
        first[a] = task % blocks * block_size(job, a), task /= blocks;
    }
    ag_rows block = {step->operation, .width = ag_min(job->width, job->axes[0].size - first[0]),
                     .count = ag_min(job->rows, job->axes[1].size - first[1]),
                     .epsilon = step->epsilon, .bytes = job->adds_bytes ? &job->byte_sum : NULL};
    char *own[AG_ROW_OPERANDS] = {0};
    for (int i = 0; i < job->operands; i++) {
        own[i] = job->tensors[i]->data;
        for (int a = 0; a < job->rank; a++) own[i] += first[a] * job->axes[a].strides[i];
        bool staged = job->staged[i] >= 0;
        block.data[i] = staged ? scratch + job->staged[i] : own[i];
        block.strides[i] = job->axes[1].strides[i];
        if (staged && block.strides[i]) block.strides[i] = block.width * staged_item_bytes(job, i);
        block.repeated[i] = !staged && !job->axes[0].strides[i];
        if (staged && i) stage(job, &block, i, own[i]);
    }
    if (step->operation == AG_OP_CAST) {
        ag_cast_rows(&block, &step->views[0], &step->views[1]);
    } else {
        ag_cpu->compute_rows(&block);
    }
    if (job->activation.kind != AG_IDENTITY && !job->adds_bytes) {
        ag_cpu->activate(&job->activation, block.data[0], block.count, block.strides[0],
                         block.width);
    }
    if (job->staged[0] >= 0) stage(job, &block, 0, own[0]);
}

// Has a clamped sum of three tensors of one type of byte done in registers.
static bool plan_byte_sum(row_job *job) {
    const ag_view *views = job->step->views;
    ag_type type = job->tensors[0]->type;
    if (job->step->operation != AG_OP_ADD || !ag_is_byte(type)) return false;
    if (job->activation.kind != AG_IDENTITY && job->activation.kind != AG_CLIP) return false;
    ag_quantization result = {
        .requantizes = true, .output_scale = views->scale, .output_zero_point = views->zero_point};
    ag_epilogue bounds = ag_requantizing(&result, &job->activation, type);
    ag_byte_sum *sum = &job->byte_sum;
    *sum = (ag_byte_sum){.low = bounds.low,
                         .high = bounds.high,
                         .zero_point = views->zero_point - ag_lowest_byte(type),
                         .is_signed = type == AG_INT8};
    for (int i = 0; i < 2; i++) {
        sum->factors[i] = views[i + 1].scale / views->scale;
        if (job->tensors[i + 1]->type != type || sum->factors[i] > LARGEST_FACTOR) return false;
        sum->offset -= sum->factors[i] *
                       (float)(views[i + 1].zero_point - ag_lowest_byte(type) + AG_BYTE_BIAS);
    }
    return true;
}

ag_status ag_run_rows_by(ag_runner *run, const ag_step *step, const ag_tensor *const *tensors) {
    row_job job = {.step = step, .tensors = tensors};
    int64_t elements = ag_elements(tensors[0]);
    if (!elements) return AG_OK;
    AG_TRY(ag_resolve_activation(&step->activation, &job.activation));
    while (job.operands < AG_ROW_OPERANDS && tensors[job.operands]) job.operands++;
    bool whole_rows = step->operation >= AG_OP_SOFTMAX, staged[AG_ROW_OPERANDS];
    job.adds_bytes = plan_byte_sum(&job);
    arrange_axes(&job, whole_rows);

    int64_t most = BLOCK_ELEMENTS, widest = most, scratch_bytes = 0, tasks = 1;
    for (int i = 0; i < job.operands; i++) {
        int64_t stride = job.axes[0].strides[i];
        bool may_repeat = whole_rows ? i == 0 : step->operation != AG_OP_CAST && !job.adds_bytes;
        bool scattered = stride != step->views[i].item_bytes && (stride || !may_repeat);
        staged[i] = scattered || is_converted(&job, i);
        if (scattered) widest = STAGED_WIDTH;
        if (is_converted(&job, i)) most = BLOCK_ELEMENTS / 2;
    }
    job.width =
        whole_rows ? job.axes[0].size : ag_part_size(job.axes[0].size, ag_min(widest, most), 64);
    job.rows = ag_clamp(most / job.width, 1, job.axes[1].size);
    for (int i = 0; i < job.operands; i++) {
        int64_t bytes = job.width * job.rows * staged_item_bytes(&job, i);
        job.staged[i] = staged[i] ? ag_reserve(&scratch_bytes, bytes) : -1;
    }
    for (int a = 0; a < job.rank; a++) tasks *= ag_ceil_div(job.axes[a].size, block_size(&job, a));
    int64_t threads = ag_threads_for((double)elements * (whole_rows ? 3 : 1));
    return run(&(ag_job){run_block, &job, tasks, scratch_bytes, threads});
}

ag_status ag_run_rows(const ag_step *step, const ag_tensor *const *tensors) {
    return ag_run_rows_by(ag_run, step, tensors);
}
