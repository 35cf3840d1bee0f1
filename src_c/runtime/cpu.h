// The kernel tables of the instruction set in use.
#pragma once

#include "kernels/frame_table.h"
#include "kernels/table.h"

// Chooses the kernels and the tuning, once. Every operator calls it before it reads any of them.
ag_status ag_cpu_init(void);

extern const ag_kernels *ag_f32;
extern const ag_kernels *ag_f16;  // NULL where float16 is converted to float32
extern const ag_kernels *ag_i8;   // for int8 and uint8
extern const ag_vector_kernels *ag_vector;
extern const ag_frame_kernels *ag_frames;
