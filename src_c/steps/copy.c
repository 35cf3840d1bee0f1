#include "steps/copy.h"

#include "steps/map.h"
#include "tensor/copy.h"

static ag_status execute(const ag_step *step) {
    ag_tensor out;
    ag_tensor x;
    return ag_copy_tensor(ag_tensor_of(&step->views[0], &out), ag_tensor_of(&step->views[1], &x));
}

const ag_operation ag_copy_operation = {.name = "copy", .results = 1, .execute = execute};

void ag_emit_copy(ag_builder *builder, const ag_view *out, const ag_view *x) {
    if (x->type == out->type) {
        AG_EMIT(builder, &ag_copy_operation, NULL, *out, ag_stretched(x, out));
    } else {
        ag_emit_function(builder, AG_MAP_CAST, out, &x);
    }
}

ag_view ag_copied(ag_builder *builder, const ag_view *x, ag_type type, ag_axes order) {
    const ag_view out = ag_new_tensor(builder, x, type, order);
    ag_emit_copy(builder, &out, x);
    return out;
}

ag_view ag_as_type(ag_builder *builder, const ag_view *x, ag_type type) {
    return x->type == type ? *x : ag_copied(builder, x, type, ag_memory_order(x));
}

ag_view ag_reshaped(ag_builder *builder, const ag_view *x, const ag_view *like) {
    if (ag_have_same_shape(x, like)) return *x;
    ag_view result = *like;
    if (!ag_try_reshape(x, &result)) {
        const ag_view dense = ag_copied(builder, x, x->type, ag_row_major(x->rank));
        ag_try_reshape(&dense, &result);
    }
    return result;
}
