// Integer weights in the Winograd domain, for kernels/winograd_integer.h.
#include "conv/integer_layout.h"
#include "conv/transformed.h"

enum { TAPS = 3, POINTS = 6 };

// 24 times the exact factors, and at infinity 6 times. No row adds up to more than 12.
static const int16_t factors[POINTS][TAPS] = {{-4, -4, -4}, {-4, 4, -4}, {1, 2, 4},
                                              {1, -2, 4},   {6, 0, 0},   {0, 0, 6}};

// A vector of the result has two channels of four filters, which are transformed side by side.
enum { FILTERS = 4, SIDE_BY_SIDE = 2 * FILTERS };
typedef int16_t shorts __attribute__((vector_size(2 * SIDE_BY_SIDE)));

static void transform_kernels(char *to, int64_t point_bytes, const shorts taps[TAPS * TAPS]) {
    EACH (i, POINTS) {
        shorts row[TAPS] = {{0}};
        EACH (tap, TAPS * TAPS) row[tap % TAPS] += taps[tap] * factors[i][tap / TAPS];
        EACH (j, POINTS) {
            shorts sum = {0};
            EACH (tap, TAPS) sum += row[tap] * factors[j][tap];
            *(shorts *)(to + (i * POINTS + j) * point_bytes) = sum;
        }
    }
}

void ag_transform_integers(const ag_filter *filter, int64_t group, int64_t first, char *panel,
                           int64_t point_bytes) {
    int64_t filters = ag_min(ag_cpu->panel, filter->filters - first), terms[TAPS * TAPS];
    ag_column columns[AG_MAX_PANEL];
    for (int64_t i = 0; i < filters; i++) {
        columns[i] = ag_column_of(filter, group * filter->filters + first + i);
    }
    EACH (tap, TAPS * TAPS) terms[tap] = ag_term_at(filter, 0, tap / TAPS, tap % TAPS);
    for (int64_t channel = 0; channel < filter->channels; channel += 2) {
        for (int64_t column = 0; column < filters; column += FILTERS, panel += sizeof(shorts)) {
            shorts taps[TAPS * TAPS] = {{0}};
            for (int i = 0; i < SIDE_BY_SIDE; i++) {
                if (column + i % FILTERS >= filters) continue;
                for (int tap = 0; tap < TAPS * TAPS; tap++) {
                    taps[tap][i] = (int16_t)ag_read_term(filter, &columns[column + i % FILTERS],
                                                         terms[tap] + channel + i / FILTERS);
                }
            }
            transform_kernels(panel, point_bytes, taps);
        }
    }
}
