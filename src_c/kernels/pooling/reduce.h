// Pooling along one axis: see ag_reduce_args. Two passes make a window of any size.
//
// Needs: a vector vocabulary.
#pragma once

#include "kernels/vectors.h"

enum {
    REDUCE_VECTORS = 8,  // enough independent totals to hide the latency of an add on two pipes
    // The smaller step for AG_SUM_OF_HALVES. A partial vector of halves is slow to load, so it is
    // kept from holding up more than one whole vector.
    SHORT_HALVES_VECTORS = 2,
};

// ---- What each reduction means. `reduction` is a constant, so these switches fold away.

// The total of no taps.
INLINE vec reduce_start(ag_reduction reduction) {
    switch (reduction) {
    case AG_MAXIMUM: return vec_splat(-INFINITY);
    case AG_SUM:
    case AG_SUM_OF_SQUARES:
    case AG_SUM_OF_HALVES: return vec_splat(0);
    }
    AG_UNREACHABLE();
}

// The total of one tap.
INLINE vec reduce_first(ag_reduction reduction, vec x) {
    switch (reduction) {
    case AG_SUM_OF_SQUARES: return x * x;
    case AG_MAXIMUM:
    case AG_SUM:
    case AG_SUM_OF_HALVES: return x;
    }
    AG_UNREACHABLE();
}

// A total with one more tap.
INLINE vec reduce_next(ag_reduction reduction, vec total, vec x) {
    switch (reduction) {
    case AG_MAXIMUM: return vec_max(total, x);
    case AG_SUM_OF_SQUARES: return vec_fma(total, x, x);
    case AG_SUM:
    case AG_SUM_OF_HALVES: return total + x;
    }
    AG_UNREACHABLE();
}

// Two totals as one.
INLINE vec reduce_merge(ag_reduction reduction, vec a, vec b) {
    switch (reduction) {
    case AG_MAXIMUM: return vec_max(a, b);
    case AG_SUM:
    case AG_SUM_OF_SQUARES:
    case AG_SUM_OF_HALVES: return a + b;
    }
    AG_UNREACHABLE();
}

// Whether it adds its taps. Only then may lanes be added up, or the result be scaled.
INLINE bool is_sum(ag_reduction reduction) {
    switch (reduction) {
    case AG_MAXIMUM: return false;
    case AG_SUM:
    case AG_SUM_OF_SQUARES:
    case AG_SUM_OF_HALVES: return true;
    }
    AG_UNREACHABLE();
}

// ---- The loops

INLINE void reduce_finish(const ag_reduce_args *args, ag_reduction reduction, vec *totals,
                          int vectors, int lanes, char *to) {
    if (args->resume) {
        EACH (v, vectors) {
            totals[v] =
                reduce_merge(reduction, totals[v],
                             load_lanes(to + v * VECTOR_BYTES, v == vectors - 1 ? lanes : LANES));
        }
    }
    if (is_sum(reduction) && args->divides) {
        EACH (v, vectors) totals[v] /= vec_splat(args->scale);
    } else if (is_sum(reduction) && args->scale != 1) {
        EACH (v, vectors) totals[v] *= vec_splat(args->scale);
    }
    if (is_sum(reduction) && args->root) {
        EACH (v, vectors) totals[v] = vec_sqrt(totals[v]);
    }
    EACH (v, vectors) {
        store_lanes(to + v * VECTOR_BYTES, totals[v], v == vectors - 1 ? lanes : LANES);
    }
}

INLINE vec reduce_load(ag_reduction reduction, const char *from, int vector, int lanes) {
    if (reduction == AG_SUM_OF_HALVES) return vec_load_halves(from + vector * LANES * 2, lanes);
    return load_lanes(from + vector * VECTOR_BYTES, lanes);
}

// Reduces a few vectors of one pixel's channels, of which the last has `lanes`. `offset` counts the
// bytes of the result.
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

// The same for the channels that remain after the whole steps.
INLINE void reduce_last_step(int64_t offset, int lanes, const ag_reduce_args *args,
                             ag_reduction reduction, int vectors, const char *from, char *to) {
    // This keeps the compiler from generating code for counts that cannot remain.
    if (reduction == AG_SUM_OF_HALVES && vectors > SHORT_HALVES_VECTORS) AG_UNREACHABLE();
    reduce_step(offset, lanes, args, reduction, vectors, from, to);
}

// Reduces one channel whose taps are adjacent, with the vectors along the taps.
INLINE void reduce_along_taps(const ag_reduce_args *args, ag_reduction reduction, const char *from,
                              char *to) {
    const char *end = from + args->taps * ELEMENT_BYTES;
    vec total = reduce_start(reduction);
    vec other = total;  // a second total, to hide the latency
    for (; end - from >= 2 * VECTOR_BYTES; from += 2 * VECTOR_BYTES) {
        total = reduce_next(reduction, total, vec_load(from));
        other = reduce_next(reduction, other, vec_load(from + VECTOR_BYTES));
    }
    if (end - from > VECTOR_BYTES) {
        total = reduce_next(reduction, total, vec_load(from));
        from += VECTOR_BYTES;
    }
    if (from < end) {
        // The lanes of a partial vector load as zero, which suits a sum but not a maximum. That
        // takes the last whole vector instead, as it does no harm to see some taps twice.
        vec last = is_sum(reduction) ? vec_load_first(from, (int)(end - from) / ELEMENT_BYTES)
                                     : vec_load(end - VECTOR_BYTES);
        other = reduce_next(reduction, other, last);
    }
    total = reduce_merge(reduction, total, other);
    if (is_sum(reduction)) {
        total = vec_splat(vec_sum(total));
    } else {
        float lanes[LANES];
        vec_store(lanes, total);
        UNROLL
        for (int i = 1; i < LANES; i++) total = reduce_merge(reduction, total, vec_splat(lanes[i]));
    }
    reduce_finish(args, reduction, &total, 1, 1, to);
}

INLINE void reduce_pixels(const ag_reduce_args *args, ag_reduction reduction) {
    for (int64_t pixel = 0; pixel < args->pixels.count; pixel++) {
        const char *from = args->from + pixel * args->pixels.from_stride;
        char *to = args->to + pixel * args->pixels.to_stride;
        if (!LANES_ARE_F16 && reduction != AG_SUM_OF_HALVES && args->along_taps) {
            reduce_along_taps(args, reduction, from, to);
            continue;
        }
        // A vector that straddles two cache lines costs two loads. If there are many taps, it pays
        // to do the channels before the first aligned address on their own.
        int64_t done = 0;
        int64_t unaligned = (int64_t)(-(uintptr_t)from % VECTOR_BYTES) / ELEMENT_BYTES;
        if (reduction != AG_SUM_OF_HALVES && unaligned && args->taps > 8 &&
            args->tap_stride % VECTOR_BYTES == 0 && args->channels >= 4 * LANES) {
            done = unaligned;
            reduce_step(0, (int)done, args, reduction, 1, from, to);
        }
        for (; done + REDUCE_VECTORS * LANES <= args->channels; done += REDUCE_VECTORS * LANES) {
            reduce_step(done * ELEMENT_BYTES, LANES, args, reduction, REDUCE_VECTORS, from, to);
        }
        while (reduction == AG_SUM_OF_HALVES &&
               done + SHORT_HALVES_VECTORS * LANES <= args->channels) {
            reduce_step(done * ELEMENT_BYTES, LANES, args, reduction, SHORT_HALVES_VECTORS, from,
                        to);
            done += SHORT_HALVES_VECTORS * LANES;
        }
        if (done == args->channels) continue;
        int rest = (int)(args->channels - done);
        int lanes = (rest - 1) % LANES + 1;
        WITH_CONSTANT(
            vectors, (rest + LANES - 1) / LANES, REDUCE_VECTORS,
            reduce_last_step(done * ELEMENT_BYTES, lanes, args, reduction, vectors, from, to));
    }
}

static void reduce(const ag_reduce_args *given) {
    AG_ASSERT(given->taps >= 1);
    AG_ASSERT(!given->along_taps || (given->channels == 1 && given->taps >= LANES));
    AG_ASSERT(!LANES_ARE_F16 || given->reduction == AG_MAXIMUM || given->reduction == AG_SUM);
    ag_reduce_args args = *given;
    // Pixels with no gaps between them on either side are as good as one long pixel.
    if (args.reduction != AG_SUM_OF_HALVES &&
        args.pixels.from_stride == args.channels * ELEMENT_BYTES &&
        args.pixels.to_stride == args.channels * ELEMENT_BYTES) {
        args.channels *= args.pixels.count;
        args.pixels.count = args.pixels.count > 0;
    }
    // This keeps the compiler from generating the cases that float16 lacks.
    if (LANES_ARE_F16 && args.reduction != AG_MAXIMUM && args.reduction != AG_SUM) AG_UNREACHABLE();
    switch (args.reduction) {
    case AG_MAXIMUM: reduce_pixels(&args, AG_MAXIMUM); return;
    case AG_SUM: reduce_pixels(&args, AG_SUM); return;
    case AG_SUM_OF_SQUARES: reduce_pixels(&args, AG_SUM_OF_SQUARES); return;
    case AG_SUM_OF_HALVES: reduce_pixels(&args, AG_SUM_OF_HALVES); return;
    }
    AG_UNREACHABLE();
}
