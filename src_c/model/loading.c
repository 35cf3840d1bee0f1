// Makes a model of its parts: reads and checks the tables, packs the weights, and finds the
// segments.
#include <stdlib.h>
#include <string.h>

#include "model/checks.h"
#include "model/segments.h"
#include "model/tables.h"
#include "primitives/packing.h"
#include "primitives/shapes.h"
#include "runtime/cpu.h"
#include "runtime/memory.h"

typedef struct loader {
    ag_model *model;
    const ag_model_parts *parts;
    // For each constant, the reads of it that have not been packed. It is released when none is
    // left.
    int64_t *reads;
    ag_region region;
    ag_store entries;
} loader;

static void count_reads(loader *load, const int32_t *values, int count) {
    for (int i = 0; i < count; i++) {
        const ag_constant *constant =
            values[i] < 0 ? NULL : load->model->values[values[i]].constant;
        if (constant) load->reads[constant - load->model->constants]++;
    }
}

static ag_status load_node(loader *load, ag_node *node) {
    ag_model *model = load->model;
    if (!node->primitive->load) return AG_OK;
    const ag_view *const *inputs;
    AG_TRY(ag_declared_inputs(model, node, &load->entries, &inputs));
    ag_constant *constants[AG_MAX_NAMED_INPUTS] = {NULL};
    for (int i = 0; i < AG_MAX_NAMED_INPUTS; i++) {
        if (inputs[i]) constants[i] = model->values[node->inputs[i]].constant;
    }
    AG_TRY(node->primitive->load(node, inputs,
                                 &(ag_loading){&model->region, model->rounds, constants}));
    for (int i = 0; i < AG_MAX_NAMED_INPUTS; i++) {
        if (!(node->packed_inputs >> i & 1)) continue;
        const int64_t index = constants[i] - model->constants;
        if (--load->reads[index]) continue;
        constants[i]->buffer.address = NULL;
        load->parts->release(load->parts->context, index);
    }
    return AG_OK;
}

static ag_status load_graphs(loader *load) {
    ag_model *model = load->model;
    AG_TAKE(load->reads, &load->region, model->constant_count);
    for (const ag_graph *graph = model->graphs; graph <= ag_main_graph(model); graph++) {
        count_reads(load, graph->outputs, graph->output_count);
        for (int n = 0; n < graph->node_count; n++) {
            count_reads(load, graph->nodes[n].node.inputs, graph->nodes[n].node.input_count);
        }
    }
    for (ag_graph *graph = model->graphs; graph <= ag_main_graph(model); graph++) {
        for (int n = 0; n < graph->node_count; n++) {
            ag_node *node = &graph->nodes[n].node;
            AG_TRY(ag_blame(&node->label, load_node(load, node)));
        }
        AG_TRY(ag_cut_into_segments(model, graph));
    }
    return AG_OK;
}

static ag_status fill_model(loader *load) {
    ag_model *model = load->model;
    const ag_model_parts *parts = load->parts;
    model->rounds = parts->rounds;
    AG_TAKE(model->constants, &model->region, parts->constant_count);
    model->constant_count = parts->constant_count;
    for (int64_t i = 0; i < parts->constant_count; i++) {
        ag_constant *constant = &model->constants[i];
        constant->buffer.home = AG_CONSTANT;
        ag_view_array(&constant->view, &constant->buffer, &parts->constants[i]);
    }
    AG_TRY(ag_read_tables(model, parts->tables, parts->table_bytes));
    AG_TRY(ag_check_graphs(model, &load->entries));
    return load_graphs(load);
}

ag_status ag_model_from_parts(const ag_model_parts *parts, ag_model **model) {
    AG_TRY(ag_cpu_init());
    void *memory;
    AG_TRY(ag_allocate(sizeof(ag_model), &memory));
    loader load = {.model = memset(memory, 0, sizeof(ag_model)), .parts = parts};
    const ag_status status = fill_model(&load);
    ag_free_region(&load.region);
    free(load.entries.memory);
    if (status == AG_OK) {
        *model = load.model;
    } else {
        ag_model_destroy(load.model);
    }
    return status;
}

ag_status ag_model_unpack(const ag_model *model, int64_t constant, const ag_array *out) {
    AG_TRY(ag_check_range("constant", constant, 0, model->constant_count - 1));
    const ag_constant *packed = &model->constants[constant];
    ag_buffer buffer = {.home = AG_OUTSIDE};
    ag_view view;
    ag_view_array(&view, &buffer, out);
    AG_REQUIRE(packed->packings && ag_have_same_shape(&view, &packed->view),
               "constant %" PRId64 " is not packed with that shape", constant);
    return ag_unpack_constant(packed, &view);
}

void ag_model_destroy(ag_model *model) {
    if (!model) return;
    for (int64_t i = 0; i < model->constant_count; i++) ag_free_packings(&model->constants[i]);
    ag_free_region(&model->region);
    free(model);
}
