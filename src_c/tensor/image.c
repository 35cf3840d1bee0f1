#include "tensor/image.h"

#include <math.h>

#include "runtime/cpu.h"
#include "runtime/integers.h"
#include "tensor/copy.h"

// ---- From and to tensors

// Where each of N, H, W and C is in a tensor of rank 4. One of rank 3 lacks N, which comes first.
static const int positions[][AG_IMAGE_AXES] = {[AG_NHWC] = {0, 1, 2, 3}, [AG_NCHW] = {0, 2, 3, 1}};

ag_status ag_check_layout(ag_layout layout) {
    AG_REQUIRE(layout == AG_NHWC || layout == AG_NCHW,
               "layout is %d, but must be AG_NHWC or AG_NCHW", (int)layout);
    return AG_OK;
}

ag_status ag_check_image(const char *name, const ag_tensor *tensor, ag_layout layout) {
    AG_TRY(ag_check_layout(layout));
    AG_TRY(ag_check_shape(name, tensor));
    const char *axes = layout == AG_NHWC ? "H, W, C" : "C, H, W";
    AG_REQUIRE(tensor->rank == 3 || tensor->rank == 4,
               "%s has shape %s, but must have 4 axes (N, %s) or 3 (%s)", name, AG_SHAPE(tensor),
               axes, axes);
    return AG_OK;
}

ag_image ag_image_of(const ag_tensor *tensor, ag_layout layout) {
    if (!tensor) return (ag_image){0};
    AG_ASSERT(tensor->rank == 3 || tensor->rank == 4);
    ag_image image = {.data = tensor->data, .type = tensor->type, .size[AG_N] = 1};
    const int missing = tensor->rank == 3;
    for (int axis = missing; axis < AG_IMAGE_AXES; axis++) {
        const int position = positions[layout][axis] - missing;
        image.size[axis] = tensor->shape[position];
        image.stride[axis] = tensor->strides[position];
    }
    return image;
}

ag_status ag_describe_image(ag_tensor *result, const ag_tensor *like, ag_layout layout,
                            ag_type type, ag_size2d plane, int64_t channels) {
    AG_REQUIRE(result, "out must not be NULL");
    const int64_t size[] = {like->shape[0], plane.height, plane.width, channels};
    const int missing = like->rank == 3;
    result->type = type;
    result->rank = like->rank;
    for (int axis = missing; axis < AG_IMAGE_AXES; axis++) {
        result->shape[positions[layout][axis] - missing] = size[axis];
    }
    return ag_describe_result(result);
}

ag_image ag_last_axes(const ag_tensor *tensor, int64_t outer) {
    if (!tensor) return (ag_image){0};
    ag_image image = {.data = tensor->data, .type = tensor->type, .size = {1, 1, 1, 1}};
    for (int64_t axis = tensor->rank - 1; axis >= 0; axis--) {
        const int64_t image_axis = axis + AG_IMAGE_AXES - tensor->rank;
        if (image_axis >= 0) {
            image.size[image_axis] = tensor->shape[axis];
            image.stride[image_axis] = tensor->strides[axis];
        } else if (outer && image.data) {
            image.data += outer % tensor->shape[axis] * tensor->strides[axis];
            outer /= tensor->shape[axis];
        }
    }
    return image;
}

int64_t ag_outer_count(const ag_tensor *tensor) {
    int64_t count = 1;
    for (int64_t axis = 0; axis < tensor->rank - AG_IMAGE_AXES; axis++) {
        count *= tensor->shape[axis];
    }
    return count;
}

void ag_join_rows(ag_image *const *images, int count) {
    for (int axis = AG_H; axis >= AG_N; axis--) {
        for (int i = 0; i < count; i++) {
            const ag_image *image = images[i];
            const bool continues = image->stride[axis] == image->size[AG_W] * image->stride[AG_W];
            if (image->size[axis] > 1 && image->size[AG_W] > 1 && !continues) return;
        }
        for (int i = 0; i < count; i++) {
            ag_image *image = images[i];
            if (image->size[AG_W] == 1) image->stride[AG_W] = image->stride[axis];
            image->size[AG_W] *= image->size[axis];
            image->size[axis] = 1;
        }
    }
}

// ---- Copying and converting

// Innermost first.
static void list_loops(ag_loop loops[AG_IMAGE_AXES], const ag_image *to, const ag_image *from) {
    for (int axis = 0; axis < AG_IMAGE_AXES; axis++) {
        loops[AG_IMAGE_AXES - 1 - axis] =
            (ag_loop){to->size[axis], from->stride[axis], to->stride[axis]};
    }
}

void ag_copy_image(const ag_image *to, const ag_image *from) {
    if (to->type != from->type) {
        ag_convert_image(to, from, (ag_scaling){.scale = 1});
        return;
    }
    ag_loop loops[AG_IMAGE_AXES];
    list_loops(loops, to, from);
    ag_copy(to->data, from->data, loops, AG_IMAGE_AXES, ag_type_bytes(to->type));
}

ag_status ag_share_copy(const ag_image *to, const ag_image *from) {
    AG_ASSERT(to->type == from->type);
    ag_loop loops[AG_IMAGE_AXES];
    list_loops(loops, to, from);
    return ag_copy_on_threads(to->data, from->data, loops, AG_IMAGE_AXES, ag_type_bytes(to->type));
}

enum { BUFFERED_ELEMENTS = 2048 };

static ag_image buffer_image(float *buffer, ag_type type, const int64_t size[AG_IMAGE_AXES],
                             bool planar) {
    ag_image image = ag_dense_image((char *)buffer, type, size);
    if (planar) {
        image.stride[AG_W] = ag_type_bytes(type);
        image.stride[AG_C] = ag_type_bytes(type) * size[AG_W];
    }
    return image;
}

// Converts a small image of any strides. The buffers take the order of the side that is not
// float32, so it is float32 that gets transposed, for which there is a kernel. It is not inlined,
// to keep the buffers off the stack of its recursive caller.
__attribute__((noinline)) static void convert_through_buffers(const ag_image *to,
                                                              const ag_image *from,
                                                              ag_scaling scaling) {
    float before[BUFFERED_ELEMENTS];
    float after[BUFFERED_ELEMENTS];
    const ag_image *narrow = to->type == AG_FLOAT32 ? from : to;
    const bool planar = ag_abs(narrow->stride[AG_W]) < ag_abs(narrow->stride[AG_C]);
    const ag_image source = buffer_image(before, from->type, to->size, planar);
    const ag_image target = buffer_image(after, to->type, to->size, planar);
    ag_copy_image(&source, from);
    ag_vector->convert(target.data, to->type, source.data, from->type,
                       ag_pixels(to->size) * to->size[AG_C], scaling);
    ag_copy_image(to, &target);
}

// The first loop is over adjacent elements of both images.
static void convert_runs(const ag_image *to, const ag_image *from,
                         const ag_loop loops[AG_IMAGE_AXES], ag_scaling scaling) {
    for (int64_t i = 0; i < loops[3].count; i++) {
        for (int64_t j = 0; j < loops[2].count; j++) {
            char *target = to->data + i * loops[3].to_stride + j * loops[2].to_stride;
            const char *source = from->data + i * loops[3].from_stride + j * loops[2].from_stride;
            for (int64_t k = 0; k < loops[1].count; k++) {
                ag_vector->convert(target + k * loops[1].to_stride, to->type,
                                   source + k * loops[1].from_stride, from->type, loops[0].count,
                                   scaling);
            }
        }
    }
}

static int axis_to_bisect(const int64_t size[AG_IMAGE_AXES]) {
    if (size[AG_N] > 1) return AG_N;
    if (size[AG_H] > 1) return AG_H;
    return size[AG_W] > size[AG_C] ? AG_W : AG_C;
}

void ag_convert_image(const ag_image *to, const ag_image *from, ag_scaling scaling) {
    ag_loop loops[AG_IMAGE_AXES];
    list_loops(loops, to, from);
    const int64_t count = ag_simplify_loops(loops, AG_IMAGE_AXES);
    if (count < 0) return;
    if (count && ag_is_aligned(to) && ag_is_aligned(from) &&
        loops[0].to_stride == ag_type_bytes(to->type) &&
        loops[0].from_stride == ag_type_bytes(from->type)) {
        for (int64_t i = count; i < AG_IMAGE_AXES; i++) loops[i] = (ag_loop){.count = 1};
        convert_runs(to, from, loops, scaling);
    } else if (ag_pixels(to->size) * to->size[AG_C] <= BUFFERED_ELEMENTS) {
        convert_through_buffers(to, from, scaling);
    } else {
        const int axis = axis_to_bisect(to->size);
        const int64_t bounds[] = {0, to->size[axis] / 2, to->size[axis]};
        for (int side = 0; side < 2; side++) {
            ag_image target = *to;
            ag_image source = *from;
            ag_narrow(&target, axis, bounds[side], bounds[side + 1] - bounds[side], 1);
            ag_narrow(&source, axis, bounds[side], bounds[side + 1] - bounds[side], 1);
            ag_convert_image(&target, &source, scaling);
        }
    }
}

void ag_fill_image(const ag_image *image, float value) {
    const ag_image same = {.data = (char *)&value, .type = AG_FLOAT32};  // all its strides are 0
    if (ag_is_float(image->type) && (value != 0 || signbit(value))) {
        ag_copy_image(image, &same);
        return;
    }
    AG_ASSERT(value == 0 || ag_is_byte(image->type));  // so every byte of the image is the same
    ag_loop loops[AG_IMAGE_AXES];
    list_loops(loops, image, &same);
    ag_fill(image->data, (int)value, loops, AG_IMAGE_AXES, ag_type_bytes(image->type));
}

// ---- Arithmetic

// A sum of one tap is a copy, which the kernel can scale or add to what is there.
static void sum_one_tap(const ag_image *to, const ag_image *from, float scale, bool resume) {
    AG_ASSERT(to->size[AG_N] == 1);
    for (int64_t y = 0; y < to->size[AG_H]; y++) {
        ag_f32->reduce(
            &(ag_reduce_args){.reduction = AG_SUM,
                              .from = ag_pixel(from, 0, y, 0),
                              .to = ag_pixel(to, 0, y, 0),
                              .pixels = {to->size[AG_W], from->stride[AG_W], to->stride[AG_W]},
                              .channels = to->size[AG_C],
                              .taps = 1,
                              .resume = resume,
                              .scale = scale});
    }
}

void ag_scale_image(const ag_image *image, float scale) { sum_one_tap(image, image, scale, false); }

void ag_add_image(const ag_image *to, const ag_image *from) { sum_one_tap(to, from, 1, true); }
