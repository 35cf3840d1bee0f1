// Seeded choices, and the record of whether the case that they make is one the docs allow.
#pragma once

#include <armgemm.h>
#include <stddef.h>

#define FOR(index, count) for (int64_t index = 0; index < (count); index++)
#define COUNT(list) ((int64_t)(sizeof(list) / sizeof *(list)))
#define ONE_OF(...) (((int64_t[]){__VA_ARGS__})[between(0, COUNT(((int64_t[]){__VA_ARGS__})) - 1)])

void start_drawing(uint64_t seed);

uint64_t random_bits(void);
int64_t between(int64_t low, int64_t high);
bool chance(double probability);
// From 1 to `most`: often tiny, and often at, below or above the edge of a tile.
int64_t draw_size(int64_t most);

// A case is valid until something is required of it that does not hold.
void require(bool holds);
bool is_valid(void);

// Mostly `usual`, but now and then an extreme value, which is valid from `low` to `high`.
int64_t option(int64_t usual, int64_t low, int64_t high);
// Likewise for a value of an enumeration that ends with `last`.
int choice(int last);
// Mostly `size`, but now and then one that does not match it, which is invalid.
int64_t matching(int64_t size);
// Mostly `usual`, but now and then an invalid scale.
float scale_option(float usual);
// Mostly one that `type` holds, but now and then an invalid zero point.
int32_t draw_zero_point(ag_type type);

// float32 or float16; if `or_bytes`, also int8 or uint8. It keeps to `preferred_type` if it can.
ag_type draw_type(bool or_bytes);
extern int preferred_type;  // -1 for none
ag_activation draw_activation(void);
// What it makes of x.
double activate(const ag_activation *how, double x);

static inline bool is_byte(ag_type type) { return type == AG_INT8 || type == AG_UINT8; }
static inline int lowest_of(ag_type type) { return type == AG_INT8 ? -128 : 0; }
static inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t greatest(int64_t a, int64_t b) { return a > b ? a : b; }
