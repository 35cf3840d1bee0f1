// The arrays of a case. Each has random strides, and lies against an unmapped page at one end.
#pragma once

#include <string.h>

#include "draw.h"

typedef struct array {
    ag_tensor tensor;
    char *mapping, *first;  // `first` is its lowest byte
    int64_t mapped, bytes;
    char *before;  // a copy of those bytes, which the library cannot change
} array;

// Only the type, rank and shape count.
#define OUTLINE(kind, ...)                                                                \
    (ag_tensor) {                                                                         \
        .type = kind, .rank = COUNT(((int64_t[]){__VA_ARGS__})), .shape = { __VA_ARGS__ } \
    }

enum { MOST_ARRAYS = 8 };
extern array arrays[MOST_ARRAYS];
extern int array_count;

// Read-only and random. Floats are from -1 to 1.
array *new_input(const ag_tensor *outline);
// The same, now and then with a NaN or an infinity.
array *new_wild_input(const ag_tensor *outline);
array *new_output(const ag_tensor *outline);
// An output somewhere in the memory of `input`, or NULL if it does not fit.
array *new_output_within(const ag_tensor *outline, array *input);
void free_last_array(void);

int64_t item_bytes(ag_type type);
double count_elements(const ag_tensor *tensor);
// The index of element `n` in row-major order.
void unravel(const ag_tensor *tensor, int64_t n, int64_t *index);
// Steps to the next index in that order. False after the last.
bool advance(const ag_tensor *tensor, int64_t *index);
// Of an element, from the array's lowest byte.
int64_t offset_of(const array *x, const int64_t *index);
double decode(const char *item, ag_type type);

// What an element was when the array was made.
static inline double element(const array *x, const int64_t *index) {
    return decode(x->before + offset_of(x, index), x->tensor.type);
}

// NULL for an array that is absent.
static inline const ag_tensor *tensor_of(const array *x) { return x ? &x->tensor : NULL; }
