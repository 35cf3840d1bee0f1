#include "ops/frame_source.h"

#include <math.h>
#include <string.h>

#include "runtime/integers.h"

// ---- Shapes

ag_format_info ag_format_info_of(ag_frame_format format) {
    const char *const three = "(H, W, 3) or (N, H, W, 3)";
    const char *const four = "(H, W, 4) or (N, H, W, 4)";
    const char *const gray = "(H, W), (H, W, 1) or (N, H, W, 1)";
    const char *const stacked = "(H * 3 / 2, W) or (N, H * 3 / 2, W)";
    const char *const two = "(H, W, 2) or (N, H, W, 2)";
    switch (format) {
    case AG_RGB: return (ag_format_info){"rgb", three, 3, .packing = AG_COLOURS_OF_3};
    case AG_BGR: return (ag_format_info){"bgr", three, 3, AG_COLOURS_OF_3, .blue_first = true};
    case AG_RGBA: return (ag_format_info){"rgba", four, 4, .packing = AG_COLOURS_OF_4};
    case AG_BGRA: return (ag_format_info){"bgra", four, 4, AG_COLOURS_OF_4, .blue_first = true};
    case AG_GRAY: return (ag_format_info){"gray", gray, 1, .packing = AG_GRAY_OF_1};
    case AG_NV12: return (ag_format_info){"nv12", stacked, 0, AG_SEMIPLANAR, .is_yuv = true};
    case AG_I420: return (ag_format_info){"i420", stacked, 0, AG_PLANAR, .is_yuv = true};
    case AG_YUYV: return (ag_format_info){"yuyv", two, 2, AG_PACKED_YUYV, .is_yuv = true};
    }
    return (ag_format_info){0};
}

// The frame's bytes as (N, rows, W, C), whichever of N and C it lacks.
static ag_image bytes_of(const ag_tensor *frame, ag_frame_format format) {
    ag_image bytes = {.type = AG_UINT8, .size = {1, 1, 1, 1}, .stride[AG_C] = 1};
    const int first = frame->rank == ag_batch_rank(format) ? AG_N : AG_H;
    for (int axis = 0; axis < frame->rank; axis++) {
        bytes.size[first + axis] = frame->shape[axis];
        bytes.stride[first + axis] = frame->strides[axis];
    }
    return bytes;
}

static int64_t picture_height(int64_t rows, const ag_format_info *info) {
    return info->channels ? rows : rows / 3 * 2;
}

ag_status ag_measure_frame(const ag_tensor *frame, ag_frame_format format, ag_size2d *picture) {
    AG_TRY(ag_check_shape("frame", frame));
    const ag_format_info info = ag_format_info_of(format);
    const int64_t batch_rank = ag_batch_rank(format);
    const bool has_rank = frame->rank == batch_rank || frame->rank == batch_rank - 1;
    const bool fits =
        has_rank && (!info.channels || frame->shape[frame->rank - 1] == info.channels);
    AG_REQUIRE(fits || (format == AG_GRAY && frame->rank == 2),
               "frame has shape %s, but the format %s needs %s", AG_SHAPE(frame), info.name,
               info.shapes);
    const ag_image bytes = bytes_of(frame, format);
    AG_REQUIRE(info.channels || bytes.size[AG_H] % 3 == 0,
               "frame has shape %s, but the format %s needs H * 3 / 2 rows, with an even H",
               AG_SHAPE(frame), info.name);
    AG_REQUIRE(!info.is_yuv || bytes.size[AG_W] % 2 == 0,
               "frame has shape %s, but the format %s needs an even width", AG_SHAPE(frame),
               info.name);
    *picture = (ag_size2d){picture_height(bytes.size[AG_H], &info), bytes.size[AG_W]};
    return AG_OK;
}

// ---- Rows

ag_frame_source ag_frame_source_of(const ag_tensor *frame, const ag_frame_options *options) {
    const ag_format_info info = ag_format_info_of(options->format);
    ag_frame_source source = {.bytes = bytes_of(frame, options->format),
                              .packing = info.packing,
                              .blue_first = info.blue_first};
    const int64_t *size = source.bytes.size;
    int64_t *stride = source.bytes.stride;
    source.picture.height = picture_height(size[AG_H], &info);
    source.picture.width = options->picture_width ? options->picture_width : size[AG_W];
    if (info.is_yuv && options->channels == AG_GRAY) {
        source.packing = info.channels == 2 ? AG_GRAY_OF_2 : AG_GRAY_OF_1;
    }
    // Two common views need no copy: colours in reverse, and three colours out of four.
    if (info.channels == 3 && stride[AG_C] == -1) {
        source.start = -2;
        stride[AG_C] = 1;
        source.blue_first = !source.blue_first;
    }
    if (info.channels == 3 && stride[AG_C] == 1 && stride[AG_W] == 4) {
        source.packing = AG_COLOURS_OF_4;
    }
    source.pixel_bytes = ag_pair_bytes_of(source.packing).first / 2;
    source.is_packed = stride[AG_W] == source.pixel_bytes && (stride[AG_C] == 1 || size[AG_C] == 1);
    source.staged_bytes = source.picture.width * source.pixel_bytes + AG_GATHERED_BYTES;
    source.end = 1;
    for (int axis = 0; axis < AG_IMAGE_AXES; axis++) {
        source.end += ag_max((size[axis] - 1) * stride[axis], 0);
    }
    return source;
}

// Finds `pixels` of a row of the array, from column `x` on. The kernels read a little past the last
// one. Where that would leave the frame's memory, as in its last row, they get a copy.
static const char *find_row(const ag_frame_source *source, const char *data, int64_t n, int64_t row,
                            int64_t x, int64_t pixels, char *staging) {
    const int64_t *stride = source->bytes.stride;
    const int64_t offset = n * stride[AG_N] + row * stride[AG_H] + x * stride[AG_W];
    const char *first = data + source->start + offset;
    const int64_t bytes = pixels * source->pixel_bytes;
    if (source->is_packed && source->end - offset >= bytes + AG_GATHERED_BYTES) return first;

    ag_image from = source->bytes;
    from.data = (char *)first;
    from.size[AG_N] = 1;
    from.size[AG_H] = 1;
    from.size[AG_W] = pixels;
    ag_image to = ag_dense_image(staging, AG_UINT8, from.size);
    to.stride[AG_W] = source->pixel_bytes;
    ag_copy_image(&to, &from);
    memset(staging + bytes, 0, AG_GATHERED_BYTES);
    return staging;
}

const char *ag_find_frame_row(const ag_frame_source *source, const char *data, int64_t n, int64_t y,
                              char *staging) {
    return find_row(source, data, n, y, 0, source->picture.width, staging);
}

void ag_find_frame_rows(const ag_frame_source *source, const char *data, int64_t n, int64_t y,
                        char *staging, const char *rows[3]) {
    const int64_t height = source->picture.height;
    const int64_t width = source->picture.width;
    rows[0] = ag_find_frame_row(source, data, n, y, staging);
    if (source->packing == AG_SEMIPLANAR) {
        rows[1] =
            find_row(source, data, n, height + y / 2, 0, width, staging + source->staged_bytes);
    } else if (source->packing == AG_PLANAR) {
        // The rows of U and then those of V lie two to a row of the array, each with half its
        // padding.
        const int64_t half = source->bytes.size[AG_W] / 2;
        for (int i = 1; i <= 2; i++) {
            const int64_t half_row = (i - 1) * (height / 2) + y / 2;
            rows[i] = find_row(source, data, n, height + half_row / 2, half_row % 2 * half,
                               width / 2, staging + i * source->staged_bytes);
        }
    }
}

// ---- Colours

static int16_t fixed_point(double factor, int unit) { return (int16_t)lround(factor * unit); }

// ITU-R BT.601 and BT.709 each define Y by the shares of red and blue in it, and U and V as B - Y
// and R - Y, scaled to a range of 1. In limited range, Y takes 219 levels from 16, and they 224.
ag_yuv_factors ag_yuv_factors_of(ag_yuv yuv) {
    const bool is_709 = yuv == AG_BT709 || yuv == AG_BT709_FULL;
    const bool is_full = yuv == AG_BT601_FULL || yuv == AG_BT709_FULL;
    const double red = is_709 ? 0.2126 : 0.299;
    const double blue = is_709 ? 0.0722 : 0.114;
    const double green = 1 - red - blue;
    const double chroma_gain = is_full ? 1 : 255.0 / 224;
    const double red_v = 2 * (1 - red) * chroma_gain;
    const double blue_u = 2 * (1 - blue) * chroma_gain;
    return (ag_yuv_factors){.black = is_full ? 0 : 16,
                            .luma = fixed_point(is_full ? 1 : 255.0 / 219, AG_LUMA_UNIT),
                            .red_v = fixed_point(red_v, AG_CHROMA_UNIT),
                            .green_u = fixed_point(-blue_u * blue / green, AG_CHROMA_UNIT),
                            .green_v = fixed_point(-red_v * red / green, AG_CHROMA_UNIT),
                            .blue_u = fixed_point(blue_u, AG_CHROMA_UNIT)};
}
