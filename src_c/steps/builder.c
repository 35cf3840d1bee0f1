#include "steps/builder.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/memory.h"
#include "steps/limits.h"

// Stands in for the address of a buffer that has none yet, as steps are prepared for the alignment
// of their views. It is far from both ends of memory, so that no offset wraps.
#define PLACEHOLDER ((char *)(UINTPTR_MAX / 4 + 1))

bool ag_note(ag_builder *builder, ag_status status) {
    if (builder->status == AG_OK) builder->status = status;
    return builder->status == AG_OK;
}

static ag_status add_buffer(ag_builder *builder, ag_home home, int64_t bytes, ag_buffer **made) {
    AG_REQUIRE(bytes <= AG_MAX_BYTES, "a tensor takes %" PRId64 " bytes: the limit is 2**48",
               bytes);
    if (home == AG_EARLY) {
        builder->held_bytes += (double)bytes;
        builder->early_operations += (double)bytes;
        AG_TRY(ag_check_bytes("its tensors", builder->held_bytes));
    }
    ag_buffer *buffer;
    AG_TAKE(buffer, &builder->region, 1);
    void *memory = PLACEHOLDER;
    if (home == AG_EARLY) AG_TRY(ag_allocate(bytes, &memory));
    *buffer =
        (ag_buffer){.home = home, .address = memory, .bytes = bytes, .next = builder->buffers};
    builder->buffers = buffer;
    *made = buffer;
    return AG_OK;
}

ag_view ag_new_tensor_in(ag_builder *builder, ag_home home, const ag_view *like, ag_type type,
                         ag_axes order) {
    ag_view view = {.type = type, .rank = like->rank};
    memcpy(view.shape, like->shape, sizeof view.shape);
    const int64_t bytes = ag_lay_out(&view, order);
    if (builder->status == AG_OK) ag_note(builder, add_buffer(builder, home, bytes, &view.buffer));
    return view;
}

ag_view ag_new_tensor(ag_builder *builder, const ag_view *like, ag_type type, ag_axes order) {
    return ag_new_tensor_in(builder, builder->is_early ? AG_EARLY : AG_IN_ARENA, like, type, order);
}

ag_view ag_new_table(ag_builder *builder, ag_type type, int64_t count) {
    const ag_view list = {.rank = 1, .shape = {count}};
    return ag_new_tensor_in(builder, AG_EARLY, &list, type, ag_row_major(1));
}

ag_view ag_new_number(ag_builder *builder, float number) {
    const ag_view scalar = {.rank = 0};
    const ag_view view = ag_new_tensor_in(builder, AG_EARLY, &scalar, AG_FLOAT32, ag_row_major(0));
    if (view.buffer) *(float *)ag_address(&view) = number;
    return view;
}

static double work_of(const ag_step *step) {
    if (step->operation->work) return step->operation->work(step);
    const int64_t second = step->view_count > 1 ? ag_view_elements(&step->views[1]) : 0;
    return (double)ag_max(ag_view_elements(step->views), second);
}

static ag_status run_now(ag_step *step, ag_region *region) {
    const ag_operation *operation = step->operation;
    if (operation->prepare) AG_TRY(operation->prepare(step, region));
    const ag_status status = operation->execute(step);
    if (operation->release) operation->release(step);
    return status;
}

static ag_status add_step(ag_builder *builder, const ag_operation *operation, const void *options,
                          const ag_view *views, int view_count) {
    ag_region *region = builder->is_early ? &builder->transient : &builder->region;
    ag_step step = {.operation = operation,
                    .label = builder->label,
                    .view_count = view_count,
                    .checks_range = builder->rounds && views[0].type == AG_FLOAT16};
    AG_TAKE(step.views, region, view_count);
    memcpy(step.views, views, (size_t)view_count * sizeof *views);
    if (operation->options_bytes) {
        char *copy;
        AG_TAKE(copy, region, operation->options_bytes);
        step.options = memcpy(copy, options, (size_t)operation->options_bytes);
    }
    *(builder->is_early ? &builder->early_operations : &builder->operations) += work_of(&step);
    AG_TRY(ag_check_operations(builder->early_operations + builder->operations));
    if (builder->is_early) return run_now(&step, region);

    const int64_t bytes = builder->step_count * (int64_t)sizeof step;
    AG_TRY(ag_grow(&builder->steps, bytes + (int64_t)sizeof step, bytes));
    ag_steps_of(builder)[builder->step_count++] = step;
    return AG_OK;
}

void ag_emit(ag_builder *builder, const ag_operation *operation, const void *options,
             const ag_view *views, int view_count) {
    bool is_empty = true;
    for (int i = 0; i < operation->results; i++) is_empty &= !ag_view_elements(&views[i]);
    if (is_empty || builder->status != AG_OK) return;
    ag_note(builder, add_step(builder, operation, options, views, view_count));
}

void ag_free_builder(ag_builder *builder) {
    for (ag_buffer *buffer = builder->buffers; buffer; buffer = buffer->next) {
        if (buffer->home == AG_EARLY) free(buffer->address);
    }
    free(builder->steps.memory);
    ag_free_region(&builder->region);
    ag_free_region(&builder->transient);
}
