// Pooling along one axis. Two passes make a window of any size.
#pragma once

#include "kernels/vectors.h"

enum { REDUCE_VECTORS = 8 };  // enough chains to hide the latency of an add on two pipes

INLINE vec reduce_start(ag_reduction reduction) {
    return vec_splat(reduction == AG_MAXIMUM ? -INFINITY : 0);
}

INLINE vec reduce_first(ag_reduction reduction, vec x) {
    return reduction == AG_SUM_OF_SQUARES ? x * x : x;
}

INLINE vec reduce_next(ag_reduction reduction, vec total, vec x) {
    if (reduction == AG_SUM_OF_SQUARES) return vec_fma(total, x, x);
    return reduction == AG_MAXIMUM ? vec_max(total, x) : total + x;
}

INLINE vec reduce_merge(ag_reduction reduction, vec a, vec b) {
    return reduction == AG_MAXIMUM ? vec_max(a, b) : a + b;
}

INLINE void reduce_finish(const ag_reduce_args *args, ag_reduction reduction, vec *totals,
                          int vectors, int lanes, char *to) {
    if (args->resume) {
        EACH (v, vectors) {
            totals[v] =
                reduce_merge(reduction, totals[v],
                             load_lanes(to + v * VECTOR_BYTES, v == vectors - 1 ? lanes : LANES));
        }
    }
    if (reduction != AG_MAXIMUM && args->divides) {
        EACH (v, vectors) totals[v] /= vec_splat(args->scale);
    } else if (reduction != AG_MAXIMUM && args->scale != 1) {
        EACH (v, vectors) totals[v] *= vec_splat(args->scale);
    }
    if (reduction != AG_MAXIMUM && args->root) {
        EACH (v, vectors) totals[v] = vec_sqrt(totals[v]);
    }
    EACH (v, vectors) {
        store_lanes(to + v * VECTOR_BYTES, totals[v], v == vectors - 1 ? lanes : LANES);
    }
}

INLINE vec reduce_load(ag_reduction reduction, const char *from, int vector, int lanes) {
#ifndef HAS_HALF_LANES
    if (reduction == AG_SUM_OF_HALVES) return vec_load_halves(from + vector * LANES * 2, lanes);
#endif
    return (void)reduction, load_lanes(from + vector * VECTOR_BYTES, lanes);
}

INLINE void reduce_step(int64_t offset, int lanes, const ag_reduce_args *args,
                        ag_reduction reduction, int vectors, const char *from, char *to) {
    vec totals[REDUCE_VECTORS];
    from += reduction == AG_SUM_OF_HALVES ? offset / 2 : offset;
    EACH (v, vectors) {
        totals[v] = reduce_first(reduction,
                                 reduce_load(reduction, from, v, v == vectors - 1 ? lanes : LANES));
    }
    PRAGMA(GCC unroll 2)
    for (int64_t left = args->taps - 1; left; left--) {
        from += args->tap_stride;
        EACH (v, vectors) {
            totals[v] =
                reduce_next(reduction, totals[v],
                            reduce_load(reduction, from, v, v == vectors - 1 ? lanes : LANES));
        }
    }
    reduce_finish(args, reduction, totals, vectors, lanes, to + offset);
}

INLINE void reduce_run(const ag_reduce_args *args, ag_reduction reduction, const char *from,
                       char *to) {
    const char *end = from + args->taps * ELEMENT;
    vec total = reduce_start(reduction), other = total;
    for (; end - from >= 2 * VECTOR_BYTES; from += 2 * VECTOR_BYTES) {
        total = reduce_next(reduction, total, vec_load(from));
        other = reduce_next(reduction, other, vec_load(from + VECTOR_BYTES));
    }
    if (end - from > VECTOR_BYTES) {
        total = reduce_next(reduction, total, vec_load(from));
        from += VECTOR_BYTES;
    }
    if (from < end) {
        // Lanes that load as zero suit a sum; a maximum may see some taps twice instead.
        vec last = reduction == AG_MAXIMUM ? vec_load(end - VECTOR_BYTES)
                                           : vec_load_first(from, (int)(end - from) / ELEMENT);
        other = reduce_next(reduction, other, last);
    }
    total = reduce_merge(reduction, total, other);
    if (reduction == AG_MAXIMUM) {
        float lanes[LANES];
        vec_store(lanes, total);
        UNROLL
        for (int i = 1; i < LANES; i++) total = vec_max(total, vec_splat(lanes[i]));
    } else {
        total = vec_splat(vec_sum(total));
    }
    reduce_finish(args, reduction, &total, 1, 1, to);
}

INLINE void reduce_pixels(const ag_reduce_args *args, ag_reduction reduction) {
    for (int64_t pixel = 0; pixel < args->pixels.count; pixel++) {
        const char *from = args->from + pixel * args->pixels.from_stride;
        char *to = args->to + pixel * args->pixels.to_stride;
        if (ELEMENT == 4 && reduction != AG_SUM_OF_HALVES && args->along_taps) {
            reduce_run(args, reduction, from, to);
            continue;
        }
        // A vector that straddles two cache lines costs two loads, so long sums first get in line.
        int64_t done = 0, ahead = (int64_t)(-(uintptr_t)from % VECTOR_BYTES) / ELEMENT;
        if (reduction != AG_SUM_OF_HALVES && ahead && args->taps > 8 &&
            args->tap_stride % VECTOR_BYTES == 0 && args->channels >= 4 * LANES) {
            reduce_step(0, (int)(done = ahead), args, reduction, 1, from, to);
        }
        for (; done + REDUCE_VECTORS * LANES <= args->channels; done += REDUCE_VECTORS * LANES) {
            reduce_step(done * ELEMENT, LANES, args, reduction, REDUCE_VECTORS, from, to);
        }
        // Part of a vector of halves is slow to load, so it does not hold up the whole ones.
        for (; reduction == AG_SUM_OF_HALVES && done + 2 * LANES <= args->channels;
             done += 2 * LANES) {
            reduce_step(done * ELEMENT, LANES, args, reduction, 2, from, to);
        }
        if (done == args->channels) continue;
        int rest = (int)(args->channels - done), lanes = (rest - 1) % LANES + 1;
        WITH_CONSTANT(vectors, (rest + LANES - 1) / LANES,
                      (reduction == AG_SUM_OF_HALVES ? 2 : REDUCE_VECTORS),
                      reduce_step(done * ELEMENT, lanes, args, reduction, vectors, from, to));
    }
}

static void reduce(const ag_reduce_args *given) {
    ag_reduce_args args = *given;
    if (args.reduction != AG_SUM_OF_HALVES && args.pixels.from_stride == args.channels * ELEMENT &&
        args.pixels.to_stride == args.channels * ELEMENT) {
        args.channels *= args.pixels.count, args.pixels.count = args.pixels.count > 0;
    }
    // Float16 kernels only take the maximum, which is exact.
    switch (ELEMENT == 2 ? AG_MAXIMUM : args.reduction) {
    case AG_MAXIMUM: reduce_pixels(&args, AG_MAXIMUM); break;
    case AG_SUM: reduce_pixels(&args, AG_SUM); break;
    case AG_SUM_OF_SQUARES: reduce_pixels(&args, AG_SUM_OF_SQUARES); break;
    case AG_SUM_OF_HALVES: reduce_pixels(&args, AG_SUM_OF_HALVES); break;
    }
}
