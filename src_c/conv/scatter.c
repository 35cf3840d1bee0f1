// A block goes down its rows of input. The products of a few rows wait in scratch, and are added to
// the sums. Each band has its own sums, in the order [cell][row][place][filter]. All that a window
// adds to one cell of a band is then a single run, however few the filters.
#include "conv/scatter.h"

#include <math.h>
#include <string.h>

#include "conv/scatter_weights.h"
#include "gemm/multiply.h"
#include "runtime/cpu.h"
#include "runtime/tuning.h"

// ---- Geometry

// Where the first input's window starts in the output. Cells and rows count from there. The first
// output to gather an input does so with its last tap.
static ag_size2d first_window(const ag_convolution *c) {
    return (ag_size2d){1 - c->bank->window.height - c->origin.height,
                       1 - c->bank->window.width - c->origin.width};
}

// The cells that the outputs of a row lie in. Those at the ends may have only some of their places.
static ag_range all_cells(const ag_convolution *c) {
    return (ag_range){ag_floor_div(-first_window(c).width, c->bank->cell.width),
                      ag_ceil_div(c->out.size[AG_W] - first_window(c).width, c->bank->cell.width)};
}

// The inputs before a cell's own whose windows reach it.
static int64_t earlier_inputs(const ag_filter_bank *bank) {
    return (bank->window.width - 1) / bank->cell.width;
}

static int64_t product_bytes(const ag_filter_bank *bank) {
    return ag_packed_row_bytes(&bank->kernels->gemm, ag_scatter_columns(bank));
}

// ---- One block

typedef struct block {
    const ag_convolution *c;
    const ag_scatter_schedule *schedule;
    char *scratch;
    int64_t image;
    ag_range cells;
    ag_range rows;     // of the output
    ag_range inputs;   // the rows whose windows reach those, whether or not the image has them
    ag_range columns;  // the same for the cells
} block;

// A band's sums, with the axes (cell, row, place, filter). The rows are all those that the block's
// inputs reach. After the block's cells comes a spare one.
static ag_image sums_of(const block *work, int index) {
    const ag_convolution *c = work->c;
    const int64_t inputs = work->inputs.end - work->inputs.first;
    const int64_t size[] = {work->cells.end - work->cells.first,
                            (inputs - 1) * c->bank->cell.height + c->bank->window.height,
                            ag_band_of(c->bank, index).places, c->bank->filters};
    ag_image sums =
        ag_dense_image(work->scratch + work->schedule->scratch.sums[index], AG_FLOAT32, size);
    sums.stride[AG_N] = ag_spread_stride(sums.stride[AG_N]);
    return sums;
}

// Those rows of them that are the block's own.
static ag_image own_sums(const block *work, int index) {
    ag_image sums = sums_of(work, index);
    const int64_t first = work->rows.first - work->inputs.first * work->c->bank->cell.height;
    ag_narrow(&sums, AG_H, first, work->rows.end - work->rows.first, 1);
    return sums;
}

typedef enum transfer { INTO_SUMS, OUT_OF_SUMS } transfer;

// Copies between a band's sums and the pixels that they stand for, in an image like the output.
static void transfer_band(const block *work, int index, const ag_image *image, transfer way) {
    const ag_convolution *c = work->c;
    const ag_band band = ag_band_of(c->bank, index);
    const int64_t width = image->size[AG_W];
    for (int64_t cell = work->cells.first; cell < work->cells.end;) {
        const int64_t left = first_window(c).width + cell * c->bank->cell.width + band.first_place;
        const ag_range places = ag_steps_within(left, 1, band.places, width);
        const int64_t kept = places.end - places.first;
        // Whole cells go together, and one that an edge of the image cuts goes alone.
        const int64_t whole = (width - left - band.places) / c->bank->cell.width + 1;
        const int64_t cells = kept == band.places ? ag_min(whole, work->cells.end - cell) : 1;
        if (kept) {
            ag_image sums = own_sums(work, index);
            ag_narrow(&sums, AG_N, cell - work->cells.first, cells, 1);
            ag_narrow(&sums, AG_W, places.first, kept, 1);
            ag_image pixels = *image;
            memcpy(pixels.size, sums.size, sizeof pixels.size);
            pixels.data = ag_pixel(image, work->image, first_window(c).height + work->rows.first,
                                   left + places.first);
            pixels.stride[AG_N] = cells > 1 ? c->bank->cell.width * image->stride[AG_W] : 0;
            ag_copy_image(way == INTO_SUMS ? &sums : &pixels, way == INTO_SUMS ? &pixels : &sums);
        }
        cell += cells;
    }
}

// The sums as a matrix with a row for each cell.
static ag_image by_cells(const ag_image *sums) {
    return ag_matrix(sums->data, AG_FLOAT32, sums->size[AG_N], sums->stride[AG_N],
                     sums->size[AG_H] * sums->size[AG_W] * sums->size[AG_C], 4);
}

static void start_band(const block *work, int index) {
    const ag_image sums = sums_of(work, index);
    // The spare cell gets the bias at each place, so that the others can take it by whole vectors.
    ag_image spare = sums;
    ag_narrow(&spare, AG_N, sums.size[AG_N], 1, 1);
    ag_image bias = ag_dense_image(work->c->bank->bias, AG_FLOAT32, spare.size);
    bias.stride[AG_H] = 0;
    bias.stride[AG_W] = 0;
    ag_copy_image(&spare, &bias);

    const ag_image cells = by_cells(&sums);
    ag_image biases = cells;
    biases.data = spare.data;
    biases.stride[AG_W] = 0;
    ag_copy_image(&cells, &biases);
    if (!work->c->residual.data) return;
    transfer_band(work, index, &work->c->residual, INTO_SUMS);
    ag_add_image(&cells, &biases);
}

static void finish_band(const block *work, int index) {
    const ag_activation *activation = &work->c->settings->activation;
    if (activation->kind != AG_IDENTITY) {
        const ag_image sums = own_sums(work, index);
        const ag_image cells = by_cells(&sums);
        ag_vector->activate(activation, cells.data, cells.size[AG_W], cells.stride[AG_W],
                            cells.size[AG_C]);
    }
    transfer_band(work, index, &work->c->out, OUT_OF_SUMS);
}

// The products of so many rows of the block's inputs. Its channels are the columns of the weights.
static ag_image products_of(const block *work, int64_t rows) {
    const int64_t size[] = {1, rows, work->columns.end - work->columns.first,
                            product_bytes(work->c->bank) / 4};
    return ag_dense_image(work->scratch + work->schedule->scratch.products, AG_FLOAT32, size);
}

// Fills `products` for the rows of input from `first` on. Beside the image they are zeros.
static void multiply_rows(const block *work, int64_t first, ag_image products) {
    static const int64_t no_offset = 0;
    const ag_convolution *c = work->c;
    const int64_t width = products.size[AG_W];
    const ag_range real = ag_steps_within(work->columns.first, 1, width, c->in.size[AG_W]);
    const ag_range sides[] = {{0, real.first}, {real.end, width}};
    for (int i = 0; i < 2; i++) {
        ag_image side = products;
        ag_narrow(&side, AG_W, sides[i].first, sides[i].end - sides[i].first, 1);
        ag_fill_image(&side, 0);
    }
    if (real.first == real.end) return;
    ag_narrow(&products, AG_W, real.first, real.end - real.first, 1);
    const ag_box box = {.first = {work->image, first, work->columns.first + real.first, 0},
                        .size = {1, products.size[AG_H], products.size[AG_W], c->bank->channels}};
    ag_image in = ag_crop(&c->in, &box);
    in = ag_ready_image(&in, AG_FLOAT32, work->scratch + work->schedule->scratch.staged);

    int64_t *a_rows = (int64_t *)(work->scratch + work->schedule->scratch.offsets);
    int64_t *c_rows = a_rows + ag_pixels(box.size);
    ag_list_image(a_rows, &in);
    ag_list_image(c_rows, &products);
    ag_multiply(&c->kernels->gemm,
                &(ag_gemm_args){.a = in.data,
                                .a_rows = a_rows,
                                .a_runs = &no_offset,
                                .runs = 1,
                                .depth = c->bank->channels,
                                .b = c->bank->packed,
                                .b_depth = c->bank->channels,
                                .c = products.data,
                                .c_rows = c_rows,
                                .rows = ag_pixels(box.size),
                                .columns = ag_scatter_columns(c->bank),
                                .epilogue = {.low = -INFINITY, .high = INFINITY}});
}

// A cell takes the first run of its own input's products, the second of the input before, and so
// on.
static void add_rows(const block *work, int index, int64_t first, const ag_image *products) {
    const ag_convolution *c = work->c;
    const ag_band band = ag_band_of(c->bank, index);
    const ag_image sums = sums_of(work, index);
    const int64_t run = c->bank->window.height * band.places * c->bank->filters;
    for (int64_t y = 0; y < products->size[AG_H]; y++) {
        c->kernels->reduce(&(ag_reduce_args){
            .reduction = AG_SUM,
            .from = ag_pixel(products, 0, y, earlier_inputs(c->bank)) + band.first_column * 4,
            .to = ag_pixel(&sums, 0, (first + y - work->inputs.first) * c->bank->cell.height, 0),
            .pixels = {sums.size[AG_N], products->stride[AG_W], sums.stride[AG_N]},
            .channels = run,
            .taps = band.cells,
            .tap_stride = run * 4 - products->stride[AG_W],
            .resume = true,
            .scale = 1});
    }
}

static block block_at(const ag_schedule *schedule, const ag_box *box, char *scratch) {
    const ag_convolution *c = &schedule->convolution;
    const int64_t left = all_cells(c).first + box->first[AG_W];
    const int64_t right = left + box->size[AG_W];
    const int64_t top = box->first[AG_H] - first_window(c).height;
    const int64_t bottom = top + box->size[AG_H];
    return (block){.c = c,
                   .schedule = &schedule->scatter,
                   .scratch = scratch,
                   .image = box->first[AG_N],
                   .cells = {left, right},
                   .rows = {top, bottom},
                   .inputs = {ag_ceil_div(top - c->bank->window.height + 1, c->bank->cell.height),
                              ag_ceil_div(bottom, c->bank->cell.height)},
                   .columns = {left - earlier_inputs(c->bank), right}};
}

static void run(const ag_schedule *schedule, const ag_box *box, char *scratch) {
    AG_ASSERT(box->size[AG_N] == 1);
    const block work = block_at(schedule, box, scratch);
    const int first_band = ag_band_of(work.c->bank, 0).places ? 0 : 1;
    for (int band = first_band; band < AG_BANDS; band++) start_band(&work, band);
    const int64_t at_once = schedule->scatter.rows_at_once;
    const int64_t end = ag_min(work.inputs.end, work.c->in.size[AG_H]);
    for (int64_t y = ag_max(work.inputs.first, 0); y < end; y += at_once) {
        const ag_image products = products_of(&work, ag_min(at_once, end - y));
        multiply_rows(&work, y, products);
        for (int band = first_band; band < AG_BANDS; band++) add_rows(&work, band, y, &products);
    }
    for (int band = first_band; band < AG_BANDS; band++) finish_band(&work, band);
}

// ---- The method

static double estimate(ag_schedule *schedule) {
    const ag_convolution *c = &schedule->convolution;
    return (double)ag_pixels(c->in.size) * ag_scatter_cycles(c->bank);
}

// The inputs and the products of one call of the GEMM should stay in cache, beside the sums.
static int64_t pixels_at_once(const ag_filter_bank *bank) {
    const int64_t pixel_bytes = product_bytes(bank) + ag_min(bank->channels, AG_DEPTH_BLOCK) * 4;
    return ag_clamp(ag_tuned->cache.l2_bytes / 2 / pixel_bytes, ag_tuned->scatter.min_pixels,
                    ag_tuned->direct.max_block_pixels);
}

static int64_t lay_out(void *given) {
    ag_schedule *schedule = given;
    const ag_convolution *c = &schedule->convolution;
    const ag_filter_bank *bank = c->bank;
    ag_scatter_schedule *scatter = &schedule->scatter;
    const int64_t cells = schedule->grid.block[AG_W];
    const int64_t columns = cells + earlier_inputs(bank);
    // A window that only just reaches the block sticks out above or below it.
    const int64_t rows = schedule->grid.block[AG_H] + 2 * (bank->window.height - 1);
    const int64_t inputs = ag_min(ag_ceil_div(rows, bank->cell.height), c->in.size[AG_H]);
    scatter->rows_at_once = ag_clamp(pixels_at_once(bank) / columns, 1, inputs);
    const int64_t pixels = scatter->rows_at_once * columns;
    const bool staged = !ag_is_kernel_ready(&c->in, AG_FLOAT32);

    int64_t total = 0;
    scatter->scratch.offsets = ag_reserve(&total, 2 * pixels * (int64_t)sizeof(int64_t));
    scatter->scratch.staged = ag_reserve(&total, staged ? pixels * bank->channels * 4 : 0);
    scatter->scratch.products = ag_reserve(&total, pixels * product_bytes(bank));
    for (int index = 0; index < AG_BANDS; index++) {
        const int64_t cell_bytes = rows * ag_band_of(bank, index).places * bank->filters * 4;
        scatter->scratch.sums[index] =
            ag_reserve(&total, (cells + 1) * ag_spread_stride(cell_bytes));
    }
    return total;
}

// Neighbouring blocks both multiply the inputs that reach across their border, so a block should be
// several windows wide and high.
static ag_status prepare(ag_schedule *schedule, int64_t tasks) {
    const ag_convolution *c = &schedule->convolution;
    const ag_filter_bank *bank = c->bank;
    AG_ASSERT(c->stride.height * c->stride.width == 1 && c->padding_value == 0);
    const int64_t windows = ag_tuned->scatter.min_block_windows;
    const int64_t min_cells = ag_max(windows * earlier_inputs(bank), AG_WHOLE_TILES);
    const int64_t min_rows =
        ag_max(windows * (bank->window.height - bank->cell.height), bank->cell.height);
    const ag_range cells = all_cells(c);
    ag_grid *grid = &schedule->grid;
    *grid =
        ag_grid_of((int64_t[]){c->out.size[AG_N], c->out.size[AG_H], cells.end - cells.first, 1});
    grid->block[AG_N] = 1;
    ag_grid_cap_block(grid, AG_W, ag_max(pixels_at_once(bank), min_cells), 1);
    const int64_t row_bytes = grid->block[AG_W] * bank->cell.width * bank->filters * 4;
    ag_grid_cap_block(grid, AG_H, ag_max(ag_tuned->cache.l2_bytes / row_bytes, min_rows),
                      bank->cell.height);
    ag_grid_split(grid, AG_H, tasks, min_rows, bank->cell.height);
    ag_grid_split(grid, AG_W, tasks, min_cells, 1);
    schedule->scratch_bytes = ag_grid_fit_scratch(grid, 0, lay_out, schedule);
    return AG_OK;
}

const ag_method ag_scatter = {
    .name = "scatter",
    .algorithm = "direct",
    .layout = AG_SCATTER_LAYOUT,
    .estimate = estimate,
    .prepare = prepare,
    .run = run,
};
