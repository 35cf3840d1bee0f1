// Packs a matrix of bytes that is used once. Unlike a layer's weights it has no zero point, and a
// uint8 is packed less 128, which its user must make up for. So it is one piece, unless the
// kernels cannot take -128.
#pragma once

#include "kernels/table.h"
#include "tensor/image.h"

// The terms of a column, with the zeros that make them as many as the kernel takes at once.
int64_t ag_padded_terms(int64_t terms);
// The most bytes that a matrix of this size takes once it is packed, and also on the way there.
int64_t ag_packed_bytes_room(int64_t terms, int64_t columns);

// Packs `plain` for the kernels of ag_i8, and returns how many pieces that took. Both buffers have
// the room above. If `totals` is not NULL, it gets the sum of each column as packed.
int64_t ag_pack_bytes(char *packed, const ag_image *plain, int32_t *totals, char *scratch);

// The sum of adjacent bytes of either type.
int32_t ag_sum_bytes(const char *bytes, int64_t count, ag_type type);
