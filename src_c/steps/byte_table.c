#include "steps/byte_table.h"

#include "runtime/cpu.h"
#include "runtime/pool.h"

enum { SLOT_BYTES = AG_BYTE_VALUES * sizeof(double) };

typedef struct tabulation {
    const ag_byte_table *table;
    const ag_program *program;
    const ag_view *views;
} tabulation;

static void fill_table(const void *context, int64_t task, char *scratch) {
    (void)task;
    const tabulation *job = context;
    uint8_t bytes[AG_BYTE_VALUES];
    for (int i = 0; i < AG_BYTE_VALUES; i++) bytes[i] = (uint8_t)i;
    ag_block_rows registers[AG_MAX_BLOCK_OPERANDS + AG_MAX_INSTRUCTIONS];
    registers[0] = (ag_block_rows){.data = (char *)job->table->values, .stride = AG_BYTE_VALUES};
    for (int i = 1; i < job->program->view_count; i++) {
        registers[i] = (ag_block_rows){.data = ag_address(&job->views[i]), .repeated = true};
    }
    registers[job->table->input] = (ag_block_rows){.data = (char *)bytes, .stride = AG_BYTE_VALUES};
    const ag_block block = {.width = AG_BYTE_VALUES, .count = 1};
    ag_run_program(job->program, &block, registers, scratch, SLOT_BYTES);
}

// The one input that is not a known number, or 0 if there is not just one.
static int only_variable(const ag_view *views, int count) {
    int found = 0;
    for (int i = 1; i < count; i++) {
        if (ag_is_known(&views[i]) && ag_is_uniform(&views[i])) continue;
        if (found) return 0;
        found = i;
    }
    return found;
}

ag_status ag_tabulate(ag_byte_table *table, const ag_program *program, const ag_view *views,
                      ag_region *region) {
    *table = (ag_byte_table){.input = only_variable(views, program->view_count)};
    const bool is_possible =
        table->input && ag_is_byte(views[table->input].type) && ag_type_bytes(views->type) == 1;
    // A program with no slots is a single kernel on bytes.
    if (!is_possible || !program->slots || ag_view_elements(views) < AG_BYTE_VALUES) return AG_OK;
    AG_TAKE(table->values, region, AG_BYTE_VALUES);
    return ag_run(&(ag_job){.run = fill_table,
                            .context = &(tabulation){table, program, views},
                            .tasks = 1,
                            .scratch_bytes = program->slots * SLOT_BYTES,
                            .threads = 1});
}

bool ag_look_up(const ag_byte_table *table, const ag_block *block, const ag_block_rows *rows) {
    if (!table->values || rows[table->input].repeated) return false;
    ag_rows args = {.count = block->count, .width = block->width};
    ag_set_operand(&args, 0, rows[0]);
    ag_set_operand(&args, 1, rows[table->input]);
    ag_join_byte_rows(&args, 2);
    ag_vector->look_up(table->values, &args);
    return true;
}
