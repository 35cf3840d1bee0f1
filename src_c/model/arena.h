// Places a plan's intermediate tensors in one arena, where memory is reused after its last reader.
#pragma once

#include "steps/builder.h"

// Sets the first and the last step of each buffer in the arena. One that no step uses has -1.
void ag_find_lifetimes(ag_builder *builder);
// Gives each the lowest offset that is free while it lives, and finds the arena's size.
ag_status ag_place_buffers(ag_builder *builder, int64_t *arena_bytes);
