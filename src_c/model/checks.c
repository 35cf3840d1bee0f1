#include "model/checks.h"

#include "primitives/control.h"
#include "primitives/table.h"

enum { MAX_DEPTH = 32 };  // of graphs within graphs, which a session runs by recursion

ag_status ag_declared_inputs(const ag_model *model, const ag_node *node, ag_store *entries,
                             const ag_view *const **inputs) {
    const int count = ag_input_entries(node);
    AG_TRY(ag_grow(entries, count * (int64_t)sizeof(ag_view *), 0));
    const ag_view **list = (const ag_view **)entries->memory;
    for (int i = 0; i < count; i++) {
        const bool is_present = i < node->input_count && node->inputs[i] >= 0;
        list[i] = is_present ? &model->values[node->inputs[i]].declared : NULL;
    }
    *inputs = list;
    return AG_OK;
}

ag_status ag_check_declared(const ag_view *made, const ag_view *declared) {
    AG_REQUIRE(made->type == declared->type && made->rank == declared->rank,
               "a value is %s with %d axes, but is declared as %s with %d",
               ag_type_name(made->type), made->rank, ag_type_name(declared->type), declared->rank);
    return AG_OK;
}

// ---- If and loop

static ag_status check_alike(const ag_model *model, const int32_t *a, const int32_t *b, int count) {
    for (int i = 0; i < count; i++) {
        AG_TRY(ag_check_declared(&model->values[a[i]].declared, &model->values[b[i]].declared));
    }
    return AG_OK;
}

static ag_status check_scalar(const ag_model *model, int32_t value, ag_type type) {
    return ag_check_declared(&model->values[value].declared, &(ag_view){.type = type});
}

// Claims a graph for the one at index `user`. It takes the node's inputs from `skipped` on.
static ag_status use_graph(ag_model *model, int user, const ag_node *node, int64_t index,
                           int skipped, const ag_graph **used) {
    AG_REQUIRE(index < user && !model->graphs[index].is_used,
               "it must run a graph of its own, from earlier in the tables");
    ag_graph *graph = &model->graphs[index];
    graph->is_used = true;
    AG_REQUIRE(graph->depth < MAX_DEPTH, "graphs may nest at most %d deep", MAX_DEPTH);
    if (model->graphs[user].depth <= graph->depth) model->graphs[user].depth = graph->depth + 1;
    AG_REQUIRE(graph->input_count + skipped == node->input_count, "its graph takes other inputs");
    *used = graph;
    return check_alike(model, graph->inputs, node->inputs + skipped, graph->input_count);
}

static ag_status check_if(ag_model *model, int user, const ag_node *node) {
    for (int i = 0; i < 2; i++) {
        const ag_graph *branch;
        const int64_t index = ((const ag_if_attributes *)node->attributes)->branches[i];
        AG_TRY(use_graph(model, user, node, index, 1, &branch));
        AG_REQUIRE(branch->output_count == node->result_count, "its graph has other outputs");
        AG_TRY(check_alike(model, branch->outputs, node->results, node->result_count));
    }
    return check_scalar(model, node->inputs[0], AG_BOOL);
}

static ag_status check_loop(ag_model *model, int user, const ag_node *node) {
    const ag_loop_attributes *attributes = node->attributes;
    const int carried = (int)attributes->carried;
    const ag_graph *body;
    AG_TRY(use_graph(model, user, node, attributes->body, 0, &body));
    AG_REQUIRE(node->input_count >= AG_LOOP_CARRIED + carried && node->result_count >= carried &&
                   body->output_count == 1 + node->result_count,
               "its graph has other outputs");
    AG_TRY(check_scalar(model, node->inputs[AG_LOOP_TRIPS], AG_INT64));
    AG_TRY(check_scalar(model, node->inputs[AG_LOOP_CONDITION], AG_BOOL));
    AG_TRY(check_alike(model, body->outputs, node->inputs + AG_LOOP_CONDITION, 1 + carried));
    AG_TRY(check_alike(model, body->outputs + 1, node->results, carried));
    for (int i = carried; i < node->result_count; i++) {
        const ag_view *each = &model->values[body->outputs[1 + i]].declared;
        const ag_view stacked = {.type = each->type, .rank = each->rank + 1};
        AG_TRY(ag_check_declared(&stacked, &model->values[node->results[i]].declared));
    }
    return AG_OK;
}

// ---- Nodes and graphs

static ag_status define(ag_model *model, int graph, int32_t index, const ag_label *maker) {
    ag_value *value = &model->values[index];
    AG_REQUIRE(!value->graph && !value->constant, "value %d is made twice", (int)index);
    value->graph = graph + 1;
    value->maker = maker;
    return AG_OK;
}

static ag_status check_defined(const ag_model *model, int graph, int32_t index) {
    const ag_value *value = &model->values[index];
    AG_REQUIRE(value->constant || value->graph == graph + 1,
               "value %d is read before its graph makes it", (int)index);
    return AG_OK;
}

static ag_status check_results(const ag_model *model, const ag_node *node, ag_store *entries) {
    const ag_view *const *inputs;
    ag_view results[AG_MAX_RESULTS];
    AG_TRY(ag_declared_inputs(model, node, entries, &inputs));
    AG_TRY(ag_infer_node(node, inputs, results));
    AG_REQUIRE(node->result_count == node->primitive->results, "it must have %d results",
               node->primitive->results);
    for (int i = 0; i < node->result_count; i++) {
        AG_TRY(ag_check_declared(&results[i], &model->values[node->results[i]].declared));
    }
    return AG_OK;
}

static ag_status check_node(ag_model *model, int graph, const ag_node *node, ag_store *entries) {
    for (int i = 0; i < node->input_count; i++) {
        AG_REQUIRE(node->inputs[i] >= 0 || !ag_is_control(node), "its input %d is absent", i);
        if (node->inputs[i] >= 0) AG_TRY(check_defined(model, graph, node->inputs[i]));
    }
    if (node->primitive == &ag_if_primitive) {
        AG_TRY(check_if(model, graph, node));
    } else if (node->primitive == &ag_loop_primitive) {
        AG_TRY(check_loop(model, graph, node));
    } else {
        AG_TRY(check_results(model, node, entries));
    }
    for (int i = 0; i < node->result_count; i++) {
        AG_TRY(define(model, graph, node->results[i], &node->label));
    }
    return AG_OK;
}

ag_status ag_check_graphs(ag_model *model, ag_store *entries) {
    for (int g = 0; g < model->graph_count; g++) {
        ag_graph *graph = &model->graphs[g];
        graph->depth = 1;
        for (int i = 0; i < graph->input_count; i++) {
            AG_TRY(define(model, g, graph->inputs[i], NULL));
        }
        for (int i = 0; i < graph->node_count; i++) {
            const ag_node *node = &graph->nodes[i].node;
            AG_TRY(ag_blame(&node->label, check_node(model, g, node, entries)));
        }
        for (int i = 0; i < graph->output_count; i++) {
            AG_TRY(check_defined(model, g, graph->outputs[i]));
        }
    }
    return AG_OK;
}
