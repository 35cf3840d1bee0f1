// What is known of each type of element.
#pragma once

#include <stddef.h>

#include "armgemm.h"

typedef struct ag_type_info {
    const char *name;  // as in NumPy; NULL for a value that is no ag_type
    int bytes;
} ag_type_info;

static inline ag_type_info ag_info_of(ag_type type) {
    switch (type) {
    case AG_FLOAT64: return (ag_type_info){"float64", 8};
    case AG_FLOAT32: return (ag_type_info){"float32", 4};
    case AG_FLOAT16: return (ag_type_info){"float16", 2};
    case AG_BFLOAT16: return (ag_type_info){"bfloat16", 2};
    case AG_INT64: return (ag_type_info){"int64", 8};
    case AG_INT32: return (ag_type_info){"int32", 4};
    case AG_INT16: return (ag_type_info){"int16", 2};
    case AG_INT8: return (ag_type_info){"int8", 1};
    case AG_UINT64: return (ag_type_info){"uint64", 8};
    case AG_UINT32: return (ag_type_info){"uint32", 4};
    case AG_UINT16: return (ag_type_info){"uint16", 2};
    case AG_UINT8: return (ag_type_info){"uint8", 1};
    case AG_BOOL: return (ag_type_info){"bool", 1};
    }
    return (ag_type_info){NULL, 0};
}

static inline const char *ag_type_name(ag_type type) { return ag_info_of(type).name; }
static inline int64_t ag_type_bytes(ag_type type) { return ag_info_of(type).bytes; }

static inline bool ag_is_real(ag_type type) {
    return type == AG_FLOAT64 || type == AG_FLOAT32 || type == AG_FLOAT16 || type == AG_BFLOAT16;
}

static inline bool ag_is_integer(ag_type type) { return !ag_is_real(type) && type != AG_BOOL; }

// The types that operators compute in are two floats and two bytes.
static inline bool ag_is_float(ag_type type) { return type == AG_FLOAT32 || type == AG_FLOAT16; }
static inline bool ag_is_byte(ag_type type) { return type == AG_INT8 || type == AG_UINT8; }

static inline int ag_min_byte(ag_type type) { return type == AG_INT8 ? INT8_MIN : 0; }

static inline int ag_read_byte(const char *byte, ag_type type) {
    return type == AG_INT8 ? *(const int8_t *)byte : *(const uint8_t *)byte;
}
