// How a window slides over the images of a model. A tensor of rank 3 is images of one row.
#pragma once

#include "primitives/primitive.h"

// The two "same" modes pad for a result of the input's size over the stride, or for a transposed
// convolution times it. The odd pad goes at the end or at the start.
typedef enum ag_padding_mode { AG_AS_GIVEN, AG_SAME_UPPER, AG_SAME_LOWER } ag_padding_mode;

const char *ag_padding_mode_name(int64_t index);

typedef struct ag_window {
    ag_size2d stride;
    ag_size2d dilation;
    ag_padding2d padding;
    int64_t padding_mode;
    // For a transposed convolution. A size, unless it is 0, is what the padding is chosen for.
    ag_size2d output_padding;
    ag_size2d output_size;
} ag_window;

// The fields of a struct whose member `window` is one.
#define AG_WINDOW_FIELDS(type)                                                    \
    AG_INTEGER_FIELD("stride", type, window.stride, 1, AG_MAX_WINDOW, 1),         \
        AG_INTEGER_FIELD("dilation", type, window.dilation, 1, AG_MAX_WINDOW, 1), \
        AG_INTEGER_FIELD("padding", type, window.padding, 0, AG_MAX_WINDOW, 0),   \
        AG_CHOICE_FIELD("padding_mode", type, window.padding_mode, ag_padding_mode_name)

// Its stride, its dilation and its declared padding.
ag_sliding ag_sliding_of(const ag_window *window);

ag_status ag_check_images(const char *name, const ag_view *view);
ag_view ag_as_images(const ag_view *view);
ag_size2d ag_plane_in(const ag_view *view);

// Gives `result` the shape of `x` with the plane that the window makes of it, and finds the padding
// in force. Along an axis whose size is open, that means nothing.
ag_status ag_slide(const ag_window *window, const ag_view *x, ag_size2d size,
                   ag_direction direction, ag_rounding rounding, ag_view *result,
                   ag_padding2d *padding);
