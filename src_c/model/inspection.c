// What tests may see of a session.
#include "armgemm_testing.h"
#include "model/chain.h"
#include "model/session.h"
#include "runtime/integers.h"

void ag_session_allow_strips(ag_session *session, bool allowed) {
    session->settings.takes_strips = allowed;
}

ag_session_counts ag_count_session(const ag_session *session) {
    return (ag_session_counts){.segments = session->model->segment_count,
                               .plans_made = session->plans_made,
                               .arena_bytes = session->arena.bytes};
}

static ag_access access_of(const ag_session *session, const ag_view *view) {
    ag_access access = {.buffer = (intptr_t)view->buffer,
                        .first = ag_address(view) - session->arena.memory};
    access.end = access.first + ag_type_bytes(view->type);
    for (int axis = 0; axis < view->rank; axis++) {
        const int64_t reach = (view->shape[axis] - 1) * view->strides[axis];
        access.first += ag_min(reach, 0);
        access.end += ag_max(reach, 0);
    }
    return access;
}

// Whether a view is one of the images between the steps of a chain, which lie in scratch.
static bool is_within_chain(const ag_view *view, const ag_step *first, const ag_step *last) {
    for (const ag_step *step = first; step < last; step++) {
        if (view->buffer == step->views[0].buffer) return true;
    }
    return false;
}

void ag_list_accesses(const ag_session *session, void (*take)(void *, const ag_access *),
                      void *context) {
    const ag_plan *plan = session->plans[ag_main_graph(session->model)->segments[0].index];
    const ag_step *steps = plan ? ag_steps_of(&plan->builder) : NULL;
    for (int64_t time = 0, count; plan && time < plan->builder.step_count; time += count) {
        const ag_step *first = &steps[time];
        count = first->chain ? ag_chain_length(first->chain) : 1;
        for (const ag_step *step = first; step < first + count; step++) {
            for (const ag_view *view = step->views; view < step->views + step->view_count; view++) {
                if (!view->buffer || view->buffer->home != AG_IN_ARENA || !ag_view_elements(view) ||
                    is_within_chain(view, first, first + count - 1)) {
                    continue;
                }
                ag_access access = access_of(session, view);
                access.time = time;
                take(context, &access);
            }
        }
    }
}
