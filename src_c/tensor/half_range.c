#include "tensor/half_range.h"

#include <string.h>

bool ag_reaches(const ag_image *halves, int exponent) {
    enum { MAGNITUDE = 0x7FFF, INFINITE = 0x7C00 };
    const int64_t *size = halves->size;
    for (int64_t row = 0; row < size[AG_N] * size[AG_H]; row++) {
        for (int64_t x = 0; x < size[AG_W]; x++) {
            const char *pixel = ag_pixel(halves, row / size[AG_H], row % size[AG_H], x);
            for (int64_t channel = 0; channel < size[AG_C]; channel++) {
                uint16_t bits;
                memcpy(&bits, pixel + channel * halves->stride[AG_C], sizeof bits);
                bits &= MAGNITUDE;
                if (bits >= (exponent + 15) << 10 && bits < INFINITE) return true;
            }
        }
    }
    return false;
}
