// Measures the inputs of Winograd tiles, for the guard that finds those too uneven to transform
// accurately. The "energy" of a pixel is the sum of the squares of its channels, and a pixel with
// more of it is "louder". See ag_energy_args.
//
// Needs: a vector vocabulary.
#pragma once

#include "kernels/vectors.h"

_Static_assert(AG_ENERGY_COLUMNS * sizeof(float) == sizeof(floats4),
               "vec_sum4 finishes the columns");

// Adds the squares of a few vectors of each column to its sum, and moves on past them.
INLINE void add_squares(vec *sums, const char **columns, ag_energy_source source, int vectors,
                        int lanes) {
    const bool halves = source == AG_ENERGY_OF_HALVES;
    const int step = halves ? VECTOR_BYTES / 2 : VECTOR_BYTES;
    EACH (i, AG_ENERGY_COLUMNS) {
        EACH (v, vectors) {
            const char *at = columns[i] + v * step;
            vec x = halves ? vec_load_halves(at, lanes) : load_lanes(at, lanes);
            if (source == AG_ENERGY_OF_TINY_FLOATS) x *= vec_splat(AG_TINY_FLOAT_GAIN);
            sums[i] = vec_fma(sums[i], x, x);
        }
        columns[i] += vectors * step;
    }
}

// Adds the squares of all channels of each pixel: four vectors at a time, then one, then the rest.
INLINE void add_channels(vec *sums, const char *const *pixels, int64_t phase,
                         ag_energy_source source, int64_t channels) {
    const char *columns[AG_ENERGY_COLUMNS];
    EACH (i, AG_ENERGY_COLUMNS) columns[i] = opaque(pixels[i] + phase);
    for (int64_t left = channels / (4 * LANES); left; left--) {
        add_squares(sums, columns, source, 4, LANES);
    }
    if (!(channels & (4 * LANES - 1))) return;
    for (int64_t left = channels / LANES & 3; left; left--) {
        add_squares(sums, columns, source, 1, LANES);
    }
    if (channels & (LANES - 1)) {
        add_squares(sums, columns, source, 1, (int)(channels & (LANES - 1)));
    }
}

INLINE void energy_loops(const ag_energy_args *args, ag_energy_source source, ag_size2d phases) {
    const int64_t last = args->columns - 1;
    for (int64_t first = 0; first <= last; first += AG_ENERGY_COLUMNS) {
        // Columns past the end repeat the last one.
        const char *columns[AG_ENERGY_COLUMNS];
        EACH (i, AG_ENERGY_COLUMNS) {
            columns[i] = args->from + (first + i < last ? first + i : last) * args->step.width;
        }
        for (int64_t row = 0; row < args->rows; row++) {
            vec sums[AG_ENERGY_COLUMNS] = {0};
            for (int64_t y = 0; y < phases.height; y++) {
                for (int64_t x = 0; x < phases.width; x++) {
                    int64_t phase = y * args->phase_step.height + x * args->phase_step.width;
                    add_channels(sums, columns, phase, source, args->channels);
                }
            }
            *(floats4 *)(args->to + row * args->to_width + first) = vec_sum4(sums);
            if (row + 1 == args->rows) break;
            EACH (i, AG_ENERGY_COLUMNS) columns[i] += args->step.height;
        }
    }
}

static void energies_in_lanes(const ag_energy_args *given) {
    AG_ASSERT(given->source == AG_ENERGY_OF_FLOATS);
    AG_ASSERT(given->phases.height >= 1 && given->phases.width >= 1);
    const ag_energy_args args = *given;  // a copy, so that the stores cannot alias it
    // The usual case gets a copy of the loops without the two over phases.
    if (args.phases.height * args.phases.width == 1) {
        energy_loops(&args, AG_ENERGY_OF_FLOATS, (ag_size2d){.height = 1, .width = 1});
    } else {
        energy_loops(&args, AG_ENERGY_OF_FLOATS, args.phases);
    }
}
