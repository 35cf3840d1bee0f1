// Bilinear sampling at given coordinates.
#pragma once

#include "steps/builder.h"

typedef enum ag_border { AG_BORDER_ZEROS, AG_BORDER_NEAREST, AG_BORDER_REFLECT } ag_border;

typedef struct ag_sampling {
    ag_border border;
    bool normalized;     // coordinates run from -1 to 1, rather than count pixels
    bool align_corners;  // -1 and 1 are the centres of the outer pixels, rather than their edges
} ag_sampling;

// Reads images that have pixels. `rows` and `columns` say where, and broadcast to the result's
// (image, row, column). They are float32 if they are normalized, and else float64.
ag_view ag_sampled(ag_builder *builder, const ag_view *x, const ag_view *rows,
                   const ag_view *columns, ag_size2d plane, ag_sampling how);
