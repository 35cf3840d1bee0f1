#include "primitives/packing.h"

#include <stdatomic.h>
#include <string.h>

#include "primitives/shapes.h"
#include "primitives/windows.h"
#include "steps/copy.h"

// A weight is rarely packed in several ways. If it is in very many, a node looks only at the
// latest few, so that loading does not take quadratic time.
enum { MAX_COMPARED = 16 };

struct ag_packing {
    ag_packing_key key;
    const ag_constant *weight;
    ag_layer *layer;
    _Atomic(ag_layer *) wide;
    struct ag_packing *next;
};

static bool have_same_list(const void *a, const void *b, int64_t a_count, int64_t b_count) {
    return a_count == b_count && (!a_count || !memcmp(a, b, (size_t)a_count * sizeof(float)));
}

static bool have_same_quantization(const ag_quantization *a, const ag_quantization *b) {
    if (!a || !b) return a == b;
    return a->input_scale == b->input_scale && a->input_zero_point == b->input_zero_point &&
           a->output_scale == b->output_scale && a->output_zero_point == b->output_zero_point &&
           have_same_list(a->weight_scales, b->weight_scales, a->weight_scale_count,
                          b->weight_scale_count) &&
           have_same_list(a->weight_zero_points, b->weight_zero_points, a->weight_zero_point_count,
                          b->weight_zero_point_count);
}

static bool have_same_size(ag_size2d a, ag_size2d b) {
    return a.height == b.height && a.width == b.width;
}

static bool have_same_key(const ag_packing_key *a, const ag_packing_key *b) {
    return a->form == b->form && a->bias == b->bias && a->is_rounded == b->is_rounded &&
           a->options.groups == b->options.groups &&
           have_same_size(a->options.sliding.stride, b->options.sliding.stride) &&
           have_same_size(a->options.sliding.dilation, b->options.sliding.dilation) &&
           have_same_quantization(a->options.quantization, b->options.quantization);
}

// The weights of a 1-D convolution are packed as those of an image of one row.
static ag_view as_packed(const ag_packing *packing, const ag_view *weight) {
    return packing->key.form == AG_DENSE ? *weight : ag_as_images(weight);
}

// Makes a layer whose weights and bias are of `type`, if they are floats. `temporary` runs its
// steps at once, and keeps the casts.
static ag_status create(const ag_packing *packing, const ag_view *weight, ag_type type,
                        ag_builder *temporary, ag_layer **layer) {
    ag_view weights = as_packed(packing, weight);
    ag_view bias = packing->key.bias ? packing->key.bias->view : (ag_view){0};
    if (ag_is_float(weight->type)) {
        weights = ag_as_type(temporary, &weights, type);
        if (bias.buffer) bias = ag_as_type(temporary, &bias, type);
    }
    AG_TRY(temporary->status);
    return ag_create_layer(packing->key.form, &weights, &bias, &packing->key.options, layer);
}

ag_status ag_share_packing(ag_constant *weight, const ag_packing_key *key,
                           const ag_loading *loading, ag_packing **packing) {
    *packing = weight->packings;
    for (int compared = 0; *packing && compared < MAX_COMPARED; compared++) {
        if (have_same_key(&(*packing)->key, key)) return AG_OK;
        *packing = (*packing)->next;
    }
    ag_packing *made;
    AG_TAKE(made, loading->region, 1);
    made->key = *key;
    made->weight = weight;
    made->next = weight->packings;
    ag_builder temporary = {.is_early = true};
    const ag_type type = key->is_rounded ? AG_FLOAT16 : AG_FLOAT32;
    const ag_status status = create(made, &weight->view, type, &temporary, &made->layer);
    ag_free_builder(&temporary);
    AG_TRY(status);
    weight->packings = made;
    *packing = made;
    return AG_OK;
}

// The weights as the packing has them, in a tensor of `temporary`.
static ag_view unpacked(const ag_packing *packing, ag_builder *temporary) {
    const ag_view *like = &packing->weight->view;
    const ag_view plain =
        ag_new_tensor(temporary, like, packing->layer->weight.type, ag_row_major(like->rank));
    const ag_view weights = as_packed(packing, &plain);
    ag_tensor tensor;
    if (plain.buffer) {
        ag_note(temporary, ag_layer_weights(packing->layer, ag_tensor_of(&weights, &tensor), NULL));
    }
    return plain;
}

ag_status ag_packed_layer(ag_packing *packing, bool may_be_rounded, const ag_layer **layer) {
    *layer = may_be_rounded || !packing->key.is_rounded ? packing->layer : packing->wide;
    if (*layer) return AG_OK;
    ag_builder temporary = {.is_early = true};
    const ag_view rounded = unpacked(packing, &temporary);
    ag_layer *made;
    const ag_status status = create(packing, &rounded, AG_FLOAT32, &temporary, &made);
    ag_free_builder(&temporary);
    AG_TRY(status);
    ag_layer *none = NULL;
    if (!atomic_compare_exchange_strong(&packing->wide, &none, made)) {
        ag_layer_destroy(made);  // another thread was faster
    }
    *layer = packing->wide;
    return AG_OK;
}

ag_status ag_unpack_constant(const ag_constant *weight, const ag_view *out) {
    const ag_packing *best = weight->packings;
    for (const ag_packing *each = best; each; each = each->next) {
        if (!each->key.is_rounded) best = each;
    }
    ag_builder temporary = {.is_early = true};
    const ag_view plain = unpacked(best, &temporary);
    ag_emit_copy(&temporary, out, &plain);
    ag_free_builder(&temporary);
    return temporary.status;
}

void ag_free_packings(ag_constant *weight) {
    for (ag_packing *each = weight->packings; each; each = each->next) {
        ag_layer_destroy(each->layer);
        ag_layer_destroy(each->wide);
    }
}
