// One random call of an operator, and the verdict on it.
#pragma once

#include "arrays.h"

// An element of the exact result, before the activation.
typedef struct exact {
    double value;
    double size;  // that rounding error is a share of, if terms cancel and leave `value` smaller
} exact;

// `result` and what follows it need to be right only if the case is valid.
typedef struct trial {
    const void *context;
    ag_status (*infer)(const void *context, ag_tensor *out);      // or NULL
    ag_status (*run)(const void *context, const ag_tensor *out);  // or NULL
    exact (*expect)(const void *context, const int64_t *index);
    ag_tensor result;  // an outline
    double terms;      // of each element
    ag_activation activation;
    bool is_exact;  // although the result is of floats
    double slack;   // an error that is allowed on top of that of the type
} trial;

typedef enum outcome {
    RIGHT,
    REFUSED,
    RIGHT_SHAPE,  // of a result that is too large to compute
    NO_MEMORY,
    OUTCOMES,
} outcome;

// A valid case must give the right result, and an invalid one an error that leaves memory as it
// was. Anything else ends the process.
outcome judge(const trial *call);
_Noreturn void fail(const char *reason);

// What the case is, for a report of its failure. It may point to memory that outlives the process.
enum { NOTES_BYTES = 4096 };
extern char *notes;
__attribute__((format(printf, 1, 2))) void note(const char *format, ...);

typedef struct family {
    const char *name;
    outcome (*try_one)(void);
} family;

extern const family families[];
extern const int family_count;
outcome try_case(const family *kind, uint64_t seed);

outcome try_conv2d(void), try_conv_transpose2d(void), try_conv_gemm(void), try_dense(void);
outcome try_gemm(void), try_pool2d(void), try_correlation(void), try_infer_plane(void);
outcome try_slice(void), try_slice_grad(void), try_quantize(void), try_dequantize(void);
outcome try_preprocess(void);

// If not NULL, the bits of every result are hashed into this.
extern uint64_t *digest;
