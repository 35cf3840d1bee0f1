#include "model/frames.h"

#include "ops/preprocess.h"
#include "primitives/shapes.h"

// ---- Fitting options to an input

// What a port's `frames` points to.
typedef struct fitted_options {
    ag_frame_options options;
    ag_layout layout;  // of the graph's input
} fitted_options;

// Whether the input can be such an image, or a batch of them. The image is (H, W, C).
static bool fits(const ag_port *port, const ag_tensor *image, ag_layout layout) {
    if (port->rank != 3 && port->rank != 4) return false;
    const int64_t *shape = port->shape + port->rank - 3;
    for (int axis = 0; axis < 3; axis++) {
        const int place = layout == AG_NHWC ? axis : (axis + 1) % 3;
        if (!ag_may_equal(shape[place], image->shape[axis])) return false;
    }
    return true;
}

// This rule is part of the format, as a file does not say which layout it means.
static ag_status find_layout(const ag_port *port, const ag_frame_options *options,
                             ag_layout *layout) {
    ag_tensor image;
    AG_TRY(ag_describe_preprocessed(options, port->type, AG_NHWC, &image));
    *layout = fits(port, &image, AG_NCHW) ? AG_NCHW : AG_NHWC;
    AG_REQUIRE(fits(port, &image, *layout),
               "the frames become images of %" PRId64 " x %" PRId64 " with %" PRId64
               " channels, which the model's input does not take",
               image.shape[0], image.shape[1], image.shape[2]);
    for (int c = 0; port->type == AG_UINT8 && c < image.shape[2]; c++) {
        AG_REQUIRE(options->mean[c] == 0 && options->std[c] == 1,
                   "the model's input is uint8, so its frames cannot have a mean or a std");
    }
    return AG_OK;
}

ag_status ag_model_set_frames(ag_model *model, int64_t input, const ag_frame_options *options) {
    AG_TRY(ag_check_range("the input", input, 0, model->info.input_count - 1));
    ag_layout layout;
    AG_TRY(find_layout(&model->ports[input], options, &layout));
    fitted_options *kept;
    AG_TAKE(kept, &model->region, 1);
    *kept = (fitted_options){*options, layout};
    model->ports[input].frames = &kept->options;
    return AG_OK;
}

// ---- In a file

typedef struct saved_options {
    ag_size2d size;
    int64_t format;
    int64_t channels;
    int64_t fit;
    int64_t fill[3];
    float mean[3];
    float std[3];
    int64_t antialias;
    int64_t yuv;
    int64_t picture_width;
} saved_options;

static const ag_field fields[] = {
    AG_INTEGER_FIELD("size", saved_options, size, 1, AG_MAX_FRAME_SIDE, 0),
    AG_CHOICE_FIELD("format", saved_options, format, ag_frame_format_name),
    AG_CHOICE_FIELD("channels", saved_options, channels, ag_frame_format_name),
    AG_CHOICE_FIELD("fit", saved_options, fit, ag_fit_name),
    AG_INTEGER_FIELD("fill", saved_options, fill, 0, UINT8_MAX, 0),
    {"mean", offsetof(saved_options, mean), AG_REAL, 3, .fallback = 0},
    {"std", offsetof(saved_options, std), AG_REAL, 3, .fallback = 1},
    AG_FLAG_FIELD("antialias", saved_options, antialias),
    AG_CHOICE_FIELD("yuv", saved_options, yuv, ag_yuv_name),
    AG_INTEGER_FIELD("picture_width", saved_options, picture_width, 0, AG_MAX_FRAME_SIDE, 0),
    {0},
};

ag_status ag_read_frames(ag_reader *in, ag_model *model, int64_t input) {
    int32_t count;
    AG_TRY(ag_read_int32(in, "the number of an input's frame options", 0, 1, &count));
    if (!count) return AG_OK;
    const void *attributes;
    AG_TRY(ag_read_attributes(in, "frames", fields, sizeof(saved_options), &attributes));
    const saved_options *saved = attributes;
    ag_frame_options options = {.size = saved->size,
                                .format = (ag_frame_format)saved->format,
                                .channels = (ag_frame_format)saved->channels,
                                .fit = (ag_fit)saved->fit,
                                .antialias = saved->antialias,
                                .yuv = (ag_yuv)saved->yuv,
                                .picture_width = saved->picture_width};
    for (int c = 0; c < 3; c++) {
        options.fill[c] = saved->fill[c];
        options.mean[c] = saved->mean[c];
        options.std[c] = saved->std[c];
    }
    return ag_model_set_frames(model, input, &options);
}

// ---- Running

// The images as the graph's input. One image alone is a batch of one, if the input is a batch.
static ag_status describe_input(const ag_port *port, const ag_tensor *images, ag_array *input) {
    const int64_t batch = images->rank == 4 ? images->shape[0] : 1;
    const int64_t expected = port->rank == 4 ? port->shape[0] : 1;
    AG_REQUIRE(ag_may_equal(batch, expected),
               "input '%.100s' was given %" PRId64 " frames, but takes %" PRId64, port->name, batch,
               expected);
    const ag_layout layout = ((const fitted_options *)port->frames)->layout;
    const int64_t first = images->rank - 3;
    *input = (ag_array){.type = port->type,
                        .rank = (int)port->rank,
                        .shape = {batch},
                        .strides = {images->shape[first] * images->strides[first]}};
    for (int axis = 0; axis < 3; axis++) {
        const int place = input->rank - 3 + (layout == AG_NHWC ? axis : (axis + 1) % 3);
        input->shape[place] = images->shape[first + axis];
        input->strides[place] = images->strides[first + axis];
    }
    return AG_OK;
}

// The images lie channels-last whatever the input's layout, as that is what a layer reads.
ag_status ag_take_frame(ag_session *session, const ag_port *port, const ag_tensor *frame,
                        ag_slot *slot) {
    ag_frame_schedule schedule;
    ag_tensor images;
    AG_TRY(ag_infer_preprocess(&schedule, frame, port->frames, port->type, AG_NHWC, &images));
    AG_TRY(describe_input(port, &images, &slot->array));
    AG_TRY(ag_grow_within_limit(session, &slot->store, ag_tensor_bytes(&images), 0));
    slot->array.data = images.data = slot->store.memory;
    if (!ag_elements(&images)) return AG_OK;
    ag_prepare_preprocess(&schedule, frame, &images);
    return ag_execute_preprocess(&schedule, frame, &images);
}
