// Every number that was fitted to a class of core. tuning.c says where each came from, and how to
// fit it again. They decide which method runs and how work is cut into blocks. So a change here may
// change speed and rounding, but cannot make a result wrong.
#pragma once

#include <stdint.h>

typedef struct ag_cache_tuning {
    // The bytes that a task may fill, which leaves room for what streams through.
    int64_t l1_bytes;
    int64_t l2_bytes;
    int64_t last_bytes;  // of the last level, as much as a core typically gets
    // The bytes a cycle that streaming from each place adds to a computation that hides part of it.
    double l2_rate;
    double last_rate;
    double memory_rate;
    double cold_rate;  // from wherever a network's weights are
} ag_cache_tuning;

typedef struct ag_gemm_tuning {
    double vectors_per_cycle;  // multiply-adds
    double end_terms;          // starting and storing a sum take as long as so many of its terms
    double one_vector_factor;  // how much slower a tile of one vector is, as it waits for loads
    // For products with nothing packed beforehand.
    int64_t few_rows;       // of A, too few to repay packing B
    int64_t streamed_rows;  // of a large unpacked B, that are read side by side
    int64_t small_side;     // a result with no longer side is one block
    int64_t max_block_rows;
    int64_t max_block_columns;
    int64_t max_packed_bytes;  // of one block of B
    int64_t min_shared_rows;   // of a thread's block
    int64_t min_packed_rows;   // the same, if each block packs B for itself
    double call_cycles;
    int64_t min_float16_products;  // below this, converting to float32 is quicker than packing
} ag_gemm_tuning;

typedef struct ag_direct_tuning {
    int64_t min_block_pixels;  // to repay streaming the weights
    int64_t max_block_pixels;
    int64_t max_staged_bytes;
    int64_t max_kept_filters;      // whose outputs a block leaves room for in L2, for a second pass
    int64_t transposed_pixels;     // a planar output is transposed in multiples of this
    double pixels_per_pass;        // over the weights, on average
    int64_t min_padding_terms;     // that a row must save, to repay summing its padding apart
    int64_t max_transposed_bytes;  // of a planar image that is transposed whole
    double tap_cycles;             // of setting up the product of one tap
    double tap_margin;             // by which going tap by tap must beat direct
} ag_direct_tuning;

typedef struct ag_scatter_tuning {
    double band_cycles;    // of going to one cell of a band
    double add_cycles;     // of each vector that is loaded or stored there
    double output_cycles;  // of starting and delivering a vector of outputs, or less
    int64_t max_columns;
    int64_t min_pixels;         // of one product, to repay streaming the weights
    int64_t min_block_windows;  // a block's side, in the overlaps of two windows
} ag_scatter_tuning;

typedef struct ag_bundle_tuning {
    double term_factor;  // how much slower a term is than the GEMM's, as it also permutes
    double load_terms;   // loading a tap's inputs takes as long as so many of the GEMM's terms
} ag_bundle_tuning;

typedef struct ag_layout_tuning {
    int64_t usual_side;    // of the plane on which layouts are compared
    double margin;         // by which one for few filters or thin groups must beat the usual one
    double repeat_cycles;  // of each copy of an input that a depthwise layer makes for its filters
    // What scattering a float16 layer in float32 adds to each of its inputs and outputs.
    double widening_cycles;
    double narrowing_cycles;
} ag_layout_tuning;

typedef struct ag_depthwise_tuning {
    int64_t move_taps;  // moving a vector in and out takes as long as so many taps
    int64_t max_block_columns;
    int64_t large_elements;  // of an input that no cache holds, and that is prefetched
    // An input that is off a cache line is copied onto one if each vector is loaded this often.
    int64_t min_loads_to_align;
} ag_depthwise_tuning;

typedef struct ag_winograd_tuning {
    // A transform of n points takes n * (move + n * input) vector operations on the way in. On the
    // way out it takes n + outputs * (move + n * output).
    double move_operations;
    double input_operations;
    double output_operations;
    double operation_cycles;
    double eight_point_factor;  // on the products, whose sums are then split most often
    int64_t min_rows;           // fewer tiles than this multiply no faster, as they wait for loads
    double call_cycles;         // of the GEMM kernel
    double row_cycles;          // of setting up a row of tiles
    double weight_cycles;       // of transforming the weights, for each byte that results
    // For transforming on the fly.
    double tap_cycles;             // of each vector that results, for each tap along an axis
    int64_t transformed_channels;  // at once: a multiple of 8, and at most 64
    int64_t on_the_fly_bytes;      // that a block may work on, however small the weights are
    double late_share;             // of a block, by which one thread may end after the others
    double integer_weight_cycles;
    double integer_share;     // of all but the products: a step of an integer sum is slower
    double margin;            // by which it must beat direct, to be worth a second set of weights
    int64_t max_input_bytes;  // of one block, transformed
    // Float32 weights of this size take many runs' time to transform, on an image of this size.
    int64_t large_weight_bytes;
    int64_t small_image_pixels;
    double fresh_byte_cycles;  // of the first touch of memory that the system has yet to map
    // A standing tile is the best for planes on which a layer takes so many products, and twice as
    // many, and so on for so many octaves.
    double min_usual_products;
    int usual_octaves;
    double standing_runs;  // within which it must repay its transform
    // Kept weights cost memory and a slow first run, and in a model they leave the cache. So each
    // of its runs bears this share of their transform.
    double kept_share;
} ag_winograd_tuning;

typedef struct ag_tuning {
    ag_cache_tuning cache;
    ag_gemm_tuning gemm;
    ag_direct_tuning direct;
    ag_scatter_tuning scatter;
    ag_bundle_tuning bundles;
    ag_layout_tuning layouts;
    ag_depthwise_tuning depthwise;
    ag_winograd_tuning winograd;
    double cycles_per_thread;  // below this, handing work over costs more than it saves
    int64_t min_memcpy_bytes;  // from here on, the C library's copy is worth its call
} ag_tuning;

// For Arm's out-of-order cores, and also where there are only scalar kernels.
extern const ag_tuning ag_arm_tuning;
// For ARMv8.0, whose cores share a small L2 and have no L3.
extern const ag_tuning ag_armv8_0_tuning;
extern const ag_tuning ag_avx2_tuning;
extern const ag_tuning ag_avx512_tuning;

// The one in force, which ag_cpu_init chooses.
extern const ag_tuning *ag_tuned;
