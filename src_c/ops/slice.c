// Slice and its gradient: both are a strided copy through a view.
#include "runtime/integers.h"
#include "tensor/copy.h"
#include "tensor/output.h"
#include "tensor/tensor.h"

// As Python does: a negative index counts from the end, and then any index is clamped.
static int64_t resolve(int64_t index, int64_t size, int64_t step) {
    return ag_clamp(index < 0 ? index + size : index, step < 0 ? -1 : 0,
                    step < 0 ? size - 1 : size);
}

// Narrows `view`, whose strides and data count only if `has_data`.
static ag_status narrow(ag_tensor *view, const ag_slice_parameters *parameters, bool has_data) {
    AG_REQUIRE(parameters->count >= 0 && parameters->count <= view->rank,
               "starts has %" PRId64 " values, but shape %s has only %" PRId64 " axes",
               parameters->count, AG_SHAPE(view), view->rank);
    AG_REQUIRE(!parameters->count || (parameters->starts && parameters->ends),
               "starts and ends must not be NULL");
    bool seen[AG_MAX_RANK] = {false};
    for (int64_t i = 0; i < parameters->count; i++) {
        int64_t axis = parameters->axes ? parameters->axes[i] : i;
        AG_TRY(ag_check_range("each of axes", axis, -view->rank, view->rank - 1));
        if (axis < 0) axis += view->rank;
        AG_REQUIRE(!seen[axis], "axes repeats axis %" PRId64, axis);
        seen[axis] = true;
        int64_t size = view->shape[axis], step = parameters->steps ? parameters->steps[i] : 1;
        AG_REQUIRE(step, "steps has a step of 0, for axis %" PRId64, axis);
        step = ag_clamp(step, -size - 1, size + 1);
        int64_t start = resolve(parameters->starts[i], size, step),
                end = resolve(parameters->ends[i], size, step);
        int64_t count = ag_max(ag_ceil_div(step < 0 ? start - end : end - start, ag_abs(step)), 0);
        view->shape[axis] = count;
        if (!has_data || !count) continue;
        view->data = (char *)view->data + start * view->strides[axis];
        if (count > 1) view->strides[axis] *= step;
    }
    return AG_OK;
}

ag_status ag_slice_infer(const ag_tensor *x, const ag_slice_parameters *parameters,
                         ag_tensor *out) {
    AG_REQUIRE_GIVEN(parameters);
    AG_REQUIRE_GIVEN(out);
    AG_TRY(ag_check_range("item_bytes", parameters->item_bytes, 0, AG_MAX_BYTES));
    AG_TRY(ag_check_shape("x", x, parameters->item_bytes));
    ag_tensor view = *x;
    AG_TRY(narrow(&view, parameters, false));
    *out = view;
    return ag_describe_result(out, parameters->item_bytes);
}

typedef struct slicing {
    const ag_tensor *input;
    const ag_slice_parameters *parameters;
} slicing;

static ag_status take(const void *context, const ag_tensor *out) {
    const slicing *call = context;
    ag_tensor view = *call->input;
    AG_TRY(narrow(&view, call->parameters, true));
    return ag_copy_tensor(out, &view, call->parameters->item_bytes);
}

ag_status ag_slice(const ag_tensor *x, const ag_slice_parameters *parameters,
                   const ag_tensor *out) {
    ag_tensor expected;
    AG_TRY(ag_slice_infer(x, parameters, &expected));
    return ag_produce(
        &(ag_call){
            take, &(slicing){x, parameters}, {{"x", x}}, .item_bytes = parameters->item_bytes},
        &expected, out);
}

static ag_status scatter(const void *context, const ag_tensor *out) {
    const slicing *call = context;
    ag_tensor view = *out;
    AG_TRY(narrow(&view, call->parameters, true));
    if (ag_elements(&view) < ag_elements(out)) {
        AG_TRY(ag_copy_tensor(out, NULL, call->parameters->item_bytes));
    }
    return ag_copy_tensor(&view, call->input, call->parameters->item_bytes);
}

ag_status ag_slice_grad(const ag_tensor *grad, const ag_slice_parameters *parameters,
                        const ag_tensor *out) {
    AG_REQUIRE_GIVEN(parameters);
    AG_TRY(ag_check_shape("out", out, 0));
    AG_TRY(ag_check_shape("grad", grad, 0));
    AG_TRY(ag_check_type("out", out, grad->type));
    ag_tensor slice, expected = *out;
    AG_TRY(ag_slice_infer(out, parameters, &slice));
    AG_TRY(ag_check_like("grad", grad, &slice, parameters->item_bytes));
    AG_TRY(ag_describe_result(&expected, parameters->item_bytes));
    return ag_produce(&(ag_call){scatter,
                                 &(slicing){grad, parameters},
                                 {{"grad", grad}},
                                 .item_bytes = parameters->item_bytes},
                      &expected, out);
}
