#include "primitives/windows.h"

#include "ops/plane.h"
#include "primitives/shapes.h"
#include "runtime/integers.h"

const char *ag_padding_mode_name(int64_t index) {
    switch ((ag_padding_mode)index) {
    case AG_AS_GIVEN: return "as_given";
    case AG_SAME_UPPER: return "same_upper";
    case AG_SAME_LOWER: return "same_lower";
    }
    return NULL;
}

ag_sliding ag_sliding_of(const ag_window *window) {
    return (ag_sliding){.stride = window->stride,
                        .dilation = window->dilation,
                        .padding = window->padding,
                        .output_padding = window->output_padding};
}

ag_status ag_check_images(const char *name, const ag_view *view) {
    AG_REQUIRE(view->rank == 3 || view->rank == 4, "%s has shape %s, but must have 3 or 4 axes",
               name, AG_VIEW_SHAPE(view));
    return AG_OK;
}

ag_view ag_as_images(const ag_view *view) {
    return view->rank == 3 ? ag_with_axis(view, AG_ROW) : *view;
}

ag_size2d ag_plane_in(const ag_view *view) {
    return (ag_size2d){view->rank == 3 ? 1 : view->shape[AG_ROW], view->shape[view->rank - 1]};
}

// The parts of a fit that belong to one axis.
typedef struct axis_fit {
    int64_t *size;
    int64_t *taps;
    int64_t stride;
    int64_t dilation;
    int64_t extra;   // the output padding
    int64_t wanted;  // or 0
    int64_t *before;
    int64_t *after;
    int64_t *result;
} axis_fit;

// Shares out the padding that leaves a wanted size. What is short of that is added at the end.
static ag_status pad_for_size(const axis_fit *along) {
    const int64_t total = *along->result - along->wanted;
    AG_REQUIRE(along->extra - total < ag_max(along->stride, along->dilation),
               "it cannot make the size %" PRId64 " of %" PRId64, along->wanted, *along->size);
    *along->before = ag_max(total, 0) / 2;
    *along->after = total - *along->before;
    *along->result = along->wanted;
    return AG_OK;
}

ag_status ag_slide(const ag_window *window, const ag_view *x, ag_size2d size,
                   ag_direction direction, ag_rounding rounding, ag_view *result,
                   ag_padding2d *padding) {
    const bool has_size = window->output_size.height || window->output_size.width;
    const bool is_automatic = has_size || window->padding_mode != AG_AS_GIVEN;
    ag_sliding sliding = ag_sliding_of(window);
    AG_TRY(ag_check_sliding(&sliding, direction));
    sliding.same_padding = is_automatic && !has_size;
    *padding = is_automatic ? (ag_padding2d){0} : window->padding;
    ag_size2d plane = ag_plane_in(x);
    ag_size2d made;
    const axis_fit axes[] = {
        {&plane.height, &size.height, sliding.stride.height, sliding.dilation.height,
         sliding.output_padding.height, window->output_size.height, &padding->top, &padding->bottom,
         &made.height},
        {&plane.width, &size.width, sliding.stride.width, sliding.dilation.width,
         sliding.output_padding.width, window->output_size.width, &padding->left, &padding->right,
         &made.width}};
    bool is_open[2];
    for (int i = 0; i < 2; i++) {
        is_open[i] = *axes[i].size == AG_OPEN || *axes[i].taps == AG_OPEN;
        if (!is_open[i]) continue;
        // One tap on one pixel always fits, so that the other axis can be worked out.
        *axes[i].size = *axes[i].taps = 1;
        *axes[i].before = *axes[i].after = 0;
    }
    AG_TRY(ag_check_window("the kernel size", size));
    sliding.padding = *padding;
    AG_TRY(ag_fit_window(plane, size, &sliding, direction, rounding, &made, padding));
    for (int i = 0; i < 2; i++) {
        const axis_fit *along = &axes[i];
        if (is_open[i]) {
            *along->result = along->wanted ? along->wanted : AG_OPEN;
        } else if (along->wanted) {
            AG_TRY(pad_for_size(along));
        }
        if (is_automatic && window->padding_mode != AG_SAME_UPPER && *along->after > 0) {
            const int64_t smaller = *along->before;
            *along->before = *along->after;
            *along->after = smaller;
        }
    }
    AG_REQUIRE(x->rank == 4 || made.height == 1, "a signal has no rows to slide along");
    *result = ag_like(x);
    result->shape[AG_ROW] = made.height;
    result->shape[x->rank - 1] = made.width;
    return AG_OK;
}
