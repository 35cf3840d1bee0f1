// topk(x, k): the indices of the k best elements along the last axis, the best first. `k` is a list
// of one. steps/ranking.h says which are the best.
#include "primitives/shapes.h"
#include "runtime/integers.h"
#include "steps/copy.h"
#include "steps/ranking.h"
#include "steps/wide_types.h"

enum { CYCLES_PER_ELEMENT = 2, CYCLES_PER_RESULT = 100 };

typedef struct topk_attributes {
    int64_t smallest;
} topk_attributes;

static const ag_field fields[] = {AG_FLAG_FIELD("smallest", topk_attributes, smallest), {0}};

static ag_status infer(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    (void)node;
    const ag_view *x = inputs[0];
    if (!ag_is_wide(x->type)) return ag_refuse_type(x->type);
    AG_REQUIRE(x->rank, "its input must have an axis");
    const int64_t size = x->shape[x->rank - 1];
    int64_t k;
    AG_TRY(ag_read_integers("k", inputs[1], 1, &k));
    AG_REQUIRE(k == AG_UNKNOWN || k >= 0, "k is %" PRId64 ", but must not be negative", k);
    AG_REQUIRE(k == AG_UNKNOWN || size == AG_OPEN || k <= size,
               "k is %" PRId64 ", but the axis has only %" PRId64 " elements", k, size);
    *result = ag_like(x);
    result->type = AG_INT64;
    result->shape[x->rank - 1] = k == AG_UNKNOWN ? AG_OPEN : k;
    return AG_OK;
}

// ---- The step

enum { INDICES, X };

static int64_t width_of(const ag_view *view) { return view->shape[view->rank - 1]; }
static int64_t rows_of(const ag_view *view) { return ag_view_elements(view) / width_of(view); }

static char *row_of(const ag_view *view, int64_t row) {
    char *at = ag_address(view);
    for (int axis = view->rank - 2; row; axis--) {
        if (row < view->shape[axis]) return at + row * view->strides[axis];
        at += row % view->shape[axis] * view->strides[axis];
        row /= view->shape[axis];
    }
    return at;
}

static void run_task(const void *context, int64_t task, char *scratch) {
    const ag_step *step = context;
    const ag_view *indices = &step->views[INDICES];
    const ag_view *x = &step->views[X];
    const int64_t share = ag_ceil_div(rows_of(x), ((const ag_job *)step->schedule)->tasks);
    const int64_t end = ag_min(share * (task + 1), rows_of(x));
    const int64_t k = width_of(indices);
    const int64_t stride = indices->strides[x->rank - 1];
    ag_ranked *best = (ag_ranked *)scratch;
    ag_ranking ranking = {.stride = x->strides[x->rank - 1],
                          .size = width_of(x),
                          .type = x->type,
                          .prefers_smallest = ((const topk_attributes *)step->options)->smallest};
    for (int64_t row = share * task; row < end; row++) {
        ranking.row = row_of(x, row);
        ag_rank(&ranking, k, best);
        char *out = row_of(indices, row);
        for (int64_t i = 0; i < k; i++) *(int64_t *)(out + i * stride) = best[i].index;
    }
}

static ag_status prepare(ag_step *step, ag_region *region) {
    const ag_view *indices = &step->views[INDICES];
    const ag_view *x = &step->views[X];
    const double cycles = CYCLES_PER_ELEMENT * (double)ag_view_elements(x) +
                          CYCLES_PER_RESULT * (double)ag_view_elements(indices);
    const int64_t threads = ag_threads_for(cycles);
    ag_job *job;
    AG_TAKE(job, region, 1);
    *job = (ag_job){.run = run_task,
                    .tasks = ag_min(ag_tasks_for(threads), rows_of(x)),
                    .scratch_bytes = ag_ranking_scratch(width_of(x), width_of(indices)),
                    .cycles = cycles,
                    .threads = threads};
    step->schedule = job;
    return AG_OK;
}

static ag_status execute(const ag_step *step) { return ag_run_on(step->schedule, step); }

static const ag_operation operation = {.name = "topk",
                                       .results = 1,
                                       .options_bytes = sizeof(topk_attributes),
                                       .prepare = prepare,
                                       .execute = execute};

static void plan(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                 ag_view *result) {
    const ag_view *given = inputs[0];
    const ag_view x = given->type == AG_FLOAT16 ? ag_as_type(builder, given, AG_FLOAT32) : *given;
    *result = ag_new_tensor(builder, result, AG_INT64, ag_row_major(result->rank));
    AG_EMIT(builder, &operation, node->attributes, *result, x);
}

const ag_primitive ag_topk_primitive = {.name = "topk",
                                        AG_ATTRIBUTES(topk_attributes, fields),
                                        .min_inputs = 2,
                                        .max_inputs = 2,
                                        .results = 1,
                                        .by_value = 1 << 1,
                                        .infer = infer,
                                        .plan = plan};
