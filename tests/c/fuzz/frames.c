#include <inttypes.h>
#include <math.h>

#include "images.h"

typedef struct frame_case {
    image_form form;
    array *frame;
    ag_frame_options options;
    ag_type type;
    // Height, then width: of the picture, of the picture once resized, and of the result.
    int64_t source[2], scaled[2], size[2];
} frame_case;

static bool is_stacked(ag_frame_format format) { return format == AG_NV12 || format == AG_I420; }
static bool is_yuv(ag_frame_format format) { return is_stacked(format) || format == AG_YUYV; }

// A frame that has no axis of channels ignores `at.c`.
static double byte_at(const frame_case *c, place at) {
    const int64_t index[] = {at.n, at.y, at.x, at.c};
    return element(c->frame, index + !c->form.batched);
}

// U if `which` is 0, and V if it is 1.
static double chroma_at(const frame_case *c, place at, int which) {
    const int64_t height = c->source[0], width = c->source[1];
    const int64_t even = at.x / 2 * 2;
    if (c->options.format == AG_YUYV) return byte_at(c, (place){at.n, at.y, even + which, 1});
    if (c->options.format == AG_NV12) {
        return byte_at(c, (place){at.n, height + at.y / 2, even + which, 0});
    }
    const int64_t byte = height * width * (4 + which) / 4 + at.y / 2 * (width / 2) + at.x / 2;
    return byte_at(c, (place){at.n, byte / width, byte % width, 0});
}

// `at.c` counts red, green and blue.
static double colour_at(const frame_case *c, place at) {
    const ag_frame_format format = c->options.format;
    const int64_t colour = at.c;
    at.c = format == AG_RGB || format == AG_RGBA ? colour : 0;
    if (format == AG_BGR || format == AG_BGRA) at.c = 2 - colour;
    double y = byte_at(c, at);
    if (!is_yuv(format) || c->options.channels == AG_GRAY) return y;

    static const double factors[2][3][2] = {{{0, 1.402}, {-0.344136, -0.714136}, {1.772, 0}},
                                            {{0, 1.5748}, {-0.187324, -0.468124}, {1.8556, 0}}};
    const ag_yuv yuv = c->options.yuv;
    const double *row = factors[yuv == AG_BT709 || yuv == AG_BT709_FULL][colour];
    double chroma = row[0] * (chroma_at(c, at, 0) - 128) + row[1] * (chroma_at(c, at, 1) - 128);
    if (yuv == AG_BT601 || yuv == AG_BT709) {
        y = fmax(y - 16, 0) * 255 / 219;
        chroma *= 255.0 / 224;
    }
    return fmin(fmax(y + chroma, 0), 255);
}

static double channel_at(const frame_case *c, place at) {
    if (c->options.channels == AG_BGR) at.c = 2 - at.c;
    if (c->options.channels != AG_GRAY) return colour_at(c, at);
    static const double shares[] = {0.299, 0.587, 0.114};
    double gray = 0;
    FOR(i, 3) gray += shares[i] * colour_at(c, (place){at.n, at.y, at.x, i});
    return gray;
}

static double reach_of(const frame_case *c, int64_t axis) {
    return c->options.antialias ? fmax((double)c->source[axis] / (double)c->scaled[axis], 1) : 1;
}

static double level_at(const frame_case *c, place at) {
    double centre[2], reach[2];
    int64_t first[2], end[2];
    FOR(i, 2) {
        const int64_t position = (i ? at.x : at.y) - (c->size[i] - c->scaled[i]) / 2;
        if (!within(position, c->scaled[i])) return (double)c->options.fill[at.c];
        centre[i] = ((double)position + 0.5) * (double)c->source[i] / (double)c->scaled[i] - 0.5;
        reach[i] = reach_of(c, i);
        first[i] = greatest((int64_t)ceil(centre[i] - reach[i]), 0);
        end[i] = least((int64_t)floor(centre[i] + reach[i]) + 1, c->source[i]);
    }
    double sum = 0, total = 0;
    for (int64_t y = first[0]; y < end[0]; y++) {
        for (int64_t x = first[1]; x < end[1]; x++) {
            const double weight =
                (reach[0] - fabs((double)y - centre[0])) * (reach[1] - fabs((double)x - centre[1]));
            sum += weight * channel_at(c, (place){at.n, y, x, at.c});
            total += weight;
        }
    }
    return sum / total;
}

static exact expect(const void *context, const int64_t *index) {
    const frame_case *c = context;
    const place at = place_of(c->form, index);
    const double level = level_at(c, at);
    if (c->type == AG_UINT8) return (exact){level, 0};
    return (exact){(level - c->options.mean[at.c]) / c->options.std[at.c], 0};
}

static ag_status infer(const void *context, ag_tensor *out) {
    const frame_case *c = context;
    return ag_preprocess_infer(&c->frame->tensor, &c->options, c->type, c->form.layout, out);
}

static ag_status run(const void *context, const ag_tensor *out) {
    const frame_case *c = context;
    return ag_preprocess(&c->frame->tensor, &c->options, c->form.layout, out);
}

static void draw_options(frame_case *c) {
    ag_frame_options *how = &c->options;
    FOR(i, 2) c->size[i] = option(draw_size(chance(0.2) ? 300 : 70), 1, AG_MAX_FRAME_SIDE);
    how->size = (ag_size2d){c->size[0], c->size[1]};
    how->format = (ag_frame_format)choice(AG_YUYV);
    how->channels = (ag_frame_format)ONE_OF(AG_RGB, AG_BGR, AG_GRAY);
    how->fit = (ag_fit)choice(AG_CROP);
    how->yuv = (ag_yuv)choice(AG_BT709_FULL);
    how->antialias = chance(0.4);
    FOR(i, how->channels == AG_GRAY ? 1 : 3) {
        how->fill[i] = option(between(0, 255), 0, 255);
        how->mean[i] = (float)between(0, 255);
        how->std[i] = (float)between(50, 60);
    }
    if (chance(0.01)) {
        how->std[0] = chance(0.5) ? 0 : NAN;
        require(false);
    }
    note("  format %d, channels %d, fit %d, yuv %d, antialias %d, size %" PRId64 " %" PRId64 "\n",
         how->format, how->channels, how->fit, how->yuv, how->antialias, c->size[0], c->size[1]);
}

// Returns the batch.
static int64_t draw_frame(frame_case *c) {
    const ag_frame_format format = c->options.format;
    place size = draw_image_size(c->form, chance(0.2) ? 200000 : 10000, 3);
    if (is_yuv(format) && !chance(0.01)) size.x += size.x % 2;
    if (is_stacked(format)) size.y += size.y % 2;
    require(!is_yuv(format) || size.x % 2 == 0);
    require(size.y <= AG_MAX_FRAME_SIDE && size.x <= AG_MAX_FRAME_SIDE);
    c->source[0] = size.y;
    c->source[1] = size.x;
    if (format == AG_RGBA || format == AG_BGRA) size.c = 4;
    if (format == AG_GRAY) size.c = 1;
    if (format == AG_YUYV) size.c = 2;
    if (is_stacked(format)) {
        size.y = size.y * 3 / 2;
    } else {
        size.c = matching(size.c);
    }
    ag_tensor outline = image_outline((image_form){AG_NHWC, c->form.batched}, AG_UINT8, size);
    outline.rank -= is_stacked(format);
    c->frame = new_input(&outline);
    return size.n;
}

static void fit_picture(frame_case *c) {
    const double ratios[] = {(double)c->size[0] / (double)c->source[0],
                             (double)c->size[1] / (double)c->source[1]};
    const int filled = (ratios[1] < ratios[0]) == (c->options.fit == AG_LETTERBOX);
    FOR(i, 2) {
        const double side = (double)(c->source[i] * c->size[filled]) / (double)c->source[filled];
        c->scaled[i] = c->options.fit == AG_STRETCH ? c->size[i] : greatest(llrint(side), 1);
    }
}

outcome try_preprocess(void) {
    frame_case c = {.form = draw_form(), .type = draw_type(true)};
    if (c.type == AG_INT8 && chance(0.9)) c.type = AG_UINT8;
    require(c.type != AG_INT8);
    draw_options(&c);
    const place size = {draw_frame(&c), c.size[0], c.size[1],
                        c.options.channels == AG_GRAY ? 1 : 3};
    double terms = 1;
    if (is_valid()) {
        fit_picture(&c);
        terms = 16 * reach_of(&c, 0) * reach_of(&c, 1);
    }
    // Results are whole levels, and 16-bit arithmetic may round the other way.
    return judge(&(trial){&c, infer, run, expect, image_outline(c.form, c.type, size), terms,
                          .slack = c.type == AG_UINT8 ? 0.58 : 0.58 / 50});
}
