// Small arithmetic on sizes.
#pragma once

#include <stdint.h>

static inline int64_t ag_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t ag_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t ag_abs(int64_t a) { return a < 0 ? -a : a; }

static inline int64_t ag_clamp(int64_t x, int64_t low, int64_t high) {
    return ag_max(low, ag_min(x, high));
}

// Both take any sign of `a`, and a positive `b`.
static inline int64_t ag_floor_div(int64_t a, int64_t b) {
    return b == 1 ? a : a / b - (a % b < 0);
}
static inline int64_t ag_ceil_div(int64_t a, int64_t b) { return b == 1 ? a : a / b + (a % b > 0); }

static inline int64_t ag_round_up(int64_t a, int64_t multiple) {
    return ag_ceil_div(a, multiple) * multiple;
}

static inline int64_t ag_gcd(int64_t a, int64_t b) { return b ? ag_gcd(b, a % b) : a; }

// The size of each share, if `total` is cut into the fewest near-equal ones of about `max` at most,
// in whole `unit`s.
static inline int64_t ag_even_share(int64_t total, int64_t max, int64_t unit) {
    if (total <= max) return total;
    const int64_t shares = ag_ceil_div(total, ag_max(max / unit, 1) * unit);
    return ag_min(ag_round_up(ag_ceil_div(total, shares), unit), total);
}

typedef struct ag_range {
    int64_t first, end;
} ag_range;

// Those i below `count` for which start + i * step is in [0, size).
static inline ag_range ag_steps_within(int64_t start, int64_t step, int64_t count, int64_t size) {
    int64_t first = start >= 0 ? 0 : ag_min(ag_ceil_div(-start, step), count);
    if (start + (count - 1) * step < size) return (ag_range){first, count};
    return (ag_range){first, ag_max(ag_ceil_div(size - start, step), first)};
}
