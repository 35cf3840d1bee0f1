// Executes the steps of a plan, and times them if asked to.
#pragma once

#include "model/plan.h"

typedef struct ag_profile {
    ag_store steps;  // an array of ag_step_time
    int64_t count;
} ag_profile;

// Adds a line for a node, whose kernel the caller then writes.
ag_status ag_add_to_profile(ag_profile *profile, const ag_label *label, const ag_array *result,
                            double seconds, ag_step_time **line);

// The plan's imports and exports must have their addresses, and `arena` its size. `profile` may be
// NULL. It stops early, with `*left_range` set, after a step whose float16 result overflows, or
// underflows in every element.
ag_status ag_execute_plan(ag_plan *plan, char *arena, ag_profile *profile, bool *left_range);
