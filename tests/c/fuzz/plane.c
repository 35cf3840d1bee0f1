#include "images.h"

typedef struct plane_case {
    axis axes[2];
    ag_sliding sliding;
    ag_direction direction;
    ag_rounding rounding;
} plane_case;

static ag_status infer(const void *context, ag_tensor *out) {
    const plane_case *c = context;
    const axis *y = c->axes, *x = y + 1;
    ag_size2d plane = {0, 0};
    ag_status status =
        ag_infer_plane((ag_size2d){y->size, x->size}, (ag_size2d){y->window, x->window},
                       &c->sliding, c->direction, c->rounding, &plane);
    *out = OUTLINE(AG_UINT8, plane.height, plane.width);
    return status;
}

outcome try_infer_plane(void) {
    plane_case c = {.direction = (ag_direction)choice(AG_BACKWARD),
                    .rounding = (ag_rounding)choice(AG_EXACT)};
    FOR(i, 2) {
        c.axes[i].size =
            option(chance(0.8) ? draw_size(99) : draw_far() * draw_far(), 1, INT64_C(1) << 48);
        c.axes[i].window = option(chance(0.9) ? draw_size(9) : draw_far(), 1, AG_MAX_WINDOW);
    }
    c.sliding = draw_sliding(c.axes, c.direction, c.rounding);
    return judge(
        &(trial){&c, infer, .result = OUTLINE(AG_UINT8, c.axes[0].outputs, c.axes[1].outputs)});
}
