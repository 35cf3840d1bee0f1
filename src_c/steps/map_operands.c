#include "steps/map_operands.h"

#include "runtime/cpu.h"
#include "runtime/integers.h"

// Below this many elements, another step costs more than it could save.
enum { MIN_ELEMENTS = 16384 };

// ---- Longer rows

bool ag_find_row_axes(const ag_map *map, ag_axes *axes) {
    enum { NARROW_WIDTH = 32, LONG_WIDTH = 256, MAX_WIDTH = 4096 };
    const ag_view *out = map->views;
    if (ag_view_elements(out) < MIN_ELEMENTS) return false;
    ag_block_operand operands[AG_MAX_BLOCK_OPERANDS];
    ag_blocks blocks = {.operands = operands,
                        .operand_count = 1 + map->expression.input_count,
                        .max_elements = MAX_WIDTH};
    ag_cut_into_blocks(&blocks, map->views);
    if (blocks.sizes[0] >= ag_max(NARROW_WIDTH, 4 * ag_vector->lanes)) return false;
    const ag_axes order = ag_memory_order(out);
    *axes = (ag_axes){0};
    int64_t width = 1;
    for (int i = order.count - 1; i >= 0 && width < LONG_WIDTH; i--) {
        const int64_t size = out->shape[order.at[i]];
        if (width * size > MAX_WIDTH) break;
        width *= size;
        if (size > 1) axes->at[axes->count++] = order.at[i];
    }
    return width > blocks.sizes[0];
}

bool ag_find_part_to_spread(const ag_view *input, const ag_axes *axes, ag_view *part) {
    enum { MIN_USES = 8 };  // of each element of the copy
    int repeating = 0;
    *part = *input;
    for (int axis = 0; axis < input->rank; axis++) {
        if (input->strides[axis]) continue;
        if (ag_has_axis(axes, axis)) {
            repeating++;
        } else {
            part->shape[axis] = 1;
        }
    }
    return repeating && repeating < axes->count &&
           ag_view_elements(part) <= ag_view_elements(input) / MIN_USES;
}

// ---- Tables

// A set of an expression's inputs and terms, by their numbers.
typedef uint32_t value_set;
_Static_assert(AG_MAX_MAPPED + AG_MAX_TERMS <= 32, "a set has a bit for each value");

static value_set only(int value) { return (value_set)1 << value; }

// A value and all that it is made of, but not what the values in `given` are made of.
static value_set sources_of(const ag_expression *expression, int value, value_set given) {
    value_set sources = only(value);
    for (int t = value - expression->input_count; t >= 0; t--) {
        const ag_term *term = &expression->terms[t];
        if (!(sources & ~given & only(expression->input_count + t))) continue;
        for (int i = 0; i < ag_function_operands(term->function); i++) {
            sources |= only(term->operands[i]);
        }
    }
    return sources;
}

// The inputs that are not known numbers.
static value_set variables_of(const ag_map *map) {
    value_set variables = 0;
    for (int i = 0; i < map->expression.input_count; i++) {
        const ag_view *input = &map->views[1 + i];
        if (!ag_is_known(input) || !ag_is_uniform(input)) variables |= only(i);
    }
    return variables;
}

// The map that computes one value of another, with only the inputs and the terms that it needs. The
// term `given`, unless that is -1, becomes its last input.
static ag_map map_of(const ag_map *whole, int value, int given) {
    const ag_expression *from = &whole->expression;
    const value_set needed = sources_of(from, value, given < 0 ? 0 : only(given));
    ag_map map = {.views = {whole->views[0]}};
    ag_expression *to = &map.expression;
    int8_t places[AG_MAX_MAPPED + AG_MAX_TERMS] = {0};
    for (int i = 0; i < from->input_count; i++) {
        if (!(needed & only(i))) continue;
        places[i] = (int8_t)to->input_count++;
        map.views[to->input_count] = whole->views[1 + i];
    }
    if (given >= 0) places[given] = (int8_t)to->input_count++;
    for (int v = from->input_count; v <= value; v++) {
        if (!(needed & only(v)) || v == given) continue;
        ag_term term = from->terms[v - from->input_count];
        for (int i = 0; i < ag_function_operands(term.function); i++) {
            term.operands[i] = places[term.operands[i]];
        }
        places[v] = (int8_t)(to->input_count + to->term_count);
        to->terms[to->term_count++] = term;
    }
    return map;
}

ag_view *ag_split_off_table(ag_map *map, ag_map *part) {
    const ag_expression *expression = &map->expression;
    const int inputs = expression->input_count;
    const int last = inputs + expression->term_count - 1;
    const value_set variables = variables_of(map);
    const bool is_whole_table = __builtin_popcount(variables) == 1 && ag_is_byte(map->views->type);
    if (is_whole_table || ag_view_elements(map->views) < MIN_ELEMENTS) return NULL;
    for (int value = last - 1; value >= inputs; value--) {
        const ag_term term = expression->terms[value - inputs];
        const value_set read = sources_of(expression, value, 0) & variables;
        if (term.function != AG_MAP_QUANTIZE || !ag_is_byte(term.type) ||
            __builtin_popcount(read) != 1 ||
            !ag_is_byte(map->views[1 + __builtin_ctz(read)].type)) {
            continue;
        }
        // The new input takes the place of the tensor, so the other terms must not read that.
        const value_set rest = sources_of(expression, last, only(value));
        if (rest & read || !(rest & only(value))) continue;
        *part = map_of(map, value, -1);
        part->views->type = term.type;
        *map = map_of(map, last, value);
        ag_view *result = &map->views[map->expression.input_count];
        *result = part->views[0];
        return result;
    }
    return NULL;
}
