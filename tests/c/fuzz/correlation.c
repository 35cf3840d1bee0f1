#include <math.h>

#include "images.h"

typedef struct correlation_case {
    image_form form;
    array *a, *b;
    place size;
    ag_correlation_attrs attrs;
    ag_activation activation;
} correlation_case;

// Adds the terms whose pixel of `image` is real. Its patch starts at `first`, and the other's at
// `shift` from there. With `alone`, only those whose other pixel is padding.
static void add_terms(const correlation_case *c, const array *image, place first, place shift,
                      bool alone, exact *sum) {
    int64_t k = c->attrs.kernel_size;
    for (int64_t y = greatest(first.y, 0); y < least(first.y + k, c->size.y); y++) {
        for (int64_t x = greatest(first.x, 0); x < least(first.x + k, c->size.x); x++) {
            bool paired = within(y + shift.y, c->size.y) && within(x + shift.x, c->size.x);
            FOR(channel, (paired ? !alone : !c->attrs.is_multiply) ? c->size.c : 0) {
                place there = {first.n, y + shift.y, x + shift.x, channel};
                double one = pixel(c->form, image, (place){first.n, y, x, channel});
                double other = paired ? pixel(c->form, c->b, there) : 0;
                double term = c->attrs.is_multiply ? one * other : fabs(one - other);
                sum->value += term, sum->size += term * term;
            }
        }
    }
}

static exact expect(const void *context, const int64_t *index) {
    const correlation_case *c = context;
    const ag_correlation_attrs *attrs = &c->attrs;
    ag_size2d most = attrs->max_displacement;
    place at = place_of(c->form, index);
    int64_t step = attrs->stride2, across = most.width / step * 2 + 1;
    place in_a = {at.n, at.y * attrs->stride1 + most.height - attrs->padding.top,
                  at.x * attrs->stride1 + most.width - attrs->padding.left, 0};
    int64_t dy = (at.c / across - most.height / step) * step;
    int64_t dx = (at.c % across - most.width / step) * step;
    exact sum = {0, 0};
    add_terms(c, c->a, in_a, (place){0, dy, dx, 0}, false, &sum);
    add_terms(c, c->b, (place){at.n, in_a.y + dy, in_a.x + dx, 0}, (place){0, -dy, -dx, 0}, true,
              &sum);
    double terms = (double)attrs->kernel_size * (double)attrs->kernel_size * (double)c->size.c;
    return (exact){sum.value / terms, sqrt(sum.size) / terms};
}

static ag_status infer(const void *context, ag_tensor *out) {
    const correlation_case *c = context;
    return ag_correlation_infer(&c->a->tensor, &c->b->tensor, &c->attrs, c->form.layout, out);
}

static ag_status run(const void *context, const ag_tensor *out) {
    const correlation_case *c = context;
    return ag_correlation(&c->a->tensor, &c->b->tensor, &c->attrs, &c->activation, c->form.layout,
                          out);
}

// Here an axis's window is its largest displacement.
static void draw_attrs(ag_correlation_attrs *attrs, axis axes[2]) {
    int64_t size = chance(0.9) ? ONE_OF(1, 1, 1, 3, 5) : chance(0.5) ? draw_size(99) : draw_far();
    size = (size - 1) | 1;
    int64_t step = draw_step(), far = chance(0.05) ? draw_far() / 2 : 0;
    FOR(i, 2) {
        int64_t most = far && chance(0.7) ? far : draw_size(i && chance(0.2) ? 40 : 5) - 1;
        int64_t same = most + size / 2;
        axes[i].window = option(most, 0, AG_MAX_WINDOW);
        axes[i].before = option(chance(0.7) ? same : between(0, same + 2), 0, AG_MAX_WINDOW);
        axes[i].after = option(chance(0.7) ? same : between(0, same + 2), 0, AG_MAX_WINDOW);
    }
    if (far && chance(0.8)) step = far / between(1, 3);
    *attrs =
        (ag_correlation_attrs){option(size, 1, AG_MAX_WINDOW),
                               {axes[0].window, axes[1].window},
                               option(chance(0.03) ? draw_far() : draw_step(), 1, AG_MAX_WINDOW),
                               option(step, 1, AG_MAX_WINDOW),
                               {axes[0].before, axes[1].before, axes[0].after, axes[1].after},
                               chance(0.6)};
    require(attrs->kernel_size % 2);
    axes[0].stride = axes[1].stride = attrs->stride1;
    axes[0].dilation = axes[1].dilation = attrs->stride2;
}

outcome try_correlation(void) {
    correlation_case c = {.form = draw_form(), .activation = draw_activation()};
    int64_t channels = draw_size(chance(0.1) ? 300 : 24);
    place size = c.size =
        draw_image_size(c.form, (chance(0.1) ? 60000 : 4000) / channels, channels);
    ag_tensor outline = image_outline(c.form, draw_type(false), size);
    c.a = new_wild_input(&outline);
    outline.shape[1] = matching(outline.shape[1]);
    c.b = new_wild_input(&outline);
    axis axes[2] = {{.size = size.y}, {.size = size.x}};
    draw_attrs(&c.attrs, axes);
    int64_t k = c.attrs.kernel_size;
    size.c = 1;
    for (axis *along = axes; is_valid() && along < axes + 2; along++) {
        int64_t room = along->size + along->before + along->after - 2 * along->window - (k - 1);
        along->outputs = divide_up(room, along->stride);
        size.c *= along->window / along->dilation * 2 + 1;
        require(room > 0);
    }
    note("  kernel_size %g, is_multiply %d, layout %d\n", (double)k, c.attrs.is_multiply,
         c.form.layout);
    note_axes(axes);
    double terms = 2 * (double)least(k, size.y) * (double)least(k, size.x) * (double)channels;
    size.y = axes[0].outputs, size.x = axes[1].outputs;
    return judge(&(trial){&c, infer, run, expect, image_outline(c.form, outline.type, size), terms,
                          .activation = c.activation});
}
