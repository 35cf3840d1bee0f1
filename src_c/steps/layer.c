#include "steps/layer.h"

#include <math.h>

#include "conv/winograd.h"
#include "ops/activation.h"
#include "ops/layer_run.h"
#include "ops/quantization.h"
#include "runtime/loans.h"
#include "runtime/range_flags.h"

enum { OUT, X, RESIDUAL, WEIGHT, BIAS };

const char *ag_activation_name(int64_t index) {
    switch ((ag_activation_kind)index) {
    case AG_IDENTITY: return "identity";
    case AG_RELU: return "relu";
    case AG_RELU6: return "relu6";
    case AG_CLIP: return "clip";
    case AG_LEAKY_RELU: return "leaky_relu";
    case AG_HARDSWISH: return "hardswish";
    case AG_SILU: return "silu";
    case AG_SIGMOID: return "sigmoid";
    case AG_GELU: return "gelu";
    }
    return NULL;
}

ag_status ag_create_layer(ag_layer_form form, const ag_view *weight, const ag_view *bias,
                          const ag_conv2d_options *options, ag_layer **layer) {
    ag_tensor tensors[2];
    const ag_tensor *w = ag_tensor_of(weight, &tensors[0]);
    const ag_tensor *b = ag_tensor_of(bias, &tensors[1]);
    switch (form) {
    case AG_CONVOLUTION: return ag_conv2d_create(w, b, options, layer);
    case AG_TRANSPOSED: return ag_conv_transpose2d_create(w, b, options, layer);
    case AG_DENSE: return ag_dense_create(w, b, &options->activation, options->quantization, layer);
    }
    AG_UNREACHABLE();
}

// The tensors of a call, with the memory that describes them.
typedef struct layer_call {
    ag_layer_tensors tensors;
    ag_tensor described[3];
} layer_call;

static const ag_layer_tensors *tensors_of(const ag_view *views, layer_call *call) {
    call->tensors =
        (ag_layer_tensors){.out = ag_tensor_of(&views[OUT], &call->described[OUT]),
                           .x = ag_tensor_of(&views[X], &call->described[X]),
                           .residual = ag_tensor_of(&views[RESIDUAL], &call->described[RESIDUAL])};
    return &call->tensors;
}

// Gives a layer, or a copy of one, the step's own activation and padding.
static ag_status adapt(ag_layer *layer, const ag_step *step) {
    const ag_layer_options *options = step->options;
    layer->sliding.padding = options->padding;
    layer->sliding.same_padding = false;
    layer->settings.is_in_model = true;
    layer->settings.plane_varies = options->plane_varies;
    layer->settings.post_ops = options->post_ops;
    if (ag_is_byte(step->views[X].type)) {
        AG_TRY(ag_check_zero_points(&layer->settings.quantization, step->views[X].type));
    }
    return ag_resolve_activation(&options->settings.activation, &layer->settings.activation);
}

static void describe_epilogue(const ag_step *step, char text[AG_KERNEL_BYTES]) {
    const ag_activation_kind kind =
        ((const ag_layer_options *)step->options)->settings.activation.kind;
    ag_append_type(text, step->views[X].type);
    // Bytes are clamped before their post-ops, and floats are activated after their residual.
    const bool adds_first = !ag_is_byte(step->views[X].type);
    const bool adds = step->views[RESIDUAL].buffer;
    if (adds && adds_first) ag_append(text, " + ", "residual");
    if (kind != AG_IDENTITY) ag_append(text, " + ", ag_activation_name(kind));
    if (((const ag_layer_options *)step->options)->post_ops.table) ag_append(text, " + ", "table");
    if (adds && !adds_first) ag_append(text, " + ", "residual");
}

static const char *form_name(const ag_step *step) {
    switch (((const ag_layer_options *)step->options)->form) {
    case AG_CONVOLUTION: return "Conv2d";
    case AG_TRANSPOSED: return "ConvTranspose2d";
    case AG_DENSE: return "Dense";
    }
    AG_UNREACHABLE();
}

static double pixels_of(const ag_view *view, int channel_axis) {
    return (double)ag_max(ag_view_elements(view) / ag_max(view->shape[channel_axis], 1), 1);
}

static double work_with(const ag_step *step, int64_t weights) {
    const ag_layer_options *options = step->options;
    const ag_view *out = &step->views[OUT];
    double pixels = pixels_of(out, options->form == AG_DENSE ? out->rank - 1 : AG_CHANNEL);
    if (options->form == AG_TRANSPOSED) {
        // Each input meets all the weights, or each output those of its phase, even on padding.
        const ag_size2d stride = options->settings.sliding.stride;
        const double phases = (double)stride.height * (double)stride.width;
        pixels = fmax(pixels_of(&step->views[X], AG_CHANNEL), pixels / phases);
    }
    return pixels * (double)weights + (double)ag_view_elements(out);
}

// ---- With packed weights

static double work(const ag_step *step) {
    return work_with(step, ag_elements(&((const ag_layer_options *)step->options)->packed->weight));
}

static ag_status prepare(ag_step *step, ag_region *region) {
    const ag_layer_options *options = step->options;
    ag_layer *layer;
    AG_TAKE(layer, region, 1);
    *layer = *options->packed;
    AG_TRY(adapt(layer, step));
    step->schedule = ag_take(region, 1, ag_layer_schedule_bytes(layer));
    if (!step->schedule) return AG_OUT_OF_MEMORY;
    layer_call call;
    return ag_prepare_layer(step->schedule, layer, tensors_of(step->views, &call));
}

static ag_status execute(const ag_step *step) {
    layer_call call;
    return ag_execute_layer(step->schedule, tensors_of(step->views, &call));
}

static void release(ag_step *step) { ag_release_layer(step->schedule); }

static void describe(const ag_step *step, char text[AG_KERNEL_BYTES]) {
    const ag_layer_schedule *schedule = step->schedule;
    char algorithm[AG_NAME_BYTES] = "direct";  // which stands if only the bias is written
    if (schedule->phases.count) ag_name_algorithm(schedule->phases.schedules, algorithm);
    ag_append(text, "", form_name(step));
    ag_append(text, " ", algorithm);
    describe_epilogue(step, text);
}

static bool strip_traits(const ag_step *step, ag_strip_traits *traits) {
    if (((const ag_layer_options *)step->options)->form != AG_CONVOLUTION) return false;
    const ag_layer_schedule *whole = step->schedule;
    const ag_schedule *schedule = whole->phases.schedules;
    if (ag_is_winograd(schedule->method)) return false;  // its tiles span rows
    ag_tensor x;
    // Sums that may overflow are checked before the layer runs.
    if (ag_may_overflow(whole->layer, ag_tensor_of(&step->views[X], &x))) return false;
    const ag_tensor *weight = &whole->layer->weight;
    *traits = (ag_strip_traits){.rows = ag_input_span(&schedule->convolution, AG_H, 0, 1),
                                .cycles = schedule->cycles,
                                .weight_bytes = ag_elements(weight) * ag_type_bytes(weight->type)};
    return true;
}

static ag_status execute_strip(const ag_step *step, ag_strip *strip) {
    ag_schedule schedule = *((const ag_layer_schedule *)step->schedule)->phases.schedules;
    layer_call call;
    const ag_layer_tensors *tensors = tensors_of(strip->views, &call);
    const ag_layer_images images = {.in = ag_image_of(tensors->x, AG_NCHW),
                                    .residual = ag_image_of(tensors->residual, AG_NCHW),
                                    .out = ag_image_of(tensors->out, AG_NCHW)};
    AG_TRY(ag_convolve_strip(&schedule, &images, strip->origin, strip->runner));
    if (step->checks_range) {
        const unsigned flags = ag_swap_range_flags(0);
        ag_raise_range_flags(flags);
        strip->needs_redoing = ag_needs_wider_sums(&schedule, flags);
    }
    return AG_OK;
}

const ag_operation ag_layer_operation = {.results = 1,
                                         .options_bytes = sizeof(ag_layer_options),
                                         .prepare = prepare,
                                         .execute = execute,
                                         .release = release,
                                         .work = work,
                                         .describe = describe,
                                         .strip_traits = strip_traits,
                                         .execute_strip = execute_strip};

// ---- With weights that change

static ag_status pack_and_run(const ag_step *step) {
    const ag_layer_options *options = step->options;
    ag_conv2d_options settings = options->settings;
    settings.single_use = true;
    ag_layer *layer;
    AG_TRY(ag_create_layer(options->form, &step->views[WEIGHT], &step->views[BIAS], &settings,
                           &layer));
    layer_call call;
    ag_status status = adapt(layer, step);
    if (status == AG_OK) status = ag_compute_layer(layer, tensors_of(step->views, &call));
    ag_layer_destroy(layer);
    return status;
}

static ag_status execute_unpacked(const ag_step *step) {
    AG_TRY(ag_begin_loan());
    const ag_status status = pack_and_run(step);
    const ag_status ended = ag_end_loan();
    return status == AG_OK ? ended : status;
}

static double work_unpacked(const ag_step *step) {
    return work_with(step, ag_view_elements(&step->views[WEIGHT]));
}

static void describe_unpacked(const ag_step *step, char text[AG_KERNEL_BYTES]) {
    ag_append(text, "", form_name(step));
    ag_append(text, " ", "unpacked");
    describe_epilogue(step, text);
}

const ag_operation ag_unpacked_layer_operation = {.results = 1,
                                                  .options_bytes = sizeof(ag_layer_options),
                                                  .execute = execute_unpacked,
                                                  .work = work_unpacked,
                                                  .describe = describe_unpacked};
