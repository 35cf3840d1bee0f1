// sample(x, grid): reads images at points, whose coordinates from -1 to 1 are along the grid's last
// axis. The first of them is along the last axis of x.
#include "primitives/sampling.h"

#include "primitives/shapes.h"
#include "steps/sample.h"

AG_DEFINE_CHOICES(
    interpolation_name, [AG_NEAREST] = "nearest", [AG_LINEAR] = "linear", [AG_CUBIC] = "cubic")

const char *ag_interpolation_name(int64_t index) { return interpolation_name(index); }

AG_DEFINE_CHOICES(border_name, [AG_BORDER_ZEROS] = "zeros", [AG_BORDER_NEAREST] = "border",
                  [AG_BORDER_REFLECT] = "reflection")

typedef struct sample_attributes {
    int64_t interpolation;
    int64_t border;
    int64_t align_corners;
} sample_attributes;

static const ag_field sample_fields[] = {
    AG_CHOICE_FIELD("interpolation", sample_attributes, interpolation, interpolation_name),
    AG_CHOICE_FIELD("border", sample_attributes, border, border_name),
    AG_FLAG_FIELD("align_corners", sample_attributes, align_corners),
    {0}};

static ag_status infer(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    (void)node;
    const ag_view *x = inputs[0];
    const ag_view *grid = inputs[1];
    AG_TRY(ag_require_type(x, AG_FLOAT32));
    AG_TRY(ag_require_type(grid, AG_FLOAT32));
    const int axes = x->rank - 2;
    bool has_pixels = axes >= 1 && axes <= AG_MAX_GRID_AXES;
    for (int axis = 2; axis < x->rank; axis++) has_pixels &= x->shape[axis] != 0;
    AG_REQUIRE(has_pixels,
               "the input has shape %s, but must be images with pixels along 1 to %d axes",
               AG_VIEW_SHAPE(x), AG_MAX_GRID_AXES);
    AG_REQUIRE(grid->rank == x->rank && ag_may_equal(grid->shape[0], x->shape[AG_IMAGE]) &&
                   ag_may_equal(grid->shape[grid->rank - 1], axes),
               "grid has shape %s, but must be (%" PRId64 ", %s, %d)", AG_VIEW_SHAPE(grid),
               x->shape[AG_IMAGE],
               axes == 3   ? "D, H, W"
               : axes == 2 ? "H, W"
                           : "W",
               axes);
    *result = ag_like(x);
    for (int axis = 2; axis < x->rank; axis++) result->shape[axis] = grid->shape[axis - 1];
    return AG_OK;
}

static void plan(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                 ag_view *result) {
    const sample_attributes *given = node->attributes;
    const ag_sampling how = {.interpolation = (ag_interpolation)given->interpolation,
                             .border = (ag_border)given->border,
                             .align_corners = given->align_corners};
    *result = ag_sampled(builder, inputs[0], inputs[1], result, how);
}

const ag_primitive ag_sample_primitive = {.name = "sample",
                                          AG_ATTRIBUTES(sample_attributes, sample_fields),
                                          .min_inputs = 2,
                                          .max_inputs = 2,
                                          .results = 1,
                                          .infer = infer,
                                          .plan = plan};
