#include "model/execution.h"

#include "model/chain.h"
#include "runtime/clock.h"
#include "runtime/poison.h"
#include "runtime/range_flags.h"
#include "tensor/half_range.h"

ag_status ag_add_to_profile(ag_profile *profile, const ag_label *label, const ag_array *result,
                            double seconds, ag_step_time **line) {
    const int64_t bytes = profile->count * (int64_t)sizeof(ag_step_time);
    AG_TRY(ag_grow(&profile->steps, bytes + (int64_t)sizeof(ag_step_time), bytes));
    *line = (ag_step_time *)profile->steps.memory + profile->count++;
    **line = (ag_step_time){.node = label->name, .result = *result, .seconds = seconds};
    return AG_OK;
}

static ag_status record(ag_profile *profile, const ag_step *step, double seconds, bool in_strips) {
    const ag_array result = ag_array_of(step->views);
    ag_step_time *line;
    AG_TRY(ag_add_to_profile(profile, step->label, &result, seconds, &line));
    ag_describe_step(step, line->kernel);
    if (in_strips) ag_append(line->kernel, " ", "(in strips)");
    return AG_OK;
}

// Under AddressSanitizer, steps may touch no more of the arena than the buffers of their views.
static void set_accessible(const ag_step *steps, int count, bool is_accessible) {
    for (int s = 0; AG_RED_ZONE && s < count; s++) {
        for (int v = 0; v < steps[s].view_count; v++) {
            const ag_buffer *buffer = steps[s].views[v].buffer;
            if (!buffer || buffer->home != AG_IN_ARENA || buffer->first_step < 0) continue;
            if (is_accessible) {
                ag_unpoison(buffer->address, buffer->bytes);
            } else {
                ag_poison(buffer->address, buffer->bytes);
            }
        }
    }
}

static ag_status execute_step(const ag_step *step, ag_profile *profile, bool *left_range) {
    const double start = profile ? ag_seconds() : 0;
    if (step->checks_range) ag_swap_range_flags(0);
    const ag_status status = step->operation->execute(step);
    if (status != AG_OK) return ag_blame(step->label, status);
    if (step->checks_range) {
        ag_tensor result;
        *left_range =
            ag_f16_out_of_range(ag_tensor_of(step->views, &result), ag_swap_range_flags(0));
    }
    return profile ? record(profile, step, ag_seconds() - start, false) : AG_OK;
}

// Sets `*count` to the steps that it did, which is none if they must run one by one.
static ag_status execute_chain(const ag_step *steps, ag_profile *profile, int *count) {
    double seconds[AG_MAX_LINKS];
    bool done;
    AG_TRY(ag_execute_chain(steps->chain, profile ? seconds : NULL, &done));
    *count = done ? ag_chain_length(steps->chain) : 0;
    for (int i = 0; profile && i < *count; i++)
        AG_TRY(record(profile, &steps[i], seconds[i], true));
    return AG_OK;
}

ag_status ag_execute_plan(ag_plan *plan, char *arena, ag_profile *profile, bool *left_range) {
    if (plan->arena != arena) {
        for (ag_buffer *buffer = plan->builder.buffers; buffer; buffer = buffer->next) {
            if (buffer->home == AG_IN_ARENA) buffer->address = arena + buffer->arena_offset;
        }
        plan->arena = arena;
    }
    const ag_step *steps = ag_steps_of(&plan->builder);
    for (int64_t next = 0; next < plan->builder.step_count && !*left_range;) {
        const ag_step *step = &steps[next];
        const int reach = step->chain ? ag_chain_length(step->chain) : 1;
        int chained = 0;
        set_accessible(step, reach, true);
        if (step->chain) AG_TRY(execute_chain(step, profile, &chained));
        if (!chained) AG_TRY(execute_step(step, profile, left_range));
        set_accessible(step, reach, false);
        next += chained ? chained : 1;
    }
    return AG_OK;
}
