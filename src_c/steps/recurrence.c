// The sequences of a batch never meet, so a task takes a few of them from their first step to their
// last. A step is then a few calls of kernels, with nothing to schedule or to wait for.
#include "steps/recurrence.h"

#include <math.h>
#include <string.h>

#include "gemm/multiply.h"
#include "runtime/cpu.h"
#include "runtime/integers.h"

enum { TIME, SEQUENCE };  // axes of the states, and of what is given
enum { MAX_SEQUENCES = AG_WHOLE_TILES };

typedef struct recurrence_schedule {
    int64_t sequences;  // of a task
    ag_job job;
} recurrence_schedule;

// A row for each of a task's sequences.
typedef struct matrix {
    char *data;
    int64_t stride;
} matrix;

// What a task has at one step.
typedef struct trip {
    const ag_recurrence *options;
    int64_t sequences;
    matrix given;
    matrix old;
    matrix new;
    matrix bias;   // whose data may be NULL
    matrix gates;  // in scratch, with the candidate after them
} trip;

// ---- Arithmetic on the parts of rows. A part is as wide as a state.

static matrix part(const trip *t, matrix whole, int index) {
    whole.data += index * t->options->size * (int64_t)sizeof(float);
    return whole;
}

// The last inputs are zeros if the function takes fewer.
INLINE void apply(const trip *t, ag_elementwise function, int parts, matrix out,
                  const matrix x[AG_MAX_ROW_INPUTS]) {
    const ag_rows rows = {.data = {out.data, x[0].data, x[1].data, x[2].data},
                          .strides = {out.stride, x[0].stride, x[1].stride, x[2].stride},
                          .count = t->sequences,
                          .width = parts * t->options->size};
    ag_vector->elementwise(function, &rows);
}

#define APPLY(t, function, parts, out, ...) \
    apply(t, AG_ELEMENTWISE_##function, parts, out, (matrix[AG_MAX_ROW_INPUTS]){__VA_ARGS__})

static void multiply(const trip *t, int parts, matrix out, matrix state, const char *weights) {
    static const int64_t no_offset = 0;
    int64_t state_rows[MAX_SEQUENCES];
    int64_t out_rows[MAX_SEQUENCES];
    for (int64_t row = 0; row < t->sequences; row++) {
        state_rows[row] = row * state.stride;
        out_rows[row] = row * out.stride;
    }
    const ag_gemm_args args = {.a = state.data,
                               .a_rows = state_rows,
                               .a_runs = &no_offset,
                               .runs = 1,
                               .depth = t->options->size,
                               .b = weights,
                               .b_depth = t->options->size,
                               .c = out.data,
                               .c_rows = out_rows,
                               .rows = t->sequences,
                               .columns = parts * t->options->size,
                               .epilogue = {.low = -INFINITY, .high = INFINITY}};
    ag_multiply(t->options->gemm, &args);
}

// ---- Cells

static void open_gates(const trip *t) {
    const int count = ag_cell_gates(t->options->cell);
    multiply(t, count, t->gates, t->old, t->options->gate_weights);
    APPLY(t, ADD, count, t->gates, t->gates, t->given);
    ag_vector->activate(&(ag_activation){.kind = AG_SIGMOID}, t->gates.data, t->sequences,
                        t->gates.stride, count * t->options->size);
}

static matrix make_candidate(const trip *t) {
    const ag_cell cell = t->options->cell;
    const matrix candidate = part(t, t->gates, ag_cell_gates(cell));
    const matrix given = part(t, t->given, ag_cell_gates(cell));
    const matrix reset = part(t, t->gates, 1);
    if (cell == AG_GRU) APPLY(t, MULTIPLY, 1, reset, reset, t->old);
    multiply(t, 1, candidate, cell == AG_GRU ? reset : t->old, t->options->candidate_weights);
    if (t->bias.data) APPLY(t, ADD, 1, candidate, candidate, t->bias);
    if (cell == AG_GRU_RESETS_PRODUCT) {
        APPLY(t, MULTIPLY_ADD, 1, candidate, reset, candidate, given);
    } else {
        APPLY(t, ADD, 1, candidate, candidate, given);
    }
    APPLY(t, TANH, 1, candidate, candidate);
    return candidate;
}

static void update_lstm(const trip *t, matrix candidate) {
    enum { INPUT, OUTPUT, FORGET };
    const matrix memory = part(t, t->new, 1);
    APPLY(t, MULTIPLY, 1, candidate, part(t, t->gates, INPUT), candidate);
    APPLY(t, MULTIPLY_ADD, 1, memory, part(t, t->gates, FORGET), part(t, t->old, 1), candidate);
    APPLY(t, TANH, 1, candidate, memory);
    APPLY(t, MULTIPLY, 1, t->new, part(t, t->gates, OUTPUT), candidate);
}

// candidate + update * (old - candidate)
static void update_gru(const trip *t, matrix candidate) {
    APPLY(t, SUBTRACT, 1, t->new, t->old, candidate);
    APPLY(t, MULTIPLY_ADD, 1, t->new, t->gates, t->new, candidate);
}

// ---- The step

static int64_t gate_row_bytes(const ag_recurrence *options) {
    return (ag_cell_gates(options->cell) + 1) * options->size * (int64_t)sizeof(float);
}

static matrix at_step(const ag_view *view, int64_t time, int64_t first) {
    const int64_t *strides = view->strides;
    return (matrix){ag_address(view) + time * strides[TIME] + first * strides[SEQUENCE],
                    strides[SEQUENCE]};
}

static void run_task(const void *context, int64_t task, char *scratch) {
    const ag_step *step = context;
    const ag_view *states = &step->views[AG_STATES];
    const ag_view *initial = &step->views[AG_FIRST_STATE];
    const ag_view *bias = &step->views[AG_CANDIDATE_BIAS];
    const int64_t share = ((const recurrence_schedule *)step->schedule)->sequences;
    const int64_t first = task * share;
    trip t = {.options = step->options,
              .sequences = ag_min(share, states->shape[SEQUENCE] - first),
              .new = at_step(states, 0, first),
              .bias = {.data = bias->buffer ? ag_address(bias) : NULL},
              .gates = {scratch, gate_row_bytes(step->options)}};
    for (int64_t row = 0; row < t.sequences; row++) {
        memcpy(t.new.data + row * t.new.stride,
               ag_address(initial) + (first + row) * initial->strides[0],
               (size_t)initial->shape[1] * sizeof(float));
    }
    for (int64_t time = 1; time < states->shape[TIME]; time++) {
        t.given = at_step(&step->views[AG_GIVEN], time - 1, first);
        t.old = t.new;
        t.new = at_step(states, time, first);
        open_gates(&t);
        const matrix candidate = make_candidate(&t);
        if (t.options->cell == AG_LSTM) {
            update_lstm(&t, candidate);
        } else {
            update_gru(&t, candidate);
        }
    }
}

static double work(const ag_step *step) {
    const ag_recurrence *options = step->options;
    return (double)ag_view_elements(&step->views[AG_GIVEN]) * (double)options->size +
           (double)ag_view_elements(&step->views[AG_STATES]);
}

static ag_status prepare(ag_step *step, ag_region *region) {
    recurrence_schedule *schedule;
    AG_TAKE(schedule, region, 1);
    step->schedule = schedule;
    const int64_t batch = step->views[AG_STATES].shape[SEQUENCE];
    const double cycles = work(step) / ag_vector->lanes;
    const int64_t threads = ag_threads_for(cycles);
    const int64_t tasks = ag_round_up(ag_ceil_div(batch, MAX_SEQUENCES), threads);
    schedule->sequences = ag_ceil_div(batch, tasks);
    schedule->job = (ag_job){.run = run_task,
                             .tasks = ag_ceil_div(batch, schedule->sequences),
                             .scratch_bytes = schedule->sequences * gate_row_bytes(step->options),
                             .cycles = cycles,
                             .threads = threads};
    return AG_OK;
}

static ag_status execute(const ag_step *step) {
    return ag_run_on(&((const recurrence_schedule *)step->schedule)->job, step);
}

static void describe(const ag_step *step, char text[AG_KERNEL_BYTES]) {
    ag_append(text, "", ((const ag_recurrence *)step->options)->cell == AG_LSTM ? "lstm" : "gru");
}

const ag_operation ag_recurrence_operation = {.results = 1,
                                              .options_bytes = sizeof(ag_recurrence),
                                              .prepare = prepare,
                                              .execute = execute,
                                              .work = work,
                                              .describe = describe};
