// A bank's weights, transformed for one size of tile.
//
// The filters of a group come in "chunks", which go through all points together, so that their
// products stay in cache until they are transformed back. For each group and chunk, and then for
// each point, there is one packed matrix. Its rows are [phase][channel].
#pragma once

#include "conv/winograd_tiling.h"
#include "runtime/cpu.h"
#include "runtime/memory.h"
#include "runtime/tuning.h"

typedef struct ag_winograd_weights {
    const ag_filter_bank *bank;
    ag_tiling tiling;
    struct ag_winograd_weights *next;  // these two are winograd_cache.c's own
    int users;
    _Alignas(AG_CACHE_LINE) char packed[];
} ag_winograd_weights;

static inline const ag_gemm_kernel *ag_winograd_gemm(const ag_filter_bank *bank) {
    return &bank->kernels->winograd->gemm;
}

// Transforming floats works on so many channels of a panel at once, which stay in L1.
static inline int64_t ag_transformed_channels(const ag_filter_bank *bank) {
    return ag_even_share(bank->channels, ag_tuned->winograd.transformed_channels, 8);
}

// The filters in a chunk. They are whole panels, in any arithmetic.
static inline int64_t ag_chunk_filters(void) { return ag_max(ag_f32->gemm.panel, AG_HALF_PANEL); }

// Groups with few filters are transformed back together, to fill the vectors. This is how many.
static inline int64_t ag_chunks_at_once(const ag_filter_bank *bank) {
    return ag_max(ag_chunk_filters() / bank->filters, 1);
}

// The rows that one phase has in a matrix. For integers, a row is two channels of 16 bits.
static inline int64_t ag_phase_depth(const ag_filter_bank *bank) {
    const ag_winograd_kernels *kernels = bank->kernels->winograd;
    return kernels->term_bytes < kernels->gemm.element_bytes ? bank->channels / 2 : bank->channels;
}

static inline int64_t ag_winograd_group_bytes(const ag_filter_bank *bank, const ag_tiling *tiling) {
    return ag_tile_products(tiling) * ag_phase_depth(bank) *
           ag_packed_row_bytes(ag_winograd_gemm(bank), bank->filters);
}

// The first matrix of the chunk that starts at a group's filter `first`.
static inline char *ag_chunk_matrices(const ag_winograd_weights *weights, int64_t group,
                                      int64_t first) {
    const ag_filter_bank *bank = weights->bank;
    AG_ASSERT(first % ag_chunk_filters() == 0);
    const int64_t rows = ag_tile_products(&weights->tiling) * ag_phase_depth(bank);
    return (char *)weights->packed + group * ag_winograd_group_bytes(bank, &weights->tiling) +
           first * ag_winograd_gemm(bank)->element_bytes * rows;
}

// Finds the panel that starts at a group's filter `first`, in the matrix of each point.
static inline void ag_find_panels(const ag_winograd_weights *weights, int64_t group, int64_t first,
                                  char *panels[AG_MAX_POINTS][AG_MAX_POINTS]) {
    const ag_filter_bank *bank = weights->bank;
    const ag_gemm_kernel *gemm = ag_winograd_gemm(bank);
    const ag_tiling *tiling = &weights->tiling;
    const int64_t chunk = first - first % ag_chunk_filters();
    const int64_t row_bytes =
        ag_packed_row_bytes(gemm, ag_min(ag_chunk_filters(), bank->filters - chunk));
    char *matrix = ag_chunk_matrices(weights, group, chunk);
    for (int i = 0; i < tiling->y.points; i++) {
        for (int j = 0; j < tiling->x.points; j++) {
            const int64_t phases = ag_phases_at(&tiling->y, i) * ag_phases_at(&tiling->x, j);
            const int64_t rows = phases * ag_phase_depth(bank);
            panels[i][j] = matrix + (first - chunk) * rows * gemm->element_bytes;
            matrix += rows * row_bytes;
        }
    }
}
