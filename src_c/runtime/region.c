#include "runtime/region.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/integers.h"
#include "runtime/memory.h"
#include "runtime/poison.h"

enum {
    ALIGNMENT = 16,
    MIN_CHUNK_BYTES = 4 << 10,
    MAX_CHUNK_BYTES = 64 << 10,  // unless one request is larger
};

typedef struct ag_chunk {
    struct ag_chunk *next;
    _Alignas(ALIGNMENT) char memory[];
} ag_chunk;

void *ag_take(ag_region *region, int64_t count, int64_t item_bytes) {
    AG_ASSERT(count >= 0 && item_bytes >= 0);
    // The red zone holds a whole item, so that any field of the one past the end lies in it.
    const int64_t red_zone = AG_RED_ZONE ? ag_max(AG_RED_ZONE, item_bytes) : 0;
    const int64_t bytes = ag_round_up(ag_max(count * item_bytes, 1) + red_zone, ALIGNMENT);
    if (bytes > region->left) {
        const int64_t size =
            ag_max(bytes, ag_clamp(region->taken, MIN_CHUNK_BYTES, MAX_CHUNK_BYTES));
        void *memory;
        if (ag_allocate((int64_t)sizeof(ag_chunk) + size, &memory) != AG_OK) return NULL;
        ag_chunk *chunk = memory;
        chunk->next = region->chunks;
        region->chunks = chunk;
        region->next = chunk->memory;
        region->left = size;
        ag_poison(chunk->memory, size);
    }
    ag_unpoison(region->next, count * item_bytes);
    void *taken = memset(region->next, 0, (size_t)(count * item_bytes));
    region->next += bytes;
    region->left -= bytes;
    region->taken += bytes;
    return taken;
}

void ag_free_region(ag_region *region) {
    for (ag_chunk *chunk = region->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    *region = (ag_region){0};
}

ag_status ag_grow(ag_store *store, int64_t bytes, int64_t kept) {
    if (store->memory && bytes <= store->bytes) return AG_OK;
    AG_ASSERT(kept <= store->bytes);
    const int64_t size = store->memory ? ag_max(bytes, store->bytes + store->bytes / 2) : bytes;
    if (!kept) {
        free(store->memory);  // first, so that the old and the new are never held together
        *store = (ag_store){0};
    }
    void *memory;
    AG_TRY(ag_allocate(size, &memory));
    if (kept) memcpy(memory, store->memory, (size_t)kept);
    free(store->memory);
    *store = (ag_store){.memory = memory, .bytes = size};
    return AG_OK;
}
