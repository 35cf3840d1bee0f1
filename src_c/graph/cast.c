// Conversion between kinds of number. Integers wrap; a fraction is dropped.
#include "graph/steps.h"
#include "runtime/cpu.h"
#include "simd/compiler.h"
#include "tensor/types.h"

// The types are those of a model's inputs: float32, float64, int8, uint8, int32, int64 and bool.
static bool is_real(ag_type type) { return type == AG_FLOAT32 || type == AG_FLOAT64; }

INLINE int64_t read_integer(const char *at, ag_type type) {
    if (type == AG_INT64) return *(const int64_t *)at;
    return type == AG_INT32 ? *(const int32_t *)at : ag_read_byte(at, type);
}

INLINE double read_real(const char *at, ag_type type) {
    if (!is_real(type)) return (double)read_integer(at, type);
    return type == AG_FLOAT32 ? *(const float *)at : *(const double *)at;
}

// ONNX leaves a number that no integer holds undefined. In C even converting it is.
INLINE int64_t truncated(double x) { return x > -0x1p63 && x < 0x1p63 ? (int64_t)x : INT64_MIN; }

INLINE void convert(char *to, ag_type to_type, const char *from, ag_type type) {
    double real = read_real(from, type);
    int64_t whole = is_real(type) ? truncated(real) : read_integer(from, type);
    if (to_type == AG_FLOAT32) {
        // By way of a double, an int64 would be rounded twice.
        *(float *)to = is_real(type) ? (float)real : (float)whole;
    } else if (to_type == AG_FLOAT64) {
        *(double *)to = real;
    } else if (to_type == AG_INT64) {
        *(int64_t *)to = whole;
    } else if (to_type == AG_INT32) {
        *(uint32_t *)to = (uint32_t)whole;
    } else {
        AG_ASSERT(ag_type_bytes(to_type) == 1);
        *(uint8_t *)to = to_type == AG_BOOL ? real != 0 : (uint8_t)whole;
    }
}

void ag_cast_rows(const ag_rows *rows, ag_type to, ag_type from) {
    const int64_t to_bytes = ag_type_bytes(to);
    const int64_t from_bytes = ag_type_bytes(from);
    for (int64_t row = 0; row < rows->count; row++) {
        char *out = rows->data[0] + row * rows->strides[0];
        const char *in = rows->data[1] + row * rows->strides[1];
        if (from == AG_FLOAT16 || to == AG_FLOAT16) {  // which meets only float32
            ag_vector->convert(out, to, in, from, rows->width, (ag_scaling){1, 0});
        } else if (from == AG_UINT8 && to == AG_FLOAT32) {
            // The one cast that touches whole frames gets a loop with no choices.
            for (int64_t i = 0; i < rows->width; i++) ((float *)out)[i] = (uint8_t)in[i];
        } else {
            for (int64_t i = 0; i < rows->width; i++) {
                convert(out + i * to_bytes, to, in + i * from_bytes, from);
            }
        }
    }
}
