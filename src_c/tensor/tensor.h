// Checking and describing tensors.
#pragma once

#include "armgemm.h"
#include "runtime/error.h"

// No tensor is larger than a 48-bit address space, which leaves room for arithmetic on sizes.
#define AG_MAX_BYTES (INT64_C(1) << 48)

static inline int64_t ag_type_bytes(ag_type type) {
    return type == AG_FLOAT32 || type == AG_INT32 ? 4 : type == AG_FLOAT16 ? 2 : 1;
}

static inline bool ag_is_float(ag_type type) { return type == AG_FLOAT32 || type == AG_FLOAT16; }
static inline bool ag_is_byte(ag_type type) { return type == AG_INT8 || type == AG_UINT8; }
static inline int ag_lowest_byte(ag_type type) { return type == AG_INT8 ? -128 : 0; }

static inline int ag_read_byte(const char *byte, ag_type type) {
    return type == AG_INT8 ? *(const int8_t *)byte : *(const uint8_t *)byte;
}

const char *ag_type_name(ag_type type);
int64_t ag_elements(const ag_tensor *tensor);

// A shape as Python prints it, for messages.
typedef struct ag_shape_text {
    char text[128];
} ag_shape_text;
ag_shape_text ag_format_shape(const ag_tensor *tensor);
#define AG_SHAPE(tensor) (ag_format_shape(tensor).text)

// The type, rank and shape are possible. This is all that inference reads.
ag_status ag_check_shape(const char *name, const ag_tensor *tensor, int64_t item_bytes);
// So are the pointer and the strides.
ag_status ag_check_tensor(const char *name, const ag_tensor *tensor, int64_t item_bytes);
ag_status ag_check_type(const char *name, const ag_tensor *tensor, ag_type type);
// It holds floats, or if `or_bytes`, int8 or uint8.
ag_status ag_check_numbers(const char *name, const ag_tensor *tensor, bool or_bytes);
// It can multiply a `partner`: both are floats of one type, or both are bytes of any.
ag_status ag_check_factor(const char *name, const ag_tensor *tensor, ag_type partner);
// `tensor` is sound, and has the type and shape of `expected`.
ag_status ag_check_like(const char *name, const ag_tensor *tensor, const ag_tensor *expected,
                        int64_t item_bytes);

// In all of these, `item_bytes` of 0 stands for the size of the tensor's type.
static inline int64_t ag_item_bytes(const ag_tensor *tensor, int64_t item_bytes) {
    return item_bytes ? item_bytes : ag_type_bytes(tensor->type);
}

// Completes a result whose type, rank and shape are set: row-major, with no data yet.
ag_status ag_describe_result(ag_tensor *result, int64_t item_bytes);
