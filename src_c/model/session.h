// A session holds what one caller needs to run a model: plans, an arena, and slots.
#pragma once

#include "model/execution.h"

struct ag_session {
    const ag_model *model;
    ag_plan **plans;  // for each segment, a list in which the most recently used comes first
    ag_slot *slots;
    ag_store arena;  // which all plans share, as one runs at a time
    ag_store key;
    ag_region region;

    ag_plan_settings settings;
    bool left_range;  // a float16 tensor did, so the run stops, and is done again in float32
    ag_usage used;
    ag_profile profile;
    bool is_profiling;
    bool forgoes_feedback;
    int64_t plans_made;
};

// Runs the nodes of a segment other than its controls. Its imports must be in their slots, and its
// exports then are.
ag_status ag_run_segment(ag_session *session, const ag_segment *segment);
// Adds to the run's operations, within their limit. Each step costs some more, however small it is.
ag_status ag_count_work(ag_session *session, double operations, int64_t steps);
// ag_grow for a store of the session's, within the limit on bytes.
ag_status ag_grow_within_limit(ag_session *session, ag_store *store, int64_t bytes, int64_t kept);
