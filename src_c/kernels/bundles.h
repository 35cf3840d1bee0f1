// The product of thin groups: see ag_kernels.bundles.
//
// A "bundle" is as many groups as fit one vector. One load takes all their channels, and for each
// channel in turn, a permutation hands it to the lanes of its group's filters. With two channels
// and two filters, the inputs a0 a1 b0 b1 are multiplied as a0 a0 b0 b0, and then as a1 a1 b1 b1.
// Zero weights between the groups would need no permutation, but would carry a NaN across them.
//
// B has one vector for each bundle, run and channel, in that order.
//
// Needs: sums/f32.h.
#pragma once

#ifndef PROVIDES_SUMS
#error "include kernels/sums/f32.h first"
#endif

#include "kernels/f32_vectors.h"

// Each pixel of a tile has a vector of sums and one of inputs.
enum { BUNDLE_PIXELS = REGISTERS == 32 ? 8 : 6 };

// One bundle of one tile.
typedef struct bundle_tile {
    const char *a[BUNDLE_PIXELS];
    int64_t c_rows[BUNDLE_PIXELS];
    ivec first_channels;  // for each filter, the lane of its group's first channel
    const char *b;
    int64_t channel;  // the bundle's first, in a run of A
    int64_t column;
} bundle_tile;

INLINE void multiply_bundle(const ag_gemm_args *args, const float_epilogue *epilogue,
                            const bundle_tile *tile, int in_lanes, int out_lanes) {
    vec sums[BUNDLE_PIXELS];
    EACH (p, BUNDLE_PIXELS) sums[p] = vec_load(args->epilogue.bias + tile->column * ELEMENT_BYTES);
    const char *b = tile->b;
    for (int64_t run = 0; run < args->runs; run++) {
        const int64_t offset = opaque_offset(args->a_runs[run] + tile->channel * ELEMENT_BYTES);
        vec inputs[BUNDLE_PIXELS];
        EACH (p, BUNDLE_PIXELS) inputs[p] = load_lanes(tile->a[p] + offset, in_lanes);
        ivec sources = tile->first_channels;
        int64_t channels_left = args->depth;
        do {
            const vec weights = vec_load(b);
            EACH (p, BUNDLE_PIXELS) {
                sums[p] = vec_fma(sums[p], vec_permute(inputs[p], sources), weights);
            }
            sources += 1;
            b += VECTOR_BYTES;
            channels_left--;
        } while (channels_left);
    }
    const tile_shape shape = {.rows = BUNDLE_PIXELS, .vectors = 1, .last_lanes = out_lanes};
    add_clamp_and_store(sums, shape, epilogue, args->c, tile->column * ELEMENT_BYTES, tile->c_rows);
}

static void bundles(const ag_gemm_args *given, int filters) {
    const ag_gemm_args args = *given;  // a copy, so that the stores cannot alias it
    const int channels = (int)args.depth;
    AG_ASSERT(channels >= 1 && channels <= LANES && filters >= 1 && filters <= LANES);
    AG_ASSERT(args.columns % filters == 0 && args.epilogue.bias);
    const float_epilogue epilogue = float_epilogue_of(&args.epilogue);
    const int groups = LANES / (channels > filters ? channels : filters);
    const int64_t all_channels = args.columns / filters * channels;
    int32_t first_channels[LANES] = {0};
    for (int lane = 0; lane < groups * filters; lane++)
        first_channels[lane] = lane / filters * channels;
    bundle_tile tile;
    __builtin_memcpy(&tile.first_channels, first_channels, sizeof first_channels);

    for (int64_t row = 0; row < args.rows; row += BUNDLE_PIXELS) {
        // The spare pixels of the last tile repeat its last one, and store the same results again.
        EACH (p, BUNDLE_PIXELS) {
            const int64_t pixel = row + p < args.rows ? row + p : args.rows - 1;
            tile.a[p] = args.a + args.a_rows[pixel];
            tile.c_rows[p] = args.c_rows[pixel];
        }
        tile.b = args.b;
        tile.channel = 0;
        for (tile.column = 0; tile.column < args.columns; tile.column += groups * filters) {
            const int64_t columns_left = args.columns - tile.column;
            const int out_lanes =
                columns_left < groups * filters ? (int)columns_left : groups * filters;
            // Loading the next bundle's channels too is quicker than leaving them out.
            if (all_channels - tile.channel >= LANES) {
                multiply_bundle(&args, &epilogue, &tile, LANES, out_lanes);
            } else {
                multiply_bundle(&args, &epilogue, &tile, (int)(all_channels - tile.channel),
                                out_lanes);
            }
            tile.b += args.runs * channels * VECTOR_BYTES;
            tile.channel += groups * channels;
        }
    }
}
