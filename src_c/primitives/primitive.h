// A primitive is a kind of node: what it means, what it makes of shapes, and the steps that it
// takes.
#pragma once

#include "primitives/attributes.h"
#include "steps/builder.h"

enum { AG_MAX_INPUTS = 1 << 24, AG_ALL_INPUTS = -1 };

typedef struct ag_node {
    const struct ag_primitive *primitive;
    const void *attributes;
    ag_label label;
    bool may_round;  // its float32 results may be stored as float16

    // Indices of the model's values. An input that is absent has -1.
    const int32_t *inputs;
    int input_count;
    const int32_t *results;
    int result_count;

    // What `load` made of its constants, and the inputs whose values that leaves unread, as bits.
    void *loaded;
    unsigned packed_inputs;
} ag_node;

typedef struct ag_constant {
    ag_view view;
    ag_buffer buffer;             // whose address is NULL once it is released
    struct ag_packing *packings;  // of it, as the weights of layers
} ag_constant;

typedef struct ag_loading {
    ag_region *region;              // the model's
    bool rounds;                    // layers that may be float16 are to be so
    ag_constant *const *constants;  // for each of the node's inputs; NULL if it is none
} ag_loading;

// Its functions get an entry for each input that it may have, which is NULL if that is absent.
typedef struct ag_primitive {
    const char *name;  // as in the tables; its meaning never changes
    const ag_field *fields;
    size_t attribute_bytes;
    int min_inputs;  // none of which may be absent
    int max_inputs;
    int results;
    unsigned by_value;  // the inputs whose values decide the results' shapes, as bits
    bool reads_only_shapes;

    // Checks the inputs, and sets the results' types and shapes. Any size may be open, and a value
    // may be unknown, except when a plan is made. So this is all the checking that `plan` needs.
    ag_status (*infer)(const ag_node *node, const ag_view *const *inputs, ag_view *results);
    // Prepares what does not depend on sizes, once. May be NULL.
    ag_status (*load)(ag_node *node, const ag_view *const *inputs, const ag_loading *loading);
    // Makes views of the results that were inferred, and adds the steps that fill them. Here a
    // float32 input may be stored as float16.
    void (*plan)(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                 ag_view *results);
} ag_primitive;

// The most entries that a primitive with a fixed list of inputs gets.
enum { AG_MAX_NAMED_INPUTS = 16 };

static inline bool ag_is_by_value(const ag_primitive *primitive, int input) {
    return input < AG_MAX_NAMED_INPUTS && primitive->by_value >> input & 1;
}

#define AG_ATTRIBUTES(type, list) .fields = list, .attribute_bytes = sizeof(type)
