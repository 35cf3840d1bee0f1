// What the kinds of prepared layer share.
#pragma once

#include "conv/convolution.h"

// One plain convolution of a layer. A transposed convolution has one for each phase of its stride.
typedef struct ag_part {
    ag_filter filter;
    ag_size2d first_tap, tap_step;  // which of the layer's taps it has
} ag_part;

typedef struct ag_layer_kind {
    ag_status (*infer)(const ag_layer *layer, const ag_tensor *x, ag_tensor *out);
    // Sees a weight tensor as (kernel row, kernel column, channel, filter) for each group.
    ag_weights (*view)(const ag_tensor *weight, const ag_conv2d_options *options);
    // Completes a convolution whose images are the layer's. False if it has no outputs.
    bool (*place)(const ag_layer *layer, const ag_part *part, ag_convolution *convolution);
    bool over_last_axis;  // takes rows of any rank, not images
} ag_layer_kind;

struct ag_layer {
    const ag_layer_kind *kind;
    ag_conv2d_options options;     // with the activation resolved
    ag_quantization quantization;  // whose lists are not kept
    float padding_value;
    ag_size2d kernel;
    int64_t channels, filters;  // of all groups
    ag_tensor weight;           // its type and shape, as given
    ag_part *bias_only;         // for outputs that no part reaches, or NULL
    int64_t part_count;
    ag_part parts[];
};

// Checks what all layers need of their options, and of weights with `rank` axes.
ag_status ag_check_layer(const ag_tensor *weight, int64_t rank, const ag_conv2d_options *options);
// `groups` divides the axis of `weight` that counts `what`.
ag_status ag_check_groups(const ag_tensor *weight, int axis, const char *what, int64_t groups);

// Takes the tensor's `axes` in that order, and splits the one at position `grouped` into groups.
ag_weights ag_group_weights(const ag_tensor *weight, const int axes[4], int grouped,
                            int64_t groups);

// Packs a layer whose taps are dealt out to `phases` parts along each axis. With `reversed`, each
// part takes its taps last first.
ag_status ag_new_layer(const ag_layer_kind *kind, const ag_tensor *weight, const ag_tensor *bias,
                       const ag_conv2d_options *options, ag_size2d phases, bool reversed,
                       ag_layer **layer);

// Whether an input of this type could take an integer sum beyond int32, which is then an error.
bool ag_may_overflow(const ag_layer *layer, const ag_tensor *x);

// As ag_layer_run, for a result that has been inferred.
ag_status ag_run_layer_as(const ag_layer *layer, const ag_tensor *x, const ag_tensor *residual,
                          const ag_tensor *expected, const ag_tensor *out);

// How a layer that is one plain convolution would be computed, on tensors that suit it.
void ag_plan_layer(const ag_layer *layer, const ag_tensor *x, const ag_tensor *residual,
                   const ag_tensor *out, ag_plan *plan);

// Inference for a layer over images, in either direction.
ag_status ag_infer_image_layer(const ag_layer *layer, const ag_tensor *x, ag_direction direction,
                               ag_tensor *out);
// The padding in force on an input that passed that inference.
ag_padding2d ag_layer_padding(const ag_layer *layer, const ag_image *in, ag_direction direction);
