// Slice and its gradient. Both are a strided copy through a view.
//
// Elements may have any size. So once the arguments are checked, each tensor is seen as uint8 with
// one more axis, over the bytes of an element, and the shared code needs to know nothing of that.
#include "ops/slice.h"

#include "runtime/integers.h"
#include "tensor/copy.h"
#include "tensor/output.h"
#include "tensor/tensor.h"

// ---- The selection

// The indices that one listed axis takes.
typedef struct axis_slice {
    int64_t axis;
    ag_indices taken;
} axis_slice;

typedef struct selection {
    int64_t element_bytes;
    int64_t count;
    axis_slice axes[AG_MAX_RANK];
} selection;

// As Python does: a negative index counts from the end, and then any index is clamped.
static int64_t resolve_index(int64_t index, int64_t size, int64_t step) {
    return ag_clamp(index < 0 ? index + size : index, step < 0 ? -1 : 0,
                    step < 0 ? size - 1 : size);
}

ag_indices ag_slice_indices(int64_t size, int64_t start, int64_t end, int64_t step) {
    AG_ASSERT(step);
    ag_indices taken = {.start = resolve_index(start, size, step),
                        .step = ag_clamp(step, -size - 1, size + 1)};  // so that nothing overflows
    const int64_t stop = resolve_index(end, size, step);
    const int64_t length = step < 0 ? taken.start - stop : stop - taken.start;
    taken.count = ag_max(ag_ceil_div(length, ag_abs(taken.step)), 0);
    return taken;
}

static ag_status resolve_axis(axis_slice *slice, const ag_tensor *whole,
                              const ag_slice_parameters *parameters, int64_t i) {
    const int64_t axis = parameters->axes ? parameters->axes[i] : i;
    AG_TRY(ag_check_range("each of axes", axis, -whole->rank, whole->rank - 1));
    slice->axis = axis < 0 ? axis + whole->rank : axis;
    const int64_t step = parameters->steps ? parameters->steps[i] : 1;
    AG_REQUIRE(step, "steps has a step of 0, for axis %" PRId64, slice->axis);
    slice->taken = ag_slice_indices(whole->shape[slice->axis], parameters->starts[i],
                                    parameters->ends[i], step);
    return AG_OK;
}

// Checks the parameters against the whole tensor, and describes the slice as `result`.
static ag_status select_from(const char *name, const ag_tensor *whole,
                             const ag_slice_parameters *parameters, selection *selected,
                             ag_tensor *result) {
    AG_REQUIRE_GIVEN(parameters);
    AG_TRY(ag_check_range("item_bytes", parameters->item_bytes, 0, AG_MAX_BYTES));
    AG_TRY(ag_check_shape(name, whole));
    selected->element_bytes =
        parameters->item_bytes ? parameters->item_bytes : ag_type_bytes(whole->type);
    AG_TRY(ag_check_sizes(name, whole, selected->element_bytes));
    AG_REQUIRE(parameters->count >= 0 && parameters->count <= whole->rank,
               "starts has %" PRId64 " values, but shape %s has only %" PRId64 " axes",
               parameters->count, AG_SHAPE(whole), whole->rank);
    AG_REQUIRE(!parameters->count || (parameters->starts && parameters->ends),
               "starts and ends must not be NULL");
    selected->count = parameters->count;
    bool seen[AG_MAX_RANK] = {false};
    for (int64_t i = 0; i < selected->count; i++) {
        axis_slice *slice = &selected->axes[i];
        AG_TRY(resolve_axis(slice, whole, parameters, i));
        AG_REQUIRE(!seen[slice->axis], "axes repeats axis %" PRId64, slice->axis);
        seen[slice->axis] = true;
    }
    // `result` may be `whole`, and is not touched unless the call succeeds.
    result->type = whole->type;
    result->rank = whole->rank;
    for (int64_t axis = 0; axis < whole->rank; axis++) result->shape[axis] = whole->shape[axis];
    for (int64_t i = 0; i < selected->count; i++) {
        result->shape[selected->axes[i].axis] = selected->axes[i].taken.count;
    }
    ag_set_dense_strides(result, selected->element_bytes);
    result->data = NULL;
    return AG_OK;
}

ag_status ag_slice_infer(const ag_tensor *x, const ag_slice_parameters *parameters,
                         ag_tensor *out) {
    AG_REQUIRE_GIVEN(out);
    selection selected;
    return select_from("x", x, parameters, &selected, out);
}

// ---- Tensors as bytes

// Where the axis of bytes goes: last, if there is room. If not, the limit on sizes leaves a tensor
// with elements many axes of size 1, and the bytes take the place of one.
static int64_t choose_byte_axis(const ag_tensor *whole) {
    if (whole->rank < AG_MAX_RANK) return whole->rank;
    int64_t axis = 0;
    while (whole->shape[axis] != 1) axis++;
    return axis;
}

static void view_as_bytes(ag_tensor *bytes, const ag_tensor *tensor, int64_t byte_axis,
                          int64_t element_bytes) {
    bytes->data = tensor->data;
    bytes->type = AG_UINT8;
    bytes->rank = ag_max(tensor->rank, byte_axis + 1);
    for (int64_t axis = 0; axis < tensor->rank; axis++) {
        bytes->shape[axis] = tensor->shape[axis];
        bytes->strides[axis] = tensor->strides[axis];
    }
    bytes->shape[byte_axis] = ag_elements(tensor) ? element_bytes : 0;
    bytes->strides[byte_axis] = 1;
}

// Narrows such a view of the whole tensor to a slice that has elements.
static void narrow(ag_tensor *bytes, const selection *selected, int64_t byte_axis) {
    for (int64_t i = 0; i < selected->count; i++) {
        const axis_slice *slice = &selected->axes[i];
        if (slice->axis == byte_axis) continue;  // it had one index, which the slice takes
        bytes->data = (char *)bytes->data + slice->taken.start * bytes->strides[slice->axis];
        bytes->shape[slice->axis] = slice->taken.count;
        if (slice->taken.count > 1) bytes->strides[slice->axis] *= slice->taken.step;
    }
}

// ---- The calls

static ag_status copy_slice(const void *slice, const ag_tensor *out) {
    return ag_copy_tensor(out, slice);
}

ag_status ag_slice(const ag_tensor *x, const ag_slice_parameters *parameters,
                   const ag_tensor *out) {
    selection selected;
    ag_tensor expected;
    AG_TRY(select_from("x", x, parameters, &selected, &expected));
    AG_TRY(ag_check_like("out", out, &expected));
    AG_TRY(ag_check_tensor("x", x));
    if (!ag_elements(out)) return AG_OK;
    const int64_t byte_axis = choose_byte_axis(x);
    ag_tensor from;
    ag_tensor to;
    view_as_bytes(&from, x, byte_axis, selected.element_bytes);
    view_as_bytes(&to, out, byte_axis, selected.element_bytes);
    narrow(&from, &selected, byte_axis);
    const ag_call call = {.compute = copy_slice, .context = &from, .inputs = {{"x", &from}}};
    return ag_produce(&call, &to, &to);
}

typedef struct scattering {
    const ag_tensor *grad;
    const selection *selected;
    int64_t byte_axis;
} scattering;

static ag_status scatter(const void *context, const ag_tensor *out) {
    const scattering *call = context;
    if (ag_elements(call->grad) < ag_elements(out)) AG_TRY(ag_copy_tensor(out, NULL));
    if (!ag_elements(call->grad)) return AG_OK;
    ag_tensor slice = *out;
    narrow(&slice, call->selected, call->byte_axis);
    return ag_copy_tensor(&slice, call->grad);
}

ag_status ag_slice_grad(const ag_tensor *grad, const ag_slice_parameters *parameters,
                        const ag_tensor *out) {
    AG_TRY(ag_check_shape("out", out));
    AG_TRY(ag_check_shape("grad", grad));
    AG_TRY(ag_check_type("out", out, grad->type));
    selection selected;
    ag_tensor slice;
    AG_TRY(select_from("out", out, parameters, &selected, &slice));
    AG_TRY(ag_check_like("grad", grad, &slice));
    AG_TRY(ag_check_tensor("out", out));
    if (!ag_elements(out)) return AG_OK;
    const int64_t byte_axis = choose_byte_axis(out);
    ag_tensor from;
    ag_tensor to;
    view_as_bytes(&from, grad, byte_axis, selected.element_bytes);
    view_as_bytes(&to, out, byte_axis, selected.element_bytes);
    const ag_call call = {.compute = scatter,
                          .context = &(scattering){&from, &selected, byte_axis},
                          .inputs = {{"grad", &from}}};
    return ag_produce(&call, &to, &to);
}
