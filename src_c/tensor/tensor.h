// Checking and describing tensors. Each check's message names the argument by `name`.
#pragma once

#include "armgemm.h"
#include "runtime/error.h"
#include "tensor/types.h"

// No tensor is larger than a 48-bit address space, which leaves room for arithmetic on sizes.
#define AG_MAX_BYTES (INT64_C(1) << 48)

int64_t ag_elements(const ag_tensor *tensor);

// A shape as Python prints it, for messages.
typedef struct ag_shape_text {
    char text[128];
} ag_shape_text;
ag_shape_text ag_format_shape(const ag_tensor *tensor);
#define AG_SHAPE(tensor) (ag_format_shape(tensor).text)

// Checks that the type, rank and shape are possible. This is all that inference reads.
ag_status ag_check_shape(const char *name, const ag_tensor *tensor);
// Checks the pointer and the strides too.
ag_status ag_check_tensor(const char *name, const ag_tensor *tensor);
// Checks all that, and that the type and shape are those of `expected`.
ag_status ag_check_like(const char *name, const ag_tensor *tensor, const ag_tensor *expected);

ag_status ag_check_type(const char *name, const ag_tensor *tensor, ag_type type);
// Checks that it holds float32 or float16, or if `or_bytes`, int8 or uint8.
ag_status ag_check_numbers(const char *name, const ag_tensor *tensor, bool or_bytes);
// Checks that it can multiply a `partner`: both are floats of one type, or both are bytes of any.
ag_status ag_check_factor(const char *name, const ag_tensor *tensor, ag_type partner);

// Completes a result whose type, rank and shape are set: row-major, with no data yet.
ag_status ag_describe_result(ag_tensor *result);

// The steps of ag_check_shape and ag_describe_result that depend on the size of an element, for
// slice, whose elements may have any.
ag_status ag_check_sizes(const char *name, const ag_tensor *tensor, int64_t element_bytes);
void ag_set_dense_strides(ag_tensor *tensor, int64_t element_bytes);

// Whether each element lies at a multiple of its size.
bool ag_has_aligned_elements(const ag_tensor *tensor);
