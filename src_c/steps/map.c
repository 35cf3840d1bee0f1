#include "steps/map.h"

#include <string.h>

#include "runtime/cpu.h"
#include "runtime/memory.h"
#include "steps/byte_sum.h"
#include "steps/byte_table.h"
#include "steps/map_operands.h"
#include "tensor/copy.h"

enum {
    // What a block's instructions write should stay in L1 until they read it.
    BLOCK_ELEMENTS = 4096,
    SLOTTED_BLOCK_ELEMENTS = 2048,
};

typedef struct map_schedule {
    ag_program program;
    bool adds_bytes;  // in place of the program
    ag_sum_of_bytes sum;
    ag_byte_table table;  // likewise
    ag_blocks blocks;
    int64_t slots_at;  // in scratch
    int64_t slot_bytes;
    ag_job job;
} map_schedule;

typedef struct map_run {
    const map_schedule *schedule;
    const ag_view *views;
} map_run;

static void run_block(const void *context, int64_t index, char *scratch) {
    const map_run *run = context;
    const map_schedule *schedule = run->schedule;
    ag_block_rows registers[AG_MAX_BLOCK_OPERANDS + AG_MAX_INSTRUCTIONS];
    const ag_block block = ag_open_block(&schedule->blocks, run->views, index, scratch, registers);
    const bool is_done = ag_look_up(&schedule->table, &block, registers) ||
                         (schedule->adds_bytes && ag_add_bytes(&schedule->sum, &block, registers));
    if (!is_done) {
        char *slots = schedule->program.slots ? scratch + schedule->slots_at : NULL;
        ag_run_program(&schedule->program, &block, registers, slots, schedule->slot_bytes);
    }
    ag_close_block(&schedule->blocks, &block, registers);
}

static void cut(map_schedule *schedule, const ag_view *views) {
    const ag_program *program = &schedule->program;
    ag_blocks *blocks = &schedule->blocks;
    blocks->operand_count = program->view_count;
    const bool uses_slots = program->slots && !schedule->adds_bytes && !schedule->table.values;
    blocks->max_elements = uses_slots ? SLOTTED_BLOCK_ELEMENTS : BLOCK_ELEMENTS;
    ag_cut_into_blocks(blocks, views);
    schedule->slots_at = blocks->scratch_bytes;
    schedule->slot_bytes = ag_spread_stride(blocks->width * blocks->rows * program->widest_bytes);
    schedule->job =
        (ag_job){.run = run_block,
                 .tasks = blocks->count,
                 .scratch_bytes = schedule->slots_at + program->slots * schedule->slot_bytes,
                 .threads = 1};
}

// About a cycle an element for a vector kernel, with its memory, and several for a plain loop.
static double cycles_of(const ag_step *step) {
    enum { LOOP_CYCLES = 4 };
    const map_schedule *schedule = step->schedule;
    double each = 1;
    for (int i = 0; !schedule->table.values && i < schedule->program.count; i++) {
        if (schedule->program.instructions[i].kind == AG_DO_LOOP) each += LOOP_CYCLES;
    }
    return each * (double)ag_view_elements(step->views);
}

static ag_status prepare(ag_step *step, ag_region *region) {
    map_schedule *schedule;
    AG_TAKE(schedule, region, 1);
    step->schedule = schedule;
    ag_instruction instructions[AG_MAX_INSTRUCTIONS];
    ag_program *program = &schedule->program;
    program->instructions = instructions;
    ag_compile(program, step->options, step->views);
    AG_TAKE(program->instructions, region, program->count);
    memcpy(program->instructions, instructions, (size_t)program->count * sizeof *instructions);
    schedule->adds_bytes = ag_find_sum_of_bytes(step->options, step->views, &schedule->sum);
    AG_TRY(ag_tabulate(&schedule->table, program, step->views, region));
    AG_TAKE(schedule->blocks.operands, region, step->view_count);
    cut(schedule, step->views);
    schedule->job.cycles = cycles_of(step);
    schedule->job.threads = ag_threads_for(schedule->job.cycles);
    return AG_OK;
}

static ag_status execute(const ag_step *step) {
    const map_schedule *schedule = step->schedule;
    return ag_run_on(&schedule->job, &(map_run){schedule, step->views});
}

// Scalings are named only where they are all that it does: the type shows them.
static void describe(const ag_step *step, char text[AG_KERNEL_BYTES]) {
    const ag_expression *expression = step->options;
    const ag_view *read = &step->views[1 + expression->terms[0].operands[0]];
    for (int i = 0; i < expression->term_count; i++) {
        const ag_function function = expression->terms[i].function;
        if (function == AG_MAP_QUANTIZE || function == AG_MAP_DEQUANTIZE) continue;
        const bool is_first = !text[0];
        ag_append(text, is_first ? "" : " + ", ag_function_name(function));
        if (is_first && function != AG_MAP_CAST) ag_append_type(text, read->type);
    }
    const ag_term *last = &expression->terms[expression->term_count - 1];
    if (!text[0]) ag_append(text, "", ag_function_name(last->function));
}

static bool strip_traits(const ag_step *step, ag_strip_traits *traits) {
    *traits = (ag_strip_traits){.rows = ag_plain_span(0, 1), .cycles = cycles_of(step) / 2};
    return true;
}

static ag_status execute_strip(const ag_step *step, ag_strip *strip) {
    ag_block_operand operands[AG_MAX_BLOCK_OPERANDS];
    map_schedule schedule = *(const map_schedule *)step->schedule;
    schedule.blocks.operands = operands;
    cut(&schedule, strip->views);
    const map_run run = {&schedule, strip->views};
    schedule.job.context = &run;
    return strip->runner(&schedule.job);
}

static const ag_operation map_operation = {.results = 1,
                                           .options_bytes = sizeof(ag_expression),
                                           .prepare = prepare,
                                           .execute = execute,
                                           .describe = describe,
                                           .strip_traits = strip_traits,
                                           .execute_strip = execute_strip};

bool ag_is_map(const ag_step *step) { return step->operation == &map_operation; }

// ---- Planning

static ag_status copy_now(const ag_view *out, const ag_view *x) {
    ag_tensor to;
    ag_tensor from;
    return ag_copy_tensor(ag_tensor_of(out, &to), ag_tensor_of(x, &from));
}

static ag_status execute_spread(const ag_step *step) {
    return copy_now(&step->views[0], &step->views[1]);
}

static const ag_operation spread_operation = {
    .name = "spread", .results = 1, .execute = execute_spread};

// A copy of a small input, which lies in memory as the result does. A known one is made at once.
static ag_view spread(ag_builder *builder, const ag_view *part, const ag_view *out) {
    const bool is_known = ag_is_known(part);
    const ag_view copy = ag_new_tensor_in(builder, is_known ? AG_EARLY : AG_IN_ARENA, part,
                                          part->type, ag_memory_order(out));
    if (!is_known) {
        AG_EMIT(builder, &spread_operation, NULL, copy, *part);
    } else if (copy.buffer) {
        ag_note(builder, copy_now(&copy, part));
    }
    return ag_stretched(&copy, out);
}

static void emit(ag_builder *builder, ag_map *map) {
    ag_map part;
    for (ag_view *between; (between = ag_split_off_table(map, &part));) {
        *between = ag_new_tensor(builder, between, between->type, ag_memory_order(map->views));
        part.views[0] = *between;
        ag_emit(builder, &map_operation, &part.expression, part.views,
                1 + part.expression.input_count);
    }
    ag_axes axes;
    const bool has_narrow_rows = ag_find_row_axes(map, &axes);
    for (int i = 1; has_narrow_rows && i <= map->expression.input_count; i++) {
        ag_view small;
        if (ag_find_part_to_spread(&map->views[i], &axes, &small)) {
            map->views[i] = spread(builder, &small, map->views);
        }
    }
    ag_emit(builder, &map_operation, &map->expression, map->views, 1 + map->expression.input_count);
}

void ag_emit_map(ag_builder *builder, const ag_expression *expression, const ag_view *out,
                 const ag_view *const *inputs) {
    ag_map map = {.expression = *expression, .views = {*out}};
    for (int i = 0; i < expression->input_count; i++)
        map.views[1 + i] = ag_stretched(inputs[i], out);
    if (builder->status == AG_OK) emit(builder, &map);
}

void ag_emit_function(ag_builder *builder, ag_function function, const ag_view *out,
                      const ag_view *const *inputs) {
    const ag_expression expression = {
        .input_count = ag_function_operands(function),
        .term_count = 1,
        .terms = {{.function = function, .type = out->type, .operands = {0, 1, 2}}}};
    ag_emit_map(builder, &expression, out, inputs);
}

// The elements that a view really has, however it is broadcast.
static int64_t distinct_elements(const ag_view *view) {
    int64_t count = 1;
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->strides[axis]) count *= view->shape[axis];
    }
    return count;
}

ag_axes ag_order_of_largest(const ag_view *like, const ag_view *const *inputs, int count) {
    const ag_view *largest = NULL;
    for (int i = 0; i < count; i++) {
        if (inputs[i]->rank != like->rank) continue;
        if (!largest || distinct_elements(inputs[i]) > distinct_elements(largest)) {
            largest = inputs[i];
        }
    }
    if (!largest) return ag_row_major(like->rank);
    // Strides say nothing of where an axis that repeats belongs.
    for (int axis = 0; axis < largest->rank; axis++) {
        if (!largest->strides[axis] && largest->shape[axis] > 1) return ag_row_major(like->rank);
    }
    return ag_memory_order(largest);
}
