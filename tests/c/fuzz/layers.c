// Convolution in its three forms, and dense layers.
#include <inttypes.h>
#include <math.h>

#include "armgemm_testing.h"
#include "images.h"

enum { MOST_FILTERS = 1200 };

typedef enum layer_kind { CONV, TRANSPOSED, CONV_GEMM, DENSE } layer_kind;

typedef struct layer_case {
    layer_kind kind;
    image_form form;
    array *x, *weight, *bias, *residual;
    int64_t groups, depth, filters;  // channels and filters of one group
    axis axes[2];
    bool skips_padding;  // wherever it can, as its cost would seldom choose that
    ag_conv2d_options options;
    ag_convolution_parameters parameters;
    ag_quantization quantization;
    float scales[MOST_FILTERS];
    int32_t zero_points[MOST_FILTERS];
} layer_case;

// ---- The reference

// Orders the sizes or the index of a weight. Returns its rank.
static int64_t list_weight(const layer_case *c, int64_t y, int64_t x, int64_t channel,
                           int64_t filter, int64_t *values) {
    if (c->kind >= CONV_GEMM) {
        values[0] = (y * c->axes[1].window + x) * c->depth + channel, values[1] = filter;
        return 2;
    }
    const int64_t orders[][4] = {
        {y, x, channel, filter}, {filter, channel, y, x}, {channel, filter, y, x}};
    memcpy(values, orders[c->form.layout == AG_NCHW ? 1 + c->kind : 0], sizeof *orders);
    return 4;
}

static double weight_at(const layer_case *c, int64_t y, int64_t x, int64_t channel,
                        int64_t filter) {
    int64_t index[4], zero_points = c->quantization.weight_zero_point_count;
    int zero_point = zero_points ? c->zero_points[filter % zero_points] : 0;
    if (c->kind == TRANSPOSED) channel += filter / c->filters * c->depth, filter %= c->filters;
    list_weight(c, y, x, channel, filter, index);
    return element(c->weight, index) - zero_point;
}

// The input position that `tap` joins to `output`. It may be outside the image.
static int64_t source(const layer_case *c, const axis *along, int64_t output, int64_t tap) {
    int64_t shift = tap * along->dilation - along->before;
    if (c->kind != TRANSPOSED) return output * along->stride + shift;
    return (output - shift) % along->stride ? -1 : (output - shift) / along->stride;
}

// Until the sum is done, its size is the sum of the squares of its terms.
static void add(exact *sum, double term) { sum->value += term, sum->size += term * term; }

static exact sum_window(const layer_case *c, place at) {
    exact sum = {0, 0};
    FOR(ky, c->axes[0].window) FOR(kx, c->axes[1].window) {
        int64_t y = source(c, &c->axes[0], at.y, ky), x = source(c, &c->axes[1], at.x, kx);
        bool inside = within(y, c->axes[0].size) && within(x, c->axes[1].size);
        FOR(k, inside || c->kind == CONV_GEMM ? c->depth : 0) {
            place from = {at.n, y, x, at.c / c->filters * c->depth + k};
            double value = inside ? pixel(c->form, c->x, from) : c->parameters.padding_value;
            add(&sum, (value - c->quantization.input_zero_point) * weight_at(c, ky, kx, k, at.c));
        }
    }
    return sum;
}

static exact sum_row(const layer_case *c, const int64_t *index) {
    exact sum = {0, 0};
    int64_t from[AG_MAX_RANK], last = c->x->tensor.rank - 1;
    memcpy(from, index, (size_t)last * sizeof *from);
    for (from[last] = 0; from[last] < c->depth; from[last]++) {
        add(&sum, (element(c->x, from) - c->quantization.input_zero_point) *
                      weight_at(c, 0, 0, from[last], index[last]));
    }
    return sum;
}

static double requantize(const layer_case *c, double sum, int64_t filter) {
    const ag_quantization *q = &c->quantization;
    ag_activation how = c->options.activation;
    if (how.kind != AG_CLIP) how.low = how.kind ? 0 : -INFINITY;
    if (how.kind != AG_CLIP) how.high = how.kind == AG_RELU6 ? 6 : INFINITY;
    if (!q->requantizes) return fmax(sum, how.low);
    float multiplier = q->input_scale * c->scales[filter % q->weight_scale_count] / q->output_scale;
    float level = fmaxf(rintf((float)sum * multiplier), rintf(how.low / q->output_scale));
    level = fminf(level, rintf(how.high / q->output_scale)) + (float)q->output_zero_point;
    return fmin(fmax(level, lowest_of(c->x->tensor.type)), lowest_of(c->x->tensor.type) + 255);
}

static exact expect(const void *context, const int64_t *index) {
    const layer_case *c = context;
    int64_t filter = c->kind == DENSE ? index[c->x->tensor.rank - 1] : place_of(c->form, index).c;
    exact sum = c->kind == DENSE ? sum_row(c, index) : sum_window(c, place_of(c->form, index));
    if (c->bias) add(&sum, element(c->bias, &filter));
    if (c->residual) add(&sum, element(c->residual, index));
    if (is_byte(c->x->tensor.type)) sum.value = requantize(c, sum.value, filter);
    return (exact){sum.value, sqrt(sum.size)};
}

// ---- The calls

static ag_status create(const layer_case *c, ag_layer **layer) {
    const ag_tensor *weight = &c->weight->tensor, *bias = tensor_of(c->bias);
    const ag_conv2d_options *options = &c->options;
    if (c->kind == CONV) return ag_conv2d_create(weight, bias, options, layer);
    if (c->kind == TRANSPOSED) return ag_conv_transpose2d_create(weight, bias, options, layer);
    return ag_dense_create(weight, bias, &options->activation, options->quantization, layer);
}

static void check_weights(const layer_case *c, const ag_layer *layer) {
    const array *copy = new_output(&c->weight->tensor);
    if (ag_layer_weights(layer, &copy->tensor, NULL) != AG_OK)
        fail("the weights were not returned");
    int64_t index[4] = {0};
    for (bool more = copy->bytes; more; more = advance(&copy->tensor, index)) {
        double value = decode(copy->first + offset_of(copy, index), copy->tensor.type);
        if (value != element(c->weight, index)) fail("the weights came back changed");
    }
    free_last_array();
}

static ag_status infer(const void *context, ag_tensor *out) {
    const layer_case *c = context;
    if (c->kind == CONV_GEMM) {
        return ag_conv_gemm_infer(&c->x->tensor, &c->weight->tensor, &c->parameters,
                                  c->options.quantization, out);
    }
    ag_layer *layer = NULL;
    char name[AG_NAME_BYTES];
    ag_status status = create(c, &layer);
    if (status == AG_OK && chance(0.2)) check_weights(c, layer);
    if (status == AG_OK) status = ag_layer_infer(layer, &c->x->tensor, out);
    if (status == AG_OK) status = ag_layer_algorithm(layer, &c->x->tensor, name);
    if (status == AG_OK) note("  %s\n", name);
    ag_layer_destroy(layer);
    return status;
}

static ag_status run(const void *context, const ag_tensor *out) {
    const layer_case *c = context;
    if (c->kind == CONV_GEMM) {
        return ag_conv_gemm(&c->x->tensor, &c->weight->tensor, tensor_of(c->bias), &c->parameters,
                            &c->options.activation, c->options.quantization, out);
    }
    ag_layer *layer = NULL;
    ag_status status = create(c, &layer);
    // A layer that is not packed for this method refuses it, and keeps its own.
    if (status == AG_OK && c->skips_padding) ag_layer_force(layer, "tap_by_tap", 0);
    if (status == AG_OK) status = ag_layer_run(layer, &c->x->tensor, tensor_of(c->residual), out);
    ag_layer_destroy(layer);
    return status;
}

// ---- The cases

static void draw_quantization(layer_case *c, ag_type input, ag_type weight, double terms) {
    ag_quantization *q = &c->quantization;
    ag_activation *how = &c->options.activation;
    if (chance(0.85)) {
        int64_t filters = greatest(c->groups * c->filters, 1);
        *q = (ag_quantization){scale_option(0.02f),
                               draw_zero_point(input),
                               c->scales,
                               c->zero_points,
                               ONE_OF(1, filters),
                               ONE_OF(0, 0, 1, filters),
                               .requantizes = chance(0.8)};
        // Powers of two make ties. Both spread the results over the range of a byte.
        float scale = 1 / (float)(30 * sqrt(terms + 1));
        bool ties = chance(0.3), symmetric = chance(0.5);
        FOR(i, filters) {
            c->scales[i] = ties ? exp2f(rintf(log2f(scale))) : scale * (float)between(5, 20) / 9;
            c->zero_points[i] = lowest_of(weight) + (int32_t)(symmetric ? 128 : between(0, 255));
        }
        c->scales[0] = scale_option(c->scales[0]);
        if (q->weight_zero_point_count && !symmetric) c->zero_points[0] = draw_zero_point(weight);
        if (q->requantizes) q->output_scale = scale_option(0.04f);
        if (q->requantizes) q->output_zero_point = draw_zero_point(input);
        c->options.quantization = q;
    }
    ag_activation_kind last = q->requantizes ? AG_CLIP : AG_RELU;
    if (how->kind > last && is_valid() && chance(0.95))
        how->kind = (ag_activation_kind)between(0, last);
    require(how->kind <= last || (how->kind == AG_CLIP && how->low == 0 && how->high == INFINITY));
    note("  zero points %d %d %d, requantizes %d\n", q->input_zero_point, c->zero_points[0],
         q->output_zero_point, q->requantizes);
}

// Makes the weights for `c->x`, and tries the layer. `result` has only its shape.
static outcome try_layer(layer_case *c, ag_tensor result) {
    ag_type input = c->x->tensor.type;
    ag_tensor weight = {.type = is_byte(input) ? (ag_type)between(AG_INT8, AG_UINT8) : input};
    int64_t filters = c->groups * c->filters;
    if (c->kind == CONV || c->kind == TRANSPOSED) {
        bool forward = c->kind == CONV;
        weight.rank = list_weight(c, c->axes[0].window, c->axes[1].window,
                                  c->depth * (forward ? 1 : c->groups),
                                  forward ? filters : c->filters, weight.shape);
    } else {
        weight.rank = list_weight(c, c->axes[0].window, 0, 0, filters, weight.shape);
    }
    c->weight = new_input(&weight);
    if (chance(0.7)) {
        c->bias = new_input(&OUTLINE(is_byte(input) ? AG_INT32 : input, matching(filters)));
    }
    trial call = {c,      infer,
                  run,    expect,
                  result, .terms = (double)(c->axes[0].window * c->axes[1].window * c->depth)};
    c->options.activation = draw_activation();
    if (is_byte(input)) draw_quantization(c, input, weight.type, call.terms);
    if (!is_byte(input)) call.activation = c->options.activation;
    call.result.type = is_byte(input) && !c->quantization.requantizes ? AG_INT32 : input;
    if (c->kind != CONV_GEMM && is_valid() && count_elements(&result) < 1e5 &&
        chance(is_byte(input) ? 0.01 : 0.3)) {
        c->residual = new_wild_input(&call.result);
        require(!is_byte(input));
    }
    note("  groups %" PRId64 ", layout %d, activation %d, bias %d\n", c->options.groups,
         c->form.layout, c->options.activation.kind, c->bias != NULL);
    return judge(&call);
}

// Draws the channels, the window and the input of a layer over images.
static place draw_image_layer(layer_case *c) {
    int64_t style = c->kind == CONV_GEMM ? 0 : between(0, 3), wide = chance(0.2) ? 140 : 40;
    c->groups = style < 2 ? 1 : style == 2 ? between(2, 5) : draw_size(wide);
    c->depth = style == 3 ? ONE_OF(1, 1, 1, between(2, 4)) : draw_size(wide / c->groups);
    c->filters = style == 3 ? ONE_OF(1, 1, 1, 2, between(3, 8)) : draw_size(wide / c->groups);
    c->axes[0].window = ONE_OF(1, 3, 3, 3, 5, draw_size(7), draw_size(chance(0.1) ? 40 : 9));
    c->axes[1].window = chance(0.7) && c->axes[0].window < 10 ? c->axes[0].window : draw_size(9);
    int64_t channels = c->groups * c->depth;
    place size = draw_image_size(c->form, (chance(0.1) ? 200000 : 12000) / channels, channels);
    c->axes[0].size = size.y, c->axes[1].size = size.x, size.c = matching(channels);
    ag_tensor outline = image_outline(c->form, draw_type(true), size);
    c->x = new_wild_input(&outline);
    return size;
}

static outcome try_image_layer(layer_case *c, int64_t batch) {
    place size = {batch, c->axes[0].outputs, c->axes[1].outputs, c->groups * c->filters};
    return try_layer(c, image_outline(c->form, AG_FLOAT32, size));
}

static outcome try_convolution(layer_kind kind, ag_direction direction) {
    layer_case c = {.kind = kind, .form = draw_form()};
    int64_t batch = draw_image_layer(&c).n;
    c.skips_padding = chance(0.15);
    c.options = (ag_conv2d_options){
        draw_sliding(c.axes, direction, AG_FLOOR), option(c.groups, 1, INT32_MAX),
        .algorithm = chance(0.7) ? AG_AUTO : (ag_algorithm)choice(AG_DIRECT),
        .layout = c.form.layout, .single_use = chance(0.2)};
    if (is_valid()) c.options.groups = c.groups;
    return try_image_layer(&c, batch);
}

outcome try_conv2d(void) { return try_convolution(CONV, AG_FORWARD); }
outcome try_conv_transpose2d(void) { return try_convolution(TRANSPOSED, AG_BACKWARD); }

outcome try_conv_gemm(void) {
    layer_case c = {.kind = CONV_GEMM, .form = {AG_NHWC, chance(0.8)}};
    int64_t batch = draw_image_layer(&c).n;
    axis *y = c.axes, *x = y + 1;
    for (axis *along = y; along <= x; along++) {
        along->stride = option(chance(0.02) ? draw_far() : draw_step(), 1, AG_MAX_WINDOW);
        along->dilation = option(chance(0.02) ? draw_far() : draw_step(), 1, AG_MAX_WINDOW);
        along->before = option(between(0, along->window + 1), 0, AG_MAX_WINDOW);
        along->outputs = option(draw_size(along->size + 3), 1, INT32_MAX);
    }
    note_axes(c.axes);
    ag_type type = c.x->tensor.type;
    float padding = is_byte(type) ? (float)draw_zero_point(type) : (float)ONE_OF(0, 0, -3, 1) / 4;
    c.parameters = (ag_convolution_parameters){
        matching(x->size), matching(y->size), c.depth,     matching(x->window), y->window,
        x->outputs,        y->outputs,        x->stride,   y->stride,           y->before,
        x->before,         padding,           x->dilation, y->dilation};
    return try_image_layer(&c, batch);
}

outcome try_dense(void) {
    layer_case c = {.kind = DENSE, .groups = 1, .axes = {{.window = 1}, {.window = 1}}};
    c.depth = chance(0.02) ? 0 : draw_size(chance(0.2) ? 2100 : 70);
    c.filters = chance(0.02) ? 0 : draw_size(c.depth < 100 && chance(0.2) ? MOST_FILTERS : 70);
    ag_tensor outline = {.type = draw_type(true), .rank = between(1, 6)};
    FOR(i, outline.rank - 1) {
        outline.shape[i] = chance(0.01) ? 0 : draw_size(outline.rank == 2 ? 60 : 9 - outline.rank);
    }
    outline.shape[outline.rank - 1] = matching(c.depth);
    c.x = new_wild_input(&outline);
    outline.shape[outline.rank - 1] = c.filters;
    return try_layer(&c, outline);
}
