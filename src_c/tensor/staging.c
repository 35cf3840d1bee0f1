#include "tensor/staging.h"

#include "runtime/cpu.h"
#include "runtime/integers.h"

// Staged positions come in `count` runs of `length`, which start `gap` apart and advance by `step`.
typedef struct runs {
    int64_t first, count, gap, length, step;
} runs;

// Stages the whole extent, or each tap's own positions if that is less. Restates `span` to match.
static runs runs_of(ag_span *span) {
    int64_t extent = ag_span_extent(span);
    runs staged = {span->first, 1, 0, extent, 1};
    if (!ag_is_dense(span)) {
        staged = (runs){span->first, span->taps, span->dilation, span->count, span->stride};
        span->stride = 1, span->dilation = span->count;
    }
    span->first = 0;
    return staged;
}

int64_t ag_patch_bytes(ag_span y, ag_span x, int64_t depth, ag_type type) {
    runs down = runs_of(&y), across = runs_of(&x);
    double positions = (double)(down.count * down.length) * (double)(across.count * across.length);
    double bytes = positions * (double)(depth * ag_type_bytes(type));
    return bytes < (double)AG_MAX_BYTES ? (int64_t)bytes : AG_MAX_BYTES;
}

// Narrows both images to where run `index` lies within `from`, and pads the rest of it in `to`.
static bool clip_run(ag_image *to, ag_image *from, int axis, const runs *all, int64_t index,
                     float padding) {
    int64_t first = all->first + index * all->gap;
    ag_range inside = ag_steps_within(first, all->step, all->length, from->size[axis]);
    int64_t low = inside.first, high = inside.end;
    const int64_t borders[2][2] = {{0, low}, {high, all->length}};
    for (int side = 0; side < 2; side++) {
        if (borders[side][0] == borders[side][1]) continue;
        ag_image border = *to;
        ag_narrow(&border, axis, index * all->length + borders[side][0],
                  borders[side][1] - borders[side][0], 1);
        ag_fill_image(&border, padding);
    }
    if (low == high) return false;
    ag_narrow(to, axis, index * all->length + low, high - low, 1);
    ag_narrow(from, axis, first + low * all->step, high - low, all->step);
    return true;
}

static bool lies_within(const ag_span *span, int64_t size) {
    return span->first >= 0 && span->first + ag_span_extent(span) <= size;
}

bool ag_must_stage(const ag_image *source, const ag_span *y, const ag_span *x, ag_type type) {
    return !ag_is_usable(source, type) || !lies_within(y, source->size[AG_H]) ||
           !lies_within(x, source->size[AG_W]);
}

// A step that is never taken may be huge; one is as good, and cannot overflow.
static ag_span tamed(ag_span span) {
    if (span.count == 1) span.stride = 1;
    if (span.taps == 1) span.dilation = 1;
    return span;
}

ag_patch ag_patch_of(const ag_image *source, ag_span y, ag_span x, ag_type type, float padding,
                     char *scratch) {
    if (ag_must_stage(source, &y, &x, type)) return ag_stage(source, y, x, type, padding, scratch);
    ag_patch patch = {*source, tamed(y), tamed(x)};
    ag_narrow(&patch.image, AG_H, y.first, ag_span_extent(&y), 1);
    ag_narrow(&patch.image, AG_W, x.first, ag_span_extent(&x), 1);
    patch.y.first = patch.x.first = 0;
    return patch;
}

ag_patch ag_stage(const ag_image *source, ag_span y, ag_span x, ag_type type, float padding,
                  char *scratch) {
    ag_patch patch = {.y = tamed(y), .x = tamed(x)};
    runs down = runs_of(&patch.y), across = runs_of(&patch.x);
    const int64_t size[] = {source->size[AG_N], down.count * down.length,
                            across.count * across.length, source->size[AG_C]};
    patch.image = ag_dense_image(scratch, type, size);
    for (int64_t i = 0; i < down.count; i++) {
        ag_image to_rows = patch.image, from_rows = *source;
        if (!clip_run(&to_rows, &from_rows, AG_H, &down, i, padding)) continue;
        for (int64_t j = 0; j < across.count; j++) {
            ag_image to = to_rows, from = from_rows;
            if (clip_run(&to, &from, AG_W, &across, j, padding)) ag_copy_image(&to, &from);
        }
    }
    return patch;
}

ag_sink ag_open_sink(const ag_image *out, const ag_image *residual, ag_type type, char *scratch) {
    ag_sink sink = {*out, NULL, *out};
    if (!ag_is_usable(out, type)) sink.image = ag_dense_image(scratch, type, out->size);
    if (!residual || !residual->data) return sink;
    bool alike = ag_is_usable(residual, type);
    for (int axis = AG_N; axis < AG_C; axis++) {
        alike &= out->size[axis] == 1 || residual->stride[axis] == sink.image.stride[axis];
    }
    if (!alike) ag_copy_image(&sink.image, residual);
    sink.addend = alike ? residual->data : sink.image.data;
    return sink;
}

void ag_close_sink(const ag_sink *sink, const ag_activation *activation) {
    if (activation && activation->kind != AG_IDENTITY) {
        ag_image rows = sink->image;
        ag_join_rows((ag_image *[]){&rows}, 1);
        for (int64_t n = 0; n < rows.size[AG_N]; n++) {
            for (int64_t y = 0; y < rows.size[AG_H]; y++) {
                (rows.type == AG_FLOAT16 ? ag_cpu->activate_halves : ag_cpu->activate)(
                    activation, ag_pixel(&rows, n, y, 0), rows.size[AG_W], rows.stride[AG_W],
                    rows.size[AG_C]);
            }
        }
    }
    if (sink->image.data != sink->out.data) ag_copy_image(&sink->out, &sink->image);
}
