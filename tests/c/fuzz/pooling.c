#include <math.h>

#include "images.h"

typedef struct pool_case {
    image_form form;
    array *x;
    axis axes[2];
    ag_pool2d_attributes attributes;
} pool_case;

// The taps of one window that fall on the positions from `low` up to `end`.
typedef struct taps {
    int64_t position, count;
} taps;

static taps taps_between(const axis *along, int64_t output, int64_t low, int64_t end) {
    int64_t start = output * along->stride - along->before;
    int64_t first = greatest(divide_up(low - start, along->dilation), 0);
    int64_t past = least(divide_up(end - start, along->dilation), along->window);
    return (taps){start + first * along->dilation, greatest(past - first, 0)};
}

static exact expect(const void *context, const int64_t *index) {
    const pool_case *c = context;
    place at = place_of(c->form, index);
    taps real[2];
    double count = 1, sum = 0, squares = 0, largest = -INFINITY;
    FOR(i, 2) {
        const axis *along = &c->axes[i];
        int64_t output = i ? at.x : at.y;
        real[i] = taps_between(along, output, 0, along->size);
        taps padded = taps_between(along, output, -along->before, along->size + along->after);
        count *= (double)(c->attributes.exclude_padding ? real[i] : padded).count;
    }
    FOR(i, real[0].count) FOR(j, real[1].count) {
        double value = pixel(c->form, c->x,
                             (place){at.n, real[0].position + i * c->axes[0].dilation,
                                     real[1].position + j * c->axes[1].dilation, at.c});
        sum += value, squares += value * value;
        if (value > largest || isnan(value)) largest = value;
    }
    if (c->attributes.pool_type == AG_POOL_MAX) return (exact){largest, 0};
    if (c->attributes.pool_type == AG_POOL_L2) return (exact){sqrt(squares / count), 0};
    return (exact){is_byte(c->x->tensor.type) ? rint(sum / count) : sum / count,
                   sqrt(squares) / count};
}

static ag_status infer(const void *context, ag_tensor *out) {
    const pool_case *c = context;
    return ag_pool2d_infer(&c->x->tensor, &c->attributes, c->form.layout, out);
}

static ag_status run(const void *context, const ag_tensor *out) {
    const pool_case *c = context;
    return ag_pool2d(&c->x->tensor, &c->attributes, c->form.layout, out);
}

static void draw_windows(pool_case *c) {
    FOR(i, 2) {
        int64_t window = chance(0.8) ? draw_size(5) : draw_size(c->axes[i].size + 2);
        c->axes[i].window = option(chance(0.03) ? draw_far() : window, 1, AG_MAX_WINDOW);
    }
    ag_pool2d_attributes *how = &c->attributes;
    how->pool_size = (ag_size2d){c->axes[0].window, c->axes[1].window};
    how->sliding = draw_sliding(c->axes, AG_FORWARD, how->ceil_mode ? AG_CEIL : AG_FLOOR);
    for (const axis *along = c->axes; along < c->axes + 2; along++) {
        for (int64_t output = 0; is_valid() && output < along->outputs; output++) {
            require(taps_between(along, output, 0, along->size).count);
        }
    }
}

outcome try_pool2d(void) {
    pool_case c = {.form = draw_form()};
    ag_pool2d_attributes *how = &c.attributes;
    *how = (ag_pool2d_attributes){.pool_type = (ag_pooling_type)choice(AG_POOL_L2),
                                  .exclude_padding = chance(0.5),
                                  .ceil_mode = chance(0.3),
                                  .global = chance(0.15)};
    int64_t channels = chance(0.01) ? 0 : draw_size(chance(0.1) ? 600 : 40);
    place size = draw_image_size(c.form, (chance(0.1) ? 300000 : 10000) / (channels + 1), channels);
    ag_tensor outline =
        image_outline(c.form, draw_type(how->pool_type != AG_POOL_L2 || chance(0.05)), size);
    require(how->pool_type != AG_POOL_L2 || !is_byte(outline.type));
    c.x = new_wild_input(&outline);
    FOR(i, 2) {
        int64_t side = i ? size.x : size.y;
        c.axes[i] = (axis){side, side, .stride = 1, .dilation = 1, .outputs = 1};
    }
    if (!how->global) draw_windows(&c);
    note("  pool_type %d, exclude_padding %d, global %d, layout %d\n", how->pool_type,
         how->exclude_padding, how->global, c.form.layout);
    double terms =
        (double)least(c.axes[0].window, size.y) * (double)least(c.axes[1].window, size.x);
    size.y = c.axes[0].outputs, size.x = c.axes[1].outputs;
    return judge(&(trial){&c, infer, run, expect, image_outline(c.form, outline.type, size), terms,
                          .is_exact = how->pool_type == AG_POOL_MAX});
}
