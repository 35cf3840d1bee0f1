// For the project's own tests and benchmarks. This header is not installed, and may change in any
// release.
#ifndef ARMGEMM_TESTING_H
#define ARMGEMM_TESTING_H

#include "armgemm.h"

// The name of each method of convolution that can use the layer's weights, and then NULL.
AG_API const char *ag_layer_method(const ag_layer *layer, int index);

// Has the layer use one of those methods wherever it can, whatever that costs. For Winograd,
// `points` is the size of its transforms, or 0 for the cheapest. ag_layer_algorithm shows what came
// of it. No call may be running on the layer.
AG_API ag_status ag_layer_force(ag_layer *layer, const char *method, int points);

// As ag_layer_algorithm, but with the method's own name, as users see several of them as "direct".
AG_API ag_status ag_layer_chosen_method(const ag_layer *layer, const ag_tensor *x,
                                        const char **method);

// Tells the layer that its input's height or width will vary, as a model with an open size does.
AG_API void ag_layer_vary_plane(ag_layer *layer);
// For how many Winograd tiles the layer holds transformed weights, over all its phases.
AG_API int ag_layer_transforms(const ag_layer *layer);

#endif
