// Runs a model's graphs: each segment in turn, and after it its `if` and `loop` nodes.
#include <string.h>

#include "model/inputs.h"
#include "model/session.h"
#include "primitives/control.h"
#include "primitives/shapes.h"
#include "runtime/clock.h"
#include "runtime/integers.h"
#include "runtime/range_flags.h"
#include "steps/limits.h"

static ag_status run_graph(ag_session *session, const ag_graph *graph);

static ag_slot *slot_of(const ag_session *session, int32_t value) {
    return &session->slots[session->model->values[value].slot];
}

static ag_slot *output_slot(const ag_session *session, const ag_graph *graph, int output) {
    return &session->slots[graph->first_output_slot + output];
}

static ag_array array_of(const ag_session *session, int32_t value) {
    const ag_constant *constant = session->model->values[value].constant;
    return constant ? ag_array_of(&constant->view) : slot_of(session, value)->array;
}

static bool is_true(ag_array condition) { return *(const char *)condition.data; }

// A graph reads its inputs where they lie.
static void pass_inputs(ag_session *session, const ag_graph *graph, const int32_t *values) {
    for (int i = 0; i < graph->input_count; i++) {
        slot_of(session, graph->inputs[i])->array = array_of(session, values[i]);
    }
}

// ---- If

static ag_status run_if(ag_session *session, const ag_node *node) {
    const ag_if_attributes *attributes = node->attributes;
    const bool holds = is_true(array_of(session, node->inputs[0]));
    const ag_graph *branch = &session->model->graphs[attributes->branches[holds]];
    pass_inputs(session, branch, node->inputs + 1);
    AG_TRY(run_graph(session, branch));
    for (int i = 0; i < node->result_count; i++) {
        slot_of(session, node->results[i])->array = output_slot(session, branch, i)->array;
    }
    return AG_OK;
}

// ---- Loop

// Makes `stack` hold no tensors yet, of the type and the shape of `item`.
static ag_status start_stack(ag_session *session, ag_slot *stack, const ag_array *item) {
    ag_view view = {.type = item->type, .rank = 1 + item->rank};
    for (int axis = 0; axis < item->rank; axis++) {
        view.shape[1 + axis] = ag_max(item->shape[axis], 0);
    }
    AG_TRY(ag_check_view_size(&view));
    ag_lay_out(&view, ag_row_major(view.rank));
    AG_TRY(ag_grow_within_limit(session, &stack->store, 0, 0));
    stack->array = ag_array_of(&view);
    stack->array.data = stack->store.memory;
    return AG_OK;
}

// The item is row-major, as every output of a graph is.
static ag_status push(ag_session *session, ag_slot *stack, const ag_array *item) {
    ag_array *whole = &stack->array;
    if (!whole->shape[0]) AG_TRY(start_stack(session, stack, item));
    int64_t bytes = ag_type_bytes(item->type);
    for (int axis = 0; axis < item->rank; axis++) {
        AG_REQUIRE(item->shape[axis] == whole->shape[1 + axis],
                   "an output of its body changes shape from one trip to the next");
        bytes *= item->shape[axis];
    }
    // The stride counts a size of 0 as 1, as the limit on a tensor does.
    AG_REQUIRE((whole->shape[0] + 1) * whole->strides[0] <= AG_MAX_BYTES,
               "an output grows beyond the limit of 2**48 bytes");
    const int64_t used = whole->shape[0] * bytes;
    AG_TRY(ag_grow_within_limit(session, &stack->store, used + bytes, used));
    memcpy(stack->store.memory + used, item->data, (size_t)bytes);
    whole->data = stack->store.memory;
    whole->shape[0]++;
    return AG_OK;
}

// Takes what the body gave on one trip into the loop's results, and on to the body's inputs.
static ag_status end_trip(ag_session *session, const ag_node *node, const ag_graph *body) {
    const int64_t carried = ((const ag_loop_attributes *)node->attributes)->carried;
    for (int i = 0; i < node->result_count; i++) {
        ag_slot *result = slot_of(session, node->results[i]);
        ag_slot *output = output_slot(session, body, 1 + i);
        if (i < carried) {
            // The two change places, so that the next trip does not write over what it reads.
            const ag_slot older = *result;
            *result = *output;
            *output = older;
            // The next run would find it empty, and must not have to allocate.
            AG_TRY(ag_grow_within_limit(session, &output->store, result->store.bytes, 0));
            slot_of(session, body->inputs[AG_LOOP_CARRIED + i])->array = result->array;
            continue;
        }
        AG_TRY(push(session, result, &output->array));
    }
    return AG_OK;
}

// What a loop gives if it makes no trip.
static ag_status start_loop(ag_session *session, const ag_node *node, const ag_graph *body) {
    const int64_t carried = ((const ag_loop_attributes *)node->attributes)->carried;
    for (int i = 0; i < node->result_count; i++) {
        ag_slot *result = slot_of(session, node->results[i]);
        if (i < carried) {
            result->array = array_of(session, node->inputs[AG_LOOP_CARRIED + i]);
        } else {
            const ag_array item =
                ag_array_of(&session->model->values[body->outputs[1 + i]].declared);
            AG_TRY(start_stack(session, result, &item));
        }
    }
    return AG_OK;
}

static ag_status run_trips(ag_session *session, const ag_node *node) {
    const ag_loop_attributes *attributes = node->attributes;
    const ag_graph *body = &session->model->graphs[attributes->body];
    const int64_t trips = *(const int64_t *)array_of(session, node->inputs[AG_LOOP_TRIPS]).data;
    bool goes_on = is_true(array_of(session, node->inputs[AG_LOOP_CONDITION]));
    int64_t trip = 0;
    pass_inputs(session, body, node->inputs);
    slot_of(session, body->inputs[AG_LOOP_TRIPS])->array.data = &trip;
    slot_of(session, body->inputs[AG_LOOP_CONDITION])->array.data = &goes_on;
    AG_TRY(start_loop(session, node, body));
    for (; trip < trips && goes_on; trip++) {
        AG_TRY(ag_check_trips(++session->used.trips));
        AG_TRY(run_graph(session, body));
        if (session->left_range) break;
        goes_on = is_true(output_slot(session, body, 0)->array);
        AG_TRY(end_trip(session, node, body));
    }
    return AG_OK;
}

// A loop is one line of a profile, as its trips may be many.
static ag_status run_loop(ag_session *session, const ag_node *node) {
    const bool is_profiling = session->is_profiling;
    const double start = is_profiling ? ag_seconds() : 0;
    session->is_profiling = false;
    const ag_status status = run_trips(session, node);
    session->is_profiling = is_profiling;
    AG_TRY(ag_blame(&node->label, status));
    if (!is_profiling || !node->result_count) return AG_OK;
    ag_step_time *line;
    AG_TRY(ag_add_to_profile(&session->profile, &node->label,
                             &slot_of(session, node->results[0])->array, ag_seconds() - start,
                             &line));
    ag_append(line->kernel, "", "loop");
    return AG_OK;
}

// ---- Graphs

static ag_status run_graph(ag_session *session, const ag_graph *graph) {
    for (int level = 0; level < graph->segment_count && !session->left_range; level++) {
        const ag_segment *segment = &graph->segments[level];
        AG_TRY(ag_run_segment(session, segment));
        for (const ag_graph_node *each = segment->controls; each && !session->left_range;
             each = each->next) {
            const ag_node *node = &each->node;
            AG_TRY(ag_count_work(session, 0, (int64_t)node->input_count + node->result_count));
            AG_TRY(node->primitive == &ag_if_primitive ? run_if(session, node)
                                                       : run_loop(session, node));
        }
    }
    return AG_OK;
}

static ag_status run_model(ag_session *session, bool rounds) {
    session->settings.threads = (int32_t)ag_get_num_threads();
    session->settings.rounds = rounds;
    session->left_range = false;
    session->used.operations = session->used.trips = 0;
    session->profile.count = 0;
    return run_graph(session, ag_main_graph(session->model));
}

// A caller may trust the port as to how much there is to read, but the tables may lie.
static ag_status check_output(const ag_port *port, const ag_view *output) {
    for (int axis = 0; axis < output->rank; axis++) {
        AG_REQUIRE(ag_may_equal(output->shape[axis], port->shape[axis]),
                   "output '%.100s' has shape %s, but the model declares the size %" PRId64
                   " for axis %d",
                   port->name, AG_VIEW_SHAPE(output), port->shape[axis], axis);
    }
    return AG_OK;
}

ag_status ag_session_run(ag_session *session, const ag_tensor *inputs, ag_tensor *outputs) {
    AG_REQUIRE_GIVEN(session);
    const ag_graph *graph = ag_main_graph(session->model);
    if (graph->input_count) AG_REQUIRE_GIVEN(inputs);
    AG_REQUIRE_GIVEN(outputs);
    AG_TRY(ag_take_inputs(session, inputs));
    const unsigned callers_flags = ag_swap_range_flags(0);
    ag_status status = run_model(session, session->model->rounds);
    if (status == AG_OK && session->left_range) status = run_model(session, false);
    ag_swap_range_flags(callers_flags);
    AG_TRY(status);
    if (!session->forgoes_feedback) AG_TRY(ag_allow_feedback(session));
    for (int i = 0; i < graph->output_count; i++) {
        ag_view view;
        ag_buffer buffer;
        ag_view_array(&view, &buffer, &output_slot(session, graph, i)->array);
        AG_TRY(check_output(&session->model->info.outputs[i], &view));
        ag_tensor_of(&view, &outputs[i]);
    }
    return AG_OK;
}
