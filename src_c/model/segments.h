// Cuts a graph into segments, wherever a shape needs a value that only running can give.
#pragma once

#include "model/model.h"

// The most elements of a value that a plan may be made for.
enum { AG_MAX_STEERING_ELEMENTS = 64 };

// The graph must have been checked.
ag_status ag_cut_into_segments(ag_model *model, ag_graph *graph);
