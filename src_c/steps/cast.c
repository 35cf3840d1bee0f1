// The common pairs of types have vector kernels. The rest go through a few int64 or float64 at a
// time, so that there is a loop for each type and not for each pair.
#include "steps/cast.h"

#include <string.h>

#include "runtime/cpu.h"
#include "runtime/integers.h"
#include "simd/compiler.h"
#include "tensor/types.h"

enum { CHUNK = 256 };

static const ag_scaling unscaled = {.scale = 1};

#define CONVERT(to_type, from_type) \
    for (int64_t i = 0; i < count; i++) ((to_type *)to)[i] = (to_type)((const from_type *)from)[i]

// ---- Bfloat16, which is the upper half of a float32

static void widen_bfloats(float *to, const uint16_t *from, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        const uint32_t bits = (uint32_t)from[i] << 16;
        memcpy(&to[i], &bits, sizeof bits);
    }
}

static void round_to_bfloats(uint16_t *to, const float *from, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &from[i], sizeof bits);
        const bool is_nan = from[i] != from[i];
        to[i] = (uint16_t)((is_nan ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
    }
}

// ---- Integers

// Compilers turn the inner loop into vectors, as its length is fixed and its arrays are apart.
#define DEFINE_CAST(name, to_type, from_type)                                                \
    OUTLINE void name(to_type *restrict to, const from_type *restrict from, int64_t count) { \
        enum { RUN = 16 };                                                                   \
        int64_t done = 0;                                                                    \
        for (; done + RUN <= count; done += RUN) {                                           \
            for (int i = 0; i < RUN; i++) to[done + i] = (to_type)from[done + i];            \
        }                                                                                    \
        for (; done < count; done++) to[done] = (to_type)from[done];                         \
    }
// These are for the levels of models that are quantized to 16 bits.
DEFINE_CAST(widen_int16, float, int16_t)
DEFINE_CAST(widen_uint16, float, uint16_t)
DEFINE_CAST(narrow_int32, uint16_t, int32_t)

// A uint64 keeps its bits.
static void load_integers(int64_t *to, const char *from, ag_type type, int64_t count) {
    switch (type) {
    case AG_BOOL:
    case AG_UINT8: CONVERT(int64_t, uint8_t); return;
    case AG_INT8: CONVERT(int64_t, int8_t); return;
    case AG_UINT16: CONVERT(int64_t, uint16_t); return;
    case AG_INT16: CONVERT(int64_t, int16_t); return;
    case AG_UINT32: CONVERT(int64_t, uint32_t); return;
    case AG_INT32: CONVERT(int64_t, int32_t); return;
    case AG_UINT64:
    case AG_INT64: CONVERT(int64_t, int64_t); return;
    case AG_FLOAT16:
    case AG_BFLOAT16:
    case AG_FLOAT32:
    case AG_FLOAT64: break;
    }
    AG_UNREACHABLE();
}

static void store_integers(char *to, ag_type type, const int64_t *from, int64_t count) {
    switch (ag_type_bytes(type)) {
    case 1: CONVERT(uint8_t, int64_t); return;
    case 2: CONVERT(uint16_t, int64_t); return;
    case 4: CONVERT(uint32_t, int64_t); return;
    default: CONVERT(int64_t, int64_t); return;
    }
}

// ONNX leaves a number that no integer holds undefined. In C even converting it is.
static int64_t truncated(double x) {
    if (x >= 0x1p63 && x < 0x1p64) return (int64_t)(uint64_t)x;
    return x > -0x1p63 && x < 0x1p63 ? (int64_t)x : INT64_MIN;
}

// Each is converted directly: by way of a float64, an int64 would be rounded twice.
static void integers_to_reals(char *to, ag_type type, const int64_t *from, bool is_unsigned,
                              int64_t count) {
    if (type == AG_FLOAT32 && is_unsigned) {
        CONVERT(float, uint64_t);
    } else if (type == AG_FLOAT32) {
        CONVERT(float, int64_t);
    } else if (is_unsigned) {
        CONVERT(double, uint64_t);
    } else {
        CONVERT(double, int64_t);
    }
}

// ---- Any pair

static bool is_short_real(ag_type type) { return type == AG_FLOAT16 || type == AG_BFLOAT16; }

// The type by which the kernels know a result. Integers wrap, so their sign does not matter.
static ag_type stored_alike(ag_type type) {
    if (ag_type_bytes(type) == 1) return AG_UINT8;
    return type == AG_UINT32 ? AG_INT32 : type == AG_UINT64 ? AG_INT64 : type;
}

// False if no single loop can do it.
static bool cast_directly(char *to, ag_type to_type, const char *from, ag_type type,
                          int64_t count) {
    const bool widens = to_type == AG_FLOAT32;
    const bool keeps_bits =
        !ag_is_real(to_type) && !ag_is_real(type) && ag_type_bytes(to_type) == ag_type_bytes(type);
    if (to_type == type || keeps_bits) {
        memcpy(to, from, (size_t)(count * ag_type_bytes(type)));
    } else if (ag_vector->cast(to, stored_alike(to_type), from, type == AG_BOOL ? AG_UINT8 : type,
                               count)) {
        return true;
    } else if (widens && (type == AG_FLOAT16 || type == AG_INT32 || ag_is_byte(type))) {
        ag_vector->convert(to, to_type, from, type, count, unscaled);
    } else if (widens && type == AG_BOOL) {
        ag_vector->convert(to, to_type, from, AG_UINT8, count, unscaled);
    } else if (widens && type == AG_BFLOAT16) {
        widen_bfloats((float *)to, (const uint16_t *)from, count);
    } else if (widens && type == AG_INT16) {
        widen_int16((float *)to, (const int16_t *)from, count);
    } else if (widens && type == AG_UINT16) {
        widen_uint16((float *)to, (const uint16_t *)from, count);
    } else if (type == AG_INT32 && (to_type == AG_INT16 || to_type == AG_UINT16)) {
        narrow_int32((uint16_t *)to, (const int32_t *)from, count);
    } else if (type != AG_FLOAT32) {
        return false;
    } else if (to_type == AG_FLOAT16 || to_type == AG_BOOL) {
        ag_vector->convert(to, to_type == AG_BOOL ? AG_UINT8 : to_type, from, type, count,
                           unscaled);
    } else if (to_type == AG_BFLOAT16) {
        round_to_bfloats((uint16_t *)to, (const float *)from, count);
    } else if (to_type == AG_INT32) {
        return ag_vector->truncate_floats((int32_t *)to, (const float *)from, count);
    } else {
        return false;
    }
    return true;
}

static void cast_chunk(char *to, ag_type to_type, const char *from, ag_type type, int64_t count) {
    if (is_short_real(to_type) || is_short_real(type)) {
        float floats[CHUNK];
        ag_cast((char *)floats, AG_FLOAT32, from, type, count);
        ag_cast(to, to_type, (const char *)floats, AG_FLOAT32, count);
        return;
    }
    int32_t small[CHUNK];
    if (type == AG_FLOAT32 && ag_vector->truncate_floats(small, (const float *)from, count)) {
        ag_cast(to, to_type, (const char *)small, AG_INT32, count);
        return;
    }
    int64_t integers[CHUNK];
    if (type == AG_FLOAT32) {
        for (int64_t i = 0; i < count; i++) integers[i] = truncated(((const float *)from)[i]);
    } else if (type == AG_FLOAT64) {
        for (int64_t i = 0; i < count; i++) integers[i] = truncated(((const double *)from)[i]);
    } else {
        load_integers(integers, from, type, count);
    }
    if (ag_is_real(to_type)) {
        integers_to_reals(to, to_type, integers, type == AG_UINT64, count);
    } else {
        store_integers(to, to_type, integers, count);
    }
}

void ag_cast(char *to, ag_type to_type, const char *from, ag_type from_type, int64_t count) {
    if (cast_directly(to, to_type, from, from_type, count)) return;
    for (int64_t done = 0; done < count; done += CHUNK) {
        cast_chunk(to + done * ag_type_bytes(to_type), to_type,
                   from + done * ag_type_bytes(from_type), from_type, ag_min(CHUNK, count - done));
    }
}
