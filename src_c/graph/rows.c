// Cuts tensors of one shape and any strides into blocks of dense rows, for the row kernels.
#include "gemm/requantizing.h"
#include "graph/steps.h"
#include "ops/activation.h"
#include "runtime/cpu.h"
#include "runtime/error.h"
#include "runtime/integers.h"
#include "runtime/memory.h"
#include "runtime/pool.h"
#include "simd/compiler.h"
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

// The kernel that computes a step.
typedef struct row_kernel {
    enum { ELEMENTWISE, ROWWISE, CAST } kind;
    ag_elementwise elementwise;
    ag_rowwise rowwise;
} row_kernel;

static row_kernel elementwise(ag_elementwise function) {
    return (row_kernel){.kind = ELEMENTWISE, .elementwise = function};
}

static row_kernel rowwise(ag_rowwise function) {
    return (row_kernel){.kind = ROWWISE, .rowwise = function};
}

static row_kernel kernel_of(ag_operation operation) {
    switch (operation) {
    case AG_OP_ACTIVATE: return elementwise(AG_ELEMENTWISE_IDENTITY);
    case AG_OP_ABS: return elementwise(AG_ELEMENTWISE_ABS);
    case AG_OP_SQRT: return elementwise(AG_ELEMENTWISE_SQRT);
    case AG_OP_EXP: return elementwise(AG_ELEMENTWISE_EXP);
    case AG_OP_ERF: return elementwise(AG_ELEMENTWISE_ERF);
    case AG_OP_TANH: return elementwise(AG_ELEMENTWISE_TANH);
    case AG_OP_ADD: return elementwise(AG_ELEMENTWISE_ADD);
    case AG_OP_SUBTRACT: return elementwise(AG_ELEMENTWISE_SUBTRACT);
    case AG_OP_MULTIPLY: return elementwise(AG_ELEMENTWISE_MULTIPLY);
    case AG_OP_DIVIDE: return elementwise(AG_ELEMENTWISE_DIVIDE);
    case AG_OP_MINIMUM: return elementwise(AG_ELEMENTWISE_MINIMUM);
    case AG_OP_MAXIMUM: return elementwise(AG_ELEMENTWISE_MAXIMUM);
    case AG_OP_POWER: return elementwise(AG_ELEMENTWISE_POWER);
    case AG_OP_PRELU: return elementwise(AG_ELEMENTWISE_PRELU);
    case AG_OP_MULTIPLY_ADD: return elementwise(AG_ELEMENTWISE_MULTIPLY_ADD);
    case AG_OP_CAST: return (row_kernel){.kind = CAST};
    case AG_OP_SOFTMAX: return rowwise(AG_ROWWISE_SOFTMAX);
    case AG_OP_LAYER_NORM: return rowwise(AG_ROWWISE_LAYER_NORM);
    case AG_OP_SUM: return rowwise(AG_ROWWISE_SUM);
    case AG_OP_ARGMAX: return rowwise(AG_ROWWISE_ARGMAX);
    case AG_OP_LAST_ARGMAX: return rowwise(AG_ROWWISE_LAST_ARGMAX);
    // These do not work on rows.
    case AG_OP_COPY:
    case AG_OP_QUANTIZE:
    case AG_OP_DEQUANTIZE:
    case AG_OP_LAYER:
    case AG_OP_CONV:
    case AG_OP_CONV_TRANSPOSE:
    case AG_OP_GEMM:
    case AG_OP_POOL:
    case AG_OP_GLOBAL_POOL:
    case AG_OP_CORRELATION:
    case AG_OP_SAMPLE:
    case AG_OPERATIONS: break;
    }
    AG_UNREACHABLE();
}

typedef struct row_job {
    const ag_step *step;
    row_kernel kernel;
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
    return is_converted(job, operand) ? 4 : ag_type_bytes(job->tensors[operand]->type);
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
    ag_rows block = {.width = ag_min(job->width, job->axes[0].size - first[0]),
                     .count = ag_min(job->rows, job->axes[1].size - first[1]),
                     .epsilon = step->epsilon};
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
    switch (job->kernel.kind) {
    case ELEMENTWISE:
        if (job->adds_bytes) {
            ag_vector->add_bytes(&job->byte_sum, &block);
        } else {
            ag_vector->elementwise(job->kernel.elementwise, &block);
        }
        break;
    case ROWWISE: ag_vector->rowwise(job->kernel.rowwise, &block); break;
    case CAST: ag_cast_rows(&block, step->views[0].type, step->views[1].type); break;
    }
    if (job->activation.kind != AG_IDENTITY && !job->adds_bytes) {
        ag_vector->activate(&job->activation, block.data[0], block.count, block.strides[0],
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
                         .zero_point = views->zero_point - ag_min_byte(type),
                         .is_signed = type == AG_INT8};
    for (int i = 0; i < 2; i++) {
        sum->factors[i] = views[i + 1].scale / views->scale;
        if (job->tensors[i + 1]->type != type || sum->factors[i] > LARGEST_FACTOR) return false;
        sum->offset -=
            sum->factors[i] * (float)(views[i + 1].zero_point - ag_min_byte(type) + AG_BYTE_BIAS);
    }
    return true;
}

ag_status ag_run_rows_by(ag_runner *run, const ag_step *step, const ag_tensor *const *tensors) {
    row_job job = {.step = step, .kernel = kernel_of(step->operation), .tensors = tensors};
    int64_t elements = ag_elements(tensors[0]);
    if (!elements) return AG_OK;
    AG_TRY(ag_resolve_activation(&step->activation, &job.activation));
    while (job.operands < AG_ROW_OPERANDS && tensors[job.operands]) job.operands++;
    bool whole_rows = job.kernel.kind == ROWWISE;
    bool staged[AG_ROW_OPERANDS];
    job.adds_bytes = plan_byte_sum(&job);
    arrange_axes(&job, whole_rows);

    int64_t most = BLOCK_ELEMENTS, widest = most, scratch_bytes = 0, tasks = 1;
    for (int i = 0; i < job.operands; i++) {
        int64_t stride = job.axes[0].strides[i];
        bool may_repeat = whole_rows ? i == 0 : step->operation != AG_OP_CAST && !job.adds_bytes;
        bool scattered = stride != ag_type_bytes(tensors[i]->type) && (stride || !may_repeat);
        staged[i] = scattered || is_converted(&job, i);
        if (scattered) widest = STAGED_WIDTH;
        if (is_converted(&job, i)) most = BLOCK_ELEMENTS / 2;
    }
    job.width =
        whole_rows ? job.axes[0].size : ag_even_share(job.axes[0].size, ag_min(widest, most), 64);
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
