#include "tensor/copy.h"

#include <string.h>

#include "runtime/cpu.h"
#include "runtime/integers.h"
#include "runtime/pool.h"
#include "runtime/tuning.h"
#include "simd/compiler.h"
#include "tensor/tensor.h"
#include "tensor/transpose.h"

int64_t ag_simplify_loops(ag_loop *loops, int64_t count) {
    int64_t sorted = 0;
    for (int64_t i = 0; i < count; i++) {
        ag_loop loop = loops[i];
        if (loop.count <= 0) return -1;
        if (loop.count == 1) continue;
        int64_t at = sorted++;
        for (; at && ag_abs(loops[at - 1].to_stride) > ag_abs(loop.to_stride); at--) {
            loops[at] = loops[at - 1];
        }
        loops[at] = loop;
    }
    int64_t joined = 0;
    for (int64_t i = 0; i < sorted; i++) {
        ag_loop *last = joined ? &loops[joined - 1] : NULL;
        if (last && loops[i].to_stride == last->to_stride * last->count &&
            loops[i].from_stride == last->from_stride * last->count) {
            last->count *= loops[i].count;
        } else {
            loops[joined++] = loops[i];
        }
    }
    return joined;
}

// ---- Two loops of items

// `move` is a constant power of two, and the item has from that many bytes to twice as many. So it
// takes one move, or two that overlap in the middle.
INLINE void move_item(char *to, const char *from, int64_t bytes, int64_t move) {
    memcpy(to, from, (size_t)move);
    if (bytes != move) memcpy(to + bytes - move, from + bytes - move, (size_t)move);
}

INLINE void move_items(char *to, const char *from, ag_loop inner, ag_loop outer, int64_t bytes,
                       int64_t move) {
    for (int64_t i = 0; i < outer.count; i++) {
        int64_t j = 0;
        for (; j + 8 <= inner.count; j += 8) {
            char *target = (char *)opaque(to + i * outer.to_stride + j * inner.to_stride);
            const char *source = opaque(from + i * outer.from_stride + j * inner.from_stride);
            EACH (k, 8) {
                move_item(target + k * inner.to_stride, source + k * inner.from_stride, bytes,
                          move);
            }
        }
        for (; j < inner.count; j++) {
            move_item(to + i * outer.to_stride + j * inner.to_stride,
                      from + i * outer.from_stride + j * inner.from_stride, bytes, move);
        }
    }
}

// Each branch compiles to a loop of its own, with more of its sizes constant.
INLINE void move_small_items(char *to, const char *from, ag_loop inner, ag_loop outer,
                             int64_t bytes, int64_t move) {
    if (bytes != move) {
        move_items(to, from, inner, outer, bytes, move);
    } else if (inner.to_stride == move) {
        move_items(to, from, (ag_loop){inner.count, inner.from_stride, move}, outer, move, move);
    } else {
        move_items(to, from, inner, outer, move, move);
    }
}

OUTLINE void copy_items(char *to, const char *from, ag_loop inner, ag_loop outer, int64_t bytes,
                        bool aligned) {
    if (bytes < 32) {
        WITH_CONSTANT(bits, 32 - __builtin_clz((unsigned)bytes), 5,
                      move_small_items(to, from, inner, outer, bytes, 1 << (bits - 1)));
        return;
    }
    for (int64_t i = 0; i < outer.count; i++) {
        char *target = to + i * outer.to_stride;
        const char *source = from + i * outer.from_stride;
        if (aligned && bytes < ag_tuned->min_memcpy_bytes && ag_vector->lanes > 1) {
            ag_vector->copy_rows(target, source, inner, bytes / 4);
            continue;
        }
        for (int64_t j = 0; j < inner.count; j++) {
            memcpy(target + j * inner.to_stride, source + j * inner.from_stride, (size_t)bytes);
        }
    }
}

// ---- Any number of loops

typedef struct nested_copy {
    const ag_loop *loops;
    int64_t item_bytes;
    bool aligned;             // to 4 bytes, in every address and stride
    ag_transpose *transpose;  // if the two innermost loops swap rows and columns
} nested_copy;

// The source's rows, as a transpose takes them from the two innermost loops.
static ag_loop transposed_rows(const ag_loop *loops) {
    return (ag_loop){loops[0].count, loops[0].from_stride, loops[1].to_stride};
}

// Runs the innermost `count` loops.
static void copy_nested(char *to, const char *from, const nested_copy *copy, int64_t count) {
    const ag_loop *loops = copy->loops;
    if (count > 2) {
        const ag_loop loop = loops[count - 1];
        for (int64_t i = 0; i < loop.count; i++) {
            copy_nested(to + i * loop.to_stride, from + i * loop.from_stride, copy, count - 1);
        }
    } else if (copy->transpose) {
        copy->transpose(to, from, transposed_rows(loops), loops[1].count);
    } else {
        const ag_loop once = {.count = 1};
        copy_items(to, from, count > 0 ? loops[0] : once, count > 1 ? loops[1] : once,
                   copy->item_bytes, copy->aligned);
    }
}

static void fill_nested(char *to, int byte, const ag_loop *loops, int64_t count,
                        int64_t item_bytes) {
    if (count == 0 || (count == 1 && loops->to_stride == item_bytes)) {
        memset(to, byte, (size_t)(item_bytes * (count ? loops->count : 1)));
        return;
    }
    for (int64_t i = 0; i < loops[count - 1].count; i++) {
        fill_nested(to + i * loops[count - 1].to_stride, byte, loops, count - 1, item_bytes);
    }
}

void ag_fill(char *to, int byte, ag_loop *loops, int64_t count, int64_t item_bytes) {
    count = ag_simplify_loops(loops, count);
    if (count >= 0) fill_nested(to, byte, loops, count, item_bytes);
}

// If the source has adjacent items along an outer loop, makes that the second, so that the first
// two are a transpose. Returns the function for it, or NULL if it is better done item by item.
static ag_transpose *find_transpose(ag_loop *loops, int64_t count, int64_t item_bytes,
                                    bool aligned) {
    for (int64_t i = 1; i < count && loops[0].to_stride == item_bytes; i++) {
        if (loops[i].from_stride != item_bytes) continue;
        const ag_loop along_source = loops[i];
        loops[i] = loops[1];
        loops[1] = along_source;
        return ag_choose_transpose(transposed_rows(loops), loops[1].count, item_bytes, aligned);
    }
    return NULL;
}

void ag_copy(char *to, const char *from, ag_loop *loops, int64_t count, int64_t item_bytes) {
    count = ag_simplify_loops(loops, count);
    if (count < 0) return;
    if (count && loops[0].to_stride == item_bytes && loops[0].from_stride == item_bytes) {
        item_bytes *= loops[0].count;
        loops++;
        count--;
    }
    uint64_t low_bits = (uintptr_t)to | (uintptr_t)from | (uint64_t)item_bytes;
    for (int64_t i = 0; i < count; i++) {
        low_bits |= (uint64_t)(loops[i].from_stride | loops[i].to_stride);
    }
    nested_copy copy = {.loops = loops, .item_bytes = item_bytes, .aligned = low_bits % 4 == 0};
    copy.transpose = find_transpose(loops, count, item_bytes, copy.aligned);
    if (copy.transpose || count < 2 || loops[0].count >= 4 || loops[1].count < 8) {
        copy_nested(to, from, &copy, count);
        return;
    }
    // A very short inner loop, as over the colours of a pixel, would be all overhead. So the next
    // loop goes inside it, a stretch at a time that stays in L1 for the few passes.
    enum { STRETCH = 2048 };
    const ag_loop longer = loops[1];
    loops[1] = loops[0];
    loops[0] = longer;
    for (int64_t done = 0; done < longer.count; done += STRETCH) {
        loops[0].count = ag_min(STRETCH, longer.count - done);
        copy_nested(to + done * longer.to_stride, from + done * longer.from_stride, &copy, count);
    }
}

// ---- On threads

typedef struct shared_copy {
    char *to;
    const char *from;
    const ag_loop *loops;
    int64_t count;
    int64_t item_bytes;
    int64_t split;  // the loop that tasks share out
    int64_t share;  // of its steps
} shared_copy;

static void copy_share(const void *context, int64_t task, char *scratch) {
    (void)scratch;
    const shared_copy *copy = context;
    ag_loop loops[AG_MAX_RANK];
    memcpy(loops, copy->loops, (size_t)copy->count * sizeof *loops);
    ag_loop *split = &loops[copy->split];
    const int64_t first = task * copy->share;
    split->count = ag_min(copy->share, split->count - first);
    char *to = copy->to + first * split->to_stride;
    if (copy->from) {
        ag_copy(to, copy->from + first * split->from_stride, loops, copy->count, copy->item_bytes);
    } else {
        ag_fill(to, 0, loops, copy->count, copy->item_bytes);
    }
}

ag_status ag_copy_on_threads(char *to, const char *from, ag_loop *loops, int64_t count,
                             int64_t item_bytes) {
    enum { BYTES_PER_CYCLE = 8 };
    count = ag_simplify_loops(loops, count);
    if (count < 0) return AG_OK;
    if (count == 0) loops[count++] = (ag_loop){.count = 1};
    int64_t bytes = item_bytes;
    for (int64_t i = 0; i < count; i++) bytes *= loops[i].count;
    const double cycles = (double)bytes / BYTES_PER_CYCLE;
    const int64_t threads = ag_threads_for(cycles);
    int64_t split = count - 1;
    while (split && loops[split].count < threads) split--;
    const shared_copy copy = {.to = to,
                              .from = from,
                              .loops = loops,
                              .count = count,
                              .item_bytes = item_bytes,
                              .split = split,
                              .share = ag_ceil_div(loops[split].count, ag_tasks_for(threads))};
    return ag_run(&(ag_job){.run = copy_share,
                            .context = &copy,
                            .tasks = ag_ceil_div(loops[split].count, copy.share),
                            .cycles = cycles,
                            .threads = threads});
}

ag_status ag_copy_tensor(const ag_tensor *to, const ag_tensor *from) {
    ag_loop loops[AG_MAX_RANK];
    for (int64_t axis = 0; axis < to->rank; axis++) {
        loops[axis] = (ag_loop){to->shape[axis], from ? from->strides[axis] : 0, to->strides[axis]};
    }
    return ag_copy_on_threads(to->data, from ? from->data : NULL, loops, to->rank,
                              ag_type_bytes(to->type));
}
