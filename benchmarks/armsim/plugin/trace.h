// What the parts of the plugin share. trace.c says how a region is sampled.
#pragma once

#include "qemu.h"

// The guest marks a region by closing these descriptors, as region.py does.
enum { SYS_CLOSE = 57, WARM = 0x7A510000, BEGIN, END };

enum {
    WINDOW = 1500,  // instructions kept of each period
    HISTORY = 64,   // events kept from before a window, to prime the model's prefetcher
    MAX_EVENTS = HISTORY + WINDOW,
    LEVELS = 3,
    LINE_BITS = 6,
};

#define HASH_MULTIPLIER 0x9E3779B97F4A7C15u  // 2^64 over the golden ratio

// samples.py has the same list.
typedef enum { LOAD, STORE, WHOLE_STORE, PREFETCH, L2_PREFETCH, FIRST_USE } event_kind;

// A miss of L1, or the first use of a line that software prefetched.
typedef struct {
    int64_t instruction;
    uint64_t line;
    event_kind kind;
    int level;  // 0 if L2 has the line, and 1 if it comes from memory
} event;

typedef struct {
    size_t count;
    uint32_t words[];
} block;

typedef struct {
    uint64_t instructions, fills[LEVELS];
    size_t kept;
    uint32_t words[WINDOW];

    // Only for an in-order core.
    uint64_t mispredictions;
    int64_t first_instruction;
    size_t first_event, events_kept;
    event events[MAX_EVENTS];
} period;

typedef struct {
    size_t count;
    uint64_t *lines;
} cache;

typedef struct {
    bool warm;    // from WARM to END: the caches are simulated
    bool active;  // from BEGIN to END: the periods are filled
    period *current;
    period *sampling;    // the period whose window holds the running block, if any
    uint64_t last_line;  // of the last access: another to it cannot miss
    cache caches[LEVELS];
} trace_state;

extern trace_state trace;

// out_of_order.c
memory_callback out_of_order_access;

// in_order.c. A `position` is an instruction's index in the running block.
memory_callback in_order_access;  // its data is the position
void in_order_start_block(const block *);
void in_order_request(int position, uint64_t line, event_kind);

// prefetches.c
void find_registers(void);
void watch_prefetch(struct tb *, const uint32_t *words, int position);
