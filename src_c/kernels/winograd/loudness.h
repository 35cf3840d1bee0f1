// The float32 kernels of the guard that finds Winograd tiles too uneven to transform accurately:
// see ag_energy_args and ag_extremes_args.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/f32_vectors.h"
#include "kernels/winograd/energy.h"

static void energies(const ag_energy_args *given) {
    const ag_energy_args args = *given;  // a copy, so that the stores cannot alias it
    switch (args.source) {
    case AG_ENERGY_OF_FLOATS: energies_in_lanes(given); break;
    case AG_ENERGY_OF_TINY_FLOATS:
        energy_loops(&args, AG_ENERGY_OF_TINY_FLOATS, args.phases);
        break;
    case AG_ENERGY_OF_HALVES: energy_loops(&args, AG_ENERGY_OF_HALVES, args.phases); break;
    }
}

static void energy_extremes(const ag_extremes_args *given) {
    AG_ASSERT(given->window_rows <= AG_MAX_OUTPUTS);
    AG_ASSERT(given->window.height <= AG_MAX_POINTS && given->window.width <= AG_MAX_POINTS);
    const ag_extremes_args args = *given;  // a copy, so that the stores cannot alias it
    for (int64_t x = 0; x < args.columns; x += LANES) {
        vec windows[AG_MAX_POINTS];
        EACH (y, AG_MAX_POINTS) windows[y] = vec_load(args.energies + y * args.width + x);
        vec total = windows[0];
        vec loudest = windows[0];
        EACH (y, AG_MAX_POINTS - 1) {
            total += windows[y + 1];
            loudest = vec_at_least(loudest, windows[y + 1]);
        }
        vec_store(args.total + x, total);
        vec_store(args.loudest + x, loudest);

        // windows[y] becomes the loudest pixel of the window whose top left is at (y, x). Each
        // round here makes the windows one column wider.
        for (int64_t tap = 1; tap < args.window.width; tap++) {
            EACH (y, AG_MAX_POINTS) {
                vec next = vec_load(args.energies + y * args.width + x + tap);
                windows[y] = vec_at_least(windows[y], next);
            }
        }
        // Each round makes the windows one row taller.
        for (int64_t tap = 1; tap < args.window.height; tap++) {
            EACH (y, AG_MAX_POINTS - 1) windows[y] = vec_at_least(windows[y], windows[y + 1]);
        }
        vec quietest = windows[0];
        EACH (y, AG_MAX_OUTPUTS - 1) {
            if (y + 1 < args.window_rows) quietest = vec_at_most(quietest, windows[y + 1]);
        }
        vec_store(args.quietest + x, quietest);
    }
}
