// What the three depthwise methods share in preparing: the cost, the blocks and the scratch.
#pragma once

#include "conv/method.h"

double ag_estimate_depthwise(ag_schedule *schedule);

// Whether the input is too large for any core's caches, so that memory sets the pace.
bool ag_outgrows_caches(const ag_convolution *c);
// Whether an input of bytes lies so that kernels can read whole vectors of it, across a row. Its
// type is left to the caller.
bool ag_has_whole_byte_rows(const ag_convolution *c);

// A method's `prepare` sets `reads_in_place` and `prefetches`, and then calls these in order.

// Starts the grid, with blocks of all rows and channels. Returns the bytes that one channel of one
// input row under such a block takes.
int64_t ag_start_depthwise_grid(ag_schedule *schedule);
// For kernels that read rows of the input: how many channels of them stay in cache for long enough.
int64_t ag_cached_channels(const ag_schedule *schedule, int64_t row_bytes);
// Gives blocks about so many channels, and as many rows as suit the caches.
void ag_size_depthwise_blocks(ag_schedule *schedule, int64_t row_bytes, int64_t channels);
// Cuts blocks further, to fit the limit on scratch and to make `tasks`. Sets `scratch_bytes`.
void ag_share_depthwise_blocks(ag_schedule *schedule, int64_t tasks, ag_scratch_layout *lay_out);

// Blocks have a multiple of this many channels.
int64_t ag_depthwise_unit(const ag_convolution *c);

// Places the buffers that every method has, for a patch of these `rows`. Returns their size.
int64_t ag_lay_out_depthwise(ag_schedule *schedule, ag_span rows, int64_t tap_bytes);
// The pixels in one row of a block's input, with its padding.
int64_t ag_depthwise_columns(const ag_schedule *schedule);
// Places the row of padding that both methods for bytes have.
void ag_reserve_padding_row(ag_schedule *schedule, int64_t *total);
