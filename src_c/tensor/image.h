// A batch of images in any layout, seen as NHWC. Matrices are images one row high.
#pragma once

#include "kernels/table.h"
#include "tensor/tensor.h"

enum { AG_N, AG_H, AG_W, AG_C, AG_IMAGE_AXES };

typedef struct ag_image {
    char *data;  // NULL for an absent image
    ag_type type;
    int64_t size[AG_IMAGE_AXES], stride[AG_IMAGE_AXES];
} ag_image;

// A block of an image.
typedef struct ag_box {
    int64_t first[AG_IMAGE_AXES], size[AG_IMAGE_AXES];
} ag_box;

// `tensor` has rank 3 or 4, and `layout` is known.
ag_status ag_check_image(const char *name, const ag_tensor *tensor, ag_layout layout);
// Of a tensor that passed that check, or of NULL.
ag_image ag_image_of(const ag_tensor *tensor, ag_layout layout);
// The last four axes of any tensor, or of NULL, at one of the positions of the axes before them.
ag_image ag_last_axes(const ag_tensor *tensor, int64_t outer);
int64_t ag_outer_count(const ag_tensor *tensor);
// Describes a result with the rank, layout and batch of `like`.
ag_status ag_describe_image(ag_tensor *result, const ag_tensor *like, ag_layout layout,
                            ag_type type, ag_size2d plane, int64_t channels);

static inline ag_size2d ag_plane_of(const ag_image *image) {
    return (ag_size2d){image->size[AG_H], image->size[AG_W]};
}

static inline int64_t ag_pixels(const int64_t size[AG_IMAGE_AXES]) {
    return size[AG_N] * size[AG_H] * size[AG_W];
}

static inline char *ag_pixel(const ag_image *image, int64_t n, int64_t y, int64_t x) {
    return image->data + n * image->stride[AG_N] + y * image->stride[AG_H] +
           x * image->stride[AG_W];
}

// Keeps `count` positions of one axis, `step` apart, from `first` on.
static inline void ag_narrow(ag_image *image, int axis, int64_t first, int64_t count,
                             int64_t step) {
    if (image->data) image->data += first * image->stride[axis];
    image->size[axis] = count;
    if (count > 1) image->stride[axis] *= step;
}

static inline ag_image ag_crop(const ag_image *image, const ag_box *box) {
    ag_image part = *image;
    for (int axis = 0; axis < AG_IMAGE_AXES; axis++) {
        ag_narrow(&part, axis, box->first[axis], box->size[axis], 1);
    }
    return part;
}

// An image of `size` with no gaps.
static inline ag_image ag_dense_image(char *data, ag_type type, const int64_t size[AG_IMAGE_AXES]) {
    ag_image image = {.data = data, .type = type};
    int64_t stride = ag_type_bytes(type);
    for (int axis = AG_C; axis >= 0; stride *= size[axis--]) {
        image.size[axis] = size[axis], image.stride[axis] = stride;
    }
    return image;
}

static inline bool ag_is_aligned(const ag_image *image) {
    const int64_t *stride = image->stride;
    uint64_t bits =
        (uintptr_t)image->data | (uint64_t)(stride[0] | stride[1] | stride[2] | stride[3]);
    return !(bits & (uint64_t)(ag_type_bytes(image->type) - 1));
}

// Kernels can use the image where it lies: it has this type, is aligned, and has adjacent channels.
static inline bool ag_is_usable(const ag_image *image, ag_type type) {
    return image->type == type && ag_is_aligned(image) &&
           (image->stride[AG_C] == ag_type_bytes(type) || image->size[AG_C] == 1);
}

// Both take images of one size, work on this thread, and convert as the `convert` kernel does.
void ag_copy_image(const ag_image *to, const ag_image *from);
void ag_convert_image(const ag_image *to, const ag_image *from, ag_scaling scaling);
// As ag_copy_image within one type, on as many threads as that is worth.
ag_status ag_share_copy(const ag_image *to, const ag_image *from);
void ag_fill_image(const ag_image *image, float value);
// Joins N and H into W as far as the strides of all `count` images allow.
void ag_join_rows(ag_image *const *images, int count);
