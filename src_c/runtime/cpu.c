// Finds what the CPU can do, and so which kernels run.
#include "runtime/cpu.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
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
static const char *const feature_names[] = {"neon", "dotprod", "fp16", "i8mm",
                                            "avx2", "avx512",  "vnni"};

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
    unsigned long first = getauxval(AT_HWCAP), second = getauxval(AT_HWCAP2);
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
#define I8MM_BYTES &ag_i8mm_bytes
#else
#define I8MM_BYTES NULL
#endif

// Slowest first.
static const struct target {
    const char *name;
    const ag_kernels *kernels;
    const ag_integer_kernels *bytes;  // NULL if the compiler was too old to build them
    unsigned needs;
    const ag_kernels *halves;
} targets[] = {
    {"scalar", &ag_scalar_kernels, &ag_scalar_bytes, 0, NULL},
#if defined(__aarch64__)
#define ARCHITECTURE "aarch64"
    {"neon", &ag_neon_kernels, &ag_neon_bytes, NEON, NULL},
    {"neon-fp16", &ag_neon_kernels, &ag_neon_bytes, NEON | FP16, &ag_neon_halves},
    {"neon-dot", &ag_neon_kernels, &ag_dot_bytes, NEON | DOTPROD, &ag_neon_halves},
    {"neon-i8mm", &ag_neon_kernels, I8MM_BYTES, NEON | DOTPROD | I8MM, &ag_neon_halves},
#elif defined(__x86_64__)
#define ARCHITECTURE "x86_64"
    {"avx2", &ag_avx2_kernels, &ag_avx2_bytes, AVX2, NULL},
    {"avx512", &ag_avx512_kernels, &ag_avx512_bytes, AVX2 | AVX512, NULL},
    {"avx512-vnni", &ag_avx512_kernels, &ag_vnni_bytes, AVX2 | AVX512 | VNNI, NULL},
#elif defined(__arm__)
#define ARCHITECTURE "arm"
#else
#define ARCHITECTURE "other"
#endif
};

enum { LIST_BYTES = 96 };
const ag_kernels *ag_cpu, *ag_cpu_halves;
const ag_integer_kernels *ag_cpu_bytes;
static const struct target *chosen;
static char requested[LIST_BYTES], known[LIST_BYTES], runnable[LIST_BYTES], features[LIST_BYTES];
static char omitted[LIST_BYTES];

static void append(char list[LIST_BYTES], const char *word) {
    size_t used = strlen(list);
    snprintf(list + used, LIST_BYTES - used, used ? " %s" : "%s", word);
}

static void choose(void) {
    unsigned found = detect_features();
    for (size_t bit = 0; bit < COUNT(feature_names); bit++) {
        if (found >> bit & 1) append(features, feature_names[bit]);
    }
    const char *cap = getenv("ARMGEMM_ISA");
    if (cap) append(requested, cap);
    const struct target *best = NULL;
    for (size_t i = 0; i < COUNT(targets); i++) {
        const char *name = targets[i].name;
        append(known, name);
        if (!targets[i].bytes) {
            append(omitted, name);
        } else if ((found & targets[i].needs) == targets[i].needs) {
            best = &targets[i];
            append(runnable, name);
        }
        if (!*requested || strcmp(requested, name) == 0) chosen = best;
    }
    if (!chosen) return;
    ag_cpu = chosen->kernels, ag_cpu_bytes = chosen->bytes;
    ag_cpu_halves = found & FP16 ? chosen->halves : NULL;
}

static void choose_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
}

ag_status ag_cpu_init(void) {
    choose_once();
    AG_REQUIRE(ag_cpu, "ARMGEMM_ISA is '%s', but must be one of: %s", requested, known);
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
