// The kernel tables of the instruction set in use.
#pragma once

#include "kernels/table.h"

// Chooses the kernels, once. Every operator calls it before it reads `ag_cpu`.
ag_status ag_cpu_init(void);
extern const ag_kernels *ag_cpu;
extern const ag_integer_kernels *ag_cpu_bytes;
extern const ag_kernels *ag_cpu_halves;  // NULL where float16 is converted to float32
