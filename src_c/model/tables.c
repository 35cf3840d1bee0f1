// docs/architecture.md has the layout.
#include "model/tables.h"

#include <string.h>

#include "primitives/shapes.h"
#include "primitives/table.h"

#define LATER "needs a later armgemm"

typedef struct reader {
    const unsigned char *next;
    int64_t left;
    ag_region *region;
} reader;

typedef struct text {
    const char *start;
    int length;
} text;

// ---- Numbers and text

static ag_status read_unsigned(reader *in, int bytes, uint64_t *value) {
    AG_REQUIRE(in->left >= bytes, "the model's tables are cut short");
    *value = 0;
    for (int i = 0; i < bytes; i++) *value |= (uint64_t)in->next[i] << 8 * i;
    in->next += bytes;
    in->left -= bytes;
    return AG_OK;
}

static ag_status read_int32(reader *in, const char *name, int64_t low, int64_t high,
                            int32_t *value) {
    uint64_t bits;
    AG_TRY(read_unsigned(in, 4, &bits));
    *value = (int32_t)(uint32_t)bits;
    return ag_check_range(name, *value, low, high);
}

// The count of a list whose items take at least `item_bytes` each. So it cannot ask for memory out
// of proportion to the tables.
static ag_status read_count(reader *in, int item_bytes, int32_t *count) {
    AG_TRY(read_int32(in, "a count", 0, INT32_MAX, count));
    AG_REQUIRE(*count <= in->left / item_bytes, "the model's tables are cut short");
    return AG_OK;
}

static ag_status read_text(reader *in, text *value) {
    int32_t length;
    AG_TRY(read_count(in, 1, &length));
    *value = (text){(const char *)in->next, length};
    in->next += length;
    in->left -= length;
    return AG_OK;
}

static bool is_text(text given, const char *word) {
    return strlen(word) == (size_t)given.length && !memcmp(word, given.start, strlen(word));
}

static ag_status read_string(reader *in, const char **string) {
    text given;
    AG_TRY(read_text(in, &given));
    char *copy;
    AG_TAKE(copy, in->region, (int64_t)given.length + 1);
    *string = memcpy(copy, given.start, (size_t)given.length);
    return AG_OK;
}

static ag_status read_choice(reader *in, const char *name, const char *(*choice)(int64_t),
                             int64_t *index) {
    text given;
    AG_TRY(read_text(in, &given));
    for (*index = 0; choice(*index); ++*index) {
        if (is_text(given, choice(*index))) return AG_OK;
    }
    return ag_fail(AG_INVALID_VALUE, "the %s '%.*s' " LATER, name, given.length, given.start);
}

// ---- Primitives

static ag_status read_field_value(reader *in, const ag_field *field, char *member, int64_t index) {
    uint64_t bits;
    switch (field->kind) {
    case AG_INTEGER:
        AG_TRY(read_unsigned(in, 8, &bits));
        ((int64_t *)member)[index] = (int64_t)bits;
        return ag_check_range(field->name, (int64_t)bits, field->low, field->high);
    case AG_REAL:
        AG_TRY(read_unsigned(in, 4, &bits));
        memcpy((float *)member + index, &(uint32_t){(uint32_t)bits}, sizeof(float));
        return AG_OK;
    case AG_CHOICE: return read_choice(in, field->name, field->choice, (int64_t *)member + index);
    }
    AG_UNREACHABLE();
}

static ag_status read_attribute(reader *in, const ag_primitive *primitive, char *attributes) {
    static const char kinds[] = {[AG_INTEGER] = 'i', [AG_REAL] = 'r', [AG_CHOICE] = 'c'};
    text name;
    AG_TRY(read_text(in, &name));
    const ag_field *field = primitive->fields;
    while (field && field->name && !is_text(name, field->name)) field++;
    AG_REQUIRE(field && field->name, "the attribute '%.*s' of %s " LATER, name.length, name.start,
               primitive->name);
    uint64_t kind;
    int32_t count;
    AG_TRY(read_unsigned(in, 1, &kind));
    AG_TRY(read_count(in, 4, &count));
    AG_REQUIRE(kind == (uint64_t)kinds[field->kind], "%s has values of the wrong kind",
               field->name);
    char *member = attributes + field->offset;
    if (field->length == AG_ANY_LENGTH) {
        int64_t *values;
        AG_TAKE(values, in->region, count);
        *(ag_list *)member = (ag_list){.count = count, .integers = values};
        member = (char *)values;
    } else {
        AG_REQUIRE(count == field->length, "%s has %d values, but must have %d", field->name,
                   (int)count, field->length);
    }
    for (int64_t i = 0; i < count; i++) AG_TRY(read_field_value(in, field, member, i));
    return AG_OK;
}

static void set_defaults(const ag_field *fields, char *attributes) {
    for (const ag_field *field = fields; field && field->name; field++) {
        for (int i = 0; i < field->length; i++) {
            if (field->kind == AG_REAL) {
                ((float *)(attributes + field->offset))[i] = (float)field->fallback;
            } else {
                ((int64_t *)(attributes + field->offset))[i] = (int64_t)field->fallback;
            }
        }
    }
}

static ag_status read_primitive(reader *in, ag_node *node) {
    text name;
    AG_TRY(read_text(in, &name));
    node->primitive = ag_find_primitive(name.start, (size_t)name.length);
    AG_REQUIRE(node->primitive, "the primitive '%.*s' " LATER, name.length, name.start);
    char *attributes;
    AG_TAKE(attributes, in->region, (int64_t)node->primitive->attribute_bytes);
    node->attributes = attributes;
    set_defaults(node->primitive->fields, attributes);
    int32_t count;
    AG_TRY(read_count(in, 4, &count));
    for (int i = 0; i < count; i++) AG_TRY(read_attribute(in, node->primitive, attributes));
    return AG_OK;
}

ag_status ag_read_primitive(const void *encoded, int64_t bytes, ag_region *region, ag_node *node) {
    return read_primitive(&(reader){encoded, bytes, region}, node);
}

// ---- Values and graphs

static const char *type_name(int64_t index) { return ag_type_name((ag_type)index); }

static ag_status read_value(reader *in, ag_model *model, ag_value *value) {
    int64_t type;
    int32_t rank;
    AG_TRY(read_choice(in, "type", type_name, &type));
    AG_TRY(read_count(in, 8, &rank));
    AG_TRY(ag_check_rank(rank));
    *value = (ag_value){.declared = {.type = (ag_type)type, .rank = rank}, .slot = -1};
    for (int axis = 0; axis < rank; axis++) {
        uint64_t bits;
        AG_TRY(read_unsigned(in, 8, &bits));
        value->declared.shape[axis] = (int64_t)bits;
    }
    AG_TRY(ag_check_view_size(&value->declared));
    int32_t constant;
    AG_TRY(read_int32(in, "the index of a constant", -1, model->constant_count - 1, &constant));
    if (constant < 0) return AG_OK;
    value->constant = &model->constants[constant];
    const ag_view *given = &value->constant->view;
    AG_REQUIRE(given->type == value->declared.type && ag_have_same_shape(given, &value->declared),
               "constant %d is not what the tables declare", (int)constant);
    value->declared = *given;
    return AG_OK;
}

// A list of values, in which those from `low` = -1 on may be absent.
static ag_status read_values(reader *in, const ag_model *model, int low, const int32_t **list,
                             int *count) {
    int32_t length;
    int32_t *indices;
    AG_TRY(read_count(in, 4, &length));
    AG_TAKE(indices, in->region, length);
    for (int i = 0; i < length; i++) {
        AG_TRY(read_int32(in, "the index of a value", low, model->value_count - 1, &indices[i]));
    }
    *list = indices;
    *count = length;
    return AG_OK;
}

static ag_status read_node(reader *in, const ag_model *model, ag_node *node) {
    AG_TRY(read_string(in, &node->label.name));
    AG_TRY(read_string(in, &node->label.origin));
    AG_TRY(ag_blame(&node->label, read_primitive(in, node)));
    int32_t may_round;
    AG_TRY(read_int32(in, "may_round", 0, 1, &may_round));
    node->may_round = may_round;
    AG_TRY(read_values(in, model, -1, &node->inputs, &node->input_count));
    return read_values(in, model, 0, &node->results, &node->result_count);
}

static ag_status read_graph(reader *in, const ag_model *model, ag_graph *graph) {
    enum { MIN_NODE_BYTES = 28 };
    int32_t count;
    AG_TRY(read_values(in, model, 0, &graph->inputs, &graph->input_count));
    AG_TRY(read_count(in, MIN_NODE_BYTES, &count));
    AG_TAKE(graph->nodes, in->region, count);
    graph->node_count = count;
    for (int i = 0; i < count; i++) AG_TRY(read_node(in, model, &graph->nodes[i].node));
    return read_values(in, model, 0, &graph->outputs, &graph->output_count);
}

ag_status ag_read_tables(ag_model *model, const void *tables, int64_t bytes) {
    enum { MIN_VALUE_BYTES = 12, MIN_GRAPH_BYTES = 12 };
    reader in = {tables, bytes, &model->region};
    AG_TRY(read_count(&in, MIN_VALUE_BYTES, &model->value_count));
    AG_TAKE(model->values, in.region, model->value_count);
    for (int32_t i = 0; i < model->value_count; i++) {
        AG_TRY(read_value(&in, model, &model->values[i]));
    }
    int32_t count;
    AG_TRY(read_count(&in, MIN_GRAPH_BYTES, &count));
    AG_REQUIRE(count, "the model has no graph");
    AG_TAKE(model->graphs, in.region, count);
    model->graph_count = count;
    for (int i = 0; i < count; i++) AG_TRY(read_graph(&in, model, &model->graphs[i]));
    AG_REQUIRE(!in.left, "the model's tables go on after its last graph");
    return AG_OK;
}
