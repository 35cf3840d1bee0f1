// docs/format.md has the layout.
#include "model/tables.h"

#include "model/reader.h"
#include "primitives/table.h"

// ---- Primitives

static ag_status read_primitive(ag_reader *in, ag_node *node) {
    ag_text name;
    AG_TRY(ag_read_text(in, &name));
    const ag_primitive *primitive = ag_find_primitive(name.start, (size_t)name.length);
    AG_REQUIRE(primitive, "the primitive '%.*s' " AG_NEEDS_LATER, name.length, name.start);
    node->primitive = primitive;
    return ag_read_attributes(in, primitive->name, primitive->fields, primitive->attribute_bytes,
                              &node->attributes);
}

ag_status ag_read_primitive(const void *encoded, int64_t bytes, ag_region *region, ag_node *node) {
    return read_primitive(&(ag_reader){encoded, bytes, region}, node);
}

// ---- Values and graphs

static ag_status read_value(ag_reader *in, ag_model *model, ag_value *value) {
    value->slot = -1;
    AG_TRY(ag_read_kind(in, &value->declared));
    int32_t constant;
    AG_TRY(ag_read_int32(in, "the index of a constant", -1, model->constant_count - 1, &constant));
    if (constant < 0) return AG_OK;
    value->constant = &model->constants[constant];
    const ag_view *given = &value->constant->view;
    AG_REQUIRE(given->type == value->declared.type && ag_have_same_shape(given, &value->declared),
               "constant %d is not what the tables declare", (int)constant);
    value->declared = *given;
    return AG_OK;
}

// A list of values, in which those from `low` = -1 on may be absent.
static ag_status read_values(ag_reader *in, const ag_model *model, int low, const int32_t **list,
                             int *count) {
    int32_t length;
    int32_t *indices;
    AG_TRY(ag_read_count(in, 4, &length));
    AG_TAKE(indices, in->region, length);
    for (int i = 0; i < length; i++) {
        AG_TRY(ag_read_int32(in, "the index of a value", low, model->value_count - 1, &indices[i]));
    }
    *list = indices;
    *count = length;
    return AG_OK;
}

static ag_status read_node(ag_reader *in, const ag_model *model, ag_node *node) {
    AG_TRY(ag_read_string(in, &node->label.name, NULL));
    AG_TRY(ag_read_string(in, &node->label.origin, NULL));
    AG_TRY(ag_blame(&node->label, read_primitive(in, node)));
    int32_t may_round;
    AG_TRY(ag_read_int32(in, "may_round", 0, 1, &may_round));
    node->may_round = may_round;
    AG_TRY(read_values(in, model, -1, &node->inputs, &node->input_count));
    return read_values(in, model, 0, &node->results, &node->result_count);
}

static ag_status read_graph(ag_reader *in, const ag_model *model, ag_graph *graph) {
    enum { MIN_NODE_BYTES = 28 };
    int32_t count;
    AG_TRY(read_values(in, model, 0, &graph->inputs, &graph->input_count));
    AG_TRY(ag_read_count(in, MIN_NODE_BYTES, &count));
    AG_TAKE(graph->nodes, in->region, count);
    graph->node_count = count;
    for (int i = 0; i < count; i++) AG_TRY(read_node(in, model, &graph->nodes[i].node));
    return read_values(in, model, 0, &graph->outputs, &graph->output_count);
}

ag_status ag_read_tables(ag_model *model, const void *tables, int64_t bytes) {
    enum { MIN_VALUE_BYTES = 12, MIN_GRAPH_BYTES = 12 };
    ag_reader in = {tables, bytes, &model->region};
    AG_TRY(ag_read_count(&in, MIN_VALUE_BYTES, &model->value_count));
    AG_TAKE(model->values, in.region, model->value_count);
    for (int32_t i = 0; i < model->value_count; i++) {
        AG_TRY(read_value(&in, model, &model->values[i]));
    }
    int32_t count;
    AG_TRY(ag_read_count(&in, MIN_GRAPH_BYTES, &count));
    AG_REQUIRE(count, "the model has no graph");
    AG_TAKE(model->graphs, in.region, count);
    model->graph_count = count;
    for (int i = 0; i < count; i++) AG_TRY(read_graph(&in, model, &model->graphs[i]));
    AG_REQUIRE(!in.left, "the model's tables go on after its last graph");
    return AG_OK;
}
