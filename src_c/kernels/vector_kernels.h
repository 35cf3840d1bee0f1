// Every kernel of ag_vector_kernels.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/activation.h"
#include "kernels/blend.h"
#include "kernels/convert.h"
#include "kernels/copy.h"
#include "kernels/dot.h"
#include "kernels/pooling/reduce_bytes.h"
#include "kernels/rows/byte_sum.h"
#include "kernels/rows/elementwise.h"
#include "kernels/rows/rowwise.h"
#include "kernels/sweep.h"
#include "kernels/winograd/energy.h"
