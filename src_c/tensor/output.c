#include "tensor/output.h"

#include <stdlib.h>

#include "runtime/cpu.h"
#include "runtime/integers.h"
#include "runtime/memory.h"
#include "tensor/copy.h"
#include "tensor/tensor.h"

// The addresses from a tensor's lowest byte to just past its highest.
typedef struct extent {
    uint64_t first;
    uint64_t end;
} extent;

static extent extent_of(const ag_tensor *tensor) {
    const uint64_t start = (uintptr_t)tensor->data;
    extent bytes = {start, start + (uint64_t)ag_type_bytes(tensor->type)};
    for (int64_t axis = 0; axis < tensor->rank; axis++) {
        if (!tensor->shape[axis]) return (extent){0, 0};
        const int64_t reach = (tensor->shape[axis] - 1) * tensor->strides[axis];
        if (reach < 0) {
            bytes.first += (uint64_t)reach;
        } else {
            bytes.end += (uint64_t)reach;
        }
    }
    return bytes;
}

// A step along any axis must clear all that the axes with shorter steps cover. That holds for every
// slice and transpose of an array, and no exact test is quick for the views that it leaves out.
static ag_status check_distinct_elements(const ag_tensor *out) {
    for (int64_t axis = 0; axis < out->rank; axis++) {
        if (out->shape[axis] == 1) continue;
        const int64_t step = ag_abs(out->strides[axis]);
        AG_REQUIRE(step, "out is broadcast along axis %" PRId64 ", so its elements overlap", axis);
        int64_t covered = ag_type_bytes(out->type);
        for (int64_t other = 0; other < out->rank; other++) {
            if (other == axis || out->shape[other] == 1) continue;
            const int64_t other_step = ag_abs(out->strides[other]);
            if (other_step <= step) covered += (out->shape[other] - 1) * other_step;
        }
        AG_REQUIRE(step >= covered,
                   "out's stride along axis %" PRId64
                   " is so short that its elements overlap or interleave",
                   axis);
    }
    return AG_OK;
}

ag_status ag_produce(const ag_call *call, const ag_tensor *expected, const ag_tensor *out) {
    AG_TRY(ag_cpu_init());
    AG_TRY(ag_check_like("out", out, expected));
    const extent written = extent_of(out);
    bool overlaps = false;
    for (int i = 0; i < AG_MAX_INPUTS; i++) {
        const ag_input *input = &call->inputs[i];
        if (!input->tensor) continue;
        AG_TRY(ag_check_tensor(input->name, input->tensor));
        const extent read = extent_of(input->tensor);
        overlaps |= read.first < written.end && written.first < read.end;
    }
    if (written.first == written.end) return AG_OK;
    AG_TRY(check_distinct_elements(out));
    if (!overlaps && !call->fails_late) return call->compute(call->context, out);

    ag_tensor temporary = *expected;
    ag_set_dense_strides(&temporary, ag_type_bytes(out->type));
    AG_TRY(ag_allocate(ag_elements(out) * ag_type_bytes(out->type), &temporary.data));
    ag_status status = call->compute(call->context, &temporary);
    if (status == AG_OK) status = ag_copy_tensor(out, &temporary);
    free(temporary.data);
    return status;
}
