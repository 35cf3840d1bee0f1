// The fitted numbers. None comes from an Arm board yet. Each has one of these sources:
//
//   [spec]    The cores' published sizes and rates.
//   [count]   Counted roughly from the code.
//   [layers]  Set by hand on the layers of benchmarks/layers.py: modelled on the Cortex-A76
//             and A72, and timed on a Zen 5. The model flatters large Winograd tiles.
//   [networks] Set by hand on the five networks of benchmarks/race.py, modelled. One choice serves
//             any number of threads, so it weighs the figures for one core and for four alike.
//   [calls]   Set by hand on benchmarks/calls.py, timed on a Zen 5 alone.
//   [awkward] Set by hand on layers with wide dilations, few filters or thin groups, each against
//             the usual layout and method: timed on a Zen 5, and modelled on the Cortex-A76.
//
// To fit a cost again, run benchmarks/tiles.py. It forces each method and tile in turn, and shows
// what the chosen one loses to the best: change the cost until that is least. To fit a size again,
// try half and twice its value under benchmarks/race.py or calls.py. Either way, check the result
// on benchmarks/other_layers.json, which nothing is fitted to.
#include "runtime/tuning.h"

// Each macro has the numbers that all classes share so far. A class that needs its own value of one
// moves it out of the macro, into every record.

// clang-format off
#define COMMON_CACHE                                                                               \
    .l1_bytes = 24 << 10,  /* [spec] of 32 KiB on a Cortex-A53 or A72 */                           \
    .l2_bytes = 192 << 10, /* [spec] of 256 KiB a core, though four A53s may share 512 KiB */      \
    .l2_rate = 100,        /* [layers] */                                                          \
    .last_rate = 28        /* [layers] */

#define COMMON_GEMM                                                                                \
    .vectors_per_cycle = 2,         /* [spec] of the Cortex-A76 and of x86; the A72 does one */    \
    .end_terms = 4,                 /* [count] */                                                  \
    .one_vector_factor = 1.25,      /* [layers] */                                                 \
    .few_rows = 12,                 /* [calls] two tiles */                                        \
    .streamed_rows = 16,            /* [calls] */                                                  \
    .small_side = 48,               /* [calls] */                                                  \
    .max_block_rows = 1008,         /* [calls] */                                                  \
    .max_block_columns = 1024,      /* [calls] */                                                  \
    .max_packed_bytes = 256 << 10,  /* [calls] */                                                  \
    .min_shared_rows = 24,          /* [calls] */                                                  \
    .min_packed_rows = 192,         /* [calls] */                                                  \
    .call_cycles = 200,             /* [count] */                                                  \
    .min_float16_products = 1 << 15 /* [count] */

#define COMMON_DIRECT                                                                              \
    .min_block_pixels = 48,         /* [layers] */                                                 \
    .max_block_pixels = 1536,       /* [layers] */                                                 \
    .max_staged_bytes = 1 << 20,    /* [layers] */                                                 \
    .max_kept_filters = 512,        /* [layers] */                                                 \
    .transposed_pixels = 48,        /* [spec] whole tiles of 6, and whole vectors of 16 */         \
    .pixels_per_pass = 128,         /* [layers] */                                                 \
    .min_padding_terms = 1024,      /* [layers] */                                                 \
    .tap_cycles = 300,              /* [count] */                                                  \
    .tap_margin = 1.1,              /* [awkward] */                                                \
    .max_transposed_bytes = 3 << 20 /* [calls] and twice this must fit the limit on scratch */

#define COMMON_SCATTER                                                                             \
    .add_cycles = 1,       /* [count] */                                                           \
    .output_cycles = 3,    /* [awkward] */                                                         \
    .max_columns = 4096,   /* [count] the products of `min_pixels` then take 1.5 MiB */            \
    .min_pixels = 96,      /* [awkward] */                                                         \
    .min_block_windows = 8 /* [count] so that an eighth of the products is repeated at most */

#define COMMON_BUNDLES                                                                             \
    .term_factor = 2 /* [awkward] the permutation takes a turn on the pipes that multiply */

#define COMMON_LAYOUTS                                                                             \
    .usual_side = 60,       /* [count] whole tiles of any size */                                  \
    .margin = 1.1,          /* [awkward] */                                                        \
    .repeat_cycles = 1,     /* [awkward] */                                                        \
    .widening_cycles = 0.5, /* [awkward] */                                                        \
    .narrowing_cycles = 8   /* [awkward] as the runs of outputs are short */

#define COMMON_DEPTHWISE                                                                           \
    .move_taps = 8,           /* [count] */                                                        \
    .max_block_columns = 256, /* [layers] */                                                       \
    .large_elements = 1 << 20 /* [calls] */

#define COMMON_WINOGRAD                                                                            \
    .move_operations = 1.5,        /* [count] */                                                   \
    .input_operations = 0.4,       /* [count] 12 operations at six points, and 26 at eight */      \
    .output_operations = 0.35,     /* [count] */                                                   \
    .eight_point_factor = 1.03,    /* [layers] */                                                  \
    .min_rows = 3,                 /* [layers] */                                                  \
    .call_cycles = 25,             /* [layers] */                                                  \
    .row_cycles = 700,             /* [layers] */                                                  \
    .on_the_fly_bytes = 384 << 10, /* [networks] */                                                \
    .late_share = 0.3,             /* [networks] on two threads of a Zen 5 */                      \
    .integer_weight_cycles = 0.5,  /* [layers] */                                                  \
    .integer_share = 0.5,          /* [layers] on the A72 */                                       \
    .margin = 1.05,                /* [layers] */                                                  \
    .max_input_bytes = 2 << 20,    /* [layers] */                                                  \
    .large_weight_bytes = 1 << 20, /* ResNet-18 in benchmarks/startup.py, timed on a Zen 5 */      \
    .small_image_pixels = 1024,    /* the same */                                                  \
    .fresh_byte_cycles = 0.5,      /* [count] a fault and the clearing of 4 KiB */                 \
    .min_usual_products = 1 << 25, /* [count] a 3x3 layer of ResNet-18 at 128 pixels, */           \
    .usual_octaves = 6,            /* and up to 640 */                                             \
    .standing_runs = 16            /* ResNet-18's speed against its memory, on a Zen 5 */

#define COMMON_OTHERS                                                                              \
    .cycles_per_thread = 5000,  /* [calls] on two cores */                                         \
    .min_memcpy_bytes = 2048    /* [calls] */

#define COMMON_ARM                                                                                 \
    .gemm = {COMMON_GEMM},                                                                         \
    .direct = {COMMON_DIRECT},                                                                     \
    .scatter = {COMMON_SCATTER,                                                                    \
                .band_cycles = 24}, /* [awkward] */                                                \
    .bundles = {COMMON_BUNDLES,                                                                    \
                .load_terms = 0.5}, /* [count] loads have pipes of their own */                    \
    .layouts = {COMMON_LAYOUTS},                                                                   \
    .depthwise = {COMMON_DEPTHWISE,                                                                \
                  .min_loads_to_align = INT64_MAX}, /* never: few short vectors straddle lines */  \
    COMMON_OTHERS

#define ARM_WINOGRAD                                                                               \
    COMMON_WINOGRAD,                                                                               \
    .operation_cycles = 0.6, /* [layers] */                                                        \
    .weight_cycles = 0.3,    /* [count] */                                                         \
    .kept_share = 0,         /* [networks] the cold rate already weighs against large weights */   \
    .tap_cycles = 0.55       /* [networks] */

const ag_tuning ag_arm_tuning = {
    .cache = {COMMON_CACHE,
              .last_bytes = 2 << 20,  // [spec] a Raspberry Pi 5's L3
              .memory_rate = 5,       // [networks]
              .cold_rate = 5},        // [networks]
    .winograd = {ARM_WINOGRAD,
                 .transformed_channels = 64},  // [networks]
    COMMON_ARM,
};

// A cycle here is one of the Cortex-A76, and so two of these cores' own.
const ag_tuning ag_armv8_0_tuning = {
    .cache = {COMMON_CACHE,
              .last_bytes = 1 << 20,  // [spec] a Raspberry Pi 4's L2
              .memory_rate = 5,       // [networks]
              .cold_rate = 5},        // [networks]
    .winograd = {ARM_WINOGRAD,
                 .transformed_channels = 32},  // [networks]
    COMMON_ARM,
};

// Nothing was fitted on a CPU that has only AVX2. These are between the other two records.
const ag_tuning ag_avx2_tuning = {
    .cache = {COMMON_CACHE,
              .last_bytes = 16 << 20,
              .memory_rate = 8,
              .cold_rate = 28},
    .gemm = {COMMON_GEMM},
    .direct = {COMMON_DIRECT},
    .scatter = {COMMON_SCATTER,
                .band_cycles = 6},
    .bundles = {COMMON_BUNDLES,
                .load_terms = 2},
    .layouts = {COMMON_LAYOUTS},
    .depthwise = {COMMON_DEPTHWISE,
                  .min_loads_to_align = INT64_MAX},
    .winograd = {COMMON_WINOGRAD,
                 .operation_cycles = 0.65,
                 .weight_cycles = 0.15,
                 .kept_share = 0.125,
                 .tap_cycles = 0.6,
                 .transformed_channels = 32},
    COMMON_OTHERS,
};

const ag_tuning ag_avx512_tuning = {
    .cache = {COMMON_CACHE,
              .last_bytes = 16 << 20,  // [spec] half of a Zen 5's L3
              .memory_rate = 8,        // [layers]
              .cold_rate = 28},        // [spec] that L3 holds most networks
    .gemm = {COMMON_GEMM},
    .direct = {COMMON_DIRECT},
    .scatter = {COMMON_SCATTER,
                .band_cycles = 6},  // [awkward]
    .bundles = {COMMON_BUNDLES,
                .load_terms = 2},  // [awkward]
    .layouts = {COMMON_LAYOUTS},
    .depthwise = {COMMON_DEPTHWISE,
                  .min_loads_to_align = 9},  // [layers] each load off a line costs two
    .winograd = {COMMON_WINOGRAD,
                 .operation_cycles = 0.9,  // [layers] each load and store moves a whole line
                 .weight_cycles = 0.15,    // [calls]
                 .kept_share = 0.125,      // [networks] timed, and with benchmarks/startup.py
                 .tap_cycles = 1.2,        // [layers]
                 .transformed_channels = 16},  // [layers] a panel is four times as wide
    COMMON_OTHERS,
};
// clang-format on

const ag_tuning *ag_tuned = &ag_arm_tuning;
