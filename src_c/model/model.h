// A model as C holds it: graphs of nodes, cut into segments.
#pragma once

#include "primitives/primitive.h"
#include "runtime/slab.h"

typedef struct ag_value {
    ag_view declared;       // its type, its rank, and those sizes that are fixed
    ag_constant *constant;  // or NULL
    int32_t graph;          // the index of the one that makes it, plus 1; 0 until one does
    const ag_label *maker;  // NULL for a constant or an input

    // See segments.c.
    int32_t level;     // the first segment that can read it
    bool is_given;     // no segment makes it: it is an input, or the result of an `if` or a `loop`
    bool is_early;     // its values are known while its segment is planned
    bool steers;       // some shape depends on its values
    int32_t slot;      // where a session keeps it between segments, or -1
    int32_t importer;  // the latest level that imports it, plus 1
} ag_value;

typedef struct ag_graph_node {
    ag_node node;
    bool is_early;               // it runs while its segment is planned
    struct ag_graph_node *next;  // in its segment
} ag_graph_node;

// A value that enters or leaves a segment.
typedef struct ag_crossing {
    int32_t value;
    int32_t slot;
    bool is_output;  // it leaves as an output of the graph: row-major, and of its declared type
    struct ag_crossing *next;
} ag_crossing;

// Nodes that can all be planned once their imports are there.
typedef struct ag_segment {
    int64_t index;  // among all of the model's
    ag_graph_node *nodes;
    ag_graph_node *controls;  // the `if` and `loop` nodes, which run after the others
    ag_crossing *imports;
    ag_crossing *exports;
    int import_count;
    int export_count;
} ag_segment;

typedef struct ag_graph {
    const int32_t *inputs;
    int input_count;
    const int32_t *outputs;
    int output_count;
    ag_graph_node *nodes;  // each comes after those that make its inputs
    int node_count;

    int depth;  // of the graphs that it runs, counting itself
    bool is_used;
    ag_segment *segments;
    int segment_count;
    int32_t first_output_slot;
} ag_graph;

struct ag_model {
    ag_region region;
    ag_model_info info;
    ag_port *ports;        // the inputs, and then the outputs
    ag_model_parts parts;  // its own copy of the tables, and the precision
    bool owns_constants;
    ag_slab slab;

    ag_value *values;
    int32_t value_count;
    ag_constant *constants;
    int64_t constant_count;
    ag_graph *graphs;  // each comes after those that it runs, so the last is the model's own
    int graph_count;
    bool rounds;
    int32_t slot_count;
    int64_t segment_count;
};

static inline const ag_graph *ag_main_graph(const ag_model *model) {
    return &model->graphs[model->graph_count - 1];
}

// The entries that a node's primitive gets for its inputs.
static inline int ag_input_entries(const ag_node *node) {
    return node->input_count > AG_MAX_NAMED_INPUTS ? node->input_count : AG_MAX_NAMED_INPUTS;
}
