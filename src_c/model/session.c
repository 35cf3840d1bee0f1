#include "model/session.h"

#include <stdlib.h>
#include <string.h>

#include "model/segments.h"
#include "runtime/memory.h"
#include "runtime/poison.h"
#include "steps/limits.h"
#include "tensor/copy.h"

enum { KEPT_PLANS = 16 };  // for each segment

// ---- The cache of plans

// The most that one import adds to a key: its type, its shape, its strides and its values.
enum { MAX_IMPORT_WORDS = 1 + 2 * AG_VIEW_RANK + AG_MAX_STEERING_ELEMENTS };

// Returns the end of what it wrote.
static int64_t *write_import(int64_t *key, const ag_value *value, const ag_array *array) {
    *key++ = array->type;
    for (int axis = 0; axis < array->rank; axis++) {
        *key++ = array->shape[axis];
        *key++ = array->strides[axis];
    }
    if (!value->steers || !ag_is_planned_by_value(value, array)) return key;
    ag_loop loops[AG_VIEW_RANK];
    int64_t elements = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        loops[axis] = (ag_loop){array->shape[axis], array->strides[axis], elements * 8};
        elements *= array->shape[axis];
    }
    memset(key, 0, (size_t)elements * sizeof *key);
    ag_copy((char *)key, array->data, loops, array->rank, ag_type_bytes(array->type));
    return key + elements;
}

// Writes all that a plan depends on into the session's key.
static ag_status write_key(ag_session *session, const ag_segment *segment, int64_t *bytes) {
    _Static_assert(sizeof(ag_plan_settings) == sizeof(int64_t), "the settings are one word");
    const int64_t words = 1 + (int64_t)segment->import_count * MAX_IMPORT_WORDS;
    AG_TRY(ag_grow(&session->key, words * (int64_t)sizeof(int64_t), 0));
    int64_t *end = (int64_t *)session->key.memory;
    memcpy(end++, &session->settings, sizeof session->settings);
    for (const ag_crossing *import = segment->imports; import; import = import->next) {
        end = write_import(end, &session->model->values[import->value],
                           &session->slots[import->slot].array);
    }
    *bytes = (char *)end - session->key.memory;
    return AG_OK;
}

static void drop_plan(ag_session *session, ag_plan **link) {
    ag_plan *plan = *link;
    *link = plan->next;
    session->used.bytes -= plan->bytes;
    ag_free_plan(plan);
}

static void drop_all_plans(ag_session *session) {
    for (int64_t i = 0; i < session->model->segment_count; i++) {
        while (session->plans[i]) drop_plan(session, &session->plans[i]);
    }
}

static double room_left(const ag_session *session) {
    return ag_get_model_limits().max_bytes - session->used.bytes;
}

static ag_status make_plan(ag_session *session, const ag_segment *segment, int64_t key_bytes,
                           ag_plan **made) {
    ag_plan *plan;
    const double outer_allowance = ag_swap_allowance(room_left(session));
    const ag_status status = ag_make_plan(session->model, segment, session->slots,
                                          session->settings, session->used, &plan);
    ag_swap_allowance(outer_allowance);
    AG_TRY(status);
    void *key = ag_take(&plan->builder.region, key_bytes, 1);
    if (!key) {
        ag_free_plan(plan);
        return AG_OUT_OF_MEMORY;
    }
    plan->key = memcpy(key, session->key.memory, (size_t)key_bytes);
    plan->key_bytes = key_bytes;
    session->plans_made++;
    session->used.bytes += plan->bytes;
    session->used.operations = plan->builder.early_operations;
    *made = plan;
    return AG_OK;
}

static ag_status find_plan(ag_session *session, const ag_segment *segment, ag_plan **found) {
    int64_t bytes;
    AG_TRY(write_key(session, segment, &bytes));
    ag_plan **first = &session->plans[segment->index];
    ag_plan *plan = NULL;
    int place = 0;
    for (ag_plan **link = first; *link; link = &(*link)->next) {
        ag_plan *each = *link;
        const bool fits =
            each->key_bytes == bytes && !memcmp(each->key, session->key.memory, (size_t)bytes);
        if (!fits && ++place < KEPT_PLANS) continue;
        if (fits) {
            *link = each->next;
            plan = each;
        } else {
            drop_plan(session, link);
        }
        break;
    }
    if (!plan) AG_TRY(make_plan(session, segment, bytes, &plan));
    plan->next = *first;
    *found = *first = plan;
    return AG_OK;
}

// ---- Running

ag_status ag_grow_within_limit(ag_session *session, ag_store *store, int64_t bytes, int64_t kept) {
    if (store->memory && bytes <= store->bytes) return AG_OK;
    const double others = session->used.bytes - (double)store->bytes;
    AG_TRY(ag_check_bytes("the model's tensors", others + (double)bytes));
    const ag_status status = ag_grow(store, bytes, kept);
    session->used.bytes = others + (double)store->bytes;
    return status;
}

// With room to spare, a somewhat larger input finds most of its pages faulted in.
static ag_status grow_arena(ag_session *session, int64_t bytes) {
    const bool spares = bytes > session->arena.bytes && 3 * (double)bytes < room_left(session);
    return ag_grow_within_limit(session, &session->arena, spares ? bytes / 2 * 3 : bytes, 0);
}

// Finds the plan, and gives its imports, its exports and its arena their memory.
static ag_status make_ready(ag_session *session, const ag_segment *segment, ag_plan **ready) {
    AG_TRY(find_plan(session, segment, ready));
    const ag_plan *plan = *ready;
    const ag_view *import = plan->imports;
    for (const ag_crossing *each = segment->imports; each; each = each->next) {
        import++->buffer->address = session->slots[each->slot].array.data;
    }
    const ag_view *export = plan->exports;
    for (const ag_crossing *each = segment->exports; each; each = each->next) {
        ag_slot *slot = &session->slots[each->slot];
        AG_TRY(ag_grow_within_limit(session, &slot->store, export->buffer->bytes, 0));
        export->buffer->address = slot->store.memory;
        slot->array = ag_array_of(export++);
    }
    return grow_arena(session, plan->arena_bytes);
}

ag_status ag_count_work(ag_session *session, double operations, int64_t steps) {
    enum { OPERATIONS_PER_STEP = 100 };
    session->used.operations += operations + OPERATIONS_PER_STEP * (double)steps;
    return ag_check_operations(session->used.operations);
}

ag_status ag_run_segment(ag_session *session, const ag_segment *segment) {
    if (!segment->nodes && !segment->exports) return AG_OK;
    ag_plan *plan;
    ag_status status = make_ready(session, segment, &plan);
    if (status == AG_OUT_OF_MEMORY) {
        drop_all_plans(session);  // those of other shapes may be what fills the memory
        status = make_ready(session, segment, &plan);
    }
    AG_TRY(status);
    const int64_t steps = plan->builder.step_count + segment->import_count + segment->export_count;
    AG_TRY(ag_count_work(session, plan->builder.operations, steps));
    ag_profile *profile = session->is_profiling ? &session->profile : NULL;
    ag_poison(session->arena.memory, session->arena.bytes);
    const double outer_allowance = ag_swap_allowance(room_left(session));
    status = ag_execute_plan(plan, session->arena.memory, profile, &session->left_range);
    ag_swap_allowance(outer_allowance);
    return status;
}

// ---- The calls

static ag_status fill_session(ag_session *session) {
    AG_TAKE(session->slots, &session->region, session->model->slot_count);
    AG_TAKE(session->plans, &session->region, session->model->segment_count);
    return AG_OK;
}

ag_status ag_session_create(const ag_model *model, ag_session **session) {
    AG_REQUIRE_GIVEN(model);
    AG_REQUIRE_GIVEN(session);
    void *memory;
    AG_TRY(ag_allocate(sizeof(ag_session), &memory));
    ag_session *made = memory;
    *made = (ag_session){.model = model, .settings.takes_strips = true};
    const ag_status status = fill_session(made);
    if (status == AG_OK) {
        *session = made;
    } else {
        ag_session_destroy(made);
    }
    return status;
}

void ag_session_destroy(ag_session *session) {
    if (!session) return;
    if (session->plans) drop_all_plans(session);
    for (int32_t i = 0; session->slots && i < session->model->slot_count; i++) {
        free(session->slots[i].store.memory);
    }
    free(session->arena.memory);
    free(session->key.memory);
    free(session->profile.steps.memory);
    ag_free_region(&session->region);
    free(session);
}

void ag_session_forgo_feedback(ag_session *session) { session->forgoes_feedback = true; }

void *ag_session_take_output(ag_session *session, int output) {
    ag_slot *slot = &session->slots[ag_main_graph(session->model)->first_output_slot + output];
    void *memory = slot->store.memory;
    session->used.bytes -= (double)slot->store.bytes;
    slot->store = (ag_store){0};
    return memory;
}

void ag_session_set_profiling(ag_session *session, bool on) { session->is_profiling = on; }

const ag_step_time *ag_session_profile(const ag_session *session, int64_t *count) {
    *count = session->profile.count;
    return (const ag_step_time *)session->profile.steps.memory;
}
