#include "conv/depthwise_grid.h"

#include "gemm/multiply.h"
#include "runtime/tuning.h"

double ag_estimate_depthwise(ag_schedule *schedule) {
    const ag_convolution *c = &schedule->convolution;
    const int64_t taps = ag_sum_terms(c->bank) + ag_tuned->depthwise.move_taps;
    return ag_multiply_cycles(&c->kernels->gemm, (double)ag_pixels(c->out.size), taps,
                              c->out.size[AG_C]);
}

bool ag_outgrows_caches(const ag_convolution *c) {
    return ag_pixels(c->in.size) * c->in.size[AG_C] > ag_tuned->depthwise.large_elements;
}

// Every pixel from the first tap to the last is read, so the taps must not be far apart.
bool ag_has_whole_byte_rows(const ag_convolution *c) {
    return ag_is_kernel_ready(&c->in, c->in.type) && c->bank->filters == 1 &&
           c->in.size[AG_C] >= AG_TAP_CHANNELS && c->in.stride[AG_W] == c->in.size[AG_C] &&
           c->stride.width <= c->bank->window.width && c->dilation.width <= AG_DEPTHWISE_PIXELS;
}

// ---- Blocks

int64_t ag_depthwise_unit(const ag_convolution *c) {
    return ag_max(c->kernels->depthwise_panel, AG_TAP_CHANNELS) * c->bank->filters;
}

static ag_span block_columns(const ag_schedule *schedule) {
    return ag_input_span(&schedule->convolution, AG_W, 0, schedule->grid.block[AG_W]);
}

int64_t ag_start_depthwise_grid(ag_schedule *schedule) {
    schedule->grid = ag_grid_of(schedule->convolution.out.size);
    ag_grid_cap_block(&schedule->grid, AG_W, ag_tuned->depthwise.max_block_columns,
                      AG_DEPTHWISE_PIXELS);
    return ag_patch_bytes(ag_plain_span(0, 1), block_columns(schedule), 1,
                          schedule->convolution.reads);
}

// Each input row serves several output rows, and should wait for them in cache. But splitting the
// channels breaks up the streams from memory, which only a tall window has the time to hide.
int64_t ag_cached_channels(const ag_schedule *schedule, int64_t row_bytes) {
    const int64_t height = schedule->convolution.bank->window.height;
    const bool in_l1 = height > 3 && !schedule->depthwise.prefetches;
    const int64_t bytes = 2 * (in_l1 ? ag_tuned->cache.l1_bytes : ag_tuned->cache.l2_bytes);
    return bytes / (row_bytes * (height + 1));
}

void ag_size_depthwise_blocks(ag_schedule *schedule, int64_t row_bytes, int64_t channels) {
    const ag_convolution *c = &schedule->convolution;
    ag_grid *grid = &schedule->grid;
    const int64_t unit = ag_depthwise_unit(c);
    // Each channel of a planar image is a stream of its own, so a block takes few.
    const bool planar =
        !ag_is_kernel_ready(&c->in, c->in.type) || !ag_is_kernel_ready(&c->out, c->out.type);
    ag_grid_cap_block(grid, AG_C, planar ? unit : ag_max(channels, 4 * unit), unit);

    // A block that is gone over more than once should stay in L2.
    const bool staged =
        !schedule->depthwise.reads_in_place || !ag_is_kernel_ready(&c->out, c->writes);
    if (!staged && c->activation.kind == AG_IDENTITY) return;
    const int64_t height = c->bank->window.height;
    const int64_t rows_an_output = ag_min(c->stride.height, height) + 1;
    const int64_t rows =
        2 * ag_tuned->cache.l2_bytes / (row_bytes * grid->block[AG_C] * rows_an_output);
    ag_grid_cap_block(grid, AG_H, staged ? ag_max(rows, 2 * height) : rows, 1);
    ag_grid_cap_block(grid, AG_N, rows / grid->block[AG_H], 1);
    // Bytes are staged with the rows between windows, which here would mostly go unread.
    if (staged && ag_is_byte(c->reads) && c->stride.height > height) grid->block[AG_H] = 1;
}

void ag_share_depthwise_blocks(ag_schedule *schedule, int64_t tasks, ag_scratch_layout *lay_out) {
    ag_grid *grid = &schedule->grid;
    const int64_t unit = ag_depthwise_unit(&schedule->convolution);
    schedule->scratch_bytes = ag_grid_fit_scratch(grid, unit, lay_out, schedule);
    if (tasks == 1) return;
    ag_grid_split(grid, AG_N, tasks, 1, 1);
    ag_grid_split(grid, AG_H, tasks, 1, 1);
    ag_grid_split(grid, AG_C, tasks, unit, unit);
    schedule->scratch_bytes = lay_out(schedule);
}

// ---- Scratch

int64_t ag_lay_out_depthwise(ag_schedule *schedule, ag_span rows, int64_t tap_bytes) {
    const ag_convolution *c = &schedule->convolution;
    const int64_t *block = schedule->grid.block;
    ag_depthwise_schedule *depthwise = &schedule->depthwise;
    // Bytes are read by whole vectors, even at the end of the patch.
    const int64_t patch_bytes =
        depthwise->reads_in_place
            ? 0
            : ag_patch_bytes(rows, block_columns(schedule), block[AG_C], c->reads) +
                  AG_TAP_CHANNELS;
    int64_t total = 0;
    depthwise->scratch.taps = ag_reserve(&total, tap_bytes);
    depthwise->scratch.sink = ag_reserve(&total, ag_sink_bytes(c, block));
    depthwise->scratch.patch = ag_reserve(&total, patch_bytes);
    depthwise->scratch.repeated = ag_reserve(&total, c->bank->filters > 1 ? patch_bytes : 0);
    return total;
}

int64_t ag_depthwise_columns(const ag_schedule *schedule) {
    const ag_span x = block_columns(schedule);
    const bool whole_extent = schedule->depthwise.reads_in_place || ag_is_dense(&x);
    return whole_extent ? ag_span_extent(&x) : x.count * x.taps;
}

void ag_reserve_padding_row(ag_schedule *schedule, int64_t *total) {
    ag_depthwise_schedule *depthwise = &schedule->depthwise;
    const int64_t pixel_bytes = depthwise->reads_in_place ? schedule->convolution.in.size[AG_C]
                                                          : schedule->grid.block[AG_C];
    depthwise->padding_bytes = ag_depthwise_columns(schedule) * pixel_bytes + AG_TAP_CHANNELS;
    depthwise->scratch.padding = ag_reserve(total, depthwise->padding_bytes);
}
