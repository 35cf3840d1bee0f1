// Direct convolution, as an implicit GEMM. A row of A is an output pixel, and the kernel finds its
// window through a list of offsets, so no im2row matrix is stored.
#pragma once

#include "conv/method.h"

// The grid's channels count panels of filters.
extern const ag_method ag_direct;

// Its estimate, which of the images takes only the size of the output.
double ag_direct_cycles(const ag_convolution *c);

// Computes a box of the output whose first filter starts a panel.
void ag_direct_box(const ag_convolution *c, const ag_box *box, char *scratch);
// The scratch for such a box of this size, which touches so many groups.
int64_t ag_direct_scratch(const ag_convolution *c, const int64_t size[AG_IMAGE_AXES],
                          int64_t groups);
