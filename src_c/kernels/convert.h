// Between element types: float32 and any other, and int8 and uint8.
#pragma once

#include "kernels/rounding.h"

INLINE void convert_step(int64_t offset, int lanes, ag_type to_type, ag_type from_type,
                         ag_scaling scaling, char *to, const char *from) {
    int64_t index = offset / 4;
    vec x;
    if (from_type == AG_FLOAT32) {
        x = load_lanes(from + offset, lanes);
    } else if (from_type == AG_FLOAT16) {
        x = vec_load_halves(from + 2 * index, lanes);
    } else if (from_type == AG_INT32) {
        x = vec_of_integers(vec_bits(load_lanes(from + offset, lanes))) * scaling.scale;
    } else {
        int flip = from_type == AG_INT8 ? 128 : 0;
        x = vec_of_integers((ivec_load_bytes(from + index, lanes) ^ flip) -
                            (flip + scaling.zero_point)) *
            scaling.scale;
    }
    if (to_type == AG_FLOAT32) {
        store_lanes(to + offset, x, lanes);
    } else if (to_type == AG_FLOAT16) {
        vec_store_halves(to + 2 * index, x, lanes);
    } else {
        float low = (float)((to_type == AG_INT8 ? -128 : 0) - scaling.zero_point);
        ivec is_number = ((vec_bits(x) & INT32_MAX) - 0x7F800001) >> 31;
        if (scaling.scale != 1) x /= scaling.scale;
        ivec rounded = round_within(x, low, low + 255) & is_number;
        ivec_store_bytes(to + index, &rounded, 1, lanes, scaling.zero_point);
    }
}

static void flip_signs(char *to, const char *from, int64_t count) {
    int64_t done = 0;
    for (ivec bytes; done + VECTOR_BYTES <= count; done += VECTOR_BYTES) {
        __builtin_memcpy(&bytes, from + done, sizeof bytes);
        bytes ^= (int32_t)0x80808080;
        __builtin_memcpy(to + done, &bytes, sizeof bytes);
    }
    for (uint64_t eight; done + 8 <= count; done += 8) {
        __builtin_memcpy(&eight, from + done, 8);
        eight ^= 0x8080808080808080;
        __builtin_memcpy(to + done, &eight, 8);
    }
    for (; done < count; done++) to[done] = (char)(from[done] ^ 0x80);
}

INLINE void convert_run(char *to, ag_type to_type, const char *from, ag_type from_type,
                        int64_t count, ag_scaling scaling) {
    if (to_type == AG_INT32) __builtin_unreachable();
    EACH_VECTOR(count, convert_step, to_type, from_type, scaling, to, from);
}

static void convert(char *to, ag_type to_type, const char *from, ag_type from_type, int64_t count,
                    ag_scaling scaling) {
    if (from_type == AG_FLOAT32) {
        WITH_CONSTANT(type, (int)to_type, AG_UINT8,
                      convert_run(to, type, from, AG_FLOAT32, count, scaling));
    } else if (to_type == AG_FLOAT32) {
        WITH_CONSTANT(type, (int)from_type, AG_INT32,
                      convert_run(to, AG_FLOAT32, from, type, count, scaling));
    } else {
        flip_signs(to, from, count);
    }
}
