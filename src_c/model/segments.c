// Each node goes into the first segment that can plan it, and the index of that is its "level". A
// network whose shapes follow from those of its inputs is all level 0.
//
// A segment is planned for the shapes of its imports, and for the values of those that "steer".
// Its nodes that read only such values, constants and shapes are "early": they run while it is
// planned, and so the shapes that depend on them need no further segment.
#include "model/segments.h"

#include "primitives/control.h"
#include "runtime/integers.h"

// ---- Levels

static bool is_short_list(const ag_value *value) {
    const int64_t elements = ag_view_elements(&value->declared);
    return !ag_is_real(value->declared.type) && 0 <= elements &&
           elements <= AG_MAX_STEERING_ELEMENTS;
}

// Arithmetic on sizes steers too, which saves it a segment of its own. That on a model's data must
// not, or each new input would need a new plan.
static void mark_steering(ag_model *model, const ag_graph *graph) {
    for (int n = graph->node_count - 1; n >= 0; n--) {
        const ag_node *node = &graph->nodes[n].node;
        if (ag_is_control(node) || node->primitive->reads_only_shapes) continue;
        const bool passes_on = node->result_count == 1 && model->values[node->results[0]].steers;
        bool reads_only_lists = true;
        for (int i = 0; i < node->input_count; i++) {
            const ag_value *value = node->inputs[i] < 0 ? NULL : &model->values[node->inputs[i]];
            reads_only_lists &= !value || value->constant || is_short_list(value);
        }
        for (int i = 0; i < node->input_count; i++) {
            const bool steers =
                ag_is_by_value(node->primitive, i) || (passes_on && reads_only_lists);
            if (steers && node->inputs[i] >= 0) model->values[node->inputs[i]].steers = true;
        }
    }
}

static bool is_imported(const ag_value *value, int32_t level) {
    return !value->constant && (value->is_given || value->level < level);
}

static bool is_known(const ag_value *value, int32_t level) {
    return value->constant || (is_imported(value, level) ? value->steers : value->is_early);
}

// Sets the levels of its results, and returns its own.
static int32_t place_node(ag_model *model, ag_graph_node *placed) {
    const ag_node *node = &placed->node;
    int32_t level = 0;
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i] < 0) continue;
        const ag_value *value = &model->values[node->inputs[i]];
        const bool must_wait = ag_is_by_value(node->primitive, i) && !is_known(value, value->level);
        level = (int32_t)ag_max(level, value->level + must_wait);
    }
    bool reads_known = true;
    for (int i = 0; i < node->input_count; i++) {
        reads_known &= node->inputs[i] < 0 || is_known(&model->values[node->inputs[i]], level);
    }
    const bool is_control = ag_is_control(node);
    placed->is_early = !is_control && (reads_known || node->primitive->reads_only_shapes);
    for (int i = 0; i < node->result_count; i++) {
        ag_value *result = &model->values[node->results[i]];
        result->level = level + is_control;
        result->is_given = is_control;
        result->is_early = placed->is_early;
    }
    return level;
}

// ---- Crossings

static ag_status add_crossing(ag_model *model, ag_crossing **list, int *count, ag_crossing given) {
    ag_crossing *crossing;
    AG_TAKE(crossing, &model->region, 1);
    *crossing = given;
    crossing->next = *list;
    *list = crossing;
    ++*count;
    return AG_OK;
}

// Gives a value a slot, which its own segment fills if it has one.
static ag_status keep(ag_model *model, ag_graph *graph, int32_t index) {
    ag_value *value = &model->values[index];
    if (value->slot >= 0 || value->constant) return AG_OK;
    value->slot = model->slot_count++;
    if (value->is_given) return AG_OK;
    ag_segment *maker = &graph->segments[value->level];
    return add_crossing(model, &maker->exports, &maker->export_count,
                        (ag_crossing){.value = index, .slot = value->slot});
}

// Levels must ask in their order.
static ag_status read_at(ag_model *model, ag_graph *graph, int32_t level, int32_t index) {
    ag_value *value = index < 0 ? NULL : &model->values[index];
    if (!value || !is_imported(value, level) || value->importer == level + 1) return AG_OK;
    value->importer = level + 1;
    AG_TRY(keep(model, graph, index));
    ag_segment *reader = &graph->segments[level];
    return add_crossing(model, &reader->imports, &reader->import_count,
                        (ag_crossing){.value = index, .slot = value->slot});
}

static ag_status connect_level(ag_model *model, ag_graph *graph, int32_t level) {
    const ag_segment *segment = &graph->segments[level];
    for (const ag_crossing *export = segment->exports; export; export = export->next) {
        AG_TRY(read_at(model, graph, level, export->value));
    }
    for (const ag_graph_node *each = segment->nodes; each; each = each->next) {
        for (int i = 0; i < each->node.input_count; i++) {
            AG_TRY(read_at(model, graph, level, each->node.inputs[i]));
        }
    }
    for (const ag_graph_node *each = segment->controls; each; each = each->next) {
        const ag_node *node = &each->node;
        for (int i = 0; i < node->input_count; i++) AG_TRY(keep(model, graph, node->inputs[i]));
        for (int i = 0; i < node->result_count; i++) AG_TRY(keep(model, graph, node->results[i]));
    }
    return AG_OK;
}

ag_status ag_cut_into_segments(ag_model *model, ag_graph *graph) {
    for (int i = 0; i < graph->input_count; i++) {
        model->values[graph->inputs[i]].is_given = true;
        AG_TRY(keep(model, graph, graph->inputs[i]));
    }
    mark_steering(model, graph);
    int32_t *levels;
    AG_TAKE(levels, &model->region, graph->node_count);
    graph->segment_count = 1;
    for (int n = 0; n < graph->node_count; n++) {
        levels[n] = place_node(model, &graph->nodes[n]);
        const int needed = levels[n] + 1 + ag_is_control(&graph->nodes[n].node);
        graph->segment_count = (int)ag_max(graph->segment_count, needed);
    }
    AG_TAKE(graph->segments, &model->region, graph->segment_count);
    for (int n = graph->node_count - 1; n >= 0; n--) {
        ag_graph_node *node = &graph->nodes[n];
        ag_segment *segment = &graph->segments[levels[n]];
        ag_graph_node **list = ag_is_control(&node->node) ? &segment->controls : &segment->nodes;
        node->next = *list;
        *list = node;
    }
    graph->first_output_slot = model->slot_count;
    model->slot_count += graph->output_count;
    for (int i = graph->output_count - 1; i >= 0; i--) {
        ag_segment *maker = &graph->segments[model->values[graph->outputs[i]].level];
        const ag_crossing output = {
            .value = graph->outputs[i], .slot = graph->first_output_slot + i, .is_output = true};
        AG_TRY(add_crossing(model, &maker->exports, &maker->export_count, output));
    }
    for (int level = 0; level < graph->segment_count; level++) {
        graph->segments[level].index = model->segment_count++;
        AG_TRY(connect_level(model, graph, level));
    }
    return AG_OK;
}
