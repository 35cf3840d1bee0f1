// The steps of convolutions, transposed convolutions and dense layers. Images are indexed as NCHW.
#pragma once

#include "ops/layer.h"
#include "steps/step.h"

typedef enum ag_layer_form { AG_CONVOLUTION, AG_TRANSPOSED, AG_DENSE } ag_layer_form;

// Packs a layer of any form. A dense one reads only the activation and quantization of `options`.
ag_status ag_create_layer(ag_layer_form form, const ag_view *weight, const ag_view *bias,
                          const ag_conv2d_options *options, ag_layer **layer);

typedef struct ag_layer_options {
    ag_layer_form form;
    // Nodes share packed weights, so the step gives them its own activation and padding.
    const ag_layer *packed;
    ag_conv2d_options settings;
    ag_padding2d padding;  // in force, which at the end of a transposed layer may be negative
    bool plane_varies;     // the model takes other sizes too
    ag_post_ops post_ops;
} ag_layer_options;

// Its views are the result, x and a residual, which may be absent.
extern const ag_operation ag_layer_operation;
// For weights that are not constant, and so are packed on each run. They and the bias, which may be
// absent, are two more views.
extern const ag_operation ag_unpacked_layer_operation;

// NULL if `index` is past the last kind.
const char *ag_activation_name(int64_t index);
