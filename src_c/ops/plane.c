#include "ops/plane.h"

#include "runtime/integers.h"
#include "tensor/tensor.h"

ag_sliding ag_sliding_defaults(void) { return (ag_sliding){.stride = {1, 1}, .dilation = {1, 1}}; }

ag_status ag_size2d_check(const ag_size2d *size) {
    AG_REQUIRE_GIVEN(size);
    AG_TRY(ag_check_range("height", size->height, 0, AG_MAX_BYTES));
    return ag_check_range("width", size->width, 0, AG_MAX_BYTES);
}

ag_status ag_padding2d_check(const ag_padding2d *padding) {
    AG_REQUIRE_GIVEN(padding);
    AG_TRY(ag_check_range("the top padding", padding->top, 0, AG_MAX_WINDOW));
    AG_TRY(ag_check_range("the left padding", padding->left, 0, AG_MAX_WINDOW));
    AG_TRY(ag_check_range("the bottom padding", padding->bottom, 0, AG_MAX_WINDOW));
    return ag_check_range("the right padding", padding->right, 0, AG_MAX_WINDOW);
}

ag_status ag_check_window(const char *name, ag_size2d size) {
    AG_TRY(ag_check_range(name, size.height, 1, AG_MAX_WINDOW));
    return ag_check_range(name, size.width, 1, AG_MAX_WINDOW);
}

ag_status ag_check_sliding(const ag_sliding *sliding, ag_direction direction) {
    AG_REQUIRE_GIVEN(sliding);
    AG_TRY(ag_check_window("stride", sliding->stride));
    AG_TRY(ag_check_window("dilation", sliding->dilation));
    AG_TRY(ag_padding2d_check(&sliding->padding));
    const ag_size2d extra = sliding->output_padding;
    const ag_size2d stride = sliding->stride;
    const ag_size2d gap = sliding->dilation;
    if (!extra.height && !extra.width) return AG_OK;
    AG_REQUIRE(direction == AG_BACKWARD, "output_padding must be 0 in the forward direction");
    AG_TRY(
        ag_check_range("output_padding", extra.height, 0, ag_max(stride.height, gap.height) - 1));
    return ag_check_range("output_padding", extra.width, 0, ag_max(stride.width, gap.width) - 1);
}

typedef struct axis {
    const char *name;
    int64_t size;
    int64_t span;  // of the dilated window
    int64_t stride;
    int64_t extra;  // the output padding
    // The padding, which "same" sets.
    int64_t *before;
    int64_t *after;
} axis;

static ag_status forward(const axis *along, bool same, ag_rounding rounding, int64_t *result) {
    if (same) {
        int64_t last = (ag_ceil_div(along->size, along->stride) - 1) * along->stride;
        int64_t total = ag_max(last + along->span - along->size, 0);
        *along->before = total / 2;
        *along->after = total - total / 2;
    }
    const int64_t padded = along->size + *along->before + *along->after;
    const int64_t room = padded - along->span;
    AG_REQUIRE(rounding != AG_EXACT || room % along->stride == 0,
               "with exact rounding, stride %" PRId64 " must divide the %" PRId64
               " by which the padded %s exceeds the window",
               along->stride, room, along->name);
    *result = ag_floor_div(room, along->stride) + 1;
    if (rounding == AG_CEIL) {
        *result = ag_ceil_div(room, along->stride) + 1;
        // A last window that would start in the padding at the end is dropped.
        *result -= (*result - 1) * along->stride >= along->size + *along->before;
    }
    AG_REQUIRE(*result >= 1,
               "the window spans %" PRId64 ", which is more than the input's %s of %" PRId64
               " with padding",
               along->span, along->name, padded);
    return AG_OK;
}

static ag_status backward(const axis *along, bool same, int64_t *result) {
    AG_REQUIRE(along->size <= AG_MAX_BYTES / along->stride,
               "%s %" PRId64 " at stride %" PRId64 " is too large: the limit is 2**48", along->name,
               along->size, along->stride);
    int64_t full = along->stride * (along->size - 1) + along->span + along->extra;
    if (same) {
        int64_t total = full - along->size * along->stride;
        *along->before = ag_max(total, 0) / 2;
        *along->after = total - *along->before;  // if negative, it adds outputs
    }
    *result = full - *along->before - *along->after;
    AG_REQUIRE(*result >= 1, "padding of %" PRId64 " leaves nothing of the output's %s of %" PRId64,
               *along->before + *along->after, along->name, full);
    return AG_OK;
}

ag_status ag_fit_window(ag_size2d plane, ag_size2d window, const ag_sliding *sliding,
                        ag_direction direction, ag_rounding rounding, ag_size2d *result,
                        ag_padding2d *padding) {
    *padding = sliding->padding;
    const axis axes[] = {
        {.name = "height",
         .size = plane.height,
         .span = (window.height - 1) * sliding->dilation.height + 1,
         .stride = sliding->stride.height,
         .extra = sliding->output_padding.height,
         .before = &padding->top,
         .after = &padding->bottom},
        {.name = "width",
         .size = plane.width,
         .span = (window.width - 1) * sliding->dilation.width + 1,
         .stride = sliding->stride.width,
         .extra = sliding->output_padding.width,
         .before = &padding->left,
         .after = &padding->right},
    };
    int64_t sizes[2];
    for (int i = 0; i < 2; i++) {
        AG_REQUIRE(1 <= axes[i].size && axes[i].size <= AG_MAX_BYTES,
                   "the input plane's %s must be from 1 to 2**48, not %" PRId64, axes[i].name,
                   axes[i].size);
        AG_TRY(direction == AG_FORWARD
                   ? forward(&axes[i], sliding->same_padding, rounding, sizes + i)
                   : backward(&axes[i], sliding->same_padding, sizes + i));
    }
    *result = (ag_size2d){sizes[0], sizes[1]};
    return AG_OK;
}

ag_status ag_infer_plane(ag_size2d plane, ag_size2d window, const ag_sliding *sliding,
                         ag_direction direction, ag_rounding rounding, ag_size2d *result) {
    AG_REQUIRE_GIVEN(result);
    AG_REQUIRE(direction == AG_FORWARD || direction == AG_BACKWARD,
               "direction is %d, but must be AG_FORWARD or AG_BACKWARD", (int)direction);
    AG_REQUIRE(rounding == AG_FLOOR || rounding == AG_CEIL || rounding == AG_EXACT,
               "rounding is %d, but must be AG_FLOOR, AG_CEIL or AG_EXACT", (int)rounding);
    AG_TRY(ag_check_window("window", window));
    AG_TRY(ag_check_sliding(sliding, direction));
    ag_padding2d padding;
    return ag_fit_window(plane, window, sliding, direction, rounding, result, &padding);
}
