// Lets tests and benchmarks choose a layer's method.
#include <string.h>

#include "armgemm_testing.h"
#include "conv/schedule.h"
#include "conv/winograd_cache.h"
#include "ops/layer_run.h"

static const ag_method *method_at(const ag_layer *layer, int index) {
    for (const ag_method *const *each = ag_methods; *each; each++) {
        if ((*each)->layout == layer->phases[0].bank.layout && index-- == 0) return *each;
    }
    return NULL;
}

const char *ag_layer_method(const ag_layer *layer, int index) {
    const ag_method *method = method_at(layer, index);
    return method ? method->name : NULL;
}

ag_status ag_layer_force(ag_layer *layer, const char *method, int points) {
    AG_REQUIRE_GIVEN(layer);
    AG_TRY(ag_check_range("points", points, 0, AG_MAX_POINTS));
    for (int index = 0; method_at(layer, index); index++) {
        if (strcmp(method_at(layer, index)->name, method) != 0) continue;
        layer->settings.forced_method = method_at(layer, index);
        layer->settings.forced_points = points;
        return AG_OK;
    }
    return ag_fail(AG_INVALID_VALUE, "the layer's weights are not packed for the method '%s'",
                   method);
}

ag_status ag_layer_chosen_method(const ag_layer *layer, const ag_tensor *x, const char **method) {
    ag_schedule schedule;
    AG_TRY(ag_preview_layer(&schedule, layer, x));
    *method = schedule.method->name;
    return AG_OK;
}

void ag_layer_vary_plane(ag_layer *layer) { layer->settings.plane_varies = true; }

int ag_layer_transforms(const ag_layer *layer) {
    int count = 0;
    for (int64_t i = 0; i < layer->phase_count; i++) {
        count += ag_count_winograd_weights(&layer->phases[i].bank);
    }
    return count;
}
