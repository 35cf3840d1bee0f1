// The step that takes sequences through an LSTM or a GRU with the usual activations.
#pragma once

#include "kernels/table.h"
#include "steps/step.h"

// Each has some gates, which are sigmoids, and then a candidate, which is a tanh.
typedef enum ag_cell {
    AG_LSTM,                // input, output and forget gates; its state is hidden and then memory
    AG_GRU,                 // update and reset gates; it resets the state, and then multiplies
    AG_GRU_RESETS_PRODUCT,  // it multiplies, and then resets
} ag_cell;

static inline int ag_cell_gates(ag_cell cell) { return cell == AG_LSTM ? 3 : 2; }
static inline int ag_cell_states(ag_cell cell) { return cell == AG_LSTM ? 2 : 1; }

typedef struct ag_recurrence {
    ag_cell cell;
    int64_t size;  // of a state, and of a gate
    const ag_gemm_kernel *gemm;
    const char *gate_weights;  // these two are packed for `gemm`
    const char *candidate_weights;
} ag_recurrence;

// Its views, as primitives/recur.c describes them. Each is dense along its last axis.
enum { AG_STATES, AG_GIVEN, AG_FIRST_STATE, AG_CANDIDATE_BIAS, AG_RECURRENCE_VIEWS };

// Its options are an ag_recurrence.
extern const ag_operation ag_recurrence_operation;
