// QEMU 7.2 user-mode plugin: samples the instruction stream and simulates the data caches
// of the guest's first thread between the marker calls close(BEGIN) and close(END).
// The caches run from an earlier close(WARM).
//
// A region is cut into equal periods. Of each period it keeps the first WINDOW instructions
// and the cache fills of the whole period. When the table is full, neighbours merge and the
// period doubles, so memory is bounded however long the region runs.
#include "trace.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PERIODS = 384 };

EXPORTED int qemu_plugin_version = 1;
trace_state trace;

static FILE *out;
static bool in_order;
static period periods[PERIODS];
static uint64_t period_length, other_threads;

static void merge_neighbours(void) {
    for (size_t i = 0; i < PERIODS / 2; i++) {
        const int pick = rand() & 1;  // a fixed pick would alias with the guest's loops
        period merged = periods[2 * i + pick];
        const period *other = &periods[2 * i + !pick];
        merged.instructions += other->instructions;
        merged.mispredictions += other->mispredictions;
        for (int level = 0; level < LEVELS; level++) merged.fills[level] += other->fills[level];
        periods[i] = merged;
    }
    memset(periods + PERIODS / 2, 0, sizeof periods / 2);
    period_length *= 2;
    trace.current = periods + PERIODS / 2;
    trace.sampling = NULL;
}

static void on_block(unsigned thread, void *data) {
    const block *b = data;
    if (in_order && trace.warm && !thread) in_order_start_block(b);
    if (!trace.active) return;
    if (thread) {
        other_threads += b->count;
        return;
    }
    period *p = trace.current;
    for (size_t i = 0; i < b->count && p->kept < WINDOW; i++) p->words[p->kept++] = b->words[i];
    p->instructions += b->count;
    if (p->instructions < period_length) return;
    if (++trace.current == periods + PERIODS) merge_neighbours();
}

// One line, which samples.py parses.
static void write_period(const period *p) {
    fprintf(out, "%" PRIu64, p->instructions);
    for (int level = 0; level < LEVELS; level++) fprintf(out, " %" PRIu64, p->fills[level]);
    for (size_t i = 0; i < p->kept; i++) fprintf(out, " %" PRIu32, p->words[i]);
    fprintf(out, " ; %" PRIu64, p->mispredictions);
    for (const event *e = p->events; e < p->events + p->events_kept; e++) {
        const int64_t index = e->instruction - p->first_instruction;
        fprintf(out, " %" PRId64 " %" PRIu64 " %d %d", index, e->line, e->kind, e->level);
    }
    fputc('\n', out);
}

static void begin_region(void) {
    memset(periods, 0, sizeof periods);
    srand(1);
    period_length = WINDOW;
    other_threads = 0;
    trace.current = periods;
    trace.active = true;
}

static void end_region(void) {
    trace.warm = false;
    trace.active = false;
    fprintf(out, "region %" PRIu64 "\n", other_threads);
    for (const period *p = periods; p <= trace.current && p->kept; p++) write_period(p);
    fflush(out);
}

static void on_syscall(uint64_t id, unsigned thread, int64_t number, uint64_t descriptor) {
    if (thread || number != SYS_CLOSE) return;
    if (descriptor == WARM) {
        trace.warm = true;
        if (in_order) find_registers();
    } else if (descriptor == BEGIN) {
        begin_region();
    } else if (descriptor == END && trace.active) {
        end_region();
    }
}

static void on_translate(uint64_t id, struct tb *tb) {
    memory_callback *on_access = in_order ? in_order_access : out_of_order_access;
    const size_t count = qemu_plugin_tb_n_insns(tb);
    block *b = malloc(sizeof *b + count * sizeof *b->words);
    b->count = count;
    for (size_t i = 0; i < count; i++) {
        struct insn *insn = qemu_plugin_tb_get_insn(tb, i);
        memcpy(&b->words[i], qemu_plugin_insn_data(insn), sizeof *b->words);
        qemu_plugin_register_vcpu_mem_cb(insn, on_access, NO_REGS, READ_WRITE, (void *)i);
        if (in_order) watch_prefetch(tb, b->words, i);
    }
    qemu_plugin_register_vcpu_tb_exec_cb(tb, on_block, NO_REGS, b);
}

static const char *value_of(const char *argument) { return strchr(argument, '=') + 1; }

// Arguments, in order: out=PATH, l1=KIB, l2=KIB, l3=KIB (0 for none), in_order=0 or 1.
EXPORTED int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    if (argc != 2 + LEVELS) return 1;
    out = fopen(value_of(argv[0]), "w");
    if (!out) return 1;
    for (int level = 0; level < LEVELS; level++) {
        const size_t count = strtoul(value_of(argv[1 + level]), NULL, 10) << (10 - LINE_BITS);
        trace.caches[level] = (cache){count, calloc(count + 1, sizeof(uint64_t))};
    }
    in_order = atoi(value_of(argv[1 + LEVELS]));
    trace.current = periods;
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
    qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
    return 0;
}
