#include "steps/suppression.h"

#include <math.h>

#include "runtime/integers.h"
#include "steps/flags4.h"
#include "steps/ranking.h"

enum {
    // The limit is often reached long before the last box. So only the best few are ranked at
    // first, and more each time that they run out.
    MIN_RANKED = 64,
    GROWTH = 8,
};

// Four boxes, one in each lane. A lane of zeros overlaps nothing.
typedef struct boxes4 {
    floats4 low[2];
    floats4 high[2];
    floats4 area;
    flags4 class;
} boxes4;

INLINE floats4 splat(float x) { return (floats4){x, x, x, x}; }

INLINE floats4 choose(flags4 condition, floats4 a, floats4 b) {
    return (floats4)(((flags4)a & condition) | ((flags4)b & ~condition));
}

INLINE floats4 smaller(floats4 a, floats4 b) { return choose(a < b, a, b); }
INLINE floats4 larger(floats4 a, floats4 b) { return choose(a > b, a, b); }

// One box in every lane.
INLINE boxes4 load_box(const ag_suppression *job, int64_t index) {
    const char *at = job->boxes + index * job->box_stride;
    boxes4 box;
    EACH (axis, 2) {
        const floats4 a = splat(*(const float *)(at + axis * job->coordinate_stride));
        const floats4 b = splat(*(const float *)(at + (axis + 2) * job->coordinate_stride));
        box.low[axis] = smaller(a, b);
        box.high[axis] = larger(a, b);
    }
    box.area = (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
    const char *class = job->classes ? job->classes + index * job->class_stride : NULL;
    box.class = (flags4){0} + (class ? *(const int32_t *)class : 0);
    return box;
}

INLINE floats4 shared_area(const boxes4 *a, const boxes4 *b) {
    floats4 sides[2];
    EACH (axis, 2) {
        sides[axis] = smaller(a->high[axis], b->high[axis]) - larger(a->low[axis], b->low[axis]);
    }
    // Of boxes that do not meet, this is at most 0.
    return (floats4)((flags4)sides[0] & (sides[0] > 0)) * sides[1];
}

// Division is slow, so a product first rules out the boxes that are not even close to the
// threshold.
INLINE bool overlaps(const boxes4 *box, const boxes4 *others, int64_t count, float max_overlap) {
    const float close = max_overlap / (1 + max_overlap) * 0.999f;  // as a share of both areas
    for (const boxes4 *other = others; other < others + (count + 3) / 4; other++) {
        const floats4 shared = shared_area(box, other);
        const floats4 both = box->area + other->area;
        if (!ag_any_lane(shared > both * close)) continue;
        const flags4 are_alike = box->class == other->class;
        if (ag_any_lane((shared / (both - shared) > max_overlap) & are_alike)) return true;
    }
    return false;
}

INLINE void append(boxes4 *list, int64_t count, const boxes4 *box) {
    boxes4 *last = &list[count / 4];
    const int lane = (int)(count % 4);
    if (!lane) *last = (boxes4){0};
    EACH (axis, 2) {
        last->low[axis][lane] = box->low[axis][0];
        last->high[axis][lane] = box->high[axis][0];
    }
    last->area[lane] = box->area[0];
    last->class[lane] = box->class[0];
}

int64_t ag_suppression_scratch(int64_t count, int64_t limit) {
    return ag_ranking_scratch(count, count) + ag_ceil_div(limit, 4) * (int64_t)sizeof(boxes4);
}

int64_t ag_suppress(const ag_suppression *job, char *kept, int64_t stride, char *scratch) {
    AG_ASSERT(0 < job->limit && job->limit <= job->count);
    const ag_ranking ranking = {.row = job->scores,
                                .stride = job->score_stride,
                                .size = job->count,
                                .type = AG_FLOAT32,
                                .bound = job->min_score};
    ag_ranked *best = (ag_ranked *)scratch;
    boxes4 *boxes = (boxes4 *)(scratch + ag_ranking_scratch(job->count, job->count));
    int64_t count = 0;
    int64_t tried = 0;
    for (int64_t asked = ag_max(2 * job->limit, MIN_RANKED);; asked *= GROWTH) {
        const int64_t found = ag_rank(&ranking, ag_min(asked, job->count), best);
        for (; tried < found; tried++) {
            const int64_t index = best[tried].index;
            if (isnan(*(const float *)(job->scores + index * job->score_stride))) continue;
            const boxes4 box = load_box(job, index);
            if (overlaps(&box, boxes, count, job->max_overlap)) continue;
            append(boxes, count, &box);
            *(int64_t *)(kept + count * stride) = index;
            if (++count == job->limit) return count;
        }
        if (found < asked) return count;
    }
}
