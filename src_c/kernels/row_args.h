// The arguments of the kernels that do a model's arithmetic on rows.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { AG_MAX_ROW_INPUTS = 3, AG_ROW_OPERANDS = 1 + AG_MAX_ROW_INPUTS };

// The functions that work element by element, each with its number of inputs. This list makes the
// enum and the kernel's dispatch. The arithmetic is in kernels/rows/elementwise.h.
// All but two mean what the function of their name in steps/functions.h does. True is 1, and false
// is 0.
#define AG_ELEMENTWISE_FUNCTIONS(F)                      \
    F(ABS, 1)                                            \
    F(NEGATE, 1)                                         \
    F(ROUND, 1)                                          \
    F(SQRT, 1)                                           \
    F(EXP, 1)                                            \
    F(SIGN, 1)                                           \
    F(FLOOR, 1)                                          \
    F(CEIL, 1)                                           \
    F(EXPM1, 1)                                          \
    F(LOG, 1)                                            \
    F(SIN, 1)                                            \
    F(COS, 1)                                            \
    F(SOFTPLUS, 1)                                       \
    F(MISH, 1)                                           \
    F(ERF, 1)                                            \
    F(TANH, 1)                                           \
    F(RELU, 1)                                           \
    F(ADD, 2)                                            \
    F(SUBTRACT, 2)                                       \
    F(MULTIPLY, 2)                                       \
    F(INT32_QUOTIENT, 2) /* its lanes hold integers */   \
    F(DIVIDE, 2)                                         \
    F(MINIMUM, 2)                                        \
    F(MAXIMUM, 2)                                        \
    F(POWER, 2)                                          \
    F(PRELU, 2)                                          \
    F(EQUAL, 2)                                          \
    F(NOT_EQUAL, 2)                                      \
    F(LESS, 2)                                           \
    F(LESS_EQUAL, 2)                                     \
    F(MULTIPLY_ADD, 3)                                   \
    F(LEVEL, 3) /* quantizing, but for its saturation */ \
    F(CLIP, 3)                                           \
    F(WHERE, 3)

// Those that have kernels for integers too, in kernels/rows/integers.h.
#define AG_INTEGERWISE_FUNCTIONS(F) \
    F(ADD, 2)                       \
    F(SUBTRACT, 2)                  \
    F(MULTIPLY, 2)                  \
    F(MINIMUM, 2)                   \
    F(MAXIMUM, 2)                   \
    F(AND, 2)                       \
    F(OR, 2)                        \
    F(XOR, 2)                       \
    F(EQUAL, 2)                     \
    F(NOT_EQUAL, 2)                 \
    F(LESS, 2)                      \
    F(LESS_EQUAL, 2)                \
    F(WHERE, 3)

// The functions that need a whole row at once, likewise. They are in kernels/rows/rowwise.h, and
// all but LAYER_NORM are also in kernels/rows/columnwise.h. NaN counts as the extreme.
#define AG_ROWWISE_FUNCTIONS(F)                                                \
    F(SOFTMAX, 1)                                                              \
    F(LAYER_NORM, 3)    /* x, scale, bias */                                   \
    F(SUM, 1)           /* this and the next four give a float32 a row */      \
    F(SQUARED_ERROR, 2) /* the sum of (x - centre)^2, with one centre a row */ \
    F(PRODUCT, 1)                                                              \
    F(MAXIMUM, 1)                                                              \
    F(MINIMUM, 1)                                                              \
    F(ARGMAX, 1) /* the rest give an int64 a row */                            \
    F(ARGMIN, 1)                                                               \
    F(LAST_ARGMAX, 1) /* the last of equal maxima */                           \
    F(LAST_ARGMIN, 1)

#define AG_ELEMENTWISE_MEMBER(name, inputs) AG_ELEMENTWISE_##name,
typedef enum ag_elementwise { AG_ELEMENTWISE_FUNCTIONS(AG_ELEMENTWISE_MEMBER) } ag_elementwise;

// Whether float16 arithmetic gives just what float32 does, once that is rounded to float16.
static inline bool ag_rounds_once_in_f16(ag_elementwise function) {
    return function == AG_ELEMENTWISE_ADD || function == AG_ELEMENTWISE_SUBTRACT ||
           function == AG_ELEMENTWISE_MULTIPLY;
}

#define AG_INTEGERWISE_MEMBER(name, inputs) AG_INTEGERWISE_##name,
typedef enum ag_integerwise { AG_INTEGERWISE_FUNCTIONS(AG_INTEGERWISE_MEMBER) } ag_integerwise;

#define AG_ROWWISE_MEMBER(name, inputs) AG_ROWWISE_##name,
typedef enum ag_rowwise { AG_ROWWISE_FUNCTIONS(AG_ROWWISE_MEMBER) } ag_rowwise;

static inline bool ag_gives_indices(ag_rowwise function) {
    return function == AG_ROWWISE_ARGMAX || function == AG_ROWWISE_ARGMIN ||
           function == AG_ROWWISE_LAST_ARGMAX || function == AG_ROWWISE_LAST_ARGMIN;
}

static inline bool ag_seeks_minimum(ag_rowwise function) {
    return function == AG_ROWWISE_MINIMUM || function == AG_ROWWISE_ARGMIN ||
           function == AG_ROWWISE_LAST_ARGMIN;
}

#define AG_CHECK_INPUTS(name, inputs)                          \
    _Static_assert(inputs >= 1 && inputs <= AG_MAX_ROW_INPUTS, \
                   "ag_rows holds the inputs of " #name);
AG_ELEMENTWISE_FUNCTIONS(AG_CHECK_INPUTS)
AG_INTEGERWISE_FUNCTIONS(AG_CHECK_INPUTS)
AG_ROWWISE_FUNCTIONS(AG_CHECK_INPUTS)

// `count` rows of `width` adjacent elements. Operand 0 is the result, and the inputs follow it.
typedef struct ag_rows {
    char *data[AG_ROW_OPERANDS];       // NULL after the last input
    int64_t strides[AG_ROW_OPERANDS];  // from one row to the next
    // One element stands for the whole of each row. `elementwise` takes such inputs, and so do
    // the scale and the bias of AG_ROWWISE_LAYER_NORM.
    bool repeated[AG_ROW_OPERANDS];
    int64_t count, width;
    float epsilon;  // what AG_ROWWISE_LAYER_NORM adds to the variance
    float divisor;  // of the result of a reduction to float32, which is 1 unless that is a mean
} ag_rows;

enum { AG_BYTE_VALUES = 256 };

// kernels/rows/byte_sum.h says why its inputs are offset by this.
enum { AG_BYTE_BIAS = 256 };
// With factors up to this, the sum fits an int16, and errs by under 0.01 of a level.
enum { AG_MAX_BYTE_FACTOR = 64 };

// The sum of two quantized tensors, as round(clamp(a * factors[0] + b * factors[1] + offset)) +
// zero_point. All three hold one type of byte, whose lowest value counts as AG_BYTE_BIAS in `a` and
// `b`, and as 0 in the result. The bounds must keep the result within 0 to 255.
typedef struct ag_byte_sum {
    float factors[2], offset, low, high;
    int32_t zero_point;
    bool is_signed;
} ag_byte_sum;
