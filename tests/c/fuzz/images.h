// Images in either layout, and windows that slide over them.
#pragma once

#include "trial.h"

typedef struct place {
    int64_t n, y, x, c;
} place;

typedef struct image_form {
    ag_layout layout;
    bool batched;  // of rank 4, not 3
} image_form;

image_form draw_form(void);
// A size with about `pixels` at most in all, which may be an empty batch.
place draw_image_size(image_form form, int64_t pixels, int64_t channels);
ag_tensor image_outline(image_form form, ag_type type, place size);
place place_of(image_form form, const int64_t *index);
double pixel(image_form form, const array *image, place at);

typedef struct axis {
    int64_t size, window;  // given
    int64_t stride, dilation, before, after, extra;
    int64_t outputs;
} axis;

// Mostly 1, or another small one.
int64_t draw_step(void);
// Up to AG_MAX_WINDOW, and of any magnitude.
int64_t draw_far(void);
// Completes the height and the width. With "same" padding, their pads are those in force.
ag_sliding draw_sliding(axis axes[2], ag_direction direction, ag_rounding rounding);
void note_axes(const axis axes[2]);

static inline bool within(int64_t position, int64_t size) {
    return 0 <= position && position < size;
}
// For a positive `b`.
static inline int64_t divide_up(int64_t a, int64_t b) {
    return a > 0 ? (a + b - 1) / b : -(-a / b);
}
