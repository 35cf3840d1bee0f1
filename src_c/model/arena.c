#include "model/arena.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/integers.h"
#include "runtime/memory.h"
#include "steps/limits.h"

static ag_buffer *in_arena(const ag_view *view) {
    return view->buffer && view->buffer->home == AG_IN_ARENA ? view->buffer : NULL;
}

void ag_find_lifetimes(ag_builder *builder) {
    for (ag_buffer *buffer = builder->buffers; buffer; buffer = buffer->next) {
        buffer->first_step = buffer->last_step = -1;
    }
    const ag_step *steps = ag_steps_of(builder);
    for (int64_t s = 0; s < builder->step_count; s++) {
        for (int v = 0; v < steps[s].view_count; v++) {
            ag_buffer *buffer = in_arena(&steps[s].views[v]);
            if (!buffer) continue;
            if (buffer->first_step < 0) buffer->first_step = s;
            buffer->last_step = s;
        }
    }
}

// The free stretches of the arena, in order. The last has no end.
typedef struct gaps {
    ag_range *at;
    int64_t count;
} gaps;

static int64_t rounded_bytes(const ag_buffer *buffer) {
    return ag_round_up(ag_max(buffer->bytes, 1), AG_CACHE_LINE);
}

static void remove_gap(gaps *vacant, int64_t index) {
    vacant->count--;
    memmove(vacant->at + index, vacant->at + index + 1,
            (size_t)(vacant->count - index) * sizeof(ag_range));
}

static int64_t occupy(gaps *vacant, int64_t bytes) {
    int64_t index = 0;
    while (vacant->at[index].end - vacant->at[index].first < bytes) index++;
    ag_range *gap = &vacant->at[index];
    const int64_t offset = gap->first;
    gap->first += bytes;
    if (gap->first == gap->end) remove_gap(vacant, index);
    return offset;
}

static void vacate(gaps *vacant, ag_range range) {
    int64_t index = 0;
    while (vacant->at[index].first < range.first) index++;
    if (vacant->at[index].first == range.end) {
        vacant->at[index].first = range.first;
    } else {
        memmove(vacant->at + index + 1, vacant->at + index,
                (size_t)(vacant->count - index) * sizeof(ag_range));
        vacant->at[index] = range;
        vacant->count++;
    }
    if (index && vacant->at[index - 1].end == range.first) {
        vacant->at[index - 1].end = vacant->at[index].end;
        remove_gap(vacant, index);
    }
}

static int by_first_step(const void *a, const void *b) {
    const ag_buffer *const *pair[] = {a, b};
    const int64_t later = (*pair[0])->first_step - (*pair[1])->first_step;
    const int64_t smaller = (*pair[1])->bytes - (*pair[0])->bytes;
    return (int)ag_clamp(later ? later : smaller, -1, 1);
}

static int by_last_step(const void *a, const void *b) {
    const ag_buffer *const *pair[] = {a, b};
    return (int)ag_clamp((*pair[0])->last_step - (*pair[1])->last_step, -1, 1);
}

ag_status ag_place_buffers(ag_builder *builder, int64_t *arena_bytes) {
    int64_t count = 0;
    for (const ag_buffer *each = builder->buffers; each; each = each->next) {
        count += each->first_step >= 0;
    }
    ag_buffer **starting;
    ag_buffer **ending;
    gaps vacant = {.count = 1};
    AG_TAKE(starting, &builder->transient, count);
    AG_TAKE(ending, &builder->transient, count);
    AG_TAKE(vacant.at, &builder->transient, count + 1);
    vacant.at[0].end = INT64_MAX;
    int64_t listed = 0;
    for (ag_buffer *each = builder->buffers; each; each = each->next) {
        if (each->first_step >= 0) starting[listed++] = each;
    }
    memcpy(ending, starting, (size_t)count * sizeof *ending);
    qsort(starting, (size_t)count, sizeof *starting, by_first_step);
    qsort(ending, (size_t)count, sizeof *ending, by_last_step);

    *arena_bytes = 0;
    for (int64_t i = 0; i < count; i++) {
        ag_buffer *buffer = starting[i];
        for (; (*ending)->last_step < buffer->first_step; ending++) {
            const int64_t offset = (*ending)->arena_offset;
            vacate(&vacant, (ag_range){offset, offset + rounded_bytes(*ending)});
        }
        // Each search may pass over all the gaps, and a hostile graph can leave very many.
        builder->early_operations += 2 * (double)vacant.count;
        AG_TRY(ag_check_operations(builder->early_operations));
        buffer->arena_offset = occupy(&vacant, rounded_bytes(buffer));
        *arena_bytes = ag_max(*arena_bytes, buffer->arena_offset + rounded_bytes(buffer));
        AG_REQUIRE(*arena_bytes <= AG_MAX_BYTES, "its tensors take more than 2**48 bytes at once");
    }
    return AG_OK;
}
