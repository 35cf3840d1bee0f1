#include "tensor/image.h"

#include <math.h>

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

void ag_copy_image(const ag_image *to, const ag_image *from) {
    ag_loop loops[AG_IMAGE_AXES];
    for (int axis = 0; axis < AG_IMAGE_AXES; axis++) {
        loops[AG_C - axis] = (ag_loop){to->size[axis], from->stride[axis], to->stride[axis]};
    }
    ag_copy(to->data, from->data, loops, AG_IMAGE_AXES, ag_type_bytes(to->type));
}

void ag_fill_image(const ag_image *image, float value) {
    bool zeros = value == 0 && !signbit(value);
    ag_copy_image(image, &(ag_image){.data = zeros ? NULL : (char *)&value, .type = AG_FLOAT32});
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
