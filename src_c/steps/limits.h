// Checks against the limits of ag_set_model_limits.
#pragma once

#include "armgemm_model.h"

// `what` takes that much, as in "its tensors".
ag_status ag_check_bytes(const char *what, double bytes);
ag_status ag_check_operations(double operations);
ag_status ag_check_trips(double trips);
