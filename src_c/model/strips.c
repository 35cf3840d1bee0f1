#include "model/strips.h"

#include "model/chain.h"

enum {
    LARGE_IMAGE_BYTES = 256 << 10,  // a core's share of a Raspberry Pi 4's L2 cache
    MAX_WEIGHT_BYTES = 192 << 10,   // of a chain, which each strip reads again
    MIN_ROWS = 8,
    MAX_RUN = 64,  // of steps that are cut into chains together, which takes quadratic time
};

static bool works_by_rows(const ag_step *step, ag_strip_traits *traits) {
    const ag_view *made = &step->views[0];
    return step->operation->strip_traits && made->rank == 4 && made->shape[AG_ROW] >= MIN_ROWS &&
           step->operation->strip_traits(step, traits);
}

static bool lie_alike(const ag_view *a, const ag_view *b) {
    bool alike = a->offset == b->offset && ag_have_same_shape(a, b);
    for (int axis = 0; alike && axis < a->rank; axis++) {
        alike = a->shape[axis] == 1 || a->strides[axis] == b->strides[axis];
    }
    return alike;
}

// Whether step `time` makes a large image, all of which the next step alone reads.
static bool feeds_next(const ag_step *steps, int64_t time) {
    const ag_view *made = &steps[time].views[0];
    const ag_buffer *buffer = made->buffer;
    const ag_step *reader = &steps[time + 1];
    ag_strip_traits traits;
    if (buffer->home != AG_IN_ARENA || buffer->first_step != time ||
        buffer->last_step != time + 1 || !works_by_rows(&steps[time], &traits) ||
        !works_by_rows(reader, &traits)) {
        return false;
    }
    ag_view whole = *made;
    whole.offset = 0;
    if (ag_lay_out(&whole, ag_channels_last(4)) != buffer->bytes || !lie_alike(made, &whole) ||
        buffer->bytes / made->shape[AG_IMAGE] < LARGE_IMAGE_BYTES) {
        return false;
    }
    for (int v = 0; v < reader->view_count; v++) {
        if (reader->views[v].buffer != buffer) continue;
        // The rows that a layer has at hand are those under its windows, not those of its residual.
        const bool is_at_hand = v == 1 || (v > 1 && !traits.weight_bytes);
        if (!is_at_hand || !lie_alike(&reader->views[v], made)) return false;
    }
    return true;
}

// Threads repeat the rows that tall windows share, which would add up if a chain had several.
static bool fits_a_chain(const ag_step *steps, int count) {
    int64_t weight_bytes = 0;
    int tall_windows = 0;
    for (int i = 0; i < count; i++) {
        ag_strip_traits traits;
        works_by_rows(&steps[i], &traits);
        weight_bytes += traits.weight_bytes;
        tall_windows += i > 0 && traits.rows.taps > 1;
    }
    return count <= AG_MAX_LINKS && weight_bytes <= MAX_WEIGHT_BYTES && tall_windows <= 1;
}

// A chain's last step starts to write before the others are done with what they read.
static void keep_inputs(const ag_step *steps, int64_t first, int count) {
    for (int i = 0; i < count; i++) {
        const ag_step *step = &steps[first + i];
        for (int v = 1; v < step->view_count; v++) {
            ag_buffer *buffer = step->views[v].buffer;
            if (buffer && buffer->home == AG_IN_ARENA && buffer->first_step < first) {
                buffer->last_step = ag_max(buffer->last_step, first + count - 1);
            }
        }
    }
}

// Cuts steps that each feed the next at their smallest images, until the parts fit chains.
static ag_status cut(ag_builder *builder, int64_t first, int count) {
    ag_step *steps = ag_steps_of(builder) + first;
    if (count < 2) return AG_OK;
    if (fits_a_chain(steps, count)) {
        AG_TRY(ag_prepare_chain(steps, count, &builder->region));
        if (steps->chain) keep_inputs(ag_steps_of(builder), first, count);
        return AG_OK;
    }
    // Of equal sizes the one nearest the middle, so that a long run takes few levels of cuts.
    int best = 0;
    for (int i = 1; i < count - 1; i++) {
        const int64_t excess = steps[i].views[0].buffer->bytes - steps[best].views[0].buffer->bytes;
        const bool is_nearer = ag_abs(2 * i - (count - 1)) < ag_abs(2 * best - (count - 1));
        if (excess < 0 || (excess == 0 && is_nearer)) best = i;
    }
    AG_TRY(cut(builder, first, best + 1));
    return cut(builder, first + best + 1, count - best - 1);
}

ag_status ag_find_chains(ag_builder *builder) {
    const ag_step *steps = ag_steps_of(builder);
    for (int64_t first = 0, count; first < builder->step_count; first += count) {
        count = 1;
        while (count < MAX_RUN && first + count < builder->step_count &&
               feeds_next(steps, first + count - 1)) {
            count++;
        }
        AG_TRY(cut(builder, first, (int)count));
    }
    return AG_OK;
}
