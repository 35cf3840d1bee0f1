// The steps are fused, so that a block stays in cache. First the inputs of all its tiles are
// transformed. Then, a chunk of filters at a time, there is one matrix product for each point,
// whose rows are the tiles, and those products are transformed back into outputs.
#include "conv/winograd_block.h"

#include <math.h>
#include <string.h>

#include "conv/arithmetic.h"
#include "conv/direct.h"
#include "conv/winograd_choice.h"
#include "conv/winograd_guard.h"
#include "conv/winograd_products.h"
#include "conv/winograd_weights.h"

typedef struct block {
    const ag_convolution *c;
    const ag_winograd_schedule *schedule;
    const ag_winograd_kernels *kernels;
    const ag_axis_tiling *y;
    const ag_axis_tiling *x;
    char *scratch;
    int64_t first_tile;
    int64_t tiles;
    int64_t first_group;
    int64_t channels;                 // of all the block's groups
    bool uneven[AG_MAX_BLOCK_TILES];  // the tiles to compute directly: see winograd_guard.h
    int64_t even_tiles;
} block;

// Consecutive tiles in one row of one lattice, which are transformed together.
typedef struct tile_row {
    int64_t index;  // of the first, within the block
    int64_t tiles;
    int64_t image;
    int64_t top;  // its first output
    int64_t left;
} tile_row;

// The longest row of up to `max_tiles` that starts at a tile of the block.
static tile_row row_at(const block *work, int64_t index, int64_t max_tiles) {
    const ag_tile_counts *counts = &work->schedule->counts;
    int64_t rest = work->first_tile + index;
    const int64_t tile_x = rest % counts->tiles.width;
    rest /= counts->tiles.width;
    const int64_t lattice_x = rest % counts->lattices.width;
    rest /= counts->lattices.width;
    const int64_t tile_y = rest % counts->tiles.height;
    rest /= counts->tiles.height;
    const int64_t lattice_y = rest % counts->lattices.height;
    return (tile_row){
        .index = index,
        .tiles = ag_min(max_tiles, ag_min(work->tiles - index, counts->tiles.width - tile_x)),
        .image = rest / counts->lattices.height,
        .top = lattice_y + tile_y * work->y->outputs * work->y->lattice,
        .left = lattice_x + tile_x * work->x->outputs * work->x->lattice};
}

// The rows and columns of outputs that a row of tiles has on the image. At the far edge of a
// lattice there may be none.
static ag_size2d outputs_of(const block *work, const tile_row *row) {
    const ag_axis_tiling *y = work->y;
    const ag_axis_tiling *x = work->x;
    const int64_t *size = work->c->out.size;
    return (ag_size2d){
        ag_steps_within(row->top, y->lattice, y->outputs, size[AG_H]).end,
        ag_steps_within(row->left, x->lattice, row->tiles * x->outputs, size[AG_W]).end};
}

// The transformed input at one point: of one phase, and of all phases.
static int64_t phase_bytes(const block *work) { return work->channels * work->kernels->term_bytes; }

static int64_t tile_input_bytes(const block *work) {
    return work->y->phases * work->x->phases * phase_bytes(work);
}

// The products of one tile at one point.
static int64_t tile_product_bytes(const block *work) {
    const int64_t filters = ag_min(ag_chunk_filters(), ag_all_filters(work->c->bank));
    return ag_packed_row_bytes(&work->kernels->gemm, filters);
}

// ---- Transforming the inputs

// Transforms each column of a patch into `halfway`, which is [point][column][phase][channel].
static void transform_down(const block *work, const ag_patch *patch, char *halfway,
                           int64_t row_bytes) {
    const int64_t x_phases = work->x->phases;
    ag_transform_args args = {
        .points = work->y->points,
        .from_step = ag_window_step(patch, AG_H),
        .to_step = row_bytes,
        .outer = {x_phases, ag_tap_step(patch, AG_W), phase_bytes(work)},
        .inner = {patch->x.count, ag_window_step(patch, AG_W), tile_input_bytes(work)},
        .width = work->channels,
        .from_image = true};
    // Loops that only continue the channels, on both sides, join them. Few channels then fill
    // vectors.
    const int64_t input_bytes = ag_type_bytes(patch->image.type);
    if (args.outer.from_stride == args.width * input_bytes) {
        args.width *= x_phases;
        args.outer.count = 1;
    }
    if (args.inner.from_stride == args.width * input_bytes &&
        args.inner.to_stride == args.width * work->kernels->term_bytes) {
        args.width *= args.inner.count;
        args.inner.count = 1;
    }
    for (int64_t phase = 0; phase < work->y->phases; phase++) {
        args.from = patch->image.data + phase * ag_tap_step(patch, AG_H);
        args.to = halfway + phase * x_phases * phase_bytes(work);
        work->kernels->transform_input(&args);
    }
}

// Transforms down the whole row first, so that the columns that neighbouring tiles share are done
// once, and then across each tile. It also finds which tiles are uneven.
static void transform_input(block *work, const tile_row *row) {
    const ag_convolution *c = work->c;
    const ag_winograd_schedule *schedule = work->schedule;
    const ag_axis_tiling *y = work->y;
    const ag_axis_tiling *x = work->x;
    ag_image in = c->in;
    ag_narrow(&in, AG_N, row->image, 1, 1);
    ag_narrow(&in, AG_C, work->first_group * c->bank->channels, work->channels, 1);
    ag_span across = ag_tile_span(c, &schedule->tiling, AG_W, row->left, row->tiles);
    const int64_t column_bytes = tile_input_bytes(work);
    const int64_t row_bytes = ag_spread_stride(across.count * column_bytes);
    char *halfway = work->scratch + schedule->scratch.halfway;

    // Columns of zeros transform to zeros, so padding at the sides need not make the row staged.
    ag_range real = {0, across.count};
    if (c->padding_value == 0 && x->phases == 1) {
        real = ag_steps_within(across.first, across.stride, across.count, in.size[AG_W]);
    }
    const int64_t after = across.count - real.end;
    for (int i = 0; i < y->points; i++) {
        char *point = halfway + i * row_bytes;
        if (real.first) memset(point, 0, (size_t)(real.first * column_bytes));
        if (after) memset(point + real.end * column_bytes, 0, (size_t)(after * column_bytes));
    }
    across.first += real.first * across.stride;
    across.count = real.end - real.first;
    if (across.count) {
        const ag_span down = ag_tile_span(c, &schedule->tiling, AG_H, row->top, 1);
        const ag_tile_inputs inputs = {
            .patch = ag_patch_of(&in, down, across, c->reads, c->padding_value,
                                 work->scratch + schedule->scratch.staged),
            .real = real,
            .tiles = row->tiles,
            .wanted = outputs_of(work, row)};
        if (!c->bank->arithmetic->is_exact) {
            ag_mark_uneven_tiles(c, &schedule->tiling, &inputs,
                                 work->scratch + schedule->scratch.guard,
                                 work->uneven + row->index);
        }
        transform_down(work, &inputs.patch, halfway + real.first * column_bytes, row_bytes);
    }
    work->kernels->transform_input(&(ag_transform_args){
        .points = x->points,
        .from = halfway,
        .to = work->scratch + schedule->scratch.inputs + row->index * column_bytes,
        .from_step = column_bytes,
        .to_step = schedule->input_point_bytes,
        .outer = {y->points, row_bytes, x->points * schedule->input_point_bytes},
        .inner = {row->tiles, x->outputs * column_bytes, column_bytes},
        .width = column_bytes / work->kernels->term_bytes});
}

// ---- Multiplying

// The GEMM's lists in scratch: the rows of A, the rows of C, and the runs, which are phases.
static int64_t *offset_lists(const block *work) {
    return (int64_t *)(work->scratch + work->schedule->scratch.offsets);
}

// Only the even tiles are rows of the products.
static void list_even_tiles(block *work) {
    int64_t *a_rows = offset_lists(work);
    int64_t *c_rows = a_rows + work->tiles;
    const int64_t a_step = tile_input_bytes(work);
    const int64_t c_step = tile_product_bytes(work);
    int64_t count = 0;
    for (int64_t i = 0; i < work->tiles; i++) {
        a_rows[count] = i * a_step;
        c_rows[count] = i * c_step;
        count += !work->uneven[i];
    }
    work->even_tiles = count;
}

// Multiplies at every point for the chunk that starts at a group's filter `first`. Its products go
// to `column` and on, in each tile's row.
static void multiply_chunk(const block *work, int64_t group, int64_t first, int64_t filters,
                           int64_t column) {
    const ag_filter_bank *bank = work->c->bank;
    const ag_winograd_schedule *schedule = work->schedule;
    int64_t *offsets = offset_lists(work);
    const int64_t first_channel = (group - work->first_group) * bank->channels;
    ag_multiply_points(
        &(ag_point_products){.bank = bank,
                             .schedule = schedule,
                             .group = group,
                             .first = first,
                             .args = {.a = work->scratch + schedule->scratch.inputs +
                                           first_channel * work->kernels->term_bytes,
                                      .a_rows = offsets,
                                      .c = work->scratch + schedule->scratch.products +
                                           column * work->kernels->gemm.element_bytes,
                                      .c_rows = offsets + work->tiles,
                                      .rows = work->even_tiles,
                                      .columns = filters},
                             .phase_bytes = phase_bytes(work),
                             .runs = offsets + 2 * work->tiles,
                             .weight_scratch = work->scratch + schedule->scratch.weights});
}

// ---- Making the outputs

// The convolution that makes just the outputs of a row of tiles, and their box in it.
static ag_box narrow_to_row(ag_convolution *c, const block *work, const tile_row *row,
                            int64_t first, int64_t filters) {
    const ag_size2d outputs = outputs_of(work, row);
    const ag_size2d lattice = {work->y->lattice, work->x->lattice};
    *c = *work->c;
    ag_image *const images[] = {&c->out, &c->residual};
    for (int i = 0; i < 2; i++) {
        ag_narrow(images[i], AG_H, outputs.height ? row->top : 0, outputs.height, lattice.height);
        ag_narrow(images[i], AG_W, outputs.width ? row->left : 0, outputs.width, lattice.width);
    }
    c->origin.height += row->top * c->stride.height;
    c->origin.width += row->left * c->stride.width;
    c->stride.height *= lattice.height;
    c->stride.width *= lattice.width;
    return (ag_box){.first = {row->image, 0, 0, first},
                    .size = {1, outputs.height, outputs.width, filters}};
}

static void compute_directly(const block *work, int64_t index, int64_t first, int64_t filters) {
    const tile_row tile = row_at(work, index, 1);
    ag_convolution c;
    const ag_box box = narrow_to_row(&c, work, &tile, first, filters);
    if (ag_pixels(box.size))
        ag_direct_box(&c, &box, work->scratch + work->schedule->scratch.staged);
}

// Transforms back across each tile, and then down, with the epilogue. Returns whether all results
// were finite. If not, the outputs are left unfinished.
static bool transform_output(const block *work, const tile_row *row, int64_t first,
                             int64_t filters) {
    const ag_winograd_schedule *schedule = work->schedule;
    const ag_axis_tiling *y = work->y;
    const ag_axis_tiling *x = work->x;
    ag_convolution c;
    const ag_box box = narrow_to_row(&c, work, row, first, filters);
    if (!ag_pixels(box.size)) return true;
    const int64_t tile_bytes = tile_product_bytes(work);
    const int64_t column_bytes = ag_packed_row_bytes(&work->kernels->gemm, filters);
    const int64_t row_bytes = ag_spread_stride(row->tiles * x->outputs * column_bytes);
    char *halfway = work->scratch + schedule->scratch.halfway;
    work->kernels->transform_output(&(ag_transform_args){
        .points = x->points,
        .from = work->scratch + schedule->scratch.products + row->index * tile_bytes,
        .to = halfway,
        .from_step = schedule->product_point_bytes,
        .to_step = column_bytes,
        .outer = {y->points, x->points * schedule->product_point_bytes, row_bytes},
        .inner = {row->tiles, tile_bytes, x->outputs * column_bytes},
        .width = filters,
        .outputs = x->outputs});

    const ag_sink sink = ag_open_box(&c, &box, work->scratch + schedule->scratch.staged);
    ag_epilogue epilogue = ag_epilogue_from(&c, first);
    epilogue.addend = sink.addend;
    const bool finite = work->kernels->transform_output(
        &(ag_transform_args){.points = y->points,
                             .from = halfway,
                             .to = sink.image.data,
                             .from_step = row_bytes,
                             .to_step = sink.image.stride[AG_H],
                             .inner = {box.size[AG_W], column_bytes, sink.image.stride[AG_W]},
                             .width = filters,
                             .outputs = y->outputs,
                             .kept = (int)box.size[AG_H],
                             .epilogue = &epilogue});
    if (finite) ag_close_box(&c, &sink);
    return finite;
}

// A NaN or an infinity spreads over its whole tile, though it belongs only in the windows that
// cover it. So a row that has one is gone through tile by tile, and the tiles at fault are done
// directly.
static void finish_row(const block *work, const tile_row *row, int64_t first, int64_t filters) {
    if (transform_output(work, row, first, filters)) return;
    for (int64_t index = row->index; index < row->index + row->tiles; index++) {
        const tile_row tile = row_at(work, index, 1);
        if (!transform_output(work, &tile, first, filters)) {
            compute_directly(work, index, first, filters);
        }
    }
}

// ---- The whole block

// Lists the stretches of even tiles in a row, and returns how many there are.
static int64_t list_even_rows(const block *work, const tile_row *whole, tile_row *rows) {
    int64_t count = 0;
    for (int64_t first = 0; first < whole->tiles;) {
        int64_t end = first;
        while (end < whole->tiles && !work->uneven[whole->index + end]) end++;
        if (end > first) {
            tile_row *row = &rows[count++];
            *row = *whole;
            row->index += first;
            row->tiles = end - first;
            row->left += first * work->x->outputs * work->x->lattice;
        }
        first = end + 1;
    }
    return count;
}

// The filters from `first` on that are in its chunk, counting through all groups.
static int64_t chunk_width(const ag_filter_bank *bank, int64_t first) {
    return ag_min(ag_chunk_filters(), bank->filters - first % bank->filters);
}

static void compute_by_transforms(block *work, ag_range all_filters) {
    const ag_filter_bank *bank = work->c->bank;
    tile_row rows[AG_MAX_BLOCK_TILES];
    int64_t row_count = 0;
    for (int64_t done = 0; done < work->tiles;) {
        const tile_row row = row_at(work, done, work->schedule->max_row_tiles);
        transform_input(work, &row);
        row_count += list_even_rows(work, &row, rows + row_count);
        done += row.tiles;
    }
    list_even_tiles(work);
    for (int64_t first = all_filters.first; first < all_filters.end;) {
        int64_t end = first;
        for (int64_t i = 0; i < ag_chunks_at_once(bank) && end < all_filters.end; i++) {
            const int64_t width = chunk_width(bank, end);
            if (work->even_tiles) {
                multiply_chunk(work, end / bank->filters, end % bank->filters, width, end - first);
            }
            end += width;
        }
        for (int64_t i = 0; i < row_count; i++) finish_row(work, &rows[i], first, end - first);
        for (int64_t i = 0; work->even_tiles < work->tiles && i < work->tiles; i++) {
            if (work->uneven[i]) compute_directly(work, i, first, end - first);
        }
        first = end;
    }
}

void ag_run_winograd_block(const ag_schedule *schedule, const ag_box *box, char *scratch) {
    const ag_convolution *c = &schedule->convolution;
    const ag_filter_bank *bank = c->bank;
    const ag_range filters = {
        ag_unit_start(bank, ag_chunk_filters(), box->first[AG_C]),
        ag_unit_start(bank, ag_chunk_filters(), box->first[AG_C] + box->size[AG_C])};
    const int64_t first_group = filters.first / bank->filters;
    const int64_t groups = ag_ceil_div(filters.end, bank->filters) - first_group;
    block work = {.c = c,
                  .schedule = &schedule->winograd,
                  .kernels = c->kernels->winograd,
                  .y = &schedule->winograd.tiling.y,
                  .x = &schedule->winograd.tiling.x,
                  .scratch = scratch,
                  .first_tile = box->first[AG_W],
                  .tiles = box->size[AG_W],
                  .first_group = first_group,
                  .channels = groups * bank->channels};
    if (work.kernels) {
        compute_by_transforms(&work, filters);
        return;
    }
    // Float16's wider kernels have no transforms.
    for (int64_t first = filters.first; first < filters.end; first += chunk_width(bank, first)) {
        for (int64_t i = 0; i < work.tiles; i++) {
            compute_directly(&work, i, first, chunk_width(bank, first));
        }
    }
}
