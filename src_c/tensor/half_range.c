#include "tensor/half_range.h"

#include <string.h>

#include "runtime/range_flags.h"

// The bits of a float16, less its sign, are in the order of its size.
enum { MAGNITUDE = 0x7FFF, SMALLEST_NORMAL = 0x0400, INFINITE = 0x7C00 };

static bool any_magnitude_within(const ag_image *halves, int low, int high) {
    const int64_t *size = halves->size;
    for (int64_t row = 0; row < size[AG_N] * size[AG_H]; row++) {
        for (int64_t x = 0; x < size[AG_W]; x++) {
            const char *pixel = ag_pixel(halves, row / size[AG_H], row % size[AG_H], x);
            for (int64_t channel = 0; channel < size[AG_C]; channel++) {
                uint16_t bits;
                memcpy(&bits, pixel + channel * halves->stride[AG_C], sizeof bits);
                bits &= MAGNITUDE;
                if (low <= bits && bits <= high) return true;
            }
        }
    }
    return false;
}

bool ag_any_at_least_pow2(const ag_image *halves, int exponent) {
    return any_magnitude_within(halves, (exponent + 15) << 10, INFINITE - 1);
}

static bool tensor_has_magnitude(const ag_tensor *halves, int low, int high) {
    for (int64_t outer = 0; outer < ag_outer_count(halves); outer++) {
        // Images are indexed as NCHW but lie channels-last, and a whole channel may be zeros.
        const ag_image part =
            halves->rank == 4 ? ag_image_of(halves, AG_NCHW) : ag_last_axes(halves, outer);
        if (any_magnitude_within(&part, low, high)) return true;
    }
    return false;
}

bool ag_f16_out_of_range(const ag_tensor *halves, unsigned flags) {
    return (flags & AG_OVERFLOWED && tensor_has_magnitude(halves, INFINITE, MAGNITUDE)) ||
           (flags & AG_UNDERFLOWED && !tensor_has_magnitude(halves, SMALLEST_NORMAL, MAGNITUDE));
}
