#include "steps/functions.h"

#include <math.h>
#include <stddef.h>

#define FUNCTION_ROW(member, name, operands) {name, operands},
static const struct {
    const char *name;
    int operands;
} functions[] = {AG_FUNCTIONS(FUNCTION_ROW)};

const char *ag_function_name(int64_t index) {
    return index < (int64_t)(sizeof functions / sizeof *functions) ? functions[index].name : NULL;
}

int ag_function_operands(ag_function function) { return functions[function].operands; }

// ---- The plain loops

// One row of an input. An absent input reads the first one, so that all loops can have three.
typedef struct input_row {
    const char *data;
    int64_t step;  // in elements
} input_row;

OUTLINE input_row row_of(const ag_rows *rows, int operand, int64_t row) {
    if (!rows->data[operand]) operand = 1;
    return (input_row){rows->data[operand] + row * rows->strides[operand],
                       !rows->repeated[operand]};
}

// Defines a loop that gives `expression` of the elements `a`, `b` and `c`.
#define LOOP(name, type, expression)                                            \
    static void name(const ag_rows *rows) {                                     \
        for (int64_t row = 0; row < rows->count; row++) {                       \
            const input_row in[] = {row_of(rows, 1, row), row_of(rows, 2, row), \
                                    row_of(rows, 3, row)};                      \
            type *out = (type *)(rows->data[0] + row * rows->strides[0]);       \
            for (int64_t i = 0, width = rows->width; i < width; i++) {          \
                const type a = ((const type *)in[0].data)[i * in[0].step];      \
                const type b = ((const type *)in[1].data)[i * in[1].step];      \
                const type c = ((const type *)in[2].data)[i * in[2].step];      \
                (void)b;                                                        \
                (void)c;                                                        \
                out[i] = (type)(expression);                                    \
            }                                                                   \
        }                                                                       \
    }
#define REALS(name, expression) LOOP(name##_reals, double, expression)
#define SIGNED(name, expression) LOOP(name##_signed, int64_t, expression)
// Unsigned arithmetic wraps, where signed would be undefined, and has the same bits.
#define UNSIGNED(name, expression) LOOP(name##_unsigned, uint64_t, expression)
// For a function that depends on the order of its operands.
#define ORDERED(name, expression) \
    REALS(name, expression)       \
    SIGNED(name, expression)      \
    UNSIGNED(name, expression)

// NaN in either gives NaN.
#define SMALLER(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))
#define LARGER(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))

static double softplus(double a) { return (a > 0 ? a : 0) + log1p(exp(-fabs(a))); }

static double real_modulo(double a, double b) {
    const double rest = fmod(a, b);
    if (rest == 0) return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

// C leaves a divisor of 0 undefined, and one of -1 too for the lowest integer.
static int64_t signed_quotient(int64_t a, int64_t b) {
    if (b == -1) return (int64_t)(0 - (uint64_t)a);
    return b ? a / b : 0;
}

static int64_t signed_remainder(int64_t a, int64_t b) { return b && b != -1 ? a % b : 0; }

static int64_t signed_modulo(int64_t a, int64_t b) {
    const int64_t rest = signed_remainder(a, b);
    return rest && (rest < 0) != (b < 0) ? rest + b : rest;
}

static uint64_t unsigned_power(uint64_t base, uint64_t exponent) {
    uint64_t power = 1;
    for (; exponent; exponent >>= 1) {
        if (exponent & 1) power *= base;
        base *= base;
    }
    return power;
}

// A negative power is a fraction, which is dropped, unless the base is 1 or -1.
static uint64_t signed_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    return unsigned_power((uint64_t)base, (uint64_t)exponent);
}

// clang-format off
REALS(abs, fabs(a))
SIGNED(abs, a < 0 ? 0 - (uint64_t)a : (uint64_t)a)
UNSIGNED(abs, a)
REALS(negate, -a)
UNSIGNED(negate, 0 - a)
REALS(sign, a != a ? a : (a > 0) - (a < 0))
SIGNED(sign, (a > 0) - (a < 0))
UNSIGNED(sign, a > 0)
REALS(floor, floor(a))
REALS(ceil, ceil(a))
REALS(round, nearbyint(a))
REALS(sqrt, sqrt(a))
REALS(exp, exp(a))
REALS(expm1, expm1(a))
REALS(log, log(a))
REALS(erf, erf(a))
REALS(sin, sin(a))
REALS(cos, cos(a))
REALS(tan, tan(a))
REALS(asin, asin(a))
REALS(acos, acos(a))
REALS(atan, atan(a))
REALS(sinh, sinh(a))
REALS(cosh, cosh(a))
REALS(tanh, tanh(a))
REALS(asinh, asinh(a))
REALS(acosh, acosh(a))
REALS(atanh, atanh(a))
REALS(relu, a < 0 ? 0 : a)
SIGNED(relu, a < 0 ? 0 : a)
REALS(sigmoid, 1 / (1 + exp(-a)))
REALS(silu, a / (1 + exp(-a)))
REALS(hardswish, a * fmin(fmax(a / 6 + 0.5, 0), 1))
REALS(gelu, a * erfc(-a * sqrt(0.5)) / 2)
REALS(softplus, softplus(a))
REALS(mish, a * tanh(softplus(a)))
REALS(add, a + b)
UNSIGNED(add, a + b)
REALS(subtract, a - b)
UNSIGNED(subtract, a - b)
REALS(multiply, a * b)
UNSIGNED(multiply, a * b)
REALS(divide, a / b)
SIGNED(divide, signed_quotient(a, b))
UNSIGNED(divide, b ? a / b : 0)
REALS(modulo, real_modulo(a, b))
SIGNED(modulo, signed_modulo(a, b))
REALS(remainder, fmod(a, b))
SIGNED(remainder, signed_remainder(a, b))
UNSIGNED(remainder, b ? a % b : 0)
REALS(power, pow(a, b))
SIGNED(power, signed_power(a, b))
UNSIGNED(power, unsigned_power(a, b))
REALS(minimum, SMALLER(a, b))
SIGNED(minimum, a < b ? a : b)
UNSIGNED(minimum, a < b ? a : b)
REALS(maximum, LARGER(a, b))
SIGNED(maximum, a > b ? a : b)
UNSIGNED(maximum, a > b ? a : b)
REALS(prelu, a < 0 ? a * b : a)
SIGNED(prelu, a < 0 ? (uint64_t)a * (uint64_t)b : (uint64_t)a)
UNSIGNED(bitwise_and, a & b)
UNSIGNED(bitwise_or, a | b)
UNSIGNED(bitwise_xor, a ^ b)
UNSIGNED(shift_left, b < 64 ? a << b : 0)
SIGNED(shift_right, a >> (b >= 0 && b < 64 ? b : 63))
UNSIGNED(shift_right, b < 64 ? a >> b : 0)
REALS(equal, a == b)
UNSIGNED(equal, a == b)
REALS(not_equal, a != b)
UNSIGNED(not_equal, a != b)
ORDERED(less, a < b)
ORDERED(less_equal, a <= b)
REALS(multiply_add, a * b + c)
UNSIGNED(multiply_add, a * b + c)
REALS(clip, SMALLER(LARGER(a, b), c))
SIGNED(clip, a > c || b > c ? c : a < b ? b : a)
UNSIGNED(clip, a > c || b > c ? c : a < b ? b : a)
REALS(where, a != 0 ? b : c)
UNSIGNED(where, a ? b : c)
// clang-format on

// ---- The table

#define VECTOR(name) .has_elementwise = true, .elementwise = AG_ELEMENTWISE_##name
#define INTEGERS(name) .has_integerwise = true, .integerwise = AG_INTEGERWISE_##name
#define ON_REALS(name) .float64 = name##_reals
// With one loop for all integers, or with one for each sign.
#define ON_BITS(name) .int64 = name##_unsigned
#define ON_ALL(name) ON_REALS(name), ON_BITS(name)
#define BY_SIGN(name) .int64 = name##_signed, .uint64 = name##_unsigned
#define ROW(member, ...)                                             \
    case AG_MAP_##member: return (ag_function_kernels) { __VA_ARGS__ \
        }

ag_function_kernels ag_kernels_of(ag_function function) {
    switch (function) {
        ROW(CAST, 0);
        ROW(QUANTIZE, 0);
        ROW(DEQUANTIZE, 0);
        ROW(ABS, VECTOR(ABS), ON_REALS(abs), BY_SIGN(abs));
        ROW(NEGATE, VECTOR(NEGATE), ON_ALL(negate));
        ROW(SIGN, VECTOR(SIGN), ON_REALS(sign), BY_SIGN(sign));
        ROW(FLOOR, VECTOR(FLOOR), ON_REALS(floor));
        ROW(CEIL, VECTOR(CEIL), ON_REALS(ceil));
        ROW(ROUND, VECTOR(ROUND), ON_REALS(round));
        ROW(SQRT, VECTOR(SQRT), ON_REALS(sqrt));
        ROW(EXP, VECTOR(EXP), ON_REALS(exp));
        ROW(EXPM1, VECTOR(EXPM1), ON_REALS(expm1));
        ROW(LOG, VECTOR(LOG), ON_REALS(log));
        ROW(ERF, VECTOR(ERF), ON_REALS(erf));
        ROW(SIN, VECTOR(SIN), ON_REALS(sin));
        ROW(COS, VECTOR(COS), ON_REALS(cos));
        ROW(TAN, ON_REALS(tan));
        ROW(ASIN, ON_REALS(asin));
        ROW(ACOS, ON_REALS(acos));
        ROW(ATAN, ON_REALS(atan));
        ROW(SINH, ON_REALS(sinh));
        ROW(COSH, ON_REALS(cosh));
        ROW(TANH, VECTOR(TANH), ON_REALS(tanh));
        ROW(ASINH, ON_REALS(asinh));
        ROW(ACOSH, ON_REALS(acosh));
        ROW(ATANH, ON_REALS(atanh));
        ROW(RELU, VECTOR(RELU), ON_REALS(relu), .int64 = relu_signed, .uint64 = abs_unsigned);
        ROW(SIGMOID, .activation = AG_SIGMOID, ON_REALS(sigmoid));
        ROW(SILU, .activation = AG_SILU, ON_REALS(silu));
        ROW(HARDSWISH, .activation = AG_HARDSWISH, ON_REALS(hardswish));
        ROW(GELU, .activation = AG_GELU, ON_REALS(gelu));
        ROW(SOFTPLUS, VECTOR(SOFTPLUS), ON_REALS(softplus));
        ROW(MISH, VECTOR(MISH), ON_REALS(mish));
        ROW(ADD, VECTOR(ADD), INTEGERS(ADD), ON_ALL(add));
        ROW(SUBTRACT, VECTOR(SUBTRACT), INTEGERS(SUBTRACT), ON_ALL(subtract));
        ROW(MULTIPLY, VECTOR(MULTIPLY), INTEGERS(MULTIPLY), ON_ALL(multiply));
        ROW(DIVIDE, VECTOR(DIVIDE), ON_REALS(divide), BY_SIGN(divide));
        ROW(MODULO, ON_REALS(modulo), .int64 = modulo_signed, .uint64 = remainder_unsigned);
        ROW(REMAINDER, ON_REALS(remainder), BY_SIGN(remainder));
        ROW(POWER, VECTOR(POWER), ON_REALS(power), BY_SIGN(power));
        ROW(MINIMUM, VECTOR(MINIMUM), INTEGERS(MINIMUM), ON_REALS(minimum), BY_SIGN(minimum),
            .takes_bools = true);
        ROW(MAXIMUM, VECTOR(MAXIMUM), INTEGERS(MAXIMUM), ON_REALS(maximum), BY_SIGN(maximum),
            .takes_bools = true);
        ROW(PRELU, VECTOR(PRELU), ON_REALS(prelu), .int64 = prelu_signed, .uint64 = abs_unsigned);
        ROW(BITWISE_AND, INTEGERS(AND), ON_BITS(bitwise_and));
        ROW(BITWISE_OR, INTEGERS(OR), ON_BITS(bitwise_or));
        ROW(BITWISE_XOR, INTEGERS(XOR), ON_BITS(bitwise_xor));
        ROW(SHIFT_LEFT, ON_BITS(shift_left));
        ROW(SHIFT_RIGHT, BY_SIGN(shift_right));
        ROW(EQUAL, VECTOR(EQUAL), INTEGERS(EQUAL), ON_ALL(equal), .takes_bools = true,
            .gives_bools = true);
        ROW(NOT_EQUAL, VECTOR(NOT_EQUAL), INTEGERS(NOT_EQUAL), ON_ALL(not_equal),
            .takes_bools = true, .gives_bools = true);
        ROW(LESS, VECTOR(LESS), INTEGERS(LESS), ON_REALS(less), BY_SIGN(less), .gives_bools = true);
        ROW(LESS_EQUAL, VECTOR(LESS_EQUAL), INTEGERS(LESS_EQUAL), ON_REALS(less_equal),
            BY_SIGN(less_equal), .gives_bools = true);
        ROW(MULTIPLY_ADD, VECTOR(MULTIPLY_ADD), ON_ALL(multiply_add));
        ROW(CLIP, VECTOR(CLIP), ON_REALS(clip), BY_SIGN(clip));
        ROW(WHERE, VECTOR(WHERE), INTEGERS(WHERE), ON_ALL(where), .takes_bools = true);
    }
    AG_UNREACHABLE();
}
