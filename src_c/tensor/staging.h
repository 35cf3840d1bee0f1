// Kernels see only padded, aligned, channels-last blocks. Where the caller's memory is already
// such a block it is used as it lies; otherwise the block is staged in scratch. That is how any
// layout, strides and padding cost memory in proportion to a tile.
#pragma once

#include "runtime/integers.h"
#include "tensor/image.h"

// Along one axis, `count` windows of `taps` each: the positions first + i * stride + t * dilation.
typedef struct ag_span {
    int64_t first, count, stride, taps, dilation;
} ag_span;

// Position (i, t) of an axis is at i * stride + t * dilation in `image`.
typedef struct ag_patch {
    ag_image image;
    ag_span y, x;
} ag_patch;

static inline int64_t ag_span_extent(const ag_span *span) {
    return (span->count - 1) * span->stride + (span->taps - 1) * span->dilation + 1;
}

static inline int64_t ag_position(const ag_span *span, int64_t window, int64_t tap) {
    return span->first + window * span->stride + tap * span->dilation;
}

// Staging the whole extent takes no more than staging each tap's own positions.
static inline bool ag_is_dense(const ag_span *span) {
    return span->count * span->taps >= ag_span_extent(span);
}

// The positions in [0, size) between the first and the last tap of a span.
static inline ag_span ag_covered(const ag_span *span, int64_t size) {
    int64_t low = ag_clamp(span->first, 0, size),
            high = ag_clamp(span->first + ag_span_extent(span), low, size);
    return (ag_span){low, high - low, 1, 1, 1};
}

// The taps of a window that fall on [0, size).
static inline ag_range ag_taps_within(const ag_span *span, int64_t window, int64_t size) {
    return ag_steps_within(ag_position(span, window, 0), span->dilation, span->taps, size);
}

// The bytes from one window to the next, and from one tap to the next, along AG_H or AG_W.
static inline int64_t ag_window_step(const ag_patch *patch, int axis) {
    return (axis == AG_H ? patch->y : patch->x).stride * patch->image.stride[axis];
}

static inline int64_t ag_tap_step(const ag_patch *patch, int axis) {
    return (axis == AG_H ? patch->y : patch->x).dilation * patch->image.stride[axis];
}

bool ag_must_stage(const ag_image *source, const ag_span *y, const ag_span *x, ag_type type);
// The most scratch that ag_patch_of needs, for up to these counts and `depth` images by channels.
int64_t ag_patch_bytes(ag_span y, ag_span x, int64_t depth, ag_type type);
// The windows over all images and channels of `source`, which has `padding` all around it.
ag_patch ag_patch_of(const ag_image *source, ag_span y, ag_span x, ag_type type, float padding,
                     char *scratch);
// The same, in scratch even where `source` could be used as it lies.
ag_patch ag_stage(const ag_image *source, ag_span y, ag_span x, ag_type type, float padding,
                  char *scratch);

// A block of output while it is being computed.
typedef struct ag_sink {
    ag_image image;      // where kernels write
    const char *addend;  // the residual with the strides of `image`, or NULL
    ag_image out;
} ag_sink;

// `residual` may be NULL or absent. Unless `out` is usable, `scratch` has room for the block.
ag_sink ag_open_sink(const ag_image *out, const ag_image *residual, ag_type type, char *scratch);
// Applies `activation`, which may be NULL, while the block is in cache, and delivers the block.
void ag_close_sink(const ag_sink *sink, const ag_activation *activation);
