// A plan is a segment made ready for imports of given shapes: prepared steps, and their memory.
#pragma once

#include "model/model.h"

// What a plan is made for, besides its segment and its imports. It has no padding, so that its
// bytes can be compared.
typedef struct ag_plan_settings {
    int32_t threads;
    int16_t rounds;  // what may be float16 is so
    int16_t takes_strips;
} ag_plan_settings;

// Where a session keeps a value between segments.
typedef struct ag_slot {
    ag_array array;  // which lies in `store`, or belongs to someone else
    ag_store store;
} ag_slot;

// What a session has used of the limits: the bytes that it holds, and the rest in this run.
typedef struct ag_usage {
    double bytes;
    double operations;
    double trips;
} ag_usage;

typedef struct ag_plan {
    ag_builder builder;
    int64_t prepared;  // how many of the steps are
    int64_t arena_bytes;
    double bytes;       // that it holds itself
    const char *arena;  // where the buffers were last put
    ag_view *imports;   // in the order of the segment's lists
    ag_view *exports;

    // For the session's cache.
    const void *key;
    int64_t key_bytes;
    struct ag_plan *next;
} ag_plan;

// Whether a plan is made for the values of this import, and not only for its shape.
bool ag_is_planned_by_value(const ag_value *value, const ag_array *array);

// `slots` hold the imports.
ag_status ag_make_plan(const ag_model *model, const ag_segment *segment, const ag_slot *slots,
                       ag_plan_settings settings, ag_usage used, ag_plan **plan);
void ag_free_plan(ag_plan *plan);
