// A pixel's loudness is its energy: the sum of the squares of its channels in one group. With a
// stride, the pixels of all phases at one step of the transform count as one.
#include "conv/winograd_guard.h"

#include <math.h>
#include <string.h>

#include "runtime/cpu.h"
#include "runtime/range_flags.h"

// The loudest pixel may have this many times the energy of the quietest window's loudest. At these
// ratios, 8 and 4 in amplitude, one such pixel leaves the other outputs within the accuracy bound
// of their own size. Under 1 in 1,000 of ResNet-18's tiles pass the first on photos.
enum { MAX_FLOAT32_RATIO = 8 * 8, MAX_FLOAT16_RATIO = 4 * 4 };

// Kernels read and write up to a vector and a window past the last column.
static int64_t padded_width(int64_t columns) { return columns + ag_vector->lanes + AG_MAX_POINTS; }

// The rows of energies, then three rows that sum them up: see ag_extremes_args.
static int64_t measured_bytes(int64_t columns) {
    return (AG_MAX_POINTS + 3) * padded_width(columns) * 4;
}

// A tile whose squares leave the range is measured again, after the measures of its whole row.
int64_t ag_guard_bytes(int64_t columns) {
    return measured_bytes(columns) + measured_bytes(AG_MAX_POINTS);
}

// The steps of the transform that lie wholly in a window. Short phases lack the last tap.
static int64_t whole_taps(const ag_axis_tiling *axis) {
    return axis->taps - (axis->long_phases < axis->phases);
}

// Measures one group under `count` tiles from `first` on. Column 0 of the result is their first.
static ag_extremes_args measure(const ag_convolution *c, const ag_tiling *tiling,
                                const ag_tile_inputs *row, int64_t group, int64_t first,
                                int64_t count, ag_energy_source source, char *scratch) {
    const ag_axis_tiling *y = &tiling->y;
    const ag_axis_tiling *x = &tiling->x;
    const ag_patch *patch = &row->patch;
    const int64_t channels = c->bank->channels;
    const int64_t left = first * x->outputs;
    const int64_t columns = (count - 1) * x->outputs + x->points;
    const int64_t width = padded_width(columns);
    float *energies = memset(scratch, 0, (size_t)(AG_MAX_POINTS * width * 4));

    const int64_t real_first = ag_max(left, row->real.first);
    const int64_t real_end = ag_min(left + columns, row->real.end);
    if (real_first < real_end) {
        const ag_size2d step = {ag_window_step(patch, AG_H), ag_window_step(patch, AG_W)};
        const bool in_own_type = source == AG_ENERGY_OF_FLOATS;
        void (*kernel)(const ag_energy_args *) =
            in_own_type ? c->kernels->winograd->energies : ag_vector->energies;
        kernel(&(ag_energy_args){.source = source,
                                 .from = patch->image.data +
                                         (real_first - row->real.first) * step.width +
                                         group * channels * patch->image.stride[AG_C],
                                 .rows = y->points,
                                 .columns = real_end - real_first,
                                 .step = step,
                                 .phases = {y->phases, x->phases},
                                 .phase_step = {ag_tap_step(patch, AG_H), ag_tap_step(patch, AG_W)},
                                 .channels = channels,
                                 .to = energies + real_first - left,
                                 .to_width = width});
        // The kernel repeats the last column, but padding may follow.
        for (int i = 0; real_end < left + columns && i < y->points; i++) {
            memset(energies + i * width + real_end - left, 0, AG_ENERGY_COLUMNS * 4);
        }
    }
    const ag_extremes_args extremes = {.energies = energies,
                                       .width = width,
                                       .columns = columns,
                                       .window = {whole_taps(y), whole_taps(x)},
                                       .window_rows = row->wanted.height,
                                       .total = energies + AG_MAX_POINTS * width,
                                       .loudest = energies + (AG_MAX_POINTS + 1) * width,
                                       .quietest = energies + (AG_MAX_POINTS + 2) * width};
    ag_vector->energy_extremes(&extremes);
    return extremes;
}

typedef struct loudness {
    float total;
    float loudest;
    float quietest;
} loudness;

// Of the tile whose first column is `left`, and which has `outputs` columns of outputs.
static loudness loudness_of(const ag_extremes_args *extremes, int64_t left, int points,
                            int64_t outputs) {
    loudness tile = {.quietest = INFINITY};
    for (int i = 0; i < points; i++) {
        const float energy = extremes->loudest[left + i];
        tile.total += extremes->total[left + i];
        tile.loudest = energy > tile.loudest ? energy : tile.loudest;
    }
    for (int i = 0; i < outputs; i++) {
        const float energy = extremes->quietest[left + i];
        tile.quietest = energy < tile.quietest ? energy : tile.quietest;
    }
    return tile;
}

// The most of a tile's energy that one pixel may have. Under a large window, loud pixels may be in
// every window. No window is quiet then, but the outputs are small beside the errors. These shares
// catch two such pixels where the windows have one in common, and three where they have more.
static float max_share(const ag_tiling *tiling) {
    const int64_t side_in_common =
        1 + ag_min(tiling->y.taps - tiling->y.outputs, tiling->x.taps - tiling->x.outputs);
    return side_in_common > 1 ? 0.25f : side_in_common == 1 ? 0.4f : 1;
}

// Whether the squares, in the input's own type, may have overflowed, or underflowed so far that a
// quiet window would not show. In float16 each may lose 2^-25, and a window may be 16 times
// quieter.
static bool is_beyond_range(const ag_convolution *c, const ag_tiling *tiling, loudness tile) {
    if (c->reads == AG_FLOAT32) return tile.loudest < 1 / AG_TINY_FLOAT_GAIN;
    const int64_t squares = c->bank->channels * tiling->y.phases * tiling->x.phases;
    return !isfinite(tile.total) || tile.loudest < (float)squares * 0x1p-17f;
}

void ag_mark_uneven_tiles(const ag_convolution *c, const ag_tiling *tiling,
                          const ag_tile_inputs *row, char *scratch, bool *uneven) {
    const ag_axis_tiling *x = &tiling->x;
    const bool halves = c->reads == AG_FLOAT16;
    const ag_energy_source wide_source = halves ? AG_ENERGY_OF_HALVES : AG_ENERGY_OF_TINY_FLOATS;
    const float max_ratio = halves ? MAX_FLOAT16_RATIO : MAX_FLOAT32_RATIO;
    const float share = max_share(tiling);
    const int64_t groups = row->patch.image.size[AG_C] / c->bank->channels;
    // Squares that leave the range say nothing of the layer's own sums.
    const unsigned flags = halves ? ag_swap_range_flags(0) : 0;
    for (int64_t group = 0; group < groups; group++) {
        const ag_extremes_args all =
            measure(c, tiling, row, group, 0, row->tiles, AG_ENERGY_OF_FLOATS, scratch);
        for (int64_t i = 0; i < row->tiles; i++) {
            const int64_t outputs = ag_min(x->outputs, row->wanted.width - i * x->outputs);
            loudness tile = loudness_of(&all, i * x->outputs, x->points, outputs);
            if (is_beyond_range(c, tiling, tile)) {
                const ag_extremes_args one = measure(c, tiling, row, group, i, 1, wide_source,
                                                     scratch + measured_bytes(all.columns));
                tile = loudness_of(&one, 0, x->points, outputs);
            }
            uneven[i] |= !isfinite(tile.total) || tile.loudest > max_ratio * tile.quietest ||
                         tile.loudest > share * tile.total;
        }
    }
    if (halves) ag_swap_range_flags(flags);
}
