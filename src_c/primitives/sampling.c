// The primitives that read a tensor between its elements.
#include <math.h>

#include "primitives/shapes.h"
#include "steps/copy.h"
#include "steps/indexed.h"
#include "steps/map.h"
#include "steps/sample.h"

// ---- sample(x, grid): bilinear, at the (column, row) from -1 to 1 that the grid's last axis has

AG_DEFINE_CHOICES(border_name, [AG_BORDER_ZEROS] = "zeros", [AG_BORDER_NEAREST] = "border",
                  [AG_BORDER_REFLECT] = "reflection")

typedef struct sample_attributes {
    int64_t border;
    int64_t align_corners;
} sample_attributes;

static const ag_field sample_fields[] = {
    AG_CHOICE_FIELD("border", sample_attributes, border, border_name),
    AG_FLAG_FIELD("align_corners", sample_attributes, align_corners),
    {0}};

static ag_status infer_sample(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    (void)node;
    const ag_view *x = inputs[0];
    const ag_view *grid = inputs[1];
    AG_TRY(ag_require_type(x, AG_FLOAT32));
    AG_TRY(ag_require_type(grid, AG_FLOAT32));
    AG_REQUIRE(x->rank == 4 && x->shape[AG_ROW] && x->shape[AG_COLUMN],
               "the input has shape %s, but must be images with pixels", AG_VIEW_SHAPE(x));
    AG_REQUIRE(grid->rank == 4 && ag_may_equal(grid->shape[0], x->shape[AG_IMAGE]) &&
                   ag_may_equal(grid->shape[3], 2),
               "grid has shape %s, but must be (%" PRId64 ", H, W, 2)", AG_VIEW_SHAPE(grid),
               x->shape[AG_IMAGE]);
    *result = ag_like(x);
    result->shape[AG_ROW] = grid->shape[1];
    result->shape[AG_COLUMN] = grid->shape[2];
    return AG_OK;
}

static void plan_sample(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                        ag_view *result) {
    const sample_attributes *given = node->attributes;
    const ag_view grid = ag_as_type(builder, inputs[1], AG_FLOAT32);
    ag_view columns = ag_narrowed(&grid, 3, 0, 1, 1);
    ag_view rows = ag_narrowed(&grid, 3, 1, 1, 1);
    columns.rank = rows.rank = 3;
    const ag_sampling how = {.border = (ag_border)given->border,
                             .normalized = true,
                             .align_corners = given->align_corners};
    *result = ag_sampled(builder, inputs[0], &rows, &columns,
                         (ag_size2d){grid.shape[1], grid.shape[2]}, how);
}

const ag_primitive ag_sample_primitive = {.name = "sample",
                                          AG_ATTRIBUTES(sample_attributes, sample_fields),
                                          .min_inputs = 2,
                                          .max_inputs = 2,
                                          .results = 1,
                                          .infer = infer_sample,
                                          .plan = plan_sample};

// ---- resize(x, target), where the target has an int64 size or a float32 scale for each of `axes`

typedef enum interpolation { NEAREST, LINEAR } interpolation;
AG_DEFINE_CHOICES(interpolation_name, [NEAREST] = "nearest", [LINEAR] = "linear")

// Where a result lies in the input.
typedef enum coordinates {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    TF_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
} coordinates;
AG_DEFINE_CHOICES(
    coordinates_name, [HALF_PIXEL] = "half_pixel", [HALF_PIXEL_SYMMETRIC] = "half_pixel_symmetric",
    [PYTORCH_HALF_PIXEL] = "pytorch_half_pixel", [TF_HALF_PIXEL] = "tf_half_pixel_for_nn",
    [ALIGN_CORNERS] = "align_corners", [ASYMMETRIC] = "asymmetric")

// Which element is the nearest. The last is FLOOR where the axis grows, and else CEIL.
typedef enum nearness { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL, BY_DIRECTION } nearness;
AG_DEFINE_CHOICES(
    nearness_name, [PREFER_FLOOR] = "round_prefer_floor", [PREFER_CEIL] = "round_prefer_ceil",
    [FLOOR] = "floor", [CEIL] = "ceil", [BY_DIRECTION] = "by_direction")

// Whether sizes are met, or are bounds for one scale that all the axes take.
typedef enum fitting { STRETCH, NOT_LARGER, NOT_SMALLER } fitting;
AG_DEFINE_CHOICES(
    fitting_name, [STRETCH] = "stretch", [NOT_LARGER] = "not_larger", [NOT_SMALLER] = "not_smaller")

typedef struct resize_attributes {
    ag_list axes;
    int64_t interpolation;
    int64_t coordinates;
    int64_t nearness;
    int64_t fitting;
} resize_attributes;

static const ag_field resize_fields[] = {
    AG_INTEGERS_FIELD("axes", resize_attributes, axes, 0, AG_VIEW_RANK - 1),
    AG_CHOICE_FIELD("interpolation", resize_attributes, interpolation, interpolation_name),
    AG_CHOICE_FIELD("coordinates", resize_attributes, coordinates, coordinates_name),
    AG_CHOICE_FIELD("nearness", resize_attributes, nearness, nearness_name),
    AG_CHOICE_FIELD("fitting", resize_attributes, fitting, fitting_name),
    {0}};

// The scale is a fraction, so that a position that is a tie comes out as one.
typedef struct resized_axis {
    int64_t size;
    int64_t new_size;
    double numerator;
    double denominator;
    bool is_inexact;  // the scale is a float32 that stands for a number such as 1/3 or 0.7
} resized_axis;

// Rounding hides most of a float32 scale's own error, as in onnxruntime: 1 / float32(1/3) is 3
// again. From `limit` on, rounding would lose more than it mends.
static double as_in_float32(double x, double limit) { return fabs(x) < limit ? (float)x : x; }

static ag_status scale_axis(float scale, resized_axis *along) {
    AG_REQUIRE(scale > 0 && scale < INFINITY, "a scale is %g, but must be a positive number",
               scale);
    int exponent;
    const double first_bits = ldexp(frexp(scale, &exponent), 16);
    along->numerator = scale;
    along->is_inexact = first_bits != floor(first_bits);  // 1.5 or 0.25 has few bits
    if (along->size == AG_OPEN) return AG_OK;
    const double exact = (double)scale * (double)along->size;
    AG_REQUIRE(exact <= (double)AG_MAX_BYTES, "no tensor can have a size of %g", exact);
    along->new_size = (int64_t)(along->is_inexact ? as_in_float32(exact, 0x1p24) : exact);
    return AG_OK;
}

static ag_status fit_scales(const ag_view *scales, const ag_axes *axes, resized_axis *fitted) {
    AG_REQUIRE(scales->rank == 1 && ag_may_equal(scales->shape[0], axes->count),
               "its scales have shape %s, but must be %d positive numbers", AG_VIEW_SHAPE(scales),
               axes->count);
    for (int i = 0; i < axes->count; i++) {
        resized_axis *along = &fitted[axes->at[i]];
        along->new_size = AG_OPEN;
        if (!ag_is_known(scales)) continue;
        AG_TRY(scale_axis(*(const float *)(ag_address(scales) + i * scales->strides[0]), along));
    }
    return AG_OK;
}

// Gives all the axes the smallest or the largest of their scales.
static ag_status keep_aspect(const ag_axes *axes, fitting how, resized_axis *fitted) {
    resized_axis common = {.numerator = 1, .denominator = 1};
    bool is_open = false;
    for (int i = 0; i < axes->count; i++) {
        const resized_axis *along = &fitted[axes->at[i]];
        is_open |= along->size == AG_OPEN || along->new_size == AG_OPEN;
        const double excess =
            along->numerator * common.denominator - common.numerator * along->denominator;
        if (along->size && (!common.size || (how == NOT_LARGER ? excess < 0 : excess > 0))) {
            common = *along;
        }
    }
    for (int i = 0; i < axes->count; i++) {
        resized_axis *along = &fitted[axes->at[i]];
        along->numerator = common.numerator;
        along->denominator = common.denominator;
        const double size =
            floor(common.numerator * (double)along->size / common.denominator + 0.5);
        AG_REQUIRE(is_open || size <= (double)AG_MAX_BYTES, "no tensor can have a size of %g",
                   size);
        along->new_size = is_open ? AG_OPEN : (int64_t)size;
    }
    return AG_OK;
}

static ag_status fit_sizes(const ag_view *list, const ag_axes *axes, resized_axis *fitted) {
    int64_t sizes[AG_VIEW_RANK];
    AG_REQUIRE(list->rank == 1 && ag_may_equal(list->shape[0], axes->count),
               "%d axes cannot be resized to sizes of shape %s", axes->count, AG_VIEW_SHAPE(list));
    AG_TRY(ag_read_integers("sizes", list, axes->count, sizes));
    for (int i = 0; i < axes->count; i++) {
        resized_axis *along = &fitted[axes->at[i]];
        along->new_size = sizes[i] == AG_UNKNOWN ? AG_OPEN : sizes[i];
        if (sizes[i] == AG_UNKNOWN) continue;
        AG_REQUIRE(sizes[i] >= 0 && (along->size || !sizes[i]),
                   "an axis of size %" PRId64 " cannot be resized to %" PRId64, along->size,
                   sizes[i]);
        if (along->size > 0) {
            along->numerator = (double)sizes[i];
            along->denominator = (double)along->size;
        }
    }
    return AG_OK;
}

static ag_status fit_axes(const ag_node *node, const ag_view *const *inputs, resized_axis *fitted) {
    const resize_attributes *given = node->attributes;
    const ag_view *x = inputs[0];
    ag_axes axes;
    AG_TRY(ag_read_axes(given->axes, x->rank, &axes));
    for (int axis = 0; axis < x->rank; axis++) {
        fitted[axis] =
            (resized_axis){x->shape[axis], x->shape[axis], .numerator = 1, .denominator = 1};
    }
    if (inputs[1]->type == AG_FLOAT32) return fit_scales(inputs[1], &axes, fitted);
    AG_TRY(fit_sizes(inputs[1], &axes, fitted));
    return given->fitting == STRETCH ? AG_OK : keep_aspect(&axes, (fitting)given->fitting, fitted);
}

static ag_status infer_resize(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    if (((const resize_attributes *)node->attributes)->interpolation != NEAREST) {
        AG_TRY(ag_require_type(inputs[0], AG_FLOAT32));
    }
    resized_axis fitted[AG_VIEW_RANK];
    AG_TRY(fit_axes(node, inputs, fitted));
    *result = ag_like(inputs[0]);
    for (int axis = 0; axis < result->rank; axis++) result->shape[axis] = fitted[axis].new_size;
    return AG_OK;
}

static double unscaled(const resized_axis *along, double x) {
    const double quotient = x * along->denominator / along->numerator;
    return along->is_inexact ? as_in_float32(quotient, 0x1p20) : quotient;
}

static double coordinate(const resized_axis *along, coordinates kind, double i) {
    const double last = (double)(along->size - 1);
    const double new_last = (double)(along->new_size - 1);
    switch (kind) {
    case HALF_PIXEL: return unscaled(along, i + 0.5) - 0.5;
    case HALF_PIXEL_SYMMETRIC: return unscaled(along, i - new_last / 2) + last / 2;
    case PYTORCH_HALF_PIXEL: return new_last > 0 ? unscaled(along, i + 0.5) - 0.5 : 0;
    case TF_HALF_PIXEL: return unscaled(along, i + 0.5);
    case ALIGN_CORNERS: return i * last / fmax(new_last, 1);
    case ASYMMETRIC: return unscaled(along, i);
    }
    AG_UNREACHABLE();
}

static double nearest(const resized_axis *along, nearness kind, double x) {
    switch (kind) {
    case PREFER_FLOOR: return ceil(x - 0.5);
    case PREFER_CEIL: return floor(x + 0.5);
    case FLOOR: return floor(x);
    case CEIL: return ceil(x);
    case BY_DIRECTION: return along->numerator >= along->denominator ? floor(x) : ceil(x);
    }
    AG_UNREACHABLE();
}

static bool changes(const resized_axis *along) { return along->numerator != along->denominator; }

// Where along an axis a result is read.
static double position(const resize_attributes *given, const resized_axis *along, int64_t i) {
    if (!changes(along)) return (double)i;
    double x = coordinate(along, (coordinates)given->coordinates, (double)i);
    if (given->interpolation == NEAREST) x = nearest(along, (nearness)given->nearness, x);
    return fmin(fmax(x, 0), (double)(along->size - 1));
}

// All of those, as int64 or as float64.
static ag_view positions(ag_builder *builder, const resize_attributes *given,
                         const resized_axis *along, ag_type type) {
    const ag_view table = ag_new_table(builder, type, along->new_size);
    for (int64_t i = 0; table.buffer && i < along->new_size; i++) {
        const double x = position(given, along, i);
        if (type == AG_INT64) {
            ((int64_t *)ag_address(&table))[i] = (int64_t)x;
        } else {
            ((double *)ag_address(&table))[i] = x;
        }
    }
    return table;
}

// Whether the results take each element in turn, all equally often.
static bool repeats(const resize_attributes *given, const resized_axis *along) {
    const int64_t times = along->new_size / along->size;
    if (along->new_size % along->size) return false;
    for (int64_t i = 0; changes(along) && i < along->new_size; i++) {
        if (position(given, along, i) != (double)(i / times)) return false;
    }
    return true;
}

// One copy, from x with a new axis of stride 0 after each that grows. False if that cannot do it.
static bool repeat_elements(ag_builder *builder, const resize_attributes *given,
                            const resized_axis *fitted, const ag_view *x, ag_view *result) {
    ag_view source = *x;
    for (int axis = x->rank - 1; axis >= 0; axis--) {
        if (!changes(&fitted[axis])) continue;
        if (source.rank == AG_VIEW_RANK || !repeats(given, &fitted[axis])) return false;
        source = ag_with_axis(&source, axis + 1);
        source.shape[axis + 1] = fitted[axis].new_size / fitted[axis].size;
        source.strides[axis + 1] = 0;
    }
    *result = ag_new_tensor(builder, result, x->type, ag_order_of_largest(x, &x, 1));
    const ag_view target = ag_reshaped(builder, result, &source);
    ag_emit_copy(builder, &target, &source);
    return true;
}

// Interpolates along one axis, as the columns of images whose channels are all the later axes.
static ag_view interpolate_axis(ag_builder *builder, const ag_view *x, int axis,
                                const ag_view *places) {
    ag_view shape = {.rank = 4, .shape = {1, 1, x->shape[axis], 1}};
    for (int other = 0; other < x->rank; other++) {
        if (other != axis) shape.shape[other < axis ? 0 : 3] *= x->shape[other];
    }
    const ag_view lines = ag_reshaped(builder, x, &shape);
    const ag_view images = ag_permuted(&lines, &(ag_axes){4, {0, 3, 1, 2}});
    const ag_view top = ag_new_table(builder, AG_FLOAT64, 1);
    if (top.buffer) *(double *)ag_address(&top) = 0;
    const ag_view sampled =
        ag_sampled(builder, &images, &top, places, (ag_size2d){1, places->shape[0]},
                   (ag_sampling){.border = AG_BORDER_NEAREST});
    const ag_view out = ag_permuted(&sampled, &(ag_axes){4, {0, 2, 3, 1}});
    shape = ag_like(x);
    shape.shape[axis] = places->shape[0];
    return ag_reshaped(builder, &out, &shape);
}

static void plan_resize(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                        ag_view *result) {
    const resize_attributes *given = node->attributes;
    resized_axis fitted[AG_VIEW_RANK];
    ag_note(builder, fit_axes(node, inputs, fitted));
    ag_view x = *inputs[0];
    if (!ag_view_elements(result)) {
        *result = ag_new_tensor(builder, result, x.type, ag_row_major(x.rank));
        return;
    }
    if (given->interpolation == NEAREST && repeat_elements(builder, given, fitted, &x, result))
        return;
    if (given->interpolation == LINEAR && x.rank == 4 && !changes(&fitted[AG_IMAGE]) &&
        !changes(&fitted[AG_CHANNEL])) {
        const ag_view down = positions(builder, given, &fitted[AG_ROW], AG_FLOAT64);
        const ag_view rows = ag_with_axis(&down, 1);
        const ag_view columns = positions(builder, given, &fitted[AG_COLUMN], AG_FLOAT64);
        *result =
            ag_sampled(builder, &x, &rows, &columns, (ag_size2d){down.shape[0], columns.shape[0]},
                       (ag_sampling){.border = AG_BORDER_NEAREST});
        return;
    }
    for (int axis = x.rank - 1; axis >= 0; axis--) {
        if (!changes(&fitted[axis])) continue;
        const bool is_nearest = given->interpolation == NEAREST;
        const ag_view places =
            positions(builder, given, &fitted[axis], is_nearest ? AG_INT64 : AG_FLOAT64);
        ag_view shape = ag_like(&x);
        shape.shape[axis] = places.shape[0];
        if (!ag_note(builder, ag_check_view_size(&shape))) return;
        x = is_nearest ? ag_gathered(builder, &x, axis, (const ag_view *[]){&places}, 1, &shape)
                       : interpolate_axis(builder, &x, axis, &places);
    }
    *result = x;
}

const ag_primitive ag_resize_primitive = {.name = "resize",
                                          AG_ATTRIBUTES(resize_attributes, resize_fields),
                                          .min_inputs = 2,
                                          .max_inputs = 2,
                                          .results = 1,
                                          .by_value = 1 << 1,
                                          .infer = infer_resize,
                                          .plan = plan_resize};
