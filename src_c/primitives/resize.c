// resize(x, target, region), where the target has an int64 size or a float32 scale for each of
// `axes`. Only a crop has a region: the float32 starts along those axes, and then the ends.
#include <math.h>

#include "primitives/resize_taps.h"
#include "primitives/sampling.h"
#include "primitives/shapes.h"
#include "steps/copy.h"
#include "steps/map.h"
#include "steps/resample.h"

enum { X, TARGET, REGION, INPUTS };

AG_DEFINE_CHOICES(coordinates_name, [AG_HALF_PIXEL] = "half_pixel",
                  [AG_HALF_PIXEL_SYMMETRIC] = "half_pixel_symmetric",
                  [AG_PYTORCH_HALF_PIXEL] = "pytorch_half_pixel",
                  [AG_TF_HALF_PIXEL] = "tf_half_pixel_for_nn", [AG_ALIGN_CORNERS] = "align_corners",
                  [AG_ASYMMETRIC] = "asymmetric", [AG_IN_REGION] = "tf_crop_and_resize")

AG_DEFINE_CHOICES(
    nearness_name, [AG_PREFER_FLOOR] = "round_prefer_floor", [AG_PREFER_CEIL] = "round_prefer_ceil",
    [AG_ROUND_DOWN] = "floor", [AG_ROUND_UP] = "ceil", [AG_BY_DIRECTION] = "by_direction")

// Whether sizes are met, or are bounds for one scale that all the axes take.
typedef enum fitting { STRETCH, NOT_LARGER, NOT_SMALLER } fitting;
AG_DEFINE_CHOICES(
    fitting_name, [STRETCH] = "stretch", [NOT_LARGER] = "not_larger", [NOT_SMALLER] = "not_smaller")

typedef struct resize_attributes {
    ag_list axes;
    int64_t fitting;
    ag_resize_filter filter;
    float extrapolation;  // what a crop finds outside x
} resize_attributes;

static const ag_field resize_fields[] = {
    AG_INTEGERS_FIELD("axes", resize_attributes, axes, 0, AG_VIEW_RANK - 1),
    AG_CHOICE_FIELD("fitting", resize_attributes, fitting, fitting_name),
    AG_CHOICE_FIELD("interpolation", resize_attributes, filter.interpolation,
                    ag_interpolation_name),
    AG_CHOICE_FIELD("coordinates", resize_attributes, filter.coordinates, coordinates_name),
    AG_CHOICE_FIELD("nearness", resize_attributes, filter.nearness, nearness_name),
    AG_FLAG_FIELD("antialias", resize_attributes, filter.antialias),
    AG_FLAG_FIELD("excludes_outside", resize_attributes, filter.excludes_outside),
    AG_REAL_FIELD("cubic_coefficient", resize_attributes, filter.cubic_coefficient, -0.75),
    AG_REAL_FIELD("extrapolation", resize_attributes, extrapolation, 0),
    {0}};

// ---- Sizes

static float listed_real(const ag_view *list, int index) {
    return *(const float *)(ag_address(list) + index * list->strides[0]);
}

static ag_status scale_axis(float scale, ag_resized_axis *along) {
    AG_REQUIRE(scale > 0 && scale < INFINITY, "a scale is %g, but must be a positive number",
               scale);
    int exponent;
    const double first_bits = ldexp(frexp(scale, &exponent), 16);
    along->numerator = scale;
    along->is_inexact = first_bits != floor(first_bits);  // 1.5 or 0.25 has few bits
    if (along->size == AG_OPEN) return AG_OK;
    const double exact = (double)scale * (double)along->size;
    AG_REQUIRE(exact <= (double)AG_MAX_BYTES, "no tensor can have a size of %g", exact);
    along->new_size = (int64_t)(along->is_inexact ? ag_as_in_float32(exact, 0x1p24) : exact);
    return AG_OK;
}

static ag_status fit_scales(const ag_view *scales, const ag_axes *axes, ag_resized_axis *fitted) {
    AG_REQUIRE(scales->rank == 1 && ag_may_equal(scales->shape[0], axes->count),
               "its scales have shape %s, but must be %d positive numbers", AG_VIEW_SHAPE(scales),
               axes->count);
    for (int i = 0; i < axes->count; i++) {
        ag_resized_axis *along = &fitted[axes->at[i]];
        along->new_size = AG_OPEN;
        if (!ag_is_known(scales)) continue;
        AG_TRY(scale_axis(listed_real(scales, i), along));
    }
    return AG_OK;
}

// Gives all the axes the smallest or the largest of their scales.
static ag_status keep_aspect(const ag_axes *axes, fitting how, ag_resized_axis *fitted) {
    ag_resized_axis common = {.numerator = 1, .denominator = 1};
    bool is_open = false;
    for (int i = 0; i < axes->count; i++) {
        const ag_resized_axis *along = &fitted[axes->at[i]];
        is_open |= along->size == AG_OPEN || along->new_size == AG_OPEN;
        const double excess =
            along->numerator * common.denominator - common.numerator * along->denominator;
        if (along->size && (!common.size || (how == NOT_LARGER ? excess < 0 : excess > 0))) {
            common = *along;
        }
    }
    for (int i = 0; i < axes->count; i++) {
        ag_resized_axis *along = &fitted[axes->at[i]];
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

static ag_status fit_sizes(const ag_view *list, const ag_axes *axes, ag_resized_axis *fitted) {
    int64_t sizes[AG_VIEW_RANK];
    AG_REQUIRE(list->rank == 1 && ag_may_equal(list->shape[0], axes->count),
               "%d axes cannot be resized to sizes of shape %s", axes->count, AG_VIEW_SHAPE(list));
    AG_TRY(ag_read_integers("sizes", list, axes->count, sizes));
    for (int i = 0; i < axes->count; i++) {
        ag_resized_axis *along = &fitted[axes->at[i]];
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

static ag_status read_region(const ag_view *region, const ag_axes *axes, ag_resized_axis *fitted) {
    AG_TRY(ag_require_type(region, AG_FLOAT32));
    AG_REQUIRE(region->rank == 1 && ag_may_equal(region->shape[0], 2 * axes->count),
               "its region has shape %s, but must be %d starts and as many ends",
               AG_VIEW_SHAPE(region), axes->count);
    for (int i = 0; ag_is_known(region) && i < axes->count; i++) {
        ag_resized_axis *along = &fitted[axes->at[i]];
        along->start = listed_real(region, i);
        along->end = listed_real(region, axes->count + i);
        AG_REQUIRE(isfinite(along->start) && isfinite(along->end), "its region is not finite");
    }
    return AG_OK;
}

static ag_status fit_axes(const ag_node *node, const ag_view *const *inputs,
                          ag_resized_axis *fitted) {
    const resize_attributes *given = node->attributes;
    const ag_view *x = inputs[X];
    ag_axes axes;
    AG_TRY(ag_read_axes(given->axes, x->rank, &axes));
    for (int axis = 0; axis < x->rank; axis++) {
        fitted[axis] = (ag_resized_axis){x->shape[axis], x->shape[axis], .numerator = 1,
                                         .denominator = 1, .end = 1};
    }
    if (inputs[REGION]) AG_TRY(read_region(inputs[REGION], &axes, fitted));
    if (inputs[TARGET]->type == AG_FLOAT32) return fit_scales(inputs[TARGET], &axes, fitted);
    AG_TRY(fit_sizes(inputs[TARGET], &axes, fitted));
    return given->fitting == STRETCH ? AG_OK : keep_aspect(&axes, (fitting)given->fitting, fitted);
}

static ag_status infer(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    const ag_resize_filter *filter = &((const resize_attributes *)node->attributes)->filter;
    if (filter->interpolation != AG_NEAREST) AG_TRY(ag_require_type(inputs[X], AG_FLOAT32));
    AG_REQUIRE(!inputs[REGION] || filter->coordinates == AG_IN_REGION, "only a crop has a region");
    ag_resized_axis fitted[AG_VIEW_RANK];
    AG_TRY(fit_axes(node, inputs, fitted));
    *result = ag_like(inputs[X]);
    for (int axis = 0; axis < result->rank; axis++) result->shape[axis] = fitted[axis].new_size;
    return AG_OK;
}

// ---- Steps

// Resamples `x`, whose axes are in the order of memory, to the shape of `like`. That changes `axis`
// by the `inner` taps, and the axis before it by the `outer` ones, if there are any.
static ag_view resample_pair(ag_builder *builder, const ag_view *x, const ag_view *like, int axis,
                             ag_taps outer, ag_taps inner) {
    enum { IMAGE, ROW, COLUMN, CHANNEL, ROLES };
    enum { MAX_CHANNELS = 256 };
    int64_t inside = 1;
    for (int later = axis + 1; later < x->rank; later++) inside *= x->shape[later];
    // A pixel is never cut into blocks, so a very large one is better taken as a row.
    const bool goes_down = !outer.count && inside > MAX_CHANNELS;
    const int row_axis = goes_down ? axis : axis - 1;
    ag_view from = {.rank = ROLES, .shape = {1, 1, 1, 1}};
    ag_view to = from;
    for (int i = 0; i < x->rank; i++) {
        const int inner_role = i == axis || goes_down ? COLUMN : CHANNEL;
        const int role = i < row_axis ? IMAGE : i == row_axis ? ROW : inner_role;
        from.shape[role] *= x->shape[i];
        to.shape[role] *= like->shape[i];
    }
    from = ag_reshaped(builder, x, &from);
    if (from.shape[CHANNEL] > 1 && from.strides[CHANNEL] != ag_type_bytes(from.type)) {
        from = ag_copied(builder, &from, from.type, ag_row_major(ROLES));
    }
    to = ag_new_tensor(builder, &to, like->type, ag_row_major(ROLES));
    const ag_resample_options options = {.down = goes_down ? inner : outer,
                                         .across = goes_down ? outer : inner};
    AG_EMIT(builder, &ag_resample_operation, &options, to, from);
    return ag_reshaped(builder, &to, like);
}

// Takes the axes two at a time where they are neighbours in memory. Those that shrink go first, so
// that no tensor on the way is larger than it need be.
static ag_view resample(ag_builder *builder, const ag_view *given, const ag_resize_filter *filter,
                        const ag_resized_axis *fitted, ag_type type) {
    const ag_axes order = ag_order_of_largest(given, &given, 1);
    ag_view x = ag_permuted(given, &order);
    ag_taps taps[AG_VIEW_RANK];
    for (int i = 0; i < x.rank; i++)
        taps[i] = ag_resize_taps(builder, filter, &fitted[order.at[i]]);
    for (int may_grow = 0; may_grow < 2; may_grow++) {
        for (int axis = x.rank - 1; axis >= 0; axis--) {
            if (!taps[axis].count) continue;
            const ag_taps inner = taps[axis];
            const ag_taps outer = axis ? taps[axis - 1] : (ag_taps){0};
            const int first = outer.count ? axis - 1 : axis;
            ag_view like = ag_like(&x);
            like.type = type;
            for (int i = first; i <= axis; i++) like.shape[i] = fitted[order.at[i]].new_size;
            const double growth = (double)like.shape[axis] / (double)x.shape[axis] *
                                  (double)like.shape[first] / (double)x.shape[first];
            if (may_grow || growth <= 1) {
                if (!ag_note(builder, ag_check_view_size(&like))) return *given;
                x = resample_pair(builder, &x, &like, axis, outer, inner);
                for (int i = first; i <= axis; i++) taps[i].count = 0;
            }
            axis = first;
        }
    }
    ag_axes back = {.count = order.count};
    for (int i = 0; i < order.count; i++) back.at[order.at[i]] = i;
    return ag_permuted(&x, &back);
}

// Replaces the results of a crop that lie outside the input along one axis.
static ag_view extrapolate(ag_builder *builder, const ag_view *x, int axis,
                           const ag_resized_axis *along, float value) {
    // The positions go one way, so if any is outside, one of the ends is.
    if (!ag_is_cropped_outside(along, 0) && !ag_is_cropped_outside(along, along->new_size - 1)) {
        return *x;
    }
    ag_view outside = ag_new_table(builder, AG_BOOL, along->new_size);
    for (int64_t i = 0; outside.buffer && i < along->new_size; i++) {
        ag_address(&outside)[i] = ag_is_cropped_outside(along, i);
    }
    while (outside.rank < x->rank - axis) outside = ag_with_axis(&outside, outside.rank);
    const ag_view number = ag_new_number(builder, x->type == AG_BOOL ? value != 0 : value);
    const ag_view filler = ag_as_type(builder, &number, x->type);
    const ag_view out = ag_new_tensor(builder, x, x->type, ag_order_of_largest(x, &x, 1));
    ag_emit_function(builder, AG_MAP_WHERE, &out, (const ag_view *[]){&outside, &filler, x});
    return out;
}

static void plan(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                 ag_view *result) {
    const resize_attributes *given = node->attributes;
    const ag_view *x = inputs[X];
    ag_resized_axis fitted[AG_VIEW_RANK];
    if (!ag_note(builder, fit_axes(node, inputs, fitted)) || !ag_view_elements(result)) {
        *result = ag_new_tensor(builder, result, x->type, ag_row_major(x->rank));
        return;
    }
    const bool weighs = given->filter.interpolation != AG_NEAREST;
    const ag_type type = weighs ? ag_stored_type(builder, result, inputs, 1) : x->type;
    ag_view out = resample(builder, x, &given->filter, fitted, type);
    for (int axis = 0; inputs[REGION] && builder->status == AG_OK && axis < x->rank; axis++) {
        out = extrapolate(builder, &out, axis, &fitted[axis], given->extrapolation);
    }
    if (builder->status == AG_OK) *result = out;
}

const ag_primitive ag_resize_primitive = {.name = "resize",
                                          AG_ATTRIBUTES(resize_attributes, resize_fields),
                                          .min_inputs = 2,
                                          .max_inputs = INPUTS,
                                          .results = 1,
                                          .by_value = 1 << TARGET | 1 << REGION,
                                          .infer = infer,
                                          .plan = plan};
