// The matrix is first staged column by column. Each layout of the kernels is then a transpose of
// that, whose items are the terms that it keeps adjacent.
#include "gemm/byte_packing.h"

#include <string.h>

#include "runtime/cpu.h"
#include "runtime/integers.h"
#include "tensor/copy.h"

int64_t ag_padded_terms(int64_t terms) {
    return ag_round_up(terms, ag_max(ag_i8->k_interleave, AG_ELEMENT_TERMS));
}

static int64_t max_pieces(void) { return ag_i8->min_weight > INT8_MIN ? 2 : 1; }

int64_t ag_packed_bytes_room(int64_t terms, int64_t columns) {
    return max_pieces() * ag_padded_terms(terms) * ag_round_up(columns, ag_i8->gemm.lanes);
}

int32_t ag_sum_bytes(const char *bytes, int64_t count, ag_type type) {
    enum { RUN = 16 };  // a loop of fixed length, which compilers turn into vectors
    const uint8_t sign = type == AG_INT8 ? 128 : 0;
    const uint8_t *values = (const uint8_t *)bytes;
    int32_t total = -sign * (int32_t)count;
    int64_t done = 0;
    for (; done + RUN <= count; done += RUN) {
        uint16_t part = 0;
        for (int i = 0; i < RUN; i++) part += (uint8_t)(values[done + i] ^ sign);
        total += part;
    }
    for (; done < count; done++) total += values[done] ^ sign;
    return total;
}

// Where the kernels cannot take -128, it becomes -127, and -1 in a second piece that follows the
// first. Returns the count of pieces.
static int64_t split_lowest(char *staged, int64_t bytes) {
    AG_ASSERT(ag_i8->min_weight <= -INT8_MAX);
    char *lowest = max_pieces() > 1 ? memchr(staged, 0x80, (size_t)bytes) : NULL;
    if (!lowest) return 1;
    memset(staged + bytes, 0, (size_t)bytes);
    while (lowest) {
        ((int8_t *)lowest)[0] = -INT8_MAX;
        ((int8_t *)lowest)[bytes] = -1;
        lowest = memchr(lowest, 0x80, (size_t)(staged + bytes - lowest));
    }
    return 2;
}

// Packs one piece of a panel whose `columns` are whole vectors. docs/architecture.md draws it.
static void pack_panel(char *packed, const char *staged, int64_t terms, int64_t columns) {
    const int64_t adjacent = ag_i8->k_interleave;
    if (adjacent >= AG_ELEMENT_TERMS) {
        ag_loop loops[] = {{columns, terms, adjacent},
                           {terms / adjacent, adjacent, columns * adjacent}};
        ag_copy(packed, staged, loops, 2, adjacent);
        return;
    }
    // A vector has the first two terms of four columns, and then their last two.
    AG_ASSERT(adjacent == 2 && ag_i8->gemm.lanes == 4);
    for (int64_t term = 0; term < terms; term += AG_ELEMENT_TERMS) {
        for (int64_t column = 0; column < columns; column += 4) {
            EACH (i, 8)
                memcpy(packed + 2 * i, staged + (column + i % 4) * terms + term + i / 4 * 2, 2);
            packed += 16;
        }
    }
}

int64_t ag_pack_bytes(char *packed, const ag_image *plain, int32_t *totals, char *scratch) {
    const ag_gemm_kernel *gemm = &ag_i8->gemm;
    const int64_t terms = ag_padded_terms(plain->size[AG_W]);
    const int64_t columns = ag_round_up(plain->size[AG_C], gemm->lanes);
    const int64_t piece_bytes = terms * columns;
    memset(scratch, 0, (size_t)piece_bytes);
    const ag_image staged =
        ag_matrix(scratch, AG_INT8, plain->size[AG_W], 1, plain->size[AG_C], terms);
    ag_copy_image(&staged, plain);
    for (int64_t i = 0; totals && i < columns; i++) {
        totals[i] = ag_sum_bytes(scratch + i * terms, terms, AG_INT8);
    }
    const int64_t pieces = split_lowest(scratch, piece_bytes);
    for (int64_t first = 0; first < columns; first += gemm->panel) {
        const int64_t width = ag_min(gemm->panel, columns - first);
        for (int64_t piece = 0; piece < pieces; piece++) {
            pack_panel(packed, scratch + piece * piece_bytes + first * terms, terms, width);
            packed += terms * width;
        }
    }
    return pieces;
}
