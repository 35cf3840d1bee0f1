// Kernels see only padded, aligned, channels-last blocks. Where the caller's memory is already
// such a block, it is used as it lies. Otherwise the block is staged: its input is copied into
// scratch as a "patch", and its output is made in scratch, in a "sink". So any layout, strides and
// padding cost memory in proportion to a block, and not to the image.
#pragma once

#include "runtime/integers.h"
#include "tensor/image.h"

// ---- Spans: the positions that some windows read along one axis

// Tap t of window i is at first + i * stride + t * dilation, which may be outside the image.
typedef struct ag_span {
    int64_t first;
    int64_t count;  // of windows
    int64_t stride;
    int64_t taps;  // of each window
    int64_t dilation;
} ag_span;

// The span of `count` consecutive positions.
static inline ag_span ag_plain_span(int64_t first, int64_t count) {
    return (ag_span){.first = first, .count = count, .stride = 1, .taps = 1, .dilation = 1};
}

static inline int64_t ag_position(const ag_span *span, int64_t window, int64_t tap) {
    return span->first + window * span->stride + tap * span->dilation;
}

// The positions from the first tap to the last, whether or not they are read.
static inline int64_t ag_span_extent(const ag_span *span) {
    return (span->count - 1) * span->stride + (span->taps - 1) * span->dilation + 1;
}

// Whether staging the whole extent takes no more room than staging each tap's own positions.
static inline bool ag_is_dense(const ag_span *span) {
    return span->count * span->taps >= ag_span_extent(span);
}

// The positions of the extent that are in [0, size).
static inline ag_span ag_covered(const ag_span *span, int64_t size) {
    const int64_t low = ag_clamp(span->first, 0, size);
    const int64_t high = ag_clamp(span->first + ag_span_extent(span), low, size);
    return ag_plain_span(low, high - low);
}

// The taps of a window that are in [0, size).
static inline ag_range ag_taps_within(const ag_span *span, int64_t window, int64_t size) {
    return ag_steps_within(ag_position(span, window, 0), span->dilation, span->taps, size);
}

// The windows that have this tap in [0, size).
static inline ag_range ag_windows_within(const ag_span *span, int64_t tap, int64_t size) {
    return ag_steps_within(ag_position(span, 0, tap), span->stride, span->count, size);
}

// ---- Patches

// The input of a block. Its spans give positions in `image`, which staging may have changed.
typedef struct ag_patch {
    ag_image image;
    ag_span y;
    ag_span x;
} ag_patch;

// The bytes from one window to the next, along AG_H or AG_W.
static inline int64_t ag_window_step(const ag_patch *patch, int axis) {
    return (axis == AG_H ? patch->y : patch->x).stride * patch->image.stride[axis];
}

// The bytes from one tap to the next, along AG_H or AG_W.
static inline int64_t ag_tap_step(const ag_patch *patch, int axis) {
    return (axis == AG_H ? patch->y : patch->x).dilation * patch->image.stride[axis];
}

// Whether the spans reach outside `source`, or kernels of this type cannot read it.
bool ag_must_stage(const ag_image *source, const ag_span *y, const ag_span *x, ag_type type);
// The most scratch that a patch takes, with up to these counts and `depth` images times channels.
int64_t ag_patch_bytes(ag_span y, ag_span x, int64_t depth, ag_type type);
// The windows over all images and channels of `source`, which has `padding` all around it.
ag_patch ag_patch_of(const ag_image *source, ag_span y, ag_span x, ag_type type, float padding,
                     char *scratch);
// The same, but in scratch even where `source` could be used as it lies.
ag_patch ag_stage(const ag_image *source, ag_span y, ag_span x, ag_type type, float padding,
                  char *scratch);

// Stages just the part of a patch's image that its spans cover, which is none of the padding.
ag_patch ag_stage_covered(const ag_patch *patch, ag_type type, char *scratch);
// `source` itself if kernels of this type can read it, and else a copy in scratch.
ag_image ag_ready_image(const ag_image *source, ag_type type, char *scratch);

// ---- Sinks

// The output of a block while it is being computed.
typedef struct ag_sink {
    ag_image image;      // where kernels write
    const char *addend;  // the residual with the strides of `image`, or NULL
    ag_image out;        // where it belongs
    ag_image residual;   // of bytes, which kernels cannot add; may be absent
} ag_sink;

// `residual` may be NULL or absent. Unless `out` is ready for the kernels, `scratch` must have room
// for the block.
ag_sink ag_open_sink(const ag_image *out, const ag_image *residual, ag_type type, char *scratch);
// The image must be ready for the float kernels of its type.
void ag_activate_image(ag_image image, const ag_activation *activation);

// Applies `activation`, which may be NULL, while the block is in cache, and delivers the block.
void ag_close_sink(const ag_sink *sink, const ag_activation *activation);
