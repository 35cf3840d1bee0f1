#include "primitives/table.h"

#include <string.h>

#include "primitives/shapes.h"
#include "steps/limits.h"

// Each is defined, as ag_NAME_primitive, in the file that its comment names.
// clang-format off
#define PRIMITIVES(P)                                                                \
    P(reshape) P(transpose) P(slice) P(broadcast) P(require)   /* views.c */         \
    P(concat) P(pad)                                           /* joining.c */       \
    P(shape) P(iota)                                           /* counting.c */      \
    P(softmax) P(log_softmax) P(normalize)                     /* normalize.c */     \
    P(conv) P(conv_transpose) P(dense)                         /* layers.c */        \
    P(matmul) P(correlation)                                   /* products.c */      \
    P(resize) P(sample)                                        /* sampling.c */      \
    P(gather) P(scatter) P(nonzero)                            /* indexing.c */      \
    P(if) P(loop)                                              /* control.c */       \
    P(map) P(reduce) P(attention) P(pool)                      /* a file for each */ \
    P(topk) P(nms) P(cumsum) P(random) P(roi_pool) P(recur)
// clang-format on

#define DECLARE(name) extern const ag_primitive ag_##name##_primitive;
PRIMITIVES(DECLARE)

#define ADDRESS(name) &ag_##name##_primitive,
static const ag_primitive *const primitives[] = {PRIMITIVES(ADDRESS) NULL};

const ag_primitive *ag_find_primitive(const char *name, size_t length) {
    for (const ag_primitive *const *each = primitives; *each; each++) {
        if (strlen((*each)->name) == length && !memcmp((*each)->name, name, length)) return *each;
    }
    return NULL;
}

static ag_status check_inputs(const ag_node *node, const ag_view *const *inputs) {
    const ag_primitive *primitive = node->primitive;
    const bool is_list = primitive->max_inputs == AG_ALL_INPUTS;
    AG_TRY(ag_check_range("the number of inputs", node->input_count, primitive->min_inputs,
                          is_list ? AG_MAX_INPUTS : primitive->max_inputs));
    const int needed = is_list ? node->input_count : primitive->min_inputs;
    for (int i = 0; i < needed; i++) AG_REQUIRE(inputs[i], "its input %d is absent", i);
    return AG_OK;
}

ag_status ag_infer_node(const ag_node *node, const ag_view *const *inputs, ag_view *results) {
    const ag_primitive *primitive = node->primitive;
    AG_REQUIRE(primitive->infer, "%s has the results of its graphs", primitive->name);
    AG_TRY(check_inputs(node, inputs));
    memset(results, 0, (size_t)primitive->results * sizeof *results);
    AG_TRY(primitive->infer(node, inputs, results));
    for (int i = 0; i < primitive->results; i++) AG_TRY(ag_check_view_size(&results[i]));
    return AG_OK;
}

// Even a view counts, as what reads it takes time in proportion to its size.
ag_status ag_plan_node(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                       ag_view *results) {
    enum { OPERATIONS_PER_NODE = 1000 };
    for (int i = 0; i < node->primitive->results; i++) {
        const int64_t bytes = ag_view_elements(&results[i]) * ag_type_bytes(results[i].type);
        AG_TRY(ag_check_bytes("its result", (double)bytes));
    }
    builder->early_operations += OPERATIONS_PER_NODE;
    node->primitive->plan(builder, node, inputs, results);
    return builder->status;
}
