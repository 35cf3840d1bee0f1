// Conversion between kinds of number. Integers wrap; a fraction is dropped.
#include "graph/steps.h"
#include "runtime/cpu.h"
#include "simd/compiler.h"

INLINE int64_t read_integer(const char *at, char kind, int bytes) {
    switch (bytes) {
    case 1: return kind == 'i' ? *(const int8_t *)at : *(const uint8_t *)at;
    case 4: return *(const int32_t *)at;
    default: return *(const int64_t *)at;
    }
}

INLINE double read_real(const char *at, char kind, int bytes) {
    if (kind != 'f') return (double)read_integer(at, kind, bytes);
    return bytes == 4 ? *(const float *)at : *(const double *)at;
}

// ONNX leaves a number that no integer holds undefined. In C even converting it is.
INLINE int64_t truncated(double x) { return x > -0x1p63 && x < 0x1p63 ? (int64_t)x : INT64_MIN; }

INLINE void convert(char *to, char to_kind, int to_bytes, const char *from, char kind, int bytes) {
    double real = read_real(from, kind, bytes);
    int64_t whole = kind == 'f' ? truncated(real) : read_integer(from, kind, bytes);
    if (to_kind == 'f' && to_bytes == 4) {
        // By way of a double, an int64 would be rounded twice.
        *(float *)to = kind == 'f' ? (float)real : (float)whole;
    } else if (to_kind == 'f') {
        *(double *)to = real;
    } else if (to_bytes == 1) {
        *(uint8_t *)to = to_kind == 'b' ? real != 0 : (uint8_t)whole;
    } else if (to_bytes == 4) {
        *(uint32_t *)to = (uint32_t)whole;
    } else {
        *(int64_t *)to = whole;
    }
}

void ag_cast_rows(const ag_rows *rows, const ag_view *to, const ag_view *from) {
    int64_t step = from->item_bytes;
    bool from_pixels = from->kind == 'u' && step == 1 && to->kind == 'f' && to->item_bytes == 4;
    for (int64_t row = 0; row < rows->count; row++) {
        char *out = rows->data[0] + row * rows->strides[0];
        const char *in = rows->data[1] + row * rows->strides[1];
        if (step == 2 || to->item_bytes == 2) {  // float16, which meets only float32
            ag_cpu->convert(out, ag_type_of(to), in, ag_type_of(from), rows->width,
                            (ag_scaling){1, 0});
            continue;
        }
        if (from_pixels) {  // the one cast that touches whole frames gets a loop with no choices
            for (int64_t i = 0; i < rows->width; i++) ((float *)out)[i] = (uint8_t)in[i];
            continue;
        }
        for (int64_t i = 0; i < rows->width; i++) {
            convert(out + i * to->item_bytes, to->kind, to->item_bytes, in + i * step, from->kind,
                    from->item_bytes);
        }
    }
}
