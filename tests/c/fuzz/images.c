#include "images.h"

#include <inttypes.h>

image_form draw_form(void) { return (image_form){(ag_layout)choice(AG_NCHW), chance(0.8)}; }

place draw_image_size(image_form form, int64_t pixels, int64_t channels) {
    int64_t batch = !form.batched || chance(0.6) ? 1 : chance(0.05) ? 0 : between(2, 4);
    int64_t one = draw_size(chance(0.9) ? least(pixels, 40) : pixels);
    int64_t other = draw_size(greatest(pixels / one / greatest(batch, 1), 1));
    return chance(0.5) ? (place){batch, one, other, channels}
                       : (place){batch, other, one, channels};
}

static void list(image_form form, place at, int64_t *values) {
    if (form.batched) *values++ = at.n;
    if (form.layout == AG_NCHW) *values++ = at.c;
    *values++ = at.y, *values++ = at.x;
    if (form.layout != AG_NCHW) *values = at.c;
}

ag_tensor image_outline(image_form form, ag_type type, place size) {
    ag_tensor outline = {.type = type, .rank = 3 + form.batched};
    list(form, size, outline.shape);
    return outline;
}

place place_of(image_form form, const int64_t *index) {
    int64_t n = form.batched ? *index++ : 0;
    return form.layout == AG_NCHW ? (place){n, index[1], index[2], index[0]}
                                  : (place){n, index[0], index[1], index[2]};
}

double pixel(image_form form, const array *image, place at) {
    int64_t index[4];
    list(form, at, index);
    return element(image, index);
}

// ---- Windows

int64_t draw_step(void) { return chance(0.6) ? 1 : chance(0.7) ? 2 : between(3, 9); }

int64_t draw_far(void) {
    int64_t most = INT64_C(1) << between(4, 24);
    return chance(0.3) ? most : between(most / 2, most);
}

static void draw_axis(axis *along, ag_direction direction) {
    int64_t reach = least(greatest(along->window, 1), AG_MAX_WINDOW) - 1;
    int64_t stride = draw_step(), dilation = chance(0.5) ? 1 : draw_step();
    if (chance(0.03)) dilation = draw_far();
    int64_t most = least(reach * dilation, AG_MAX_WINDOW);
    int64_t before = ONE_OF(0, most / 2, most / 2, between(0, most), between(0, 3));
    int64_t after = chance(0.5) ? before : between(0, most);
    if (chance(0.02)) before = draw_far();
    // Far windows take long steps, or the result would be too large to compute.
    if (before + after > 100 && direction == AG_FORWARD) stride = (before + after) / between(2, 5);
    if (chance(0.02)) stride = draw_far();
    along->stride = option(stride, 1, AG_MAX_WINDOW);
    along->dilation = option(dilation, 1, AG_MAX_WINDOW);
    along->before = option(before, 0, AG_MAX_WINDOW);
    along->after = option(after, 0, AG_MAX_WINDOW);
    if (!is_valid()) return;
    most = direction == AG_BACKWARD ? greatest(along->stride, along->dilation) - 1 : 0;
    along->extra = option(chance(0.7) ? 0 : between(0, most), 0, most);
}

// The formulas of docs/operators.md.
static void count_outputs(axis *along, bool same, ag_direction direction, ag_rounding rounding) {
    int64_t n = along->size, s = along->stride, span = (along->window - 1) * along->dilation + 1;
    if (direction == AG_BACKWARD) {
        require((double)n * (double)s <= 0x1p48);
        if (!is_valid()) return;
        int64_t full = s * (n - 1) + span + along->extra;
        along->outputs = same ? n * s : full - along->before - along->after;
        if (same) along->before = greatest(full - n * s, 0) / 2;
    } else {
        if (same) {
            int64_t total = greatest((divide_up(n, s) - 1) * s + span - n, 0);
            along->before = total / 2, along->after = total - total / 2;
        }
        int64_t room = n + along->before + along->after - span;
        require(rounding != AG_EXACT || room % s == 0);
        along->outputs = 1 + (rounding == AG_CEIL ? divide_up(room, s) : -divide_up(-room, s));
        if (rounding == AG_CEIL && (along->outputs - 1) * s >= n + along->before) along->outputs--;
    }
    require(along->outputs >= 1);
}

ag_sliding draw_sliding(axis axes[2], ag_direction direction, ag_rounding rounding) {
    axis *y = axes, *x = axes + 1;
    draw_axis(y, direction), draw_axis(x, direction);
    if (is_valid() && chance(0.5)) {
        x->stride = y->stride, x->dilation = y->dilation, x->extra = y->extra;
    }
    ag_sliding sliding = {{y->stride, x->stride},
                          {y->dilation, x->dilation},
                          {y->before, x->before, y->after, x->after},
                          chance(0.25),
                          {y->extra, x->extra}};
    FOR(i, 2) {
        if (is_valid()) count_outputs(&axes[i], sliding.same_padding, direction, rounding);
    }
    note("  same %d, rounding %d\n", sliding.same_padding, rounding);
    note_axes(axes);
    return sliding;
}

void note_axes(const axis axes[2]) {
    for (const axis *a = axes; a < axes + 2; a++) {
        note("  window %" PRId64 ", stride %" PRId64 ", dilation %" PRId64 ", pads %" PRId64
             " %" PRId64 ", extra %" PRId64 "\n",
             a->window, a->stride, a->dilation, a->before, a->after, a->extra);
    }
}
