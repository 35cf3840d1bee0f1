#pragma once

#include "kernels/table.h"

// Chooses the kernels, once. Every operator calls it before it reads `ag_cpu`.
ag_status ag_cpu_init(void);
extern const ag_kernels *ag_cpu;
extern const ag_integer_kernels *ag_cpu_bytes;
