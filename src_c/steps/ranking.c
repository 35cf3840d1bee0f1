// One pass over the row keeps the elements that beat the worst of the best so far, which soon are
// few. A short list takes each of them in its place. A long one collects as many again as are
// wanted, and is then sorted and cut.
#include "steps/ranking.h"

#include <math.h>
#include <string.h>

#include "runtime/integers.h"
#include "simd/compiler.h"
#include "steps/wide_types.h"

enum {
    MAX_INSERTED = 16,  // the longest list that is kept in order all the time
    FIRST_RUN = 4,      // of the merge sort
    SKIPPED = 16,       // floats that are passed over at once if none is good enough
};

#define SIGN_BIT (UINT64_C(1) << 63)

// ---- Sorting. Both sorts are stable.

// The list is in order, and has room for one more.
INLINE void insert(ag_ranked *list, int64_t count, ag_ranked item) {
    for (; count && item.key < list[count - 1].key; count--) list[count] = list[count - 1];
    list[count] = item;
}

static void merge(ag_ranked *to, const ag_ranked *from, int64_t middle, int64_t end) {
    int64_t left = 0;
    int64_t right = middle;
    const bool is_in_order = right == end || from[right - 1].key <= from[right].key;
    while (!is_in_order && left < middle && right < end) {
        // Arithmetic in place of a branch, which would be mispredicted half of the time.
        const int64_t takes_right = from[right].key < from[left].key;
        *to++ = from[left + ((right - left) & -takes_right)];
        right += takes_right;
        left += 1 - takes_right;
    }
    while (left < middle) *to++ = from[left++];
    while (right < end) *to++ = from[right++];
}

static void sort(ag_ranked *list, int64_t count, ag_ranked *spare) {
    for (int64_t i = 0; i < count; i++) insert(list + i - i % FIRST_RUN, i % FIRST_RUN, list[i]);
    ag_ranked *from = list;
    ag_ranked *to = spare;
    for (int64_t run = FIRST_RUN; run < count; run *= 2) {
        for (int64_t first = 0; first < count; first += 2 * run) {
            const int64_t left = count - first;
            merge(to + first, from + first, ag_min(run, left), ag_min(2 * run, left));
        }
        ag_ranked *const merged = to;
        to = from;
        from = merged;
    }
    if (from != list) memcpy(list, from, (size_t)count * sizeof *list);
}

// ---- Selecting

// An unsigned number that rises with the element.
INLINE uint64_t ordinal(const void *element, ag_type type) {
    if (type == AG_UINT64) return *(const uint64_t *)element;
    if (type == AG_INT64) return *(const uint64_t *)element ^ SIGN_BIT;
    const double given = type == AG_FLOAT32 ? *(const float *)element : *(const double *)element;
    const double real = given + 0.0;  // which turns -0 into 0
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    const uint64_t flips = (0 - (bits >> 63)) | SIGN_BIT;
    return isnan(real) ? UINT64_MAX : bits ^ flips;
}

// Whether any of SKIPPED adjacent floats may be better than the bound.
INLINE bool may_beat(const char *floats, float bound, bool prefers_smallest) {
    typedef int32_t flags4 __attribute__((vector_size(16)));
    const float sign = prefers_smallest ? -1 : 1;
    flags4 loses = {-1, -1, -1, -1};
    EACH (v, SKIPPED / 4) loses &= ((const floats4 *)floats)[v] * sign <= bound * sign;
    uint64_t halves[2];
    memcpy(halves, &loses, sizeof halves);
    return (halves[0] & halves[1]) != UINT64_MAX;
}

static int64_t capacity(int64_t size, int64_t wanted) { return ag_min(2 * wanted, size + 1); }

INLINE int64_t rank_as(const ag_ranking *ranking, int64_t wanted, ag_ranked *list, ag_type type) {
    const ag_ranking given = *ranking;
    const uint64_t flips = given.prefers_smallest ? 0 : UINT64_MAX;
    const int64_t room = capacity(given.size, wanted);
    const bool may_skip = type == AG_FLOAT32 && given.stride == sizeof(float);
    const void *bound = given.bound;
    uint64_t bound_key = bound ? ordinal(bound, type) ^ flips : 0;
    int64_t count = 0;
    for (int64_t first = 0; first < given.size; first += SKIPPED) {
        const int64_t end = ag_min(first + SKIPPED, given.size);
        if (may_skip && bound && end - first == SKIPPED &&
            !may_beat(given.row + first * given.stride, *(const float *)bound,
                      given.prefers_smallest)) {
            continue;
        }
        for (int64_t i = first; i < end; i++) {
            const ag_ranked item = {ordinal(given.row + i * given.stride, type) ^ flips, i};
            if (bound && item.key >= bound_key) continue;
            if (wanted <= MAX_INSERTED) {
                insert(list, count++, item);
                if (count < wanted) continue;
            } else {
                list[count++] = item;
                if (count < room) continue;
                sort(list, count, list + room);
            }
            count = wanted;
            bound = given.row + list[wanted - 1].index * given.stride;
            bound_key = list[wanted - 1].key;
        }
    }
    if (wanted > MAX_INSERTED) sort(list, count, list + room);
    return ag_min(count, wanted);
}

int64_t ag_ranking_scratch(int64_t size, int64_t wanted) {
    return 2 * capacity(size, wanted) * (int64_t)sizeof(ag_ranked);
}

int64_t ag_rank(const ag_ranking *ranking, int64_t wanted, ag_ranked *scratch) {
    AG_ASSERT(0 < wanted && wanted <= ranking->size && ag_is_wide(ranking->type));
    if (ranking->type == AG_FLOAT32) return rank_as(ranking, wanted, scratch, AG_FLOAT32);
    return rank_as(ranking, wanted, scratch, ranking->type);
}
