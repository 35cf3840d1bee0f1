#include "ops/layer_run.h"

#include "conv/direct.h"
#include "runtime/memory.h"
#include "runtime/tuning.h"
#include "tensor/output.h"

// ---- Stacks of rows

// A dense layer's tensors with as few axes as their strides allow. Each axis beyond four would
// otherwise be a loop of separate jobs.
typedef struct joined_tensors {
    ag_layer_tensors tensors;  // which point to the copies
    ag_tensor copies[3];
} joined_tensors;

// Whether in all the tensors, the axis `outer` steps over the whole of the axis `inner`.
static bool axes_continue(const ag_tensor *tensors, int count, int64_t outer, int64_t inner) {
    for (const ag_tensor *each = tensors; each < tensors + count; each++) {
        if (each->strides[outer] != each->shape[inner] * each->strides[inner]) return false;
    }
    return true;
}

// Leaves the last axis, which has the channels, as it is.
static void join_axes(ag_tensor *tensors, int count) {
    const int64_t last = tensors->rank - 1;
    int64_t rank = 0;
    for (int64_t axis = 0; axis <= last; axis++) {
        if (axis < last && tensors->shape[axis] == 1) continue;
        const bool joins = axis < last && rank && axes_continue(tensors, count, rank - 1, axis);
        rank += !joins;
        for (ag_tensor *each = tensors; each < tensors + count; each++) {
            each->shape[rank - 1] = each->shape[axis] * (joins ? each->shape[rank - 1] : 1);
            each->strides[rank - 1] = each->strides[axis];
        }
    }
    for (int i = 0; i < count; i++) tensors[i].rank = rank;
}

// Returns the tensors to work on, which may be in `room`.
static const ag_layer_tensors *with_joined_rows(const ag_layer_tensors *given,
                                                joined_tensors *room) {
    if (given->x->rank <= AG_IMAGE_AXES) return given;
    ag_tensor *copies = room->copies;
    copies[0] = *given->x;
    copies[1] = *given->out;
    if (given->residual) copies[2] = *given->residual;
    join_axes(copies, given->residual ? 3 : 2);
    room->tensors = (ag_layer_tensors){
        .x = &copies[0], .out = &copies[1], .residual = given->residual ? &copies[2] : NULL};
    return &room->tensors;
}

// ---- From tensors to convolutions

static ag_image image_of(const ag_layer *layer, const ag_tensor *tensor, int64_t outer) {
    return layer->kind->takes_rows ? ag_last_axes(tensor, outer)
                                   : ag_image_of(tensor, layer->layout);
}

// A tensor of over four axes is several images, of which this is number `outer`.
static ag_layer_images images_of(const ag_layer *layer, const ag_layer_tensors *tensors,
                                 int64_t outer) {
    return (ag_layer_images){.in = image_of(layer, tensors->x, outer),
                             .residual = image_of(layer, tensors->residual, outer),
                             .out = image_of(layer, tensors->out, outer)};
}

// One schedule serves all the images of a tensor, so it is made for a misaligned one if there is
// any.
static ag_image least_aligned_image(const ag_layer *layer, const ag_tensor *tensor) {
    ag_image image = image_of(layer, tensor, 0);
    const int64_t count = tensor ? ag_outer_count(tensor) : 0;
    for (int64_t outer = 1; outer < count && ag_is_aligned(&image); outer++) {
        image = image_of(layer, tensor, outer);
    }
    return image;
}

// Chooses the method for one phase. False if it has no outputs.
static bool schedule_phase(ag_schedule *schedule, const ag_layer *layer, const ag_phase *phase,
                           const ag_layer_images *images) {
    ag_convolution *c = &schedule->convolution;
    c->bank = (ag_filter_bank *)&phase->bank;  // which guards its own cache of transformed weights
    c->settings = &layer->settings;
    c->in = images->in;
    c->out = images->out;
    c->residual = images->residual;
    c->origin = (ag_size2d){0, 0};
    c->stride = (ag_size2d){1, 1};
    c->dilation = (ag_size2d){1, 1};
    if (phase == layer->bias_only) {  // a 1x1 convolution of no channels
        const int64_t *size = c->out.size;
        c->in = ag_dense_image(c->in.data, c->in.type,
                               (int64_t[]){size[AG_N], size[AG_H], size[AG_W], 0});
    } else if (!layer->kind->place(layer, phase, c)) {
        return false;
    }
    ag_choose_method(schedule);
    return true;
}

// ---- Images that are transposed whole

// Phases and lattices take every so many pixels of a row, which in a planar image are not a vector.
// So such an image is transposed whole if it is small enough, and these are the bytes for that.
static int64_t transposed_bytes(const ag_layer *layer, const ag_image *image) {
    const bool skips_pixels = layer->phase_count > 1 || layer->sliding.dilation.width > 1;
    if (!skips_pixels || ag_is_kernel_ready(image, image->type)) return 0;
    const int64_t bytes = ag_pixels(image->size) * image->size[AG_C] * ag_type_bytes(image->type);
    return bytes <= ag_tuned->direct.max_transposed_bytes ? bytes : 0;
}

// Replaces the images that are transposed by their places in this thread's scratch.
static ag_status use_transposed(const ag_layer_schedule *schedule, ag_layer_images *images) {
    int64_t total = 0;
    const int64_t in_at = ag_reserve(&total, schedule->transposed_in_bytes);
    const int64_t out_at = ag_reserve(&total, schedule->transposed_out_bytes);
    if (!total) return AG_OK;
    void *memory;
    AG_TRY(ag_scratch(AG_FOR_IMAGES, total, &memory));
    if (schedule->transposed_in_bytes) {
        images->in = ag_dense_image((char *)memory + in_at, images->in.type, images->in.size);
    }
    if (schedule->transposed_out_bytes) {
        images->out = ag_dense_image((char *)memory + out_at, images->out.type, images->out.size);
    }
    return AG_OK;
}

// ---- Prepare, execute, release

int64_t ag_layer_schedule_bytes(const ag_layer *layer) {
    return (int64_t)sizeof(ag_layer_schedule) +
           (layer->phase_count + 1) * (int64_t)sizeof(ag_schedule);
}

ag_status ag_prepare_layer(ag_layer_schedule *schedule, const ag_layer *layer,
                           const ag_layer_tensors *tensors) {
    joined_tensors joined;
    tensors = with_joined_rows(tensors, &joined);
    ag_layer_images images = {.in = least_aligned_image(layer, tensors->x),
                              .residual = least_aligned_image(layer, tensors->residual),
                              .out = least_aligned_image(layer, tensors->out)};
    schedule->layer = layer;
    schedule->transposed_in_bytes = transposed_bytes(layer, &images.in);
    schedule->transposed_out_bytes = transposed_bytes(layer, &images.out);
    AG_TRY(use_transposed(schedule, &images));

    ag_conv_job *bias_only = &schedule->bias_only;
    ag_conv_job *phases = &schedule->phases;
    *bias_only = (ag_conv_job){.schedules = schedule->schedules};
    *phases = (ag_conv_job){.schedules = schedule->schedules + 1};
    for (int64_t i = 0; i < layer->phase_count; i++) {
        phases->count +=
            schedule_phase(&phases->schedules[phases->count], layer, &layer->phases[i], &images);
    }
    ag_status status = ag_prepare_convolutions(phases, &images);
    if (status == AG_OK && layer->bias_only) {
        bias_only->count = schedule_phase(bias_only->schedules, layer, layer->bias_only, &images);
        status = ag_prepare_convolutions(bias_only, &images);
        // It takes the scratch for both jobs, so that the second cannot fail once it has written.
        bias_only->job.scratch_bytes =
            ag_max(bias_only->job.scratch_bytes, phases->job.scratch_bytes);
    }
    if (status != AG_OK) ag_release_layer(schedule);
    return status;
}

ag_status ag_execute_layer(const ag_layer_schedule *schedule, const ag_layer_tensors *tensors) {
    joined_tensors joined;
    tensors = with_joined_rows(tensors, &joined);
    for (int64_t outer = 0; outer < ag_outer_count(tensors->out); outer++) {
        const ag_layer_images given = images_of(schedule->layer, tensors, outer);
        ag_layer_images images = given;
        AG_TRY(use_transposed(schedule, &images));
        if (schedule->transposed_in_bytes) AG_TRY(ag_share_copy(&images.in, &given.in));
        AG_TRY(ag_check_convolutions(&schedule->phases, &images));
        if (schedule->bias_only.count)
            AG_TRY(ag_execute_convolutions(&schedule->bias_only, &images));
        AG_TRY(ag_execute_convolutions(&schedule->phases, &images));
        if (schedule->transposed_out_bytes) AG_TRY(ag_share_copy(&given.out, &images.out));
    }
    return AG_OK;
}

void ag_release_layer(ag_layer_schedule *schedule) {
    ag_release_convolutions(&schedule->bias_only);
    ag_release_convolutions(&schedule->phases);
}

ag_status ag_compute_layer(const ag_layer *layer, const ag_layer_tensors *tensors) {
    void *memory;
    AG_TRY(ag_scratch(AG_FOR_SCHEDULES, ag_layer_schedule_bytes(layer), &memory));
    ag_layer_schedule *schedule = memory;
    AG_TRY(ag_prepare_layer(schedule, layer, tensors));
    const ag_status status = ag_execute_layer(schedule, tensors);
    ag_release_layer(schedule);
    return status;
}

bool ag_may_overflow(const ag_layer *layer, const ag_tensor *x) {
    for (int64_t i = 0; i < layer->phase_count; i++) {
        if (layer->phases[i].bank.integer.any_risks & ag_risk_of(x->type)) return true;
    }
    return false;
}

// ---- The public calls

typedef struct layer_call {
    const ag_layer *layer;
    ag_layer_tensors tensors;
} layer_call;

static ag_status compute(const void *context, const ag_tensor *out) {
    const layer_call *call = context;
    ag_layer_tensors tensors = call->tensors;
    tensors.out = out;
    return ag_compute_layer(call->layer, &tensors);
}

ag_status ag_run_layer_as(const ag_layer *layer, const ag_layer_tensors *tensors,
                          const ag_tensor *expected) {
    AG_TRY(ag_check_layer_call(layer, tensors->x, tensors->residual, expected));
    const ag_call call = {.compute = compute,
                          .context = &(layer_call){layer, *tensors},
                          .inputs = {{"x", tensors->x}, {"residual", tensors->residual}},
                          .fails_late = ag_may_overflow(layer, tensors->x)};
    return ag_produce(&call, expected, tensors->out);
}

ag_status ag_layer_run(ag_layer *layer, const ag_tensor *x, const ag_tensor *residual,
                       const ag_tensor *out) {
    ag_tensor expected;
    AG_TRY(ag_layer_infer(layer, x, &expected));
    return ag_run_layer_as(layer, &(ag_layer_tensors){x, residual, out}, &expected);
}

ag_status ag_preview_layer(ag_schedule *schedule, const ag_layer *layer, const ag_tensor *x) {
    ag_tensor out;
    AG_TRY(ag_layer_infer(layer, x, &out));
    const ag_layer_images images = images_of(layer, &(ag_layer_tensors){.x = x, .out = &out}, 0);
    *schedule = (ag_schedule){.method = &ag_direct};  // which stands if there is nothing to compute
    // The first phase that has outputs has the most taps.
    for (int64_t i = 0; ag_elements(&out) && i < layer->phase_count; i++) {
        if (schedule_phase(schedule, layer, &layer->phases[i], &images)) break;
    }
    return AG_OK;
}

ag_status ag_layer_algorithm(const ag_layer *layer, const ag_tensor *x, char name[AG_NAME_BYTES]) {
    AG_REQUIRE_GIVEN(name);
    ag_schedule schedule;
    AG_TRY(ag_preview_layer(&schedule, layer, x));
    ag_name_algorithm(&schedule, name);
    return AG_OK;
}
