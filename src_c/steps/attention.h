// The step that computes softmax(scale * queries @ keys + mask) @ values, a few rows of scores at a
// time, so that those never leave the cache.
#pragma once

#include "steps/step.h"

// Its views, all float32 and with the same leading axes. The keys have a column for each position,
// and the mask may be absent.
enum { AG_ATTENDED, AG_QUERIES, AG_KEYS, AG_VALUES, AG_MASK, AG_ATTENTION_VIEWS };

typedef struct ag_attention_options {
    float scale;
    int64_t zeroes_nan;  // in the softmax, as in a row that the mask hides wholly
} ag_attention_options;

extern const ag_operation ag_attention_operation;

// Whether it can take these views, and is then faster than the steps that it stands for.
bool ag_suits_attention(const ag_view *views);
