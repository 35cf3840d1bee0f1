#include "tensor/image.h"

#include <math.h>

#include "runtime/cpu.h"
#include "runtime/integers.h"
#include "tensor/copy.h"

// Where each of N, H, W and C is in a tensor of rank 4.
static const int positions[][AG_IMAGE_AXES] = {[AG_NHWC] = {0, 1, 2, 3}, [AG_NCHW] = {0, 2, 3, 1}};

ag_status ag_check_image(const char *name, const ag_tensor *tensor, ag_layout layout) {
    AG_TRY(ag_check_range("layout", layout, AG_NHWC, AG_NCHW));
    AG_TRY(ag_check_shape(name, tensor, 0));
    const char *axes = layout == AG_NHWC ? "H, W, C" : "C, H, W";
    AG_REQUIRE(tensor->rank == 3 || tensor->rank == 4,
               "%s has shape %s, but must have 4 axes (N, %s) or 3 (%s)", name, AG_SHAPE(tensor),
               axes, axes);
    return AG_OK;
}

ag_image ag_image_of(const ag_tensor *tensor, ag_layout layout) {
    if (!tensor) return (ag_image){0};
    ag_image image = {.data = tensor->data, .type = tensor->type, .size[AG_N] = 1};
    for (int missing = tensor->rank == 3, axis = missing; axis < AG_IMAGE_AXES; axis++) {
        int position = positions[layout][axis] - missing;
        image.size[axis] = tensor->shape[position], image.stride[axis] = tensor->strides[position];
    }
    return image;
}

ag_status ag_describe_image(ag_tensor *result, const ag_tensor *like, ag_layout layout,
                            ag_type type, ag_size2d plane, int64_t channels) {
    AG_REQUIRE(result, "out must not be NULL");
    const int64_t size[] = {like->shape[0], plane.height, plane.width, channels};
    result->type = type, result->rank = like->rank;
    for (int missing = like->rank == 3, axis = missing; axis < AG_IMAGE_AXES; axis++) {
        result->shape[positions[layout][axis] - missing] = size[axis];
    }
    return ag_describe_result(result, 0);
}

ag_image ag_last_axes(const ag_tensor *tensor, int64_t outer) {
    if (!tensor) return (ag_image){0};
    ag_image image = {tensor->data, tensor->type, {1, 1, 1, 1}, {0}};
    for (int64_t axis = tensor->rank - 1, to = AG_C; axis >= 0; axis--, to--) {
        if (to >= 0) {
            image.size[to] = tensor->shape[axis], image.stride[to] = tensor->strides[axis];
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

static void list_loops(ag_loop loops[AG_IMAGE_AXES], const ag_image *to, const ag_image *from) {
    for (int axis = 0; axis < AG_IMAGE_AXES; axis++) {
        loops[AG_C - axis] = (ag_loop){to->size[axis], from->stride[axis], to->stride[axis]};
    }
}

void ag_copy_image(const ag_image *to, const ag_image *from) {
    if (to->type != from->type) {
        ag_convert_image(to, from, (ag_scaling){1, 0});
        return;
    }
    ag_loop loops[AG_IMAGE_AXES];
    list_loops(loops, to, from);
    ag_copy(to->data, from->data, loops, AG_IMAGE_AXES, ag_type_bytes(to->type));
}

enum { CONVERTED_AT_ONCE = 2048 };

// Converts in the order of whichever side has fewer bytes, so that it is the float32 side that gets
// transposed, through a buffer.
__attribute__((noinline)) static void convert_through_buffers(const ag_image *to,
                                                              const ag_image *from,
                                                              ag_scaling scaling) {
    float before[CONVERTED_AT_ONCE], after[CONVERTED_AT_ONCE];
    const ag_image *narrow = to->type == AG_FLOAT32 ? from : to;
    ag_image source = ag_dense_image((char *)before, from->type, to->size);
    ag_image target = ag_dense_image((char *)after, to->type, to->size);
    if (ag_abs(narrow->stride[AG_W]) < ag_abs(narrow->stride[AG_C])) {
        for (int i = 0; i < 2; i++) {
            ag_image *image = i ? &target : &source;
            image->stride[AG_W] = ag_type_bytes(image->type);
            image->stride[AG_C] = image->stride[AG_W] * to->size[AG_W];
        }
    }
    ag_copy_image(&source, from);
    ag_cpu->convert(target.data, to->type, source.data, from->type,
                    ag_pixels(to->size) * to->size[AG_C], scaling);
    ag_copy_image(to, &target);
}

void ag_convert_image(const ag_image *to, const ag_image *from, ag_scaling scaling) {
    ag_loop loops[AG_IMAGE_AXES];
    list_loops(loops, to, from);
    int64_t count = ag_simplify_loops(loops, AG_IMAGE_AXES);
    if (count < 0) return;
    if (count && ag_is_aligned(to) && ag_is_aligned(from) &&
        loops->to_stride == ag_type_bytes(to->type) &&
        loops->from_stride == ag_type_bytes(from->type)) {
        while (count < AG_IMAGE_AXES) loops[count++] = (ag_loop){.count = 1};
        for (int64_t i = 0; i < loops[3].count; i++) {
            for (int64_t j = 0; j < loops[2].count; j++) {
                char *target = to->data + i * loops[3].to_stride + j * loops[2].to_stride;
                const char *source =
                    from->data + i * loops[3].from_stride + j * loops[2].from_stride;
                for (int64_t k = 0; k < loops[1].count; k++) {
                    ag_cpu->convert(target + k * loops[1].to_stride, to->type,
                                    source + k * loops[1].from_stride, from->type, loops->count,
                                    scaling);
                }
            }
        }
    } else if (ag_pixels(to->size) * to->size[AG_C] <= CONVERTED_AT_ONCE) {
        convert_through_buffers(to, from, scaling);
    } else {
        int axis = to->size[AG_N] > 1                ? AG_N
                   : to->size[AG_H] > 1              ? AG_H
                   : to->size[AG_W] > to->size[AG_C] ? AG_W
                                                     : AG_C;
        int64_t half = to->size[axis] / 2;
        for (int part = 0; part < 2; part++) {
            ag_image target = *to, source = *from;
            ag_narrow(&target, axis, part * half, part ? to->size[axis] - half : half, 1);
            ag_narrow(&source, axis, part * half, target.size[axis], 1);
            ag_convert_image(&target, &source, scaling);
        }
    }
}

static ag_tensor tensor_of(const ag_image *image) {
    ag_tensor tensor = {image->data, image->type, .rank = AG_IMAGE_AXES};
    for (int axis = 0; axis < AG_IMAGE_AXES; axis++) {
        tensor.shape[axis] = image->size[axis], tensor.strides[axis] = image->stride[axis];
    }
    return tensor;
}

ag_status ag_share_copy(const ag_image *to, const ag_image *from) {
    ag_tensor target = tensor_of(to), source = tensor_of(from);
    return ag_copy_tensor(&target, &source, 0);
}

void ag_fill_image(const ag_image *image, float value) {
    ag_image same = {.data = (char *)&value, .type = AG_FLOAT32};
    if (ag_is_float(image->type) && (value != 0 || signbit(value))) {
        ag_copy_image(image, &same);
        return;
    }
    ag_loop loops[AG_IMAGE_AXES];
    list_loops(loops, image, &same);
    ag_fill(image->data, (int)value, loops, AG_IMAGE_AXES, ag_type_bytes(image->type));
}

void ag_join_rows(ag_image *const *images, int count) {
    for (int axis = AG_H; axis >= AG_N; axis--) {
        for (int i = 0; i < count; i++) {
            const ag_image *image = images[i];
            bool continues = image->stride[axis] == image->size[AG_W] * image->stride[AG_W];
            if (image->size[axis] > 1 && image->size[AG_W] > 1 && !continues) return;
        }
        for (int i = 0; i < count; i++) {
            ag_image *image = images[i];
            if (image->size[AG_W] == 1) image->stride[AG_W] = image->stride[axis];
            image->size[AG_W] *= image->size[axis], image->size[axis] = 1;
        }
    }
}
