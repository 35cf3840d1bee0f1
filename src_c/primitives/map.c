// map(inputs...): an expression of the inputs' elements, which broadcast to one shape.
//
// `functions` lists its terms, and its value is that of the last. `operands` has those of each term
// in turn, where the inputs are numbered first and then the terms. `types` has one for each cast.
#include "steps/map.h"

#include "primitives/shapes.h"

typedef struct map_attributes {
    ag_list functions;
    ag_list operands;
    ag_list types;
} map_attributes;

static const char *type_name(int64_t index) { return ag_type_name((ag_type)index); }

static const ag_field map_fields[] = {
    AG_CHOICES_FIELD("functions", map_attributes, functions, ag_function_name),
    AG_INTEGERS_FIELD("operands", map_attributes, operands, 0, AG_MAX_MAPPED + AG_MAX_TERMS),
    AG_CHOICES_FIELD("types", map_attributes, types, type_name),
    {0}};

static ag_status read_expression(const ag_node *node, const ag_type *input_types,
                                 ag_expression *expression) {
    const map_attributes *given = node->attributes;
    AG_TRY(ag_check_range("the number of terms", given->functions.count, 1, AG_MAX_TERMS));
    *expression = (ag_expression){.input_count = node->input_count,
                                  .term_count = (int)given->functions.count};
    int64_t operands_read = 0;
    int64_t types_read = 0;
    for (int t = 0; t < expression->term_count; t++) {
        ag_term *term = &expression->terms[t];
        term->function = (ag_function)given->functions.integers[t];
        ag_type types[AG_MAX_ROW_INPUTS];
        for (int i = 0; i < ag_function_operands(term->function); i++) {
            AG_REQUIRE(operands_read < given->operands.count, "a term lacks an operand");
            const int operand = (int)given->operands.integers[operands_read++];
            const int earlier = operand - node->input_count;
            AG_REQUIRE(earlier < t, "a term reads one that does not come before it");
            term->operands[i] = (int8_t)operand;
            types[i] = earlier < 0 ? input_types[operand] : expression->terms[earlier].type;
        }
        if (term->function == AG_MAP_CAST) {
            AG_REQUIRE(types_read < given->types.count, "a cast lacks its type");
            term->type = (ag_type)given->types.integers[types_read++];
        }
        AG_TRY(ag_infer_term(term, types));
    }
    return AG_OK;
}

static ag_status expression_of(const ag_node *node, const ag_view *const *inputs,
                               ag_expression *expression) {
    AG_TRY(ag_check_range("the number of inputs", node->input_count, 1, AG_MAX_MAPPED));
    ag_type types[AG_MAX_MAPPED];
    for (int i = 0; i < node->input_count; i++) types[i] = inputs[i]->type;
    return read_expression(node, types, expression);
}

static ag_status infer(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    ag_expression expression;
    AG_TRY(expression_of(node, inputs, &expression));
    result->type = expression.terms[expression.term_count - 1].type;
    for (int i = 0; i < node->input_count; i++) AG_TRY(ag_broadcast_with(result, inputs[i]));
    return AG_OK;
}

// The terms' types follow from those that the inputs are declared with, which a plan does not see.
static ag_status load(ag_node *node, const ag_view *const *inputs, const ag_loading *loading) {
    ag_expression *expression;
    AG_TAKE(expression, loading->region, 1);
    node->loaded = expression;
    return expression_of(node, inputs, expression);
}

static void plan(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                 ag_view *result) {
    const int count = node->input_count;
    *result = ag_new_tensor(builder, result, ag_stored_type(builder, result, inputs, count),
                            ag_order_of_largest(result, inputs, count));
    ag_emit_map(builder, node->loaded, result, inputs);
}

const ag_primitive ag_map_primitive = {.name = "map",
                                       AG_ATTRIBUTES(map_attributes, map_fields),
                                       .min_inputs = 1,
                                       .max_inputs = AG_ALL_INPUTS,
                                       .results = 1,
                                       .infer = infer,
                                       .load = load,
                                       .plan = plan};
