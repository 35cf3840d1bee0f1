// ag_quantize and ag_dequantize.
#include <math.h>

#include "trial.h"

typedef struct conversion_case {
    array *x;
    ag_type integer;
    float scale;
    int32_t zero_point;
} conversion_case;

static ag_status run(const void *context, const ag_tensor *out) {
    const conversion_case *c = context;
    return (c->x->tensor.type == c->integer ? ag_dequantize : ag_quantize)(&c->x->tensor, c->scale,
                                                                           c->zero_point, out);
}

static exact expect(const void *context, const int64_t *index) {
    const conversion_case *c = context;
    double x = element(c->x, index), lowest = lowest_of(c->integer);
    if (c->x->tensor.type == c->integer) return (exact){(float)(x - c->zero_point) * c->scale, 0};
    double level = (isnan(x) ? 0 : rintf((float)x / c->scale)) + (double)c->zero_point;
    return (exact){fmin(fmax(level, lowest), lowest + 255), 0};
}

static outcome try_conversion(ag_type from, ag_type to) {
    ag_tensor outline = {.type = from, .rank = between(0, 6)};
    int64_t room = chance(0.1) ? 200000 : 3000;
    FOR(axis, outline.rank) {
        outline.shape[axis] =
            chance(0.01) ? 0 : draw_size(least(room, outline.rank < 3 ? room : 50));
        room /= greatest(outline.shape[axis], 1);
    }
    ag_type integer = from == AG_FLOAT32 ? to : from;
    float scale = chance(0.9) ? (float)between(1, 20) / 1024 : ldexpf(1, (int)between(-149, 127));
    conversion_case c = {new_wild_input(&outline), integer, scale_option(scale),
                         draw_zero_point(integer)};
    note("  scale %g, zero_point %d\n", c.scale, c.zero_point);
    outline.type = to;
    return judge(&(trial){&c, NULL, run, expect, outline, .is_exact = true});
}

outcome try_quantize(void) {
    return try_conversion(AG_FLOAT32, (ag_type)between(AG_INT8, AG_UINT8));
}

outcome try_dequantize(void) {
    return try_conversion((ag_type)between(AG_INT8, AG_INT32), AG_FLOAT32);
}
