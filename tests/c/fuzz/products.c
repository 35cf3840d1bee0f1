// ag_gemm, of which ag_matmul is the plain case.
#include <math.h>

#include "trial.h"

typedef struct product_case {
    array *a, *b, *c;
    float alpha, beta;
    int64_t rank, batch_rank, depth;  // the ranks are the result's
} product_case;

// Fills the first `count` of an index into `x`, from those of the result that end at `end`.
static void broadcast(const array *x, int64_t count, const int64_t *end, int64_t *index) {
    FOR(axis, count) index[axis] = x->tensor.shape[axis] == 1 ? 0 : end[axis - count];
}

static exact expect(const void *context, const int64_t *index) {
    const product_case *p = context;
    int64_t in_a[AG_MAX_RANK], in_b[AG_MAX_RANK], in_c[AG_MAX_RANK];
    int64_t a_rank = p->a->tensor.rank, b_rank = p->b->tensor.rank;
    broadcast(p->a, a_rank - 2, index + p->batch_rank, in_a);
    broadcast(p->b, b_rank - 2, index + p->batch_rank, in_b);
    if (a_rank > 1) in_a[a_rank - 2] = index[p->batch_rank];
    if (b_rank > 1) in_b[b_rank - 1] = index[p->rank - 1];
    double sum = 0, squares = 0, addend = 0;
    FOR(k, p->depth) {
        in_a[a_rank - 1] = in_b[greatest(b_rank - 2, 0)] = k;
        double term = element(p->a, in_a) * element(p->b, in_b);
        sum += term, squares += term * term;
    }
    if (p->c && p->beta != 0) {
        broadcast(p->c, p->c->tensor.rank, index + p->rank, in_c);
        addend = p->beta * element(p->c, in_c);
    }
    return (exact){p->alpha * sum + addend, fabs(p->alpha) * sqrt(squares) + fabs(addend)};
}

static ag_status infer(const void *context, ag_tensor *out) {
    const product_case *p = context;
    return ag_matmul_infer(&p->a->tensor, &p->b->tensor, out);
}

static ag_status run(const void *context, const ag_tensor *out) {
    const product_case *p = context;
    if (!p->c && p->alpha == 1) return ag_matmul(&p->a->tensor, &p->b->tensor, out);
    return ag_gemm(&p->a->tensor, &p->b->tensor, tensor_of(p->c), p->alpha, p->beta, out);
}

static void append(ag_tensor *outline, int64_t size) { outline->shape[outline->rank++] = size; }

static int64_t draw_side(int64_t most) { return chance(0.01) ? 0 : draw_size(most); }

outcome try_gemm(void) {
    ag_tensor a = {.type = draw_type(true)}, b = a, result = a;
    if (is_byte(a.type)) b.type = (ag_type)between(AG_INT8, AG_UINT8), result.type = AG_INT32;
    bool has_rows = chance(0.9), has_columns = chance(0.9);
    int64_t a_batch = has_rows * ONE_OF(0, 0, 1, 3), b_batch = has_columns * ONE_OF(0, 0, 1, 2);
    product_case p = {.alpha = 1, .batch_rank = greatest(a_batch, b_batch)};
    for (int64_t back = p.batch_rank; back > 0; back--) {
        int64_t size = draw_side(p.batch_rank == 1 ? 12 : 3);
        bool in_a = back <= a_batch && chance(0.8), in_b = back <= b_batch && chance(0.8);
        if (back <= a_batch) append(&a, in_a ? size : 1);
        if (back <= b_batch) append(&b, in_b ? size : 1);
        append(&result, in_a || in_b ? size : 1);
    }
    int64_t sides[3], most = p.batch_rank || chance(0.6) ? ONE_OF(40, 40, 90) : 300;
    FOR(i, 3) sides[i] = draw_side(most);
    if (!p.batch_rank && chance(0.2)) sides[between(0, 2)] = draw_side(most > 40 ? 1100 : 5000);
    p.depth = sides[1];
    if (has_rows) append(&a, sides[0]), append(&result, sides[0]);
    append(&a, p.depth), append(&b, matching(p.depth));
    if (has_columns) append(&b, sides[2]), append(&result, sides[2]);
    p.a = new_wild_input(&a), p.b = new_wild_input(&b), p.rank = result.rank;

    if (chance(is_byte(a.type) ? 0.02 : 0.4)) {
        p.alpha = (float)ONE_OF(4, 4, -3, 10) / 4, p.beta = (float)ONE_OF(4, 0, -2, 7) / 4;
        ag_tensor c = {.type = result.type};
        for (int64_t axis = between(0, result.rank); axis < result.rank; axis++) {
            append(&c, chance(0.3) ? 1 : matching(result.shape[axis]));
        }
        p.c = new_wild_input(&c);
        require(!is_byte(a.type));
    }
    note("  alpha %g, beta %g\n", p.alpha, p.beta);
    return judge(&(trial){&p, infer, run, expect, result, .terms = (double)p.depth});
}
