// The attributes of a primitive that applies an activation to its result.
#pragma once

#include <math.h>

#include "primitives/attributes.h"
#include "steps/layer.h"

typedef struct ag_activation_attributes {
    int64_t kind;
    float low;
    float high;
    float slope;
} ag_activation_attributes;

// The fields of a struct whose member `activation` is one.
#define AG_ACTIVATION_FIELDS(type)                                            \
    AG_CHOICE_FIELD("activation", type, activation.kind, ag_activation_name), \
        AG_REAL_FIELD("low", type, activation.low, -INFINITY),                \
        AG_REAL_FIELD("high", type, activation.high, INFINITY),               \
        AG_REAL_FIELD("slope", type, activation.slope, 0)

static inline ag_activation ag_activation_of(const ag_activation_attributes *given) {
    return (ag_activation){(ag_activation_kind)given->kind, given->low, given->high, given->slope};
}
