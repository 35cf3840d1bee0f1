// Memory for layers. One that is made, run and destroyed within a step borrows it from the thread's
// scratch, so that the step allocates only the first time.
#pragma once

#include <stdint.h>

#include "armgemm.h"

// Between these two, the layers that this thread makes are on loan, and it must destroy them.
ag_status ag_begin_loan(void);
// Grows the scratch by what it lacked, for the next loan.
ag_status ag_end_loan(void);

// Outside a loan, these are ag_allocate and free.
ag_status ag_allocate_for_layer(int64_t bytes, void **memory);
void ag_free_for_layer(void *memory);
