#include "ops/preprocess.h"

#include <float.h>
#include <math.h>

#include "armgemm_graph.h"
#include "tensor/output.h"

// ---- Options

ag_frame_options ag_frame_defaults(void) { return (ag_frame_options){.std = {1, 1, 1}}; }

static int64_t channels_of(const ag_frame_options *options) {
    return options->channels == AG_GRAY ? 1 : 3;
}

const char *ag_frame_format_name(int64_t index) {
    return ag_format_info_of((ag_frame_format)index).name;
}

const char *ag_fit_name(int64_t index) {
    switch ((ag_fit)index) {
    case AG_STRETCH: return "stretch";
    case AG_LETTERBOX: return "letterbox";
    case AG_CROP: return "crop";
    }
    return NULL;
}

const char *ag_yuv_name(int64_t index) {
    switch ((ag_yuv)index) {
    case AG_BT601: return "bt601";
    case AG_BT709: return "bt709";
    case AG_BT601_FULL: return "bt601-full";
    case AG_BT709_FULL: return "bt709-full";
    }
    return NULL;
}

static ag_status check_normalization(double mean, double std) {
    AG_REQUIRE(isfinite(mean), "mean is %g, but must be finite", mean);
    AG_REQUIRE(isfinite(std) && std > 0, "std is %g, but must be positive and finite", std);
    AG_REQUIRE((255 + fabs(mean)) / std < FLT_MAX / 2,
               "with a mean of %g and a std of %g, the results would overflow", mean, std);
    return AG_OK;
}

ag_status ag_frame_options_check(const ag_frame_options *options) {
    AG_REQUIRE_GIVEN(options);
    AG_TRY(ag_check_range("size's height", options->size.height, 1, AG_MAX_FRAME_SIDE));
    AG_TRY(ag_check_range("size's width", options->size.width, 1, AG_MAX_FRAME_SIDE));
    const ag_format_info format = ag_format_info_of(options->format);
    AG_REQUIRE(format.name, "format is %d, which is no ag_frame_format", (int)options->format);
    const ag_frame_format channels = options->channels;
    AG_REQUIRE(channels == AG_RGB || channels == AG_BGR || channels == AG_GRAY,
               "channels is %d, but must be AG_RGB, AG_BGR or AG_GRAY", (int)channels);
    AG_REQUIRE(ag_fit_name(options->fit), "fit is %d, which is no ag_fit", (int)options->fit);
    AG_REQUIRE(ag_yuv_name(options->yuv), "yuv is %d, which is no ag_yuv", (int)options->yuv);
    AG_TRY(ag_check_range("picture_width", options->picture_width, 0, AG_MAX_FRAME_SIDE));
    AG_REQUIRE(!format.is_yuv || options->picture_width % 2 == 0,
               "picture_width is %" PRId64 ", but the format %s needs an even width",
               options->picture_width, format.name);
    for (int c = 0; c < channels_of(options); c++) {
        AG_TRY(ag_check_range("fill", options->fill[c], 0, UINT8_MAX));
        AG_TRY(check_normalization(options->mean[c], options->std[c]));
    }
    return AG_OK;
}

// Checks the size of a frame, and takes the padding off its width.
static ag_status find_picture(const ag_frame_options *options, ag_size2d *size) {
    AG_TRY(ag_check_range("the frame's height", size->height, 1, AG_MAX_FRAME_SIDE));
    AG_TRY(ag_check_range("the frame's width", size->width, 1, AG_MAX_FRAME_SIDE));
    AG_REQUIRE(options->picture_width <= size->width,
               "picture_width is %" PRId64 ", but the frame's width is only %" PRId64,
               options->picture_width, size->width);
    if (options->picture_width) size->width = options->picture_width;
    return AG_OK;
}

ag_status ag_frame_size(const ag_tensor *frame, const ag_frame_options *options, ag_size2d *size) {
    AG_REQUIRE_GIVEN(size);
    AG_TRY(ag_frame_options_check(options));
    ag_size2d picture;
    AG_TRY(ag_measure_frame(frame, options->format, &picture));
    AG_TRY(find_picture(options, &picture));
    *size = picture;
    return AG_OK;
}

// ---- The three steps

// `like` gives the result's rank, and its batch if that is 4.
static ag_status describe(const ag_tensor *like, const ag_frame_options *options, ag_type type,
                          ag_layout layout, ag_tensor *out) {
    AG_TRY(ag_check_layout(layout));
    if (!ag_is_float(type) && type != AG_UINT8) {
        const char *name = ag_type_name(type);
        return ag_fail(AG_INVALID_TYPE, "the result must be float32, float16 or uint8, not %s",
                       name ? name : "an unknown type");
    }
    return ag_describe_image(out, like, layout, type, options->size, channels_of(options));
}

ag_status ag_describe_preprocessed(const ag_frame_options *options, ag_type type, ag_layout layout,
                                   ag_tensor *out) {
    AG_TRY(ag_frame_options_check(options));
    return describe(&(ag_tensor){.rank = 3}, options, type, layout, out);
}

ag_status ag_infer_preprocess(ag_frame_schedule *schedule, const ag_tensor *frame,
                              const ag_frame_options *options, ag_type type, ag_layout layout,
                              ag_tensor *out) {
    ag_size2d picture;
    AG_TRY(ag_frame_size(frame, options, &picture));
    AG_TRY(ag_check_type("frame", frame, AG_UINT8));
    schedule->options = *options;
    schedule->layout = layout;
    ag_fit_frame(options, picture, &schedule->y, &schedule->x);
    const bool is_batch = frame->rank == ag_batch_rank(options->format);
    const ag_tensor like = {.rank = is_batch ? 4 : 3, .shape = {frame->shape[0]}};
    return describe(&like, options, type, layout, out);
}

void ag_prepare_preprocess(ag_frame_schedule *schedule, const ag_tensor *frame,
                           const ag_tensor *out) {
    schedule->source = ag_frame_source_of(frame, &schedule->options);
    schedule->out = ag_image_of(out, schedule->layout);
    ag_prepare_frame_pass(schedule);
}

ag_status ag_execute_preprocess(const ag_frame_schedule *schedule, const ag_tensor *frame,
                                const ag_tensor *out) {
    ag_frame_schedule placed = *schedule;
    placed.frame = frame->data;
    placed.out = ag_moved(&schedule->out, out->data);
    return ag_run_on(&schedule->job, &placed);
}

// ---- The public calls

ag_status ag_preprocess_infer(const ag_tensor *frame, const ag_frame_options *options, ag_type type,
                              ag_layout layout, ag_tensor *out) {
    ag_frame_schedule unused;
    return ag_infer_preprocess(&unused, frame, options, type, layout, out);
}

typedef struct preprocess_call {
    ag_frame_schedule *schedule;
    const ag_tensor *frame;
} preprocess_call;

static ag_status compute(const void *context, const ag_tensor *out) {
    const preprocess_call *call = context;
    ag_prepare_preprocess(call->schedule, call->frame, out);
    return ag_execute_preprocess(call->schedule, call->frame, out);
}

ag_status ag_preprocess(const ag_tensor *frame, const ag_frame_options *options, ag_layout layout,
                        const ag_tensor *out) {
    AG_REQUIRE_GIVEN(out);
    ag_frame_schedule schedule;
    ag_tensor expected;
    AG_TRY(ag_infer_preprocess(&schedule, frame, options, out->type, layout, &expected));
    const ag_call call = {.compute = compute,
                          .context = &(preprocess_call){&schedule, frame},
                          .inputs = {{"frame", frame}}};
    return ag_produce(&call, &expected, out);
}

// NaN fails both comparisons, and so stays NaN.
static float to_source(const ag_frame_axis *axis, double position) {
    const double side = (double)axis->source;
    const double mapped = (position - (double)axis->offset) * side / (double)axis->scaled;
    return (float)(mapped < 0 ? 0 : mapped > side ? side : mapped);
}

ag_status ag_to_frame(const ag_frame_options *options, ag_size2d frame_size, float *points,
                      int64_t count) {
    AG_TRY(ag_frame_options_check(options));
    AG_TRY(find_picture(options, &frame_size));
    AG_TRY(ag_check_range("count", count, 0, AG_MAX_BYTES));
    if (count) AG_REQUIRE_GIVEN(points);
    ag_frame_axis y, x;
    ag_fit_frame(options, frame_size, &y, &x);
    for (int64_t i = 0; i < count; i++) {
        points[2 * i] = to_source(&x, points[2 * i]);
        points[2 * i + 1] = to_source(&y, points[2 * i + 1]);
    }
    return AG_OK;
}
