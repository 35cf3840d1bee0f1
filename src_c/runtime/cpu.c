// Finds what the CPU can do, and so which kernels run.
#include "runtime/cpu.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/tuning.h"
#include "targets/targets.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum {
    NEON = 1 << 0,
    DOTPROD = 1 << 1,
    FP16 = 1 << 2,
    I8MM = 1 << 3,
    AVX2 = 1 << 4,
    AVX512 = 1 << 5,
    VNNI = 1 << 6,
};

static const struct feature {
    unsigned bit;
    const char *name;
} feature_names[] = {{NEON, "neon"}, {DOTPROD, "dotprod"}, {FP16, "fp16"}, {I8MM, "i8mm"},
                     {AVX2, "avx2"}, {AVX512, "avx512"},   {VNNI, "vnni"}};

#if defined(__aarch64__) && defined(__APPLE__)
#include <sys/types.h>
int sysctlbyname(const char *, void *, size_t *, void *, size_t);  // hidden under strict C11

static bool has(const char *name) {
    int value = 0;
    size_t size = sizeof value;
    return sysctlbyname(name, &value, &size, NULL, 0) == 0 && value;
}

static unsigned detect_features(void) {
    return NEON | DOTPROD * has("hw.optional.arm.FEAT_DotProd") |
           FP16 * has("hw.optional.arm.FEAT_FP16") | I8MM * has("hw.optional.arm.FEAT_I8MM");
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

static unsigned detect_features(void) {
    // The bits of Linux's asm/hwcap.h, as older C libraries do not name them all.
    enum { FPHP = 9, ASIMDHP = 10, ASIMDDP = 20, HWCAP2_INT8_MATRIX = 13 };
    unsigned long first = getauxval(AT_HWCAP);
    unsigned long second = getauxval(AT_HWCAP2);
    return NEON | DOTPROD * (first >> ASIMDDP & 1) | FP16 * (first >> FPHP & first >> ASIMDHP & 1) |
           I8MM * (second >> HWCAP2_INT8_MATRIX & 1);
}
#elif defined(__x86_64__)
#include <cpuid.h>

#define HAS(name) (__builtin_cpu_supports(name) != 0)

static unsigned detect_features(void) {
    __builtin_cpu_init();
    bool avx512 = HAS("avx512f") && HAS("avx512dq") && HAS("avx512bw") && HAS("avx512vl");
    unsigned leaf[4];  // older versions of Clang have no name for F16C
    bool halves = __get_cpuid(1, leaf, leaf + 1, leaf + 2, leaf + 3) && leaf[2] & bit_F16C;
    return AVX2 * (HAS("avx2") && HAS("fma") && halves) | AVX512 * avx512 |
           VNNI * HAS("avx512vnni");
}
#else
static unsigned detect_features(void) { return 0; }
#endif

#if AG_BUILD_I8MM
#define I8MM_BYTES &ag_i8mm_i8
#else
#define I8MM_BYTES NULL
#endif

// An instruction set, as ARMGEMM_ISA names it.
typedef struct target {
    const char *name;
    unsigned needs;  // features
    const ag_kernels *f32;
    const ag_kernels *f16;  // used only if the CPU has FP16; may be NULL
    const ag_kernels *i8;   // NULL if the compiler was too old to build them
    const ag_vector_kernels *vector;
    const ag_frame_kernels *frames;
    const ag_tuning *tuning;
} target;

#define SCALAR_FLOATS                                                                \
    .f32 = &ag_scalar_f32, .vector = &ag_scalar_vector, .frames = &ag_scalar_frames, \
    .tuning = &ag_arm_tuning
#define NEON_FLOATS .f32 = &ag_neon_f32, .vector = &ag_neon_vector, .frames = &ag_neon_frames
#define ARMV8_2_FLOATS NEON_FLOATS, .f16 = &ag_neon_f16, .tuning = &ag_arm_tuning
#define AVX2_FLOATS                                                            \
    .f32 = &ag_avx2_f32, .vector = &ag_avx2_vector, .frames = &ag_avx2_frames, \
    .tuning = &ag_avx2_tuning
#define AVX512_FLOATS                                                                \
    .f32 = &ag_avx512_f32, .vector = &ag_avx512_vector, .frames = &ag_avx512_frames, \
    .tuning = &ag_avx512_tuning

// Slowest first.
static const target targets[] = {
    {"scalar", 0, SCALAR_FLOATS, .i8 = &ag_scalar_i8},
#if defined(__aarch64__)
#define ARCHITECTURE "aarch64"
    {"neon", NEON, NEON_FLOATS, .tuning = &ag_armv8_0_tuning, .i8 = &ag_neon_i8},
    {"neon-fp16", NEON | FP16, ARMV8_2_FLOATS, .i8 = &ag_neon_i8},
    {"neon-dot", NEON | DOTPROD, ARMV8_2_FLOATS, .i8 = &ag_dot_i8},
    {"neon-i8mm", NEON | DOTPROD | I8MM, ARMV8_2_FLOATS, .i8 = I8MM_BYTES},
#elif defined(__x86_64__)
#define ARCHITECTURE "x86_64"
    {"avx2", AVX2, AVX2_FLOATS, .i8 = &ag_avx2_i8},
    {"avx512", AVX2 | AVX512, AVX512_FLOATS, .i8 = &ag_avx512_i8},
    {"avx512-vnni", AVX2 | AVX512 | VNNI, AVX512_FLOATS, .i8 = &ag_vnni_i8},
#elif defined(__arm__)
#define ARCHITECTURE "arm"
#else
#define ARCHITECTURE "other"
#endif
};

const ag_kernels *ag_f32;
const ag_kernels *ag_f16;
const ag_kernels *ag_i8;
const ag_vector_kernels *ag_vector;
const ag_frame_kernels *ag_frames;

enum { LIST_BYTES = 96 };
static const target *chosen;
static char requested[LIST_BYTES], known[LIST_BYTES], runnable[LIST_BYTES], features[LIST_BYTES];
static char omitted[LIST_BYTES];

static void append(char list[LIST_BYTES], const char *word) {
    size_t used = strlen(list);
    snprintf(list + used, LIST_BYTES - used, used ? " %s" : "%s", word);
}

static void choose(void) {
    unsigned found = detect_features();
    for (size_t i = 0; i < COUNT(feature_names); i++) {
        if (found & feature_names[i].bit) append(features, feature_names[i].name);
    }
    const char *cap = getenv("ARMGEMM_ISA");
    if (cap) append(requested, cap);
    const target *best = NULL;
    for (size_t i = 0; i < COUNT(targets); i++) {
        const char *name = targets[i].name;
        append(known, name);
        if (!targets[i].i8) {
            append(omitted, name);
        } else if ((found & targets[i].needs) == targets[i].needs) {
            best = &targets[i];
            append(runnable, name);
        }
        if (!*requested || strcmp(requested, name) == 0) chosen = best;
    }
    if (!chosen) return;
    ag_f32 = chosen->f32;
    ag_f16 = found & FP16 ? chosen->f16 : NULL;
    ag_i8 = chosen->i8;
    ag_vector = chosen->vector;
    ag_frames = chosen->frames;
    ag_tuned = chosen->tuning;
}

static void choose_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
}

ag_status ag_cpu_init(void) {
    choose_once();
    AG_REQUIRE(chosen, "ARMGEMM_ISA is '%s', but must be one of: %s", requested, known);
    return AG_OK;
}

ag_status ag_get_cpu_info(ag_cpu_info *info) {
    AG_REQUIRE_GIVEN(info);
    AG_TRY(ag_cpu_init());
    *info = (ag_cpu_info){ARCHITECTURE, chosen->name, runnable, features};
    return AG_OK;
}

const char *ag_omitted_isas(void) {
    choose_once();
    return omitted;
}
