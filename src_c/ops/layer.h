// What the kinds of prepared layer share: making one, and inferring its results.
#pragma once

#include "conv/convolution.h"

// One plain convolution of a layer. A transposed convolution has one for each phase of its stride,
// unless it has few filters and so scatters all its taps at once. Any other layer has just one.
typedef struct ag_phase {
    ag_filter_bank bank;
    // Which of the layer's taps it has.
    ag_size2d first_tap;
    ag_size2d tap_step;
} ag_phase;

typedef struct ag_layer_kind {
    // Sees a weight tensor as ag_weights describes it.
    ag_weights (*view)(const ag_tensor *weight, const ag_conv2d_options *options);
    ag_status (*infer)(const ag_layer *layer, const ag_tensor *x, ag_tensor *out);
    // Gives a convolution on the layer's images the geometry of one phase, and narrows its output
    // to that phase's pixels. False if there are none.
    bool (*place)(const ag_layer *layer, const ag_phase *phase, ag_convolution *convolution);
    bool takes_rows;  // of a tensor of any rank, and not images
} ag_layer_kind;

// A copy of this struct shares the packed weights, and may be given another activation, or other
// padding, which suits any packing. Only the original is destroyed.
struct ag_layer {
    const ag_layer_kind *kind;
    ag_conv_settings settings;
    ag_sliding sliding;
    ag_layout layout;
    ag_size2d window;
    int64_t groups;
    int64_t channels;  // of all groups
    int64_t filters;   // of all groups
    ag_tensor weight;  // its type and shape, as given
    // A transposed convolution whose stride is larger than its window has outputs that no tap
    // reaches. This phase has no weights, and writes their bias. Otherwise it is NULL.
    ag_phase *bias_only;
    int64_t phase_count;
    ag_phase *phases;  // and room for one more
};

// ---- Making a layer

// Checks what all layers need of their options, and of weights with `rank` axes.
ag_status ag_check_layer(const ag_tensor *weight, int64_t rank, const ag_conv2d_options *options);
// Checks that `groups` divides the axis of `weight` that counts `what`.
ag_status ag_check_groups(const ag_tensor *weight, int axis, const char *what, int64_t groups);

// Takes the tensor's `axes` in that order, and splits the one at position `grouped` into groups.
ag_weights ag_group_weights(const ag_tensor *weight, const int axes[4], int grouped,
                            int64_t groups);

// Packs a layer whose options have been checked. If its weights scatter and have no `cell`,
// its taps are dealt out to phases.
ag_status ag_new_layer(const ag_layer_kind *kind, const ag_tensor *weight, const ag_tensor *bias,
                       const ag_conv2d_options *options, ag_layer **layer);

// ---- Inference

// For a layer over images, in either direction.
ag_status ag_infer_image_layer(const ag_layer *layer, const ag_tensor *x, ag_direction direction,
                               ag_tensor *out);
// The padding in force on an input that passed that inference.
ag_padding2d ag_layer_padding(const ag_layer *layer, const ag_image *in, ag_direction direction);
// Checks what a call needs beyond inference, whose result was `expected`. `residual` may be NULL.
ag_status ag_check_layer_call(const ag_layer *layer, const ag_tensor *x, const ag_tensor *residual,
                              const ag_tensor *expected);
