// The functions that a map applies to each element.
//
// To add one, list it here and give it a row in functions.c. That is enough for every type. To make
// it fast in float32, give it a kernel too: see kernels/rows/elementwise.h, and for integers
// kernels/rows/integers.h.
#pragma once

#include "kernels/table.h"

// Each with its name in a model's tables, and its number of operands.
#define AG_FUNCTIONS(F)                                                              \
    F(CAST, "cast", 1)                                                               \
    F(QUANTIZE, "quantize", 3)     /* x, scale, zero point */                        \
    F(DEQUANTIZE, "dequantize", 3) /* likewise */                                    \
    F(ABS, "abs", 1)                                                                 \
    F(NEGATE, "negate", 1)                                                           \
    F(SIGN, "sign", 1)                                                               \
    F(FLOOR, "floor", 1)                                                             \
    F(CEIL, "ceil", 1)                                                               \
    F(ROUND, "round", 1) /* half to even */                                          \
    F(SQRT, "sqrt", 1)                                                               \
    F(EXP, "exp", 1)                                                                 \
    F(EXPM1, "expm1", 1)                                                             \
    F(LOG, "log", 1)                                                                 \
    F(ERF, "erf", 1)                                                                 \
    F(SIN, "sin", 1)                                                                 \
    F(COS, "cos", 1)                                                                 \
    F(TAN, "tan", 1)                                                                 \
    F(ASIN, "asin", 1)                                                               \
    F(ACOS, "acos", 1)                                                               \
    F(ATAN, "atan", 1)                                                               \
    F(SINH, "sinh", 1)                                                               \
    F(COSH, "cosh", 1)                                                               \
    F(TANH, "tanh", 1)                                                               \
    F(ASINH, "asinh", 1)                                                             \
    F(ACOSH, "acosh", 1)                                                             \
    F(ATANH, "atanh", 1)                                                             \
    F(RELU, "relu", 1)                                                               \
    F(SIGMOID, "sigmoid", 1)                                                         \
    F(SILU, "silu", 1)                                                               \
    F(HARDSWISH, "hardswish", 1)                                                     \
    F(GELU, "gelu", 1) /* the erf form */                                            \
    F(SOFTPLUS, "softplus", 1)                                                       \
    F(MISH, "mish", 1)                                                               \
    F(ADD, "add", 2)                                                                 \
    F(SUBTRACT, "subtract", 2)                                                       \
    F(MULTIPLY, "multiply", 2)                                                       \
    F(DIVIDE, "divide", 2)       /* integers towards zero, and by zero to 0 */       \
    F(MODULO, "modulo", 2)       /* with the sign of the divisor */                  \
    F(REMAINDER, "remainder", 2) /* with the sign of the dividend */                 \
    F(POWER, "power", 2)                                                             \
    F(MINIMUM, "minimum", 2)                                                         \
    F(MAXIMUM, "maximum", 2)                                                         \
    F(PRELU, "prelu", 2) /* x, slope */                                              \
    F(BITWISE_AND, "bitwise_and", 2)                                                 \
    F(BITWISE_OR, "bitwise_or", 2)                                                   \
    F(BITWISE_XOR, "bitwise_xor", 2)                                                 \
    F(SHIFT_LEFT, "shift_left", 2)                                                   \
    F(SHIFT_RIGHT, "shift_right", 2)                                                 \
    F(EQUAL, "equal", 2)                                                             \
    F(NOT_EQUAL, "not_equal", 2)                                                     \
    F(LESS, "less", 2)                                                               \
    F(LESS_EQUAL, "less_equal", 2)                                                   \
    F(MULTIPLY_ADD, "multiply_add", 3) /* a * b + c */                               \
    F(CLIP, "clip", 3)                 /* x, low, high; `high` wins if they cross */ \
    F(WHERE, "where", 3)               /* condition, if true, if false */

#define AG_FUNCTION_MEMBER(member, name, operands) AG_MAP_##member,
typedef enum ag_function { AG_FUNCTIONS(AG_FUNCTION_MEMBER) } ag_function;

// NULL if `index` is past the last function.
const char *ag_function_name(int64_t index);
int ag_function_operands(ag_function function);

// A plain loop over rows whose operands all have one type.
typedef void ag_row_loop(const ag_rows *rows);

// How a function is computed. The conversions have none of these ways.
typedef struct ag_function_kernels {
    // In float32: by an elementwise kernel, or in place as an activation, or else not at all.
    bool has_elementwise;
    ag_elementwise elementwise;
    ag_activation_kind activation;
    // In uint8, int32 and int64, to which the shorter integers are widened.
    bool has_integerwise;
    ag_integerwise integerwise;
    // Other types are widened to one of these. NULL if the function does not take them.
    ag_row_loop *float64;
    ag_row_loop *int64;
    ag_row_loop *uint64;  // NULL too if the loop for int64 gives the same bits
    bool takes_bools;     // as the values 0 and 1
    bool gives_bools;
} ag_function_kernels;

ag_function_kernels ag_kernels_of(ag_function function);
