// Conversions between float32 and the other types that operators compute with, and between int8 and
// uint8: see ag_vector_kernels.convert.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/f32_vectors.h"
#include "kernels/math/rounding.h"

// The types that tensors may have, but that are never converted here.
#define CASE_UNCONVERTED_TYPES \
    case AG_INT64:             \
    case AG_BOOL:              \
    case AG_FLOAT64:           \
    case AG_BFLOAT16:          \
    case AG_INT16:             \
    case AG_UINT16:            \
    case AG_UINT32:            \
    case AG_UINT64

// Loads bytes as (q - zero_point) * scale. They load as unsigned, so an int8 has its top bit
// flipped, which makes it 128 too large, and that is taken away with the zero point.
INLINE vec load_dequantized(const char *from, int lanes, bool is_signed, ag_scaling scaling) {
    int flip = is_signed ? 128 : 0;
    ivec centred = (ivec_load_bytes(from, lanes) ^ flip) - (flip + scaling.zero_point);
    return vec_of_integers(centred) * scaling.scale;
}

// Stores round(x / scale) + zero_point, clamped to the range of the type. NaN counts as 0.
INLINE void store_quantized(char *to, vec x, int lanes, bool is_signed, ag_scaling scaling) {
    float low = (float)((is_signed ? -128 : 0) - scaling.zero_point);
    // All ones unless x is NaN, whose bits without the sign are above those of infinity.
    ivec is_number = ((vec_bits(x) & INT32_MAX) - 0x7F800001) >> 31;
    if (scaling.scale != 1) x /= scaling.scale;
    ivec rounded = round_within(x, low, low + 255) & is_number;
    ivec_store_bytes(to, &rounded, 1, lanes, scaling.zero_point);
}

// In these two, `offset` counts bytes as if the array were float32.
INLINE vec load_as_float(const char *from, ag_type type, int64_t offset, int lanes,
                         ag_scaling scaling) {
    int64_t index = offset / ELEMENT_BYTES;
    switch (type) {
    case AG_FLOAT32: return load_lanes(from + offset, lanes);
    case AG_FLOAT16: return vec_load_halves(from + 2 * index, lanes);
    case AG_INT8: return load_dequantized(from + index, lanes, true, scaling);
    case AG_UINT8: return load_dequantized(from + index, lanes, false, scaling);
    case AG_INT32:
        return vec_of_integers(vec_bits(load_lanes(from + offset, lanes))) * scaling.scale;
    CASE_UNCONVERTED_TYPES:
        break;
    }
    AG_UNREACHABLE();
}

INLINE void store_from_float(char *to, ag_type type, int64_t offset, vec x, int lanes,
                             ag_scaling scaling) {
    int64_t index = offset / ELEMENT_BYTES;
    switch (type) {
    case AG_FLOAT32: store_lanes(to + offset, x, lanes); return;
    case AG_FLOAT16: vec_store_halves(to + 2 * index, x, lanes); return;
    case AG_INT8: store_quantized(to + index, x, lanes, true, scaling); return;
    case AG_UINT8: store_quantized(to + index, x, lanes, false, scaling); return;
    case AG_INT32:
    CASE_UNCONVERTED_TYPES:
        break;
    }
    AG_UNREACHABLE();
}

INLINE void convert_step(int64_t offset, int lanes, ag_type to_type, ag_type from_type,
                         ag_scaling scaling, char *to, const char *from) {
    vec x = load_as_float(from, from_type, offset, lanes, scaling);
    store_from_float(to, to_type, offset, x, lanes, scaling);
}

// Both types must be constants, so that the switches above fold away.
INLINE void convert_run(char *to, ag_type to_type, const char *from, ag_type from_type,
                        int64_t count, ag_scaling scaling) {
    EACH_VECTOR(count, convert_step, to_type, from_type, scaling, to, from);
}

#ifdef PROVIDES_NEON
// Quantizes whole vectors of bytes, and returns how many elements that was.
//
// Arm's cores do not pipeline division. So this multiplies by the rounded reciprocal, and corrects
// the product by its remainder, which a fused multiply-subtract gives exactly. That rounds to the
// same integer as the quotient does, for every scale and in every tie, if nothing overflows.
INLINE int64_t quantize_without_dividing(char *to, const char *from, int64_t count, bool is_signed,
                                         ag_scaling scaling) {
    enum { VECTORS = VECTOR_BYTES / LANES };
    if (!(scaling.scale >= 0x1p-60f && scaling.scale <= 0x1p60f)) return 0;
    const float low = (float)((is_signed ? -128 : 0) - scaling.zero_point);
    const vec scale = vec_splat(scaling.scale);
    const vec reciprocal = vec_splat(1 / scaling.scale);
    const int64_t whole = count & -VECTOR_BYTES;
    for (int64_t done = 0; done < whole; done += VECTOR_BYTES) {
        ivec levels[VECTORS];
        EACH (v, VECTORS) {
            const vec x = clamp(vec_load(from + (done + v * LANES) * ELEMENT_BYTES),
                                low * scaling.scale, (low + 255) * scaling.scale);
            const vec guess = x * reciprocal;
            const vec quotient = vec_fma(guess, vfmsq_f32(x, guess, scale), reciprocal);
            levels[v] = (ivec)vcvtnq_s32_f32(quotient);  // which makes NaN 0
        }
        ivec_store_bytes(to + done, levels, VECTORS, LANES, scaling.zero_point);
    }
    return whole;
}

// The same the other way. Loading eight bytes at a time saves most of the widening.
INLINE int64_t dequantize_by_vectors(char *to, const char *from, int64_t count, bool is_signed,
                                     ag_scaling scaling) {
    const int16x8_t zero_point = vdupq_n_s16((int16_t)scaling.zero_point);
    const int64_t whole = count & -VECTOR_BYTES;
    for (int64_t done = 0; done < whole; done += VECTOR_BYTES) {
        EACH (half, 2) {
            const int64_t at = done + half * 2 * LANES;
            const uint8x8_t bytes = vld1_u8((const uint8_t *)from + at);
            const int16x8_t centred = is_signed
                                          ? vaddw_s8(-zero_point, (int8x8_t)bytes)
                                          : (int16x8_t)vaddw_u8((uint16x8_t)-zero_point, bytes);
            const int32x4_t wide[] = {vmovl_s16(vget_low_s16(centred)), vmovl_high_s16(centred)};
            EACH (v, 2) {
                vec_store(to + (at + v * LANES) * ELEMENT_BYTES,
                          vec_of_integers((ivec)wide[v]) * scaling.scale);
            }
        }
    }
    return whole;
}
#endif

INLINE void dequantize_run(char *to, const char *from, ag_type type, int64_t count,
                           ag_scaling scaling) {
    int64_t done = 0;
#ifdef PROVIDES_NEON
    done = dequantize_by_vectors(to, from, count, type == AG_INT8, scaling);
#endif
    convert_run(to + done * ELEMENT_BYTES, AG_FLOAT32, from + done, type, count - done, scaling);
}

INLINE void quantize_run(char *to, ag_type type, const char *from, int64_t count,
                         ag_scaling scaling) {
    int64_t done = 0;
#ifdef PROVIDES_NEON
    done = quantize_without_dividing(to, from, count, type == AG_INT8, scaling);
#endif
    convert_run(to + done, type, from + done * ELEMENT_BYTES, AG_FLOAT32, count - done, scaling);
}

INLINE void convert_from_float(char *to, ag_type type, const char *from, int64_t count,
                               ag_scaling scaling) {
    switch (type) {
    case AG_FLOAT16: convert_run(to, AG_FLOAT16, from, AG_FLOAT32, count, scaling); return;
    case AG_INT8: quantize_run(to, AG_INT8, from, count, scaling); return;
    case AG_UINT8: quantize_run(to, AG_UINT8, from, count, scaling); return;
    case AG_FLOAT32:
    case AG_INT32:
    CASE_UNCONVERTED_TYPES:
        break;
    }
    AG_UNREACHABLE();
}

INLINE void convert_to_float(char *to, const char *from, ag_type type, int64_t count,
                             ag_scaling scaling) {
    switch (type) {
    case AG_FLOAT16: convert_run(to, AG_FLOAT32, from, AG_FLOAT16, count, scaling); return;
    case AG_INT8: dequantize_run(to, from, AG_INT8, count, scaling); return;
    case AG_UINT8: dequantize_run(to, from, AG_UINT8, count, scaling); return;
    case AG_INT32: convert_run(to, AG_FLOAT32, from, AG_INT32, count, scaling); return;
    case AG_FLOAT32:
    CASE_UNCONVERTED_TYPES:
        break;
    }
    AG_UNREACHABLE();
}

// Flipping the top bit turns int8 into uint8 and back, with the range shifted by 128.
static void flip_signs(char *to, const char *from, int64_t count) {
    int64_t done = 0;
    for (; done + VECTOR_BYTES <= count; done += VECTOR_BYTES) {
        ivec bytes;
        __builtin_memcpy(&bytes, from + done, sizeof bytes);
        bytes ^= (int32_t)0x80808080;
        __builtin_memcpy(to + done, &bytes, sizeof bytes);
    }
    for (; done + 8 <= count; done += 8) {
        uint64_t eight;
        __builtin_memcpy(&eight, from + done, 8);
        eight ^= 0x8080808080808080;
        __builtin_memcpy(to + done, &eight, 8);
    }
    for (; done < count; done++) to[done] = (char)(from[done] ^ 0x80);
}

static void convert(char *to, ag_type to_type, const char *from, ag_type from_type, int64_t count,
                    ag_scaling scaling) {
    if (from_type == AG_FLOAT32) {
        convert_from_float(to, to_type, from, count, scaling);
    } else if (to_type == AG_FLOAT32) {
        convert_to_float(to, from, from_type, count, scaling);
    } else {
        AG_ASSERT((from_type == AG_INT8 && to_type == AG_UINT8) ||
                  (from_type == AG_UINT8 && to_type == AG_INT8));
        flip_signs(to, from, count);
    }
}
