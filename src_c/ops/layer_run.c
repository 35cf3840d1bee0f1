// Running a layer: each of its parts becomes a planned convolution of the caller's images.
#include "conv/integer_range.h"
#include "ops/arithmetic.h"
#include "ops/layer.h"
#include "ops/quantization.h"
#include "runtime/cpu.h"
#include "runtime/memory.h"
#include "tensor/output.h"

enum { MOST_TRANSPOSED_BYTES = 3 << 20 };

static ag_image image_of(const ag_layer *layer, const ag_tensor *tensor, int64_t outer) {
    return layer->kind->over_last_axis ? ag_last_axes(tensor, outer)
                                       : ag_image_of(tensor, layer->options.layout);
}

static bool plan_part(const ag_layer *layer, const ag_part *part, const ag_convolution *whole,
                      ag_plan *plan) {
    ag_convolution *c = &plan->convolution;
    *c = *whole;
    c->filter = (ag_filter *)&part->filter;  // which guards its own cache of transformed weights
    c->stride = c->dilation = (ag_size2d){1, 1};
    ag_choose_arithmetic(layer, c);
    if (part == layer->bias_only) {
        c->in = ag_dense_image(c->in.data, c->reads,
                               (int64_t[]){c->out.size[0], c->out.size[1], c->out.size[2], 0});
    } else if (layer->kind->place && !layer->kind->place(layer, part, c)) {
        return false;
    }
    ag_choose_method(plan, &layer->options);
    return true;
}

typedef struct layer_call {
    const ag_layer *layer;
    const ag_tensor *x, *residual;
} layer_call;

static ag_status convolve(const ag_layer *layer, const ag_convolution *whole, ag_plan *plans) {
    int64_t first = layer->bias_only && plan_part(layer, layer->bias_only, whole, plans);
    int64_t count = first;
    for (int64_t i = 0; i < layer->part_count; i++) {
        count += plan_part(layer, &layer->parts[i], whole, &plans[count]);
    }
    for (int64_t i = first; i < count; i++) {
        if (!plans[i].convolution.filter->integer.any_risks) continue;
        AG_TRY(ag_check_integer_sums(&plans[i].convolution, layer->quantization.input_zero_point,
                                     (int)layer->padding_value));
    }
    return ag_convolve(plans, count, first);
}

// Phases and lattices take every so many pixels of a row, which in a planar image are not a vector.
// So one that is small enough is transposed whole, and this gives the bytes for that.
static int64_t transposed_bytes(const ag_layer *layer, const ag_image *image) {
    bool skips_pixels = layer->part_count > 1 || layer->options.sliding.dilation.width > 1;
    int64_t bytes = ag_pixels(image->size) * image->size[AG_C] * ag_type_bytes(image->type);
    return skips_pixels && bytes <= MOST_TRANSPOSED_BYTES && !ag_is_usable(image, image->type)
               ? bytes
               : 0;
}

static ag_status compute(const void *context, const ag_tensor *out) {
    const layer_call *call = context;
    const ag_layer *layer = call->layer;
    for (int64_t index = 0; index < ag_outer_count(out); index++) {
        const ag_image given = image_of(layer, call->x, index);
        const ag_image wanted = image_of(layer, out, index);
        ag_convolution whole = {
            .in = given, .out = wanted, .residual = image_of(layer, call->residual, index)};
        int64_t total = 0;
        ag_reserve(&total, (layer->part_count + 1) * (int64_t)sizeof(ag_plan));
        int64_t in_at = ag_reserve(&total, transposed_bytes(layer, &given));
        int64_t out_at = ag_reserve(&total, transposed_bytes(layer, &wanted));
        void *memory;
        AG_TRY(ag_scratch(AG_FOR_PLANS, total, &memory));
        if (out_at < total) {
            whole.out = ag_dense_image((char *)memory + out_at, wanted.type, wanted.size);
        }
        if (in_at < out_at) {
            whole.in = ag_dense_image((char *)memory + in_at, given.type, given.size);
            AG_TRY(ag_share_copy(&whole.in, &given));
        }
        AG_TRY(convolve(layer, &whole, memory));
        if (out_at < total) AG_TRY(ag_share_copy(&wanted, &whole.out));
    }
    return AG_OK;
}

bool ag_may_overflow(const ag_layer *layer, const ag_tensor *x) {
    for (int64_t i = 0; i < layer->part_count; i++) {
        if (layer->parts[i].filter.integer.any_risks & ag_risk_of(x->type)) return true;
    }
    return false;
}

ag_status ag_run_layer_as(const ag_layer *layer, const ag_tensor *x, const ag_tensor *residual,
                          const ag_tensor *expected, const ag_tensor *out) {
    if (ag_is_byte(x->type)) {
        AG_REQUIRE(!residual, "residual is for float layers, but x is %s", ag_type_name(x->type));
        AG_TRY(ag_check_zero_points(&layer->quantization, x->type));
    }
    if (residual) AG_TRY(ag_check_like("residual", residual, expected, 0));
    ag_call call = {compute, &(layer_call){layer, x, residual},
                    .inputs = {{"x", x}, {"residual", residual}},
                    .fails_late = ag_may_overflow(layer, x)};
    return ag_produce(&call, expected, out);
}

ag_status ag_layer_run(ag_layer *layer, const ag_tensor *x, const ag_tensor *residual,
                       const ag_tensor *out) {
    ag_tensor expected;
    AG_TRY(ag_layer_infer(layer, x, &expected));
    return ag_run_layer_as(layer, x, residual, &expected, out);
}

void ag_plan_layer(const ag_layer *layer, const ag_tensor *x, const ag_tensor *residual,
                   const ag_tensor *out, ag_plan *plan) {
    ag_convolution whole = {.in = image_of(layer, x, 0),
                            .out = image_of(layer, out, 0),
                            .residual = image_of(layer, residual, 0)};
    plan_part(layer, layer->parts, &whole, plan);
}

ag_status ag_layer_algorithm(const ag_layer *layer, const ag_tensor *x, char name[AG_NAME_BYTES]) {
    AG_REQUIRE_GIVEN(name);
    ag_tensor out;
    AG_TRY(ag_layer_infer(layer, x, &out));
    ag_convolution whole = {.in = image_of(layer, x, 0), .out = image_of(layer, &out, 0)};
    ag_plan plan = {.method = &ag_direct};
    // The first part has the most taps.
    for (int64_t i = 0; ag_elements(&out) && i < layer->part_count; i++) {
        if (plan_part(layer, &layer->parts[i], &whole, &plan)) break;
    }
    ag_name_method(&plan, name);
    return AG_OK;
}
