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
#include "runtime/integers.h"
#include "runtime/memory.h"
#include "steps/limits.h"
#include "tensor/copy.h"

typedef struct loader {
    ag_model *model;
    const ag_model_parts *parts;
    // For each constant, the reads of it that have not been packed. It is released when none is
    // left.
    int64_t *reads;
    ag_region region;
    ag_store entries;
    // A fresh page costs more than reading and packing what it holds. So the weights that are let
    // go as soon as they are packed all pass through this memory, one at a time.
    ag_store staging;
} loader;

// Inference may read a constant this small, so it is fetched at once. A larger one waits for its
// first reader, so that a file's weights are not all held both plain and packed.
enum { MAX_EAGER_BYTES = 4096 };

static ag_status fetch_into(loader *load, ag_constant *constant, void *memory) {
    constant->buffer.address = memory;
    constant->buffer.home = AG_CONSTANT;
    return load->parts->fetch(load->parts->context, constant - load->model->constants, memory,
                              constant->buffer.bytes);
}

static ag_status fetch(loader *load, ag_constant *constant) {
    if (constant->buffer.home == AG_CONSTANT) return AG_OK;
    void *memory;
    AG_TRY(ag_allocate(constant->buffer.bytes, &memory));
    return fetch_into(load, constant, memory);
}

static void give_back(void *memory, int64_t bytes) {
    free(memory);
    ag_swap_allowance(ag_get_allowance() + (double)bytes);
}

static void release(loader *load, ag_constant *constant) {
    if (!load->model->owns_constants) {
        load->parts->release(load->parts->context, constant - load->model->constants);
    } else if (constant->buffer.address != load->staging.memory) {
        give_back(constant->buffer.address, constant->buffer.bytes);
    }
    constant->buffer.address = NULL;
}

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
    for (int i = 0; i < AG_MAX_NAMED_INPUTS; i++) {
        if (constants[i]) AG_TRY(fetch(load, constants[i]));
    }
    const ag_loading loading = {
        .region = &model->region, .rounds = model->rounds, .constants = constants};
    AG_TRY(node->primitive->load(node, inputs, &loading));
    for (int i = 0; i < AG_MAX_NAMED_INPUTS; i++) {
        const bool is_packed = node->packed_inputs >> i & 1;
        if (is_packed && !--load->reads[constants[i] - model->constants]) {
            release(load, constants[i]);
        }
    }
    return AG_OK;
}

// ---- Staging

// An unfetched constant that only this node reads, and so may pack and let go. NULL if none is.
static ag_constant *constant_to_stage(const loader *load, const ag_node *node) {
    const int count = node->primitive->load ? node->input_count : 0;
    for (int i = 0; i < count; i++) {
        const int32_t value = node->inputs[i];
        ag_constant *constant = value < 0 ? NULL : load->model->values[value].constant;
        if (!constant || constant->buffer.home == AG_CONSTANT) continue;
        if (load->reads[constant - load->model->constants] == 1) return constant;
    }
    return NULL;
}

// The staging buffer takes the largest weight, and the slab about all of them once they are packed.
static ag_status allocate_for_weights(loader *load) {
    ag_model *model = load->model;
    int64_t largest = 0;
    int64_t total = 0;
    for (const ag_graph *graph = model->graphs; graph <= ag_main_graph(model); graph++) {
        for (int n = 0; n < graph->node_count; n++) {
            const ag_constant *constant = constant_to_stage(load, &graph->nodes[n].node);
            if (!constant) continue;
            largest = ag_max(largest, constant->buffer.bytes);
            total += constant->buffer.bytes;
        }
    }
    // Packing adds biases and padding. What does not fit is allocated by itself.
    AG_TRY(ag_allocate_slab(&model->slab, (total + total / 16) / (model->rounds ? 2 : 1)));
    return ag_grow(&load->staging, largest, 0);
}

// If the node turns out not to pack the constant, that moves to memory of its own.
static ag_status stage_and_load(loader *load, ag_node *node) {
    ag_constant *staged = constant_to_stage(load, node);
    if (!staged) return load_node(load, node);
    ag_buffer *buffer = &staged->buffer;
    AG_ASSERT(buffer->bytes <= load->staging.bytes);
    ag_status status = fetch_into(load, staged, load->staging.memory);
    if (status == AG_OK) status = load_node(load, node);
    const bool is_kept = buffer->address;
    buffer->address = NULL;
    if (status != AG_OK || !is_kept) return status;
    void *memory;
    AG_TRY(ag_allocate(buffer->bytes, &memory));
    buffer->address = memcpy(memory, load->staging.memory, (size_t)buffer->bytes);
    return AG_OK;
}

// ---- The whole model

static ag_status load_graphs(loader *load) {
    ag_model *model = load->model;
    AG_TAKE(load->reads, &load->region, model->constant_count);
    for (const ag_graph *graph = model->graphs; graph <= ag_main_graph(model); graph++) {
        count_reads(load, graph->outputs, graph->output_count);
        for (int n = 0; n < graph->node_count; n++) {
            count_reads(load, graph->nodes[n].node.inputs, graph->nodes[n].node.input_count);
        }
    }
    AG_TRY(allocate_for_weights(load));
    for (ag_graph *graph = model->graphs; graph <= ag_main_graph(model); graph++) {
        for (int n = 0; n < graph->node_count; n++) {
            ag_node *node = &graph->nodes[n].node;
            AG_TRY(ag_blame(&node->label, stage_and_load(load, node)));
        }
        AG_TRY(ag_cut_into_segments(model, graph));
    }
    give_back(load->staging.memory, load->staging.bytes);
    load->staging = (ag_store){0};
    return AG_OK;
}

static int64_t stored_bytes(const ag_view *view) {
    int64_t bytes = ag_type_bytes(view->type);
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->strides[axis] || !view->shape[axis]) bytes *= view->shape[axis];
    }
    return bytes;
}

static ag_status take_constants(loader *load) {
    ag_model *model = load->model;
    const ag_model_parts *parts = load->parts;
    AG_TAKE(model->constants, &model->region, parts->constant_count);
    model->constant_count = parts->constant_count;
    model->owns_constants = parts->fetch;
    double total = 0;
    for (int64_t i = 0; i < parts->constant_count; i++) {
        ag_constant *constant = &model->constants[i];
        ag_view_array(&constant->view, &constant->buffer, &parts->constants[i]);
        constant->buffer.home = parts->fetch ? AG_OUTSIDE : AG_CONSTANT;
        if (!parts->fetch) continue;
        constant->buffer.bytes = stored_bytes(&constant->view);
        total += (double)constant->buffer.bytes;
        AG_TRY(ag_check_bytes("the constants", total));
        if (constant->buffer.bytes <= MAX_EAGER_BYTES) AG_TRY(fetch(load, constant));
    }
    return AG_OK;
}

static ag_status list_ports(ag_model *model) {
    static const char *const unnamed[AG_VIEW_RANK] = {"", "", "", "", "", "", "", ""};
    const ag_graph *graph = ag_main_graph(model);
    AG_TAKE(model->ports, &model->region, (int64_t)graph->input_count + graph->output_count);
    model->info = (ag_model_info){.inputs = model->ports,
                                  .input_count = graph->input_count,
                                  .outputs = model->ports + graph->input_count,
                                  .output_count = graph->output_count};
    for (int64_t i = 0; i < model->info.input_count + model->info.output_count; i++) {
        const int64_t output = i - graph->input_count;
        const int32_t value = output < 0 ? graph->inputs[i] : graph->outputs[output];
        const ag_view *declared = &model->values[value].declared;
        model->ports[i] = (ag_port){.name = "",
                                    .type = declared->type,
                                    .rank = declared->rank,
                                    .shape = declared->shape,
                                    .size_names = unnamed};
    }
    return AG_OK;
}

static ag_status fill_model(loader *load) {
    ag_model *model = load->model;
    const ag_model_parts *parts = load->parts;
    char *tables;
    AG_TAKE(tables, &model->region, parts->table_bytes);
    model->parts =
        (ag_model_parts){.tables = memcpy(tables, parts->tables, (size_t)parts->table_bytes),
                         .table_bytes = parts->table_bytes,
                         .constant_count = parts->constant_count,
                         .precision = parts->precision};
    model->rounds =
        parts->precision == AG_IN_HALF || (parts->precision == AG_HALF_IF_FASTER && ag_f16);
    AG_TRY(take_constants(load));
    AG_TRY(ag_read_tables(model, parts->tables, parts->table_bytes));
    AG_TRY(ag_check_graphs(model, &load->entries));
    AG_TRY(load_graphs(load));
    for (int64_t i = 0; i < model->constant_count; i++) AG_TRY(fetch(load, &model->constants[i]));
    return list_ports(model);
}

ag_status ag_model_from_parts(const ag_model_parts *parts, ag_model **model) {
    AG_TRY(ag_cpu_init());
    void *memory;
    AG_TRY(ag_allocate(sizeof(ag_model), &memory));
    loader load = {.model = memset(memory, 0, sizeof(ag_model)), .parts = parts};
    const double outer_allowance = ag_swap_allowance(ag_get_model_limits().max_bytes);
    ag_use_slab(&load.model->slab);
    const ag_status status = fill_model(&load);
    ag_use_slab(NULL);
    ag_swap_allowance(outer_allowance);
    ag_free_region(&load.region);
    free(load.entries.memory);
    free(load.staging.memory);
    if (status == AG_OK) {
        *model = load.model;
    } else {
        ag_model_destroy(load.model);
    }
    return status;
}

const char *ag_precision_name(int64_t index) {
    switch ((ag_precision)index) {
    case AG_IN_FULL: return "float32";
    case AG_IN_HALF: return "float16";
    case AG_HALF_IF_FASTER: return "auto";
    case AG_AS_SAVED: break;
    }
    return NULL;
}

const ag_model_info *ag_model_get_info(const ag_model *model) {
    return model ? &model->info : NULL;
}

ag_model_parts ag_model_get_parts(const ag_model *model) { return model->parts; }

ag_array ag_model_constant(const ag_model *model, int64_t constant) {
    AG_ASSERT(0 <= constant && constant < model->constant_count);
    ag_view view = model->constants[constant].view;
    if (!view.buffer->address) view.buffer = NULL;
    return ag_array_of(&view);
}

ag_status ag_model_read_constant(const ag_model *model, int64_t constant, const ag_array *out) {
    const ag_constant *kept = &model->constants[constant];
    ag_buffer buffer = {.home = AG_OUTSIDE};
    ag_view view;
    ag_view_array(&view, &buffer, out);
    AG_ASSERT(view.type == kept->view.type && ag_have_same_shape(&view, &kept->view));
    if (!kept->buffer.address) return ag_unpack_constant(kept, &view);
    ag_tensor tensors[2];
    return ag_copy_tensor(ag_tensor_of(&view, &tensors[0]), ag_tensor_of(&kept->view, &tensors[1]));
}

void ag_model_destroy(ag_model *model) {
    if (!model) return;
    for (int64_t i = 0; i < model->constant_count; i++) {
        ag_free_packings(&model->constants[i]);
        if (model->owns_constants) free(model->constants[i].buffer.address);
    }
    free(model->slab.memory);
    ag_free_region(&model->region);
    free(model);
}
