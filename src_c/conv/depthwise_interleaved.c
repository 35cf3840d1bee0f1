#include "conv/depthwise_interleaved.h"

#include <string.h>

#include "conv/depthwise_block.h"
#include "conv/depthwise_grid.h"
#include "conv/integer_layout.h"
#include "runtime/tuning.h"

// The rows of a quad must be successive taps. With dilation 2 those are rows 0, 2, 4, 6, which
// serve every other output row. So the output rows of a block are taken in this many turns.
static int64_t row_lattice(const ag_convolution *c) {
    return c->dilation.height / ag_gcd(c->stride.height, c->dilation.height);
}

// How many taps the window moves down from one output row of a turn to the next.
static int64_t taps_a_step(const ag_convolution *c) {
    return c->stride.height * row_lattice(c) / c->dilation.height;
}

// The input rows, a dilation apart, under the turn that starts at output row `first`. The block has
// so many output `rows` from there on.
static ag_span rows_of_turn(const ag_convolution *c, int64_t first, int64_t rows) {
    const int64_t outputs = ag_ceil_div(rows, row_lattice(c));
    return (ag_span){.first = ag_input_span(c, AG_H, first, 1).first,
                     .count = (outputs - 1) * taps_a_step(c) + c->bank->window.height,
                     .stride = c->dilation.height,
                     .taps = 1,
                     .dilation = 1};
}

// ---- Preparing

static int64_t lay_out(void *given) {
    ag_schedule *schedule = given;
    const ag_convolution *c = &schedule->convolution;
    const int64_t *block = schedule->grid.block;
    int64_t total =
        ag_lay_out_depthwise(schedule, rows_of_turn(c, 0, block[AG_H]), ag_tap_set_bytes(c->bank));
    ag_reserve_padding_row(schedule, &total);
    const int64_t pixels = ag_window_quads(c->bank) * ag_depthwise_columns(schedule);
    schedule->depthwise.scratch.interleaved =
        ag_reserve(&total, pixels * ag_packed_row_bytes(&c->kernels->gemm, block[AG_C]));
    return total;
}

static ag_status prepare(ag_schedule *schedule, int64_t tasks) {
    const ag_convolution *c = &schedule->convolution;
    // Interleaving also turns either type of byte into the kernel's.
    schedule->depthwise = (ag_depthwise_schedule){.reads_in_place = ag_has_whole_byte_rows(c)};
    const int64_t row_bytes = ag_start_depthwise_grid(schedule);
    const int64_t quad_bytes = AG_ELEMENT_TERMS * row_bytes * ag_window_quads(c->bank);
    ag_size_depthwise_blocks(schedule, row_bytes, ag_tuned->cache.l1_bytes / quad_bytes);
    ag_share_depthwise_blocks(schedule, tasks, lay_out);
    return AG_OK;
}

// ---- Computing a block

// The quads under a row of outputs, and where their rows come from.
typedef struct quads {
    const ag_kernels *kernels;
    ag_image in;          // the columns of the patch that exist
    ag_span y;            // its rows, which may be outside it
    const char *padding;  // stands in for such a row
    char *first;          // the pixel of the first quad that column 0 of `in` goes to
    int64_t count;
    int64_t stride;  // from one quad to the next
    ag_loop pixels;  // from `in` to a quad
} quads;

// Fills in the padding at the sides, which stays for all rows, and points `args` at the quads.
static quads open_quads(const ag_schedule *schedule, const ag_patch *patch, ag_depthwise_args *args,
                        char *scratch) {
    const ag_convolution *c = &schedule->convolution;
    const int64_t pixel_bytes = ag_packed_row_bytes(&c->kernels->gemm, args->channels);
    const int64_t width = ag_span_extent(&patch->x);
    const ag_span real = ag_covered(&patch->x, patch->image.size[AG_W]);
    const int64_t before = real.count ? real.first - patch->x.first : 0;
    const int64_t after = width - before - real.count;
    char *buffer = scratch + schedule->depthwise.scratch.interleaved;
    char *padding_row = scratch + schedule->depthwise.scratch.padding;
    quads made = {.kernels = c->kernels,
                  .in = patch->image,
                  .y = patch->y,
                  .padding = padding_row,
                  .first = buffer + before * pixel_bytes,
                  .count = ag_window_quads(c->bank),
                  .stride = width * pixel_bytes,
                  .pixels = {real.count, patch->image.stride[AG_W], pixel_bytes}};
    ag_narrow(&made.in, AG_W, real.count ? real.first : 0, real.count, 1);

    // The row of padding is interleaved like any other, so it has the input's own type.
    const int padding = (int)c->padding_value;
    memset(padding_row, made.in.type == c->reads ? padding : padding ^ 128,
           (size_t)(real.count * made.pixels.from_stride));
    for (int64_t quad = 0; quad < made.count; quad++) {
        char *row = buffer + quad * made.stride;
        memset(row, padding, (size_t)(before * pixel_bytes));
        memset(row + (width - after) * pixel_bytes, padding, (size_t)(after * pixel_bytes));
    }
    args->in = buffer;
    args->width = width;
    args->rows = made.count;
    args->row_stride = made.stride;
    args->pixel_stride = pixel_bytes;
    return made;
}

// Interleaves the rows from `top` on.
static void fill_quads(const quads *to, int64_t top) {
    for (int64_t quad = 0; to->pixels.count && quad < to->count; quad++) {
        const char *rows[AG_ELEMENT_TERMS];
        for (int i = 0; i < AG_ELEMENT_TERMS; i++) {
            const int64_t index = top + quad * AG_ELEMENT_TERMS + i;
            const int64_t row = ag_position(&to->y, index, 0);
            const bool exists = row >= 0 && row < to->in.size[AG_H] && index < to->y.count;
            rows[i] = exists ? ag_pixel(&to->in, 0, row, 0) : to->padding;
        }
        to->kernels->interleave(to->first + quad * to->stride, rows, to->pixels, to->in.size[AG_C],
                                to->in.type != to->kernels->input);
    }
}

static void compute_turn(const ag_schedule *schedule, const ag_box *box, int64_t image,
                         int64_t turn, ag_sliding_rows *rows, const ag_sink *sink, char *scratch) {
    const ag_convolution *c = &schedule->convolution;
    const int64_t height = box->size[AG_H];
    const ag_span y = rows_of_turn(c, box->first[AG_H] + turn, height - turn);
    const ag_patch patch = ag_depthwise_patch(schedule, box, image, y, false, scratch);
    ag_cut_tap_sets(rows, c, &patch.x);
    const quads input = open_quads(schedule, &patch, &rows->args, scratch);
    ag_span x = patch.x;
    x.first = 0;  // the quads start at the first window, padding included

    const int64_t lattice = row_lattice(c);
    const int64_t step = taps_a_step(c);
    const int64_t shifts = ag_window_shifts(c->bank);
    int64_t top = 0;  // the first row of the window, among those of the turn
    int64_t shift = shifts;
    for (int64_t row = turn; row < height; row += lattice) {
        if (shift >= shifts) {  // the window has left the quads
            fill_quads(&input, top);
            shift = 0;
        }
        rows->args.weights = rows->weights + shift * input.count * rows->args.window_row_stride;
        ag_slide_row(rows, c->kernels, &x, sink, image, row);
        top += step;
        shift += step;
    }
}

static void run(const ag_schedule *schedule, const ag_box *box, char *scratch) {
    const ag_convolution *c = &schedule->convolution;
    const ag_sink sink = ag_open_box(c, box, scratch + schedule->depthwise.scratch.sink);
    ag_sliding_rows rows =
        ag_start_sliding(schedule, box, ag_interleaved_elements(c->bank), scratch);
    const int64_t turns = ag_min(row_lattice(c), box->size[AG_H]);
    for (int64_t image = 0; image < box->size[AG_N]; image++) {
        for (int64_t turn = 0; turn < turns; turn++) {
            compute_turn(schedule, box, image, turn, &rows, &sink, scratch);
        }
    }
    ag_close_box(c, &sink);
}

const ag_method ag_depthwise_interleaved = {
    .name = "depthwise_interleaved",
    .algorithm = "depthwise",
    .layout = AG_INTERLEAVED_LAYOUT,
    .estimate = ag_estimate_depthwise,
    .prepare = prepare,
    .run = run,
};
