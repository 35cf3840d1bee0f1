#include "model/elision.h"

#include "runtime/integers.h"
#include "steps/copy.h"

typedef struct ag_use {
    ag_view *view;
    struct ag_use *next;
} ag_use;

// A buffer cut into rows of `row` bytes, which lie `pitch` apart from the start of `target`.
typedef struct embedding {
    ag_view target;
    int64_t row;
    int64_t pitch;
} embedding;

static int64_t spread(const embedding *place, int64_t distance) {
    return distance / place->row * place->pitch;
}

// Finds how the buffer of `source`, if that is all of it, can lie where it is copied to.
static bool embed(const ag_view *target, const ag_view *source, embedding *place) {
    const int64_t bytes = source->buffer->bytes;
    if (source->buffer->home != AG_IN_ARENA || source->buffer == target->buffer) return false;
    *place = (embedding){.target = *target, .row = bytes, .pitch = bytes};
    const int64_t item_bytes = ag_type_bytes(source->type);
    const ag_axes order = ag_memory_order(source);
    int64_t reach = item_bytes;
    for (int i = order.count - 1; i >= 0; i--) {
        const int axis = order.at[i];
        const int64_t stride = source->strides[axis];
        const int64_t wanted = target->strides[axis];
        if (source->shape[axis] == 1) continue;
        if (stride != reach) return false;
        reach *= source->shape[axis];
        if (stride < place->row && wanted != stride) {
            // The step that makes it would have to scatter its elements.
            if (stride == item_bytes) return false;
            place->row = stride;
            place->pitch = wanted;
        }
        if (stride >= place->row && wanted != spread(place, stride)) return false;
    }
    return reach == bytes;
}

// False if an axis of the view would run from one row into the next.
static bool move(const embedding *place, const ag_view *view, ag_view *moved) {
    const int64_t start = view->offset % place->row;
    ag_range extent = {start, start};
    *moved = *view;
    for (int axis = 0; axis < view->rank; axis++) {
        const int64_t stride = view->strides[axis];
        const int64_t reach = stride * ag_max(view->shape[axis] - 1, 0);
        if (stride % place->row == 0) {
            moved->strides[axis] = spread(place, stride);
        } else {
            extent.first += ag_min(reach, 0);
            extent.end += ag_max(reach, 0);
        }
    }
    moved->buffer = place->target.buffer;
    moved->offset = place->target.offset + spread(place, view->offset) + start;
    return extent.first >= 0 && extent.end < place->row;
}

// Each view that it looks at takes one of `tries`.
static bool elide(const ag_step *copy, int64_t *tries) {
    embedding place;
    if (!embed(&copy->views[0], &copy->views[1], &place)) return false;
    ag_buffer *source = copy->views[1].buffer;
    ag_view moved;
    for (const ag_use *use = source->uses; use; use = use->next) {
        if (--*tries < 0 || !move(&place, use->view, &moved)) return false;
    }
    while (source->uses) {
        ag_use *use = source->uses;
        move(&place, use->view, &moved);
        *use->view = moved;
        source->uses = use->next;
        use->next = moved.buffer->uses;
        moved.buffer->uses = use;
    }
    return true;
}

static ag_status list_uses(ag_builder *builder, int64_t *count) {
    *count = 0;
    const ag_step *steps = ag_steps_of(builder);
    for (int64_t s = 0; s < builder->step_count; s++) {
        for (int v = 0; v < steps[s].view_count; v++) {
            ag_view *view = &steps[s].views[v];
            if (!view->buffer || view->buffer->home == AG_CONSTANT) continue;
            ag_use *use;
            AG_TAKE(use, &builder->transient, 1);
            *use = (ag_use){.view = view, .next = view->buffer->uses};
            view->buffer->uses = use;
            ++*count;
        }
    }
    return AG_OK;
}

// The last copies go first. Each target is then where it will stay, so a view moves only once,
// however deeply concats nest. But each of many copies of one buffer may look at all its views and
// fail at the last. So the tries are limited, and the copies that remain are made.
ag_status ag_elide_copies(ag_builder *builder) {
    enum { TRIES_PER_USE = 16 };
    int64_t uses;
    AG_TRY(list_uses(builder, &uses));
    int64_t tries = TRIES_PER_USE * uses;
    ag_step *steps = ag_steps_of(builder);
    for (int64_t s = builder->step_count - 1; s >= 0; s--) {
        ag_step *step = &steps[s];
        if (step->operation == &ag_copy_operation && elide(step, &tries)) step->operation = NULL;
    }
    ag_drop_cleared_steps(builder);
    return AG_OK;
}

bool ag_is_used_twice(const ag_buffer *buffer) {
    const ag_use *first = buffer->uses;
    return first && first->next && !first->next->next;
}

void ag_drop_cleared_steps(ag_builder *builder) {
    ag_step *steps = ag_steps_of(builder);
    int64_t kept = 0;
    for (int64_t s = 0; s < builder->step_count; s++) {
        if (steps[s].operation) steps[kept++] = steps[s];
    }
    builder->step_count = kept;
}
