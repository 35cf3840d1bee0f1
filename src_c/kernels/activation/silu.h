// SiLU in float32, x / (1 + e^-x), within 1e-6 of its size. Many networks spend a quarter of their
// time here.
//
// As in math/exp.h, e^-x is a power of two times e^-r, for a small r. That is (even - odd) / (even
// + odd), where `odd` is about r / 6 and `even` about 1 / 3 + odd^2. So there is one division in
// all.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/activation/common.h"
#include "kernels/math/exp.h"

// A batch after the first of three stages, and after the second.
typedef struct silu_split {
    vec x[BATCH], rest[BATCH], power[BATCH];
} silu_split;

typedef struct silu_fraction {
    vec dividend[BATCH], divisor[BATCH];
} silu_fraction;

INLINE void split_silu(silu_split *to, const vec *x, int count) {
    // The divisor must stay finite. Below this bound the result is nearly zero in any case.
    EACH (v, count) to->x[v] = vec_at_least(x[v], vec_splat(-86));
    EACH (v, count) to->rest[v] = vec_at_most(to->x[v], vec_splat(88));
    split_negative_exponent(to->power, to->rest, count);
}

INLINE void make_silu_fraction(silu_fraction *to, const silu_split *from, int count) {
    static const splat_constant third = SPLAT(0.33250290f);
    vec odd[BATCH];
    vec even[BATCH];
    EACH (v, count) odd[v] = from->rest[v] * 0.16625041f;
    add_products(even, &third, odd, odd, count);
    EACH (v, count) to->divisor[v] = even[v] + odd[v];
    EACH (v, count) to->dividend[v] = from->x[v] * to->divisor[v];
    EACH (v, count) to->divisor[v] = vec_fma(to->divisor[v], even[v] - odd[v], from->power[v]);
}

INLINE void divide_silu(vec *x, const silu_fraction *from, int count) {
    EACH (v, count) x[v] = vec_quotient(from->dividend[v], from->divisor[v]);
}

INLINE void silu(vec *x, int count, ag_activation how) {
    (void)how;
    silu_split split;
    silu_fraction fraction;
    split_silu(&split, x, count);
    make_silu_fraction(&fraction, &split, count);
    divide_silu(x, &fraction, count);
}

// Each step waits for the one before, and a batch has more of them than a core looks ahead. So the
// next batch is started before this one is finished. `end` counts bytes as load_batch does.
INLINE void silu_batches(char *row, int64_t end, bool halves) {
    enum { BATCH_BYTES = BATCH * VECTOR_BYTES };
    vec x[BATCH];
    silu_split split;
    silu_fraction fraction;
    load_batch(x, BATCH, row, 0, LANES, halves);
    split_silu(&split, x, BATCH);
    for (int64_t next = BATCH_BYTES; next < end; next += BATCH_BYTES) {
        make_silu_fraction(&fraction, &split, BATCH);
        load_batch(x, BATCH, row, next, LANES, halves);
        split_silu(&split, x, BATCH);
        divide_silu(x, &fraction, BATCH);
        store_batch(x, BATCH, row, next - BATCH_BYTES, LANES, halves);
    }
    make_silu_fraction(&fraction, &split, BATCH);
    divide_silu(x, &fraction, BATCH);
    store_batch(x, BATCH, row, end - BATCH_BYTES, LANES, halves);
}

INLINE void silu_rows(ag_activation how, activated_rows rows) {
    const int64_t bulk = rows.width & -(BATCH * LANES);
    for (int64_t i = 0; bulk && i < rows.count; i++) {
        silu_batches(rows.data + i * rows.stride, bulk * ELEMENT_BYTES, rows.halves);
    }
    rows.data += bulk * (rows.halves ? 2 : ELEMENT_BYTES);
    rows.width &= BATCH * LANES - 1;
    if (rows.width) ACTIVATE_ROWS(silu, how, rows);
}
