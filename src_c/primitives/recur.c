// recur(given, weights, initial, bias): the states of a cell of steps/recurrence.h.
//
//   given    (steps, batch, width)  what the inputs add to the gates and the candidate
//   weights  (size, width)          a constant, which multiplies the hidden state
//   initial  (batch, size)          twice as wide for an LSTM
//   bias     (size)                 is added to the candidate's product, and may be absent
//
// The result has `initial`, and then the state after each step.
#include "gemm/packing.h"
#include "primitives/shapes.h"
#include "runtime/cpu.h"
#include "runtime/memory.h"
#include "steps/copy.h"
#include "steps/recurrence.h"

enum { GIVEN, WEIGHTS, INITIAL, BIAS, INPUTS };

AG_DEFINE_CHOICES(
    cell_name, [AG_LSTM] = "lstm", [AG_GRU] = "gru", [AG_GRU_RESETS_PRODUCT] = "gru_resets_product")

typedef struct recur_attributes {
    int64_t cell;
} recur_attributes;

static const ag_field fields[] = {AG_CHOICE_FIELD("cell", recur_attributes, cell, cell_name), {0}};

static ag_cell cell_of(const ag_node *node) {
    return (ag_cell)((const recur_attributes *)node->attributes)->cell;
}

static ag_status infer(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    for (int i = 0; i < INPUTS; i++) AG_TRY(ag_require_type(inputs[i], AG_FLOAT32));
    const ag_view *given = inputs[GIVEN];
    const ag_view *weights = inputs[WEIGHTS];
    const ag_view *initial = inputs[INITIAL];
    const ag_view *bias = inputs[BIAS];
    AG_REQUIRE(weights->rank == 2 && weights->shape[0] > 0 &&
                   weights->shape[1] == (ag_cell_gates(cell_of(node)) + 1) * weights->shape[0],
               "weights of shape %s do not suit its cell", AG_VIEW_SHAPE(weights));
    const int64_t size = weights->shape[0];
    const int64_t state_size = ag_cell_states(cell_of(node)) * size;
    AG_REQUIRE(given->rank == 3 && ag_may_equal(given->shape[2], weights->shape[1]),
               "shape %s does not suit weights of shape %s", AG_VIEW_SHAPE(given),
               AG_VIEW_SHAPE(weights));
    AG_REQUIRE(initial->rank == 2 && ag_may_equal(initial->shape[0], given->shape[1]) &&
                   ag_may_equal(initial->shape[1], state_size),
               "a state of shape %s does not suit shape %s", AG_VIEW_SHAPE(initial),
               AG_VIEW_SHAPE(given));
    AG_REQUIRE(!bias || (bias->rank == 1 && ag_may_equal(bias->shape[0], size)),
               "the bias has shape %s, for a size of %" PRId64, AG_VIEW_SHAPE(bias), size);
    *result = ag_like(given);
    if (given->shape[0] != AG_OPEN) result->shape[0]++;
    result->shape[2] = state_size;
    return AG_OK;
}

// Packs so many columns of the weights, from `first` on.
static ag_status pack(const ag_view *weights, int64_t first, int64_t columns, ag_region *region,
                      const char **packed) {
    const ag_image plain = {.data = ag_address(weights) + first * weights->strides[1],
                            .type = AG_FLOAT32,
                            .size = {1, 1, weights->shape[0], columns},
                            .stride = {0, 0, weights->strides[0], weights->strides[1]}};
    const int64_t bytes = weights->shape[0] * ag_packed_row_bytes(&ag_f32->gemm, columns);
    char *memory;
    AG_TAKE(memory, region, bytes + AG_CACHE_LINE);
    memory += -(uintptr_t)memory % AG_CACHE_LINE;
    ag_pack(ag_f32, memory, &plain);
    *packed = memory;
    return AG_OK;
}

static ag_status load(ag_node *node, const ag_view *const *inputs, const ag_loading *loading) {
    const ag_view *weights = inputs[WEIGHTS];
    AG_REQUIRE(ag_is_known(weights), "its weights must be a constant");
    ag_recurrence *made;
    AG_TAKE(made, loading->region, 1);
    node->loaded = made;
    *made = (ag_recurrence){cell_of(node), .size = weights->shape[0], .gemm = &ag_f32->gemm};
    const int64_t gate_columns = weights->shape[1] - made->size;
    AG_TRY(pack(weights, 0, gate_columns, loading->region, &made->gate_weights));
    return pack(weights, gate_columns, made->size, loading->region, &made->candidate_weights);
}

// As float32, with the elements along its last axis adjacent.
static ag_view as_rows(ag_builder *builder, const ag_view *x) {
    if (x->type == AG_FLOAT32 && x->strides[x->rank - 1] == sizeof(float)) return *x;
    return ag_copied(builder, x, AG_FLOAT32, ag_row_major(x->rank));
}

static void plan(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                 ag_view *result) {
    ag_view views[AG_RECURRENCE_VIEWS] = {0};
    views[AG_GIVEN] = as_rows(builder, inputs[GIVEN]);
    views[AG_FIRST_STATE] = as_rows(builder, inputs[INITIAL]);
    if (inputs[BIAS]) views[AG_CANDIDATE_BIAS] = as_rows(builder, inputs[BIAS]);
    *result = ag_new_tensor(builder, result, AG_FLOAT32, ag_row_major(result->rank));
    views[AG_STATES] = *result;
    ag_emit(builder, &ag_recurrence_operation, node->loaded, views, AG_RECURRENCE_VIEWS);
}

const ag_primitive ag_recur_primitive = {.name = "recur",
                                         AG_ATTRIBUTES(recur_attributes, fields),
                                         .min_inputs = BIAS,
                                         .max_inputs = INPUTS,
                                         .results = 1,
                                         .infer = infer,
                                         .load = load,
                                         .plan = plan};
