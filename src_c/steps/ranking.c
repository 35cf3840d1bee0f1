// One pass over the row keeps the elements that beat the worst of the best so far, which soon are
// few. A short list takes each of them in its place. A long one collects as many again as are
// wanted, and is then cut back to the best.
#include "steps/ranking.h"

#include <string.h>

#include "runtime/integers.h"
#include "steps/flags4.h"
#include "steps/wide_types.h"

enum {
    MAX_INSERTED = 16,  // the longest list that is kept in order all the time
    MAX_BUCKET_BITS = 8,
    BLOCK = 16,  // of a row, which is passed over at once if none of it is good enough
};

#define SIGN_BIT (UINT64_C(1) << 63)

// ---- Sorting. Both sorts are stable.

// The list is in order, and has room for one more.
INLINE void insert(ag_ranked *list, int64_t count, ag_ranked item) {
    for (; count && item.key < list[count - 1].key; count--) list[count] = list[count - 1];
    list[count] = item;
}

static void insert_each(ag_ranked *list, int64_t count) {
    for (int64_t i = 1; i < count; i++) insert(list, i, list[i]);
}

static int bit_length(uint64_t x) { return x ? 64 - __builtin_clzll(x) : 0; }

// Gives the `needed` places of the list their right items, with all better ones before them.
//
// It deals the items into buckets of equal width between the extreme keys, and goes on in the
// buckets that have such places. Each round settles at least six bits of the keys.
static void sort(ag_ranked *list, int64_t count, ag_range needed, ag_ranked *spare) {
    if (count <= MAX_INSERTED) {
        insert_each(list, count);
        return;
    }
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    for (int64_t i = 0; i < count; i++) {
        lowest = list[i].key < lowest ? list[i].key : lowest;
        highest = list[i].key > highest ? list[i].key : highest;
    }
    if (lowest == highest) return;
    const int64_t bits = ag_min(bit_length((uint64_t)count) + 1, MAX_BUCKET_BITS);
    const int64_t shift = ag_max(bit_length(highest - lowest) - bits, 0);
    const int64_t buckets = (int64_t)((highest - lowest) >> shift) + 1;

    int64_t ends[1 << MAX_BUCKET_BITS];  // first the sizes, then the starts, and then the ends
    memset(ends, 0, (size_t)buckets * sizeof *ends);
    for (int64_t i = 0; i < count; i++) ends[(list[i].key - lowest) >> shift]++;
    for (int64_t bucket = 0, start = 0; bucket < buckets; bucket++) {
        const int64_t size = ends[bucket];
        ends[bucket] = start;
        start += size;
    }
    for (int64_t i = 0; i < count; i++) spare[ends[(list[i].key - lowest) >> shift]++] = list[i];
    memcpy(list, spare, (size_t)count * sizeof *list);

    // Large buckets are dealt again. One pass of insertions then finishes all the small ones.
    int64_t start = 0;
    int64_t first_unfinished = 0;
    for (int64_t bucket = 0; bucket < buckets && start < needed.end; bucket++) {
        const int64_t end = ends[bucket];
        if (end <= needed.first) {
            first_unfinished = end;
        } else if (end - start > MAX_INSERTED) {
            insert_each(list + first_unfinished, start - first_unfinished);
            sort(list + start, end - start, (ag_range){needed.first - start, needed.end - start},
                 spare);
            first_unfinished = end;
        }
        start = end;
    }
    insert_each(list + first_unfinished, start - first_unfinished);
}

// ---- Selecting

// A real is a sign and a magnitude, whose bits rise with it, up to infinity and then NaN. Here they
// start at the top of the word.
INLINE uint64_t ordinal_of_real(uint64_t bits, uint64_t infinity) {
    const uint64_t magnitude = bits & ~SIGN_BIT;
    if (magnitude > infinity) return SIGN_BIT + infinity + 1;
    const uint64_t negates = 0 - (bits >> 63);
    return SIGN_BIT + ((magnitude ^ negates) - negates);
}

// An unsigned number that rises with the element.
INLINE uint64_t ordinal(const void *element, ag_type type) {
    if (type == AG_FLOAT32) {
        uint32_t single;
        memcpy(&single, element, sizeof single);
        return ordinal_of_real((uint64_t)single << 32, UINT64_C(0xFF) << 55);
    }
    uint64_t bits;
    memcpy(&bits, element, sizeof bits);
    if (type == AG_FLOAT64) return ordinal_of_real(bits, UINT64_C(0x7FF) << 52);
    return type == AG_INT64 ? bits ^ SIGN_BIT : bits;
}

// Whether any of BLOCK adjacent floats may be better than the bound.
INLINE bool may_beat(const char *floats, float bound, bool prefers_smallest) {
    const float sign = prefers_smallest ? -1 : 1;
    flags4 loses = {-1, -1, -1, -1};
    EACH (v, BLOCK / 4) loses &= ((const floats4 *)floats)[v] * sign <= bound * sign;
    return ag_any_lane(~loses);
}

// A list is cut once it has twice what is wanted, which may be a whole block late.
static int64_t capacity(int64_t size, int64_t wanted) { return ag_min(2 * wanted + BLOCK, size); }

// Takes the items of a list from `kept` to `count` into the best, and returns how many those are.
INLINE int64_t keep_best(ag_ranked *list, int64_t kept, int64_t count, int64_t wanted) {
    for (int64_t i = kept; i < count; i++) {
        if (kept == wanted && list[i].key >= list[kept - 1].key) continue;
        kept = ag_min(kept + 1, wanted);
        insert(list, kept - 1, list[i]);
    }
    return kept;
}

INLINE int64_t rank_as(const ag_ranking *ranking, int64_t wanted, ag_ranked *list, ag_type type) {
    const ag_ranking given = *ranking;
    const uint64_t flips = given.prefers_smallest ? 0 : UINT64_MAX;
    const bool may_skip = type == AG_FLOAT32 && given.stride == sizeof(float);
    ag_ranked *spare = list + capacity(given.size, wanted);
    const void *bound = given.bound;
    uint64_t bound_key = bound ? ordinal(bound, type) ^ flips : 0;
    int64_t count = 0;
    for (int64_t first = 0; first < given.size; first += BLOCK) {
        const int64_t end = ag_min(first + BLOCK, given.size);
        if (may_skip && bound && end - first == BLOCK &&
            !may_beat(given.row + first * given.stride, *(const float *)bound,
                      given.prefers_smallest)) {
            continue;
        }
        const int64_t kept = count;
        for (int64_t i = first; i < end; i++) {
            // Every item is written, as a branch on whether it counts could not be predicted.
            const uint64_t key = ordinal(given.row + i * given.stride, type) ^ flips;
            list[count] = (ag_ranked){key, i};
            count += !bound | (key < bound_key);
        }
        if (wanted <= MAX_INSERTED) {
            count = keep_best(list, kept, count, wanted);
            if (count < wanted) continue;
        } else {
            if (count < 2 * wanted) continue;
            sort(list, count, (ag_range){wanted - 1, wanted}, spare);
            count = wanted;
        }
        bound = given.row + list[wanted - 1].index * given.stride;
        bound_key = list[wanted - 1].key;
    }
    if (wanted > MAX_INSERTED) sort(list, count, (ag_range){0, wanted}, spare);
    return ag_min(count, wanted);
}

int64_t ag_ranking_scratch(int64_t size, int64_t wanted) {
    return 2 * capacity(size, wanted) * (int64_t)sizeof(ag_ranked);
}

int64_t ag_rank(const ag_ranking *ranking, int64_t wanted, ag_ranked *scratch) {
    AG_ASSERT(0 < wanted && wanted <= ranking->size && ag_is_wide(ranking->type));
    if (ranking->type == AG_FLOAT32) return rank_as(ranking, wanted, scratch, AG_FLOAT32);
    if (ranking->type == AG_FLOAT64) return rank_as(ranking, wanted, scratch, AG_FLOAT64);
    return rank_as(ranking, wanted, scratch, ranking->type == AG_INT64 ? AG_INT64 : AG_UINT64);
}
