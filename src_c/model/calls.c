// One node by itself, for the compiler: it infers and folds with the same code that plans and runs.
#include "model/model.h"
#include "model/tables.h"
#include "primitives/shapes.h"
#include "primitives/table.h"
#include "runtime/cpu.h"
#include "steps/copy.h"

typedef struct lone_node {
    ag_node node;
    ag_builder builder;
    const ag_view **inputs;
    ag_view results[AG_MAX_RESULTS];
} lone_node;

static ag_status infer(lone_node *lone, ag_node_call *call) {
    ag_region *region = &lone->builder.region;
    ag_node *node = &lone->node;
    AG_TRY(ag_read_primitive(call->primitive, call->primitive_bytes, region, node));
    node->input_count = call->input_count;
    ag_constant *given;
    AG_TAKE(given, region, call->input_count);
    AG_TAKE(lone->inputs, region, ag_input_entries(node));
    for (int i = 0; i < call->input_count; i++) {
        if (call->inputs[i].rank < 0) continue;
        given[i].buffer.home = call->inputs[i].data ? AG_CONSTANT : AG_OUTSIDE;
        ag_view_array(&given[i].view, &given[i].buffer, &call->inputs[i]);
        AG_TRY(ag_check_view_size(&given[i].view));
        lone->inputs[i] = &given[i].view;
    }
    AG_TRY(ag_infer_node(node, lone->inputs, lone->results));
    call->result_count = node->primitive->results;
    return AG_OK;
}

ag_status ag_infer_call(ag_node_call *call) {
    lone_node lone = {0};
    const ag_status status = infer(&lone, call);
    for (int i = 0; status == AG_OK && i < call->result_count; i++) {
        call->results[i] = ag_array_of(&lone.results[i]);
    }
    ag_free_builder(&lone.builder);
    return status;
}

static ag_status evaluate(lone_node *lone, ag_node_call *call) {
    AG_TRY(ag_cpu_init());
    AG_TRY(infer(lone, call));
    ag_builder *builder = &lone->builder;
    const ag_primitive *primitive = lone->node.primitive;
    ag_constant *const none[AG_MAX_NAMED_INPUTS] = {NULL};
    const ag_loading loading = {.region = &builder->region, .constants = none};
    if (primitive->load) AG_TRY(primitive->load(&lone->node, lone->inputs, &loading));
    AG_TRY(ag_plan_node(builder, &lone->node, lone->inputs, lone->results));
    for (int i = 0; i < call->result_count; i++) {
        ag_buffer *buffer = lone->results[i].buffer;
        const bool is_new = buffer->home == AG_EARLY;
        AG_ASSERT(is_new || buffer == lone->inputs[0]->buffer);
        call->results[i] = ag_array_of(&lone->results[i]);
        call->memory[i] = is_new ? buffer->address : NULL;
        if (is_new) buffer->home = AG_OUTSIDE;  // so that the builder does not free it
    }
    return AG_OK;
}

ag_status ag_evaluate_call(ag_node_call *call) {
    lone_node lone = {.builder.is_early = true};
    const ag_status status = evaluate(&lone, call);
    ag_free_builder(&lone.builder);
    return status;
}
