// A chain is a few steps that run a strip of rows at a time, so that the images between them stay
// in cache. Each of those is channels-last with no gaps, and only the next step reads it.
#pragma once

#include "steps/step.h"

enum { AG_MAX_LINKS = 6 };

typedef struct ag_chain ag_chain;

// Gives the first of these prepared steps a chain, unless they are faster one by one.
ag_status ag_prepare_chain(ag_step *steps, int count, ag_region *region);
int ag_chain_length(const ag_chain *chain);
// Leaves `*done` false if the steps must run one by one after all, because a strip left the range
// of float16. `seconds` is NULL, or takes the time that the calling thread spent on each step.
ag_status ag_execute_chain(const ag_chain *chain, double *seconds, bool *done);
