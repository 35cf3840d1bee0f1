#include "tensor/tensor.h"

#include <stdio.h>
#include <string.h>

#include "runtime/integers.h"

int64_t ag_elements(const ag_tensor *tensor) {
    int64_t count = 1;
    for (int64_t axis = 0; axis < tensor->rank; axis++) count *= tensor->shape[axis];
    return count;
}

ag_shape_text ag_format_shape(const ag_tensor *tensor) {
    enum { SIZE_BYTES = 24, ENDING_BYTES = 8 };  // the longest ", size", and ", ...)"
    ag_shape_text shape = {"("};
    char *end = shape.text + 1;
    const char *full = shape.text + sizeof shape.text - SIZE_BYTES - ENDING_BYTES;
    int64_t axis = 0;
    for (; axis < tensor->rank && end < full; axis++) {
        end += snprintf(end, SIZE_BYTES, axis ? ", %" PRId64 : "%" PRId64, tensor->shape[axis]);
    }
    snprintf(end, ENDING_BYTES, "%s)",
             axis < tensor->rank ? ", ..."
             : tensor->rank == 1 ? ","
                                 : "");
    return shape;
}

ag_status ag_check_sizes(const char *name, const ag_tensor *tensor, int64_t element_bytes) {
    int64_t bytes = element_bytes;
    for (int64_t axis = 0; axis < tensor->rank; axis++) {
        int64_t size = tensor->shape[axis];
        AG_REQUIRE(size >= 0, "%s has a negative size in its shape %s", name, AG_SHAPE(tensor));
        AG_REQUIRE(!__builtin_mul_overflow(bytes, ag_max(size, 1), &bytes) && bytes <= AG_MAX_BYTES,
                   "%s of shape %s is too large: the limit is 2**48 bytes", name, AG_SHAPE(tensor));
    }
    return AG_OK;
}

ag_status ag_check_shape(const char *name, const ag_tensor *tensor) {
    AG_REQUIRE(tensor, "%s must not be NULL", name);
    if (!ag_type_name(tensor->type)) {
        return ag_fail(AG_INVALID_TYPE, "%s has the unknown type %d", name, (int)tensor->type);
    }
    AG_REQUIRE(0 <= tensor->rank && tensor->rank <= AG_MAX_RANK,
               "%s has %" PRId64 " axes, but may have at most %d", name, tensor->rank, AG_MAX_RANK);
    return ag_check_sizes(name, tensor, ag_type_bytes(tensor->type));
}

ag_status ag_check_tensor(const char *name, const ag_tensor *tensor) {
    AG_TRY(ag_check_shape(name, tensor));
    AG_REQUIRE(tensor->data || !ag_elements(tensor), "%s has no data", name);
    for (int64_t axis = 0; axis < tensor->rank; axis++) {
        const int64_t steps = ag_max(tensor->shape[axis] - 1, 1);
        int64_t reach;
        AG_REQUIRE(!__builtin_mul_overflow(tensor->strides[axis], steps, &reach) &&
                       -AG_MAX_BYTES <= reach && reach <= AG_MAX_BYTES,
                   "%s has a stride of %" PRId64 " bytes, which leads out of memory", name,
                   tensor->strides[axis]);
    }
    return AG_OK;
}

ag_status ag_check_type(const char *name, const ag_tensor *tensor, ag_type type) {
    if (tensor->type == type) return AG_OK;
    return ag_fail(AG_INVALID_TYPE, "%s is %s, but must be %s: cast it with astype(numpy.%s)", name,
                   ag_type_name(tensor->type), ag_type_name(type), ag_type_name(type));
}

ag_status ag_check_numbers(const char *name, const ag_tensor *tensor, bool or_bytes) {
    if (ag_is_float(tensor->type) || (or_bytes && ag_is_byte(tensor->type))) return AG_OK;
    return ag_fail(
        AG_INVALID_TYPE, "%s is %s, but must be float32%s: cast it with astype(numpy.float32)",
        name, ag_type_name(tensor->type), or_bytes ? ", float16, int8 or uint8" : " or float16");
}

ag_status ag_check_factor(const char *name, const ag_tensor *tensor, ag_type partner) {
    return ag_is_byte(tensor->type) && ag_is_byte(partner) ? AG_OK
                                                           : ag_check_type(name, tensor, partner);
}

ag_status ag_check_like(const char *name, const ag_tensor *tensor, const ag_tensor *expected) {
    AG_TRY(ag_check_tensor(name, tensor));
    AG_TRY(ag_check_type(name, tensor, expected->type));
    AG_REQUIRE(tensor->rank == expected->rank &&
                   !memcmp(tensor->shape, expected->shape, (size_t)tensor->rank * sizeof(int64_t)),
               "%s has shape %s, but must have shape %s", name, AG_SHAPE(tensor),
               AG_SHAPE(expected));
    return AG_OK;
}

void ag_set_dense_strides(ag_tensor *tensor, int64_t element_bytes) {
    int64_t stride = element_bytes;
    for (int64_t axis = tensor->rank - 1; axis >= 0; axis--) {
        tensor->strides[axis] = stride;
        stride *= ag_max(tensor->shape[axis], 1);
    }
}

ag_status ag_describe_result(ag_tensor *result) {
    AG_TRY(ag_check_shape("the result", result));
    ag_set_dense_strides(result, ag_type_bytes(result->type));
    result->data = NULL;
    return AG_OK;
}

ag_status ag_tensor_init(ag_tensor *tensor, void *data, ag_type type, int64_t rank,
                         const int64_t *shape) {
    AG_REQUIRE_GIVEN(tensor);
    AG_TRY(ag_check_range("rank", rank, 0, AG_MAX_RANK));
    if (rank) AG_REQUIRE_GIVEN(shape);
    ag_tensor made = {.type = type, .rank = rank};
    for (int64_t axis = 0; axis < rank; axis++) made.shape[axis] = shape[axis];
    AG_TRY(ag_check_shape("the tensor", &made));
    AG_TRY(ag_describe_result(&made));
    made.data = data;
    *tensor = made;
    return AG_OK;
}

int64_t ag_tensor_bytes(const ag_tensor *tensor) {
    if (!tensor || !ag_elements(tensor)) return 0;
    return tensor->rank ? tensor->shape[0] * tensor->strides[0] : ag_type_bytes(tensor->type);
}

bool ag_has_aligned_elements(const ag_tensor *tensor) {
    uint64_t bits = (uintptr_t)tensor->data;
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->shape[axis] > 1) bits |= (uint64_t)tensor->strides[axis];
    }
    return !(bits & (uint64_t)(ag_type_bytes(tensor->type) - 1));
}
