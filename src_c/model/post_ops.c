#include "model/post_ops.h"

#include <string.h>

#include "model/arena.h"
#include "model/elision.h"
#include "steps/byte_sum.h"
#include "steps/byte_table.h"
#include "steps/layer.h"
#include "steps/map.h"

enum { OUT, X, RESIDUAL };  // a layer's views

static bool are_same(const ag_view *a, const ag_view *b) {
    return a->buffer == b->buffer && a->offset == b->offset && ag_have_same_shape(a, b) &&
           !memcmp(a->strides, b->strides, (size_t)a->rank * sizeof *a->strides);
}

// Whether a layer can read or write this view as it does its own result.
static bool suits_layer(const ag_step *layer, const ag_view *view) {
    const ag_view *made = &layer->views[OUT];
    const bool is_dense = ((const ag_layer_options *)layer->options)->form == AG_DENSE;
    return view->type == made->type && ag_have_same_shape(view, made) &&
           view->strides[is_dense ? view->rank - 1 : AG_CHANNEL] == 1;
}

// The layer whose whole result a step reads through this view, if nothing else reads it.
static ag_step *sole_source(ag_step *steps, const ag_view *view) {
    const ag_buffer *buffer = view->buffer;
    if (!buffer || buffer->home != AG_IN_ARENA || !ag_is_used_twice(buffer)) return NULL;
    ag_step *layer = &steps[buffer->first_step];
    return layer->operation == &ag_layer_operation && are_same(&layer->views[OUT], view) ? layer
                                                                                         : NULL;
}

// Whether the map adds a residual to its view `place`. If so, this notes the sum in `ops`, and
// gives the residual to the layer.
static bool take_sum(ag_step *layer, const ag_step *map, int place, ag_post_ops *ops) {
    ag_sum_of_bytes sum;
    if (!ag_find_sum_of_bytes(map->options, map->views, &sum)) return false;
    const int own = sum.addends[1] == place;
    const int other = sum.addends[1 - own];
    if (sum.addends[own] != place || other == place || !suits_layer(layer, &map->views[other])) {
        return false;
    }
    ops->sum = sum.kernel;
    ops->residual_is_first = own;
    layer->views[RESIDUAL] = map->views[other];
    return true;
}

// Sets `entries` to NULL if the map is no table.
static ag_status tabulate(const ag_step *map, ag_region *region, const uint8_t **entries) {
    ag_instruction instructions[AG_MAX_INSTRUCTIONS];
    ag_program program = {.instructions = instructions};
    ag_compile(&program, map->options, map->views);
    ag_byte_table table;
    AG_TRY(ag_tabulate(&table, &program, map->views, region));
    *entries = table.values;
    return AG_OK;
}

// Clears the map's operation if the layer, whose result is its view `place`, takes on its work. A
// residual is sure to be ready only if no step comes between the two.
static ag_status fuse(ag_step *layer, ag_step *map, int place, bool are_adjacent,
                      ag_region *region) {
    if (!ag_is_byte(layer->views[OUT].type) || layer->views[RESIDUAL].buffer ||
        !suits_layer(layer, map->views)) {
        return AG_OK;
    }
    ag_post_ops ops = ((const ag_layer_options *)layer->options)->post_ops;
    if (!are_adjacent || !take_sum(layer, map, place, &ops)) {
        if (ops.table) return AG_OK;
        AG_TRY(tabulate(map, region, &ops.table));
        if (!ops.table) return AG_OK;
    }
    ag_layer_options *options;
    AG_TAKE(options, region, 1);
    *options = *(const ag_layer_options *)layer->options;
    options->post_ops = ops;
    layer->options = options;
    layer->views[OUT] = map->views[0];
    map->operation = NULL;
    return AG_OK;
}

ag_status ag_fuse_post_ops(ag_builder *builder) {
    ag_find_lifetimes(builder);
    ag_step *steps = ag_steps_of(builder);
    const ag_step *previous = NULL;  // of those that stay
    for (ag_step *step = steps; step < steps + builder->step_count; step++) {
        for (int v = 1; ag_is_map(step) && v < step->view_count; v++) {
            ag_step *layer = sole_source(steps, &step->views[v]);
            if (!layer) continue;
            AG_TRY(fuse(layer, step, v, layer == previous, &builder->region));
            // The layer now makes the map's result, so that the next map may join it too.
            if (!step->operation) step->views->buffer->first_step = layer - steps;
        }
        if (step->operation) previous = step;
    }
    ag_drop_cleared_steps(builder);
    return AG_OK;
}
