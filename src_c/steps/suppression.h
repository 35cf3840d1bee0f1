// Greedy non-maximum suppression, of one list of boxes.
#pragma once

#include <stdint.h>

// A box is two opposite corners, in either order. Boxes are taken by falling score, and of equal
// scores the first. One is dropped if its intersection over union with any that was kept is above
// `max_overlap`, or if its score is NaN.
typedef struct ag_suppression {
    const char *boxes;  // four float32 each
    int64_t box_stride;
    int64_t coordinate_stride;
    const char *scores;  // float32
    int64_t score_stride;
    const char *classes;  // int32, or NULL. Only boxes of one class suppress each other.
    int64_t class_stride;
    int64_t count;
    int64_t limit;  // of the boxes that are kept, from 1 to `count`
    float max_overlap;
    const float *min_score;  // which a score must exceed; may be NULL
} ag_suppression;

int64_t ag_suppression_scratch(int64_t count, int64_t limit);
// Writes the int64 indices of the boxes that it keeps, `stride` apart, and returns how many.
int64_t ag_suppress(const ag_suppression *job, char *kept, int64_t stride, char *scratch);
