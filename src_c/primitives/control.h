// The primitives that run other graphs of the model. They take no steps: a session runs them
// between segments, and their results have whatever shapes those graphs give.
#pragma once

#include "primitives/primitive.h"

// if(condition, inputs...) gives the outputs of one of two graphs, both of which take the inputs.
typedef struct ag_if_attributes {
    int64_t branches[2];  // for false, and for true
} ag_if_attributes;

// loop(trips, condition, carried..., inputs...) runs its body while the condition holds, at most
// `trips` times. The body takes the int64 number of the trip, the condition, the carried values and
// the inputs. It gives the next condition, the next carried values, and any more outputs. The
// results are the last carried values, and then each of those outputs, stacked along a new first
// axis.
typedef struct ag_loop_attributes {
    int64_t body;
    int64_t carried;  // how many
} ag_loop_attributes;

enum { AG_LOOP_TRIPS, AG_LOOP_CONDITION, AG_LOOP_CARRIED };

extern const ag_primitive ag_if_primitive;
extern const ag_primitive ag_loop_primitive;

static inline bool ag_is_control(const ag_node *node) {
    return node->primitive == &ag_if_primitive || node->primitive == &ag_loop_primitive;
}
