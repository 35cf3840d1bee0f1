// Integer weights in the Winograd domain, for kernels/winograd_integer.h.
#include "conv/integer_filter.h"
#include "conv/multiply.h"
#include "conv/transformed.h"

enum { TAPS = 3, POINTS = 6 };

// 24 times the exact factors, and at infinity 6 times. No row adds up to more than 12.
static const int factors[POINTS][TAPS] = {{-4, -4, -4}, {-4, 4, -4}, {1, 2, 4},
                                          {1, -2, 4},   {6, 0, 0},   {0, 0, 6}};

static void transform_kernel(int16_t *to, int64_t point_step, const int taps[TAPS * TAPS]) {
    EACH (i, POINTS) {
        int row[TAPS] = {0};
        EACH (tap, TAPS * TAPS) row[tap % TAPS] += factors[i][tap / TAPS] * taps[tap];
        EACH (j, POINTS) {
            int sum = 0;
            EACH (tap, TAPS) sum += factors[j][tap] * row[tap];
            to[(i * POINTS + j) * point_step] = (int16_t)sum;
        }
    }
}

void ag_transform_integers(const ag_filter *filter, int64_t group, int64_t first, char *panel,
                           int64_t point_bytes) {
    int64_t lanes = ag_cpu->lanes, filters = ag_min(ag_cpu->panel, filter->filters - first);
    int64_t columns = ag_round_up(filters, lanes);
    for (int64_t channel = 0; channel < filter->channels; channel++) {
        int16_t *row = (int16_t *)panel + channel / 2 * 2 * columns + channel % 2 * lanes;
        for (int64_t column = 0; column < columns; column++) {
            int taps[TAPS * TAPS] = {0};
            if (column < filters) {
                ag_read_taps(filter, group * filter->filters + first + column, channel, taps);
            }
            transform_kernel(row + (column & -lanes) + column, point_bytes / 2, taps);
        }
    }
}
