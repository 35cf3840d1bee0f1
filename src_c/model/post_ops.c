#include "model/post_ops.h"

#include <string.h>

#include "model/arena.h"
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

// Which of its views the map at `time` reads the layer's result through. It is 0 unless there is
// just one, which is all of that result, and no other step reads it.
static int place_of_result(const ag_step *layer, const ag_step *map, int64_t time) {
    const ag_view *made = &layer->views[OUT];
    const ag_buffer *buffer = made->buffer;
    if (buffer->home != AG_IN_ARENA || buffer->first_step != time - 1 ||
        buffer->last_step != time) {
        return 0;
    }
    int place = 0;
    for (int v = 0; v < map->view_count; v++) {
        if (map->views[v].buffer != buffer) continue;
        if (!v || place || !are_same(&map->views[v], made)) return 0;
        place = v;
    }
    return place;
}

// Adds the map's work to `ops`, which must be empty of it, or leaves them as they are.
static ag_status read_map(const ag_step *layer, const ag_step *map, int place, ag_region *region,
                          ag_post_ops *ops, ag_view *residual) {
    ag_sum_of_bytes sum;
    if (ag_find_sum_of_bytes(map->options, map->views, &sum)) {
        const int own = sum.addends[1] == place;
        const int other = sum.addends[1 - own];
        if (sum.addends[own] == place && other != place && suits_layer(layer, &map->views[other])) {
            ops->sum = sum.kernel;
            ops->residual_is_first = own;
            *residual = map->views[other];
            return AG_OK;
        }
    }
    if (ops->table) return AG_OK;
    ag_instruction instructions[AG_MAX_INSTRUCTIONS];
    ag_program program = {.instructions = instructions};
    ag_compile(&program, map->options, map->views);
    ag_byte_table table;
    AG_TRY(ag_tabulate(&table, &program, map->views, region));
    ops->table = table.values;
    return AG_OK;
}

// Clears the map's operation if the layer takes on its work.
static ag_status fuse(ag_step *layer, ag_step *map, int64_t time, ag_region *region) {
    if (layer->operation != &ag_layer_operation || !ag_is_byte(layer->views[OUT].type) ||
        layer->views[RESIDUAL].buffer || !ag_is_map(map) || !suits_layer(layer, map->views)) {
        return AG_OK;
    }
    const int place = place_of_result(layer, map, time);
    if (!place) return AG_OK;
    const ag_layer_options *given = layer->options;
    ag_post_ops ops = given->post_ops;
    AG_TRY(read_map(layer, map, place, region, &ops, &layer->views[RESIDUAL]));
    if (ops.table == given->post_ops.table && !layer->views[RESIDUAL].buffer) return AG_OK;

    ag_layer_options *options;
    AG_TAKE(options, region, 1);
    *options = *given;
    options->post_ops = ops;
    layer->options = options;
    layer->views[OUT] = map->views[0];
    map->operation = NULL;
    return AG_OK;
}

ag_status ag_fuse_post_ops(ag_builder *builder) {
    ag_find_lifetimes(builder);
    ag_step *steps = ag_steps_of(builder);
    int64_t kept = 0;
    for (int64_t time = 0; time < builder->step_count; time++) {
        if (kept) AG_TRY(fuse(&steps[kept - 1], &steps[time], time, &builder->region));
        if (steps[time].operation) steps[kept++] = steps[time];
    }
    builder->step_count = kept;
    return AG_OK;
}
