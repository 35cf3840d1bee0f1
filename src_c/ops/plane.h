// Plane inference, from which every operator gets its output size.
#pragma once

#include "armgemm.h"

ag_status ag_check_sliding(const ag_sliding *sliding, ag_direction direction);
ag_status ag_check_window(const char *name, ag_size2d size);

// As ag_infer_plane, and gives the padding in force: "same" may make a backward one negative.
ag_status ag_fit_window(ag_size2d plane, ag_size2d window, const ag_sliding *sliding,
                        ag_direction direction, ag_rounding rounding, ag_size2d *result,
                        ag_padding2d *padding);
