// pool(x): the maximum, the average or the root mean square of each window. With `sums`, the last
// two are not divided by the window's count.
#include "primitives/shapes.h"
#include "primitives/windows.h"
#include "steps/copy.h"
#include "steps/operators.h"

typedef struct pool_attributes {
    int64_t function;
    ag_size2d size;
    ag_window window;
    int64_t rounds_up;
    int64_t counts_padding;
    int64_t sums;
} pool_attributes;

static const ag_field pool_fields[] = {
    AG_CHOICE_FIELD("function", pool_attributes, function, ag_pooling_name),
    AG_INTEGER_FIELD("size", pool_attributes, size, 1, AG_MAX_WINDOW, 1),
    AG_WINDOW_FIELDS(pool_attributes),
    AG_FLAG_FIELD("rounds_up", pool_attributes, rounds_up),
    AG_FLAG_FIELD("counts_padding", pool_attributes, counts_padding),
    AG_FLAG_FIELD("sums", pool_attributes, sums),
    {0}};

static ag_status fit(const ag_node *node, const ag_view *x, ag_view *result,
                     ag_pool_options *options) {
    const pool_attributes *given = node->attributes;
    *options = (ag_pool_options){.attributes = {.pool_size = given->size,
                                                .pool_type = (ag_pooling_type)given->function,
                                                .sliding = ag_sliding_of(&given->window),
                                                .exclude_padding = !given->counts_padding,
                                                .ceil_mode = given->rounds_up},
                                 .sums = given->sums};
    return ag_slide(&given->window, x, given->size, AG_FORWARD,
                    given->rounds_up ? AG_CEIL : AG_FLOOR, result,
                    &options->attributes.sliding.padding);
}

static ag_status infer(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    const ag_view *x = inputs[0];
    const bool takes_bytes = ((const pool_attributes *)node->attributes)->function == AG_POOL_MAX;
    if (!takes_bytes || !ag_is_byte(x->type)) AG_TRY(ag_require_type(x, AG_FLOAT32));
    AG_TRY(ag_check_images("its input", x));
    ag_pool_options options;
    AG_TRY(fit(node, x, result, &options));
    const ag_size2d plane = ag_plane_in(x);
    if (plane.height == AG_OPEN || plane.width == AG_OPEN) return AG_OK;
    // The operator also checks that no window is all padding. That may go through them one by one,
    // so very many are left to the step, whose time is counted.
    enum { MAX_CHECKED_WINDOWS = 1024 };
    const ag_size2d windows = ag_plane_in(result);
    if (windows.height + windows.width > MAX_CHECKED_WINDOWS) return AG_OK;
    ag_tensor one = {.type = x->type, .rank = 4, .shape = {1, 1, plane.height, plane.width}};
    return ag_pool2d_infer(&one, &options.attributes, AG_NCHW, &(ag_tensor){0});
}

static void plan(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                 ag_view *result) {
    const ag_type type = ag_stored_type(builder, result, inputs, 1);
    const ag_view x = ag_as_type(builder, inputs[0], type);
    ag_pool_options options;
    ag_note(builder, fit(node, &x, result, &options));
    *result = ag_new_tensor(builder, result, type, ag_channels_last(x.rank));
    AG_EMIT(builder, &ag_pool_operation, &options, ag_as_images(result), ag_as_images(&x));
}

const ag_primitive ag_pool_primitive = {.name = "pool",
                                        AG_ATTRIBUTES(pool_attributes, pool_fields),
                                        .min_inputs = 1,
                                        .max_inputs = 1,
                                        .results = 1,
                                        .infer = infer,
                                        .plan = plan};
