#include "model/inputs.h"

#include <string.h>

#include "model/frames.h"
#include "primitives/shapes.h"
#include "runtime/integers.h"
#include "tensor/copy.h"

static ag_status check_input(const ag_port *port, const ag_view *declared, const ag_tensor *given) {
    AG_TRY(ag_check_tensor("an input", given));
    if (given->type != declared->type) {
        return ag_fail(AG_INVALID_TYPE, "input '%.100s' is %s, but must be %s", port->name,
                       ag_type_name(given->type), ag_type_name(declared->type));
    }
    bool fits = given->rank == declared->rank;
    for (int axis = 0; fits && axis < declared->rank; axis++) {
        fits = ag_may_equal(given->shape[axis], declared->shape[axis]);
    }
    AG_REQUIRE(fits, "input '%.100s' has shape %s, but must have shape %s", port->name,
               AG_SHAPE(given), AG_VIEW_SHAPE(declared));
    return AG_OK;
}

// Whether it lies in an output of the run before, as the state of a recurrent model may.
static bool is_an_output(const ag_session *session, const ag_tensor *tensor) {
    const ag_graph *graph = ag_main_graph(session->model);
    for (int i = 0; i < graph->output_count; i++) {
        const ag_store *store = &session->slots[graph->first_output_slot + i].store;
        if ((uintptr_t)tensor->data - (uintptr_t)store->memory < (uint64_t)store->bytes) {
            return true;
        }
    }
    return false;
}

// Callers give an axis of size 1 any stride. It gets the one that it has in a row-major array, so
// that it makes no difference to the plan.
static void read_in_place(ag_slot *slot, const ag_tensor *given) {
    static max_align_t nothing;  // an empty tensor may have no address
    ag_array *array = &slot->array;
    *array = (ag_array){.data = ag_elements(given) ? given->data : &nothing,
                        .type = given->type,
                        .rank = (int)given->rank};
    int64_t extent = ag_type_bytes(given->type);
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        array->shape[axis] = given->shape[axis];
        array->strides[axis] = given->shape[axis] <= 1 ? extent : given->strides[axis];
        extent = ag_max(extent, ag_abs(array->strides[axis]) * array->shape[axis]);
    }
}

static ag_status read_a_copy(ag_session *session, ag_slot *slot, const ag_tensor *given) {
    ag_tensor copy;
    AG_TRY(ag_tensor_init(&copy, NULL, given->type, given->rank, given->shape));
    AG_TRY(ag_grow_within_limit(session, &slot->store, ag_tensor_bytes(&copy), 0));
    copy.data = slot->store.memory;
    read_in_place(slot, &copy);
    return ag_copy_tensor(&copy, given);
}

ag_status ag_take_inputs(ag_session *session, const ag_tensor *inputs) {
    const ag_model *model = session->model;
    const ag_graph *graph = ag_main_graph(model);
    for (int i = 0; i < graph->input_count; i++) {
        const ag_value *value = &model->values[graph->inputs[i]];
        const ag_tensor *given = &inputs[i];
        ag_slot *slot = &session->slots[value->slot];
        if (model->ports[i].frames) {
            AG_TRY(ag_take_frame(session, &model->ports[i], given, slot));
            continue;
        }
        AG_TRY(check_input(&model->ports[i], &value->declared, given));
        if (ag_has_aligned_elements(given) && !is_an_output(session, given)) {
            read_in_place(slot, given);
        } else {
            AG_TRY(read_a_copy(session, slot, given));
        }
    }
    return AG_OK;
}

// The bytes of an array if it had no gaps or repeats.
static int64_t dense_bytes(const ag_array *array) {
    int64_t bytes = ag_type_bytes(array->type);
    for (int axis = 0; axis < array->rank; axis++) bytes *= array->shape[axis];
    return bytes;
}

ag_status ag_allow_feedback(ag_session *session) {
    const ag_model *model = session->model;
    const ag_graph *graph = ag_main_graph(model);
    int64_t largest = 0;
    for (int i = 0; i < graph->output_count; i++) {
        largest = ag_max(largest, dense_bytes(&session->slots[graph->first_output_slot + i].array));
    }
    for (int i = 0; i < graph->input_count; i++) {
        ag_slot *slot = &session->slots[model->values[graph->inputs[i]].slot];
        const int64_t bytes = dense_bytes(&slot->array);
        if (bytes <= largest) AG_TRY(ag_grow_within_limit(session, &slot->store, bytes, 0));
    }
    return AG_OK;
}
