#include "tensor/output.h"

#include <stdlib.h>

#include "runtime/cpu.h"
#include "runtime/memory.h"
#include "tensor/copy.h"
#include "tensor/tensor.h"

typedef struct extent {
    uint64_t first, end;
} extent;

static extent extent_of(const ag_tensor *tensor, int64_t item_bytes) {
    uint64_t start = (uintptr_t)tensor->data;
    extent bytes = {start, start + (uint64_t)ag_item_bytes(tensor, item_bytes)};
    for (int64_t axis = 0; axis < tensor->rank; axis++) {
        if (!tensor->shape[axis]) return (extent){0, 0};
        int64_t reach = (tensor->shape[axis] - 1) * tensor->strides[axis];
        *(reach < 0 ? &bytes.first : &bytes.end) += (uint64_t)reach;
    }
    return bytes;
}

static _Thread_local bool known_disjoint;

void ag_assume_disjoint(bool disjoint) { known_disjoint = disjoint; }

ag_status ag_produce(const ag_call *call, const ag_tensor *expected, const ag_tensor *out) {
    AG_TRY(ag_cpu_init());
    AG_TRY(ag_check_like("out", out, expected, call->item_bytes));
    extent written = extent_of(out, call->item_bytes);
    bool overlaps = false;
    for (const ag_input *input = call->inputs; input < call->inputs + 3; input++) {
        if (!input->tensor) continue;
        AG_TRY(ag_check_tensor(input->name, input->tensor, call->item_bytes));
        extent read = extent_of(input->tensor, call->item_bytes);
        overlaps |= read.first < written.end && written.first < read.end;
    }
    if (written.first == written.end) return AG_OK;
    for (int64_t axis = 0; axis < out->rank; axis++) {
        AG_REQUIRE(out->strides[axis] || out->shape[axis] == 1,
                   "out is broadcast along axis %" PRId64 ", so its elements overlap", axis);
    }
    AG_REQUIRE((uint64_t)(ag_elements(out) * ag_item_bytes(out, call->item_bytes)) <=
                   written.end - written.first,
               "out has strides under which its elements overlap");
    if ((!overlaps || known_disjoint) && !call->fails_late) {
        return call->compute(call->context, out);
    }

    ag_tensor temporary = *expected;
    AG_TRY(ag_allocate(ag_elements(out) * ag_item_bytes(out, call->item_bytes), &temporary.data));
    ag_status status = call->compute(call->context, &temporary);
    if (status == AG_OK) status = ag_copy_tensor(out, &temporary, call->item_bytes);
    free(temporary.data);
    return status;
}
