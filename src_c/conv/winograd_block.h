// Computes one block of a Winograd convolution.
#pragma once

#include "conv/method.h"

// As `run` in ag_method.
void ag_run_winograd_block(const ag_schedule *schedule, const ag_box *box, char *scratch);
