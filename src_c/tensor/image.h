// A batch of images in any layout, seen as NHWC. A matrix is an image one row high, whose pixels
// are its rows and whose channels are its columns.
#pragma once

#include "kernels/table.h"
#include "tensor/tensor.h"

// Indexes the axes of an image, outermost first.
enum { AG_N, AG_H, AG_W, AG_C, AG_IMAGE_AXES };

typedef struct ag_image {
    char *data;  // NULL for an absent image
    ag_type type;
    int64_t size[AG_IMAGE_AXES];
    int64_t stride[AG_IMAGE_AXES];  // in bytes
} ag_image;

// Where a block lies in an image.
typedef struct ag_box {
    int64_t first[AG_IMAGE_AXES];
    int64_t size[AG_IMAGE_AXES];
} ag_box;

// ---- From and to tensors

ag_status ag_check_layout(ag_layout layout);
// Checks that `tensor` has rank 3 or 4, and that `layout` is known.
ag_status ag_check_image(const char *name, const ag_tensor *tensor, ag_layout layout);
// The image of a tensor that passed that check, or the absent image for NULL.
ag_image ag_image_of(const ag_tensor *tensor, ag_layout layout);
// A tensor of any rank is `ag_outer_count` images, each of its last four axes. This is the one at
// index `outer`, or the absent image for NULL.
ag_image ag_last_axes(const ag_tensor *tensor, int64_t outer);
int64_t ag_outer_count(const ag_tensor *tensor);
// Describes a result with the rank, layout and batch of `like`.
ag_status ag_describe_image(ag_tensor *result, const ag_tensor *like, ag_layout layout,
                            ag_type type, ag_size2d plane, int64_t channels);

// ---- Views

// An image of `size` with no gaps.
static inline ag_image ag_dense_image(char *data, ag_type type, const int64_t size[AG_IMAGE_AXES]) {
    ag_image image = {.data = data, .type = type};
    int64_t stride = ag_type_bytes(type);
    for (int axis = AG_IMAGE_AXES - 1; axis >= 0; axis--) {
        image.size[axis] = size[axis];
        image.stride[axis] = stride;
        stride *= size[axis];
    }
    return image;
}

static inline ag_image ag_matrix(char *data, ag_type type, int64_t rows, int64_t row_stride,
                                 int64_t columns, int64_t column_stride) {
    return (ag_image){.data = data,
                      .type = type,
                      .size = {1, 1, rows, columns},
                      .stride = {0, 0, row_stride, column_stride}};
}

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
    ag_image cropped = *image;
    for (int axis = 0; axis < AG_IMAGE_AXES; axis++) {
        ag_narrow(&cropped, axis, box->first[axis], box->size[axis], 1);
    }
    return cropped;
}

// Joins N and H into W, as far as the strides of all `count` images allow.
void ag_join_rows(ag_image *const *images, int count);

static inline bool ag_is_aligned(const ag_image *image) {
    const int64_t *stride = image->stride;
    const uint64_t bits =
        (uintptr_t)image->data | (uint64_t)(stride[0] | stride[1] | stride[2] | stride[3]);
    return !(bits & (uint64_t)(ag_type_bytes(image->type) - 1));
}

// Whether kernels of this type can use the image where it lies: it has their type, is aligned, and
// has adjacent channels.
static inline bool ag_is_kernel_ready(const ag_image *image, ag_type type) {
    return image->type == type && ag_is_aligned(image) &&
           (image->stride[AG_C] == ag_type_bytes(type) || image->size[AG_C] == 1);
}

// An image that an operator was prepared for, at the address where it is executed. That must be no
// less aligned, as scratch was set aside only for what had to be staged.
static inline ag_image ag_moved(const ag_image *prepared, void *data) {
    ag_image image = *prepared;
    image.data = data;
    AG_ASSERT(ag_is_aligned(&image) || !ag_is_aligned(prepared));
    return image;
}

// ---- Work on whole images, on the calling thread

// Both take images of one size, and convert as the `convert` kernel does.
void ag_copy_image(const ag_image *to, const ag_image *from);
void ag_convert_image(const ag_image *to, const ag_image *from, ag_scaling scaling);
void ag_fill_image(const ag_image *image, float value);
// Both take single images that are ready for the float32 kernels.
void ag_scale_image(const ag_image *image, float scale);
void ag_add_image(const ag_image *to, const ag_image *from);

// As ag_copy_image within one type, but on as many threads as that is worth.
ag_status ag_share_copy(const ag_image *to, const ag_image *from);
