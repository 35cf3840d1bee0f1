#include "steps/program.h"

#include "runtime/cpu.h"
#include "runtime/integers.h"
#include "steps/cast.h"

// ---- Types

static ag_status refuse(ag_type type) {
    return ag_fail(AG_INVALID_TYPE, "an input of type %s", ag_type_name(type));
}

static ag_status check_same(ag_type a, ag_type b) {
    AG_REQUIRE(a == b, "the inputs mix %s and %s", ag_type_name(a), ag_type_name(b));
    return AG_OK;
}

static ag_status infer_conversion(ag_term *term, const ag_type *operands) {
    if (term->function == AG_MAP_CAST) {
        AG_REQUIRE(term->type != AG_BOOL, "a cast cannot make bool: compare with zero");
        return AG_OK;
    }
    const bool quantizes = term->function == AG_MAP_QUANTIZE;
    const ag_type integers = operands[2];
    if (!ag_is_real(operands[1])) return refuse(operands[1]);
    if (!ag_is_integer(integers) || ag_type_bytes(integers) > 4) return refuse(integers);
    if (quantizes && ag_type_bytes(integers) > 2) return refuse(integers);
    AG_REQUIRE(quantizes || operands[0] == integers, "its zero point is %s, but its input is %s",
               ag_type_name(integers), ag_type_name(operands[0]));
    term->type = quantizes ? integers : operands[1];
    return AG_OK;
}

static bool is_conversion(ag_function function) {
    return function == AG_MAP_CAST || function == AG_MAP_QUANTIZE || function == AG_MAP_DEQUANTIZE;
}

ag_status ag_infer_term(ag_term *term, const ag_type *operands) {
    if (is_conversion(term->function)) return infer_conversion(term, operands);
    const int last = ag_function_operands(term->function) - 1;
    const ag_type type = operands[last];
    for (int i = 0; i < last; i++) {
        const bool is_condition = term->function == AG_MAP_WHERE && i == 0;
        AG_TRY(check_same(operands[i], is_condition ? AG_BOOL : type));
    }
    const ag_function_kernels kernels = ag_kernels_of(term->function);
    const bool has_loop = ag_is_real(type) ? kernels.float64 : kernels.int64;
    if (type == AG_BOOL ? !kernels.takes_bools : !has_loop) return refuse(type);
    term->type = kernels.gives_bools ? AG_BOOL : type;
    return AG_OK;
}

// ---- Compiling

typedef struct compiler {
    ag_program *program;
    const ag_view *views;
} compiler;

static ag_type type_in(const compiler *c, int reg) {
    const int index = reg - c->program->view_count;
    return index < 0 ? c->views[reg].type : c->program->instructions[index].type;
}

// Returns the register of its result.
static int add(compiler *c, ag_instruction instruction) {
    ag_program *program = c->program;
    AG_ASSERT(program->count < AG_MAX_INSTRUCTIONS);
    instruction.from_type = type_in(c, instruction.operands[0]);
    program->instructions[program->count] = instruction;
    return program->view_count + program->count++;
}

static int add_cast(compiler *c, int reg, ag_type type) {
    return add(c,
               (ag_instruction){AG_DO_CAST, .type = type, .operand_count = 1, .operands = {reg}});
}

// The register that holds a value as `type`. No value is cast twice to one type.
static int as_type(compiler *c, int reg, ag_type type) {
    if (type_in(c, reg) == type) return reg;
    // Widening a float16 loses nothing, so to narrow it again gives what it was.
    const int maker = reg - c->program->view_count;
    if (type == AG_FLOAT16 && maker >= 0) {
        const ag_instruction *made = &c->program->instructions[maker];
        if (made->kind == AG_DO_CAST && made->from_type == type && made->type == AG_FLOAT32) {
            return made->operands[0];
        }
    }
    for (int i = 0; i < c->program->count; i++) {
        const ag_instruction *earlier = &c->program->instructions[i];
        if (earlier->kind == AG_DO_CAST && earlier->operands[0] == reg && earlier->type == type) {
            return c->program->view_count + i;
        }
    }
    return add_cast(c, reg, type);
}

static bool fits_int32(ag_type type) {
    return type == AG_INT32 || (ag_is_integer(type) && ag_type_bytes(type) < 4);
}

// Whether an integer kernel serves values of `type`, and in which lanes. Bools that a comparison
// has left as floats had better stay so.
static bool fits_integer_lanes(const compiler *c, ag_function function, ag_type type,
                               const int *operands, ag_type *lanes) {
    if (ag_is_real(type) || type == AG_UINT64) return false;
    for (int i = 0; type == AG_BOOL && i < ag_function_operands(function); i++) {
        if (type_in(c, operands[i]) == AG_FLOAT32) return false;
    }
    *lanes = type == AG_BOOL || type == AG_UINT8 ? type : fits_int32(type) ? AG_INT32 : AG_INT64;
    return true;
}

// Applies a function to values of `type`, in the type that its kernel works in.
static int add_function(compiler *c, ag_function function, ag_type type, const int *operands) {
    const ag_function_kernels kernels = ag_kernels_of(function);
    const bool fits_float32 = !ag_is_integer(type) && type != AG_FLOAT64;
    ag_instruction made;
    ag_type lanes;
    if (kernels.has_integerwise && fits_integer_lanes(c, function, type, operands, &lanes)) {
        made =
            (ag_instruction){AG_DO_INTEGERWISE, .integerwise = kernels.integerwise, .type = lanes};
    } else if (function == AG_MAP_DIVIDE && fits_int32(type)) {
        made = (ag_instruction){AG_DO_ELEMENTWISE, .elementwise = AG_ELEMENTWISE_INT32_QUOTIENT,
                                .type = AG_INT32};
    } else if (fits_float32 && kernels.has_elementwise) {
        made = (ag_instruction){AG_DO_ELEMENTWISE, .elementwise = kernels.elementwise,
                                .type = AG_FLOAT32};
    } else if (fits_float32 && kernels.activation != AG_IDENTITY) {
        made = (ag_instruction){AG_DO_ACTIVATION, .activation = kernels.activation,
                                .type = AG_FLOAT32};
    } else if (ag_is_real(type)) {
        made = (ag_instruction){AG_DO_LOOP, .loop = kernels.float64, .type = AG_FLOAT64};
    } else if (type == AG_UINT64) {
        ag_row_loop *loop = kernels.uint64 ? kernels.uint64 : kernels.int64;
        made = (ag_instruction){AG_DO_LOOP, .loop = loop, .type = AG_UINT64};
    } else {
        made = (ag_instruction){AG_DO_LOOP, .loop = kernels.int64, .type = AG_INT64};
    }
    made.operand_count = ag_function_operands(function);
    for (int i = 0; i < made.operand_count; i++) {
        made.operands[i] = as_type(c, operands[i], made.type);
    }
    if (kernels.gives_bools && made.type == AG_UINT8) made.type = AG_BOOL;
    return add(c, made);
}

#define ON_FLOATS(c, function, ...) add_function(c, function, AG_FLOAT32, (int[]){__VA_ARGS__})

static bool has_one_scaling(const compiler *c, const int *operands) {
    for (int i = 1; i < 3; i++) {
        const int reg = operands[i];
        if (reg >= c->program->view_count || !ag_is_uniform(&c->views[reg])) return false;
    }
    return ag_is_byte(type_in(c, operands[2]));
}

static int add_scaling(compiler *c, ag_type type, int x, const int *operands) {
    const int scale = as_type(c, operands[1], AG_FLOAT32);
    return add(c, (ag_instruction){AG_DO_SCALING, .type = type, .operand_count = 3,
                                   .operands = {x, scale, operands[2]}});
}

static int add_dequantizing(compiler *c, const int *operands) {
    if (has_one_scaling(c, operands)) return add_scaling(c, AG_FLOAT32, operands[0], operands);
    const int centred = ON_FLOATS(c, AG_MAP_SUBTRACT, operands[0], operands[2]);
    return ON_FLOATS(c, AG_MAP_MULTIPLY, centred, operands[1]);
}

// Saturates levels to the range of a 16-bit type.
#define SATURATING_LOOP(name, low, high)                                                   \
    static void name(const ag_rows *rows) {                                                \
        for (int64_t row = 0; row < rows->count; row++) {                                  \
            float *out = (float *)(rows->data[0] + row * rows->strides[0]);                \
            const float *levels = (const float *)(rows->data[1] + row * rows->strides[1]); \
            for (int64_t i = 0; i < rows->width; i++) {                                    \
                const float above = levels[i] < (low) ? (low) : levels[i];                 \
                out[i] = above > (high) ? (high) : above;                                  \
            }                                                                              \
        }                                                                                  \
    }
SATURATING_LOOP(saturate_int16, INT16_MIN, INT16_MAX)
SATURATING_LOOP(saturate_uint16, 0, UINT16_MAX)

static int add_quantizing(compiler *c, ag_type type, const int *operands) {
    const int x = as_type(c, operands[0], AG_FLOAT32);
    if (has_one_scaling(c, operands)) return add_scaling(c, type, x, operands);
    const int scale = as_type(c, operands[1], AG_FLOAT32);
    const int zero_point = as_type(c, operands[2], AG_FLOAT32);
    const int level =
        add(c, (ag_instruction){AG_DO_ELEMENTWISE, .elementwise = AG_ELEMENTWISE_LEVEL,
                                .type = AG_FLOAT32, .operand_count = 3,
                                .operands = {x, scale, zero_point}});
    ag_instruction saturating = {AG_DO_SCALING, .type = type, .operand_count = 1,
                                 .operands = {level}};
    if (!ag_is_byte(type)) {
        saturating.kind = AG_DO_LOOP;
        saturating.loop = type == AG_INT16 ? saturate_int16 : saturate_uint16;
        saturating.type = AG_FLOAT32;
    }
    return add(c, saturating);
}

// `type` is that of the term's last operand. A bool, or a real that is shorter than float32, stays
// in the type that it was computed in.
static int add_term(compiler *c, const ag_term *term, ag_type type, const int *operands) {
    if (term->function == AG_MAP_CAST) return as_type(c, operands[0], term->type);
    int reg;
    if (term->function == AG_MAP_QUANTIZE) {
        reg = add_quantizing(c, term->type, operands);
    } else if (term->function == AG_MAP_DEQUANTIZE) {
        reg = add_dequantizing(c, operands);
    } else {
        reg = add_function(c, term->function, type, operands);
    }
    if (term->type == AG_BOOL) return reg;
    const bool is_short = ag_is_real(term->type) && term->type != AG_FLOAT64;
    return as_type(c, reg, is_short ? AG_FLOAT32 : term->type);
}

// A slot is free again after the last instruction that reads it. An activation works in place.
static void assign_slots(ag_program *program) {
    ag_instruction *all = program->instructions;
    int last_reader[AG_MAX_INSTRUCTIONS];
    for (int i = 0; i < program->count; i++) {
        last_reader[i] = i;
        for (int o = 0; o < all[i].operand_count; o++) {
            const int maker = all[i].operands[o] - program->view_count;
            if (maker >= 0) last_reader[maker] = i;
        }
    }
    int busy_until[AG_MAX_INSTRUCTIONS];
    for (int i = 0; i < program->count; i++) {
        const int maker = all[i].operands[0] - program->view_count;
        const bool in_place = all[i].kind == AG_DO_ACTIVATION && maker >= 0 &&
                              last_reader[maker] == i && all[maker].kind == AG_DO_ELEMENTWISE;
        if (i == program->count - 1) {
            all[i].slot = AG_RESULT_SLOT;
            if (in_place) all[maker].slot = AG_RESULT_SLOT;
            break;
        }
        int slot = 0;
        while (slot < program->slots && busy_until[slot] >= i) slot++;
        if (in_place) slot = all[maker].slot;
        if (slot == program->slots) program->slots++;
        busy_until[slot] = last_reader[i];
        all[i].slot = slot;
        program->widest_bytes = ag_max(program->widest_bytes, ag_type_bytes(all[i].type));
    }
}

// Adds the one instruction of an expression that float16 arithmetic rounds as float32's would.
static bool add_in_float16(compiler *c, const ag_expression *expression) {
    const ag_term *term = expression->terms;
    const ag_function_kernels kernels = ag_kernels_of(term->function);
    if (!ag_f16 || expression->term_count > 1 || !kernels.has_elementwise ||
        !ag_rounds_once_in_f16(kernels.elementwise)) {
        return false;
    }
    for (int i = 0; i < c->program->view_count; i++) {
        if (c->views[i].type != AG_FLOAT16) return false;
    }
    add(c, (ag_instruction){AG_DO_ELEMENTWISE, .elementwise = kernels.elementwise,
                            .type = AG_FLOAT16, .operand_count = 2,
                            .operands = {1 + term->operands[0], 1 + term->operands[1]},
                            .slot = AG_RESULT_SLOT});
    return true;
}

void ag_compile(ag_program *program, const ag_expression *expression, const ag_view *views) {
    const int inputs = expression->input_count;
    *program = (ag_program){.instructions = program->instructions, .view_count = 1 + inputs};
    compiler c = {.program = program, .views = views};
    if (add_in_float16(&c, expression)) return;
    int registers[AG_MAX_MAPPED + AG_MAX_TERMS];
    ag_type types[AG_MAX_MAPPED + AG_MAX_TERMS];
    for (int i = 0; i < inputs; i++) {
        registers[i] = 1 + i;
        types[i] = views[1 + i].type;
    }
    int value = 0;
    for (int t = 0; t < expression->term_count; t++) {
        const ag_term *term = &expression->terms[t];
        const int count = ag_function_operands(term->function);
        int operands[AG_MAX_ROW_INPUTS] = {0};
        for (int i = 0; i < count; i++) operands[i] = registers[term->operands[i]];
        value = add_term(&c, term, types[term->operands[count - 1]], operands);
        registers[inputs + t] = value;
        types[inputs + t] = term->type;
    }
    // The last instruction writes the result, so any after the one that makes it are dropped.
    value = as_type(&c, value, views->type);
    if (value < program->view_count) {
        program->count = 0;
        add_cast(&c, value, views->type);
    } else {
        program->count = value - program->view_count + 1;
    }
    assign_slots(program);
}

// ---- Running

static void convert_row(const ag_instruction *how, char *to, const char *from, int64_t count,
                        const ag_block_rows *registers) {
    if (how->kind != AG_DO_SCALING) {
        ag_cast(to, how->type, from, how->from_type, count);
        return;
    }
    const ag_type bytes = how->type == AG_FLOAT32 ? how->from_type : how->type;
    ag_scaling scaling = {.scale = 1};
    if (how->operand_count > 1) {
        scaling.scale = *(const float *)registers[how->operands[1]].data;
        scaling.zero_point = ag_read_byte(registers[how->operands[2]].data, bytes);
    }
    ag_vector->convert(to, how->type, from, how->from_type, count, scaling);
}

// Converts the first operand. With `may_repeat`, what repeats there is converted only once, and
// `to` then repeats likewise.
static void convert_rows(const ag_instruction *how, const ag_block *block,
                         const ag_block_rows *registers, ag_block_rows *to, bool may_repeat) {
    const ag_block_rows from = registers[how->operands[0]];
    int64_t count = block->count;
    int64_t width = from.repeated ? 1 : block->width;
    if (may_repeat) {
        to->repeated = from.repeated;
        to->stride = from.stride ? width * ag_type_bytes(how->type) : 0;
        count = from.stride ? count : 1;
    }
    const bool spreads = from.repeated && !may_repeat;
    if (!spreads && from.stride == width * ag_type_bytes(how->from_type) &&
        to->stride == width * ag_type_bytes(how->type)) {
        width *= count;
        count = 1;
    }
    for (int64_t row = 0; row < count; row++) {
        char *out = to->data + row * to->stride;
        convert_row(how, out, from.data + row * from.stride, width, registers);
        if (spreads) ag_repeat_first(out, ag_type_bytes(how->type), block->width);
    }
}

static ag_rows kernel_args(const ag_instruction *how, const ag_block *block,
                           const ag_block_rows *registers, ag_block_rows to) {
    ag_rows args = {.count = block->count, .width = block->width};
    const int64_t row_bytes = block->width * ag_type_bytes(how->type);
    bool has_gaps = to.stride != row_bytes;
    ag_set_operand(&args, 0, to);
    for (int i = 0; i < how->operand_count; i++) {
        const ag_block_rows from = registers[how->operands[i]];
        ag_set_operand(&args, 1 + i, from);
        has_gaps |= from.stride != (from.repeated ? 0 : row_bytes);
    }
    if (!has_gaps) {
        args.width *= args.count;
        args.count = 1;
    }
    return args;
}

void ag_run_program(const ag_program *program, const ag_block *block, ag_block_rows *registers,
                    char *slots, int64_t slot_bytes) {
    for (int i = 0; i < program->count; i++) {
        const ag_instruction *how = &program->instructions[i];
        ag_block_rows *to = &registers[program->view_count + i];
        const bool is_result = how->slot == AG_RESULT_SLOT;
        *to = is_result ? registers[0]
                        : (ag_block_rows){.data = slots + how->slot * slot_bytes,
                                          .stride = block->width * ag_type_bytes(how->type)};
        switch (how->kind) {
        case AG_DO_CAST:
        case AG_DO_SCALING: convert_rows(how, block, registers, to, !is_result); break;
        case AG_DO_ACTIVATION:
            if (registers[how->operands[0]].data != to->data) {
                convert_rows(how, block, registers, to, false);
            }
            ag_vector->activate(&(ag_activation){.kind = how->activation}, to->data, block->count,
                                to->stride, block->width);
            break;
        case AG_DO_ELEMENTWISE: {
            const ag_rows args = kernel_args(how, block, registers, *to);
            if (how->type == AG_FLOAT16) {
                ag_f16->elementwise(how->elementwise, &args);
            } else {
                ag_vector->elementwise(how->elementwise, &args);
            }
            break;
        }
        case AG_DO_INTEGERWISE: {
            const ag_rows args = kernel_args(how, block, registers, *to);
            ag_vector->integerwise(how->integerwise, (int)ag_type_bytes(how->type), &args);
            break;
        }
        case AG_DO_LOOP: {
            const ag_rows args = kernel_args(how, block, registers, *to);
            how->loop(&args);
            break;
        }
        }
    }
}
