// The packed forms of a constant, which the nodes that have it as their weights share.
#pragma once

#include "primitives/primitive.h"
#include "steps/layer.h"

// All that packing depends on, besides the weights.
typedef struct ag_packing_key {
    ag_layer_form form;
    ag_conv2d_options
        options;  // whose padding only suggests a layout, and whose activation is unused
    const ag_constant *bias;  // may be NULL
    bool is_rounded;          // to float16
} ag_packing_key;

typedef struct ag_packing ag_packing;

// Finds or makes a packing. What the key points to must live as long as the model.
ag_status ag_share_packing(ag_constant *weight, const ag_packing_key *key,
                           const ag_loading *loading, ag_packing **packing);
// Its layer. Unless `may_be_rounded`, that is float32 even if the packing is float16: such a twin
// is made the first time that a tensor leaves the range, from the rounded weights.
ag_status ag_packed_layer(ag_packing *packing, bool may_be_rounded, const ag_layer **layer);

// Gives back the values of a constant that has packings, into a view of its type and shape.
ag_status ag_unpack_constant(const ag_constant *weight, const ag_view *out);
void ag_free_packings(ag_constant *weight);
