#include <inttypes.h>

#include "trial.h"

enum { MOST_AXES = 6 };

typedef struct slice_case {
    array *x;
    int64_t starts[MOST_AXES], ends[MOST_AXES], axes[MOST_AXES], steps[MOST_AXES];
    ag_slice_parameters parameters;
    ag_tensor whole, part;                      // outlines
    int64_t first[MOST_AXES], step[MOST_AXES];  // for each axis of the whole
} slice_case;

static int64_t draw_index(int64_t size) {
    return chance(0.8) ? between(-size - 2, size + 2)
                       : ONE_OF(INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX);
}

// As Python's slice.indices does.
static int64_t resolve(int64_t index, int64_t size, bool backward) {
    if (index < 0) return index < -size ? -backward : index + size;
    return index >= size ? size - backward : index;
}

static void draw_bounds(slice_case *c, int64_t i, int64_t axis) {
    int64_t size = c->whole.shape[axis], count = 0, step = 1;
    if (c->parameters.steps) step = chance(0.9) ? ONE_OF(1, 1, -1, 2, -2, 3) : draw_index(size);
    c->starts[i] = draw_index(size), c->ends[i] = draw_index(size), c->steps[i] = step;
    if (chance(0.7)) c->ends[i] = step < 0 ? INT64_MIN : INT64_MAX;
    note("  axis %" PRId64 ": %" PRId64 ":%" PRId64 ":%" PRId64 "\n", c->axes[i], c->starts[i],
         c->ends[i], step);
    require(step);
    step = greatest(least(step, size + 1), -size - 1);
    int64_t first = resolve(c->starts[i], size, step < 0),
            end = resolve(c->ends[i], size, step < 0);
    while (step && (step < 0 ? first + count * step > end : first + count * step < end)) count++;
    c->first[axis] = first, c->step[axis] = step, c->part.shape[axis] = count;
}

static void draw_slice(slice_case *c) {
    int64_t rank = between(0, MOST_AXES), room = chance(0.1) ? 400000 : 3000;
    c->whole = (ag_tensor){.type = chance(0.1) ? AG_INT32 : draw_type(true), .rank = rank};
    for (int64_t axis = rank - 1; axis >= 0; axis--) {
        c->whole.shape[axis] = chance(0.01) ? 0 : draw_size(least(room, rank < 3 ? room : 40));
        room /= greatest(c->whole.shape[axis], 1);
        c->step[axis] = 1;
    }
    c->part = c->whole;
    c->parameters =
        (ag_slice_parameters){between(0, rank), c->starts, c->ends, chance(0.7) ? c->axes : NULL,
                              .steps = chance(0.7) ? c->steps : NULL};
    int64_t turn = c->parameters.axes ? between(0, rank) : 0;
    FOR(i, c->parameters.count) {
        int64_t axis = (i + turn) % rank;
        c->axes[i] = axis - rank * chance(0.3);
        if (c->parameters.axes && chance(0.01)) {
            c->axes[i] = ONE_OF(rank, -rank - 1, INT64_MIN, i ? c->axes[0] : INT64_MAX);
            require(false);
        }
        draw_bounds(c, i, axis);
    }
    if (chance(0.01)) c->parameters.count = ONE_OF(-1, rank + 1, INT64_MAX), require(false);
    if (chance(0.01)) c->parameters.item_bytes = ONE_OF(-1, INT64_MIN, INT64_MAX), require(false);
}

static ag_status infer(const void *context, ag_tensor *out) {
    const slice_case *c = context;
    return ag_slice_infer(&c->x->tensor, &c->parameters, out);
}

static ag_status take(const void *context, const ag_tensor *out) {
    const slice_case *c = context;
    return ag_slice(&c->x->tensor, &c->parameters, out);
}

static exact taken(const void *context, const int64_t *index) {
    const slice_case *c = context;
    int64_t from[MOST_AXES];
    FOR(axis, c->whole.rank) from[axis] = c->first[axis] + index[axis] * c->step[axis];
    return (exact){element(c->x, from), 0};
}

outcome try_slice(void) {
    slice_case c = {0};
    draw_slice(&c);
    c.x = new_wild_input(&c.whole);
    return judge(&(trial){&c, infer, take, taken, c.part, .is_exact = true});
}

static ag_status scatter(const void *context, const ag_tensor *out) {
    const slice_case *c = context;
    return ag_slice_grad(&c->x->tensor, &c->parameters, out);
}

static exact scattered(const void *context, const int64_t *index) {
    const slice_case *c = context;
    int64_t from[MOST_AXES];
    FOR(axis, c->whole.rank) {
        int64_t distance = index[axis] - c->first[axis];
        from[axis] = distance / c->step[axis];
        if (distance % c->step[axis] || from[axis] < 0 || from[axis] >= c->part.shape[axis]) {
            return (exact){0, 0};
        }
    }
    return (exact){element(c->x, from), 0};
}

outcome try_slice_grad(void) {
    slice_case c = {0};
    draw_slice(&c);
    c.x = new_wild_input(&c.part);
    return judge(&(trial){&c, NULL, scatter, scattered, c.whole, .is_exact = true});
}
