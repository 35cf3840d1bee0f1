#include "steps/byte_sum.h"

#include <math.h>

#include "gemm/requantizing.h"
#include "runtime/cpu.h"

typedef struct pattern {
    const ag_expression *expression;
    const ag_view *inputs;
} pattern;

// The term that is an operand, if it has this function.
static const ag_term *term_at(const pattern *p, int operand, ag_function function) {
    const int index = operand - p->expression->input_count;
    const ag_term *term = index < 0 ? NULL : &p->expression->terms[index];
    return term && term->function == function ? term : NULL;
}

// The address of an operand, if it is an input that is one known number of this type.
static const char *number_at(const pattern *p, int operand, ag_type type) {
    if (operand >= p->expression->input_count) return NULL;
    const ag_view *input = &p->inputs[operand];
    return input->type == type && ag_is_known(input) && ag_is_uniform(input) ? ag_address(input)
                                                                             : NULL;
}

static bool read_scaling(const pattern *p, const ag_term *term, ag_type bytes,
                         ag_scaling *scaling) {
    const char *scale = term ? number_at(p, term->operands[1], AG_FLOAT32) : NULL;
    const char *zero_point = term ? number_at(p, term->operands[2], bytes) : NULL;
    if (!scale || !zero_point) return false;
    *scaling = (ag_scaling){*(const float *)scale, ag_read_byte(zero_point, bytes)};
    return scaling->scale > 0 && scaling->scale < INFINITY;
}

// Reads the clamp that `operand` may be, and moves on to what it clamps. False if its bounds are
// not known.
static bool read_clamp(const pattern *p, int *operand, ag_activation *clamp) {
    const ag_term *relu = term_at(p, *operand, AG_MAP_RELU);
    const ag_term *clip = term_at(p, *operand, AG_MAP_CLIP);
    *clamp = (ag_activation){relu || clip ? AG_CLIP : AG_IDENTITY, .low = 0, .high = INFINITY};
    if (relu || clip) *operand = (relu ? relu : clip)->operands[0];
    if (!clip) return true;
    const char *low = number_at(p, clip->operands[1], AG_FLOAT32);
    const char *high = number_at(p, clip->operands[2], AG_FLOAT32);
    if (!low || !high) return false;
    clamp->low = *(const float *)low;
    clamp->high = *(const float *)high;
    return clamp->low <= clamp->high;
}

bool ag_find_sum_of_bytes(const ag_expression *expression, const ag_view *views,
                          ag_sum_of_bytes *sum) {
    const ag_type type = views->type;
    if (!ag_is_byte(type)) return false;
    const pattern p = {expression, views + 1};
    const int last = expression->input_count + expression->term_count - 1;
    const ag_term *quantize = term_at(&p, last, AG_MAP_QUANTIZE);
    ag_scaling result;
    if (!read_scaling(&p, quantize, type, &result)) return false;
    int operand = quantize->operands[0];
    ag_activation clamp;
    if (!read_clamp(&p, &operand, &clamp)) return false;
    const ag_term *add = term_at(&p, operand, AG_MAP_ADD);
    if (!add) return false;

    const ag_quantization quantization = {
        .requantizes = true, .output_scale = result.scale, .output_zero_point = result.zero_point};
    const ag_epilogue bounds = ag_requantizing(&quantization, &clamp, type);
    ag_byte_sum *kernel = &sum->kernel;
    *kernel = (ag_byte_sum){.low = bounds.low,
                            .high = bounds.high,
                            .zero_point = result.zero_point - ag_min_byte(type),
                            .is_signed = type == AG_INT8};
    for (int i = 0; i < 2; i++) {
        const ag_term *addend = term_at(&p, add->operands[i], AG_MAP_DEQUANTIZE);
        ag_scaling scaling;
        if (!read_scaling(&p, addend, type, &scaling)) return false;
        if (addend->operands[0] >= expression->input_count) return false;
        sum->addends[i] = 1 + addend->operands[0];
        kernel->factors[i] = scaling.scale / result.scale;
        if (kernel->factors[i] > AG_MAX_BYTE_FACTOR) return false;
        kernel->offset -=
            kernel->factors[i] * (float)(scaling.zero_point - ag_min_byte(type) + AG_BYTE_BIAS);
    }
    return true;
}

bool ag_add_bytes(const ag_sum_of_bytes *sum, const ag_block *block, const ag_block_rows *rows) {
    ag_rows args = {.count = block->count, .width = block->width};
    ag_set_operand(&args, 0, rows[0]);
    for (int i = 0; i < 2; i++) ag_set_operand(&args, 1 + i, rows[sum->addends[i]]);
    if (args.repeated[1] || args.repeated[2]) return false;
    ag_join_byte_rows(&args, 3);
    ag_vector->add_bytes(&sum->kernel, &args);
    return true;
}
