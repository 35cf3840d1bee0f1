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

// Whether the kernel that interleaves in registers takes these windows, which is quicker.
static bool suits_3x3_kernel(const ag_convolution *c) {
    const ag_size2d window = c->bank->window;
    return c->kernels->depthwise_3x3 && window.height == 3 && window.width == 3 &&
           c->bank->pieces == 1 && c->stride.width <= 2 && c->dilation.width == 1 &&
           c->out.size[AG_C] % c->kernels->depthwise_panel == 0;
}

// ---- Preparing

static int64_t lay_out(void *given) {
    ag_schedule *schedule = given;
    const ag_convolution *c = &schedule->convolution;
    const int64_t *block = schedule->grid.block;
    int64_t total =
        ag_lay_out_depthwise(schedule, rows_of_turn(c, 0, block[AG_H]), ag_tap_set_bytes(c->bank));
    ag_reserve_padding_row(schedule, &total);
    if (suits_3x3_kernel(c)) return total;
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
    const int64_t channels = suits_3x3_kernel(c) ? ag_cached_channels(schedule, row_bytes)
                                                 : ag_tuned->cache.l1_bytes / quad_bytes;
    ag_size_depthwise_blocks(schedule, row_bytes, channels);
    ag_share_depthwise_blocks(schedule, tasks, lay_out);
    return AG_OK;
}

// ---- Computing a block

// The input of one turn of one image.
typedef struct turn_input {
    ag_image in;              // the columns of the patch that exist
    ag_span y, x;             // its rows and the windows along one, which may reach outside it
    const char *padding_row;  // stands in for a row outside it
    char padding;             // in the type of `in`
} turn_input;

static turn_input open_turn(const ag_schedule *schedule, const ag_box *box, int64_t image,
                            int64_t turn, char *scratch) {
    const ag_convolution *c = &schedule->convolution;
    const ag_span y = rows_of_turn(c, box->first[AG_H] + turn, box->size[AG_H] - turn);
    const ag_patch patch = ag_depthwise_patch(schedule, box, image, y, false, scratch);
    const ag_span real = ag_covered(&patch.x, patch.image.size[AG_W]);
    turn_input input = {.in = patch.image, .y = patch.y, .x = patch.x};
    ag_narrow(&input.in, AG_W, real.count ? real.first : 0, real.count, 1);
    input.x.first = real.count ? patch.x.first - real.first : 0;
    input.padding = (char)((int)c->padding_value ^ (input.in.type == c->reads ? 0 : 128));
    input.padding_row = memset(scratch + schedule->depthwise.scratch.padding, input.padding,
                               (size_t)(real.count * input.in.stride[AG_W]));
    return input;
}

// Finds the four rows from `top` on, counting among those of the turn.
static void find_quad(const char *rows[AG_ELEMENT_TERMS], const turn_input *input, int64_t top) {
    for (int i = 0; i < AG_ELEMENT_TERMS; i++) {
        const int64_t row = ag_position(&input->y, top + i, 0);
        const bool exists = row >= 0 && row < input->in.size[AG_H] && top + i < input->y.count;
        rows[i] = exists ? ag_pixel(&input->in, 0, row, 0) : input->padding_row;
    }
}

// ---- With quads in scratch

// The quads under a row of outputs.
typedef struct quads {
    char *first;  // the pixel of the first quad that column 0 of the input goes to
    int64_t count;
    int64_t stride;  // from one quad to the next
    ag_loop pixels;  // from the input to a quad
} quads;

// Fills in the padding at the sides, which stays for all rows, and points `args` at the quads.
static quads open_quads(const ag_convolution *c, const turn_input *input, ag_depthwise_args *args,
                        char *buffer) {
    const int64_t pixel_bytes = ag_packed_row_bytes(&c->kernels->gemm, args->channels);
    const int64_t width = ag_span_extent(&input->x);
    const int64_t before = -input->x.first;
    const int64_t after = width - before - input->in.size[AG_W];
    const quads made = {.first = buffer + before * pixel_bytes,
                        .count = ag_window_quads(c->bank),
                        .stride = width * pixel_bytes,
                        .pixels = {input->in.size[AG_W], input->in.stride[AG_W], pixel_bytes}};
    const int padding = (int)c->padding_value;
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
static void fill_quads(const quads *to, const ag_kernels *kernels, const turn_input *input,
                       int64_t top) {
    for (int64_t quad = 0; to->pixels.count && quad < to->count; quad++) {
        const char *rows[AG_ELEMENT_TERMS];
        find_quad(rows, input, top + quad * AG_ELEMENT_TERMS);
        kernels->interleave(to->first + quad * to->stride, rows, to->pixels, input->in.size[AG_C],
                            input->in.type != kernels->input);
    }
}

// `out` has the rows of one turn of one image.
static void slide_over_quads(const ag_convolution *c, const turn_input *input,
                             ag_sliding_rows *rows, const ag_image *out, char *buffer) {
    const ag_sink sink = {.image = *out};
    ag_cut_tap_sets(rows, c, &input->x);
    const quads held = open_quads(c, input, &rows->args, buffer);
    ag_span x = input->x;
    x.first = 0;  // the quads start at the first window, padding included

    const int64_t step = taps_a_step(c);
    const int64_t shifts = ag_window_shifts(c->bank);
    int64_t shift = shifts;
    for (int64_t row = 0; row < out->size[AG_H]; row++) {
        if (shift >= shifts) {  // the window has left the quads
            fill_quads(&held, c->kernels, input, row * step);
            shift = 0;
        }
        rows->args.weights = rows->weights + shift * held.count * rows->args.window_row_stride;
        ag_slide_row(rows, c->kernels, &x, &sink, 0, row);
        shift += step;
    }
}

// ---- With quads in registers

static void slide_3x3(const ag_convolution *c, const turn_input *input, const ag_sliding_rows *rows,
                      const ag_image *out) {
    AG_ASSERT(input->x.dilation == 1);
    const int64_t step = taps_a_step(c);
    const int64_t width = out->size[AG_W];
    const int most_rows = step == 1 && input->x.stride == 1 ? 2 : 1;
    // The kernel goes along the row once for each panel. The lines of its four rows of input and
    // two of output should stay in L1 meanwhile.
    const int64_t column_bytes = 6 * ag_min(input->in.stride[AG_W], AG_CACHE_LINE);
    const int64_t at_once =
        ag_even_share(width, ag_tuned->cache.l1_bytes / ag_max(column_bytes, 1) / input->x.stride,
                      AG_DEPTHWISE_PIXELS);
    ag_3x3_args args = {.width = input->in.size[AG_W],
                        .pixel_stride = input->in.stride[AG_W],
                        .padding = input->padding,
                        .flips = input->in.type != c->reads,
                        .step = (int)input->x.stride,
                        .weights = rows->weights,
                        .panel_stride = rows->args.panel_stride,
                        .out_row_stride = out->stride[AG_H],
                        .out_stride = out->stride[AG_W],
                        .channels = out->size[AG_C],
                        .epilogue = rows->args.epilogue};
    for (int64_t row = 0; row < out->size[AG_H]; row += most_rows) {
        const char *next[AG_ELEMENT_TERMS];
        find_quad(args.rows, input, row * step);
        find_quad(next, input, (row + most_rows) * step);
        for (int i = 0; i < 2; i++) args.next_rows[i] = next[most_rows + i];
        args.out_rows = (int)ag_min(most_rows, out->size[AG_H] - row);
        for (int64_t x = 0; x < width; x += at_once) {
            args.left = ag_position(&input->x, x, 0);
            args.pixels = ag_min(at_once, width - x);
            args.out = ag_pixel(out, 0, row, x);
            c->kernels->depthwise_3x3(&args);
        }
    }
}

static void run(const ag_schedule *schedule, const ag_box *box, char *scratch) {
    const ag_convolution *c = &schedule->convolution;
    const ag_sink sink = ag_open_box(c, box, scratch + schedule->depthwise.scratch.sink);
    ag_sliding_rows rows =
        ag_start_sliding(schedule, box, ag_interleaved_elements(c->bank), scratch);
    const int64_t height = box->size[AG_H];
    const int64_t turns = ag_min(row_lattice(c), height);
    for (int64_t image = 0; image < box->size[AG_N]; image++) {
        for (int64_t turn = 0; turn < turns; turn++) {
            const turn_input input = open_turn(schedule, box, image, turn, scratch);
            ag_image out = sink.image;
            ag_narrow(&out, AG_N, image, 1, 1);
            ag_narrow(&out, AG_H, turn, ag_ceil_div(height - turn, turns), turns);
            if (suits_3x3_kernel(c)) {
                slide_3x3(c, &input, &rows, &out);
            } else {
                slide_over_quads(c, &input, &rows, &out,
                                 scratch + schedule->depthwise.scratch.interleaved);
            }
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
