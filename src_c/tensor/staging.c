#include "tensor/staging.h"

#include "runtime/cpu.h"
#include "runtime/integers.h"

// The positions of an axis that are staged, one after another: `count` sequences that start `gap`
// apart, each of `length` positions that are `step` apart.
typedef struct sequences {
    int64_t first;
    int64_t count;
    int64_t gap;
    int64_t length;
    int64_t step;
} sequences;

// Chooses between the whole extent, and a sequence for each tap if that is less. Restates `span`
// as positions among those that are staged.
static sequences sequences_of(ag_span *span) {
    const ag_span given = *span;
    span->first = 0;
    if (ag_is_dense(&given)) {
        return (sequences){
            .first = given.first, .count = 1, .length = ag_span_extent(&given), .step = 1};
    }
    span->stride = 1;
    span->dilation = given.count;
    return (sequences){.first = given.first,
                       .count = given.taps,
                       .gap = given.dilation,
                       .length = given.count,
                       .step = given.stride};
}

int64_t ag_patch_bytes(ag_span y, ag_span x, int64_t depth, ag_type type) {
    const sequences down = sequences_of(&y);
    const sequences across = sequences_of(&x);
    const double pixels =
        (double)(down.count * down.length) * (double)(across.count * across.length);
    const double bytes = pixels * (double)(depth * ag_type_bytes(type));
    return bytes < (double)AG_MAX_BYTES ? (int64_t)bytes : AG_MAX_BYTES;
}

static void fill_range(const ag_image *image, int axis, int64_t first, int64_t count, float value) {
    if (!count) return;
    ag_image range = *image;
    ag_narrow(&range, axis, first, count, 1);
    ag_fill_image(&range, value);
}

// Pads the ends of sequence `index` in `to`, and narrows both images to the rest, which lies within
// `from`. False if there is no rest.
static bool pad_sequence(ag_image *to, ag_image *from, int axis, const sequences *all,
                         int64_t index, float padding) {
    const int64_t source = all->first + index * all->gap;
    const int64_t target = index * all->length;
    const ag_range real = ag_steps_within(source, all->step, all->length, from->size[axis]);
    fill_range(to, axis, target, real.first, padding);
    fill_range(to, axis, target + real.end, all->length - real.end, padding);
    if (real.first == real.end) return false;
    ag_narrow(to, axis, target + real.first, real.end - real.first, 1);
    ag_narrow(from, axis, source + real.first * all->step, real.end - real.first, all->step);
    return true;
}

static bool lies_within(const ag_span *span, int64_t size) {
    return span->first >= 0 && span->first + ag_span_extent(span) <= size;
}

bool ag_must_stage(const ag_image *source, const ag_span *y, const ag_span *x, ag_type type) {
    return !ag_is_kernel_ready(source, type) || !lies_within(y, source->size[AG_H]) ||
           !lies_within(x, source->size[AG_W]);
}

// A stride or dilation that is never taken may be so large that counting it in bytes overflows.
static ag_span without_unused_steps(ag_span span) {
    if (span.count == 1) span.stride = 1;
    if (span.taps == 1) span.dilation = 1;
    return span;
}

ag_patch ag_patch_of(const ag_image *source, ag_span y, ag_span x, ag_type type, float padding,
                     char *scratch) {
    if (ag_must_stage(source, &y, &x, type)) return ag_stage(source, y, x, type, padding, scratch);
    ag_patch patch = {*source, without_unused_steps(y), without_unused_steps(x)};
    ag_narrow(&patch.image, AG_H, y.first, ag_span_extent(&y), 1);
    ag_narrow(&patch.image, AG_W, x.first, ag_span_extent(&x), 1);
    patch.y.first = 0;
    patch.x.first = 0;
    return patch;
}

ag_patch ag_stage(const ag_image *source, ag_span y, ag_span x, ag_type type, float padding,
                  char *scratch) {
    ag_patch patch = {.y = without_unused_steps(y), .x = without_unused_steps(x)};
    const sequences down = sequences_of(&patch.y);
    const sequences across = sequences_of(&patch.x);
    const int64_t size[] = {source->size[AG_N], down.count * down.length,
                            across.count * across.length, source->size[AG_C]};
    patch.image = ag_dense_image(scratch, type, size);
    for (int64_t i = 0; i < down.count; i++) {
        ag_image to_rows = patch.image;
        ag_image from_rows = *source;
        if (!pad_sequence(&to_rows, &from_rows, AG_H, &down, i, padding)) continue;
        for (int64_t j = 0; j < across.count; j++) {
            ag_image to = to_rows;
            ag_image from = from_rows;
            if (pad_sequence(&to, &from, AG_W, &across, j, padding)) ag_copy_image(&to, &from);
        }
    }
    return patch;
}

ag_patch ag_stage_covered(const ag_patch *patch, ag_type type, char *scratch) {
    const ag_span rows = ag_covered(&patch->y, patch->image.size[AG_H]);
    const ag_span columns = ag_covered(&patch->x, patch->image.size[AG_W]);
    ag_patch staged = *patch;
    staged.image = ag_stage(&patch->image, rows, columns, type, 0, scratch).image;
    staged.y.first -= rows.first;
    staged.x.first -= columns.first;
    return staged;
}

ag_image ag_ready_image(const ag_image *source, ag_type type, char *scratch) {
    if (ag_is_kernel_ready(source, type)) return *source;
    const ag_image copy = ag_dense_image(scratch, type, source->size);
    ag_copy_image(&copy, source);
    return copy;
}

ag_sink ag_open_sink(const ag_image *out, const ag_image *residual, ag_type type, char *scratch) {
    ag_sink sink = {.image = *out, .out = *out};
    if (!ag_is_kernel_ready(out, type)) sink.image = ag_dense_image(scratch, type, out->size);
    if (!residual || !residual->data) return sink;
    // Kernels read the residual with the output's offsets. One that is laid out otherwise is copied
    // into the output first, and added from there.
    bool alike = ag_is_kernel_ready(residual, type);
    for (int axis = AG_N; axis <= AG_W; axis++) {
        alike &= out->size[axis] == 1 || residual->stride[axis] == sink.image.stride[axis];
    }
    if (!alike) ag_copy_image(&sink.image, residual);
    sink.addend = alike ? residual->data : sink.image.data;
    return sink;
}

// Applies an activation to the pixels of one row of an image.
static void activate_row(const ag_image *image, char *row, const ag_activation *activation) {
    const int64_t pixels = image->size[AG_W];
    const int64_t stride = image->stride[AG_W];
    const int64_t channels = image->size[AG_C];
    if (image->type == AG_FLOAT32) {
        ag_vector->activate(activation, row, pixels, stride, channels);
    } else if (!ag_f16 || !ag_f16->activate(activation, row, pixels, stride, channels)) {
        ag_vector->activate_halves(activation, row, pixels, stride, channels);
    }
}

void ag_activate_image(ag_image image, const ag_activation *activation) {
    if (activation->kind == AG_IDENTITY) return;
    ag_join_rows((ag_image *[]){&image}, 1);
    for (int64_t n = 0; n < image.size[AG_N]; n++) {
        for (int64_t y = 0; y < image.size[AG_H]; y++) {
            activate_row(&image, ag_pixel(&image, n, y, 0), activation);
        }
    }
}

void ag_close_sink(const ag_sink *sink, const ag_activation *activation) {
    if (activation) ag_activate_image(sink->image, activation);
    if (sink->image.data != sink->out.data) ag_copy_image(&sink->out, &sink->image);
}
