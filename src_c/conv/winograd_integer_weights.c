#include "conv/winograd_integer_weights.h"

#include "conv/integer_layout.h"

enum { TAPS = 3, POINTS = 6 };

// For the points 1, -1, 2, -2, 0 and infinity. They are 24 times the exact factors, which makes
// them integers, but at infinity 6 times, to fit 16 bits. The kernel's output transform undoes
// both.
static const int16_t factors[POINTS][TAPS] = {{-4, -4, -4}, {-4, 4, -4}, {1, 2, 4},
                                              {1, -2, 4},   {6, 0, 0},   {0, 0, 6}};

// A vector of the result has one channel of four filters, and then their next channel.
enum { FILTERS = 4, VECTOR_TERMS = 2 * FILTERS };
typedef int16_t shorts __attribute__((vector_size(2 * VECTOR_TERMS)));

// Transforms the windows of all lanes, and stores each point's vector `offset` into its panel.
static void transform_windows(char *panels[][AG_MAX_POINTS], int64_t offset,
                              const shorts taps[TAPS * TAPS]) {
    EACH (i, POINTS) {
        shorts row[TAPS] = {{0}};
        EACH (tap, TAPS * TAPS) row[tap % TAPS] += taps[tap] * factors[i][tap / TAPS];
        EACH (j, POINTS) {
            shorts sum = {0};
            EACH (tap, TAPS) sum += row[tap] * factors[j][tap];
            *(shorts *)(panels[i][j] + offset) = sum;
        }
    }
}

void ag_transform_integer_panel(const ag_winograd_weights *weights, int64_t group, int64_t first) {
    const ag_filter_bank *bank = weights->bank;
    AG_ASSERT(ag_winograd_gemm(bank)->lanes == FILTERS && bank->channels % 2 == 0);
    char *panels[AG_MAX_POINTS][AG_MAX_POINTS];
    ag_find_panels(weights, group, first, panels);
    const int64_t filters = ag_min(ag_winograd_gemm(bank)->panel, bank->filters - first);
    ag_column columns[AG_MAX_PANEL];
    for (int64_t i = 0; i < filters; i++) {
        columns[i] = ag_column_of(bank, group * bank->filters + first + i);
    }
    int64_t terms[TAPS * TAPS];
    EACH (tap, TAPS * TAPS) terms[tap] = ag_term_of_tap(bank, 0, tap / TAPS, tap % TAPS);

    int64_t offset = 0;
    for (int64_t channel = 0; channel < bank->channels; channel += 2) {
        for (int64_t first_filter = 0; first_filter < filters; first_filter += FILTERS) {
            shorts taps[TAPS * TAPS] = {{0}};
            for (int lane = 0; lane < VECTOR_TERMS; lane++) {
                const int64_t filter = first_filter + lane % FILTERS;
                if (filter >= filters) continue;
                for (int tap = 0; tap < TAPS * TAPS; tap++) {
                    const int64_t term = terms[tap] + channel + lane / FILTERS;
                    taps[tap][lane] = (int16_t)ag_read_term(bank, &columns[filter], term);
                }
            }
            transform_windows(panels, offset, taps);
            offset += (int64_t)sizeof(shorts);
        }
    }
}
