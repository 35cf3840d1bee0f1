// The caches of an out-of-order core. It hides latency, so only the number of fills is kept.
// Sets are hashed, which leaves out conflicts, and the least recently used line is evicted.
#include "trace.h"

enum { WAYS = 8 };

// Moves `line` to the front of its set and says whether it was there.
static bool touch(cache *c, uint64_t line) {
    const uint32_t sets = c->count / WAYS;
    if (!sets) return false;
    const uint32_t hash = line * HASH_MULTIPLIER >> 32;
    uint64_t *set = c->lines + hash % sets * WAYS;
    uint64_t moving = line;
    for (int way = 0; way < WAYS; way++) {
        const uint64_t displaced = set[way];
        set[way] = moving;
        if (displaced == line) return true;
        moving = displaced;
    }
    return false;
}

void out_of_order_access(unsigned thread, uint32_t access, uint64_t address, void *unused) {
    const uint64_t line = address >> LINE_BITS;
    if (!trace.warm || thread || line == trace.last_line) return;
    trace.last_line = line;
    for (int level = 0; level < LEVELS && !touch(&trace.caches[level], line); level++)
        trace.current->fills[level] += trace.active;
}
