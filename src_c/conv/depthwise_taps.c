#include "conv/depthwise_taps.h"

#include <string.h>

#include "conv/depthwise_block.h"
#include "conv/depthwise_grid.h"
#include "conv/integer_layout.h"

// Each piece of the weights has the window's taps again.
static int64_t listed_taps(const ag_filter_bank *bank) { return bank->pieces * ag_sum_terms(bank); }

static int64_t lay_out(void *given) {
    ag_schedule *schedule = given;
    const ag_convolution *c = &schedule->convolution;
    const ag_span rows = ag_input_span(c, AG_H, 0, schedule->grid.block[AG_H]);
    int64_t total =
        ag_lay_out_depthwise(schedule, rows, listed_taps(c->bank) * (int64_t)sizeof(char *));
    ag_reserve_padding_row(schedule, &total);
    return total;
}

static ag_status prepare(ag_schedule *schedule, int64_t tasks) {
    const ag_convolution *c = &schedule->convolution;
    schedule->depthwise = (ag_depthwise_schedule){.reads_in_place = c->in.type == c->reads &&
                                                                    ag_has_whole_byte_rows(c)};
    const int64_t row_bytes = ag_start_depthwise_grid(schedule);
    ag_size_depthwise_blocks(schedule, row_bytes, ag_cached_channels(schedule, row_bytes));
    ag_share_depthwise_blocks(schedule, tasks, lay_out);
    // The kernel reads a whole vector of channels at least, so the last block must have that many.
    ag_grid *grid = &schedule->grid;
    const int64_t channels = grid->size[AG_C];
    while (grid->block[AG_C] < channels &&
           (channels - 1) % grid->block[AG_C] + 1 < AG_TAP_CHANNELS) {
        grid->block[AG_C] = ag_min(grid->block[AG_C] + ag_depthwise_unit(c), channels);
    }
    schedule->scratch_bytes = lay_out(schedule);
    return AG_OK;
}

// Points each of `count` taps of the window of output (y, x) at its pixel, or else at the padding.
static void list_taps(const char **taps, int64_t count, const ag_patch *patch, int64_t y, int64_t x,
                      const char *padding) {
    const int64_t width = patch->x.taps;
    const int64_t step = ag_tap_step(patch, AG_W);
    const ag_range rows = ag_taps_within(&patch->y, y, patch->image.size[AG_H]);
    const ag_range columns = ag_taps_within(&patch->x, x, patch->image.size[AG_W]);
    for (int64_t i = 0; i < patch->y.taps; i++) {
        const char **row = taps + i * width;
        int64_t j = 0;
        if (rows.first <= i && i < rows.end && columns.first < columns.end) {
            const char *first = ag_pixel(&patch->image, 0, ag_position(&patch->y, y, i),
                                         ag_position(&patch->x, x, columns.first));
            for (; j < columns.first; j++) row[j] = padding;
            for (; j < columns.end; j++) row[j] = first + (j - columns.first) * step;
        }
        for (; j < width; j++) row[j] = padding;
    }
    const int64_t window_taps = patch->y.taps * width;
    for (int64_t i = window_taps; i < count; i++) taps[i] = taps[i - window_taps];
}

static void run(const ag_schedule *schedule, const ag_box *box, char *scratch) {
    const ag_convolution *c = &schedule->convolution;
    const ag_depthwise_schedule *depthwise = &schedule->depthwise;
    const ag_sink sink = ag_open_box(c, box, scratch + depthwise->scratch.sink);
    const char *padding = memset(scratch + depthwise->scratch.padding, (int)c->padding_value,
                                 (size_t)depthwise->padding_bytes);
    const char **taps = (const char **)(scratch + depthwise->scratch.taps);
    ag_tap_args args = {.in = taps,
                        .weights = c->bank->packed + box->first[AG_C],
                        .taps = listed_taps(c->bank),
                        .tap_stride = ag_tap_row_bytes(c->bank),
                        .out_stride = sink.image.stride[AG_W],
                        .channels = box->size[AG_C],
                        .epilogue = ag_epilogue_from(c, box->first[AG_C])};
    for (int64_t image = 0; image < box->size[AG_N]; image++) {
        const ag_patch patch =
            ag_depthwise_patch(schedule, box, image, ag_box_span(c, AG_H, box), false, scratch);
        args.step = ag_window_step(&patch, AG_W);
        // The windows that lie wholly within a row share one list. Each of the others has its own.
        const int64_t starts = patch.image.size[AG_W] - (patch.x.taps - 1) * patch.x.dilation;
        const ag_range inner =
            ag_steps_within(patch.x.first, patch.x.stride, patch.x.count, starts);
        for (int64_t y = 0; y < box->size[AG_H]; y++) {
            for (int64_t x = 0; x < box->size[AG_W]; x += args.pixels) {
                list_taps(taps, args.taps, &patch, y, x, padding);
                args.pixels = x == inner.first ? ag_max(inner.end - x, 1) : 1;
                args.out = ag_pixel(&sink.image, image, y, x);
                c->kernels->depthwise_taps(&args);
            }
        }
    }
    ag_close_box(c, &sink);
}

const ag_method ag_depthwise_taps = {
    .name = "depthwise_taps",
    .algorithm = "depthwise",
    .layout = AG_TAP_LIST_LAYOUT,
    .estimate = ag_estimate_depthwise,
    .prepare = prepare,
    .run = run,
};
