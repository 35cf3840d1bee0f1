#include "tensor/copy.h"

#include <string.h>

#include "runtime/cpu.h"
#include "runtime/integers.h"
#include "runtime/pool.h"
#include "simd/compiler.h"
#include "tensor/tensor.h"
#include "tensor/transpose.h"

enum {
    MEMCPY_BYTES = 2048,  // from here on, the C library's copy is worth its call
    SWAPPED_RUN = 2048,   // items that stay in L1 for the next of a few passes
};

int64_t ag_simplify_loops(ag_loop *loops, int64_t count) {
    int64_t sorted = 0, joined = 0;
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
    for (int64_t i = 0; i < sorted; i++) {
        ag_loop *last = &loops[joined - (joined > 0)];
        if (joined && loops[i].to_stride == last->to_stride * last->count &&
            loops[i].from_stride == last->from_stride * last->count) {
            last->count *= loops[i].count;
        } else {
            loops[joined++] = loops[i];
        }
    }
    return joined;
}

// An item of `part` to twice `part` bytes is two moves, which overlap in the middle.
INLINE void move_item(char *to, const char *from, int64_t bytes, int64_t part) {
    memcpy(to, from, (size_t)part);
    if (bytes != part) memcpy(to + bytes - part, from + bytes - part, (size_t)part);
}

INLINE void move_items(char *to, const char *from, ag_loop inner, ag_loop outer, int64_t bytes,
                       int64_t part) {
    for (int64_t i = 0; i < outer.count; i++) {
        int64_t j = 0;
        for (; j + 8 <= inner.count; j += 8) {
            char *target = (char *)opaque(to + i * outer.to_stride + j * inner.to_stride);
            const char *source = opaque(from + i * outer.from_stride + j * inner.from_stride);
            EACH (k, 8) {
                move_item(target + k * inner.to_stride, source + k * inner.from_stride, bytes,
                          part);
            }
        }
        for (; j < inner.count; j++) {
            move_item(to + i * outer.to_stride + j * inner.to_stride,
                      from + i * outer.from_stride + j * inner.from_stride, bytes, part);
        }
    }
}

INLINE void move_small_items(char *to, const char *from, ag_loop inner, ag_loop outer,
                             int64_t bytes, int64_t part) {
    if (bytes != part) {
        move_items(to, from, inner, outer, bytes, part);
    } else if (inner.to_stride == part) {
        move_items(to, from, (ag_loop){inner.count, inner.from_stride, part}, outer, part, part);
    } else {
        move_items(to, from, inner, outer, part, part);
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
        if (aligned && bytes < MEMCPY_BYTES && ag_cpu->lanes > 1) {
            ag_cpu->copy_rows(target, source, inner, bytes / 4);
            continue;
        }
        for (int64_t j = 0; j < inner.count; j++) {
            memcpy(target + j * inner.to_stride, source + j * inner.from_stride, (size_t)bytes);
        }
    }
}

typedef struct copy_plan {
    const ag_loop *loops;
    int64_t count, item_bytes;
    bool aligned;
    ag_transpose *transpose;  // if the two innermost loops swap rows and columns
} copy_plan;

static void copy_nested(char *to, const char *from, const copy_plan *plan, int64_t count) {
    const ag_loop once = {.count = 1}, *loops = plan->loops;
    if (count > 2) {
        ag_loop loop = loops[count - 1];
        for (int64_t i = 0; i < loop.count; i++) {
            copy_nested(to + i * loop.to_stride, from + i * loop.from_stride, plan, count - 1);
        }
    } else if (plan->transpose) {
        ag_loop rows = {loops[0].count, loops[0].from_stride, loops[1].to_stride};
        plan->transpose(to, from, rows, loops[1].count);
    } else {
        copy_items(to, from, count > 0 ? loops[0] : once, count > 1 ? loops[1] : once,
                   plan->item_bytes, plan->aligned);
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

static void swap(ag_loop *a, ag_loop *b) {
    ag_loop kept = *a;
    *a = *b, *b = kept;
}

void ag_copy(char *to, const char *from, ag_loop *loops, int64_t count, int64_t item_bytes) {
    count = ag_simplify_loops(loops, count);
    if (count < 0) return;

    if (count && loops->to_stride == item_bytes && loops->from_stride == item_bytes) {
        item_bytes *= loops->count, loops++, count--;
    }
    uint64_t low_bits = (uintptr_t)to | (uintptr_t)from | (uint64_t)item_bytes;
    for (int64_t i = 0; i < count; i++) {
        low_bits |= (uint64_t)(loops[i].from_stride | loops[i].to_stride);
    }
    copy_plan plan = {loops, count, item_bytes, .aligned = low_bits % 4 == 0};
    for (int64_t i = 1; i < count && loops->to_stride == item_bytes; i++) {
        if (loops[i].from_stride != item_bytes) continue;
        swap(&loops[1], &loops[i]);
        ag_loop rows = {loops[0].count, loops[0].from_stride, loops[1].to_stride};
        plan.transpose = ag_choose_transpose(rows, loops[1].count, item_bytes, plan.aligned);
        break;
    }
    // A very short inner loop, as over the colours of a pixel, would be all overhead.
    if (!plan.transpose && count > 1 && loops[0].count < 4 && loops[1].count >= 8) {
        ag_loop longer = loops[1];
        loops[1] = loops[0];
        for (int64_t done = 0; done < longer.count; done += SWAPPED_RUN) {
            loops[0] = longer, loops[0].count = ag_min(SWAPPED_RUN, longer.count - done);
            copy_nested(to + done * longer.to_stride, from + done * longer.from_stride, &plan,
                        count);
        }
        return;
    }
    copy_nested(to, from, &plan, count);
}

typedef struct shared_copy {
    char *to;
    const char *from;
    ag_loop loops[AG_MAX_RANK];
    int64_t count, item_bytes, split, part;
} shared_copy;

static void copy_part(const void *context, int64_t task, char *scratch) {
    (void)scratch;
    const shared_copy *copy = context;
    ag_loop loops[AG_MAX_RANK], *split = &loops[copy->split];
    memcpy(loops, copy->loops, (size_t)copy->count * sizeof *loops);
    int64_t first = task * copy->part;
    split->count = ag_min(copy->part, split->count - first);
    char *to = copy->to + first * split->to_stride;
    copy->from
        ? ag_copy(to, copy->from + first * split->from_stride, loops, copy->count, copy->item_bytes)
        : ag_fill(to, 0, loops, copy->count, copy->item_bytes);
}

ag_status ag_copy_tensor(const ag_tensor *to, const ag_tensor *from, int64_t item_bytes) {
    shared_copy copy;
    copy.to = to->data, copy.from = from ? from->data : NULL,
    copy.item_bytes = ag_item_bytes(to, item_bytes);
    for (int64_t axis = 0; axis < to->rank; axis++) {
        copy.loops[axis] =
            (ag_loop){to->shape[axis], from ? from->strides[axis] : 0, to->strides[axis]};
    }
    copy.count = ag_simplify_loops(copy.loops, to->rank);
    if (copy.count < 0) return AG_OK;
    if (copy.count == 0) copy.loops[copy.count++] = (ag_loop){.count = 1};
    int64_t threads = ag_threads_for((double)(ag_elements(to) * copy.item_bytes) / 8);
    int64_t tasks = ag_tasks_for(threads);
    copy.split = copy.count - 1;
    while (copy.split && copy.loops[copy.split].count < threads) copy.split--;
    int64_t length = copy.loops[copy.split].count;
    copy.part = ag_ceil_div(length, tasks);
    return ag_run(&(ag_job){copy_part, &copy, ag_ceil_div(length, copy.part), 0, threads});
}
