#include "model/plan.h"

#include <stdlib.h>
#include <string.h>

#include "model/arena.h"
#include "model/checks.h"
#include "model/elision.h"
#include "model/post_ops.h"
#include "model/segments.h"
#include "model/strips.h"
#include "primitives/table.h"
#include "runtime/memory.h"
#include "steps/copy.h"
#include "steps/map.h"

typedef struct planner {
    const ag_model *model;
    ag_plan_settings settings;
    ag_builder *builder;
    ag_store views;    // an ag_view for each of the model's values, set once the segment has it
    ag_store entries;  // a node's inputs
} planner;

static ag_view *view_of(const planner *p, int32_t value) {
    ag_constant *constant = p->model->values[value].constant;
    return constant ? &constant->view : (ag_view *)p->views.memory + value;
}

// ---- Imports and exports

bool ag_is_planned_by_value(const ag_value *value, const ag_array *array) {
    int64_t elements = 1;
    for (int axis = 0; axis < array->rank; axis++) elements *= array->shape[axis];
    return value->steers && elements <= AG_MAX_STEERING_ELEMENTS;
}

static ag_status add_import(planner *p, const ag_crossing *import, const ag_array *array,
                            ag_view *given) {
    const ag_value *value = &p->model->values[import->value];
    ag_buffer *buffer;
    AG_TAKE(buffer, &p->builder->region, 1);
    buffer->home = AG_OUTSIDE;
    ag_view_array(given, buffer, array);
    ag_view *view = view_of(p, import->value);
    *view = *given;
    if (!value->steers) return AG_OK;
    AG_REQUIRE(ag_is_planned_by_value(value, array),
               "a shape depends on a tensor of shape %s, but that may have at most %d elements",
               AG_VIEW_SHAPE(given), AG_MAX_STEERING_ELEMENTS);
    p->builder->is_early = true;
    *view = ag_copied(p->builder, given, value->declared.type, ag_row_major(given->rank));
    return p->builder->status;
}

static ag_status add_export(planner *p, const ag_crossing *export, ag_view *out) {
    static const ag_label unmade = {.name = "output", .origin = "Identity"};
    const ag_value *value = &p->model->values[export->value];
    const ag_view *view = view_of(p, export->value);
    ag_builder *builder = p->builder;
    builder->label = value->maker ? value->maker : &unmade;
    builder->is_early = builder->rounds = builder->may_round = false;
    *out = export->is_output ? ag_new_tensor_in(builder, AG_OUTSIDE, view, value->declared.type,
                                                ag_row_major(view->rank))
                             : ag_new_tensor_in(builder, AG_OUTSIDE, view, view->type,
                                                ag_order_of_largest(view, &view, 1));
    ag_emit_copy(builder, out, view);
    return builder->status;
}

// ---- Nodes

// Inference sees the types that are declared, and planning those that are stored.
static ag_status infer_results(planner *p, const ag_node *node, const ag_view **inputs,
                               ag_view *declared, ag_view *results) {
    for (int i = 0; i < ag_input_entries(node); i++) {
        inputs[i] = NULL;
        if (i >= node->input_count || node->inputs[i] < 0) continue;
        declared[i] = *view_of(p, node->inputs[i]);
        declared[i].type = p->model->values[node->inputs[i]].declared.type;
        AG_ASSERT(!ag_is_by_value(node->primitive, i) || ag_is_known(&declared[i]));
        inputs[i] = &declared[i];
    }
    AG_TRY(ag_infer_node(node, inputs, results));
    for (int i = 0; i < node->result_count; i++) {
        AG_TRY(ag_check_declared(&results[i], &p->model->values[node->results[i]].declared));
    }
    return AG_OK;
}

static ag_status plan_node(planner *p, const ag_graph_node *placed) {
    const ag_node *node = &placed->node;
    const int entries = ag_input_entries(node);
    AG_TRY(ag_grow(&p->entries, entries * (int64_t)(sizeof(ag_view) + sizeof(ag_view *)), 0));
    ag_view *declared = (ag_view *)p->entries.memory;
    const ag_view **inputs = (const ag_view **)(declared + entries);
    ag_view results[AG_MAX_RESULTS];
    AG_TRY(infer_results(p, node, inputs, declared, results));
    for (int i = 0; i < node->input_count; i++) {
        if (inputs[i]) inputs[i] = view_of(p, node->inputs[i]);
    }
    ag_builder *builder = p->builder;
    builder->label = &node->label;
    builder->is_early = placed->is_early;
    builder->rounds = p->settings.rounds && !placed->is_early && results[0].type == AG_FLOAT32;
    builder->may_round = builder->rounds && node->may_round;
    AG_TRY(ag_plan_node(builder, node, inputs, results));
    for (int i = 0; i < node->result_count; i++) *view_of(p, node->results[i]) = results[i];
    return AG_OK;
}

static ag_status add_steps(planner *p, const ag_segment *segment, const ag_slot *slots,
                           ag_plan *plan) {
    AG_TRY(ag_grow(&p->views, p->model->value_count * (int64_t)sizeof(ag_view), 0));
    AG_TAKE(plan->imports, &p->builder->region, segment->import_count);
    AG_TAKE(plan->exports, &p->builder->region, segment->export_count);
    ag_view *import = plan->imports;
    for (const ag_crossing *each = segment->imports; each; each = each->next) {
        AG_TRY(add_import(p, each, &slots[each->slot].array, import++));
    }
    for (const ag_graph_node *each = segment->nodes; each; each = each->next) {
        AG_TRY(ag_blame(&each->node.label, plan_node(p, each)));
    }
    ag_view *export = plan->exports;
    for (const ag_crossing *each = segment->exports; each; each = each->next) {
        AG_TRY(add_export(p, each, export++));
    }
    return AG_OK;
}

// ---- The whole plan

// Most early values only lead to others, or to shapes.
static void free_unread_values(ag_builder *builder) {
    for (ag_buffer *buffer = builder->buffers; buffer; buffer = buffer->next) {
        if (buffer->home != AG_EARLY || buffer->uses) continue;
        builder->held_bytes -= (double)buffer->bytes;
        free(buffer->address);
        buffer->address = NULL;
    }
}

static ag_status prepare_steps(ag_plan *plan) {
    ag_builder *builder = &plan->builder;
    for (; plan->prepared < builder->step_count; plan->prepared++) {
        ag_step *step = &ag_steps_of(builder)[plan->prepared];
        if (!step->operation->prepare) continue;
        AG_TRY(ag_blame(step->label, step->operation->prepare(step, &builder->region)));
    }
    return AG_OK;
}

static ag_status finish(ag_plan *plan, ag_plan_settings settings) {
    ag_builder *builder = &plan->builder;
    AG_TRY(ag_elide_copies(builder));
    AG_TRY(ag_fuse_post_ops(builder));
    free_unread_values(builder);
    AG_TRY(prepare_steps(plan));
    ag_find_lifetimes(builder);
    if (settings.takes_strips) AG_TRY(ag_find_chains(builder));
    AG_TRY(ag_place_buffers(builder, &plan->arena_bytes));
    ag_free_region(&builder->transient);
    return AG_OK;
}

ag_status ag_make_plan(const ag_model *model, const ag_segment *segment, const ag_slot *slots,
                       ag_plan_settings settings, ag_usage used, ag_plan **plan) {
    void *memory;
    AG_TRY(ag_allocate(sizeof(ag_plan), &memory));
    ag_plan *made = memset(memory, 0, sizeof(ag_plan));
    made->builder.held_bytes = used.bytes;
    made->builder.early_operations = used.operations;
    planner p = {.model = model, .settings = settings, .builder = &made->builder};
    ag_status status = add_steps(&p, segment, slots, made);
    free(p.views.memory);
    free(p.entries.memory);
    if (status == AG_OK) status = finish(made, settings);
    if (status == AG_OK) {
        made->bytes = made->builder.held_bytes - used.bytes + (double)made->builder.region.taken;
        *plan = made;
    } else {
        ag_free_plan(made);
    }
    return status;
}

void ag_free_plan(ag_plan *plan) {
    for (int64_t i = 0; i < plan->prepared; i++) {
        ag_step *step = &ag_steps_of(&plan->builder)[i];
        if (step->operation->release) step->operation->release(step);
    }
    ag_free_builder(&plan->builder);
    free(plan);
}
