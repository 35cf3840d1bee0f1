// The caches and branch predictor of an in-order core. Such a core waits for each miss, so the
// misses and software prefetches in and just before each window are kept as events.
#include "trace.h"

enum { L1_WAYS = 4, L2_WAYS = 16, GUESSES = 4096 };

#define NOT_USED_YET ((uint64_t)1 << 63)  // marks a prefetched line in L1

static int64_t block_start, executed;  // counts of instructions
static event history[HISTORY];         // a ring of the latest events
static size_t events;

// Returns the line's slot, evicting one at random as the small cores do. Sets are a power of two.
static uint64_t *find(int level, uint64_t line, bool *hit) {
    static uint64_t random = 1;
    const size_t ways = level ? L2_WAYS : L1_WAYS;
    const size_t sets = trace.caches[level].count / ways;
    uint64_t *set = trace.caches[level].lines + (line & (sets - 1)) * ways;
    for (size_t way = 0; way < ways; way++) {
        *hit = (set[way] & ~NOT_USED_YET) == line;
        if (*hit) return set + way;
    }
    random = random * 6364136223846793005u + 1442695040888963407u;  // Knuth's generator
    uint64_t *victim = set + (random >> 40) % ways;
    *victim = line;
    return victim;
}

static void record(int position, uint64_t line, event_kind kind, int level) {
    const event e = {block_start + position, line, kind, level};
    history[events++ % HISTORY] = e;
    period *p = trace.sampling;
    if (p && p->events_kept < MAX_EVENTS) p->events[p->events_kept++] = e;
    if (trace.active && kind != FIRST_USE) trace.current->fills[level]++;
}

void in_order_request(int position, uint64_t line, event_kind kind) {
    bool hit = false;
    if (kind != L2_PREFETCH) {
        uint64_t *slot = find(0, line, &hit);
        if (kind == PREFETCH && !hit) *slot |= NOT_USED_YET;
        if (kind != PREFETCH && *slot & NOT_USED_YET) {
            *slot = line;
            record(position, line, FIRST_USE, 0);
        }
    }
    if (hit) return;
    find(1, line, &hit);
    if (!hit || kind != L2_PREFETCH) record(position, line, kind, !hit);
}

static void mark_whole_store(size_t index) {
    if (events - index > HISTORY || history[index % HISTORY].kind != STORE) return;
    history[index % HISTORY].kind = WHOLE_STORE;
    period *p = trace.sampling;
    if (p && index - p->first_event < p->events_kept)
        p->events[index - p->first_event].kind = WHOLE_STORE;
}

void in_order_access(unsigned thread, uint32_t access, uint64_t address, void *position) {
    static struct last_missed_store {
        uint64_t line, bytes;
        size_t event;
    } missed;
    if (!trace.warm || thread) return;
    const uint64_t line = address >> LINE_BITS;
    const bool is_store = qemu_plugin_mem_is_store(access);
    const size_t events_before = events;
    if (line != trace.last_line) {
        trace.last_line = line;
        in_order_request((intptr_t)position, line, is_store ? STORE : LOAD);
    }
    if (!is_store) return;

    // A line that is overwritten before another store misses need not be fetched.
    if (events != events_before) missed = (struct last_missed_store){line, 0, events_before};
    if (line != missed.line) return;
    missed.bytes += 1 << qemu_plugin_mem_size_shift(access);
    if (missed.bytes == 1 << LINE_BITS) mark_whole_store(missed.event);
}

// Guesses each block from the path of the last eight, and changes its mind at the second error.
static bool mispredicted(const block *b) {
    static struct {
        const block *next;
        bool sure;
    } guesses[GUESSES];
    static uint64_t path;  // a hash, from which each block is shifted out in eight steps
    const size_t index = (path * HASH_MULTIPLIER >> 32) % GUESSES;
    const bool wrong = guesses[index].next != b;
    if (wrong && !guesses[index].sure) guesses[index].next = b;
    guesses[index].sure = !wrong;
    const uint64_t signature = b->words[0] + b->count * b->words[b->count - 1];
    path = (path << 8) ^ (signature * 0x9E3779B1u >> 8);
    return wrong;
}

void in_order_start_block(const block *b) {
    period *p = trace.current;
    block_start = executed;
    executed += b->count;
    p->mispredictions += mispredicted(b) && trace.active;
    trace.sampling = trace.active && p->kept < WINDOW ? p : NULL;

    const bool opens_window = trace.sampling && !p->kept;
    if (!opens_window) return;
    p->first_instruction = block_start;
    p->first_event = events < HISTORY ? 0 : events - HISTORY;
    for (size_t i = p->first_event; i < events; i++)
        p->events[p->events_kept++] = history[i % HISTORY];
}
