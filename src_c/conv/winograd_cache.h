// A bank's transformed weights are made on first use, and it keeps those for the tiles used last.
// Many threads may use one bank at once.
#pragma once

#include "conv/winograd_weights.h"

enum { AG_KEPT_TILES = 2 };

// Gives weights that stay alive until they are released.
ag_status ag_hold_winograd_weights(ag_filter_bank *bank, const ag_tiling *tiling,
                                   ag_winograd_weights **held);
void ag_release_winograd_weights(ag_filter_bank *bank, ag_winograd_weights *held);
// For how many tiles the bank has weights now.
int ag_count_winograd_weights(const ag_filter_bank *bank);
// For a bank that nobody uses any more.
void ag_free_winograd_weights(ag_filter_bank *bank);
